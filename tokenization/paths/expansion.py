"""Query expansion, pair by pair: where a user's synonyms join query and passage, both get the same wording."""

from itertools import takewhile

from latticework.tokenization.paths.meta_graph import MetaGraph, Path, Span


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
