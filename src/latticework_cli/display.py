"""Results as tables for a person to read."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from rich.tree import Tree

PASSAGE_WIDTH = 200
HEADERS = {"labels": "label", "f1": "F1", "ndcg@10": "nDCG@10", "mrr@10": "MRR@10"}


def show_entities(entities: list[dict[str, Any]] | dict[str, Any]) -> None:
    """Show a table or, of a redaction, the masked text alone."""
    if isinstance(entities, dict):
        print(entities["text"])
        return
    if not entities:
        print("No entities found.")
        return
    rows = (
        (e["word"], e["entity_group"], f"{e['start']}:{e['end']}", f"{e['score']:.2f}", _evidence(e["evidence"]))
        for e in entities
    )
    _show_table(["entity", "type", "span", "score", "evidence"], rows)


def show_query(result: dict[str, Any]) -> None:
    print(result["sql"] or "I do not know.")
    unused = ", ".join(word["word"] for word in result["unused_words"])
    score = f"score {result['score']:.2f}"
    for remark in (score, unused and f"unused words: {unused}", result["message"], result["explanation"]):
        if remark:
            print(f"-- {' '.join(remark.split())}")
    if result["rows"] is not None:
        print()
        _show_table(
            result["columns"], (["NULL" if cell is None else str(cell) for cell in row] for row in result["rows"])
        )
        if result["truncated"]:
            print(f"Only the first {len(result['rows']):,} rows are shown.")


def show_ranking(ranking: list[dict[str, Any]]) -> None:
    if not ranking:
        print("No passages.")
    for rank, result in enumerate(ranking, start=1):
        text = " ".join(result["text"][result["start"] : result["end"]].split())
        print(f"{rank:2}. {result['score']:6.2f}  {text[:PASSAGE_WIDTH]}{'...' * (len(text) > PASSAGE_WIDTH)}")
        for path in result["paths"]:
            facts = [
                f"{head} -{relation}-> {tail}{' (built in)' * (source == 'builtin')}"
                for (head, relation, tail), source in zip(path["triples"], path["sources"], strict=True)
            ]
            print(" " * 12 + "; ".join(facts))


def show_sentences(results: list[dict[str, Any]], conllu: bool, draw: bool) -> None:
    for result in results:
        print(result["conllu"] if conllu else result["generated_text"] + "\n", end="")
        if draw:
            branches = [Tree(Text(f"{word['form']}  {word['deprel']} {word['upos']}")) for word in result["tree"]]
            top = Tree("", hide_root=True)
            for word, branch in zip(result["tree"], branches, strict=True):
                [top, *branches][word["head"]].children.append(branch)
            Console().print(top, "")


def show_scores(scores: dict[str, Any]) -> None:
    """Show a row for each part of the data, if the scores have a dict of such parts, and one for all of it."""
    title, parts = next(((name, parts) for name, parts in scores.items() if isinstance(parts, dict)), ("", {}))
    names = [name for name in scores if name != title]
    rows = (
        (part, *(f"{row[name]:.2f}" if isinstance(row[name], float) else str(row[name]) for name in names))
        for part, row in [*parts.items(), ("all", scores)]
    )
    _show_table([HEADERS.get(name, name.replace("_", " ")) for name in [title, *names]], rows)


def show_change(metric: str, scores: dict[str, Any]) -> None:
    before, after = (scores[when][metric] for when in ("before", "after"))
    print(f"\n{HEADERS.get(metric, metric.replace('_', ' '))} on the dev data: {before:.2f} before, {after:.2f} after")
    if after < before:
        print("Training made the model worse here. Try more data, or a lower --learning-rate.")


def _evidence(words: list[dict[str, Any]]) -> str:
    parts = []
    for word in words:
        word_type = f"/{word['type']}" if word["type"] else ""
        owner = "(yours)" * (word["source"] == "user") if word["id"] is None else f"(yours: {word['id']})"
        parts.append(word["word"] + word_type + owner)
    return " ".join(parts)


def _show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(Text(header), overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, a user's [brackets] are not taken for markup
    Console().print(table)
