"""Reads the cells of CSV text, of a workbook or of a DataFrame as one thing: a sheet."""

import json
import logging
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, time
from io import BytesIO
from typing import Any, Protocol, runtime_checkable
from zipfile import ZipFile

from latticework.io.faults import require
from latticework.io.files import MAX_BYTES, StrPath, decode, read_bytes

logger = logging.getLogger(__name__)


@runtime_checkable
class DataFrame(Protocol):
    """Stands for pandas' class, which is slow to import."""

    def itertuples(self) -> Any: ...


TableSource = StrPath | DataFrame
Sheet = Any  # a DataFrame of strings, by line number. A user's DataFrame has its column names in line 0
Cells = Any  # a Series

ZIP_MAGIC = b"PK\x03\x04"
MAX_CELLS = 50_000_000
MAX_ROW = 2**23  # bytes, which Arrow parses at a time
SNIFFED = 2**16  # characters
EXCEL_HINT = re.compile(r" *sep=(.) *(?=\n)")
QUOTED = re.compile(r'(?<![^\n\t,;| ])"(?:[^"\t]|"")*"')
DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d.]*\d,\d+\s*")
PERCENT_FORMAT = re.compile(r"[0#] ?%")
TSV_QUOTE = re.compile(r'(?<![^\t\n])(?: *("(?:[^"\t]|"")*") *(?![^\t\n])|"[^\t\n]*)')


def read_content(source: TableSource, encoding: str | None = None) -> str | Sheet:
    """Return a text file's text, or else the cells of a DataFrame or of a workbook's first sheet."""
    contents = read_contents(source, encoding)
    if len(contents) > 1:
        logger.warning("Of the sheets %s in %s, only the first is read.", ", ".join(contents), source)
    return next(iter(contents.values()), "")


def read_contents(source: TableSource, encoding: str | None = None) -> dict[str, str | Sheet]:
    """Return each visible sheet by its name. What is no workbook is one, without a name."""
    if isinstance(source, DataFrame):
        frame = with_index(source)
        columns = [[str(name), *as_text(column)] for name, column in frame.items()]
        return {"": _sheet(zip(*columns, strict=True), first_line=0)}
    data = read_bytes(source)
    return _read_workbook(data, source) if data.startswith(ZIP_MAGIC) else {"": decode(data, source, encoding)}


def with_index(frame: Any) -> Any:
    """Make a column of an index that has a name."""
    return frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)


def as_text(cells: Cells) -> Cells:
    if cells.dtype not in ("str", "string"):
        cells = cells.astype(object).map(_text, na_action="ignore")
    return cells.astype("str").fillna("")


def separator_of(text: str) -> str | None:
    """Return the sign that splits the most lines alike, if any splits half of them."""
    if hint := EXCEL_HINT.match(text):
        return hint[1]
    lines = list(filter(str.strip, QUOTED.sub('""', text[:SNIFFED]).split("\n")))
    with_commas = [line for line in lines if "," in line]
    if with_commas and "," not in lines[0] and all(map(DECIMAL_COMMA.fullmatch, with_commas)):
        return ";"  # one column of numbers
    alike = {}
    for separator in "\t;,|" if re.search(r"\d,\d", text[:SNIFFED]) else "\t,;|":  # the earlier wins a tie
        counts = Counter(line.count(separator) for line in lines if separator in line)
        if counts and 2 * counts.total() >= len(lines):
            alike[separator] = max(counts.values())
    return max(alike, key=alike.__getitem__, default=None)


