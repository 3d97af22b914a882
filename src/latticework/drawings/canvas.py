"""What SVG drawings are made of. Every text passes through `escape`, so a user's text stays text."""

import html
import re
import unicodedata
from itertools import accumulate
from os import PathLike
from pathlib import Path
from zlib import crc32

INK, FAINT, ACCENT, PAPER = "#1f2937", "#4b5563", "#9a3412", "#ffffff"
TINTS = ("#bfdbfe", "#bbf7d0", "#fde68a", "#fbcfe8", "#ddd6fe", "#a5f3fc", "#fed7aa")
USUAL_LABELS = {"LOC": 0, "ORG": 1, "PER": 2}
FONT = "ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, 'Noto Sans CJK SC', monospace"
MARGIN = 14
HEAD = """\
<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Latticework</title>
"""
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Drawing(str):
    """SVG or HTML. A notebook shows it."""

    def _repr_html_(self) -> str:
        return str(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write an `.svg` file, or else a whole HTML page."""
        is_svg = Path(path).suffix.lower() == ".svg"
        if is_svg and not self.startswith("<svg"):
            raise ValueError(f"This drawing is HTML, and cannot be saved as {path}. Name an .html file.")
        Path(path).write_text(f"{'' if is_svg else HEAD}{self}\n", encoding="utf-8")


class Canvas:
    """An SVG that grows to hold what is put on it. Its font has a fixed pitch, so text can be measured."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.right = self.bottom = 0.0

    def text(self, x: float, y: float, text: str, size: int = 14, colour: str = INK) -> None:
        """Centre a text on a point."""
        place = f'x="{x:.1f}" y="{y + 0.35 * size:.1f}" font-size="{size}" text-anchor="middle"'
        self._add(f'<text {place} fill="{colour}">{escape(text)}</text>', x + width_of(text, size) / 2, y + size)

    def box(self, x: float, y: float, width: float, height: float, fill: str, outline: str = "none") -> None:
        """Centre a box on a point."""
        place = f'x="{x - width / 2:.1f}" y="{y - height / 2:.1f}" width="{width:.1f}" height="{height:.1f}"'
        self._add(f'<rect {place} rx="5" fill="{fill}" stroke="{outline}"/>', x + width / 2, y + height / 2)

    def tag(self, x: float, y: float, text: str, fill: str, size: int = 14, colour: str = INK) -> None:
        self.box(x, y, width_of(text, size) + 0.8 * size, 1.7 * size, fill)
        self.text(x, y, text, size, colour)

    def line(self, *points: tuple[float, float], colour: str = FAINT, arrow: bool = False) -> None:
        """An arrow is for a line that ends straight down."""
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        element = f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-linejoin="round"/>'
        if arrow:
            x, y = points[-1]
            barbs = [(x - 4, y - 7), (x + 4, y - 7)]
            corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in [(x, y), *barbs])
            element += f'<polygon points="{corners}" fill="{colour}"/>'
        self._add(element, max(x for x, _ in points), max(y for _, y in points))

    def finish(self, title: str, margin: int = MARGIN) -> Drawing:
        width, height = round(self.right) + 2 * margin, round(self.bottom) + 2 * margin
        return Drawing(
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{FONT}" style="max-width:100%;height:auto">'
            f'<title>{escape(title)}</title><rect width="100%" height="100%" rx="8" fill="{PAPER}"/>'
            f'<g transform="translate({margin} {margin})">{"".join(self.parts)}</g></svg>'
        )

    def _add(self, element: str, right: float, bottom: float) -> None:
        self.parts.append(element)
        self.right, self.bottom = max(self.right, right), max(self.bottom, bottom)


def escape(text: object) -> str:
    return html.escape(NOT_XML.sub("\ufffd", str(text)))


def width_of(text: str, size: int = 14) -> float:
    return size * sum(1 if unicodedata.east_asian_width(sign) in "WF" else 0.61 for sign in text)


def centres(widths: list[float], gap: float) -> list[float]:
    """Lay things side by side, and return the middle of each."""
    ends = accumulate(width + gap for width in widths)
    return [end - gap - width / 2 for end, width in zip(ends, widths, strict=True)]


def tiers(spans: list[tuple[int, int]]) -> list[int]:
    """Give each span, whose end is exclusive, a tier, so that the shorter lie nearer and none overlap."""
    heights: dict[int, int] = {}
    found = [0] * len(spans)
    for index in sorted(range(len(spans)), key=lambda index: spans[index][1] - spans[index][0]):
        found[index] = max((heights.get(place, 0) for place in range(*spans[index])), default=0)
        heights |= dict.fromkeys(range(*spans[index]), found[index] + 1)
    return found


def tint(label: str) -> str:
    return TINTS[USUAL_LABELS.get(label, 3 + crc32(ascii(label).encode()) % (len(TINTS) - 3))]
