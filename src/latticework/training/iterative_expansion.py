"""Training and scoring `tree-generation`."""

import math
from dataclasses import dataclass
from typing import Any

from datasets import Dataset

from latticework.corpora.trees import read_trees, sentences_of
from latticework.io.files import StrPath
from latticework.registry import TREE_GENERATION
from latticework.structures.tree.parser import PARSER
from latticework.training.iterative_expansion_models import adapt_iterative_expansion, new_iterative_expansion
from latticework.training.task import Task, TrainingData
from latticework.tree_generation import IterativeExpansionPipeline


@dataclass
class IterativeExpansionTask(Task[IterativeExpansionPipeline]):
    """`tree-generation` on the shared training path.

    The score is the log-probability of the sentences with their trees, per word. A sentence has other trees too, so the
    perplexity that follows from it is an upper bound.

    Args:
        parser: The spaCy model for raw text.
    """

    member = TREE_GENERATION
    metric = "log_likelihood"
    dev_size = 500
    uses_muon = True

    parser: str = PARSER

    def read(self, path: StrPath) -> Dataset:
        return read_trees(path, self.parser)

    def create(self, train: Dataset, backbone: StrPath | None = None) -> IterativeExpansionPipeline:
        if backbone is not None:
            raise ValueError(f"{backbone} is no tree-generation checkpoint, and this model takes no backbone.")
        return new_iterative_expansion(sentences_of(train))

    def adapt(self, trained: IterativeExpansionPipeline, train: Dataset) -> IterativeExpansionPipeline:
        return adapt_iterative_expansion(trained, sentences_of(train))

    def prepare(self, pipeline: IterativeExpansionPipeline, train: Dataset) -> TrainingData:
        return TrainingData(
            train, [10] * len(train), pipeline.collator()
        )  # rows are packed, so batches need no sorting

    def check(self, pipeline: IterativeExpansionPipeline, data: Dataset) -> None:
        labels = {word.deprel for sentence in sentences_of(data) for word in sentence if word.head}
        if 2 * len(unknown := labels - set(pipeline.labels)) > len(labels):
            raise ValueError(
                f"The model lacks most of the data's labels, such as {min(unknown)}. Train it on them first."
            )

    def score(self, pipeline: IterativeExpansionPipeline, data: Dataset) -> dict[str, Any]:
        scores = pipeline.score("".join(data.to_dict()["conllu"]))
        mean = sum(score["log_prob"] for score in scores) / sum(len(score["word_log_probs"]) for score in scores)
        return {"log_likelihood": mean, "perplexity_bound": math.exp(-mean), "support": len(scores)}

    def arguments(self, pipeline: IterativeExpansionPipeline) -> dict[str, Any]:
        return {
            "num_train_epochs": 10,
            "per_device_train_batch_size": 16,  # a few hundred sentences need many steps
            "learning_rate": 2e-3,
            "adam_beta2": 0.98,
            "weight_decay": 0.05,
        }
