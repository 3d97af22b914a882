"""One training run, from data to a loadable folder."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import TrainerCallback, TrainingArguments, set_seed
from transformers.trainer_callback import ExportableState

from latticework.registry import P, model_type_of
from latticework.tokenization.files import StrPath
from latticework.training.budget import Budget
from latticework.training.task import Task
from latticework.training.trainer import LatticeworkTrainer

STATE_FILE = "trainer_state.json"  # the last that Trainer writes of a checkpoint
NEVER = 10**12  # as an interval in steps: the budget decides when to log, evaluate and save


class Settings(TrainerCallback, ExportableState):
    """Carries what the caller chose into each checkpoint, so that resuming need not repeat it."""

    def __init__(self, chosen: dict[str, Any], checkpoint: Path | None) -> None:
        saved = json.loads((checkpoint / STATE_FILE).read_bytes())["stateful_callbacks"] if checkpoint else {}
        self.chosen = saved.get(type(self).__name__, {}) | {k: v for k, v in chosen.items() if v is not None}

    def state(self) -> dict[str, Any]:
        return dict(self.chosen)


def run_training(
    task: Task[P],
    start: Callable[[], P],
    train: Dataset,
    dev: Dataset,
    output: StrPath,
    max_minutes: float | None = None,
    *,
    resume: bool = False,
    **arguments: Any,
) -> dict[str, Any]:
    """Train, save the checkpoint with the best dev score in `output`, and return its dev scores.

    Args:
        start: Makes the model to start from. It is not called if there is a checkpoint to resume.
        max_minutes: The training time of the whole run, over all its resumptions.
        arguments: `TrainingArguments` fields, which replace the task's own choices unless they are `None`.
            Like `max_minutes`, they hold for a resumed run too.
    """
    if max_minutes is not None and not max_minutes > 0:
        raise ValueError(f"The time budget must be more than 0 minutes, not {max_minutes}.")
    output = Path(output).resolve()
    checkpoint = _checkpoint_to_resume(output, resume)
    settings = Settings(arguments | {"max_minutes": max_minutes}, checkpoint)
    arguments = {"seed": 0} | settings.chosen
    budget = Budget(arguments.pop("max_minutes", None))
    set_seed(arguments["seed"])
    pipeline = task.member.load(checkpoint, device="cpu") if checkpoint else start()
    task.check(pipeline, dev)
    shared: dict[str, Any] = {
        "output_dir": str(output),
        "eval_strategy": "steps",
        "eval_steps": NEVER,
        "save_steps": NEVER,
        "logging_steps": NEVER,
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": task.metric,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    args = TrainingArguments(**shared | task.arguments(pipeline) | arguments)
    trainer = LatticeworkTrainer(task, pipeline, train, dev, args, budget)
    trainer.add_callback(settings)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    if trainer.is_world_process_zero():
        pipeline.save_pretrained(output)
    return task.score(pipeline, dev)


def starting_point(task: Task[P], train: Dataset, origin: StrPath | None, from_scratch: bool) -> P:
    """Start anew, from a backbone, or from a checkpoint of this task: by default the shipped one."""
    if from_scratch:
        return task.create(train)
    if origin is not None and model_type_of(origin) != task.member.config.model_type:
        return task.create(train, backbone=origin)
    return task.adapt(task.member.load(origin, device="cpu"), train)


def hold_out(data: Dataset, share: float = 0.1, limit: int = 2000, blocks: int = 10) -> tuple[Dataset, Dataset]:
    """Split into train and dev. Neighbours often share an article, so dev is a few blocks spread over the data."""
    if len(data) < 2:
        raise ValueError("At least two examples are needed, so that one can be set aside for evaluation.")
    size = max(1, min(limit, int(share * len(data))))
    blocks = min(blocks, size)
    ends = [len(data) * (block + 1) // blocks for block in range(blocks)]
    dev = {index for end in ends for index in range(end - size // blocks, end)}
    return data.select([index for index in range(len(data)) if index not in dev]), data.select(sorted(dev))


def _checkpoint_to_resume(output: Path, resume: bool) -> Path | None:
    """Return the last whole checkpoint, if any. Those that a kill left half written are removed."""
    if output.is_file():
        raise ValueError(f"The output {output} is a file; name a folder.")
    if not output.exists() or not any(output.iterdir()):
        return None
    if not resume:
        raise ValueError(f"The output folder {output} is not empty. Use --resume to go on, or name another.")
    checkpoints = [path for path in output.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit()]
    if not checkpoints:
        raise ValueError(f"There is nothing to resume: {output} holds files, but no checkpoint of a run.")
    for checkpoint in sorted(checkpoints, key=lambda path: int(path.name.removeprefix("checkpoint-")), reverse=True):
        try:
            json.loads((checkpoint / STATE_FILE).read_bytes())
        except (FileNotFoundError, ValueError):
            shutil.rmtree(checkpoint, ignore_errors=True)
        else:
            return checkpoint
    return None
