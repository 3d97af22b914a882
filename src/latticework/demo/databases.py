"""Opens the database that a visitor has chosen, shows what is in it, and finds questions that fit it."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from latticework.demo import lender
from latticework.demo.inputs import file_of
from latticework.demo.messages import caught_warnings, listed, notes
from latticework.demo.models import pipeline_of
from latticework.drawings.canvas import Drawing
from latticework.drawings.markup import counted, element, hint
from latticework.io.files import suffix_of
from latticework.structures.database.database import Database
from latticework.structures.database.sources.opening import TABLE_SUFFIXES
from latticework.text.words import split_name

Description = Mapping[str, Any]  # from `Database.describe`, or one of its tables or columns

JSON_START = re.compile(r'\s*\{\s*"')
NO_MEASURES = {"id", "no", "number", "code", "key", "year", "zip"}
OPEN_TABLES, ASKED_TABLES = 3, 2
MAX_QUESTIONS, MAX_QUESTION = 4, 80  # the latter in characters


class Choice(NamedTuple):
    """Without files, it is the example."""

    files: tuple[Path, ...]
    definitions: str = ""
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None


class Opened(NamedTuple):
    database: Database
    warnings: list[str]


@lru_cache(maxsize=8)
def open_database(choice: Choice) -> Opened:
    """The path of an upload has a digest of its content, so a cached database is never stale."""
    name = "definitions.json" if JSON_START.match(choice.definitions) else "definitions.yaml"
    formats: dict[str, Any] = {"decimal": choice.decimal, "day_first": choice.day_first, "encoding": choice.encoding}
    with file_of(name, choice.definitions) as file, caught_warnings() as warnings:
        database = Database(_source(choice.files), definitions=file if choice.definitions.strip() else None, **formats)
    return Opened(database, warnings)


def is_table(file: Path) -> bool:
    return suffix_of(file) in TABLE_SUFFIXES


def _source(files: tuple[Path, ...]) -> Any:
    if len(files) > 1 and (others := [file.name for file in files if not is_table(file)]):
        raise ValueError(f"Upload {others[0]} alone. Only CSV, Excel and Parquet files can be combined.")
    return lender.tables() if not files else files[0] if len(files) == 1 else files


def contents(opened: Opened) -> list[Drawing]:
    description = opened.database.describe()
    tables = description["tables"]
    keys = [f"{', '.join(key['columns'])} → {', '.join(key['targets'])}" for key in description["keys"]]
    return [
        *notes(opened.warnings),
        *(_table(table, is_open=len(tables) <= OPEN_TABLES) for table in tables),
        *([hint(f"Joined by {listed(keys)}")] if keys else []),
        *([hint("Orange columns come from your definitions.")] if opened.database.schema.formulas else []),
    ]


def _table(table: Description, is_open: bool) -> Drawing:
    title = element(
        "summary", element("b", table["name"]), " ", element("small", counted(len(table["columns"]), "column"))
    )
    columns = (
        element(
            "span.tag.own" if column["formula"] else "span.tag", column["name"], " ", element("small", column["type"])
        )
        for column in table["columns"]
    )
    return element("details", title, element("div.flow", *columns), **({"open": ""} if is_open else {}))


@lru_cache(maxsize=8)
def fitting_questions(choice: Choice) -> list[str]:
    """Make questions of the widest tables' names, and keep those of which the model is surest."""
    if not choice.files:
        return list(lender.QUESTIONS)
    database = open_database(choice).database
    tables = sorted(database.describe()["tables"], key=lambda table: -len(table["columns"]))[:ASKED_TABLES]
    questions = [question for table in tables for question in _questions(table) if len(question) <= MAX_QUESTION]
    results = pipeline_of("text2sql")(questions, database=database)
    scores = {question: result["score"] for question, result in zip(questions, results, strict=True) if result["sql"]}
    return sorted(scores, key=lambda question: -scores[question])[:MAX_QUESTIONS]


def _questions(table: Description) -> Iterator[str]:
    columns = {" ".join(split_name(column["name"])): column for column in table["columns"]}
    things = " ".join(split_name(table["name"]))
    measure = next((name for name, column in columns.items() if _is_measure(name, column)), None)
    category = next((name for name, column in columns.items() if column["values"]), None)
    has_dates = any(column["type"] in ("date", "timestamp") for column in columns.values())
    if has_dates:
        yield f"Total {measure} by month" if measure else f"Number of {things} by month"
    if category:
        yield f"Average {measure} for each {category}" if measure else f"Number of {things} for each {category}"
    if measure:
        yield f"What is the highest {measure}?"
    yield f"How many {things} are there?"


def _is_measure(name: str, column: Description) -> bool:
    is_stored_number = column["type"] == "number" and not column["formula"]
    return is_stored_number and not column["primary_key"] and NO_MEASURES.isdisjoint(name.split())
