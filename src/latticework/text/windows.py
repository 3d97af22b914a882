"""Cuts a document into pieces short enough for attention."""

import re
from collections.abc import Iterator

WINDOW = 160
OVERLAP = 64  # an entity up to this long lies whole in some window

# A line break ends a sentence. So do 。！？, with any closing quotes, but not the ! of a name such as Yahoo!.
SENTENCE_END = re.compile(r"""[\n\r\u2028\u2029]|(?:。|(?<![A-Za-zＡ-Ｚａ-ｚ])[!?！？])[。!?！？”’」』）)]*""")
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


def windows(text: str) -> Iterator[tuple[int, int]]:
    """Yield each sentence whole or, if it is longer than `WINDOW`, in pieces that overlap by `OVERLAP`."""
    for start, end in sentences(text):
        while end - start > WINDOW:
            yield start, start + WINDOW
            start += WINDOW - OVERLAP
        yield start, end
