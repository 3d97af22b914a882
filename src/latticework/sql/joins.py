"""The last choices of a query: the tables that no column has named, and the keys that join them all."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from latticework.sql.choices import Action, OutsideGrammarError, Place, Steps
from latticework.sql.derivation import Details
from latticework.sql.tree import Occurrence
from latticework.structures.database.schema import Column, Key, Table

MAX_TABLES = 6  # that a query names beside those of its columns


def derive_joins(details: Details) -> Steps[None]:
    """Complete the query's `occurrences` and `joins`. The keys of a query that was read must be among them."""
    query, schema = details.query, details.scope.schema
    tables = yield from _tables(details, [occurrence.table for occurrence in query.occurrences if not occurrence.via])
    keys = yield from _keys(details, tables, query.joins)
    joined = replace(schema, keys=keys)
    tree = joined.join_tree(tables)
    joins = [joined.neighbours[table][parent][0] for table, parent in tree.items() if parent is not None]
    _check_implied(query.joins, joins)
    query.occurrences = [*map(Occurrence, tree), *(Occurrence(key.tables[1], key) for key in details.vias)]
    query.joins = joins


def equal_columns(keys: Iterable[Key]) -> dict[Column, set[Column]]:
    """Return, for each column of the keys, all that the keys make equal to it."""
    classes: dict[Column, set[Column]] = {}
    for key in keys:
        for column, target in zip(*key, strict=True):
            merged = classes.get(column, {column}) | classes.get(target, {target})
            classes |= dict.fromkeys(merged, merged)
    return classes


def _tables(details: Details, wanted: list[Table]) -> Steps[list[Table]]:
    schema = details.scope.schema
    tree = schema.join_tree(details.needed)
    for item in range(MAX_TABLES):
        reachable = [node for node in details.reachable() if isinstance(node, Table) and node not in tree]
        missing = [table for table in wanted if table not in tree]
        current = min(missing, key=lambda table: _distance(details, table, wanted), default="end")
        options: list[Action] = ["end", *reachable] if tree else [*reachable]
        table = yield from details.scope.choose("table", options, current, Place("from", details.number, item))
        if table == "end":
            break
        details.need(table)
        tree = schema.join_tree(details.needed)
    return list(tree)


def _distance(details: Details, table: Table, wanted: list[Table]) -> int:
    """Count the tables by which the join would differ from the wanted one, if this table were named."""
    schema, needed = details.scope.schema, details.needed
    if needed and schema.components[table] != schema.components[needed[0]]:
        raise OutsideGrammarError(f"no key joins {table.name} with {needed[0].name}")
    return len(schema.join_tree([*needed, table]).keys() ^ set(wanted))


def _keys(details: Details, tables: list[Table], wanted: list[Key]) -> Steps[list[Key]]:
    """Choose keys until they connect the tables. There is a choice only while there are more keys than joins."""
    scope = details.scope
    keys = [key for left, right in combinations(tables, 2) for key in scope.schema.neighbours[left].get(right, ())]
    pairs = [{column, target} for key in wanted for column, target in zip(*key, strict=True)]
    groups = {table: table for table in tables}
    chosen: list[Key] = []
    while keys:
        in_view = {key.columns[0]: key for key in keys if key.columns[0] in scope.nodes}
        key = keys[0]
        if len(keys) >= len(set(groups.values())) and len(in_view) > 1:
            current = max(in_view, key=lambda column: {column, in_view[column].targets[0]} in pairs)
            column = yield from scope.choose("key", list(in_view), current, Place("from", details.number, len(chosen)))
            key = in_view[column]
        chosen.append(key)
        kept, merged = (groups[table] for table in key.tables)
        groups = {table: kept if group == merged else group for table, group in groups.items()}
        keys = [key for key in keys if groups[key.tables[0]] != groups[key.tables[1]]]
    return chosen


def _check_implied(wanted: list[Key], joins: list[Key]) -> None:
    classes = equal_columns(joins)
    for key in wanted:
        for column, target in zip(*key, strict=True):
            if target not in classes.get(column, ()):
                names = " with ".join(f"{side.table.name}.{side.name}" for side in (column, target))
                raise OutsideGrammarError(f"the grammar joins along keys, and none of its joins links {names}")
