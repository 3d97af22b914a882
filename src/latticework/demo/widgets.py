"""The controls that several tabs have, and how they are wired."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gradio as gr

from latticework.drawings.markup import card, hint

Trigger = Callable[..., Any]

STORAGE = "latticework."  # begins our keys in the browser's local storage
COPYING = """
element.addEventListener("click", async ({ target }) => {
    if (target.dataset.copy !== undefined) {
        await navigator.clipboard?.writeText(target.dataset.copy);  // there is none without HTTPS or localhost
        target.textContent = navigator.clipboard ? "Copied" : "Select the text to copy it";
    }
});
"""
FORGETTING = f"""() => {{
    if (confirm("Replace your lexicon, definitions and glossary by the examples?")) {{
        Object.keys(localStorage).filter(key => key.startsWith("{STORAGE}")).forEach(key => delete localStorage[key]);
        location.reload();
    }}
}}"""


def kept_box(page: gr.Blocks, name: str, example: str, **options: Any) -> gr.Textbox:
    """Return a box whose text the browser keeps from visit to visit. The server keeps nothing."""
    box = gr.Textbox(example, elem_classes="listing", max_lines=16, **options)
    key = json.dumps(STORAGE + name)
    box.change(None, box, js=f"text => localStorage.setItem({key}, text)", trigger_mode="always_last")
    page.load(None, None, box, js=f"() => localStorage.getItem({key}) ?? {json.dumps(example)}")
    return box


def forgetting_button() -> None:
    with gr.Row():
        gr.Markdown("Your lexicon, definitions and glossary are kept in this browser.")
        gr.Button("Restore the examples", size="sm", scale=0).click(None, js=FORGETTING)


def first_opening(tab: gr.Tab) -> Trigger:
    """Return a trigger that fires only once, so that an answer is still there when the user comes back."""
    was_opened = gr.State(False)
    tab.select(lambda: True, None, was_opened, api_visibility="private")
    trigger: Trigger = was_opened.change
    return trigger


def answer_box(name: str) -> gr.HTML:
    waiting = card(hint("Loading the model…"))
    return gr.HTML(waiting, elem_id=name, elem_classes="answer", apply_default_css=False, js_on_load=COPYING)


def on(
    triggers: Sequence[Trigger], view: Callable[..., Any], inputs: Any, outputs: Any, api_name: str | None = None
) -> Any:
    return gr.on(triggers, view, inputs, outputs, trigger_mode="always_last", **_options(api_name))


def then(event: Any, view: Callable[..., Any], inputs: Any, outputs: Any) -> Any:
    return event.then(view, inputs, outputs, **_options(None))


def example_buttons(examples: Mapping[str, Sequence[str]], boxes: list[Any]) -> Any:
    """Offer labelled examples, and return the event by which one fills the `boxes`."""
    samples = [list(values) for values in examples.values()]
    buttons = gr.Dataset(components=boxes, samples=samples, sample_labels=list(examples), label="Try", type="index")
    return on([buttons.click], lambda index: samples[index], buttons, boxes)


def _options(api_name: str | None) -> dict[str, Any]:
    return {"api_name": api_name, "api_visibility": "public" if api_name else "private", "show_progress": "minimal"}
