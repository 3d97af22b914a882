"""The meta-graph of a query and a passage: the paths that join an entity of one to an entity of the other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest
from itertools import islice, pairwise, product
from typing import NamedTuple

from torch import Tensor

from latticework.structures.graph.entities import Term, alias_end, fold, opening, terms_of
from latticework.structures.graph.glossary import Sense, Triple, is_definition
from latticework.structures.graph.knowledge_graph import KnowledgeGraph
from latticework.text.words import STOP_WORDS, stem

MAX_PATHS = 8  # per pair, apart from a user's direct edges, which are all kept
MAX_BRANCHES = 64  # followed from one entity on the way to a third hop
GENERAL_DEGREE = 24  # a built-in entity with more neighbours, such as "person", relates nothing to anything
SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)

Span = tuple[int, int]
Mentions = dict[str, list[Span]]  # by entity key


class Edge(NamedTuple):
    graph: KnowledgeGraph
    number: int
    is_own: bool  # a user's, not a built-in one

    @property
    def triple(self) -> Triple:
        return self.graph.triple(self.number // 2)

    @property
    def is_backward(self) -> bool:
        return bool(self.number % 2)

    @property
    def leaves_alias(self) -> bool | None:
        """Whether a user's synonym is followed from the alias to its meaning, or back. `None` for any other edge."""
        end = alias_end(self.triple[1]) if self.is_own else None
        return None if end is None else end == self.is_backward


class Path(NamedTuple):
    entities: tuple[str, ...]  # from the query to the passage
    edges: tuple[Edge, ...]

    @property
    def rank(self) -> tuple[object, ...]:
        """A user's paths come first, and then the shorter."""
        return sum(not edge.is_own for edge in self.edges), len(self.edges), [edge.number for edge in self.edges]

    @property
    def is_own(self) -> bool:
        return any(edge.is_own for edge in self.edges)

    @property
    def is_entry(self) -> bool:
        """Whether the path says no more than one row of a glossary."""
        kinds = [edge.leaves_alias is not None for edge in self.edges if not is_definition(edge.triple[1])]
        return all(edge.is_own for edge in self.edges) and kinds in ([], [True])

    @property
    def is_pun(self) -> bool:
        """Two meanings of one alias have nothing to do with each other."""
        return (False, True) in pairwise(edge.leaves_alias for edge in self.edges)


class Offer(NamedTuple):
    """A sense that a term may have at some of its mentions. The network decides whether it does."""

    side: int  # 0 in the query, 1 in the passage
    key: str
    spans: tuple[Span, ...]
    sense: Sense
    looks: list[bool]  # of the mention
    is_in_own: bool  # whether an expansion occurs in the same text
    is_in_other: bool
    is_term_in_other: bool


class MetaGraph(NamedTuple):
    paths: list[Path]  # best first
    in_query: Mentions
    in_passage: Mentions
    offers: Sequence[Offer] = ()
    is_reworded: bool = False  # whether the paths of synonyms were used by replacing the alias


