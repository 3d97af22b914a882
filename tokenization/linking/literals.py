"""From words of a question to the values that a query uses."""

import re
from collections.abc import Iterator
from datetime import date

from latticework.sql.constructs.columns import holds_cents
from latticework.sql.constructs.comparisons import PATTERNS, Comparison
from latticework.sql.constructs.statement import Statement
from latticework.sql.tree import AnyCase, Literal, Value, find_all
from latticework.structures.database.catalog import ISO_DATE, is_named_as_date
from latticework.structures.database.schema import Cell, Column
from latticework.text.calendar import Period
from latticework.text.period_patterns import MONTHS
from latticework.text.periods import read_period
from latticework.text.quantities import converted, is_money
from latticework.text.words import stems
from latticework.tokenization.linking.links import Question

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
PATTERN_SIGNS = re.compile(r"^%|(?<!\\)%$|\\(?=[%_\\])")  # all of a LIKE pattern but its own text


def literals_of(statement: Statement) -> Iterator[tuple[Literal, Comparison | None]]:
    """Yield each literal with its comparison. A LIMIT, a label and an operand of arithmetic have none."""
    tests = {id(literal): test for test in find_all(statement, Comparison) for literal in test.literals}
    yield from ((literal, tests.get(id(literal))) for literal in find_all(statement, Literal))


def column_of(test: Comparison | None) -> Column | None:
    """Return the column whose cells a test's literals are compared with, if there is one."""
    return test.left.origin if test else None


def fill_values(statement: Statement, question: Question) -> None:
    """Give each literal the value of what it points at."""
    for literal, test in literals_of(statement):
        literal.value = value_of(literal, test, question)


def words_of(literal: Literal, question: Question) -> range:
    """Return the words that a literal points at."""
    if literal.first is None:
        return range(0)
    if literal.source == "number":
        return range(literal.first, question.numbers[literal.first].last + 1)
    if literal.source == "period":
        return range(literal.first, question.periods[literal.first].last + 1)
    return range(literal.first, (literal.last or literal.first) + 1)


def value_of(literal: Literal, test: Comparison | None, question: Question) -> Value:
    column, source = column_of(test), literal.source
    if isinstance(source, Cell):
        spellings = question.database.cells.spellings(source.column, str(source.value))
        return (
            AnyCase(str(source.value), tuple(spellings)) if len(spellings) > 1 and _is_equality(test) else source.value
        )
    if source in ("true", "false"):
        return _flag(source, column, question)
    if source == "today":
        return _in_calendar(Period.of(question.today), column, question)
    if literal.first is None:
        return int(str(source))
    if source == "period":
        return _in_calendar(question.periods[literal.first].period, column, question)
    if source == "number":
        is_in_cents = (
            column is not None
            and holds_cents(column)
            and is_money(question.words, literal.first, question.numbers[literal.first].last)
        )
        return converted(question.numbers[literal.first].value, "times 100" if is_in_cents else literal.unit)
    return _text(words_of(literal, question), test, question)


def doubt(literal: Literal, test: Comparison | None, question: Question) -> str | None:
    """Say why a literal is unlikely to do what the question means, if it is."""
    column, cells, value = column_of(test), question.database.cells, literal.value
    if column is not None and (unit := _widened_to(literal, column, question)):
        return f"{column.name} holds only {unit}s, so the period was widened to whole ones."
    if test is None or column is None or isinstance(value, Period | AnyCase):
        return None
    if test.operator in PATTERNS:
        part = PATTERN_SIGNS.sub("", str(value))
        return f"No cell of {column.name} contains {part!r}." if cells.lacks(column, part) else None
    is_date = question.database.schema.types[column] in ("date", "timestamp")
    if is_date and not ISO_DATE.fullmatch(str(value)):
        return f"{value!r} could not be read as a date."
    if not is_date and is_named_as_date(column.name) and read_period(str(value)):
        return f"{column.name} does not hold ISO dates, so it cannot be compared with a date."
    is_known = column in cells.whole and cells.cells.get(column)
    if is_known and _is_equality(test) and isinstance(value, str) and not cells.spellings(column, value):
        return f"No cell of {column.name} holds {value!r}."
    return None


