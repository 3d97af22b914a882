"""Training and scoring `passage-rerank` on judged passages."""

import logging
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from datasets import Dataset

from latticework.corpora.ranking import read_ranking, write_run
from latticework.corpora.splits import Purpose, with_split
from latticework.io.files import StrPath
from latticework.metrics.modules import RankingQuality
from latticework.passage_rerank import KermCollator, KermPipeline, KnowledgeGraph
from latticework.registry import PASSAGE_RERANK
from latticework.training.kerm_models import BACKBONE, new_kerm, reconfigured
from latticework.training.task import Task, TrainingData

logger = logging.getLogger(__name__)


@dataclass
class KermTask(Task[KermPipeline]):
    """`passage-rerank` on the shared training path, with the listwise loss.

    Args:
        knowledge: A user's graph. It is passed when scoring, and a model that is trained keeps it.
        split, run, depth, min_grade: How a BEIR folder is read; see `read_ranking`.
        negatives: Passages that each relevant one is ranked against in training.
        run_output: Scoring also writes its ranking here, as a TREC run.
    """

    member = PASSAGE_RERANK
    metric = "ndcg@10"
    dev_size = 30

    knowledge: KnowledgeGraph | None = None
    split: str = "test"
    run: StrPath | None = None
    depth: int = 100
    min_grade: int = 1
    negatives: int = 3
    run_output: StrPath | None = None

    def read(self, path: StrPath) -> Dataset:
        return read_ranking(path, self.split, self.run, self.depth, self.min_grade)

    def read_for(self, purpose: Purpose, path: StrPath) -> Dataset:
        return replace(self, split=purpose, run=None if purpose == "dev" else self.run).read(with_split(path, purpose))

    def create(self, train: Dataset, backbone: StrPath | None = None) -> KermPipeline:
        graph = self.member.tokenizer.from_pretrained(self.member.shipped).graph
        return self.adapt(new_kerm(graph, backbone or BACKBONE), train)

    def adapt(self, trained: KermPipeline, train: Dataset) -> KermPipeline:
        return reconfigured(trained, freeze_backbone=False, pretraining_heads=False)

    def prepare(self, pipeline: KermPipeline, train: Dataset) -> TrainingData:
        groups = [self._group(example) for example in train.to_list()]
        usable = [group for group in groups if group["positives"] and group["negatives"]]
        if not usable:
            raise ValueError("No query has both a relevant passage and another to rank it against.")
        if len(usable) < len(groups):
            logger.warning(
                "%d of %d queries lack a relevant passage or another, and are left out of training.",
                len(groups) - len(usable),
                len(groups),
            )
        examples = Dataset.from_list(usable).with_transform(self._draw)
        return TrainingData(examples, [1] * len(usable), self.collator(pipeline))

    def collator(self, pipeline: KermPipeline) -> KermCollator:
        if self.knowledge is not None:
            pipeline.tokenizer.add_triples(self.knowledge)
        return pipeline.collator()

    def check(self, pipeline: KermPipeline, data: Dataset) -> None:
        for query in data["query"]:
            pipeline.tokenizer.room(query)

    def score(self, pipeline: KermPipeline, data: Dataset) -> dict[str, Any]:
        if len(data.unique("id")) < len(data):  # as in data from several files
            data = data.remove_columns("id").add_column("id", list(map(str, range(1, len(data) + 1))))
        run, qrels = rank(pipeline, data, knowledge=self.knowledge), qrels_of(data)
        if self.run_output:
            write_run(run, self.run_output)
        predictions = [[{"id": passage, "score": score} for passage, score in run[query].items()] for query in qrels]
        references = [[{"id": passage, "grade": grade} for passage, grade in qrels[query].items()] for query in qrels]
        return dict(RankingQuality().compute(predictions=predictions, references=references, min_grade=self.min_grade))

    def arguments(self, pipeline: KermPipeline) -> dict[str, Any]:
        return {"num_train_epochs": 3, "per_device_train_batch_size": 4, "learning_rate": 4e-4, "weight_decay": 0.01}

    def _group(self, example: Mapping[str, Any]) -> dict[str, Any]:
        grades = dict(zip(example["judged_ids"], example["grades"], strict=True))
        candidates = zip(example["passage_ids"], example["passages"], strict=True)
        negatives = [text for passage, text in candidates if grades.get(passage, 0) < self.min_grade]
        return {"query": example["query"], "positives": example["positives"], "negatives": negatives}

    def _draw(self, batch: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        """Draw from the global `random`, whose state `Trainer` seeds, saves and restores."""
        passages = [
            [random.choice(positives), *random.sample(negatives, min(self.negatives, len(negatives)))]
            for positives, negatives in zip(batch["positives"], batch["negatives"], strict=True)
        ]
        return {"query": batch["query"], "passages": passages}


def rank(pipeline: KermPipeline, data: Dataset, **options: Any) -> dict[str, dict[str, float]]:
    """Return the score of each query's candidates, by their ids."""
    examples = data.to_list()
    rankings = pipeline(
        [{"query": example["query"], "passages": example["passages"]} for example in examples], **options
    )
    return {
        example["id"]: {example["passage_ids"][result["corpus_id"]]: result["score"] for result in ranking}
        for example, ranking in zip(examples, rankings, strict=True)
    }


def qrels_of(data: Dataset) -> dict[str, dict[str, int]]:
    columns = data.select_columns(["id", "judged_ids", "grades"]).to_list()
    return {row["id"]: dict(zip(row["judged_ids"], row["grades"], strict=True)) for row in columns}
