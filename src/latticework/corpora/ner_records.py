"""Reads NER data in records: spans as we, doccano, Label Studio, Prodigy and CLUENER write them, or tagged tokens."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from latticework.corpora.conll import TAG, from_tags, is_by_word
from latticework.corpora.records import Record
from latticework.io.faults import checking
from latticework.text.tags import Entity

logger = logging.getLogger(__name__)

HEADER_LINES = 20
SPAN_KEYS = ("entities", "label", "labels", "spans", "ner")
TAG_KEYS = ("ner_tags", "tags", "labels", "ner")


def read_annotations(records: Iterable[tuple[str, Record]], source: object) -> Iterator[tuple[str, list[Entity]]]:
    unlabelled = 0
    for place, record in records:
        with checking(source, place):
            if isinstance(record.get("data"), dict) and "annotations" in record:
                task = _label_studio_task(record)
                unlabelled += task is None
                yield from [_spans(task)] if task else []
            elif record.get("answer") in ("reject", "ignore"):  # Prodigy's verdict
                unlabelled += 1
            else:
                is_tagged = "tokens" in record and record.keys() & TAG_KEYS
                yield _tagged(record) if is_tagged else _spans(record)
    if unlabelled:
        logger.warning("%d tasks of %s have no accepted annotation, and are left out.", unlabelled, source)


def has_header(lines: Sequence[str]) -> bool:
    """Tell a table of records from columns of tokens and tags."""
    rows = (set(re.split(r'[\s"]*[\t,;|][\s"]*', line.lower().strip('" '))) for line in lines[:HEADER_LINES])
    return any(row & {"text", "data", "tokens"} and row & {*SPAN_KEYS, *TAG_KEYS} for row in rows)


def _tagged(record: Record) -> tuple[str, list[Entity]]:
    tokens, tags = _decoded(record["tokens"]), _decoded(next(record[key] for key in TAG_KEYS if key in record))
    if not (isinstance(tokens, list) and isinstance(tags, list) and len(tokens) == len(tags)):
        raise ValueError("tokens and tags must be lists of one length.")
    if any(isinstance(tag, int) for tag in tags):
        raise ValueError("the tags are numbers without names. Write them as B-PER and so on, or give a dataset folder.")
    if wrong := [tag for tag in tags if not TAG.fullmatch(str(tag))]:
        raise ValueError(f"expected tags such as O or B-PER, not {wrong[0]!r}.")
    words, text = [str(token) or " " for token in tokens], record.get("text")
    return from_tags(words, tags, is_by_word(words), text if isinstance(text, str) else None)


def _spans(record: Record) -> tuple[str, list[Entity]]:
    text = record.get("text", record.get("data"))
    given = [_decoded(record[key]) for key in SPAN_KEYS if key in record]
    if_absent: list[Any] | None = [] if "annotation_id" in record else None
    spans = next((value for value in given if isinstance(value, list | dict)), if_absent)
    if not isinstance(text, str) or spans is None:
        raise ValueError('expected {"text": ..., "entities": [{"start": ..., "end": ..., "label": ...}]}.')
    spans = _cluener_spans(spans) if isinstance(spans, dict) else spans
    return text, sorted({entity for span in spans for entity in _entities(span, text)})


def _decoded(value: object) -> Any:
    """A table's cell holds a list as JSON."""
    try:
        return json.loads(value.strip() or "[]") if isinstance(value, str) and value.strip()[:1] in "[" else value
    except (ValueError, RecursionError) as error:
        raise ValueError(f"a list of labels is not valid JSON: {error}") from error


def _label_studio_task(task: Record) -> Record | None:
    """Take the annotation that is marked as the truth, or else the last that was not skipped."""
    try:
        annotations = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
        if not annotations:
            return None
        chosen = max(reversed(annotations), key=lambda annotation: bool(annotation.get("ground_truth")))
        spans = [part["value"] for part in chosen["result"] if "labels" in part.get("value", {})]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError('expected "annotations" as Label Studio exports them.') from error
    texts = [value for value in task["data"].values() if isinstance(value, str)]
    return {"text": task["data"].get("text", texts[0] if len(texts) == 1 else None), "entities": spans}


def _cluener_spans(labels: dict[str, Any]) -> list[object]:
    try:
        return [
            [first, last + 1, label]
            for label, mentions in labels.items()
            for places in mentions.values()
            for first, last in places
        ]
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError('expected "label" as CLUENER has it: {type: {mention: [[first, last]]}}.') from error


def _entities(span: Any, text: str) -> list[Entity]:
    match span:
        case {"start": int(start), "end": int(end), "labels": [*labels]}:
            start, end = _in_code_points(text, start, end, span.get("text"))
        case (
            {"start": int(start), "end": int(end), "label": label}
            | {"start_offset": int(start), "end_offset": int(end), "label": label}
            | [int(start), int(end), label]
        ):
            labels = [label]
        case _:
            labels = []
    if not labels or not all(isinstance(label, str) and label.strip() for label in labels):
        raise ValueError(f"an entity needs whole numbers as start and end, and a label; not {span!r:.200}.")
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the entity at {start}:{end} does not lie in a text of {len(text)} characters.")
    return [Entity(start, end, label.strip()) for label in labels]


def _in_code_points(text: str, start: int, end: int, quoted: object) -> tuple[int, int]:
    """A browser may count an emoji as two. The span's own copy of its text tells whether it did."""
    if not isinstance(quoted, str):
        return start, end
    units = text.encode("utf-16-le", "surrogatepass")
    converted = [len(units[: 2 * bound].decode("utf-16-le", "surrogatepass")) for bound in (start, end)]
    for first, last in ((start, end), converted):
        if text[first:last].split() == quoted.replace("\\n", "\n").split():
            return first, last
    raise ValueError(f"the entity at {start}:{end} says {quoted!r}, but the text has {text[start:end]!r} there.")
