"""The recipe of the shipped `tree-generation` checkpoint."""

import random
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from corpus_folder import corpus_folder
from datasets import Dataset
from shipping import ship
from transformers.utils import logging

from latticework import IterativeExpansionPipeline
from latticework.corpora.trees import read_trees, sentences_of
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.iterative_expansion_models import new_iterative_expansion
from latticework.training.run import run_training

PARSED = Path("runs/trees")
PLAIN = re.compile(r"""[A-Z][A-Za-z0-9 ,;:%'$-]*[.?!]""")  # one sentence, without quotations
TOM = re.compile(r"\bTom\b")
MAX_WORDS = 20
NAMES = ["Tom", "John", "David", "Ken", "Peter", "Bob", "Jack", "Paul", "Mike", "Sam"]
VOCABULARY_SAMPLE = 60_000  # sentences


def parsed(name: str) -> list[str]:
    """Parse a file of sentences once, and keep the trees."""
    path = PARSED / f"{name}.conllu"
    if not path.exists():
        trees = read_trees(corpus_folder("trees") / f"simple/{name}.txt.gz")
        PARSED.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(trees["conllu"]), encoding="utf-8")
    return [f"{block}\n\n" for block in path.read_text(encoding="utf-8").split("\n\n") if block]


def corpus() -> list[str]:
    """Keep plain sentences. Of those with Tom, two thirds go, and most of the rest get another name."""
    draw, kept = random.Random(0), []
    for tree in parsed("tatoeba.train") + parsed("common_voice.train"):
        text = tree.partition("\n")[0].removeprefix("# text = ")
        if (
            PLAIN.fullmatch(text)
            and tree.count("\n") - 2 <= MAX_WORDS
            and (not TOM.search(text) or draw.random() < 1 / 3)
        ):
            kept.append(TOM.sub(draw.choice([name for name in NAMES if name == "Tom" or name not in text]), tree))
    draw.shuffle(kept)
    return kept


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/tree"),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 150,
    origin: Annotated[Path | None, typer.Option("--from", help="A checkpoint of this recipe to train on.")] = None,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped tree-generation checkpoint."""
    logging.disable_progress_bar()
    task = IterativeExpansionTask()
    train, dev = (Dataset.from_dict({"conllu": trees}) for trees in (corpus(), parsed("tatoeba.valid")[:200]))
    settings: dict[str, Any] = {
        "per_device_train_batch_size": 96,
        "learning_rate": 4e-3,
        "seed": int(origin is not None),
    }

    def start() -> IterativeExpansionPipeline:
        if origin is not None:
            return task.member.load(origin, device="cpu")
        return new_iterative_expansion(sentences_of(train.select(range(VOCABULARY_SAMPLE))))

    run_training(task, start, train, dev, output, max_minutes, resume=True, **settings)
    if install:
        ship(task.member, output)


if __name__ == "__main__":
    typer.run(main)
