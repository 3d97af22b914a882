"""Fits a `text2sql` checkpoint's score to how often its queries are right, on databases that it was not trained on."""

import torch
from datasets import Dataset

from latticework import ShadowGnnPipeline
from latticework.metrics.sql_execution import execution_match
from latticework.structures.database.database import as_database

PENALTY = 1e-3
FORGONE = 0.005  # the share of right answers that the default min_score may turn into abstentions
MAX_MIN_SCORE = 0.05


def calibrate(sql: ShadowGnnPipeline, held_out: Dataset) -> None:
    """Fit a logistic model to every candidate of the beam, so that it also ranks them; then set the threshold."""
    examples = held_out.to_list()
    inquiries = [
        sql.preprocess({"question": one["question"], "database": as_database(one["database"])}) for one in examples
    ]
    with torch.inference_mode():
        sql._forward(inquiries, batch_size=32)
    verdicts = [
        [execution_match(candidate.sql, example["query"], example["database"]) for candidate in inquiry.candidates]
        for inquiry, example in zip(inquiries, examples, strict=True)
    ]
    evidence = [candidate.evidence for inquiry in inquiries for candidate in inquiry.candidates]
    features = torch.tensor([list(row.values()) for row in evidence])
    targets = torch.tensor([float(verdict) for row in verdicts for verdict in row])
    weights = torch.zeros(features.size(1), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.binary_cross_entropy_with_logits(features @ weights, targets)
        (value := value + PENALTY * weights.square().sum()).backward()
        return value

    optimizer.step(loss)
    config = sql.model.config
    config.calibration = {name: round(weight, 4) for name, weight in zip(evidence[0], weights.tolist(), strict=True)}
    best = [
        max(
            (candidate.score(config.calibration), verdict)
            for candidate, verdict in zip(inquiry.candidates, row, strict=True)
        )
        for inquiry, row in zip(inquiries, verdicts, strict=True)
    ]
    right = sorted(score for score, verdict in best if verdict)
    config.min_score = round(min(right[int(FORGONE * len(right))], MAX_MIN_SCORE), 3)
    print(f"held-out execution accuracy {100 * len(right) / len(best):.1f}, min_score {config.min_score}")
