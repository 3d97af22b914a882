"""Answers a command's requests, one or a file of them, in the same way for every task."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from latticework_cli.processes import Processes
from latticework_cli.results_file import ResultsFile

if TYPE_CHECKING:
    from latticework.drawings.canvas import Drawing
    from latticework.pipelines.base import LatticeworkPipeline

LINES_AT_ONCE = 256  # for each process
STDIN = Path("/dev/stdin")

Record = dict[str, Any]


class Line(NamedTuple):
    """A request, or the error that its line could not be read with."""

    id: Any
    request: str | dict[str, Any] | ValueError


@dataclass
class Requests:
    """What a command is asked, and where its answers go."""

    argument: str | None
    input_file: Path | None
    output: Path | None
    as_json: bool
    resume: bool
    processes: Processes
    drawing: Path | None = None
    encoding: str | None = None
    failures: int = field(default=0, init=False)
    first_failure: Record = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        from latticework.io.files import existing_file

        is_piped = self.argument is None and self.input_file is None and _has_piped_input()
        if is_piped or self.input_file == Path("-"):
            self.input_file = STDIN
        if self.input_file == STDIN and self.processes.count > 1:
            raise ValueError("Several processes cannot share standard input. Give --input FILE.")
        if (self.argument is None) == (self.input_file is None):
            raise ValueError("Give either a request as the argument, or --input FILE.")
        if self.resume and not (self.input_file and self.output):
            raise ValueError("--resume needs --input and --output.")
        if self.drawing and (self.input_file or self.output):
            raise ValueError("--save-drawing is for one request, without --input and --output.")
        if self.input_file and self.input_file != STDIN:
            self.input_file = existing_file(self.input_file)

    def answer(
        self, pipeline: "LatticeworkPipeline", show: Callable[[Any], None], draw: Callable[[Any], "Drawing"]
    ) -> None:
        """Print or write the results. A line that fails does not stop the others, but fails the command at its end."""
        is_first = self.processes.index == 0
        if self.argument is not None and self.output is None:
            if is_first:
                result = pipeline(self.argument)
                print(to_json(result)) if self.as_json else show(result)
                if self.drawing:
                    draw(result).save(self.drawing)
            return

        total, lines = self._count(), self._lines()
        results = ResultsFile(self.output, self.resume, self.input_file == STDIN) if self.output and is_first else None
        done = sum(1 for record in results.done(line.id for line in lines) if self._note(record)) if results else 0
        if done:
            print(f"Going on after the {done:,} answers in {self.output}.", file=sys.stderr)
        done = self.processes.gather([done])[0]
        lines = lines if is_first else islice(lines, done, None)
        interval = 0.2 if sys.stderr.isatty() else 10
        with (
            results.writing() if results else nullcontext() as file,
            tqdm(
                total=total,
                initial=done,
                unit=" requests",
                mininterval=interval,
                disable=not (file and self.input_file),
            ) as bar,
        ):
            for records in self._batches(pipeline, lines):
                done += len(records)
                for record in filter(self._note, records) if is_first else ():
                    file.write(to_json(record) + "\n") if file else self._print(record, show)
                (file or sys.stdout).flush()
                bar.update(len(records))
        if first := self.first_failure:
            raise ValueError(f"{self.failures} of {done} requests failed. The first, {first['id']}: {first['error']}")

    def _lines(self) -> Iterator[Line]:
        from latticework.io import files, sheets, tables

        if self.input_file is None:
            return iter([Line(1, self.argument or "")])
        if files.suffix_of(self.input_file) == ".xlsx":
            lines = iter(tables.lines_of(sheets.read_content(self.input_file)))
        else:
            lines = files.stream_lines(self.input_file, self.encoding)
        return (_read_line(number, line) for number, line in enumerate(lines, start=1) if line.strip())

    def _count(self) -> int | None:
        """Read a file through once, which also finds a fault in its encoding before the output is touched."""
        is_file = self.input_file and self.input_file != STDIN and self.input_file.is_file()
        return sum(1 for _ in self._lines()) if is_file else None

    def _batches(self, pipeline: "LatticeworkPipeline", lines: Iterator[Line]) -> Iterator[list[Record]]:
        """Each process answers its part of a block. Gathered, the parts are in the order of the input."""
        count, index = self.processes.count, self.processes.index
        while block := list(islice(lines, LINES_AT_ONCE * count)):
            part = block[len(block) * index // count : len(block) * (index + 1) // count]
            yield self.processes.gather(_answer(pipeline, part))

    def _note(self, record: Record) -> bool:
        if "error" in record:
            self.failures += 1
            self.first_failure = self.first_failure or record
        return True

    def _print(self, record: Record, show: Callable[[Any], None]) -> None:
        print(to_json(record) if self.as_json else f"{record['id']}: {record.get('error', '')}".rstrip())
        if "result" in record and not self.as_json:
            show(record["result"])


def to_json(value: Any) -> str:
    """Write readable JSON. Only a lone surrogate, which UTF-8 cannot hold, is escaped."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode("utf-8")


def _has_piped_input() -> bool:
    """A terminal is not waited for, and /dev/null holds no request."""
    return STDIN.is_fifo() or STDIN.is_file()


def _read_line(number: int, line: str) -> Line:
    if not line.replace(" ", "").startswith('{"'):
        return Line(number, line)
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        return Line(number, ValueError(f"line {number} is not valid JSON: {error}"))
    return Line(request.pop("id", number), request)


def _answer(pipeline: "LatticeworkPipeline", lines: list[Line]) -> list[Record]:
    from latticework.io.faults import without_password

    requests = [_request_of(pipeline, line) for line in lines]
    answered = iter(pipeline.try_each([request for request in requests if not isinstance(request, Exception)]))
    outcomes = [request if isinstance(request, Exception) else next(answered) for request in requests]
    return [
        {"id": line.id} | ({"error": without_password(found)} if isinstance(found, Exception) else {"result": found})
        for line, found in zip(lines, outcomes, strict=True)
    ]


def _request_of(pipeline: "LatticeworkPipeline", line: Line) -> str | dict[str, Any] | ValueError:
    try:
        return pipeline.request_of(line.request) if isinstance(line.request, dict) else line.request
    except ValueError as error:
        return error
