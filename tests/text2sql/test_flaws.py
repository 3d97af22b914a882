"""Queries that run, yet give a wrong number. Each stands beside its sound twin."""

import pytest

from latticework.pipelines.decoding.flaws import flaws
from latticework.tokenization.linking.literals import doubt, literals_of
from tests.support.sql import database_of, random_statement, round_trip, whole_reading

CALLS = """
    CREATE TABLE agents (id INTEGER PRIMARY KEY, name TEXT, team TEXT, salary INT);
    INSERT INTO agents VALUES (1, 'Ana', 'red', 10), (2, 'Ben', 'red', 20), (3, 'Cy', 'blue', 30);
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, agent_id INTEGER REFERENCES agents, talk_secs INT, fee_cents INT,
        started TIMESTAMP, ended TIMESTAMP
    );
    INSERT INTO calls VALUES (1, 1, 600, 250, '2025-01-03 09:00:00', '2025-01-03 09:30:00'),
        (2, 1, 1800, 900, '2024-12-05 10:00:00', '2024-12-05 11:00:00'),
        (3, 3, 60, 50, '2025-01-09 14:00:00', '2025-01-09 14:05:00');
"""
JOINED = "FROM agents a JOIN calls c ON c.agent_id = a.id GROUP BY a.id"
DAYS = "julianday(ended) - julianday(started)"
TWINS = [
    ("talk time in hours", "SELECT sum(talk_secs) {} FROM calls", "", "/ 3600.0", "in seconds, not in hours"),
    ("fees in dollars", "SELECT sum(fee_cents) {} FROM calls", "", "/ 100.0", "in cents, not in whole units"),
    ("fees in cents", "SELECT sum(fee_cents) {} FROM calls", "/ 100.0", "", "in whole units, not in cents"),
    ("how many minutes", f"SELECT avg(({DAYS}) {{}}) FROM calls", "", "* 1440", "in days, not in minutes"),
    ("by agent", f"SELECT a.name, {{}} {JOINED}", "c.talk_secs", "sum(c.talk_secs)", "talk_secs is not aggregated"),
    ("by agent", f"SELECT {{}}, count(*) {JOINED}", "c.fee_cents", "a.salary", "fee_cents is not aggregated"),
    ("total", "SELECT sum({}) FROM calls", "agent_id", "talk_secs", "agent_id identifies a row of agents"),
    ("late", "SELECT id FROM calls WHERE ended > {}", "fee_cents", "started", "different kinds"),
    ("red, blue", "SELECT count(*) FROM agents WHERE team = 'red' {} team = 'blue'", "AND", "OR", "conditions on team"),
    ("10, 20", "SELECT id FROM agents WHERE salary > {} AND salary <= 20", "20", "10", "conditions on salary"),
]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return database_of(CALLS, tmp_path_factory.mktemp("calls"))


def flaws_of(text, query, database):
    return flaws(round_trip(text, query, database), whole_reading(text, database).question)


@pytest.mark.parametrize(("text", "query", "flawed", "sound", "message"), TWINS)
def test_a_flaw_is_told_and_its_twin_has_none(calls, text, query, flawed, sound, message):
    [flaw] = flaws_of(text, query.format(flawed), calls)
    assert message in flaw
    assert flaws_of(text, query.format(sound), calls) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("talk time of the last 3 hours", "SELECT sum(talk_secs) FROM calls"),
        ("talk time in weeks 1 to 4", "SELECT sum(talk_secs) FROM calls"),
        ("in hours", "SELECT talk_secs / 3600.0 FROM calls WHERE talk_secs > (SELECT avg(talk_secs) FROM calls)"),
    ],
)
def test_a_unit_that_is_not_asked_of_the_result_is_no_flaw(calls, text, query):
    assert flaws_of(text, query, calls) == []


@pytest.mark.parametrize(("part", "remark"), [("Zed", "No cell of name contains 'Zed'."), ("an", None)])
def test_a_pattern_that_no_cell_fits_is_doubted(calls, part, remark):
    text = f"names with {part}"
    [literal] = literals_of(round_trip(text, f"SELECT id FROM agents WHERE name LIKE '%{part}%'", calls))
    assert doubt(*literal, whole_reading(text, calls).question) == remark


def test_any_statement_of_the_grammar_can_be_checked(calls):
    text = "red calls over 5 in hours last month"
    question = whole_reading(text, calls).question
    told = [flaw for seed in range(100) for flaw in flaws(random_statement(text, calls, seed), question)]
    assert told and all(flaw.endswith(".") for flaw in told)
