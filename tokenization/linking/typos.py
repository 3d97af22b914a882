"""Reads a misspelt word as the name, cell or word of a query that it is one slip away from."""

from collections.abc import Container, Iterator, Sequence
from string import ascii_lowercase

from latticework.structures.database.database import Database
from latticework.text.period_patterns import MONTHS
from latticework.text.words import STOP_WORDS, Word, stem

MIN_LENGTH = 4
MAX_LENGTH = 24
_QUERY_WORDS = """
    total average number count percentage percent highest lowest most least each between before after since last next
    this year month week quarter days hours minutes today yesterday different distinct without never running rank list
    maximum minimum more less than over under oldest newest latest earliest many much which what show ratio share amount
"""
QUERY_WORDS = {*_QUERY_WORDS.split(), *(month for month in MONTHS if len(month) > 4)}


def corrections(words: Sequence[Word], database: Database, english: Container[str]) -> dict[int, str]:
    """Return the spelling of each typo, by its place. A word that exists is none: Austria is not Australia."""
    found = {}
    for index, word in enumerate(words):
        text = word.text.lower()
        is_checked = (
            MIN_LENGTH <= len(text) <= MAX_LENGTH and text.isascii() and text.isalpha() and word.shape != "quoted"
        )
        is_known = any(form in english for form in _uninflected(text)) or _is_in(database, stem(text))
        if is_checked and not is_known and not word.text.isupper() and (spelling := _nearest(text, database, english)):
            found[index] = spelling.capitalize() if word.text.istitle() else spelling
    return found


def _nearest(text: str, database: Database, english: Container[str]) -> str | None:
    slips = [slip for slip in _slips(text) if slip in QUERY_WORDS or _is_in(database, _stem(slip))]
    slips = [slip for slip in slips if len(slip) >= MIN_LENGTH and (slip in QUERY_WORDS or slip not in STOP_WORDS)]
    words = [slip for slip in slips if any(form in english for form in _uninflected(slip))] or slips
    return words[0] if len(set(map(stem, words))) == 1 else None


def _is_in(database: Database, root: str) -> bool:
    indexes = database.names.parts, database.names.synonyms, database.cells.holding, database.cells.mentioning
    return any(root in index for index in indexes) or root in database.categories.meant


def _uninflected(text: str) -> Iterator[str]:
    yield text
    yield from (text.removesuffix(ending) for ending in ("s", "ed", "ing") if text.endswith(ending))


def _slips(text: str) -> Iterator[str]:
    """Yield what a word would be had a letter, after the first, not been dropped, swapped, added or changed."""
    for cut in range(1, len(text) + 1):
        before, after = text[:cut], text[cut:]
        yield from (before + letter + after for letter in ascii_lowercase)
        if after:
            yield before + after[1:2] + after[0] + after[2:]
            yield before + after[1:]
        if after and len(text) > MIN_LENGTH + 1:
            yield from (before + letter + after[1:] for letter in ascii_lowercase)


_stem = stem.__wrapped__  # hundreds of misspellings would only crowd real words out of the cache
