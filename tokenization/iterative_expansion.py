"""Iterative Expansion's tokenizer: rows of words and placeholders become packed tensors."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, trainers
from transformers import BatchEncoding

from latticework.configuration.iterative_expansion import (
    PAD_ID,
    UNKNOWN_ID,
    UNKNOWN_SIDE,
    UPOS,
    IterativeExpansionConfig,
)
from latticework.structures.tree.levels import GOES_ON, Constraint, Side, Slot, words_in
from latticework.structures.tree.trees import ROOT, SUBWORD, Label, Sentence, lift, to_plan
from latticework.structures.tree.usage import Usage
from latticework.text.words import without_surrogates
from latticework.tokenization.base import LatticeworkTokenizer

SPECIAL_TOKENS = ["[PAD]", "[UNK]"]
LATER = "\u2060"  # begins a word's later pieces
TAG_PIECES = {tag: f" {tag}" for tag in UPOS.split()}  # they mark keywords; no word begins with a space
PACKED_LENGTH = 20  # short rows share a sequence
UNPACKED_LENGTH = 80  # a few rows all share one
CONSTRAINT_PIECES = 3
MAX_EMPHASIS = 3
MAX_HINTS = 4
FINISHED, WAITING, ASKED = 1, 2, 3


class Position(NamedTuple):
    """One slot as the model sees it: the last axis of `input_ids`."""

    piece: int
    deprel: int
    hops: int
    state: int  # FINISHED, WAITING or ASKED
    to_come: int  # 1 + the words that the sentence still lacks, or 0 if that is not told
    place: int
    head_place: int  # counted from 1, and 0 for the root


class Pass(NamedTuple):
    """A row as the model sees it in one pass, without reference to slots that go on changing."""

    positions: list[Position]
    targets: list[int]
    constraints: list[list[int]]  # position, label, pieces, and those of a part of speech


class IterativeExpansionTokenizer(LatticeworkTokenizer):
    """Holds the vocabularies of pieces, labels and expansions. Use `from_pretrained` or `create`.

    Args:
        sides: The sequences of dependents that a word may have on its left, and on its right, as [label, hops] pairs.
        binary: Whether trees are binarised.
        num_rounds: The passes in which a level is filled. The paper has one.
        folds_case: Whether a word without a piece, such as "paris", is read as the name that has one.
    """

    config_class = IterativeExpansionConfig
    vocab_files_names = {"tokenizer_file": "tokenizer.json", "usage_file": "usage.json"}  # noqa: RUF012

    def __init__(
        self,
        deprels: Sequence[str],
        sides: Sequence[Sequence[Sequence[Any]]],
        binary: bool = True,
        num_rounds: int = 2,
        usage: Usage | None = None,
        folds_case: bool = False,
        **kwargs: Any,
    ) -> None:
        files = {"usage_file": kwargs.pop("usage_file", None)}
        stored = [[[list(label) for label in side] for side in known] for known in sides]
        switches = {"binary": binary, "num_rounds": num_rounds, "folds_case": folds_case}
        super().__init__(deprels=list(deprels), sides=stored, **switches, **kwargs)
        self.deprels, self.binary, self.num_rounds, self.folds_case = list(deprels), binary, num_rounds, folds_case
        self.usage = usage or self.read_structure(files, "usage_file", Usage.from_bytes)
        self.sides: list[list[Side]] = [[tuple(Label(*label) for label in side) for side in known] for known in sides]
        self.deprel_ids = {name: index for index, name in enumerate(deprels, start=2)}  # after padding and unknown
        self.side_ids = [{side: index for index, side in enumerate(known, start=1)} for known in self.sides]
        self.pieces = [piece for piece, _ in sorted(self.get_vocab().items(), key=lambda item: item[1])]
        tag_ids = {tag: self.backend_tokenizer.token_to_id(piece) for tag, piece in TAG_PIECES.items()}
        self.tag_ids = {tag: index for tag, index in tag_ids.items() if index}  # format 1 has none

    @classmethod
    def create(
        cls,
        sentences: Sequence[Sentence],
        vocab_size: int = 6000,
        subwords: bool = True,
        binary: bool = True,
        whole_words: Iterable[str] = (),
        **options: Any,
    ) -> Self:
        """Learn all vocabularies from a treebank. Without `subwords`, a word is one piece, or unknown.

        Each of `whole_words` gets a piece of its own, beyond `vocab_size`.
        """
        forms = Counter(word.form for sentence in sentences for word in sentence)
        if subwords:
            backend = Tokenizer(models.BPE(unk_token=SPECIAL_TOKENS[UNKNOWN_ID]))
            settings: dict[str, Any] = {"continuing_subword_prefix": LATER, "show_progress": False}
            # Ties between merges go by id, and later letters get theirs by chance unless they are listed.
            listed = [*SPECIAL_TOKENS, *sorted({LATER + letter for form in forms for letter in form[1:]})]
            trainer = trainers.BpeTrainer(vocab_size=vocab_size, special_tokens=listed, **settings)
            backend.train_from_iterator(forms.elements(), trainer)
            backend = Tokenizer(backend.model)  # in which they are not special
        else:
            common = dict.fromkeys([*SPECIAL_TOKENS, *(form for form, _ in forms.most_common(vocab_size - 2))])
            backend = Tokenizer(
                models.WordLevel({form: index for index, form in enumerate(common)}, SPECIAL_TOKENS[UNKNOWN_ID])
            )
        backend = with_pieces(backend, [*whole_words, *TAG_PIECES.values()])
        deprels, sides = vocabularies(sentences, binary)
        special: dict[str, Any] = {"pad_token": SPECIAL_TOKENS[PAD_ID], "unk_token": SPECIAL_TOKENS[UNKNOWN_ID]}
        return cls(deprels, sides, binary, usage=Usage.count(sentences), tokenizer_object=backend, **special, **options)

    @property
    def labels(self) -> list[str]:
        """The labels that a dependent may have."""
        return sorted(set(self.deprels) - {ROOT, SUBWORD})

    @cached_property
    def writable(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which pieces the model may begin a word with, and which it may go on with."""
        is_later = np.array([piece.startswith(LATER) for piece in self.pieces])
        is_text = np.array([(text := piece.removeprefix(LATER)) == text.strip() != "" for piece in self.pieces])
        is_text[: len(SPECIAL_TOKENS)] = False
        return is_text & ~is_later, is_text & is_later

    @cached_property
    def piece_bias(self) -> list[NDArray[np.float64]]:
        """`writable`, as what to add to logits."""
        return [np.where(is_writable, 0.0, -np.inf) for is_writable in self.writable]

    def structure_files(self) -> dict[str, bytes]:
        return {"usage_file": self.usage.to_bytes()}

    def spell(self, form: str) -> list[int]:
        return _spell(self.backend_tokenizer, form, self.folds_case)

    def label_ids(self, label: Label) -> list[int]:
        return [self.deprel_ids.get(label.name, UNKNOWN_ID), label.hops]

    def side_id(self, side: Side, is_right: bool) -> int:
        return self.side_ids[is_right].get(side, UNKNOWN_SIDE)

    def child_ids(self, left: Side, right: Side) -> list[list[int]]:
        return [[is_right, *self.label_ids(label)] for is_right, side in enumerate((left, right)) for label in side]

    def read_row(self, row: Sequence[Slot], asked: Sequence[Slot], length: int | None, hints: bool = False) -> Pass:
        """`length` is the sentence's size, if the model is to know it. With `hints`, it sees a plan's words ahead."""
        places = {slot: place for place, slot in enumerate(row)}
        to_come = 0 if length is None else max(length - words_in(row), 0) + 1
        positions = []
        for place, slot in enumerate(row):
            deprel, hops = self.label_ids(slot.label)
            state = ASKED if slot in asked else FINISHED if slot.piece else WAITING
            told = to_come if state == ASKED else 0
            head_place = places[slot.parent] + 1 if slot.parent else 0
            positions.append(Position(slot.piece or PAD_ID, deprel, hops, state, told, place, head_place))
        # Those of the targets come first: the model is asked about them.
        pending = [(slot, constraint) for slot in asked for constraint in slot.constraints]
        waiting = [slot for slot in row if slot.piece is None]
        pending += [(slot, constraint) for slot in waiting if slot not in asked for constraint in slot.constraints]
        for slot in waiting if hints else ():
            ahead = [node.form for node in slot.plan.nodes()[slot.rank > 0 :] if node.form and node.form not in ".,"]
            pending += [(slot, Constraint(form)) for form in ahead[:MAX_HINTS]]
        constraints = [[places[slot], *self._constraint_ids(constraint)] for slot, constraint in pending]
        return Pass(positions, [places[slot] for slot in asked], constraints)

    def read_gaps(self, row: Sequence[Slot], gaps: Sequence[Slot]) -> Pass:
        """Ask again about some words of a finished row, in view of all the others."""
        seen = self.read_row(row, (), None)
        targets = [place for place, slot in enumerate(row) if slot in gaps]
        for place in targets:
            seen.positions[place] = seen.positions[place]._replace(piece=PAD_ID, state=ASKED, to_come=1)
        return seen._replace(targets=targets)

    def pack(self, passes: Sequence[Pass]) -> BatchEncoding:
        """Lay rows end to end in sequences of one length. Targets and constraints index the grid, in order."""
        sizes = [len(seen.positions) for seen in passes]
        length = sum(sizes) if sum(sizes) < UNPACKED_LENGTH else max(*sizes, PACKED_LENGTH)
        starts, sequences = [0] * len(passes), 0
        by_room: list[list[int]] = [[] for _ in range(length + 1)]  # where sequences with so much room left go on
        for index in sorted(range(len(passes)), key=sizes.__getitem__, reverse=True):
            room = next((room for room in range(sizes[index], length) if by_room[room]), length)
            if room == length:
                by_room[room].append(sequences * length)
                sequences += 1
            starts[index] = by_room[room].pop()
            by_room[room - sizes[index]].append(starts[index] + sizes[index])
        positions = [Position(*[0] * len(Position._fields))] * (sequences * length)
        row_ids = np.zeros(sequences * length, dtype=np.int64)
        targets, constraints = [], []
        for number, (seen, start) in enumerate(zip(passes, starts, strict=True), start=1):
            positions[start : start + len(seen.positions)] = seen.positions
            row_ids[start : start + len(seen.positions)] = number
            targets += [start + place for place in seen.targets]
            constraints += [[start + place, *ids] for place, *ids in seen.constraints]
        inputs = {
            "input_ids": np.fromiter(chain.from_iterable(positions), np.int64).reshape(sequences, length, -1),
            "row_ids": row_ids.reshape(sequences, length),
            "target_places": np.array(targets),
            "debt_ids": np.array(constraints, dtype=np.int64).reshape(-1, 2 + CONSTRAINT_PIECES + MAX_EMPHASIS),
        }
        return BatchEncoding({name: torch.from_numpy(ids) for name, ids in inputs.items()})

    def _constraint_ids(self, constraint: Constraint) -> list[int]:
        if constraint.is_label:
            return [self.deprel_ids.get(constraint.text, UNKNOWN_ID), *[PAD_ID] * (CONSTRAINT_PIECES + MAX_EMPHASIS)]
        pieces = [*self.spell(constraint.text), *[PAD_ID] * CONSTRAINT_PIECES][:CONSTRAINT_PIECES]
        tags = [self.tag_ids.get(constraint.upos or "", PAD_ID)] * constraint.emphasis
        return [PAD_ID, *pieces, *tags, *[PAD_ID] * (MAX_EMPHASIS - len(tags))]


