"""The JSON Lines file of a bulk run. A run that was interrupted goes on where the file ends."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO


class ResultsFile:
    """While it is incomplete, a file beside it holds a digest of the command and of the files that it names."""

    def __init__(self, path: Path, resume: bool) -> None:
        self.path, self.marker = path, path.with_name(f"{path.name}.unfinished")
        named = [Path(part) for argument in sys.argv[1:] for part in {argument, argument.partition("=")[2]}]
        versions = [(one.stat().st_size, one.stat().st_mtime_ns) for one in sorted(named) if self._is_input(one)]
        self.digest = hashlib.sha256(ascii((sys.argv[1:], versions)).encode()).hexdigest()
        is_same_run = self.marker.is_file() and self.marker.read_bytes() == self.digest.encode()
        self.goes_on = path.is_file() and (resume or is_same_run)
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

    def _is_input(self, path: Path) -> bool:
        try:
            return path.is_file() and not (self.path.exists() and path.samefile(self.path))
        except OSError:  # the argument is a text, and too long for a name
            return False
