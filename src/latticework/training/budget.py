"""Fits a training run into a number of steps or of minutes, whichever ends first."""

import time
from typing import Any

import torch
from accelerate.utils import broadcast
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

WARM_UP = 0.04  # share of the run
EVALUATIONS = 10  # per run, at least
SECONDS_BETWEEN_SAVES = 300  # at most: all that a killed run loses


class Budget(TrainerCallback, ExportableState):
    """Knows how far the run has come, and from that sets the learning rate, the checkpoints and the end.

    Checkpoints record the time spent, so a resumed run goes on where its schedule stood.
    """

    def __init__(self, max_minutes: float | None = None) -> None:
        self.max_minutes = max_minutes
        self.seconds = 0.0
        self.progress = 0.0
        self._started = 0.0
        self._saved_at = (0.0, 0.0)  # progress, seconds

    def learning_rate_factor(self, max_steps: int) -> float:
        """Rise linearly during the warm-up, then fall linearly to reach zero as the budget runs out."""
        return min((self.progress + 1 / max_steps) / WARM_UP, (1 - self.progress) / (1 - WARM_UP), 1.0)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        saved: Any = state.stateful_callbacks
        self._started = time.monotonic() - saved[type(self).__name__]["attributes"]["seconds"]
        self._update(args, state)
        self._saved_at = self.progress, self.seconds

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._update(args, state)
        progress, seconds = self._saved_at
        finished = self.progress >= 1
        if finished or self.progress - progress >= 1 / EVALUATIONS or self.seconds - seconds >= SECONDS_BETWEEN_SAVES:
            control.should_log = control.should_evaluate = control.should_save = True
            self._saved_at = self.progress, self.seconds
        control.should_training_stop |= finished

    def state(self) -> dict[str, Any]:
        return {"args": {"max_minutes": self.max_minutes}, "attributes": {"seconds": self.seconds}}

    def _update(self, args: TrainingArguments, state: TrainerState) -> None:
        self.seconds = time.monotonic() - self._started
        if args.world_size > 1:  # all processes must decide alike, so all go by the first one's clock
            self.seconds = broadcast(torch.tensor(self.seconds, device=args.device)).item()
        time_share = self.seconds / (60 * self.max_minutes) if self.max_minutes else 0.0
        self.progress = min(1.0, max(state.global_step / state.max_steps, time_share))
