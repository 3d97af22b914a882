"""Reads the structures that a command names, and guards the files that it must not overwrite."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Context

if TYPE_CHECKING:
    from latticework import Lexicon


@contextmanager
def reading(skip_bad_records: bool, encoding: str | None) -> Iterator[None]:
    from latticework.io import faults, files

    with faults.skip_bad_records() if skip_bad_records else nullcontext(), files.default_encoding(encoding):
        yield


def keep_formats(context: Context, decimal: str | None, day_first: bool | None, encoding: str | None) -> None:
    """A corpus names its databases by their paths, so they are read in this way until the command ends."""
    from latticework.structures.database.cell_formats import Formats, default_formats

    context.with_resource(default_formats(Formats(decimal, day_first, encoding)))


def read_lexicon(
    path: Path | None, force: bool, ignore_case: bool = False, patterns: list[str] | None = None
) -> "Lexicon | None":
    from latticework import Lexicon

    if force and path is None:
        raise ValueError("--force needs a --lexicon.")
    if path is None and not patterns:
        if ignore_case:
            raise ValueError("--ignore-case needs a --lexicon or a --pattern.")
        return None
    types = {}
    for pattern in patterns or ():
        entity_type, _, expression = pattern.partition("=")
        if not entity_type or not expression:
            raise ValueError(f"--pattern takes TYPE=REGEX, not {pattern!r}.")
        types[expression] = entity_type
    return Lexicon(path or (), force=force, ignore_case=ignore_case, patterns=types)


def refuse_to_overwrite(output: Path | None, *inputs: Path | str | None) -> None:
    if output and output.exists() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output would overwrite {output}, which is an input.")
