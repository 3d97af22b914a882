"""Writes a model's code into its checkpoint, so that `trust_remote_code=True` loads it without this package.

Remote code must lie in one folder and import only its siblings. The stock copier cannot flatten a package, so this
one does: `latticework.modeling.flat` becomes `modeling_flat.py`. It runs just as well from such a flat copy.
"""

import re
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

ROOT = __name__.rpartition(".")[0]
INSTALLED = not ROOT.startswith("transformers_modules")
OWN_IMPORT = re.compile(r"^( *from )(?:latticework)?\.([\w.]+)(?= import )", re.MULTILINE)


def write_code(entry: str, folder: str | PathLike[str]) -> None:
    """Write the module `entry`, and every module of ours that it needs, side by side into `folder`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    modules = [entry]
    for module in modules:
        source = _read_source(module)
        modules += sorted({imported for _, imported in OWN_IMPORT.findall(source)} - set(modules))
        flattened = OWN_IMPORT.sub(lambda match: f"{match[1]}.{_flat_name(match[2])}", source)
        Path(folder, f"{_flat_name(module)}.py").write_text(flattened, encoding="utf-8")


def _flat_name(module: str) -> str:
    return module.replace(".", "_")


def _read_source(module: str) -> str:
    spec = find_spec(f"{ROOT}.{module}")
    if spec is None or spec.origin is None:
        raise FileNotFoundError(f"Cannot save the model's code: the source of {ROOT}.{module} is missing.")
    return Path(spec.origin).read_text(encoding="utf-8")


class Portable:
    """Mixin for the classes that travel in a checkpoint. It keeps the stock copier off."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing: `write_code` saves the code, and every saved config already names its classes."""
