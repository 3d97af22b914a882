"""Reads treebanks, and parses raw text, as `{"conllu"}`: one sentence an example."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from datasets import Dataset

from latticework.configuration.trees import MAX_WORDS, ROOT, Sentence, Word
from latticework.tokenization.files import StrPath, read_lines
from latticework.tokenization.treebank import parse_conllu, to_conllu

CONLLU_LINE = re.compile(r"1(?:-\d+)?(?:(?:\t[^\t]*){5}|(?: +\S+){5} +(?:\d+|_)(?: +\S+){3}$)")
PARSER = "en_core_web_sm"


def read_trees(path: StrPath, parser: str = PARSER) -> Dataset:
    """Read CoNLL-U, or raw text with a sentence a line; the content tells which."""
    lines = read_lines(path)
    first = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    is_conllu = ".conll" in str(path).lower() or bool(CONLLU_LINE.match(first))
    try:
        examples = [
            to_conllu(sentence) for sentence in (parse_conllu(lines) if is_conllu else parse_text(lines, parser))
        ]
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from error
    if not examples:
        raise ValueError(f"{path} holds no sentences.")
    return Dataset.from_dict({"conllu": examples})


def sentences_of(data: Dataset) -> list[Sentence]:
    return [sentence for text in data.to_dict()["conllu"] for sentence in parse_conllu(text.split("\n"))]


def parse_text(lines: Iterable[str], parser: str = PARSER) -> Iterator[Sentence]:
    try:
        import spacy

        nlp = spacy.load(parser, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise ImportError(
            f'Raw text needs spaCy and its model: pip install "latticework[parse]"; spacy download {parser}'
        ) from error

    def one_sentence(number: int, line: str) -> Any:
        document = nlp.make_doc(" ".join(line.split()))
        if len(document) > MAX_WORDS:
            raise ValueError(f"line {number}: it has {len(document)} words, and the limit is {MAX_WORDS}.")
        for token in document:
            token.is_sent_start = token.i == 0
        return document

    for document in nlp.pipe(one_sentence(number, line) for number, line in enumerate(lines, start=1) if line.strip()):
        words = [Word(t.text, t.pos_ or "X", t.head.i + 1, t.dep_, bool(t.whitespace_)) for t in document]
        words[-1] = words[-1]._replace(space_after=True)
        yield [word._replace(head=0, deprel=ROOT) if word.head == n else word for n, word in enumerate(words, start=1)]
