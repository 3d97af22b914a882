"""One SELECT, with its clauses."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from latticework.sql.choices import OutsideGrammarError, Place, Slot, Steps, resized
from latticework.sql.constructs.columns import POSITIONS, Field, Item, Star
from latticework.sql.constructs.comparisons import Comparison
from latticework.sql.constructs.connectives import all_of, conjuncts
from latticework.sql.constructs.dates import Grain
from latticework.sql.constructs.windows import DIRECTIONS, Rank, Series
from latticework.sql.derivation import Details, Skeleton
from latticework.sql.explainer import Explainer, listed
from latticework.sql.joins import derive_joins
from latticework.sql.syntax import exp
from latticework.sql.tree import Condition, Expression, Literal, Occurrence, find_all
from latticework.sql.writing.printing import spelt
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column, Key, Schema

KEY_COUNTS = ("0", "1", "2", "3")  # in a GROUP BY or an ORDER BY
KEY_RULES = ("item", "via", *Grain.rules)  # what a key of GROUP BY may be beside a column
LIMITS = ("none", "one", "many", "one of each", "many of each")
DISTINCTIONS = ("all", "distinct")
JOINS = ("inner", "outer")


@dataclass
class Ordering:
    key: Expression = field(default_factory=Field)
    direction: str = "asc"

    def write(self, writer: Writer) -> exp.Ordered:
        return writer.ordered(
            writer.quantity(self.key), self.direction == "desc", _may_be_null(resolved(self.key), writer)
        )


@dataclass
class Query:
    """An outer join keeps every row of the table of the first item. A limit "of each" counts within a `partition`."""

    distinct: str = "all"
    select: list[Expression] = field(default_factory=list)
    occurrences: list[Occurrence] = field(default_factory=list)
    joins: list[Key] = field(default_factory=list)  # the key of each occurrence after the first that has no `via`
    join: str = "inner"
    where: Condition | None = None
    group: list[Expression] = field(default_factory=list)
    having: Condition | None = None
    order: list[Ordering] = field(default_factory=list)
    limit: str = "none"
    count: Literal | None = None
    partition: Expression | None = None

    @property
    def is_aggregated(self) -> bool:
        return bool(self.group) or any(item.aggregates for item in self.select)

    def timeline(self, items: int | None = None) -> Expression | None:
        """Return the item that a series runs along: the first part of a date, or else the first plain column."""
        plain = [item for item in self.select[:items] if isinstance(item, Grain | Field) and not item.aggregates]
        return min(plain, key=lambda item: not isinstance(item, Grain), default=None)

    def series_keys(self) -> tuple[Expression, list[Expression]]:
        """Return the timeline, and the other keys of GROUP BY."""
        series = next(position for position, item in enumerate(self.select) if isinstance(item, Series))
        timeline = self.timeline(series)
        assert timeline is not None
        keys = list(map(resolved, self.group))
        return timeline, [key for key in keys if key != timeline and timeline in keys]

    def implied_order(self) -> list[Ordering]:
        """Return the order of a result that asks for none: by its rank, or along its timeline."""
        if rank := next((item for item in self.select if isinstance(item, Rank)), None):
            return [Ordering(rank.measure, rank.direction)]
        if any(isinstance(item, Series) for item in self.select):
            timeline, others = self.series_keys()
            return [Ordering(key) for key in (*others, timeline)]
        keys = list(map(resolved, self.group))
        return [Ordering(key) for key in keys] if any(isinstance(key, Grain) for key in keys) else []

    def outline(self, skeleton: Skeleton, width: int | None, is_compound: bool) -> Steps[None]:
        scope, number = skeleton.scope, len(skeleton.queries)
        skeleton.queries.append((self, is_compound or width is not None))

        def size(symbol: str, options: list[str], current: int, clause: str) -> Steps[int]:
            return int((yield from scope.choose(symbol, options, str(current), Place(clause, number))))

        widths = POSITIONS if width is None else [str(width)]
        self.select = resized(self.select, (yield from size("items", widths, len(self.select), "select")), Field)
        self.where = yield from skeleton.optional_condition(self.where, Place("where", number))
        self.group = resized(self.group, (yield from size("keys", [*KEY_COUNTS], len(self.group), "group")), Field)
        if self.group:
            self.having = yield from skeleton.optional_condition(self.having, Place("having", number))
        elif self.having:
            raise OutsideGrammarError("the grammar has no HAVING without GROUP BY")
        self.order = resized(self.order, (yield from size("keys", [*KEY_COUNTS], len(self.order), "order")), Ordering)
        if self.order or not is_compound:
            limits = LIMITS if self.order and not is_compound else LIMITS[:3]
            options = [limit for limit in limits if scope.counts or "many" not in limit]
            self.limit = yield from scope.choose("limit", options, self.limit, Place("limit", number))
        elif self.limit != "none":
            raise OutsideGrammarError("the grammar has no LIMIT on a side of a set operation without its ORDER BY")

    def derive(self, details: Details, may_use_star: bool) -> Steps[None]:
        scope, number = details.scope, details.number
        self.distinct = yield from scope.choose("distinct", DISTINCTIONS, self.distinct, Place("select", number))
        may_be_star = may_use_star and len(self.select) == 1 and "each" not in self.limit
        for position, item in enumerate(self.select):
            slot = Slot(Place("select", number, position), True, may_be_star, taken=_columns(self.select[:position]))
            self.select[position] = yield from details.expression(item, slot)
        yield from details.tests(self.where, Place("where", number))
        for position, key in enumerate(self.group):
            slot = Slot(Place("group", number, position), taken=_columns(self.group[:position]))
            self.group[position] = yield from _derive_key(key, slot, details)
        yield from details.tests(self.having, Place("having", number), may_aggregate=True)
        for position, ordering in enumerate(self.order):
            place = Place("order", number, position)
            ordering.key = yield from details.expression(ordering.key, Slot(place, self.is_aggregated))
            ordering.direction = yield from scope.choose("direction", DIRECTIONS, ordering.direction, place)
        yield from self._derive_limit(details, Place("limit", number))
        yield from derive_joins(details)
        if len(self.occurrences) > 1:
            self.join = yield from scope.refine(
                "join", JOINS if self._may_be_outer(scope.schema) else JOINS[:1], self.join, Place("from", number)
            )

    def _derive_limit(self, details: Details, place: Place) -> Steps[None]:
        if "many" in self.limit:
            self.count = self.count or Literal()
            self.count.source = "number"
            self.count.first = yield from details.scope.choose("operand", details.scope.counts, self.count.first, place)
        if "each" in self.limit:
            self.partition = yield from _derive_key(self.partition or Field(), Slot(place), details)

    def write(self, writer: Writer, without_nulls: bool = False, is_sorted: bool = True) -> exp.Select:
        """`without_nulls` is for the list of a NOT IN, in which one NULL would make the test fail for every row."""
        writer = writer.within(self)
        select, first = self.write_rows(writer), self.select[0]
        if without_nulls and isinstance(first, Field) and writer.may_be_null(first.column):
            filters = [select.args["where"].this] if select.args.get("where") else []
            select.set("where", exp.Where(this=all_of([*filters, spelt("{} IS NOT NULL", first.write(writer))])))
        select.set("expressions", self._write_items(writer))
        if self.group:
            select.set("group", exp.Group(expressions=[key.write(writer) for key in self.group]))
        if self.having:
            select.set("having", exp.Having(this=self.having.write(writer)))
        order = self.order or (self.implied_order() if is_sorted else [])
        keys = exp.Order(expressions=[ordering.write(writer) for ordering in order]) if order else None
        count = writer.literal(self.count.value if self.count else 1)
        if self.partition:
            return self._write_best(select, exp.Window(this=exp.Rank(), order=keys), count, writer, is_sorted)
        select.set("distinct", exp.Distinct() if self.distinct == "distinct" else None)
        select.set("order", keys)
        select.set("limit", None if self.limit == "none" else exp.Limit(expression=count))
        return writer.grouped(select)

    def write_rows(self, writer: Writer) -> exp.Select:
        """Write FROM and WHERE. In an outer join, a test of an optional table belongs to that table's ON."""
        first, *others = self.occurrences
        tests: dict[Occurrence, list[exp.Expr]] = {occurrence: [] for occurrence in self.occurrences}
        for occurrence, key in zip(others, self._keys(), strict=True):
            for pair in zip(*key, strict=True):
                target = writer.column(pair[1], occurrence if occurrence.via else None)
                tests[occurrence].append(exp.EQ(this=writer.column(pair[0]), expression=target))
        if self.join == "inner":
            tests[first] = [self.where.write(writer)] if self.where else []
        else:
            for condition in conjuncts(self.where):
                tests[self._last_occurrence(condition, writer.schema)].append(condition.write(writer))
        side = "LEFT" if self.join == "outer" else None
        joins = [exp.Join(this=writer.table(other), on=all_of(tests[other]), side=side) for other in others]
        where = exp.Where(this=all_of(tests[first])) if tests[first] else None
        return exp.Select(from_=exp.From(this=writer.table(first)), joins=joins, where=where)

    def counted(self, writer: Writer) -> exp.Expr:
        """Write what `count(*)` counts. In an outer join, a row that found no partner must count as none."""
        if self.join == "inner":
            return exp.Star()
        occurrence, key = self.occurrences[-1], self._keys()[-1]
        is_target = occurrence.via or key.tables[1] == occurrence.table
        return writer.column((key.targets if is_target else key.columns)[0], occurrence)

    def _keys(self) -> list[Key]:
        return [*self.joins, *(occurrence.via for occurrence in self.occurrences if occurrence.via)]

    def _may_be_outer(self, schema: Schema) -> bool:
        """A test in ON empties only its own table and later ones, so it would not filter what an earlier one shows."""
        tested = [self.occurrences.index(self._last_occurrence(test, schema)) for test in conjuncts(self.where)]
        shown = [
            self.occurrences.index(Occurrence(f.column.table, f.via))
            for item in self.select
            for f in item.measured()
            if isinstance(f, Field)
        ]
        return all(position == 0 or position >= max(tested, default=0) for position in shown)

    def _last_occurrence(self, condition: Condition, schema: Schema) -> Occurrence:
        """Return the occurrence in whose ON a condition is tested, or the first for WHERE.

        Subqueries belong there, and so does a test for a NULL that only the join can bring.
        """
        missing = [test.left.origin for test in find_all(condition, Comparison) if test.operator == "is null"]
        is_anti_join = any(column not in schema.with_nulls or column in schema.foreign_keys for column in missing)
        if is_anti_join or any(find_all(condition, Query)):
            return self.occurrences[0]
        used = {Occurrence(part.column.table, part.via) for part in find_all(condition, Field)}
        return max(used, key=self.occurrences.index, default=self.occurrences[0])

    def _write_items(self, writer: Writer) -> list[exp.Expr]:
        if isinstance(self.select[0], Star) and writer.spells_out_star():
            return list(self._stored_columns(writer))
        return [_unbracketed(item.write(writer)) for item in self.select]

    def _stored_columns(self, writer: Writer) -> Iterator[exp.Expr]:
        for occurrence in self.occurrences:
            columns = writer.schema.tables[occurrence.table]
            yield from (writer.column(column, occurrence) for column in columns if column not in writer.schema.formulas)

    def _write_best(
        self, select: exp.Select, rank: exp.Window, count: exp.Expr, writer: Writer, is_sorted: bool
    ) -> exp.Select:
        """Keep the best rows of each partition, and all that tie with them."""
        assert self.partition is not None
        rank.set("partition_by", [self.partition.write(writer)])
        names = _distinct_names([*(item.output_name or "value" for item in select.expressions), "place"])
        items = zip([*select.expressions, rank], names, strict=True)
        select.set("expressions", [exp.Alias(this=item, alias=writer.identifier(name)) for item, name in items])
        *columns, place = (exp.Column(this=writer.identifier(name)) for name in names)
        first = writer.ordered(columns[0].copy(), is_descending=False, has_nulls=False)
        return exp.Select(
            order=exp.Order(expressions=[first]) if is_sorted else None,
            expressions=columns,
            distinct=exp.Distinct() if self.distinct == "distinct" else None,
            from_=exp.From(this=derived_table(writer.grouped(select), "ranked")),
            where=exp.Where(this=exp.LTE(this=place, expression=count)),
        )

    def explain(self, explainer: Explainer) -> str:
        text = f"{listed(item.explain(explainer) for item in self.select)} from {self.explain_rows(explainer)}"
        if self.group:
            text += f", for each {listed(key.explain(explainer) for key in self.group)}"
        if self.having:
            text += f" for which {self.having.explain(explainer)}"
        if self.distinct == "distinct":
            text += ", without repeats"
        if order := self.order or self.implied_order():
            ends = {"asc": "lowest first", "desc": "highest first"}
            text += f"; sorted by {', then '.join(f'{o.key.explain(explainer)}, {ends[o.direction]}' for o in order)}"
        if self.limit != "none":
            text += f"; only the first {self.count.value if self.count else 'row'}"
        return f"{text} of each {self.partition.explain(explainer)}, with ties" if self.partition else text

    def explain_rows(self, explainer: Explainer) -> str:
        first, *others = (explainer.name(table) for table, _ in self.occurrences)
        text = first
        if others:
            keys = [explainer.name(key.columns[0]) for key in self._keys()]
            joined = listed(f"{table} (by {key})" for table, key in zip(others, keys, strict=True))
            text += (
                f" joined with {joined}"
                if self.join == "inner"
                else f" with any {joined}, keeping {first} that have none"
            )
        return f"{text}, where {self.where.explain(explainer)}" if self.where else text


