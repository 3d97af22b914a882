"""Each pipeline and its peers, on the same real inputs: text in, results out."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    pipeline,
)

from latticework import KermModel, KnowledgeGraph
from latticework.configuration.iterative_expansion import PAD_ID
from latticework.corpora.ner import read_ner
from latticework.corpora.ranking import read_ranking
from latticework.pipelines.base import batched
from latticework.pipelines.generation.reader import Reader
from latticework.registry import LATTICE_NER, PASSAGE_RERANK, TEXT2SQL, TREE_GENERATION
from latticework.structures.database.database import as_database
from latticework.training.kerm_models import BACKBONE
from scripts.benchmarks.onnx_peers import OnnxPeer
from scripts.common.aliases import content_words, invent, substitute
from scripts.common.corpus_folder import corpus_folder
from scripts.passage_rerank.judged import read_bases
from scripts.text2sql.spider import read_split
from scripts.tree_generation.left_to_right import new_gpt2

BERT = "google-bert/bert-base-chinese"

Work = Callable[[], object]
Methods = Sequence[tuple[object, str]]


class Runner(NamedTuple):
    work: Work
    items: int


@dataclass
class Race:
    """Our first runner is at the defaults. A peer has a runner for each batch size, and its best one counts."""

    unit: str
    ours: dict[str, Runner]
    peers: dict[str, dict[int, Runner]]
    preparation: Methods = field(default_factory=list)  # what is in neither of these is decoding
    network: Methods = field(default_factory=list)


def spread(items: Sequence[Any], size: int) -> list[Any]:
    return random.Random(0).sample(list(items), size)


def settings(work: Callable[..., object], items: int, device: str) -> dict[str, Runner]:
    """Our side at its defaults and, on a CPU, at its quickest."""
    quickest = {"onnx, fast": Runner(partial(work, backend="onnx", fast=True), items)} if device == "cpu" else {}
    return {"default": Runner(work, items)} | quickest


def lattice_ner(device: str) -> Race:
    import jieba.posseg

    ner, texts = LATTICE_NER.load(device=device), read_ner(corpus_folder("ner") / "msra/test.char.bmes.gz")["text"]
    bert = pipeline("token-classification", BERT, aggregation_strategy="simple", device=device)
    int8_bert = OnnxPeer(BERT, AutoModelForTokenClassification)
    many, few = spread(texts, 1000), sorted(spread(texts, 32), key=len)  # sorted, the peer pads little
    characters = [sum(map(len, part)) for part in (many, few)]
    return Race(
        "characters",
        settings(partial(ner, many), characters[0], device),
        {
            "BERT": {size: Runner(partial(bert, few, batch_size=size), characters[1]) for size in (1, 4, 16)},
            "BERT, ONNX int8": {size: Runner(partial(int8_bert, few, size), characters[1]) for size in (1, 4, 16)},
            "jieba.posseg": {1: Runner(lambda: list(map(jieba.posseg.lcut, many)), characters[0])},
        },
        preparation=[(ner, "preprocess"), (ner.tokenizer, "lattice"), (ner.tokenizer, "pad_lattices")],
        network=[(ner.model, "forward")],
    )


def text2sql(device: str) -> Race:
    sql, examples = TEXT2SQL.load(device=device), spread(read_split("dev"), 32)
    tokenizer, t5 = (
        AutoTokenizer.from_pretrained(name := "google-t5/t5-small"),
        AutoModelForSeq2SeqLM.from_pretrained(name),
    )
    t5.to(device)

    def prompt(example: dict[str, str]) -> str:
        tables = as_database(example["database"]).schema.tables.items()
        return " | ".join([example["question"], *(f"{t.name}: {', '.join(c.name for c in cs)}" for t, cs in tables)])

    def peer(size: int) -> None:
        """A batch writes the mean of its gold lengths, so that in all no more is written than the gold queries have."""
        for part in batched(sorted(examples, key=lambda example: len(prompt(example))), size):
            length = round(sum(len(tokenizer(example["query"]).input_ids) for example in part) / len(part))
            inputs = tokenizer(list(map(prompt, part)), padding=True, truncation=True, return_tensors="pt").to(device)
            tokenizer.batch_decode(t5.generate(**inputs, num_beams=4, min_new_tokens=length, max_new_tokens=length))

    requests = [{key: example[key] for key in ("question", "database")} for example in examples]
    return Race(
        "questions",
        settings(partial(sql, requests), len(requests), device),
        {"T5-small": {size: Runner(partial(peer, size), len(examples)) for size in (4, 8, 16)}},
        preparation=[(sql, "preprocess"), (sql.tokenizer, "encode_readings")],
        network=[(sql.model, "forward"), (sql.model.decoder, "forward")],
    )


def passage_rerank(device: str, has_glossary: bool) -> Race:
    """The glossary is that of all training companies, and an alias in each query, which touches every pair."""
    from sentence_transformers import CrossEncoder

    rerank, encoder = PASSAGE_RERANK.load(device=device), CrossEncoder(BACKBONE, device=device)
    int8_encoder = OnnxPeer(BACKBONE, AutoModelForSequenceClassification)
    examples, draw = spread(read_ranking(corpus_folder("rerank") / "trec-dl-2019"), 2), random.Random(0)
    entries = [entry for base in read_bases("train") for entry in base["glossary"]]
    for example in examples if has_glossary else ():
        word, alias = max(content_words(example["query"]), key=len), invent(draw)
        example["query"] = substitute(example["query"], word, alias)
        entries.append({"term": alias, "expansion": word})
    knowledge = KnowledgeGraph(entries) if has_glossary else None
    pairs = [(example["query"], passage) for example in examples for passage in example["passages"]]

    def each_query(rank: Callable[..., object], **options: Any) -> object:
        return [rank(example["query"], example["passages"], **options) for example in examples]

    def each_query_in_int8(size: int) -> object:
        return each_query(lambda query, passages: int8_encoder([(query, passage) for passage in passages], size))

    ours = partial(each_query, rerank, knowledge=knowledge)
    return Race(
        "pairs",
        settings(ours, len(pairs), device) | {"fast": Runner(partial(ours, fast=True), len(pairs))},
        {
            "CrossEncoder.rank": {
                size: Runner(partial(each_query, encoder.rank, batch_size=size), len(pairs)) for size in (4, 16)
            },
            "its backbone, ONNX int8": {
                size: Runner(partial(each_query_in_int8, size), len(pairs)) for size in (1, 4, 16)
            },
        },
        preparation=[(rerank, "preprocess"), (rerank, "_encode"), (rerank.tokenizer, "pad_pairs")],
        network=[(KermModel, "forward")],
    )


def tree_generation(device: str, size: int, alone: bool) -> Race:
    """The peer has random weights, which cost what trained ones do."""
    grow = TREE_GENERATION.load(device=device)
    gpt2 = new_gpt2(grow).to(device).eval()

    def ours(**options: Any) -> list[Any]:
        if alone:
            return [result for seed in range(size) for result in grow(seed=seed, **options)]
        return list(grow("", size, seed=0, **options))

    def peer(batch_size: int) -> None:
        for part in batched(lengths, batch_size):
            prompts, length = torch.full((len(part), 1), PAD_ID, device=device), round(sum(part) / len(part))
            sampling = {"do_sample": True, "temperature": 0.9, "top_p": 0.9, "attention_mask": torch.ones_like(prompts)}
            written = gpt2.generate(prompts, min_new_tokens=length, max_new_tokens=length, **sampling)
            grow.tokenizer.batch_decode(written)

    lengths = sorted(sum(len(grow.tokenizer.spell(word["form"])) for word in result["tree"]) for result in ours())
    return Race(
        "sentences",
        settings(ours, size, device),
        {"GPT-2": {batch: Runner(partial(peer, batch), size) for batch in ((1,) if alone else (16, 64))}},
        preparation=[(grow, "preprocess"), *((grow.tokenizer, name) for name in ("read_row", "pack"))],
        network=[(Reader, name) for name in ("read", "score", "_run")],
    )


RACES: dict[str, Callable[[str], Race]] = {
    "lattice-ner": lattice_ner,
    "text2sql": text2sql,
    "passage-rerank": partial(passage_rerank, has_glossary=False),
    "glossary": partial(passage_rerank, has_glossary=True),
    "one-sentence": partial(tree_generation, size=50, alone=True),
    "many-sentences": partial(tree_generation, size=256, alone=False),
}
