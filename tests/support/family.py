"""A tiny model of each kind. A model joins the shared suites (Hub, calling rules, training) by a line in CASES."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import BertConfig, BertModel, BertTokenizer, RobertaConfig, RobertaModel, RobertaTokenizer, set_seed

from latticework import KnowledgeGraph
from latticework.corpora.ner import read_ner
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.structures.tree.treebank import parse_conllu
from latticework.training.flat import FlatTask
from latticework.training.flat_models import WordVectors, new_flat
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.iterative_expansion_models import new_iterative_expansion
from latticework.training.kerm import KermTask
from latticework.training.kerm_models import new_kerm
from latticework.training.shadowgnn import ShadowGnnTask
from latticework.training.shadowgnn_models import new_shadowgnn
from latticework.training.task import Task

ROOT = Path(__file__).parents[2]
ENTITIES = ROOT / "examples/entities.jsonl"
SHOP, QUESTIONS = ROOT / "examples/shop.sqlite", ROOT / "examples/questions.jsonl"
JUDGMENTS, GLOSSARY = ROOT / "examples/judgments.jsonl", ROOT / "examples/glossary.tsv"
PASSAGES = (ROOT / "examples/passages.txt").read_text(encoding="utf-8").splitlines()
BRIEF_RULES = ["statement: query", "items: 1", "condition: none", "keys: 0", "expression: column", "table: end"]
TREES = ROOT / "examples/trees.conllu"
FACTS = [("canteen", "is_a", "restaurant"), ("lunch", "part_of", "restaurant"), ("expense", "synonym_of", "cost")]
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
    torch.manual_seed(0)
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


def save_english_encoder(folder, kind="bert", layers=3):
    """Save a random encoder that knows the examples' words, and spells all others."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": layers}
    if kind == "roberta":
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
        RobertaTokenizer({token: index for index, token in enumerate(tokens)}, []).save_pretrained(folder)
        config = RobertaConfig(vocab_size=len(tokens), max_position_embeddings=514, initializer_range=0.2, **sizes)
        RobertaModel(config).save_pretrained(folder)
        return folder
    words = re.findall("[a-z]{2,}", (JUDGMENTS.read_text() + QUESTIONS.read_text()).lower())
    signs = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *signs, *string.punctuation, *sorted(set(words))]
    tokens += [f"##{sign}" for sign in signs]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    BertModel(BertConfig(vocab_size=len(tokens), initializer_range=0.2, **sizes)).save_pretrained(folder)
    return folder


def tiny_shadowgnn(kind="bert", brevity=4, **settings):
    """Left to chance, a query has hundreds of parts; `brevity` favours the rules that end it."""
    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 2, "num_relation_layers": 1}
    with TemporaryDirectory() as folder:
        sql = new_shadowgnn(save_english_encoder(folder, kind, layers=1), num_decoder_layers=1, **sizes | settings)
    brief = [sql.model.config.rules.index(rule) for rule in BRIEF_RULES]
    sql.model.decoder.rule_head.bias.data[brief] = brevity
    return sql


def tiny_kerm(kind="bert", graph=None, **settings):
    """A new injector does nothing, so this one gets random weights."""
    with TemporaryDirectory() as folder:
        rerank = new_kerm(graph or KnowledgeGraph(FACTS), save_english_encoder(folder, kind), **settings)
    for injector in rerank.model.injectors.values():
        torch.nn.init.normal_(injector.injection.weight, std=0.2)
    return rerank


