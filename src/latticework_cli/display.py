"""Results as tables for a person to read."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def show_entities(entities: list[dict[str, Any]]) -> None:
    if not entities:
        print("No entities found.")
        return
    rows = (
        (e["word"], e["entity_group"], f"{e['start']}:{e['end']}", f"{e['score']:.2f}", _evidence(e["evidence"]))
        for e in entities
    )
    _show_table(["entity", "type", "span", "score", "evidence"], rows)


def show_scores(scores: dict[str, Any]) -> None:
    rows = (
        (label, *(f"{row[key]:.2f}" for key in ("precision", "recall", "f1")), str(row["support"]))
        for label, row in [*scores["labels"].items(), ("all", scores)]
    )
    _show_table(["label", "precision", "recall", "F1", "entities"], rows)


def _evidence(words: list[dict[str, Any]]) -> str:
    return " ".join(
        word["word"] + (f"/{word['type']}" if word["type"] else "") + ("(yours)" if word["source"] == "user" else "")
        for word in words
    )


def _show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, a user's [brackets] are not taken for markup
    Console().print(table)
