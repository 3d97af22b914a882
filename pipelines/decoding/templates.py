"""Finds the values that a verified example's question and query share, and which may therefore be exchanged."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from latticework.sql.syntax import exp, parsed
from latticework.structures.database.database import Database
from latticework.structures.database.terms.examples import Example
from latticework.text.calendar import Period
from latticework.text.periods import find_periods, iso_period
from latticework.text.quantities import ORDINALS
from latticework.tokenization.linking.links import Question

FAR_AHEAD = timedelta(days=4000)


class Slot(NamedTuple):
    """Words of an example's question that its query has as literals."""

    first: int
    last: int
    kind: str  # "period", "number" or "text"
    literals: list[tuple[exp.Literal, str]]  # each with what it is of a period


class Template(NamedTuple):
    question: Question
    slots: list[Slot]
    may_be_stale: bool  # whether it asks for a period that moves with the day, yet has fixed dates that cannot


def spellings(period: Period) -> dict[str, str]:
    """Return the ways in which a query may name a period or its bounds."""
    found = {"start": period.start, "end": period.end, "last day": period.last_day}
    for role, size in (("year", 4), ("month", 7), ("day", 10)):
        if iso_period(period.start[:size]) == period:
            found[role] = period.start[:size]
    return found


def compared_columns(literal: exp.Literal) -> frozenset[str]:
    """Name the columns that a literal is directly compared with."""
    if not isinstance(literal.parent, exp.Predicate):
        return frozenset()
    return frozenset(column.name.lower() for column in literal.parent.find_all(exp.Column))


@lru_cache(maxsize=4096)
def template_of(example: Example, database: Database, today: date) -> Template:
    """Read an example as of a day on which its periods were the dates of its query, if there is one."""
    literals = list(parsed(example.query, database.dialect).find_all(exp.Literal))
    now = Question(example.question, database, today)
    is_relative = now.periods != find_periods(now.words, today + FAR_AHEAD)
    dates = [period for literal in literals if (period := _date_of(literal))]
    for day in _possible_days(now, dates) if is_relative else [today]:
        question = Question(example.question, database, day)
        slots = _slots(question, literals)
        if sum(slot.kind == "period" for slot in slots) == len(question.periods) or not is_relative:
            return Template(question, slots, may_be_stale=False)
    return Template(now, [slot for slot in _slots(now, literals) if slot.kind != "period"], may_be_stale=bool(dates))


def _date_of(literal: exp.Literal) -> Period | None:
    return iso_period(literal.name[:10]) if compared_columns(literal) else None


def _possible_days(now: Question, dates: list[Period]) -> Iterator[date]:
    yield now.today
    for period in sorted(dates, reverse=True):
        start = date.fromisoformat(period.start)
        yield from (start, date.fromisoformat(period.end), start - timedelta(days=1))
        yield from (now.today + (start - date.fromisoformat(mention.period.start)) for mention in now.periods.values())


def _slots(question: Question, literals: list[exp.Literal]) -> list[Slot]:
    """Keep the longest slots. One with a rival literal is none: of `IN ('paid', 'sent')`, "paid" is only a part."""
    found = [*_period_slots(question, literals), *_number_slots(question, literals), *_text_slots(question, literals)]
    slots: list[Slot] = []
    for slot in sorted((slot for slot in found if slot.literals), key=lambda slot: (slot.first, -slot.last)):
        if not slots or slot.first > slots[-1].last:
            slots.append(slot)
    uses = Counter(id(literal) for slot in slots for literal, _ in slot.literals)
    fixed = [literal for literal in literals if id(literal) not in uses]
    rivalled = {compared_columns(literal) for literal in fixed} - {frozenset()}
    has_fixed_dates = any(literal.is_string and iso_period(literal.name[:10]) for literal in fixed)
    return [
        slot
        for slot in slots
        if all(uses[id(literal)] == 1 and compared_columns(literal) not in rivalled for literal, _ in slot.literals)
        and not (slot.kind == "period" and has_fixed_dates)
    ]


def _period_slots(question: Question, literals: list[exp.Literal]) -> Iterator[Slot]:
    for first, (period, last) in question.periods.items():
        spelt = spellings(period)
        matched = [(node, role) for node in literals for role in _roles(node) if spelt.get(role) == node.name[:10]]
        roles = {role for _, role in matched}
        # An upper bound alone could as well be the start of the next period.
        is_clear = "start" in roles or roles.isdisjoint({"end", "last day"}) or "day" in spelt
        yield Slot(first, last, "period", list({id(pair[0]): pair for pair in matched}.values()) if is_clear else [])


def _roles(literal: exp.Literal) -> tuple[str, ...]:
    """Return what a literal may be of a period, going by its operator."""
    test = literal.parent
    if isinstance(test, exp.Between):
        return ("year", "month", "start" if literal.arg_key == "low" else "last day")
    if literal.arg_key != "expression":
        return ()
    bounds = {
        exp.GTE: ("start",),
        exp.LT: ("start", "end"),
        exp.LTE: ("last day",),
        exp.GT: ("last day",),
        exp.EQ: ("day",),
    }
    return next((("year", "month", *roles) for kind, roles in bounds.items() if isinstance(test, kind)), ())


def _number_slots(question: Question, literals: list[exp.Literal]) -> Iterator[Slot]:
    """Only a number that is compared with, or counted to, is a value: the 100 of a percentage is none."""
    settings = [node for node in literals if node.is_number and isinstance(node.parent, exp.Predicate | exp.Limit)]
    values = [number.value for number in question.numbers.values()]
    for first, (value, last) in question.numbers.items():
        same = [node for node in settings if node.to_py() == Decimal(str(value))]
        if len(same) == 1 and values.count(value) == 1 and question.words[last].text.lower() not in ORDINALS:
            yield Slot(first, last, "number", [(same[0], "")])


def _text_slots(question: Question, literals: list[exp.Literal]) -> Iterator[Slot]:
    texts = [literal for literal in literals if literal.is_string and compared_columns(literal)]
    for first, last, _ in question.phrases():
        text = question.span(first, last).casefold()
        yield Slot(first, last, "text", [(literal, "") for literal in texts if literal.name.casefold() == text])
