"""Whatever the grammar derives runs, and what it is taught comes back. SQLite is the oracle."""

import sqlite3
from contextlib import closing
from tempfile import TemporaryDirectory

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import Database
from latticework.metrics.sql_execution import execution_match
from latticework.sql.dialects import DIALECTS, write_sql
from latticework.structures.database.sources.sqlite_file import quoted
from tests.support.family import SHOP, tiny_shadowgnn
from tests.support.sql import corrected, database_of, random_statement, rewritten, rows_of

NAMES = st.sampled_from(
    ["from", "Order Details", 'a"b', "select", "id", "名前", "2nd", "a.b", "true", "count", "x'y", "t_id"]
)
CELLS = st.sampled_from([None, 0, 1, -2.5, "O'Neil", "o'neil", "2020-02-29", "2021-01-01 10:00:00", "50%", b"\xff", ""])
WORDS = [
    "O'Neil",
    '"x"',
    "1,000",
    "two",
    "2020",
    "March",
    "0",
    "-3.5",
    "50%",
    "';--",
    "\\",
    "_",
    "\0",
    "9" * 30,
    "from",
    "?",
]
QUESTIONS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)


@st.composite
def scripts(draw):
    """Statements that make a database, with their parameters."""
    tables = draw(st.dictionaries(NAMES, st.lists(NAMES, min_size=1, max_size=4, unique=True), min_size=1, max_size=4))
    script = []
    for table, columns in tables.items():
        parts = [f"{quoted(c)} {draw(st.sampled_from(['', 'TEXT', 'INT', 'DATE', 'BOOLEAN']))}" for c in columns]
        for parent in draw(st.lists(st.sampled_from(list(tables)), max_size=3)):
            own, other = (quoted(draw(st.sampled_from(names))) for names in (columns, tables[parent]))
            parts.append(f"FOREIGN KEY ({own}) REFERENCES {quoted(parent)} ({other})")
        script.append((f"CREATE TABLE {quoted(table)} ({', '.join(parts)})", ()))
        for row in draw(st.lists(st.tuples(*[CELLS] * len(columns)), max_size=3)):
            script.append((f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(row))})", row))
    return script


def build(script, folder):
    with closing(sqlite3.connect(f"{folder}/random.sqlite")) as connection, connection:
        for statement in script:
            connection.execute(*statement)
    return Database(f"{folder}/random.sqlite")


@given(scripts(), QUESTIONS)
def test_every_derivation_runs(script, text):
    with TemporaryDirectory() as folder:
        database = build(script, folder)
        for seed in range(6):
            sql = write_sql(random_statement(text, database, seed), database.schema)
            assert database.source.run(sql, max_rows=100, timeout=60).columns


@pytest.fixture(scope="module")
def untrained():
    return tiny_shadowgnn(brevity=1.5)


@settings(max_examples=20)
@given(scripts(), QUESTIONS)
def test_a_model_with_random_weights_returns_only_queries_that_run(untrained, script, text):
    with TemporaryDirectory() as folder:
        database = build(script, folder)
        result = untrained(text, database, execute=True, num_beams=3)
        assert result["reason"] is None
        for answer in [result, *result["alternatives"]]:
            assert database.source.run(answer["sql"], max_rows=100, timeout=60).columns


@pytest.mark.parametrize("dialect", DIALECTS)
def test_other_dialects_parse(dialect):
    shop = Database(SHOP)
    for seed in range(5):
        sql = write_sql(random_statement("O'Neil in March 2024, or 3 of 50%", shop, seed), shop.schema, dialect)
        assert isinstance(sqlglot.parse_one(sql, dialect=dialect), sqlglot.exp.Query)


ORDERS = "FROM orders o JOIN customers c ON o.customer_id = c.id JOIN products p ON p.id = o.product_id"


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("o'neil books", f"SELECT p.name {ORDERS} WHERE c.name = 'O''Neil Books'"),
        ("over 1,000", "SELECT * FROM products WHERE price > 1000"),
        ("between forty and two hundred and ten", "SELECT name FROM products WHERE price BETWEEN 40 AND 210"),
        ("the top three", "SELECT name, price AS p FROM products ORDER BY p DESC LIMIT 3"),
        ("names with 'Ba'", "SELECT name FROM customers WHERE name LIKE '%Ba%' OR email IS NULL"),
        ("starting with t", "SELECT name FROM customers WHERE name LIKE 't%' AND NOT email IS NOT NULL"),
        ("Oslo or Dublin, 2", "SELECT id FROM customers WHERE city IN ('Oslo', 'Dublin') AND id > 2"),
        ("in 2024", "SELECT id FROM orders WHERE strftime('%Y', order_date) = '2024'"),
        ("after March 2024", "SELECT id FROM orders WHERE strftime('%Y-%m', order_date) > '2024-03'"),
        ("from 2023 to 2024", "SELECT id FROM orders WHERE strftime('%Y', order_date) BETWEEN '2023' AND '2024'"),
        ("on 2 March 2024", "SELECT id FROM orders WHERE order_date = '2024-03-02'"),
        ("twice", f"SELECT c.name, sum(quantity * price) {ORDERS} GROUP BY c.id HAVING count(*) >= 2"),
        ("how many", "SELECT count(*) FROM (SELECT city FROM customers GROUP BY 1)"),
        ("who", "SELECT id FROM customers EXCEPT SELECT customer_id FROM orders"),
        ("which", "SELECT name FROM products WHERE price > (SELECT avg(price) FROM products)"),
    ],
)
def test_a_query_survives_the_way_through_actions_and_words(question, query):
    shop = Database(SHOP)
    assert rows_of(query, shop)
    assert execution_match(rewritten(question, query, shop), query, SHOP)


@pytest.mark.parametrize("key", ["origin", "target"])
def test_either_of_two_keys_can_be_chosen(key):
    ddl = (
        "CREATE TABLE port (code TEXT PRIMARY KEY); CREATE TABLE trip (origin REFERENCES port, target REFERENCES port)"
    )
    query = f"SELECT port.code FROM port JOIN trip ON trip.{key} = port.code"
    assert rewritten("ports", query, Database(ddl=ddl)) == query


def test_null_does_not_spoil_not_in_or_the_smallest(tmp_path):
    tables = "CREATE TABLE a (x INT); CREATE TABLE b (y INT);"
    database = database_of(f"{tables} INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1), (NULL)", tmp_path)
    for query, rows in {
        "SELECT x FROM a WHERE x NOT IN (SELECT y FROM b)": [[2]],
        "SELECT y FROM b ORDER BY y LIMIT 1": [[1]],
    }.items():
        assert rows_of(corrected("which", query, database), database) == rows


def test_wildcards_in_a_question_stay_text(tmp_path):
    database = database_of("CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('a 5% cut'), ('a 50 cut')", tmp_path)
    query = rewritten("with 5%", r"SELECT x FROM t WHERE x LIKE '%5\%%' ESCAPE '\'", database)
    assert rows_of(query, database) == [["a 5% cut"]]
