"""Answers a command's requests, one or a file of them, in the same way for every task."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import track

LINES_AT_ONCE = 256


class Line(NamedTuple):
    """A request, or the error that its line could not be read with."""

    id: Any
    request: str | dict[str, Any] | ValueError


def read_requests(argument: str | None, input_file: Path | None) -> str | list[Line]:
    from latticework.tokenization.files import read_lines

    if argument is not None and input_file is None:
        return argument
    if argument is None and input_file is not None:
        return [_read_line(number, line) for number, line in enumerate(read_lines(input_file), 1) if line.strip()]
    raise ValueError("Give either a request as the argument, or --input FILE.")


def answer(
    pipeline: Callable[[Any], Any],
    requests: str | list[Line],
    show: Callable[[Any], None],
    as_json: bool,
    output: Path | None,
) -> None:
    """Print or write the results. A line that fails does not stop the others, but makes the command fail at its end."""
    if isinstance(requests, str) and output is None:
        result = pipeline(requests)
        print(to_json(result)) if as_json else show(result)
        return

    lines = [Line(1, requests)] if isinstance(requests, str) else requests
    failures: list[dict[str, Any]] = []
    records = _records(pipeline, lines, failures)
    if output is not None:
        with output.open("w", encoding="utf-8", newline="\n") as file:
            for record in track(records, "answering", len(lines), console=Console(stderr=True), transient=True):
                file.write(to_json(record) + "\n")
    else:
        for record in records:
            if as_json:
                print(to_json(record))
            else:
                print(f"{record['id']}: {record.get('error', '')}".rstrip())
                if "result" in record:
                    show(record["result"])
    if failures:
        first = failures[0]
        raise ValueError(f"{len(failures)} of {len(lines)} requests failed. The first, {first['id']}: {first['error']}")


def to_json(value: Any) -> str:
    """Write readable JSON. Only a lone surrogate, which UTF-8 cannot hold, is escaped."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode("utf-8")


def _read_line(number: int, line: str) -> Line:
    if not line.replace(" ", "").startswith('{"'):
        return Line(number, line)
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        return Line(number, ValueError(f"line {number} is not valid JSON: {error}"))
    return Line(request.pop("id", number), request)


def _records(pipeline: Callable[[Any], Any], lines: list[Line], failures: list[Any]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(lines), LINES_AT_ONCE):
        for record in _try_together(pipeline, lines[start : start + LINES_AT_ONCE]):
            if "error" in record:
                failures.append(record)
            yield record


def _try_together(pipeline: Callable[[Any], Any], lines: list[Line]) -> list[dict[str, Any]]:
    """Answer the lines as one batch or, if one of them is at fault, each alone."""
    try:
        for line in lines:
            if isinstance(line.request, ValueError):
                raise line.request
        results = pipeline([line.request for line in lines])
    except (ValueError, TypeError, OSError) as error:
        if len(lines) == 1:
            return [{"id": lines[0].id, "error": str(error)}]
        return [record for line in lines for record in _try_together(pipeline, [line])]
    return [{"id": line.id, "result": result} for line, result in zip(lines, results, strict=True)]
