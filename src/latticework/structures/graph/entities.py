"""How names are found in a text: word by word, whatever their case and number, but `IT` is not `it`."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from latticework.text.words import STOP_WORDS, split_name

HAS_ALIAS = re.compile(
    r"has (?:an? )?(?:exact )?(?:synonym|alias|abbreviation|acronym)s?|aka|(?:also )?(?:known as|called)"
)
IS_ALIAS = re.compile(
    r"(?:is |an? )*(?:(?:exact )?synonym|alias|abbreviation|abbreviate|acronym|same|stand|short|mean|meaning|equal"
    r"|equivalent|expand|expansion|full (?:name|form)|(?:other|another|nick) ?name)s?(?: (?:of|for|as|to))?"
)
UNSPACED = r"\u0e01-\u0e4e\u3041-\u30fa\u3400-\u9fff\uac00-\ud7a3"  # Thai, kana, Chinese, Korean: each sign is a word
TERM = re.compile(rf"[{UNSPACED}€£¥%§]|(?:[^\W_{UNSPACED}][\u0300-\u036f]*)+(?:\+\+|#(?!\w))?")


class Term(NamedTuple):
    key: str
    start: int
    end: int


def terms_of(text: str) -> list[Term]:
    return [Term(_key(match[0]), *match.span()) for match in TERM.finditer(text)]


def entity_key(name: str) -> str:
    """Return what identifies an entity. An acronym keeps its capitals if it stands alone, or begins as `IT` does."""
    keys = [_key(word) for word in TERM.findall(name)]
    return " ".join([opening(keys[0]), *map(fold, keys[1:])] if len(keys) > 1 else keys)


def opening(key: str) -> str:
    return key if key.lower() in STOP_WORDS else fold(key)


@lru_cache(maxsize=1024)
def alias_end(relation: str) -> int | None:
    """If a relation says that two names mean the same, return which end is the alias: 0 the head, 1 the tail."""
    words = " ".join(split_name(relation))
    return 0 if IS_ALIAS.fullmatch(words) else 1 if HAS_ALIAS.fullmatch(words) else None


@lru_cache(maxsize=1 << 16)
def fold(key: str) -> str:
    """Read an acronym as an ordinary word."""
    return key if key.islower() else _key(key.lower())


@lru_cache(maxsize=1 << 16)
def _key(word: str) -> str:
    word = unicodedata.normalize("NFKC", word)
    if word.isupper() or (len(word) > 2 and word.removesuffix("s").isupper()):
        return word.removesuffix("s")
    word = word.casefold()
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "shes", "tches")) else word[:-1]
