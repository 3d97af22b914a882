"""Reads SQL into the grammar's tree, to train on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from latticework.sql.grammar import OutsideGrammarError
from latticework.sql.tree import Condition, Expression, Operand, Ordering, Query, Statement, Value
from latticework.structures.database.schema import Column, Key, Schema, Table

try:
    import sqlglot
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
except ImportError as error:
    raise ImportError("Training text2sql needs sqlglot: pip install sqlglot") from error

FUNCTIONS: dict[type, str] = {exp.Max: "max", exp.Min: "min", exp.Sum: "sum", exp.Avg: "avg", exp.Count: "count"}
OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.GT: ">", exp.LTE: "<=", exp.GTE: ">="}
NEGATIONS = {"in": "not in", "is null": "is not null", "contains": "lacks", "=": "!="}
NEGATIONS |= {negative: positive for positive, negative in NEGATIONS.items()}
PERIOD_FORMATS = ("%Y", "%Y-%m", "%Y-%m-%d")


def read_sql(sql: str, schema: Schema) -> Statement:
    """Raises an `OutsideGrammarError` for what the grammar lacks, and a `ValueError` for a faulty query."""
    try:
        return _statement(sqlglot.parse_one(sql, dialect="sqlite"), schema)
    except (SqlglotError, RecursionError) as error:
        raise ValueError(f"it is not valid SQL: {str(error).splitlines()[0]}") from error


def _outside(node: exp.Expr) -> OutsideGrammarError:
    return OutsideGrammarError(f"the grammar has nothing like {node.sql('sqlite')[:80]}")


def _statement(node: exp.Expr, schema: Schema) -> Statement:
    node = node.unnest()
    if any(node.args.get(part) for part in ("with_", "offset", "windows")):
        raise _outside(node)
    if isinstance(node, exp.SetOperation):
        if not node.args.get("distinct"):
            raise _outside(node)
        # Spider's ORDER BY after a set operation is meant for its right side.
        right = _Reader(schema).query(node.expression.unnest(), ending=node if node.args.get("order") else None)
        return Statement(node.key, [_Reader(schema).query(node.this.unnest()), right])
    source = node.args.get("from_")
    if source and isinstance(source.this, exp.Subquery):
        is_bare = not any(node.args.get(part) for part in ("joins", "where", "group", "order"))
        if not is_bare or [item.unalias().sql() for item in node.expressions] != ["COUNT(*)"]:
            raise OutsideGrammarError("the grammar can only count the rows of a subquery in FROM")
        return Statement("count rows", inner=_statement(source.this, schema))
    return Statement("query", [_Reader(schema).query(node)])


@dataclass
class _Reader:
    """Reads one SELECT."""

    schema: Schema
    tables: dict[str, Table] = field(default_factory=dict)  # by alias
    items: dict[str, exp.Expr] = field(default_factory=dict)  # by alias

    def query(self, node: exp.Expr, ending: exp.Expr | None = None) -> Query:
        if not isinstance(node, exp.Select) or not node.args.get("from_"):
            raise _outside(node)
        ending, joins = ending or node, node.args.get("joins", [])
        for clause in (node.args["from_"], *joins):
            self._add_source(clause)
        self.items = {item.alias.lower(): item.this for item in node.expressions if item.alias}

        query = Query("distinct" if node.args.get("distinct") else "all", tables=list(self.tables.values()))
        query.select = [self.expression(item) for item in node.expressions]
        filters = []
        for clause in [*(join.args.get("on") for join in joins), node.args.get("where") and node.args["where"].this]:
            for test in _operands(clause, exp.And) if clause and clause != exp.true() else ():
                if (key := self._key(test)) and self._is_join(key, test):
                    query.joins.append(key)
                else:
                    filters.append(self.condition(test))
        query.where = _chain("and", filters)
        if group := node.args.get("group"):
            query.group = [self._key_expression(key, query) for key in group.expressions]
        if having := node.args.get("having"):
            query.having = self.condition(having.this)
        for key in ending.args["order"].expressions if ending.args.get("order") else ():
            query.order.append(
                Ordering(self._key_expression(key.this, query), "desc" if key.args.get("desc") else "asc")
            )
        if limit := ending.args.get("limit"):
            query.count = self.operand(limit.expression)
            query.limit = "one" if query.count.value == 1 else "many"
        return query

    def expression(self, node: exp.Expr) -> Expression:
        node = node.unalias().unnest()
        if isinstance(node, exp.Star):
            return Expression("star")
        if isinstance(node, exp.Column):
            if column := self._column(node):
                return Expression("column", column)
            if node.name.lower() in self.items:
                return self._aliased(node)
            if not node.is_star:
                raise ValueError(f"the query's tables have no column {node.sql()}")
        if type(node) in OPERATORS:
            return Expression(
                OPERATORS[type(node)], operands=[self.expression(node.this), self.expression(node.expression)]
            )
        if type(node) in FUNCTIONS and not node.expressions:
            rule, argument = FUNCTIONS[type(node)], node.this
            if rule == "count" and (argument is None or argument.is_star or argument.is_number):
                return Expression("count(*)")
            if isinstance(argument, exp.Distinct) and len(argument.expressions) == 1:
                rule, argument = "count distinct" if rule == "count" else rule, argument.expressions[0]
            return Expression(rule, operands=[self.expression(argument)])
        raise _outside(node)

    def condition(self, node: exp.Expr) -> Condition:
        node = node.unnest()
        if isinstance(node, exp.And | exp.Or):
            return _chain(node.key, [self.condition(part) for part in _operands(node, type(node))])
        is_negated = isinstance(node, exp.Not) or bool(node.args.get("negate"))
        test = self._test(node.this.unnest() if isinstance(node, exp.Not) else node)
        if is_negated:
            if test.operator not in NEGATIONS or test.parts:
                raise _outside(node)
            test.operator = NEGATIONS[test.operator]
        return test

    def operand(self, node: exp.Expr) -> Operand:
        value = self._literal(node.unnest())
        return Operand("expression", expression=self.expression(node)) if value is None else Operand(value=value)

    def _test(self, node: exp.Expr) -> Condition:
        if isinstance(node, exp.Not):
            return self.condition(node)
        if not isinstance(node, exp.Predicate):
            raise _outside(node)
        left, right = self.expression(_without_period_format(node.this)), node.args.get("query") or node.expression
        operator = COMPARISONS.get(type(node), node.key)
        if isinstance(right, exp.Subquery) and (type(node) in COMPARISONS or operator == "in"):
            return Condition("nested", left=left, operator=operator, statement=_statement(right, self.schema))
        if isinstance(node, exp.In):
            return _chain("or", [Condition("test", left=left, operands=[self.operand(x)]) for x in node.expressions])
        if isinstance(node, exp.Is) and isinstance(right, exp.Null):
            return Condition("test", left=left, operator="is null")
        if isinstance(node, exp.Between):
            operands = [self.operand(node.args["low"]), self.operand(node.args["high"])]
        elif type(node) in COMPARISONS or isinstance(node, exp.Like | exp.ILike):
            operands = [self.operand(right)]
        else:
            raise _outside(node)
        if isinstance(node, exp.Like | exp.ILike):
            ends = str(operands[0].value).startswith("%"), str(operands[0].value).endswith("%")
            operator = {(False, True): "starts with", (True, False): "ends with"}.get(ends, "contains")
        return Condition("test", left=left, operator=operator, operands=operands)

    def _add_source(self, clause: exp.Expr) -> None:
        source = clause.this
        if not isinstance(source, exp.Table) or clause.args.get("side"):
            raise _outside(clause)
        table = self.schema.find(f"{source.db}.{source.name}") or self.schema.find(source.name)
        if not isinstance(table, Table):
            raise ValueError(f"the database has no table {source.name}")
        if table in self.tables.values():
            raise OutsideGrammarError(f"the grammar cannot join {table.name} twice")
        alias = source.alias_or_name.lower()
        self.tables[table.name.lower() if alias in self.tables else alias] = table

    def _aliased(self, node: exp.Column) -> Expression:
        return _Reader(self.schema, self.tables).expression(self.items[node.name.lower()])

    def _key_expression(self, node: exp.Expr, query: Query) -> Expression:
        """Read a key of GROUP BY or ORDER BY, which may be the number of an item."""
        return (
            query.select[int(node.name) - 1]
            if node.is_int and int(node.name) <= len(query.select)
            else self.expression(node)
        )

    def _key(self, node: exp.Expr) -> Key | None:
        if isinstance(node, exp.EQ) and isinstance(node.this, exp.Column) and isinstance(node.expression, exp.Column):
            left, right = self._column(node.this), self._column(node.expression)
            if left and right and left.table != right.table:
                return Key((left,), (right,))
        return None

    def _is_join(self, key: Key, test: exp.Expr) -> bool:
        """In WHERE, two columns join their tables only if a key says so. Otherwise they are merely compared."""
        pairs = [{*pair} for known in self.schema.keys for pair in zip(*known, strict=True)]
        return isinstance(test.find_ancestor(exp.Join, exp.Where), exp.Join) or {*key.columns, *key.targets} in pairs

    def _column(self, node: exp.Column) -> Column | None:
        qualifier = node.table.lower()
        tables = [
            table
            for alias, table in self.tables.items()
            if qualifier in ("", alias, self.schema.bare_name(table).lower())
        ]
        if not tables:
            raise OutsideGrammarError(f"the grammar has no correlated subqueries, as with {node.sql()}")
        found = (self.schema.find(table.name, node.name) for table in tables)
        return next((column for column in found if isinstance(column, Column)), None)

    def _literal(self, node: exp.Expr) -> Value | None:
        if isinstance(node, exp.Boolean):
            return int(node.this)
        if node.is_number:
            return int(node.to_py()) if node.is_int else float(node.to_py())
        is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
        # SQLite reads "Paris" as a string if no column has that name.
        return node.name if node.is_string or (is_quoted and not self._column(node)) else None  # type: ignore[arg-type]


def _without_period_format(node: exp.Expr) -> exp.Expr:
    """Read `strftime('%Y', day)` as `day`: in the grammar, a date is compared with a whole year or month."""
    if isinstance(node, exp.TimeToStr) and node.args["format"].name in PERIOD_FORMATS:
        return node.find(exp.Column) or node
    return node


def _operands(node: exp.Expr, connective: type[exp.Expr]) -> Iterator[exp.Expr]:
    node = node.unnest()
    if isinstance(node, connective):
        yield from _operands(node.this, connective)
        yield from _operands(node.expression, connective)
    else:
        yield node


def _chain(rule: str, parts: list[Condition]) -> Condition:
    if len(parts) < 2:
        return parts[0] if parts else Condition()
    return Condition(rule, [parts[0], _chain(rule, parts[1:])])
