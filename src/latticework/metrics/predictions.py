"""A `compute_metrics` for a plain `Trainer`: scores from the predictions that each model hands it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction

from latticework.configuration.base import IGNORED
from latticework.metrics.ner import span_f1
from latticework.metrics.ranking import ranking_quality
from latticework.modeling.flat import FlatModel
from latticework.pipelines.base import LatticeworkPipeline
from latticework.text.tags import Entity, tags_to_entities

Scores = dict[str, float]
DECODED_ROWS = 256


def compute_metrics_for(pipeline: LatticeworkPipeline) -> Callable[[EvalPrediction], Scores]:
    """Return the function for `Trainer(compute_metrics=...)`, where the batches are from `pipeline.collator()`."""
    if isinstance(pipeline.model, FlatModel):
        return partial(entity_scores, pipeline.model)
    by_task = {"text2sql": action_scores, "passage-rerank": ranking_scores, "tree-generation": likelihood_scores}
    return by_task[pipeline.model.config.task]


@torch.no_grad()
def entity_scores(model: FlatModel, prediction: EvalPrediction) -> Scores:
    """Exact-span precision, recall and F1 of the CRF's best tags. The argmax of the logits would ignore the CRF."""
    logits, labels = torch.as_tensor(prediction.predictions).float(), torch.as_tensor(prediction.label_ids)
    mask = labels != IGNORED
    parts = zip(logits.split(DECODED_ROWS), mask.split(DECODED_ROWS), strict=True)
    best = torch.cat([model.crf(*part).best_tags() for part in parts])
    tags = model.config.tags

    def entities(tag_ids: torch.Tensor) -> list[list[Entity]]:
        rows = tag_ids.masked_fill(~mask, 0).tolist()
        return [list(tags_to_entities([tags[index] for index in row])) for row in rows]

    references = entities(labels)
    scored = {entity.label for row in references for entity in row}  # and those that the pipeline gives unasked:
    scored.update(model.config.default_types or model.config.entity_types)
    scores = span_f1(([entity for entity in row if entity.label in scored] for row in entities(best)), references)
    return {name: scores[name] for name in ("precision", "recall", "f1")}


def action_scores(prediction: EvalPrediction) -> Scores:
    """The percentage of actions that are right after a right prefix, and of queries in which all are."""
    labels: Any = prediction.label_ids[0]
    is_taught = labels != IGNORED
    is_wrong = is_taught & (prediction.predictions != labels)
    return {
        "action_accuracy": 100 * float(1 - is_wrong.sum() / is_taught.sum()),
        "derivation_accuracy": 100 * float(1 - is_wrong.any(axis=1).mean()),
    }


def ranking_scores(prediction: EvalPrediction) -> Scores:
    """nDCG@10 and MRR@10, where each query's first passage is the relevant one."""
    scores = np.asarray(prediction.predictions)
    if scores.shape[1] < 2 or np.asarray(prediction.label_ids).dtype.kind == "f":
        raise ValueError('Ranking is scored on examples of {"query", "passages"} with several passages.')
    run = {
        str(query): {str(place): float(score) for place, score in enumerate(row) if score != IGNORED}
        for query, row in enumerate(scores)
    }
    quality = ranking_quality(run, {query: {"0": 1} for query in run})
    return {name: quality[name] for name in ("ndcg@10", "mrr@10")}


def likelihood_scores(prediction: EvalPrediction) -> Scores:
    """The log-probability of the sentences with their trees, per word."""
    log_probs = np.asarray(prediction.predictions)
    return {"log_likelihood": float(log_probs[log_probs != IGNORED].mean())}
