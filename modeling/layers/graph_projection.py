"""ShadowGNN's graph projection layer, and the R-GCN that it encodes a schema with."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from latticework.configuration.shadowgnn import EDGES, ShadowGnnConfig
from latticework.modeling.base import SharedDropout
from latticework.modeling.layers.attention import RelationLayer, masked


class Graph(NamedTuple):
    word_mask: Tensor  # (batch, words)
    node_mask: Tensor  # (batch, nodes)
    word_relations: Tensor  # (batch, words, words)
    adjacency: Tensor  # (batch, edge types, nodes, nodes); each row sums to 1, or is empty
    prior: Tensor  # (batch, words, nodes), from schema linking


class RelationalConvolution(nn.Module):
    """R-GCN with basis decomposition (Schlichtkrull et al., 2018): edge type r has the matrix Σ_b c_rb V_b."""

    def __init__(self, width: int, edge_types: int, bases: int) -> None:
        super().__init__()
        self.coefficients = nn.Embedding(edge_types, bases)
        self.bases = nn.Linear(bases * width, width, bias=False)
        self.own = nn.Linear(width, width)

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        by_basis = torch.einsum("xrij,rb->xibj", adjacency, self.coefficients.weight)
        gathered = (by_basis.flatten(1, 2) @ nodes).view(*nodes.shape[:2], -1)  # (batch, nodes, bases * width)
        return torch.relu(self.own(nodes) + self.bases(gathered))


class Mix(nn.Module):
    """Reads another stream by attention, and lets a scalar gate decide how much of it replaces the state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(width, 1)

    def forward(self, states: Tensor, weights: Tensor, others: Tensor) -> Tensor:
        read = weights @ self.value(others)
        gate = self.gate(read).sigmoid()
        mixed: Tensor = gate * read + (1 - gate) * states
        return mixed


class SchemaUpdate(nn.Module):
    """One stream of the schema reads the question, and is then encoded by its graph."""

    def __init__(self, config: ShadowGnnConfig) -> None:
        super().__init__()
        self.mix = Mix(config.hidden_size)
        self.convolution = RelationalConvolution(config.hidden_size, len(EDGES), config.num_bases)
        self.dropout = SharedDropout(config.hidden_dropout)
        self.norm = nn.LayerNorm(config.hidden_size)

    def forward(self, nodes: Tensor, weights: Tensor, words: Tensor, adjacency: Tensor) -> Tensor:
        nodes = self.mix(nodes, weights, words)
        output: Tensor = self.norm(nodes + self.dropout(self.convolution(nodes, adjacency)))
        return output


class ProjectionLayer(nn.Module):
    """Names decide which word attends to which node, but what a word reads there is the node's nameless shadow."""

    def __init__(self, config: ShadowGnnConfig, is_last: bool) -> None:
        super().__init__()
        width = config.hidden_size
        self.query, self.key = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.mix = Mix(width)
        self.question = RelationLayer(
            width, config.intermediate_size, config.num_attention_heads, len(config.relations), config.hidden_dropout
        )
        is_dropped = is_last and config.abstract_schema and not config.keep_semantic_schema
        self.semantic = None if is_dropped else SchemaUpdate(config)
        self.abstract = SchemaUpdate(config) if config.abstract_schema else None

    def forward(self, words: Tensor, semantic: Tensor, abstract: Tensor, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.query(words) @ self.key(semantic).mT * words.size(-1) ** -0.5 + graph.prior
        over_nodes = masked(scores, graph.node_mask[:, None]).softmax(dim=-1)
        over_words = masked(scores.mT, graph.word_mask[:, None]).softmax(dim=-1)
        mentioned = (over_nodes * graph.word_mask[:, :, None]).amax(dim=1)[:, :, None]  # the paper's u

        shadow = mentioned * (semantic if self.abstract is None else abstract)
        question = self.question(self.mix(words, over_nodes, shadow), graph.word_relations, graph.word_mask[:, None])
        if self.semantic is not None:
            semantic = self.semantic(semantic, over_words, words, graph.adjacency)
        if self.abstract is not None:
            abstract = self.abstract(shadow, over_words, words, graph.adjacency)
        return question, semantic, abstract
