"""The base: a FLAT trained from scratch on news and Wikipedia. Teacher and student both start from it."""

from pathlib import Path
from typing import Any

from datasets import Dataset, concatenate_datasets
from faker import Faker
from transformers import AutoModel, AutoTokenizer

from latticework import FlatPipeline, Lexicon
from latticework.corpora.ner import read_ner, to_dataset
from latticework.training.flat import FlatTask, labels_of
from latticework.training.flat_augmentation import Rates
from latticework.training.flat_models import new_flat, set_embeddings
from latticework.training.run import run_training
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner.corpora import msra
from scripts.lattice_ner.words import build_word_vectors, reduce

BERT = "google-bert/bert-base-chinese"
GSD_REPEATS = 7


def corpora() -> tuple[Dataset, Dataset]:
    """Return train and dev.

    GSD is small, and the only Wikipedia text, so it is repeated until it is over a third of the mix. MSRA's sentences
    count twice if they hold a name: the others soon have little left to teach.
    """
    gsd = ["uner_gsd/zh_gsdsimp-ud-{}.iob2.gz", "uner_gsd/zh_gsd-ud-{}.iob2.gz"]
    train = [read_ner(corpus_folder("ner") / name.format("train")) for name in gsd] * GSD_REPEATS
    train.append(read_ner(corpus_folder("ner") / "aishell_ner/dev.bio.txt.gz"))
    train.append(to_dataset(msra().train))
    train.append(to_dataset((text, entities) for text, entities in msra().train if entities))
    dev = [read_ner(corpus_folder("ner") / name.format("dev")) for name in gsd]
    return concatenate_datasets(train), concatenate_datasets([*dev, to_dataset(msra().held_out)])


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
    known = {token: index for token, index in pipeline.tokenizer.character_ids.items() if token.lower() in rows}
    vectors = reduce(table[[rows[character.lower()] for character in known]], embeddings.size(1))
    set_embeddings(embeddings, list(known.values()), vectors)
    return pipeline


def train_base(output: Path, max_minutes: float) -> None:
    train, dev = corpora()
    task = FlatTask(rates=Rates(alike=0), extra_names=extra_names())
    settings: dict[str, Any] = {"num_train_epochs": 40, "per_device_train_batch_size": 32, "learning_rate": 1.5e-3}
    run_training(task, lambda: untrained(train), train, dev, output, max_minutes, resume=True, **settings)
