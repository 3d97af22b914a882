"""What HTML drawings are made of. They wrap to the width that they are given, so their text keeps its size."""

from collections.abc import Iterable, Sequence

from latticework.drawings.canvas import ACCENT, FAINT, FONT, INK, PAPER, Drawing, escape

RULE, SHADE, BLUE = "#e5e7eb", "#f3f4f6", "#4338ca"
STYLE = f"""
.lw {{ background: {PAPER}; color: {INK}; font: 15px/1.5 system-ui, sans-serif; padding: 16px; border-radius: 8px;
  display: grid; grid-template-columns: minmax(0, 1fr); gap: 12px; overflow-wrap: anywhere; text-align: left }}
.lw :is(p, h3, pre) {{ margin: 0 }}
.lw h3 {{ font-size: 15px; font-weight: 600 }}
.lw small {{ font-size: 13px; color: {FAINT} }}
.lw pre {{ font: 14px/1.5 {FONT}; white-space: pre-wrap; background: {SHADE}; padding: 10px; border-radius: 6px }}
.lw summary {{ cursor: pointer }}
.lw .note {{ background: {SHADE}; border-left: 4px solid {FAINT}; padding: 8px 12px; border-radius: 6px }}
.lw .good {{ background: #dcfce7; border-color: #15803d }}
.lw .doubtful {{ background: #fef3c7; border-color: #b45309 }}
.lw .bad {{ background: #fee2e2; border-color: #b91c1c }}
.lw .flow {{ display: flex; flex-wrap: wrap; align-items: flex-start; gap: 6px }}
.lw .scroll {{ overflow: auto; max-height: 23em }}
.lw .tag {{ background: {SHADE}; padding: 1px 6px; border-radius: 5px; box-decoration-break: clone }}
.lw .own {{ background: #ffedd5; color: {ACCENT} }}
.lw .text {{ font-size: 18px; line-height: 2; white-space: pre-wrap }}
.lw mark {{ display: inline-block; color: inherit; line-height: 1.6; padding: 0 5px; margin: 0 2px;
  border-radius: 5px }}
.lw mark small {{ margin-left: 5px; color: inherit; user-select: none }}
.lw .linked {{ display: grid; justify-items: center }}
.lw .columns {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); gap: 24px }}
.lw .item {{ border-top: 1px solid {RULE}; padding-top: 8px; margin-top: 8px }}
.lw .bar {{ display: inline-block; width: 64px; height: 8px; border-radius: 4px }}
.lw table {{ border-collapse: collapse; overflow-wrap: normal; font-size: 14px; margin: 0 }}
.lw :is(th, td) {{ border-bottom: 1px solid {RULE}; padding: 4px 10px; text-align: left; white-space: pre-wrap }}
.lw th {{ position: sticky; top: 0; background: {SHADE}; font-weight: 600 }}
.lw td.number {{ text-align: right; font-variant-numeric: tabular-nums }}
"""


def element(name: str, *children: object, **attributes: object) -> Drawing:
    """Write an element such as `p.note`. Every child but a `Drawing` is text, and `None` is nothing."""
    tag, *classes = name.split(".")
    attributes = ({"class": " ".join(classes)} if classes else {}) | attributes
    written = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    parts = (child if isinstance(child, Drawing) else escape(child) for child in children if child is not None)
    return Drawing(f"<{tag}{written}>{''.join(parts)}</{tag}>")


def card(*children: object) -> Drawing:
    """Stack the parts of a drawing. It brings its own style, so that it looks the same on any page."""
    return element("div.lw", element("style", Drawing(STYLE)), *children)


def hint(*children: object) -> Drawing:
    return element("p", element("small", *children))


def bar(share: float) -> Drawing:
    return element("span.bar", style=f"background:linear-gradient(90deg, {BLUE} {share:.0%}, {RULE} 0)")


def percent(probability: float) -> str:
    """Rounding never makes an estimate look certain."""
    if 0.99 < probability < 1:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(number: float) -> str:
    """Keep four decimals, or four digits of a fraction."""
    if isinstance(number, int):
        return str(number)
    return f"{number:.4g}" if abs(number) < 1 else str(round(number, 4)).removesuffix(".0")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Drawing:
    head = element("tr", *(element("th", name) for name in columns))
    body = (element("tr", *map(_cell, row)) for row in rows)
    return element("div.scroll", element("table", head, *body), tabindex=0)


def _cell(value: object) -> Drawing:
    if isinstance(value, int | float):
        return element("td.number", figure(value))
    return element("td", element("small", "NULL") if value is None else value)
