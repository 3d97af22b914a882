"""Fits a `text2sql` model's score to how often its queries are right."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from latticework.pipelines.decoding.evidence import Candidate
from latticework.text2sql import ShadowGnnPipeline

PRIOR_STRENGTH = 2.0
# Gold queries have these faults too, so a fit may come to reward them.
FAULTS = ("repeated_rows", "summed_dates", "loose_columns", "split_groups", "flaws")
Judged = list[list[tuple[Candidate, bool]]]  # each question's candidates, with whether they are right


def judge_candidates(
    sql: ShadowGnnPipeline, requests: Sequence[Mapping[str, Any]], is_right: Callable[[int, str], bool]
) -> Judged:
    """`is_right` is given a request's index and a query."""
    return [
        [(candidate, is_right(index, candidate.sql)) for candidate in candidates]
        for index, candidates in enumerate(sql.candidates(requests))
    ]


def fit_calibration(judged: Judged, prior: Mapping[str, float] | None = None) -> dict[str, float]:
    """Fit a logistic model to every candidate of the beam, so that it also ranks them.

    Args:
        prior: The weights to stay near where the data says little. By default, zeroes.
    """
    pairs = [pair for candidates in judged for pair in candidates]
    if not pairs:  # every question was a verified example
        return dict(prior or {})
    names = list(pairs[0][0].evidence)
    features = torch.tensor([[float(candidate.evidence[name]) for name in names] for candidate, _ in pairs])
    targets = torch.tensor([float(verdict) for _, verdict in pairs])
    start = torch.tensor([(prior or {}).get(name, 0.0) for name in names])
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        misfit = torch.nn.functional.binary_cross_entropy_with_logits(features @ weights, targets, reduction="sum")
        total = (misfit + PRIOR_STRENGTH * (weights - start).square().sum()) / len(pairs)
        total.backward()
        return total

    optimizer.step(loss)
    fitted = {name: round(weight, 4) for name, weight in zip(names, weights.tolist(), strict=True)}
    return fitted | {name: min(fitted[name], 0.0) for name in FAULTS if name in fitted}
