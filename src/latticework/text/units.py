"""The units of measure that a column's name states, and those that a question asks for."""

from collections.abc import Sequence
from typing import NamedTuple

from latticework.text.words import Word, split_name


class Unit(NamedTuple):
    dimension: str
    name: str


CENTS, WHOLE_UNITS = Unit("money", "cents"), Unit("money", "whole units")
SPELLINGS = {
    Unit("time", "milliseconds"): "milliseconds ms millis",
    Unit("time", "seconds"): "seconds secs sec",
    Unit("time", "minutes"): "minutes mins",
    Unit("time", "hours"): "hours hrs",
    Unit("time", "days"): "days",
    Unit("time", "weeks"): "weeks",
    Unit("time", "years"): "years yrs",
    Unit("mass", "grams"): "grams",
    Unit("mass", "kilograms"): "kilograms kilos kg kgs",
    Unit("mass", "tonnes"): "tonnes tons",
    Unit("length", "centimetres"): "centimetres centimeters cm",
    Unit("length", "metres"): "metres meters",
    Unit("length", "kilometres"): "kilometres kilometers km",
    Unit("length", "miles"): "miles",
    Unit("data", "bytes"): "bytes",
    Unit("data", "kilobytes"): "kilobytes kb",
    Unit("data", "megabytes"): "megabytes mb",
    Unit("data", "gigabytes"): "gigabytes gb",
    CENTS: "cents pence",
    WHOLE_UNITS: "dollars euros pounds",
}
UNITS_BY_WORD = {word: unit for unit, words in SPELLINGS.items() for word in words.split()}
ASKING_WORDS = ("in", "into", "many")  # as in "how many hours"


def unit_of_name(name: str) -> Unit | None:
    """Return the unit that ends a name, as in `weight_kg`, unless it is that of a rate."""
    words = split_name(name)
    return UNITS_BY_WORD.get(words[-1]) if words and "per" not in words else None


def asked_units(words: Sequence[Word]) -> set[Unit]:
    """A word before a number asks for no unit: "in weeks 1 to 4"."""
    texts = [word.text.lower() for word in words]
    triples = zip(texts, texts[1:], [*texts[2:], ""], strict=False)
    asked = [text for before, text, after in triples if before in ASKING_WORDS and not after.isdigit()]
    return {UNITS_BY_WORD[text] for text in asked if text in UNITS_BY_WORD}