def parse_csv(text: str, source: object, separator: str | None = None, strip: bool = True) -> Sheet:
    """Split text into its cells. With `strip`, a quotation may open after spaces."""
    separator = separator or separator_of(text) or ","
    text = text[hint.end() :] if (hint := EXCEL_HINT.match(text)) else text
    if separator == "\t":  # tabs need no quotes, so here a quote is text unless it wraps a whole cell
        text = TSV_QUOTE.sub(lambda cell: cell[1] or '"' + cell[0].replace('"', '""') + '"', text)
    elif strip and f"{separator} " in text:
        text = re.sub(rf'{re.escape(separator)} +"(?!["\n{re.escape(separator)}])', f'{separator}"', text)
    widths = Counter(line.count(separator) + 1 for line in QUOTED.sub("", text[:SNIFFED]).split("\n"))
    try:
        sheet = _parse(text.encode() + b"\n\n", separator, widths.most_common(1)[0][0]).fillna("")
    except ValueError as error:
        raise ValueError(f"{source} has a quotation that never ends, or is too large: {error}") from error
    sheet.index += 1
    if len(sheet) < text.count("\n") + 2:  # some cells go on over several lines
        breaks: Any = sum(column.str.count("\n") for _, column in sheet.items())
        sheet.index += (breaks.cumsum() - breaks).to_numpy()
    if any(sheet.iloc[-1]):  # the empty line that was added has been swallowed
        raise ValueError(f"{source}, line {sheet.index[-1]}: a quotation never ends.")
    return sheet


def _parse(data: bytes, separator: str, width: int) -> Sheet:
    """Arrow reads rows of one width. Those of each other width are read apart, and put back in their places."""
    pandas, arrow, csv = require("pandas"), require("pyarrow"), require("pyarrow.csv")
    others: dict[int, dict[int, str]] = defaultdict(dict)  # by width and by place

    def set_aside(row: Any) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    every_line = {"newlines_in_values": True, "ignore_empty_lines": False}
    sheet = csv.read_csv(
        arrow.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=MAX_ROW),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside, **every_line),
        csv.ConvertOptions(column_types=dict.fromkeys(names, "large_string")),
    ).to_pandas()
    if not others:
        return sheet
    places = [place for rows in others.values() for place in rows]
    _check_size((len(sheet) + len(places)) * max(width, *others), "it")
    parts = [sheet.set_axis(pandas.RangeIndex(len(sheet) + len(places)).difference(places))]
    for other, rows in others.items():
        parts.append(_parse("\n".join([*rows.values(), ""]).encode(), separator, other).set_axis(list(rows)))
    return pandas.concat(parts).sort_index()


def _read_workbook(data: bytes, path: StrPath) -> dict[str, Sheet]:
    load_workbook, sheets = require("openpyxl").load_workbook, {}
    try:
        if sum(member.file_size for member in ZipFile(BytesIO(data)).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            for sheet in load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # many programs record them wrongly
                rows = sheet.rows if sheet.sheet_state == "visible" else ()
                sheets[sheet.title] = _sheet((map(_value, row) for row in rows), first_line=1)
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise
        raise ValueError(f"{path} cannot be read as an xlsx workbook: {error}") from error
    return {name: sheet for name, sheet in sheets.items() if not sheet.empty}


def _value(cell: Any) -> object:
    """A workbook holds 0.12 where it shows 12%."""
    is_percentage = type(cell.value) in (int, float) and PERCENT_FORMAT.search(cell.number_format)
    return f"{100 * cell.value:.13g}%" if is_percentage else cell.value


def _sheet(rows: Iterable[Iterable[object]], first_line: int) -> Sheet:
    filled = [{column: _text(cell) for column, cell in enumerate(row) if cell is not None} for row in rows]
    columns = sorted(set().union(*filled))
    _check_size(len(filled) * len(columns), "The sheet")
    return require("pandas").DataFrame(filled, range(first_line, first_line + len(filled)), columns, "str").fillna("")


def _check_size(cells: int, source: object) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"{source} has more than the limit of {MAX_CELLS:,} cells.")


def _text(cell: object) -> str:
    match cell:
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case float():
            return f"{cell:.15g}"  # as a spreadsheet shows it
        case bool():
            return str(cell).lower()
    if isinstance(cell, Iterable) and not isinstance(cell, str | bytes):
        return json.dumps(cell, ensure_ascii=False, default=lambda array: array.tolist())
    return str(cell)
