"""Ranking measures, by ir-measures, and intervals for their differences."""

from collections.abc import Sequence
from statistics import fmean

import ir_measures
import numpy as np

Run = dict[str, dict[str, float]]
Qrels = dict[str, dict[str, int]]


def scores_by_query(run: Run, qrels: Qrels, min_grade: int = 1) -> dict[str, list[float]]:
    """Return nDCG@10 and MRR@10 in percent, for each query of `qrels` in turn. One without candidates scores 0."""
    measures = {"ndcg@10": ir_measures.nDCG @ 10, "mrr@10": ir_measures.RR(rel=min_grade) @ 10}
    results = ir_measures.iter_calc(measures.values(), qrels, {query: run[query] for query in run if run[query]})
    values = {(result.measure, result.query_id): 100 * result.value for result in results}
    return {name: [values.get((measure, query), 0.0) for query in qrels] for name, measure in measures.items()}


def ranking_quality(run: Run, qrels: Qrels, min_grade: int = 1) -> dict[str, float]:
    means = {name: fmean(values) for name, values in scores_by_query(run, qrels, min_grade).items()}
    return means | {"support": len(qrels)}


def paired_interval(scores: Sequence[float], baseline: Sequence[float], draws: int = 10_000) -> tuple[float, float]:
    """Return a 95% bootstrap interval, over queries, for the mean gain on a baseline."""
    gains = np.subtract(scores, baseline)
    low, high = np.percentile(np.random.default_rng(0).choice(gains, (draws, len(gains))).mean(axis=1), [2.5, 97.5])
    return float(low), float(high)
