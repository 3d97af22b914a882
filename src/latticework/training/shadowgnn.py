"""Training and scoring `text2sql`."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from datasets import Dataset

from latticework.corpora.splits import Purpose, with_split
from latticework.corpora.sql import read_placed_pairs, to_dataset
from latticework.io.files import StrPath
from latticework.metrics.modules import SqlAccuracy
from latticework.metrics.sql_execution import execution_match
from latticework.registry import TEXT2SQL
from latticework.sql.choices import OutsideGrammarError
from latticework.structures.database.database import Database, as_database
from latticework.text2sql import ShadowGnnCollator, ShadowGnnModel, ShadowGnnPipeline
from latticework.tokenization.collators.shadowgnn import read_target
from latticework.training.calibration import fit_calibration, judge_candidates
from latticework.training.shadowgnn_models import ENCODER, grow_shadowgnn, new_shadowgnn
from latticework.training.task import Task, TrainingData

logger = logging.getLogger(__name__)

ROOMS = (24, 24, 28, 28, 32, 32, 36, 40, 44, 52, 64, 84, 150)
WITHHOLDING = 0.04
MIN_CALIBRATION = 100  # dev examples
Batch = Mapping[str, list[Any]]


@dataclass
class ShadowGnnTask(Task[ShadowGnnPipeline]):
    """`text2sql` on the shared training path.

    Args:
        database: The file or URL, or Spider's folder of files, that the questions are about.
        vary: Changes examples as they are drawn: a `datasets` transform.
        definitions: As `Database` takes them. They apply to each database of the data.
    """

    member = TEXT2SQL
    metric = "execution"
    dev_size = 200
    backbone_rate = 0.15
    uses_muon = True

    database: StrPath | None = None
    vary: Callable[[Batch], Batch] | None = None
    definitions: Mapping[str, Any] | StrPath | None = None
    _defined: dict[str, Database] = field(default_factory=dict, init=False, repr=False)
    _places: dict[tuple[str, str], str] = field(default_factory=dict, init=False, repr=False)  # by question and query

    def read(self, path: StrPath) -> Dataset:
        return self._read(path, "test")

    def read_for(self, purpose: Purpose, path: StrPath) -> Dataset:
        return self._read(with_split(path, purpose), purpose)

    def create(self, train: Dataset, backbone: StrPath | None = None) -> ShadowGnnPipeline:
        return new_shadowgnn(backbone or ENCODER)

    def adapt(self, trained: ShadowGnnPipeline, train: Dataset) -> ShadowGnnPipeline:
        return grow_shadowgnn(trained)

    def prepare(self, pipeline: ShadowGnnPipeline, train: Dataset) -> TrainingData:
        """Leave out, and name, the examples that cannot be taught."""
        lengths, failures = {}, []
        for row, example in enumerate(train.to_list()):
            example["database"] = self._opened(example["database"])
            try:
                lengths[row] = read_target(example, pipeline.tokenizer).whole.scope.length
            except ValueError as error:
                kind = "is outside the grammar" if isinstance(error, OutsideGrammarError) else "is faulty"
                place = self._places.get((example["question"], example["query"]), f"example {row + 1}")
                failures.append(f"\n  {place}, {example['question']!r}, {kind}: {error}")
        if not lengths:
            raise ValueError(f"None of the {len(train)} examples can be learnt:{''.join(failures[:5])}")
        if failures:
            logger.warning(
                "%d of %d examples are left out of training:%s", len(failures), len(train), "".join(failures)
            )
        prepare_encoder(pipeline.model)
        collator = ShadowGnnCollator(pipeline.tokenizer, ROOMS, WITHHOLDING)
        return TrainingData(train.select(lengths).with_transform(self._drawn), list(lengths.values()), collator)

    def check(self, pipeline: ShadowGnnPipeline, data: Dataset) -> None:
        accuracy([""] * len(data), data)

    def score(self, pipeline: ShadowGnnPipeline, data: Dataset) -> dict[str, Any]:
        return accuracy([result["sql"] or "" for result in pipeline(self._requests(data))], data)

    def finish(self, pipeline: ShadowGnnPipeline, dev: Dataset) -> bool:
        """Refit the calibration, if there is enough dev data."""
        if len(dev) < MIN_CALIBRATION:
            logger.warning(
                "The calibration is not refitted: that takes %d dev examples, and there are %d. "
                "Scores are then only a guide.",
                MIN_CALIBRATION,
                len(dev),
            )
            return False
        examples, config = dev.to_list(), pipeline.model.config

        def is_right(row: int, sql: str) -> bool:
            return execution_match(sql, examples[row]["query"], examples[row]["database"])

        config.calibration = fit_calibration(
            judge_candidates(pipeline, self._requests(dev), is_right), config.calibration
        )
        return True

    def arguments(self, pipeline: ShadowGnnPipeline) -> dict[str, Any]:
        return {
            "num_train_epochs": 20,
            "per_device_train_batch_size": 16,
            "learning_rate": 3e-4,
            "adam_beta2": 0.98,
            "weight_decay": 0.05,
        }

    def _read(self, path: StrPath, purpose: Purpose) -> Dataset:
        placed = read_placed_pairs(path, self.database, purpose)
        self._places |= {(example["question"], example["query"]): place for place, example in placed}
        return to_dataset([example for _, example in placed])

    def _opened(self, path: str) -> Database:
        if self.definitions is None:
            return as_database(path)
        if path not in self._defined:
            self._defined[path] = Database(path, definitions=self.definitions)
        return self._defined[path]

    def _drawn(self, batch: Batch) -> Batch:
        if self.definitions is not None:
            batch = {**batch, "database": list(map(self._opened, batch["database"]))}
        return self.vary(batch) if self.vary else batch

    def _requests(self, data: Dataset) -> list[dict[str, Any]]:
        return [request | {"database": self._opened(request["database"])} for request in requests_of(data)]


def prepare_encoder(model: ShadowGnnModel) -> None:
    """Freeze the word embeddings and the lowest third of the layers, and choose the faster attention for training."""
    if not torch.accelerator.is_available():
        model.encoder.set_attn_implementation("eager")  # the fused kernel's gradient is slow in half precision
    layers = model.encoder.encoder.layer
    for frozen in (model.encoder.embeddings.word_embeddings, layers[: len(layers) // 3]):
        frozen.requires_grad_(False)


def requests_of(data: Dataset) -> list[dict[str, Any]]:
    keywords = ("question", "database", "today")
    return [{keyword: example[keyword] for keyword in keywords if example.get(keyword)} for example in data.to_list()]


def accuracy(predictions: list[str], data: Dataset) -> dict[str, Any]:
    columns = data.to_dict()
    return dict(
        SqlAccuracy().compute(predictions=predictions, references=columns["query"], databases=columns["database"])
    )
