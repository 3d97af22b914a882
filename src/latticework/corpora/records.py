"""Reads records: a JSON array, JSON Lines, a table with a header, or a dataset."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from latticework.corpora.splits import is_dataset, read_split
from latticework.io.faults import reject
from latticework.io.files import StrPath, read_lines
from latticework.io.tables import read_grid

Record = dict[str, Any]

RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
JSON_START = re.compile(r"""\[\s*(?:[\[\]{"]|$)|\{\s*(?:"|$)""")
BLANKS = re.compile(r"\s*")
TOO_DEEP = "the JSON is nested too deeply."


def is_json(lines: Sequence[str]) -> bool:
    return bool(JSON_START.match(next(filter(str.strip, lines), "").strip()))


def read_records(
    source: StrPath, lines: Sequence[str] | None = None, strip: bool = True
) -> Iterator[tuple[str, Record]]:
    """Yield each record with its place, such as "line 3". Give the file's `lines` if they have been read already.

    A table's headers are put in lower case, and its cells are stripped if `strip` says so.
    """
    found: Iterator[tuple[str, object]]
    if lines is None and is_dataset(source):
        found = ((f"row {number}", row) for number, row in enumerate(read_split(source), start=1))
    else:
        lines = read_lines(source) if lines is None else lines
        first = next(filter(str.strip, lines), "").strip()
        read = partial(_table, strip=strip) if not is_json(lines) else _array if first[0] == "[" else _json_lines
        found = read(lines, source)
    for place, record in found:
        if isinstance(record, dict):
            yield place, record
        else:
            reject(source, place, f"expected a JSON object, not {type(record).__name__}.")


def text_of(record: Record, *names: str) -> str:
    """Return the value under the first of these names that the record has, in any letter case."""
    values = record if names[0] in record else {key.strip().lower(): value for key, value in record.items()}
    value = next((values[name] for name in names if name in values), None)
    if not isinstance(value, str | int):
        raise ValueError(f'the record has no "{names[0]}".')
    return str(value)


def as_list(value: object) -> list[Any]:
    """Return a list as it is, or one that a table's cell holds as JSON; and anything else as a list of one."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) and value.startswith("[") else value
    return value if isinstance(value, list) else [value]


def _json_lines(lines: Sequence[str], path: StrPath) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            reject(path, number, f"not valid JSON, or not a whole JSON object ({error.msg}).")
        except (RecursionError, ValueError) as error:
            reject(path, number, TOO_DEEP if isinstance(error, RecursionError) else error)


def _array(lines: Sequence[str], path: StrPath) -> Iterator[tuple[str, object]]:
    """Parse item by item, to know the line of each. Past a fault in the syntax, nothing can be read."""
    text, decoder, number = "\n".join(lines), json.JSONDecoder(), 0
    position, counted, line = _past_blanks(text, text.index("[") + 1), 0, 1
    try:
        while not text.startswith("]", position):
            line, counted, number = line + text.count("\n", counted, position), position, number + 1
            item, position = decoder.raw_decode(text, position)
            yield f"line {line}, record {number}", item
            if not text.startswith((",", "]"), position := _past_blanks(text, position)):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
            position = _past_blanks(text, position + (text[position] == ","))
        if text[position + 1 :].strip():
            raise json.JSONDecodeError("Extra data", text, _past_blanks(text, position + 1))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise ValueError(f"{path}, line {line}: {TOO_DEEP}") from error


def _past_blanks(text: str, position: int) -> int:
    return match.end() if (match := BLANKS.match(text, position)) else position


def _table(lines: Sequence[str], path: StrPath, strip: bool) -> Iterator[tuple[str, object]]:
    grid = read_grid(lines, path, strip)
    header = [name.lower() for name in grid.header]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path} has two columns called {repeated[0]!r}. Give them names of their own.")
    return ((f"line {number}", dict(zip(header, cells, strict=True))) for number, cells in grid.rows)
