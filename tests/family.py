"""A tiny model of each kind. A model joins the shared suites (Hub, calling rules, training) by a line in CASES."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from latticework.corpora.ner import read_ner
from latticework.tokenization.dictionary import Dictionary
from latticework.training.flat import FlatTask
from latticework.training.flat_models import WordVectors, new_flat
from latticework.training.task import Task

ROOT = Path(__file__).parent.parent
ENTITIES = ROOT / "examples/entities.jsonl"
WORDS = {"重庆": "ns", "北京": "ns", "大学": "n", "北京大学": "nt", "药店": "n", "世界": None, "台湾": "ns"}
VARIANTS = {"慶": "庆", "臺": "台", "灣": "湾"}
NO_DROPOUT = {f"{name}_dropout": 0 for name in ("character", "bigram", "word", "embedding", "hidden")}


def tiny_flat(backbone=None, **settings):
    torch.manual_seed(0)
    dictionary = Dictionary(WORDS, {word: row for row, word in enumerate(WORDS, 2)}, VARIANTS)
    words = WordVectors(dictionary, torch.randn(len(WORDS) + 2, 8))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    texts = [*read_ner(ENTITIES)["text"], "人和药店"]
    return new_flat(texts, ["LOC", "ORG", "PER"], words, backbone, character_size=16, **sizes | settings)


def save_tiny_bert(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tim", "co", "##ok", *"重庆北京人和药店大学"]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    return folder


def tiny_bert_flat():
    with TemporaryDirectory() as folder:
        ner = tiny_flat(save_tiny_bert(folder), update_words=True)
    ner.tokenizer.add_words({"人和药店": "ORG"})
    return ner


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    build: Callable  # makes a pipeline with seeded random weights
    data: Path  # a small labelled file
    requests: list  # JSON values that give different results; the first is a string
    keywords: dict  # they change the first request's result


NER_REQUESTS = [
    "重庆人和药店开业了",
    {"text": "Tim Cook在北京大学讲话。臺灣下雨了", "lexicon": {"Tim Cook": "PER"}},
    {"text": "张伟今天到北京参加会议" * 20, "lexicon": ["会议"]},
    "李娜",
]
NER_KEYWORDS = {"lexicon": {"开业": "LOC", "重庆人": "PER"}}
CASES = [
    Case("lattice-ner", FlatTask(), tiny_flat, ENTITIES, NER_REQUESTS, NER_KEYWORDS),
    Case("lattice-ner-bert", FlatTask(), tiny_bert_flat, ENTITIES, NER_REQUESTS, NER_KEYWORDS),
]


def close_to(result):
    """Return an object that equals `result` up to rounding in its floats."""
    if isinstance(result, dict):
        return {key: close_to(value) for key, value in result.items()}
    if isinstance(result, list):
        return [close_to(value) for value in result]
    return pytest.approx(result, abs=1e-4) if isinstance(result, float) else result
