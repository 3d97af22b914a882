"""Writes a model's code into its checkpoint, so that `trust_remote_code=True` loads it without this package.

Remote code must lie in one folder and import only its siblings. The stock copier cannot flatten a package, so this
one does: `latticework.modeling.flat` becomes `modeling_flat.py`. It runs just as well from such a flat copy.
"""

import ast
import re
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

ROOT = __name__.rpartition(".")[0]
INSTALLED = not ROOT.startswith("transformers_modules")
OWN_IMPORT = re.compile(r"( *from )(?:latticework)?\.(\w[\w.]*)(?= import )")
HEADER = "# {}, exported by Latticework. A later save replaces or deletes it.\n"
UNMARKED = re.compile(  # the first release wrote no header; these of its files have other names now
    r"(configuration_(levels|model_card|schema|sharing|sql_grammar|sql_tree|tags|trees)"
    r"|modeling_(action_decoder|attention|crf|graph_projection|injector|int8|iterative_expansion_reader|numpy_layers"
    r"|span_attention)|pipelines_(spans|sql_(dialects|evidence|postgres|search|writer)"
    r"|tree_(controls|draws|sampling|scoring))|tokenization_(catalog|cell_formats|cells|characters|database|ddl"
    r"|dictionary|entities|expansion|faults|(graph_|lexicon_|table_)?files|(iterative_expansion|kerm|shadowgnn)_collator"
    r"|kerm_features|keys|knowledge_graph|lexicon|linking|literals|meta_graph|names|postgres|quantities|rows|selection"
    r"|schema_graph|sources|sql_reader|sqlite_file|tables|templates|treebank|usage|windows|word_index|words|workbooks))"
)


def write_code(entry: str, folder: str | PathLike[str]) -> None:
    """Write the module `entry` and all of ours that it needs into `folder`, in place of an earlier export."""
    files = exported_files(entry)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, source in files.items():
        Path(folder, name).write_text(source, encoding="utf-8")
    for path in Path(folder).glob("*.py"):
        if path.name not in files and is_exported(path):
            path.unlink()


def exported_files(entry: str) -> dict[str, str]:
    """Return the flattened source of `entry` and of all that it imports, by file name."""
    modules = [entry]
    files: dict[str, str] = {}
    for module in modules:
        name = f"{_flat_name(module)}.py"
        if name in files:
            twins = [other for other in modules if _flat_name(other) == _flat_name(module)]
            raise ValueError(f"Cannot save the model's code: {' and '.join(twins)} would both become {name}.")
        source, imported = _flatten(module, _read_source(module).removeprefix(HEADER.format(name)))
        files[name] = HEADER.format(name) + source
        modules += sorted(imported - set(modules))
    return files


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith(f"{ROOT}.")


def code_of(kind: type) -> dict[str, str]:
    """Return the source of one of our classes, with all of ours that it imports."""
    return exported_files(kind.__module__.removeprefix(f"{ROOT}."))


def is_exported(path: Path) -> bool:
    """Tell an export's file from a user's. A copy under another name is the user's, as the header names the file."""
    header = HEADER.format(path.name).strip().encode()
    return bool(UNMARKED.fullmatch(path.stem)) or path.read_bytes().startswith(header)


def _flat_name(module: str) -> str:
    return module.replace(".", "_")


@cache
def _flatten(module: str, source: str) -> tuple[str, set[str]]:
    """Point a module's imports of our own code at its siblings. Return the new source, and those modules."""
    lines = source.split("\n")
    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom) and re.search(r"^from \.|\blatticework", ast.unparse(node)):
            line = lines[node.lineno - 1]
            if not (match := OWN_IMPORT.match(line)):
                raise ValueError(
                    f"Cannot save the model's code: {module}, line {node.lineno}, has `{line.strip()}`. "
                    "Write `from latticework.folder.module import Name`, on a line of its own."
                )
            lines[node.lineno - 1] = f"{match[1]}.{_flat_name(match[2])}{line[match.end() :]}"
            imported.add(match[2])
    return "\n".join(lines), imported


def _read_source(module: str) -> str:
    spec = find_spec(f"{ROOT}.{module}")
    if spec is None or spec.origin is None:
        raise FileNotFoundError(f"Cannot save the model's code: the source of {ROOT}.{module} is missing.")
    if spec.submodule_search_locations is not None:
        raise ValueError(f"Cannot save the model's code: it imports from {module}, which is a folder and no module.")
    return Path(spec.origin).read_text(encoding="utf-8")


class Portable:
    """Mixin for the classes that travel in a checkpoint. It keeps the stock copier off."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing: `write_code` saves the code, and every saved config already names its classes."""
