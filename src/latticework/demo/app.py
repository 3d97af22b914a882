"""The layout of the page: one tab for each task."""

from collections.abc import Callable
from typing import Any

from latticework.demo import examples, views

try:
    import gradio as gr
except ImportError as error:
    raise ImportError("The demo needs Gradio, which is the extra `demo`: pip install gradio") from error

MAX_TEXT, MAX_LIST, MAX_UPLOAD = 1000, 50_000, "100mb"
KEPT_SECONDS = 3600  # of uploads

Trigger = Callable[..., Any]


def build() -> gr.Blocks:
    """A tab answers when it is opened, so its model is loaded no sooner."""
    with gr.Blocks(title="Latticework", analytics_enabled=False, delete_cache=(KEPT_SECONDS, KEPT_SECONDS)) as page:
        gr.Markdown("# Latticework\nSmall models that take structure as an input. Change it, and see what it does.")
        with gr.Tab("lattice-ner"):
            _lattice_ner(page.load)
        with gr.Tab("text2sql") as tab:
            _text2sql(tab.select)
        with gr.Tab("passage-rerank") as tab:
            _passage_rerank(tab.select)
        with gr.Tab("tree-generation") as tab:
            _tree_generation(tab.select)
    built: gr.Blocks = page
    return built


def launch(host: str = "127.0.0.1", port: int | None = None) -> None:
    """Serve the page until the process is stopped. It uses the system's fonts, so it fetches none."""
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    options: dict[str, Any] = {"share": False, "ssr_mode": False, "mcp_server": False, "footer_links": []}
    build().launch(server_name=host, server_port=port, max_file_size=MAX_UPLOAD, theme=theme, **options)


def _lattice_ner(opened: Trigger) -> None:
    with gr.Row():
        text = gr.Textbox(examples.TEXT, label="Text", lines=3, max_length=MAX_TEXT, scale=2)
        lexicon = _list(examples.LEXICON, "Lexicon", "A word a line, with or without PER, LOC or ORG.")
    force = gr.Checkbox(label="Force the entries, with any type")
    _show(views.entities, [text, lexicon, force], [opened, text.change, lexicon.change, force.change], "lattice-ner")
    gr.Markdown("Under the text lie the words that the model matched. Yours are orange.")


def _text2sql(opened: Trigger) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            tables = "; ".join(
                f"{name} ({text.split()[0].replace(',', ', ')})" for name, text in examples.TABLES.items()
            )
            about = f"Until you upload a database, the tables are: {tables}."
            question = gr.Textbox(examples.QUESTION, label="Question", info=about, max_length=MAX_TEXT)
            ask = gr.Button("Ask", variant="primary")
        uploads = gr.File(label="SQLite, CSV or xlsx", file_count="multiple", height=170)
    _show(views.query, [question, uploads], [opened, question.submit, ask.click, uploads.change], "text2sql")
    gr.Markdown("Blue words name a table or a column, green ones a value. Red ones play no part in the query.")


def _passage_rerank(opened: Trigger) -> None:
    query = gr.Textbox(examples.QUERY, label="Query", max_length=MAX_TEXT)
    with gr.Row():
        passages = _list(examples.PASSAGES, "Passages", "One a line.", scale=2)
        glossary = _list(examples.GLOSSARY, "Glossary", "Term, meaning; or head, relation, tail.")
    rank = gr.Button("Rank", variant="primary")
    _show(views.ranking, [query, passages, glossary], [opened, query.submit, rank.click], "passage-rerank")


def _tree_generation(opened: Trigger) -> None:
    with gr.Row():
        keywords = gr.Textbox(examples.KEYWORDS, label="Keywords", info="With commas between.", max_length=MAX_TEXT)
        template = gr.Textbox(label="Template", info="Such as: [nsubj] likes [dobj] .", max_length=MAX_TEXT)
    grow = gr.Button("Grow", variant="primary")
    _show(views.tree, [keywords, template], [opened, keywords.submit, template.submit, grow.click], "tree-generation")
    gr.Markdown("Each row is a level. A yellow placeholder becomes a green word, with placeholders for its dependents.")


def _list(text: str, label: str, about: str, scale: int = 1) -> gr.Textbox:
    return gr.Textbox(text, label=label, info=about, lines=4 if "\n" in text else 2, max_length=MAX_LIST, scale=scale)


def _show(view: Callable[..., str], inputs: list[Any], triggers: list[Trigger], task: str) -> None:
    drawing = gr.HTML(elem_id=task, min_height=120)
    gr.on(
        triggers,
        view,
        inputs,
        drawing,
        api_name=task.replace("-", "_"),
        trigger_mode="always_last",
        show_progress="minimal",
    )
