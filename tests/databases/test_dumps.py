"""Dumps as SQL Server's, MySQL's and PostgreSQL's own tools write them."""

from pathlib import Path

import pytest

from latticework import Database

DUMPS = Path(__file__).with_name("dumps")
CUSTOMERS, ORDERS = ["CustomerID", "Name"], ["OrderID", "Buyer", "Total"]
BOOKINGS = ["id", "room_id", "during", "note"]
EXPECTED = {
    "ms_apos": {"Customers": [*CUSTOMERS, "Owner's Name"], "Orders": ORDERS},
    "ms_guid": {"Customers": [*CUSTOMERS, "rowguid"], "Orders": ORDERS},
    "ms_max": {"Customers": [*CUSTOMERS, "Notes"], "Orders": ORDERS},
    "ms_proc": {"Customers": CUSTOMERS, "Orders": ORDERS},
    "my_proc": {"customers": ["id", "name"]},
    "my_spatial": {"customers": ["id", "name", "g"]},
    "pg_dump": {
        "bookings": BOOKINGS,
        "child": [*BOOKINGS, "extra"],
        "rooms": ["id", "name", "mail", "tags", "at", "mask", "doc", "span", "loc", "price"],
        "v1": ["name", "n", "ids"],
        "v2": ["room_id", "d", "y"],
    },
}


def columns_of(database):
    return {table.name: [column.name for column in columns] for table, columns in database.schema.tables.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_dump_gives_all_its_tables_and_keys(name, caplog):
    database = Database(DUMPS / f"{name}.sql")
    assert columns_of(database) == EXPECTED[name]
    assert database.schema.primary_keys and not caplog.text
    if name.startswith("ms"):
        assert database.describe()["keys"] == [{"columns": ["Orders.Buyer"], "targets": ["Customers.CustomerID"]}]


def test_a_table_that_cannot_be_read_is_named_and_costs_no_other():
    database = Database(ddl="CREATE TABLE a (x int);\nCREATE TABLE broken (x int;\nCREATE TABLE c (z int);")
    assert list(columns_of(database)) == ["a", "c"]
    assert database.describe()["warnings"] == [
        "Line 2 of the DDL cannot be read, and is left out: CREATE TABLE broken (x int"
    ]


def test_an_unknown_clause_costs_no_column():
    database = Database(ddl="CREATE TABLE t (a date SHINY ?, key int, b int, CHECK ?, PRIMARY KEY (b)) WITH WINGS ?")
    assert {column.name: kind for column, kind in database.schema.types.items()} == {
        "a": "date",
        "key": "number",
        "b": "number",
    }
    assert [column.name for column in database.schema.primary_keys] == ["b"]
