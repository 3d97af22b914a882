"""FLAT's attention: spans see each other through the four distances between their heads and tails.

    R_ij = ReLU(W_r [p(h_i - h_j); p(t_i - h_j); p(h_i - t_j); p(t_i - t_j)] + b_r)
    A_ij = (q_i + u) . k_j + (q_i + v) . W_R R_ij

Taken literally, R has two span axes and a width axis: gigabytes for a few long sentences. But R_ij depends only on
the two spans' lengths and the offset between their heads. So we list the distinct R in a small table, score the
queries against that table, and let each pair look up its number.
"""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from latticework.modeling.layers.attention import attend_with_bias

MASKED = -1e4  # the score of padding; finite, so that an empty text gives no NaN
MAX_SHARED_DISTANCE = 16  # a table for any batch grows with the square of this


class Relations(Protocol):
    """How some spans, the queries, stand to all spans of their sentences."""

    def scores(self, queries: Tensor, projection: nn.Module) -> Tensor:
        """(heads, batch, queries, head size) -> (heads, batch, queries, spans), where `projection` is W_R."""


class SharedTable(NamedTuple):
    """One table for all queries. It is small if they are characters, and distances are clipped."""

    table: Tensor  # (relations, width), the distinct R
    rows: Tensor  # (batch, queries, spans)

    def scores(self, queries: Tensor, projection: nn.Module) -> Tensor:
        keys = _split_heads(projection(self.table), queries.size(0))
        table_scores = (queries.flatten(1, 2) @ keys.mT).view(*queries.shape[:3], self.table.size(0))
        return table_scores.gather(3, self.rows.expand(queries.size(0), -1, -1, -1))


class TableOfPairs(SharedTable):
    """A table so large that each pair had better fetch its own R. It takes much memory, but no loop."""

    def scores(self, queries: Tensor, projection: nn.Module) -> Tensor:
        keys = _split_heads(nn.functional.embedding(self.rows, projection(self.table)), queries.size(0))
        return (keys @ queries[..., None]).squeeze(-1)


class TablesByExtent(NamedTuple):
    """A table for the queries of each length, with their places in the flattened (batch, queries) axes."""

    groups: list[tuple[Tensor, SharedTable]]

    def scores(self, queries: Tensor, projection: nn.Module) -> Tensor:
        flat = queries.flatten(1, 2)
        parts = [table.scores(flat.index_select(1, members)[:, None], projection) for members, table in self.groups]
        order = torch.cat([members for members, _ in self.groups]).argsort()
        return torch.unflatten(torch.cat(parts, dim=2)[:, 0].index_select(1, order), 1, queries.shape[1:3])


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

    def forward(self, heads: Tensor, tails: Tensor, num_queries: int) -> Relations:
        """Relate the first `num_queries` spans to all spans. Heads and tails are (batch, spans), both inclusive."""
        if torch.compiler.is_exporting():
            return self._of_pairs(heads, tails, num_queries)
        reach = int(tails.max())
        offsets = torch.arange(-reach, reach + 1, device=heads.device)
        extents = tails - heads
        key_extents, key_kinds = extents.unique(return_inverse=True)
        query_extents = extents[:, :num_queries].flatten()
        query_heads = heads[:, :num_queries].flatten()
        head_head = offsets.expand(len(key_extents), -1)
        head_tail = head_head - key_extents[:, None]

        groups = []
        for extent in query_extents.unique().tolist():
            distances = torch.stack([head_head, head_head + extent, head_tail, head_tail + extent], dim=-1)
            table, grid = self._tabulate(distances, self.max_distance or int(distances.abs().max()))
            queries = (query_extents == extent).nonzero().squeeze(1)
            sentences = queries // num_queries
            rows = grid[key_kinds[sentences], query_heads[queries, None] - heads[sentences] + reach]
            groups.append((queries, SharedTable(table, rows[None])))
        return TablesByExtent(groups)

    def of_characters(self, heads: Tensor, tails: Tensor, length: int) -> Relations:
        """The same for the first `length` spans, if those are the characters. Then the table fits any batch."""
        limit = self.max_distance
        if not limit or limit > MAX_SHARED_DISTANCE:
            return self.forward(heads, tails, length)
        pairs = [(to_head, to_tail) for to_head in range(2 * limit + 1) for to_tail in range(to_head + 1)]
        table = self._fuse(heads.new_tensor(pairs).repeat_interleave(2, dim=1), limit)
        positions = torch.arange(length, device=heads.device)[:, None]
        to_head, to_tail = ((positions - ends[:, None]).clamp(-limit, limit) + limit for ends in (heads, tails))
        return SharedTable(table, (to_head * (to_head + 1)).div(2, rounding_mode="trunc") + to_tail)

    def _of_pairs(self, heads: Tensor, tails: Tensor, num_queries: int) -> Relations:
        ends = heads, tails
        distances = [query[:, :num_queries, None] - key[:, None] for key in ends for query in ends]
        return TableOfPairs(*self._tabulate(torch.stack(distances, dim=-1), self.max_distance or heads.size(1)))

    def _tabulate(self, distances: Tensor, limit: int) -> tuple[Tensor, Tensor]:
        """Return the distinct R of (..., 4) distances, and the row of each."""
        digits = distances.clamp(-limit, limit) + limit

        # Read the four distances as the digits of one number: `unique` is slow on rows.
        base = 2 * limit + 1
        place_values = torch.full((4,), base, device=digits.device) ** torch.arange(4, device=digits.device)
        codes, rows = (digits * place_values).sum(dim=-1).unique(return_inverse=True)
        return self._fuse(codes[:, None] // place_values % base, limit), rows

    def _fuse(self, digits: Tensor, limit: int) -> Tensor:
        """Return R for (relations, 4) distances, which count from `-limit`.

        W_r is four blocks side by side, so each distance is projected once and the four results are summed.
        """
        encodings = sinusoids(torch.arange(-limit, limit + 1, device=digits.device), self.width)
        blocks = self.fusion.weight.view(self.width, 4, self.width)
        projected = encodings.to(blocks.dtype) @ blocks.permute(1, 2, 0)
        fused = sum(block.index_select(0, digit) for block, digit in zip(projected, digits.T, strict=True))
        return torch.relu(fused + self.fusion.bias)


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

    def forward(self, askers: Tensor, spans: Tensor, relations: Relations, span_mask: Tensor) -> Tensor:
        """Let `askers` (batch, queries, width) read `spans` (batch, spans, width)."""
        queries = self.query(askers)
        keys, values = (_split_heads(part(spans), self.num_heads) for part in (self.key, self.value))
        placing = _split_heads((queries + self.position_bias) * self.scale, self.num_heads)
        bias = relations.scores(placing, self.relation)
        bias += torch.where(span_mask, 0.0, MASKED).to(bias.dtype)[:, None]
        asking = _split_heads(queries + self.content_bias, self.num_heads).to(keys.dtype)
        if bias.requires_grad and bias.is_cpu and keys.dtype != torch.float32:  # torch's fallback ignores autocast
            weights = ((asking * self.scale) @ keys.mT + bias).softmax(dim=-1)
            context = weights @ values
        else:
            context = attend_with_bias(asking, keys, values, bias)
        output: Tensor = self.output(context.movedim(0, 2).flatten(2))
        return output


def _split_heads(states: Tensor, num_heads: int) -> Tensor:
    """(..., items, width) -> (heads, ..., items, head size). With heads first, no score needs to be moved."""
    return states.view(*states.shape[:-1], num_heads, states.size(-1) // num_heads).movedim(-2, 0)
