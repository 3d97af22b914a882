"""The glossary's entries that a pair's terms may stand for, whether or not the other text repeats them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from latticework.structures.graph.entities import entity_key
from latticework.structures.graph.glossary import Sense
from latticework.text.words import STOP_WORDS, stems
from latticework.tokenization.paths.meta_graph import Knowledge, Mentions, Offer, Span

MAX_SENSES = 4  # of one term
MAX_OFFERS = 12  # for each text of a pair
NUMBER = re.compile(r"(?<![^\s(~–-])\d{1,3}(?:[:.,]\d+)? ?$")  # "5 PM" and "20 ML", but no year and no "Q3"


class Text(NamedTuple):
    text: str
    mentions: Mentions

    def has_expansion(self, sense: Sense) -> bool:
        return any(entity_key(expansion) in self.mentions for expansion in sense.expansions)


def offers(query: Text, passage: Text, knowledge: Knowledge) -> list[Offer]:
    """Where there are too many, those stay that share most with the two texts."""
    kept: list[Offer] = []
    for side, (own, other) in enumerate([(query, passage), (passage, query)]):
        found = list(_offers(side, own, other, knowledge))
        if len(found) > MAX_OFFERS:
            words = set(stems(other.text)) - STOP_WORDS
            found.sort(key=lambda offer: (not offer.is_in_other, -_shared(offer.sense, words)))
        kept += found[:MAX_OFFERS]
    return kept


def _offers(side: int, own: Text, other: Text, knowledge: Knowledge) -> Iterator[Offer]:
    for key, spans in own.mentions.items():
        senses = knowledge.senses(key)
        if len(senses) > MAX_SENSES:
            words = set(stems(f"{own.text} {other.text}")) - STOP_WORDS
            senses = sorted(senses, key=lambda sense: -_shared(sense, words))[:MAX_SENSES]
        sites: dict[tuple[bool, ...], list[Span]] = {}  # mentions that look alike are taken to mean the same
        for start, end in spans if senses else ():
            mention = own.text[start:end]
            follows_number = bool(NUMBER.search(own.text[max(0, start - 10) : start]))
            sites.setdefault((follows_number, mention.islower()), []).append((start, end))
        for (follows_number, _), site in sites.items():
            for sense in senses:
                yield Offer(
                    side=side,
                    key=key,
                    spans=tuple(site),
                    sense=sense,
                    looks=[*_looks(own.text, site[0], sense, knowledge), follows_number, len(senses) > 1],
                    is_in_own=own.has_expansion(sense),
                    is_in_other=other.has_expansion(sense),
                    is_term_in_other=key in other.mentions,
                )


def _looks(text: str, span: Span, sense: Sense, knowledge: Knowledge) -> list[bool]:
    """What the spelling of a mention says of whether it is the glossary's term."""
    mention, term = text[slice(*span)], sense.term
    before = text[max(0, span[0] - 3) : span[0]].strip()
    return [
        term.isupper(),
        term.istitle(),
        mention.islower() and not term.islower(),
        text.islower(),  # as many queries are, whatever they mean
        not before or before[-1] in ".!?:",
        len(mention) != len(term),
        " " in entity_key(term),
        entity_key(mention.lower()) in knowledge.built_in.entities,
        bool(sense.expansions),
        bool(sense.definition),
    ]


def _shared(sense: Sense, words: set[str]) -> int:
    return len(words.intersection(stems(" ".join([*sense.expansions, sense.definition]))))
