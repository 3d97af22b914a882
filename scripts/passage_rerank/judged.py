"""The model-written examples of `data/companies`: knowledge bases, and cards of one entry or one name each."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from latticework import KnowledgeGraph
from latticework.corpora.records import read_records
from latticework.structures.graph.entities import terms_of
from latticework.text.words import STOP_WORDS, stem
from latticework.tokenization.paths.expansion import expanded_query
from latticework.tokenization.paths.meta_graph import Knowledge
from scripts.common.aliases import invent, substitute

FOLDER = Path(__file__).parents[2] / "data/companies"
CLOSE, LINKED, FAR = 6, 3, 1  # wrong passages: that share most words with the query, that a path leads to, and others
HELD_BASES, HELD_CARDS = 7, 10  # every so many are kept out of training, to choose on
IN_BOTH = 0.3  # of the cards also give a pair that has the term on both sides, which is easy
LOWER_CASE = 0.15  # of the cards' queries are typed without capitals


class Judged(NamedTuple):
    """A query with its candidates, of which the first is the relevant one."""

    query: str
    passages: list[str]
    knowledge: KnowledgeGraph
    kind: str


class Usage(NamedTuple):
    """A text, and what a term means in it: one of its expansions or definitions, or with "" none of them."""

    text: str
    term: str
    meaning: str
    knowledge: KnowledgeGraph


def training_examples(draw: random.Random) -> tuple[list[Judged], list[Usage], list[Judged]]:
    """Return the queries and the usages to train on, and the queries that are held out."""
    bases, held_bases = _split(read_bases("train") + read_bases("train_more"), HELD_BASES)
    cards, held_cards = _split(read_cards("cards.txt"), HELD_CARDS)
    links, held_links = _split(read_cards("links.txt"), HELD_CARDS)
    queries, usages = examples_of_cards(cards, draw)
    queries += examples_of_links(links, draw)
    queries += [query for base in bases for query in judged_of_base(base, draw)]
    usages += [usage for base in bases for usage in usages_of_base(base)]
    held_out, _ = examples_of_cards(held_cards, draw)
    held_out += examples_of_links(held_links, draw)
    held_out += [query for base in held_bases for query in judged_of_base(base, draw)]
    return queries, usages, held_out


def read_bases(split: str) -> list[dict[str, Any]]:
    return [dict(record) for _, record in read_records(FOLDER / f"{split}.jsonl.gz")]


def knowledge_of(base: dict[str, Any]) -> KnowledgeGraph:
    return KnowledgeGraph([*base["glossary"], *base["triples"]])


def judged_of_base(base: dict[str, Any], draw: random.Random) -> Iterator[Judged]:
    graph = knowledge_of(base)
    knowledge = Knowledge([graph], KnowledgeGraph(), max_hops=2)
    words = [_words(expanded_query(passage, knowledge)) | _words(passage) for passage in base["passages"]]
    mentions = list(map(knowledge.recognize, base["passages"]))
    for query in base["queries"]:
        asked, expanded = _words(query["query"]), _words(expanded_query(query["query"], knowledge))
        wrong = [place for place in range(len(words)) if place not in query["relevant"]]
        wrong.sort(key=lambda place: -2 * len(words[place] & asked) - len(words[place] & expanded))
        close, others, in_query = wrong[:CLOSE], wrong[CLOSE:], knowledge.recognize(query["query"])
        linked = [place for place in others if knowledge.connect(in_query, mentions[place]).paths][:LINKED]
        places = dict.fromkeys([query["relevant"][0], *close, *linked, *draw.sample(others, FAR)])
        yield Judged(query["query"], [base["passages"][place] for place in places], graph, query["kind"])


def usages_of_base(base: dict[str, Any]) -> Iterator[Usage]:
    """The kind of a query tells whether it and its answer mean the glossary's terms, where these have one meaning."""
    graph = knowledge_of(base)
    knowledge = Knowledge([graph], KnowledgeGraph(), max_hops=2)
    for query in base["queries"]:
        for text in (query["query"], base["passages"][query["relevant"][0]]):
            for key, [(start, end), *_] in knowledge.recognize(text).items():
                senses = graph.senses(key)
                if len(senses) == 1 and query["kind"] != "plain":
                    [sense] = senses
                    is_other = query["kind"] == "homograph" and text[start:end].islower() and " " not in key
                    yield Usage(text, sense.term, "" if is_other else (*sense.expansions, sense.definition)[0], graph)


