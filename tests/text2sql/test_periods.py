"""Periods and numbers in a question. pandas' calendar is the oracle."""

from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework.text.periods import find_periods
from latticework.text.quantities import find_numbers
from latticework.text.words import split_question
from tests.support.sql import TODAY

DAYS = st.dates(date(1990, 1, 1), date(2090, 1, 1))
FREQUENCIES = {"week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}


def first_period(text, today=TODAY):
    period = next(iter(find_periods(split_question(text), today).values())).period
    return period.start, period.last_day


@given(DAYS, st.sampled_from(list(FREQUENCIES)), st.sampled_from([("last", -1), ("this", 0), ("next", 1)]))
def test_a_calendar_period_is_whole(today, unit, offset):
    expected = pd.Period(today, FREQUENCIES[unit]) + offset[1]
    assert first_period(f"sales {offset[0]} {unit}", today) == (f"{expected.start_time:%F}", f"{expected.end_time:%F}")


@given(DAYS, st.sampled_from(["days", "weeks", "months", "years"]), st.integers(1, 40))
def test_a_rolling_period_includes_today(today, unit, count):
    span = pd.DateOffset(**{unit: count})
    assert first_period(f"in the past {count} {unit}", today) == (f"{today - span:%F}", f"{today}")
    assert first_period(f"in the next {count} {unit}", today) == (f"{today}", f"{today + span:%F}")


@pytest.mark.parametrize("text", ["sales of 2023 month by month", "each 2023 quarter", "2023 weeks with a loss"])
def test_a_year_before_a_unit_is_no_count(text):
    assert first_period(text) == ("2023-01-01", "2023-12-31")


@given(DAYS, st.integers(0, 330))
def test_a_month_without_a_year_is_the_latest_that_has_begun(today, days_ago):
    day = today - timedelta(days=days_ago)
    assert first_period(f"in {day:%B}", today)[0] == f"{day:%Y-%m}-01"


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("year-to-date", "2025-01-01", "2025-02-04"),
        ("MTD", "2025-02-01", "2025-02-04"),
        ("so far this quarter", "2025-01-01", "2025-02-04"),
        ("yesterday", "2025-02-03", "2025-02-03"),
        ("last Tuesday", "2025-01-28", "2025-01-28"),
        ("the past sixty days", "2024-12-06", "2025-02-04"),
        ("more than 90 days ago", "2024-11-06", "2024-11-06"),
        ("in Q3", "2024-07-01", "2024-09-30"),
        ("Q1 last year", "2024-01-01", "2024-03-31"),
        ("the fourth quarter of 2023", "2023-10-01", "2023-12-31"),
        ("the last quarter of 2023", "2023-10-01", "2023-12-31"),
        ("the first half of 2023", "2023-01-01", "2023-06-30"),
        ("the 1970s", "1970-01-01", "1979-12-31"),
        ("2000-2009", "2000-01-01", "2009-12-31"),
        ("from November to February 2024", "2023-11-01", "2024-02-29"),
        ("between 1 June and 31 August 2024", "2024-06-01", "2024-08-31"),
        ("from December 20 through January 5", "2024-12-20", "2025-01-05"),
        ("March 16 to 29", "2024-03-16", "2024-03-29"),
        ("on the twenty-first of May 2024", "2024-05-21", "2024-05-21"),
        ("the same month last year", "2024-02-01", "2024-02-29"),
        ("January and February 2023", "2023-01-01", "2023-01-31"),
        ("Q1 vs Q2 2023", "2023-01-01", "2023-03-31"),
        ("between November and February 2024", "2023-11-01", "2024-02-29"),
        ("03/2024", "2024-03-01", "2024-03-31"),
        ("Mar '23", "2023-03-01", "2023-03-31"),
        ("Mar-23", "2023-03-01", "2023-03-31"),
        ("5-Mar-2023", "2023-03-05", "2023-03-05"),
        ("5 Mar 23", "2023-03-05", "2023-03-05"),
        ("2023 March", "2023-03-01", "2023-03-31"),
        ("last Q1", "2024-01-01", "2024-03-31"),
        ("the day before yesterday", "2025-02-02", "2025-02-02"),
        ("the last 3 months of 2023", "2023-10-01", "2023-12-31"),
        ("the first week of March 2024", "2024-03-01", "2024-03-07"),
        ("the second half of April", "2024-04-16", "2024-04-30"),
        ("YTD last year", "2024-01-01", "2024-02-04"),
        ("last year's January", "2024-01-01", "2024-01-31"),
        ("the twelfth of March 2024", "2024-03-12", "2024-03-12"),
    ],
)
def test_periods_as_people_write_them(text, first, last):
    assert first_period(text) == (first, last)


@given(
    st.lists(st.sampled_from([*"-/.,", "0", "31", "2024", "9" * 12, "feb", "q", "last", "to", "years", "ago"])), DAYS
)
def test_any_words_give_only_periods_with_days(words, today):
    for period, _ in find_periods(split_question(" ".join(words)), today).values():
        assert date.fromisoformat(period.start) < date.fromisoformat(period.end)


@pytest.mark.parametrize("text", ["03/04/2024", "31 February 2024"])
def test_no_part_of_an_unreadable_date_is_a_period(text):
    assert find_periods(split_question(text), TODAY) == {}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a hundred and fifty thousand", 150_000),
        ("twenty-first", 21),
        ("$5 M", 5_000_000),
        ("5 mil", 5_000_000),
        ("10 k", 10_000),
        ("5 mm", 5),
        ("a quarter of a million", 250_000),
        ("one and a half million", 1_500_000),
    ],
)
def test_a_number_of_several_words_is_one(text, value):
    assert [number.value for number in find_numbers(split_question(text)).values()] == [value]
