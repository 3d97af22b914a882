"""The rows that a query returns, as plain JSON values."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple, Self


class Rows(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool

    @classmethod
    def fetch(cls, columns: Iterable[str], cursor: Iterable[Sequence[Any]], max_rows: int) -> Self:
        rows = [list(map(_plain, row)) for _, row in zip(range(max_rows + 1), cursor, strict=False)]
        return cls(list(columns), rows[:max_rows], len(rows) > max_rows)


def timed_out(seconds: float) -> TimeoutError:
    return TimeoutError(f"The query was stopped after {seconds:g} seconds.")


def _plain(value: object) -> Any:
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            is_whole = isinstance(value, Decimal) and value.is_finite() and value == value.to_integral()
            return int(value) if is_whole else float(value) if math.isfinite(value) else str(value)
        case bytes() | memoryview():
            return value.hex()
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return list(map(_plain, value))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return str(value)
