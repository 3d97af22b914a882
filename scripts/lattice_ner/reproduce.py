"""Trains FLAT on the paper's small corpora, and prints dev and test F1 as a line of JSON."""

import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from transformers.utils import logging

from latticework import FlatPipeline
from latticework.training.flat import FlatTask, labels_of
from latticework.training.flat_augmentation import Rates
from latticework.training.flat_models import new_flat
from latticework.training.run import run_training
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner.words import build_word_vectors

FILES = {"resume": "resume/{}.char.bmes.gz", "weibo": "weibo/weiboNER_2nd_conll.{}.gz"}
# These corpora are small, so the network is smaller than the shipped one and its dropout higher.
NETWORK = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 384,
    "embedding_dropout": 0.3,
    "hidden_dropout": 0.2,
}


class Corpus(StrEnum):
    RESUME = "resume"
    WEIBO = "weibo"


def main(
    corpus: Corpus,
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")],
    epochs: int = 12,
    learning_rate: float = 2e-3,
    seed: int = 0,
    lexicon: Annotated[bool, typer.Option(help="Put the lexicon's words in the lattice.")] = True,
    backbone: Annotated[str | None, typer.Option(help="A pretrained encoder, for BERT + FLAT.")] = None,
    config: Annotated[str, typer.Option(help="Fields of FlatConfig to change, as JSON.")] = "{}",
) -> None:
    """Train FLAT from scratch on Resume or Weibo."""
    logging.disable_progress_bar()
    task = FlatTask(rates=Rates(swap=0.15, respace=0, latin=0, lexicon=0))
    train, dev, test = (
        task.read(corpus_folder("ner") / FILES[corpus].format(split)) for split in ("train", "dev", "test")
    )

    def untrained() -> FlatPipeline:
        settings: dict[str, Any] = NETWORK | json.loads(config)
        pipeline = new_flat(train["text"], labels_of(train), build_word_vectors(), backbone, **settings)
        if not lexicon:
            pipeline.tokenizer.dictionary = replace(pipeline.tokenizer.dictionary, types={}, ids={})
        return pipeline

    arguments: dict[str, Any] = {"num_train_epochs": epochs, "learning_rate": learning_rate}
    dev_scores = run_training(task, untrained, train, dev, output, resume=True, seed=seed, **arguments)
    test_scores = task.score(task.member.load(output), test)
    print(json.dumps({"dev": round(dev_scores["f1"], 2), "test": round(test_scores["f1"], 2)}))


if __name__ == "__main__":
    typer.run(main)
