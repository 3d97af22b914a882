"""Layers as NumPy functions of a few rows, on the modules' own memory.

With so little to compute, most of a PyTorch call is overhead, and NumPy's is a fraction of that.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from latticework.modeling.layers.attention import Gelu

Array = NDArray[Any]
Layer = Callable[[Array], Array]
FEW_ROWS = 8  # below this, a product for each row is quicker than one for all
SMALL_WEIGHT = 400_000  # up to this size, OpenBLAS multiplies a row on one thread


def to_array(tensor: Tensor) -> Array:
    return tensor.float().numpy(force=True)


def is_plain(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32


def through_torch(function: Callable[[Tensor], Tensor], like: Tensor) -> Layer:
    return lambda states: to_array(function(torch.from_numpy(states).to(like)))


def in_numpy(module: Any) -> Layer:
    """Translate a module in evaluation mode. One of another kind, say with an adapter, is called as it is."""
    if isinstance(module, nn.Sequential):
        layers = [in_numpy(part) for part in module if not isinstance(part, nn.Dropout)]
        return lambda states: reduce(lambda so_far, layer: layer(so_far), layers, states)
    if isinstance(module, Gelu | nn.GELU):
        return _gelu
    if type(module) in (nn.Linear, nn.LayerNorm) and is_plain(module.weight):
        weights = module.weight.detach().numpy(), module.bias.detach().numpy()
        return partial(linear, *weights) if type(module) is nn.Linear else partial(_normalize, module.eps, *weights)
    return through_torch(module, next(module.parameters()))


def linear(weight: Array, bias: Array, states: Array) -> Array:
    """Give NumPy small products only: for large ones it wakes threads, which fight with PyTorch's for the cores."""
    if states.size >= FEW_ROWS * states.shape[-1]:
        output: Array = nn.functional.linear(torch.from_numpy(states), torch.from_numpy(weight)).numpy()
    elif weight.size <= SMALL_WEIGHT:
        output = (states[..., None, :] @ weight.T)[..., 0, :]
    else:
        blocks = np.array_split(weight, weight.size // SMALL_WEIGHT + 1)
        output = np.concatenate([states[..., None, :] @ block.T for block in blocks], axis=-1)[..., 0, :]
    output += bias
    return output


def log_softmax_at(logits: Array, choices: list[int]) -> Array:
    """Return the log-probability of one choice in each row."""
    logits = logits - logits.max(axis=-1, keepdims=True)
    chosen: Array = logits[range(len(logits)), choices] - np.log(np.exp(logits).sum(axis=-1), dtype=np.float64)
    return chosen


class NumpyAttentionLayer:
    """A Transformer layer over one sequence, whose attention may know relations as a `RelationLayer`'s does."""

    def __init__(self, layer: Any) -> None:
        self.heads = layer.heads
        parts = layer.norm, layer.query, layer.key, layer.value, layer.output, layer.feed_forward
        self.norm, self.query, self.key, self.value, self.output, self.feed_forward = map(in_numpy, parts)
        self.tables = [to_array(part.weight) for part in layer.children() if isinstance(part, nn.Embedding)]

    def __call__(
        self, states: Array, bias: Array, relations: Array | None = None, memory: Array | None = None
    ) -> Array:
        """Attend to `memory`, or else to the states. `relations` is one-hot, and `bias` is added to the scores."""
        normed = self.norm(states)
        memory = normed if memory is None else memory
        parts = self.query(normed), self.key(memory), self.value(memory)
        queries, keys, values = (part.reshape(len(part), self.heads, -1).swapaxes(0, 1) for part in parts)
        scores = queries @ keys.swapaxes(1, 2)
        if relations is not None:
            scores += (relations @ (queries @ self.tables[0].T)[..., None])[..., 0]
        weights = _softmax(scores * queries.shape[-1] ** -0.5 + bias)
        attended = weights @ values
        if relations is not None:
            attended += (weights[:, :, None] @ relations)[:, :, 0] @ self.tables[1]
        states = states + self.output(attended.swapaxes(0, 1).reshape(states.shape))
        output: Array = states + self.feed_forward(states)
        return output


def _gelu(states: Array) -> Array:
    errors = torch.from_numpy(states * 0.5**0.5).erf_().numpy()  # NumPy lacks this function
    output: Array = states * (0.5 + 0.5 * errors)
    return output


def _normalize(epsilon: float, weight: Array, bias: Array, states: Array) -> Array:
    width = states.shape[-1]
    centred = states - states.sum(axis=-1, keepdims=True) / width
    output: Array = (
        centred * ((centred * centred).sum(axis=-1, keepdims=True) / width + epsilon) ** -0.5 * weight + bias
    )
    return output


def _softmax(scores: Array) -> Array:
    weights: Array = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
