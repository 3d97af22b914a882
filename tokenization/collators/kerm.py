"""KERM's collator: judged passages, or pairs of sentences, become a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.structures.graph.knowledge_graph import Triples, as_graph
from latticework.tokenization.kerm import KermTokenizer

MASKED = 0.15


@dataclass
class KermCollator:
    """Batches examples of one of three kinds. Each may also have `"knowledge"` of its own.

    - `{"query", "passages"}`, of which the first passage is the relevant one: for the listwise loss.
    - `{"query", "passage", "score"}`: to reproduce a teacher's score. Without one, to predict it.
    - `{"query", "passage", "relation"}`, two sentences and an index into `SENTENCE_RELATIONS`: for pre-training.

    Args:
        knowledge: A graph for all examples, beside the tokenizer's.
        word_vectors: The backbone's input embeddings, if the tokenizer chooses key sentences.
    """

    tokenizer: KermTokenizer
    knowledge: Triples | None = None
    word_vectors: Tensor | None = None

    def __post_init__(self) -> None:
        self.knowledge = None if self.knowledge is None else as_graph(self.knowledge)

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        rows, groups = [], []
        for number, example in enumerate(examples):
            knowledge = self.tokenizer.knowledge(example.get("knowledge") or self.knowledge)
            for passage in example.get("passages") or [example["passage"]]:
                rows.append(self.tokenizer.encode_first(example["query"], passage, knowledge, self.word_vectors))
                groups.append(number)
        batch = self.tokenizer.pad_pairs(rows)
        if "relation" in examples[0]:
            batch["labels"] = torch.tensor([example["relation"] for example in examples])
            batch["masked_word_ids"] = self._mask(batch)
        elif "score" in examples[0]:
            batch["labels"] = torch.tensor([float(example["score"]) for example in examples])
        elif any(example.get("passages") for example in examples):
            batch["group_ids"] = torch.tensor(groups)
            batch["labels"] = torch.tensor([groups.index(number) for number in range(len(examples))])
        return batch

    def _mask(self, batch: BatchEncoding) -> Tensor:
        """Hide words as BERT does, and return them. A hidden word loses its node, which would give it away."""
        ids = batch["input_ids"]
        special = torch.tensor([*self.tokenizer.encode_pair("", "")["input_ids"], self.tokenizer.pad_token_id])
        chosen = (torch.rand(ids.shape) < MASKED) & ~torch.isin(ids, special)
        draw = torch.rand(ids.shape)
        replaced = torch.where(draw < 0.8, self.tokenizer.mask_token_id, torch.randint_like(ids, len(self.tokenizer)))
        batch["input_ids"] = torch.where(chosen & (draw < 0.9), replaced, ids)
        batch["mention_ids"] = batch["mention_ids"].masked_fill(chosen, 0)
        labels: Tensor = ids.masked_fill(~chosen, IGNORED)
        return labels
