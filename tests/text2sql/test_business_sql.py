"""The idioms of business questions. The oracles are a query written by other means, and rows worked out by hand."""

import re

import pytest

from latticework import Database
from latticework.sql.choices import OutsideGrammarError
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import explain
from latticework.sql.tree import Expression, find_all
from tests.support.sql import LENDER, LENDER_DEFINITIONS, corrected, database_of, random_statement, round_trip, rows_of

MONTH = "strftime('%Y-%m', issued_on)"
BORROWED = "FROM loans l JOIN borrowers b ON b.id = l.borrower_id"
IDIOMS = [
    ("last month", "SELECT count(*) FROM loans WHERE issued_on BETWEEN '2025-01-01' AND '2025-01-31'", [[2]]),
    ("in Q4", "SELECT count(*) FROM loans WHERE issued_on >= '2024-10-01' AND issued_on < '2025-01-01'", [[5]]),
    ("through October", "SELECT count(*) FROM loans WHERE issued_on < '2024-11-01'", [[3]]),
    ("since December", "SELECT count(*) FROM loans WHERE issued_on BETWEEN '2024-12-01' AND '2025-02-04'", [[4]]),
    ("by year", "SELECT strftime('%Y', issued_on), count(*) FROM loans GROUP BY 1", [["2024", 6], ["2025", 2]]),
    (
        "by quarter",
        "SELECT strftime('%Y', issued_on) || '-Q' || ((strftime('%m', issued_on) + 2) / 3) q, count(*) "
        "FROM loans GROUP BY q",
        [["2024-Q3", 1], ["2024-Q4", 5], ["2025-Q1", 2]],
    ),
    (
        "weekly this year",
        "SELECT date(issued_on, 'weekday 0', '-6 days'), count(*) FROM loans "
        "WHERE issued_on >= '2025-01-01' GROUP BY 1",
        [["2024-12-30", 1], ["2025-01-20", 1]],
    ),
    ("on Tuesdays", "SELECT count(*) FROM loans WHERE strftime('%w', issued_on) = '2'", [[3]]),
    ("in Lisbon", "SELECT 100.0 * sum(city = 'Lisbon') / count(*) FROM borrowers", [[40]]),
    ("closed", "SELECT 100.0 * count(closed_on) / count(*) FROM loans", [[50]]),
    (
        "share",
        "SELECT 100.0 * sum(CASE WHEN stat_cd = 'CO' THEN principal ELSE 0 END) / sum(principal) FROM loans",
        [[20]],
    ),
    ("ratio", "SELECT 1.0 * sum(stat_cd = 'CO') / sum(stat_cd = 'AC') FROM loans", [[0.5]]),
    ("loss as a percentage", "SELECT 100.0 * sum(loss) / sum(principal) FROM loans", [[12.5]]),
    ("LN-1001 up 10%", "SELECT principal * 1.1 FROM loans WHERE loan_no = 'LN-1001'", [[5500]]),
    ("monthly, of loan 2", "SELECT (principal - loss) / 12.0 FROM loans WHERE id = 2", [[1000]]),
    ("fees over $99", "SELECT sum(fee_cents) / 100.0 FROM loans WHERE fee_cents > 9900", [[150]]),
    ("loan 8", "SELECT julianday(closed_on) - julianday(issued_on) FROM loans WHERE id = 8", [[14]]),
    (
        "ages in Lisbon or Dublin",
        "SELECT 2025 - strftime('%Y', founded_on) - ('02-04' < strftime('%m-%d', founded_on)) FROM borrowers "
        "WHERE city IN ('Lisbon', 'Dublin') ORDER BY id",
        [[45], [33], [24], [56]],
    ),
    ("not 1, 2 or 3", "SELECT id FROM borrowers WHERE id NOT IN (1, 2, 3)", [[4], [5]]),
    (
        "small under 5,000 and large",
        "SELECT CASE WHEN principal < 5000 THEN 'small' ELSE 'large' END, count(*) FROM loans GROUP BY 1",
        [["large", 5], ["small", 3]],
    ),
    ("per borrower", "SELECT avg(n) FROM (SELECT count(*) AS n FROM loans GROUP BY borrower_id)", [[2]]),
    ("more than 2", "SELECT count(*) FROM (SELECT borrower_id FROM loans GROUP BY 1 HAVING count(*) > 2)", [[1]]),
    ("never", "SELECT name FROM borrowers WHERE id NOT IN (SELECT borrower_id FROM loans)", [["Quay Hostel"]]),
    (
        "no subteams",
        "SELECT id FROM teams t WHERE NOT EXISTS (SELECT 1 FROM teams s WHERE s.parent_id = t.id)",
        [[2], [4]],
    ),
    (
        "with zeroes, this year",
        "SELECT t.id, count(l.id) FROM teams t LEFT JOIN loans l ON l.team_id = t.id "
        "AND l.issued_on BETWEEN '2025-01-01' AND '2025-12-31' GROUP BY t.id",
        [[1, 1], [2, 0], [3, 1], [4, 0]],
    ),
    (
        "without loans",
        "SELECT b.name FROM borrowers b LEFT JOIN loans l ON l.borrower_id = b.id WHERE l.id IS NULL",
        [["Quay Hostel"]],
    ),
    (
        "under Team Cedar",
        "SELECT t.name FROM teams t JOIN teams p ON p.id = t.parent_id WHERE p.name = 'Team Cedar'",
        [["Team Dune"]],
    ),
    (
        "running in 2024",
        f"WITH m AS (SELECT {MONTH} AS month, count(*) AS n FROM loans WHERE issued_on LIKE '2024%' GROUP BY month) "
        "SELECT month, sum(n) OVER (ORDER BY month) FROM m ORDER BY month",
        [["2024-09", 1], ["2024-10", 3], ["2024-11", 4], ["2024-12", 6]],
    ),
    (
        "change in Q4",
        f"SELECT {MONTH}, count(*) - lag(count(*)) OVER (ORDER BY {MONTH}) FROM loans "
        "WHERE issued_on BETWEEN '2024-10-01' AND '2024-12-31' GROUP BY 1",
        [["2024-10", None], ["2024-11", -1], ["2024-12", 1]],
    ),
    (
        "rank",
        "SELECT team_id, rank() OVER (ORDER BY count(*) DESC) FROM loans GROUP BY team_id ORDER BY 2",
        [[3, 1], [2, 2], [1, 3]],
    ),
    (
        "share of each",
        "SELECT team_id, 100.0 * count(*) / (SELECT count(*) FROM loans) FROM loans GROUP BY team_id",
        [[1, 12.5], [2, 37.5], [3, 50]],
    ),
    (
        "the largest of each",
        "SELECT city, loan_no FROM (SELECT b.city, l.loan_no, "
        "rank() OVER (PARTITION BY b.city ORDER BY l.principal DESC) r "
        f"{BORROWED}) WHERE r = 1",
        [["Dublin", "LN-1006"], ["Lisbon", "LN-1007"], ["Oslo", "LN-1003"]],
    ),
]


