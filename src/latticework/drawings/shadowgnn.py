"""Draws a `text2sql` result."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from latticework.drawings.canvas import TINTS, Drawing
from latticework.drawings.markup import card, counted, element, hint, percent, table
from latticework.drawings.trends import trends
from latticework.text.words import split_question

Result = Mapping[str, Any]

KINDS = {"exact": TINTS[0], "partial": TINTS[0], "value": TINTS[1]}
UNUSED = "#fecaca"
VERDICTS = (  # each with its least score
    (0.7, "good", "Probably right."),
    (0.4, "doubtful", "Uncertain: check that this is what you asked."),
    (0.0, "bad", "A guess: more likely wrong than right."),
)
SHOWN_ROWS = 500


def draw_query(question: str, result: Result) -> Drawing:
    """Show how sure the model is, what was computed, any rows with a chart of a trend, the SQL and the links."""
    return card(*answer_parts(result), *query_parts(question, result))


def answer_parts(result: Result) -> list[Drawing]:
    if result["sql"] is None:
        return [element("p.note", element("b", "No answer. "), result["message"])]
    parts = [_verdict(result["score"])]
    if result.get("explanation"):
        parts.append(element("p", element("b", "What it computes: "), result["explanation"]))
    if result["message"]:
        parts.append(element("p.note.bad" if result.get("reason") else "p.note.doubtful", result["message"]))
    if result["rows"] is not None:
        parts += [] if result["truncated"] else trends(result["columns"], result["rows"])
        parts += [table(result["columns"], result["rows"][:SHOWN_ROWS]), hint(_number_of_rows(result))]
    return parts


def query_parts(question: str, result: Result) -> list[Drawing]:
    parts = [element("h3", "The query"), element("pre", result["sql"])] if result["sql"] else []
    if result["links"] or result["unused_words"]:
        legend = hint("Blue words name a table or a column, green ones a value. Red ones play no part in the query.")
        parts += [element("h3", "How the question was read"), _links(question, result), legend]
    return parts


def _verdict(score: float) -> Drawing:
    tone, verdict = next((tone, verdict) for least, tone, verdict in VERDICTS if score >= least)
    return element(f"p.note.{tone}", element("b", verdict), f" Estimated chance of a right query: {percent(score)}.")


def _number_of_rows(result: Result) -> str:
    number = len(result["rows"])
    total = f"{'More than ' * result['truncated']}{counted(number, 'row')}."
    return f"{total} The first {SHOWN_ROWS} are shown." if number > SHOWN_ROWS else total


def _links(question: str, result: Result) -> Drawing:
    """Write under each phrase what it links to."""
    unused = {word["start"] for word in result["unused_words"]}

    def reading(word: Any) -> tuple[str, list[str]]:
        links = [link for link in result["links"] if link["start"] <= word.start < link["end"]]
        colour = KINDS[links[-1]["kind"]] if links else UNUSED if word.start in unused else "none"
        return colour, list(dict.fromkeys(map(_target, links)))

    phrases = []
    for (colour, targets), group in groupby(split_question(question), reading):
        words = list(group)
        phrase = element("span.tag", question[words[0].start : words[-1].end], style=f"background:{colour}")
        phrases.append(element("span.linked", phrase, *(element("small", target) for target in targets)))
    return element("div.flow", *phrases)


def _target(link: Mapping[str, Any]) -> str:
    name = link["table"] if link["column"] is None else f"{link['table']}.{link['column']}"
    return str(name) if link["value"] is None else f"{name}: {link['value']}"
