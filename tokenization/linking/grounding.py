"""From the values of a gold query back to the words, cells and constants that give them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from latticework.sql.choices import OutsideGrammarError
from latticework.sql.constructs.arithmetic import CONSTANTS, Number
from latticework.sql.constructs.comparisons import PATTERNS, Comparison
from latticework.sql.constructs.statement import Statement
from latticework.sql.tree import MAX_TEXT, AnyCase, Literal, Value, find_all
from latticework.structures.database.schema import Cell
from latticework.text.calendar import Period
from latticework.text.periods import read_period
from latticework.text.quantities import UNITS
from latticework.text.words import stems
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import PATTERN_SIGNS, column_of, literals_of, value_of

BY_START = {"<": "<=", ">=": ">"}  # the operators that use a period's start, each with its like that uses an end
BY_END = {by_end: by_start for by_start, by_end in BY_START.items()}


class Grounder:
    """Points each literal of a statement at what gives its value, or raises an `OutsideGrammarError`."""

    def __init__(self, question: Question, cells: Collection[Cell], rules: Collection[str]) -> None:
        self.question, self.cells, self.rules = question, cells, rules
        self.used: set[int | None] = set()

    def ground(self, statement: Statement) -> None:
        for dated in find_all(statement, Comparison):
            if dated.operator != "between" and dated.literals and isinstance(dated.literals[0].value, Period):
                self._choose_form(dated, dated.literals[0].value)
        constants = {id(number.literal) for number in find_all(statement, Number)}
        for literal, test in literals_of(statement):
            if literal.source != "today":
                found = self._find(literal.value, test, id(literal) in constants)
                if found is None:
                    raise OutsideGrammarError(f"nothing in the question gives the value {_shown(literal.value)}")
                vars(literal).update(vars(found))
                self.used.add(found.first)

    def _choose_form(self, test: Comparison, period: Period) -> None:
        """Restate a test of a date by the periods that the question names: `< 1 April` may be "through March"."""
        named = [mention.period for mention in self.question.periods.values()]
        named += [Period.of(self.question.today)] if "operand: today" in self.rules else []
        starting = {candidate.start: candidate for candidate in reversed(named)}
        ending = {candidate.end: candidate for candidate in reversed(named)}
        if self._find(period, test, is_constant=False):
            return
        forms: list[tuple[str, list[Period | None]]] = []
        if test.operator in BY_START:
            forms = [
                (test.operator, [starting.get(period.start)]),
                (BY_START[test.operator], [ending.get(period.start)]),
            ]
        elif test.operator in BY_END:
            forms = [(test.operator, [ending.get(period.end)]), (BY_END[test.operator], [starting.get(period.end)])]
        elif test.operator == "=":
            forms = [("between", [starting.get(period.start), ending.get(period.end)])]
        for operator, periods in forms:
            if all(periods):
                test.operator, test.operands = operator, [Literal(found) for found in periods]
                return

    def _find(self, value: Value | None, test: Comparison | None, is_constant: bool) -> Literal | None:
        """Prefer the likeliest kind of source, and words that no earlier literal has used."""
        for candidates in self._sources(value, test, is_constant):
            found = [literal for literal in candidates if self._gives(literal, value, test)]
            if found:
                return replace(min(found, key=lambda literal: literal.first in self.used), value=value)
        return None

    def _sources(self, value: Value | None, test: Comparison | None, is_constant: bool) -> Iterator[Iterator[Literal]]:
        question, schema, column = self.question, self.question.database.schema, column_of(test)
        is_number = test.takes_number(schema) if test else not isinstance(value, str)
        is_dated = test is not None and (test.takes_date(schema) or column in schema.calendars)
        may_be_flag = test is not None and test.operator not in PATTERNS
        if may_be_flag:
            yield (Literal(source=cell) for cell in self.cells if cell.column == column)
        if is_number:
            yield (Literal(source="number", first=first) for first in question.numbers)
        if is_dated and "operand: period" in self.rules:
            yield (Literal(source="period", first=first) for first in question.periods)
            yield iter([Literal(source="today")])
        flags = iter([Literal(source="true"), Literal(source="false")] if may_be_flag else [])
        if column and schema.types[column] == "flag":
            yield flags
        if not is_number:
            yield (Literal(source="text", first=first, last=last) for first, last in self._spans(value))
        yield flags
        if is_number and (test or is_constant) and "unit: as is" in self.rules:
            yield (
                Literal(source="number", first=first, unit=unit)
                for unit in UNITS
                for first in question.numbers
                if _is_plausible(question, first, unit, is_constant)
            )
        if is_constant:
            yield (Literal(source=constant) for constant in CONSTANTS)

    def _spans(self, value: Value | None) -> list[tuple[int, int]]:
        """Return the spans that may give a text, the likeliest first."""
        question, words, wanted = self.question, self.question.words, stems(str(value))
        if isinstance(value, Period):
            return [(first, last) for first, (period, last) in question.periods.items() if period == value]
        spans = [(first, last) for first in range(len(words)) for last in range(first, len(words))[:MAX_TEXT]]
        spans = [(first, last) for first, last in spans if words[first].text[0].isalnum() or first == last]
        text = PATTERN_SIGNS.sub("", str(value)).strip().casefold()
        same = [span for span in spans if question.span(*span).casefold() == text]
        near = [(first, last) for first, last in spans if last - first < len(wanted) + 2 and question.is_content(last)]
        near = [(first, last) for first, last in near if question.is_content(first)]
        return same or sorted(near, key=lambda span: (stems(question.span(*span)) != wanted, span[1] - span[0]))

    def _gives(self, candidate: Literal, wanted: Value | None, test: Comparison | None) -> bool:
        value = value_of(candidate, test, self.question)
        if isinstance(value, Period):
            return wanted in (value, f"{value.start} 00:00:00") or value == read_period(str(wanted))
        if candidate.source in ("true", "false") and str(wanted) in ("0", "1"):  # TRUE is read as 1
            return (candidate.source == "true") == (str(wanted) == "1")
        with suppress(ValueError, TypeError):
            return float(wanted) == float(value)  # type: ignore[arg-type]
        text = value.text if isinstance(value, AnyCase) else str(value)
        return text.strip().casefold() == str(wanted).strip().casefold() or (
            isinstance(value, AnyCase) and wanted in value.cells
        )


def _is_plausible(question: Question, first: int, unit: str, is_constant: bool) -> bool:
    """Keep chance products out: in arithmetic only a percentage is converted, and 12 is not "1" times 12."""
    following = [word.text.lower() for word in question.words[question.numbers[first].last + 1 :][:1]]
    if unit == "afternoon":
        return following in (["pm"], ["p"], [":"])
    return unit.startswith("percent") or not is_constant


def _shown(value: Value | None) -> str:
    return f"{value.start} to {value.last_day}" if isinstance(value, Period) else repr(value)
