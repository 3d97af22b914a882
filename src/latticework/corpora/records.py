"""Reads records: a JSON array, JSON Lines, a table with a header, or a dataset."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from latticework.corpora.splits import is_dataset, read_split
from latticework.io.faults import reject
from latticework.io.sheets import Sheet, TableSource, read_content
from latticework.io.tables import read_table

Record = dict[str, Any]

RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
JSON_START = re.compile(r"""\s*(?:(?P<array>\[)[ \t]*(?:[\[\]{"\n]|$)|\{[ \t]*(?:["\n]|$))""")
TOO_DEEP = "the JSON is nested too deeply."


def is_json(content: str | Sheet) -> bool:
    return isinstance(content, str) and bool(JSON_START.match(content))


def read_records(
    source: TableSource, content: str | Sheet | None = None, strip: bool = True, encoding: str | None = None
) -> Iterator[tuple[str, Record]]:
    """Yield each record with its place, such as "line 3". Give the file's `content` if it has been read already.

    A table's headers are put in lower case, and its cells are stripped if `strip` says so.
    """
    found: Iterator[tuple[str, object]]
    if content is None and is_dataset(source):
        found = ((f"row {number}", row) for number, row in enumerate(read_split(str(source)), start=1))
    else:
        content = read_content(source, encoding) if content is None else content
        if isinstance(content, str) and (start := JSON_START.match(content)):
            found = _array(content, source) if start["array"] else _json_lines(content, source)
        else:
            found = _table(content, source, strip)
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


def _json_lines(text: str, path: object) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            reject(path, number, f"not valid JSON, or not a whole JSON object ({error.msg}).")
        except (RecursionError, ValueError) as error:
            reject(path, number, TOO_DEEP if isinstance(error, RecursionError) else error)


def _array(text: str, path: object) -> Iterator[tuple[str, object]]:
    try:
        return ((f"record {number}", item) for number, item in enumerate(json.loads(text), start=1))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise ValueError(f"{path}: {TOO_DEEP}") from error


def _table(content: str | Sheet, path: object, strip: bool) -> Iterator[tuple[str, object]]:
    names, body = read_table(content, path, strip)
    header = [name.lower() for name in names]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path} has two columns called {repeated[0]!r}. Give them names of their own.")
    return ((f"line {number}", dict(zip(header, cells, strict=True))) for number, *cells in body.itertuples())
