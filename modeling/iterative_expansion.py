"""Syntax-driven Iterative Expansion Language Models (Casas, Fonollosa and Costa-jussà, 2020).

A Transformer reads a row of words and placeholders. For each placeholder that it is asked about, it chooses the
dependents on the left, those on the right, and then the word.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import initialization as init
from transformers.utils.generic import ModelOutput

from latticework.configuration.base import IGNORED
from latticework.configuration.iterative_expansion import MAX_DISTANCE, PAD_ID, RELATIONS, IterativeExpansionConfig
from latticework.modeling.base import LatticeworkModel, with_stock_options
from latticework.modeling.layers.attention import FeedForward, RelationLayer, attend, masked, merge_heads, split_heads
from latticework.modeling.parts import Input, Part, flags, integers, reals

EMBEDDING_STD = 0.4
PIECE_SCALE = 2.5  # of the logits, so that with tied embeddings they start with a spread of 1
UPOS_WEIGHT = 0.3  # parts of speech are a by-product, and count for less in the loss
MAX_HOPS, MAX_TO_COME = 8, 16  # larger numbers share an embedding
MAX_DEPTH_BITS = 10  # no tree is 2 ** 10 deep
ROW_INPUTS = {
    "input_ids": integers("sequences", "length", 7),  # the fields of the tokenizer's `Position`
    "row_ids": integers("sequences", "length"),
    "target_places": integers("targets"),
    "debt_ids": integers("constraints", 8),  # a position, a label, and three pieces and tags each
}
MOVE_INPUTS = {
    "child_ids": integers("targets", "children", 3),
    "labels": integers("targets"),
    "structure_labels": integers("targets", 3),
    "debt_labels": integers("constraints", 2),
}


class EncodedRows(NamedTuple):
    """An encoded batch."""

    hidden_states: Tensor  # (sequences, length, width)
    mask: Tensor  # (sequences, length, length)
    places: Tensor  # (targets,), into the first two axes together
    states: Tensor  # (targets, width): what the structure is chosen from
    constraints: Tensor  # (constraints, width)


class ClampedEmbedding(nn.Embedding):
    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids.clamp(max=self.num_embeddings - 1))


class TerminalLayer(nn.Module):
    """A Transformer layer for the targets alone. They attend to their rows, which stay as they are."""

    def __init__(self, config: IterativeExpansionConfig) -> None:
        super().__init__()
        width, self.heads = config.hidden_size, config.num_attention_heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = FeedForward(width, config.intermediate_size, 0.0)

    def forward(self, states: Tensor, grid: Tensor, mask: Tensor, places: Tensor) -> Tensor:
        asking = self.query(self.norm(states))
        queries = asking.new_zeros(grid.shape).flatten(0, 1).index_copy(0, places, asking).view(grid.shape)
        queries, keys, values = (split_heads(part, self.heads) for part in (queries, self.key(grid), self.value(grid)))
        attended = merge_heads(attend(queries, keys, values, mask[:, None]))
        states = states + self.output(attended.flatten(0, 1)[places])
        output: Tensor = states + self.feed_forward(states[None])[0]
        return output


class Chooser(nn.Sequential):
    def __init__(self, width: int, size: int) -> None:
        super().__init__(nn.Linear(width, width), nn.GELU())
        self.head = nn.Linear(width, size)


class ExpansionHeads(nn.Module):
    """Scores a placeholder's structure in four steps, each in view of those before."""

    def __init__(self, config: IterativeExpansionConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.deprels = nn.Embedding(2 * config.num_deprels, width)  # on the left, then on the right
        self.hops = ClampedEmbedding(MAX_HOPS, width)
        self.keyword = Chooser(width, 1)  # against 0, for a word of the model's own
        self.left, self.right = Chooser(width, config.num_left_sides), Chooser(width, config.num_right_sides)
        self.heir = Chooser(width, width)

    def embed(self, child_ids: Tensor) -> Tensor:
        """Embed dependents given as (..., 3): side, label and hops. Label 0 is padding."""
        side, label, hops = child_ids.unbind(dim=-1)
        children = self.deprels(side * (self.deprels.num_embeddings // 2) + label) + self.hops(hops)
        embedded: Tensor = children * (label != 0)[..., None]
        return embedded

    def heir_logits(self, states: Tensor, constraints: Tensor, children: Tensor) -> Tensor:
        """Score which of (constraints, children, width) takes each constraint over."""
        wishes: Tensor = self.heir(states + constraints + children.sum(dim=1))
        return (children @ wishes[:, :, None]).squeeze(-1) / math.sqrt(states.size(-1))


@dataclass
class IterativeExpansionOutput(ModelOutput):
    """`loss` is per piece. `log_probs` (targets,) is that of each expansion with its piece."""

    loss: Tensor | None = None
    log_probs: Tensor | None = None
    rows: EncodedRows | None = None
    word_log_probs: Tensor | None = None  # (sentences, words), padded with -100
    hidden_states: tuple[Tensor, ...] | None = None  # of the rows, before the first layer and after each
    upos_ids: Tensor | None = None  # (targets,): the likeliest part of speech of each


class IterativeExpansionModel(LatticeworkModel):
    """The Iterative Expansion language model."""

    config: IterativeExpansionConfig
    base_model_prefix = "iterative_expansion"
    accepts_loss_kwargs = True
    splits_by_row = False

    def __init__(self, config: IterativeExpansionConfig) -> None:
        super().__init__(config)
        width, positions = config.hidden_size, config.max_position_embeddings
        self.pieces, self.deprels = nn.Embedding(config.vocab_size, width), nn.Embedding(config.num_deprels, width)
        sizes = [MAX_HOPS, 4, MAX_TO_COME, positions] + [positions] * config.head_positions
        self.features = nn.ModuleList(ClampedEmbedding(size, width) for size in sizes)
        self.debts = nn.Linear(width, width)  # marks constraints in a row; stored checkpoints fix the name
        self.layers = nn.ModuleList(
            RelationLayer(width, config.intermediate_size, config.num_attention_heads, RELATIONS, config.hidden_dropout)
            for _ in range(config.num_hidden_layers)
        )
        self.norm = nn.LayerNorm(width)
        self.expansions = ExpansionHeads(config)
        self.terminal_layers = nn.ModuleList(TerminalLayer(config) for _ in range(config.num_terminal_layers))
        self.terminal_norm = nn.LayerNorm(width)
        self.piece_bias = nn.Embedding(1, config.vocab_size)
        self.upos_head = nn.Linear(width, len(config.upos))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=0.5 * module.in_features**-0.5)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=EMBEDDING_STD)

    def get_input_embeddings(self) -> nn.Module:
        return self.pieces

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        row_ids: Tensor,
        target_places: Tensor,
        debt_ids: Tensor,
        child_ids: Tensor | None = None,
        labels: Tensor | None = None,
        structure_labels: Tensor | None = None,
        debt_labels: Tensor | None = None,
        uncorrupted_ids: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        word_targets: Tensor | None = None,
        sampled_pieces: Tensor | None = None,
        sampling_log_probs: Tensor | None = None,
    ) -> IterativeExpansionOutput:
        """Encode rows from the tokenizer's `pack`, and score their moves if they are from the collator.

        `labels` are the targets' pieces, and `structure_labels` their left sides, right sides and parts of speech.
        `debt_ids` are the constraints. `debt_labels` has each one's target, and its heir: 0 if it becomes the word.
        `word_targets` (sentences, words, pieces) are the targets that make each word, padded with -1.
        For a sampled softmax (Jean et al., 2015), `sampled_pieces` are sorted and hold all labels, and
        `sampling_log_probs` is each one's chance to be among them.
        """
        rows, hidden_states = self._encode(input_ids, row_ids, target_places, debt_ids)
        if labels is None or child_ids is None or structure_labels is None or debt_labels is None:
            return IterativeExpansionOutput(rows=rows, hidden_states=hidden_states)

        heads = self.expansions
        owners, heirs = debt_labels.unbind(dim=-1)
        placed = rows.constraints.to(rows.states.dtype) * (heirs == 0)[:, None]
        keywords = _add_rows(torch.zeros_like(rows.states), owners, placed)
        states, children = rows.states + keywords, heads.embed(child_ids)
        left = (children * (child_ids[..., :1] == 0)).sum(dim=1)
        final = self.terminal_states(rows, keywords + children.sum(dim=1))
        piece_logits, pieces = self.piece_logits(final, sampled_pieces), labels
        if sampled_pieces is not None and sampling_log_probs is not None:
            piece_logits = piece_logits - sampling_log_probs
            pieces = torch.searchsorted(sampled_pieces, labels.contiguous())
        logits = piece_logits, heads.left(states), heads.right(states + left)
        answers = pieces, structure_labels[:, 0], structure_labels[:, 1]
        log_probs = -sum(map(_losses, logits, answers), start=torch.zeros_like(labels, dtype=torch.float))

        upos_logits = self.upos_logits(final, labels)
        loss = -log_probs.sum() + UPOS_WEIGHT * _losses(upos_logits, structure_labels[:, 2]).sum()
        loss = loss + self._keyword_loss(rows, debt_ids[:, 1] == 0, owners, heirs)
        heir_logits = heads.heir_logits(states[owners], rows.constraints, children[owners])
        heir_logits = masked(heir_logits, child_ids[owners, :, 1] != 0)
        loss = loss + _losses(heir_logits, (heirs - 1).masked_fill(heirs < 1, IGNORED)).sum()
        if uncorrupted_ids is not None:
            places = (uncorrupted_ids.flatten() != IGNORED).nonzero().squeeze(1)
            loss = loss + _losses(self.refinement_logits(rows, places), uncorrupted_ids.flatten()[places]).sum()
        count = labels.size(0) if num_items_in_batch is None else num_items_in_batch
        by_word = None if word_targets is None else _sum_by_word(log_probs, word_targets)
        return IterativeExpansionOutput(
            loss=loss / count,
            log_probs=log_probs,
            word_log_probs=by_word,
            hidden_states=hidden_states,
            upos_ids=upos_logits.argmax(dim=-1),
        )

    def parts(self) -> dict[str, Part]:
        """The steps of a pass, between which a sampler draws; and the scoring of whole sentences."""

        def encode(**batch: Tensor) -> tuple[Tensor, ...]:
            rows = self(**batch, return_dict=True).rows
            return rows.hidden_states, rows.mask, rows.states, rows.constraints

        def score(**batch: Tensor) -> tuple[Tensor, ...]:
            output = self(**batch, return_dict=True)
            return output.log_probs, output.upos_ids

        def step(function: Callable[..., Tensor], output: str, **inputs: Input) -> Part:
            return Part(lambda **given: (function(*map(given.get, inputs)),), inputs, (output,))

        heads, width = self.expansions, self.config.hidden_size
        states = reals("targets", width)
        grid = {"hidden_states": reals("sequences", "length", width), "mask": flags("sequences", "length", "length")}
        children = reals("targets", "children", width)
        return {
            "rows": Part(encode, ROW_INPUTS, (*grid, "states", "constraints")),
            "keyword": step(heads.keyword, "logits", states=states),
            "left": step(heads.left, "logits", states=states),
            "right": step(heads.right, "logits", states=states),
            "children": step(heads.embed, "vectors", child_ids=integers("children", 3)),
            "heirs": step(heads.heir_logits, "logits", states=states, constraints=states, children=children),
            "terminals": step(self._refine, "final_states", states=states, **grid, places=integers("targets")),
            "pieces": step(self.piece_logits, "logits", states=states),
            "upos": step(self.upos_logits, "logits", states=states, pieces=integers("targets")),
            "scores": Part(score, ROW_INPUTS | MOVE_INPUTS, ("log_probs", "upos_ids")),
        }

    def terminal_states(self, rows: EncodedRows, expansions: Tensor) -> Tensor:
        """Return the states that the targets' pieces are chosen from, given their embedded keywords and dependents."""
        if not self.config.conditioned_terminals:
            return rows.states
        return self._refine(rows.states + expansions, rows.hidden_states, rows.mask, rows.places)

    def piece_logits(self, states: Tensor, pieces: Tensor | None = None) -> Tensor:
        """Score these pieces, or else all."""
        table: Tensor = self.pieces.weight
        bias: Tensor = self.piece_bias.weight
        if pieces is not None:
            table, bias = table.index_select(0, pieces), bias.index_select(1, pieces)
        scaled = states * PIECE_SCALE * states.size(-1) ** -0.5
        logits: Tensor = scaled @ table.T + bias
        return logits

    def upos_logits(self, states: Tensor, pieces: Tensor) -> Tensor:
        logits: Tensor = self.upos_head(states + 2 * self.pieces(pieces))
        return logits

    def refinement_logits(self, rows: EncodedRows, places: Tensor) -> Tensor:
        states = rows.hidden_states.flatten(0, 1)[places]
        return self.piece_logits(self._refine(states, rows.hidden_states, rows.mask, places))

    def relate(self, input_ids: Tensor, row_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the relation of each pair of positions, and whether the first sees the second."""
        *_, positions, head_places = input_ids.unbind(dim=-1)
        heads = head_places - 1
        mask = row_ids[:, :, None] == row_ids[:, None]
        relation_ids = (positions[:, None] - positions[:, :, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        is_head = mask & (heads[:, :, None] == positions[:, None])
        if self.config.head_positions:
            relation_ids = relation_ids + (RELATIONS // 3) * (is_head + 2 * is_head.mT)
        if self.config.constrained_attention:
            mask = is_head | torch.eye(mask.size(1), dtype=torch.bool, device=mask.device)
            for _ in range(MAX_DEPTH_BITS):  # each product doubles the reach
                mask = mask.float() @ mask.float() > 0
        return relation_ids, mask

    def _encode(
        self, input_ids: Tensor, row_ids: Tensor, places: Tensor, debt_ids: Tensor
    ) -> tuple[EncodedRows, tuple[Tensor, ...]]:
        pieces, deprels, *features = input_ids.unbind(dim=-1)
        hidden_states = self.pieces(pieces) + self.deprels(deprels)
        for embedding, ids in zip(self.features, features, strict=False):
            hidden_states = hidden_states + 0.5 * embedding(ids)
        spelling = (self.pieces(debt_ids[:, 2:]) * (debt_ids[:, 2:, None] != PAD_ID)).sum(dim=1)
        constraints = spelling + self.deprels(debt_ids[:, 1])
        marks = self.debts(constraints)
        hidden_states = hidden_states.to(marks.dtype)  # under autocast, this spares each layer its conversions
        hidden_states = _add_rows(hidden_states.flatten(0, 1), debt_ids[:, 0], marks).view_as(hidden_states)

        relation_ids, mask = self.relate(input_ids, row_ids)
        states = [hidden_states]
        for layer in self.layers:
            states.append(layer(states[-1], relation_ids, mask))
        hidden_states = self.norm(states[-1])
        rows = EncodedRows(hidden_states, mask, places, hidden_states.flatten(0, 1)[places], constraints)
        if not self.config.conditioned_terminals:
            rows = rows._replace(states=self._refine(rows.states, hidden_states, mask, places))
        return rows, tuple(states)

    def _refine(self, states: Tensor, hidden_states: Tensor, mask: Tensor, places: Tensor) -> Tensor:
        for layer in self.terminal_layers:
            states = layer(states, hidden_states, mask, places)
        final: Tensor = self.terminal_norm(states)
        return final

    def _keyword_loss(self, rows: EncodedRows, is_keyword: Tensor, owners: Tensor, heirs: Tensor) -> Tensor:
        """Each target has a softmax over its keywords and one more choice, of score 0: none of them."""
        scores = self.expansions.keyword(rows.states[owners] + rows.constraints).squeeze(-1).float().clamp(max=30)
        weights = scores.exp() * (is_keyword & (heirs != IGNORED))
        totals = scores.new_ones(rows.states.size(0)).index_add(0, owners, weights)
        loss: Tensor = totals.log().sum() - (scores * (heirs == 0)).sum()
        return loss


def _add_rows(rows: Tensor, places: Tensor, addends: Tensor) -> Tensor:
    """As `index_add`, whose ONNX form loses addends when two threads have the same place."""
    return rows.scatter_add(0, places[:, None].expand_as(addends), addends)


def _sum_by_word(log_probs: Tensor, word_targets: Tensor) -> Tensor:
    is_padding = word_targets < 0
    sums = log_probs[word_targets].masked_fill(is_padding, 0).sum(dim=-1)
    return sums.masked_fill(is_padding[..., 0], IGNORED)


def _losses(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.float(), labels, reduction="none")
