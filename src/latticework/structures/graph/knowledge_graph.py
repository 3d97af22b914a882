"""The structure that KERM takes as an input: triples, or a glossary."""

import gzip
import json
import logging
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from latticework.io.files import existing_file, version_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.graph.entities import alias_end, entity_key, fold
from latticework.structures.graph.files import TERM_HEADERS, read_graph
from latticework.structures.graph.glossary import Columns, Sense, Triple, is_definition, pair_triples, record_triples
from latticework.text.words import stem

logger = logging.getLogger(__name__)

Triples = Iterable[Sequence[str] | Mapping[str, Any]] | Mapping[str, Any] | TableSource

MIN_STEM = 4  # letters; shorter ones confuse "rate" with "rat"
CACHED_ENTITIES = 20_000


class KnowledgeGraph:
    """Facts for the model to take into account. Build it once: its size then adds nothing to a call.

    Args:
        triples: Any mix of `(head, relation, tail)` triples, `(term, meaning)` pairs and a glossary's rows, as dicts of
            `term`, `expansion` and `definition`. Or a dict from terms to one meaning or several, a DataFrame, or the
            path of a file. Names and relations may be any at all.
        encoding: That of the file. By default it is detected.

    >>> list(KnowledgeGraph({"PO": ["purchase order", "post office"]}))
    [('PO', 'synonym_of', 'purchase order'), ('PO', 'synonym_of', 'post office')]
    >>> list(KnowledgeGraph([{"term": "PTO", "expansion": "paid time off", "definition": "Days away on full pay."}]))
    [('PTO', 'synonym_of', 'paid time off'), ('paid time off', 'defined_as', 'Days away on full pay.')]
    """

    def __init__(self, triples: Triples = (), *, encoding: str | None = None) -> None:
        names: dict[str, int] = {}
        relations: dict[str, int] = {}
        ids = array("i")
        for head, relation, tail in _triples(triples, encoding):
            ids.append(names.setdefault(head, len(names)))
            ids.append(relations.setdefault(relation, len(relations)))
            ids.append(names.setdefault(tail, len(names)))
        self._index(list(names), list(map(entity_key, names)), list(relations), ids)
        if not ids and isinstance(triples, str | PathLike):
            logger.warning("%s holds no fact, so it changes no score.", triples)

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
        self._defines = np.array(list(map(is_definition, relations)), dtype=bool)
        self._alias_ends = np.array([-1 if (end := alias_end(name)) is None else end for name in relations], dtype=int)
        definitions = self._mere_definitions()
        self.longest: dict[str, int] = {}  # in words, of the phrases that begin with a word
        for key in self.entities:
            if " " in key and key not in definitions:
                first = key[: key.index(" ")]
                self.longest[first] = max(self.longest.get(first, 0), key.count(" ") + 1)

        # Edge 2 * row runs along a triple, and the next one against it.
        ends = np.fromiter(map(self.entities.__getitem__, keys), np.int32, len(keys))[self.triples[:, ::2]].ravel()
        is_other = self._alias_ends < 0
        self._edges = np.lexsort((is_other[self.triples[:, 1]].repeat(2), ends)).astype(np.int32)
        self._others = ends[self._edges ^ 1]
        self._starts = np.concatenate([[0], np.bincount(ends, minlength=len(keys)).cumsum()])
        self.neighbours = lru_cache(CACHED_ENTITIES)(self._neighbours)
        self.senses = lru_cache(CACHED_ENTITIES)(self._senses)

    def _mere_definitions(self) -> set[str]:
        """Return the keys of the texts that define a term, and are nowhere a name."""
        defines = self._defines[self.triples[:, 1]]
        if not defines.any():
            return set()
        names = np.union1d(self.triples[:, 0], self.triples[~defines, 2]).tolist()
        return {self._keys[tail] for tail in self.triples[defines, 2].tolist()} - {self._keys[name] for name in names}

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

    def _senses(self, key: str) -> list[Sense]:
        """Return what a term may mean. Its expansions are one sense if they have the same definition."""
        synonyms, definitions = self._explanations(key)
        senses = {fact[2]: Sense(fact[0], (), fact[2], (fact,)) for fact in definitions}
        for synonym in synonyms:
            term, expansion = synonym[::2] if alias_end(synonym[1]) == 0 else synonym[::-2]
            defining = self._explanations(entity_key(expansion))[1][:1]
            definition = defining[0][2] if defining else ""
            known = senses.get(definition or expansion, Sense(term, (), definition, ()))
            facts = (*known.triples, synonym, *([] if known.triples else defining))
            if expansion not in known.expansions:
                senses[definition or expansion] = Sense(term, (*known.expansions, expansion), definition, facts)
        return list(senses.values())

    def _explanations(self, key: str) -> tuple[list[Triple], list[Triple]]:
        """Return the triples in which an entity is the alias, and those that define it."""
        entity = self.entities.get(key)
        if entity is None:
            return [], []
        rows, ends = np.divmod(self._edges[self._starts[entity] : self._starts[entity + 1]], 2)
        relations = self.triples[rows, 1]
        synonyms = rows[self._alias_ends[relations] == ends]
        definitions = rows[self._defines[relations] & (ends == 0)]
        return list(map(self.triple, synonyms)), list(map(self.triple, definitions))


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


def _triples(triples: Triples, encoding: str | None) -> Iterator[Triple]:
    if isinstance(triples, bytes) or not isinstance(triples, PathLike | Iterable):
        raise TypeError(
            f"Knowledge is a list of triples, a dict, a path or a KnowledgeGraph, not {type(triples).__name__}."
        )
    items: Iterable[object]
    if isinstance(triples, str | PathLike | DataFrame):
        items = read_graph(triples, encoding)
    elif isinstance(triples, Mapping):
        is_row = "term" in triples and all(Columns.named(list(map(str, triples))).roles) and len(triples) > 1
        items = [triples] if is_row else triples.items()
    else:
        items = triples
    unexplained = []
    for item in items:
        facts = _facts(item)
        unexplained += [] if facts else [item]
        yield from facts
    if unexplained:
        logger.warning("Terms without a meaning: %d, such as %r.", len(unexplained), unexplained[0])


def _is_whole_row(fields: Mapping[object, object]) -> bool:
    """Tell a row that names its own term from the fields of the term that is its key."""
    columns = Columns.named(list(map(str, fields)))
    has_term = any(str(name).lower() in ("head", *TERM_HEADERS) for name in fields)
    return columns.are_enough and has_term


def _facts(item: object) -> list[Triple]:
    match item:
        case (str(head), str(relation), str(tail)):
            facts = [(head.strip(), relation.strip(), tail.strip())]
        case (str(term), str(meaning)):
            facts = pair_triples(term.strip(), meaning.strip())
        case (str(), [{**fields}, *_] as rows) if _is_whole_row(fields):  # under a key such as "glossary"
            return [fact for row in rows for fact in _facts(row)]
        case (str(term), [*meanings]):
            return [fact for meaning in meanings for fact in _facts((term, meaning))]
        case (str(term), {**fields}):
            return record_triples({"term": term, **fields})
        case {**fields}:
            return record_triples(fields)
        case _:
            raise TypeError(
                "A fact is (head, relation, tail) or (term, meaning), as strings, or a dict of term, expansion and "
                f"definition; not {item!r}."
            )
    if not all(map(all, facts)):
        raise ValueError(f"No part of a fact can be blank, but one is {item!r}.")
    return facts
