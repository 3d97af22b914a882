"""Databases, trees and gold queries for the tests of `text2sql`."""

import random
import sqlite3
from contextlib import closing
from datetime import date

from latticework import Database
from latticework.pipelines.decoding.search import Hypothesis
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import read_sql, teach
from latticework.sql.syntax import parsed
from latticework.tokenization.linking.cell_links import CellLinks
from latticework.tokenization.linking.gold import read_gold
from latticework.tokenization.linking.grounding import Grounder
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import fill_values
from latticework.tokenization.linking.reading import Reading
from tests.support.family import ROOT

TODAY = date(2025, 2, 4)
LENDER = ROOT / "examples/lender.sqlite"
LENDER_DEFINITIONS = ROOT / "examples/lender.yaml"


def database_of(script, folder, **options):
    with closing(sqlite3.connect(f"{folder}/made.sqlite")) as connection:
        connection.executescript(script)
    return Database(f"{folder}/made.sqlite", **options)


def rows_of(query, database):
    return database.source.run(query, 10_000, 60).rows


def whole_reading(text, database):
    question = Question(text, database, TODAY, english=set(text.lower().split()))
    links = CellLinks(question)
    return Reading(question, database.schema.nodes, links.cells, links)


def random_statement(text, database, seed):
    """Draw from the whole grammar. Rules are drawn as often as pointers, of which there are many more."""
    draw, reading = random.Random(seed), whole_reading(text, database)
    hypothesis = Hypothesis.replay(0, reading)
    while hypothesis.choice:
        options = [option for option in hypothesis.choice.options if option != "unanswerable"]
        rules = [option for option in options if isinstance(option, str)]
        brevity = 0.4 + len(hypothesis.actions) / 200
        if draw.random() < brevity and hypothesis.choice.symbol != "column":
            hypothesis.take(options[0])
        else:
            hypothesis.take(draw.choice(rules if rules and draw.random() < 0.5 else options))
    fill_values(hypothesis.statement, reading.question)
    return hypothesis.statement


def round_trip(text, query, database):
    """Return the tree that a gold query's actions build from nothing."""
    reading = whole_reading(text, database)
    actions = [choice.current for choice in teach(read_gold(query, reading.question, reading.scope), reading.scope)]
    statement = Hypothesis.replay(0, reading, actions).statement
    fill_values(statement, reading.question)
    return statement


def rewritten(text, query, database):
    return write_sql(round_trip(text, query, database), database.schema, database.dialect)


def corrected(text, query, database):
    """Rewrite a query without the proof, for the cases in which the writer means to give other rows than it does."""
    reading = whole_reading(text, database)
    statement = read_sql(parsed(query), database.schema, TODAY)
    Grounder(reading.question, reading.cells, reading.rules).ground(statement)
    teach(statement, reading.scope)
    fill_values(statement, reading.question)
    return write_sql(statement, database.schema, database.dialect)
