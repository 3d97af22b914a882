import gzip
import itertools
import json
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework.metrics.modules import SqlAccuracy
from latticework.metrics.sql import exact_match, hardness
from latticework.metrics.sql_execution import execution_match, read_schema, same_rows

JOINED = "FROM pet AS p JOIN person AS o ON p.owner = o.id"


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "pets #1.sqlite")) as connection:
        connection.executescript("""
            CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, age INT);
            CREATE TABLE pet (kind TEXT, owner INT REFERENCES person);
            INSERT INTO person VALUES (1, 'distinct', 30), (2, 'Bo', 20);
            INSERT INTO pet VALUES ('cat', 1), ('cat', 2);
        """)
    return tmp_path / "pets #1.sqlite"


@pytest.mark.parametrize(
    ("prediction", "reference", "exact", "executes"),
    [
        ("select AGE, Name from PERSON", "SELECT name, age FROM person", True, True),
        ("SELECT name FROM person WHERE age > 1", "SELECT name FROM person WHERE age > 25", True, False),
        ("SELECT name FROM person WHERE age >= 30", "SELECT name FROM person WHERE age > 25", False, True),
        ("SELECT id FROM person WHERE name = 'Bo'", 'SELECT id FROM person WHERE name = "Bo"', True, True),
        ("SELECT DISTINCT kind FROM pet", "SELECT kind FROM pet", True, True),
        ("SELECT id FROM person WHERE name = 'distinct'", "SELECT id FROM person WHERE age = 30", False, True),
        (f"SELECT o.id {JOINED}", f"SELECT p.owner {JOINED}", True, True),
        ("SELECT id FROM person ORDER BY age", "SELECT id FROM person ORDER BY age DESC", False, False),
        ("SELECT id FROM person ORDER BY age", "SELECT id FROM person", False, True),
        ("SELECT id FROM person WHERE id NOT IN (1)", "SELECT id FROM person WHERE id IN (1)", False, False),
        ("SELECT id FROM person WHERE name NOT LIKE 'B%'", "SELECT id FROM person WHERE name LIKE 'B%'", False, False),
        ("SELECT colour FROM pet", "SELECT kind FROM pet", False, False),
        ("SELECT FROM '", "SELECT kind FROM pet", False, False),
        ("", "SELECT kind FROM pet WHERE owner = 9", False, False),
    ],
)
def test_verdicts(database, prediction, reference, exact, executes):
    assert exact_match(prediction, reference, read_schema(database)) == exact
    assert execution_match(prediction, reference, database) == executes


def test_a_prediction_cannot_write(database, tmp_path):
    before = database.read_bytes()
    for prediction in ("DELETE FROM pet", f"VACUUM INTO '{tmp_path}/copy'", f"ATTACH '{tmp_path}/new' AS new"):
        assert not execution_match(prediction, "SELECT kind FROM pet WHERE owner = 9", database)
    assert (list(tmp_path.iterdir()), database.read_bytes()) == ([database], before)


def test_a_bad_reference_or_database_is_an_error(database, tmp_path):
    with pytest.raises(ValueError, match="colour"):
        execution_match("SELECT 1", "SELECT colour FROM pet", database)
    with pytest.raises(FileNotFoundError, match="absent"):
        read_schema(tmp_path / "absent")


tables = st.lists(st.tuples(*[st.integers(0, 1)] * 3), max_size=3)


@given(tables, tables, st.booleans(), st.permutations(range(3)))
def test_the_column_search_agrees_with_trying_every_order(rows, other, ordered, shuffle):
    def permuted(order):
        return [tuple(row[column] for column in order) for row in rows]

    arrange = list if ordered else sorted
    for expected in (other, permuted(shuffle)[::-1]):
        verdict = any(arrange(permuted(order)) == arrange(expected) for order in itertools.permutations(range(3)))
        assert same_rows(rows, expected, ordered) == verdict


def test_the_evaluate_module_counts_an_abstention_as_wrong(database):
    gold = "SELECT kind FROM pet"
    scores = SqlAccuracy().compute(predictions=["", gold], references=[gold] * 2, databases=[str(database)] * 2)
    assert (scores["exact_match"], scores["execution"], scores["hardness"]["easy"]["support"]) == (50, 50, 2)


@pytest.fixture(scope="module")
def spider(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spider")
    with tarfile.open(corpora / "sql/database.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    dev, verdicts = (
        json.loads(gzip.decompress((corpora / f"sql/{name}.json.gz").read_bytes()))
        for name in ("dev", "official_verdicts")
    )
    for example in dev:
        example["path"] = folder / "database" / example["db_id"] / f"{example['db_id']}.sqlite"
    return SimpleNamespace(dev=dev, rows=[row | dev[row["index"]] for row in verdicts], schema=cache(read_schema))


def test_hardness_agrees_with_the_official_script(spider):
    levels = [hardness(example["query"], spider.schema(example["path"])) for example in spider.dev]
    assert levels == [example["hardness"] for example in spider.dev]


def test_exact_match_agrees_with_the_official_script(spider):
    rows = [row for row in spider.rows if row["parsed"]]
    agreed = sum(exact_match(r["prediction"], r["query"], spider.schema(r["path"])) == r["exact_match"] for r in rows)
    print(f"exact match: {agreed} of {len(rows)}")
    assert agreed >= 0.99 * len(rows)


def test_execution_agrees_with_the_official_script(spider):
    agreed = sum(execution_match(r["prediction"], r["query"], r["path"]) == r["execution"] for r in spider.rows)
    print(f"execution: {agreed} of {len(spider.rows)}")
    assert agreed >= 0.99 * len(spider.rows)
