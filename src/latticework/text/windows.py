"""Cuts a document into pieces short enough for attention."""

import re
from collections.abc import Iterator

WINDOW = 160
OVERLAP = 64  # an entity up to this long lies whole in some window
LEAST_CLAUSE = 16  # characters

# A line break ends a sentence. So do 。！？, with any closing quotes, but not the ! of a name such as Yahoo!.
SENTENCE_END = re.compile(r"""[\n\r\u2028\u2029]|(?:。|(?<![A-Za-zＡ-Ｚａ-ｚ])[!?！？])[。!?！？”’」』）)]*""")
CLAUSE_END = re.compile(r"《[^《》]*》|(?P<comma>[，；])(?!\d)")  # not in a title, nor in a number
TRIMMED = re.compile(r"\S(?:.*\S)?", re.DOTALL)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each sentence, without the white space around it."""
    start = 0
    while start < len(text):
        stop = SENTENCE_END.search(text, start)
        end = stop.end() if stop else len(text)
        if sentence := TRIMMED.search(text, start, end):
            yield sentence.span()
        start = end


def has_clause_end(text: str) -> bool:
    return any(stop["comma"] for stop in CLAUSE_END.finditer(text))


def clauses(text: str) -> Iterator[tuple[int, int]]:
    """Cut the sentences after their commas, but into no piece under `LEAST_CLAUSE`."""
    for start, end in sentences(text):
        for stop in CLAUSE_END.finditer(text, start, end):
            if stop["comma"] and min(stop.end() - start, end - stop.end()) >= LEAST_CLAUSE:
                yield start, stop.end()
                start = stop.end()
        yield start, end


def windows(text: str, by_clause: bool = False) -> Iterator[tuple[int, int]]:
    """Yield each sentence or clause whole or, if it is longer than `WINDOW`, in pieces that overlap by `OVERLAP`."""
    for start, end in clauses(text) if by_clause else sentences(text):
        while end - start > WINDOW:
            yield start, start + WINDOW
            start += WINDOW - OVERLAP
        yield start, end
