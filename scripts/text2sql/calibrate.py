"""Finishes a trained `text2sql` checkpoint: fits its score and its threshold on databases that it has not seen."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from transformers.utils import logging

from latticework import ShadowGnnPipeline
from latticework.metrics.sql_execution import execution_match
from latticework.registry import TEXT2SQL
from latticework.training.calibration import Judged, fit_calibration, judge_candidates
from latticework.training.shadowgnn import prepare_encoder, requests_of
from scripts.common.shipping import ship
from scripts.text2sql import business, spider

REFUSED = 0.75  # the share of unanswerable questions that the default min_score turns away


def judge_business(sql: ShadowGnnPipeline, examples: list[business.Example]) -> Judged:
    requests = list(map(business.request_of, examples))
    return judge_candidates(sql, requests, lambda row, query: business.is_right(query, examples[row]))


def judge_spider(sql: ShadowGnnPipeline) -> Judged:
    held_out = spider.train_and_held_out()[1]
    examples = held_out.to_list()

    def is_right(row: int, query: str) -> bool:
        return execution_match(query, examples[row]["query"], examples[row]["database"])

    return judge_candidates(sql, requests_of(held_out), is_right)


def main(
    checkpoint: Path,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Calibrate a checkpoint in place."""
    logging.disable_progress_bar()
    sql = TEXT2SQL.load(checkpoint)
    examples = [example for example in business.train_and_held_out()[1] if example["wording"] != "other"]
    judged = {"business": judge_business(sql, examples), "Spider": judge_spider(sql)}
    config = sql.model.config
    config.calibration = fit_calibration([*judged["business"], *judged["Spider"]])
    best = {
        name: [max((candidate.score(config.calibration), is_right) for candidate, is_right in beam) for beam in beams]
        for name, beams in judged.items()
    }
    unanswerable = sorted(
        score for (score, _), example in zip(best["business"], examples, strict=True) if not example["query"]
    )
    config.min_score = round(unanswerable[int(REFUSED * len(unanswerable))], 3)
    print(f"min_score {config.min_score}, calibration {config.calibration}")
    for name, answers in best.items():
        kept = fmean(is_right and score >= config.min_score for score, is_right in answers)
        right = fmean(is_right for _, is_right in answers)
        print(f"held-out {name}: {100 * kept:.1f} answered rightly, {100 * right:.1f} without refusals")
    sql.save_pretrained(checkpoint)
    if install:
        prepare_encoder(sql.model)
        ship(
            TEXT2SQL,
            checkpoint,
            frozen=[name for name, weight in sql.model.named_parameters() if not weight.requires_grad],
        )


if __name__ == "__main__":
    typer.run(main)
