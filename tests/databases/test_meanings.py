"""Types that engines store in their own ways, what dbt says about a database, and what an answer warns of."""

import pytest

from latticework import Database
from latticework.sql.caveats import caveats
from latticework.sql.choices import OutsideGrammarError
from latticework.sql.dialects import write_sql
from latticework.sql.tree import Literal
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import fill_values
from tests.support.engines import build
from tests.support.family import SHOP
from tests.support.sql import corrected, database_of, rewritten, round_trip, rows_of

MIRA = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
AGENTS = f"""
    CREATE TABLE agents (
        id uuid PRIMARY KEY, name text, skills text[], settings json, bonus money, shift interval, hired date
    );
    INSERT INTO agents VALUES
        ('{MIRA}', 'Mira', '{{python,SQL}}', '{{"a": 1}}', 100, '2 hours', '2020-01-01'),
        (gen_random_uuid(), 'Tomas', '{{SQL,nosql}}', '{{"a":1}}', 250, '1 day', 'infinity'),
        (gen_random_uuid(), 'Ula', '{{nosql}}', NULL, NULL, NULL, NULL)
"""
DBT = """
version: 2
sources:
  - name: raw
    tables:
      - name: clients
        identifier: people
        description: Those who buy
models:
  - name: sales
    columns:
      - name: who
        description: "{{ doc('who') }}"
        tests: [not_null, {relationships: {to: "source('raw', 'clients')", field: nr}}]
      - name: st
        description: order status
        data_tests:
          - accepted_values:
              arguments: {values: [placed, return_pending, NO]}
      - name: gone
  - name: never_built
"""


@pytest.fixture(scope="module")
def agents(request):
    return Database(build("postgres", "agents", [AGENTS], request))


@pytest.mark.parametrize(
    ("question", "query", "rows"),
    [
        ("with sql in their skills", "SELECT name FROM agents WHERE skills = 'SQL'", [["Mira"], ["Tomas"]]),
        ("without sql", "SELECT name FROM agents WHERE skills != 'SQL'", [["Ula"]]),
        ("settings", "SELECT DISTINCT settings FROM agents WHERE settings IS NOT NULL", [[{"a": 1}]]),
        ("average", "SELECT avg(bonus) FROM agents", [[175]]),
        ("over 200", "SELECT name FROM agents WHERE bonus > 200", [["Tomas"]]),
        ("agent nobody", "SELECT name FROM agents WHERE id = 'nobody'", []),
        ("average", "SELECT avg(shift) FROM agents", [["13:00:00"]]),
        ("over 3 hours", "SELECT name FROM agents WHERE shift > '3 hours'", [["Tomas"]]),
        ("all", "SELECT hired FROM agents", [["2020-01-01"], ["infinity"], [None]]),
    ],
)
def test_postgresqls_types_give_rows(agents, question, query, rows):
    assert rows_of(corrected(question, query, agents), agents) == rows


def test_any_part_of_a_uuid_stands_for_all_of_it(agents):
    statement = round_trip("agent Mira", "SELECT name FROM agents WHERE name = 'Mira'", agents)
    test = statement.queries[0].where
    test.left.column, test.operands = agents.schema.find("agents", "id"), [Literal(source="text", first=2, last=4)]
    fill_values(statement, Question(f"agent {MIRA.upper()}", agents))
    assert rows_of(write_sql(statement, agents.schema, "postgres"), agents) == [["Mira"]]


@pytest.mark.parametrize("column", ["id", "skills", "settings", "hired"])
def test_no_sum_is_offered_of_a_type_that_has_none(agents, column):
    with pytest.raises(OutsideGrammarError):
        corrected("total", f"SELECT sum({column}) FROM agents", agents)


@pytest.mark.parametrize("scale", [1, 1000])
def test_time_since_1970_is_a_date(scale, tmp_path):
    rows = f"('Ana', {1709632800.25 * scale}), ('Ben', {1706745599 * scale})"
    visits = database_of(f"CREATE TABLE visits (visitor TEXT, visited_at); INSERT INTO visits VALUES {rows}", tmp_path)
    before = corrected("before March 2024", "SELECT visitor FROM visits WHERE visited_at < '2024-03-01'", visits)
    months = corrected("months", "SELECT strftime('%Y-%m', visited_at) FROM visits", visits)
    assert (rows_of(before, visits), rows_of(months, visits)) == ([["Ben"]], [["2024-03"], ["2024-01"]])


