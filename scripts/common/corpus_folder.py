"""Where the recipes find the public corpora."""

import os
from pathlib import Path


def corpus_folder(name: str) -> Path:
    folder = Path(os.environ.get("LATTICEWORK_DATA", "data"), name)
    if not folder.is_dir():
        raise SystemExit(f"There is no folder {folder}. Set LATTICEWORK_DATA to the folder that holds {name}/.")
    return folder
