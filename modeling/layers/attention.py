"""Transformer blocks that several networks share. Each normalises its input, and is added to it by its caller."""

import torch
from torch import Tensor, nn

from latticework.modeling.base import SharedDropout

FEW_VALUES = 8192


def split_heads(states: Tensor, heads: int) -> Tensor:
    """(batch, length, width) to (batch, heads, length, width / heads)."""
    return states.view(*states.shape[:2], heads, states.size(2) // heads).transpose(1, 2)


def merge_heads(states: Tensor) -> Tensor:
    return states.transpose(1, 2).flatten(2)


def rows_of(states: Tensor, ids: Tensor) -> Tensor:
    """(batch, length, width) to (batch, ids, width). Unlike `take_along_dim`, this exports for any sizes."""
    return states.gather(1, ids[:, :, None].expand(-1, -1, states.size(2)))


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Rule scores out of a softmax. A row with nothing left stays finite."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min)


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Scaled dot-product attention. On a CPU, the fused kernel's gradient is ten times slower in half precision."""
    if queries.is_cpu and queries.requires_grad and queries.dtype != torch.float32:
        return masked(queries * queries.size(-1) ** -0.5 @ keys.mT, mask).softmax(dim=-1) @ values
    return nn.functional.scaled_dot_product_attention(queries, keys, values, mask)


def attend_with_bias(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Attention with a learned bias. CUDA's efficient kernel fails if that alone needs a gradient (pytorch#148476)."""
    if bias.requires_grad and not queries.requires_grad:
        queries = queries.detach().requires_grad_()
    return nn.functional.scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype))


class Gelu(nn.Module):
    def forward(self, states: Tensor) -> Tensor:
        """A transposed tensor is not handed to oneDNN, whose set-up takes far longer than a few rows do."""
        if torch.compiler.is_exporting() or states.numel() >= FEW_VALUES:
            return nn.functional.gelu(states)
        return nn.functional.gelu(states.mT).mT


class FeedForward(nn.Sequential):
    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, inner), Gelu(), nn.Linear(inner, width), SharedDropout(dropout)
        )


class Attention(nn.Module):
    """Multi-head attention, whose keys and values a decoder may keep from step to step."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.dropout = SharedDropout(dropout)

    def keys_and_values(self, states: Tensor) -> Tensor:
        """Return keys and values as (batch, 2, heads, length, width / heads)."""
        return torch.stack([split_heads(self.key(states), self.heads), split_heads(self.value(states), self.heads)], 1)

    def forward(self, states: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
        queries = split_heads(self.query(states), self.heads)
        attended = attend(queries, cache[:, 0], cache[:, 1], mask)
        output: Tensor = self.dropout(self.output(merge_heads(attended)))
        return output


class RelationLayer(nn.Module):
    """A Transformer layer in which each pair of positions has a labelled relation (Shaw et al., 2018).

    Queries are scored against the table of relations and weights are summed by relation, so no tensor holds a vector
    for each pair.
    """

    def __init__(self, width: int, inner: int, heads: int, relations: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.relation_keys = nn.Embedding(relations, width // heads)
        self.relation_values = nn.Embedding(relations, width // heads)
        self.dropout = SharedDropout(dropout)
        self.feed_forward = FeedForward(width, inner, dropout)

    def forward(self, hidden_states: Tensor, relation_ids: Tensor, mask: Tensor) -> Tensor:
        """`relation_ids` is (batch, length, length), and `mask` is that or (batch, 1, length)."""
        hidden_states = hidden_states + self.dropout(self.attend(self.norm(hidden_states), relation_ids, mask))
        output: Tensor = hidden_states + self.feed_forward(hidden_states)
        return output

    def attend(self, states: Tensor, relation_ids: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = (split_heads(part(states), self.heads) for part in (self.query, self.key, self.value))
        queries = queries * queries.size(-1) ** -0.5
        relation_ids = relation_ids[:, None].expand(-1, self.heads, -1, -1)
        by_relation = queries @ self.relation_keys.weight.T  # (batch, heads, length, relations)
        weights = masked(queries @ keys.mT + by_relation.gather(-1, relation_ids), mask[:, None]).softmax(dim=-1)
        shares = weights.new_zeros(by_relation.shape).scatter_add(-1, relation_ids, weights)
        output: Tensor = self.output(merge_heads(weights @ values + shares @ self.relation_values.weight))
        return output
