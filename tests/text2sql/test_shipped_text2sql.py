"""The shipped `text2sql` checkpoint, as a user calls it."""

import sqlite3
from contextlib import closing

import pytest

from latticework import Database
from scripts.text2sql import business
from tests.support.family import SHOP
from tests.support.sql import LENDER, LENDER_DEFINITIONS, TODAY, database_of

HEADLINE = 0.78  # the whole set's figure, less two standard errors of the sample
PERSON = "CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, age INT)"
OFFICE = """
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer TEXT, paid BOOLEAN NOT NULL);
    INSERT INTO invoices VALUES (1, 'Ana', 1), (2, 'Ben', 0), (3, 'Cy', 1);
    CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, is_active BOOLEAN NOT NULL);
    INSERT INTO users VALUES (1, 'Di', 1), (2, 'Ed', 0), (3, 'Flo', 1);
    CREATE TABLE offers (id INTEGER PRIMARY KEY, title TEXT);
    INSERT INTO offers VALUES (1, 'Save 20% today'), (2, 'Save 200 euros');
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT, status TEXT);
    INSERT INTO tickets VALUES (1, 'Refund', 'open'), (2, 'Printer', 'closed'), (3, 'Login', 'in progress');
    CREATE TABLE visits (id INTEGER PRIMARY KEY, visitor TEXT, visited_at TIMESTAMP);
    INSERT INTO visits VALUES (1, 'Ana', 1709632800.25), (2, 'Ben', 1717236000.5), (3, 'Cy', 1704067200);
    CREATE TABLE parts (code TEXT PRIMARY KEY, price REAL);
    INSERT INTO parts VALUES ('BX-2040', 12.5), ('BX-2041', 3), ('QT7001', 8);
    CREATE TABLE members (id INTEGER PRIMARY KEY, first_name TEXT);
    INSERT INTO members VALUES (1, 'Ann'), (2, 'Ann');
    CREATE TABLE loans (id INTEGER PRIMARY KEY, member_id INTEGER REFERENCES members);
    INSERT INTO loans VALUES (1, 1);
"""


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many customers are there?", [[5]]),
        ("What are the names of the customers in lisbon?", [["Harbour Café"], ["Tram Bakery"]]),
        ("What is the city of O'Neil Books?", [["Dublin"]]),
        ("List the names of products with a price over 1,000.", [["Espresso Machine"]]),
        ("Show the names of the two products with the lowest price.", [["Kettle"], ["Desk Lamp"]]),
        ("How many customers have no email?", [[2]]),
        ("How many orders were placed in 2024?", [[4]]),
        ("How many orders were placed in March 2024?", [[2]]),
        ("What is the name of the customer with the most orders?", [["Harbour Café"]]),
        ("How many orders were placed last month?", [[1]]),
        ("What percentage of customers are in Lisbon?", [[40]]),
        ("How many customers have placed more than 2 orders?", [[1]]),
    ],
)
def test_plain_questions_get_their_rows(sql, question, rows):
    assert sql(question, SHOP, execute=True, today=TODAY)["rows"] == rows


@pytest.mark.parametrize(
    ("question", "cell"),
    [
        ("Which invoices are not paid?", "Ben"),
        ("unpaid invoices", "Ben"),
        ("inactive users", "Ed"),
        ("How many tickets are in progress?", 1),
        ("How many tickets are open?", 1),
        ("offers whose title contains 20%", "Save 20% today"),
        ("What is the price of BX-2040?", 12.5),
        ("Which members have never had a loan?", "Ann"),
        ("Which visitors visited before March 2024?", "Cy"),
    ],
)
def test_implied_values_find_their_one_row(sql, tmp_path, question, cell):
    [row] = sql(question, database_of(OFFICE, tmp_path), execute=True)["rows"]
    assert cell in row


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many loans are at risk?", [[2]]),
        ("What is the loss rate?", [[12.5]]),
        ("Total principal of the loans that were written off", [[12000]]),
        ("How many loans have fees over $99?", [[1]]),
    ],
)
def test_definitions_need_no_training(sql, question, rows):
    assert sql(question, Database(LENDER, definitions=LENDER_DEFINITIONS), execute=True)["rows"] == rows


