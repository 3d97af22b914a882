"""Reads NER corpora as `{"text", "entities": [{"start", "end", "label"}]}`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from datasets import Dataset, Features, List, Value

from latticework.configuration.tags import Entity
from latticework.corpora.conll import read_columns
from latticework.tokenization.files import StrPath, read_lines

Sentence = tuple[str, list[Entity]]

ENTITY = {"start": Value("int64"), "end": Value("int64"), "label": Value("string")}
FEATURES = Features({"text": Value("string"), "entities": List(ENTITY)})


def read_ner(path: StrPath) -> Dataset:
    """Read a file of columns or of JSON Lines; its content tells which."""
    lines = read_lines(path)
    first = next((line for line in lines if line.strip()), "")
    is_json = first.lstrip().startswith("{") and '"' in first
    try:
        sentences = list(_read_json_lines(lines) if is_json else read_columns(lines))
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from error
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


def _read_json_lines(lines: list[str]) -> Iterator[Sentence]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            yield _read_record(json.loads(line))
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: not a whole JSON object ({error.msg}).") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"line {number}: {error}") from error


def _read_record(record: object) -> Sentence:
    match record:
        case {"text": str(text), "entities": list(entities)}:
            return text, sorted({_read_entity(entity, text) for entity in entities})
        case {"text": str(text), "label": dict(labels)}:
            return text, sorted({_read_entity(entity, text) for entity in _cluener_entities(labels)})
    raise ValueError('expected {"text": ..., "entities": [{"start": ..., "end": ..., "label": ...}]}.')


def _cluener_entities(labels: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return [
            {"start": first, "end": last + 1, "label": label}
            for label, mentions in labels.items()
            for places in mentions.values()
            for first, last in places
        ]
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError('expected "label" as CLUENER has it: {type: {mention: [[first, last]]}}.') from error


def _read_entity(entity: object, text: str) -> Entity:
    match entity:
        case {"start": int(start), "end": int(end), "label": str(label)} if label.strip():
            if not 0 <= start < end <= len(text):
                raise ValueError(f"the entity at {start}:{end} does not lie in a text of {len(text)} characters.")
            return Entity(start, end, label.strip())
    raise ValueError(f"an entity needs whole numbers as start and end, and a label; not {entity!r}.")
