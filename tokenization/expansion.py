"""Query expansion, pair by pair: where a user's synonyms join query and passage, both get the same wording."""

from latticework.tokenization.meta_graph import MetaGraph, Path, Span


def says_the_same(path: Path) -> bool:
    return all(edge.leaves_alias is not None for edge in path.edges)


def expand(query: str, passage: str, graph: MetaGraph) -> tuple[str, str]:
    """Replace each alias by the name that the other text uses. Of a glossary's two columns, the first is the alias."""
    in_query: dict[Span, str] = {}
    in_passage: dict[Span, str] = {}
    for path in filter(says_the_same, graph.paths):
        start, goal = path.entities[0], path.entities[-1]
        asked, found = graph.in_query[start], graph.in_passage[goal]
        if not any(edge.leaves_alias for edge in path.edges):
            if goal not in graph.in_query:
                in_passage = dict.fromkeys(found, query[slice(*asked[0])]) | in_passage
        elif start not in graph.in_passage and goal not in graph.in_query:
            in_query = dict.fromkeys(asked, passage[slice(*found[0])]) | in_query
    return _replaced(query, in_query), _replaced(passage, in_passage)


def _replaced(text: str, replacements: dict[Span, str]) -> str:
    parts, done = [], 0
    for (start, end), replacement in sorted(replacements.items()):
        if start >= done:
            parts += [text[done:start], replacement]
            done = end
    return "".join(parts) + text[done:]
