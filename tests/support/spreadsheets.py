"""Writes rows as people's programs do."""

import csv
import gzip
import io

from openpyxl import Workbook

# Each form: the file's suffix, its separator, its encoding, its line end, and the rows above the header.
FORMS = {
    "plain": (".csv", ",", "utf-8", "\n", []),
    "excel": (".csv", ";", "utf-8-sig", "\r\n", [["Export of May"], []]),
    "unicode text": (".tsv", "\t", "utf-16", "\r\n", []),
    "big-endian": (".csv", ",", "utf-16-be", "\r", []),
    "gzip": (".csv.gz", "|", "gb18030", "\n", []),
    "workbook": (".xlsx", None, None, None, [["Export of May"], []]),
}


def write_workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"  # even if it begins with =
    book.save(path)
    return path


def write_table(stem, rows, form):
    suffix, separator, encoding, end, title = FORMS[form]
    path, rows = stem.with_suffix(suffix), [*title, *rows]
    if suffix == ".xlsx":
        return write_workbook(path, Sheet1=rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    data = text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(data) if suffix.endswith(".gz") else data)
    return path
