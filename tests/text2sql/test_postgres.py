"""A real PostgreSQL server as the database. SQLite, with the same rows, is the oracle."""

import json
import subprocess
import traceback
from pathlib import Path

import pytest

from latticework import Database
from latticework.metrics.sql_execution import same_rows
from tests.support.family import QUESTIONS, SHOP, tiny_shadowgnn
from tests.support.servers import postgres_server, program
from tests.support.sql import corrected

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.skipif(not program("initdb"), reason="needs PostgreSQL")

SHOP_TABLES = ["customers", "products", "orders"]
STAFF = """
CREATE SCHEMA hr;
CREATE TYPE mood AS ENUM ('calm', 'busy');
CREATE TABLE hr."Staff" (
    id serial PRIMARY KEY, "FullName" text, salary numeric(9, 2), zip text, remote boolean, mood mood,
    hired timestamptz, photo bytea, extra jsonb, c7 integer, customer_id integer REFERENCES customers
);
COMMENT ON COLUMN hr."Staff".c7 IS 'holiday days';
INSERT INTO hr."Staff" VALUES
    (1, 'Ada', 4100.50, '1000', true, 'calm', '2020-02-29 09:00+00', '\\x00ff', '{"a": [1]}', 25, 1),
    (2, 'Bo', 900, '2000', false, 'busy', NULL, NULL, NULL, 30, 2);
CREATE VIEW hr.payroll AS SELECT id, salary * 12 AS yearly FROM hr."Staff" WITH LOCAL CHECK OPTION;
CREATE MATERIALIZED VIEW big_pay AS SELECT yearly FROM hr.payroll;
CREATE TABLE hr.orders (id integer, uniform text);
CREATE TABLE visits (day date) PARTITION BY RANGE (day);
CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS $$ DELETE FROM public.orders; $$;
CREATE ROLE guest LOGIN PASSWORD 'guest';
GRANT SELECT (name) ON customers TO guest;
"""


@pytest.fixture(scope="module")
def url():
    with postgres_server() as url:
        with psycopg.connect(url) as connection:
            connection.execute(SHOP.with_suffix(".sql").read_text(encoding="utf-8") + STAFF)
        yield url


def names(database):
    return {table.name: [column.name for column in columns] for table, columns in database.schema.tables.items()}


def test_schemas_views_and_comments_are_read_alike_from_the_server_and_its_dump(url, tmp_path):
    subprocess.run([program("pg_dump"), "--file", tmp_path / "dump.sql", url], check=True)
    server, dump = Database(url), Database(tmp_path / "dump.sql")
    assert set(names(server)) == {*SHOP_TABLES, "visits", "big_pay", "hr.Staff", "hr.payroll", "hr.orders"}
    assert names(dump) == names(server)
    assert set(dump.schema.keys) >= {key for key in server.schema.keys if key.columns[0].name.endswith("_id")} != set()
    for database in (server, dump):
        assert database.names.words[database.schema.find("staff", "c7")][-2:] == ["holiday", "days"]


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many customers are in Lisbon?", [[2]]),
        ("What is the name of the staff with the highest salary?", [["Ada"]]),
        ("What is the total number of holiday days of the staff?", [[55]]),
    ],
)
def test_the_shipped_model_answers_in_the_servers_dialect(sql, url, question, rows):
    result = sql(question, url, execute=True)
    with psycopg.connect(url) as connection:
        assert result["rows"] == list(map(list, connection.execute(result["sql"]))) == rows


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("which", "SELECT name, max(price) FROM products"),
        ("which", "SELECT name, min(price) FROM products GROUP BY category"),
        ("which", "SELECT DISTINCT category FROM products ORDER BY price DESC"),
        ("which", "SELECT email FROM customers ORDER BY email DESC LIMIT 1"),
        ("which", "SELECT c.name, count(*) FROM orders o JOIN customers c ON c.id = customer_id GROUP BY customer_id"),
        ("which", "SELECT price / quantity FROM orders JOIN products ON products.id = product_id"),
        ("with book", "SELECT name FROM products WHERE name LIKE '%book%'"),
        ("in 2024", "SELECT id FROM orders WHERE strftime('%Y', order_date) = '2024'"),
        ("with 03", "SELECT id FROM orders WHERE order_date LIKE '%03%'"),
        ("O'Neil Books", "SELECT city FROM customers WHERE name = 'O''Neil Books'"),
    ],
)
def test_a_tree_gives_the_rows_that_sqlite_gives(url, question, query):
    server, file = Database(url, include=SHOP_TABLES), Database(SHOP)
    rows = [one.source.run(corrected(question, query, one), 99, 60).rows for one in (server, file)]
    rounded = [[tuple(round(c, 6) if isinstance(c, float) else c for c in row) for row in part] for part in rows]
    assert rows[0] and same_rows(*rounded, ordered=False)


