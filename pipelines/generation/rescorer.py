"""A causal language model that judges candidates in place of the model's own score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike, fspath
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer, TextGenerationPipeline

from latticework.pipelines.base import batched

BATCH_SIZE = 16


@dataclass(frozen=True)
class Rescorer:
    model: Any
    tokenizer: Any

    @staticmethod
    def of(given: object, device: torch.device) -> "Rescorer":
        if isinstance(given, Rescorer):
            return given
        if isinstance(given, TextGenerationPipeline):
            return Rescorer(given.model, given.tokenizer)
        if isinstance(given, str | PathLike):
            return _load(fspath(given), device)
        raise TypeError(f"rescorer must be a model's name or a text-generation pipeline, not {type(given).__name__}.")

    def token_log_probs(self, texts: Sequence[str]) -> list[list[float]]:
        """Read each text alone, after the token that begins or ends a document."""
        tokenizer, scores = self.tokenizer, []
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if start is None:
            raise ValueError("The rescorer's tokenizer has no token that begins or ends a text.")
        for part in batched(texts, BATCH_SIZE):
            rows = [torch.tensor([start, *ids]) for ids in tokenizer(part, add_special_tokens=False)["input_ids"]]
            # A causal model never looks right, so the padding needs no mask.
            ids = pad_sequence(rows, batch_first=True, padding_value=start).to(self.model.device)
            logits = self.model(input_ids=ids[:, :-1], attention_mask=torch.ones_like(ids[:, :-1])).logits
            log_probs = logits.float().log_softmax(dim=-1).gather(-1, ids[:, 1:, None])[..., 0]
            scores += [padded[: len(row) - 1] for padded, row in zip(log_probs.tolist(), rows, strict=True)]
        return scores


@lru_cache(maxsize=2)
def _load(name: str, device: torch.device) -> Rescorer:
    model: Any = AutoModelForCausalLM.from_pretrained(name, trust_remote_code=False)
    saved_as = model.config.architectures
    if saved_as and type(model).__name__ not in saved_as:  # BERT would load, and see the words that it is to predict
        raise ValueError(f"A rescorer must be a causal language model, but {name} is a {saved_as[0]}.")
    return Rescorer(model.to(device), AutoTokenizer.from_pretrained(name, trust_remote_code=False))