@pytest.fixture(scope="module")
def lender():
    return Database(LENDER)


@pytest.fixture(scope="module")
def defined():
    return Database(LENDER, definitions=LENDER_DEFINITIONS)


@pytest.mark.parametrize(("question", "query", "rows"), IDIOMS, ids=[idiom[0] for idiom in IDIOMS])
def test_an_idiom_survives_the_way_through_actions(lender, question, query, rows):
    written = write_sql(round_trip(question, query, lender), lender.schema)
    assert rows_of(written, lender) == [pytest.approx(row) for row in rows]


@pytest.mark.parametrize(
    ("question", "query", "column"),
    [
        ("loans at risk", "SELECT id FROM loans WHERE stat_cd = 'AC' AND days_late > 30", "at risk"),
        ("recovered in all", "SELECT sum(principal) - sum(loss) FROM loans", "recovered"),
        (
            "loss rate by city",
            f"SELECT city, sum(l.loss) * 100.0 / sum(l.principal) {BORROWED} GROUP BY city",
            "loss rate",
        ),
    ],
)
def test_a_gold_query_is_read_by_the_definitions_that_its_question_names(defined, question, query, column):
    statement = round_trip(question, query, defined)
    assert column in {part.origin.name for part in find_all(statement, Expression) if part.origin}
    assert rows_of(write_sql(statement, defined.schema), defined) == rows_of(query, defined)


@pytest.mark.parametrize(
    ("question", "query", "cause"),
    [
        ("which", "SELECT b.name FROM borrowers b JOIN loans l ON l.id = b.id", "joins along keys"),
        ("which", "SELECT b.name FROM borrowers b, loans l", "no join without a key"),
        ("which", "SELECT a.id FROM borrowers a JOIN borrowers b ON a.city = b.city", "twice"),
        ("which", "SELECT sum(DISTINCT days_late) FROM loans", "DISTINCT"),
        ("2 of them", "SELECT name FROM teams UNION SELECT name FROM borrowers LIMIT 2", "LIMIT"),
        ("which", "SELECT name FROM teams UNION ALL SELECT name FROM borrowers", "ALL"),
        ("large loans", "SELECT id FROM loans WHERE principal > 9000", "gives the value 9000"),
        ("which", "SELECT fee_cents / days_late FROM loans", "other rows"),
        ("which", "SELECT id FROM loans LIMIT 1 OFFSET 1", "nothing like"),
        ("which", "SELECT upper(name) FROM teams", "nothing like"),
        ("which", "SELECT sum(name) FROM teams", "does not allow"),
        ("which", "SELECT id FROM loans l WHERE loss = (SELECT max(loss) FROM loans WHERE team_id = l.team_id)", "key"),
        ("which", "SELECT issued_on, sum(loss) OVER (ORDER BY id) FROM loans", "nothing like"),
        ("which", "SELECT id FROM loans ORDER BY closed_on DESC NULLS FIRST", "nothing like"),
        (
            "over 99",
            "SELECT team_id, 100.0 * count(*) / (SELECT count(*) FROM loans) FROM loans WHERE id > 99 GROUP BY 1",
            "no rows",
        ),
        ("which", "DELETE FROM loans", "only queries"),
    ],
)
def test_a_gold_query_is_never_bent(lender, question, query, cause):
    with pytest.raises(OutsideGrammarError, match=cause):
        round_trip(question, query, lender)


