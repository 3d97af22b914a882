"""Reads NER corpora as `{"text", "entities": [{"start", "end", "label"}]}`."""

from collections.abc import Iterable, Mapping
from typing import Any

from datasets import Dataset, Features, List, Value

from latticework.corpora.conll import read_columns
from latticework.corpora.ner_records import has_header, read_annotations
from latticework.corpora.records import is_json, read_records
from latticework.corpora.splits import is_dataset
from latticework.io.sheets import DataFrame, TableSource, read_content
from latticework.io.tables import lines_of
from latticework.text.tags import Entity

Sentence = tuple[str, list[Entity]]

ENTITY = {"start": Value("int64"), "end": Value("int64"), "label": Value("string")}
FEATURES = Features({"text": Value("string"), "entities": List(ENTITY)})


def read_ner(path: TableSource, encoding: str | None = None) -> Dataset:
    """Read a file of columns, or records in one of the forms that `ner_records` knows; the content tells which."""
    content = None if is_dataset(path) else read_content(path, encoding)
    if content is None or isinstance(path, DataFrame) or is_json(content) or has_header(lines := lines_of(content)):
        sentences = list(read_annotations(read_records(path, content, strip=False), path))  # offsets count spaces
    else:
        sentences = list(read_columns(lines, path))
    if not sentences:
        raise ValueError(f"{path} holds no sentences.")
    return to_dataset(sentences)


def to_dataset(sentences: Iterable[Sentence]) -> Dataset:
    return Dataset.from_list([to_example(sentence) for sentence in sentences], features=FEATURES)


def to_example(sentence: Sentence) -> dict[str, Any]:
    text, entities = sentence
    return {"text": text, "entities": [entity._asdict() for entity in entities]}


def to_sentence(example: Mapping[str, Any]) -> Sentence:
    return example["text"], [Entity(entity["start"], entity["end"], entity["label"]) for entity in example["entities"]]


def sentences_of(dataset: Dataset) -> list[Sentence]:
    return [to_sentence(example) for example in dataset.to_list()]
