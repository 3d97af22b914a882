"""Draws a `text2sql` result."""

from collections.abc import Mapping, Sequence
from typing import Any

from latticework.drawings.canvas import CARD, FAINT, FONT, INK, TINTS, Canvas, Drawing, centres, escape, width_of
from latticework.text.words import split_question

KINDS = {"exact": TINTS[0], "partial": "#e0e7ff", "value": TINTS[1]}
UNUSED = "#fecaca"
SHOWN_ROWS = 50


def draw_query(question: str, result: Mapping[str, Any]) -> Drawing:
    """Show the SQL, its confidence, which word linked to which table or column, and any rows."""
    query = escape(result["sql"] or "I do not know.")
    parts = [
        f'<pre style="font:15px/1.5 {FONT};color:{INK};white-space:pre-wrap;margin:0 0 8px">{query}</pre>',
        f'<div style="color:{INK};margin-bottom:8px">{escape(result.get("explanation") or "")}</div>',
        f'<div style="color:{FAINT}">confidence {result["score"]:.0%} <meter value="{result["score"]}"></meter></div>',
        f'<div style="color:{FAINT}">{escape(result["message"] or "")}</div>',
        _links(question, result),
        "" if result["rows"] is None else _table(result["columns"], result["rows"], result["truncated"]),
    ]
    return Drawing(f'<div style="{CARD};overflow-x:auto">{"".join(parts)}</div>')


def _links(question: str, result: Mapping[str, Any]) -> Drawing:
    words, canvas, links = split_question(question), Canvas(), result["links"]
    places = centres([width_of(word.text) + 11 for word in words], gap=3)
    names = list(dict.fromkeys(map(_target, links)))
    targets, right = {}, 0.0
    for name in names:  # each under its first word, if there is room
        start = next(link["start"] for link in links if _target(link) == name)
        wanted = next(x for word, x in zip(words, places, strict=True) if word.start >= start)
        targets[name] = max(wanted, right + (half := width_of(name, 13) / 2 + 8))
        right = targets[name] + half
    for word, x in zip(words, places, strict=True):
        own = [link for link in links if link["start"] <= word.start < link["end"]]
        is_unused = any(unused["start"] == word.start for unused in result["unused_words"])
        canvas.tag(x, 12, word.text, KINDS[own[-1]["kind"]] if own else UNUSED if is_unused else "none")
        for link in own:
            canvas.line((x, 24), (targets[_target(link)], 62))
    for name, link in {_target(link): link for link in links}.items():
        canvas.tag(targets[name], 73, name, KINDS[link["kind"]], size=13)
    return canvas.finish("The words that link to the schema")


def _target(link: Mapping[str, Any]) -> str:
    name = link["table"] if link["column"] is None else f"{link['table']}.{link['column']}"
    return str(name) if link["value"] is None else f"{name}: {link['value']}"


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]], truncated: bool) -> str:
    style = f"color:{INK};border:1px solid #e5e7eb;padding:3px 10px;text-align:left"

    def row(cells: Sequence[Any], tag: str) -> str:
        texts = ("NULL" if cell is None else escape(cell) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="{style}">{text}</{tag}>' for text in texts) + "</tr>"

    body = row(columns, "th") + "".join(row(cells, "td") for cells in rows[:SHOWN_ROWS])
    more = f"The first {min(len(rows), SHOWN_ROWS)} rows." if truncated or len(rows) > SHOWN_ROWS else ""
    return f'<table style="border-collapse:collapse">{body}</table><div style="color:{FAINT}">{more}</div>'
