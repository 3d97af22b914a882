"""Stock encoders in ONNX Runtime with 8-bit weights, exported, quantised and run as our own models are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import AutoTokenizer

from latticework.modeling.kerm import TEXT_INPUTS
from latticework.modeling.parts import Part
from latticework.pipelines.base import batched
from latticework.pipelines.onnx_graphs import Session, export_graph, quantize_graph

GRAPHS = Path("runs/peers")


class Stock(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def parts(self) -> dict[str, Part]:
        return {"whole": Part(lambda **batch: (self.model(**batch).logits,), TEXT_INPUTS, ("logits",))}


class OnnxPeer:
    def __init__(self, name: str, auto_class: Any) -> None:
        exact, quantized = (GRAPHS / f"{Path(name).name}{suffix}" for suffix in (".onnx", ".int8.onnx"))
        if not quantized.exists():
            GRAPHS.mkdir(parents=True, exist_ok=True)
            export_graph(Stock(auto_class.from_pretrained(name)), "whole", exact)
            quantize_graph(exact, quantized)
        self.tokenizer, self.session = AutoTokenizer.from_pretrained(name), Session(quantized)

    def __call__(self, texts: Sequence[str] | Sequence[tuple[str, str]], batch_size: int) -> list[Tensor]:
        """Return the logits of batches of like length."""
        encodings = self.tokenizer(list(texts), truncation=True)
        rows = [dict(zip(encodings, values, strict=True)) for values in zip(*encodings.values(), strict=True)]
        rows.sort(key=lambda row: len(row["input_ids"]))
        batches = (self.tokenizer.pad(part, return_tensors="pt") for part in batched(rows, batch_size))
        return [logits for batch in batches for logits in self.session(**batch)]
