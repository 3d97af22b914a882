"""BIRD's training questions, which people wrote about real schemas, as found under `$LATTICEWORK_DATA/sql`.

Its evidence is not used: an example whose values the question does not give cannot be taught, and is left out.
"""

import gzip
import json
import lzma
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sqlglot import exp, parse_one

from latticework.structures.database.sources.sqlite_file import quoted
from scripts.common.corpus_folder import corpus_folder
from scripts.text2sql.business import Example

UNPACKED = Path("runs/bird")
TODAY = "2023-01-01"
HELD_OUT = {"car_retails": "classicmodels", "movie_3": "sakila"}  # each with the sample database that has its rows
REQUIREMENTS = re.compile(r"\bnot\s+null\b|\bunique\b(?!\s*\()", re.IGNORECASE)


def training_examples() -> list[Example]:
    """Return the questions without idioms, such as a share: only the real rows could prove a reading of those."""
    queries, examples = defaultdict(list), []
    for record in _read("train"):
        if record["compiles"] and not record["constructs"] and record["db_id"] not in HELD_OUT:
            queries[record["db_id"]].append(record["sql"])
            examples.append(_example(record))
    for schema in _read("schemas"):
        if schema["db_id"] in queries and not _path(schema["db_id"]).exists():
            _build(schema["db_id"], schema["ddl"], queries[schema["db_id"]])
    return examples


def held_out_examples() -> list[Example]:
    """Return all questions that run on the two databases whose rows we have."""
    for name, sample in HELD_OUT.items():
        packed = corpus_folder("sql") / f"sample_databases/{sample}.sqlite.xz"
        _path(name).write_bytes(lzma.decompress(packed.read_bytes()))
    return [_example(record) for record in _read("train") if record["db_id"] in HELD_OUT]


def _read(name: str) -> list[dict[str, Any]]:
    with gzip.open(corpus_folder("sql") / f"bird_train/{name}.jsonl.gz") as lines:
        return list(map(json.loads, lines))


def _path(name: str) -> Path:
    UNPACKED.mkdir(parents=True, exist_ok=True)
    return (UNPACKED / f"{name}.sqlite").resolve()


def _example(record: dict[str, Any]) -> Example:
    asked = {"question": record["question"], "query": record["sql"], "database": str(_path(record["db_id"]))}
    return asked | {"today": TODAY, "kind": "bird", "defined": False, "wording": "original"}


def _build(name: str, ddl: str, queries: list[str]) -> None:
    """Make a database that holds the texts which the queries test for, so that questions link to cells as in use."""
    cells: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for query in queries:
        for table, column, text in _tested_texts(query):
            cells[table][column].add(text)
    with closing(sqlite3.connect(":memory:")) as built, closing(sqlite3.connect(_path(name))) as file:
        built.executescript(REQUIREMENTS.sub("", ddl))
        for table, texts in cells.items():
            declared = built.execute("SELECT lower(name), type FROM pragma_table_info(?)", [table])
            columns = [column for column, kind in declared if column in texts and "INT" not in kind.upper()]
            if columns:
                names, marks = ", ".join(map(quoted, columns)), ", ".join("?" * len(columns))
                rows = zip_longest(*(sorted(texts[column]) for column in columns))
                built.executemany(f"INSERT OR IGNORE INTO {quoted(table)} ({names}) VALUES ({marks})", rows)
        built.commit()
        built.backup(file)


def _tested_texts(query: str) -> Iterator[tuple[str, str, str]]:
    """Yield the table, the column and the text of each test of equality."""
    for test in parse_one(query, dialect="sqlite").find_all(exp.EQ, exp.NEQ, exp.In):
        column, select = test.this, test.parent_select
        if isinstance(column, exp.Column) and select is not None:
            tables = [table for table in select.find_all(exp.Table) if column.table in ("", table.alias_or_name)]
            for operand in test.expressions or [test.expression]:
                if tables and operand is not None and operand.is_string:
                    yield tables[0].name.lower(), column.name.lower(), operand.name
