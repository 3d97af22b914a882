"""What becomes of a bad record in a user's file: an error that names its place or, if asked, a count."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

logger = logging.getLogger(__name__)

SHOWN = 10  # of the skipped records
PASSWORD = re.compile(r"(\w:/{1,2}[^\s:/@]*:)\S*(?=@)|((?:password|pwd) *= *)(?:'[^']*'|\S+)", re.IGNORECASE)

_SKIPPED: ContextVar[list[str] | None] = ContextVar("skipped", default=None)


@contextmanager
def skip_bad_records() -> Iterator[list[str]]:
    """Within this block, readers leave a bad record out. Yields a list of what was wrong with each, and logs it."""
    skipped: list[str] = []
    token = _SKIPPED.set(skipped)
    try:
        yield skipped
    finally:
        _SKIPPED.reset(token)
        if skipped:
            shown = [*skipped[:SHOWN], *["..."] * (len(skipped) > SHOWN)]
            logger.warning("Bad records skipped: %d\n  %s", len(skipped), "\n  ".join(shown))


def is_skipping() -> bool:
    return _SKIPPED.get() is not None


def reject(source: object, place: int | str, cause: object) -> None:
    """Report a bad record at a line, or at a place such as "row 3". If this returns, the caller goes on without it."""
    name = "The DataFrame" if hasattr(source, "columns") else source
    message = f"{name}, {f'line {place}' if isinstance(place, int) else place}: {cause}"
    if (skipped := _SKIPPED.get()) is None:
        raise ValueError(message)
    skipped.append(message)


@contextmanager
def checking(source: object, place: int | str) -> Iterator[None]:
    """Reject the record that this block reads, if it raises a `ValueError`."""
    try:
        yield
    except ValueError as error:
        reject(source, place, error)


def require(module: str) -> Any:
    """Import a library that a checkpoint's code must load without."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"This input needs {module}: pip install {module.partition('.')[0]}") from error


def without_password(text: object) -> str:
    """Mask the password of a connection string that was given where a file belongs."""
    return PASSWORD.sub(r"\1\2***", str(text))
