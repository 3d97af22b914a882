"""Trains what KERM adds to a frozen backbone: first its readers alone, and then all of it through the backbone."""

import random
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from latticework import KermModel, KermPipeline
from scripts.passage_rerank.lessons import UNLABELLED, Candidates, Labels, Lessons, score

QUERIES, DISTILLED, USAGES = 11, 4, 24  # in a step
READER_STEPS = 600
RATE = 6e-3
RATES = {"injectors": 1.5e-3, "entities": 2e-4, "relations": 2e-4, "words": 1e-3}  # names are soon learnt by heart
TEMPERATURE = 1.5  # the backbone's logits span twenty units, and one wrong order should not rule a step
TEACHER_WEIGHT, SIGN_WEIGHT, HARM_WEIGHT = 0.3, 0.05, 0.1
HARMLESS = -4.0  # a wrong passage may be lifted up to this score
SOLVED = 0.2  # how often a query that is ranked well is drawn, beside one that is not
SAVE_EVERY = 50


def added_weights(model: KermModel) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def train_readers(pipeline: KermPipeline, labels: Labels) -> None:
    draw = random.Random(0)
    optimizer = torch.optim.AdamW(added_weights(pipeline.model).values(), RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, 0, READER_STEPS)
    for _ in range(READER_STEPS):
        optimizer.zero_grad()
        _total(_reader_losses(pipeline, labels, draw)).backward()
        optimizer.step()
        schedule.step()


def train(pipeline: KermPipeline, lessons: Lessons, steps: int, state_file: Path) -> None:
    """Go on from `state_file`, if an earlier run has left it."""
    weights, groups = added_weights(pipeline.model), defaultdict(list)
    for name, weight in weights.items():
        groups[RATES.get(name.partition(".")[0], RATE)].append(weight)
    by_rate = [{"params": group, "lr": rate} for rate, group in groups.items()]
    optimizer = torch.optim.AdamW(by_rate, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    if state_file.exists():
        state = torch.load(state_file)
        pipeline.model.load_state_dict(state["weights"], strict=False)
        optimizer.load_state_dict(state["optimizer"])
        schedule.load_state_dict(state["schedule"])

    pipeline.model.train()
    recent = defaultdict(list)
    for step in range(schedule.last_epoch + 1, steps + 1):
        draw = random.Random(step)
        losses = _ranking_losses(pipeline, lessons, draw) | _reader_losses(pipeline, lessons.labels, draw)
        optimizer.zero_grad()
        _total(losses).backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        schedule.step()
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if step % SAVE_EVERY == 0 or step == steps:
            state = {"weights": weights, "optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}
            torch.save(state, state_file.with_suffix(".part"))
            state_file.with_suffix(".part").replace(state_file)
            means = {name: round(fmean(recent.pop(name)), 3) for name in losses}
            print(f"step {step}, {time.process_time():.0f} s of CPU: {means}", flush=True)


def _ranking_losses(pipeline: KermPipeline, lessons: Lessons, draw: random.Random) -> dict[str, Tensor]:
    """Queries that went wrong last time are drawn more often, and weigh less for it."""
    chances = list(map(_chance, lessons.queries))
    queries = draw.choices(lessons.queries, chances, k=QUERIES)
    shares = fmean(chances) / torch.tensor(list(map(_chance, queries))) / QUERIES
    chosen = [query.sample(draw) for query in queries]
    rows = [query.rows[place] for query, places in zip(queries, chosen, strict=True) for place in places]
    taught, targets = zip(*draw.sample(lessons.distilled, DISTILLED), strict=True)
    *ranked, distilled = score(pipeline, [*rows, *taught]).split([*map(len, chosen), DISTILLED])

    order, sign, harm = [], [], []
    for query, places, fresh in zip(queries, chosen, ranked, strict=True):
        scores = torch.tensor(query.scores).index_put((torch.tensor(places),), fresh)
        query.scores = scores.tolist()
        lifts = (scores - torch.tensor(query.backbone_scores).clamp(min=HARMLESS)).relu()
        harm.append(lifts[[place for place in places if place]].sum())
        stale = set(query.touched) - set(places)
        scores = scores[[place for place in range(len(scores)) if place not in stale]]
        order.append(-(scores / TEMPERATURE).log_softmax(dim=0)[0])
        # The order alone would leave the level free, and with it the probability.
        sign.append(nn.functional.softplus(-scores[0]) + nn.functional.softplus(scores[1:].max()))
    return {
        "order": shares @ torch.stack(order),
        "sign": SIGN_WEIGHT * shares @ torch.stack(sign),
        "harm": HARM_WEIGHT * shares @ torch.stack(harm),
        "teacher": TEACHER_WEIGHT * nn.functional.smooth_l1_loss(distilled, torch.tensor(targets)),
    }


def _reader_losses(pipeline: KermPipeline, labels: Labels, draw: random.Random) -> dict[str, Tensor]:
    model, loss = pipeline.model, nn.functional.binary_cross_entropy_with_logits
    rows, are_meant = zip(*draw.sample(labels.usages, USAGES), strict=True)
    batch = dict(pipeline.tokenizer.pad_pairs(rows))
    _, reading = model.read_senses(model.read_words(batch.pop("input_ids")), **batch)
    width = reading.logits.size(1)
    targets = torch.tensor([row + [UNLABELLED] * (width - len(row)) for row in are_meant])
    is_labelled = targets != UNLABELLED

    places = draw.sample(range(len(labels.carries)), USAGES)
    carries = model.paths.carries(model.read_words(labels.relation_ids[places]))
    return {
        "senses": loss(reading.logits[is_labelled], targets[is_labelled]),
        "relations": loss(carries, labels.carries[places]),
    }


def _chance(query: Candidates) -> float:
    lead = query.scores[0] - max(query.scores[1:])
    return 1.0 if lead < 2 * TEMPERATURE else SOLVED


def _total(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(losses.values())).sum()
