"""The structure that FLAT takes as an input: a user's words, with or without entity types."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path

from latticework.io.files import existing_file, version_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.lexicon.files import read_lexicon
from latticework.text.characters import fold_width
from latticework.text.word_index import WordIndex

Entries = Mapping[str, str | None] | Iterable[str | tuple[str, str | None]] | TableSource


class Lexicon(Mapping[str, str | None]):
    """Words for the model to take into account. Build it once: its size then adds nothing to a call.

    Args:
        entries: A dict from words to entity types (or `None`), an iterable of words or of (word, type) pairs,
            a DataFrame, or the path of a file. Of two entries for one word, the later wins.
        force: By default an entry is evidence that the model weighs against the context. With `force=True`
            every occurrence is tagged, longest first, and the types may be any at all.
        encoding: That of the file. By default it is detected.

    >>> Lexicon({"人和药店": "ORG", "Ｔｉｍ Cook": "PER"})["Tim Cook"]
    'PER'
    """

    def __init__(self, entries: Entries = (), *, force: bool = False, encoding: str | None = None) -> None:
        self.force = force
        self.index = WordIndex(dict(map(_checked, _items(entries, encoding))))
        self.examples = {entity_type: word for word, entity_type in self.index.types.items()}  # one word per type
        if force and None in self.examples:
            raise ValueError(f"force=True needs a type for every entry, but {self.examples[None]!r} has none.")

    def __getitem__(self, word: str) -> str | None:
        return self.index.types[fold_width(word).strip()]

    def __iter__(self) -> Iterator[str]:
        return iter(self.index.types)

    def __len__(self) -> int:
        return len(self.index.types)

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self):,} entries{', forced' if self.force else ''}>"


def as_lexicon(entries: Entries) -> Lexicon:
    """Convert whatever may stand in for a `Lexicon`. A file is read once until it changes."""
    if isinstance(entries, Lexicon):
        return entries
    if isinstance(entries, str | PathLike):
        path = existing_file(entries).resolve()
        return _load(path, version_of(path))
    return Lexicon(entries, force=getattr(entries, "force", False))  # a checkpoint's code has a class of its own


@lru_cache(maxsize=8)
def _load(path: Path, version: object) -> Lexicon:
    return Lexicon(path)


def _items(entries: Entries, encoding: str | None) -> Iterable[object]:
    if isinstance(entries, str | PathLike | DataFrame):
        return read_lexicon(entries, encoding)
    if isinstance(entries, Mapping):
        return entries.items()
    if isinstance(entries, Iterable) and not isinstance(entries, bytes):
        return entries
    raise TypeError(
        f"A lexicon is a dict of words and types, a list of words, a path or a Lexicon, not {type(entries).__name__}."
    )


def _checked(entry: object) -> tuple[str, str | None]:
    match (entry, None) if isinstance(entry, str) else entry:
        case (str(word), str() | None as entity_type):
            folded = fold_width(word).strip()
            if not folded:
                raise ValueError(f"A lexicon's word cannot be blank, but one entry is {entry!r}.")
            return folded, (entity_type or "").strip() or None
    raise TypeError(f"A lexicon's entry is a word, or a word and its type, as strings; not {entry!r}.")
