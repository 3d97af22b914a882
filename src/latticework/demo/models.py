"""Loads each model once, when it is first asked. A load that fails is tried again at the next request."""

from functools import cache
from threading import Lock
from typing import Any

from latticework.registry import FAMILY

_LOADING = Lock()


def pipeline_of(task: str) -> Any:
    with _LOADING:
        return _load(task)


@cache
def _load(task: str) -> Any:
    return FAMILY[task].load()
