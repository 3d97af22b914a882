"""Work of a given size. Each case runs in a process of its own, so that its peak memory is its own."""

import random
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from transformers.utils import logging

from latticework import Database, KnowledgeGraph, Lexicon
from latticework.corpora.ner import read_ner
from latticework.corpora.ranking import read_ranking
from latticework.registry import LATTICE_NER, PASSAGE_RERANK, TEXT2SQL
from scripts.common.corpus_folder import corpus_folder

Work = Callable[[], object]


def msra(characters: int) -> str:
    return "".join(read_ner(corpus_folder("ner") / "msra/test.char.bmes.gz")["text"])[:characters]


def ranking(passages: int) -> tuple[str, list[str]]:
    queries = read_ranking(corpus_folder("rerank") / "trec-dl-2019").to_list()
    return queries[0]["query"], list(islice(cycle(queries[0]["passages"]), passages))


def document(size: int) -> Work:
    return partial(LATTICE_NER.load(device="cpu"), msra(size))


def lexicon(size: int) -> Work:
    draw, text = random.Random(0), msra(10_000)
    words = Lexicon("".join(draw.choices(text, k=draw.randint(3, 6))) + "司" for _ in range(size))
    return partial(LATTICE_NER.load(device="cpu"), text, words)


def schema(size: int) -> Work:
    words = sorted({word for passage in ranking(100)[1] for word in passage.lower().split() if word.isalpha()})
    draw = random.Random(0)
    tables = (", ".join(f'"{word}" TEXT' for word in draw.sample(words, 10)) for _ in range(size // 10))
    ddl = "".join(f"CREATE TABLE {draw.choice(words)}_{n} ({columns});" for n, columns in enumerate(tables))
    database = Database(ddl=ddl + Path("examples/shop.sql").read_text(encoding="utf-8"))
    return partial(TEXT2SQL.load(device="cpu"), ["How many customers have no email?"] * 10, database)


def passages(size: int) -> Work:
    return partial(PASSAGE_RERANK.load(device="cpu"), *ranking(size))


def graph(size: int) -> Work:
    draw = random.Random(0)
    triples = ((f"code{draw.randrange(size)}", "part_of", f"code{draw.randrange(size)}") for _ in range(size))
    return partial(PASSAGE_RERANK.load(device="cpu"), *ranking(50), knowledge=KnowledgeGraph(triples))


def flat_step(size: int) -> Work:
    """One training step on ten sentences of this many characters."""
    ner, text = LATTICE_NER.load(device="cpu"), msra(10 * size)
    batch = ner.collator()(
        [{"text": text[start : start + size], "entities": []} for start in range(0, len(text), size)]
    )
    optimizer = torch.optim.AdamW(ner.model.train().parameters())

    def step() -> None:
        ner.model(**batch).loss.backward()
        optimizer.step()

    return step


CASES: dict[str, tuple[Callable[[int], Work], int]] = {  # each with its usual size
    "characters of a document": (document, 15_000),
    "entries of a lexicon": (lexicon, 50_000),
    "columns of a schema": (schema, 200),
    "passages": (passages, 50),
    "triples of a graph": (graph, 30_000),
}


def measure(case: Callable[[int], Work], size: int, threads: int) -> tuple[float, float, float]:
    """Return the seconds of the work, the MiB that the process held before it, and its peak during it."""
    logging.disable_progress_bar()
    torch.set_num_threads(threads)
    work = case(size)
    Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
    before, started = _peak(), time.perf_counter()
    work()
    return time.perf_counter() - started, before, _peak()


def _peak() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024
