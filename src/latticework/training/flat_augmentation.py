"""Varies NER sentences as they are drawn: other names, other spacing, and a lexicon such as a user might pass."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from latticework.corpora.ner import Sentence, to_example, to_sentence
from latticework.structures.lexicon.lexicon import Lexicon
from latticework.text.characters import fold_width
from latticework.text.tags import Entity
from latticework.tokenization.flat import FlatTokenizer

PUNCTUATION = re.compile("[，、。：；]")
NOUN = "n"  # the built-in lexicon's type of a common noun
COMMON_WORDS = 5000
MAX_GROWTH = 5  # characters that a swap may add: the whole batch is padded to its longest sentence


@dataclass(frozen=True)
class Rates:
    """How often each change is made."""

    swap: float = 0.25  # of names: replaced by another of the same label
    blend: float = 0.3  # of those: the other is made of two names, so that no lexicon has it
    respace: float = 0.08  # of sentences: punctuation becomes spaces, or goes
    latin: float = 0.02  # of sentences: gain a Latin word that is no name, such as CEO
    lexicon: float = 0.25  # of sentences: given a user's lexicon; the rest apply to these alone
    disguise: float = 0.15  # of names: replaced by any words at all, which only their entry marks as a name
    split: float = 0.35  # of names that begin with another: made two entities, because the second is an entry
    nested: float = 0.25  # of known names that match but are no entity here: listed all the same
    decoy: float = 0.2  # of sentences: an ordinary word is listed as a name
    untyped: float = 0.2  # of lexicons: without types, and with more ordinary words
    term: float = 0.3  # of stretches between names, under an untyped lexicon: gain a listed term that is no name


class Piece(NamedTuple):
    text: str
    label: str | None = None
    listed: bool = False  # it is in the user's lexicon for certain


class Augmenter:
    """A `datasets` transform. It draws from the global `random`, whose state `Trainer` seeds, saves and restores.

    Args:
        extra_names: More names to swap in, by label, beside those of `sentences`.
    """

    def __init__(
        self,
        sentences: Iterable[Sentence],
        tokenizer: FlatTokenizer,
        rates: Rates,
        extra_names: Mapping[str, Sequence[str]],
    ) -> None:
        self.tokenizer, self.rates = tokenizer, rates
        counts = Counter((text[start:end], label) for text, entities in sentences for start, end, label in entities)
        counts = Counter({entry: count for entry, count in counts.items() if fold_width(entry[0]).strip()})
        self.known = Lexicon(entry for entry, _ in reversed(counts.most_common()))  # a name's commonest label wins
        types = tokenizer.dictionary.types
        self.words = [word for word in types if len(word) <= 3] or list(self.known)
        self.common_words = [bigram for bigram in tokenizer.bigram_ids if bigram in types][:COMMON_WORDS] or self.words
        self.terms = [word for word in types if types[word] == NOUN and 3 <= len(word) <= 6]
        self.latin_words = [word for word in types if word.isascii() and word.islower()]
        self.names: dict[str, list[str]] = defaultdict(list)
        self.names_by_length: dict[tuple[str, int], list[str]] = defaultdict(list)
        for name, label in [*counts, *((name, label) for label, names in extra_names.items() for name in names)]:
            if len(name) > 1:
                self.names[label].append(name)
                self.names_by_length[label, len(name)].append(name)

    def __call__(self, batch: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        examples = [
            self.vary(to_sentence({"text": text, "entities": entities}))
            for text, entities in zip(batch["text"], batch["entities"], strict=True)
        ]
        return {key: [example[key] for example in examples] for key in ("text", "entities", "lexicon")}

    def vary(self, sentence: Sentence) -> dict[str, Any]:
        pieces = [self._swap(piece) for piece in _to_pieces(sentence)]
        if self.latin_words and _chance(self.rates.latin):
            word = random.choice(self.latin_words)
            pieces.insert(random.randrange(len(pieces)), Piece(f" {random.choice([word, word[:3].upper()])} "))
        if _chance(self.rates.respace):
            pieces = _respace(pieces)
        if not _chance(self.rates.lexicon):
            return to_example(_from_pieces(pieces)) | {"lexicon": {}}
        untyped = _chance(self.rates.untyped)
        change = self._insert_term if untyped else self._depend_on_entry
        pieces = [changed for piece in pieces for changed in change(piece)]
        return to_example(_from_pieces(pieces)) | {"lexicon": self._lexicon(pieces, untyped)}

    def _swap(self, piece: Piece) -> Piece:
        if piece.label is None or len(piece.text) < 2 or not _chance(self.rates.swap):
            return piece  # a single character is mostly an abbreviation, as in 中美关系, where no other name fits
        name = random.choice(self.names[piece.label] or [piece.text])
        if name.isascii():
            return Piece(name, piece.label)
        if len(name) > len(piece.text) + MAX_GROWTH:
            return piece
        if _chance(self.rates.blend):
            other = random.choice(self.names_by_length[piece.label, len(name)] or [name])
            cut = random.randrange(1, len(name))
            name = name if other.isascii() else name[:cut] + other[cut:]
        return Piece(name, piece.label)

    def _depend_on_entry(self, piece: Piece) -> Iterator[Piece]:
        """Change a name so that it cannot be tagged without its entry. A model soon knows the others by heart."""
        if piece.label is None or len(piece.text) < 2:
            yield piece
        elif _chance(self.rates.disguise):
            words = random.choices(random.choice([self.words, self.common_words]), k=random.choice([1, 1, 2]))
            yield Piece("".join(words), piece.label, listed=True)
        elif _chance(self.rates.split) and (first := self._leading_name(piece)):
            yield first
            yield Piece(piece.text[len(first.text) :], piece.label, listed=True)
        else:
            yield piece

    def _insert_term(self, piece: Piece) -> Iterator[Piece]:
        """Replace a noun by a rare one from a list of terms: a word can be new and listed, and still be no name."""
        words = [] if piece.label else self.tokenizer.find_words(piece.text)
        nouns = [word for word in words if word.type == NOUN]
        if not (nouns and self.terms and _chance(self.rates.term)):
            yield piece
            return
        noun = random.choice(nouns)
        yield Piece(piece.text[: noun.start])
        yield Piece(random.choice(self.terms), listed=True)
        yield Piece(piece.text[noun.end :])

    def _leading_name(self, piece: Piece) -> Piece | None:
        """Find a name of another label that opens this one and leaves a full name: 重庆 in 重庆人和药店."""
        for length in range(len(piece.text) - 4, 1, -1):
            label = self.known.get(piece.text[:length])
            if label not in (None, piece.label):
                return Piece(piece.text[:length], label)
        return None

    def _lexicon(self, pieces: list[Piece], untyped: bool) -> dict[str, str | None]:
        """List some of the sentence's names, and some words that match but are not entities here."""
        text = "".join(piece.text for piece in pieces)
        names = {piece.text for piece in pieces if piece.label}
        coverage = random.uniform(0.3, 1.0)

        entries: dict[str, str | None] = {}
        ordinary = [text[word.start : word.end] for word in self.tokenizer.find_words(text)]
        for _ in range(random.randint(0, 3) if untyped else _chance(self.rates.decoy)):
            if ordinary and (word := random.choice(ordinary)) not in names:
                entries[word] = random.choice(self.tokenizer.entity_types)
        for (start, end), label in self.tokenizer.find_entries(text, self.known).items():
            if text[start:end] not in names and _chance(coverage * self.rates.nested):
                entries[text[start:end]] = label
        entries |= {piece.text: piece.label for piece in pieces if piece.listed or (piece.label and _chance(coverage))}
        return {word: None if untyped else label for word, label in entries.items() if fold_width(word).strip()}


def _chance(probability: float) -> bool:
    return random.random() < probability


def _respace(pieces: list[Piece]) -> list[Piece]:
    """Write the sentence as headlines and chats do: with spaces for punctuation, spaces around names, or neither."""
    pattern, gap = random.choice([(PUNCTUATION, " "), (PUNCTUATION, ""), (re.compile("^|$"), " ")])
    respaced = [piece if piece.label else Piece(pattern.sub(gap, piece.text)) for piece in pieces]
    return respaced if any(piece.text for piece in respaced) else pieces


def _to_pieces(sentence: Sentence) -> Iterator[Piece]:
    text, entities = sentence
    position = 0
    for start, end, label in entities:
        yield Piece(text[position:start])
        yield Piece(text[start:end], label)
        position = end
    yield Piece(text[position:])


def _from_pieces(pieces: Iterable[Piece]) -> Sentence:
    text, entities = "", []
    for piece in pieces:
        if piece.label:
            entities.append(Entity(len(text), len(text) + len(piece.text), piece.label))
        text += piece.text
    return text, entities
