"""The text that the shipped `tree-generation` checkpoint learns from, parsed once and kept."""

import hashlib
import random
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from datasets import Dataset
from wordfreq import top_n_list

from latticework.io.files import read_lines
from latticework.structures.tree.parser import parse_text
from latticework.structures.tree.treebank import parse_conllu, to_conllu
from latticework.structures.tree.trees import Sentence
from scripts.common.corpus_folder import corpus_folder

PARSED = Path("runs/trees")
WRITTEN = Path(__file__).with_name("model_written.txt.gz")
PLAIN = re.compile(r"""[A-Z][A-Za-z0-9 ,;:%'$-]*[.?!]""")  # one sentence, without quotations
TOM = re.compile(r"\bTom\b")
NAMES = ["Tom", "John", "David", "Ken", "Peter", "Bob", "Jack", "Paul", "Mike", "Sam"]
MAX_WORDS = 20
COVERED_WORDS = 10_000
COMMON = 15  # the count from which a word is not rare
GIVEN = 0.93  # the chance that a rare word is a keyword
VALIDATION_LINES = 1000
DEV_SIZE = 150  # sentences, of Tatoeba and of the model-written ones each


def lines(name: str) -> list[str]:
    return read_lines(corpus_folder("trees") / f"{name}.txt.gz")


@cache
def commonest_words() -> list[str]:
    words: list[str] = top_n_list("en", COVERED_WORDS)
    return words


def parsed(texts: Iterable[str]) -> list[Sentence]:
    """Parse the plain ones among these sentences, unless an earlier run has."""
    plain = [text for text in texts if PLAIN.fullmatch(text)]
    digest = hashlib.sha256("\n".join(plain).encode()).hexdigest()
    path = PARSED / f"{digest[:16]}.conllu"
    if not path.exists():
        trees = "".join(map(to_conllu, parse_text(enumerate(plain, start=1), path)))
        PARSED.mkdir(parents=True, exist_ok=True)
        path.write_text(trees, encoding="utf-8")
    return [sentence for sentence in parse_conllu(read_lines(path)) if len(sentence) <= MAX_WORDS]


def tatoeba(texts: Iterable[str]) -> list[Sentence]:
    """Parse lines of Tatoeba. Of those with Tom, two thirds go, and most of the rest get another name."""
    draw, kept = random.Random(0), []
    for text in texts:
        if not TOM.search(text) or draw.random() < 1 / 3:
            name = draw.choice([name for name in NAMES if name == "Tom" or name not in text])
            kept.append(TOM.sub(name, text))
    return parsed(kept)


def validation_sentences() -> list[Sentence]:
    return tatoeba(lines("simple/tatoeba.valid")[:VALIDATION_LINES])


@dataclass
class Corpus:
    everyday: list[Sentence]  # Tatoeba's, which are what the model writes when it is given nothing
    written: list[Sentence]  # by a language model, around the words that those lack
    dev: list[Sentence]

    @classmethod
    def read(cls, tatoeba_lines: int | None = None) -> Self:
        written = parsed(read_lines(WRITTEN))
        random.Random(0).shuffle(written)
        dev = [*validation_sentences()[:DEV_SIZE], *written[:DEV_SIZE]]
        return cls(tatoeba(lines("simple/tatoeba.train")[:tatoeba_lines]), written[DEV_SIZE:], dev)

    def __post_init__(self) -> None:
        self.sentences = [*self.everyday, *self.written]
        self.counts = Counter(word.form for sentence in self.sentences for word in sentence)

    def examples(self, repeats: int) -> Dataset:
        """Return an epoch, which has the model-written sentences `repeats` times.

        A word that is seen too seldom to be used well is mostly given as a keyword. So the model learns to build a
        sentence around any word, and keeps to those that it knows when the choice is its own.
        """
        draw, examples = random.Random(0), []
        for sentences, times, needs_keyword in ((self.everyday, 1, 0), (self.written, repeats, 1)):
            for sentence in sentences:
                rarest = sorted((word.form for word in sentence), key=self.counts.__getitem__)
                rare = [form for form in rarest if self.counts[form] < COMMON] or rarest[:needs_keyword]
                conllu = to_conllu(sentence)
                for _ in range(times):
                    examples.append({"conllu": conllu, "keywords": [form for form in rare if draw.random() < GIVEN]})
        return Dataset.from_list(examples)
