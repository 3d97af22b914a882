"""Generates questions with their SQL on a given database: the kinds that users ask and Spider does not teach."""

import random
from collections.abc import Callable
from typing import NamedTuple

from latticework import Database
from latticework.structures.database.schema import Column, Node, Table, table_of
from latticework.structures.database.sources.sqlite_file import quoted

MONTHS = "January February March April May June July August September October November December"
DATE_WORDS = {"date", "datetime", "time", "of", "at", "on", "dt", "timestamp"}
VERBS = {"birth": "born", "dob": "born", "payment": "paid", "sale": "sold", "order": "placed", "became": "joined"}
PLACES = "Oregon Bavaria Kerala Lisbon Ontario Nairobi Osaka Brazil Texas Norway Quebec Manchester Tuscany Peru"
PLACE_WORDS = "city country state town address location nation region place origin county district from street code"
SMALL_TALK = """
    Will it rain tomorrow?|Tell me a joke.|Who are you?|What time is it?|hello|How do I bake bread?|Thanks a lot!
    What is the meaning of life?|Translate this into French.|Who won the World Cup?|asdf qwer|Write a poem.
    What's the capital of Mongolia?|How are you today?|Is it cold outside?|What should I eat tonight?|Can you help me?
    How tall is Mount Everest?|What's new?|Why is the sky blue?|How many moons does Jupiter have?|Play some jazz.
"""


class Phrase(NamedTuple):
    text: str
    sql: str


def choose(options: str) -> str:
    return random.choice([option.strip() for option in options.replace("\n", "|").split("|") if option.strip()])


def small_talk() -> Phrase:
    return Phrase(choose(SMALL_TALK), "")


def sql_name(column: Column) -> str:
    return f"{quoted(column.table.name)}.{quoted(column.name)}"


