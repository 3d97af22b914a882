"""Has the teacher label unlabelled text. There is time for a part of it, so sentences with new names go first."""

import json
import random
import re
import time
from collections import Counter
from pathlib import Path

from latticework import FlatPipeline
from latticework.corpora.ner import Sentence
from latticework.io.files import read_lines
from latticework.modeling.layers import int8
from latticework.pipelines.base import batched
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.text.characters import fold_width
from latticework.text.tags import Entity
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner import corpora
from scripts.lattice_ner.names import NAME_TAGS

CHARACTERS = {  # to take from each file, at most
    "unlabelled_web/news_2023": 1_700_000,
    "unlabelled_web/headlines_tnews": 520_000,
    "unlabelled_web/finance_cfsc": 250_000,
    "unlabelled_web/finance_finre": 120_000,
    "unlabelled_web/apps_iflytek": 70_000,
    "unlabelled_web/reviews_eprstmt": 40_000,
    "unlabelled_open/wikipedia_cmrc2018": 400_000,
    "unlabelled_open/wikipedia_drcd.hant": 400_000,
    "unlabelled_open/wikipedia_xquad": 30_000,
    "unlabelled_open/news_ntrex": 60_000,
    "unlabelled_open/news_ntrex.hant": 60_000,
    "unlabelled_open/taiwan_md.hant": 280_000,
    "unlabelled_open/tech_lctt": 230_000,
    "unlabelled_open/dialogue_kdconv": 100_000,
    "unlabelled_open/chat_cc0.hant": 20_000,
    "unlabelled_open/reviews_asap": 30_000,
}
LONGEST = 110
FAMILIAR = 2  # a name that has been taken this often is new no more
ANYWAY = 0.08  # the share of other sentences that is taken, for their everyday words and their unlisted names
CAPITALISED = re.compile(r"[A-Z][A-Za-z]+")
CHUNK = 512


def choose(dictionary: Dictionary) -> list[str]:
    """Return the sentences to label, shuffled, so that any first part of them is a fair sample."""
    draw = random.Random(0)
    labelled = {text for part in corpora.real() for text, _ in part}
    taken: Counter[str] = Counter()
    chosen = []
    for name, budget in CHARACTERS.items():
        lines = read_lines(corpus_folder("ner") / f"{name}.txt.gz")
        lines = [line for line in lines if 0 < len(line) <= LONGEST and line not in labelled]
        takes_all = sum(map(len, lines)) <= budget
        draw.shuffle(lines)
        for line in lines:
            names = _likely_names(line, dictionary)
            if takes_all or any(taken[word] < FAMILIAR for word in names) or draw.random() < ANYWAY:
                taken.update(names)
                chosen.append(line)
                budget -= len(line)
            if budget <= 0:
                break
    draw.shuffle(chosen)
    return chosen


def _likely_names(text: str, dictionary: Dictionary) -> set[str]:
    folded = dictionary.fold_variants(fold_width(text))
    typed = [(folded[start:end], word_type) for start, end, word_type in dictionary.index.find(folded) if word_type]
    names = {word for word, word_type in typed if word_type in NAME_TAGS or word_type.isupper()}
    return names | set(CAPITALISED.findall(folded))


def label(teacher: FlatPipeline, texts: list[str], output: Path, max_minutes: float) -> None:
    """Append a line of JSON for each text that `output` lacks, until the time is up."""
    if teacher.model.encoder is not None and int8.is_supported(teacher.device):
        int8.quantize(teacher.model.encoder)
    done = len(read_labelled(output)) if output.exists() else 0
    deadline = time.monotonic() + 60 * max_minutes
    for chunk in batched(texts[done:], CHUNK):
        lines = []
        for text, found in zip(chunk, teacher(chunk, batch_size=16), strict=True):
            entities = [[entity[key] for key in ("start", "end", "entity_group")] for entity in found]
            lines.append(json.dumps({"text": text, "entities": entities}, ensure_ascii=False) + "\n")
        with output.open("a", encoding="utf-8") as file:
            file.writelines(lines)
        if time.monotonic() > deadline:
            return


def read_labelled(path: Path) -> list[Sentence]:
    records = map(json.loads, filter(None, read_lines(path)))
    return [(record["text"], [Entity(*entity) for entity in record["entities"]]) for record in records]
