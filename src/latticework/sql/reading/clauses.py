"""Reads the clauses of a SELECT, and the subqueries in FROM that the grammar has idioms for."""

from collections.abc import Iterator
from itertools import permutations

from latticework.sql.choices import OutsideGrammarError
from latticework.sql.constructs.aggregates import RULES, Aggregate
from latticework.sql.constructs.arithmetic import read_whole_units
from latticework.sql.constructs.columns import POSITIONS, Field, Item
from latticework.sql.constructs.connectives import chain
from latticework.sql.constructs.dates import Grain
from latticework.sql.constructs.query import Ordering, Query, resolved
from latticework.sql.constructs.statement import SUMMARIES, Statement
from latticework.sql.constructs.windows import Series
from latticework.sql.reading.reader import Reader, outside
from latticework.sql.syntax import exp, operands_of
from latticework.sql.tree import Expression, Literal, Occurrence
from latticework.structures.database.schema import Key

CLAUSES = {"expressions", "distinct", "from_", "joins", "where", "group", "having", "order", "limit"}


def read_statement(node: exp.Expr, reader: Reader) -> Statement:
    node = node.unnest()
    if isinstance(node, exp.SetOperation):
        return _read_set_operation(node, reader)
    source = node.args.get("from_")
    if not source or not isinstance(source.this, exp.Subquery):
        return Statement("query", [read_query(node, reader)])
    inner, [summary, *others] = source.this.unnest(), node.expressions
    clauses = {name for name, value in node.args.items() if value} - {"expressions", "from_"}
    summary = summary.unalias()
    if not clauses and not others and isinstance(summary, exp.Count) and summary.this.is_star:
        return Statement("count rows", inner=read_statement(inner, reader))
    if not isinstance(inner, exp.Select) or clauses - {"where", "order", "limit"}:
        raise outside(node)
    items = {item.output_name.lower(): item.unalias() for item in inner.expressions}
    if not clauses and not others and RULES.get(type(summary)) in SUMMARIES:
        groups = _expanded(inner, reader).select(_substituted(summary.this, items), append=False)
        return Statement(RULES[type(summary)], [read_query(groups, reader)])
    return Statement("query", [_read_merged(node, inner, items, reader)])


def read_query(node: exp.Expr, reader: Reader, partition: exp.Expr | None = None) -> Query:
    if not isinstance(node, exp.Select) or not node.args.get("from_"):
        raise outside(node)
    if any(value for name, value in node.args.items() if name not in CLAUSES):
        raise outside(node)
    node = _expanded(node, reader)
    reader = reader.nested()
    query = read_rows(node, reader)
    query.distinct = "distinct" if node.args.get("distinct") else "all"
    query.select = [_read_item(item, query, reader) for item in node.expressions]

    def read_key(key: exp.Expr) -> Expression:
        """A key that repeats an item refers to it, unless naming it again is as short."""
        for position, item, expression in zip(POSITIONS, node.expressions, query.select, strict=False):
            if item == key and expression.is_repeatable and "expression: item" in reader.rules:
                return Item("item", position, expression)
        return reader.expression(key)

    if group := node.args.get("group"):
        _name_days(node, query, reader)
        query.group = list(map(read_key, group.expressions))
    _check_series(node, query, reader)
    if having := node.args.get("having"):
        query.having = reader.condition(having.this)
    if limit := node.args.get("limit"):
        count = reader.value(limit.expression)
        query.limit, query.count = ("one", None) if count == 1 else ("many", Literal(count))
    for key in node.args["order"].expressions if node.args.get("order") else ():
        if key.args.get("desc") and key.args.get("nulls_first"):
            raise outside(key)
        ordering = Ordering(read_key(key.this), "desc" if key.args.get("desc") else "asc")
        if ordering.key.rule == "rank" and ordering.direction == "asc":
            ordering = query.implied_order()[0]
        query.order.append(ordering)
    if partition is not None:
        query.limit += " of each"
        query.partition = read_key(partition)
    elif not limit and [Ordering(resolved(key.key), key.direction) for key in query.order] == query.implied_order():
        query.order = []
    return query