@pytest.mark.parametrize(
    ("question", "word"),
    [("How many customers are smokers?", "smokers"), ("What is the average age of customers?", "age")],
)
def test_a_refusal_names_the_word_that_nothing_answers(sql, question, word):
    result = sql(question, SHOP)
    assert (result["sql"], result["reason"]) == (None, "low_score")
    assert f"{word}'" in result["message"]


def test_the_headline_figure_holds_on_a_sample(sql, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    plain = [e for e in business.read_business("dev") if e["wording"] == "plain" and e["query"] and not e["defined"]]
    sample = plain[::5]
    results = sql(list(map(business.request_of, sample)))
    assert sum(map(business.is_right, (result["sql"] for result in results), sample)) >= HEADLINE * len(sample)


def test_a_result_has_its_links(sql):
    assert sql("How many customers are in Oslo?", SHOP)["links"] == [
        {"start": 9, "end": 18, "table": "customers", "column": None, "value": None, "kind": "exact"},
        {"start": 26, "end": 30, "table": "customers", "column": "city", "value": "Oslo", "kind": "value"},
    ]


def test_it_abstains_on_what_the_database_cannot_answer(sql):
    result, answered = sql(["What's the weather?", "How many products are there?"], SHOP, execute=True)
    assert (result["sql"], result["reason"], result["rows"]) == (None, "low_score", None)
    assert result.keys() == answered.keys()


def test_a_value_without_a_column_is_reported_as_unused(sql, tmp_path):
    with closing(sqlite3.connect(tmp_path / "people.sqlite")) as connection:
        connection.executescript(f"{PERSON}; INSERT INTO person VALUES (1, 'Asha', 31), (2, 'Ben', 18)")
    for database in (tmp_path / "people.sqlite", Database(ddl=PERSON)):
        assert sql("people over 20 from Haryana", database)["unused_words"] == [
            {"word": "Haryana", "start": 20, "end": 27}
        ]


def test_the_last_of_300_tables_is_found(sql):
    tables = [f"CREATE TABLE ledger_{n} (id INT PRIMARY KEY, name TEXT, total INT)" for n in range(299)]
    ddl = ";".join([*tables, "CREATE TABLE zebras (id INT PRIMARY KEY, name TEXT, stripes INT)"])
    assert (
        sql("What are the names of zebras with more than 40 stripes?", ddl=ddl)["sql"]
        == "SELECT name FROM zebras WHERE stripes > 40"
    )


def test_synonyms_and_descriptions_stand_in_for_cryptic_names(sql):
    ddl = "CREATE TABLE t_01 (f1 TEXT, f2 REAL, f3 REAL); CREATE TABLE t_02 (f4 TEXT)"
    database = Database(ddl=ddl, descriptions={"t_01": "orders", "f3": "order amount"}, synonyms={"purchase": "t_01"})
    assert sql("What is the average amount of all purchases?", database)["sql"] == "SELECT avg(f3) FROM t_01"


def test_another_dialect_is_written_and_the_file_still_answers(sql):
    result = sql("Show the names of the 2 products with the highest price.", SHOP, dialect="tsql", execute=True)
    assert result["sql"].startswith("SELECT TOP 2 name FROM products")
    assert result["rows"] == [["Espresso Machine"], ["Bookcase"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a database"),
        ({"database": SHOP, "ddl": PERSON}, "either"),
        ({"ddl": PERSON, "execute": True}, "no rows"),
        ({"database": SHOP, "dialect": "cobol"}, "postgres"),
        ({"database": SHOP, "num_beams": 0}, "num_beams"),
        ({"database": SHOP, "min_score": 2}, "min_score"),
        ({"database": SHOP, "question": "why " * 500}, "limit is"),
    ],
)
def test_mistakes_are_named(sql, options, message):
    with pytest.raises(ValueError, match=message):
        sql({"question": "Who?"} | options)
