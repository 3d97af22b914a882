"""ShadowGNN's collator: questions with their SQL become a batch for teacher forcing."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.sql.grammar import Action, Choice, teach
from latticework.sql.tree import Statement, nodes_of
from latticework.structures.database.database import as_database
from latticework.structures.database.schema import Column, Node, table_of
from latticework.tokenization.base import pad_rows
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import find_words
from latticework.tokenization.linking.selection import link_scores, relevance
from latticework.tokenization.shadowgnn import SCHEMA_PIECES, Reading, ShadowGnnTokenizer

REQUIRED = 1e6  # the priority of what the query needs
MIN_RIVALS = 4  # pieces of names beside those


class Lesson(NamedTuple):
    question: Question
    statement: Statement
    used: set[Node]  # what the query names, apart from its joins
    required: set[Node]  # what the model must see to write it


def read_lesson(example: Mapping[str, Any]) -> Lesson:
    """Read `{"question", "database", "query"}`. An empty query teaches that the database has no answer."""
    from latticework.sql.reader import read_sql  # only here is sqlglot needed

    question = Question(example["question"], as_database(example["database"]))
    if not example["query"]:
        return Lesson(question, Statement("unanswerable"), set(), set())
    schema = question.database.schema
    statement = read_sql(example["query"], schema)
    teach(statement, Reading(question, schema.nodes).scope)  # checks the query, and completes its joins
    find_words(statement, question)
    used = nodes_of(statement, with_keys=False)
    keys = [key for key in schema.keys if set(key.tables) <= used]
    is_ambiguous = len(keys) >= len(set(map(table_of, used)))
    required = used | {key.columns[0] for key in keys if is_ambiguous}
    bare = set(map(table_of, required)) - {node.table for node in required if isinstance(node, Column)}
    return Lesson(question, statement, used, required | {schema.tables[table][0] for table in bare})


@dataclass
class ShadowGnnCollator:
    """Batches examples of `{"question", "database", "query"}`, where `database` is a path or a `Database`.

    Args:
        rooms: Sizes in word pieces, of which each batch draws one. Its schemas are thinned to fit: what the query
            needs stays, with a random part of the rest, likely rivals first. This varies the data, and makes a step
            two to three times as fast. By default a schema is read as the pipeline reads it.
    """

    tokenizer: ShadowGnnTokenizer
    rooms: Sequence[int] = ()

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        if not any("query" in example for example in examples):
            questions = [Question(example["question"], as_database(example["database"])) for example in examples]
            return self.tokenizer.encode_readings(list(map(self.tokenizer.read, questions)))
        lessons = list(map(read_lesson, examples))
        readings = self._thinned(lessons) if self.rooms else [self._whole(lesson) for lesson in lessons]
        batch = self.tokenizer.encode_readings(readings, return_tensors=None)
        steps = [teach(lesson.statement, reading.scope) for lesson, reading in zip(lessons, readings, strict=True)]
        batch.update(self._encode_steps(steps, readings, *batch["link_ids"].shape[1:]))
        usage = [
            [node in lesson.used for node in reading.nodes] for lesson, reading in zip(lessons, readings, strict=True)
        ]
        batch["usage_labels"] = pad_rows(usage, IGNORED)
        return BatchEncoding(batch.data, tensor_type="pt")

    def _whole(self, lesson: Lesson) -> Reading:
        return self._read(lesson, SCHEMA_PIECES, relevance(lesson.question))

    def _thinned(self, lessons: list[Lesson]) -> list[Reading]:
        """Give all sequences one length: what would be padding holds more of the schema."""
        asked = [sum(map(len, self.tokenizer.word_pieces(lesson.question))) for lesson in lessons]
        needed = [self.tokenizer.count_pieces(lesson.question, lesson.required) + MIN_RIVALS for lesson in lessons]
        length = max(sum(asked) // len(asked) + random.choice(self.rooms), *map(add, asked, needed))
        return [self._read(one, length - size, _lots(one)) for one, size in zip(lessons, asked, strict=True)]

    def _read(self, lesson: Lesson, room: int, priorities: dict[Node, float]) -> Reading:
        room = max(room, self.tokenizer.count_pieces(lesson.question, lesson.required))
        return self.tokenizer.read(lesson.question, room, priorities | dict.fromkeys(lesson.required, REQUIRED))

    def _encode_steps(
        self, steps: list[list[tuple[Choice, Action]]], readings: list[Reading], words: int, nodes: int
    ) -> dict[str, Any]:
        shape = len(steps), max(map(len, steps))
        step_ids, action_ids = np.zeros((*shape, 4), dtype=np.int64), np.zeros(shape, dtype=np.int64)
        labels = np.full(shape, IGNORED)
        allowed = np.zeros((*shape, len(self.tokenizer.ids["rules"]) + words + nodes), dtype=bool)
        for row, reading in enumerate(readings):
            for time, (choice, action) in enumerate(steps[row]):
                ids = self.tokenizer.option_ids(choice, reading, words)
                if action not in ids:
                    raise ValueError(f"This checkpoint is older than the rule {action!r}. Train a new one for it.")
                allowed[row, time, list(ids.values())] = True
                step_ids[row, time], action_ids[row, time] = self.tokenizer.step_ids(choice), ids[action]
                if choice.current is not None:
                    labels[row, time] = ids[action]
        return {"step_ids": step_ids, "action_ids": action_ids, "allowed": allowed, "labels": labels}


def _lots(lesson: Lesson) -> dict[Node, float]:
    """Draw a priority for each column. Those that the question seems to name are the likeliest to stay."""
    schema, scores = lesson.question.database.schema, link_scores(lesson.question)
    tables = {
        table: 0.25 * (table in lesson.used) + 0.5 * min(scores.get(table, 0), 1) + 0.5 * random.random()
        for table in schema.tables
    }
    return {
        column: tables[column.table] + min(scores.get(column, 0), 0.6) + 0.7 * random.random()
        for column in schema.types
    }
