"""Fits a training run into a number of steps or of minutes, whichever ends first."""

import time
from typing import Any

import torch
from accelerate.utils import broadcast
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

WARM_UP = 0.04  # share of the run
EVALUATIONS = 10  # per run; each also saves a checkpoint
SECONDS_BETWEEN_SAVES = 300  # a long run has more of them, so that a kill loses little
TRAINING_PER_PAUSE = 5  # under a time limit there are fewer, if need be: training lasts this many times as long


class Budget(TrainerCallback, ExportableState):
    """Knows how far the run has come, and from that sets the learning rate, the checkpoints and the end.

    Checkpoints record the time spent, so a resumed run goes on where its schedule stood.
    """

    def __init__(self, max_minutes: float | None = None) -> None:
        self.max_minutes = max_minutes
        self.seconds = 0.0
        self.progress = 0.0
        self._started = 0.0
        self._next_progress = 0.0  # the next pause to evaluate and save comes here,
        self._next_seconds = 0.0  # or at this time,
        self._earliest_seconds = 0.0  # but not before this

    def learning_rate_factor(self, max_steps: int) -> float:
        """Rise linearly during the warm-up, then fall linearly to reach zero as the budget runs out."""
        return min((self.progress + 1 / max_steps) / WARM_UP, (1 - self.progress) / (1 - WARM_UP), 1.0)

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        saved: Any = state.stateful_callbacks
        self._started = time.monotonic() - saved[type(self).__name__]["attributes"]["seconds"]
        self._update(args, state)
        self._plan_pause(last_pause=0.0)
        if self.progress >= 1:  # resumed with no time left: Trainer takes one step all the same
            for group in kwargs["optimizer"].param_groups:
                group["lr"] = 0.0

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._update(args, state)
        finished = self.progress >= 1
        due = self.progress >= self._next_progress or self.seconds >= self._next_seconds
        if finished or (due and self.seconds >= self._earliest_seconds):
            control.should_log = True
            control.should_evaluate, control.should_save = args.eval_strategy != "no", args.save_strategy != "no"
            self._plan_pause(last_pause=0.0)
        control.should_training_stop |= finished

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        paused_at = self.seconds
        self._update(args, state)
        self._plan_pause(last_pause=self.seconds - paused_at)

    def state(self) -> dict[str, Any]:
        return {"attributes": {"seconds": self.seconds}}

    def _plan_pause(self, last_pause: float) -> None:
        self._next_progress = self.progress + 1 / EVALUATIONS
        self._next_seconds = self.seconds + SECONDS_BETWEEN_SAVES
        self._earliest_seconds = self.seconds + TRAINING_PER_PAUSE * last_pause if self.max_minutes else 0.0

    def _update(self, args: TrainingArguments, state: TrainerState) -> None:
        self.seconds = time.monotonic() - self._started
        if args.world_size > 1:  # all processes must decide alike, so all go by the first one's clock
            self.seconds = broadcast(torch.tensor(self.seconds, device=args.device)).item()
        time_share = self.seconds / (60 * self.max_minutes) if self.max_minutes else 0.0
        self.progress = min(1.0, max(state.global_step / state.max_steps, time_share))
