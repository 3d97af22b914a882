"""The model-written business questions of `data/business-sql`, and the rule by which their answers are judged."""

import json
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

from latticework import Database

ARCHIVES = Path(__file__).parents[2] / "data/business-sql"
UNPACKED = Path("runs/business-sql")
WORDINGS = ("original", "plain", "other")
# Checkpoints, calibration and thresholds are chosen on these training databases, which are not trained on.
HELD_OUT = {"brewery", "city_permits", "law_firm", "online_ads", "shipments_sheet", "telecom"}
SPARE_COLUMNS = 2
MAX_PERMUTED = 6  # columns

Example = dict[str, Any]
Rows = Sequence[Sequence[Any]]


@cache
def unpacked(split: str) -> Path:
    if not (UNPACKED / split).is_dir():
        with tarfile.open(ARCHIVES / f"{split}.tar.xz") as archive:
            archive.extractall(UNPACKED, filter="data")
    return (UNPACKED / split).resolve()


def read_business(split: str) -> Iterator[Example]:
    """Yield each wording of each question as an example."""
    for folder in sorted(unpacked(split).iterdir()):
        for line in (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines():
            record = json.loads(line)
            shared = {name: record[name] for name in ("today", "kind", "defined")}
            shared |= {"query": record["query"] or "", "database": str(folder / f"{folder.name}.sqlite")}
            for wording, text in zip(WORDINGS, [record["question"], *record["reworded"]], strict=False):
                yield shared | {"question": text, "wording": wording}


def train_and_held_out() -> tuple[list[Example], list[Example]]:
    splits = [path.name.removesuffix(".tar.xz") for path in sorted(ARCHIVES.glob("train*.tar.xz"))]
    examples = [example for split in splits for example in read_business(split)]
    held_out = [example for example in examples if Path(example["database"]).stem in HELD_OUT]
    return [example for example in examples if Path(example["database"]).stem not in HELD_OUT], held_out


@cache
def opened(path: str, with_definitions: bool) -> Database:
    return Database(path, definitions=Path(path).with_name("definitions.json") if with_definitions else None)


def request_of(example: Example, with_definitions: bool = False) -> dict[str, Any]:
    database = opened(example["database"], with_definitions or example["defined"])
    return {"question": example["question"], "database": database, "today": example["today"]}


def is_right(sql: str | None, example: Example) -> bool:
    """Judge an answer. Only a refusal is right for a question that has none."""
    if not sql or not example["query"]:
        return not sql and not example["query"]
    source = opened(example["database"], False).source
    assert source is not None
    rows, gold = (source.run(query, 100_000, 60).rows for query in (sql, example["query"]))
    return same_answer(rows, gold, example["kind"])


def same_answer(rows: Rows, gold: Rows, kind: str) -> bool:
    """Apply the rule of the set's README."""
    if not rows or not gold:
        return not rows and not gold
    found, wanted = _to_seven_digits(rows), _to_seven_digits(gold)
    is_list_of_labels = len(wanted[0]) <= 2 and all(isinstance(cell, str) for cell in wanted[0])
    if is_list_of_labels and kind not in ("top_n", "trend"):
        found, wanted = list(dict.fromkeys(found)), list(dict.fromkeys(wanted))
    acceptable = [wanted]
    if kind == "top_n" and len(wanted[0]) > 1 and isinstance(wanted[0][-1], float):
        acceptable.append([row[:-1] for row in wanted])
    return any(_has_columns(found, answer, is_ordered=kind == "trend") for answer in acceptable)


def _to_seven_digits(rows: Rows) -> list[tuple[Any, ...]]:
    return [
        tuple(float(format(cell, ".7g")) if isinstance(cell, int | float) else cell for cell in row) for row in rows
    ]


def _has_columns(found: Rows, wanted: Rows, is_ordered: bool) -> bool:
    if len(found) != len(wanted) or not 0 <= len(found[0]) - len(wanted[0]) <= SPARE_COLUMNS:
        return False
    if len(wanted[0]) > MAX_PERMUTED:
        return Counter(found) == Counter(wanted)
    for columns in permutations(zip(*found, strict=True), len(wanted[0])):
        picked = list(zip(*columns, strict=True))
        if picked == wanted or (not is_ordered and Counter(picked) == Counter(wanted)):
            return True
    return False
