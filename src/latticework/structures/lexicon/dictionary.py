"""A checkpoint's built-in lexicon."""

import gzip
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from latticework.text.word_index import WordIndex


@dataclass(frozen=True)
class Dictionary:
    """The words that a model was trained with. All are folded, in width and by `variants`.

    Args:
        types: Each word's part of speech or kind of name, or `None`. Those of two or more characters join the lattice.
        ids: Each word's row in the model's word embeddings. Similar words may share a row.
        variants: Characters that the model reads as another, such as traditional ones as simplified.
    """

    types: dict[str, str | None] = field(default_factory=dict, repr=False)
    ids: dict[str, int] = field(default_factory=dict, repr=False)
    variants: Mapping[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def index(self) -> WordIndex[str | None]:
        return WordIndex(self.types, min_length=2)

    def fold_variants(self, text: str) -> str:
        return text.translate(self._translation)

    @cached_property
    def _translation(self) -> dict[int, str]:
        return {ord(variant): character for variant, character in self.variants.items()}

    @cached_property
    def as_bytes(self) -> bytes:
        """Five gzipped lines of tab-separated values: the words, their types, their ids, the variants, their folds."""
        words = sorted(self.types)
        lines = (
            words,
            [self.types[word] or "" for word in words],
            [str(self.ids[word]) for word in words],
            list(self.variants),
            list(self.variants.values()),
        )
        text = "\n".join("".join(f"{value}\t" for value in line) for line in lines)
        return gzip.compress(text.encode("utf-8"), compresslevel=6, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        lines = gzip.decompress(data).decode("utf-8").split("\n")
        words, types, ids, variants, folds = (line.split("\t")[:-1] for line in lines)
        return cls(
            types=dict(zip(words, [word_type or None for word_type in types], strict=True)),
            ids=dict(zip(words, map(int, ids), strict=True)),
            variants=dict(zip(variants, folds, strict=True)),
        )
