"""The figures of docs/performance.md. OMP_NUM_THREADS sets the threads of both sides."""

import json
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from unittest.mock import patch

import torch
import typer
from datasets import Dataset
from transformers.utils import logging

from latticework.pipelines.onnx_graphs import Session
from latticework.registry import FAMILY
from latticework.training.arguments import training_arguments
from latticework.training.loop.budget import Budget
from latticework.training.trainer import LatticeworkTrainer
from latticework_cli.options import TaskName
from latticework_cli.tasks import make_task
from scripts.benchmarks.load import measure_load
from scripts.benchmarks.races import RACES, Methods, Race, Runner, spread
from scripts.benchmarks.sizes import CASES, flat_step, measure
from scripts.common.corpus_folder import corpus_folder
from scripts.text2sql.spider import databases

COLD_START = """
import json, sys, time
started = time.perf_counter()
import latticework
from transformers import pipeline
imported = time.perf_counter()
pipe = pipeline(sys.argv[1], device="cpu")
loaded = time.perf_counter()
pipe(json.loads(sys.argv[2]))
print(json.dumps([imported - started, loaded - imported, time.perf_counter() - loaded]))
"""
FIRST_REQUESTS = {
    "lattice-ner": {"text": "张伟今天到北京参加会议"},
    "text2sql": {"question": "How many customers are in Lisbon?", "database": "examples/shop.sqlite"},
    "passage-rerank": {"query": "PO limit", "passages": ["A purchase order has a limit."]},
    "tree-generation": {"seed": 0},
}
TRAINING_DATA = {
    "lattice-ner": "ner/cluener/dev.json.gz",
    "text2sql": "sql/dev.json.gz",
    "passage-rerank": "rerank/wikiqa",
    "tree-generation": "trees/parsed/tatoeba.valid.conllu.gz",
}

app = typer.Typer(help=__doc__, add_completion=False)


@app.callback(invoke_without_command=True)
def everything(context: typer.Context) -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    for part in () if context.invoked_subcommand else (race, sizes, training, start, server):
        part()


@app.command()
def server(seconds: float = 60) -> None:
    """Send the requests of 16 clients to `latticework serve`, and compare with the pipeline in this process."""
    for task in ("passage-rerank", "lattice-ner"):
        measure_load(task, seconds)


@app.command()
def race(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(RACES))] = None,
    rounds: int = 3,
    device: str = "cpu",
) -> None:
    """Time each pipeline and its peers in turns, and split its time into its stages."""
    square = torch.randn(2048, 2048, device=device)
    limit = max(rate(Runner(lambda: (square @ square).sum().item(), 2 * 2048**3)) for _ in range(5))
    print(f"{torch.get_num_threads()} threads on {device}; a large matrix product runs at {limit / 1e9:.0f} GFLOP/s")
    for name in names or RACES:
        contest, runners = RACES[name](device), {}
        for peer, by_size in contest.peers.items():
            size = max(by_size, key=lambda size: rate(by_size[size]))
            runners[f"{peer} at batch size {size}"] = by_size[size]
        for runner in contest.ours.values():
            runner.work()
        turns = [{side: rate(runner) for side, runner in (contest.ours | runners).items()} for _ in range(rounds)]
        for ours, runner in contest.ours.items():
            print(f"{name}, {ours}: {median(turn[ours] for turn in turns):,.1f} {contest.unit}/s")
            for peer in runners:
                ratios = sorted(turn[ours] / turn[peer] for turn in turns)
                spans = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
                print(f"  {spans} times {peer}: {median(turn[peer] for turn in turns):,.1f}")
            print(f"  {stages(contest, runner)}", flush=True)


@app.command()
def sizes(only: Annotated[str, typer.Option(help="A word of the cases' names.")] = "") -> None:
    """Time and memory at a usual size and at ten times that, and the memory of a training step of FLAT."""
    jobs = [(name, case, size * factor) for name, (case, size) in CASES.items() for factor in (1, 10)]
    jobs.append(("characters in each of ten training sentences", flat_step, 300))
    for name, case, size in (job for job in jobs if only in job[0]):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, used, before, peak = pool.apply(measure, (case, size, torch.get_num_threads()))
        memory = f"{before:.0f} MiB before, {peak - before:.0f} MiB more"
        print(f"{size:,} {name}: {seconds:.2f} s ({used:.2f} s of CPU), {memory}", flush=True)


@app.command()
def training(steps: int = 8) -> None:
    """Examples per second in fine-tuning, at each task's own settings."""
    for name, path in TRAINING_DATA.items():
        task = make_task(TaskName(name), is_training=False, database=databases() if name == "text2sql" else None)
        whole = task.read(corpus_folder(path.partition("/")[0]) / path.partition("/")[2])
        data = Dataset.from_list(spread(whole, min(len(whole), 512)))
        pipeline = task.adapt(task.member.load(), data)
        with TemporaryDirectory() as folder:
            chosen = task.arguments(pipeline) | {"max_steps": steps, "eval_strategy": "no", "save_strategy": "no"}
            trainer = LatticeworkTrainer(
                task, pipeline, data, data, training_arguments(Path(folder), "", chosen), Budget()
            )
            print(
                f"{name}: {rate(Runner(trainer.train, steps * trainer.examples_per_batch)):.1f} examples/s", flush=True
            )


@app.command()
def start(rounds: int = 3) -> None:
    """The median seconds from a cold interpreter to the first answer."""
    for task in FAMILY:
        command = [sys.executable, "-c", COLD_START, task, json.dumps(FIRST_REQUESTS[task])]
        turns = [json.loads(subprocess.run(command, capture_output=True, check=True).stdout) for _ in range(rounds)]
        seconds = map(median, zip(*turns, strict=True))
        print("{}: imports {:.2f} s, loading {:.2f} s, first answer {:.2f} s".format(task, *seconds), flush=True)


def rate(runner: Runner) -> float:
    started = time.perf_counter()
    runner.work()
    return runner.items / (time.perf_counter() - started)


def stages(contest: Race, runner: Runner) -> str:
    with clocked(contest.preparation) as preparation, clocked([*contest.network, (Session, "__call__")]) as network:
        total = runner.items / rate(runner)
    shares = [sum(preparation) / total, sum(network) / total]
    return "preparation {:.0%}, network {:.0%}, decoding {:.0%}".format(*shares, 1 - sum(shares))


@contextmanager
def clocked(methods: Methods) -> Iterator[list[float]]:
    """Yield the seconds of each outermost call of these methods."""
    seconds: list[float] = []
    running: list[float] = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            running.append(time.perf_counter())
            result = method(*args, **kwargs)
            spent = time.perf_counter() - running.pop()
            seconds.extend([] if running else [spent])
            return result

        return call

    with ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield seconds


if __name__ == "__main__":
    app()
