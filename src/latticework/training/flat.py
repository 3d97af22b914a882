"""Training and scoring `lattice-ner`."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset

from latticework.corpora.ner import Sentence, read_ner, sentences_of, to_dataset
from latticework.io.files import StrPath
from latticework.lattice_ner import FlatPipeline, Lexicon
from latticework.metrics.modules import SpanF1
from latticework.registry import LATTICE_NER
from latticework.text.spans import Span, longest_first, overlapping
from latticework.text.tags import Entity
from latticework.text.windows import WINDOW, sentences
from latticework.training.flat_augmentation import Augmenter, Rates
from latticework.training.flat_models import WordVectors, adapt_flat, new_flat
from latticework.training.task import Task, TrainingData

logger = logging.getLogger(__name__)

MATCHED_SENTENCES = 500
SURE = 0.9  # the score of an entity that the model may teach itself
MSRA_LABELS = {"NR": "PER", "NS": "LOC", "NT": "ORG"}  # its test file names them otherwise than its training file


@dataclass
class FlatTask(Task[FlatPipeline]):
    """`lattice-ner` on the shared training path.

    Args:
        lexicon: A user's entries. They are passed when scoring, and a model that is trained keeps them.
        rates, extra_names: How training varies the sentences.
        keep_labels: Whether a trained model keeps its labels beside the data's. Text that the data leaves unmarked may
            then be any of them, and only the data's labels are scored.
    """

    member = LATTICE_NER
    metric = "f1"

    lexicon: Lexicon | None = None
    rates: Rates = field(default_factory=Rates)
    extra_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    keep_labels: bool = False

    def read(self, path: StrPath) -> Dataset:
        return read_ner(path)

    def needed_rows(self, data: Dataset) -> set[int]:
        first_rows: dict[str, int] = {}
        for row, (_, entities) in enumerate(sentences_of(data)):
            for entity in entities:
                first_rows.setdefault(entity.label, row)
        return set(first_rows.values())

    def create(self, train: Dataset, backbone: StrPath | None = None) -> FlatPipeline:
        if self.keep_labels:
            raise ValueError("A new model has no labels to keep: --keep-labels needs a trained one to start from.")
        shipped = self.member.load(device="cpu")
        words = WordVectors(shipped.tokenizer.dictionary, shipped.model.word_embeddings.words.weight.detach())
        return new_flat(train["text"], labels_of(train), words, backbone)

    def adapt(self, trained: FlatPipeline, train: Dataset) -> FlatPipeline:
        config, labels = trained.model.config, labels_of(train)
        if self.keep_labels:
            defaults = sorted({*(config.default_types or config.entity_types), *labels})
            labels = sorted({*config.entity_types, *labels})
            return adapt_flat(trained, train["text"], labels, default_types=defaults, kept_types=config.entity_types)
        if lost := [label for label in config.entity_types if label not in labels]:
            logger.warning(
                "The new model will tag only %s, and no longer %s. To keep those, give --keep-labels.",
                ", ".join(labels),
                ", ".join(lost),
            )
        return adapt_flat(trained, train["text"], labels, _renamed_labels(trained, train))

    def prepare(self, pipeline: FlatPipeline, train: Dataset) -> TrainingData:
        if self.lexicon is not None:
            pipeline.tokenizer.add_words(self.lexicon)
        pieces = [piece for sentence in _without_overlaps(sentences_of(train)) for piece in cut_to_size(sentence)]
        kept = pipeline.model.config.kept_types
        pieces = _with_sure_entities(pipeline, pieces, kept) if kept else pieces
        augmenter = Augmenter(pieces, pipeline.tokenizer, self.rates, self.extra_names)
        examples = to_dataset(pieces).add_column("unmarked", [kept] * len(pieces)).with_transform(augmenter)
        return TrainingData(examples, [len(text) for text, _ in pieces], pipeline.collator())

    def check(self, pipeline: FlatPipeline, data: Dataset) -> None:
        self._references(pipeline, data)

    def score(self, pipeline: FlatPipeline, data: Dataset) -> dict[str, Any]:
        references = self._references(pipeline, data)
        marked = {entity["label"] for entities in references for entity in entities}
        config = pipeline.model.config
        unasked = set(config.entity_types) - set(config.default_types or config.entity_types)
        unscored = (set(config.kept_types) if self.keep_labels else unasked) - marked
        types = self._known_types(pipeline) - unscored or None
        predictions = [
            [{"start": entity["start"], "end": entity["end"], "label": entity["entity_group"]} for entity in entities]
            for entities in pipeline(data["text"], lexicon=self.lexicon, types=types)
        ]
        return dict(SpanF1().compute(predictions=predictions, references=references))

    def arguments(self, pipeline: FlatPipeline) -> dict[str, Any]:
        return {
            "num_train_epochs": 20 if pipeline.model.encoder is None else 4,
            "per_device_train_batch_size": 16,
            "learning_rate": 1e-3,
            "adam_beta2": 0.98,
            "weight_decay": 0.05,
        }

    def _known_types(self, pipeline: FlatPipeline) -> set[str]:
        listed = pipeline.tokenizer.user_lexicon.types | (self.lexicon.types if self.lexicon else set())
        return listed | set(pipeline.tokenizer.entity_types)

    def _references(self, pipeline: FlatPipeline, data: Dataset) -> list[list[dict[str, Any]]]:
        """Return each text's entities under the pipeline's names for their labels."""
        known = self._known_types(pipeline)
        renamed = {label: usual for label, usual in MSRA_LABELS.items() if label not in known and usual in known}
        references = [
            [entity | {"label": renamed.get(entity["label"], entity["label"])} for entity in entities]
            for entities in data.to_dict()["entities"]
        ]
        labels = {entity["label"] for entities in references for entity in entities}
        if labels and not labels & known:
            raise ValueError(
                f"The data is labelled {', '.join(sorted(labels))}, but the model tags only "
                f"{', '.join(pipeline.tokenizer.entity_types)}. Train it on those labels first."
            )
        return references


def labels_of(data: Dataset) -> list[str]:
    labels = sorted({entity.label for _, entities in sentences_of(data) for entity in entities})
    if not labels:
        raise ValueError("The training data has no entities.")
    return labels


def _renamed_labels(trained: FlatPipeline, data: Dataset) -> dict[str, str]:
    """Find the new labels that mostly lie where the model sees one of its own, as COMPANY may where it sees ORG."""
    new = set(labels_of(data)) - set(trained.tokenizer.entity_types)
    sample = [(text, entities) for text, entities in sentences_of(data) if new & {entity.label for entity in entities}]
    sample = sample[:: len(sample) // MATCHED_SENTENCES + 1]
    votes: dict[str, Counter[str | None]] = defaultdict(Counter)
    for (_, entities), found in zip(sample, trained([text for text, _ in sample]), strict=True):
        seen = {(entity["start"], entity["end"]): entity["entity_group"] for entity in found}
        for start, end, label in entities:
            votes[label][seen.get((start, end))] += 1
    best = {
        label: max(votes[label], key=lambda old: old is not None and votes[label][old]) for label in new & votes.keys()
    }
    return {label: old for label, old in best.items() if old and votes[label][old] >= votes[label].total() / 4}


def _with_sure_entities(trained: FlatPipeline, corpus: list[Sentence], labels: Sequence[str]) -> list[Sentence]:
    """Mark what the model is sure of in the unmarked text. Nothing else would hold it to what it knows there."""
    completed = []
    for (text, entities), found in zip(corpus, trained([text for text, _ in corpus], types=labels), strict=True):
        marked = [Span(*entity, 1.0) for entity in entities]
        sure = [
            Entity(entity["start"], entity["end"], entity["entity_group"]) for entity in found if entity["score"] > SURE
        ]
        added = [entity for entity in sure if not overlapping(marked, entity.start, entity.end)]
        completed.append((text, sorted(entities + added)))
    return completed


def _without_overlaps(corpus: list[Sentence]) -> list[Sentence]:
    """Keep the longest of overlapping entities, as tags can express no more, and say how many others there were."""
    flat = [
        (text, [Entity(*span[:3]) for span in longest_first((Span(*entity, 1.0) for entity in entities), len(text))])
        for text, entities in corpus
    ]
    if left_out := sum(len(before[1]) - len(after[1]) for before, after in zip(corpus, flat, strict=True)):
        logger.warning("%d entities overlap a longer one and are left out of training: FLAT tags flat text.", left_out)
    return flat


def cut_to_size(sentence: Sentence) -> Iterator[Sentence]:
    """Cut a long text into windows, at a sentence's end where there is one, and never inside an entity."""
    text, entities = sentence
    spans = [Span(*entity, 1.0) for entity in entities]
    start = 0
    while start < len(text):
        end = min(start + WINDOW, len(text))
        if end < len(text):
            whole_sentences = list(sentences(text[start:end]))[:-1]
            end = start + whole_sentences[-1][1] if whole_sentences else end
            end = max([end, *(span.end for span in overlapping(spans, end, end))])
        inside = [Entity(span.start - start, span.end - start, span.label) for span in overlapping(spans, start, end)]
        yield text[start:end], inside
        start = end