def tiny_tree_model(sentences=None, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_terminal_layers": 1}
    sentences = sentences or list(parse_conllu(TREES.read_text(encoding="utf-8").split("\n")))
    return new_iterative_expansion(sentences, **{"vocab_size": 130} | sizes | settings)


def tiny_kerm_with_triples():
    rerank = tiny_kerm()
    rerank.tokenizer.add_triples([("PTO", "kind_of", "paid time off")])
    return rerank


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    build: Callable  # makes a pipeline with seeded random weights
    data: Path  # a small labelled file
    requests: list  # JSON values that give different results; the first is a string
    keywords: dict  # they change the first request's result
    needs: dict = field(default_factory=dict)  # keywords without which a bare string is no request
    learnt: float = 90  # the score on `data` that a short training must pass


NER_REQUESTS = [
    "重庆人和药店开业了",
    {"text": "Tim Cook在北京大学讲话。臺灣下雨了", "lexicon": {"Tim Cook": "PER"}},
    {"text": "张伟今天到北京参加会议" * 20, "lexicon": ["会议"]},
    "李娜",
]
NER_KEYWORDS = {"lexicon": {"开业": "LOC", "重庆人": "PER"}}
SQL_REQUESTS = [
    "Which customers are in Lisbon?",
    {
        "question": "How many pets weigh over 1,000 grams?",
        "database": str(SHOP.with_suffix(".sql")),
        "dialect": "mysql",
    },
    {"question": "Show the two cheapest products.", "execute": True, "max_rows": 2},
    "hello",
]
RERANK_REQUESTS = [
    "Who must approve a large PO?",
    {"query": "How much PTO?", "passages": [{"text": PASSAGES[3], "page": 4}, " ".join(PASSAGES) * 6]},
    {"query": "lunch", "passages": PASSAGES[6:], "top_k": 1},
    "",
]
TREE_REQUESTS = [
    "[nsubj] likes [dobj] .",
    {"keywords": ["dog", "Zürich"], "num_return_sequences": 2},
    {"require": ["relcl"], "ban": ["amod"], "min_words": 5},
    "",
]
CASES = [
    Case("lattice-ner", FlatTask(), tiny_flat, ENTITIES, NER_REQUESTS, NER_KEYWORDS),
    Case("lattice-ner-bert", FlatTask(), tiny_bert_flat, ENTITIES, NER_REQUESTS, NER_KEYWORDS),
    Case(
        "text2sql",
        ShadowGnnTask(SHOP),
        tiny_shadowgnn,
        QUESTIONS,
        SQL_REQUESTS,
        {"min_score": 1},
        {"database": str(SHOP)},
    ),
    Case(
        "passage-rerank",
        KermTask(),
        tiny_kerm_with_triples,
        JUDGMENTS,
        RERANK_REQUESTS,
        {"knowledge": [["PO", "is_a", "purchase order"]]},
        {"passages": PASSAGES[1:2]},
    ),
    Case(
        "tree-generation",
        IterativeExpansionTask(),
        tiny_tree_model,
        TREES,
        TREE_REQUESTS,
        {"keywords": ["tea"]},
        {"seed": 0, "max_words": 6},
        learnt=-0.6,
    ),
]


def with_defaults(pipe, **defaults):
    return type(pipe)(model=pipe.model, tokenizer=pipe.tokenizer, device="cpu", **defaults)


def idle_parameters(task, pipe, data):
    """Name the trainable weights that a batch of the data leaves without a gradient, which DDP would refuse."""
    prepared = task.prepare(pipe, task.read(data))
    pipe.model(**prepared.collator(list(prepared.examples))).loss.backward()
    return [name for name, weight in pipe.model.named_parameters() if weight.requires_grad and weight.grad is None]


def loss_left(task, pipe, data, steps=10):
    """Return the share of one batch's loss that a few steps on that batch leave."""
    set_seed(0)
    prepared = task.prepare(pipe, task.read(data))
    batch, losses = prepared.collator(list(prepared.examples)), []
    optimizer = torch.optim.Adam(pipe.model.eval().parameters(), lr=0.005)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = pipe.model(**batch).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses[-1] / losses[0]


def close_to(result):
    """Return an object that equals `result` up to rounding in its floats."""
    if isinstance(result, dict):
        return {key: close_to(value) for key, value in result.items()}
    if isinstance(result, list):
        return [close_to(value) for value in result]
    return pytest.approx(result, abs=1e-4) if isinstance(result, float) else result
