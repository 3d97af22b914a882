"""The tab of `text2sql`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from latticework.demo import lender
from latticework.demo.databases import Choice, contents, fitting_questions, is_table, open_database
from latticework.demo.downloads import actions, table_downloads
from latticework.demo.inputs import MAX_LINE, MAX_UPLOAD_MB, check_length, uploaded_files
from latticework.demo.messages import MISTAKES, alert, reworded, showing_mistakes
from latticework.demo.models import pipeline_of
from latticework.demo.widgets import Trigger, answer_box, kept_box, on, then
from latticework.drawings.canvas import Drawing
from latticework.drawings.markup import card, element, hint
from latticework.drawings.shadowgnn import answer_parts, query_parts
from latticework.structures.database.database import Database

ABOUT = """\
## Ask a database in English
`text2sql` writes a query that only reads, runs it, and says what it computed and how sure it is. Define your own \
codes, terms and metrics, and you can ask about them at once.
"""
UPLOAD_HELP = f"CSV, Excel or Parquet files, or one SQLite, DuckDB or `.sql` file, of up to {MAX_UPLOAD_MB} MB."
DEFINITIONS_HELP = (
    "In YAML or JSON. `values`: what codes mean. `computed`: a formula over one row. `metrics`: one over many. "
    "`synonyms`: other names."
)
DEFINITIONS_SHAPE = "values:\n  orders.status:\n    X: [cancelled]\ncomputed:\n  orders.revenue: quantity * price"
DETECT = "Detect"
DECIMAL_MARKS = {DETECT: None, "Point: 1,200.50": ".", "Comma: 1.200,50": ","}
DATE_ORDERS = {DETECT: None, "Day first": True, "Month first": False}
ENCODINGS = {
    DETECT: None,
    "Unicode (UTF-8)": "utf-8",
    "Western European": "cp1252",
    "Central European": "cp1250",
    "Cyrillic": "cp1251",
    "Simplified Chinese": "gb18030",
    "Traditional Chinese": "big5hkscs",
    "Japanese": "cp932",
    "Korean": "cp949",
}
MAX_ROWS, MAX_CELLS = 10_000, 100_000  # of a download
COUNTING_SECONDS = 5


def lay_out(page: gr.Blocks, opened: Trigger) -> None:
    gr.Markdown(ABOUT)
    with gr.Row():
        with gr.Column(scale=3):
            question = gr.Textbox(lender.QUESTIONS[0], label="Question", submit_btn="Ask", max_lines=1)
            suggestions = gr.Dataset(components=[question], samples=[[one] for one in lender.QUESTIONS], label="Try")
            answer = answer_box("text2sql")
        with gr.Column(scale=2):
            uploads = gr.UploadButton("Upload your own data", file_count="multiple", size="md")
            gr.Markdown(UPLOAD_HELP)
            overview = answer_box("database")
            with gr.Column(visible=False) as format_boxes:
                formats: list[Any] = [
                    gr.Radio(list(DECIMAL_MARKS), value=DETECT, label="Decimal mark"),
                    gr.Radio(list(DATE_ORDERS), value=DETECT, label="Order in dates"),
                    gr.Dropdown(list(ENCODINGS), value=DETECT, label="Encoding", filterable=False),
                ]
            options = {"label": "Your definitions", "info": DEFINITIONS_HELP, "placeholder": DEFINITIONS_SHAPE}
            for_example = kept_box(page, "example definitions", lender.DEFINITIONS, lines=6, **options)
            for_uploads = kept_box(page, "definitions", "", lines=6, visible="hidden", **options)
            apply = gr.Button("Apply the definitions", size="md")
            back = gr.Button("Back to the example data", size="md", visible=False)

    inputs = [question, uploads, for_example, for_uploads, *formats]
    on([question.submit], ask, inputs, answer, api_name="text2sql")
    then(on([suggestions.click], lambda sample: sample[0], suggestions, question), ask, inputs, answer)

    switched = [question, for_example, for_uploads, back, format_boxes, *formats]
    uploaded = on([uploads.upload], _switch, uploads, switched)
    restored = on([back.click], lambda: (None, *_switch(None)), None, [uploads, *switched])
    surveyed = [overview, question, suggestions]
    changed = on([opened, apply.click, *(box.input for box in formats)], survey, inputs, surveyed)
    for event in (changed, then(uploaded, survey, inputs, surveyed), then(restored, survey, inputs, surveyed)):
        then(event, ask, inputs, answer)


def _switch(uploads: list[str] | None) -> tuple[Any, ...]:
    """Drop the question and the formats of the last data, and show the controls that fit the new."""
    has_tables = any(is_table(Path(upload)) for upload in uploads or ())
    shown: list[Any] = ["hidden" if uploads else True, True if uploads else "hidden", bool(uploads), has_tables]
    return "", *(gr.update(visible=visible) for visible in shown), DETECT, DETECT, DETECT


def survey(question: str, *settings: Any) -> tuple[Drawing, Any, Any]:
    """Return what the data holds, a question if there is none yet, and others to try."""
    parts: list[Drawing] = []
    questions: list[str] = []
    try:
        choice = _choice(*settings)
        names = ", ".join(file.name for file in choice.files)
        parts.append(element("h3", names or "The example: a made-up lender"))
        try:
            opened = open_database(choice)
        except MISTAKES as error:  # the tables help to mend a faulty definition
            choice = choice._replace(definitions="")
            opened = open_database(choice)
            parts.append(alert(error))
        parts += contents(opened)
        questions = fitting_questions(choice)
    except MISTAKES as error:
        parts.append(alert(error))
    first = questions[0] if questions and not question.strip() else gr.skip()
    return card(*parts), first, gr.Dataset(samples=[[one] for one in questions])


@showing_mistakes
def ask(
    question: str,
    uploads: list[str] | None,
    example_definitions: str = lender.DEFINITIONS,
    definitions: str = "",
    decimal_mark: str = DETECT,
    date_order: str = DETECT,
    encoding: str = DETECT,
) -> Drawing:
    check_length("The question", question, MAX_LINE)
    choice = _choice(uploads, example_definitions, definitions, decimal_mark, date_order, encoding)
    database = open_database(choice).database
    if not question.strip():
        return card(hint("Type a question in English."))
    result = pipeline_of("text2sql")(question, database, execute=database.source is not None, max_rows=MAX_ROWS)
    result["message"] = result["message"] and reworded(result["message"])
    parts = answer_parts(result)
    if result["sql"] is None:
        parts.append(hint("Use the names of the tables and columns, or say in the definitions what your word means."))
    elif database.source is None:
        parts.append(hint("This file has tables but no rows, so the query was not run."))
    elif result["rows"]:
        parts += _downloads(result, database)
    return card(*parts, *query_parts(question, result))


def _choice(
    uploads: list[str] | None, for_example: str, for_uploads: str, decimal_mark: str, date_order: str, encoding: str
) -> Choice:
    if files := uploaded_files(uploads):
        return Choice(files, for_uploads, DECIMAL_MARKS[decimal_mark], DATE_ORDERS[date_order], ENCODINGS[encoding])
    return Choice((), for_example)


def _downloads(result: dict[str, Any], database: Database) -> list[Drawing]:
    rows = result["rows"][: MAX_CELLS // len(result["columns"])]
    buttons = actions(*table_downloads("rows", result["columns"], rows))
    if len(rows) == len(result["rows"]) and not result["truncated"]:
        return [buttons]
    note = f"A saved file holds only the first {len(rows):,} rows"
    with suppress(TimeoutError, ValueError):
        assert database.source is not None
        counting = f"SELECT count(*) FROM ({result['sql']}\n) AS answer"
        [[total]] = database.source.run(counting, max_rows=1, timeout=COUNTING_SECONDS).rows
        note += f" of {total:,}"
    return [element("p.note.doubtful", f"{note}."), buttons]
