"""Measures a `tree-generation` checkpoint: the figures of docs/tree-generation.md.

`--split valid`, and another `--seed`, give other sentences and words to choose settings on.
"""

import random
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from transformers.utils import logging

from latticework import IterativeExpansionPipeline
from latticework.corpora.trees import sentences_of
from latticework.io.files import read_lines
from latticework.registry import TREE_GENERATION
from latticework.structures.tree.treebank import to_text
from latticework.structures.tree.trees import Node, Sentence, lift, to_plan
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.run import hold_out, run_training, starting_point
from scripts.common.aliases import content_words
from scripts.common.corpus_folder import corpus_folder
from scripts.tree_generation.corpus import WRITTEN, commonest_words, lines, validation_sentences
from scripts.tree_generation.sentence_quality import (
    Judge,
    bleu_scores,
    disagreement,
    passes_per_word,
    texts_of,
    trees_of,
)

FIRST_RANK, WORDS = 3000, 100
NOUNS = (
    "dog car student ticket flower doctor house boy chair song "
    "bottle teacher farmer computer hotel cake soldier train parent island"
)
PHRASES = ("[prep]", "in the [pobj]", "near the station", "from this town")
PLURAL_VERBS = {"are", "were", "have", "do", "'re", "'ve"}
SLOTS = {"nsubj", "dobj", "pobj", "attr", "acomp", "prep", "advmod", "xcomp", "ccomp", "advcl"}
FOREIGN_SENTENCES = 400
LENGTHS = ((4, 7), (8, 14), (15, 24))

Samples = Annotated[int, typer.Option(help="Sentences to generate.")]
Temperature = Annotated[float | None, typer.Option(help="In place of the checkpoint's.")]

app = typer.Typer(callback=logging.disable_progress_bar, help=__doc__)


@app.command()
def free(
    samples: Samples = 2000, split: str = "test", temperature: Temperature = None, model: Path | None = None
) -> None:
    """Quality and diversity of sentences without any control, against Tatoeba."""
    results = TREE_GENERATION.load(model, temperature=temperature)(num_return_sequences=samples, seed=0)
    texts = texts_of(results)
    report(texts)
    print("BLEU-5 {:.1f}, self-BLEU-5 {:.1f}".format(*bleu_scores(texts, lines(f"simple/tatoeba.{split}"))))
    ours, real = disagreement(trees_of(results)), disagreement(validation_sentences())
    print(f"pairs that disagree {ours:.1f}%, in real text {real:.1f}%")


@app.command()
def words(
    samples: Samples = 500,
    seed: int = 0,
    best_of: Annotated[int | None, typer.Option(help="In place of the checkpoint's.")] = None,
    shown: int = 20,
    temperature: Temperature = None,
    model: Path | None = None,
) -> None:
    """Sentences around one of 100 words, drawn from wordfreq's ranks 3,000 to 10,000 as they are."""
    grow = TREE_GENERATION.load(model, temperature=temperature, best_of=best_of)
    drawn = random.Random(seed).sample(commonest_words()[FIRST_RANK:], WORDS)
    report(around(grow, [[drawn[number % WORDS]] for number in range(samples)]), shown)


@app.command()
def pairs(
    samples: Samples = 500, split: str = "test", temperature: Temperature = None, model: Path | None = None
) -> None:
    """Sentences around two content words of a Tatoeba sentence, with `best_of=1`."""
    draw, found = random.Random(0), (content_words(line.partition(" ")[2]) for line in lines(f"simple/tatoeba.{split}"))
    chosen = [draw.sample(some, 2) for some in found if len(some) > 1][:samples]
    report(around(TREE_GENERATION.load(model, temperature=temperature, best_of=1), chosen))


@app.command()
def agreement(
    samples: Annotated[int, typer.Option(help="For each template.")] = 5,
    singular: Annotated[bool, typer.Option(help="In place of plural subjects.")] = False,
    model: Path | None = None,
) -> None:
    """The verb's number in 20 templates whose subject stands before a phrase, at the defaults."""
    grow = TREE_GENERATION.load(model, num_return_sequences=samples, seed=0)
    number, ending = ("singular", "") if singular else ("plural", "s")
    templates = [
        f"The {noun}{ending} {PHRASES[index % len(PHRASES)]} [root] [acomp] ."
        for index, noun in enumerate(NOUNS.split())
    ]
    trees = [tree for results in grow(templates) for tree in trees_of(results)]
    verbs = Counter(word.form for tree in trees for word in tree if not word.head)
    numbers = Counter(map(number_of, verbs.elements()))
    print(*map(to_text, trees[::samples]), dict(verbs), dict(numbers), sep="\n")
    print(f"{numbers[number] / (numbers['plural'] + numbers['singular']):.1%} of the verbs that show a number agree")


