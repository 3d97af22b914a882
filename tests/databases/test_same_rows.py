"""Statements from the whole grammar run on every engine, and give the rows that SQLite gives."""

import os
import random
import sqlite3
from collections import Counter, namedtuple
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from latticework.sql.constructs.query import Query
from latticework.sql.constructs.statement import STATEMENTS, Statement
from latticework.sql.constructs.windows import Series
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import CONDITIONS, EXPRESSIONS, advance, derive
from latticework.sql.syntax import exp
from latticework.sql.tree import Condition, Expression, find_all
from latticework.sql.writing.coercion import Coercion
from latticework.sql.writing.printing import print_sql
from latticework.sql.writing.strict import StrictWriter
from latticework.sql.writing.writer import Writer
from latticework.tokenization.linking.literals import fill_values
from tests.support.engines import ENGINES, opened
from tests.support.sql import whole_reading

Case = namedtuple("Case", "seed statement sql arrange rows")

SEEDS = range(int(os.environ.get("LATTICEWORK_DRAWS", 500)))
MAX_ACTIONS = 45
SIZES = ("statement", "condition", "keys", "limit", "argument", "bands")  # whose first rule is the shortest
QUESTION = "O'Neil or Oslo in March 2024, top 3 or 2 over 40.5 with 50% since 2023"
TABLES = """
    CREATE TABLE staff (
        id INT PRIMARY KEY, name VARCHAR(20), city VARCHAR(20), born DATE, remote BOOLEAN, pay DECIMAL(9, 2), boss INT,
        FOREIGN KEY (boss) REFERENCES staff (id)
    );
    CREATE TABLE sales (
        id INT PRIMARY KEY, seller INT, sold {timestamp}, units INT, price_cents INT, weight DOUBLE PRECISION,
        paid_at BIGINT,
        FOREIGN KEY (seller) REFERENCES staff (id)
    )
"""
STAFF = [
    "(1, 'O''Neil', 'Oslo', '1980-02-29', true, 4100.5, NULL)",
    "(2, 'Ada', 'Oslo', '2024-03-03', false, 900, 1)",
    "(3, 'Bo 50%', NULL, '1999-12-31', true, NULL, 1)",
    "(4, 'Zoë', 'Rome', NULL, NULL, 40.5, 2)",
    "(5, 'Ada', 'Lima', '2023-02-04', false, 2, 2)",
]
SALES = [
    "(1, 1, '2024-03-03 09:30:00', 3, 1250, 0.5, 1709632800)",
    "(2, 1, '2024-03-31 23:59:30', 2, 99, 41.25, 1717236000)",
    "(3, 2, '2023-12-31 12:00:00', 0, 300, NULL, 1704067199)",
    "(4, 2, '2025-02-04 01:15:00', 7, NULL, 3, NULL)",
    "(5, 4, NULL, 2, 4050, 2, 1736000000)",
    "(6, NULL, '2024-01-01 18:00:00', 50, 7, 0.25, 1709632800)",
    "(7, 1, '2024-03-04 09:00:00', NULL, 200, 8, 1711929601)",
]


def script(engine, staff=STAFF, sales=SALES):
    # Which of two texts is less, or whether they are equal, is up to a database's collation.
    collation = ["ALTER DATABASE COLLATE utf8mb4_nopad_bin"] if engine == "mysql" else []
    tables = TABLES.format(timestamp="DATETIME" if engine == "mysql" else "TIMESTAMP").split(";")
    rows = [f"INSERT INTO {name} VALUES {row}" for name, rows in (("staff", staff), ("sales", sales)) for row in rows]
    return [*collation, *tables, *rows]


@dataclass(frozen=True)
class ShufflingWriter(Writer):
    """Breaks every tie at random."""

    def grouped(self, select):
        return select.order_by("coin()", copy=False) if select.args.get("order") or select.args.get("limit") else select

    def scalar(self, select):
        return (
            exp.select("*").from_(select.subquery("any_row")).order_by("coin()")
            if not select.args.get("order")
            else select
        )


def draw_statement(scope, seed):
    """Draw from the whole grammar until a statement is short: a long one seldom has rows, or types that agree."""
    draw = random.Random(seed)
    while True:
        derivation = derive(statement := Statement(), scope)
        choice, boldness = next(derivation), draw.uniform(0.15, 0.6)
        for _ in range(MAX_ACTIONS):
            options = [option for option in choice.options if option != "unanswerable"]
            rules = [option for option in options if isinstance(option, str)]
            if len(rules) < len(options):
                action = "end" if "end" in rules and draw.random() > 0.2 else draw.choice(options)
                action = draw.choice(rules) if rules and draw.random() < 0.3 else action
            elif "growth" in options and draw.random() < 0.2:  # which few places offer
                action = draw.choice(Series.rules)
            elif choice.symbol in SIZES and draw.random() > boldness:
                action = "test" if "test" in options and "none" not in options else options[0]
            else:
                action = draw.choice(options[:3] if choice.symbol == "items" else options)
            if (choice := advance(derivation, action)) is None:
                return statement


def spying(owner, method):
    return patch.object(owner, method, autospec=True, side_effect=getattr(owner, method))


def plain(rows):
    """Engines spell a moment and a truth in their own ways, and round differently."""

    def cell(value):
        if isinstance(value, str):
            return value.removesuffix("T00:00:00").replace("T", " ")
        return None if value is None else float(f"{round(value, 5) + 0.0:.7g}")

    return [tuple(map(cell, row)) for row in rows]


