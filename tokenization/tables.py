"""Reads the rows of a CSV or TSV file, whatever its separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from latticework.tokenization.faults import reject
from latticework.tokenization.files import StrPath

SEPARATORS = "\t;,|"  # of two that fit alike the earlier wins, as commas may be decimal ones
SNIFFED = 200  # lines
MAX_TITLE = 5  # rows
EXCEL_HINT = re.compile("sep=(.)")
MAX_CELL = 2**24  # characters
FORMULA = re.compile("'*[-=+@]")

Row = tuple[int, list[str]]


class Grid(NamedTuple):
    """A table below its header. Every row has a cell for each column."""

    header: list[str]
    rows: list[Row]
    separator: str


def read_rows(lines: Sequence[str], path: StrPath) -> Iterator[Row]:
    """Yield the stripped cells of each row that is not empty, with its line number."""
    return (row for row in _rows(lines, separator_of(lines), path) if any(row[1]) and not _is_hint(row))


def read_grid(lines: Sequence[str], path: StrPath) -> Grid:
    rows = list(read_rows(lines, path))
    start = header_of(rows[:SNIFFED])
    header, body = rows[start][1][: _width(rows[start])] if rows else [], []
    for number, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            reject(path, number, f"{_width((number, cells))} cells, but the header has {len(header)}.")
        else:
            body.append((number, (cells + [""] * len(header))[: len(header)]))
    return Grid(header, body, separator_of(lines))


def separator_of(lines: Sequence[str]) -> str:
    sample = list(islice(filter(str.strip, lines), SNIFFED))
    if sample and (hint := EXCEL_HINT.fullmatch(sample[0].strip(" "))):
        return hint[1]
    separator = max(SEPARATORS, key=lambda separator: _regularity(sample, separator))
    return separator if _regularity(sample, separator) else ","


def header_of(top: Sequence[Row]) -> int:
    """Return which of a table's first rows may be its header: the first of full width. Those above are a title."""
    widths = sorted(map(_width, top), reverse=True)
    usual = widths[(len(widths) - 1) // 2] if len(top) > 2 * MAX_TITLE else min(2, max(widths, default=0))
    return next((place for place, row in enumerate(top[: MAX_TITLE + 1]) if _width(row) >= usual), 0)


def guarded(cell: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would take for a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def _width(row: Row) -> int:
    return max((column for column, cell in enumerate(row[1], start=1) if cell), default=0)


def _is_hint(row: Row) -> bool:
    return row[0] == 1 and row[1][0] == "sep=" and not any(row[1][1:])


def _rows(lines: Sequence[str], separator: str, path: StrPath) -> Iterator[Row]:
    if separator == "\t":  # tabs need no quotes, so there a quote is text unless it wraps a whole cell
        for number, line in enumerate(lines, start=1):
            cells = [cell.strip() for cell in line.split("\t")]
            yield number, [_unwrapped(cell) for cell in cells] if '"' in line else cells
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num == len(lines) > number and "".join(lines[number - 1 :]).count('"') % 2:
                raise csv.Error("a quotation never ends")
            yield number, [cell.strip() for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}.") from error


def _unwrapped(cell: str) -> str:
    is_wrapped = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
    return cell[1:-1].replace('""', '"').strip() if is_wrapped else cell


def _regularity(lines: Sequence[str], separator: str) -> int:
    """Count the rows that this separator splits into the commonest number of cells, if it splits half of all."""
    try:
        widths = Counter(len(cells) for _, cells in _rows(lines, separator, ""))
    except ValueError:
        widths = Counter(line.count(separator) + 1 for line in lines)
    single = widths.pop(1, 0)
    return max(widths.values(), default=0) if widths.total() >= single else 0
