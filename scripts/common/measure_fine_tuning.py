"""Fine-tunes each shipped checkpoint on a few hundred examples: the figures of docs/fine-tuning.md."""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from zlib import crc32

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework.corpora.ner import read_ner, sentences_of, to_dataset
from latticework.corpora.ranking import read_ranking
from latticework.corpora.trees import read_trees
from latticework.training.run import hold_out, run_training, starting_point
from latticework_cli.options import TaskName
from latticework_cli.tasks import make_task
from scripts.common.corpus_folder import corpus_folder
from scripts.text2sql.spider import read_split

SIZE = 400
NEW_NAMES = {"PER": "人物", "LOC": "PLACE", "ORG": "COMPANY"}
DATABASES = {"car_1", "dog_kennels", "flight_2", "student_transcripts_tracking", "world_1"}

Splits = tuple[Dataset, Dataset]


def some(data: Dataset) -> Dataset:
    return data.select(sorted(random.Random(0).sample(range(len(data)), min(SIZE, len(data)))))


def new_labels() -> Splits:
    train, test = (read_ner(corpus_folder("ner") / f"resume/{split}.char.bmes.gz") for split in ("train", "test"))
    return some(train), test


def renamed_labels() -> Splits:
    def renamed(split: str) -> Dataset:
        data = sentences_of(read_ner(corpus_folder("ner") / f"uner_gsd/zh_gsdsimp-ud-{split}.iob2.gz"))
        return to_dataset(
            (text, [span._replace(label=NEW_NAMES[span.label]) for span in spans]) for text, spans in data
        )

    return some(renamed("train")), renamed("test")


def questions(split: str) -> Splits:
    """Questions with the same query stay on one side."""
    rows = [row for row in read_split(split).to_list() if Path(row["database"]).stem in DATABASES]
    train, test = ([row for row in rows if (crc32(row["query"].encode()) % 3 == 0) == side] for side in (False, True))
    return Dataset.from_list(train), Dataset.from_list(test)


def judgments() -> Splits:
    train, test = (read_ranking(corpus_folder("rerank") / "wikiqa", split) for split in ("train", "test"))
    return some(train), test


def treebank() -> Splits:
    train, test = (read_trees(corpus_folder("trees") / f"ud/en_atis-ud-{part}.conllu.gz") for part in ("train", "test"))
    return some(train), test


TRIALS: dict[str, tuple[TaskName, Callable[[], Splits]]] = {
    "resume": (TaskName.LATTICE_NER, new_labels),
    "renamed": (TaskName.LATTICE_NER, renamed_labels),
    "spider": (TaskName.TEXT2SQL, partial(questions, "dev")),
    "spider-syn": (TaskName.TEXT2SQL, partial(questions, "spider_syn_dev")),
    "wikiqa": (TaskName.PASSAGE_RERANK, judgments),
    "atis": (TaskName.TREE_GENERATION, treebank),
}


def trial(name: TaskName, data: Dataset, test: Dataset, minutes: float) -> str:
    task: Any = make_task(name, is_training=True)
    train, dev = hold_out(data, limit=task.dev_size, needed=task.needed_rows(data))
    pipeline = starting_point(task, train, origin=None, from_scratch=False)
    before, started = task.score(pipeline, test)[task.metric], time.monotonic()
    with TemporaryDirectory() as folder:
        run_training(task, lambda: pipeline, train, dev, folder, minutes)
        spent, after = (time.monotonic() - started) / 60, task.score(task.member.load(folder), test)[task.metric]
    return f"{len(data)} examples, {spent:.1f} min: {task.metric} {before:.2f} to {after:.2f} on {len(test)} others"


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(TRIALS))] = None, max_minutes: float = 3
) -> None:
    """Train as `latticework train` does, and score on data that neither training nor its dev part has seen."""
    logging.disable_progress_bar()
    for name in names or TRIALS:
        task, splits = TRIALS[name]
        print(f"{name}: {trial(task, *splits(), max_minutes)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
