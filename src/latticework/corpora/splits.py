"""Opens a split of a `datasets` dataset: a folder, a Parquet file, or an id on the Hub.

One is named as `DATA`, `DATA:SPLIT` or `DATA:CONFIG:SPLIT`.
"""

import logging
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from datasets import ClassLabel, Dataset, DatasetDict, load_dataset, load_from_disk

from latticework.io.files import StrPath

logger = logging.getLogger(__name__)

Purpose = Literal["train", "dev", "test"]

ADDRESS = re.compile(r"(?P<name>.+?)(?::(?P<config>[\w.-]+))??(?::(?P<split>[\w.-]+))?", re.DOTALL)
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,6}")
SAVED = ("state.json", "dataset_dict.json")  # by `save_to_disk`
SPLITS = {"train": ("train",), "dev": ("validation", "dev"), "test": ("test", "validation", "dev")}  # by purpose


def is_dataset(source: object) -> bool:
    if not isinstance(source, str | PathLike):
        return False
    name = _address(source)["name"]
    path = Path(name).expanduser()
    if path.is_dir():
        return not any((path / own).exists() for own in ("qrels", "database", "tables.json"))  # BEIR's and Spider's
    if path.exists():
        return path.suffix.lower() == ".parquet"
    return bool(HUB_ID.fullmatch(name)) and not FILE_NAME.fullmatch(name) and not path.parent.is_dir()


def with_split(source: StrPath, purpose: Purpose) -> StrPath:
    """Name the split that serves a purpose, unless the source is no dataset or names one itself."""
    if not is_dataset(source) or _address(source)["split"]:
        return source
    splits = _open(source)
    found = next((split for split in SPLITS[purpose] if split in splits), None)
    if not found and len(splits) == 1:
        logger.warning("%s has no %s split, so all of it is used.", source, SPLITS[purpose][0])
    return f"{source}:{found}" if found and len(splits) > 1 else source


def read_split(source: StrPath) -> Iterator[dict[str, Any]]:
    """Yield the rows, with class labels by their names."""
    splits = _open(source)
    name = _address(source)["split"] or (next(iter(splits)) if len(splits) == 1 else None)
    if name not in splits:
        raise ValueError(f"{source} has the splits {', '.join(splits)}. Name one, as in DATA:{next(iter(splits))}.")
    features = {column: getattr(feature, "feature", feature) for column, feature in splits[name].features.items()}
    classes = {column: dict(enumerate(kind.names)) for column, kind in features.items() if isinstance(kind, ClassLabel)}
    for row in splits[name].with_format(None):
        for column, names in classes.items():
            row[column] = list(map(names.get, row[column])) if isinstance(row[column], list) else names.get(row[column])
        yield row


def _address(source: StrPath) -> dict[str, Any]:
    match = None if Path(source).expanduser().exists() else ADDRESS.fullmatch(str(source))
    return match.groupdict() if match else {"name": str(source), "config": None, "split": None}


def _open(source: StrPath) -> dict[str, Dataset]:
    address = _address(source)
    path = Path(address["name"]).expanduser()
    try:
        if any((path / name).exists() for name in SAVED):
            data = load_from_disk(str(path))
        elif path.is_file():
            data = Dataset.from_parquet(str(path))
        else:
            data = load_dataset(str(path.resolve()) if path.exists() else address["name"], address["config"])
    except Exception as error:  # datasets lets out whatever its readers and the network raise
        what = "cannot be read as a dataset" if path.exists() else "is no file or folder, nor a dataset within reach"
        raise (ValueError if path.exists() else FileNotFoundError)(f"{source} {what}: {error}") from error
    return dict(data) if isinstance(data, DatasetDict) else {"train": data}