def read_rows(node: exp.Select, reader: Reader) -> Query:
    """Read FROM and WHERE into a query, and its tables into the reader."""
    joins = node.args.get("joins", [])
    sides = {join.side for join in joins}
    if sides - {"", "LEFT"} or any(join.method for join in joins):
        raise OutsideGrammarError("the grammar has only inner and left joins, with ON or USING")
    reader.add_table(node.args["from_"].this)
    clauses = []
    for join in joins:
        clauses += [join.args.get("on"), *(_using(name, join, reader) for name in join.args.get("using") or ())]
        reader.add_table(join.this)
    clauses.append(node.args["where"].this if node.args.get("where") else None)
    tests = [test for clause in clauses if clause and clause != exp.true() for test in operands_of(clause, exp.And)]
    tests = [test for test in tests if not _take_via(test, reader)]
    query = Query(occurrences=list(reader.occurrences.values()), join="outer" if "LEFT" in sides else "inner")
    if len(set(query.occurrences)) < len(query.occurrences):
        raise OutsideGrammarError("the grammar joins a table twice only along a key that leads to it")
    filters = []
    for test in tests:
        if key := _join_key(test, reader):
            query.joins.append(key)
        else:
            filters.append(reader.condition(test))
    if len(query.joins) < sum(occurrence.via is None for occurrence in query.occurrences) - 1:
        raise OutsideGrammarError("the grammar has no join without a key")
    query.where = chain("and", filters)
    return query


def _using(name: exp.Expr, join: exp.Join, reader: Reader) -> exp.Expr:
    """Return the ON that a column of USING stands for. The reader holds the tables before the join."""
    earlier = reader.find(exp.column(name.name))
    if earlier is None or (join.parent is not None and join.parent.is_star):  # `*` would list the column only once
        raise outside(join)
    return exp.column(name.name, earlier[0]).eq(exp.column(name.name, join.this.alias_or_name))


def _read_set_operation(node: exp.SetOperation, reader: Reader) -> Statement:
    """In SQL, an ORDER BY or a LIMIT after a set operation belongs to the whole, for which the grammar has none."""
    if not node.args.get("distinct") or any(node.args.get(clause) for clause in ("order", "limit", "offset", "with_")):
        raise OutsideGrammarError(f"the grammar has no {node.key.upper()} with ALL, ORDER BY, LIMIT or WITH")
    return Statement(node.key, [read_query(side.unnest(), reader) for side in (node.this, node.expression)])


def _read_merged(outer: exp.Expr, inner: exp.Select, items: dict[str, exp.Expr], reader: Reader) -> Query:
    """Read a query over a subquery as one: windows over its groups, or the rows with the best ranks."""
    if inner.args.get("limit") or inner.args.get("distinct") or any(_aggregates_rows(outer)):
        raise outside(outer)
    merged = _expanded(inner, reader)
    merged.set("expressions", [_substituted(item.unalias(), items) for item in outer.expressions])
    if not outer.args.get("where"):
        order = _expanded(outer, reader).args.get("order")
        merged.set("order", order and _substituted(order, items))
        merged.set("limit", outer.args.get("limit"))
        return read_query(merged, reader)
    test = _substituted(outer.args["where"].this, items)
    rank, count = test.this, test.expression
    is_top = isinstance(test, exp.LTE) or (isinstance(test, exp.EQ) and reader.value(count) == 1)
    is_ranked = isinstance(rank, exp.Window) and isinstance(rank.this, exp.Rank)
    if not is_top or not is_ranked or len(rank.args.get("partition_by") or ()) != 1 or outer.args.get("limit"):
        raise outside(outer)
    order = _expanded(outer, reader).args.get("order")
    if order and [(key.this, bool(key.args.get("desc"))) for key in order.expressions] != [
        (outer.expressions[0].unalias(), False)
    ]:
        raise OutsideGrammarError("the grammar sorts the best of each group only by the first column")
    merged.set("order", rank.args["order"])
    merged.set("limit", exp.Limit(expression=count))
    return read_query(merged, reader, partition=rank.args["partition_by"][0])


def _aggregates_rows(select: exp.Expr) -> Iterator[bool]:
    for item in select.expressions:
        yield from (not isinstance(function.parent, exp.Window) for function in item.find_all(exp.AggFunc))


def _read_item(node: exp.Expr, query: Query, reader: Reader) -> Expression:
    """In an outer join, a count of a key of the optional table is what `count(*)` means."""
    item = read_whole_units(node, reader)
    if item is None and isinstance(node, exp.AggFunc) and isinstance(node.this, exp.Mul | exp.Div):
        operand = read_whole_units(node.this, reader)
        item = Aggregate(RULES[type(node)], operand) if operand and type(node) in RULES else None
    item = item or reader.expression(node)
    if (
        query.join == "outer"
        and isinstance(item, Aggregate)
        and item.rule == "count"
        and isinstance(item.operand, Field)
    ):
        return item if item.operand.column in reader.schema.with_nulls else Aggregate("count(*)")
    return item


