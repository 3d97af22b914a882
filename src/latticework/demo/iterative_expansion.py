"""The tab of `tree-generation`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import gradio as gr

from latticework.demo.downloads import actions, copy_button, text_download
from latticework.demo.grammar_terms import PARTS_OF_SPEECH, ROLES
from latticework.demo.inputs import MAX_LINE, check_length
from latticework.demo.messages import showing_mistakes
from latticework.demo.models import pipeline_of
from latticework.demo.widgets import Trigger, answer_box, on
from latticework.drawings.canvas import Drawing
from latticework.drawings.iterative_expansion import draw_tree
from latticework.drawings.markup import card, element, hint

ABOUT = """\
## Write English sentences to a plan
`tree-generation` grows sentences around your words, or rewrites one of yours. Your plan always holds, but the model \
is small, so read what it writes: some sentences make no sense.
"""
KEYWORDS_HELP = "Words that must appear, with commas between them."
TEMPLATE_HELP = "Words that stay, and slots such as `[nsubj]` (subject), `[dobj]` (object) or `[amod]` (adjective)."
TEMPLATE = "[nsubj] likes [dobj] ."
SENTENCE = "I want to cancel my order."
SENTENCE_HELP = "You get others with its grammar and new words. They are variants in form, and may mean something else."
KEEP_HELP = "Those that carry the meaning, with commas between them."
MAX_SENTENCES = 10


def lay_out(page: gr.Blocks, opened: Trigger) -> None:
    gr.Markdown(ABOUT)
    with gr.Row():
        with gr.Column():
            with gr.Tab("From keywords"):
                keywords = gr.Textbox("dog, garden", label="Keywords", info=KEYWORDS_HELP, max_lines=1)
                template = gr.Textbox(
                    label="Template (optional)", info=TEMPLATE_HELP, placeholder=TEMPLATE, max_lines=1
                )
                write = gr.Button("Write", variant="primary")
            with gr.Tab("From a sentence"):
                sentence = gr.Textbox(SENTENCE, label="Sentence", info=SENTENCE_HELP, max_lines=1)
                keep = gr.Textbox("cancel, order", label="Words to keep", info=KEEP_HELP, max_lines=1)
                rewrite = gr.Button("Rewrite", variant="primary")
            number = gr.Slider(1, MAX_SENTENCES, value=5, step=1, label="How many")
        with gr.Column(scale=2):
            answer = answer_box("tree-generation")
    triggers = [opened, keywords.submit, template.submit, write.click]
    on(triggers, write_sentences, [keywords, template, number], answer, api_name="tree_generation")
    triggers = [sentence.submit, keep.submit, rewrite.click]
    on(triggers, rewrite_sentence, [sentence, keep, number], answer, api_name="rewrite")


@showing_mistakes
def write_sentences(keywords: str, template: str, number: int = 5) -> Drawing:
    check_length("The template", template, MAX_LINE)
    grow = pipeline_of("tree-generation")
    return _sentences(grow(template, keywords=_words(keywords), num_return_sequences=int(number)))


@showing_mistakes
def rewrite_sentence(sentence: str, keep: str, number: int = 5) -> Drawing:
    check_length("The sentence", sentence, MAX_LINE)
    if not sentence.strip():
        return card(hint("Type a sentence in English."))
    grow = pipeline_of("tree-generation")
    return _sentences(grow(rewrite=sentence, keep=_words(keep), num_return_sequences=int(number)))


def _words(text: str) -> list[str]:
    check_length("The list of words", text, MAX_LINE)
    return [word.strip() for word in re.split("[,，]", text) if word.strip()]


def _sentences(results: Sequence[Mapping[str, Any]]) -> Drawing:
    distinct = {result["generated_text"]: result for result in results}
    text = "\n".join(distinct)
    trees = "".join(result["conllu"] for result in distinct.values())
    return card(
        element("div.text", text),
        hint("Sentences that came twice are shown once.") if len(distinct) < len(results) else None,
        actions(
            copy_button("Copy", text),
            text_download("Save as text", "sentences.txt", f"{text}\n"),
            text_download("Save the trees (CoNLL-U)", "sentences.conllu", trees),
        ),
        element("h3", "How each sentence grew"),
        hint(
            "Row by row, a yellow slot becomes a green word, with slots for the words that depend on it. "
            "In the finished sentence, arrows lead from each word to those."
        ),
        *(_growth(result, is_open=place == 0) for place, result in enumerate(distinct.values())),
    )


def _growth(result: Mapping[str, Any], is_open: bool) -> Drawing:
    meanings = ROLES | PARTS_OF_SPEECH
    labels = dict.fromkeys(word[field] for field in ("deprel", "upos") for word in result["tree"])
    legend = hint(" · ".join(f"{label}: {meanings[label]}" for label in labels if label in meanings))
    drawing = element("div.wide", draw_tree(result), tabindex=0)
    title = element("summary", result["generated_text"])
    return element("details", title, drawing, legend, **({"open": ""} if is_open else {}))
