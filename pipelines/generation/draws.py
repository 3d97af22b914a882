"""Draws from scores with a temperature and a nucleus cut (Holtzman et al., 2020).

Every option gets noise of its own, so rounding, which differs between batches, all but never changes a draw.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating]
COLDEST = 1e-4


def log_softmax_at(logits: Scores, choices: list[int]) -> Scores:
    """Return the log-probability of one choice in each row."""
    logits = logits - logits.max(axis=-1, keepdims=True)
    chosen: Scores = logits[range(len(logits)), choices] - np.log(np.exp(logits).sum(axis=-1), dtype=np.float64)
    return chosen


@dataclass
class NucleusSampler:
    random: np.random.Generator
    temperature: float
    top_p: float

    def order(self, logits: Scores, bias: Scores | float = 0.0) -> list[int]:
        """Return the options in the order of drawing without replacement: first the nucleus, then all others."""
        scores = logits.astype(np.float64) / max(self.temperature, COLDEST) + bias
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        if not len(ranked):
            return []
        weights = np.exp(scores[ranked] - scores[ranked[0]])
        is_outside = weights.cumsum() - weights > self.top_p * weights.sum()
        order: list[int] = ranked[np.lexsort((-self._with_noise(scores, ranked), is_outside))].tolist()
        return order

    def draw(self, logits: Scores, bias: Scores | float = 0.0) -> int:
        """Return the first of `order`, without sorting a whole vocabulary."""
        scores = logits.astype(np.float64) / max(self.temperature, COLDEST) + bias
        weights = np.exp(np.maximum(scores - scores.max(), -100))
        total = weights.sum()
        least = (1 - self.top_p) * total / (len(weights) + 1)  # all lighter options sum to less than 1 - p
        near = np.flatnonzero(weights >= least)
        if self.top_p < 1:
            near = near[np.argsort(-scores[near], kind="stable")]
            near = near[weights[near].cumsum() - weights[near] <= self.top_p * total]
        return int(near[self._with_noise(scores, near).argmax()])

    def _with_noise(self, scores: Scores, options: NDArray[np.intp]) -> Scores:
        """Add Gumbel noise, after which the best option is a draw from the softmax."""
        noisy: Scores = scores[options] - np.log(-np.log1p(-self.random.random(len(scores))[options]))
        return noisy
