"""What a company writes down about its database, from keywords, a dict or a file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Self

from latticework.io.files import StrPath, read_lines, suffix_of
from latticework.structures.database.terms.dbt import is_dbt

Pairs = list[tuple[str, str]]


@dataclass
class Definitions:
    """The fields are `Database`'s keywords of the same names, as lists of their entries; and a file of dbt's."""

    values: list[tuple[str, Mapping[Any, Any]]] = field(default_factory=list)
    computed: Pairs = field(default_factory=list)
    metrics: Pairs = field(default_factory=list)
    examples: Pairs = field(default_factory=list)
    synonyms: Pairs = field(default_factory=list)
    descriptions: Pairs = field(default_factory=list)
    foreign_keys: Pairs = field(default_factory=list)
    dbt: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def gather(cls, source: Mapping[str, Any] | StrPath | None, **keywords: Any) -> Self:
        """Join the definitions of `source` with those of the keywords, which win."""
        written = _read(source) if isinstance(source, str | PathLike) else {} if source is None else source
        if not isinstance(written, Mapping):
            raise TypeError(f"definitions must be a dict, or a JSON or YAML file of one, not {type(written).__name__}.")
        dbt, written = (written, {}) if is_dbt(written) else ({}, written)
        kinds = [kind.name for kind in fields(cls) if kind.name != "dbt"]
        if unknown := [str(key) for key in written if key not in kinds]:
            raise ValueError(f"Definitions have the keys {', '.join(kinds)}, but not {', '.join(unknown)}.")
        entries = {kind: [*_entries(kind, written.get(kind)), *_entries(kind, keywords.get(kind))] for kind in kinds}
        for kind in ("computed", "metrics"):
            entries[kind] = list(dict(entries[kind]).items())
        return cls(**entries, dbt=dbt)


def _read(path: StrPath) -> Any:
    text = "\n".join(read_lines(path))
    try:
        import yaml
    except ImportError as error:
        raise ImportError("Reading definitions needs PyYAML: pip install pyyaml") from error
    try:
        # BaseLoader leaves every scalar a string: the country code NO is no boolean, and 010 no number.
        return json.loads(text) if suffix_of(path) == ".json" else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path} is not valid {'JSON' if suffix_of(path) == '.json' else 'YAML'}: {error}") from error


def _entries(kind: str, given: Any) -> Iterable[tuple[str, Any]]:
    if given is None or given == "":
        return []
    if kind == "examples":
        return _examples(given)
    if kind == "foreign_keys" and not isinstance(given, Mapping | str):
        return [(column, target) for column, target in given]
    items = list(given.items()) if isinstance(given, Mapping) else None
    if kind == "values":
        if items is None or not all(isinstance(name, str) and isinstance(codes, Mapping) for name, codes in items):
            raise TypeError('values must be like {"loans.status": {"CO": ["charged off"]}}.')
    elif items is None or not all(_is_text(text) for item in items for text in item):
        raise TypeError(f"{kind} must be a dict of strings that are not blank.")
    return items


def _examples(given: Any) -> Pairs:
    if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
        raise TypeError('examples must be a list of {"question": ..., "query": ...}.')
    pairs = []
    for number, example in enumerate(given, start=1):
        if not isinstance(example, Mapping) or not all(_is_text(example.get(key)) for key in ("question", "query")):
            raise TypeError(f'Example {number} needs a "question" and a "query", as text.')
        pairs.append((example["question"], example["query"]))
    return pairs


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
