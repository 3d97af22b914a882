"""The recipe of the shipped `tree-generation` checkpoint, for two processes."""

import random
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from datasets import Dataset
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from latticework import IterativeExpansionPipeline
from latticework.corpora.trees import read_trees, sentences_of
from latticework.modeling.iterative_expansion import EMBEDDING_STD
from latticework.tokenization.iterative_expansion import LATER
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.iterative_expansion_models import new_iterative_expansion
from latticework.training.run import run_training
from scripts.common.corpus_folder import corpus_folder
from scripts.common.shipping import ship

PARSED = Path("runs/trees")
PLAIN = re.compile(r"""[A-Z][A-Za-z0-9 ,;:%'$-]*[.?!]""")  # one sentence, without quotations
TOM = re.compile(r"\bTom\b")
MAX_WORDS = 20
NAMES = ["Tom", "John", "David", "Ken", "Peter", "Bob", "Jack", "Paul", "Mike", "Sam"]
VOCABULARY_SAMPLE = 60_000  # sentences
PIECES = 1200  # for the words that have none of their own
WHOLE, COMMON = 5, 20  # the counts from which a word has a piece, and from which it is not rare
GIVEN = 0.95  # the share of sentences whose rare words are keywords
EMBEDDINGS = "FacebookAI/roberta-base"


def parsed(name: str) -> list[str]:
    """Parse a file of sentences once, and keep the trees."""
    path = PARSED / f"{name}.conllu"
    if not path.exists():
        trees = read_trees(corpus_folder("trees") / f"simple/{name}.txt.gz")
        PARSED.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(trees["conllu"]), encoding="utf-8")
    return [f"{block}\n\n" for block in path.read_text(encoding="utf-8").split("\n\n") if block]


def forms_of(tree: str) -> list[str]:
    return [line.split("\t")[1] for line in tree.splitlines() if line[:1].isdigit()]


def plain(name: str) -> list[str]:
    """Keep plain sentences. Of those with Tom, two thirds go, and most of the rest get another name."""
    draw, kept = random.Random(0), []
    for tree in parsed(name):
        text = tree.partition("\n")[0].removeprefix("# text = ")
        is_plain = PLAIN.fullmatch(text) and len(forms_of(tree)) <= MAX_WORDS
        if is_plain and (not TOM.search(text) or draw.random() < 1 / 3):
            kept.append(TOM.sub(draw.choice([name for name in NAMES if name == "Tom" or name not in text]), tree))
    return kept


def corpus() -> tuple[Dataset, Counter[str]]:
    """Return the examples, and Tatoeba's count of each word.

    A word that is seen too seldom to be used well is mostly given as a keyword. So the model learns to build a sentence
    around any word, and keeps to those that it knows when the choice is its own.
    """
    tatoeba, draw, examples = plain("tatoeba.train"), random.Random(0), []
    counts = Counter(form for tree in tatoeba for form in forms_of(tree))
    for trees, most_rare in ((tatoeba, 2), (plain("common_voice.train"), 0)):
        for tree in trees:
            if len(rare := [form for form in forms_of(tree) if counts[form] < COMMON]) <= most_rare:
                examples.append({"conllu": tree, "keywords": rare if draw.random() < GIVEN else []})
    draw.shuffle(examples)
    return Dataset.from_list(examples), counts


def untrained(train: Dataset, counts: Counter[str]) -> IterativeExpansionPipeline:
    sample, words = train.select(range(VOCABULARY_SAMPLE)), [form for form in counts if counts[form] >= WHOLE]
    grow = new_iterative_expansion(
        sentences_of(sample),
        vocab_size=PIECES,
        whole_words=words,
        fills_gaps=True,
        coins_words=False,
        default_temperature=0.95,
    )
    start_embeddings(grow, counts)
    return grow


@torch.no_grad()
def start_embeddings(grow: IterativeExpansionPipeline, counts: Counter[str]) -> None:
    """Start each piece from the main components of RoBERTa's embedding of it, and its bias from its frequency."""
    tokenizer, table = AutoTokenizer.from_pretrained(EMBEDDINGS), AutoModel.from_pretrained(EMBEDDINGS).embeddings
    pieces = grow.tokenizer.pieces
    spelt = tokenizer([f" {piece}".removeprefix(f" {LATER}") for piece in pieces], add_special_tokens=False)
    vectors = torch.stack([table.word_embeddings.weight[ids].mean(dim=0) for ids in spelt["input_ids"]])
    directions, sizes, _ = torch.linalg.svd(vectors - vectors.mean(dim=0), full_matrices=False)
    vectors = (directions * sizes)[:, : grow.model.config.hidden_size]
    grow.model.pieces.weight[:] = torch.nn.functional.normalize(vectors) * EMBEDDING_STD * vectors.size(1) ** 0.5
    grow.model.piece_bias.weight[0] = torch.tensor([counts[piece] + 1.0 for piece in pieces]).log() / 2


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/tree"),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 55,
    origin: Annotated[Path | None, typer.Option("--from", help="A checkpoint of this recipe to train on.")] = None,
    bf16: Annotated[bool, typer.Option(help="Mixed precision: twice as fast, on a CPU that has it.")] = False,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped tree-generation checkpoint."""
    logging.disable_progress_bar()
    task = IterativeExpansionTask()
    train, counts = corpus()
    usual = [tree for tree in plain("tatoeba.valid") if all(counts[form] >= COMMON for form in forms_of(tree))]
    dev = Dataset.from_dict({"conllu": usual[:400]})
    settings: dict[str, Any] = {
        "per_device_train_batch_size": 64,
        "bf16": bf16,
        "learning_rate": 4e-3,
        "seed": int(origin is not None),
    }

    def start() -> IterativeExpansionPipeline:
        return untrained(train, counts) if origin is None else task.member.load(origin, device="cpu")

    run_training(task, start, train, dev, output, max_minutes, resume=True, **settings)
    if install:
        ship(task.member, output)


if __name__ == "__main__":
    typer.run(main)
