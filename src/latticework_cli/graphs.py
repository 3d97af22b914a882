"""The command that prunes a knowledge graph."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from latticework_cli import options
from latticework_cli.inputs import reading


def distill_graph(
    graph_file: Annotated[Path, Argument(metavar="FILE", help="Triples, or a glossary.")],
    output: Annotated[Path, Option(metavar="FILE", help="Receives the triples that are kept, as its suffix says.")],
    keep: Annotated[int, Option(min=1, help="Triples to keep for each head.")] = 20,
    epochs: Annotated[int, Option(min=1)] = 10,
    width: Annotated[int, Option(min=1, help="The size of TransE's vectors.")] = 64,
    seed: Annotated[int, Option(min=0)] = 0,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
) -> None:
    """Train TransE on a graph, and keep each head's most reliable triples."""
    from latticework import KnowledgeGraph
    from latticework.structures.graph.writing import check_suffix, write_graph
    from latticework.training.transe import prune, train_transe

    if output.exists():
        raise ValueError(f"The output {output} exists already. Name another file.")
    if not output.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {output.parent} for the output.")
    check_suffix(output)
    with reading(skip_bad_records, encoding):
        graph = KnowledgeGraph(graph_file)
    if not len(graph):
        raise ValueError(f"{graph_file} holds no triples.")
    pruned = prune(graph, train_transe(graph, width, epochs, seed), keep)
    write_graph(pruned, output)
    print(f"Kept {len(pruned):,} of {len(graph):,} triples.", file=sys.stderr)
