"""What a user must know about the columns that an answer rests on."""

from dataclasses import dataclass, field

from latticework.sql.constructs.query import Query
from latticework.sql.constructs.statement import Statement
from latticework.sql.syntax import exp
from latticework.sql.tree import Expression
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column, Node, Schema, table_of
from latticework.structures.database.storage import storage_of


@dataclass(frozen=True)
class MeasuringWriter(Writer):
    """Notes each column whose size counts, as it is sorted, compared or added up."""

    measured: list[Column] = field(default_factory=list)

    def quantity(self, expression: Expression) -> exp.Expr:
        if expression.origin is not None:
            self.measured.append(expression.origin)
        return super().quantity(expression)


def caveats(statement: Statement, schema: Schema) -> list[str]:
    writer = MeasuringWriter(schema, Query())
    tree = statement.write(writer)
    remarks = warnings_for(tree, schema)
    has_number = any(node.is_number and not isinstance(node.parent, exp.Limit) for node in tree.find_all(exp.Literal))
    for column in dict.fromkeys(writer.measured):
        name = f"{column.table.name}.{column.name}"
        if column in schema.figures_as_text and column not in schema.warnings:
            cell = schema.figures_as_text[column]
            remarks.append(
                f"{name} is text, such as {cell!r}, so it is not sorted or added up as numbers or dates are."
            )
        elif has_number and storage_of(schema.declared.get(column, "")) == "interval":
            remarks.append(f"Beside a number, {name} counts in seconds.")
    return remarks


def warnings_for(query: exp.Expr, schema: Schema) -> list[str]:
    """Return the warnings on the tables and columns that any SQL names, or takes in by a star."""
    tables = {table.name.lower() for table in query.find_all(exp.Table)}
    columns = {column.name.lower() for column in query.find_all(exp.Column)}
    has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))

    def is_used(node: Node) -> bool:
        is_named = not isinstance(node, Column) or has_star or node.name.lower() in columns
        return is_named and schema.bare_name(table_of(node)).lower() in tables

    return [warning for node, warning in schema.warnings.items() if is_used(node)]
