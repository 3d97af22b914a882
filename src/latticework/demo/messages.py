"""Puts the library's errors and warnings on the page, without the server's folders or advice about Python."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from tempfile import gettempdir
from threading import get_ident
from typing import ParamSpec

from gradio.utils import get_upload_folder

from latticework.drawings.canvas import Drawing
from latticework.drawings.markup import card, element
from latticework.io.files import NAME_IT

P = ParamSpec("P")

MISTAKES = (ValueError, TypeError, OSError, ImportError, RecursionError)
ADVICE = {
    r"Say which with decimal=.*": "Choose the “Decimal mark”.",
    r"Say whether the day comes first with .*? --month-first\.": "Choose the “Order in dates”.",
    re.escape(NAME_IT): "Choose the “Encoding”.",
    r": the best one scores below min_score=[\d.]*\d": "",
    "Raw text needs spaCy and its model": "To rewrite, the machine that serves this page needs spaCy and its model",
    r" Load latticework\.checkpoint.*": "",
    r"definitions must be a dict, or .*": "Definitions are YAML or JSON, with sections such as values and metrics.",
}
LISTED = 8  # names in one note


def reworded(message: object) -> str:
    text = str(message)
    for folder in (get_upload_folder(), gettempdir()):
        for spelling in (str(Path(folder).resolve()), folder):
            text = re.sub(rf"{re.escape(spelling)}[/\\]\w+[/\\]", "", text)
    for advice, replacement in ADVICE.items():
        text = re.sub(advice, replacement, text)
    return text


def alert(error: object) -> Drawing:
    return element("p.note.bad", reworded(error), role="alert")


def notes(warnings: Iterable[str]) -> list[Drawing]:
    return [element("p.note.doubtful", reworded(warning), role="note") for warning in dict.fromkeys(warnings)]


def listed(names: Sequence[str]) -> str:
    rest = len(names) - LISTED
    return ", ".join(names[:LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def showing_mistakes(view: Callable[P, Drawing]) -> Callable[P, Drawing]:
    @wraps(view)
    def shown(*args: P.args, **kwargs: P.kwargs) -> Drawing:
        try:
            return view(*args, **kwargs)
        except MISTAKES as error:
            return card(alert(error))

    return shown


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Collect what the library logs in this thread. Other threads serve other visitors."""
    handler, logger = _Collector(), logging.getLogger("latticework")
    logger.addHandler(handler)
    try:
        yield handler.warnings
    finally:
        logger.removeHandler(handler)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = get_ident()
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.warnings.append(record.getMessage())
