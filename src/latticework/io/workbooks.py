"""Reads an xlsx workbook as tab-separated lines, so that every reader of tables takes one."""

import re
import warnings
from datetime import date, datetime, time
from io import BytesIO
from zipfile import ZipFile

ZIP_MAGIC = b"PK\x03\x04"
MAX_UNPACKED = 2**30  # bytes
MAX_CELLS = 50_000_000


def read_sheets(data: bytes, path: object) -> dict[str, list[str]]:
    """Return the lines of each visible sheet that has any. A line's number is its row's."""
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise ImportError("Reading xlsx needs openpyxl: pip install openpyxl") from error
    sheets: dict[str, list[str]] = {}
    cells = 0
    try:
        if sum(member.file_size for member in ZipFile(BytesIO(data)).infolist()) > MAX_UNPACKED:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            for sheet in load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # many programs record them wrongly
                lines = sheets[sheet.title] = []
                for row in sheet.iter_rows(values_only=True) if sheet.sheet_state == "visible" else ():
                    if (cells := cells + len(row) + 1) > MAX_CELLS:
                        raise ValueError(f"it has more than the limit of {MAX_CELLS:,} cells")
                    lines.append("".join(f"{_text(cell)}\t" for cell in row))  # a tab even after one: it is a table
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise
        raise ValueError(f"{path} cannot be read as an xlsx workbook: {error}") from error
    return {name: lines for name, lines in sheets.items() if any(map(str.strip, lines))}


def _text(cell: object) -> str:
    match cell:
        case None:
            return ""
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case float():
            return f"{cell:.15g}"  # as a spreadsheet shows it
        case bool() | int() | date() | time():
            return str(cell).lower()
    text = re.sub(r"[\t\r\n]", " ", str(cell))
    return '"' + text.replace('"', '""') + '"' if text.lstrip().startswith('"') else text
