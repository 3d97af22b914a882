"""Answers a question by a verified example that it equals, or differs from only in its values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from latticework.sql.syntax import exp, parsed
from latticework.sql.tree import MAX_TEXT
from latticework.structures.database.database import Database
from latticework.structures.database.terms.examples import Example
from latticework.text.periods import Period, iso_period
from latticework.text.words import Word, split_question, stems
from latticework.tokenization.linking.links import Question

IGNORED_SIGNS = set("?.!,;\"'“”‘’$€£")


class Slot(NamedTuple):
    """Words of an example's question that its query has as literals."""

    first: int
    last: int
    kind: str  # "period", "number" or "text"
    literals: list[exp.Literal]


class Verified(NamedTuple):
    example: Example
    sql: str  # in the database's dialect
    changes: list[tuple[str, str]]  # the example's values, and those in their place


def find_verified(question: Question) -> Verified | None:
    """Return the example with the fewest changes. An equal one stays as written, unless its "last month" is past."""
    matches = [match for example in question.database.examples if (match := _match(example, question))]
    return min(matches, key=lambda match: len(match.changes), default=None)


def _match(example: Example, question: Question) -> Verified | None:
    written, asked = _bare(split_question(example.question)), _bare(question.words)
    if set(written).isdisjoint(asked):
        return None
    database = question.database
    template = _template(example, database, question.today)
    tree = parsed(example.query, database.dialect)
    slots = _slots(template, tree)
    for spans in _align(template, slots, question):
        values = _values(template, slots, question, spans)
        if changed := [(literal, value) for literal, value in values if str(value) != literal.name]:
            for literal, value in changed:
                literal.replace(exp.convert(value))
            changes = [(literal.name, str(value)) for literal, value in changed]
            return Verified(example, tree.sql(database.dialect, normalize_functions="lower"), changes)
        if values:
            return Verified(example, example.query, [])
    return Verified(example, example.query, []) if written == asked else None


@lru_cache(maxsize=4096)
def _template(example: Example, database: Database, today: date) -> Question:
    """Link an example's question as of a day on which its periods were the dates of its query, if there is one."""
    tree = parsed(example.query, database.dialect)
    dates = [period for node in tree.find_all(exp.Literal) if node.is_string and (period := iso_period(node.name))]
    days = [today, *(date.fromisoformat(day) for period in sorted(dates, reverse=True) for day in period)]
    days += [date.fromisoformat(period.start) - timedelta(days=1) for period in dates]
    templates = [Question(example.question, database, day) for day in days]
    return max(templates, key=lambda template: any(slot.kind == "period" for slot in _slots(template, tree)))


def _bare(words: Sequence[Word]) -> list[str]:
    return [word.text.casefold() for word in words if word.text not in IGNORED_SIGNS]


def _slots(template: Question, tree: exp.Expr) -> list[Slot]:
    """Find the values that the question and the query share. One that either has twice is ambiguous, and no slot."""
    literals = list(tree.find_all(exp.Literal))
    found = []
    for first, (period, last) in template.periods.items():
        found.append(
            Slot(
                first, last, "period", [node for node in literals if node.is_string and node.name in _spellings(period)]
            )
        )
    for first, (value, last) in template.numbers.items():
        same = [
            node for node in literals if node.is_number and node.to_py() == Decimal(str(value)) and _is_setting(node)
        ]
        is_unique = len(same) == 1 and [number.value for number in template.numbers.values()].count(value) == 1
        found.append(Slot(first, last, "number", same if is_unique else []))
    for first, last, _ in template.phrases():
        text = template.span(first, last).casefold()
        found.append(
            Slot(first, last, "text", [node for node in literals if node.is_string and node.name.casefold() == text])
        )
    slots: list[Slot] = []
    for slot in sorted((slot for slot in found if slot.literals), key=lambda slot: (slot.first, -slot.last)):
        if not slots or slot.first > slots[-1].last:
            slots.append(slot)
    uses = Counter(id(node) for slot in slots for node in slot.literals)
    dates = {id(node) for node in literals if node.is_string and iso_period(node.name[:10])}
    is_dated = dates <= uses.keys()  # a date that follows from the period in another way would go stale
    return [
        slot
        for slot in slots
        if all(uses[id(node)] == 1 for node in slot.literals) and (is_dated or slot.kind != "period")
    ]


