"""Gives plain sentences their trees, by spaCy."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from latticework.io.faults import reject
from latticework.structures.tree.trees import MAX_WORDS, ROOT, Sentence, TreeWord

PARSER = "en_core_web_sm"


@lru_cache(maxsize=2)
def load_parser(name: str) -> Any:
    try:
        import spacy

        return spacy.load(name, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise ImportError(
            f'Raw text needs spaCy and its model: pip install "latticework[parse]"; spacy download {name}'
        ) from error


def parse_text(texts: Iterable[tuple[int | str, str]], path: object, parser: str = PARSER) -> Iterator[Sentence]:
    """Parse each text, which comes with its place in the file, as one sentence."""
    nlp = load_parser(parser)

    def documents() -> Iterator[Any]:
        for place, text in texts:
            document = nlp.make_doc(" ".join(text.split()))
            if len(document) > MAX_WORDS:
                reject(path, place, f"it has {len(document)} words, and the limit is {MAX_WORDS}.")
            elif len(document):
                for token in document:
                    token.is_sent_start = token.i == 0
                yield document

    for document in nlp.pipe(documents()):
        words = [TreeWord(t.text, t.pos_ or "X", t.head.i + 1, t.dep_, bool(t.whitespace_)) for t in document]
        words[-1] = words[-1]._replace(space_after=True)
        yield [word._replace(head=0, deprel=ROOT) if word.head == n else word for n, word in enumerate(words, start=1)]
