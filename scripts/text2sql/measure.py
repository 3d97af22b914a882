"""Measures a `text2sql` checkpoint: the figures of docs/text2sql.md."""

import json
import resource
import sqlite3
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import Database, ShadowGnnPipeline
from latticework.metrics.sql_execution import execution_match
from latticework.pipelines.decoding.search import Hypothesis
from latticework.registry import TEXT2SQL
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import teach
from latticework.tokenization.collators.shadowgnn import read_target
from latticework.tokenization.linking.literals import fill_values
from latticework.training.run import run_training
from latticework.training.shadowgnn import ShadowGnnTask, accuracy, requests_of
from latticework.training.shadowgnn_models import grow_shadowgnn, new_shadowgnn
from scripts.text2sql import bird as bird_set
from scripts.text2sql import business as business_set
from scripts.text2sql.business import Example
from scripts.text2sql.spider import read_split, train_and_held_out

app = typer.Typer(help=__doc__)
CONFIDENT = 0.7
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
def business(
    model: Path | None = None,
    held_out: bool = False,
    answers: Path | None = None,
    backend: str = "torch",
    fast: bool = False,
) -> None:
    """The business set's dev questions in two wordings, at the pipeline's defaults. `answers` receives each verdict."""
    logging.disable_progress_bar()
    sql = TEXT2SQL.load(model, backend=backend, fast=fast)
    examples = business_set.train_and_held_out()[1] if held_out else business_set.read_business("dev")
    judged = _judged(sql, [example for example in examples if example["wording"] != "other"], with_definitions=False)
    undefined = [example for example in judged if not example["defined"]]
    answerable = [example for example in undefined if example["query"]]
    confident = [example for example in undefined if example["sql"] and example["score"] >= CONFIDENT]
    for wording in ("plain", "original"):
        _report(f"{wording} wording", [example for example in answerable if example["wording"] == wording])
        _report(f"{wording} wording, defined", [e for e in judged if e["defined"] and e["wording"] == wording])
    _report("both wordings", answerable)
    _report("both wordings, given definitions", _judged(sql, answerable, with_definitions=True))
    _report("unanswerable, refused", [example for example in judged if not example["query"]])
    _report(f"scoring {CONFIDENT} or more, which {100 * len(confident) / len(undefined):.1f}% do", confident)
    for kind in sorted({example["kind"] for example in answerable}):
        _report(f"  {kind}", [example for example in answerable if example["kind"] == kind])
    print(f"failed to run: {sum(example['failed'] for example in judged)}")
    _write(judged, answers)


@app.command()
def bird(model: Path | None = None, answers: Path | None = None) -> None:
    """BIRD's questions on two databases that training leaves out, without evidence, by the business set's rule."""
    logging.disable_progress_bar()
    judged = _judged(TEXT2SQL.load(model), list(filter(_has_rows, bird_set.held_out_examples())), False)
    confident = [example for example in judged if example["sql"] and example["score"] >= CONFIDENT]
    _report("all", judged)
    _report("answered", [example for example in judged if example["sql"]])
    _report(f"scoring {CONFIDENT} or more", confident)
    _write(judged, answers)


def _has_rows(example: Example) -> bool:
    source = business_set.opened(example["database"], False).source
    assert source is not None
    try:
        return bool(source.run(example["query"], 1, 10).rows)
    except ValueError:
        return False


def _write(judged: list[Example], path: Path | None) -> None:
    if path:
        path.write_text("".join(f"{json.dumps(example)}\n" for example in judged), encoding="utf-8")


def _judged(sql: ShadowGnnPipeline, examples: list[Example], with_definitions: bool) -> list[Example]:
    results = sql([business_set.request_of(example, with_definitions) for example in examples], execute=True)
    judged = []
    for example, result in zip(examples, results, strict=True):
        has_failed = result["reason"] in ("database_error", "timeout")
        is_right = not has_failed and business_set.is_right(result["sql"], example)
        kept = {key: result[key] for key in ("sql", "score", "message", "alternatives")}
        judged.append(example | kept | {"right": is_right, "failed": has_failed})
    return judged


def _report(name: str, examples: list[Example]) -> None:
    right = sum(example["right"] for example in examples)
    print(f"{name}: {100 * right / max(len(examples), 1):.1f} ({right} of {len(examples)})", flush=True)


@app.command()
def coverage() -> None:
    """The share of the business set's dev queries that give the same rows after SQL -> actions -> SQL."""
    tokenizer, judged = grow_shadowgnn(TEXT2SQL.load()).tokenizer, []
    for example in business_set.read_business("dev"):
        if example["query"] and example["wording"] == "plain":
            judged.append({"right": False})
            with suppress(ValueError):
                reading, gold, *_ = read_target(example | business_set.request_of(example), tokenizer)
                actions = [choice.current for choice in teach(gold, reading.scope) if choice.current is not None]
                rebuilt = Hypothesis.replay(0, reading, actions).statement
                fill_values(rebuilt, reading.question)
                judged[-1]["right"] = business_set.is_right(write_sql(rebuilt, reading.scope.schema), example)
    _report("survive", judged)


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
