"""The structure that ShadowGNN takes as an input: a user's database."""

import logging
import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from latticework.io.files import StrPath, existing_file, read_lines, suffix_of, version_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.database.catalog import MISSING, Catalog, CatalogNames, Sample, column_type, figure_among
from latticework.structures.database.cell_dates import epochs_as_dates
from latticework.structures.database.cell_formats import Formats
from latticework.structures.database.cells import CellIndex
from latticework.structures.database.description import describe
from latticework.structures.database.keys import infer_keys, with_own_column_first
from latticework.structures.database.names import NameIndex
from latticework.structures.database.parsing import exp
from latticework.structures.database.schema import Column, Key, Node, Schema, Table, table_of
from latticework.structures.database.sources.opening import Source, is_url, open_source, table_files
from latticework.structures.database.sources.table_files import Tables
from latticework.structures.database.storage import WITH_ARITHMETIC, storage_of
from latticework.structures.database.terms.categories import Categories, calendar_unit
from latticework.structures.database.terms.dbt import read_dbt
from latticework.structures.database.terms.definitions import Definitions
from latticework.structures.database.terms.examples import checked_examples
from latticework.structures.database.terms.formulas import with_formulas

logger = logging.getLogger(__name__)

DDL_SUFFIXES = {".sql", ".ddl"}
MAX_ROWS = 100_000  # sampled per table, and fewer if all columns together would pass
MAX_SAMPLED = 10_000_000
MAX_VALUES = 20_000  # distinct cells indexed per column, and fewer if all together would pass
MAX_INDEXED = 500_000
CHECK_SECONDS = 60  # for compiling a definition
URL_SECONDS = 60  # for which a server is not read again


class Database:
    """A schema with an index of its cells. Build it once: a call then reads nothing but the rows that it asks for.

    Tables are named as `"orders"` and columns as `"orders.amt"`, in any letter case. Views count as tables.

    Args:
        source: A SQLite or DuckDB file, or a PostgreSQL, MySQL or MariaDB URL, which is opened read-only; a CSV, xlsx
            or Parquet file, or a folder or a list of those; a DataFrame, or a dict of them by name; or a file of DDL.
        ddl: DDL text, in place of a file. It is parsed, not executed.
        include, exclude: The tables and columns to use, and to leave out. What is left out is never indexed, linked
            or returned; nor is a view that reads something excluded, unless `include` names it.
        synonyms: Further words for tables and columns: `{"client": "customers"}`.
        descriptions: A few words to stand in for a cryptic name: `{"orders.amt": "order amount"}`.
        foreign_keys: Keys beside the declared and the inferred ones: `{"orders.buyer": "customers.id"}`.
        values: What stored codes mean: `{"loans.stat_cd": {"CO": ["charged off"]}}`.
        computed: Values and conditions over one row, in SQL: `{"loans.at risk": "days_late > 30"}`.
        metrics: Aggregates over a table's rows: `{"loans.loss rate": "100.0 * sum(loss) / sum(principal)"}`.
        examples: Verified answers, each a dict of a `question` and its `query`.
        definitions: A dict, or a JSON or YAML file, with any of the seven keywords above as its keys; or dbt's
            `schema.yml`.
        index_values: Whether to read a bounded sample of the cells, by which values are recognised and spelt.
        decimal, day_first: How to read a column of a CSV file in which every cell is like 1,234, or like 01/02/2024.
        encoding: That of CSV and DDL files. By default it is detected.
    """

    def __init__(
        self,
        source: TableSource | Tables | None = None,
        *,
        ddl: str | None = None,
        include: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
        synonyms: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
        foreign_keys: Mapping[str, str] | Iterable[tuple[str, str]] | None = None,
        values: Mapping[str, Mapping[Any, str | Sequence[str]]] | None = None,
        computed: Mapping[str, str] | None = None,
        metrics: Mapping[str, str] | None = None,
        examples: Iterable[Mapping[str, str]] | None = None,
        definitions: Mapping[str, Any] | StrPath | None = None,
        index_values: bool = True,
        decimal: str | None = None,
        day_first: bool | None = None,
        encoding: str | None = None,
    ) -> None:
        terms = {"synonyms": synonyms, "descriptions": descriptions, "foreign_keys": foreign_keys}
        defined = Definitions.gather(
            definitions, values=values, computed=computed, metrics=metrics, examples=examples, **terms
        )
        self.source, catalog = _open(source, ddl, Formats(decimal, day_first, encoding).with_defaults())
        names = CatalogNames(catalog)
        accepted = read_dbt(defined.dbt, names)
        tables = _visible(catalog, None if include is None else names.nodes(include), names.nodes(exclude, every=True))
        if not tables:
            lack = f"{self.source or source or 'The DDL'} has no tables{' left' if catalog.tables else ''}."
            raise ValueError(" ".join([lack, *catalog.unread[:1]]))

        samples = _sample(self.source, tables) if self.source and index_values else {}
        epochs = epochs_as_dates(samples, catalog)
        schema = _schema(names, tables, samples, epochs)
        keys = [Key((names.column(column),), (names.column(target),)) for column, target in defined.foreign_keys]
        keys += names.declared_keys()
        keys = [key for key in dict.fromkeys(keys) if all(c in schema.types for c in (*key.columns, *key.targets))]
        keys = with_own_column_first(keys)
        schema = replace(schema, keys=keys + infer_keys(replace(schema, keys=keys), samples))
        self.schema = with_formulas(schema, defined.computed, defined.metrics, self.dialect)
        self.cells = CellIndex(samples, schema.types)
        self.warnings = [*catalog.unread, *schema.warnings.values()]
        for warning in self.warnings:
            logger.warning("%s", warning)
        coded: list[tuple[Column, Mapping[Any, Any]]] = [
            (column, codes) for column, codes in accepted.items() if schema.types.get(column) in ("text", "unknown")
        ]
        coded += [(_coded_column(name, names, schema), codes) for name, codes in defined.values]
        self.categories = Categories(samples, schema, coded)
        stored = {column for columns in catalog.tables.values() for column in columns}
        self.examples = checked_examples(defined.examples, self.schema, stored - schema.types.keys(), self.dialect)
        self._try_definitions()

        described = {node: text for name, text in defined.descriptions for node in names.nodes(name)}
        aliases = [(phrase, node) for phrase, name in defined.synonyms for node in names.nodes(name)]
        names_in_use = Counter(schema.bare_name(table).lower() for table in tables)
        bare: dict[Node, str] = {
            table: name for table, (_, name) in schema.paths.items() if names_in_use[name.lower()] == 1
        }
        commented = {node: f"{bare.get(node, node.name)} {comment}" for node, comment in catalog.comments.items()}
        self.names = NameIndex(self.schema.nodes, commented | described, aliases, bare)

    def describe(self) -> dict[str, Any]:
        """Return what was understood, as plain values: the `tables` with their columns, the `keys` and `warnings`."""
        return describe(self.schema, self.names, self.categories) | {"warnings": list(self.warnings)}

    @property
    def dialect(self) -> str:
        return self.source.dialect if self.source else "sqlite"

    def _try_definitions(self) -> None:
        """Let the engine check each formula and example, without running it: only it knows its functions."""
        if self.source is None:
            return
        queries = {f"The example {question!r}": query for question, query in self.examples}
        for column, formula in self.schema.formulas.items():
            namespace, bare_name = self.schema.paths.get(column.table, (None, column.table.name))
            table = exp.table_(bare_name, namespace, quoted=True)
            name = f"{column.table.name}.{column.name}"
            queries[f"The definition of {name!r}"] = f"SELECT {formula.sql} FROM {table.sql(self.dialect)}"
        for subject, query in queries.items():
            try:
                self.source.run(f"SELECT 1 FROM ({query}\n) AS tried LIMIT 0", max_rows=0, timeout=CHECK_SECONDS)
            except ValueError as error:
                raise ValueError(f"{subject} is faulty: {error}") from error

    def __repr__(self) -> str:
        return f"<Database of {len(self.schema.tables)} tables from {self.source or 'DDL'}>"


