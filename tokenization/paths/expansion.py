"""Query expansion: for a first-stage search, and pair by pair, where a user's synonyms join query and passage."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from latticework.structures.graph.entities import entity_key
from latticework.structures.graph.glossary import is_definition
from latticework.tokenization.paths.meta_graph import Edge, Knowledge, MetaGraph, Offer, Path, Span

MAX_NEIGHBOURS = 8  # of one name, so that a hub does not drown the query


def expanded_query(query: str, knowledge: Knowledge, doubted: Sequence[Offer] = ()) -> str:
    """Append each term's expansions, or else its definition; each expansion's term; and each name's neighbours."""
    mentions = knowledge.recognize(query)
    added: list[str] = []
    for key in mentions:
        senses = knowledge.senses(key)
        likely = [sense for sense in senses if not any((offer.key, offer.sense) == (key, sense) for offer in doubted)]
        neighbours = list(_neighbours(key, knowledge))
        is_spelt_out = any(is_alias for _, is_alias in neighbours)
        for sense in likely:
            added += sense.expansions or ([] if is_spelt_out else [sense.definition])
        if likely or not senses or is_spelt_out:
            added += [name for name, _ in neighbours]
    return " ".join([query, *(text for text in dict.fromkeys(added) if entity_key(text) not in mentions)])


def _neighbours(key: str, knowledge: Knowledge) -> Iterator[tuple[str, bool]]:
    """Yield the names next to one, but not its meanings, each with whether it is an alias of that name."""
    for graph in knowledge.own:
        for other, number in islice(reversed(graph.neighbours(key).items()), MAX_NEIGHBOURS):
            edge = Edge(graph, number, is_own=True)
            if not edge.leaves_alias and not is_definition(edge.triple[1]):
                yield graph.name(other), edge.leaves_alias is False


def says_the_same(path: Path) -> bool:
    return all(edge.leaves_alias is not None for edge in path.edges)


def expand(query: str, passage: str, graph: MetaGraph) -> tuple[str, str]:
    """Replace each alias on a path by its meaning. Of a glossary's two columns, the first is the alias."""
    in_query: dict[Span, str] = {}
    in_passage: dict[Span, str] = {}
    for path in graph.paths:
        start, goal = path.entities[0], path.entities[-1]
        synonyms = list(takewhile(lambda edge: edge.leaves_alias is not None, path.edges))
        if any(edge.leaves_alias for edge in synonyms):
            meaning = path.entities[len(synonyms)]
            if start not in graph.in_passage and meaning not in graph.in_query:
                in_query = dict.fromkeys(graph.in_query[start], synonyms[-1].graph.name(meaning)) | in_query
        elif says_the_same(path) and goal not in graph.in_query:
            in_passage = dict.fromkeys(graph.in_passage[goal], query[slice(*graph.in_query[start][0])]) | in_passage
    return _replaced(query, in_query), _replaced(passage, in_passage)


def _replaced(text: str, replacements: dict[Span, str]) -> str:
    parts, done = [], 0
    for (start, end), replacement in sorted(replacements.items()):
        if start >= done:
            parts += [text[done:start], replacement]
            done = end
    return "".join(parts) + text[done:]
