"""Opens what a `Database` takes its schema, cells and rows from."""

import re
from os import PathLike
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from latticework.io.files import suffix_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.database.catalog import Catalog, Sample
from latticework.structures.database.cell_formats import Formats
from latticework.structures.database.rows import Rows
from latticework.structures.database.schema import Column
from latticework.structures.database.sources.sqlite_file import SqliteFile
from latticework.structures.database.sources.table_files import TableFiles, Tables

URL = re.compile(r"\s*([A-Za-z]{2,})(?:\+\w+)?:/")  # `Path` makes one slash of two
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class Source(Protocol):
    """Rows that can be read but not changed. Its `str` names it, without any password."""

    dialect: str

    def read_catalog(self) -> Catalog: ...

    def sample(self, columns: list[Column], max_rows: int, max_values: int) -> dict[Column, Sample]: ...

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
            raise ValueError(f"{path} is a folder without CSV or xlsx files. Name the database's file.")
        return TableFiles(files, formats)
    return TableFiles([path], formats) if suffix_of(path) in TABLE_SUFFIXES else SqliteFile(path)


def _open_url(url: str, scheme: str) -> Source:
    if scheme == "sqlite" and (path := url.partition(":///")[2]):
        return SqliteFile(unquote(path.partition("?")[0]))
    if scheme not in ("postgresql", "postgres"):
        raise ValueError(f"A database URL must be PostgreSQL's or SQLite's, not one of {scheme}. Give its DDL instead.")
    from latticework.structures.database.sources.postgres import PostgresServer  # only here is SQLAlchemy needed

    return PostgresServer(url)
