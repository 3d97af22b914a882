"""The Iterative Expansion paper's experiments, in short runs. Each keeps its runs in `--output`, and resumes them."""

from pathlib import Path
from typing import Annotated, Any

import typer
from datasets import Dataset
from matplotlib.figure import Figure
from transformers import GPT2LMHeadModel
from transformers.utils import logging

from latticework import IterativeExpansionPipeline
from latticework.corpora.trees import sentences_of
from latticework.metrics.generation import bleu
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.iterative_expansion_models import new_iterative_expansion
from latticework.training.run import run_training
from scripts.common.corpus_folder import corpus_folder
from scripts.tree_generation.corpus import Corpus, lines
from scripts.tree_generation.left_to_right import sample_gpt2, train_gpt2
from scripts.tree_generation.sentence_quality import (
    Judge,
    bleu_scores,
    disagreement,
    passes_per_word,
    texts_of,
    trees_of,
)
from scripts.tree_generation.vocabulary import untrained

TASK = IterativeExpansionTask()
SMALL = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_terminal_layers": 1}
VARIANTS: dict[str, dict[str, Any]] = {
    "paper's default": {},
    "constrained attention": {"constrained_attention": True},
    "independent terminals": {"conditioned_terminals": False},
    "no head positions": {"head_positions": False},
    "refinement": {"refinement": True},
    "two rounds a level": {"num_rounds": 2},
}
TEMPERATURES = (0.7, 0.8, 0.9, 1.0, 1.2)
SAMPLES, JUDGED = 2000, 400

app = typer.Typer(callback=logging.disable_progress_bar, help=__doc__)


def parsed(name: str) -> Dataset:
    return TASK.read(corpus_folder("trees") / f"parsed/{name}.conllu.gz")


def trained(train: Dataset, dev: Dataset, folder: Path, epochs: int, **settings: Any) -> IterativeExpansionPipeline:
    def start() -> IterativeExpansionPipeline:
        return new_iterative_expansion(sentences_of(train), **SMALL | {"subwords": False, "num_rounds": 1} | settings)

    if not (folder / "config.json").exists():
        schedule: dict[str, Any] = {"num_train_epochs": epochs, "per_device_train_batch_size": 64}
        run_training(TASK, start, train, dev, folder, resume=True, learning_rate=6e-3, **schedule)
    return TASK.member.load(folder, temperature=0.8, top_p=0.9)


@app.command()
def variants(output: Path = Path("runs/tree-variants")) -> None:
    """Train each variant for one epoch of 30,000 Tatoeba sentences."""
    train, valid, judge = parsed("tatoeba.train30k"), parsed("tatoeba.valid"), Judge()
    print("| variant | perplexity bound | BLEU-5 | self-BLEU-5 | GPT-2 perplexity | disagreeing pairs, % |")
    for name, settings in VARIANTS.items():
        grow = trained(train, valid.select(range(50)), output / name.replace(" ", "-"), 1, vocab_size=3000, **settings)
        results = grow(num_return_sequences=SAMPLES, seed=0)
        figures = [
            TASK.score(grow, valid.select(range(50, 1050)))["perplexity_bound"],
            *bleu_scores(texts_of(results), lines("simple/tatoeba.valid")),
            judge.perplexity(texts_of(results)[:JUDGED]),
            disagreement(trees_of(results)),
        ]
        print("|", " | ".join([name, *(f"{figure:.1f}" for figure in figures)]), "|", flush=True)


@app.command()
def news(output: Path = Path("runs/tree-news"), epochs: int = 2) -> None:
    """Train on 9,961 sentences of EMNLP2017 News, which are 4% of its training set, and score against its test set."""
    data, references = parsed("emnlp2017.train10k"), [line.split() for line in lines("news/emnlp2017.test")]
    train, dev = data.select(range(20, len(data))), data.select(range(20))
    grow = trained(train, dev, output, epochs, vocab_size=5700, max_position_embeddings=52)
    for temperature in (0.7, 1.0):
        trees = trees_of(grow(num_return_sequences=JUDGED, seed=0, temperature=temperature))
        samples = [[word.form for word in tree] for tree in trees]
        print(f"at {temperature}: BLEU-5 {bleu(samples, references):.1f}, self-BLEU-5 {bleu(samples):.1f}")
    print(f"passes per word {passes_per_word(grow.tokenizer, trees, num_rounds=1):.2f}")


@app.command()
def baseline(
    model: Annotated[Path, typer.Option(help="A run of the recipe with the same --max-minutes.")],
    max_minutes: float = 8,
    output: Path = Path("runs/left-to-right"),
    plot: Path = Path("docs/images/tree-generation.svg"),
) -> None:
    """Train a left-to-right model, and plot quality against diversity for it, `model` and the shipped checkpoint."""
    short, shipped, references = TASK.member.load(model), TASK.member.load(), lines("simple/tatoeba.test")
    if not (output / "config.json").exists():
        corpus = Corpus.read()
        train_gpt2(untrained(corpus), corpus.examples(repeats=0), output, max_minutes)
    gpt2 = GPT2LMHeadModel.from_pretrained(output)
    samplers = {
        f"left to right, {max_minutes:g} min": lambda **how: sample_gpt2(gpt2, short, SAMPLES, **how),
        f"iterative expansion, {max_minutes:g} min": lambda **how: texts_of(short("", SAMPLES, 0, **how)),
        "iterative expansion, shipped": lambda **how: texts_of(shipped("", SAMPLES, 0, **how)),
    }
    axes = (figure := Figure(figsize=(6, 4), layout="tight")).subplots()
    for name, sample in samplers.items():
        points = [
            bleu_scores(sample(temperature=temperature, top_p=0.9), references)[::-1] for temperature in TEMPERATURES
        ]
        axes.plot(*zip(*points, strict=True), marker="o", label=name)
        for temperature, point in zip(TEMPERATURES, points, strict=True):
            axes.annotate(str(temperature), point, xytext=(4, -10), textcoords="offset points", fontsize=7)
            print(f"{name} at {temperature}: BLEU-5 {point[1]:.1f}, self-BLEU-5 {point[0]:.1f}", flush=True)
    axes.plot(*bleu_scores(lines("simple/tatoeba.valid")[:SAMPLES], references)[::-1], "k*", label="real text")
    axes.set(xlabel="self-BLEU-5 (lower is more diverse)", ylabel="BLEU-5 (higher is better)")
    axes.legend()
    figure.savefig(plot, metadata={"Date": None})


if __name__ == "__main__":
    app()
