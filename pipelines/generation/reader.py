"""An `IterativeExpansionModel` as a sampler uses it: step by step, in NumPy arrays.

Batches go through the model itself. A single short sequence on a CPU goes through its layers' NumPy translations.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latticework.configuration.iterative_expansion import PAD_ID, RELATIONS
from latticework.modeling.iterative_expansion import MAX_HOPS, PIECE_SCALE, IterativeExpansionModel
from latticework.modeling.layers.numpy_layers import (
    Array,
    Layer,
    NumpyAttentionLayer,
    in_numpy,
    is_plain,
    linear,
    through_torch,
    to_array,
)

SHORT = 40  # positions


class EncodedPass(NamedTuple):
    """Encoded rows."""

    states: Array  # (targets, width): what the structure is chosen from
    constraints: Array  # (constraints, width)
    terminal_states: Layer  # from the targets' embedded keywords and dependents
    refinement_logits: Callable[[list[int]], Array] | None = None  # at places of the grid, if the model refines


class Reader:
    """Serves for as long as the model stays as it is."""

    def __init__(self, model: IterativeExpansionModel) -> None:
        self.model, heads = model, model.expansions
        choosers = heads.keyword, heads.left, heads.right, heads.heir, model.upos_head
        self.keyword, self.left, self.right, self._heir, self._upos = map(in_numpy, choosers)
        tables = model.pieces, model.piece_bias, heads.deprels, heads.hops
        self._pieces, self._piece_bias, self._sided_deprels, self._hops = (to_array(table.weight) for table in tables)
        self._weight = model.pieces.weight

    def read(self, inputs: Mapping[str, Tensor]) -> EncodedPass:
        """Encode rows from the tokenizer's `pack`."""
        config, (sequences, length) = self.model.config, inputs["row_ids"].shape
        is_usual = config.conditioned_terminals and not config.refinement
        if sequences == 1 and length <= SHORT and is_plain(self._weight) and is_usual:
            return self._read_short(**inputs)
        model, device = self.model, self._weight.device
        rows = model(**{name: ids.to(device) for name, ids in inputs.items()}).rows

        def refinement_logits(places: list[int]) -> Array:
            return to_array(model.refinement_logits(rows, torch.tensor(places, device=device)))

        terminal_states = through_torch(partial(model.terminal_states, rows), rows.states)
        states, constraints = to_array(rows.states), to_array(rows.constraints)
        return EncodedPass(states, constraints, terminal_states, refinement_logits if config.refinement else None)

    def embed(self, child_ids: list[list[int]]) -> Array:
        side, label, hops = np.array(child_ids, dtype=np.intp).reshape(-1, 3).T
        labels = self._sided_deprels[side * (len(self._sided_deprels) // 2) + label]
        children: Array = labels + self._hops[np.minimum(hops, MAX_HOPS - 1)]
        return children

    def heir_logits(self, state: Array, constraint: Array, children: Array) -> Array:
        logits: Array = children @ self._heir(state + constraint + children.sum(axis=0)) * len(state) ** -0.5
        return logits

    def piece_logits(self, states: Array) -> Array:
        if not is_plain(self._weight):
            return through_torch(self.model.piece_logits, self._weight)(states)
        return linear(self._pieces, self._piece_bias, states * (PIECE_SCALE * states.shape[-1] ** -0.5))

    def upos_logits(self, states: Array, pieces: list[int]) -> Array:
        return self._upos(states + 2 * self._pieces[pieces])

    @cached_property
    def _embeddings(self) -> list[Array]:
        return [to_array(table.weight) for table in (self.model.deprels, *self.model.features)]

    @cached_property
    def _layers(self) -> tuple[list[NumpyAttentionLayer], list[NumpyAttentionLayer], Layer, Layer, Layer]:
        model = self.model
        layers, last = (list(map(NumpyAttentionLayer, stack)) for stack in (model.layers, model.terminal_layers))
        return layers, last, in_numpy(model.debts), in_numpy(model.norm), in_numpy(model.terminal_norm)

    def _read_short(self, input_ids: Tensor, row_ids: Tensor, target_places: Tensor, debt_ids: Tensor) -> EncodedPass:
        deprels, *tables = self._embeddings
        layers, terminal_layers, mark, norm, terminal_norm = self._layers
        pieces, labels, *features = input_ids.numpy()[0].T
        places, pending = target_places.numpy(), debt_ids.numpy()
        hints = sum(table.take(ids, axis=0, mode="clip") for table, ids in zip(tables, features, strict=False))
        grid, constraints = self._pieces[pieces] + deprels[labels] + 0.5 * hints, deprels[pending[:, 1]]
        if len(pending):
            constraints += (self._pieces[pending[:, 2:]] * (pending[:, 2:, None] != PAD_ID)).sum(axis=1)
            np.add.at(grid, pending[:, 0], mark(constraints))

        relation_ids, mask = (part.numpy()[0] for part in self.model.relate(input_ids, row_ids))
        relations = np.eye(RELATIONS, dtype=np.float32)[relation_ids]
        bias = np.where(mask, np.float32(0), np.float32(-np.inf))  # with a plain 0, NumPy 1 would give float64
        for layer in layers:
            grid = layer(grid, bias, relations)
        grid = norm(grid)

        def terminal_states(expansions: Array) -> Array:
            states = grid[places] + expansions
            for layer in terminal_layers:
                states = layer(states, bias[places], memory=grid)
            return terminal_norm(states)

        return EncodedPass(grid[places], constraints, terminal_states)
