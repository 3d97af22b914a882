"""ShadowGNN's collator: questions with their SQL become a batch for teacher forcing."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from operator import add
from typing import Any, NamedTuple

import numpy as np
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.configuration.shadowgnn import MATCHES
from latticework.sql.choices import Choice, OutsideGrammarError
from latticework.sql.constructs.statement import Statement
from latticework.sql.grammar import cells_of, nodes_of, teach
from latticework.structures.database.database import Database, as_database
from latticework.structures.database.schema import Cell, Column, Node, table_of
from latticework.tokenization.base import pad_rows
from latticework.tokenization.linking.gold import read_gold
from latticework.tokenization.linking.reading import Reading
from latticework.tokenization.linking.selection import cell_relevance, link_scores, relevance
from latticework.tokenization.shadowgnn import CELL_PIECES, ShadowGnnTokenizer

logger = logging.getLogger(__name__)

REQUIRED = 1e6  # the priority of what the query needs
MIN_RIVALS = 4  # pieces of names beside those
PARTIAL, VALUE = MATCHES.index("partial"), MATCHES.index("value")
CELL_SHARE = 0.25  # of a thinned sequence's room


class Target(NamedTuple):
    """What an example teaches."""

    whole: Reading
    statement: Statement
    used: frozenset[Node | Cell] = frozenset()  # what the query names, apart from its joins
    required: frozenset[Node | Cell] = frozenset()  # what the model must see to write it
    withheld: frozenset[Node] = frozenset()  # what it must not see
    suspects: frozenset[int] = frozenset()  # if there is no answer, the words of which one is to blame
    is_taught: bool = True


def read_target(example: Mapping[str, Any], tokenizer: ShadowGnnTokenizer) -> Target:
    """Read `{"question", "database", "query"}` and any `"today"`. An empty query teaches that there is no answer."""
    database = as_database(example["database"])
    return _read_target(example["question"], example["query"], database, _today(example), tokenizer)


def _today(example: Mapping[str, Any]) -> date:
    return datetime.fromisoformat(str(example["today"])).date() if example.get("today") else date.today()


@lru_cache(maxsize=512)
def _read_target(text: str, query: str, database: Database, today: date, tokenizer: ShadowGnnTokenizer) -> Target:
    question, schema = tokenizer.link(text, database, today), database.schema
    whole = tokenizer.read_all(question)
    if not query:
        words = [index for index in range(len(question.words)) if question.is_content(index)]
        return Target(whole, Statement("unanswerable"), suspects=frozenset(words or range(len(question.words))))
    statement = read_gold(query, question, whole.scope)
    nodes, cells = nodes_of(statement, with_keys=False), cells_of(statement)
    keys = [key for key in schema.keys if set(key.tables) <= nodes]
    is_ambiguous = len(keys) >= len(set(map(table_of, nodes)))
    required = nodes | {key.columns[0] for key in keys if is_ambiguous}
    bare = set(map(table_of, required)) - {node.table for node in required if isinstance(node, Column)}
    required |= {schema.tables[table][0] for table in bare}
    return Target(whole, statement, frozenset(nodes | cells), frozenset(required | cells))


@dataclass
class ShadowGnnCollator:
    """Batches examples of `{"question", "database", "query"}`, where `database` is a path or a `Database`.

    Args:
        rooms: Sizes in word pieces, of which each batch draws one. Its schemas are thinned to fit: what the query
            needs stays, with a random part of the rest, likely rivals first. This varies the data, and makes a step
            two to three times as fast. By default a schema is read as the pipeline reads it.
        withholding: The share of examples that lose a column which their question names, and so teach to refuse.
    """

    tokenizer: ShadowGnnTokenizer
    rooms: Sequence[int] = ()
    withholding: float = 0.0

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        if not any("query" in example for example in examples):
            questions = [self.tokenizer.link(e["question"], as_database(e["database"]), _today(e)) for e in examples]
            return self.tokenizer.encode_readings(list(map(self.tokenizer.read, questions)))
        targets = list(map(self._target, examples))
        if self.withholding:
            targets = [_withheld(target) if random.random() < self.withholding else target for target in targets]
        readings = self._thinned(targets) if self.rooms else list(map(self._whole, targets))
        pairs = list(zip(targets, readings, strict=True))
        batch = self.tokenizer.encode_readings(readings, return_tensors=None)
        steps = [teach(target.statement, reading.scope) for target, reading in pairs]
        batch.update(self._encode_steps(steps, readings, *batch["link_ids"].shape[1:]))
        usage = [[node in target.used for node in reading.targets] for target, reading in pairs]
        batch["usage_labels"] = pad_rows(usage, IGNORED)
        batch["gap_labels"] = pad_rows([[word in t.suspects for word in range(r.scope.length)] for t, r in pairs])
        untaught = [not target.is_taught for target in targets]
        for name in ("labels", "usage_labels", "gap_labels"):
            batch[name][untaught] = IGNORED
        return BatchEncoding(batch.data, tensor_type="pt")

    def _target(self, example: Mapping[str, Any]) -> Target:
        """An example that the grammar cannot write keeps its row of the batch, without labels."""
        try:
            return read_target(example, self.tokenizer)
        except OutsideGrammarError as error:
            logger.warning("The example %r is left out of training: %s", example["question"], error)
            return read_target({**example, "query": ""}, self.tokenizer)._replace(is_taught=False)

    def _whole(self, target: Target) -> Reading:
        priorities = relevance(target.whole.question)
        nodes = self._nodes(target, priorities, self.tokenizer.schema_pieces)
        return self._with_cells(target, nodes, cell_relevance(target.whole, priorities), CELL_PIECES)

    def _thinned(self, targets: list[Target]) -> list[Reading]:
        """Give all sequences one length: what would be padding holds more of the schema."""
        asked = [sum(map(len, self.tokenizer.word_pieces(target.whole.question))) for target in targets]
        needed = [self.tokenizer.count_pieces(target.whole, target.required) + MIN_RIVALS for target in targets]
        length = max(sum(asked) // len(asked) + random.choice(self.rooms), *map(add, asked, needed))
        return [self._thin(target, length - size) for target, size in zip(targets, asked, strict=True)]

    def _thin(self, target: Target, room: int) -> Reading:
        whole, priorities = target.whole, _random_priorities(target)
        for_cells = min(int(CELL_SHARE * room), self.tokenizer.count_pieces(whole, whole.cells))
        nodes = self._nodes(target, priorities, room - for_cells)
        noisy = {cell: priority + 0.3 * random.random() for cell, priority in cell_relevance(whole, priorities).items()}
        return self._with_cells(target, nodes, noisy, room - self.tokenizer.count_pieces(whole, nodes))

    def _nodes(self, target: Target, priorities: Mapping[Node, float], room: int) -> list[Node]:
        required = [node for node in target.required if not isinstance(node, Cell)]
        priorities = {node: priority for node, priority in priorities.items() if node not in target.withheld}
        room = max(room, self.tokenizer.count_pieces(target.whole, required))
        return self.tokenizer.select_nodes(target.whole, priorities | dict.fromkeys(required, REQUIRED), room)

    def _with_cells(self, target: Target, nodes: list[Node], priorities: dict[Cell, float], room: int) -> Reading:
        required = [cell for cell in target.required if isinstance(cell, Cell)]
        room = max(room, self.tokenizer.count_pieces(target.whole, required))
        return self.tokenizer.narrow(target.whole, nodes, priorities | dict.fromkeys(required, REQUIRED), room)

    def _encode_steps(
        self, steps: list[list[Choice]], readings: list[Reading], words: int, nodes: int
    ) -> dict[str, Any]:
        shape = len(steps), max(map(len, steps))
        step_ids = np.zeros((*shape, 4), dtype=np.int64)
        labels = np.full(shape, IGNORED)
        allowed = np.zeros((*shape, len(self.tokenizer.ids["rules"]) + words + nodes), dtype=bool)
        for row, reading in enumerate(readings):
            for time, choice in enumerate(steps[row]):
                assert choice.current is not None
                ids = self.tokenizer.option_ids(choice, reading, words)
                allowed[row, time, list(ids.values())] = True
                step_ids[row, time] = self.tokenizer.step_ids(choice)
                labels[row, time] = ids[choice.current]
        return {"step_ids": step_ids, "action_ids": labels.clip(min=0), "allowed": allowed, "labels": labels}


def _withheld(target: Target) -> Target:
    """Take away a column that the question names, and any other that the same words name as well."""
    question = target.whole.question
    schema, matches = question.database.schema, question.matches()
    labels = schema.primary_keys | schema.foreign_keys
    named = [node for node in schema.types if node in target.used and node not in labels and node in matches]
    named = [column for column in named if max(matches[column].values()) >= PARTIAL]
    if not named:
        return target
    column = random.choice(named)
    strength = max(matches[column].values())
    words = {word for word, match in matches[column].items() if match == strength}
    rivals = [node for node, linked in matches.items() if all(linked.get(word, 0) >= strength for word in words)]
    withheld = {node for node in rivals if isinstance(node, Column)}
    if strength < VALUE and len(withheld) < len(rivals):  # the words also name a table, which stays
        return target
    kept = {node for node in target.required if not isinstance(node, Cell) and node not in withheld}
    if len(withheld) == len(schema.types):
        return target
    return Target(
        target.whole, Statement("unanswerable"), frozenset(), frozenset(kept), frozenset(withheld), frozenset(words)
    )


def _random_priorities(target: Target) -> dict[Node, float]:
    """Draw a priority for each column. Those that the question seems to name are the likeliest to stay."""
    schema, scores = target.whole.question.database.schema, link_scores(target.whole.question)
    tables = {
        table: 0.25 * (table in target.required) + 0.5 * min(scores.get(table, 0), 1) + 0.5 * random.random()
        for table in schema.tables
    }
    return {
        column: tables[column.table] + min(scores.get(column, 0), 0.6) + 0.7 * random.random()
        for column in schema.types
    }
