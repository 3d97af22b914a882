"""Checks of a call's keywords, whose errors name the keyword."""

import math
from collections.abc import Iterable
from numbers import Integral, Real


def checked_integer(keyword: str, value: object, low: int, high: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise ValueError(f"{keyword} must be an integer {_range(low, high)}, not {value!r}.")
    return int(value)


def checked_number(keyword: str, value: object, low: float, high: float = math.inf) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        raise ValueError(f"{keyword} must be a number {_range(low, high)}, not {value!r}.")
    return float(value)


def checked_flag(keyword: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{keyword} must be True or False, not {value!r}.")
    return value


def checked_texts(keyword: str, value: object, most: int) -> list[str]:
    """Take one string or several. Each is kept once, with single spaces."""
    texts = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{keyword} must be a list of strings.")
    distinct = list(dict.fromkeys(" ".join(str(text).split()) for text in texts))
    if "" in distinct or len(distinct) > most:
        raise ValueError(f"{keyword} may have up to {most:,} entries, and none may be blank.")
    return distinct


def _range(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"
