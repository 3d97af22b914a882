"""Writes questions about a database's flags, such as "inactive users": the business set has few negated ones."""

import random

from latticework import Database
from latticework.structures.database.schema import Column
from latticework.structures.database.sources.sqlite_file import quoted
from latticework.text.words import split_name

FILLERS = {"is", "flag", "flg", "yn", "ind", "c", "tbl", "dim", "fct"}
PREFIXES = {"active": "in", "complete": "in", "valid": "in", "eligible": "in", "paid": "un", "available": "un"}
COUNTS = ("How many {} are there?", "number of {}", "Count the {}.", "{} count")
LISTS = ("{}", "{}", "List the {}.", "show me {}", "Who are the {}?")


def flag_question(database: Database) -> tuple[str, str] | None:
    """Return a question with its query, if the database has a flag that is named by one adjective."""
    flags = [column for column, cells in database.cells.flags.items() if len(cells) == 2 and _adjective(column)]
    if not flags:
        return None
    column, holds = random.choice(flags), random.random() < 0.35
    adjective, table = _adjective(column), column.table
    things = " ".join(word for word in split_name(table.name) if word not in FILLERS).removesuffix("s") + "s"
    opposite = PREFIXES.get(adjective, "un") + adjective
    phrases = [f"{adjective} {things}", f"{things} that are {adjective}"]
    if not holds:
        phrases = [f"{opposite} {things}"] * 3 + [f"{things} that are {opposite}", f"{things} that are not {adjective}"]
    names = [other for other in database.schema.tables[table] if {"name", "title"} & set(split_name(other.name))]
    is_listed = len(names) == 1 and random.random() < 0.6
    value = database.cells.flags[column]["true" if holds else "false"]
    item = quoted(names[0].name) if is_listed else "count(*)"
    query = f"SELECT {item} FROM {quoted(table.name)} WHERE {quoted(column.name)} = {value!r}"
    return random.choice(LISTS if is_listed else COUNTS).format(random.choice(phrases)), query


def _adjective(column: Column) -> str:
    words = [word for word in split_name(column.name) if word not in FILLERS]
    return words[0] if len(words) == 1 and (words[0] in PREFIXES or words[0].endswith("ed")) else ""
