"""The recipe of the shipped `text2sql` checkpoint."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import ShadowGnnCollator, ShadowGnnPipeline
from latticework.text.words import split_question
from latticework.training.run import run_training
from latticework.training.shadowgnn import ROOMS, WITHHOLDING, ShadowGnnTask, prepare_encoder
from latticework.training.shadowgnn_models import grow_shadowgnn, new_shadowgnn
from latticework.training.task import TrainingData
from scripts.text2sql import bird, business, spider
from scripts.text2sql.variation import Variation

SPIDER_REPEATS = 3  # in an epoch; with fewer, the business questions crowd out its kinds of query


@dataclass
class Recipe(ShadowGnnTask):
    """Trains on varied examples, and scores by the business set's rule."""

    def prepare(self, pipeline: ShadowGnnPipeline, train: Dataset) -> TrainingData:
        prepare_encoder(pipeline.model)
        examples = train.to_list()
        lengths = [len(split_question(example["question"])) for example in examples]
        collator = ShadowGnnCollator(pipeline.tokenizer, ROOMS, WITHHOLDING)
        return TrainingData(train.with_transform(Variation(examples, pipeline.tokenizer)), lengths, collator)

    def check(self, pipeline: ShadowGnnPipeline, data: Dataset) -> None:
        """The recipe's own data needs no check."""

    def finish(self, pipeline: ShadowGnnPipeline, dev: Dataset) -> bool:
        """Calibration is a step of its own, on all held-out questions."""
        return False

    def score(self, pipeline: ShadowGnnPipeline, data: Dataset) -> dict[str, Any]:
        examples = data.to_list()
        results = pipeline(list(map(business.request_of, examples)), min_score=0, num_beams=1)
        verdicts = [
            business.is_right(result["sql"], example) for result, example in zip(results, examples, strict=True)
        ]
        return {"execution": 100 * fmean(verdicts), "support": len(verdicts)}


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path(
        "runs/text2sql"
    ),
    max_minutes: Annotated[float, typer.Option(help="Training time, at most.")] = 100,
    epochs: Annotated[float, typer.Option(help="Passes over the data, at most.")] = 100,
    origin: Annotated[Path | None, typer.Option("--from", help="A text2sql checkpoint to go on from.")] = None,
    learning_rate: float = 1e-3,
    seed: Annotated[int, typer.Option(help="Give each stage its own, for another order of the examples.")] = 0,
    bf16: Annotated[bool, typer.Option(help="Mixed precision, for a CPU or GPU that has it.")] = False,
) -> None:
    """Train a text2sql checkpoint on the business questions, Spider and BIRD. `calibrate` finishes it."""
    logging.disable_progress_bar()
    task = Recipe()
    train, held_out = business.train_and_held_out()
    train += SPIDER_REPEATS * spider.training_examples() + bird.training_examples()
    sample = [example for example in held_out if example["query"] and example["wording"] != "other"][::10]
    settings: dict[str, Any] = {"num_train_epochs": epochs, "per_device_train_batch_size": 32, "bf16": bf16}
    settings |= {"learning_rate": learning_rate, "seed": seed, "ignore_data_skip": True}
    settings |= {"load_best_model_at_end": False}  # the sample that is scored on the way is too small to choose by

    def start() -> ShadowGnnPipeline:
        return new_shadowgnn() if origin is None else grow_shadowgnn(task.member.load(origin, device="cpu"))

    data = map(Dataset.from_list, (train, sample))
    run_training(task, start, next(data), next(data), output, max_minutes, resume=True, **settings)


if __name__ == "__main__":
    typer.run(main)
