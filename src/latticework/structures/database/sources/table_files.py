"""CSV files, the sheets of workbooks and DataFrames, as the tables of a SQLite database."""

import re
import sqlite3
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from latticework.io.sheets import DataFrame, Sheet, TableSource, read_contents, separator_of
from latticework.io.tables import read_table
from latticework.structures.database.cell_formats import Formats, decimal_marks, read_column
from latticework.structures.database.sources.sqlite_file import SqliteFile, quoted

Tables = Sequence[TableSource] | Mapping[str, TableSource]

MAX_COLUMNS = 2000  # SQLite's own limit
UNNAMED_SHEET = re.compile(r"(?:sheet|tabelle|feuil|hoja|工作表) ?\d*", re.IGNORECASE)


class TableFiles(SqliteFile):
    """The tables are copied into a temporary file, which lasts as long as this object."""

    def __init__(self, tables: Tables, formats: Formats) -> None:
        if formats.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {formats.decimal!r}.')
        named = list(tables.items()) if isinstance(tables, Mapping) else [(None, table) for table in tables]
        self._labels = [
            name or "The DataFrame" if isinstance(table, DataFrame) else str(table) for name, table in named
        ]
        self._folder = TemporaryDirectory(prefix="latticework-")
        file, names = Path(self._folder.name, "tables.sqlite"), set[str]()
        with closing(sqlite3.connect(file)) as connection, connection:
            for label, (given, table) in zip(self._labels, named, strict=True):
                for name, place, content in _contents(table, given, label, formats.encoding):
                    names.add((name := _free_name(name, names)).lower())
                    header, body = read_table(content, place)
                    separator = separator_of(content) or "," if isinstance(content, str) else None
                    try:
                        _load(connection, name, header, body, formats, separator)
                    except (ValueError, sqlite3.Error) as error:
                        raise ValueError(f"{label}: {error}") from error
        super().__init__(file)

    def __str__(self) -> str:
        return ", ".join(self._labels)


def _contents(
    table: TableSource, name: str | None, label: str, encoding: str | None
) -> Iterator[tuple[str, str, str | Sheet]]:
    """A table is named after its file, or after its sheet if that has a name of its own."""
    stem = "data" if isinstance(table, DataFrame) else Path(re.sub(r"(?i)\.gz$", "", label)).stem
    contents = read_contents(table, encoding)
    for sheet, content in contents.items():
        is_named = len(contents) > 1 or (sheet and not name and not UNNAMED_SHEET.fullmatch(sheet))
        yield sheet if is_named else name or stem, f"{label}, sheet {sheet}" if sheet else label, content


def _load(
    connection: sqlite3.Connection, table: str, header: list[str], body: Sheet, formats: Formats, separator: str | None
) -> None:
    if not 0 < len(header) <= MAX_COLUMNS:
        raise ValueError(
            f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}." if header else "it is empty."
        )
    is_typed = separator is None
    columns: dict[str, list[str]] = {}
    taken: set[str] = set()
    for place, title in enumerate(header):
        cells = body.iloc[:, place].tolist()
        if title or any(cells):
            taken.add((name := _free_name(" ".join(title.split()) or f"column_{place + 1}", taken)).lower())
            columns[name] = cells
    mark = formats.decimal or ("." if is_typed else _usual_mark(list(columns.values()), separator))
    read = {  # a workbook's own numbers come with a point, whatever the user's mark
        name: read_column(name, cells, formats, "." if is_typed and "," not in "".join(cells) else mark)
        for name, cells in columns.items()
    }
    definitions = ", ".join(f"{quoted(name)} {kind}" for name, (kind, _) in read.items())
    connection.execute(f"CREATE TABLE {quoted(table)} ({definitions})")
    rows = zip(*(values for _, values in read.values()), strict=True)
    connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(read))})", rows)


def _usual_mark(columns: list[list[str]], separator: str | None) -> str | None:
    """Go by the columns that fit one mark only. Without any, a point is decimal unless commas have a part to play."""
    marks = list(map(decimal_marks, columns))
    fitting = [(min(fit), "".join(cells)) for cells, fit in zip(columns, marks, strict=True) if len(fit) == 1]
    if (
        len(certain := {mark for mark, text in fitting if mark == "." or "," in text}) == 1
    ):  # 10.100.100.100 says nothing
        return min(certain)
    has_commas = any("," in cell for cells, fit in zip(columns, marks, strict=True) if len(fit) == 2 for cell in cells)
    return None if has_commas or separator == ";" else "."


def _free_name(name: str, taken: Container[str]) -> str:
    return next(one for n in count(1) if (one := name if n == 1 else f"{name}_{n}").lower() not in taken)
