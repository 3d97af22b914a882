"""Spider and its variants, as the text2sql recipes find them under `$LATTICEWORK_DATA/sql`."""

import tarfile
from functools import cache
from pathlib import Path

from datasets import Dataset

from latticework.corpora.sql import read_sql_pairs
from scripts.common.corpus_folder import corpus_folder

UNPACKED = Path("runs/sql")
HELD_OUT = {"apartment_rentals", "cinema", "climbing", "coffee_shop", "dorm_1", "gymnast", "loan_1", "wine_1"}


@cache
def databases() -> Path:
    if not (UNPACKED / "database").is_dir():
        with tarfile.open(corpus_folder("sql") / "database.tar.xz") as archive:
            archive.extractall(UNPACKED, filter="data")
    return (UNPACKED / "database").resolve()


def read_split(name: str) -> Dataset:
    return read_sql_pairs(corpus_folder("sql") / f"{name}.json.gz", databases())


def train_and_held_out() -> tuple[Dataset, Dataset]:
    """Split Spider's training set by database. Checkpoints and thresholds are chosen on the held-out ones."""
    data = read_split("train_spider")
    is_held = [Path(path).stem in HELD_OUT for path in data["database"]]
    return tuple(data.select([row for row, held in enumerate(is_held) if held == side]) for side in (False, True))
