"""Makes the environment that installing a wheel would, without a package index."""

import sysconfig
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path
from zipfile import ZipFile

from packaging.requirements import Requirement


def clean_environment(folder, wheel, extra):
    """Unpack the wheel, link only the installed packages that it requires, and return the interpreter."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    with ZipFile(wheel) as archive:
        archive.extractall(site)
    [own] = distributions(path=[str(site)])
    for name in {name for name, _ in _required(own, extra, set())}:
        package = distribution(name)
        for top in {Path(line).parts[0].partition(",")[0] for line in package.read_text("RECORD").splitlines()}:
            if top != "__pycache__" and not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    return folder / "bin/python"


def _required(package, extra, found):
    for requirement in map(Requirement, package.requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            for wanted in {(requirement.name, option) for option in ("", *requirement.extras)} - found:
                found.add(wanted)
                _required(distribution(requirement.name), wanted[1], found)
    return found
