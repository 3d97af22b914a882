"""How well a query accounts for its question, and the calibrated score that follows from that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from latticework.pipelines.decoding.search import Parse
from latticework.sql.dialects import write_sql
from latticework.sql.tree import Statement, nodes_of
from latticework.structures.database.schema import Node
from latticework.tokenization.linking.links import Link, Question
from latticework.tokenization.linking.literals import column_of, doubt, fill_values, literals_of, substitution

BEFORE_VALUES = {"from", "in", "at", "named", "called", "titled"}  # what follows is a value, unless the schema has it
PHRASE_ENDS = {"", "and", "or", "who", "with", "that", *".,;?!"}
_QUERY_WORDS = "total order general average common stock alphabetical ascending descending most least number list find"
QUERY_WORDS = set(_QUERY_WORDS.split())  # they shape a query, and are no values


@dataclass
class Candidate:
    statement: Statement
    sql: str  # as SQLite takes it
    links: list[Link]  # those that the query bears out
    unused: list[int]  # words that look like values, yet play no part in the query
    remarks: list[str]  # on its literals
    evidence: dict[str, float]
    answerable: float

    @property
    def values(self) -> dict[tuple[int | str | None, Node | None], str | int | float | None]:
        """Each literal as a plain value, by its first word and its column. A period gives its first day."""
        return {
            (operand.start, column_of(test)): value[0] if isinstance(value := operand.value, tuple) else value
            for operand, test in literals_of(self.statement)
        }

    def logit(self, calibration: Mapping[str, float]) -> float:
        return sum(weight * self.evidence[name] for name, weight in calibration.items())

    def score(self, calibration: Mapping[str, float]) -> float:
        """The calibration is fitted on questions that have an answer, so it is the chance given that this one has."""
        return self.answerable * (0.5 + 0.5 * math.tanh(self.logit(calibration) / 2))


def weigh(parses: Sequence[Parse], question: Question) -> list[Candidate]:
    """Make a candidate of each distinct query. Parses that give the same SQL share their probability."""
    statements: dict[str, Statement] = {}
    probabilities: dict[str, float] = {}
    for statement, log_probability, _ in sorted(parses, key=lambda parse: -parse.log_probability):
        fill_values(statement, question)
        sql = write_sql(statement, question.database.schema)
        statements.setdefault(sql, statement)
        probabilities[sql] = probabilities.get(sql, 1e-300) + math.exp(log_probability)
    value_words = _value_words(question)
    return [
        _candidate(statements[sql], sql, probability, parses[0].answerable, question, value_words)
        for sql, probability in probabilities.items()
    ]


def _candidate(
    statement: Statement, sql: str, probability: float, answerable: float, question: Question, value_words: list[int]
) -> Candidate:
    nodes, literals = nodes_of(statement), list(literals_of(statement))
    spans = [
        (first, question.numbers[first].last if operand.last is None else operand.last, column_of(test))
        for operand, test in literals
        if isinstance(first := operand.start, int)
    ]
    links = [link for link in question.links if link.node in nodes and link.match in ("exact", "partial")]
    used = [span[:2] for span in spans] + [link[:2] for link in links]
    covered = {word for first, last in used for word in range(first, last + 1)}
    links += [Link(first, last, column, "value") for first, last, column in spans if column]
    unused = [word for word in value_words if word not in covered]
    doubts = [remark for literal in literals if (remark := doubt(*literal, question))]
    substitutions = [remark for literal in literals if (remark := substitution(*literal, question))]
    named = {link.first for link in question.links if link.match == "exact"}
    evidence = {
        "bias": 1.0,
        "log_odds": math.log(probability / max(1 - probability, 1e-4)),
        "unused_values": float(sum(word - 1 not in unused for word in unused)),
        "unused_names": float(len(named - covered)),
        "doubtful_values": float(len(doubts)),
        "repeated_values": float(len(spans) - len({first for first, _, _ in spans})),
    }
    return Candidate(statement, sql, links, unused, doubts + substitutions, evidence, answerable)


def _value_words(question: Question) -> list[int]:
    """Return the words that a query ought to use: names, quotations, numbers and cells."""
    texts = [word.text.lower() for word in question.words] + [""]
    cells = {word for link in question.links if link.match == "value" for word in range(link.first, link.last + 1)}
    linked = {link.first for link in question.links}
    is_shouted = all(word.shape != "lower case" for word in question.words[1:] if word.text.isalpha())

    def is_value(index: int) -> bool:
        if index in cells or not linked:
            return texts[index] not in QUERY_WORDS
        if index in question.numbers:
            return question.numbers[index].value != 1  # as in "top 1" or "the first", which need no literal
        if question.words[index].shape != "lower case" and not is_shouted:
            return True
        is_object = index > 0 and texts[index - 1] in BEFORE_VALUES and texts[index + 1] in PHRASE_ENDS
        return is_object and index not in linked and texts[index] not in QUERY_WORDS

    return [index for index in range(len(question.words)) if question.is_content(index) and is_value(index)]
