"""Opens what a `Database` takes its schema, cells and rows from."""

import re
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from latticework.io.files import StrPath, suffix_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.database.catalog import Catalog, Sampler
from latticework.structures.database.cell_formats import Formats
from latticework.structures.database.rows import Rows
from latticework.structures.database.sources.duckdb_file import DuckDbFile
from latticework.structures.database.sources.mysql import MySqlServer
from latticework.structures.database.sources.postgres import PostgresServer
from latticework.structures.database.sources.sqlite_file import SqliteFile
from latticework.structures.database.sources.table_files import TableFiles, Tables

URL = re.compile(r"\s*([A-Za-z]{2,})(?:\+\w+)?:/")  # `Path` makes one slash of two
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
DUCKDB_MAGIC = b"DUCK"  # after a checksum of eight bytes


class Source(Protocol):
    """Rows that can be read but not changed. Its `str` names it, without any password."""

    dialect: str

    def read_catalog(self) -> Catalog: ...

    def sampler(self) -> AbstractContextManager[Sampler]:
        """Sample a table's first rows. If that proves too costly, its remaining columns go without."""

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        """Raises a `TimeoutError`, or a `ValueError` if the database refuses the query."""


def is_url(source: object) -> bool:
    return isinstance(source, str | PathLike) and bool(URL.match(str(source)))


def table_files(folder: Path) -> list[Path]:
    """List a folder's tables, but not the hidden and lock files that other programs leave."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    return [path for path in files if suffix_of(path) in TABLE_SUFFIXES]


def open_source(source: TableSource | Tables, formats: Formats) -> Source:
    if not isinstance(source, str | PathLike):
        return TableFiles([source] if isinstance(source, DataFrame) else source, formats)
    if url := URL.match(str(source)):
        return _open_url(str(source).strip(), url[1].lower())
    path = Path(source).expanduser()
    if path.is_dir():
        if not (files := table_files(path)):
            raise ValueError(f"{path} is a folder without CSV, xlsx or Parquet files. Name the database's file.")
        return TableFiles(files, formats)
    return TableFiles([path], formats) if suffix_of(path) in TABLE_SUFFIXES else _open_file(path)


def _open_file(path: StrPath) -> Source:
    if suffix_of(path) not in (".duckdb", ".ddb"):
        file = SqliteFile(path)
        if file.is_sqlite():  # only SQLite may open such a file: closing it would drop the whole process's locks
            return file
        with file.path.open("rb") as stored:
            if not stored.read(12).endswith(DUCKDB_MAGIC):
                return file
    return DuckDbFile(path)


def _open_url(url: str, scheme: str) -> Source:
    path = unquote(url.partition(":///")[2].partition("?")[0])
    match scheme:
        case "sqlite" | "duckdb" if path:
            return SqliteFile(path) if scheme == "sqlite" else DuckDbFile(path)
        case "postgresql" | "postgres":
            return PostgresServer(url)
        case "mysql" | "mariadb":
            return MySqlServer(url)
    raise ValueError(
        f"A database URL names a PostgreSQL, MySQL or MariaDB server, or a SQLite or DuckDB file; this one of {scheme} "
        "does not. Give its DDL instead."
    )
