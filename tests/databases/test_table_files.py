"""CSV and xlsx files as a database."""

import csv
import io
import pickle
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from latticework import Database
from latticework.io.tables import read_rows
from tests.support.family import tiny_shadowgnn
from tests.support.spreadsheets import FORMS, write_table, write_workbook

HEADER = ["Product name", "Price", "Code", "Sold on"]
ROWS = [["Kettle", 1250.5, "007", "2024-03-31"], ['O"Neil, lamp', None, "12", "2024-01-02"], ["=1+1", -3, "9", None]]


def cells(path, table="t", **options):
    return Database(path, **options).source.run(f'SELECT * FROM "{table}"', 100, 60).rows


def column(tmp_path, text, name="x", **options):
    (tmp_path / "t.csv").write_text(
        f"n;{name}\n" + "".join(f"a;{cell}\n" for cell in text.split("|")), encoding="utf-8"
    )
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
        ("12%|5 %|40.5%", {}, [12, 5, 40.5]),
        ("$1,200.00| $-   |($95.00)|-US$3", {}, [1200, 0, -95, -3]),
        ("12,50 EUR|100,00 EUR|EUR 7|3-", {}, [12.5, 100, 7, -3]),
        ("1,23,456.5|1e-3", {}, [123456.5, 0.001]),
        ("9007199254740993|", {}, [9007199254740993, None]),
        ("900|1500|unknown|12000", {}, [900, 1500, None, 12000]),
        ("192.168.100.200|192.168.100.201", {}, ["192.168.100.200", "192.168.100.201"]),
        ("1.10|1.1|1.2.3", {}, ["1.10", "1.1", "1.2.3"]),
        ("1.2.10|1.3.11", {}, ["1.2.10", "1.3.11"]),
        ("1.10|1.1", {"name": "App version"}, ["1.10", "1.1"]),
        ("1|2|3|12b", {}, ["1", "2", "3", "12b"]),
        ("1|2|3|new", {"name": "order_id"}, ["1", "2", "3", "new"]),
        ("TOP10|TOP20", {}, ["TOP10", "TOP20"]),
        ("3/15/24|12/1/24|9/30/99", {}, ["2024-03-15", "2024-12-01", "1999-09-30"]),
        ("15/3/68", {"name": "Date of birth"}, ["1968-03-15"]),
        ("3/15/2024 2:30 PM|12/1/2024 12:05:09 am", {}, ["2024-03-15 14:30", "2024-12-01 00:05:09"]),
        ("2:30 PM|9:05 AM", {}, ["14:30", "09:05"]),
        ("15-Mar-24|March 3rd, 2024|2024/3/4|soon", {}, ["2024-03-15", "2024-03-03", "2024-03-04", None]),
        ("24-03-15", {}, ["24-03-15"]),
        ("1709632800|1717236000.5", {"name": "visited_at"}, ["2024-03-05 10:00:00", "2024-06-01 10:00:00"]),
        ("1709632800000", {"name": "created"}, ["2024-03-05 10:00:00"]),
        ("1709632800", {"name": "revenue"}, [1709632800]),
        ("45382", {"name": "Order date"}, ["2024-03-31"]),
        ("20240331", {"name": "date"}, ["2024-03-31"]),
        ("01.02.2024", {}, ["2024-02-01"]),
        ("01/02/2024", {"day_first": False}, ["2024-01-02"]),
    ],
)
def test_numbers_and_dates_as_people_write_them(text, options, values, tmp_path):
    assert column(tmp_path, text, **options) == values


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
@settings(max_examples=25)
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


@given(
    st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d/%m/%Y, %H:%M", "%b %d, %Y %I:%M%p", "%Y/%m/%d %H:%M"]),
)
@settings(max_examples=20)
def test_moments_come_back_in_any_style(moments, style):
    frame = pd.DataFrame({"x": [moment.strftime(style) for moment in moments]})
    assert cells(frame, "data", day_first=style.startswith("%d")) == [[f"{m:%Y-%m-%d %H:%M}"] for m in moments]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("x\n900\n1500\nunknown\n12000", "t.x has 1 of 4 cells that are no number and count as empty: 'unknown'."),
        ("x\n5 EUR\n$6", "t.x mixes units, which are ignored: $, EUR."),
        ("item,x\na,1\nb,2\nTotal,3", "t ends in a row called 'Total', which counts like any other."),
        ("Rex,4\nTib,2", "t takes its first row for the header, though it looks like data: Rex, 4."),
    ],
)
def test_what_is_lost_or_in_doubt_is_described(text, warning, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert Database(tmp_path / "t.csv").describe()["warnings"] == [warning]


def test_a_warning_gives_no_excluded_cell_away(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("name,pay\na,1\nb,2\nc,3\nd,secret")
    assert "secret" not in str(Database(tmp_path / "t.csv", exclude=["pay"]).describe()) + caplog.text


def test_a_workbooks_percentages_are_as_it_shows_them(tmp_path):
    book = load_workbook(path := write_workbook(tmp_path / "t.xlsx", t=[["discount"], [0.07]]))
    book.active["A2"].number_format = "0%"
    book.save(path)
    assert cells(path) == [[7]]


def test_parquet_keeps_its_types(tmp_path):
    moments = pd.to_datetime(["2024-05-01 23:30", None]).tz_localize("America/Lima")
    columns = {"id": pd.array([2**53 + 1, None]), "x": [0.1 + 0.2, None], "ok": [True, None], "at": moments}
    pd.DataFrame(columns | {"zip": ["007", None], "tags": [["a"], None]}).to_parquet(tmp_path / "t.parquet")
    assert cells(tmp_path) == [[2**53 + 1, 0.1 + 0.2, 1, "2024-05-01 23:30:00", "007", '["a"]'], [None] * 6]


def test_a_pickle_outlives_the_files_and_the_original(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n")
    data = pickle.dumps(Database(tmp_path / "t.csv"))
    (tmp_path / "t.csv").unlink()
    assert pickle.loads(data).source.run("SELECT x FROM t", 9, 60).rows == [[1]]


def test_train_and_evaluate_take_the_formats(run):
    tiny_shadowgnn().save_pretrained("start")
    Path("t.csv").write_text("name;price\na;1,234\nb;5\n")
    Path("q.csv").write_text("question,sql\n" + "All prices,SELECT price FROM t\n" * 4)
    evaluate = "evaluate", "text2sql", "--data", "q.csv", "--model", "start"
    train = "train", "text2sql", "--train", "q.csv", "--eval", "q.csv", "--from", "start", "--output", "out"
    for command in (evaluate, (*train, "--epochs", 1)):
        assert run(*command, "--database", "t.csv", "--decimal", ",", "--day-first")[1] is None
    assert "--decimal" in run(*evaluate, "--database", "t.csv")[1]
