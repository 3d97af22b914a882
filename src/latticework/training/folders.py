"""A run's output folder: what may be written there, and which of its checkpoints are whole."""

import errno
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

STATE_FILE = "trainer_state.json"  # the last that Trainer writes of a checkpoint
# Each library has an exception of its own for a write that fails. The last two are torch's.
FAILED_WRITE = re.compile(r"No space left|quota exceeded|File too large|file write failed|unexpected pos")


def checkpoint_to_resume(output: Path, resume: bool, tidy: bool = True) -> Path | None:
    """Return the last whole checkpoint, if any. `tidy` removes later ones, which a kill left half written."""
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
        if _is_whole(checkpoint):
            return checkpoint
        if tidy:
            shutil.rmtree(checkpoint, ignore_errors=True)
    return None


@contextmanager
def reporting_full_disk(output: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not FAILED_WRITE.search(str(error)):
            raise
        message = (
            f"The disk is full, or allows no more: {output} cannot be written. Make room, and go on with --resume."
        )
        raise OSError(errno.ENOSPC, message) from error


def _is_whole(checkpoint: Path) -> bool:
    weights = list(checkpoint.glob("*.safetensors"))
    try:
        json.loads((checkpoint / STATE_FILE).read_bytes())
        for file in weights:
            safe_open(file, "pt")
    except (FileNotFoundError, ValueError, SafetensorError):
        return False
    return bool(weights) and all(map(is_zipfile, checkpoint.glob("*.pt*")))
