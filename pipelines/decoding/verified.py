"""Answers a question by a verified example that it equals, or differs from only in its values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from latticework.pipelines.decoding.templates import Slot, Template, compared_columns, spellings, template_of
from latticework.sql.syntax import exp
from latticework.sql.tree import MAX_TEXT
from latticework.structures.database.terms.examples import Example
from latticework.text.quantities import ORDINALS
from latticework.text.words import stems
from latticework.tokenization.linking.links import Question

IGNORED_SIGNS = set("?.,;\"'“”‘’")
Span = tuple[int, int]  # a first and a last word


class Verified(NamedTuple):
    example: Example
    sql: str  # in the database's dialect
    changes: list[tuple[str, str]]  # the example's values, and those in their place
    may_be_stale: bool


def find_verified(question: Question) -> Verified | None:
    """Return the example with the fewest changes. An equal one stays as written, unless its "last month" is past."""
    matches = [match for example in question.database.examples if (match := _match(example, question))]
    return min(matches, key=lambda match: len(match.changes), default=None)


def _match(example: Example, question: Question) -> Verified | None:
    written = example.question.casefold()
    if not any(word in written for word in _bare(question)):
        return None
    template = template_of(example, question.database, question.today)
    for spans in _align(template, question):
        with suppress(LookupError):
            values = [
                (literal, _value(literal, role, slot, question, span))
                for slot, span in zip(template.slots, spans, strict=True)
                for literal, role in slot.literals
            ]
            changed = [(literal, value) for literal, value in values if value != literal.name]
            sql = _spliced(example.query, changed, question.database.dialect)
            return Verified(example, sql, [(literal.name, value) for literal, value in changed], template.may_be_stale)
    return None


def _bare(question: Question, start: int = 0, end: int | None = None) -> list[str]:
    """Return words as they were typed, without case and punctuation. The sign of `!=` is none."""
    words = question.words[start:end]
    texts = [question.text[word.start : word.end].casefold() for word in words]
    is_operator = [question.text.startswith("!=", word.start) for word in words]
    return [text for text, keep in zip(texts, is_operator, strict=True) if keep or text not in {*IGNORED_SIGNS, "!"}]


def _align(template: Template, question: Question, filled: int = 0, start: int = 0) -> Iterator[list[Span]]:
    """Yield the spans that may fill the slots, all other words being the same.

    So far, `filled` slots and `start` words of the question have been matched.
    """
    done = template.slots[filled - 1].last + 1 if filled else 0
    if filled == len(template.slots):
        if _bare(template.question, done) == _bare(question, start):
            yield []
        return
    fixed, size = _bare(template.question, done, template.slots[filled].first), len(question.words)
    for first in range(start, size):
        if _bare(question, start, first) == fixed and question.words[first].text not in IGNORED_SIGNS:
            for last in range(first, min(first + MAX_TEXT, size)):
                yield from ([(first, last), *rest] for rest in _align(template, question, filled + 1, last + 1))


def _value(literal: exp.Literal, role: str, slot: Slot, question: Question, span: Span) -> str:
    """Return a literal's new text. Raises a `LookupError` if the span is no value of the slot's kind."""
    first, last = span
    if slot.kind == "text":
        return _cell(literal, question.span(first, last), question)
    if slot.kind == "period":
        period, end = question.periods[first]
        is_valid, text = True, spellings(period)[role] + literal.name[10:]  # with any time of day
    else:
        number, end = question.numbers[first]
        is_count = isinstance(number, int) and number >= 0 and question.words[end].text.lower() not in ORDINALS
        is_valid = is_count or not isinstance(literal.parent, exp.Limit)
        text = literal.name if number == float(literal.name) else str(number)
    if end != last or not is_valid:
        raise LookupError(span)
    return text


def _cell(literal: exp.Literal, text: str, question: Question) -> str:
    """A text must be a cell of the column that is compared, or "Lisbon last year" would pass for a city."""
    if text.casefold() == literal.name.casefold():
        return literal.name
    database, names = question.database, compared_columns(literal)
    columns = [column for column in database.schema.types if column.name.lower() in names]
    columns = [column for column in columns if database.cells.spellings(column, literal.name)] or columns
    meant = [cell.value for cell in database.categories.meant.get(" ".join(stems(text)), ()) if cell.column in columns]
    spelt = [spelling for column in columns for spelling in database.cells.spellings(column, text)]
    cell = str([*meant, *spelt][0])
    assert literal.parent is not None
    return cell.lower() if literal.parent.find(exp.Lower) else cell.upper() if literal.parent.find(exp.Upper) else cell


def _spliced(query: str, changed: list[tuple[exp.Literal, str]], dialect: str) -> str:
    """Change nothing but the literals: printing the query anew could alter it."""
    for literal, text in sorted(changed, key=lambda pair: -pair[0].meta["start"]):
        written = exp.Literal.string(text).sql(dialect) if literal.is_string else text
        query = query[: literal.meta["start"]] + written + query[literal.meta["end"] + 1 :]
    return query
