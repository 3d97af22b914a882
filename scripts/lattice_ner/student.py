"""The student: the base FLAT with more labels and more names, and the mix that it learns from."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from transformers import BatchEncoding

from latticework import FlatCollator, FlatPipeline, FlatTokenizer
from latticework.corpora.ner import Sentence, to_dataset, to_example, to_sentence
from latticework.text.tags import ANY_TYPE, Entity
from latticework.tokenization.flat import bigrams_of
from latticework.training.flat import FlatTask
from latticework.training.flat_augmentation import Augmenter, Rates
from latticework.training.flat_models import transplant
from latticework.training.task import TrainingData
from scripts.lattice_ner import corpora, wikipedia
from scripts.lattice_ner.corpora import CONVENTIONS, LABELS, ON_REQUEST, Example, examples
from scripts.lattice_ner.names import names_to_swap_in, with_names
from scripts.lattice_ner.scoring import f1

BIGRAMS = 48_000
DROPOUT = {"character_dropout": 0.02, "bigram_dropout": 0.25, "embedding_dropout": 0.08, "hidden_dropout": 0.05}
JIEBA_TAGS = {"PER": "nr", "LOC": "ns", "ORG": "nt", "PRODUCT": "nz", "WORK": "nz"}
SPACE_BY_LATIN = re.compile(r"(?<=[\u4e00-\u9fff]) (?=[!-~])|(?<=[!-~]) (?=[\u4e00-\u9fff])")

# A corpus is varied the more, the more often it is repeated.
SELDOM_REPEATED = Rates(swap=0.08, respace=0.04, latin=0.005, lexicon=0.12)
REPEATED = Rates(swap=0.2, respace=0.05, latin=0.01, lexicon=0.25)
OFTEN_REPEATED = Rates(swap=0.5, respace=0.15, latin=0.01, lexicon=0.25)
# A hint at a name that GSD leaves unmarked would teach the model to doubt hints.
NEVER_HINTED = Rates(swap=0.35, respace=0.02, latin=0.005, lexicon=0)

Mix = list[tuple[Example, Rates]]


def grown(base: FlatPipeline, sentences: Sequence[Sentence]) -> FlatPipeline:
    """Give the base model all that the student has, in a way that leaves its answers nearly as they are."""
    old = base.tokenizer
    texts = [old.fold(text) for text, _ in sentences]
    characters = Counter("".join(texts))
    bigrams = Counter(bigram for text in texts for bigram in bigrams_of(text))
    tokenizer = FlatTokenizer.create(
        entity_types=LABELS,
        characters=sorted(old.character_ids, key=old.character_ids.__getitem__)
        + [character for character, count in characters.items() if count > 3 and character.isalnum()],
        bigrams=[bigram for bigram, _ in bigrams.most_common(BIGRAMS)],
        dictionary=with_names(old.dictionary, sentences),
        open_hints=True,
    )
    origins = JIEBA_TAGS | {f"{label}?": tag for label, tag in JIEBA_TAGS.items()}
    student = transplant(
        base,
        tokenizer,
        origins,
        default_types=base.tokenizer.entity_types,
        num_conventions=len(CONVENTIONS),
        **DROPOUT,
    )
    torch.nn.init.zeros_(student.model.get_parameter("conventions.weight"))
    return student


def without_latin_spaces(sentence: Sentence) -> Sentence:
    """Drop the spaces that some writers put between Chinese and Latin text."""
    text, entities = sentence
    spaces = [match.start() for match in SPACE_BY_LATIN.finditer(text)]

    def moved(position: int) -> int:
        return position - sum(space < position for space in spaces)

    return SPACE_BY_LATIN.sub("", text), [Entity(moved(start), moved(end), label) for start, end, label in entities]


def mix(taught: Sequence[Sentence], repeats: Mapping[str, float], seed: int, **changed_rates: float) -> Mix:
    """Return one epoch. `repeats` says how often it holds each part; a fraction is a random share of that part."""
    draw = random.Random(seed)
    taught = [without_latin_spaces(sentence) if draw.random() < 0.6 else sentence for sentence in taught]
    news = examples(corpora.msra().train, unmarked=ON_REQUEST)
    parts = {
        "taught": (examples(taught), SELDOM_REPEATED),
        "real": (examples(corpora.real().train), REPEATED),
        "work": (examples(corpora.work().train + corpora.written("sentences.txt")), OFTEN_REPEATED),
        "msra with names": ([example for example in news if example.entities], SELDOM_REPEATED),
        "msra without": ([example for example in news if not example.entities], SELDOM_REPEATED),
        "gsd": (examples(corpora.gsd("train"), "gsd", ON_REQUEST), REPEATED),
        "gsd as default": (examples(corpora.gsd("train"), "default", ON_REQUEST), REPEATED),
        "others": (corpora.other_corpora(), SELDOM_REPEATED),
        "hinted": (corpora.hinted_corpora(seed), SELDOM_REPEATED),
        "gsd without hints": (examples(corpora.gsd_train(), unmarked=ON_REQUEST), NEVER_HINTED),
        "wikipedia as gsd": (examples(wikipedia.as_in_gsd(wikipedia.labelled()), unmarked=ON_REQUEST), REPEATED),
        "real as gsd": (examples(wikipedia.as_in_gsd(corpora.real().train)), REPEATED),
    }
    epoch = []
    for name, (part, rates) in parts.items():
        whole, share = divmod(repeats.get(name, 0), 1)
        drawn = part * int(whole) + draw.sample(part, int(share * len(part)))
        rates = rates if rates is NEVER_HINTED else replace(rates, **changed_rates)
        epoch += [(example, rates) for example in drawn]
        print(f"{name}: {sum(len(example.text) for example in drawn):,} characters", flush=True)
    return epoch


def held_out() -> Dataset:
    """The sentences that choose the checkpoint. A column names the corpus of each."""
    parts = {
        "real": corpora.real().held_out,
        "work": corpora.work().held_out,
        "msra": corpora.msra().held_out,
        "gsd": corpora.gsd("dev"),
    }
    data = to_dataset(sentence for part in parts.values() for sentence in part)
    return data.add_column("corpus", [name for name, part in parts.items() for _ in part])


@dataclass
class VariedExamples:
    """A dataset of the mix. As a `datasets` transform, all of it would be pickled for a fingerprint."""

    epoch: Mix
    augmenter: Augmenter

    def __len__(self) -> int:
        return len(self.epoch)

    def __getitem__(self, row: int) -> dict[str, Any]:
        example, self.augmenter.rates = self.epoch[row]
        sentence = example.text, example.entities
        if example.hints:
            drawn = to_example(sentence) | {"lexicon": dict.fromkeys(example.hints, ANY_TYPE)}
        else:
            drawn = self.augmenter.vary(sentence)
        return drawn | {"unmarked": example.unmarked, "convention": CONVENTIONS.index(example.convention)}


class FewShapesCollator(FlatCollator):
    """Pads the words further. In bfloat16 a CPU compiles a kernel for each new shape, which takes longer than a use."""

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        batch = super().__call__(examples)
        spans = batch["input_ids"].size(1) + batch["word_ids"].size(1)
        for name in ("word_ids", "word_type_ids", "word_heads", "word_tails"):
            batch[name] = torch.nn.functional.pad(batch[name], (0, -spans % 8))
        return batch


@dataclass
class StudentTask(FlatTask):
    """Trains on `epoch`, and scores the mean F1 of the held-out corpora."""

    uses_muon = True

    epoch: Mix = field(default_factory=list)

    def prepare(self, pipeline: FlatPipeline, train: Dataset) -> TrainingData:
        gold = corpora.real().train + corpora.work().train + corpora.msra().train + corpora.written("sentences.txt")
        names = {label: [*words, *self.extra_names.get(label, ())] for label, words in names_to_swap_in().items()}
        augmenter = Augmenter(gold, pipeline.tokenizer, self.rates, names)

        lengths = [len(example.text) for example, _ in self.epoch]
        return TrainingData(VariedExamples(self.epoch, augmenter), lengths, FewShapesCollator(pipeline.tokenizer))

    def score(self, pipeline: FlatPipeline, data: Dataset) -> dict[str, Any]:
        parts = defaultdict(list)
        for example in data.to_list():
            parts[example["corpus"]].append(to_sentence(example))
        scores = {name: f1(pipeline, part) for name, part in parts.items()}
        print({name: round(score, 2) for name, score in scores.items()}, flush=True)
        return scores | {"f1": fmean(scores.values()), "support": len(data)}
