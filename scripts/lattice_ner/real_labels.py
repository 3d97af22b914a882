"""Keeps the labels of `modern/real.*` apart from its sentences, which are other people's, and joins them again."""

import gzip
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from latticework.io.files import read_lines
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner.corpora import DATA

SPLITS = ("train", "dev")

app = typer.Typer(add_completion=False)


@app.command()
def strip() -> None:
    """Write the labels into the project, with a hash in place of each sentence."""
    for split in SPLITS:
        records = _read(corpus_folder("ner") / f"modern/real.{split}.jsonl.gz")
        _write(
            DATA / f"real.{split}.labels.jsonl.gz",
            ({"hash": hash_of(record.pop("text"))} | record for record in records),
        )


@app.command()
def restore(sources: list[Path]) -> None:
    """Rebuild `modern/real.*` among the corpora, from files of one sentence a line."""
    texts = {hash_of(line): line for source in sources for line in read_lines(source)}
    for split in SPLITS:
        path = corpus_folder("ner") / f"modern/real.{split}.jsonl.gz"
        if path.exists():
            raise SystemExit(f"{path} exists already.")
        labels = _read(DATA / f"real.{split}.labels.jsonl.gz")
        found = [record for record in labels if record["hash"] in texts]
        _write(path, ({"text": texts[record.pop("hash")]} | record for record in found))
        print(f"{split}: found {len(found):,} of {len(labels):,} sentences")


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_lines(path) if line]


def _write(path: Path, records: Iterable[dict[str, Any]]) -> None:
    lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    app()
