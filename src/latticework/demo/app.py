"""The page: one tab for each task."""

import gradio as gr

from latticework.demo import flat, iterative_expansion, kerm, shadowgnn
from latticework.demo.inputs import KEPT_SECONDS, MAX_UPLOAD_MB
from latticework.demo.style import CSS, THEME
from latticework.demo.widgets import first_opening, forgetting_button

HEADING = """\
# Latticework
Four small models that take your own knowledge as an input. Edit it, and see what it does to the answer.
"""


def build() -> gr.Blocks:
    """A tab answers when it is first opened, so its model is loaded no sooner."""
    with gr.Blocks(title="Latticework", analytics_enabled=False, delete_cache=(KEPT_SECONDS, KEPT_SECONDS)) as page:
        gr.Markdown(HEADING)
        with gr.Tab("Names"):
            flat.lay_out(page, page.load)
        for title, task in {"SQL": shadowgnn, "Search": kerm, "Sentences": iterative_expansion}.items():
            with gr.Tab(title) as tab:
                task.lay_out(page, first_opening(tab))
        forgetting_button()
    built: gr.Blocks = page
    return built


def launch(host: str = "127.0.0.1", port: int | None = None) -> None:
    """Serve the page until the process is stopped."""
    build().launch(
        server_name=host,
        server_port=port,
        max_file_size=f"{MAX_UPLOAD_MB}mb",
        theme=THEME,
        css=CSS,
        footer_links=[],
        share=False,
        ssr_mode=False,
        mcp_server=False,
        run_history=False,
        enable_monitoring=False,
    )
