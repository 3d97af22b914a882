"""The JSON Lines file of a bulk run. A run that was interrupted goes on where the file ends."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4


class ResultsFile:
    """While it is incomplete, a file beside it holds a digest of the command and of the files that it names."""

    def __init__(self, path: Path, resume: bool, reads_stdin: bool = False) -> None:
        self.path, self.marker = path, path.with_name(f"{path.name}.unfinished")
        parts = {part for argument in sys.argv[1:] for part in (argument, argument.partition("=")[2]) if part}
        versions = [self._version(file) for part in sorted(parts) for file in _files(Path(part))]
        self.digest = hashlib.sha256(ascii((sys.argv[1:], list(filter(None, versions)))).encode()).hexdigest()
        is_same_run = self.marker.is_file() and self.marker.read_bytes() == self.digest.encode()
        self.goes_on = path.is_file() and (resume or (is_same_run and not reads_stdin))
        self.kept = 0  # bytes

    def done(self, ids: Iterable[Any]) -> Iterator[dict[str, Any]]:
        """Yield the whole records of the run that is to go on. They must answer the first of these requests."""
        if not self.goes_on:
            return
        remaining = iter(ids)
        with self.path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if not line.endswith(b"\n"):
                    return
                try:
                    record = json.loads(line)
                    is_answer = record["id"] == next(remaining) and record.keys() & {"result", "error"}
                except (ValueError, KeyError, TypeError, StopIteration):
                    is_answer = False
                if not is_answer:
                    raise ValueError(f"{self.path}, line {number}: this answers another input. Name a new --output.")
                self.kept += len(line)
                yield record

    @contextmanager
    def writing(self) -> Iterator[TextIO]:
        is_plain = self.path.is_file() or not self.path.exists()  # and not a pipe or a terminal
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            if is_plain:
                file.truncate(self.kept)
                self.marker.write_text(self.digest, encoding="ascii")
            yield file
        if is_plain:
            self.marker.unlink(missing_ok=True)

    def _version(self, file: Path) -> object:
        if any(own.exists() and file.samefile(own) for own in (self.path, self.marker)):
            return None
        return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_file() else uuid4()  # a pipe is never the same


def _files(path: Path) -> list[Path]:
    try:
        return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path] * path.exists()
    except OSError:  # the argument is a text, and too long for a name
        return []
