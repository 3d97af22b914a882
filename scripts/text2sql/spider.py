"""Spider and its variants, as the text2sql recipes find them under `$LATTICEWORK_DATA/sql`."""

import tarfile
from functools import cache
from pathlib import Path
from typing import Any

from datasets import Dataset
from sqlglot import exp, parse_one

from latticework.corpora.sql import read_sql_pairs
from latticework.structures.database.database import as_database
from scripts.common.corpus_folder import corpus_folder

UNPACKED = Path("runs/sql")
TODAY = "2019-01-01"  # no question of Spider's depends on it
HELD_OUT = {"apartment_rentals", "cinema", "climbing", "coffee_shop", "dorm_1", "gymnast", "loan_1", "wine_1"}


@cache
def databases() -> Path:
    if not (UNPACKED / "database").is_dir():
        with tarfile.open(corpus_folder("sql") / "database.tar.xz") as archive:
            archive.extractall(UNPACKED, filter="data")
    return (UNPACKED / "database").resolve()


def read_split(name: str) -> Dataset:
    return read_sql_pairs(corpus_folder("sql") / f"{name}.json.gz", databases())


def train_and_held_out() -> tuple[Dataset, Dataset]:
    """Split Spider's training set by database. Checkpoints and thresholds are chosen on the held-out ones."""
    data = read_split("train_spider")
    is_held = [Path(path).stem in HELD_OUT for path in data["database"]]
    return tuple(data.select([row for row, held in enumerate(is_held) if held == side]) for side in (False, True))


def training_examples() -> list[dict[str, Any]]:
    """Return the training questions with the fields of the business set."""
    shared = {"today": TODAY, "kind": "spider", "defined": False, "wording": "original"}
    return [example | shared | {"query": _by_keys(example)} for example in train_and_held_out()[0].to_list()]


def _by_keys(example: dict[str, Any]) -> str:
    """Spider finds "those without" by EXCEPT on names, which loses namesakes. Use keys, where the rows are the same."""
    query: str = example["query"]
    tree = parse_one(query, dialect="sqlite") if " except " in query.lower() else None
    if not isinstance(tree, exp.Except) or tree.this.args.get("joins") or tree.expression.args.get("group"):
        return query
    database, left, right = as_database(example["database"]), tree.this, tree.expression
    parent = left.args["from_"].name.lower()
    for child in right.find_all(exp.Table):
        for key in database.schema.keys:
            if [table.name.lower() for table in key.tables] == [child.name.lower(), parent]:
                rows = exp.select(exp.column(key.columns[0].name)).from_(child.copy())
                rows.set("where", right.args.get("where") and right.args["where"].copy())
                rewritten = left.where(exp.column(key.targets[0].name).isin(query=rows).not_()).sql("sqlite")
                if _distinct_rows(rewritten, example) == _distinct_rows(query, example):
                    return str(rewritten)
    return query


def _distinct_rows(query: str, example: dict[str, Any]) -> set[tuple[Any, ...]] | str:
    """Return a query's rows or, if it does not run, the query itself, which equals no other's."""
    source = as_database(example["database"]).source
    assert source is not None
    try:
        return set(map(tuple, source.run(query, 100_000, 60).rows))
    except ValueError:
        return query
