"""Makes the operands of each operation agree in their types, where SQLite would take them as they are.

A node's kind is one of `storage.STORAGES`. Columns and idioms carry theirs, and the others' follow from those.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from ipaddress import ip_interface
from typing import TYPE_CHECKING
from uuid import UUID

from latticework.sql.syntax import exp
from latticework.sql.writing.derived import derived_from, items_of
from latticework.structures.database.catalog import NUMBER

if TYPE_CHECKING:
    from latticework.sql.writing.strict import StrictWriter

RELATIONS = (exp.EQ, exp.NEQ, exp.LT, exp.GT, exp.LTE, exp.GTE)
TRANSPARENT = (exp.Paren, exp.Alias, exp.Max, exp.Min, exp.Lag, exp.Window, exp.Nullif, exp.Subquery)
WITH_EXTREMES = ("number", "text", "date", "time", "interval", "array", "enum", "address")  # which max() takes
TRUTHS = {"true": True, "1": True, "false": False, "0": False}
SPELLINGS: dict[str, Callable[[str], object]] = {  # of the literals that an engine takes for a value of each kind
    "date": lambda text: re.match(r"\d{4}-\d\d-\d\d", text) and datetime.fromisoformat(text),
    "time": re.compile(r"(?:[01]?\d|2[0-3])(?::[0-5]\d){1,2}").fullmatch,
    "interval": re.compile(r"(?:\d{1,6} (?:second|minute|hour|day|week|month|year)s? ?)+").fullmatch,
    "uuid": UUID,
    "address": ip_interface,
}


def marked(node: exp.Expr, kind: str) -> exp.Expr:
    node.meta["kind"] = kind
    return node


def kind_of(node: exp.Expr) -> str:
    if "kind" in node.meta:
        return str(node.meta["kind"])
    if isinstance(node, exp.Select | exp.SetOperation):
        return kind_of(items_of(node)[0])
    if isinstance(node, exp.Column):  # of a derived table
        source = node.parent_select.args["from_"].this.this  # type: ignore[union-attr]
        return kind_of(next(item for item in items_of(source) if item.output_name == node.name))
    if isinstance(node, exp.Case):
        return kind_of(node.args["ifs"][0].args["true"])
    if isinstance(node, TRANSPARENT) or (isinstance(node, exp.Sum | exp.Avg) and kind_of(node.this) == "interval"):
        return kind_of(node.this)
    if node.is_string or isinstance(node, exp.Lower):
        return "text"
    return "boolean" if isinstance(node, exp.Boolean) else "number"


@dataclass(frozen=True)
class Coercion:
    writer: "StrictWriter"

    def apply(self, tree: exp.Expr) -> None:
        """Change a tree in place, from its leaves up. What a user has defined is left as it is written."""
        for node in reversed(list(tree.walk(prune=lambda part: "is_formula" in part.meta))):
            if "is_formula" not in node.meta:
                self._mend(node)

    def unlike(self, node: exp.Expr, kind: str) -> exp.Expr:
        """Convert what is nothing of the kind, such as a name that is added up, so that the query at least runs."""
        text = self.text(node)
        return text if kind == "text" else self.writer.idiom("number", text)

    def number(self, node: exp.Expr) -> exp.Expr:
        match kind_of(node):
            case "number":
                return node
            case "boolean" if isinstance(node, exp.Boolean):
                return self.writer.literal(int(node.this))
            case "boolean":
                return marked(exp.cast(node, "int", copy=False), "number")
            case "interval" if "seconds" in self.writer.idioms:
                return self.writer.idiom("seconds", node)
        return self.unlike(node, "number")

    def text(self, node: exp.Expr) -> exp.Expr:
        if node.is_number and isinstance(node, exp.Literal):
            return self.writer.literal(node.name)
        return node if kind_of(node) == "text" else self.writer.idiom("text", node)

    def _mend(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
            _change(self.number, node.this, node.expression)
        elif _takes_number(node):
            _change(self.number, node.this)
        elif isinstance(node, exp.Max | exp.Min) and (kind := kind_of(node.this)) not in WITH_EXTREMES:
            _change(self.number if kind == "boolean" else self.text, node.this)
        elif isinstance(node, RELATIONS):
            self._agree(node.this, node.expression)
        elif isinstance(node, exp.Between):
            self._agree(node.this, node.args["low"], node.args["high"])
        elif isinstance(node, exp.In):
            self._agree(node.this, *node.expressions or [node.args["query"]])
        elif isinstance(node, exp.SetOperation):
            self._unite(node)
        elif isinstance(node, exp.Case) and node.args.get("default") and node.args["default"].is_number:
            self._mend_filter(node)

    def _mend_filter(self, case: exp.Case) -> None:
        """This is the operand of a sum over some rows, in which the others count as 0."""
        value = case.args["ifs"][0].args["true"]
        if kind_of(value) == "interval":
            case.set("default", None)
        else:
            _change(self.number, value)

    def _agree(self, left: exp.Expr, *others: exp.Expr) -> None:
        for other in others:
            if isinstance(other, exp.Literal):
                _change(lambda literal: self._as_literal_of(kind_of(left), literal), other)
        assert left.parent is not None
        operands = list(left.parent.iter_expressions())
        if convert := self._conversion({kind_of(operand) for operand in operands}):
            for operand in operands:
                if operand.arg_key == "query":
                    _change(lambda rows: _with_items(rows, [convert]), operand.this)
                else:
                    _change(convert, operand)

    def _as_literal_of(self, kind: str, literal: exp.Expr) -> exp.Expr:
        text = literal.name
        if kind == "boolean" and text in TRUTHS:
            return self.writer.truth(TRUTHS[text])
        if kind == "number" and NUMBER.fullmatch(text):
            return exp.Literal(this=text, is_string=False)
        if kind == "text" and literal.is_number:
            return self.text(literal)
        if literal.is_string and _spells(text, kind):
            return self.writer.moment(text) if kind == "date" else marked(literal, kind)
        return literal

    def _conversion(self, kinds: set[str]) -> Callable[[exp.Expr], exp.Expr] | None:
        """Return what makes values of these kinds comparable, unless they are."""
        if len(kinds) == 1 and not kinds & {"array", "enum", "other"}:  # each of which stands for many types
            return None
        if kinds in ({"number", "boolean"}, {"number", "interval"}):
            return self.number
        if len(kinds) > 1 and kinds & {"number", "date", "boolean"}:
            return lambda node: self.unlike(node, "text")
        return self.text

    def _unite(self, operation: exp.SetOperation) -> None:
        pairs = zip(items_of(operation.this), items_of(operation.expression), strict=True)
        conversions = [self._conversion({kind_of(left), kind_of(right)}) for left, right in pairs]
        if any(conversions):
            _change(lambda side: _with_items(side, conversions), operation.this, operation.expression)


def _takes_number(node: exp.Expr) -> bool:
    if isinstance(node, exp.Sum | exp.Avg):
        return kind_of(node.this) != "interval"
    return isinstance(node, exp.Cast) and node.is_type("double") and kind_of(node.this) != "text"


def _change(convert: Callable[[exp.Expr], exp.Expr], *nodes: exp.Expr) -> None:
    """Put what each node becomes in its place."""
    for node in nodes:
        copy = marked(node.copy(), kind_of(node))
        node.replace(convert(copy))


def _with_items(rows: exp.Expr, conversions: list[Callable[[exp.Expr], exp.Expr] | None]) -> exp.Expr:
    select = derived_from(rows, "converted")
    for item, convert in zip(list(select.expressions), conversions, strict=True):
        if convert:
            item.replace(exp.alias_(convert(marked(item.copy(), kind_of(item))), item.this.copy()))
    return select


def _spells(text: str, kind: str) -> bool:
    try:
        return kind in SPELLINGS and bool(SPELLINGS[kind](text))
    except ValueError:
        return False
