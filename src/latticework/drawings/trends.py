"""Charts the rows of a query, if they are measures over time."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from latticework.drawings.canvas import FAINT, Drawing
from latticework.drawings.markup import BLUE, RULE, element, figure, hint

PERIOD = re.compile(r"(?P<year>[12]\d{3})(?:-Q(?P<quarter>[1-4])|-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?")
YEAR_NAME = re.compile("year|%Y", re.IGNORECASE)
MIN_POINTS, MAX_DOTS, MAX_CHARTS = 3, 120, 3
HEIGHT, TOP, BOTTOM = 190, 22, 166  # in pixels. Widths are in percent, so that labels keep their size on a phone
LEFT, RIGHT = 1, 99


class Point(NamedTuple):
    day: int
    period: str
    value: float


def trends(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[Drawing]:
    """Return a chart for each measure, if the first column has distinct periods and all others have numbers."""
    dated = [row for row in rows if row[0] is not None]
    days = [_first_day(str(row[0]), may_be_year=bool(YEAR_NAME.search(columns[0]))) for row in dated]
    are_measures = all(isinstance(cell, int | float | None) for row in dated for cell in row[1:])
    if None in days or len(set(days)) < len(days) or not are_measures:
        return []
    charts = []
    for column, name in enumerate(columns[1 : 1 + MAX_CHARTS], start=1):
        known = [(day, row) for day, row in zip(days, dated, strict=True) if day and row[column] is not None]
        if len(known) >= MIN_POINTS:
            charts.append(_chart(name, sorted(Point(day, str(row[0]), row[column]) for day, row in known)))
    return charts


def _first_day(period: str, may_be_year: bool) -> int | None:
    """Four digits alone are as often an id or an amount, so they count only in a column that is named for years."""
    match = PERIOD.fullmatch(period)
    if not match or (period.isdigit() and not may_be_year):
        return None
    month = 3 * int(match["quarter"]) - 2 if match["quarter"] else int(match["month"] or 1)
    try:
        return date(int(match["year"]), month, int(match["day"] or 1)).toordinal()
    except ValueError:
        return None


def _chart(name: str, points: list[Point]) -> Drawing:
    """Time is to scale, and the range of values includes zero."""
    first, last = points[0], points[-1]
    low = min(0, *(point.value for point in points))
    high = max(0, *(point.value for point in points))

    def x_of(point: Point) -> float:
        return round(LEFT + (RIGHT - LEFT) * (point.day - first.day) / (last.day - first.day), 2)

    def y_of(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low or 1), 1)

    parts = []
    for level in dict.fromkeys([low, high]):
        parts.append(element("line", x1=0, x2="100%", y1=y_of(level), y2=y_of(level), stroke=RULE))
        parts.append(element("text", figure(level), x=0, y=y_of(level) - 6))
    parts.append(element("text", first.period, x=0, y=HEIGHT - 4))
    parts.append(element("text", last.period, x="100%", y=HEIGHT - 4, text_anchor="end"))

    path = " ".join(f"{x_of(point)},{y_of(point.value)}" for point in points)
    line = element(
        "polyline", points=path, fill="none", stroke=BLUE, stroke_width=2, vector_effect="non-scaling-stroke"
    )
    parts.append(element("svg", line, viewBox=f"0 0 100 {HEIGHT}", preserveAspectRatio="none"))
    for point in points if len(points) <= MAX_DOTS else ():
        label = element("title", f"{point.period}: {figure(point.value)}")
        parts.append(element("circle", label, cx=f"{x_of(point)}%", cy=y_of(point.value), r=3.5, fill=BLUE))

    title = f"{name}, from {first.period} to {last.period}"
    chart = element("svg", *parts, role="img", aria_label=title, width="100%", height=HEIGHT, font_size=13, fill=FAINT)
    return element("div", hint(title), chart)
