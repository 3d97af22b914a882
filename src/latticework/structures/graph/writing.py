"""Writes triples in the format that a file's suffix names."""

import csv
import gzip
import json
from collections.abc import Iterable
from io import BytesIO, StringIO
from pathlib import Path

from latticework.io.faults import require
from latticework.io.files import suffix_of
from latticework.io.tables import guarded
from latticework.structures.graph.glossary import Triple

HEADER = ("head", "relation", "tail")
SUFFIXES = (".tsv", ".txt", ".csv", ".json", ".jsonl", ".xlsx")


def check_suffix(path: Path) -> str:
    """A name without a suffix gets TSV."""
    suffix = suffix_of(path) or ".tsv"
    if suffix not in SUFFIXES or path.suffix.lower() not in ("", suffix, ".gz"):
        raise ValueError(f"{path} must end in one of {', '.join(SUFFIXES)}, which .gz may follow.")
    return suffix


def write_graph(triples: Iterable[Triple], path: Path) -> None:
    match check_suffix(path):
        case ".json":
            data = json.dumps(list(triples), ensure_ascii=False).encode()
        case ".jsonl":
            records = (dict(zip(HEADER, triple, strict=True)) for triple in triples)
            data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
        case ".xlsx":
            workbook, binary = require("openpyxl").Workbook(), BytesIO()
            for row in _rows(triples):
                workbook.active.append(row)
            workbook.save(binary)
            data = binary.getvalue()
        case suffix:
            text = StringIO()
            csv.writer(text, delimiter="," if suffix == ".csv" else "\t", lineterminator="\n").writerows(_rows(triples))
            data = text.getvalue().encode()
    path.write_bytes(gzip.compress(data) if path.suffix.lower() == ".gz" else data)


def _rows(triples: Iterable[Triple]) -> list[list[str]]:
    return [list(HEADER), *([guarded(" ".join(name.split())) for name in triple] for triple in triples)]
