"""Reads treebanks, and parses raw text, as `{"conllu"}`: one sentence an example."""

from collections.abc import Iterable, Iterator

from datasets import Dataset

from latticework.corpora.records import RECORD_SUFFIXES, Record, as_list, read_records, text_of
from latticework.corpora.splits import is_dataset
from latticework.io.faults import checking
from latticework.io.files import suffix_of
from latticework.io.sheets import TableSource, read_content
from latticework.io.tables import lines_of
from latticework.structures.tree.parser import PARSER, parse_text
from latticework.structures.tree.treebank import looks_like_conllu, parse_conllu, to_conllu
from latticework.structures.tree.trees import Sentence


def read_trees(path: TableSource, parser: str = PARSER, encoding: str | None = None) -> Dataset:
    """Read CoNLL-U, raw text with a sentence a line, or records of either; the content tells which."""
    content = None if is_dataset(path) else read_content(path, encoding)
    lines = [] if content is None else lines_of(content)
    is_conllu = looks_like_conllu(lines)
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
