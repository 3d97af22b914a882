"""Settles which of several overlapping spans stand."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int  # exclusive
    label: str
    score: float


def longest_first(spans: Iterable[Span], length: int) -> list[Span]:
    """Keep the longest spans that do not overlap, the leftmost of equals, in reading order."""
    taken = bytearray(length)
    kept = []
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if not any(taken[span.start : span.end]):
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept)


def covering(spans: Iterable[Span]) -> list[Span]:
    """Return disjoint spans, in reading order, that cover all that these do: each keeps what no earlier one has."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        covered_up_to = kept[-1].end if kept else 0
        if span.end > covered_up_to:
            kept.append(span._replace(start=max(span.start, covered_up_to)))
    return kept


def masked(text: str, spans: Iterable[Span]) -> str:
    """Replace each of the ordered, disjoint `spans` by its label in brackets."""
    parts, position = [], 0
    for span in spans:
        parts += [text[position : span.start], f"[{span.label}]"]
        position = span.end
    return "".join(parts) + text[position:]


def overlapping(spans: Sequence[Span], start: int, end: int) -> Sequence[Span]:
    """Return those of the ordered, disjoint `spans` that reach into `start:end`."""
    return spans[bisect_right(spans, start, key=attrgetter("end")) : bisect_left(spans, end, key=attrgetter("start"))]


def stitch(spans: list[Span], following: Sequence[Span], overlap_start: int, overlap_end: int) -> None:
    """Extend `spans` by those of the next window, which shares the text `overlap_start:overlap_end` with the last.

    Each window is trusted up to a seam. The seam lies as near to the middle of the overlap as it can without cutting
    a span of either window, so no entity is halved, doubled or left by each window to the other.
    """
    if overlap_start >= overlap_end:
        spans += following
        return

    def badness(seam: int) -> tuple[bool, bool, int]:
        cuts_earlier, cuts_following = bool(overlapping(spans, seam, seam)), bool(overlapping(following, seam, seam))
        return cuts_earlier, cuts_following, abs(2 * seam - overlap_start - overlap_end)

    seam = min(range(overlap_start, overlap_end + 1), key=badness)
    while spans and spans[-1].end > seam:
        spans.pop()
    spans += [span for span in following if span.start >= seam]
