"""Reads the structures that a command names, and guards the files that it must not overwrite."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from latticework import Lexicon


@contextmanager
def reading(skip_bad_records: bool, encoding: str | None) -> Iterator[None]:
    from latticework.io import faults, files

    with faults.skip_bad_records() if skip_bad_records else nullcontext(), files.default_encoding(encoding):
        yield


def read_lexicon(path: Path | None, force: bool) -> "Lexicon | None":
    from latticework import Lexicon

    if force and path is None:
        raise ValueError("--force needs a --lexicon.")
    return None if path is None else Lexicon(path, force=force)


def refuse_to_overwrite(output: Path | None, *inputs: Path | str | None) -> None:
    if output and output.exists() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output would overwrite {output}, which is an input.")
