"""Reads the rows of a CSV or TSV file, whatever its separator."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from latticework.io.faults import reject
from latticework.io.files import StrPath

logger = logging.getLogger(__name__)

DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*\d,\d+")
OPEN_CELL, CELL_END = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*$'), re.compile(r'(?:[^"\t]|"")*"(?:\t|$)')
SNIFFED = 200  # lines
MAX_TITLE = 5  # rows
EXCEL_HINT = re.compile("sep=(.)")
MAX_FIELD = 2**24  # characters
FORMULA = re.compile("'*[-=+@]")

Row = tuple[int, list[str]]


class Grid(NamedTuple):
    """A table below its header. Every row has a cell for each column."""

    header: list[str]
    rows: list[Row]
    separator: str


def read_rows(lines: Sequence[str], path: StrPath, strip: bool = True) -> Iterator[Row]:
    """Yield the cells of each row that is not empty, with its line number."""
    rows = _rows(lines, separator_of(lines), path, strip)
    return (row for row in rows if any(map(str.strip, row[1])) and not _is_hint(row))


def read_grid(lines: Sequence[str], path: StrPath, strip: bool = True) -> Grid:
    """Without `strip`, the cells below the header keep the spaces around them."""
    rows = list(read_rows(lines, path, strip))
    top, body = rows[:SNIFFED], []
    start = header_of(top) if 2 * sum(len(cells) > 1 for _, cells in top) > len(top) else 0
    if titles := [str(row[0]) for row in top[:start] if _width(row) > 1]:
        logger.warning("%s, line %s: taken for a title above the header, and left out.", path, ", ".join(titles))
    header = [cell.strip() for cell in top[start][1][: max(_width(top[start]), _usual_width(top))]] if top else []
    for number, cells in rows[start + 1 :]:
        if _width((number, cells)) > len(header):
            reject(path, number, f"{_width((number, cells))} cells, but the header has {len(header)}.")
        else:
            body.append((number, (cells + [""] * len(header))[: len(header)]))
    return Grid(header, body, separator_of(lines))


def separator_of(lines: Sequence[str]) -> str:
    sample = list(islice(filter(str.strip, lines), SNIFFED))
    if sample and (hint := EXCEL_HINT.fullmatch(sample[0].strip(" "))):
        return hint[1]
    with_commas = [line.strip() for line in sample if "," in line]
    if with_commas and "," not in sample[0] and all(map(DECIMAL_COMMA.fullmatch, with_commas)):
        return ";"  # one column of numbers
    candidates = (
        "\t;,|" if any(re.search(r"\d,\d", line) for line in with_commas) else "\t,;|"
    )  # the earlier wins a tie
    separator = max(candidates, key=lambda separator: _regularity(sample, separator))
    return separator if _regularity(sample, separator) else ","


def header_of(top: Sequence[Row]) -> int:
    """Return which of a table's first rows may be its header: the first of full width. Those above are a title."""
    usual = _usual_width(top)
    for place, row in enumerate(top[: MAX_TITLE + 1]):
        lacks_last_name = len(row[1]) >= usual > 2 and _width(row) == usual - 1 and top[place + 1][0] == row[0] + 1
        if _width(row) >= usual or lacks_last_name:
            return place
    return 0


def guarded(cell: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would take for a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def _width(row: Row) -> int:
    return max((column for column, cell in enumerate(row[1], start=1) if cell.strip()), default=0)


def _usual_width(top: Sequence[Row]) -> int:
    widths = sorted(map(_width, top), reverse=True)
    return widths[(len(widths) - 1) // 2] if len(top) > 2 * MAX_TITLE else min(2, max(widths, default=0))


def _is_hint(row: Row) -> bool:
    return row[0] == 1 and row[1][0] == "sep=" and not any(row[1][1:])


def _rows(lines: Sequence[str], separator: str, path: StrPath, strip: bool = True) -> Iterator[Row]:
    rows = _tab_rows(lines) if separator == "\t" else _quoted_rows(lines, separator, path, strip)
    return ((number, [cell.strip() for cell in cells] if strip else cells) for number, cells in rows)


def _tab_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Tabs need no quotes, so here a quote is text unless it wraps a whole cell, which may go on over several lines."""
    end = 0
    while end < len(lines):
        start, end, text = end, end + 1, lines[end]
        while '"' in text and OPEN_CELL.search(text):
            ahead = range(end, min(end + SNIFFED, len(lines)))
            last = next((n for n in ahead if "\t" in lines[n] or CELL_END.match(lines[n])), None)
            if last is None or not CELL_END.match(lines[last]):
                break
            text, end = "\n".join([text, *lines[end : last + 1]]), last + 1
        yield start + 1, list(map(_unwrapped, text.split("\t"))) if '"' in text else text.split("\t")


def _quoted_rows(lines: Sequence[str], separator: str, path: StrPath, strip: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=strip)
    number = 1
    try:
        for cells in reader:
            if reader.line_num == len(lines) > number and "".join(lines[number - 1 :]).count('"') % 2:
                raise csv.Error("a quotation never ends")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}.") from error


def _unwrapped(cell: str) -> str:
    bare = cell.strip()
    is_wrapped = len(bare) > 1 and bare[0] == bare[-1] == '"' and '"' not in bare[1:-1].replace('""', "")
    return bare[1:-1].replace('""', '"') if is_wrapped else cell


def _regularity(lines: Sequence[str], separator: str) -> int:
    """Count the rows that this separator splits into the commonest number of cells, if it splits half of all."""
    try:
        widths = Counter(len(cells) for _, cells in _rows(lines, separator, ""))
    except ValueError:
        widths = Counter(line.count(separator) + 1 for line in lines)
    single = widths.pop(1, 0)
    return max(widths.values(), default=0) if widths.total() >= single else 0
