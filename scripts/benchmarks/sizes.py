"""Work of a given size. Each case runs in a process of its own, so that its peak memory is its own."""

import random
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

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


def csv_file(megabytes: int) -> Work:
    """Open an export of orders, in which ids, amounts, times and references hardly repeat."""
    draw, folder = random.Random(0), TemporaryDirectory()
    path, cities = Path(folder.name, "orders.csv"), ["Lisbon", "Oslo", "Zürich", "Dublin", "New York"]
    with path.open("w", encoding="utf-8") as file:
        size = file.write("id,customer,city,ordered,quantity,amount,discount,reference\n")
        while size < megabytes * 10**6:
            moment = datetime(2020, 1, 1) + timedelta(minutes=draw.randrange(2_000_000))
            buyer = f"Customer {draw.randrange(50_000)},{draw.choice(cities)}"
            sale = f'{draw.randint(1, 20)},"${draw.uniform(1, 5000):,.2f}",{draw.randrange(40)}%'
            size += file.write(f"{size},{buyer},{moment:%m/%d/%Y %I:%M %p},{sale},SO-{draw.getrandbits(32):08x}\n")
    return lambda: (folder, Database(path))


def shop_of(tables: int) -> str:
    """A script of tables that refer to each other, by keys that are declared and by keys that are not."""
    script = ""
    for n in range(tables):
        keys = f"part{n // 2}_id INT REFERENCES part{n // 2}, part{n + 1}_id INT"
        script += f"CREATE TABLE part{n} (id INT PRIMARY KEY, name TEXT, status TEXT, price REAL, day DATE, {keys});"
        rows = (f"({row}, 'name {n} {row}', 'status {row % 3}', {row}.5, '2024-01-1{row}', 1, 2)" for row in range(10))
        script += f"INSERT INTO part{n} VALUES {', '.join(rows)};"
    return script


def sqlite_tables(size: int) -> Work:
    folder = TemporaryDirectory()
    with closing(sqlite3.connect(path := Path(folder.name, "parts.sqlite"))) as connection:
        connection.executescript(f"BEGIN; {shop_of(size)} COMMIT;")
    return lambda: (folder, Database(path))


def ddl_tables(size: int) -> Work:
    Database(ddl=shop_of(2))  # imports the parser
    return partial(Database, ddl=shop_of(size))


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
    "MB of a CSV database": (csv_file, 4),
    "tables of a SQLite file": (sqlite_tables, 100),
    "tables of a dump": (ddl_tables, 100),
    "passages": (passages, 50),
    "triples of a graph": (graph, 30_000),
}


def measure(case: Callable[[int], Work], size: int, threads: int) -> tuple[float, float, float, float]:
    """Return the work's seconds on the clock and on the CPU, the MiB held before it, and the peak during it."""
    logging.disable_progress_bar()
    torch.set_num_threads(threads)
    work = case(size)
    Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
    before, started, used = _peak(), time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - started, time.process_time() - used, before, _peak()


def _peak() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024
