"""Buttons that copy or save a result. Each holds its content, so no result lies in a file on the server."""

import csv
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO, StringIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from latticework.drawings.canvas import NOT_XML, Drawing
from latticework.drawings.markup import element
from latticework.io.tables import guarded

Rows = Sequence[Sequence[object]]

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MAX_CELL, MAX_EXACT = 32_767, 10**15  # a spreadsheet cuts longer texts, and rounds larger integers


def actions(*buttons: Drawing) -> Drawing:
    return element("div.flow", *buttons)


def copy_button(label: str, text: str) -> Drawing:
    return element("button.action", label, data_copy=text)


def text_download(label: str, name: str, text: str) -> Drawing:
    return _download(label, name, "text/plain", text.encode(errors="replace"))


def table_downloads(stem: str, columns: Sequence[str], rows: Rows) -> list[Drawing]:
    table = [columns, *rows]
    buttons = [_download("Save as CSV", f"{stem}.csv", "text/csv", as_csv(table))]
    if all(len(str(cell)) <= MAX_CELL for row in table for cell in row):
        buttons.insert(0, _download("Save for Excel", f"{stem}.xlsx", XLSX, as_workbook(table)))
    return buttons


def as_csv(rows: Rows) -> bytes:
    """CSV has no types, so a text that looks like a formula gets an apostrophe. Excel needs the byte order mark."""
    text = StringIO()
    csv.writer(text).writerows([guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def as_workbook(rows: Rows) -> bytes:
    """Every text is stored as text, be it `=1+1`, `007` or `3-4`."""
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def stored(value: object) -> object:
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < MAX_EXACT):
            return value
        cell = WriteOnlyCell(sheet, NOT_XML.sub("\ufffd", str(value)))
        cell.data_type = "s"
        cell.number_format = "@"  # so that it stays text when it is edited
        return cell

    for row in rows:
        sheet.append(list(map(stored, row)))
    file = BytesIO()
    workbook.save(file)
    return file.getvalue()


def _download(label: str, name: str, media_type: str, content: bytes) -> Drawing:
    return element("a.action", label, download=name, href=f"data:{media_type};base64,{b64encode(content).decode()}")
