"""The recipe of the shipped `lattice-ner` checkpoint."""

from pathlib import Path
from typing import Annotated, Any

import typer
from datasets import Dataset, concatenate_datasets
from faker import Faker
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from latticework import FlatPipeline, Lexicon
from latticework.corpora.ner import read_ner
from latticework.training.flat import FlatTask, labels_of
from latticework.training.flat_models import new_flat, set_embeddings
from latticework.training.run import hold_out, run_training
from scripts.common.corpus_folder import corpus_folder
from scripts.common.shipping import ship
from scripts.lattice_ner.words import build_word_vectors, reduce

BERT = "google-bert/bert-base-chinese"
GSD_REPEATS = 7


def corpora(with_msra: bool) -> tuple[Dataset, Dataset]:
    """Return train and dev.

    GSD is small, and the only Wikipedia text, so it is repeated until it is over a third of the mix. MSRA's sentences
    count twice if they hold a name: the others soon have little left to teach.
    """
    gsd = ["uner_gsd/zh_gsdsimp-ud-{}.iob2.gz", "uner_gsd/zh_gsd-ud-{}.iob2.gz"]
    train = [read_ner(corpus_folder("ner") / name.format("train")) for name in gsd] * (GSD_REPEATS if with_msra else 1)
    train.append(read_ner(corpus_folder("ner") / "aishell_ner/dev.bio.txt.gz"))
    dev = [read_ner(corpus_folder("ner") / name.format("dev")) for name in gsd]
    if with_msra:
        msra_train, msra_dev = hold_out(
            read_ner(corpus_folder("ner") / "msra/train.char.bio.gz"), limit=1500, blocks=30
        )
        with_names = [row for row, entities in enumerate(msra_train.to_dict()["entities"]) if entities]
        train += [msra_train, msra_train.select(with_names)]
        dev.append(msra_dev)
    return concatenate_datasets(train), concatenate_datasets(dev)


def extra_names() -> dict[str, list[str]]:
    """Names of kinds that the corpora are short of: historical people, small places, and names in Latin letters."""
    fake = Faker("en_US")
    fake.seed_instance(0)
    people, places = (
        list(Lexicon(corpus_folder("ner") / f"thuocl/THUOCL_{name}.txt.gz")) for name in ("lishimingren", "diming")
    )
    return {
        "PER": people[:2000] + [f"{fake.first_name()} {fake.last_name()}" for _ in range(1000)],
        "LOC": places[::40] + [fake.city() for _ in range(150)],
        "ORG": [fake.last_name() + fake.random_element(["", "公司", " Group", "大学"]) for _ in range(300)],
    }


def untrained(train: Dataset) -> FlatPipeline:
    """Start characters from BERT's embedding table: only 1,840 of them have a word vector of their own."""
    pipeline = new_flat(train["text"], labels_of(train), build_word_vectors())
    rows = {token: row for token, row in AutoTokenizer.from_pretrained(BERT).get_vocab().items() if len(token) == 1}
    table = AutoModel.from_pretrained(BERT).get_input_embeddings().weight.detach()
    embeddings = pipeline.model.character_embeddings.characters.weight
    known = {c: index for c, index in pipeline.tokenizer.character_ids.items() if c.lower() in rows}
    vectors = reduce(table[[rows[character.lower()] for character in known]], embeddings.size(1))
    set_embeddings(embeddings, list(known.values()), vectors)
    return pipeline


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/ner"),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 120,
    msra: Annotated[bool, typer.Option(help="Train on MSRA too, which states no licence.")] = True,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped lattice-ner checkpoint."""
    logging.disable_progress_bar()
    train, dev = corpora(msra)
    task = FlatTask(extra_names=extra_names())
    settings: dict[str, Any] = {"num_train_epochs": 40, "per_device_train_batch_size": 32, "learning_rate": 1.5e-3}
    scores = run_training(task, lambda: untrained(train), train, dev, output, max_minutes, resume=True, **settings)
    print(f"dev F1 {scores['f1']:.2f}")
    if install:
        ship(task.member, output)


if __name__ == "__main__":
    typer.run(main)