def resolved(key: Expression) -> Expression:
    return key.item if isinstance(key, Item) else key


def derived_table(select: exp.Query, name: str) -> exp.Subquery:
    return exp.Subquery(this=select, alias=exp.TableAlias(this=exp.to_identifier(name)))


def _derive_key(key: Expression, slot: Slot, details: Details) -> Steps[Expression]:
    """Most keys are columns, so one choice offers these beside the other rules."""
    offers = details.offers(slot, only=KEY_RULES)
    current = key.column if isinstance(key, Field) and not key.via else key.rule
    action = yield from details.scope.choose("column", [*Field.options(slot, details), *offers], current, slot.place)
    if not isinstance(action, str):
        column = Field()
        column.point_at(action, details)
        return column
    if key.rule != action:
        key = offers[action](action)
    yield from key.derive(slot, details)
    return key


def _may_be_null(key: Expression, writer: Writer) -> bool:
    """Tell whether a key of ORDER BY may be NULL, as the days to ship are for an order that never was."""
    schema = writer.schema
    if isinstance(key, Field) and key.column not in schema.formulas and writer.query.join == "inner":
        return key.column in schema.with_nulls or bool(schema.textual_numbers.get(key.column))
    if key.rule.startswith("count"):
        return False
    columns = {part.column for part in key.measured() if isinstance(part, Field)}
    divides = any(part.rule in ("/", "percentage", "share", "filtered") for part in key.measured())
    return divides or writer.query.join == "outer" or not columns.isdisjoint({*schema.with_nulls, *schema.formulas})


def _columns(expressions: list[Expression]) -> list[Column]:
    return [expression.column for expression in expressions if isinstance(expression, Field) and not expression.via]


def _unbracketed(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Paren) else node


def _distinct_names(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        while name.lower() in map(str.lower, distinct):
            name += "_"
        distinct.append(name)
    return distinct