@dataclass
class Knowledge:
    """The graphs that one call sees."""

    own: Sequence[KnowledgeGraph]
    built_in: KnowledgeGraph
    max_hops: int

    @cached_property
    def graphs(self) -> list[tuple[KnowledgeGraph, bool]]:
        return [(graph, graph is not self.built_in) for graph in (*self.own, self.built_in) if len(graph)]

    def recognize(self, text: str) -> Mentions:
        """Find each graph's longest matches. A built-in phrase does not hide a user's term, but the reverse holds."""
        terms = terms_of(text) if self.graphs else []
        mentions: Mentions = {}
        taken: set[int] = set()
        for graph, is_own in self.graphs:
            for key, first, end in self._longest_matches(terms, graph, is_own):
                span = terms[first].start, terms[end - 1].end
                if (is_own or taken.isdisjoint(range(first, end))) and span not in mentions.get(key, ()):
                    mentions.setdefault(key, []).append(span)
                    taken.update(range(first, end) if is_own else ())
        return mentions

    def senses(self, key: str) -> list[Sense]:
        return list(dict.fromkeys(sense for graph in self.own for sense in graph.senses(key)))

    def connect(self, in_query: Mentions, in_passage: Mentions) -> MetaGraph:
        paths: list[Path] = []
        for start, goal in product(in_query, in_passage):
            for hops in range(1, self.max_hops + 1) if start != goal else ():
                # As in the paper, a path ends at the first entity of the passage that it meets.
                found = (
                    path
                    for path in self._paths((start,), (), goal, hops)
                    if in_passage.keys().isdisjoint(path.entities[1:-1]) and not path.is_pun
                )
                if path := next(found, None):
                    paths.append(path)
                    break
        paths.sort(key=lambda path: (path.rank, path.entities))
        direct = sum(len(path.edges) == 1 and path.edges[0].is_own for path in paths)
        return MetaGraph(paths[: max(MAX_PATHS, direct)], in_query, in_passage)

    def _paths(self, entities: tuple[str, ...], edges: tuple[Edge, ...], goal: str, hops: int) -> Iterator[Path]:
        """Yield the ways on to the goal in exactly so many hops. The last two meet in the middle: hubs are cheap."""
        for graph, is_own in self.graphs:
            near = graph.neighbours(entities[-1])
            if not near or (edges and not is_own and len(near) > GENERAL_DEGREE):
                continue
            if hops == 1:
                if goal in near:
                    yield Path((*entities, goal), (*edges, Edge(graph, near[goal], is_own)))
                continue
            if hops == 2:
                shared = {key for other, _ in self.graphs for key in near.keys() & other.neighbours(goal).keys()}
                middles = nsmallest(MAX_BRANCHES, shared, key=near.__getitem__) if shared else []
            else:
                middles = list(islice(near, MAX_BRANCHES))
            for middle in middles:
                if middle not in entities and middle != goal:
                    yield from self._paths(
                        (*entities, middle), (*edges, Edge(graph, near[middle], is_own)), goal, hops - 1
                    )

    def _longest_matches(
        self, terms: list[Term], graph: KnowledgeGraph, is_own: bool
    ) -> Iterator[tuple[str, int, int]]:
        words, covered = [fold(term.key) for term in terms], 0
        for first, term in enumerate(terms):
            phrase = None
            if term.key in graph.longest or words[first] in graph.longest:
                phrase = _longest_phrase(term.key, words, first, max(covered, first + 1), graph, is_own)
            if phrase:
                key, covered = phrase
                yield key, first, covered
            elif first >= covered and (word := self._one_word(term.key, graph, is_own)) and word in graph.entities:
                covered = first + 1
                yield word, first, covered

    def _one_word(self, key: str, graph: KnowledgeGraph, is_own: bool) -> str | None:
        """Return the entity that a word names. A user's may be inflected, or an acronym that is typed in lower case."""
        word = fold(key)
        if key in graph.entities and (is_own or (key != word and len(key) > 1)):
            return key
        if word in STOP_WORDS or (not is_own and (len(word) < 3 or word.isdigit())):
            return None
        if not is_own or word in graph.entities:
            return word
        acronym = None if word in self.built_in.entities else graph.acronyms.get(word)
        return acronym or graph.stems.get(stem(word))


def _longest_phrase(
    key: str, words: list[str], first: int, beyond: int, graph: KnowledgeGraph, is_own: bool
) -> tuple[str, int] | None:
    """Return the entity of several words that begins at `first` and ends latest, with its end, if that is `beyond`."""
    for start in dict.fromkeys([opening(key), words[first]]):
        for end in range(min(first + graph.longest.get(start, 1), len(words)), beyond, -1):
            phrase = " ".join([start, *words[first + 1 : end]])
            if phrase in graph.entities and (is_own or not STOP_WORDS.issuperset(words[first:end])):
                return phrase, end
    return None


def key_sentence(query: Tensor, sentences: Sequence[Tensor]) -> int:
    """Return the sentence whose mean word vector has the largest product with the query's: the paper's equation 7."""
    scores = [
        float(query.mean(dim=0) @ sentence.mean(dim=0)) if len(sentence) else -float("inf") for sentence in sentences
    ]
    return scores.index(max(scores))
