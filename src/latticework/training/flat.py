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
MSRA_LABELS = {"NR": "PER", "NS": "LOC", "NT": "ORG"}  # its test file names them otherwise than its training file


@dataclass
class FlatTask(Task[FlatPipeline]):
    """`lattice-ner` on the shared training path.

    Args:
        lexicon: A user's entries. They are passed when scoring, and a model that is trained keeps them.
        rates, extra_names: How training varies the sentences.
    """

    member = LATTICE_NER
    metric = "f1"

    lexicon: Lexicon | None = None
    rates: Rates = field(default_factory=Rates)
    extra_names: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def read(self, path: StrPath) -> Dataset:
        return read_ner(path)

    def create(self, train: Dataset, backbone: StrPath | None = None) -> FlatPipeline:
        shipped = self.member.load(device="cpu")
        words = WordVectors(shipped.tokenizer.dictionary, shipped.model.word_embeddings.words.weight.detach())
        return new_flat(train["text"], labels_of(train), words, backbone)

    def adapt(self, trained: FlatPipeline, train: Dataset) -> FlatPipeline:
        return adapt_flat(trained, train["text"], labels_of(train), _renamed_labels(trained, train))

    def prepare(self, pipeline: FlatPipeline, train: Dataset) -> TrainingData:
        if self.lexicon is not None:
            pipeline.tokenizer.add_words(self.lexicon)
        pieces = [piece for sentence in _without_overlaps(sentences_of(train)) for piece in _cut_to_size(sentence)]
        augmenter = Augmenter(pieces, pipeline.tokenizer, self.rates, self.extra_names)
        examples = to_dataset(pieces).with_transform(augmenter)
        return TrainingData(examples, [len(text) for text, _ in pieces], pipeline.collator())

    def check(self, pipeline: FlatPipeline, data: Dataset) -> None:
        self._references(pipeline, data)

    def score(self, pipeline: FlatPipeline, data: Dataset) -> dict[str, Any]:
        references = self._references(pipeline, data)
        predictions = [
            [{"start": entity["start"], "end": entity["end"], "label": entity["entity_group"]} for entity in entities]
            for entities in pipeline(data["text"], lexicon=self.lexicon)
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

    def _references(self, pipeline: FlatPipeline, data: Dataset) -> list[list[dict[str, Any]]]:
        """Return each text's entities under the pipeline's names for their labels."""
        known = {*pipeline.tokenizer.entity_types, *(self.lexicon.examples if self.lexicon else ())}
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
    sample = [one for one in sentences_of(data) if any(entity.label in new for entity in one[1])]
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


def _without_overlaps(corpus: list[Sentence]) -> list[Sentence]:
    """Keep the longest of overlapping entities, as tags can express no more, and say how many others there were."""
    flat = [
        (text, [Entity(*span[:3]) for span in longest_first((Span(*entity, 1.0) for entity in entities), len(text))])
        for text, entities in corpus
    ]
    if left_out := sum(len(before[1]) - len(after[1]) for before, after in zip(corpus, flat, strict=True)):
        logger.warning("%d entities overlap a longer one and are left out of training: FLAT tags flat text.", left_out)
    return flat


def _cut_to_size(sentence: Sentence) -> Iterator[Sentence]:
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
