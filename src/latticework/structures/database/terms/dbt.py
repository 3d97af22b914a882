"""Reads what dbt's `schema.yml` says about a database: descriptions, relationships and accepted values."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from latticework.structures.database.catalog import CatalogNames, Reference
from latticework.structures.database.schema import Column, Node, Table
from latticework.text.words import stems

SECTIONS = ("models", "seeds", "snapshots", "sources")
REFERENCE = re.compile(r"""(?:ref|source)\(\s*(?:['"][^'"]*['"]\s*,\s*)?['"]([^'"]+)['"]""")
TEMPLATE = re.compile(r"\{\{.*?\}\}", re.DOTALL)  # such as doc("orders"), whose text is in another file

Entry = Mapping[str, Any]


def is_dbt(document: Entry) -> bool:
    return any(section in document for section in SECTIONS)


def read_dbt(document: Entry, names: CatalogNames) -> dict[Column, dict[str, list[str]]]:
    """Add descriptions and keys to the catalog, and return each column's accepted values, as `values=` has them.

    A project describes models that are never built, so what the database lacks gets a warning and no error.
    """
    try:
        return DbtReader(document, names).read()
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"The definitions are not as dbt's schema.yml has them: {error!r}.") from error


class DbtReader:
    def __init__(self, document: Entry, names: CatalogNames) -> None:
        self.names, self.catalog = names, names.catalog
        self.models = [(model, self._find_table(model, schema)) for model, schema in _models(document)]
        self.tables = {model["name"]: table for model, table in self.models if table}
        self.values: dict[Column, dict[str, list[str]]] = {}
        self.unknown: list[str] = []

    def read(self) -> dict[Column, dict[str, list[str]]]:
        for model, table in self.models:
            if table is None:
                self.unknown.append(model["name"])
            else:
                self._read_model(model, table)
        if self.unknown:
            self.catalog.unread.append(f"dbt names what the database lacks: {', '.join(dict.fromkeys(self.unknown))}.")
        return self.values

    def _read_model(self, model: Entry, table: Table) -> None:
        self._describe(table, model)
        for entry in model.get("columns") or ():
            if column := self._find_column(table, entry["name"]):
                self._describe(column, entry)
                for name, arguments in _tests(entry):
                    self._read_test(name, arguments, column)
        for name, arguments in _tests(model):
            if "column_name" in arguments and name in ("relationships", "accepted_values"):
                self._read_test(name, arguments, self._find_column(table, arguments["column_name"]))

    def _read_test(self, name: str, arguments: Entry, column: Column | None) -> None:
        if column and name == "accepted_values" and not isinstance(arguments["values"], str):  # or else a template
            self.values[column] = {str(code): [str(code)] if stems(str(code)) else [] for code in arguments["values"]}
        elif column and name == "relationships":
            parent = match[1] if (match := REFERENCE.search(arguments["to"])) else arguments["to"]
            table = self.tables.get(parent) or self._find_table({"name": parent}, None)
            if table is None:
                self.unknown.append(parent)
            elif target := self._find_column(table, arguments["field"]):
                self.catalog.references.append(Reference([column], table.name, [target.name]))

    def _describe(self, node: Node, entry: Entry) -> None:
        if text := " ".join(TEMPLATE.sub("", entry.get("description") or "").split()):
            self.catalog.comments[node] = text

    def _find_table(self, model: Entry, schema: str | None) -> Table | None:
        name = model.get("identifier") or (model.get("config") or {}).get("alias") or model["name"]
        found = self.names.schema.find(f"{schema}.{name}") or self.names.schema.find(name)
        return found if isinstance(found, Table) else None

    def _find_column(self, table: Table, name: str) -> Column | None:
        found = self.names.schema.find(table.name, name.strip('"`'))
        if not isinstance(found, Column):
            self.unknown.append(f"{table.name}.{name}")
            return None
        return found


def _models(document: Entry) -> Iterator[tuple[Entry, str | None]]:
    """Yield what stands for a table, with its schema if that is known."""
    for section in SECTIONS[:-1]:
        yield from ((model, None) for model in document.get(section) or ())
    for source in document.get("sources") or ():
        yield from ((table, source.get("schema") or source["name"]) for table in source.get("tables") or ())


def _tests(entry: Entry) -> Iterator[tuple[str, Entry]]:
    """Yield the tests that have arguments. Newer versions of dbt put those under a key of their own."""
    for test in [*(entry.get("tests") or ()), *(entry.get("data_tests") or ())]:
        if isinstance(test, Mapping):
            for name, given in [(test["test_name"], test)] if "test_name" in test else test.items():
                if isinstance(given, Mapping):
                    yield name, {**given, **(given.get("arguments") or {})}
