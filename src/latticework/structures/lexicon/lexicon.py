"""The structure that FLAT takes as an input: a user's words and patterns, with their types, ids and modes."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from latticework.io.files import existing_file, version_of
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.lexicon.entries import BLOCK, FORCE, HINT, Entry, parse, to_record
from latticework.structures.lexicon.files import read_lexicon
from latticework.text.characters import fold_case, fold_width
from latticework.text.word_index import WordIndex

logger = logging.getLogger(__name__)

NOT_ASCII = re.compile(r"\\?(?P<character>[^\0-\x7f])")

Details = str | Mapping[str, Any] | None
Entries = Mapping[str, Details] | Iterable[str | tuple[str, Details] | Mapping[str, Any]] | TableSource
Senses = tuple[Entry, ...]  # the entries that share a name, one for each id; the last decides its type and its mode
Matches = dict[tuple[int, int], Senses]  # by start and exclusive end


class Lexicon(Mapping[str, str | None]):
    """Words for the model to take into account, as a mapping to their types. Its size adds nothing to a call.

    Args:
        entries: A dict from words to entity types, to `None`, or to dicts with any of `type`, `id`, `aliases`, `mode`
            and `ignore_case`. Or an iterable of words, of such pairs or of such dicts with a `word`; a DataFrame; or
            the path of a file. Of two entries for one word and one id, the later wins, with a warning.
        force: Sets the mode of entries that have none. A "hint" is evidence that the model weighs against the context;
            under "force" every occurrence is tagged, longest first; under "block" none is.
        ignore_case: Whether words and patterns match in any case.
        patterns: Regular expressions with their types or dicts. Their mode is "force" unless they name another.
        encoding: That of the file. By default it is detected.

    >>> Lexicon({"人和药店": {"type": "ORG", "id": 7, "aliases": ["人和"]}, "Ｔｉｍ Cook": "PER"})["Tim Cook"]
    'PER'
    """

    def __init__(
        self,
        entries: Entries = (),
        *,
        force: bool = False,
        ignore_case: bool = False,
        patterns: Mapping[str, Details] | None = None,
        encoding: str | None = None,
    ) -> None:
        self.force = force
        self.examples: dict[Entry, str] = {}  # a word for each combination of type and mode
        self._words: dict[str, Senses] = {}
        self._caseless_words: dict[str, Senses] = {}
        self._patterns: list[tuple[re.Pattern[str], Entry]] = []

        default = Entry(mode=FORCE if force else HINT, ignore_case=ignore_case)
        replaced = []
        for item in chain(_items(entries, encoding), _pattern_records(patterns)):
            forms, entry, is_pattern = parse(item, default)
            if entry.mode == FORCE and entry.type is None:
                raise ValueError(f"An entry that is forced needs a type, but {forms[0]!r} has none.")
            self.examples[Entry(entry.type, mode=entry.mode)] = forms[0]
            if is_pattern:
                self._patterns.append((_compiled(forms[0], entry), entry))
            else:
                replaced += [word for word in forms if self._add(word, entry)]
        if replaced:
            message = "The lexicon lists %d words again with another type or mode, such as %r. The later entry counts."
            logger.warning(message, len(replaced), replaced[0])
        self._index = WordIndex(self._words)
        self._caseless_index = WordIndex(self._caseless_words)

    @property
    def types(self) -> set[str]:
        """The types that this lexicon may give to an entity."""
        return {entry.type for entry in self.examples if entry.type and entry.mode != BLOCK}

    def find(self, folded: str) -> Matches:
        """Return all occurrences in a text whose widths are folded, overlapping ones included."""
        matches: Matches = {}
        for pattern, entry in self._patterns:
            matches |= {match.span(): (entry,) for match in pattern.finditer(folded) if match.group().strip()}
        if self._caseless_words:
            matches |= {(start, end): senses for start, end, senses in self._caseless_index.find(fold_case(folded))}
        return matches | {(start, end): senses for start, end, senses in self._index.find(folded)}

    def records(self) -> list[dict[str, Any]]:
        """List all entries as plain values, from which an equal lexicon can be built."""
        words = chain(self._words.items(), self._caseless_words.items())
        records = [to_record(word, entry) for word, senses in words for entry in senses]
        return records + [to_record(pattern.pattern, entry, is_pattern=True) for pattern, entry in self._patterns]

    def __getitem__(self, word: str) -> str | None:
        folded = fold_width(word).strip()
        senses = self._words.get(folded) or self._caseless_words[fold_case(folded)]
        return senses[-1].type

    def __iter__(self) -> Iterator[str]:
        return iter(self._words | self._caseless_words)

    def __len__(self) -> int:
        return len(self._words) + sum(word not in self._words for word in self._caseless_words)

    def __bool__(self) -> bool:
        return bool(self.examples)

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self) + len(self._patterns):,} entries{', forced' if self.force else ''}>"

    def _add(self, word: str, entry: Entry) -> bool:
        """List an entry under a word, and tell whether it replaces another."""
        folded = fold_width(word).strip()
        if not folded:
            raise ValueError(f"A lexicon's word cannot be blank, but one is {word!r}.")
        words, key = (self._caseless_words, fold_case(folded)) if entry.ignore_case else (self._words, folded)
        earlier = words.get(key, ())
        others = tuple(sense for sense in earlier if sense.id != entry.id)
        words[key] = (*others, entry)
        return len(others) < len(earlier) and entry not in earlier


def as_lexicon(entries: Entries) -> Lexicon:
    """Convert whatever may stand in for a `Lexicon`. A file is read once until it changes."""
    if isinstance(entries, Lexicon):
        return entries
    if isinstance(entries, str | PathLike):
        path = existing_file(entries).resolve()
        return _load(path, version_of(path))
    if isinstance(entries, Mapping) and hasattr(entries, "records"):  # a checkpoint's code has a class of its own
        return Lexicon(entries.records())
    return Lexicon(entries, force=getattr(entries, "force", False))  # which in format 1 knows only this setting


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


def _pattern_records(patterns: Mapping[str, Details] | None) -> Iterator[dict[str, Any]]:
    if not isinstance(patterns, Mapping | None):
        raise TypeError(f"patterns is a dict of regular expressions and their types, not {type(patterns).__name__}.")
    for pattern, details in (patterns or {}).items():
        yield {**details, "pattern": pattern} if isinstance(details, Mapping) else {"pattern": pattern, "type": details}


def _compiled(pattern: str, entry: Entry) -> re.Pattern[str]:
    """Compile a pattern for folded text, in which a full-width sign such as （ has become one that means something."""

    def narrowed(match: re.Match[str]) -> str:
        folded = fold_width(match["character"])
        return match.group() if folded == match["character"] else re.escape(folded)

    try:
        return re.compile(NOT_ASCII.sub(narrowed, pattern), re.IGNORECASE if entry.ignore_case else re.NOFLAG)
    except re.error as error:
        raise ValueError(f"The pattern {pattern!r} is no regular expression: {error}.") from error