@app.command()
def templates(samples: Samples = 100, model: Path | None = None) -> None:
    """How often a template made from a parsed sentence gets that sentence's tree back."""
    grow = TREE_GENERATION.load(model, best_of=1, seed=0)
    draw, sentences = (
        random.Random(0),
        [tree for tree in validation_sentences()[::-1] if 5 <= len(tree) <= 12][:samples],
    )
    cases = [template_of(sentence, draw) for sentence in sentences]
    for size in (1, grow.model.config.num_template_trees):
        grow.model.config.num_template_trees = size
        prepared = (grow.preprocess({"template": template}).controls.plan for template, _ in cases)
        right = sum(outline_of(plan) == outline_of(gold) for plan, (_, gold) in zip(prepared, cases, strict=True))
        print(f"choosing among {size}: {right / len(cases):.1%} of {len(cases)} trees are right")


@app.command()
def passes(samples: Samples = 100, model: Path | None = None) -> None:
    """Passes of the network for each word, and perplexity, by length and by rounds a level."""
    grow, judge = TREE_GENERATION.load(model, num_return_sequences=samples, seed=0), Judge()
    for least, most in LENGTHS:
        for num_rounds in (2, 1):
            results = grow(min_words=least, max_words=most, num_rounds=num_rounds)
            ratio = passes_per_word(grow.tokenizer, trees_of(results), num_rounds)
            perplexity = judge.perplexity(texts_of(results))
            print(f"{least} to {most} words, {num_rounds} a level: {ratio:.2f} passes, perplexity {perplexity:.0f}")


@app.command()
def language(samples: Samples = 150, epochs: int = 2, model: Path | None = None) -> None:
    """Fine-tune on 400 Chinese sentences, and compare the rates of their commonest words with the samples'."""
    task = IterativeExpansionTask()
    data = task.read(corpus_folder("trees") / "ud/zh_gsdsimp-ud-dev.conllu.gz").select(range(FOREIGN_SENTENCES))
    train, dev = hold_out(data)
    start = partial(starting_point, task, train, model, from_scratch=False)
    with TemporaryDirectory() as folder:
        scores = run_training(task, start, train, dev, folder, num_train_epochs=epochs)
        results = task.member.load(folder)(num_return_sequences=samples, seed=0)
    print(*texts_of(results)[:5], f"log-probability per word {scores[task.metric]:.2f}", sep="\n")
    real, ours = form_counts(sentences_of(data)), form_counts(trees_of(results))
    for form, count in real.most_common(10):
        print(f"{form}: {count / real.total():.1%} of the text, {ours[form] / ours.total():.1%} of the samples")


def form_counts(sentences: Sequence[Sentence]) -> Counter[str]:
    return Counter(word.form for sentence in sentences for word in sentence)


def around(grow: IterativeExpansionPipeline, keywords: Sequence[list[str]]) -> list[str]:
    requests = [{"keywords": some, "seed": seed} for seed, some in enumerate(keywords)]
    return texts_of([result for [result] in grow(requests)])


def report(texts: Sequence[str], shown: int = 20) -> None:
    known = {*lines("simple/tatoeba.train"), *lines("simple/common_voice.train"), *read_lines(WRITTEN)}
    print(*texts[:shown], sep="\n")
    print(f"words between spaces {fmean(len(text.split()) for text in texts):.1f}")
    print(f"copies {fmean(text in known for text in texts):.1%}, distinct {len(set(texts)) / len(texts):.1%}")
    print(f"perplexity {Judge().perplexity(texts):.1f}")


def number_of(verb: str) -> str:
    if verb in PLURAL_VERBS:
        return "plural"
    return "singular" if verb.endswith("s") else "other"


def template_of(sentence: Sentence, draw: random.Random) -> tuple[str, Node]:
    """Put placeholders in the place of about half of the phrases. Also return the true plan of what is left."""
    slots = {n for n, word in enumerate(sentence, start=1) if word.deprel in SLOTS and draw.random() < 0.5}

    def is_inside_slot(number: int) -> bool:
        head = sentence[number - 1].head
        return head in slots or (head > 0 and is_inside_slot(head))

    kept = [number for number in range(1, len(sentence) + 1) if not is_inside_slot(number)]
    left = [sentence[number - 1] for number in kept]
    left = [word._replace(head=word.head and kept.index(word.head) + 1) for word in left]
    items = [f"[{word.deprel}]" if number in slots else word.form for number, word in zip(kept, left, strict=True)]
    return " ".join(items), to_plan(lift(left), binary=True)


def outline_of(plan: Node) -> list[Any]:
    return [(node.label, len(node.left), len(node.right)) for node in plan.nodes()]


if __name__ == "__main__":
    app()