def test_dbt_gives_descriptions_keys_and_values(tmp_path):
    (tmp_path / "schema.yml").write_text(DBT)
    ddl = "CREATE TABLE people (nr INT); CREATE TABLE sales (who INT, st TEXT)"
    database = Database(ddl=ddl, definitions=tmp_path / "schema.yml", computed={"sales.double": "2 * who"})
    described = database.describe()
    people, sales = described["tables"]
    who, status, double = sales["columns"]
    assert (people["description"], who["description"]) == ("people Those who buy", None)
    assert (status["description"], list(status["values"])) == ("st order status", ["placed", "return_pending", "NO"])
    assert double["formula"] == "2 * who"
    assert described["keys"] == [{"columns": ["sales.who"], "targets": ["people.nr"]}]
    assert described["warnings"] == ["dbt names what the database lacks: sales.gone, never_built."]
    query = "SELECT who FROM sales WHERE st = 'return_pending'"
    assert rewritten("with a return pending", query, database) == query
    assert "placed" not in str(Database(ddl=ddl, definitions=tmp_path / "schema.yml", exclude=["st"]).describe())


def test_a_faulty_dbt_file_is_named():
    with pytest.raises(ValueError, match="dbt's schema"):
        Database(SHOP, definitions={"models": ["orders"]})


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    path = tmp_path_factory.mktemp("regions") / "regions.csv"
    path.write_text("region,revenue,version\nNorth,900,1.10\nSouth,1500,1.9\nEast,unknown,1.2.3\nWest,12000,2.0\n")
    return Database(path)


@pytest.mark.parametrize(
    ("clause", "remark"),
    [
        ("WHERE revenue > 1000", "'unknown'"),
        ("ORDER BY version DESC", "regions.version is text"),
        ("WHERE version = '1.10'", None),
        ("ORDER BY region", None),
    ],
)
def test_a_column_that_lost_cells_or_stayed_text_is_remarked_on(regions, clause, remark):
    remarks = caveats(round_trip("over 1000 or 1.10", f"SELECT region FROM regions {clause}", regions), regions.schema)
    assert [remark in text for text in remarks] == ([True] if remark else [])


def test_the_remark_reaches_the_result(sql, regions):
    result = sql("Which regions have a revenue over 1000?", regions, execute=True, min_score=0)
    assert [row[0] for row in result["rows"]] == ["South", "West"] and "'unknown'" in result["message"]


VENDOR_DDL = """CREATE TABLE t (
    id INT PRIMARY KEY, name VARCHAR(9), "unitPrice" INT, level INT, first INT, day DATE, paid BOOLEAN
)"""


@pytest.mark.parametrize(
    ("dialect", "query", "expected"),
    [
        ("tsql", "SELECT avg(id) FROM t", "avg(CAST(id AS FLOAT))"),
        ("tsql", "SELECT id / level FROM t", "CAST(id AS FLOAT) / nullif(level, 0)"),
        ("tsql", "SELECT id FROM t WHERE name = 'Zoë'", "N'Zoë'"),
        ("tsql", "SELECT id FROM t WHERE day < '2024-03-01'", "'20240301'"),
        ("tsql", "SELECT id FROM t WHERE paid = TRUE", "paid = 1"),
        ("tsql", "SELECT count(*) FROM (SELECT max(id) FROM t GROUP BY name)", "max(id) AS value_1"),
        ("tsql", "SELECT name, max(level) FROM t", "row_number() OVER"),
        ("oracle", "SELECT id FROM t WHERE day < '2024-03-01'", "DATE '2024-03-01'"),
        ("oracle", 'SELECT "unitPrice", level, first, id FROM t', '"unitPrice", "LEVEL", "FIRST", id'),
        ("oracle", "SELECT id FROM t WHERE name LIKE '%Zoë%'", "lower(name) LIKE '%zoë%'"),
        ("snowflake", "SELECT id FROM t WHERE name LIKE '%Zoë%'", "name ILIKE '%Zoë%'"),
        ("snowflake", "SELECT name, count(*) FROM t GROUP BY id", "GROUP BY id, name"),
        ("bigquery", "SELECT strftime('%Y-%m', day) FROM t", "format_date('%Y-%m', date(day))"),
        ("bigquery", "SELECT id FROM t WHERE name LIKE '%50\\%%' ESCAPE '\\'", "LIKE '%50\\\\%%'"),
        ("spark", "SELECT first FROM t", "`first`"),
        ("trino", "SELECT id FROM t WHERE day < '2024-03-01'", "DATE '2024-03-01'"),
        ("trino", "SELECT id / level FROM t", "CAST(id AS DOUBLE) / nullif(level, 0)"),
    ],
)
def test_dialects_that_are_not_run_follow_their_vendors_rules(dialect, query, expected):
    database = Database(ddl=VENDOR_DDL)
    written = write_sql(round_trip("Zoë or 50% before March 2024", query, database), database.schema, dialect)
    assert expected in written and "ESCAPE" not in written
