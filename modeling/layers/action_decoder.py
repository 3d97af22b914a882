"""Scores the grammar's next action: a rule, or a pointer into the memory of words and nodes."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from latticework.configuration.shadowgnn import ShadowGnnConfig
from latticework.modeling.base import SharedDropout
from latticework.modeling.layers.attention import Attention, FeedForward

PLACES = 8  # queries in a statement, and items in a clause, that have an embedding of their own
START = -1  # the action before the first


class Memory(NamedTuple):
    """What the decoder reads, computed once per question. Each field begins with the batch."""

    actions: Tensor  # (batch, rules + memory, width): each action as an input
    keys: Tensor  # (batch, memory, width): each place as a pointer's target
    usage: Tensor  # (batch, memory): how likely each place is to be used at all
    cache: Tensor  # (batch, layers, ...): keys and values for attention
    relation_ids: Tensor  # (batch, memory, memory)
    mask: Tensor  # (batch, memory)


class History(NamedTuple):
    """What the decoder keeps of earlier steps. Each field begins with the batch."""

    cache: Tensor  # (batch, layers, ...)
    last: Tensor  # (batch, memory): each place's relation to the latest pointer's target
    ever: Tensor  # (batch, memory, relations): whether it has had a relation to any pointer's target


class DecoderLayer(nn.Module):
    def __init__(self, config: ShadowGnnConfig) -> None:
        super().__init__()
        width, heads, dropout = config.hidden_size, config.num_attention_heads, config.hidden_dropout
        self.own_norm, self.own = nn.LayerNorm(width), Attention(width, heads, dropout)
        self.cross_norm, self.cross = nn.LayerNorm(width), Attention(width, heads, dropout)
        self.feed_forward = FeedForward(width, config.intermediate_size, dropout)

    def forward(self, states: Tensor, past: Tensor | None, memory: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.own_norm(states)
        own = self.own.keys_and_values(normed)
        own = own if past is None else torch.cat([past, own], dim=3)
        causal = mask.new_ones(states.size(1), own.size(3)).tril(own.size(3) - states.size(1))
        states = states + self.own(normed, own, causal)
        states = states + self.cross(self.cross_norm(states), memory, mask[:, None, None])
        return states + self.feed_forward(states), own


class ActionDecoder(nn.Module):
    """A causal Transformer over the skeleton's actions and then the details', so the details see the whole skeleton.

    A pointer also weighs how its target relates to the targets of earlier pointers. That is how a literal finds the
    cells of the column just chosen, and GROUP BY the column that was selected.
    """

    def __init__(self, config: ShadowGnnConfig) -> None:
        super().__init__()
        width, self.num_rules, self.num_relations = config.hidden_size, len(config.rules), len(config.relations)
        self.rules = nn.Embedding(self.num_rules, width)
        self.targets = nn.Linear(width, width)
        sizes = len(config.symbols), len(config.clauses), PLACES, PLACES
        self.steps = nn.ModuleList(nn.Embedding(size, width) for size in sizes)
        self.dropout = SharedDropout(config.hidden_dropout)
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.num_decoder_layers))
        self.norm = nn.LayerNorm(width)
        self.rule_head = nn.Linear(width, self.num_rules)
        self.relation_head = nn.Linear(width, 2 * self.num_relations)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def memorize(self, states: Tensor, usage: Tensor, relation_ids: Tensor, mask: Tensor) -> Memory:
        actions = torch.cat([self.rules.weight.expand(states.size(0), -1, -1), self.targets(states)], dim=1)
        cache = torch.stack([layer.cross.keys_and_values(states) for layer in self.layers], dim=1)  # type: ignore[operator, union-attr]
        return Memory(actions, self.key(states), usage, cache, relation_ids, mask)

    def forward(
        self, memory: Memory, previous: Tensor, step_ids: Tensor, history: History | None = None
    ) -> tuple[Tensor, History]:
        """Score any number of steps that follow `history`, given the action before each: (batch, steps, actions)."""
        states = (
            memory.actions.take_along_dim(previous.clamp(min=0)[:, :, None], dim=1) * (previous != START)[:, :, None]
        )
        for embedding, ids in zip(self.steps, step_ids.unbind(dim=-1), strict=True):
            states = states + embedding(ids.clamp(max=embedding.num_embeddings - 1))  # type: ignore[operator]
        states, cache = self.dropout(states), []
        for depth, layer in enumerate(self.layers):
            past = None if history is None else history.cache[:, depth]
            states, own = layer(states, past, memory.cache[:, depth], memory.mask)
            cache.append(own)
        states = self.norm(states)

        last, ever = self._trace(memory.relation_ids, previous, history)
        to_last, to_any = self.relation_head(states).chunk(2, dim=-1)
        pointers = self.query(states) @ memory.keys.mT * states.size(-1) ** -0.5 + memory.usage[:, None]
        pointers = pointers + to_last.gather(-1, last) + (ever.to(to_any.dtype) @ to_any[..., None]).squeeze(-1)
        logits = torch.cat([self.rule_head(states), pointers], dim=-1)
        return logits, History(torch.stack(cache, dim=1), last[:, -1], ever[:, -1])

    def _trace(self, relation_ids: Tensor, previous: Tensor, history: History | None) -> tuple[Tensor, Tensor]:
        """Return `History.last` and `History.ever` as they stand at each step. Relation 0, padding, stands for none."""
        targets = previous - self.num_rules
        related = relation_ids.take_along_dim(targets.clamp(min=0)[:, :, None], dim=1) * (targets >= 0)[:, :, None]
        seen = related.new_zeros((*related.shape, self.num_relations), dtype=torch.uint8).scatter_(
            -1, related[..., None], 1
        )
        ever = torch.stack(list(accumulate(seen.bool().unbind(dim=1), torch.logical_or)), dim=1)  # faster than cumsum
        steps = torch.arange(previous.size(1), device=previous.device)
        latest = (steps * (targets >= 0)).cummax(dim=1).values
        last = related.take_along_dim(latest[:, :, None], dim=1)
        if history is None:
            return last, ever
        has_pointed = (targets >= 0).cumsum(dim=1)[:, :, None] > 0
        return torch.where(has_pointed, last, history.last[:, None]), ever | history.ever[:, None]
