"""The structure that KERM takes as an input: triples, or a glossary."""

import gzip
import json
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from latticework.io.files import existing_file, version_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.graph.entities import alias_end, entity_key, fold
from latticework.structures.graph.files import SYNONYM, Triple, read_graph
from latticework.text.words import stem

Triples = Iterable[Sequence[str]] | Mapping[str, str | Sequence[str]] | TableSource

MIN_STEM = 4  # letters; shorter ones confuse "rate" with "rat"
CACHED_ENTITIES = 20_000


class KnowledgeGraph:
    """Facts for the model to take into account. Build it once: its size then adds nothing to a call.

    Args:
        triples: `(head, relation, tail)` triples, `(term, meaning)` pairs, a dict from terms to one meaning or
            several, a DataFrame, or the path of a file. Names and relations may be any at all.
        encoding: That of the file. By default it is detected.

    >>> list(KnowledgeGraph({"PO": ["purchase order", "post office"]}))
    [('PO', 'synonym_of', 'purchase order'), ('PO', 'synonym_of', 'post office')]
    """

    def __init__(self, triples: Triples = (), *, encoding: str | None = None) -> None:
        names: dict[str, int] = {}
        relations: dict[str, int] = {}
        ids = array("i")
        for head, relation, tail in map(_checked, _items(triples, encoding)):
            ids.append(names.setdefault(head, len(names)))
            ids.append(relations.setdefault(relation, len(relations)))
            ids.append(names.setdefault(tail, len(names)))
        self._index(list(names), list(map(entity_key, names)), list(relations), ids)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        graph = cls()
        header, _, ids = gzip.decompress(data).partition(b"\n")
        names, keys, relations = json.loads(header)
        columns = np.frombuffer(ids, dtype="<i4").reshape(3, -1).cumsum(axis=1)
        graph._index(names, [key or name for name, key in zip(names, keys, strict=True)], relations, columns.T)
        return graph

    def to_bytes(self) -> bytes:
        """A line of JSON with names, keys and relations, and then three columns of ids, as differences."""
        keys = ["" if key == name else key for name, key in zip(self.names, self._keys, strict=True)]
        columns = np.diff(self.triples.T, axis=1, prepend=0).astype("<i4")
        return gzip.compress(
            json.dumps([self.names, keys, self.relations]).encode() + b"\n" + columns.tobytes(), mtime=0
        )

    @cached_property
    def stems(self) -> dict[str, str]:
        """The one-word entities by their stems, so that "refunded" finds "refund"."""
        roots = ((stem(key), key) for key in self.entities if key.isalpha() and key.islower())
        return {root: key for root, key in roots if len(root) >= MIN_STEM}

    def triple(self, row: int) -> Triple:
        head, relation, tail = self.triples[row].tolist()
        return self.names[head], self.relations[relation], self.names[tail]

    def name(self, key: str) -> str:
        return self.names[self.entities[key]]

    def __iter__(self) -> Iterator[Triple]:
        return map(self.triple, range(len(self)))

    def __len__(self) -> int:
        return len(self.triples)

    def __repr__(self) -> str:
        return f"<KnowledgeGraph of {len(self):,} triples>"

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def _index(self, names: list[str], keys: list[str], relations: list[str], ids: object) -> None:
        self.names, self.relations, self._keys = names, relations, keys
        self.triples = np.asarray(ids, dtype=np.int32).reshape(-1, 3)
        self.entities = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))  # its first spelling's id
        self.acronyms = {fold(key): key for key in self.entities if key.isupper()}
        self.longest: dict[str, int] = {}  # in words, of the phrases that begin with a word
        for key in self.entities:
            if " " in key:
                first = key[: key.index(" ")]
                self.longest[first] = max(self.longest.get(first, 0), key.count(" ") + 1)

        # Edge 2 * row runs along a triple, and the next one against it.
        ends = np.fromiter(map(self.entities.__getitem__, keys), np.int32, len(keys))[self.triples[:, ::2]].ravel()
        is_other = np.array([alias_end(relation) is None for relation in relations], dtype=bool)
        self._edges = np.lexsort((is_other[self.triples[:, 1]].repeat(2), ends)).astype(np.int32)
        self._others = ends[self._edges ^ 1]
        self._starts = np.concatenate([[0], np.bincount(ends, minlength=len(keys)).cumsum()])
        self.neighbours = lru_cache(CACHED_ENTITIES)(self._neighbours)

    def _neighbours(self, key: str) -> dict[str, int]:
        """Return the entities next to one, in either direction, each with one edge: a synonym's, or else the first."""
        entity = self.entities.get(key)
        if entity is None:
            return {}
        edges = slice(self._starts[entity], self._starts[entity + 1])
        others = map(self._keys.__getitem__, self._others[edges][::-1].tolist())
        neighbours = dict(zip(others, self._edges[edges][::-1].tolist(), strict=True))
        neighbours.pop(key, None)
        return neighbours


def as_graph(triples: "Triples | KnowledgeGraph") -> KnowledgeGraph:
    """Convert whatever may stand in for a `KnowledgeGraph`. A file is read once until it changes."""
    if isinstance(triples, KnowledgeGraph):
        return triples
    if isinstance(triples, str | PathLike):
        path = existing_file(triples).resolve()
        return _load(path, version_of(path))
    return KnowledgeGraph(triples)


@lru_cache(maxsize=4)
def _load(path: Path, version: object) -> KnowledgeGraph:
    return KnowledgeGraph(path)


def _items(triples: Triples, encoding: str | None) -> Iterator[object]:
    if isinstance(triples, bytes) or not isinstance(triples, PathLike | Iterable):
        raise TypeError(
            f"Knowledge is a list of triples, a dict, a path or a KnowledgeGraph, not {type(triples).__name__}."
        )
    items: Iterable[object]
    if isinstance(triples, str | PathLike | DataFrame):
        items = read_graph(triples, encoding)
    else:
        items = triples.items() if isinstance(triples, Mapping) else triples
    for item in items:
        if isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], list | tuple):
            yield from ((item[0], meaning) for meaning in item[1])
        else:
            yield item


def _checked(item: object) -> Triple:
    match item:
        case (str(head), str(relation), str(tail)):
            triple = head.strip(), relation.strip(), tail.strip()
        case (str(term), str(meaning)):
            triple = term.strip(), SYNONYM, meaning.strip()
        case _:
            raise TypeError(f"A fact is (head, relation, tail) or (term, meaning), as strings; not {item!r}.")
    if not all(triple):
        raise ValueError(f"No part of a fact can be blank, but one is {item!r}.")
    return triple
