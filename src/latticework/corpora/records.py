"""Reads a file of records: a JSON array, JSON Lines, or a table with a header."""

import json
import re
from collections.abc import Iterator
from typing import Any

from latticework.tokenization.files import StrPath, read_lines
from latticework.tokenization.tables import MAX_TITLE, header_of, read_rows

Record = dict[str, Any]


def read_records(path: StrPath) -> Iterator[tuple[str, Record]]:
    """Yield each record with its place, such as "line 3". A table's headers are put in lower case."""
    lines = read_lines(path)
    first = next((line.lstrip() for line in lines if line.strip()), "")
    if re.match(r"\[\s*(?:[\[\]{\"]|$)", first):
        found = ((f"record {number}", item) for number, item in enumerate(_parse("\n".join(lines), path, 1), start=1))
    elif first.startswith("{"):
        found = ((f"line {n}", _parse(line, path, n)) for n, line in enumerate(lines, start=1) if line.strip())
    else:
        found = _table(lines, path)
    for place, record in found:
        if not isinstance(record, dict):
            raise ValueError(f"{path}, {place}: expected a JSON object, not {type(record).__name__}.")
        yield place, record


def _parse(text: str, path: StrPath, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {line + error.lineno - 1}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise ValueError(f"{path}, line {line}: the JSON is nested too deeply.") from error


def _table(lines: list[str], path: StrPath) -> Any:
    rows = list(read_rows(lines, path))
    has_columns = 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)
    start = header_of(rows[: MAX_TITLE + 1]) if has_columns else 0
    header = [name.lower() for name in rows[start][1]] if rows else []
    for number, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, line {number}: {len(cells)} cells, but the header has {len(header)}.")
        yield f"line {number}", dict(zip(header, cells + [""] * len(header), strict=False))
