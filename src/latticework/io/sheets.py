"""Reads the cells of CSV text, of a workbook or of a DataFrame as one thing: a sheet."""

import json
import logging
import re
import warnings
from collections import Counter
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

ZIP_MAGIC = b"PK\x03\x04"
MAX_CELLS = 50_000_000
CHUNK_CELLS = 200_000  # that pandas holds as Python strings at a time
SNIFFED = 2**16  # characters
EXCEL_HINT = re.compile(r" *sep=(.) *(?=\n)")
QUOTED = re.compile(r'(?<![^\n\t,;| ])"(?:[^"\t]|"")*"')
DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d.]*\d,\d+\s*")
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
        frame: Any = source
        frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        return {"": _sheet([frame.columns, *rows], first_line=0)}
    data = read_bytes(source)
    return _read_workbook(data, source) if data.startswith(ZIP_MAGIC) else {"": decode(data, source, encoding)}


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
    """Split text into its cells. Without `strip`, they keep the spaces before them."""
    pandas = require("pandas")
    separator = separator or separator_of(text) or ","
    text = text[hint.end() :] if (hint := EXCEL_HINT.match(text)) else text
    if separator == "\t":  # tabs need no quotes, so here a quote is text unless it wraps a whole cell
        text = TSV_QUOTE.sub(lambda cell: cell[1] or '"' + cell[0].replace('"', '""') + '"', text)
    opening = rf'(?<![^\n{re.escape(separator)}]){" *" if strip else ""}"'
    records = re.sub(rf'{opening}(?:[^"]++|"")*+"', "_", text)  # one a line, to measure the widest
    if unclosed := re.search(opening, records):
        line = text.count("\n") - records.count("\n", unclosed.end()) + 1
        raise ValueError(f"{source}, line {line}: a quotation never ends.")
    width = 1 + max(record.count(separator) for record in records.split("\n"))
    _check_size(records.count("\n") * width, source)
    as_written = {"dtype": "str", "na_filter": False, "skip_blank_lines": False, "skipinitialspace": strip}
    data = BytesIO(f"{separator * (width - 1)} \n{text}".replace("\0", "").encode())  # a header of the full width
    sheet = pandas.concat(pandas.read_csv(data, sep=separator, chunksize=CHUNK_CELLS // width + 1, **as_written))
    heights: Any = 1 + sum(column.str.count("\n") for _, column in sheet.items())
    return sheet.set_axis(heights.cumsum() - heights + 1)


def _read_workbook(data: bytes, path: StrPath) -> dict[str, Sheet]:
    load_workbook, sheets = require("openpyxl").load_workbook, {}
    try:
        if sum(member.file_size for member in ZipFile(BytesIO(data)).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            for sheet in load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # many programs record them wrongly
                sheets[sheet.title] = _sheet(sheet.values if sheet.sheet_state == "visible" else (), first_line=1)
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise
        raise ValueError(f"{path} cannot be read as an xlsx workbook: {error}") from error
    return {name: sheet for name, sheet in sheets.items() if not sheet.empty}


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