def test_the_quickest_is_not_one_that_never_ended(lender):
    query = "SELECT loan_no FROM loans ORDER BY julianday(closed_on) - julianday(issued_on) LIMIT 1"
    assert rows_of(corrected("quickest", query, lender), lender) == [["LN-1008"]]


@pytest.mark.parametrize(("measure", "counts"), [("sum(closed_on IS NULL)", [1, 1, 2, 0]), ("volume", [1, 3, 4, 0])])
def test_a_row_without_a_partner_counts_as_none(measure, counts):
    database = Database(LENDER, metrics={"loans.volume": "count(*)"})
    query = f"SELECT t.id, {measure} FROM teams t LEFT JOIN loans l ON l.team_id = t.id GROUP BY t.id"
    assert [count for _, count in rows_of(corrected("with zeroes", query, database), database)] == counts


def test_namesakes_are_told_apart_by_keys(tmp_path):
    script = """
        CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO members VALUES (1, 'Ann'), (2, 'Ann');
        CREATE TABLE loans (member_id INTEGER REFERENCES members); INSERT INTO loans VALUES (1), (NULL);
    """
    database = database_of(script, tmp_path)
    query = "SELECT name FROM members m WHERE NOT EXISTS (SELECT 1 FROM loans WHERE member_id = m.id)"
    assert rows_of(write_sql(round_trip("never", query, database), database.schema), database) == [["Ann"]]


TENANTS = """
    CREATE TABLE ports (tenant INT, port_id INT, name TEXT, PRIMARY KEY (tenant, port_id));
    CREATE TABLE legs (tenant INT, port_id INT, destination INT, tons INT,
        FOREIGN KEY (tenant, port_id) REFERENCES ports, FOREIGN KEY (tenant, destination) REFERENCES ports);
    INSERT INTO ports VALUES (1, 1, 'Oslo'), (1, 2, 'Cork'), (2, 1, 'Cork'), (2, 2, 'Oslo');
    INSERT INTO legs VALUES (1, 1, 2, 10), (2, 1, 2, 200);
"""


@pytest.mark.parametrize(
    ("join", "tons"),
    [
        ("ON p.tenant = l.tenant AND p.port_id = l.port_id", 10),
        ("ON p.tenant = l.tenant AND p.port_id = l.destination", 200),
        ("USING (tenant, port_id)", 10),
    ],
)
def test_keys_that_begin_with_the_same_column_are_told_apart(tmp_path, join, tons):
    database = database_of(TENANTS, tmp_path)
    query = f"SELECT sum(tons) FROM legs l JOIN ports p {join} WHERE name = 'Oslo'"
    assert rows_of(write_sql(round_trip("tons of Oslo", query, database), database.schema), database) == [[tons]]


def test_an_explanation_says_what_is_computed(lender):
    query = f"""SELECT b.name, sum(l.principal) {BORROWED} WHERE l.issued_on BETWEEN '2024-10-01' AND '2024-12-31'
        GROUP BY b.name ORDER BY 2 DESC LIMIT 3"""
    assert explain(round_trip("top 3 last quarter", query, lender), lender.schema) == (
        "Name and the sum of principal from borrowers joined with loans (by borrower id), "
        "where issued on is from 2024-10-01 to 2024-12-31, for each name; "
        "sorted by the sum of principal, highest first; only the first 3."
    )


def test_every_statement_runs_and_its_explanation_has_its_tables_and_texts(defined):
    rules = set()
    for seed in range(300):
        statement = random_statement("Lisbon 3 last month or 12.5% since 2024", defined, seed)
        sql, explanation = write_sql(statement, defined.schema), explain(statement, defined.schema)
        assert defined.source.run(sql, 1, 60).columns
        for mentioned in {*re.findall(r"(?:FROM|JOIN) ([a-z]+)", sql), *re.findall(r"[=<>] '([A-Za-z ]+)'", sql)}:
            assert mentioned.lower() in explanation.lower(), sql
        rules |= {part.rule for part in find_all(statement, Expression)}
    assert rules >= {"via", "item", "share", "years", "quarter", "growth", "rank", "bands", "brackets", "number"}
