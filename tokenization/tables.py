"""Reads the rows of a CSV or TSV file, whatever its separator."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from latticework.tokenization.files import StrPath

SEPARATORS = "\t,;|"
SNIFFED = 200  # lines
MAX_TITLE = 3  # rows

Row = tuple[int, list[str]]


def read_rows(lines: Sequence[str], path: StrPath) -> Iterator[Row]:
    """Yield the stripped cells of each row that is not empty, with its line number."""
    sample = list(islice(filter(str.strip, lines), SNIFFED))
    separator = max(SEPARATORS, key=lambda separator: _regularity(sample, separator))
    return (row for row in _rows(lines, separator if _regularity(sample, separator) else ",", path) if any(row[1]))


def header_of(top: Sequence[Row]) -> int:
    """Return which of a table's first rows may be its header: the first with several cells. Those above are a title."""
    return next((place for place, (_, cells) in enumerate(top) if sum(map(bool, cells)) > 1), 0)


def _rows(lines: Sequence[str], separator: str, path: StrPath) -> Iterator[Row]:
    if separator == "\t":  # tabs need no quotes, so there a quote is text unless it wraps a whole cell
        for number, line in enumerate(lines, start=1):
            cells = [cell.strip() for cell in line.split("\t")]
            yield number, [_unwrapped(cell) for cell in cells] if '"' in line else cells
        return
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
