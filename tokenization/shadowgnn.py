"""ShadowGNN's tokenizer: a question and a database become word pieces and a graph of relations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from transformers import BatchEncoding, PreTrainedTokenizerBase

from latticework.configuration.shadowgnn import MATCHES, ShadowGnnConfig
from latticework.io.files import StrPath
from latticework.sql.grammar import Action, Choice, Scope
from latticework.structures.database.database import Database, as_database
from latticework.structures.database.schema import Column, Node
from latticework.tokenization.base import LatticeworkTokenizer, pad_rows
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.schema_graph import node_relations, word_relations
from latticework.tokenization.linking.selection import relevance, select

SCHEMA_PIECES = 160  # a longer schema is read in part
WORD_PIECES = 2  # of one word of a long question; a short one keeps more
NAME_PIECES = 12
MAX_LIMIT = 2**31


@dataclass
class Reading:
    """A question with the part of its schema that the model reads."""

    question: Question
    nodes: list[Node]

    @cached_property
    def scope(self) -> Scope:
        numbers = self.question.numbers
        counts = [start for start, (value, _) in numbers.items() if isinstance(value, int) and 0 < value < MAX_LIMIT]
        return Scope(self.question.database.schema, self.nodes, len(self.question.words), list(numbers), counts)

    @cached_property
    def places(self) -> dict[Node, int]:
        return {node: place for place, node in enumerate(self.nodes)}


class ShadowGnnTokenizer(LatticeworkTokenizer):
    """Writes a question's words and then a schema's names as the encoder's pieces, and links the two.

    Use `from_pretrained` to load one and `create` to make a new one.
    """

    config_class = ShadowGnnConfig
    vocab_files_names = {"tokenizer_file": "tokenizer.json"}  # noqa: RUF012

    def __init__(self, vocabularies: Mapping[str, list[str]], **kwargs: Any) -> None:
        super().__init__(vocabularies=dict(vocabularies), **kwargs)
        self.ids = {name: {item: index for index, item in enumerate(items)} for name, items in vocabularies.items()}
        self.backend_tokenizer.no_padding()
        self.backend_tokenizer.no_truncation()

    @classmethod
    def create(cls, pretrained: PreTrainedTokenizerBase, config: ShadowGnnConfig) -> Self:
        special = {name: getattr(pretrained, name) for name in ("cls_token", "sep_token", "pad_token", "unk_token")}
        backend = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
        return cls(config.vocabularies, tokenizer_object=backend, **special)

    def __call__(
        self,
        question: str | Sequence[str],
        database: Database | StrPath,
        return_tensors: str | None = None,
        *,
        padding: bool | str = True,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        return_offsets_mapping: bool = False,
    ) -> BatchEncoding:
        """Encode a question or several on one database, as a padded batch. Only a question's pieces have offsets."""
        texts = [question] if isinstance(question, str) else question
        readings = [self.read(Question(text, as_database(database))) for text in texts]
        batch, limit = self.encode_readings(readings, None), self.length_limit(truncation, max_length, padding)
        for name in ("input_ids", "attention_mask", "owner_ids", "mark_ids"):
            batch[name] = batch[name][:, :limit]
        if return_offsets_mapping:
            batch["offset_mapping"] = np.zeros((*batch["owner_ids"].shape, 2), dtype=np.int64)
            for offsets, owners, reading in zip(batch["offset_mapping"], batch["owner_ids"], readings, strict=True):
                for owner, word in enumerate(reading.question.words, start=1):
                    offsets[owners == owner] = word.start, word.end
        return BatchEncoding(batch.data, tensor_type=return_tensors)

    def structure_files(self) -> dict[str, bytes]:
        return {}

    def read(
        self, question: Question, room: int = SCHEMA_PIECES, priorities: Mapping[Node, float] | None = None
    ) -> Reading:
        """Choose as much of the schema as fits into `room` pieces, by default the most relevant."""
        schema = question.database.schema
        if len(schema.nodes) <= room and self.count_pieces(question, schema.nodes) <= room:
            return Reading(question, schema.nodes)
        priorities = priorities or relevance(question)
        return Reading(question, select(schema, priorities, lambda node: self.count_pieces(question, [node]), room))

    def count_pieces(self, question: Question, nodes: Iterable[Node]) -> int:
        return sum(len(self._name_pieces(question, node)) for node in nodes)

    def word_pieces(self, question: Question) -> list[list[int]]:
        most = max(WORD_PIECES, 240 // len(question.words))
        return [_pieces(self.backend_tokenizer, text, self.unk_token_id)[:most] for text in question.readings]

    def encode_readings(self, readings: Sequence[Reading], return_tensors: str | None = "pt") -> BatchEncoding:
        """Words and nodes are padded apart. Together they are the memory: its first `words` places, then the nodes."""
        words, nodes = max(reading.scope.length for reading in readings), max(len(r.nodes) for r in readings)
        links = [self._links(reading) for reading in readings]
        rows = [self._sequence(reading, linked, words) for reading, linked in zip(readings, links, strict=True)]
        link_ids = np.zeros((len(readings), words, nodes), dtype=np.int64)
        relation_ids = np.zeros((len(readings), words + nodes, words + nodes), dtype=np.int64)
        for row, (reading, linked) in enumerate(zip(readings, links, strict=True)):
            link_ids[row, : linked.shape[0], : linked.shape[1]] = linked
            self._relate(relation_ids[row], reading, linked, words)
        columns = [pad_rows([[piece[part] for piece in row] for row in rows]) for part in range(5)]
        mask = pad_rows([[1] * len(row) for row in rows])
        inputs = {
            "input_ids": np.where(mask, columns[0], self.pad_token_id),
            "attention_mask": mask,
            "owner_ids": columns[1],
            "mark_ids": np.stack(columns[2:], axis=-1),
            "word_mask": pad_rows([[1] * reading.scope.length for reading in readings]),
            "node_type_ids": pad_rows([[self._node_type(r.question, node) for node in r.nodes] for r in readings]),
            "link_ids": link_ids,
            "relation_ids": relation_ids,
        }
        return BatchEncoding(inputs, tensor_type=return_tensors)

    def step_ids(self, choice: Choice) -> tuple[int, int, int, int]:
        clause, query, item = choice.place
        return self.ids["symbols"][choice.symbol], self.ids["clauses"][clause], query, item

    def option_ids(self, choice: Choice, reading: Reading, words: int) -> dict[Action, int]:
        """Number the rules, then the memory of a batch of `words` words. Rules newer than a checkpoint are left out."""
        rules = self.ids["rules"]
        ids: dict[Action, int] = {}
        for action in choice.options:
            if not isinstance(action, str):
                ids[action] = len(rules) + (action if isinstance(action, int) else words + reading.places[action])
            elif (rule := f"{choice.symbol}: {action}") in rules:
                ids[action] = rules[rule]
        return ids

    def _name_pieces(self, question: Question, node: Node) -> list[int]:
        name = " ".join(question.database.names.words[node])
        return _pieces(self.backend_tokenizer, name, self.unk_token_id)[:NAME_PIECES]

    def _node_type(self, question: Question, node: Node) -> int:
        types = question.database.schema.types
        return self.ids["marks"][f"column: {types[node]}" if isinstance(node, Column) else "table"]

    def _links(self, reading: Reading) -> NDArray[np.int64]:
        """Return the link of each word with each node, as (words, nodes)."""
        by_strength = {
            kind: [self.ids["links"][f"{kind}: {match}"] for match in MATCHES] for kind in ("table", "column")
        }
        matches = reading.question.matches()
        links = np.empty((reading.scope.length, len(reading.nodes)), dtype=np.int64)
        for place, node in enumerate(reading.nodes):
            ids = by_strength["column" if isinstance(node, Column) else "table"]
            links[:, place] = ids[0]
            for word, strength in matches.get(node, {}).items():
                links[word, place] = ids[strength]
        return links

    def _sequence(self, reading: Reading, links: NDArray[np.int64], words: int) -> list[tuple[int, ...]]:
        """Return each piece's id, its word or node (from 1), and three marks that stand in for separators."""
        question, schema, marks = reading.question, reading.question.database.schema, self.ids["marks"]
        link_marks = np.array([marks[link] for link in self.ids["links"]])[links]
        strengths = np.array([MATCHES.index(link.split(": ")[1]) for link in self.ids["links"]])[links]
        foreign_keys = {column for key in schema.keys for column in key.columns}

        def spell(pieces: list[int], owner: int, first: int, later: str, *shared: int) -> list[tuple[int, ...]]:
            return [(piece, owner + 1, marks[later] if rank else first, *shared) for rank, piece in enumerate(pieces)]

        sequence: list[tuple[int, ...]] = [(self.cls_token_id, 0, 0, 0, 0)]
        for place, (word, pieces) in enumerate(zip(question.words, self.word_pieces(question), strict=True)):
            best_link = link_marks[place, strengths[place].argmax()]
            sequence += spell(pieces, place, marks[f"word: {word.shape}"], "word goes on", best_link, 0)
        sequence.append((self.sep_token_id, 0, 0, 0, 0))
        for place, node in enumerate(reading.nodes):
            best_link = link_marks[strengths[:, place].argmax(), place]
            role = "foreign key" if node in foreign_keys else "primary key" if node in schema.primary_keys else "no key"
            pieces, kind = self._name_pieces(question, node), self._node_type(question, node)
            sequence += spell(pieces, words + place, kind, "name goes on", best_link, marks[role])
        return sequence

    def _relate(self, relations: NDArray[np.int64], reading: Reading, links: NDArray[np.int64], offset: int) -> None:
        ids = self.ids["relations"]
        words, nodes = slice(reading.scope.length), slice(offset, offset + len(reading.nodes))
        relations[words, words] = word_relations(reading.scope.length, ids)
        relations[nodes, nodes] = node_relations(reading.scope.schema, reading.nodes, ids)
        relations[words, nodes] = np.array([ids[f"word to {link}"] for link in self.ids["links"]])[links]
        relations[nodes, words] = np.array([ids[f"word from {link}"] for link in self.ids["links"]])[links.T]


@lru_cache(maxsize=1 << 16)
def _pieces(backend: Tokenizer, text: str, unknown: int) -> list[int]:
    """The space makes RoBERTa take the text for the start of a word."""
    return backend.encode(f" {text}", add_special_tokens=False).ids or [unknown]
