"""Where each dialect departs from the standard. `idioms.py` has their functions."""

from dataclasses import dataclass
from datetime import datetime

from latticework.sql.syntax import exp
from latticework.sql.tree import Value
from latticework.sql.writing.coercion import kind_of, marked
from latticework.sql.writing.derived import derived_from, name_items
from latticework.sql.writing.grouping import settle_loose_columns, sortable_distinct
from latticework.sql.writing.printing import spelt
from latticework.sql.writing.strict import StrictWriter


@dataclass(frozen=True)
class PostgresWriter(StrictWriter):
    def fold(self, name: str) -> str:
        return name.lower()

    def usable(self, column: exp.Expr, storage: str) -> exp.Expr:
        match storage:
            case "money":
                return marked(spelt("CAST({} AS NUMERIC)", column), "number")
            case "json":
                return marked(spelt("CAST({} AS JSONB)", column), "json")
            case "shape":
                return self.idiom("text", marked(column, storage))
        return marked(column, storage)

    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        return exp.ILike(this=text, expression=self.literal(pattern), negate=is_negated)  # a backslash escapes

    def first(self, value: exp.Expr, extreme: exp.Expr | None) -> exp.Expr:
        is_array = kind_of(value) == "array"  # of which array_agg would make a matrix
        return super().first(self.idiom("text", value) if is_array and extreme else value, extreme)


@dataclass(frozen=True)
class DuckDbWriter(StrictWriter):
    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        return self.escaped(exp.ILike(this=text, expression=self.literal(pattern), negate=is_negated))


@dataclass(frozen=True)
class NamingWriter(StrictWriter):
    """For the engines that want a name of its own for each column of a derived table."""

    def spells_out_star(self) -> bool:
        return super().spells_out_star() or self.qualifies

    def finished(self, tree: exp.Query) -> exp.Query:
        tree = super().finished(tree)
        for source in list(tree.find_all(exp.From)):
            if isinstance(source.this, exp.Subquery):
                name_items(source.this.this)
        return tree


@dataclass(frozen=True)
class MySqlWriter(NamingWriter):
    def usable(self, column: exp.Expr, storage: str) -> exp.Expr:
        return super().usable(column, {"boolean": "number", "enum": "text", "json": "text"}.get(storage, storage))

    def allows_distinct(self, select: exp.Select, order: list[exp.Expr]) -> bool:
        """MariaDB may merge groups that differ, if it has to remove repeats from them."""
        return not select.args.get("group") and super().allows_distinct(select, order)

    def grouped(self, select: exp.Select) -> exp.Select:
        """HAVING sees no column that is only a part of a key, so the key is taken from its group."""
        settle_loose_columns(select, self)
        if having := select.args.get("having"):
            keys = [key for key in select.args["group"].expressions if not isinstance(key, exp.Column)]
            nodes = having.walk(prune=lambda part: part in keys or isinstance(part, exp.AggFunc | exp.Query))
            for node in [node for node in nodes if node in keys]:
                node.replace(exp.Min(this=node.copy()))
        return sortable_distinct(select, self)

    def finished(self, tree: exp.Query) -> exp.Query:
        for test in list(tree.find_all(exp.In)):
            if (rows := test.args.get("query")) and rows.this.args.get("limit"):  # which IN does not allow
                rows.set("this", derived_from(rows.this, "limited"))
        for rank in list(tree.find_all(exp.Rank)):  # MariaDB lets a NULL tie with the decimal before it
            order = rank.parent.args["order"]  # type: ignore[union-attr]
            for key in [
                key for key in order.expressions if key.args.get("desc") and not isinstance(key.this, exp.Count)
            ]:
                is_null = exp.Ordered(this=spelt("({}) IS NULL", key.this.copy()), nulls_first=True)
                order.set("expressions", is_null, index=key.index, overwrite=False)
        return super().finished(tree)


@dataclass(frozen=True)
class SqlServerWriter(NamingWriter):
    def literal(self, value: Value | None) -> exp.Expr:
        if isinstance(value, str) and not value.isascii():  # without an N, it would pass through a code page
            return marked(exp.National(this=value), "text")
        return super().literal(value)

    def truth(self, holds: bool) -> exp.Expr:
        return marked(self.literal(int(holds)), "boolean")

    def moment(self, iso_text: str) -> exp.Expr:
        """Only these two forms mean the same in every language."""
        moment = datetime.fromisoformat(iso_text)
        return super().moment(f"{moment:%Y%m%d}" if len(iso_text) == 10 else f"{moment:%Y-%m-%dT%H:%M:%S}")

    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        return super().like(text, pattern.replace("[", "\\["), is_negated)

    def allows_distinct(self, select: exp.Select, order: list[exp.Expr]) -> bool:
        """NULLS LAST is emulated by a further key, which is not selected."""
        is_native = all(key.args.get("desc") or key.args.get("nulls_first") for key in order)
        return is_native and super().allows_distinct(select, order)

    def finished(self, tree: exp.Query) -> exp.Query:
        tree = super().finished(tree)
        for average in list(tree.find_all(exp.Avg)):
            average.set("this", self.real(average.this))  # that of integers would be an integer
        return tree


@dataclass(frozen=True)
class TypedDatesWriter(StrictWriter):
    """For the engines that do not take a text for a date, or only in the session's own format."""

    def moment(self, iso_text: str) -> exp.Expr:
        if len(iso_text) == 10:
            return marked(spelt("DATE {}", self.literal(iso_text)), "date")
        return marked(
            spelt("TIMESTAMP {}", self.literal(f"{datetime.fromisoformat(iso_text):%Y-%m-%d %H:%M:%S}")), "date"
        )


@dataclass(frozen=True)
class OracleWriter(TypedDatesWriter):
    def fold(self, name: str) -> str:
        return name.upper()

    def truth(self, holds: bool) -> exp.Expr:
        return marked(self.literal(int(holds)), "boolean")


@dataclass(frozen=True)
class SnowflakeWriter(DuckDbWriter):
    def fold(self, name: str) -> str:
        return name.upper()


@dataclass(frozen=True)
class BigQueryWriter(NamingWriter):
    def escaped(self, test: exp.Expr) -> exp.Expr:
        return test  # a backslash always escapes, and there is no ESCAPE
