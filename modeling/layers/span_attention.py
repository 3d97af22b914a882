"""FLAT's attention: spans see each other through the four distances between their heads and tails.

    R_ij = ReLU(W_r [p(h_i - h_j); p(t_i - h_j); p(h_i - t_j); p(t_i - t_j)] + b_r)
    A_ij = (q_i + u) . k_j + (q_i + v) . W_R R_ij

Taken literally, R has two span axes and a width axis: gigabytes for a few long sentences. But R_ij depends only on
the two spans' lengths and the offset between their heads. So for each length of query we list the distinct R in a
small table, score the queries against that table, and let each pair look up its number.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from latticework.modeling.layers.attention import attend_with_bias

MASKED = -1e4  # the score of padding; finite, so that an empty text gives no NaN


class Relations(NamedTuple):
    """How the queries of one length stand to all spans of their sentences."""

    queries: Tensor  # (members,), their places in the flattened (batch, queries) axes
    table: Tensor  # (relations, width), the distinct R
    rows: Tensor  # (members, spans), each pair's place in the flattened (members, relations) axes


def sinusoids(distances: Tensor, width: int) -> Tensor:
    """The fixed encoding p of Vaswani et al. (2017): (...) -> (..., width)."""
    frequencies = 10000 ** (-torch.arange(0, width, 2, device=distances.device) / width)
    angles = distances[..., None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class SpanPositions(nn.Module):
    """Builds the tables of R, which all layers share."""

    def __init__(self, width: int, max_distance: int | None) -> None:
        super().__init__()
        self.width = width
        self.max_distance = max_distance
        self.fusion = nn.Linear(4 * width, width)

    def forward(self, heads: Tensor, tails: Tensor, num_queries: int) -> list[Relations]:
        """Relate the first `num_queries` spans to all spans. Heads and tails are (batch, spans), both inclusive."""
        reach = int(tails.max())
        offsets = torch.arange(-reach, reach + 1, device=heads.device)
        extents = tails - heads
        key_extents, key_kinds = extents.unique(return_inverse=True)
        query_extents = extents[:, :num_queries].flatten()
        query_heads = heads[:, :num_queries].flatten()

        relations = []
        for extent in query_extents.unique().tolist():
            table, grid = self._tabulate(extent, key_extents, offsets)
            queries = (query_extents == extent).nonzero().squeeze(1)
            sentences = queries // num_queries
            rows = grid[key_kinds[sentences], query_heads[queries, None] - heads[sentences] + reach]
            starts = len(table) * torch.arange(len(queries), device=heads.device)
            relations.append(Relations(queries, table, rows + starts[:, None]))
        return relations

    def _tabulate(self, query_extent: int, key_extents: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distinct R, and a grid (key extents, offsets) of their rows."""
        head_head = offsets.expand(len(key_extents), -1)
        head_tail = head_head - key_extents[:, None]
        distances = torch.stack([head_head, head_head + query_extent, head_tail, head_tail + query_extent], dim=-1)
        limit = self.max_distance or int(distances.abs().max())
        digits = distances.clamp(-limit, limit) + limit

        # Read the four distances as the digits of one number: `unique` is slow on rows.
        base = 2 * limit + 1
        place_values = base ** torch.arange(4, device=offsets.device)
        codes, grid = (digits * place_values).sum(dim=-1).unique(return_inverse=True)
        digits = codes[:, None] // place_values % base  # (relations, 4)

        # W_r is four blocks side by side, so each distance is projected once and the four results are summed.
        encodings = sinusoids(torch.arange(-limit, limit + 1, device=offsets.device), self.width)
        blocks = self.fusion.weight.view(self.width, 4, self.width)
        projected = torch.einsum("xi,obi->bxo", encodings.to(blocks.dtype), blocks)
        fused = sum(block.index_select(0, digit) for block, digit in zip(projected, digits.T, strict=True))
        return torch.relu(fused + self.fusion.bias), grid


class SpanAttention(nn.Module):
    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.scale = (width // num_heads) ** -0.5
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width)
        self.relation = nn.Linear(width, width, bias=False)  # W_R; a bias would cancel in the softmax
        self.output = nn.Linear(width, width)
        self.content_bias = nn.Parameter(torch.zeros(width))  # u
        self.position_bias = nn.Parameter(torch.zeros(width))  # v

    def forward(self, askers: Tensor, spans: Tensor, relations: list[Relations], span_mask: Tensor) -> Tensor:
        """Let `askers` (batch, queries, width) read `spans` (batch, spans, width)."""
        queries = self.query(askers)
        keys, values = self._split_heads(self.key(spans)), self._split_heads(self.value(spans))
        bias = self._position_scores((queries + self.position_bias) * self.scale, relations)
        bias += torch.where(span_mask, 0.0, MASKED).to(bias.dtype)[:, None]
        asking = self._split_heads(queries + self.content_bias).to(keys.dtype)
        if bias.requires_grad and bias.is_cpu and keys.dtype != torch.float32:  # torch's fallback ignores autocast
            weights = ((asking * self.scale) @ keys.mT + bias).softmax(dim=-1)
            context = weights @ values
        else:
            context = attend_with_bias(asking, keys, values, bias)
        output: Tensor = self.output(context.movedim(0, 2).flatten(2))
        return output

    def _position_scores(self, queries: Tensor, relations: list[Relations]) -> Tensor:
        """(batch, queries, width) -> (heads, batch, queries, spans)."""
        flat_queries = self._split_heads(queries.flatten(0, 1))  # (heads, batch * queries, head size)
        parts = []
        for members, table, rows in relations:
            table_scores = flat_queries.index_select(1, members) @ self._split_heads(self.relation(table)).mT
            parts.append(table_scores.flatten(1).index_select(1, rows.flatten()).unflatten(1, rows.shape))

        scores = parts[0]
        if len(parts) > 1:
            order = torch.cat([relation.queries for relation in relations]).argsort()
            scores = torch.cat(parts, dim=1).index_select(1, order)
        return torch.unflatten(scores, 1, queries.shape[:2])

    def _split_heads(self, states: Tensor) -> Tensor:
        """(..., items, width) -> (heads, ..., items, head size). With heads first, no score needs to be moved."""
        return states.view(*states.shape[:-1], self.num_heads, -1).movedim(-2, 0)
