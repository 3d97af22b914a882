"""CSV and Parquet files, the sheets of workbooks and DataFrames, as the tables of a SQLite database."""

import re
import sqlite3
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from latticework.io.faults import require
from latticework.io.files import existing_file, suffix_of
from latticework.io.sheets import Cells, DataFrame, TableSource, as_text, read_contents, separator_of, with_index
from latticework.io.tables import looks_like_data, read_table
from latticework.structures.database.catalog import Catalog, figure_among
from latticework.structures.database.cell_formats import GLANCE, Formats, TypedColumn, read_column, usual_mark
from latticework.structures.database.schema import Column, Node, Table
from latticework.structures.database.sources.sqlite_file import SqliteFile, quoted

Tables = Sequence[TableSource] | Mapping[str, TableSource]

MAX_COLUMNS = 2000  # SQLite's own limit
BATCH = 100_000  # cells that are Python's objects at a time
UNNAMED_SHEET = re.compile(r"(?:sheet|tabelle|feuil|hoja|工作表) ?\d*", re.IGNORECASE)
TOTAL = re.compile(r"(?:grand )?totals?:?|sum|合计|总计", re.IGNORECASE)


class RawTable(NamedTuple):
    name: str
    columns: dict[str, Cells]
    mark: str | None  # for numbers that fit both
    doubts: list[str]
    has_own_numbers: bool  # which come with a point, whatever the user's mark


class TableFiles(SqliteFile):
    """The tables are copied into a temporary file, which lasts as long as this object. A pickle holds its bytes."""

    def __init__(self, tables: Tables, formats: Formats) -> None:
        if formats.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {formats.decimal!r}.')
        self._labels: list[str] = []
        self._warnings: dict[Node, str] = {}
        self._texts: dict[Column, str] = {}
        file, names = self._new_file(), set[str]()
        with closing(sqlite3.connect(file)) as connection, connection:
            for given, source in tables.items() if isinstance(tables, Mapping) else ((None, each) for each in tables):
                if not isinstance(source, str | PathLike | DataFrame):
                    raise TypeError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
                label = (given or "The DataFrame") if isinstance(source, DataFrame) else str(source)
                self._labels.append(label)
                for raw in _read_tables(source, given, formats):
                    table = Table(_free_name(raw.name, names))
                    names.add(table.name.lower())
                    try:
                        self._load(connection, table, raw, formats)
                    except (ValueError, OverflowError, sqlite3.Error) as error:
                        raise ValueError(f"{label}: {error}") from error
        super().__init__(file)

    def __str__(self) -> str:
        return ", ".join(self._labels)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_folder": None, "path": self.path.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.path = self._new_file()
        self.path.write_bytes(state["path"])

    def read_catalog(self) -> Catalog:
        catalog = super().read_catalog()
        catalog.warnings |= self._warnings
        catalog.types |= dict.fromkeys(self._texts, "text")
        catalog.figures_as_text |= self._texts
        return catalog

    def _new_file(self) -> Path:
        self._folder = TemporaryDirectory(prefix="latticework-")
        return Path(self._folder.name, "tables.sqlite")

    def _load(self, connection: sqlite3.Connection, table: Table, raw: RawTable, formats: Formats) -> None:
        if len(raw.columns) > MAX_COLUMNS:
            raise ValueError(f"it has {len(raw.columns):,} columns, and the limit is {MAX_COLUMNS:,}.")
        if not raw.columns:
            raise ValueError("it is empty.")
        if raw.doubts:
            self._warnings[table] = " ".join(f"{table.name} {doubt}" for doubt in raw.doubts)
        rows, typed = next(iter(raw.columns.values())).index, dict[str, TypedColumn]()
        for name in list(raw.columns):
            cells = raw.columns.pop(name)
            is_own = raw.has_own_numbers and not (cells.dtype == "str" and cells.str.contains(",").any())
            column = typed[name] = read_column(name, cells, formats.day_first, "." if is_own else raw.mark)
            require("pyarrow").default_memory_pool().release_unused()
            if column.warning:
                self._warnings[Column(table, name)] = f"{table.name}.{name} {column.warning}"
            if column.declared == "TEXT" and (figure := figure_among(column.values.head(GLANCE))):
                self._texts[Column(table, name)] = figure

        definitions = ", ".join(f"{quoted(name)} {column.declared}" for name, column in typed.items())
        connection.execute(f"CREATE TABLE {quoted(table.name)} ({definitions})")
        insertion = f"INSERT INTO {quoted(table.name)} VALUES ({', '.join('?' * len(typed))})"
        columns = [typed.pop(name).values.convert_dtypes().reindex(rows) for name in list(typed)]
        step = BATCH // len(columns) + 1
        for start in range(0, len(rows), step):
            batch = [cells.iloc[start : start + step].to_numpy(object, na_value=None) for cells in columns]
            connection.executemany(insertion, zip(*batch, strict=True))


def _read_tables(source: TableSource, name: str | None, formats: Formats) -> Iterator[RawTable]:
    """A table is named after its file, or after its sheet if that has a name of its own."""
    if isinstance(source, DataFrame):
        yield _of_frame(name or "data", source, formats)
        return
    stem = Path(re.sub(r"(?i)\.gz$", "", str(source))).stem
    if suffix_of(source) == ".parquet":
        try:
            frame = require("pandas").read_parquet(existing_file(source), dtype_backend="numpy_nullable")
        except ValueError as error:
            raise ValueError(f"{source} cannot be read as Parquet: {error}") from error
        yield _of_frame(name or stem, frame, formats)
        return
    contents = read_contents(source, formats.encoding)
    has_several = len(contents) > 1
    for sheet in list(contents):
        separator = separator_of(contents[sheet]) or "," if isinstance(contents[sheet], str) else None
        header, body = read_table(contents.pop(sheet), f"{source}, sheet {sheet}" if sheet else source)
        columns = _named(header, [body.pop(column) for column in list(body)])
        mark = formats.decimal or (usual_mark(columns.items(), separator) if separator else ".")
        is_named = has_several or (sheet and not name and not UNNAMED_SHEET.fullmatch(sheet))
        yield RawTable(sheet if is_named else name or stem, columns, mark, _doubts(header, columns), not separator)


def _of_frame(name: str, frame: DataFrame, formats: Formats) -> RawTable:
    table = with_index(frame)
    cells = [column if column.dtype.kind in "biufM" else as_text(column).str.strip() for _, column in table.items()]
    return RawTable(name, _named(list(map(str, table.columns)), cells), formats.decimal or ".", [], True)


def _named(header: list[str], cells: list[Cells]) -> dict[str, Cells]:
    """Give each column a name of its own. One with neither a name nor a cell is none."""
    columns: dict[str, Cells] = {}
    taken: set[str] = set()
    for place, (title, column) in enumerate(zip(header, cells, strict=True), start=1):
        if title or column.ne("").any():
            name = _free_name(" ".join(title.split()) or f"column_{place}", taken)
            taken.add(name.lower())
            columns[name] = column
    return columns


def _doubts(header: list[str], columns: dict[str, Cells]) -> list[str]:
    doubts = []
    if looks_like_data(header):
        doubts.append(f"takes its first row for the header, though it looks like data: {', '.join(header[:5])}.")
    last_row = [cells.iloc[-1] for cells in columns.values() if len(cells) > 1 and cells.iloc[-1]]
    if last_row and TOTAL.fullmatch(last_row[0]):
        doubts.append(f"ends in a row called {last_row[0]!r}, which counts like any other.")
    return doubts


def _free_name(name: str, taken: Container[str]) -> str:
    numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(free for free in numbered if free.lower() not in taken)
