"""The recipe of the shipped `lattice-ner` checkpoint. Each stage has a folder, and one that is finished is skipped."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from transformers.utils import logging

from latticework import FlatPipeline
from latticework.corpora.ner import Sentence
from latticework.registry import LATTICE_NER
from latticework.training.run import run_training
from scripts.common.shipping import ship
from scripts.lattice_ner import corpora, labelling, student, wikipedia
from scripts.lattice_ner.base import train_base
from scripts.lattice_ner.names import with_names
from scripts.lattice_ner.teacher import train_teacher


class Stage(NamedTuple):
    minutes: float
    repeats: Mapping[str, float]  # how often an epoch holds each part of `student.mix`
    rates: Mapping[str, float]  # of augmentation, where they differ from the mix's own
    arguments: Mapping[str, Any]  # of `TrainingArguments`
    extra_names: Callable[[], Mapping[str, list[str]]] = dict  # to swap in, beside those of every stage


BASE_MINUTES, TEACHER_MINUTES, LABELLING_MINUTES = 120, 21, 23
BATCH_SIZE = 48
DISTILLING = Stage(
    minutes=54,
    repeats={
        "taught": 4,
        "real": 6,
        "work": 24,
        "msra with names": 3,
        "msra without": 0.6,
        "gsd": 2,
        "others": 1,
        "hinted": 1,
    },
    rates={"plain": 0},
    arguments={"seed": 0, "learning_rate": 1.5e-3},
)
# More of MSRA and of hints. GSD now counts as the default convention: under its own, it scored below the base.
FINISHING = Stage(
    minutes=15,
    repeats={
        "taught": 0.2,
        "real": 1.3,
        "work": 5,
        "msra with names": 1,
        "msra without": 0.3,
        "gsd as default": 1.4,
        "hinted": 0.15,
    },
    rates={"lexicon": 0.25},
    arguments={"seed": 1, "learning_rate": 5e-4, "eval_strategy": "no", "save_strategy": "no"},
)
# Wikipedia, with enough of all else that nothing is forgotten.
ENCYCLOPEDIA = Stage(
    minutes=12,
    repeats={
        "wikipedia as gsd": 4,
        "gsd without hints": 2,
        "real as gsd": 0.8,
        "work": 3,
        "msra with names": 0.7,
        "msra without": 0.15,
        "hinted": 0.1,
    },
    rates={"lexicon": 0.3},
    arguments={"seed": 2, "learning_rate": 4e-4, "num_train_epochs": 1, "eval_strategy": "no", "save_strategy": "no"},
    extra_names=wikipedia.names_to_swap_in,
)
ENCYCLOPEDIA_SHARE = 0.65  # of the result's weights. The rest are those before that stage, which do better on MSRA


def train_student(
    start: Callable[[], FlatPipeline], taught: list[Sentence], stage: Stage, output: Path, scale: float, bf16: bool
) -> None:
    epoch = student.mix(taught, stage.repeats, stage.arguments["seed"], **stage.rates)
    task = student.StudentTask(epoch=epoch, extra_names=stage.extra_names())
    arguments = {"num_train_epochs": 100, "per_device_train_batch_size": BATCH_SIZE, "bf16": bf16, **stage.arguments}
    dev = student.held_out()  # it also stands in for the training data, which the task has
    run_training(task, start, dev, dev, output, scale * stage.minutes, resume=True, **arguments)


def average(before: Path, after: Path, output: Path) -> None:
    """Save weights that lie between a stage's start and its end."""
    pipeline = _load(before)
    trained = _load(after).model.state_dict()
    for name, weight in pipeline.model.state_dict().items():
        weight.lerp_(trained[name], ENCYCLOPEDIA_SHARE)
    pipeline.save_pretrained(output)


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/ner"),
    base: Annotated[Path | None, typer.Option(help="The format-1 checkpoint, in place of the first stage.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="Stretch or shrink all stages to this total.")] = None,
    bf16: Annotated[bool, typer.Option(help="Train in bfloat16, which is slow on a CPU that lacks it.")] = True,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped lattice-ner checkpoint."""
    logging.disable_progress_bar()
    minutes: float = BASE_MINUTES * (base is None) + TEACHER_MINUTES + LABELLING_MINUTES
    minutes += DISTILLING.minutes + FINISHING.minutes + ENCYCLOPEDIA.minutes
    scale = max_minutes / minutes if max_minutes else 1.0
    teacher, labels, distilled, finished, encyclopedia, averaged = (
        output / name for name in ("teacher", "taught.jsonl", "student", "finished", "encyclopedia", "averaged")
    )
    first = base or output / "base"

    if base is None and not _is_done(first):
        train_base(first, scale * BASE_MINUTES)
    if not _is_done(teacher):
        train_teacher(_load(first), teacher, scale * TEACHER_MINUTES, bf16)
    if not distilled.exists():
        texts = labelling.choose(with_names(_load(first).tokenizer.dictionary))
        labelling.label(_load(teacher), texts, labels, scale * LABELLING_MINUTES)
    taught = labelling.read_labelled(labels)
    if not _is_done(distilled):
        gold = corpora.real().train + corpora.work().train + corpora.msra().train
        train_student(lambda: student.grown(_load(first), taught + gold), taught, DISTILLING, distilled, scale, bf16)
    if not _is_done(finished):
        train_student(lambda: _load(distilled), taught, FINISHING, finished, scale, bf16)
    if not _is_done(encyclopedia):
        train_student(lambda: _load(finished), [], ENCYCLOPEDIA, encyclopedia, scale, bf16)
    average(finished, encyclopedia, averaged)
    if install:
        ship(LATTICE_NER, averaged)


def _is_done(stage: Path) -> bool:
    return (stage / "model.safetensors").exists()


def _load(checkpoint: Path) -> FlatPipeline:
    return LATTICE_NER.load(checkpoint, device="cpu")


if __name__ == "__main__":
    typer.run(main)
