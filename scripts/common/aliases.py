"""Invents aliases, and puts them in place of a text's own words."""

import random
import re
import string

from latticework.text.words import STOP_WORDS

PLAIN_WORD = re.compile(r"(?<![\w'])[A-Za-z]{3,}(?![\w'])")


def invent(draw: random.Random) -> str:
    """Return an acronym, a product code or a made-up word."""
    capitals = "".join(draw.choices(string.ascii_uppercase, k=draw.randint(3, 5)))
    word = "".join(draw.choice("bdfgklmnprstvz") + draw.choice("aeiou") for _ in range(3)) + draw.choice("xnkl")
    return draw.choice([capitals, capitals, f"{capitals[:2]}-{draw.randint(10, 999)}", word, word.capitalize()])


def content_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(PLAIN_WORD.findall(text.lower())) if word not in STOP_WORDS]


def substitute(text: str, name: str, alias: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", lambda _: alias, text, flags=re.IGNORECASE)
