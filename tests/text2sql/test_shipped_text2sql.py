"""The shipped `text2sql` checkpoint, as a user calls it."""

import sqlite3
from contextlib import closing

import pytest

from latticework import Database
from tests.support.family import SHOP

PERSON = "CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, age INT)"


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
    ],
)
def test_plain_questions_get_their_rows(sql, question, rows):
    assert sql(question, SHOP, execute=True)["rows"] == rows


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