@pytest.fixture(scope="module")
def shuffled():
    """The same rows, stored in other orders."""
    draw, connections = random.Random(0), []
    orders = [(draw.sample(STAFF, len(STAFF)), draw.sample(SALES, len(SALES))) for _ in range(5)]
    for staff, sales in [*orders, *((staff[::-1], sales[::-1]) for staff, sales in orders)]:
        connection = sqlite3.connect(":memory:")
        connection.create_function("coin", 0, draw.random)
        connection.executescript(";".join(script("sqlite", staff, sales)).replace("PRIMARY KEY", ""))
        connection.execute("PRAGMA automatic_index = 0")  # an index would bring the rows into one order
        connections.append(connection)
    yield connections
    for connection in connections:
        connection.close()


@pytest.fixture(scope="module")
def databases(request):
    with opened("sales", script, ENGINES, request) as databases:
        yield databases


@pytest.fixture(scope="module")
def cases(databases, shuffled):
    """Each seed's SQL for every engine, and the rows if SQL defines them: in their order, or only as a multiset."""
    questions = {engine: whole_reading(QUESTION, database).question for engine, database in databases.items()}
    scope, cases = whole_reading(QUESTION, databases["postgres"]).scope, []
    for seed in SEEDS:
        statement, sql = draw_statement(scope, seed), {}
        with spying(Coercion, "unlike") as unlike, spying(StrictWriter, "best_first") as best_first:
            for engine in reversed(ENGINES):
                fill_values(statement, questions[engine])
                sql[engine] = write_sql(statement, databases[engine].schema, engine)
        tree = statement.write(ShufflingWriter(databases["sqlite"].schema, Query()))
        has_two_best_rows = best_first.called and len(set(tree.find_all(exp.Max, exp.Min))) > 1
        for lag in tree.find_all(exp.Lag):
            lag.parent.args["order"].append("expressions", exp.func("coin"))
        probe = print_sql(tree, "sqlite")
        results = [plain(databases["sqlite"].source.run(sql["sqlite"], 9999, 60).rows)]
        results += [plain(connection.execute(probe)) for connection in shuffled]
        is_sorted = bool(
            statement.rule == "query" and statement.queries[0].order and not statement.queries[0].partition
        )
        arrange = list if is_sorted and results.count(results[0]) == len(results) else Counter
        is_stable = all(arrange(rows) == arrange(results[0]) for rows in results)
        is_defined = is_stable and not unlike.called and not has_two_best_rows
        cases.append(Case(seed, statement, sql, arrange, arrange(results[0]) if is_defined else None))
    return cases


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_every_statement_runs_and_gives_sqlites_rows(engine, databases, cases):
    faults = []
    for case in cases:
        try:
            rows = case.arrange(plain(databases[engine].source.run(case.sql[engine], 9999, 60).rows))
        except ValueError as error:
            faults.append(f"{case.sql[engine]}\n  {case.seed}: {error}")
        else:
            if case.rows is not None and rows != case.rows:
                faults.append(f"{case.sql[engine]}\n  {case.seed}: {case.sql['sqlite']}\n  {rows}\n  {case.rows}")
    assert not faults, f"{len(faults)} faults, the shortest:\n" + "\n".join(sorted(faults, key=len)[:5])


def test_the_statements_whose_rows_are_compared_use_every_construct(cases):
    compared = [case.statement for case in cases if case.rows]
    parts = [
        part
        for statement in compared
        for kind in (Expression, Condition, Statement)
        for part in find_all(statement, kind)
    ]
    rules = {rule for construct in (*EXPRESSIONS, *CONDITIONS) for rule in construct.rules} | set(STATEMENTS)
    print(
        f"{len(cases)} statements, {sum(case.rows is not None for case in cases)} compared, {len(compared)} with rows"
    )
    assert rules - {part.rule for part in parts} == {"unanswerable"}


def test_whatever_is_offered_runs_on_postgresqls_own_types(request):
    tables = """
        CREATE TYPE mood AS ENUM ('calm', 'busy');
        CREATE TABLE agents (
            id uuid PRIMARY KEY, skills text[], scores int[], profile jsonb, settings json, bonus money, ip inet,
            mood mood, shift interval, starts time, photo bytea, home point, hired date, boss uuid REFERENCES agents
        );
        INSERT INTO agents VALUES (
            gen_random_uuid(), '{sql}', '{3}', '{"a": 1}', '{"a": 1}', 100, '10.0.0.1', 'calm', '2 hours', '09:00',
            '\\x00', '(1,2)', 'infinity', NULL
        );
        INSERT INTO agents (id, boss, hired) SELECT gen_random_uuid(), id, '2020-01-01' FROM agents
    """
    with opened("types", lambda engine: [tables], ["postgres"], request) as databases:
        database = databases["postgres"]
    reading, faults = whole_reading("calm sql at 09:00 for 2 hours in 2024", database), []
    for seed in SEEDS[::3]:
        fill_values(statement := draw_statement(reading.scope, seed), reading.question)
        sql = write_sql(statement, database.schema, "postgres")
        try:
            database.source.run(sql, 9, 60)
        except ValueError as error:
            faults.append(f"{sql}\n  {seed}: {error}")
    assert not faults, f"{len(faults)} faults, the shortest:\n" + "\n".join(sorted(faults, key=len)[:9])
