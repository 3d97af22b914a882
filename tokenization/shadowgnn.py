"""ShadowGNN's tokenizer: a question and a database become word pieces and a graph of relations."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from transformers import BatchEncoding, PreTrainedTokenizerBase

from latticework.configuration.shadowgnn import MATCHES, ShadowGnnConfig
from latticework.io.files import StrPath
from latticework.sql.choices import Action, Choice
from latticework.structures.database.database import Database, as_database
from latticework.structures.database.schema import Cell, Column, Node
from latticework.tokenization.base import LatticeworkTokenizer, pad_rows
from latticework.tokenization.linking.cell_links import CellLinks
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.reading import Reading
from latticework.tokenization.linking.schema_graph import node_relations, with_cells, word_relations
from latticework.tokenization.linking.selection import cell_relevance, relevance, select, select_cells

SCHEMA_PIECES = 200  # a longer schema is read in part
FORMAT_1_SCHEMA_PIECES = 160
CELL_PIECES = 64
WORD_PIECES = 2  # of one word of a long question; a short one keeps more
NAME_PIECES = 12
LABEL_PIECES = 6  # of a cell


class Piece(NamedTuple):
    """A position of the encoder. Its marks stand in for separators."""

    token: int
    owner: int = 0  # its word, node or cell, counted from 1
    kind: int = 0
    link: int = 0  # its owner's best one
    role: int = 0


class ShadowGnnTokenizer(LatticeworkTokenizer):
    """Writes a question's words and then a schema's names and categories as the encoder's pieces, and links the two.

    Use `from_pretrained` to load one and `create` to make a new one.
    """

    config_class = ShadowGnnConfig
    vocab_files_names = {"tokenizer_file": "tokenizer.json"}  # noqa: RUF012

    def __init__(self, vocabularies: Mapping[str, list[str]], **kwargs: Any) -> None:
        super().__init__(vocabularies=dict(vocabularies), **kwargs)
        self.ids = {name: {item: index for index, item in enumerate(items)} for name, items in vocabularies.items()}
        self.reads_cells = "cell" in self.ids["marks"]  # format 1 reads neither cells nor typos
        self.schema_pieces = SCHEMA_PIECES if self.reads_cells else FORMAT_1_SCHEMA_PIECES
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
        readings = [self.read(self.link(text, as_database(database))) for text in texts]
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

    @cached_property
    def english(self) -> frozenset[str]:
        """The words that the encoder has a piece for. RoBERTa marks a piece that begins a word with Ġ."""
        return frozenset(piece.removeprefix("Ġ").lower() for piece in self.backend_tokenizer.get_vocab())

    def link(self, text: str, database: Database, today: date | None = None) -> Question:
        return Question(text, database, today, self.english if self.reads_cells else None)

    def read_all(self, question: Question) -> Reading:
        """Return a reading of everything, which may be too long for the encoder."""
        links = CellLinks(question) if self.reads_cells else None
        return Reading(question, question.database.schema.nodes, links.cells if links else [], links, self.ids["rules"])

    def read(self, question: Question) -> Reading:
        """Choose as much of the schema and its cells as fits, by relevance."""
        whole, priorities = self.read_all(question), relevance(question)
        nodes = whole.nodes
        if len(nodes) > self.schema_pieces or self.count_pieces(whole, nodes) > self.schema_pieces:
            nodes = self.select_nodes(whole, priorities, self.schema_pieces)
        return self.narrow(whole, nodes, cell_relevance(whole, priorities), CELL_PIECES)

    def select_nodes(self, whole: Reading, priorities: Mapping[Node, float], room: int) -> list[Node]:
        return select(whole.question.database.schema, priorities, lambda node: self.count_pieces(whole, [node]), room)

    def narrow(self, whole: Reading, nodes: list[Node], priorities: Mapping[Cell, float], room: int) -> Reading:
        """Return a reading of these nodes, with as many of their cells as fit into `room` pieces."""
        cells = select_cells(nodes, priorities, lambda cell: self.count_pieces(whole, [cell]), room)
        return Reading(whole.question, nodes, cells, whole.cell_links, whole.rules)

    def count_pieces(self, reading: Reading, targets: Iterable[Node | Cell]) -> int:
        return sum(len(self._name_pieces(reading, target)) for target in targets)

    def word_pieces(self, question: Question) -> list[list[int]]:
        most = max(WORD_PIECES, 240 // len(question.words))
        return [_pieces(self.backend_tokenizer, text, self._unknown)[:most] for text in question.readings]

    def encode_readings(self, readings: Sequence[Reading], return_tensors: str | None = "pt") -> BatchEncoding:
        """Words and nodes are padded apart. Together they are the memory: its first `words` places, then the nodes.

        Cells count as nodes, and follow the schema's.
        """
        words = max(reading.scope.length for reading in readings)
        nodes = max(len(reading.targets) for reading in readings)
        link_ids = np.zeros((len(readings), words, nodes), dtype=np.int64)
        relation_ids = np.zeros((len(readings), words + nodes, words + nodes), dtype=np.int64)
        sequences = []
        for row, reading in enumerate(readings):
            links = self._links(reading)
            link_ids[row, : links.shape[0], : links.shape[1]] = links
            self._relate(relation_ids[row], reading, links, words)
            sequences.append(self._sequence(reading, links, words))
        tokens, owners, *marks = map(pad_rows, zip(*(zip(*pieces, strict=True) for pieces in sequences), strict=True))
        mask = pad_rows([[1] * len(sequence) for sequence in sequences])
        inputs = {
            "input_ids": np.where(mask, tokens, self.pad_token_id),
            "attention_mask": mask,
            "owner_ids": owners,
            "mark_ids": np.stack(marks, axis=-1),
            "word_mask": pad_rows([[1] * reading.scope.length for reading in readings]),
            "node_type_ids": pad_rows([[self._node_type(r, target) for target in r.targets] for r in readings]),
            "link_ids": link_ids,
            "relation_ids": relation_ids,
        }
        return BatchEncoding(inputs, tensor_type=return_tensors)

    def step_ids(self, choice: Choice) -> tuple[int, int, int, int]:
        clause, query, item = choice.place
        return self.ids["symbols"][choice.symbol], self.ids["clauses"][clause], query, item

    def option_ids(self, choice: Choice, reading: Reading, words: int) -> dict[Action, int]:
        """Number the rules, and then the memory of a batch of `words` words."""
        rules = self.ids["rules"]
        ids: dict[Action, int] = {}
        for action in choice.options:
            if isinstance(action, str):
                ids[action] = rules[f"{choice.symbol}: {action}"]
            else:
                ids[action] = len(rules) + (action if isinstance(action, int) else words + reading.places[action])
        return ids

    @cached_property
    def _unknown(self) -> int:
        return int(self.unk_token_id)

    def _name_pieces(self, reading: Reading, target: Node | Cell) -> list[int]:
        pieces = _pieces(self.backend_tokenizer, reading.name(target), self._unknown)
        return pieces[: LABEL_PIECES if isinstance(target, Cell) else NAME_PIECES]

    def _node_type(self, reading: Reading, target: Node | Cell) -> int:
        types = reading.scope.schema.types
        return self.ids["marks"][f"column: {types[target]}" if isinstance(target, Column) else _kind(target)]

    def _role(self, reading: Reading, target: Node | Cell) -> int:
        schema, marks = reading.scope.schema, self.ids["marks"]
        if target in schema.formulas and self.reads_cells:
            return marks["metric" if target in schema.metrics else "computed"]
        if target in schema.foreign_keys:
            return marks["foreign key"]
        return marks["primary key" if target in schema.primary_keys else "no key"]

    def _links(self, reading: Reading) -> NDArray[np.int64]:
        """Return the link of each word with each node, as (words, nodes)."""
        ids, matches = self.ids["links"], reading.matches()
        links = np.empty((reading.scope.length, len(reading.targets)), dtype=np.int64)
        for place, target in enumerate(reading.targets):
            links[:, place] = ids[f"{_kind(target)}: none"]
            for word, strength in matches.get(target, {}).items():
                links[word, place] = ids[f"{_kind(target)}: {MATCHES[strength]}"]
        return links

    def _sequence(self, reading: Reading, links: NDArray[np.int64], words: int) -> list[Piece]:
        """Lay out the question, and then each table with its columns, each followed by its cells."""
        question, marks = reading.question, self.ids["marks"]
        link_marks = np.array([marks[link] for link in self.ids["links"]])[links]
        strengths = np.array([MATCHES.index(link.split(": ")[1]) for link in self.ids["links"]])[links]
        roles: dict[int, int] = {}
        for first, (_, last) in question.periods.items() if self.reads_cells else ():
            roles |= dict.fromkeys(range(first, last + 1), marks["period goes on"]) | {first: marks["period begins"]}

        def spell(tokens: list[int], place: int, first: int, later: str, link: int, role: int) -> list[Piece]:
            return [
                Piece(token, place + 1, marks[later] if rank else first, link, role)
                for rank, token in enumerate(tokens)
            ]

        sequence = [Piece(self.cls_token_id)]
        for place, (word, tokens) in enumerate(zip(question.words, self.word_pieces(question), strict=True)):
            best_link = link_marks[place, strengths[place].argmax()]
            sequence += spell(
                tokens, place, marks[f"word: {word.shape}"], "word goes on", best_link, roles.get(place, 0)
            )
        sequence.append(Piece(self.sep_token_id))
        for target in sorted(reading.targets, key=reading.position):
            place = reading.places[target]
            best_link = link_marks[strengths[:, place].argmax(), place]
            tokens, kind = self._name_pieces(reading, target), self._node_type(reading, target)
            sequence += spell(tokens, words + place, kind, "name goes on", best_link, self._role(reading, target))
        return sequence

    def _relate(self, relations: NDArray[np.int64], reading: Reading, links: NDArray[np.int64], offset: int) -> None:
        ids = self.ids["relations"]
        words, nodes = slice(reading.scope.length), slice(offset, offset + len(reading.targets))
        among_nodes = node_relations(reading.scope.schema, reading.nodes, ids)
        relations[words, words] = word_relations(reading.scope.length, ids)
        relations[nodes, nodes] = with_cells(among_nodes, reading.nodes, reading.cells, ids)
        relations[words, nodes] = np.array([ids[f"word to {link}"] for link in self.ids["links"]])[links]
        relations[nodes, words] = np.array([ids[f"word from {link}"] for link in self.ids["links"]])[links.T]


def _kind(target: Node | Cell) -> str:
    return type(target).__name__.lower()


@lru_cache(maxsize=1 << 16)
def _pieces(backend: Tokenizer, text: str, unknown: int) -> list[int]:
    """The space makes RoBERTa take the text for the start of a word."""
    return backend.encode(f" {text}", add_special_tokens=False).ids or [unknown]