def read_cards(name: str) -> list[dict[str, str]]:
    with (FOLDER / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="|"))


def examples_of_cards(cards: list[dict[str, str]], draw: random.Random) -> tuple[list[Judged], list[Usage]]:
    """Each card is asked with and without its term, and answered with and without it."""
    judged: list[Judged] = []
    usages: list[Usage] = []
    for card in cards:
        rivals = [other for other in cards if other["term"] == card["term"] and _meaning(other) != _meaning(card)]
        stranger = draw.choice([other for other in cards if other["term"] != card["term"]])
        graph = KnowledgeGraph([_entry(other, draw) for other in (card, *rivals, stranger)])
        query = (
            card["query"].lower() if draw.random() < LOWER_CASE and not card["the decoy's own query"] else card["query"]
        )
        own_words, named = card["answer"], card["answer with the term"]
        wrong = [card["decoy"], card["its decoy"], stranger["answer with the term"]]
        wrong += [rival[column] for rival in rivals for column in ("answer", "answer with the term")]
        judged.append(Judged(query, [own_words, *wrong], graph, "term in the query"))
        judged.append(Judged(card["query in other words"], [named, *wrong], graph, "term in the passage"))
        if draw.random() < IN_BOTH:
            judged.append(Judged(query, [named, *wrong], graph, "term in both"))
        usages += [Usage(text, card["term"], _meaning(card), graph) for text in (query, named)]
        if other_query := card["the decoy's own query"]:
            spelt_out = substitute(named, card["term"], _meaning(card)) if card["expansion"] else own_words
            judged.append(Judged(other_query, [card["decoy"], own_words, named, spelt_out], graph, "other sense"))
            usages += [Usage(text, card["term"], "", graph) for text in (other_query, card["decoy"])]
    return judged, usages


def read_relations() -> dict[str, bool]:
    """Return whether what is said of one end of each relation holds for the other."""
    return {card["relation"]: card["carries over"] == "yes" for card in read_cards("relations.txt")}


def examples_of_links(cards: list[dict[str, str]], draw: random.Random) -> Iterator[Judged]:
    """A name has two neighbours, of which one answers for it: directly, through an alias, or over two hops."""
    carrying = [relation for relation, carries in read_relations().items() if carries]
    for card in cards:
        name, query, alias, middle = card["name"], card["query"], invent(draw), invent(draw)
        answer, decoy, named = card["answer"], card["decoy"], card["passage with the name"]
        near = _triple(name, card["relation"], card["linked name"])
        other = _triple(name, card["other relation"], card["other name"])
        graph = KnowledgeGraph([near, other])
        yield Judged(query, [answer, decoy, named], graph, "linked name")
        yield Judged(card["the decoy's own query"], [decoy, answer, named], graph, "asked relation")
        yield Judged(card["its own query"], [named, answer, decoy], graph, "name alone")
        aliased = KnowledgeGraph([{"term": alias, "expansion": name}, near, other])
        yield Judged(substitute(query, name, alias), [answer, decoy, named], aliased, "alias and relation")
        chain = [(name, draw.choice(carrying), middle), _triple(middle, card["relation"], card["linked name"]), other]
        yield Judged(query, [answer, decoy, named], KnowledgeGraph(chain), "two relations")


def _split(items: list[dict[str, Any]], every: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    return [item for place, item in enumerate(items) if place % every], items[::every]


def _triple(name: str, relation: str, other: str) -> tuple[str, str, str]:
    """A card marks with `<` a relation that points at its name."""
    return (other, relation[1:], name) if relation.startswith("<") else (name, relation, other)


def _entry(card: dict[str, str], draw: random.Random) -> dict[str, str]:
    """Many glossaries have no definitions."""
    is_bare = card["expansion"] and draw.random() < 0.3
    return {"term": card["term"], "expansion": card["expansion"], "definition": "" if is_bare else card["definition"]}


def _meaning(card: dict[str, str]) -> str:
    return card["expansion"].partition(";")[0] or card["definition"]


def _words(text: str) -> set[str]:
    return {stem(term.key) for term in terms_of(text) if term.key.lower() not in STOP_WORDS}
