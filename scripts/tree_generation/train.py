"""The recipe of `tree-generation`, from scratch or as a further stage of a checkpoint."""

import gc
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from datasets import Dataset
from transformers import BatchEncoding
from transformers.utils import logging

from latticework import IterativeExpansionPipeline
from latticework.structures.tree.treebank import parse_conllu, to_conllu
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator, OraclePass
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.run import run_training
from latticework.training.task import TrainingData
from scripts.common.shipping import ship
from scripts.tree_generation.corpus import Corpus
from scripts.tree_generation.vocabulary import untrained, with_new_words

BATCH_SIZE = 160  # Muon's step takes as long as 20 sentences do
DEFAULTS = {
    "default_temperature": 0.785,
    "default_top_p": 0.99,
    "default_keyword_top_p": 0.8,
    "default_num_redraws": 2,
    "default_best_of": 32,
    "num_template_trees": 16,
}
CREDITS = "CC BY 4.0, from Tatoeba (www.manythings.org/anki and tatoeba.org), Mozilla Common Voice and WordNet 3.0."
EASY_LABELS = {"punct", "det", "aux", "neg"}
EASY_SHARE = 0.3  # of the passes that ask for nothing else, this many are trained on
OVERSAMPLING, LEAST_RATE = 10, 0.04  # a piece joins a batch's softmax so much oftener than it is a label, and at least


@dataclass
class ThriftyCollator(IterativeExpansionCollator):
    """Saves time where there is least to learn: it drops most of the easy passes, and samples the softmax."""

    frequencies: torch.Tensor = field(kw_only=True)  # of the pieces

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        passes: list[OraclePass] = []
        for example in examples:
            [sentence] = parse_conllu(example["conllu"].split("\n"))
            passes += self.passes_of(sentence, example["keywords"])
        batch = self.pack([oracle for oracle in passes if not _is_easy(oracle) or random.random() < EASY_SHARE])

        as_label = len(batch["labels"]) * self.frequencies  # Poisson rates
        as_sample = OVERSAMPLING * as_label + LEAST_RATE
        is_sampled = torch.poisson(as_sample) > 0
        is_sampled[batch["labels"]] = True
        chances = 1 - torch.exp(-as_label - as_sample)
        batch["sampled_pieces"] = is_sampled.nonzero().flatten()
        batch["sampling_log_probs"] = chances[is_sampled].log()
        return batch


@dataclass
class ThriftyTask(IterativeExpansionTask):
    counts: Counter[str] = field(default_factory=Counter)

    def prepare(self, pipeline: IterativeExpansionPipeline, train: Dataset) -> TrainingData:
        frequencies = torch.zeros(len(pipeline.tokenizer))
        for form, count in self.counts.items():
            frequencies[pipeline.tokenizer.spell(form)] += count
        collator = ThriftyCollator(
            pipeline.tokenizer, pipeline.model.config, frequencies=frequencies / frequencies.sum()
        )
        return super().prepare(pipeline, train)._replace(collator=collator)


def _is_easy(oracle: OraclePass) -> bool:
    return all(step.slot.label.name in EASY_LABELS and not step.constraints for step in oracle.steps)


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/tree"),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 116,
    epochs: Annotated[float, typer.Option(help="Passes over the data, at most.")] = 8,
    origin: Annotated[Path | None, typer.Option("--from", help="A checkpoint of this recipe to train on.")] = None,
    tatoeba_lines: Annotated[int | None, typer.Option(help="Parse and use only so many, in a short run.")] = None,
    repeats: Annotated[int, typer.Option(help="How often an epoch has each model-written sentence.")] = 2,
    learning_rate: float = 4e-3,
    seed: int = 0,
    bf16: Annotated[bool, typer.Option(help="Mixed precision: twice as fast, on a CPU that has it.")] = False,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped tree-generation checkpoint."""
    logging.disable_progress_bar()
    gc.disable()  # it would walk the corpus's millions of words again and again
    corpus = Corpus.read(tatoeba_lines)
    task, train = ThriftyTask(counts=corpus.counts), corpus.examples(repeats)
    dev = Dataset.from_dict({"conllu": list(map(to_conllu, corpus.dev))})
    gc.freeze()
    gc.enable()

    def start() -> IterativeExpansionPipeline:
        grow = untrained(corpus) if origin is None else with_new_words(task.member.load(origin, device="cpu"), corpus)
        grow.model.config.update({**DEFAULTS, "credits": CREDITS})
        return grow

    settings: dict[str, Any] = {"bf16": bf16, "learning_rate": learning_rate, "seed": seed}
    settings |= {"per_device_train_batch_size": BATCH_SIZE, "num_train_epochs": epochs, "load_best_model_at_end": False}
    run_training(task, start, train, dev, output, max_minutes, resume=True, **settings)
    if install:
        ship(task.member, output)


if __name__ == "__main__":
    typer.run(main)
