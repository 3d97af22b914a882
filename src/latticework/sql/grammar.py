"""The query language as a whole: its constructs and rules, and the ways between SQL, trees and actions."""

from collections.abc import Collection, Sequence
from datetime import date

from latticework.sql.choices import Action, Choice, OutsideGrammarError, Scope, Steps
from latticework.sql.constructs.aggregates import Aggregate, Filtered
from latticework.sql.constructs.arithmetic import CONSTANTS, Arithmetic, Brackets, Number, Percentage
from latticework.sql.constructs.bands import SIZES, Bands
from latticework.sql.constructs.columns import POSITIONS, SCALES, Field, Item, Star
from latticework.sql.constructs.comparisons import OPERANDS, OPERATORS, Comparison
from latticework.sql.constructs.connectives import Connective
from latticework.sql.constructs.dates import Elapsed, Grain, Today
from latticework.sql.constructs.query import DISTINCTIONS, JOINS, KEY_COUNTS, KEY_RULES, LIMITS
from latticework.sql.constructs.statement import STATEMENTS, Statement
from latticework.sql.constructs.subqueries import NESTED_OPERATORS, Nested, Related
from latticework.sql.constructs.windows import DIRECTIONS, Rank, Series, ShareOfTotal
from latticework.sql.derivation import Details, Skeleton
from latticework.sql.reading.clauses import read_statement
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, without_parentheses
from latticework.sql.tree import Condition, Expression, Literal, Occurrence, find_all
from latticework.structures.database.schema import Cell, Key, Node, Schema
from latticework.text.quantities import UNITS

# In the order in which they try to read SQL: an idiom comes before the constructs that it is spelt with.
EXPRESSIONS: Sequence[type[Expression]] = (
    *(Field, Star, Item, Number, Today),
    *(Series, Rank, ShareOfTotal, Elapsed, Grain, Bands),
    *(Filtered, Percentage, Aggregate, Arithmetic, Brackets),
)
CONDITIONS: Sequence[type[Condition]] = (Connective, Related, Nested, Comparison)

SYMBOLS: dict[str, Sequence[str]] = {
    "statement": STATEMENTS,
    "items": POSITIONS,
    "condition": ["none", *(rule for construct in CONDITIONS for rule in construct.rules)],
    "keys": KEY_COUNTS,
    "limit": LIMITS,
    "distinct": DISTINCTIONS,
    "expression": [rule for construct in EXPRESSIONS for rule in construct.rules],
    "argument": [rule for construct in EXPRESSIONS for rule in construct.rules],
    "column": KEY_RULES,
    "operator": OPERATORS,
    "nested operator": NESTED_OPERATORS,
    "operand": OPERANDS,
    "last word": (),
    "direction": DIRECTIONS,
    "table": ("end",),
    "key": (),
    "join": JOINS,
    "scale": SCALES,
    "unit": list(UNITS),
    "constant": CONSTANTS,
    "period": (),
    "position": POSITIONS,
    "bands": SIZES,
    "label": (),
}
RULES = [f"{symbol}: {rule}" for symbol, rules in SYMBOLS.items() for rule in rules]


def derive(statement: Statement, scope: Scope) -> Steps[None]:
    skeleton = Skeleton(scope, EXPRESSIONS, CONDITIONS, has_keys=bool(scope.keys))
    yield from statement.outline(skeleton)
    skeleton.is_closed = True
    for number, (query, has_fixed_width) in enumerate(skeleton.queries):
        yield from query.derive(Details(skeleton, query, number), may_use_star=not has_fixed_width)


def advance(derivation: Steps[None], action: Action | None) -> Choice | None:
    """Take an action, and return the next choice, or `None` if the tree is whole."""
    try:
        return derivation.send(action)
    except StopIteration:
        return None


def teach(statement: Statement, scope: Scope) -> list[Choice]:
    """Return the choices that build a whole tree, each with its action as `current`. This completes its joins."""
    choices: list[Choice] = []
    derivation = derive(statement, scope)
    choice: Choice | None = next(derivation)
    while choice is not None:
        choices.append(choice)
        choice = advance(derivation, choice.current)
    return choices


def read_sql(tree: exp.Expr, schema: Schema, today: date, rules: Collection[str] = RULES) -> Statement:
    """Read a query of SQLite's. The reading is a guess until its rows have been compared with the query's.

    Raises an `OutsideGrammarError` for what the grammar lacks, and a `ValueError` for a faulty query.
    """
    if not isinstance(tree, exp.Query):
        raise OutsideGrammarError("the grammar has only queries")
    return read_statement(simplified(tree.copy()), Reader(schema, EXPRESSIONS, CONDITIONS, rules, today))


def explain(statement: Statement, schema: Schema) -> str:
    """Say in plain English what a statement computes."""
    text = statement.explain(schema)
    return f"{text[0].upper()}{text[1:]}."


def nodes_of(statement: Statement, with_keys: bool = True) -> set[Node]:
    """Return the tables and columns that a statement refers to, with or without the columns that only join it."""
    fields = list(find_all(statement, Field))
    nodes: set[Node] = {occurrence.table for occurrence in find_all(statement, Occurrence)}
    nodes |= {field.column for field in fields}
    nodes |= {field.via.columns[0] for field in fields if field.via}
    nodes |= {related.key.columns[0] for related in find_all(statement, Related) if related.key}
    if with_keys:
        nodes |= {column for key in find_all(statement, Key) for side in key for column in side}
    return nodes


def cells_of(statement: Statement) -> set[Cell]:
    return {literal.source for literal in find_all(statement, Literal) if isinstance(literal.source, Cell)}


def simplified(tree: exp.Expr) -> exp.Expr:
    """Remove what the writer adds by itself: parentheses, and the means to divide safely. WITH becomes subqueries."""
    tree = without_parentheses(tree)
    for node in reversed(list(tree.find_all(exp.Mul, exp.Cast, exp.Nullif))):
        is_real = isinstance(node, exp.Cast) and node.is_type("float", "double")
        is_guard = isinstance(node, exp.Nullif) and node.expression.name == "0" and isinstance(node.parent, exp.Div)
        if is_real or is_guard:
            node.replace(node.this)
        elif isinstance(node, exp.Mul) and exp.Literal.number("1.0") in (node.this, node.expression):
            node.replace(node.expression if node.this.is_number else node.this)
    if (named := tree.args.get("with_")) and not named.args.get("recursive"):
        for definition in reversed(named.expressions):
            for table in [table for table in tree.find_all(exp.Table) if table.name == definition.alias]:
                table.replace(definition.this.subquery(table.alias_or_name))
        named.pop()
    return tree
