"""Shows a schema as plain values, so that a user can check what was understood."""

from typing import Any

from latticework.structures.database.names import NameIndex
from latticework.structures.database.schema import Column, Schema
from latticework.structures.database.terms.categories import Categories


def describe(schema: Schema, names: NameIndex, categories: Categories) -> dict[str, Any]:
    def column_of(column: Column) -> dict[str, Any]:
        return {
            "name": column.name,
            "type": schema.types[column],
            "declared": schema.declared.get(column),
            "primary_key": column in schema.primary_keys,
            "description": names.descriptions.get(column),
            "formula": schema.formulas[column].sql if column in schema.formulas else None,
            "values": {str(cell.value): categories.meanings.get(cell, []) for cell in categories.cells.get(column, ())},
        }

    tables = [
        {"name": table.name, "description": names.descriptions.get(table), "columns": list(map(column_of, columns))}
        for table, columns in schema.tables.items()
    ]
    keys = [{"columns": _full_names(key.columns), "targets": _full_names(key.targets)} for key in schema.keys]
    return {"tables": tables, "keys": keys}


def _full_names(columns: tuple[Column, ...]) -> list[str]:
    return [f"{column.table.name}.{column.name}" for column in columns]
