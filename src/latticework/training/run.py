"""One training run, from data to a loadable folder."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import TrainerCallback, set_seed
from transformers.trainer_callback import ExportableState

from latticework.hub.model_card import base_model_of
from latticework.io.files import StrPath
from latticework.registry import P, model_type_of
from latticework.training.arguments import training_arguments
from latticework.training.folders import STATE_FILE, checkpoint_to_resume, reporting_full_disk
from latticework.training.loop.budget import Budget
from latticework.training.task import Task
from latticework.training.trainer import LatticeworkTrainer


class Settings(TrainerCallback, ExportableState):
    """Carries what the caller chose into each checkpoint, so that resuming need not repeat it; and the first scores."""

    def __init__(self, chosen: dict[str, Any], checkpoint: Path | None) -> None:
        saved = json.loads((checkpoint / STATE_FILE).read_bytes())["stateful_callbacks"] if checkpoint else {}
        self.chosen: dict[str, Any] = saved.get(type(self).__name__, {}) | {
            k: v for k, v in chosen.items() if v is not None
        }
        self.before: dict[str, float] | None = self.chosen.pop("before", None)

    def state(self) -> dict[str, Any]:
        return self.chosen | {"before": self.before}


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

    Its config's `dev_scores` has them too, beside those that the run began with.

    Args:
        start: Makes the model to start from. It is not called if there is a checkpoint to resume.
        max_minutes: The training time of the whole run, over all its resumptions.
        arguments: `TrainingArguments` fields, which replace the task's own choices unless they are `None`.
            Like `max_minutes`, they hold for a resumed run too.
    """
    if max_minutes is not None and not max_minutes > 0:
        raise ValueError(f"The time budget must be more than 0 minutes, not {max_minutes}.")
    output, token = Path(output).resolve(), arguments.pop("hub_token", None)  # a secret stays out of checkpoints
    checkpoint = _agreed_checkpoint(output, resume, arguments)
    settings = Settings(arguments | {"max_minutes": max_minutes}, checkpoint)
    chosen = {"seed": 0} | settings.chosen
    budget = Budget(chosen.pop("max_minutes", None))
    set_seed(chosen["seed"])
    pipeline = task.member.load(checkpoint, device="cpu") if checkpoint else start()
    pipeline.model.config.dev_scores = None
    task.check(pipeline, dev)
    args = training_arguments(output, task.metric, task.arguments(pipeline) | chosen)
    with reporting_full_disk(output):
        trainer = LatticeworkTrainer(task, pipeline, train, dev, args, budget, chosen.keys())
        trainer.add_callback(settings)
        settings.before = settings.before or _totals(trainer.score())
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        scores = trainer.score() if task.finish(pipeline, dev) else trainer.final_scores()
        record = {"before": settings.before, "after": _totals(scores), "weights": pipeline.model.weights_digest()}
        pipeline.model.config.dev_scores = record
        if args.should_save:
            pipeline.save_pretrained(output)
    if chosen.get("push_to_hub") and trainer.is_world_process_zero():
        pipeline.push_to_hub(
            args.hub_model_id or output.name, private=args.hub_private_repo, revision=args.hub_revision, token=token
        )
    return scores


def starting_point(task: Task[P], train: Dataset, origin: StrPath | None, from_scratch: bool) -> P:
    """Start anew, from a backbone, or from a checkpoint of this task: by default the shipped one."""
    if from_scratch:
        return task.create(train)
    origin = origin and task.member.find(origin)
    if origin is not None and model_type_of(origin) != task.member.config.model_type:
        pipeline = task.create(train, backbone=origin)
        pipeline.model.config.base_model = base_model_of(origin)
        return pipeline
    return task.adapt(task.member.load(origin, device="cpu"), train)


def hold_out(
    data: Dataset, share: float = 0.1, limit: int = 2000, blocks: int = 10, needed: Collection[int] = ()
) -> tuple[Dataset, Dataset]:
    """Split into train and dev. Neighbours often share an article, so dev is a few blocks spread over the data.

    The rows that are `needed` stay in train, unless all are.
    """
    if len(data) < 2:
        raise ValueError("At least two examples are needed, so that one can be set aside for evaluation.")
    size = max(1, min(limit, int(share * len(data))))
    blocks = min(blocks, size)
    ends = [len(data) * (block + 1) // blocks for block in range(blocks)]
    dev = {index for end in ends for index in range(end - size // blocks, end)}
    spare = set(range(len(data))).difference(needed)
    dev = dev & spare or {max(spare, default=len(data) - 1)}
    return data.select([index for index in range(len(data)) if index not in dev]), data.select(sorted(dev))


def _agreed_checkpoint(output: Path, resume: bool, arguments: dict[str, Any]) -> Path | None:
    """All processes look at the folder before any of them changes it."""
    joining = {name: value for name, value in arguments.items() if name.startswith("ddp_") or name == "use_cpu"}
    processes = training_arguments(output, "", joining).distributed_state
    checkpoint = checkpoint_to_resume(output, resume, tidy=False)
    processes.wait_for_everyone()
    if processes.is_local_main_process and output.exists():
        checkpoint_to_resume(output, resume)
    processes.wait_for_everyone()
    return checkpoint


def _totals(scores: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not isinstance(value, dict)}
