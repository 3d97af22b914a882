"""Builds the re-ranker's general graph from WordNet's database files, as Debian's `wordnet-base` installs them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from latticework import KnowledgeGraph
from latticework.training.transe import prune, train_transe

FOLDER = Path("/usr/share/wordnet")
PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
POINTERS = {
    "@": "is_a",
    "@i": "instance_of",
    "#p": "part_of",
    "+": "derived_from",
    "\\": "pertains_to",
    "!": "antonym_of",
}
KEPT = 6  # triples per head


class Synset(NamedTuple):
    words: list[str]
    pointers: list[list[str]]  # symbol, offset, part of speech, and the source's and target's word as hex digits
    gloss: str
    examples: list[str]


def read_synsets(folder: Path) -> dict[tuple[str, str], Synset]:
    if not (folder / "data.noun").is_file():
        raise SystemExit(f"There is no WordNet in {folder}. Install it: apt-get install wordnet-base")
    synsets = {}
    for part in dict.fromkeys(PARTS_OF_SPEECH.values()):
        for line in _entries(folder / f"data.{part}"):
            fields, _, gloss = line.partition(" | ")
            offset, _, _, count, *rest = fields.split()
            size = 2 * int(count, 16)
            words = [word.partition("(")[0].replace("_", " ") for word in rest[:size:2]]
            pointers = [rest[start : start + 4] for start in range(size + 1, size + 1 + 4 * int(rest[size]), 4)]
            examples = re.findall('"([^"]+)"', gloss)
            synsets[part, offset] = Synset(words, pointers, gloss.partition(";")[0].strip(), examples)
    return synsets


def build_graph(folder: Path = FOLDER) -> KnowledgeGraph:
    graph = KnowledgeGraph(list(dict.fromkeys(_triples(folder))))
    return prune(graph, train_transe(graph, width=32, epochs=8), KEPT)


def senses_of_words(folder: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each word with a part of speech and the offsets of its synsets, commonest first."""
    for part in dict.fromkeys(PARTS_OF_SPEECH.values()):
        for line in _entries(folder / f"index.{part}"):
            lemma, _, senses, *rest = line.split()
            yield lemma.replace("_", " "), part, rest[-int(senses) :]


def _triples(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the facts of each word's commonest sense in each part of speech. Rarer senses are mostly noise."""
    synsets = read_synsets(folder)
    for lemma, part, offsets in senses_of_words(folder):
        synset = synsets[part, offsets[0]]
        place = [word.lower() for word in synset.words].index(lemma)
        word = synset.words[place]
        if place:
            yield word, "synonym_of", synset.words[0]
        for symbol, offset, target_part, ends in synset.pointers:
            source, target = max(int(ends[:2], 16) - 1, 0), max(int(ends[2:], 16) - 1, 0)
            if symbol in POINTERS and source == place:
                other = synsets[PARTS_OF_SPEECH[target_part], offset].words[target]
                if other.lower() != word.lower():
                    yield word, POINTERS[symbol], other


def _entries(path: Path) -> Iterator[str]:
    """Skip the licence, whose lines are indented."""
    return (line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith(" "))
