"""English words: those of a question, of an identifier and of a cell, and the stems by which they are compared."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

WORD = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?:[^\W\d_][\u0300-\u036f]*)+|\S")
QUOTED = re.compile(r"""(?<!\w)(?:"[^"]+"|'.+?'|“[^”]+”|‘.+?’)(?!\w)""")
CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
MAX_WORDS = 120  # and signs, in a question
IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman", "sold": "sale", "paid": "pay"}
_STOP_WORDS = """
    a about all also an and any are as at be been being both but by can could did do does each either every for from
    give had has have he her his how i if in into is it its many me much my no not of on or our please s she show so
    some such t tell than that the their them then there these they this those to us was we were what when where which
    who whom whose will with without would you
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


class Word(NamedTuple):
    text: str
    start: int
    end: int
    shape: str


def without_surrogates(text: str) -> str:
    """Replace halves of surrogate pairs, which neither a tokenizer nor a database takes for text."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def split_question(question: str) -> list[Word]:
    """Split into runs of letters, numbers and single signs."""
    quotes = [match.span() for match in QUOTED.finditer(question)]
    words: list[Word] = []
    for match in WORD.finditer(question):
        text, (start, end) = match[0], match.span()
        if text[0].isdecimal():
            shape = "number"
        elif any(first < start and end < last for first, last in quotes):
            shape = "quoted"
        elif text[0].isupper() and words and words[-1].text not in ".?!" and text != "I":
            shape = "capitalised"
        else:
            shape = "lower case"
        words.append(Word(text, start, end, shape))
    return words


def split_name(identifier: str) -> list[str]:
    """Split `camelCase`, `snake_case` and the like into lower-case words."""
    words = WORD.findall(CASE_CHANGE.sub(" ", identifier))
    return [word.lower() for word in words if word[0].isalnum()] or [identifier]


def stems(text: str) -> list[str]:
    """Return the stems of a text's words and numbers, without its signs."""
    return [stem(word) for word in WORD.findall(text) if word[0].isalnum()]


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """Strip a word of its case, accents and inflection. The result serves for comparing, and need be no word."""
    word = "".join(sign for sign in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(sign))
    word = IRREGULAR.get(word, word)
    if not word.isalpha():
        return word.replace(",", "")
    if word.endswith("s") and not word.endswith(("ss", "us")) and (len(word) > 3 or word == "ids"):
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) >= len(ending) + 3:
            word = word.removesuffix(ending)
            break
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word.endswith("y") else word
