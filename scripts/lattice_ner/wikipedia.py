"""What the last stage learns of an encyclopedia's text: its hard sentences, its names, and how it names a place."""

import json
import random
import re
from collections.abc import Iterable
from functools import cache

from latticework.corpora.ner import Sentence, to_sentence
from latticework.io.files import read_lines
from latticework.text.tags import Entity
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner import corpora
from scripts.lattice_ner.names import by_label
from scripts.lattice_ner.real_labels import hash_of

FILES = ("wikipedia_cmrc2018", "wikipedia_drcd.hant", "wikipedia_xquad")
FOREIGN_NAMES = {"wikipedia_foreign_persons": 2500, "japanese_persons": 600, "geonames_cities": 2000}
PEOPLE = re.compile("人(?![口民员員])|[语語裔]")


@cache
def texts() -> frozenset[str]:
    paths = (corpus_folder("ner") / f"unlabelled_open/{name}.txt.gz" for name in FILES)
    return frozenset(line for path in paths for line in read_lines(path))


def labelled() -> list[Sentence]:
    """The model-labelled sentences, of which the project holds only hashes."""
    by_hash = {hash_of(text): text for text in texts()}
    records = map(json.loads, filter(None, read_lines(corpora.DATA / "wikipedia.labels.jsonl.gz")))
    return [to_sentence(record | {"text": by_hash[record["hash"]]}) for record in records]


def names_to_swap_in() -> dict[str, list[str]]:
    """Historical and foreign names, of which news has few."""
    draw = random.Random(0)
    names = list(corpora.names_of(labelled() + corpora.gsd_train()).items())
    for name, count in FOREIGN_NAMES.items():
        names += draw.sample(corpora.listed(name), count)
    return by_label(names)


def as_in_gsd(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Label Wikipedia's sentences as GSD does in two respects, and leave all others as they are.

    GSD is Wikipedia too. Where the two disagree, a model can tell them apart only by learning them by heart.
    """
    return [
        (text, _without_peoples(text, _with_joined_places(entities)) if text in texts() else entities)
        for text, entities in sentences
    ]


def _with_joined_places(entities: Iterable[Entity]) -> list[Entity]:
    """Make one place of those that touch, as in 日本东京."""
    joined: list[Entity] = []
    for entity in entities:
        if joined and joined[-1].end == entity.start and _is_level(joined[-1]) and _is_level(entity):
            joined[-1] = joined[-1]._replace(end=entity.end)
        else:
            joined.append(entity)
    return joined


def _is_level(entity: Entity) -> bool:
    """A place of one character is an abbreviation, and 中美 is two countries."""
    return entity.label == "LOC" and entity.end - entity.start > 1


def _without_peoples(text: str, entities: Iterable[Entity]) -> list[Entity]:
    """Drop the place from the name of a people or a language, as in 法国人."""
    return [entity for entity in entities if not (entity.label == "LOC" and PEOPLE.match(text, entity.end))]
