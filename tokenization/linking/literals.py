"""From words of a question to the values that a query compares with, and back."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from latticework.sql.grammar import MAX_TEXT, takes_number
from latticework.sql.tree import (
    PATTERNS,
    AnyCase,
    Condition,
    Operand,
    Period,
    Query,
    Statement,
    Value,
    find_all,
)
from latticework.structures.database.catalog import ISO_DATE, is_named_as_date
from latticework.structures.database.schema import Column
from latticework.text.words import stems
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.quantities import MONTHS, read_period

QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}


def literals_of(statement: Statement) -> Iterator[tuple[Operand, Condition | None]]:
    """Yield each literal with its test. A LIMIT has none."""
    for query in find_all(statement, Query):
        for test in (*query.where.tests(), *query.having.tests()):
            yield from ((operand, test) for operand in test.operands if operand.start != "expression")
        if query.limit == "many":
            yield query.count, None


def column_of(test: Condition | None) -> Column | None:
    """Return the column whose cells a test's literals are compared with, if there is one."""
    return test.left.origin if test else None


def fill_values(statement: Statement, question: Question) -> None:
    """Give each literal the value of the words that it points at."""
    for operand, test in literals_of(statement):
        operand.value = _value(operand, test, question)


def find_words(statement: Statement, question: Question) -> None:
    """Point each literal at words that give its value. One that the question does not mention stays unknown."""
    used: set[int | str | None] = set()
    for operand, test in literals_of(statement):
        found = [candidate for candidate in _candidates(operand, test, question) if _gives(candidate, test, question)]
        best = min(found, key=lambda one: isinstance(one.start, str) or one.start in used, default=Operand())
        operand.start, operand.last = best.start, best.last
        used.add(best.start)


def doubt(operand: Operand, test: Condition | None, question: Question) -> str | None:
    """Say why a literal is unlikely to do what the question means, if it is."""
    column, cells, value = column_of(test), question.database.cells, operand.value
    if test is None or column is None or test.operator in PATTERNS or isinstance(value, Period | AnyCase):
        return None
    is_date = question.database.schema.types[column] in ("date", "timestamp")
    if is_date and not ISO_DATE.fullmatch(str(value)):
        return f"{value!r} could not be read as a date."
    if not is_date and is_named_as_date(column.name) and read_period(str(value)):
        return f"{column.name} does not hold ISO dates, so it cannot be compared with a date."
    is_known = column in cells.whole and cells.cells.get(column)
    if is_known and test.operator in ("=", "!=") and isinstance(value, str) and not cells.spellings(column, value):
        return f"No cell of {column.name} holds {value!r}."
    return None


def substitution(operand: Operand, test: Condition | None, question: Question) -> str | None:
    """Say so if a literal is a cell that the question does not spell out."""
    if test is None or test.operator not in ("=", "!=") or operand.last is None or not isinstance(operand.start, int):
        return None
    text, value = question.span(operand.start, operand.last).strip("\"'“”‘’"), operand.value
    is_other = isinstance(value, str) and value.strip().casefold() != text.casefold() and not ISO_DATE.fullmatch(value)
    return f"{text!r} was read as {value!r}." if is_other else None


def _value(operand: Operand, test: Condition | None, question: Question) -> Value:
    column = column_of(test)
    if not isinstance(operand.start, int):
        flags = question.database.cells.flags.get(column, {}) if column else {}
        is_boolean = column is not None and not flags and question.database.schema.types[column] == "flag"
        return flags.get(str(operand.start), (bool if is_boolean else int)(operand.start == "true"))
    if test is None or operand.last is None:
        return question.numbers[operand.start].value
    text = question.span(operand.start, operand.last).replace("\0", " ")
    if len(text) > 2 and QUOTES.get(text[0]) == text[-1]:
        text = text[1:-1]
    if test.operator in PATTERNS:
        return PATTERNS[test.operator].format(re.sub(r"[\\%_]", r"\\\g<0>", text))
    assert column is not None
    kind = question.database.schema.types[column]
    if kind in ("date", "timestamp") and (period := _period(text, question.text[question.words[operand.last].end :])):
        is_day = (date.fromisoformat(period.end) - date.fromisoformat(period.start)).days == 1
        return period.start if is_day and kind == "date" else period
    number = question.numbers.get(operand.start)
    if number and number.last == operand.last and kind != "text" and text[0] != "0":
        return text if question.database.cells.spellings(column, text) == [text] else number.value
    return _cell(text, column, question) if test.operator in ("=", "!=") else text


def _period(text: str, rest: str) -> Period | None:
    """Read a period. A month without a year borrows the next one, as in "between March and June 2021"."""
    later = re.search(r"(?:([a-z]+) )?\b([12]\d{3})\b", rest.lower())
    month = next((MONTHS[word] for word in text.lower().split() if word in MONTHS), None)
    if read_period(text) or not (later and month):
        return read_period(text)
    return read_period(f"{text} {int(later[2]) - (month > MONTHS.get(later[1], 12))}")


def _cell(text: str, column: Column, question: Question) -> Value:
    database = question.database
    spellings = database.cells.spellings(column, text)
    if len(spellings) > 1:
        return AnyCase(text, tuple(spellings))
    may_be_unseen = database.source is not None and column not in database.cells.whole and text.lower() != text.upper()
    return spellings[0] if spellings else AnyCase(text) if may_be_unseen else text


def _candidates(operand: Operand, test: Condition | None, question: Question) -> Iterator[Operand]:
    """Yield the spans that may give an operand's value, the likeliest first, and then the constants."""
    value = operand.value
    if test is None or takes_number(test, question.database.schema):
        yield from (Operand(start, value=value) for start in question.numbers)
    else:
        wanted, words = stems(str(value)), question.words
        spans = [(first, last) for first in range(len(words)) for last in range(first, len(words))[:MAX_TEXT]]
        spans = [(first, last) for first, last in spans if words[first].text[0].isalnum() or first == last]
        same = [span for span in spans if question.span(*span).casefold() == str(value).strip("% ").casefold()]
        if not same and (period := read_period(str(value)[:10])):
            same = [(first, last) for first, last in spans if read_period(question.span(first, last)) == period]
        near = [(first, last) for first, last in spans if last - first < len(wanted) + 2 and question.is_content(last)]
        near = [(first, last) for first, last in near if question.is_content(first)]
        near.sort(key=lambda span: (stems(question.span(*span)) != wanted, span[1] - span[0]))
        yield from (Operand(first, last, value=value) for first, last in same or near)
    if test is not None and test.operator not in PATTERNS:
        yield from (Operand(flag, value=value) for flag in ("true", "false"))


def _gives(candidate: Operand, test: Condition | None, question: Question) -> bool:
    wanted, value = candidate.value, _value(candidate, test, question)
    if isinstance(value, Period):
        return value == read_period(str(wanted)) or str(wanted).removesuffix(" 00:00:00") == value.start
    if isinstance(candidate.start, str) and str(wanted) in ("0", "1"):  # TRUE is read as 1, however cells spell it
        return (candidate.start == "true") == (str(wanted) == "1")
    with suppress(ValueError, TypeError):
        return float(wanted) == float(value)  # type: ignore[arg-type]
    given = stems(value.text if isinstance(value, AnyCase) else str(value))
    return bool(given) and given == stems(str(wanted))
