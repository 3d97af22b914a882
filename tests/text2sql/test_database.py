"""Reading a user's database, and the words of a question."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework import Database
from latticework.structures.database import database as limits
from latticework.structures.database.database import as_database
from latticework.text.periods import read_period
from latticework.text.quantities import find_numbers
from latticework.text.words import split_name, split_question
from latticework.tokenization.linking.links import Question
from tests.support.family import SHOP, tiny_shadowgnn, with_defaults
from tests.support.sql import corrected

STAFF = """
    CREATE TABLE staff (id INTEGER PRIMARY KEY, name TEXT, salary INT, secret TEXT);
    CREATE VIEW names AS SELECT name FROM staff;
    CREATE VIEW pay AS SELECT name, salary AS amount FROM staff;
    INSERT INTO staff VALUES (1, 'Ada', 100, 'swordfish');
"""
PG_DUMP = """
SET client_encoding = 'UTF8';
CREATE FUNCTION public.f() RETURNS int AS $$ CREATE TABLE never (x int); $$ LANGUAGE sql;
CREATE TABLE public.customers (id integer NOT NULL, name character varying(40), city text, email text);
CREATE TABLE public.orders (id integer NOT NULL, buyer integer, placed timestamp without time zone);
COMMENT ON COLUMN public.orders.placed IS 'time; of order';
COPY public.customers (id, name) FROM stdin;
1\tO'Neil; CREATE TABLE never (x int)
\\.
ALTER TABLE public.orders OWNER TO shop;
ALTER TABLE ONLY public.customers ADD CONSTRAINT c_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders ADD CONSTRAINT o_fkey FOREIGN KEY (buyer) REFERENCES public.customers(id);
"""
MYSQL_DUMP = """
/*!40101 SET NAMES utf8 */;
CREATE TABLE `customers` (`id` int NOT NULL AUTO_INCREMENT, `name` varchar(40), `city` text, `email` text,
  PRIMARY KEY (`id`)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `customers` VALUES (1,'O\\'Neil; x',NULL,NULL);
CREATE TABLE `orders` (`id` int, `buyer` int, `placed` datetime COMMENT 'time; of order', KEY `k` (`buyer`),
  CONSTRAINT `f` FOREIGN KEY (`buyer`) REFERENCES `customers` (`id`)) ENGINE=InnoDB;
"""


@pytest.fixture
def make(tmp_path):
    def make(script):
        with closing(sqlite3.connect(tmp_path / "my #1?.sqlite")) as connection:
            connection.executescript(script)
        return tmp_path / "my #1?.sqlite"

    return make


def columns_of(database):
    return {table.name: [column.name for column in columns] for table, columns in database.schema.tables.items()}


def keys_of(database):
    return {tuple(f"{side[0].table.name}.{side[0].name}" for side in key) for key in database.schema.keys}


def linked(text, database):
    question = Question(text, database)
    return {(question.span(first, last), node.name, match) for first, last, node, match in question.links}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("orderDate", "order date"),
        ("ORDER_DATE", "order date"),
        ("HTTPStatus2", "http status 2"),
        ("customerIDs", "customer ids"),
        ("Unit Price (€)", "unit price"),
        ("%", "%"),
    ],
)
def test_identifiers_are_split(name, words):
    assert split_name(name) == words.split()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("over 1,000 or 1,234,567.5", [1000, 1234567.5]),
        ("ids 1,2 and 3-5", [1, 2, 3, 5]),
        ("below -5 or .5", [-5, 0.5]),
        ("twenty-five, twice, a dozen", [25, 2, 12]),
        ("two thousand three hundred and four", [2304]),
        ("between one hundred and five hundred", [100, 500]),
        ("5k or 1.5 million, but 5 km", [5000, 1500000, 5]),
        ("-$500, $1.5m, 2m, 3 hundred thousand, half a million", [-500, 1500000, 2, 300000, 500000]),
    ],
)
def test_numbers(text, values):
    assert [number.value for number in find_numbers(split_question(text)).values()] == values


@given(st.dates(date(1900, 1, 1), date(2099, 1, 1)), st.dates(date(2019, 1, 1), date(2021, 1, 1)))
def test_a_period_holds_the_days_that_are_written_alike(day, other):
    for form in ("%Y", "%B %Y", "%Y-%m", "%b %d, %Y", "%d %B %Y", "%Y-%m-%d"):
        start, end = read_period(day.strftime(form))
        for one in (day, other, date.fromisoformat(start), date.fromisoformat(end)):
            assert (start <= one.isoformat() < end) == (one.strftime(form) == day.strftime(form))


@pytest.mark.parametrize("text", ["03/04/2021", "2021-02-30", "soon 2021", "12"])
def test_what_is_no_clear_date_is_not_read(text):
    assert read_period(text) is None


def test_ddl_and_file_give_the_same_schema():
    ddl, file = Database(SHOP.with_suffix(".sql")), Database(SHOP)
    assert columns_of(ddl) == columns_of(file)
    assert (
        keys_of(ddl) == keys_of(file) == {("orders.customer_id", "customers.id"), ("orders.product_id", "products.id")}
    )


@pytest.mark.parametrize("dump", [PG_DUMP, MYSQL_DUMP], ids=["postgres", "mysql"])
def test_dumps_are_read(dump):
    database = Database(ddl=dump)
    assert columns_of(database) == {"customers": ["id", "name", "city", "email"], "orders": ["id", "buyer", "placed"]}
    assert keys_of(database) == {("orders.buyer", "customers.id")}
    assert database.names.words[database.schema.find("orders", "placed")] == ["placed", "time", "of", "order"]


def test_a_view_of_mysqldump_is_read_and_hides_what_is_excluded():
    dump = f"""{MYSQL_DUMP}
/*!50001 CREATE VIEW `contacts` AS SELECT
 1 AS `mail`*/;
/*!50001 DROP VIEW IF EXISTS `contacts`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
/*!50001 VIEW `contacts` AS select `customers`.`email` AS `mail` from `customers` */;
"""
    assert columns_of(Database(ddl=dump))["contacts"] == ["mail"]
    assert "contacts" not in columns_of(Database(ddl=dump, exclude=["customers.email"]))


def test_ddl_is_not_executed(tmp_path):
    assert columns_of(Database(ddl=f"ATTACH '{tmp_path}/new' AS new; CREATE TABLE t (x) WITHOUT ROWID")) == {"t": ["x"]}
    assert not list(tmp_path.iterdir())


def test_keys_are_inferred_from_names_and_values(make):
    path = make("""
        CREATE TABLE Customers (Id INT, login TEXT);
        CREATE TABLE countries (iso TEXT PRIMARY KEY);
        CREATE TABLE products (id INT PRIMARY KEY);
        CREATE TABLE orders (id INT PRIMARY KEY, billingCustomerId INT, sent_to TEXT, product_id INT);
        INSERT INTO Customers VALUES (1, 'a'), (2, 'b');
        INSERT INTO countries VALUES ('PT'), ('IE'), ('NO');
        INSERT INTO products VALUES (1), (2);
        INSERT INTO orders VALUES (1, 1, 'PT', 70), (2, 2, 'IE', 80), (3, 2, 'NO', 90);
    """)
    inferred = {("orders.billingCustomerId", "Customers.Id"), ("orders.sent_to", "countries.iso")}
    assert keys_of(Database(path)) == inferred
    given = Database(path, foreign_keys={"orders.product_id": "products.id"})
    assert keys_of(given) == inferred | {("orders.product_id", "products.id")}


def test_what_is_excluded_is_never_indexed_linked_or_returned(make):
    database = Database(make(STAFF), exclude=["STAFF.salary", "secret"])
    assert columns_of(database) == {"staff": ["id", "name"], "names": ["name"]}
    assert linked("secret salary swordfish 100", database) == set()
    assert corrected("everything", "SELECT * FROM staff", database) == "SELECT id, name FROM staff"


def test_include_names_tables_columns_and_views(make):
    database = Database(make(STAFF), include=["pay", "staff.name"], exclude=["staff.salary"])
    assert columns_of(database) == {"staff": ["name"], "pay": ["name", "amount"]}


def test_synonyms_and_descriptions_are_linked():
    database = Database(SHOP, synonyms={"client": "customers"}, descriptions={"products.price": "list value"})
    assert linked("clients by list value", database) >= {
        ("clients", "customers", "exact"),
        ("list value", "price", "exact"),
    }


@pytest.mark.parametrize(
    ("asked", "cell"),
    [
        ("lisbon", "'Lisbon'"),
        ("Italian", "'Italy'"),
        ("acme", "'Acme Corp'"),
        ("Havana", "'Havana'"),
        ("sao paulo", "'São Paulo'"),
    ],
)
def test_a_value_is_spelt_as_its_cell(make, asked, cell):
    path = make(
        "CREATE TABLE t (x); INSERT INTO t VALUES ('Lisbon'), ('Italy'), ('Acme Corp'), ('Haryana'), ('São Paulo')"
    )
    assert corrected(asked, f"SELECT x FROM t WHERE x = {cell}", Database(path)) == f"SELECT x FROM t WHERE x = {cell}"


def test_a_cell_beyond_the_bounded_index_is_found_in_any_case(make, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    database = Database(make("CREATE TABLE t (x); INSERT INTO t VALUES ('a b'), ('c d'), ('Far Away')"))
    assert linked("far away", database) == set()
    assert database.source.run(corrected("far away", "SELECT x FROM t WHERE x = 'far away'", database), 5, 60).rows == [
        ["Far Away"]
    ]


def test_an_endless_view_and_a_broken_one_do_not_stop_the_reading(make):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS top FROM n"
    path = make(f"CREATE VIEW slow AS {endless}; CREATE TABLE t (x); CREATE VIEW v AS SELECT x FROM t; DROP TABLE t")
    assert columns_of(Database(path)) == {"slow": ["top"]}
    result = tiny_shadowgnn()("top", path, execute=True, timeout=0.05)
    assert (result["reason"], result["rows"], bool(result["sql"])) == ("timeout", None, True)


def test_rows_are_limited_and_plain(make):
    source = Database(make("CREATE TABLE t (x); INSERT INTO t VALUES (x'00ff'), (9e999), (3)")).source
    assert source.run("SELECT x FROM t", 2, 60) == (["x"], [["00ff"], ["inf"]], True)
    assert not source.run("SELECT x FROM t", 3, 60).truncated


@pytest.mark.parametrize("statement", ["DELETE FROM staff", "PRAGMA user_version = 1", "ATTACH ':memory:' AS other"])
def test_nothing_can_be_changed(make, statement):
    before = (path := make(STAFF)).read_bytes()
    with pytest.raises(ValueError, match="could not run"):
        Database(path).source.run(statement, 1, 60)
    assert path.read_bytes() == before


def test_a_file_is_read_once_until_it_changes(make):
    first = as_database(path := make("CREATE TABLE a (x)"))
    assert as_database(str(path)) is first
    assert list(columns_of(as_database(make("CREATE TABLE b (x)")))) == ["a", "b"]


def test_a_missing_path_is_an_error_and_not_a_new_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.sqlite"):
        Database(tmp_path / "absent.sqlite")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a path or ddl"),
        ({"source": __file__}, "SQLite database"),
        ({"source": "CREATE TABLE t (x)"}, "ddl="),
        ({"ddl": "SELECT 1"}, "no tables"),
        ({"ddl": "\n\nCREATE TABLE t (x INT"}, "Line 3"),
        ({"source": SHOP, "exclude": ["customers.emial"]}, "emial"),
        ({"source": SHOP, "foreign_keys": {"orders": "customers"}}, "two columns"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Database(**options)


@pytest.mark.parametrize(
    ("asked", "cell"), [("Austria", "Australia"), ("Virginia", "West Virginia"), ("A-", "A+"), ("Daniel", "Daniela")]
)
def test_an_absent_value_is_not_taken_for_a_similar_one(make, asked, cell):
    database = Database(make(f"CREATE TABLE t (x); INSERT INTO t VALUES ('{cell}'), ('other')"))
    assert database.cells.spellings(database.schema.find("t", "x"), asked) == []


@pytest.mark.parametrize(
    ("cells", "question", "clause", "rows"),
    [
        ("('9'), ('100'), ('25')", "over 20", "WHERE x > 20", ["100", "25"]),
        ("(5), (''), ('N/A'), (30)", "over 20", "WHERE x > 20", [30]),
        ("('100'), ('9'), ('')", "least", "ORDER BY x LIMIT 1", ["9"]),
        ("('ÉVORA'), ('évora '), ('Faro')", "évora", "WHERE x = 'évora'", ["ÉVORA", "évora "]),
        ("('2021-01-25'), ('2021-01-26')", "after 01/25/2021", "WHERE x > '2021-01-25'", ["2021-01-26"]),
        (
            "('2021-01-25 23:00:00'), ('2021-01-26 00:00:00')",
            "on 25 Jan 2021",
            "WHERE x = '2021-01-25'",
            ["2021-01-25 23:00:00"],
        ),
    ],
)
def test_untidy_cells_compare_as_what_they_mean(make, cells, question, clause, rows):
    database = Database(make(f"CREATE TABLE t (x); INSERT INTO t VALUES {cells}"))
    assert database.source.run(corrected(question, f"SELECT x FROM t {clause}", database), 9, 60).rows == [
        [x] for x in rows
    ]


def test_without_cells_names_and_declarations_tell_dates_flags_and_nulls():
    database = Database(ddl="CREATE TABLE t (id INT PRIMARY KEY, paid_at TEXT, done BOOLEAN, boss INT)")
    query = "SELECT id FROM t WHERE paid_at < '2021' AND done = 1 AND id NOT IN (SELECT boss FROM t)"
    assert corrected("before 2021", query, database) == (
        "SELECT id FROM t WHERE paid_at < '2021-01-01' AND done = TRUE "
        "AND id NOT IN (SELECT boss FROM t WHERE boss IS NOT NULL)"
    )


@pytest.mark.parametrize("from_ddl", [False, True])
def test_nothing_derived_gives_an_excluded_column_away(make, from_ddl):
    script = """
        CREATE VIEW early AS SELECT * FROM staff;
        CREATE TABLE staff (id INT, salary INT, monthly INT GENERATED ALWAYS AS (salary / 12) STORED);
        CREATE TABLE salary (band INT);
        CREATE VIEW late AS SELECT salary AS pay FROM early;
        CREATE VIRTUAL TABLE notes USING fts5(body);
    """
    source = {"ddl": script} if from_ddl else {"source": make(script)}
    assert columns_of(Database(**source, exclude=["salary"])) == {"staff": ["id"]}


def test_no_table_of_a_script_is_lost():
    ddl = 'CREATE TABLE a (x int)\nGO\n# note\nCREATE TABLE"b"(y int); CREATE TABLE c (z); DROP TABLE c;'
    ddl += "CREATE VIEW v AS SELECT b.* FROM a JOIN b ON x = y"
    assert columns_of(Database(ddl=ddl)) == {"a": ["x"], "b": ["y"], "v": ["y"]}


@pytest.mark.parametrize(
    "second", ["CREATE TABLE public.T (y int)", "ALTER TABLE t DROP COLUMN x", "ALTER TABLE t RENAME TO u"]
)
def test_ddl_that_would_be_misread_is_refused(second):
    with pytest.raises(ValueError, match="Line 2"):
        Database(ddl=f"CREATE TABLE t (x int, z int);\n{second}")


def test_the_nearest_of_database_and_ddl_wins():
    sql, ddl = tiny_shadowgnn(), "CREATE TABLE t (x)"
    assert (
        with_defaults(sql, ddl=ddl)("who") == with_defaults(sql, database=SHOP)("who", ddl=ddl) == sql("who", ddl=ddl)
    )
    assert with_defaults(sql, ddl=ddl)("who \ud800", SHOP) == sql("who \ud800", SHOP)


@pytest.mark.parametrize(("created", "read"), [("hr.staff", "staff"), ("staff", "hr.staff")])
def test_a_view_is_hidden_however_it_spells_its_source(created, read):
    ddl = f"""CREATE TABLE {created} (id int, salary int); CREATE VIEW pay AS SELECT salary AS amount FROM {read};
        ALTER TABLE {read} ADD COLUMN bonus int"""
    assert columns_of(Database(ddl=ddl, exclude=["staff.salary"])) == {created: ["id", "bonus"]}