def substitution(literal: Literal, test: Comparison | None, question: Question) -> str | None:
    """Say so if a literal is a cell that the question does not spell out."""
    if not _is_equality(test) or literal.source != "text":
        return None
    words, value = words_of(literal, question), literal.value
    text = question.span(words[0], words[-1]).strip("\"'“”‘’")
    is_other = isinstance(value, str) and value.strip().casefold() != text.casefold() and not ISO_DATE.fullmatch(value)
    return f"{text!r} was read as {value!r}." if is_other else None


def _widened_to(literal: Literal, column: Column, question: Question) -> str | None:
    unit = question.database.schema.calendars.get(column)
    if unit is None or literal.source != "period" or literal.first is None:
        return None
    is_whole = all(
        day.endswith("-01-01" if unit == "year" else "-01") for day in question.periods[literal.first].period
    )
    return None if is_whole else unit


def _is_equality(test: Comparison | None) -> bool:
    return test is not None and test.operator in ("=", "!=")


def _flag(truth: str, column: Column | None, question: Question) -> Value:
    flags = question.database.cells.flags.get(column, {}) if column else {}
    is_boolean = column is not None and not flags and question.database.schema.types[column] == "flag"
    return flags.get(truth, (bool if is_boolean else int)(truth == "true"))


def _in_calendar(period: Period, column: Column | None, question: Question) -> Value:
    """Widen a period to the whole years or months that a column holds."""
    unit = question.database.schema.calendars.get(column) if column else None
    if unit is None:
        return period
    first, last = (read_period(day[: 4 if unit == "year" else 7]) or period for day in (period.start, period.last_day))
    return date.fromisoformat(first.start).year if unit == "year" and first == last else Period(first.start, last.end)


def _text(words: range, test: Comparison | None, question: Question) -> Value:
    first, last, column = words[0], words[-1], column_of(test)
    text = question.span(first, last).replace("\0", " ")
    for uuid in UUID.finditer(question.text):  # which has more words than a literal can span
        if uuid.start() < question.words[last].end and question.words[first].start < uuid.end():
            text = uuid[0]
    if len(text) > 2 and QUOTES.get(text[0]) == text[-1]:
        text = text[1:-1]
    if test is not None and test.operator in PATTERNS:
        return PATTERNS[test.operator].format(re.sub(r"[\\%_]", r"\\\g<0>", text))
    if column is None:
        return text
    kind = question.database.schema.types[column]
    if kind in ("date", "timestamp") and (period := _period(text, question.text[question.words[last].end :])):
        return period
    number = question.numbers.get(first)
    if number and number.last == last and kind != "text" and text[0] != "0":
        return text if question.database.cells.spellings(column, text) == [text] else number.value
    if not _is_equality(test):
        return text
    if whole := _whole_cell(words, column, question):
        return _text(whole, test, question)
    is_corrected = any(word in question.corrections for word in words)
    return _cell(question.corrected_span(first, last) if is_corrected else text, text, column, question)


def _whole_cell(words: range, column: Column, question: Question) -> range | None:
    """Widen words that are no cell to those around them that are one: "progress" to "in progress"."""
    spans = [
        range(link.first, link.last + 1) for link in question.links if (link.node, link.match) == (column, "value")
    ]
    if words in spans or question.database.cells.spellings(column, question.span(words[0], words[-1])):
        return None
    return next((span for span in spans if words[0] in span and words[-1] in span), None)


def _period(text: str, rest: str) -> Period | None:
    """Read a period. A month without a year borrows the next one, as in "between March and June 2021"."""
    later = re.search(r"(?:([a-z]+) )?\b([12]\d{3})\b", rest.lower())
    month = next((MONTHS[word] for word in text.lower().split() if word in MONTHS), None)
    if read_period(text) or not (later and month):
        return read_period(text)
    return read_period(f"{text} {int(later[2]) - (month > MONTHS.get(later[1], 12))}")


def _cell(corrected: str, text: str, column: Column, question: Question) -> Value:
    database = question.database
    for cell in database.categories.meant.get(" ".join(stems(corrected)), ()):
        if cell.column == column:
            return cell.value
    spellings = database.cells.spellings(column, corrected)
    if len(spellings) > 1:
        return AnyCase(text, tuple(spellings))
    may_be_unseen = database.source is not None and column not in database.cells.whole and text.lower() != text.upper()
    return spellings[0] if spellings else AnyCase(text) if may_be_unseen else text
