"""Pre-training `passage-rerank` on plain text: masked words, and the relation of two sentences."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from datasets import Dataset

from latticework.configuration.kerm import SENTENCE_RELATIONS
from latticework.corpora.ranking import read_passages
from latticework.io.files import StrPath
from latticework.passage_rerank import KermPipeline
from latticework.pipelines.base import batched
from latticework.tokenization.paths.meta_graph import SENTENCE
from latticework.training.kerm import KermTask
from latticework.training.kerm_models import reconfigured
from latticework.training.task import TrainingData

MAX_SENTENCE = 300  # characters; the rest of a longer one is the next sentence


@dataclass
class KermPretrainingTask(KermTask):
    """An example is two neighbouring sentences of a passage. The score is the log-likelihood of both objectives."""

    metric = "log_likelihood"
    dev_size = 200

    def read(self, path: StrPath) -> Dataset:
        texts = [passage if isinstance(passage, str) else passage["text"] for passage in read_passages(path)]
        pairs = [{"first": first, "second": second} for text in texts for first, second in pairwise(_sentences(text))]
        if len(pairs) < 2:
            raise ValueError(f"{path} needs passages of several sentences, one passage a line.")
        return Dataset.from_list(pairs)

    def adapt(self, trained: KermPipeline, train: Dataset) -> KermPipeline:
        return reconfigured(trained, freeze_backbone=False, pretraining_heads=True)

    def prepare(self, pipeline: KermPipeline, train: Dataset) -> TrainingData:
        others = train.to_dict()["second"]
        examples = train.with_transform(partial(_relate, others=others))
        return TrainingData(examples, [1] * len(train), self.collator(pipeline))

    def check(self, pipeline: KermPipeline, data: Dataset) -> None:
        if pipeline.model.heads is None:
            raise ValueError("This checkpoint has no pre-training heads.")

    def score(self, pipeline: KermPipeline, data: Dataset) -> dict[str, Any]:
        columns, collate, model = data.to_dict(), self.collator(pipeline), pipeline.model.eval()
        examples = Dataset.from_dict(_relate(columns, columns["second"], seed=0)).to_list()
        loss = right = 0.0
        with torch.inference_mode(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for part in batched(examples, 32):
                batch = collate(part).to(model.device)
                output = model(**batch, num_items_in_batch=len(examples))
                loss += output.loss.item()
                right += (output.logits.argmax(-1) == batch["labels"]).sum().item()
        return {"log_likelihood": -loss, "relation_accuracy": 100 * right / len(examples), "support": len(examples)}

    def arguments(self, pipeline: KermPipeline) -> dict[str, Any]:
        return super().arguments(pipeline) | {"num_train_epochs": 1, "per_device_train_batch_size": 16}


def _sentences(text: str) -> list[str]:
    sentences = SENTENCE.findall(text)
    return [whole[start : start + MAX_SENTENCE] for whole in sentences for start in range(0, len(whole), MAX_SENTENCE)]


def _relate(batch: Mapping[str, list[str]], others: list[str], seed: int | None = None) -> dict[str, list[Any]]:
    draw = random.Random(random.random() if seed is None else seed)
    relations = [draw.randrange(len(SENTENCE_RELATIONS)) for _ in batch["first"]]
    pairs = [
        [(first, second), (second, first), (first, draw.choice(others))][relation]
        for first, second, relation in zip(batch["first"], batch["second"], relations, strict=True)
    ]
    return {"query": [pair[0] for pair in pairs], "passage": [pair[1] for pair in pairs], "relation": relations}
