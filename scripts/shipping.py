"""Puts a trained checkpoint into the package."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from latticework.registry import Member


def ship(member: Member[Any], checkpoint: Path) -> None:
    """Replace the shipped weights and tokenizer, and leave the model card as it is.

    The weights are stored in half precision but load in single, which is several times faster on a CPU. The copies of
    the code stay out: they would go stale, and any save writes fresh ones.
    """
    pipeline = member.load(checkpoint, device="cpu")
    pipeline.model.half()
    member.shipped.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        pipeline.save_pretrained(folder)
        for path in Path(folder).iterdir():
            if path.suffix != ".py":
                shutil.copyfile(path, member.shipped / path.name)

    config_file = member.shipped / "config.json"
    config = json.loads(config_file.read_text(encoding="utf-8")) | {"dtype": "float32"}
    config_file.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
