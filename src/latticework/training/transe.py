"""Graph distillation: TransE (Bordes et al., 2013), and KERM's pruning by its vectors."""

from typing import NamedTuple

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from latticework.structures.graph.knowledge_graph import KnowledgeGraph

BATCH_SIZE = 4096
MARGIN = 1.0
LEARNING_RATE = 0.02


class GraphVectors(NamedTuple):
    entities: Tensor  # by the graph's `names`
    relations: Tensor


def train_transe(graph: KnowledgeGraph, width: int = 64, epochs: int = 10, seed: int = 0) -> GraphVectors:
    """Learn vectors in which head + relation lies nearer to the tail than it does once either end is replaced."""
    generator = torch.Generator().manual_seed(seed)
    triples = torch.from_numpy(graph.triples).long()
    entities, relations = (
        nn.Parameter(torch.randn(size, width, generator=generator) * width**-0.5)
        for size in (len(graph.names), len(graph.relations))
    )

    def distance(batch: Tensor) -> Tensor:
        ends = nn.functional.normalize(nn.functional.embedding(batch[:, ::2], entities, sparse=True), dim=-1)
        relation = nn.functional.embedding(batch[:, 1], relations, sparse=True)
        distances: Tensor = (ends[:, 0] + relation - ends[:, 1]).norm(dim=-1)
        return distances

    optimizer = torch.optim.SparseAdam([entities, relations], lr=LEARNING_RATE)
    steps = -(-len(triples) // BATCH_SIZE)
    batches = (
        rows for _ in range(epochs) for rows in torch.randperm(len(triples), generator=generator).split(BATCH_SIZE)
    )
    for rows in track(batches, "TransE", epochs * steps, console=Console(stderr=True), transient=True):
        ends = 2 * torch.randint(2, (len(rows), 1), generator=generator)
        false = triples[rows].scatter(1, ends, torch.randint(len(entities), (len(rows), 1), generator=generator))
        optimizer.zero_grad()
        (MARGIN + distance(triples[rows]) - distance(false)).relu().mean().backward()
        optimizer.step()
    return GraphVectors(nn.functional.normalize(entities.detach(), dim=-1), relations.detach())


def prune(graph: KnowledgeGraph, vectors: GraphVectors, keep: int) -> KnowledgeGraph:
    """Keep each head's `keep` most reliable triples, by the paper's h·r + h·t + r·t, in the graph's own order."""
    triples = torch.from_numpy(graph.triples).long()

    def reliability(batch: Tensor) -> Tensor:
        head, relation, tail = (
            vectors.entities[batch[:, 0]],
            vectors.relations[batch[:, 1]],
            vectors.entities[batch[:, 2]],
        )
        return (head * relation + head * tail + relation * tail).sum(dim=-1)

    order = torch.cat([reliability(batch) for batch in triples.split(BATCH_SIZE)]).argsort(descending=True, stable=True)
    heads, by_head = triples[order, 0].sort(stable=True)
    ranks = torch.arange(len(heads)) - torch.searchsorted(heads, heads)
    return KnowledgeGraph(map(graph.triple, order[by_head][ranks < keep].sort().values.tolist()))
