"""The labelled sentences of the recipe, each with what its corpus says of the text that it leaves unmarked."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from latticework import Lexicon
from latticework.corpora.ner import Sentence, read_ner, sentences_of
from latticework.io.files import read_lines
from latticework.text.characters import fold_width
from latticework.text.spans import Span, longest_first
from latticework.text.tags import ANY_TYPE, Entity
from latticework.training.flat import cut_to_size
from latticework.training.run import hold_out
from scripts.common.corpus_folder import corpus_folder

DATA = Path(__file__).with_name("data")
LABELS = ("LOC", "ORG", "PER", "PRODUCT", "WORK")
ON_REQUEST = ("PRODUCT", "WORK")
CONVENTIONS = ("default", "gsd", "cluener", "cmner", "aishell")
SHORT, LONG = 10, 64  # characters
STOP = re.compile("[，。；！？,!?]")
MARKED = re.compile(r"\[([^\[\]|]+)\|([LOPRW])\]")
INITIALS = {"L": "LOC", "O": "ORG", "P": "PER", "R": "PRODUCT", "W": "WORK"}

CLUENER_LABELS = {
    "name": "PER",
    **dict.fromkeys(["company", "government", "organization"], "ORG"),
    **dict.fromkeys(["address", "scene"], "LOC"),
    **dict.fromkeys(["book", "movie", "game"], "WORK"),
}
ADDRESS_LEVELS = dict.fromkeys(["prov", "city", "district", "town", "community", "road", "subroad", "devzone"], "LOC")
LEFT_OUT_TYPE = "music"  # hints are measured on it, so no sentence that has it is trained on


class Example(NamedTuple):
    text: str
    entities: list[Entity]
    convention: str = "default"
    unmarked: tuple[str, ...] = ()  # the labels that its unmarked text may have
    hints: tuple[str, ...] = ()  # a lexicon of its own, whose types the model does not learn


class Split(NamedTuple):
    train: list[Sentence]
    held_out: list[Sentence]


@cache
def read(name: str) -> list[Sentence]:
    return sentences_of(read_ner(corpus_folder("ner") / name))


def listed(name: str) -> list[tuple[str, str]]:
    rows = (line.split("\t") for line in read_lines(corpus_folder("ner") / f"names/{name}.tsv.gz") if line)
    return [(word, label) for word, label in rows]


@cache
def real() -> Split:
    train, held_out = hold_out(read_ner(corpus_folder("ner") / "modern/real.train.jsonl.gz"), limit=500)
    return Split(sentences_of(train), sentences_of(held_out))


@cache
def work() -> Split:
    train, held_out = hold_out(read_ner(DATA / "work.train.jsonl.gz"), share=0.2, limit=200)
    return Split(sentences_of(train), sentences_of(held_out))


@cache
def msra() -> Split:
    train, held_out = hold_out(read_ner(corpus_folder("ner") / "msra/train.char.bio.gz"), limit=1500, blocks=30)
    return Split(sentences_of(train), sentences_of(held_out))


def gsd(split: str) -> list[Sentence]:
    return read(f"uner_gsd/zh_gsdsimp-ud-{split}.iob2.gz") + read(f"uner_gsd/zh_gsd-ud-{split}.iob2.gz")


def gsd_train() -> list[Sentence]:
    """One script is enough, as the model reads both alike. In the other, some sentences have shifted labels."""
    return read("uner_gsd/zh_gsd-ud-train.iob2.gz")


def written(name: str) -> list[Sentence]:
    """Read model-written sentences, in which an entity stands as `[name|initial]`."""
    sentences = []
    for line in filter(None, read_lines(DATA / name)):
        text, *rest = MARKED.split(line)
        entities = []
        for word, initial, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            entities.append(Entity(len(text), len(text) + len(word), INITIALS[initial]))
            text += word + following
        sentences.append((text, entities))
    return sentences


def examples(
    sentences: Iterable[Sentence], convention: str = "default", unmarked: tuple[str, ...] = ()
) -> list[Example]:
    return [Example(*piece, convention, unmarked) for sentence in sentences for piece in _pieces(sentence)]


def _pieces(sentence: Sentence) -> Iterator[Sentence]:
    """Cut a long text after its last stop that comes early enough, as attention costs the square of the length."""
    text, entities = sentence
    while len(text) > LONG:
        stops = [stop.end() for stop in STOP.finditer(text, SHORT, min(LONG, len(text) - SHORT))]
        stops = [stop for stop in stops if not any(start < stop < end for start, end, _ in entities)]
        if not stops:
            break
        cut = stops[-1]
        yield text[:cut], [entity for entity in entities if entity.end <= cut]
        text = text[cut:]
        entities = [Entity(start - cut, end - cut, label) for start, end, label in entities if start >= cut]
    yield from cut_to_size((text, entities))


def other_corpora() -> list[Example]:
    """Sentences with people, places and organisations, by other conventions than the default or marked only in part."""
    posts = read("cmner/train.char.bio.gz") + read("cmner/dev.char.bio.gz")
    usual = {label: label for label in LABELS}
    return [
        *examples(relabelled(read("cluener/train.json.gz"), CLUENER_LABELS), "cluener", ("PRODUCT",)),
        *examples(relabelled(posts, usual), "cmner", ON_REQUEST),
        *examples(read("aishell_ner/dev.bio.txt.gz")[::2], "aishell", ON_REQUEST),
        *examples(relabelled(read("address/train.char.bio.gz")[::2], ADDRESS_LEVELS), unmarked=("LOC", "ORG", "PER")),
    ]


def relabelled(sentences: Iterable[Sentence], labels: Mapping[str, str]) -> list[Sentence]:
    """Rename these labels and drop the others."""
    renamed = []
    for text, entities in sentences:
        spans = [Span(start, end, labels[label], 1.0) for start, end, label in entities if label in labels]
        spans = [_without_brackets(text, span) for span in spans]
        renamed.append((text, [Entity(*span[:3]) for span in longest_first(spans, len(text))]))
    return renamed


def _without_brackets(text: str, span: Span) -> Span:
    is_bracketed = text[span.start] == "《" and text[span.end - 1] == "》" and span.end - span.start > 2
    return span._replace(start=span.start + 1, end=span.end - 1) if is_bracketed else span


def titles() -> Split:
    """Forum posts with titles. Those that name a song are held out."""
    posts = read("video_music_book/train.char.bio.gz")
    has_song = [any(entity.label == LEFT_OUT_TYPE for entity in entities) for _, entities in posts]
    return Split(
        train=[post for post, held_out in zip(posts, has_song, strict=True) if not held_out],
        held_out=[post for post, held_out in zip(posts, has_song, strict=True) if held_out],
    )


def names_of(sentences: Iterable[Sentence]) -> dict[str, str]:
    """Map each distinct name to its commonest label."""
    counts = Counter(
        (fold_width(text[start:end]).strip(), label) for text, entities in sentences for start, end, label in entities
    )
    return {name: label for (name, label), _ in reversed(counts.most_common()) if name}


def hinted_corpora(seed: int) -> list[Example]:
    """Sentences of corpora with other types. Each seed draws other sentences and other lexicons."""
    draw = random.Random(seed)
    known_titles = [word for word, label in listed("wikipedia_qualified") if label == "WORK"]
    medical = relabelled(read("cmeee/train.json.gz"), {label: label for label in ("dru", "dis", "pro", "equ", "mic")})
    news = relabelled(read("cluener/train.json.gz"), {label: label for label in ("position", "game", "movie", "book")})
    goods = relabelled(read("ecommerce/train.char.bio.gz"), {label: label for label in ("HPPX", "XH")})
    return [
        *_hinted(titles().train, 1.0, draw, known_titles),
        *_hinted(medical, 0.25, draw),
        *_hinted(news, 0.4, draw),
        *_hinted(goods, 0.4, draw),
    ]


def _hinted(sentences: list[Sentence], share: float, draw: random.Random, more: Iterable[str] = ()) -> list[Example]:
    """Take all names of a corpus for a user's lexicon. Where one matches but is not marked, it is not meant."""
    lexicon = Lexicon([*names_of(sentences), *more])
    hinted = []
    for text, entities, *_ in examples(draw.sample(sentences, int(share * len(sentences)))):
        folded = fold_width(text)
        matches = lexicon.find(folded)
        hints = {folded[start:end] for start, end in matches}
        meant = [Entity(start, end, ANY_TYPE) for start, end, _ in entities if (start, end) in matches]
        if hints:
            hinted.append(Example(text, meant, unmarked=LABELS, hints=tuple(sorted(hints))))
    return hinted
