"""CSV files and the sheets of workbooks, as the tables of a SQLite database."""

import re
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from latticework.io.files import StrPath, read_bytes, read_lines, suffix_of
from latticework.io.tables import Grid, read_grid
from latticework.io.workbooks import read_sheets
from latticework.structures.database.cell_formats import Formats, decimal_marks, read_column
from latticework.structures.database.sources.sqlite_file import SqliteFile, quoted

MAX_COLUMNS = 2000  # SQLite's own limit
UNNAMED_SHEET = re.compile(r"(?:sheet|tabelle|feuil|hoja|工作表) ?\d*", re.IGNORECASE)


class TableFiles(SqliteFile):
    """The tables are copied into a temporary file, which lasts as long as this object."""

    def __init__(self, paths: Sequence[StrPath], formats: Formats) -> None:
        if formats.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {formats.decimal!r}.')
        self._paths, self._folder = list(paths), TemporaryDirectory(prefix="latticework-")
        file, names = Path(self._folder.name, "tables.sqlite"), set[str]()
        with closing(sqlite3.connect(file)) as connection, connection:
            for path in self._paths:
                for name, grid in _grids(path):
                    names.add((name := _free_name(name, names)).lower())
                    try:
                        _load(connection, name, grid, formats, is_typed=suffix_of(path) == ".xlsx")
                    except (ValueError, sqlite3.Error) as error:
                        raise ValueError(f"{path}: {error}") from error
        super().__init__(file)

    def __str__(self) -> str:
        return ", ".join(map(str, self._paths))


def _grids(path: StrPath) -> Iterator[tuple[str, Grid]]:
    """A table is named after its file, or after its sheet if that has a name of its own."""
    stem = Path(re.sub(r"(?i)\.gz$", "", str(path))).stem
    sheets = read_sheets(read_bytes(path), path) if suffix_of(path) == ".xlsx" else {"": read_lines(path)}
    for name, lines in sheets.items():
        grid = read_grid(lines, f"{path}, sheet {name}" if name else path)
        if not grid.header:
            raise ValueError(f"{path} is empty.")
        yield stem if not name or (len(sheets) == 1 and UNNAMED_SHEET.fullmatch(name)) else name, grid


def _load(connection: sqlite3.Connection, table: str, grid: Grid, formats: Formats, is_typed: bool) -> None:
    if len(grid.header) > MAX_COLUMNS:
        raise ValueError(f"it has {len(grid.header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    columns: dict[str, list[str]] = {}
    taken: set[str] = set()
    for place, title in enumerate(grid.header):
        cells = [row[place] for _, row in grid.rows]
        if title or any(cells):
            taken.add((name := _free_name(" ".join(title.split()) or f"column_{place + 1}", taken)).lower())
            columns[name] = cells
    mark = formats.decimal or ("." if is_typed else _usual_mark(list(columns.values()), grid.separator))
    read = {  # a workbook's own numbers come with a point, whatever the user's mark
        name: read_column(name, cells, formats, "." if is_typed and "," not in "".join(cells) else mark)
        for name, cells in columns.items()
    }
    definitions = ", ".join(f"{quoted(name)} {kind}" for name, (kind, _) in read.items())
    connection.execute(f"CREATE TABLE {quoted(table)} ({definitions})")
    rows = zip(*(values for _, values in read.values()), strict=True)
    connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(read))})", rows)


def _usual_mark(columns: list[list[str]], separator: str) -> str | None:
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