def as_database(database: Database | TableSource | Tables) -> Database:
    """Convert whatever may stand in for a `Database`. Files are read once until they change, a server once a minute."""
    if isinstance(database, Database):
        return database
    formats = Formats().with_defaults()
    if isinstance(database, list | tuple) and database and all(isinstance(one, str | PathLike) for one in database):
        paths = tuple(existing_file(one).resolve() for one in database)
        return _load(paths, (formats, *map(version_of, paths)))
    if isinstance(database, DataFrame | Mapping):
        return Database(database)
    if not isinstance(database, str | PathLike):
        raise TypeError(f"A database is a path, a URL, a DataFrame or a Database, not {type(database).__name__}.")
    if is_url(database):
        return _connect(str(database), time.monotonic() // URL_SECONDS)
    _refuse_ddl(database)
    if (folder := Path(database).expanduser()).is_dir():
        return _load(folder.resolve(), (formats, *((file, version_of(file)) for file in table_files(folder))))
    path = existing_file(database).resolve()
    logs = [log for suffix in ("-wal", ".wal") if (log := path.with_name(path.name + suffix)).exists()]
    return _load(path, (formats, version_of(path), *(version_of(log) for log in logs if log.stat().st_size)))


def database_of_ddl(ddl: object) -> Database:
    if not isinstance(ddl, str):
        raise TypeError(f"ddl must be a string, not {type(ddl).__name__}.")
    return _load(None, None, ddl)


@lru_cache(maxsize=256)
def _load(source: Path | tuple[Path, ...] | None, version: object, ddl: str | None = None) -> Database:
    return Database(source, ddl=ddl)


@lru_cache(maxsize=4)
def _connect(url: str, period: float) -> Database:
    return Database(url)


def _refuse_ddl(source: object) -> None:
    if re.match(r"\s*CREATE\s", str(source), re.IGNORECASE) and "(" in str(source):
        raise ValueError("The database looks like DDL text, not like a path. Give it as ddl=.")


def _open(source: TableSource | Tables | None, ddl: str | None, formats: Formats) -> tuple[Source | None, Catalog]:
    if (source is None) == (ddl is None):
        raise ValueError("A Database needs either a path or ddl=.")
    if source is not None:
        _refuse_ddl(source)
        if not isinstance(source, str | PathLike) or is_url(source) or suffix_of(source) not in DDL_SUFFIXES:
            opened = open_source(source, formats)
            return opened, opened.read_catalog()
        ddl = "\n".join(read_lines(source, formats.encoding))
    if not isinstance(ddl, str):
        raise TypeError(f"ddl must be a string, not {type(ddl).__name__}.")
    from latticework.structures.database.sources.ddl import read_ddl  # only here is sqlglot needed

    return None, read_ddl(ddl)


def _visible(catalog: Catalog, included: list[Node] | None, excluded: list[Node]) -> dict[Table, list[Column]]:
    """Hide what is excluded, and whatever could give it away, unless that is included by name."""
    columns, named = [column for table in catalog.tables.values() for column in table], set(included or ())
    hidden = {column for column in columns if {column, column.table} & set(excluded)}
    hidden |= {column for column in catalog.generated - named if column.table in set(map(table_of, hidden))}
    views = {view: reads for view, reads in catalog.views.items() if view not in set(map(table_of, named))}
    while hidden:
        secrets = {(column.table.name.lower(), column.name.lower()) for column in hidden}
        exposing = [view for view, reads in views.items() if reads & secrets]
        if not exposing:
            break
        hidden |= {column for view in exposing if views.pop(view) for column in catalog.tables[view]}
    tables: dict[Table, list[Column]] = {}
    for column in columns:
        if column not in hidden and (included is None or {column, column.table} & named):
            tables.setdefault(column.table, []).append(column)
    return tables


def _schema(
    names: CatalogNames, tables: dict[Table, list[Column]], samples: dict[Column, Sample], epochs: dict[Column, int]
) -> Schema:
    """Return the schema, as yet without its keys."""
    catalog, declared = names.catalog, names.catalog.tables
    types = {c: column_type(c.name, declared[table][c], samples.get(c)) for table in tables for c in tables[table]}
    types |= {column: kind for column, kind in catalog.types.items() if column in types}
    storages = (
        {c: storage_of("timestamp" if c in epochs else declared[c.table][c]) for c in types}
        if catalog.checks_types
        else {}
    )
    types |= {column: "text" for column, storage in storages.items() if storage not in (*WITH_ARITHMETIC, "date")}
    types |= {column: "unknown" for column, storage in storages.items() if storage == "interval"}  # it has sums
    figures = {
        c: figure_among(samples[c].values[:200])
        for c in samples
        if types[c] in ("text", "unknown") and storages.get(c, "text") == "text"
    }
    texts = {c: [v for v in samples[c].values if isinstance(v, str)] for c in samples if types[c] == "number"}
    return Schema(
        tables=tables,
        types=types,
        primary_keys={names.spelt(column) for key in catalog.primary_keys.values() for column in key},
        with_nulls={column for column, sample in samples.items() if sample.has_nulls},
        unsampled={column for column in types if column not in samples or not samples[column].is_whole},
        textual_numbers={c: [v for v in cells if v.strip().lower() in MISSING] for c, cells in texts.items() if cells},
        partly_hidden={table for table in tables if len(tables[table]) < len(declared[table])} | catalog.partly_hidden,
        declared={column: declared[column.table][column] for column in types},
        without_arithmetic={column for column, storage in storages.items() if storage not in WITH_ARITHMETIC},
        epochs=epochs,
        calendars={c: unit for c, sample in samples.items() if (unit := calendar_unit(c.name, sample))},
        paths=catalog.paths,
        exact_names=catalog.exact_names,
        warnings={node: text for node, text in catalog.warnings.items() if node in types or node in tables},
        figures_as_text={c: cell for c, cell in (figures | catalog.figures_as_text).items() if cell and c in types},
    )


def _sample(source: Source, tables: dict[Table, list[Column]]) -> dict[Column, Sample]:
    """Share the limits among the columns. What a table leaves unused goes to those after it."""
    samples: dict[Column, Sample] = {}
    left, room = sum(map(len, tables.values())), MAX_INDEXED
    max_rows = min(MAX_ROWS, MAX_SAMPLED // left + 1)
    with source.sampler() as sample:
        for columns in tables.values():
            sampled = sample(columns, max_rows, min(MAX_VALUES, room // left + 1))
            left, room = left - len(columns), max(room - sum(len(found.values) for found in sampled.values()), 0)
            samples |= sampled
    return samples


def _coded_column(name: str, names: CatalogNames, schema: Schema) -> Column:
    match names.by_name.get(name.lower()):
        case [Column() as column] if column in schema.types:
            return column
    raise ValueError(f"The values of {name!r} are faulty: no one column has that name, or it is excluded.")