def _check_series(node: exp.Select, query: Query, reader: Reader) -> None:
    """A series has no order or partition of its own, so those of its windows must be the query's."""

    def undated(key: Expression) -> Expression:
        return key.operand if isinstance(key, Grain) and key.rule == "day" else key

    for item, series in zip(node.expressions, query.select, strict=True):
        for window in item.find_all(exp.Window) if isinstance(series, Series) else ():
            if query.timeline(query.select.index(series)) is None or not window.args.get("order"):
                raise outside(window)
            timeline, others = query.series_keys()
            order = [
                (undated(reader.expression(key.this)), bool(key.args.get("desc")))
                for key in window.args["order"].expressions
            ]
            partition = [reader.expression(key) for key in window.args.get("partition_by") or ()]
            if order != [(undated(timeline), False)] or partition != others:
                raise outside(window)


def _name_days(node: exp.Select, query: Query, reader: Reader) -> None:
    """Read a date that rows are grouped by as its day, which is what a timestamp would need."""
    for position, item in enumerate(query.select):
        is_date = isinstance(item, Field) and not item.via and reader.schema.types[item.column] == "date"
        if (
            is_date
            and node.expressions[position] in node.args["group"].expressions
            and "expression: day" in reader.rules
        ):
            query.select[position] = Grain("day", item)


def _expanded(select: exp.Expr, reader: Reader) -> exp.Select:
    """Return a copy in which later clauses spell out the items that they name by alias or by number."""
    assert isinstance(select, exp.Select)
    select = select.copy()
    aliases = {item.alias.lower(): item.this for item in select.expressions if item.alias}
    items = [item.unalias() for item in select.expressions]
    select.set("expressions", items)
    columns = {column.name.lower() for table in select.find_all(exp.Table) for column in reader.columns_of(table)}
    for name in ("group", "having", "order"):
        if clause := select.args.get(name):
            # Only in ORDER BY does an alias win over a column of its name.
            known = {alias: item for alias, item in aliases.items() if name == "order" or alias not in columns}
            for key in list(clause.expressions) or [clause.this]:
                key = key.this if isinstance(key, exp.Ordered) else key
                if key.is_int and 0 < int(key.name) <= len(items):
                    key.replace(items[int(key.name) - 1].copy())
                elif isinstance(key, exp.Column) or not known.keys() & columns:
                    key.replace(_substituted(key, known, qualified=False))
    return select


def _substituted(node: exp.Expr, items: dict[str, exp.Expr], qualified: bool = True) -> exp.Expr:
    def item_for(part: exp.Expr) -> exp.Expr:
        is_name = isinstance(part, exp.Column) and (qualified or not part.table)
        return items[part.name.lower()].copy() if is_name and part.name.lower() in items else part

    return node.transform(item_for)


def _take_via(test: exp.Expr, reader: Reader) -> bool:
    """If a test leads along a key to a table that occurs twice, make that occurrence the key's."""
    tables = [table for table, _ in reader.occurrences.values()]
    sides = [reader.find(side) for side in (test.this, test.expression)] if isinstance(test, exp.EQ) else [None]
    for (own, column), (alias, target) in permutations(side for side in sides if side) if all(sides) else ():
        key = reader.key_between(column, target)
        if key and own != alias and tables.count(target.table) > 1 and not reader.occurrences[own].via:
            reader.occurrences[alias] = Occurrence(target.table, key)
            return True
    return False


def _join_key(test: exp.Expr, reader: Reader) -> Key | None:
    """In WHERE, two columns join their tables only if a key says so. Otherwise they are merely compared."""
    if not isinstance(test, exp.EQ):
        return None
    left, right = reader.find(test.this), reader.find(test.expression)
    if not left or not right or left[1].table == right[1].table:
        return None
    if reader.occurrences[left[0]].via or reader.occurrences[right[0]].via:
        raise OutsideGrammarError("the grammar joins nothing to the second occurrence of a table")
    is_key = reader.key_between(left[1], right[1]) or reader.key_between(right[1], left[1])
    is_filter = isinstance(test.find_ancestor(exp.Join, exp.Where), exp.Where)
    return Key((left[1],), (right[1],)) if is_key or not is_filter else None
