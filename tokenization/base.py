"""What every tokenizer of the family shares: it saves its structure and its code with its vocabulary."""

import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from huggingface_hub import CommitInfo
from numpy.typing import NDArray
from transformers import TokenizersBackend

from latticework.configuration.base import LatticeworkConfig
from latticework.hub.sharing import push
from latticework.portable import Portable, write_code

T = TypeVar("T")


class LatticeworkTokenizer(Portable, TokenizersBackend):
    """Base of the family's tokenizers. Each file of `vocab_files_names` reaches `__init__` as a path, or as `None`."""

    config_class: ClassVar[type[LatticeworkConfig]]

    def __init__(self, **kwargs: Any) -> None:
        kwargs["auto_map"] = {"AutoTokenizer": [None, f"{self.config_class.entry}.{self.config_class.stem}Tokenizer"]}
        super().__init__(**kwargs)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        """Keep `tokenizer.json` whole. The stock method would rebuild it from its bare vocabulary."""
        return kwargs

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload the vocabulary with its lexicon or graph. `own_entries=False` leaves a user's own entries out."""
        return push(repo_id, self.save_pretrained, **options)

    def length_limit(self, truncation: bool | str | None, max_length: int | None, padding: bool | str) -> int | None:
        """Read the stock options: return the most tokens that a row may keep, or `None` for all."""
        if padding == "max_length" and max_length is not None:
            raise ValueError("This tokenizer pads a batch to its longest row. Give padding=True.")
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be at least 1, not {max_length}.")
        if truncation in (False, "do_not_truncate") or (truncation is None and max_length is None):
            return None
        return min(max_length or self.model_max_length, sys.maxsize)

    def structure_files(self) -> dict[str, bytes]:
        """Return the content of this tokenizer's own files, by their keys in `vocab_files_names`."""
        raise NotImplementedError

    def read_structure(self, paths: Mapping[str, str | None], key: str, parse: Callable[[bytes], T]) -> T:
        """Parse one of those files. Failures are a `ValueError`: transformers hides the message of an `OSError`."""
        path = paths[key]
        if path is None:
            raise ValueError(f"The checkpoint {self.name_or_path} lacks its {self.vocab_files_names[key]}.")
        try:
            return parse(Path(path).read_bytes())
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def _save_pretrained(
        self,
        save_directory: str | PathLike[str],
        file_names: tuple[str, ...],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
    ) -> tuple[str, ...]:
        write_code(self.config_class.entry, save_directory)
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        for key, content in self.structure_files().items():
            path = Path(save_directory, prefix + self.vocab_files_names[key])
            path.write_bytes(content)
            file_names += (str(path),)
        return super()._save_pretrained(save_directory, file_names, legacy_format, filename_prefix)


def pad_rows(rows: Sequence[Sequence[int]], value: int = 0) -> NDArray[np.int64]:
    """Stack rows of any lengths, padded on the right."""
    padded = np.full((len(rows), max(map(len, rows), default=0)), value, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
