"""Draws a `tree-generation` result."""

from collections.abc import Mapping, Sequence
from typing import Any

from latticework.drawings.canvas import FAINT, PAPER, TINTS, Canvas, Drawing, centres, tiers, width_of

ROW, TIER = 32, 24  # heights


def draw_tree(results: Mapping[str, Any] | Sequence[Mapping[str, Any]], levels: bool = True) -> Drawing:
    """Draw one sentence or several: the `levels` in which each grew, and under them its dependency arcs."""
    sentences, canvas = [results] if isinstance(results, Mapping) else results, Canvas()
    for result in sentences:
        tree = result["tree"]
        widths = [max(width_of(word["form"]), width_of(f"[{word['deprel']}]", 12)) + 16 for word in tree]
        places = centres(widths, gap=8)
        if levels:
            _levels(canvas, result["levels"], places, top=canvas.bottom + 24 * bool(canvas.bottom))
        _arcs(canvas, tree, places, top=canvas.bottom + 16 * bool(canvas.bottom))
    return canvas.finish(" ".join(result["generated_text"] for result in sentences))


def _levels(canvas: Canvas, rows: Sequence[Sequence[str]], places: list[float], top: float) -> None:
    """Put each item over the word that it becomes. The items of a row are the finished words of the next."""
    forms, columns = rows[-1], [list(range(len(places)))]
    for row in reversed(rows[1:]):
        columns.insert(0, [column for column, item in zip(columns[0], row, strict=False) if item == forms[column]])
    finished: set[int] = set()
    for depth, (row, indices) in enumerate(zip(rows, columns, strict=True)):
        for item, index in zip(row, indices, strict=False):
            x, y = places[index], top + 12 + ROW * depth
            if item != forms[index]:
                canvas.tag(x, y, item, TINTS[2], size=12)
            elif index in finished:
                canvas.text(x, y, item, colour=FAINT)
            else:
                canvas.tag(x, y, item, TINTS[1])
                finished.add(index)


def _arcs(canvas: Canvas, tree: Sequence[Mapping[str, Any]], places: list[float], top: float) -> None:
    arcs = [(word["head"] - 1, word["id"] - 1, word["deprel"]) for word in tree if word["head"]]
    heights = tiers([(min(arc[:2]), max(arc[:2])) for arc in arcs])
    base = top + TIER * (max(heights, default=0) + 2)
    labels = []
    for (head, word, label), height in zip(arcs, heights, strict=True):
        start, end = places[head] + (1 if word > head else -1) * max(12 - 2 * height, 4), places[word]
        level = base - TIER * (height + 1)
        canvas.line((start, base), (start, level), (end, level), (end, base), arrow=True)
        labels.append(((start + end) / 2, level, label))
    for word, x in zip(tree, places, strict=True):
        if not word["head"]:
            canvas.line((x, top + 8), (x, base), arrow=True)
            labels.append((x, top + 4, word["deprel"]))
        canvas.text(x, base + 14, word["form"])
        canvas.text(x, base + 32, word["upos"], size=12, colour=FAINT)
    for x, y, label in labels:
        canvas.tag(x, y, label, PAPER, size=12, colour=FAINT)
