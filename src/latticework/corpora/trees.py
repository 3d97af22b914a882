"""Reads treebanks, and parses raw text, as `{"conllu"}`: one sentence an example."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from datasets import Dataset

from latticework.corpora.records import RECORD_SUFFIXES, Record, as_list, read_records, text_of
from latticework.corpora.splits import is_dataset
from latticework.io.faults import checking, reject
from latticework.io.files import suffix_of
from latticework.io.sheets import TableSource, read_content
from latticework.io.tables import lines_of
from latticework.structures.tree.treebank import parse_conllu, to_conllu
from latticework.structures.tree.trees import MAX_WORDS, ROOT, Sentence, TreeWord

CONLLU_LINE = re.compile(r"1(?:-\d+)?(?:(?:\t[^\t]*){5}|(?: +\S+){5} +(?:\d+|_)(?: +\S+){3}$)")
PARSER = "en_core_web_sm"


def read_trees(path: TableSource, parser: str = PARSER, encoding: str | None = None) -> Dataset:
    """Read CoNLL-U, raw text with a sentence a line, or records of either; the content tells which."""
    content = None if is_dataset(path) else read_content(path, encoding)
    lines = [] if content is None else lines_of(content)
    is_conllu = CONLLU_LINE.match(next((line for line in lines if line.strip() and line[0] != "#"), ""))
    if not is_conllu and (not isinstance(content, str) or suffix_of(path) in RECORD_SUFFIXES):
        sentences = _from_records(read_records(path, content), path, parser)
    elif is_conllu or ".conll" in str(path).lower():
        sentences = parse_conllu(lines, path)
    else:
        sentences = parse_text(enumerate(lines, start=1), path, parser)
    if not (examples := list(map(to_conllu, sentences))):
        raise ValueError(f"{path} holds no sentences.")
    return Dataset.from_dict({"conllu": examples})


def sentences_of(data: Dataset) -> list[Sentence]:
    return [sentence for text in data.to_dict()["conllu"] for sentence in parse_conllu(text.split("\n"))]


def parse_text(texts: Iterable[tuple[int | str, str]], path: object, parser: str = PARSER) -> Iterator[Sentence]:
    """Parse each text, which comes with its place in the file, as one sentence."""
    try:
        import spacy

        nlp = spacy.load(parser, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise ImportError(
            f'Raw text needs spaCy and its model: pip install "latticework[parse]"; spacy download {parser}'
        ) from error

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


def _from_records(records: Iterable[tuple[str, Record]], path: object, parser: str) -> Iterator[Sentence]:
    texts = []
    for place, record in records:
        with checking(path, place):
            if {"tokens", "head", "deprel"} <= record.keys():  # as the Hub's Universal Dependencies have it
                yield from parse_conllu(_lines_of(record))
            elif "conllu" in record:
                yield from parse_conllu(text_of(record, "conllu").split("\n"))
            else:
                texts.append((place, text_of(record, "text", "sentence")))
    yield from parse_text(texts, path, parser) if texts else ()


def _lines_of(record: Record) -> Iterator[str]:
    columns = [as_list(record.get(name, record["tokens"])) for name in ("tokens", "upos", "head", "deprel")]
    if len(set(map(len, columns))) > 1:
        raise ValueError('"tokens", "head", "deprel" and any "upos" must be lists of one length.')
    words = [word for word in zip(*columns, strict=True) if str(word[2]) not in ("None", "_")]  # no multiword tokens
    for number, (form, upos, head, deprel) in enumerate(words, start=1):
        yield f"{number}\t{form}\t_\t{upos if 'upos' in record else 'X'}\t_\t_\t{head}\t{deprel}\t_\t_"
