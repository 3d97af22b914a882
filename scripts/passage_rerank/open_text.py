"""Examples from real text. A word gives way to a term that only a glossary or a graph explains.

The backbone's score for the pair as it was written is the target.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from latticework import KnowledgeGraph
from latticework.corpora.ranking import read_qrels
from latticework.corpora.records import read_records
from scripts.common.aliases import content_words, invent, substitute
from scripts.common.corpus_folder import corpus_folder
from scripts.passage_rerank.judged import Usage
from scripts.passage_rerank.wordnet_graph import Synset, read_synsets, senses_of_words

LENGTHS = (12, 16, 16, 16, 20, 20, 40)  # of a passage, in words: short ones teach as much, and faster
SAME = "is_a IsA type_of instance_of code_for refers_to brand_name_of denotes is_slang_for version_of model_of broader"
DIFFERENT = "antonym_of is_the_opposite_of not_the_same_as different_from unrelated_to distinct_from excludes"
KINDS = {
    "expansion": 30,
    "two meanings": 10,
    "definition": 16,
    "known word": 22,
    "same": 10,
    "different": 6,
    "chain": 6,
}
QUERIES = ("what is {name}", "{name} {hint}", "{hint} {name}", "how much does {name} cost", "is {name} {hint}")
UNITS = {"PM": "at {}", "AM": "from {}", "MB": "of {}", "KG": "of {}", "ML": "with {}", "CM": "by {}", "MS": "in {}"}


class Pair(NamedTuple):
    query: str
    passage: str
    name: str  # of what the query is about
    definition: str
    aliases: list[str]  # real ones


class WordNet:
    def __init__(self, folder: Path) -> None:
        synsets = read_synsets(folder)
        self.nouns = [synset for (part, _), synset in synsets.items() if part == "noun"]
        self.senses: dict[str, list[Synset]] = defaultdict(list)  # nouns first
        for word, part, offsets in senses_of_words(folder):
            self.senses[word] += [synsets[part, offset] for offset in offsets]

    def definition(self, word: str) -> str:
        return _sentence(self.senses[word.lower()][0].gloss) if self.senses.get(word.lower()) else ""


def distilled_examples(wordnet: WordNet, count: int, draw: random.Random) -> list[dict[str, Any]]:
    """Return dicts of `query`, `passage` and `knowledge`, with the pair that the `teacher` is to score."""
    pairs = [
        *draw.sample(list(_medquad(wordnet, draw)), 4 * count // 10),
        *draw.sample(list(_scifact(wordnet, draw)), count // 20),
        *_glosses(wordnet, count // 2, draw),
    ]
    return [_example(pair, wordnet, draw) for pair in pairs]


def usages(wordnet: WordNet, count: int, draw: random.Random) -> Iterator[Usage]:
    """WordNet's example sentences, with an entry for the right sense of their word, for a wrong one, or for both."""
    found = [
        (word, synset, example)
        for word, synsets in wordnet.senses.items()
        for synset in (synsets if len(synsets) > 1 and len(word) > 2 else ())
        for example in synset.examples
        if len(example) > 35 and word in example.split()
    ]
    for word, right, example in draw.sample(found, count):
        wrong, other = (
            draw.choice([synset for synset in wordnet.senses[word] if synset != right]),
            draw.choice(wordnet.nouns),
        )
        text, acronym = draw.choice([example, _sentence(example)]), invent(draw)
        entries = [
            {"term": acronym, "expansion": synset.words[-1], "definition": synset.gloss * (draw.random() < 0.7)}
            for synset in (right, other)
        ]
        match draw.choices(["right", "wrong", "unrelated", "two", "one", "unit"], [40, 8, 12, 24, 10, 6]):
            case ["right"]:
                yield Usage(text, word, right.gloss, KnowledgeGraph([(word, "defined_as", right.gloss)]))
            case ["wrong"]:
                yield Usage(text, word, "", KnowledgeGraph([(word, "defined_as", wrong.gloss)]))
            case ["unrelated"]:
                term = draw.choice([word, word.title()])
                yield Usage(text, term, "", KnowledgeGraph([entries[1] | {"term": term}]))
            case ["unit"]:
                unit, phrase = draw.choice(list(UNITS.items()))
                text = f"{text.rstrip('.')} {phrase.format(draw.randint(1, 12))} {unit}."
                yield Usage(text, unit, "", KnowledgeGraph([draw.choice(entries) | {"term": unit}]))
            case [kind]:
                graph = KnowledgeGraph(entries[: 1 + (kind == "two")])
                yield Usage(substitute(text, word, acronym), acronym, right.words[-1], graph)


