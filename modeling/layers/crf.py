"""A linear-chain conditional random field (Lafferty, McCallum and Pereira, 2001), apart from any network."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

IMPOSSIBLE = -1e4  # a score whose probability rounds to zero; unlike -inf, it leaves gradients finite
NEGLIGIBLE = -60.0  # a term this far below another does not change their sum, even in double precision


@dataclass(frozen=True)
class LinearChain:
    """A distribution over the tag sequences of a batch.

    Args:
        emissions: (batch, length, tags), the score of each tag at each position.
        transitions: (tags, tags), the score of going from the row's tag to the column's.
        mask: (batch, length), true on a prefix of each row that holds at least one position.
    """

    emissions: Tensor
    transitions: Tensor
    mask: Tensor

    def log_probability(self, tags: Tensor) -> Tensor:
        """Return the log-probability of each row of `tags`: (batch, length) -> (batch,)."""
        return self._step_scores(tags).sum(dim=1) - self.log_partition

    def log_probability_within(self, allowed: Tensor) -> Tensor:
        """Return the log-probability that all tags are among those `allowed`: (batch, length, tags) -> (batch,)."""
        restricted = replace(self, emissions=self.emissions.masked_fill(~allowed, IMPOSSIBLE))
        return restricted.log_partition - self.log_partition

    @cached_property
    def log_partition(self) -> Tensor:
        return self._at_end(self._forward_scores).logsumexp(dim=-1)

    def best_tags(self) -> Tensor:
        """Return the most probable tags, (batch, length), by Viterbi's algorithm. Padding repeats the last tag."""
        first, *others = self.emissions.unbind(dim=1)
        scores = [first]
        for emission in others:
            scores.append((scores[-1][:, :, None] + self.transitions).amax(dim=1) + emission)

        # To find each step of the best path again is far quicker than to keep a pointer for every tag.
        tags = [self._at_end(torch.stack(scores, dim=1)).argmax(dim=-1)]
        for position in range(len(others), 0, -1):
            previous = (scores[position - 1] + self.transitions.T[tags[-1]]).argmax(dim=-1)
            tags.append(torch.where(self.mask[:, position], previous, tags[-1]))
        return torch.stack(tags[::-1], dim=1)

    def log_marginals(self) -> Tensor:
        """Return the log-probability of each tag at each position, (batch, length, tags)."""
        return self._forward_scores + self._backward_scores - self.log_partition[:, None, None]

    def span_probabilities(self, tags: Tensor, spans: Tensor) -> Tensor:
        """Return the marginal probability that each span has the tags that `tags` gives it.

        Args:
            tags: (batch, length).
            spans: (spans, 3), each a row of the batch, a start and an exclusive end.
        """
        rows, starts, ends = spans.unbind(dim=1)
        running = self._step_scores(tags).cumsum(dim=1)
        up_to = _pick(self._forward_scores, tags) - running
        onward = _pick(self._backward_scores, tags) + running
        return (up_to[rows, starts] + onward[rows, ends - 1] - self.log_partition[rows]).exp()

    @cached_property
    def _forward_scores(self) -> Tensor:
        """Alpha, (batch, length, tags): all ways to reach a tag, its own emission included."""
        first, *others = self.emissions.unbind(dim=1)
        scores = [first]
        for emission in others:
            scores.append(_advance(scores[-1], self._transition_weights) + emission)
        return torch.stack(scores, dim=1)

    @cached_property
    def _backward_scores(self) -> Tensor:
        """Beta, (batch, length, tags): all ways to go on from a tag."""
        scores = [torch.zeros_like(self.emissions[:, 0])]
        for position in range(self.emissions.size(1) - 1, 0, -1):
            ahead = scores[-1] + self.emissions[:, position]
            scores.append(_advance(ahead, self._transition_weights.T) * self.mask[:, position, None])
        return torch.stack(scores[::-1], dim=1)

    @cached_property
    def _transition_weights(self) -> Tensor:
        return self.transitions.exp()

    def _step_scores(self, tags: Tensor) -> Tensor:
        """Return each position's emission plus the transition into it, (batch, length); zero on padding."""
        transitions = pad(self.transitions[tags[:, :-1], tags[:, 1:]], (1, 0))
        return (_pick(self.emissions, tags) + transitions) * self.mask

    def _at_end(self, scores: Tensor) -> Tensor:
        return scores[torch.arange(len(scores)), self.mask.sum(dim=1) - 1]


def _advance(scores: Tensor, weights: Tensor) -> Tensor:
    """Sum over the previous tag, as a matrix product. The clamps prevent underflow, which a CPU is very slow at."""
    peak = scores.detach().amax(dim=1, keepdim=True)
    shares = (scores - peak).clamp(min=NEGLIGIBLE).exp()
    sums = (shares @ weights).clamp(min=torch.finfo(shares.dtype).tiny)
    return sums.log() + peak


def _pick(scores: Tensor, tags: Tensor) -> Tensor:
    return scores.gather(-1, tags[..., None]).squeeze(-1)
