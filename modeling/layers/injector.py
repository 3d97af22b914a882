"""What KERM adds to its backbone: knowledge injectors, the Graph Meta Network, and gates for names."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from latticework.configuration.kerm import BRIDGE_FEATURES
from latticework.modeling.layers.attention import masked, rows_of

GATE_BIAS = -3.0  # gates start nearly shut
DOUBT_SCALE = 3.0  # enough to shut an open gate if its path is unlikely to be meant
ENTITY_SCALE, FEATURE_SCALE = 0.25, 4.0  # a gate leans on what holds for any name, more than on the names it has seen


class Edges(NamedTuple):
    heads: Tensor  # (batch, edges)
    tails: Tensor
    relations: Tensor  # (batch, edges, width)
    mask: Tensor


def one_hot(ids: Tensor, size: int) -> Tensor:
    """(batch, length) to (batch, size, length). The ids count from 1, and 0 is none."""
    return torch.arange(1, size + 1, device=ids.device)[:, None] == ids[:, None]


class GraphMetaNetwork(nn.Module):
    """Rounds in which each node adds its neighbours' states, weighted by attention: the paper's equations 16 to 18."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        # The paper's three linear layers over pairs of head, relation and tail sum to one over all three.
        self.score = nn.Linear(3 * width, 1)

    def forward(self, nodes: Tensor, edges: Edges) -> Tensor:
        owns = (torch.arange(nodes.size(1), device=nodes.device)[:, None] == edges.heads[:, None]) & edges.mask[:, None]
        for _ in range(self.rounds):
            heads, tails = rows_of(nodes, edges.heads), rows_of(nodes, edges.tails)
            scores = nn.functional.leaky_relu(self.score(torch.cat([heads, edges.relations, tails], dim=-1)))
            weights = masked(scores.mT.expand_as(owns), owns).softmax(dim=-1) * owns  # (batch, nodes, edges)
            nodes = nodes + weights @ tails
        return nodes


class Injection(nn.Linear):
    """Maps entities into a feed-forward block. It starts at zero, so that a new model equals its backbone."""


class KnowledgeInjector(nn.Module):
    """Adds entities to their mentions inside a feed-forward block, and passes what they learn there along the graph."""

    def __init__(self, width: int, inner: int, rounds: int, is_last: bool, is_residual: bool = False) -> None:
        super().__init__()
        self.is_residual = is_residual
        self.norm = nn.LayerNorm(width)
        self.injection = Injection(width, inner)
        self.extraction = None if is_last else nn.Linear(inner, width)  # the last one's graph would feed nothing
        self.network = None if is_last else GraphMetaNetwork(width, rounds)

    def inject(self, inner_states: Tensor, nodes: Tensor, mentions: Tensor) -> Tensor:
        """`mentions` (batch, nodes, length) says how far each token mentions each node."""
        injected: Tensor = self.injection(self.norm(nodes)).to(inner_states.dtype)
        return inner_states + mentions.mT.to(inner_states.dtype) @ injected

    def propagate(self, activations: Tensor, nodes: Tensor, mentions: Tensor, edges: Edges) -> Tensor:
        """A node in the middle of a path has no mention, and keeps its state. In the paper, the others lose theirs."""
        if self.extraction is None or self.network is None:
            return nodes
        counts = mentions.sum(dim=-1, keepdim=True)
        means = (mentions / counts.clamp(min=1)).to(activations.dtype) @ activations
        extracted = self.extraction(means.to(nodes.dtype))
        nodes = nodes + extracted if self.is_residual else torch.where(counts > 0, extracted, nodes)
        propagated: Tensor = self.network(nodes, edges)
        return propagated


class Offset(nn.Linear):
    """A linear layer whose outputs start near the given values."""

    def __init__(self, width: int, start: Sequence[float]) -> None:
        super().__init__(width, len(start))
        self.start = start


class NameGates(nn.Module):
    """Decides for each end of a path how far the other end's name is shown there, and how far its own is faded out.

    A shown name's pieces join the sequence as ghosts, at the positions of the mention. Both gates act as biases on the
    attention that tokens receive, so a shut gate leaves the backbone as it is.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.entities = nn.Linear(2 * width, width, bias=False)
        self.relations = nn.Linear(2 * width, width)
        self.features = nn.Linear(BRIDGE_FEATURES, width, bias=False)
        self.output = Offset(width, [GATE_BIAS] * 4)

    def forward(
        self, nodes: Tensor, edges: Edges, bridge_ids: Tensor, features: Tensor, evidence: Tensor | float, meant: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the log-weights of ghosts and of mentions, as (batch, 1 + 2 * bridges) by gate. Gate 0 is none.

        Args:
            evidence: (batch, bridges, width), from a `PathReader`.
            meant: (batch, nodes), the probability that a node's path starts and ends with what the texts mean.
        """
        start, goal, first, last = bridge_ids.unbind(dim=-1)
        ends = torch.cat([self.norm(rows_of(nodes, start)), self.norm(rows_of(nodes, goal))], dim=-1)
        steps = torch.cat([rows_of(edges.relations, first), rows_of(edges.relations, last)], dim=-1)
        hidden = ENTITY_SCALE * self.entities(ends) + self.relations(steps)
        hidden = hidden + FEATURE_SCALE * self.features(features.to(nodes.dtype)) + FEATURE_SCALE * evidence
        doubt = torch.minimum(meant.gather(1, start), meant.gather(1, goal)).clamp(min=1e-6).log()
        logits = self.output(nn.functional.gelu(hidden)) + DOUBT_SCALE * doubt[..., None]
        show, fade = logits.unflatten(-1, (2, 2)).flatten(1, 2).unbind(dim=-1)
        shown = nn.functional.pad(nn.functional.logsigmoid(show), (1, 0), value=torch.finfo(show.dtype).min)
        return shown, nn.functional.pad(nn.functional.logsigmoid(-fade), (1, 0))
