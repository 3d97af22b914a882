"""FLAT's collator: labelled texts become lattices and tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.text.tags import OUTSIDE, Entity, entities_to_tags, tag_names
from latticework.tokenization.base import pad_rows
from latticework.tokenization.flat import FlatTokenizer


@dataclass
class FlatCollator:
    """Batches raw examples for `Trainer`, which needs `remove_unused_columns=False` for it.

    An example is `{"text", "entities": [{"start", "end", "label"}]}`. It may also bring a `"lexicon"` of its own, the
    labels that its `"unmarked"` text may have, and the number of the `"convention"` that it is labelled by.
    """

    tokenizer: FlatTokenizer

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        lattices = [self._lattice(example) for example in examples]
        if not any("entities" in example for example in examples):
            return self.tokenizer.pad_lattices(lattices, "pt")
        tag_ids = {tag: index for index, tag in enumerate(tag_names(self.tokenizer.labels))}
        labels = pad_rows([[tag_ids[tag] for tag in self._tags(example)] for example in examples], IGNORED)
        batch = {**self.tokenizer.pad_lattices(lattices, "np"), "labels": labels}
        if any(example.get("unmarked") for example in examples):
            batch["allowed_tags"] = _allowed_tags(examples, labels, tag_ids)
        if any(example.get("convention") for example in examples):
            batch["convention_ids"] = np.array([example.get("convention") or 0 for example in examples])
        return BatchEncoding(batch, tensor_type="pt")

    def _lattice(self, example: Mapping[str, Any]) -> dict[str, list[int]]:
        if not example.get("text"):
            raise ValueError("An example has no text. Under Trainer, set remove_unused_columns=False.")
        lexicon = self.tokenizer.check_lexicon(example["lexicon"]) if example.get("lexicon") else None
        return self.tokenizer.lattice(example["text"], lexicon)

    def _tags(self, example: Mapping[str, Any]) -> list[str]:
        entities = [Entity(entity["start"], entity["end"], entity["label"]) for entity in example["entities"]]
        labels = {entity.label for entity in entities} | set(example.get("unmarked") or ())
        if unknown := labels - set(self.tokenizer.labels):
            raise ValueError(f"The labels {sorted(unknown)} are not among {self.tokenizer.entity_types}.")
        return entities_to_tags(entities, len(example["text"]))


def _allowed_tags(
    examples: Sequence[Mapping[str, Any]], labels: NDArray[np.int64], tag_ids: Mapping[str, int]
) -> NDArray[np.bool_]:
    """Allow a marked character its own tag, and any other the tags of the labels that its example leaves unmarked."""
    allowed: NDArray[np.bool_] = labels.clip(min=0)[:, :, None] == np.arange(len(tag_ids))
    for row, example in enumerate(examples):
        open_tags = [tag_ids[tag] for tag in tag_names(example.get("unmarked") or ())]
        outside = np.flatnonzero(labels[row] == tag_ids[OUTSIDE])
        allowed[row, outside[:, None], open_tags] = True
    return allowed
