"""Folds the variants of a character into one, always one for one, so that offsets never move."""

import re
import unicodedata

LATIN_RUN = re.compile("[0-\u024f]{2,}")
NAME_DOTS = "•‧・･∙"  # all stand for the · between the parts of a foreign name


class _Folds(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        normal = unicodedata.normalize("NFKC", character)
        if unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cc", "Cf", "Cs"):
            folded = " "
        elif character in NAME_DOTS:
            folded = "·"
        else:
            folded = normal if len(normal) == 1 else character
        self[code] = folded
        return folded


_FOLDS = _Folds()


def fold_width(text: str) -> str:
    """Make full-width letters, digits and signs narrow, and everything invisible a space."""
    return text.translate(_FOLDS)


def fold_case(text: str) -> str:
    """Make all letters small. İ is the one letter whose small form is two, and a final Σ is like any other."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def splits_word(text: str, position: int) -> bool:
    """Tell whether a cut before `position` of a folded text would fall inside a Latin word or a number."""
    if not 0 < position < len(text):
        return False
    pair = text[position - 1 : position + 1]
    return max(pair) < "\u0250" and (pair.isalpha() or pair.isdigit())  # the Latin blocks end at U+024F


def inner_gaps(text: str) -> list[int]:
    """Return all positions at which `splits_word` holds."""
    return [gap for run in LATIN_RUN.finditer(text) for gap in range(*run.span()) if splits_word(text, gap)]