def vocabularies(sentences: Iterable[Sentence], binary: bool) -> tuple[list[str], list[list[Side]]]:
    """Return the labels and the sides of a treebank. Any one label may stand on either side, so any can be required."""
    nodes = (node for sentence in sentences for node in to_plan(lift(sentence), binary).nodes())
    seen = {
        (side, tuple(child.label for child in children))
        for n in nodes
        for side, children in enumerate((n.left, n.right))
    }
    names = sorted({label.name for _, side in seen for label in side})
    basic: set[Side] = {(), *((Label(name),) for name in names)}
    left, right = (basic | {side for is_right, side in seen if is_right == wanted} for wanted in (0, 1))
    return [ROOT, SUBWORD, *names], [sorted(left), sorted(right | {GOES_ON})]


def with_pieces(backend: Tokenizer, pieces: Iterable[str]) -> Tokenizer:
    """Add pieces after the known ones. A word that is a piece is never split."""
    settings = json.loads(backend.to_str())
    model = settings["model"]
    for piece in pieces:
        model["vocab"].setdefault(piece, len(model["vocab"]))
    if model["type"] == "BPE":
        model["ignore_merges"] = True
    return Tokenizer.from_str(json.dumps(settings))


@lru_cache(maxsize=1 << 16)
def _spell(backend: Tokenizer, form: str, folds_case: bool) -> list[int]:
    """The bare model knows no special tokens, so a word that looks like one stays a word."""
    form = without_surrogates(form)
    if folds_case and form.islower():
        form = next((known for known in (form, form.capitalize(), form.upper()) if backend.token_to_id(known)), form)
    return [token.id or UNKNOWN_ID for token in backend.model.tokenize(form)] or [UNKNOWN_ID]
