"""Measures a `text2sql` checkpoint: the figures of docs/text2sql.md."""

import resource
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import Database
from latticework.metrics.sql_execution import execution_match
from latticework.pipelines.decoding.search import Hypothesis
from latticework.registry import TEXT2SQL
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import teach
from latticework.sql.reader import read_sql
from latticework.structures.database.database import as_database
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import literals_of
from latticework.tokenization.shadowgnn import Reading
from latticework.training.run import run_training
from latticework.training.shadowgnn import ShadowGnnTask, accuracy, new_shadowgnn, requests_of
from scripts.text2sql.spider import read_split, train_and_held_out

app = typer.Typer(help=__doc__)
ABLATIONS: dict[str, dict[str, Any]] = {
    "shadowgnn": {"keep_semantic_schema": False},
    "rat-only": {"num_projection_layers": 0, "num_relation_layers": 4},
}


def runnable(data: Dataset) -> Dataset:
    """Leave out the gold queries that do not run."""
    rows = []
    for row, example in enumerate(data.to_list()):
        with suppress(ValueError):
            execution_match("", example["query"], example["database"])
            rows.append(row)
    return data.select(rows)


def show(name: str, scores: dict[str, Any]) -> None:
    parts = [*scores["hardness"].items(), ("all", scores)]
    cells = (f"{level} {part['execution']:.1f} / {part['exact_match']:.1f}" for level, part in parts)
    print(f"{name} ({scores['support']}), execution / exact match: {', '.join(cells)}", flush=True)


@app.command()
def quality(splits: Annotated[list[str] | None, typer.Argument()] = None, model: Path | None = None) -> None:
    """Accuracy at the pipeline's defaults, by hardness and by confidence."""
    logging.disable_progress_bar()
    sql = TEXT2SQL.load(model)
    for name in splits or ["dev", "spider_syn_dev", "spider_dk", "spider_realistic"]:
        data = runnable(train_and_held_out()[1] if name == "held-out" else read_split(name))
        results = sql(requests_of(data), execute=True, timeout=60)
        predictions = [result["sql"] or "" for result in results]
        show(name, accuracy(predictions, data))
        right = list(map(execution_match, predictions, data["query"], data["database"]))
        ranked = sorted(zip((result["score"] for result in results), right, strict=True), key=lambda pair: -pair[0])
        tenths = [ranked[len(ranked) * tenth // 10 : len(ranked) * (tenth + 1) // 10] for tenth in range(10)]
        error = sum(abs(sum(score - is_right for score, is_right in tenth)) for tenth in tenths) / len(ranked)
        print(
            f"  confident half {100 * fmean(is_right for _, is_right in ranked[: len(ranked) // 2]):.1f},",
            f"calibration error {100 * error:.1f}, abstentions {predictions.count('')},",
            f"failed to run {sum(bool(result['sql']) and result['rows'] is None for result in results)}",
        )


@app.command()
def coverage() -> None:
    """The share of dev's gold queries that give the same rows after SQL -> actions -> SQL, given their values."""
    examples, kept = read_split("dev").to_list(), Counter[str]()
    for example in examples:
        database = as_database(example["database"])
        reading = Reading(Question(example["question"], database), database.schema.nodes)
        with suppress(ValueError):
            gold = read_sql(example["query"], database.schema)
            rebuilt = Hypothesis.replay(0, reading, [action for _, action in teach(gold, reading.scope)]).statement
            for (operand, _), (given, _) in zip(literals_of(rebuilt), literals_of(gold), strict=True):
                operand.value = given.value
            # Gold queries compare numbers that are stored as text as text, so the pipeline's casts change their rows.
            schemas = {"as written": replace(database.schema, textual_numbers={}), "with casts": database.schema}
            for name, schema in schemas.items():
                kept[name] += execution_match(write_sql(rebuilt, schema), example["query"], example["database"])
    for name, count in kept.items():
        print(f"{name}: {count} of {len(examples)}, {100 * count / len(examples):.1f}%")


@app.command()
def ablation(output: Path = Path("runs/ablation"), epochs: int = 2) -> None:
    """Train on a tenth of the questions, in the paper's form and with relation-aware layers alone."""
    logging.disable_progress_bar()
    (train, held_out), task = train_and_held_out(), ShadowGnnTask()
    tenth, sample = train.shuffle(seed=0).select(range(700)), held_out.select(range(2))
    settings: dict[str, Any] = {"num_train_epochs": epochs, "learning_rate": 1.2e-3, "load_best_model_at_end": False}
    for name, switches in ABLATIONS.items():
        start = partial(new_shadowgnn, **switches)
        run_training(task, start, tenth, sample, output / name, resume=True, **settings)
        show(name, task.score(task.member.load(output / name), read_split("dev")))


@app.command()
def scale(rows: int = 10_000_000) -> None:
    """Time and peak memory to index one large table."""
    with TemporaryDirectory() as folder:
        with closing(sqlite3.connect(path := Path(folder, "large.sqlite"))) as connection:
            connection.executescript(f"""
                CREATE TABLE sales AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
                SELECT i AS id, 'buyer ' || i AS buyer, 'town ' || (i % 500) AS town, i % 977 AS amount FROM n""")
        before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        Database(path)
        grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
        print(f"{rows:,} rows: {time.process_time() - started:.1f} s, and the peak of memory grew by {grown:.0f} MiB")


if __name__ == "__main__":
    app()