class Asker:
    """Asks about one table. Each method gives `None` if the table lacks the columns that it needs."""

    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table, schema = database, table, database.schema
        keys = schema.primary_keys | {column for key in schema.keys for column in key.columns}
        self.plain = [c for c in schema.tables[table] if c not in keys and self.words(c)[-1] not in ("id", "code")]
        self.dates = [column for column in self.plain if schema.types[column] in ("date", "timestamp")]
        self.amounts = [
            c for c in self.plain if schema.types[c] == "number" and not self.has(c, "year phone zip number")
        ]
        self.kinds = [c for c in self.plain if schema.types[c] == "text" and database.cells.cells.get(c)]
        self.parents = [key for key in schema.keys if key.tables[0] == table != key.tables[1]]

    def words(self, node: Node) -> list[str]:
        return self.database.names.words[node]

    def has(self, node: Node, words: str) -> bool:
        return any(word in "".join(self.words(node)) for word in words.split())

    def name(self, node: Node) -> str:
        words = self.words(node)
        repeats_table = isinstance(node, Column) and len(words) > 1 and self.name(node.table).startswith(words[0])
        return " ".join(words[1:] if repeats_table and random.random() < 0.5 else words)

    def plural(self, table: Table) -> str:
        name = self.name(table)
        return name if name.endswith(("s", "people")) else name[:-1] + "ies" if name.endswith("y") else name + "s"

    def label(self, table: Table) -> list[Column]:
        """Return the columns that say which row is meant: its name or title, or a first and a last name."""
        names = [column for column in self.database.schema.tables[table] if self.has(column, "name title")]
        personal = [column for column in names if self.has(column, "first last fname lname")]
        return personal[:2] if len(personal) > 1 else names[:1]

    def ask(self, *tests: Callable[[], Phrase | None]) -> Phrase | None:
        phrases = [test() for test in tests]
        found = [phrase for phrase in phrases if phrase]
        if len(found) < len(phrases):
            return None
        which = " and ".join(phrase.text for phrase in found)
        which = which.replace(" and with ", random.choice([" and ", " with ", " and with "]))
        where = " AND ".join(phrase.sql for phrase in found if phrase.sql)
        forms = [self.count, self.listing, self.listing, self.total, self.breakdown, self.ranking]
        question = random.choice(forms if found else forms[1:] + forms[3:])(which, f" WHERE {where}" if where else "")
        return question and Phrase(" ".join(question.text.split()).replace(" ?", "?").replace(" .", "."), question.sql)

    def count(self, which: str, where: str) -> Phrase:
        things, verbal = self.plural(self.table), _as_predicate(which)
        text = choose(f"""How many {things} {verbal}?|How many {things} {verbal}?|Count the {things} {which}.
            Number of {things} {which}|What is the number of {things} {which}?|How many {things} do we have {which}?""")
        return Phrase(text, f"SELECT count(*) FROM {quoted(self.table.name)}{where}")

    def listing(self, which: str, where: str) -> Phrase | None:
        things, columns = self.plural(self.table), self.label(self.table)
        if self.plain and random.random() < 0.4:
            columns = random.sample(self.plain, min(len(self.plain), random.choice([1, 1, 2])))
            names = " and ".join(map(self.name, columns))
            text = choose(f"Show the {names} of {things} {which}.|What is the {names} of the {things} {which}?")
        else:
            text = choose(
                f"List {things} {which}.|Show me all {things} {which}|{things} {which}|Find the {things} {which}."
            )
            text = f"Which {things} {_as_predicate(which)}?" if which and random.random() < 0.45 else text
        return Phrase(text, f"SELECT {', '.join(map(sql_name, columns)) or '*'} FROM {quoted(self.table.name)}{where}")

    def total(self, which: str, where: str) -> Phrase | None:
        if not self.amounts:
            return None
        measure, things = self.measure(), self.plural(self.table)
        text = choose(f"""What is the {measure.text} of {things} {which}?|{measure.text} of all {things} {which}
            What was the {measure.text} for {things} {which}?""")
        return Phrase(text, f"SELECT {measure.sql} FROM {quoted(self.table.name)}{where}")

    def breakdown(self, which: str, where: str) -> Phrase | None:
        if not (grouping := self.grouping()):
            return None
        name, items, source, key = grouping
        measure, by = self.measure(count=0.4), choose("per|by|for each|in each")
        subject = (
            f"{measure.text} of {self.plural(self.table)} {which}"
            if which or "number" in measure.text
            else measure.text
        )
        text = choose(f"{subject} {by} {name}|Show the {subject} {by} {name}.|What is the {subject} {by} {name}?")
        return Phrase(text, f"SELECT {items}, {measure.sql} FROM {source}{where} GROUP BY {key}")

    def ranking(self, which: str, where: str) -> Phrase | None:
        if not (grouping := self.grouping()):
            return None
        name, items, source, key = grouping
        measure, size = self.measure(count=0.4, functions="sum|sum|avg"), random.choice([1, 1, 3, 5, 10])
        subject = (
            f"{measure.text} of {self.plural(self.table)} {which}"
            if which or "number" in measure.text
            else measure.text
        )
        shown = random.choice([size, {1: "one", 3: "three", 5: "five", 10: "ten"}[size]])
        many = choose(f"Top {shown} {name}s by {subject}|Which {shown} {name}s have the highest {subject}?")
        text = f"Which {name} has the {choose('highest|largest')} {subject}?" if size == 1 else many
        return Phrase(
            text, f"SELECT {items} FROM {source}{where} GROUP BY {key} ORDER BY {measure.sql} DESC LIMIT {size}"
        )

    def measure(self, count: float = 0.0, functions: str = "sum|sum|sum|avg|avg|max") -> Phrase:
        if not self.amounts or random.random() < count:
            return Phrase("number", "count(*)")
        column, function = random.choice(self.amounts), choose(functions)
        adjective = {"sum": "total", "avg": "average", "max": "highest"}[function]
        return Phrase(f"{adjective} {self.name(column)}", f"{function}({sql_name(column)})")

    def grouping(self) -> tuple[str, str, str, str] | None:
        """Return what rows are grouped by: its name in a question, and its items, FROM and GROUP BY."""
        source, key = quoted(self.table.name), random.choice(self.parents) if self.parents else None
        if key and (label := self.label(parent := key.tables[1])) and random.random() < 0.6:
            source += f" JOIN {quoted(parent.name)} ON {sql_name(key.columns[0])} = {sql_name(key.targets[0])}"
            return (
                self.name(parent).removesuffix("s"),
                ", ".join(map(sql_name, label)),
                source,
                sql_name(key.targets[0]),
            )
        kinds = [column for column in self.kinds if not self.has(column, "name title detail description address")]
        column = random.choice(kinds) if kinds else None
        return column and (self.name(column), sql_name(column), source, sql_name(column))

    def null_test(self) -> Phrase | None:
        columns = self.plain + [key.columns[0] for key in self.parents]
        if not columns:
            return None
        column = random.choice(columns)
        name = self.name(column).removesuffix(" id")
        if random.random() < 0.65:
            text = choose(f"""with no {name}|with no {name}|without a {name}|without {name}|with a missing {name}
                whose {name} is {choose("missing|null|unknown|not set|empty|blank|not recorded|NULL")}
                that do not have a {name}|that don't have a {name}|that are missing a {name}|with no {name} on file""")
            if column in self.dates and (verb := self.verb(column)) and random.random() < 0.7:
                text = choose(f"that have not been {verb} yet|that were never {verb}|that are not {verb} yet")
            return Phrase(text, f"{sql_name(column)} IS NULL")
        text = choose(f"""with a {name}|with a {name} {choose("on file|recorded|set")}|with a known {name}
            whose {name} is {choose("not null|known|not missing|not empty|filled in|set")}""")
        return Phrase(text, f"{sql_name(column)} IS NOT NULL")

    def date_test(self) -> Phrase | None:
        if not self.dates:
            return None
        column, year, style = (
            random.choice(self.dates),
            random.randint(1985, 2030),
            random.choice([0, 0, 0, 0, 1, 1, 2, 3, 3]),
        )
        first, last = _period(year, style), _period(year + random.randint(style == 0, 3), style)
        when, test = random.choice(
            [(f"{'on' if style > 1 else choose('in|in|in|during')} {first.text}", f"= {first.sql}")] * 4
            + [(f"after {first.text}", f"> {first.sql}"), (f"before {first.text}", f"< {first.sql}")]
            + [(f"{choose('since|since|on or after')} {first.text}", f">= {first.sql}")]
            + [(f"between {first.text} and {last.text}", f"BETWEEN {first.sql} AND {last.sql}")]
            + [(f"from {first.text} {choose('to|to|through')} {last.text}", f"BETWEEN {first.sql} AND {last.sql}")]
        )
        options = [f"with a {self.name(column)} {when}", f"whose {self.name(column)} is {when}"]
        if verb := self.verb(column):
            options += [f"{verb} {when}"] * 4
        if column == self.dates[0] and (len(self.dates) == 1 or not verb):
            options += [when, when, f"{choose('made|placed|recorded|issued|created')} {when}"]
        return Phrase(random.choice(options), f"{sql_name(column)} {test}")

    def verb(self, column: Column) -> str | None:
        """Guess the participle that a date column stands for: `hire_date` gives "hired"."""
        words = [word for word in self.words(column) if word not in DATE_WORDS]
        if not words or words[-1] in VERBS or words[-1].endswith("ed"):
            return VERBS.get(words[-1], words[-1]) if words else None
        is_verb = words[-1] in ("hire", "start", "end", "join", "open", "close", "release", "return", "create", "issue")
        return words[-1].removesuffix("e") + "ed" if is_verb else None

    def cell_test(self) -> Phrase | None:
        if not self.kinds:
            return None
        column = random.choice(self.kinds)
        cell = random.choice(list(self.database.cells.cells[column].values()))[0].strip()
        if len(cell.split()) > 3:
            return None
        shown, name = random.choice([cell, cell, cell.lower()]), self.name(column)
        text = choose(f"with {name} {shown}|whose {name} is {shown}|with the {shown} {name}")
        text = f"{choose('in|from')} {shown}" if self.has(column, PLACE_WORDS) and random.random() < 0.8 else text
        return Phrase(text, f"{sql_name(column)} = '{cell.replace(chr(39), chr(39) * 2)}'")

    def amount_test(self) -> Phrase | None:
        if not self.amounts:
            return None
        column, value = random.choice(self.amounts), random.choice([2, 5, 18, 25, 40, 65, 100, 500, 1000, 25000, 9.99])
        words, operator = random.choice([("over|above|of more than", ">"), ("under|below", "<"), ("of at least", ">=")])
        text = f"with {choose('a|the') if 'of' in words else ''} {self.name(column)} {choose(words)} {value:,}"
        if self.words(column) == ["age"] and operator != ">=":
            text = f"{choose('over|older than' if operator == '>' else 'under|younger than')} {value:,}"
        return Phrase(text, f"{sql_name(column)} {operator} {value}")

    def stray_place(self) -> Phrase | None:
        """Name a place that the schema has no column for. The query then leaves it out, and the pipeline says so."""
        tables = [self.table, *self.database.schema.neighbours[self.table]]
        if any(self.has(node, PLACE_WORDS) for node in self.database.schema.nodes if table_of(node) in tables):
            return None
        return Phrase(f"{choose('from|from|in')} {random.choice(PLACES.split())}", "")


