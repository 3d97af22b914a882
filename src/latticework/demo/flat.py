"""The tab of `lattice-ner`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import gradio as gr

from latticework.demo.downloads import actions, copy_button, table_downloads, text_download
from latticework.demo.inputs import MAX_TEXT, check_length, file_of
from latticework.demo.messages import caught_warnings, listed, notes, showing_mistakes
from latticework.demo.models import pipeline_of
from latticework.demo.widgets import Trigger, answer_box, example_buttons, kept_box, on
from latticework.drawings.canvas import Drawing
from latticework.drawings.flat import Entities, flowing_lattice, highlighted
from latticework.drawings.markup import card, element, hint, percent, table
from latticework.structures.lexicon.entries import BLOCK
from latticework.structures.lexicon.files import CHINESE
from latticework.structures.lexicon.lexicon import Lexicon
from latticework.text.characters import fold_width
from latticework.text.patterns import PATTERN_TYPES

ABOUT = """\
## Find names in Chinese text
`lattice-ner` marks people, places and organisations, or masks personal data. List your own names and terms in the \
lexicon, and it knows them at once.
"""
LEXICON_HELP = (
    "A word a line, then its type: PER (person), LOC (place), ORG (organisation) or any of your own. "
    "Columns pasted from a spreadsheet work too."
)
NAMES, EVERYTHING, REDACT = JOBS = ("Find names", "Also dates, amounts and more", "Mask personal data")
EXAMPLES = {
    "A shop opens": ("重庆人和药店开业了，张伟从上海赶来买布洛芬。", NAMES),
    "A product launch": ("2024年3月5日，华为在深圳发布了Mate 60，售价5499元，比去年低8%。", EVERYTHING),
    "A delivery note": ("收件人张伟，手机138 0013 8000，地址：杭州市西湖区文三路90号2幢501室。", REDACT),
}
LEXICON = "人和药店 ORG\n布洛芬 DRUG"

TYPE_NAMES = {
    "PER": "person",
    "LOC": "place",
    "ORG": "organisation",
    "WORK": "title",
    "MONEY": "amount",
    "PERCENT": "percentage",
    "ID_CARD": "ID number",
    "BANK_CARD": "bank card",
    "PLATE": "number plate",
    "URL": "web address",
} | {label: label.lower() for label in ("PRODUCT", "DATE", "TIME", "PHONE", "EMAIL", "ADDRESS")}
SPELLINGS = {spelling.lower(): label for label, name in TYPE_NAMES.items() for spelling in (label, name)}
# After a word in Latin letters, "person" or "date" may be part of the name.
LAST_LABEL = re.compile(
    rf"(?<=\S )(?:per|loc|org)(?= *$)|(?<=[\u4e00-\u9fff] )(?:{'|'.join(SPELLINGS)})(?= *$)",
    re.IGNORECASE | re.MULTILINE,
)
SAVED_KEYS = {"name": "word", "type": "entity_group", "start": "start", "end": "end", "score": "score", "id": "id"}
LATTICE_LENGTH = 100  # characters


def lay_out(page: gr.Blocks, opened: Trigger) -> None:
    gr.Markdown(ABOUT)
    with gr.Row():
        with gr.Column(scale=3):
            about = f"Simplified or traditional script, up to {MAX_TEXT:,} characters."
            text = gr.Textbox(EXAMPLES["A shop opens"][0], label="Text", info=about, lines=2, max_lines=8)
            job = gr.Radio(JOBS, value=NAMES, label="Job", show_label=False)
            example_buttons(EXAMPLES, [text, job])
            answer = answer_box("lattice-ner")
        with gr.Column(scale=2):
            entries = kept_box(page, "lexicon", LEXICON, label="Your lexicon", info=LEXICON_HELP, lines=6)
            force = gr.Checkbox(label="Always mark my entries", info="Otherwise the model judges each by its context.")
    inputs: list[Any] = [text, entries, force, job]
    on([opened, *(box.change for box in inputs)], find_names, inputs, answer, api_name="lattice_ner")


@showing_mistakes
def find_names(text: str, entries: str, force: bool, job: str = NAMES) -> Drawing:
    check_length("The text", text, MAX_TEXT)
    if not text.strip():
        return card(hint("Type or paste Chinese text."))
    ner = pipeline_of("lattice-ner")
    with caught_warnings() as warnings:
        lexicon = _read_lexicon(entries, force)
    if not CHINESE.search(text):
        warnings.append("This model reads Chinese. In other text it misses most names.")
    if job == REDACT:
        masked = ner.redact(text, lexicon=lexicon)["text"]
        if left := [masked[start:end] for start, end in ner.tokenizer.find_entries(masked, lexicon)]:
            warnings.append(f"In your lexicon, but not masked: {listed(left)}. Places and organisations stay.")
        return card(*notes(warnings), *_redaction(masked))

    entities = ner(text, lexicon, types="all" if job == EVERYTHING else None)
    return card(
        *notes(warnings),
        highlighted(text, entities, TYPE_NAMES),
        *(element("p.note", note, role="note") for note in _idle_entries(text, lexicon, entities, ner.tokenizer)),
        *(_list_of_names(entities) if entities else [hint("No names were found.")]),
        *_lattice(text, lexicon, ner.tokenizer),
    )


def _read_lexicon(entries: str, force: bool) -> Lexicon:
    """A built-in type may be written in any case, or as the page names it."""
    with file_of("The lexicon", LAST_LABEL.sub(lambda label: SPELLINGS[label[0].lower()], entries)) as file:
        records = Lexicon(file, force=force, encoding="utf-8").records()
    return Lexicon(
        record | {"type": SPELLINGS.get((record["type"] or "").lower(), record["type"])} for record in records
    )


def _redaction(masked: str) -> list[Drawing]:
    masks = [f"[{label}] {name}" for label, name in TYPE_NAMES.items() if f"[{label}]" in masked]
    return [
        element("div.text.scroll", masked, lang="zh", tabindex=0),
        hint(" · ".join(masks)),
        actions(copy_button("Copy", masked), text_download("Save as text", "masked.txt", masked)),
        element("p.note.doubtful", "The model misses some names. Read the text before you pass it on."),
    ]


def _lattice(text: str, lexicon: Lexicon, tokenizer: Any) -> list[Drawing]:
    drawn = text[:LATTICE_LENGTH]
    legend = "Grey words are from its own dictionary, orange ones from your lexicon."
    if drawn != text:
        legend += f" The first {LATTICE_LENGTH} characters are drawn; all {len(text):,} were read."
    lattice = flowing_lattice(drawn, tokenizer.find_words(drawn, lexicon))
    return [element("h3", "The words that the model read"), lattice, hint(legend)]


def _idle_entries(text: str, lexicon: Lexicon, entities: Entities, tokenizer: Any) -> Iterator[str]:
    """Say which entries did nothing, and why."""
    matches = tokenizer.find_entries(text, lexicon)
    present = {fold(text[start:end]) for start, end in matches for fold in (fold_width, tokenizer.fold)}
    if absent := [word for word in lexicon if word not in present]:
        yield f"In your lexicon, but not in this text: {listed(absent)}."
    wanted = [text[start:end] for (start, end), senses in matches.items() if senses[-1].mode != BLOCK]
    marked = {entity["word"] for entity in entities}
    if passed_over := [word for word in dict.fromkeys(wanted) if word not in marked]:
        yield (
            f"In this text, but not marked: {listed(passed_over)}. "
            "To insist, give an entry a type and tick “Always mark my entries”. Of two that overlap, the longer wins."
        )


def _list_of_names(entities: Entities) -> list[Drawing]:
    mentions: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for entity in entities:
        mentions.setdefault((entity["word"], entity["entity_group"]), []).append(entity)
    records = [[entity[key] for key in SAVED_KEYS.values()] for entity in entities]
    return [
        table(["Name", "Type", "How sure"], map(_row, mentions.values())),
        hint("“How sure” is the model's probability for exactly this name and type. Orange names are your entries."),
        actions(*table_downloads("names", list(SAVED_KEYS), records)),
    ]


def _row(mentions: Entities) -> tuple[Drawing, str, str]:
    """Describe a name by its surest mention."""
    best = max(mentions, key=lambda entity: entity["score"])
    label = best["entity_group"]
    is_listed = any(word["source"] == "user" and word["word"] == best["word"] for word in best["evidence"])
    name = element("span.tag.own", best["word"]) if is_listed else best["word"]
    times = element("small", f" ×{len(mentions)}") if len(mentions) > 1 else None
    return (
        element("span", name, times),
        f"{TYPE_NAMES[label]} ({label})" if label in TYPE_NAMES else label,
        "by its form" if label in PATTERN_TYPES and not is_listed else percent(best["score"]),
    )
