"""Finds the table in a sheet: its rows, and its header below any title."""

import logging
import re
from collections.abc import Sequence
from statistics import median_low

from latticework.io.faults import reject
from latticework.io.sheets import Sheet, parse_csv

logger = logging.getLogger(__name__)

MAX_TITLE = 5  # rows
TOP = 200  # rows that tell the table's width
FIGURE = re.compile(r"\W*\d[\d\W]*")  # a number or a date
PERIOD = re.compile(r"(?:19|20)\d\d(?:-\d\d)?")  # which may name a column
FORMULA = re.compile(r"'*\s*[-=+@]")

Row = tuple[int, list[str]]  # a line's number, and its cells up to the last that is filled


def read_rows(content: str | Sheet, source: object, separator: str | None = None) -> list[Row]:
    """Return the rows that are not empty, with their cells stripped."""
    sheet = parse_csv(content, source, separator) if isinstance(content, str) else content
    rows = []
    for number, *cells in sheet.astype(object).itertuples(name=None):
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            rows.append((number, [cell.strip() for cell in cells]))
    return rows


def lines_of(content: str | Sheet) -> list[str]:
    """Return a text's lines. For the readers of formats that are no tables, a sheet's rows count as lines."""
    if isinstance(content, str):
        return content.split("\n")
    return ["\t".join(cells) for cells in content.loc[1:].itertuples(index=False)]


def read_table(content: str | Sheet, source: object, strip: bool = True) -> tuple[list[str], Sheet]:
    """Return the header and the rows below it. Without `strip`, their cells keep the spaces around them."""
    sheet = parse_csv(content, source, strip=strip) if isinstance(content, str) else content.copy(deep=False)
    del content  # which may be large
    is_filled = sheet.apply(lambda column: column.str.strip().ne(""))
    has_cells = is_filled.any(axis=1)
    top = read_rows(sheet.loc[sheet.index[has_cells][:TOP]], source)
    if not top:
        return [], sheet.iloc[:0, :0]
    start = find_header(top)
    line, header = top[start]
    if titles := [str(number) for number, cells in top[:start] if _filled(cells) > 1]:
        logger.warning("%s, line %s: taken for a title above the header, and left out.", source, ", ".join(titles))
    if line and looks_like_data(header):
        logger.warning("%s, line %d: taken for the header, though it looks like a row of data.", source, line)

    width = max(len(header), median_low(len(cells) for _, cells in top[start:]))
    is_below = sheet.index > line
    is_too_long = is_filled.iloc[:, width:].any(axis=1)
    for number, cells in read_rows(sheet[is_below & is_too_long], source):
        reject(source, number, f"{len(cells)} cells, but the header has {width}.")
    is_kept = is_below & has_cells & ~is_too_long
    body = sheet.iloc[:0, :0].reindex(sheet.index[is_kept])
    for name in sheet.columns[:width]:  # one at a time, so that there are never two whole tables
        cells = sheet.pop(name)[is_kept]
        body[name] = cells.str.strip() if strip else cells
    return header + [""] * (width - len(header)), body


def find_header(rows: Sequence[Row]) -> int:
    """Return which row may be the header. A title fills fewer cells than the header, but a header may lack a name."""
    widths = [len(cells) for _, cells in rows[min(MAX_TITLE, len(rows) - 2) : TOP]]
    if len(rows) < 2 or rows[0][0] == 0 or median_low(widths) < 2:
        return 0
    fullest = max(range(min(len(rows), MAX_TITLE + 1)), key=lambda place: _filled(rows[place][1]))
    full_line, full = rows[fullest]
    below = [cell for _, cells in rows[fullest + 1 : fullest + 2] for cell in cells]
    for place, (line, cells) in enumerate(rows[:fullest]):
        stands_apart = full_line - line > fullest - place  # an empty line follows
        is_sparse = 2 * _filled(cells) <= _filled(full)
        is_alone = _filled(cells) == 1 and len(cells) < len(full)
        names_follow = not _has_figure(full) and (is_sparse or _has_figure(cells) or _has_figure(below))
        lacks_corner = not cells[0] and full[0] and _filled(cells) == len(full) - 1
        if lacks_corner or not (stands_apart or is_alone or names_follow):
            return place
    return fullest


def looks_like_data(header: Sequence[str]) -> bool:
    return _has_figure([name for name in header if not PERIOD.fullmatch(name)])


def guarded(cell: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would take for a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _has_figure(cells: Sequence[str]) -> bool:
    return any(map(FIGURE.fullmatch, cells))