def generate(databases: list[Database]) -> tuple[Database, Phrase]:
    """Return a question on one of the databases."""
    patterns = [["date"]] * 7 + [["null"]] * 5 + [[]] * 3 + [["cell"], ["amount"], ["stray"], ["amount", "stray"]]
    patterns += [["cell", "date"], ["date", "amount"], ["cell", "null"], ["null", "date"]]
    pattern = random.choice(patterns)
    while True:
        database = random.choice(databases)
        asker = Asker(database, random.choice(list(database.schema.tables)))
        tests = {"date": asker.date_test, "null": asker.null_test, "cell": asker.cell_test}
        tests |= {"amount": asker.amount_test, "stray": asker.stray_place}
        if question := asker.ask(*(tests[name] for name in pattern)):
            text = question.text.replace(" and from ", " from ").replace(" and in ", " in ")
            return database, Phrase(text[0].upper() + text[1:], question.sql)


def _as_predicate(which: str) -> str:
    """Turn "with no email" into "have no email"."""
    for start, verb in (
        ("with ", "have "),
        ("without ", "are without "),
        ("that ", ""),
        ("whose ", "are there whose "),
    ):
        if which.startswith(start):
            return verb + which.removeprefix(start)
    return f"{choose('were|were|are') if which[:2] not in ('in', 'on') else choose('were there|are')} {which}"


def _period(year: int, style: int) -> Phrase:
    month, day = random.randint(1, 12), random.randint(1, 28)
    name, iso = MONTHS.split()[month - 1], f"{year}-{month:02}-{day:02}"
    text = [str(year), f"{name} {year}", choose(f"{name} {day}, {year}|{day} {name} {year}"), iso][style]
    return Phrase(text, f"'{iso[: [4, 7, 10, 10][style]]}'")
