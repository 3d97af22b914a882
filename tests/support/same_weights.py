"""Trains every tiny model without chance, so that runs on any set-up must agree. Run it under a launcher."""

import random
import sys
from dataclasses import replace
from pathlib import Path

import torch

from latticework.training.run import run_training
from tests.support.family import CASES


def train_steadily(case, pipe, output, **arguments):
    """Dropout, augmentation and drawn controls differ between processes, so they are off."""
    data = case.task.read(case.data)
    for module in pipe.model.modules():
        for name in ("p", "dropout"):
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, 0.0)
    torch.manual_seed(0)
    prepared, collator = case.task.prepare(pipe, data), pipe.collator()
    steady = prepared._replace(
        examples=steady_examples(prepared.examples),
        lengths=(prepared.lengths * 2)[:8],
        collator=replace(collator, controls=False) if hasattr(collator, "controls") else collator,
    )
    task = replace(case.task)
    task.prepare, task.score = lambda *_: steady, lambda *_: {task.metric: 0.0}
    settings = {"max_steps": 3, "optim": "sgd", "learning_rate": 0.05, "max_grad_norm": 0, "use_cpu": True}
    run_training(task, lambda: pipe, data, data, output, **settings | arguments)


def steady_examples(examples):
    random.seed(0)
    return (list(examples) * 2)[:8]


if __name__ == "__main__":
    pipes = [case.build() for case in CASES]  # later, only the first process could save a backbone
    for case, pipe in zip(CASES, pipes, strict=True):
        train_steadily(case, pipe, Path(sys.argv[1], case.name), per_device_train_batch_size=2)
        assert torch.distributed.get_world_size() == 2
