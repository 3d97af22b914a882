"""The `TrainingArguments` of a run: the shared path's, under the task's, under the user's."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

NEVER = 10**12  # as an interval in steps: the budget decides when to log, evaluate and save
FIELDS = {field.name: field for field in fields(TrainingArguments) if field.init}


def parse_arguments(settings: Iterable[str]) -> dict[str, Any]:
    """Read `name=value`. A value is JSON, or else a string."""
    arguments = {}
    for setting in settings:
        name, sign, text = (part.strip() for part in setting.partition("="))
        name = name.replace("-", "_")
        if not sign or name not in FIELDS:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, FIELDS, n=1))
            raise ValueError(f"--set takes NAME=VALUE for a field of TrainingArguments, and {name!r} is none.{hint}")
        try:
            arguments[name] = json.loads({"True": "true", "False": "false"}.get(text, text))
        except ValueError:
            arguments[name] = text
        _check_kind(name, arguments[name])
    return arguments


def training_arguments(output: Path, metric: str, chosen: Mapping[str, Any]) -> TrainingArguments:
    if "output_dir" in chosen:
        raise ValueError("The output folder is not set as output_dir, but as --output.")
    # The best checkpoint is one that was both scored and saved, so either schedule sets the other.
    strategies = {chosen.get(f"{kind}_strategy") for kind in ("eval", "save")}
    strategy, steps = "epoch" if "epoch" in strategies else "steps", chosen.get("eval_steps", chosen.get("save_steps"))
    shared: dict[str, Any] = {
        "output_dir": str(output),
        **dict.fromkeys(["eval_strategy", "save_strategy"], strategy),
        **dict.fromkeys(["eval_steps", "save_steps"], steps or NEVER),
        "logging_steps": NEVER,
        "save_total_limit": 2,
        "load_best_model_at_end": "no" not in strategies,
        "metric_for_best_model": None if "no" in strategies else metric,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": False,
        "use_cpu": not torch.accelerator.is_available(),  # without it, several CPU processes would each train alone
        "disable_tqdm": True,
        "report_to": "none",
    }
    shared.update(chosen, push_to_hub=False)  # Trainer's own push would upload pickles
    return TrainingArguments(**shared)


def _check_kind(name: str, value: object) -> None:
    default = FIELDS[name].default
    if isinstance(default, bool) and not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
    if type(default) in (int, float) and type(value) not in (int, float):
        raise ValueError(f"{name} must be a number, not {value!r}.")
