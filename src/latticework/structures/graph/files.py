"""Reads a knowledge graph's file: triples, a two-column glossary, or ConceptNet's assertions."""

import json
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

from latticework.io.faults import reject
from latticework.io.files import CHUNK, existing_file, stream_lines, suffix_of
from latticework.io.sheets import TableSource, read_content, separator_of
from latticework.io.tables import Row, find_header, read_rows, unguarded

Triple = tuple[str, str, str]

SYNONYM = "synonym_of"  # the relation of a glossary's two columns
_HEADS = "head,subject,source,from,term,alias,acronym,abbreviation,abbr,short,code,synonym"
_TAILS = "tail,object,target,to,meaning,name,definition,description,expansion,long,full name,full form,stands for,term"
HEADERS = [set(names.split(",")) for names in (_HEADS, "relation,predicate,rel,type", _TAILS)]
ASSERTION = "/a/["
JSON_START = re.compile(r"""\s*[\[{][ \t]*(?:["\[\]{}\n]|$)""")
COMMENT = re.compile("^# [^\t\n]*$", re.MULTILINE)


def read_graph(path: TableSource, encoding: str | None = None) -> Iterator[Any]:
    is_large = isinstance(path, str | PathLike) and existing_file(path).stat().st_size > CHUNK
    if is_large and suffix_of(path) != ".xlsx" and next(stream_lines(str(path), encoding)).startswith(ASSERTION):
        return _read_assertions(stream_lines(str(path), encoding), path)  # ConceptNet is too large to be read whole
    content = read_content(path, encoding)
    if not isinstance(content, str):
        return _read_table(read_rows(content, path), path, may_mix=True)
    if JSON_START.match(content):
        return _read_json(content, path)
    if content.lstrip().startswith(ASSERTION):
        return _read_assertions(content.split("\n"), path)
    text = COMMENT.sub("", content)
    return _read_table(read_rows(text, path), path, may_mix=separator_of(text) == "\t")


def _read_table(rows: list[Row], path: object, may_mix: bool) -> Iterator[Triple]:
    """Pairs and triples may mix only where a cell cannot have been split by mistake."""
    header = find_header(rows)
    order = _header_order([cell.lower() for cell in rows[header][1]]) if rows else []
    width = 0
    for number, cells in rows[header + 1 :] if order else [row for row in rows if row[0]]:
        cells = [cells[column] if column < len(cells) else "" for column in order] if order else cells
        while len(cells) > 2 and not cells[-1]:
            cells.pop()
        if len(cells) not in (2, 3) or not all(cells):
            reject(path, number, "expected a term and its meaning, or head, relation and tail.")
        elif len(cells) != (width := width or len(cells)) and not may_mix:
            reject(path, number, f"{len(cells)} cells after rows of {width}. Is a quote missing?")
        else:
            yield unguarded(cells[0]), unguarded(cells[1]) if len(cells) == 3 else SYNONYM, unguarded(cells[-1])


def _header_order(cells: list[str]) -> list[int]:
    """Return the columns of head, relation (if any) and tail, or nothing if this row is no header."""
    order: list[int] = []
    for names in HEADERS:
        found = [column for column, cell in enumerate(cells) if cell in names and column not in order]
        order += sorted(found, key=lambda column: cells[column] == "term")[:1]  # a term is whichever is left
    has_both_ends = len(order) > 1 and cells[order[0]] in HEADERS[0] and cells[order[-1]] in HEADERS[2]
    return order if has_both_ends else []


def _read_json(text: str, path: object) -> Iterator[Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if isinstance(content, dict):
        return iter(content.items())
    return (_from_record(item) if isinstance(item, dict) else item for item in content)


def _from_record(record: dict[str, Any]) -> object:
    order, values = _header_order([name.lower() for name in record]), list(record.values())
    return tuple(values[column] for column in order) or record


def _read_assertions(lines: Iterable[str], path: object) -> Iterator[Triple]:
    """Keep the edges between two English concepts."""
    for number, line in enumerate(lines, start=1):
        cells = line.split("\t")
        if len(cells) < 4 and line.strip():
            reject(path, number, "an assertion has a URI, a relation, a start and an end.")
        if len(cells) >= 4 and cells[2].startswith("/c/en/") and cells[3].startswith("/c/en/"):
            head, tail = (cell.split("/")[3].replace("_", " ") for cell in cells[2:4])
            yield head, cells[1].removeprefix("/r/"), tail