def _example(pair: Pair, wordnet: WordNet, draw: random.Random) -> dict[str, Any]:
    [kind] = draw.choices(list(KINDS), list(KINDS.values()))
    name, teacher = pair.name, [pair.query, pair.passage]
    initials = "".join(word[0] for word in name.split()).upper()
    term = draw.choice(
        [invent(draw), *[alias for alias in pair.aliases if len(alias) < 20][:1], *[initials] * (len(initials) > 1)]
    )
    is_shared = name.lower() in pair.passage.lower()
    sides = draw.choice([[0], [0], [1], [1], [0, 1]]) if is_shared else [0]
    entry = {"term": term, "expansion": name, "definition": pair.definition * (draw.random() < 0.6)}
    facts: list[Any] = [entry if draw.random() < 0.9 else (name, term)]
    if kind == "two meanings":
        facts.append({"term": term, "expansion": (other := draw.choice(wordnet.nouns)).words[0]})
        facts[-1]["definition"] = _sentence(other.gloss) if entry["definition"] else ""
        draw.shuffle(facts)
    elif kind == "definition" and pair.definition:
        facts = [{"term": term, "definition": pair.definition}]
    elif kind == "known word" and pair.definition:
        facts, sides = [{"term": name, "definition": pair.definition}], []
    elif kind in ("same", "different", "chain") and is_shared:
        relation, middle = draw.choice((DIFFERENT if kind == "different" else SAME).split()), invent(draw)
        chain = [(term, "synonym_of", middle), (middle, draw.choice(["synonym_of", relation]), name)]
        facts, sides = chain if kind == "chain" else [(term, relation, name)], sides[:1]
    query, passage = (substitute(text, name, term) if side in sides else text for side, text in enumerate(teacher))
    teacher = [query, passage] if kind == "different" and is_shared else teacher
    if aside := [word for word in content_words(passage) if word not in query.lower() and wordnet.definition(word)]:
        facts += [{"term": word, "definition": wordnet.definition(word)} for word in aside[-1:] if draw.random() < 0.3]
    return {"query": query, "passage": passage, "knowledge": facts, "teacher": teacher}


def _medquad(wordnet: WordNet, draw: random.Random) -> Iterator[Pair]:
    """A question with its answer, with another about the same disease, or with any."""
    folder = corpus_folder("rerank")
    queries, corpus, qrels = _collection(folder / "medquad")
    aliases = defaultdict(list)
    answers: dict[str, list[str]] = defaultdict(list)
    for alias, _, focus in KnowledgeGraph(folder / "graphs/medquad-synonyms.tsv.gz"):
        aliases[focus].append(alias)
    for query, grades in qrels.items():
        answers[queries[query]["metadata"]["focus"]] += grades
    every = [answer for grades in qrels.values() for answer in grades]
    for query, grades in qrels.items():
        text, focus = queries[query]["text"], queries[query]["metadata"]["focus"]
        answer = draw.choice(draw.choice([list(grades), list(grades), answers[focus], every]))
        if focus.lower() in text.lower() and len(focus) < 28:
            yield Pair(text, _excerpt(corpus[answer], focus, draw), focus, wordnet.definition(focus), aliases[focus])


def _scifact(wordnet: WordNet, draw: random.Random) -> Iterator[Pair]:
    queries, corpus, qrels = _collection(corpus_folder("rerank") / "scifact")
    for query, grades in qrels.items():
        text = queries[query]["text"]
        for name in sorted(filter(wordnet.definition, content_words(text)), key=len)[-2:] if len(text) < 80 else ():
            yield Pair(text, _excerpt(corpus[next(iter(grades))], name, draw), name, wordnet.definition(name), [])


def _glosses(wordnet: WordNet, count: int, draw: random.Random) -> Iterator[Pair]:
    """A query about a noun, with a passage that defines it, that uses it, or that is about something else."""
    used = [synset for synset in wordnet.nouns if any(synset.words[0] in example for example in synset.examples)]
    for synset in draw.choices(used, k=count):
        name, other = synset.words[0], draw.choice(used)
        use = next(example for example in synset.examples if name in example)
        passage = draw.choice([f"{name} is {synset.gloss}", use, use, draw.choice(other.examples)])
        hints = [word for word in content_words(passage) if word not in name]
        query = draw.choice(QUERIES).format(name=name, hint=" ".join(draw.sample(hints, min(len(hints), 2))))
        yield Pair(query, _sentence(passage), name, _sentence(synset.gloss), synset.words[1:])


def _collection(folder: Path) -> tuple[dict[str, Any], dict[str, str], dict[str, dict[str, int]]]:
    queries = {record["_id"]: record for _, record in read_records(folder / "queries.jsonl.gz")}
    corpus = {record["_id"]: record["text"] for _, record in read_records(folder / "corpus.jsonl.gz")}
    return queries, corpus, read_qrels(folder / "qrels/train.tsv")


def _excerpt(text: str, near: str, draw: random.Random) -> str:
    starts, length = [0, *(match.end() for match in re.finditer(r"\. ", text))], draw.choice(LENGTHS)
    excerpts = [" ".join(text[start:].split(maxsplit=length)[:length]) for start in starts]
    return draw.choice([excerpt for excerpt in excerpts if near.lower() in excerpt.lower()][:2] or excerpts)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.?!')}."
