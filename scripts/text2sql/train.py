"""The recipe of the shipped `text2sql` checkpoint."""

import json
import random
from pathlib import Path
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import Database, ShadowGnnPipeline
from latticework.structures.database.database import as_database
from latticework.tokenization.collators.shadowgnn import read_lesson
from latticework.tokenization.linking.links import Question
from latticework.training.run import run_training
from latticework.training.shadowgnn import Batch, ShadowGnnTask, new_shadowgnn
from scripts.common.corpus_folder import corpus_folder
from scripts.common.shipping import ship
from scripts.text2sql.calibration import calibrate
from scripts.text2sql.questions import generate, small_talk
from scripts.text2sql.spider import read_split, train_and_held_out

GENERATED = 0.4  # of Spider's simplest examples, which soon have little to teach, give way to a generated one
UNANSWERABLE = 0.012
REWORDED = 0.15  # are drawn in Spider-Syn's wording
DESCRIBED = 0.15  # read Spider's cleaned names in place of the raw ones
CASUAL = 0.12  # lose their capitals, quotation marks and final sign


class Variation:
    """A `datasets` transform. It draws from the global `random`, whose state `Trainer` seeds, saves and restores."""

    def __init__(self, train: Dataset) -> None:
        self.raw = {path: as_database(path) for path in sorted(set(train["database"]))}
        schemas = {one["db_id"]: one for one in json.loads((corpus_folder("sql") / "tables.json").read_bytes())}
        self.described = {path: _described(path, schemas[Path(path).stem]) for path in self.raw}
        original, reworded = (read_split(name).to_dict()["question"] for name in ("train_spider", "spider_syn_train"))
        self.rewordings = dict(zip(original, reworded, strict=True))
        self.questions = train.to_dict()["question"]

    def __call__(self, batch: Batch) -> Batch:
        examples = map(self.vary, batch["question"], batch["query"], batch["database"])
        return dict(zip(("question", "query", "database"), map(list, zip(*examples, strict=True)), strict=True))

    def vary(self, question: str, query: str, path: str) -> tuple[str, str, Database]:
        database = (self.described if random.random() < DESCRIBED else self.raw)[path]
        is_simple = query.upper().count("SELECT") == 1 and not any(w in query.upper() for w in (" JOIN ", "GROUP BY"))
        if random.random() < UNANSWERABLE:
            question, query = self.foreign_question(database), ""
        elif is_simple and len(question.split()) <= 14 and random.random() < GENERATED:
            question, query, database = self.generated()
        elif random.random() < REWORDED:
            question = (
                self.rewordings[question] if self.can_teach(self.rewordings[question], query, database) else question
            )
        if random.random() < CASUAL:
            question = question.lower().replace('"', "").rstrip("?. ")
        return question, query, database

    def generated(self) -> tuple[str, str, Database]:
        while True:
            database, (question, query) = generate(list(self.described.values()))
            database = self.raw[str(database.source)] if random.random() < 0.7 else database
            if self.can_teach(question, query, database):
                return question, query, database

    def foreign_question(self, database: Database) -> str:
        """Return small talk, or a question about another database that names no table or cell of this one."""
        question = random.choice(self.questions)
        links = Question(question, database).links
        is_foreign = len(question.split()) < 14 and not any(link.match in ("exact", "value") for link in links)
        return question if is_foreign else small_talk().text

    @staticmethod
    def can_teach(question: str, query: str, database: Database) -> bool:
        try:
            read_lesson({"question": question, "query": query, "database": database})
        except ValueError:
            return False
        return True


def _described(path: str, schema: dict[str, Any]) -> Database:
    tables = schema["table_names_original"]
    names = dict(zip(tables, schema["table_names"], strict=True))
    for (table, raw), (_, cleaned) in zip(schema["column_names_original"][1:], schema["column_names"][1:], strict=True):
        names[f"{tables[table]}.{raw}"] = cleaned
    found = as_database(path).schema
    return Database(path, descriptions={name: text for name, text in names.items() if found.find(*name.split(".", 1))})


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path(
        "runs/text2sql"
    ),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 100,
    origin: Annotated[Path | None, typer.Option("--from", help="A checkpoint of this recipe to train on.")] = None,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped text2sql checkpoint."""
    logging.disable_progress_bar()
    train, held_out = train_and_held_out()
    task = ShadowGnnTask(vary=Variation(train))
    settings: dict[str, Any] = {"num_train_epochs": 100, "per_device_train_batch_size": 32, "learning_rate": 1.2e-3}
    settings |= {"load_best_model_at_end": False}  # the sample that is scored on the way is too small to choose by

    def start() -> ShadowGnnPipeline:
        return new_shadowgnn() if origin is None else task.member.load(origin, device="cpu")

    sample = held_out.select(range(0, len(held_out), 4))
    run_training(task, start, train, sample, output, max_minutes, resume=True, **settings)
    trained = task.member.load(output)
    calibrate(trained, held_out)
    trained.save_pretrained(output)
    if install:
        ship(task.member, output)


if __name__ == "__main__":
    typer.run(main)
