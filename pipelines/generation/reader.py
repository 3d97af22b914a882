"""The parts of an `IterativeExpansionModel` as a sampler uses them: step by step, on NumPy arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from latticework.modeling.iterative_expansion import IterativeExpansionModel
from latticework.modeling.parts import Network

Array = NDArray[Any]


class EncodedPass(NamedTuple):
    """Encoded rows. The first two fields only go back into the network."""

    hidden_states: Tensor
    mask: Tensor
    places: Array  # (targets,)
    states: Array  # (targets, width): what the structure is chosen from
    constraints: Array  # (constraints, width)


class Reader:
    def __init__(self, model: IterativeExpansionModel, network: Network) -> None:
        self.config, self.network = model.config, network
        self.device, self.dtype = model.device, model.dtype

    def read(self, inputs: Mapping[str, Tensor]) -> EncodedPass:
        """Encode rows from the tokenizer's `pack`."""
        hidden_states, mask, *vectors = self.network["rows"](**self._tensors(inputs))
        return EncodedPass(hidden_states, mask, inputs["target_places"].numpy(), *map(_array, vectors))

    def terminal_states(self, rows: EncodedPass, expansions: Array) -> Array:
        """Return the states that the targets' pieces are chosen from, given their embedded keywords and dependents."""
        if not self.config.conditioned_terminals:
            return rows.states
        return self._refine(rows, rows.places, rows.states + expansions)

    def refinement_logits(self, rows: EncodedPass, places: list[int]) -> Array:
        return self.piece_logits(self._refine(rows, np.array(places), rows.hidden_states.flatten(0, 1)[places]))

    def choice_logits(self, choice: str, states: Array) -> Array:
        """Score a "keyword", the "left" sides or the "right" ones."""
        return self._run(choice, states=states)

    def embed(self, child_ids: list[list[int]]) -> Array:
        return self._run("children", child_ids=np.array(child_ids, dtype=np.int64).reshape(-1, 3))

    def heir_logits(self, state: Array, constraint: Array, children: Array) -> Array:
        [logits] = self._run("heirs", states=state[None], constraints=constraint[None], children=children[None])
        return np.asarray(logits)

    def piece_logits(self, states: Array) -> Array:
        return self._run("pieces", states=states)

    def upos_logits(self, states: Array, pieces: list[int]) -> Array:
        return self._run("upos", states=states, pieces=np.array(pieces))

    def score(self, batch: Mapping[str, Tensor]) -> tuple[list[float], list[int]]:
        """Return the log-probability and the likeliest part of speech of each target in a collator's batch."""
        log_probs, upos_ids = self.network["scores"](**self._tensors(batch))
        return log_probs.tolist(), upos_ids.tolist()

    def _refine(self, rows: EncodedPass, places: Array, states: Array | Tensor) -> Array:
        return self._run("terminals", states=states, hidden_states=rows.hidden_states, mask=rows.mask, places=places)

    def _run(self, part: str, **inputs: Array | Tensor) -> Array:
        [output] = self.network[part](**self._tensors(inputs))
        return _array(output)

    def _tensors(self, inputs: Mapping[str, Array | Tensor]) -> dict[str, Tensor]:
        return {name: self._tensor(values) for name, values in inputs.items()}

    def _tensor(self, values: Array | Tensor) -> Tensor:
        tensor = torch.as_tensor(values, device=self.device)
        return tensor.to(self.dtype) if tensor.is_floating_point() else tensor


def _array(tensor: Tensor) -> Array:
    return tensor.float().numpy(force=True)
