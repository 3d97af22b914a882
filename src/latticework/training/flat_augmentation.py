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
from latticework.text.tags import ANY_TYPE, Entity
from latticework.tokenization.flat import FlatTokenizer

PUNCTUATION = re.compile("[，、。：；]")
NOUN = "n"  # the built-in lexicon's type of a common noun
CONTENT_WORDS = ("n", "vn", "j", "l", "PER", "LOC", "ORG", "PRODUCT", "WORK")  # types that a user's term may have
COMMON_WORDS = 5000
ENDING_SHARE = 0.004  # a character that ends this share of a label's names tells their kind, as 路 or 院 does
NICKNAME_MARKS = "小老阿"
MAX_GROWTH = 5  # characters that a swap may add: the whole batch is padded to its longest sentence


@dataclass(frozen=True)
class Rates:
    """How often each change is made."""

    swap: float = 0.25  # of names: replaced by another of the same label
    alike: float = 0.7  # of those: the other has the same shape, as a road for a road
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
    plain: float = 0.3  # of those terms: the noun that stood there, as a user may list an everyday one
    foreign: float = 0.3  # of typed lexicons: with types that the model has not learnt, if it takes such hints
    part: float = 0.25  # of long names, under such a lexicon: a word inside is listed, and the name stays whole


class Piece(NamedTuple):
    text: str
    label: str | None = None
    listed: bool = False  # it is in the user's lexicon for certain


class NamePool:
    """The names that may be swapped in, by label and by shape."""

    def __init__(self, names: Sequence[tuple[str, str]]) -> None:
        totals = Counter(label for _, label in names)
        endings = Counter((name[-1], label) for name, label in names)
        self.endings = {key for key, count in endings.items() if count > max(5, ENDING_SHARE * totals[key[1]])}
        self.by_label: dict[str, list[str]] = defaultdict(list)
        self.by_shape: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, label in names:
            self.by_shape[label, self._shape(name, label)].append(name)
            if len(name) > 1:
                self.by_label[label].append(name)

    def any(self, name: str, label: str) -> str:
        return random.choice(self.by_label[label] or [name])

    def alike(self, name: str, label: str) -> str:
        return random.choice(self.by_shape[label, self._shape(name, label)] or [name])

    def _shape(self, name: str, label: str) -> str:
        if name.isascii():
            return "Latin"
        if len(name) == 1:
            return "single"
        if label == "PER":
            return name[0] if name[0] in NICKNAME_MARKS else "long" if len(name) > 3 else "short"
        return name[-1] if (name[-1], label) in self.endings else "plain"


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
        commonest_labels = {fold_width(name).strip(): label for (name, label), _ in reversed(counts.most_common())}
        self.known = Lexicon(commonest_labels)
        types = tokenizer.dictionary.types
        self.words = [word for word in types if len(word) <= 3] or list(self.known)
        self.common_words = [bigram for bigram in tokenizer.bigram_ids if bigram in types][:COMMON_WORDS] or self.words
        self.terms = [word for word in types if types[word] == NOUN and 3 <= len(word) <= 6]
        self.latin_words = [word for word in types if word.isascii() and word.islower()]
        self.names = NamePool([*counts, *((name, label) for label, names in extra_names.items() for name in names)])

    def __call__(self, batch: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        examples = [
            self.vary(to_sentence({"text": text, "entities": entities}))
            for text, entities in zip(batch["text"], batch["entities"], strict=True)
        ]
        return {**batch} | {key: [example[key] for example in examples] for key in ("text", "entities", "lexicon")}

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
        if not untyped and self.tokenizer.open_hints and _chance(self.rates.foreign):
            return self._with_foreign_hints(pieces)
        change = self._insert_term if untyped else self._depend_on_entry
        pieces = [changed for piece in pieces for changed in change(piece)]
        return to_example(_from_pieces(pieces)) | {"lexicon": self._lexicon(pieces, untyped)}

    def _swap(self, piece: Piece) -> Piece:
        if piece.label is None or not _chance(self.rates.swap):
            return piece
        if len(piece.text) == 1:  # a surname; or an abbreviation, as in 中美关系, where no other name fits
            return Piece(self.names.alike(piece.text, "PER"), "PER") if piece.label == "PER" else piece
        draw = self.names.alike if _chance(self.rates.alike) else self.names.any
        name = draw(piece.text, piece.label)
        if name.isascii():
            return Piece(name, piece.label)
        if len(name) > len(piece.text) + MAX_GROWTH:
            return piece
        if _chance(self.rates.blend):
            other = self.names.alike(name, piece.label)
            cut = random.randrange(1, min(len(name), len(other)))
            name = name[:cut] + other[cut:]
        return Piece(name, piece.label)

    def _with_foreign_hints(self, pieces: list[Piece]) -> dict[str, Any]:
        """List names and terms under a type of the user's own, and with them words that match but are not meant."""
        pieces = [changed for piece in pieces for changed in self._insert_term(piece)]
        pieces = [self._disguise(piece) if piece.label and _chance(self.rates.disguise) else piece for piece in pieces]
        labels = [piece.label for piece in pieces if piece.label]
        listed_label = random.choice(labels) if labels else ANY_TYPE
        meant = {piece.text for piece in pieces if piece.listed or piece.label == listed_label}

        stray = set()
        for piece in pieces:
            is_part = piece.label is not None and len(piece.text) > 3
            if _chance(self.rates.part if is_part else self.rates.decoy):
                words = self.tokenizer.find_words(piece.text)
                words = [word for word in words if is_part or not (word.type or NOUN).startswith(CONTENT_WORDS)]
                stray |= {piece.text[word.start : word.end] for word in random.sample(words, min(1, len(words)))}
        stray -= {piece.text for piece in pieces}

        lexicon = {word: ANY_TYPE for word in sorted(meant | stray) if fold_width(word).strip()}
        text, entities = _from_pieces(Piece(piece.text, ANY_TYPE) if piece.text in meant else piece for piece in pieces)
        matches = Lexicon(lexicon).find(fold_width(text))  # a name does not match where it touches a Latin word
        entities = [entity for entity in entities if entity.label != ANY_TYPE or (entity.start, entity.end) in matches]
        return to_example((text, entities)) | {"lexicon": lexicon}

    def _disguise(self, piece: Piece) -> Piece:
        words = random.choices(random.choice([self.words, self.common_words]), k=random.choice([1, 1, 2]))
        return Piece("".join(words), piece.label, listed=True)

    def _depend_on_entry(self, piece: Piece) -> Iterator[Piece]:
        """Change a name so that it cannot be tagged without its entry. A model soon knows the others by heart."""
        if piece.label is None or len(piece.text) < 2:
            yield piece
        elif _chance(self.rates.disguise):
            yield self._disguise(piece)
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
        yield Piece(
            piece.text[noun.start : noun.end] if _chance(self.rates.plain) else random.choice(self.terms), listed=True
        )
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
        for (start, end), senses in self.known.find(fold_width(text)).items():
            if text[start:end] not in names and _chance(coverage * self.rates.nested):
                entries[text[start:end]] = senses[-1].type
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
