"""CSV and xlsx files as a database."""

import csv
import io
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework import Database
from latticework.io.tables import read_rows
from tests.support.spreadsheets import FORMS, write_table, write_workbook

HEADER = ["Product name", "Price", "Code", "Sold on"]
ROWS = [["Kettle", 1250.5, "007", "2024-03-31"], ['O"Neil, lamp', None, "12", "2024-01-02"], ["=1+1", -3, "9", None]]


def cells(path, table="t", **options):
    return Database(path, **options).source.run(f'SELECT * FROM "{table}"', 100, 60).rows


def column(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text("n;x\n" + "".join(f"a;{cell}\n" for cell in text.split("|")), encoding="utf-8")
    return [cell for _, cell in cells(tmp_path / "t.csv", **options)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form, tmp_path):
    path = write_table(tmp_path / "t", [HEADER, ROWS[0], [], *ROWS[1:]], form)
    assert Database(path).source.run("SELECT * FROM t", 9, 60)[:2] == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("1.234,5|7|N/A", {}, [1234.5, 7, None]),
        ("1,234.5|$2|(3)", {}, [1234.5, 2, -3]),
        ("1 234|0,5 €|−2", {}, [1234, 0.5, -2]),
        ("1,234|5", {"decimal": ","}, [1.234, 5]),
        ("1,234|5", {"decimal": "."}, [1234, 5]),
        ("0.125|1.500", {}, [0.125, 1.5]),
        ("1,2,3|4", {}, ["1,2,3", "4"]),
        ("12345678901234567890|1", {}, ["12345678901234567890", "1"]),
        ("31/01/2024|1/2/2024", {}, ["2024-01-31", "2024-02-01"]),
        ("01/31/2024 9:05|1/2/2024", {}, ["2024-01-31 09:05", "2024-01-02"]),
        ("31 Jan 2024|2 May 2024", {}, ["2024-01-31", "2024-05-02"]),
        ("１２．５|NaN|#DIV/0!", {}, [12.5, None, None]),
        ("01.02.2024", {}, ["2024-02-01"]),
        ("01/02/2024", {"day_first": False}, ["2024-01-02"]),
    ],
)
def test_numbers_and_dates_as_people_write_them(text, options, values, tmp_path):
    assert column(tmp_path, text, **options) == values


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_come_back_in_any_style(cents, style):
    text = "|".join(f"{amount / 100:,.2f}".translate(str.maketrans(",.", style)) for amount in cents)
    with TemporaryDirectory() as folder:
        assert column(Path(folder), text) == [amount / 100 for amount in cents]


def test_what_is_ambiguous_is_not_guessed(tmp_path, caplog):
    with pytest.raises(ValueError, match=r"t\.csv: x holds 1,234.*--decimal"):
        column(tmp_path, "1,234|5")
    assert column(tmp_path, "01/02/2024") == ["01/02/2024"]
    assert "day_first" in caplog.text


def test_another_column_settles_the_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1.234;2,5\n")
    assert cells(tmp_path / "t.csv") == [[1234, 2.5]]


def test_blank_and_repeated_headers_lose_no_column(tmp_path):
    (tmp_path / "t.csv").write_text(",a,A\n1,2,3\n")
    assert Database(tmp_path / "t.csv").source.run("SELECT * FROM t", 9, 60)[:2] == (
        ["column_1", "a", "A_2"],
        [[1, 2, 3]],
    )


def test_sheets_and_files_join_and_are_read_again_when_they_change(sql, tmp_path):
    customers = [["id", "name", "city"], [1, "Tram Bakery", "Lisbon"], [2, "Quay Hostel", "Dublin"]]
    write_workbook(tmp_path / "book.xlsx", customers=customers, notes=[["day"], [datetime(2024, 5, 1)]])
    assert cells(tmp_path, "notes") == [["2024-05-01"]]
    for buyers in ([1, 2], [1, 2, 1]):
        write_table(tmp_path / "orders", [["id", "customer_id"], *enumerate(buyers)], "excel")
        result = sql("How many orders are from customers in Lisbon?", tmp_path, execute=True)
        assert result["rows"] == [[buyers.count(1)]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name,city,\n" + "a,b,c\n" * 12, [["a", "b", "c"]] * 12),
        ("price\n1,5\n2,5\n", [[1.5], [2.5]]),
        ('id\tnote\n1\t"two\n\nlines"\n2\t"open\n3\tend"\n', [[1, "two\n\nlines"], [2, '"open'], [3, 'end"']]),
        ("size,kg\n1.234.567,1.250\n", [[1234567, 1.25]]),
        ("phone,change\n+351912345678,+5\n", [["+351912345678", 5]]),
    ],
)
def test_no_row_is_lost_and_no_cell_misread(text, rows, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert cells(tmp_path / "t.csv") == rows


@pytest.mark.parametrize("form", ["plain", "workbook"])
@pytest.mark.parametrize(
    ("title", "margin"),
    [
        ([["Exported:", "2024-03-01"]], []),
        ([["Prepared by", "Finance"]], []),
        ([["Sales 2024"], ["Prepared by", "Finance"], []], []),
        ([["Sales 2024", None, "March"], []], []),
        ([[], ["Sales 2024"], []], [None]),
    ],
)
def test_the_header_is_found_below_a_title(title, margin, form, tmp_path):
    table = [["name", "city", "amount"], ["A", "Oslo", 5], ["B", "Rome", 7]]
    path = write_table(tmp_path / "t", [margin + row for row in title + table], form)
    assert Database(path).source.run("SELECT * FROM t", 9, 60)[:2] == (table[0], table[1:])


def test_a_first_row_of_data_does_not_become_the_header_silently(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("Rex,dog,4\nTib,cat,2\nPip,bird,1\n")
    Database(tmp_path / "t.csv")
    assert "line 1: taken for the header" in caplog.text


@given(st.lists(st.lists(st.text('a,;"\n é', max_size=4).map("x{}x".format), max_size=4), max_size=8))
def test_ragged_rows_come_back_with_the_lines_that_the_csv_module_gives(rows):
    text, expected = io.StringIO(), []
    for row in rows:
        expected += [(text.getvalue().count("\n") + 1, row)] if row else []
        csv.writer(text, lineterminator="\n").writerow(row)
    assert read_rows(text.getvalue(), "t", ",") == expected


def test_dataframes_are_tables():
    frame = pd.DataFrame({"id": [1, 2], "price": [1.125, None], "day": pd.to_datetime(["2024-05-01", None])})
    rows = [[1, 1.125, "2024-05-01"], [2, None, None]]
    assert cells(frame, "data") == cells({"t": frame.set_index("id")}) == rows


def test_a_stray_comma_makes_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("name\nAcme\nSmith, John\nBob\n")
    with pytest.raises(ValueError, match="line 3"):
        Database(tmp_path / "t.csv")


def test_a_workbooks_numbers_ignore_the_decimal_mark(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", t=[["typed", "text"], [1.125, "1,125"]])
    assert cells(path, decimal=",") == [[1.125, 1.125]]
