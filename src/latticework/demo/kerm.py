"""The tab of `passage-rerank`."""

import gradio as gr

from latticework.demo.downloads import actions, table_downloads
from latticework.demo.inputs import MAX_LINE, MAX_TEXT, check_length, file_of
from latticework.demo.messages import caught_warnings, listed, notes, showing_mistakes
from latticework.demo.models import pipeline_of
from latticework.demo.widgets import Trigger, answer_box, example_buttons, kept_box, on, then
from latticework.drawings.canvas import Drawing
from latticework.drawings.kerm import Ranking, ranking_columns
from latticework.drawings.markup import card, element, hint
from latticework.structures.graph.knowledge_graph import KnowledgeGraph

ABOUT = """\
## Rank English passages for a query
`passage-rerank` puts first the passage that answers best. Explain your jargon in the glossary, and it finds the \
answer even where that uses other words.
"""
GLOSSARY_HELP = (
    "A term a line, with what it stands for, a definition, or both. Columns pasted from a spreadsheet work too, "
    "as do facts under the header `head, relation, tail`."
)
QUERY = "What is the limit for a PO?"
PASSAGES = """\
The speed limit in the car park is 10 km/h.
There is no limit on sick days.
A purchase order may be for up to $5,000.
Travel costs are refunded within two weeks."""
RELEASES = """\
The billing service is released every Monday.
The mobile app is released on the first Friday of each month.
The canteen opens at noon."""
EXAMPLES = {"An abbreviation": (QUERY, PASSAGES), "A term with a definition": ("When is Osprey released?", RELEASES)}
GLOSSARY = """\
term, stands for, definition
PO, purchase order, A request to buy from a supplier.
Osprey, , The mobile app for our customers."""
MAX_PASSAGES = 50


def lay_out(page: gr.Blocks, opened: Trigger) -> None:
    gr.Markdown(ABOUT)
    with gr.Row():
        with gr.Column(scale=3):
            query = gr.Textbox(QUERY, label="Query", submit_btn="Rank", max_lines=1)
            about = f"One a line: up to {MAX_PASSAGES}, with {MAX_TEXT:,} characters in all."
            passages = gr.Textbox(PASSAGES, label="Passages", info=about, lines=4, max_lines=8)
            filled = example_buttons(EXAMPLES, [query, passages])
            answer = answer_box("passage-rerank")
        with gr.Column(scale=2):
            glossary = kept_box(page, "glossary", GLOSSARY, label="Your glossary", info=GLOSSARY_HELP, lines=8)
            apply = gr.Button("Apply the glossary", size="md")
    inputs = [query, passages, glossary]
    on([opened, query.submit, apply.click], rank, inputs, answer, api_name="passage_rerank")
    then(filled, rank, inputs, answer)


@showing_mistakes
def rank(text: str, lines: str, glossary: str) -> Drawing:
    check_length("The query", text, MAX_LINE)
    check_length("The list of passages", lines, MAX_TEXT)
    passages = [line for line in lines.split("\n") if line.strip()]
    if len(passages) > MAX_PASSAGES:
        raise ValueError(f"This page takes up to {MAX_PASSAGES} passages, not {len(passages)}.")
    if not text.strip() or not passages:
        return card(hint("Type a query, and some passages to rank."))

    rerank = pipeline_of("passage-rerank")
    with caught_warnings() as warnings, file_of("The glossary", glossary) as file:
        graph = KnowledgeGraph(file, encoding="utf-8") if glossary.strip() else KnowledgeGraph()
        without = rerank(text, passages)
        ranking = rerank(text, passages, knowledge=graph) if graph else without
    rows = [(place, result["score"], result["text"]) for place, result in enumerate(ranking, start=1)]
    return card(
        *notes(warnings),
        ranking_columns(ranking, without if graph else None),
        hint(
            "A percentage is the model's view of how well the passage answers the query. Under a passage are the facts "
            "that it read: yours in orange, and built-in ones, from an English dictionary, in grey."
        ),
        _idle_entries(graph, ranking),
        actions(*table_downloads("ranking", ["rank", "score", "passage"], rows)),
    )


def _idle_entries(graph: KnowledgeGraph, ranking: Ranking) -> Drawing | None:
    if not graph:
        return element("p.note", "Your glossary is empty.", role="note")
    used = {tuple(triple) for result in ranking for path in result["paths"] for triple in path["triples"]}
    accounted_for = {head for head, _, _ in used} | {tail for _, _, tail in graph}
    idle = [head for head in dict.fromkeys(head for head, _, _ in graph) if head not in accounted_for]
    return element("p.note", f"In your glossary, but not used here: {listed(idle)}.", role="note") if idle else None