@pytest.mark.parametrize(
    ("question", "clause", "rows"),
    [
        ("in 2000", "zip = 2000", [[2]]),
        ("over 1500", "zip > 1500", [[2]]),
        ("remote", "remote = true", [[1]]),
        ("on site", "remote = false", [[2]]),
        ("with cal", "mood ILIKE '%cal%'", [[1]]),
    ],
)
def test_literals_take_their_columns_types(url, question, clause, rows):
    database = Database(url)
    assert (
        database.source.run(corrected(question, f'SELECT id FROM hr."Staff" WHERE {clause}', database), 9, 60).rows
        == rows
    )


def test_cells_come_back_as_json_values(url):
    rows = Database(url).source.run('SELECT salary, remote, hired::date, photo, extra FROM hr."Staff"', 1, 60)
    assert (json.loads(json.dumps(rows.rows)), rows.truncated) == (
        [[4100.5, True, "2020-02-29", "00ff", {"a": [1]}]],
        True,
    )


@pytest.mark.parametrize("statement", ["DELETE FROM orders", "SELECT wipe()", "SELECT 1; COMMIT; SELECT wipe()"])
def test_nothing_can_be_changed(url, statement):
    source = Database(url).source
    with pytest.raises(ValueError, match="could not run"):
        source.run(statement, 1, 60)
    assert source.run("SELECT count(*) FROM orders", 1, 60).rows == [[6]]


def test_a_slow_query_is_stopped(url):
    with pytest.raises(TimeoutError):
        Database(url).source.run("SELECT pg_sleep(60)", 1, 0.05)


def test_what_is_excluded_or_not_granted_stays_hidden(url):
    left = names(Database(url, exclude=["staff.salary", "orders"]))
    assert set(left) == {"customers", "products", "visits", "hr.Staff"} and "salary" not in left["hr.Staff"]
    assert names(Database(f"postgres://guest:guest@{url.partition('@')[2]}")) == {"customers": ["name"]}


@pytest.mark.parametrize(
    "change",
    [
        ("owner", "nobody"),
        ("/postgres", "/absent"),
        ("%40", "@"),
        ("127.0.0.1:", "127.0.0.1:x"),
        ("postgresql", "oracle"),
    ],
)
def test_no_password_reaches_an_error(url, change):
    with pytest.raises(ValueError) as failure:
        Database(url.replace(*change))
    shown = "".join(traceback.format_exception(failure.value))
    assert "s3cr" not in shown and "t-word" not in shown


def test_training_on_a_server_leaves_no_password(url, run, caplog):
    tiny_shadowgnn().save_pretrained("start")
    options = "--train", QUESTIONS, "--from", "start", "--output", "out", "--epochs", 1, "--database", url
    output, error = run("train", "text2sql", *options)
    assert error is None and "before" in output
    assert "s3cr" not in output + caplog.text + repr(Database(url))
    assert not [path for path in Path("out").rglob("*.*") if b"s3cr" in path.read_bytes()]