def _is_setting(node: exp.Literal) -> bool:
    """Tell a number that is compared with, or counted to, from a position in GROUP BY and the 1 of a CASE."""
    return isinstance(node.parent, exp.Predicate | exp.Limit | exp.Binary | exp.Offset)


def _spellings(period: Period) -> dict[str, str]:
    """Return the literals by which a query may bound a period, each with its role."""
    spellings = {period.end: "end", period.last_day: "last day", period.start: "start"}
    if period.start == period.last_day:
        spellings[period.start] = "day"
    for role, size in (("year", 4), ("month", 7)):
        if iso_period(period.start[:size]) == period:
            spellings[period.start[:size]] = role
    return spellings


def _align(
    template: Question, slots: list[Slot], question: Question, done: int = 0, start: int = 0
) -> Iterator[list[tuple[int, int]]]:
    """Yield the spans of the question that may fill the slots, all other words being the same.

    `done` words of the example and `start` words of the question have been matched.
    """
    if not slots:
        if _bare(template.words[done:]) == _bare(question.words[start:]):
            yield []
        return
    slot, *later = slots
    fixed, size = _bare(template.words[done : slot.first]), len(question.words)
    for first in range(start, size):
        if _bare(question.words[start:first]) == fixed and question.words[first].text not in IGNORED_SIGNS:
            for last in range(first, min(first + MAX_TEXT, size)):
                for rest in _align(template, later, question, slot.last + 1, last + 1):
                    yield [(first, last), *rest]


def _values(
    template: Question, slots: list[Slot], question: Question, spans: list[tuple[int, int]]
) -> list[tuple[exp.Literal, str | int | float]]:
    """Return each literal with its new value, or nothing if a span is no value of its slot's kind."""
    with suppress(LookupError):
        return [
            (literal, _value(literal, slot, template, question, *span))
            for slot, span in zip(slots, spans, strict=True)
            for literal in slot.literals
        ]
    return []


def _value(
    literal: exp.Literal, slot: Slot, template: Question, question: Question, first: int, last: int
) -> str | int | float:
    if slot.kind == "text":
        return _cell(literal, question.span(first, last), question)
    value, end = (question.numbers if slot.kind == "number" else question.periods)[first]
    if end != last:
        raise LookupError(first)
    if not isinstance(value, Period):
        if isinstance(literal.parent, exp.Limit | exp.Offset) and not (isinstance(value, int) and value >= 0):
            raise LookupError(value)
        return value
    role = _spellings(template.periods[slot.first].period)[literal.name]
    by_role = {"start": value.start, "last day": value.last_day} | {
        role: text for text, role in _spellings(value).items()
    }
    return by_role[role]


def _cell(literal: exp.Literal, text: str, question: Question) -> str:
    """A text must be a cell of a column that holds the example's, or "Lisbon last year" would pass for a city."""
    database = question.database
    if text.casefold() == literal.name.casefold():
        return literal.name
    compared = {column.name.lower() for column in literal.parent.find_all(exp.Column)} if literal.parent else set()
    columns = [column for column in database.schema.types if column.name.lower() in compared]
    columns = [column for column in columns if database.cells.spellings(column, literal.name)] or columns
    meant = [
        str(cell.value) for cell in database.categories.meant.get(" ".join(stems(text)), ()) if cell.column in columns
    ]
    spellings = [spelling for column in columns for spelling in database.cells.spellings(column, text)]
    return [*meant, *spellings][0]
