"""Shows a run's progress on standard error."""

from typing import Any

from rich.console import Console
from rich.progress import Progress
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from latticework.training.loop.budget import Budget


class ProgressDisplay(TrainerCallback):
    """A bar over the budget, and a line for each evaluation. The stock bar counts steps that may never be taken."""

    def __init__(self, budget: Budget, quiet: bool) -> None:
        self.budget = budget
        console = Console(stderr=True, quiet=quiet, soft_wrap=True)
        self.bar = Progress(console=console, transient=True, redirect_stdout=False)
        self.row = self.bar.add_task("training", total=1.0)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.update(self.row, completed=self.budget.progress, description=f"epoch {state.epoch:.1f}")

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        losses = [entry["loss"] for entry in state.log_history if "loss" in entry]
        name, score = next(iter(kwargs["metrics"].items()))
        parts = [
            f"{self.budget.progress:4.0%}",
            f"{self.budget.seconds / 60:.1f} min",
            f"epoch {state.epoch or 0:.2f}",
            *(f"loss {loss:.4f}" for loss in losses[-1:]),
            f"dev {name.removeprefix('eval_')} {score:.2f}",
        ]
        self.bar.console.print("  ".join(parts), highlight=False)
