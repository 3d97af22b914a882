"""Training and scoring `text2sql`."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from datasets import Dataset
from transformers import AutoModel, AutoTokenizer

from latticework.corpora.splits import Purpose, with_split
from latticework.corpora.sql import read_sql_pairs
from latticework.io.files import StrPath
from latticework.metrics.modules import SqlAccuracy
from latticework.registry import TEXT2SQL
from latticework.sql.grammar import OutsideGrammarError
from latticework.structures.database.database import as_database
from latticework.text2sql import (
    ShadowGnnCollator,
    ShadowGnnConfig,
    ShadowGnnModel,
    ShadowGnnPipeline,
    ShadowGnnTokenizer,
)
from latticework.tokenization.collators.shadowgnn import read_lesson
from latticework.training.task import Task, TrainingData

logger = logging.getLogger(__name__)

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROOMS = (18, 18, 20, 20, 22, 24, 24, 28, 32, 40, 52, 90)
Batch = Mapping[str, list[Any]]


@dataclass
class ShadowGnnTask(Task[ShadowGnnPipeline]):
    """`text2sql` on the shared training path.

    Args:
        database: The file or URL, or Spider's folder of files, that the questions are about.
        vary: Changes examples as they are drawn: a `datasets` transform.
    """

    member = TEXT2SQL
    metric = "execution"
    dev_size = 200
    backbone_rate = 0.15
    uses_muon = True

    database: StrPath | None = None
    vary: Callable[[Batch], Batch] | None = None

    def read(self, path: StrPath) -> Dataset:
        return read_sql_pairs(path, self.database)

    def read_for(self, purpose: Purpose, path: StrPath) -> Dataset:
        return read_sql_pairs(with_split(path, purpose), self.database, purpose)

    def create(self, train: Dataset, backbone: StrPath | None = None) -> ShadowGnnPipeline:
        return new_shadowgnn(backbone or ENCODER)

    def adapt(self, trained: ShadowGnnPipeline, train: Dataset) -> ShadowGnnPipeline:
        return trained

    def prepare(self, pipeline: ShadowGnnPipeline, train: Dataset) -> TrainingData:
        """Leave out, and name, the examples that cannot be taught. The encoder's lowest third stays as it is."""
        lengths, failures = {}, []
        for row, example in enumerate(train.to_list()):
            as_database(example["database"])
            try:
                lengths[row] = len(
                    read_lesson(example).question.words
                )  # pads more than the actions do, and is near them
            except ValueError as error:
                kind = "is outside the grammar" if isinstance(error, OutsideGrammarError) else "is faulty"
                failures.append(f"\n  example {row + 1}, {example['question']!r}, {kind}: {error}")
        if not lengths:
            raise ValueError(f"None of the {len(train)} examples can be learnt:{''.join(failures[:5])}")
        if failures:
            logger.warning(
                "%d of %d examples are left out of training:%s", len(failures), len(train), "".join(failures)
            )
        encoder = pipeline.model.encoder
        for frozen in (encoder.embeddings.word_embeddings, encoder.encoder.layer[: len(encoder.encoder.layer) // 3]):
            frozen.requires_grad_(False)
        examples = train.select(lengths).with_transform(self.vary) if self.vary else train.select(lengths)
        return TrainingData(examples, list(lengths.values()), ShadowGnnCollator(pipeline.tokenizer, ROOMS))

    def check(self, pipeline: ShadowGnnPipeline, data: Dataset) -> None:
        accuracy([""] * len(data), data)

    def score(self, pipeline: ShadowGnnPipeline, data: Dataset) -> dict[str, Any]:
        return accuracy([result["sql"] or "" for result in pipeline(requests_of(data))], data)

    def arguments(self, pipeline: ShadowGnnPipeline) -> dict[str, Any]:
        return {
            "num_train_epochs": 20,
            "per_device_train_batch_size": 16,
            "learning_rate": 3e-4,
            "adam_beta2": 0.98,
            "weight_decay": 0.05,
        }


def requests_of(data: Dataset) -> list[dict[str, Any]]:
    return list(data.select_columns(["question", "database"]).to_list())


def accuracy(predictions: list[str], data: Dataset) -> dict[str, Any]:
    columns = data.to_dict()
    return dict(
        SqlAccuracy().compute(predictions=predictions, references=columns["query"], databases=columns["database"])
    )


def new_shadowgnn(backbone: StrPath = ENCODER, **settings: Any) -> ShadowGnnPipeline:
    """Make a model around a pretrained encoder, whose own dropout is turned off: on a CPU it is slow."""
    encoder = AutoModel.from_pretrained(backbone, trust_remote_code=False)
    encoder.config.update({"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "_name_or_path": ""})
    model = ShadowGnnModel(
        ShadowGnnConfig(encoder_config=encoder.config, pad_token_id=encoder.config.pad_token_id, **settings)
    )
    model.encoder.load_state_dict({k: v for k, v in encoder.state_dict().items() if not k.startswith("pooler.")})
    tokenizer = ShadowGnnTokenizer.create(
        AutoTokenizer.from_pretrained(backbone, trust_remote_code=False), model.config
    )
    return ShadowGnnPipeline(model=model, tokenizer=tokenizer, device="cpu")
