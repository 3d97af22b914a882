"""Lays a pair's meta-graph out beside its tokens, as the rows of numbers that `KermModel` takes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tokenizers import Encoding

from latticework.structures.graph.glossary import DEFINITION, SYNONYM
from latticework.structures.graph.knowledge_graph import KnowledgeGraph
from latticework.text.words import split_name
from latticework.tokenization.paths.meta_graph import Edge, MetaGraph, Offer, Path, Span

NAME_PIECES = 24
DEFINITION_PIECES = 32
OWN_KIND = 3  # of a user's edge that is followed forward
MAX_EDGES = 64
MAX_NAMED = 4  # mentions of one entity that may read another's name
MAX_BUILT_IN_BRIDGES = 2


class Features:
    """Nodes, edges and gates are numbered from 1 where a token refers to one, so that 0 is none."""

    def __init__(self, encoding: Encoding, pieces: Callable[[str], list[int]], built_in: KnowledgeGraph) -> None:
        self.encoding, self.pieces, self.built_in = encoding, pieces, built_in
        self.nodes: dict[object, int] = {}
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
            self._add_node(key, self.pieces(edge.graph.name(key)))
        for side, mentions in enumerate([graph.in_query[path.entities[0]], graph.in_passage[path.entities[-1]]]):
            for span in mentions:
                for token in self._tokens(span, side)[:1]:
                    self.rows["mention_ids"][token] = self.nodes[path.entities[-side]] + 1
        for edge, *ends in zip(path.edges, path.entities, path.entities[1:], strict=False):
            head, tail = (self.nodes[key] for key in ends)
            relation = 0 if edge.is_own else int(edge.graph.triples[edge.number // 2, 1]) + 1
            self._add_edges(head, tail, edge.triple[1], 1 + 2 * edge.is_own + edge.is_backward, relation)

    def _add_node(self, key: object, name_ids: list[int]) -> int:
        if key not in self.nodes:
            self.nodes[key] = len(self.nodes)
            self.rows["node_name_ids"].append(name_ids[:NAME_PIECES])
            self.rows["entity_ids"].append(self.built_in.entities.get(str(key), -1) + 1)
        return self.nodes[key]

    def _add_edges(self, head: int, tail: int, name: str, kind: int, relation: int = 0) -> None:
        """Add an edge and its inverse. An odd kind runs forward, and the next one backward."""
        for pair, own_kind in (((head, tail), kind), ((tail, head), kind + 1 if kind % 2 else kind - 1)):
            if pair not in self.edges:
                self.edges[pair] = len(self.edges)
                self.rows["edge_ids"].append([*pair, own_kind, relation])
                self.rows["edge_name_ids"].append(self.pieces(" ".join(split_name(name)))[:NAME_PIECES])

    def _add_bridge(self, path: Path, graph: MetaGraph) -> None:
        """Offer each end of a path the other's name, if that would be news to it and no better path has done so."""
        start, goal = path.entities[0], path.entities[-1]
        is_own, bridge = path.is_own, len(self.rows["bridge_ids"])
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


class SenseFeatures(Features):
    """Also lays out the senses offered to the pair's terms. Each is a node beside its term's, and has ghosts."""

    def add(self, graph: MetaGraph) -> dict[str, list[Any]]:
        graph = graph._replace(paths=[path for path in graph.paths if not path.is_entry])  # the senses say as much
        super().add(graph)
        self.rows |= {
            # A token's side, and its site.
            "site_ids": [[0 if side is None else side + 1, 0] for side in self.encoding.sequence_ids],
            "sense_ids": [],  # side, site and node
            "sense_features": [],
            "meaning_ids": [],  # a piece of an expansion (0) or a definition (1): id, position, type, sense, and which
        }
        sites: dict[object, int] = {}
        rests_on: dict[int, list[int]] = {}
        for number, offer in enumerate(graph.offers, start=1):
            site = sites.setdefault((offer.side, offer.spans), len(sites) + 1)
            rests_on[self._add_sense(offer, number, site)] = [number, 0]
        for path in reversed(graph.paths):  # so that a node's best path has the last word
            ends = [self.nodes[key] for key in (path.entities[0], path.entities[-1]) if key in self.nodes]
            rests_on |= dict.fromkeys(ends, senses_of(path, graph.offers))
        self.rows["node_sense_ids"] = [rests_on.get(node, [0, 0]) for node in range(len(self.nodes))]
        return self.rows

    def _add_sense(self, offer: Offer, number: int, site: int) -> int:
        sense = offer.sense
        expansion = self.pieces(", ".join(sense.expansions))[:NAME_PIECES] if sense.expansions else []
        definition = self.pieces(sense.definition.rstrip(".。"))[:DEFINITION_PIECES] if sense.definition else []
        term_ids = self.pieces(sense.term)
        term, node = self._add_node(offer.key, term_ids), self._add_node(number, expansion + definition)
        self._add_edges(term, node, SYNONYM if expansion else DEFINITION, OWN_KIND)

        tokens = [token for span in offer.spans for token in self._tokens(span, offer.side)]
        for token in tokens:
            self.rows["site_ids"][token][1] = site
        self.rows["sense_ids"].append([offer.side + 1, site, node + 1])
        rarity = math.log1p(max(term_ids)) / 3 - 3  # vocabularies are in order of frequency, roughly
        of_mention = [*offer.looks, offer.is_in_own, len(term_ids) == 1, min(len(offer.key), 8) / 4, rarity]
        self.rows["sense_features"].append([*of_mention, offer.side, offer.is_in_other, offer.is_term_in_other])

        # An expansion stands in its term's place. A definition would garble the words there, so it follows its text.
        start = tokens[0] if tokens else 0
        end = max(
            (token + 1 for token, (side, _) in enumerate(self.rows["site_ids"]) if side == offer.side + 1), default=0
        )
        for part, (pieces, first) in enumerate([(expansion, start), (definition, end)]):
            for rank, piece in enumerate(pieces):
                self.rows["meaning_ids"].append([piece, first + rank, self.encoding.type_ids[start], number, part])
        return node


def senses_of(path: Path, offers: Sequence[Offer]) -> list[int]:
    """Return the numbers of the senses that a path takes its two ends in, or 0 for an end that has no entry."""
    ends = [(path.entities[0], path.edges[0]), (path.entities[-1], path.edges[-1])]
    return [_sense_of(side, key, edge, offers) for side, (key, edge) in enumerate(ends)]


def _sense_of(side: int, key: str, edge: Edge, offers: Sequence[Offer]) -> int:
    numbers = [number for number, offer in enumerate(offers, start=1) if (offer.side, offer.key) == (side, key)]
    followed = [number for number in numbers if edge.triple in offers[number - 1].sense.triples]
    return followed[0] if followed else numbers[0] if len(numbers) == 1 else 0
