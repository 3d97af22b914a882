"""How well a query accounts for its question, and the calibrated score that follows from that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from latticework.pipelines.decoding.flaws import flaws
from latticework.pipelines.decoding.oddities import loose_columns, repeated_rows, split_groups, summed_dates
from latticework.pipelines.decoding.search import Parse
from latticework.sql.constructs.statement import Statement
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import cells_of, nodes_of
from latticework.sql.tree import Literal, Value
from latticework.structures.database.schema import Cell, Column, Node
from latticework.tokenization.linking.links import Link, Question
from latticework.tokenization.linking.literals import column_of, doubt, fill_values, literals_of, substitution, words_of
from latticework.tokenization.linking.reading import Reading

BEFORE_VALUES = {"from", "in", "at", "named", "called", "titled"}  # what follows is a value, unless the schema has it
PHRASE_ENDS = {"", "and", "or", "who", "with", "that", *".,;?!"}
_SHAPING_WORDS = (
    "total order general average common stock alphabetical ascending descending most least number list find"
)
SHAPING_WORDS = set(_SHAPING_WORDS.split())  # they shape a query, and are no values
TINY = 1e-4  # keeps log-odds finite


@dataclass
class Candidate:
    statement: Statement
    sql: str  # as SQLite takes it
    links: list[Link]  # those that the query bears out
    values: dict[Link, Value | None]  # of the links to cells
    unused: list[int]  # words that look like values, yet play no part in the query
    remarks: list[str]
    evidence: dict[str, float]
    answerable: float

    def logit(self, calibration: Mapping[str, float]) -> float:
        return sum(weight * self.evidence[name] for name, weight in calibration.items())

    def score(self, calibration: Mapping[str, float]) -> float:
        """Format 1's calibration lacks the question's chance of having an answer, and is multiplied by it."""
        chance = 0.5 + 0.5 * math.tanh(self.logit(calibration) / 2)
        return chance if "answerable" in calibration else self.answerable * chance


def weigh(
    parses: Sequence[Parse], reading: Reading, gaps: Sequence[float] = (), usage: Sequence[float] = ()
) -> list[Candidate]:
    """Make a candidate of each distinct query. Parses that give the same SQL share their probability.

    Args:
        gaps: For each word, the network's logit that it asks for what the database lacks.
        usage: For each node and cell that was read, its logit that the query needs it.
    """
    question = reading.question
    statements: dict[str, Statement] = {}
    probabilities: dict[str, float] = {}
    for statement, log_probability, _ in sorted(parses, key=lambda parse: -parse.log_probability):
        fill_values(statement, question)
        sql = write_sql(statement, question.database.schema)
        statements.setdefault(sql, statement)
        probabilities[sql] = probabilities.get(sql, 1e-300) + math.exp(log_probability)
    answerable, value_words = parses[0].answerable, _value_words(question)
    shared = {"bias": 1.0, "answerable": _log_odds(max(answerable, TINY)), "gap": max([math.log(TINY), *gaps])}
    needed = dict(zip(reading.targets, usage, strict=False))
    candidates = []
    for sql, probability in probabilities.items():
        candidate = _candidate(statements[sql], sql, answerable, reading, value_words)
        candidate.evidence |= shared | {"log_odds": _log_odds(probability), "log_probability": math.log(probability)}
        candidate.evidence["unneeded_nodes"] = _surprise(candidate.statement, needed)
        candidates.append(candidate)
    return candidates


def _candidate(
    statement: Statement, sql: str, answerable: float, reading: Reading, value_words: list[int]
) -> Candidate:
    question, schema = reading.question, reading.scope.schema
    nodes, literals = nodes_of(statement), list(literals_of(statement))
    spans = [(_words(literal, reading), column_of(test), literal.value) for literal, test in literals]
    spans = [span for span in spans if span[0]]
    links = [link for link in question.links if link.node in nodes and link.match in ("exact", "partial")]
    covered = {word for words, _, _ in spans for word in words}
    covered |= {word for link in links for word in range(link.first, link.last + 1)}
    values = {Link(words[0], words[-1], column, "value"): value for words, column, value in spans if column}
    unused = [word for word in value_words if word not in covered]
    doubts = [remark for literal in literals if (remark := doubt(*literal, question))]
    substitutions = [remark for literal in literals if (remark := substitution(*literal, question))]
    repeats = list(dict.fromkeys(repeated_rows(statement, schema)))
    flawed = flaws(statement, question)
    named = {link.first for link in question.links if link.match == "exact"}
    defined = {link.first for link in question.links if link.match == "exact" and link.node in schema.formulas}
    linked = {link.node for link in question.links if link.match != "in range"}
    periods = [range(first, mention.last + 1) for first, mention in question.periods.items()]
    cells = [literal for literal, _ in literals if isinstance(literal.source, Cell)]
    evidence = {
        "unused_values": sum(word - 1 not in unused for word in unused),
        "unused_names": len(named - covered),
        "unused_definitions": len(defined - covered),
        "unused_parts": len({link.first for link in question.links if link.match == "partial"} - covered),
        "unused_periods": sum(covered.isdisjoint(words) for words in periods),
        "unnamed_columns": sum(isinstance(node, Column) for node in nodes_of(statement, with_keys=False) - linked),
        "implied_values": sum(not _words(literal, reading) for literal in cells),
        "repeated_rows": len(repeats),
        "summed_dates": summed_dates(statement, schema),
        "loose_columns": loose_columns(statement, schema),
        "split_groups": split_groups(statement, question.database),
        "flaws": len(flawed),
        "doubtful_values": len(doubts),
        "repeated_values": len(spans) - len({words[0] for words, _, _ in spans}),
    }
    remarks = flawed + doubts + substitutions + repeats
    return Candidate(statement, sql, [*links, *values], values, unused, remarks, dict(evidence), answerable)


def _words(literal: Literal, reading: Reading) -> Sequence[int]:
    """Return the words that a literal is taken from. Those of a cell are the ones that match it best."""
    if not isinstance(literal.source, Cell) or reading.cell_links is None:
        return words_of(literal, reading.question)
    strengths = reading.cell_links.matches.get(literal.source, {})
    return sorted(word for word, strength in strengths.items() if strength == max(strengths.values()))


def _surprise(statement: Statement, needed: Mapping[Node | Cell, float]) -> float:
    """Return the negative log-probability, by the encoder's own guess, that the query needs all that it names."""
    used = nodes_of(statement, with_keys=False) | cells_of(statement)
    return math.fsum(math.log1p(math.exp(-max(logit, -30))) for node, logit in needed.items() if node in used)


def _log_odds(probability: float) -> float:
    return math.log(probability / max(1 - probability, TINY))


def _value_words(question: Question) -> list[int]:
    """Return the words that a query ought to use: names, quotations, numbers and cells."""
    texts = [word.text.lower() for word in question.words] + [""]
    cells = {word for link in question.links if link.match == "value" for word in range(link.first, link.last + 1)}
    linked = {link.first for link in question.links}
    is_shouted = all(word.shape != "lower case" for word in question.words[1:] if word.text.isalpha())

    def is_value(index: int) -> bool:
        if index in cells or not linked:
            return texts[index] not in SHAPING_WORDS
        if index in question.numbers:
            return question.numbers[index].value != 1  # as in "top 1" or "the first", which need no literal
        if question.words[index].shape != "lower case" and not is_shouted:
            return True
        is_object = index > 0 and texts[index - 1] in BEFORE_VALUES and texts[index + 1] in PHRASE_ENDS
        return is_object and index not in linked and texts[index] not in SHAPING_WORDS

    return [index for index in range(len(question.words)) if question.is_content(index) and is_value(index)]
