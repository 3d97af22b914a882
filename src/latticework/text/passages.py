"""Cuts a long passage into windows of a few sentences."""

import re
from itertools import pairwise

LONGEST_SENTENCE = 400  # characters; the rest of a longer one is the next sentence
CLOSING = r"""["'”’)\]」』）]*"""
# A full stop ends a sentence unless a small letter follows it, or an initial or a title comes before.
BREAK = re.compile(
    rf"(?<!\b[A-Z])(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)[.!?]{CLOSING}(?=\s+[^\sa-z])|[。！？।؟]{CLOSING}"
    r"|\n(?=[ \t\r]*(?:\n|[-*•#|]|\d+[.)] ))"
)
PIECE = re.compile(rf"\S(?:.{{0,{LONGEST_SENTENCE}}}(?<=\S)(?!\S)|\S{{0,{LONGEST_SENTENCE}}})", re.DOTALL)

Span = tuple[int, int]


def sentence_spans(text: str) -> list[Span]:
    """Return the sentences without the white space around them. A paragraph or a list's item ends one too."""
    cuts = [0, *(match.end() for match in BREAK.finditer(text)), len(text)]
    return [piece.span() for start, end in pairwise(cuts) for piece in PIECE.finditer(text, start, end)]


def sentence_windows(text: str, size: int) -> list[Span]:
    """Return runs of `size` sentences. Each begins with the last sentence of the one before, unless that is all."""
    sentences = sentence_spans(text)
    if not sentences:
        return [(0, len(text))]
    last = max(0, len(sentences) - size)
    firsts = [*range(0, last, max(1, size - 1)), last]
    return [(sentences[first][0], sentences[min(first + size, len(sentences)) - 1][1]) for first in firsts]
