"""Lays a pair's meta-graph out beside its tokens, as the rows of numbers that `KermModel` takes."""

from collections.abc import Callable
from typing import Any

from tokenizers import Encoding

from latticework.structures.graph.knowledge_graph import KnowledgeGraph
from latticework.text.words import split_name
from latticework.tokenization.paths.meta_graph import MetaGraph, Path, Span

NAME_PIECES = 24
MAX_EDGES = 64
MAX_NAMED = 4  # mentions of one entity that may read another's name
MAX_BUILT_IN_BRIDGES = 2


class Features:
    """Nodes, edges and gates are numbered from 1 where a token refers to one, so that 0 is none."""

    def __init__(self, encoding: Encoding, pieces: Callable[[str], list[int]], built_in: KnowledgeGraph) -> None:
        self.encoding, self.pieces, self.built_in = encoding, pieces, built_in
        self.nodes: dict[str, int] = {}
        self.edges: dict[tuple[int, int], int] = {}
        self.rows: dict[str, list[Any]] = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
            "mention_ids": [0] * len(encoding),  # the node, at the first token of its mention
            "fading_ids": [0] * len(encoding),  # the gate that may fade a token out
            "node_name_ids": [],
            "entity_ids": [],
            "edge_name_ids": [],
            "edge_ids": [],  # head, tail, kind, relation
            "bridge_ids": [],  # the nodes in query and passage, and the first and last edge
            "bridge_features": [],
            "ghost_ids": [],  # a piece of a name: its id, position, token type and gate
        }

    def add(self, graph: MetaGraph) -> dict[str, list[Any]]:
        for path in graph.paths:
            if len(self.edges) < MAX_EDGES:
                self._add_path(path, graph)
                self._add_bridge(path, graph)
        return self.rows

    def _add_path(self, path: Path, graph: MetaGraph) -> None:
        for key, edge in zip(path.entities, (path.edges[0], *path.edges), strict=True):
            if key not in self.nodes:
                self.nodes[key] = len(self.nodes)
                self.rows["node_name_ids"].append(self.pieces(edge.graph.name(key))[:NAME_PIECES])
                self.rows["entity_ids"].append(self.built_in.entities.get(key, -1) + 1)
        for side, mentions in enumerate([graph.in_query[path.entities[0]], graph.in_passage[path.entities[-1]]]):
            for span in mentions:
                for token in self._tokens(span, side)[:1]:
                    self.rows["mention_ids"][token] = self.nodes[path.entities[-side]] + 1
        for edge, *ends in zip(path.edges, path.entities, path.entities[1:], strict=False):
            head, tail = (self.nodes[key] for key in ends)
            relation = 0 if edge.is_own else int(edge.graph.triples[edge.number // 2, 1]) + 1
            for pair, is_backward in (((head, tail), edge.is_backward), ((tail, head), not edge.is_backward)):
                if pair not in self.edges:
                    self.edges[pair] = len(self.edges)
                    self.rows["edge_ids"].append([*pair, 1 + 2 * edge.is_own + is_backward, relation])
                    self.rows["edge_name_ids"].append(self.pieces(" ".join(split_name(edge.triple[1])))[:NAME_PIECES])

    def _add_bridge(self, path: Path, graph: MetaGraph) -> None:
        """Offer each end of a path the other's name, if that would be news to it and no better path has done so."""
        start, goal = path.entities[0], path.entities[-1]
        is_own, bridge = any(edge.is_own for edge in path.edges), len(self.rows["bridge_ids"])
        mentions = [
            [tokens for span in spans if (tokens := self._tokens(span, side))][:MAX_NAMED]
            for side, spans in enumerate([graph.in_query[start], graph.in_passage[goal]])
        ]
        is_taken = any(self.rows["fading_ids"][tokens[0]] for side in mentions for tokens in side)
        is_idle = not is_own and (start in graph.in_passage or bridge >= MAX_BUILT_IN_BRIDGES or len(path.edges) > 1)
        if is_taken or is_idle or goal in graph.in_query or not all(mentions):
            return
        names = [[self.encoding.ids[token] for token in side[0]][:NAME_PIECES] for side in mentions]
        for side in (0, 1) if is_own else (0,):
            gate = 2 * bridge + side + 1
            for tokens in mentions[side]:
                for token in tokens:
                    self.rows["fading_ids"][token] = gate
                kind = self.encoding.type_ids[tokens[0]]
                self.rows["ghost_ids"] += [
                    [piece, tokens[0] + rank, kind, gate] for rank, piece in enumerate(names[1 - side])
                ]
        nodes = [self.nodes[key] for key in path.entities]
        self.rows["bridge_ids"].append(
            [nodes[0], nodes[-1], self.edges[nodes[0], nodes[1]], self.edges[nodes[-2], nodes[-1]]]
        )
        spans = graph.in_query[start][0], graph.in_passage[goal][0]
        self.rows["bridge_features"].append(
            [
                is_own,
                all(edge.is_own for edge in path.edges),
                len(path.edges) - 1,
                start in graph.in_passage,
                *(len(name) / (end - first) for name, (first, end) in zip(names, spans, strict=True)),  # how rare it is
                *(min(len(name), 8) / 4 for name in names),
            ]
        )

    def _tokens(self, span: Span, side: int) -> range:
        first, last = (self.encoding.char_to_token(place, side) for place in (span[0], span[1] - 1))
        return range(0) if first is None or last is None else range(first, last + 1)
