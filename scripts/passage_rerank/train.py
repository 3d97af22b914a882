"""The recipe of the shipped `passage-rerank` checkpoints, and of the models that they are compared with."""

import random
import time
from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import torch
import typer
from transformers import set_seed
from transformers.utils import logging

from latticework import KermModel, KermPipeline, KnowledgeGraph
from latticework.registry import PASSAGE_RERANK
from latticework.training.kerm_models import BACKBONE, new_kerm, reconfigured
from scripts.common.shipping import ship
from scripts.passage_rerank import judged, lessons, loop, open_text
from scripts.passage_rerank.half import quick
from scripts.passage_rerank.wordnet_graph import FOLDER, build_graph

MULTILINGUAL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DISTILLED, USAGES = 2400, 4000  # examples from real text
MULTILINGUAL_SHARE = 0.4  # of the English examples: its backbone takes twice as long
FIRST_GATES = [-1.0, -2.0, 0.0, -2.0]  # to show and to fade, in the query and in the passage
TRANSFERRED = ("senses.evidence.", "paths.evidence.", "path_ends.", "meaning_gates.", "gates.", "focus.", "edge_kinds.")
CREDITS = (
    "CC BY 4.0, from MedQuAD, SciFact and model-written examples. Its backbone, {backbone}, is published under "
    "Apache-2.0, and was trained on MS MARCO, whose terms allow non-commercial research only. {wordnet} WordNet 3.0, "
    "copyright 2006 by Princeton University, under the WordNet licence."
)


class Parts(StrEnum):
    ALL = "all"
    GATES = "gates"
    INJECTORS = "injectors"


SETTINGS: dict[Parts, dict[str, Any]] = {
    Parts.ALL: {},
    Parts.GATES: {"injector_layers": []},
    Parts.INJECTORS: {"inject_names": False},
}


def untrained(graph: KnowledgeGraph, multilingual: bool) -> KermPipeline:
    backbone, layers = (MULTILINGUAL, [3, 7, 11]) if multilingual else (BACKBONE, [1, 3, 5])
    use = "It was also trained on" if multilingual else "The built-in graph and some training text are from"
    pipeline = new_kerm(
        graph,
        backbone,
        freeze_backbone=True,
        injector_layers=layers,
        language="multilingual" if multilingual else "en",
        credits=CREDITS.format(backbone=backbone, wordnet=use),
    )
    # On ordinary queries, WordNet's own paths cost a little and gain nothing.
    pipeline.tokenizer.inject_built_in = False
    set_start(pipeline.model)
    return pipeline


@torch.no_grad()
def set_start(model: KermModel) -> None:
    """Words are compared about their mean, names have no effect yet, and the gates are ajar."""
    model.words.norm.bias.sub_(model.words.norm(model.get_input_embeddings().weight).mean(dim=0))
    for name in ("entities.projection", "relations.projection", "gates.output", "meaning_gates.output"):
        model.get_parameter(f"{name}.weight").zero_()
    model.get_parameter("gates.output.bias").copy_(torch.tensor(FIRST_GATES))


def take_over(model: KermModel, english: Path) -> None:
    """Copy the English run's weights that fit any backbone, as they read only how close words are."""
    weights = torch.load(english / "state.pt")["weights"]
    model.load_state_dict({name: weights[name] for name in weights if name.startswith(TRANSFERRED)}, strict=False)


def prepare(pipeline: KermPipeline, multilingual: bool, wordnet: Path) -> lessons.Lessons:
    """Train the readers, and encode what the whole model is to learn."""
    draw, words = random.Random(0), open_text.WordNet(wordnet)
    share = MULTILINGUAL_SHARE if multilingual else 1
    queries, usages, held_out = judged.training_examples(draw)
    queries, held_out = (draw.sample(part, int(share * len(part))) for part in (queries, held_out))
    if multilingual:
        more_queries, more_usages = judged.examples_of_cards(judged.read_cards("cards.other.txt"), draw)
        queries += more_queries
        usages += more_usages * 2
    usages = [*usages * 2, *open_text.usages(words, USAGES, draw)]
    labels = lessons.labels(pipeline.tokenizer, usages, judged.read_relations())
    loop.train_readers(pipeline, labels)
    return lessons.Lessons(
        labels=labels,
        queries=[query for query in lessons.candidates(pipeline, queries) if query.touched],
        held_out=lessons.candidates(pipeline, held_out),
        distilled=lessons.distilled(pipeline, open_text.distilled_examples(words, int(share * DISTILLED), draw)),
    )


def report(name: str, queries: list[lessons.Candidates]) -> None:
    hits = defaultdict(list)
    for query in queries:
        hits[query.kind].append(100.0 * (query.scores[0] > max(query.scores[1:])))
    of_bases = [hit for kind, values in hits.items() if " " not in kind for hit in values]
    hits["all of the bases"] = of_bases
    by_kind = {kind: round(fmean(values), 1) for kind, values in sorted(hits.items())}
    print(f"{name}, {time.process_time():.0f} s of CPU; top-1 on held-out queries: {by_kind}", flush=True)


def main(
    output: Annotated[Path, typer.Option(help="The runs' folder. A run found there is resumed.")] = Path("runs/rerank"),
    steps: Annotated[int, typer.Option(help="Of about 40 pairs each.")] = 650,
    multilingual: Annotated[bool, typer.Option(help="Train that add-on, from the English run in OUTPUT.")] = False,
    parts: Annotated[Parts, typer.Option(help="For the ablation: what the model has.")] = Parts.ALL,
    wordnet: Annotated[Path, typer.Option(help="WordNet's database files.")] = FOLDER,
    new_graph: Annotated[bool, typer.Option(help="Build the built-in graph anew, and not take the shipped.")] = False,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train a passage-rerank checkpoint into OUTPUT/LANGUAGE/PARTS."""
    logging.disable_progress_bar()
    set_seed(0)
    folder = output / ("multilingual" if multilingual else "english") / parts
    folder.mkdir(parents=True, exist_ok=True)
    if multilingual:
        graph = KnowledgeGraph()
    elif new_graph:
        graph = build_graph(wordnet)
    else:
        graph = KnowledgeGraph.from_bytes((PASSAGE_RERANK.shipped / "graph.bin.gz").read_bytes())
    pipeline = untrained(graph, multilingual)

    start = folder.with_name("start.pt")  # the same for all parts
    if not start.exists():
        torch.save((prepare(quick(pipeline), multilingual, wordnet), loop.added_weights(pipeline.model)), start)
    prepared, weights = torch.load(start, weights_only=False)
    pipeline.model.load_state_dict(weights, strict=False)
    report("The backbone", prepared.held_out)
    if multilingual:
        take_over(pipeline.model, output / "english" / Parts.ALL)

    pipeline = reconfigured(pipeline, **SETTINGS[parts]) if SETTINGS[parts] else pipeline
    in_training = quick(pipeline)
    loop.train(in_training, prepared, steps, folder / "state.pt")
    lessons.rescore(in_training, prepared.held_out)
    report("Trained", prepared.held_out)
    pipeline.save_pretrained(folder)
    if install:
        name = "multilingual" if multilingual else None
        ship(PASSAGE_RERANK, folder, backbone=MULTILINGUAL if multilingual else BACKBONE, name=name)


if __name__ == "__main__":
    typer.run(main)
