"""A company's own terms: how they are read and checked, and the verified examples."""

import json

import pytest
import yaml

from latticework import Database
from tests.support.family import tiny_shadowgnn
from tests.support.sql import LENDER, LENDER_DEFINITIONS, TODAY, database_of, rewritten, rows_of

MEDIAN = "What is the median principal of the loans in {}?"
EXAMPLES = [
    {
        "question": "Second largest loan over 3,000 issued last month",
        "query": "SELECT loan_no FROM loans WHERE principal > 3000 AND issued_on BETWEEN '2025-01-01' AND '2025-01-31' "
        "ORDER BY principal DESC LIMIT 1 OFFSET 1;",
    }
]


@pytest.fixture(scope="module")
def untrained():
    return tiny_shadowgnn()


@pytest.fixture(scope="module")
def lender():
    return Database(LENDER, definitions=LENDER_DEFINITIONS, examples=EXAMPLES)


def test_a_dict_json_yaml_and_keywords_define_alike(tmp_path):
    written = yaml.safe_load(LENDER_DEFINITIONS.read_bytes())
    (tmp_path / "terms.json").write_text(json.dumps(written), encoding="utf-8-sig")
    sources = [LENDER_DEFINITIONS, tmp_path / "terms.json", written]
    first, *others = [Database(LENDER, **written), *(Database(LENDER, definitions=source) for source in sources)]
    assert [column.name for column in first.schema.formulas] == ["at risk", "recovered", "loss rate"]
    for other in others:
        assert (other.schema, other.categories.meanings, other.examples) == (
            first.schema,
            first.categories.meanings,
            first.examples,
        )


def test_codes_keep_their_columns_type_and_spelling(tmp_path):
    (tmp_path / "terms.yaml").write_text("values:\n  t.land: {NO: Norway}\n  t.state: {2: [cancelled]}")
    script = "CREATE TABLE t (land TEXT, state INT); INSERT INTO t VALUES ('NO', 2), ('SE', 3), ('NO', 4)"
    database = database_of(script, tmp_path, definitions=tmp_path / "terms.yaml")
    query = "SELECT count(*) FROM t WHERE land = 'NO' AND state = 2"
    assert rewritten("cancelled in Norway", query, database) == query


def test_a_formula_may_use_an_earlier_one_and_keeps_its_brackets():
    database = Database(LENDER, computed={"loans.net": "principal - loss"}, metrics={"loans.doubled": "sum(2 * net)"})
    assert rows_of(rewritten("doubled", "SELECT 2 * sum(principal - loss) FROM loans", database), database) == [
        [105_000]
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"computed": {"loans.x": "principle * 2"}}, "'loans.x' .* no column principle"),
        ({"computed": {"loans.x": "loss * 2"}, "exclude": ["loans.loss"]}, "'loans.x' .* excluded"),
        ({"computed": {"loans.x": "borrowers.id"}}, "'loans.x' .* no column borrowers.id"),
        ({"computed": {"loans.x": "loss *"}}, "'loans.x' .* not valid SQL"),
        ({"computed": {"loans.x": "1; DROP TABLE loans"}}, "'loans.x' .* 2 statements"),
        ({"computed": {"loans.x": "(SELECT name FROM teams)"}}, "'loans.x' .* one expression"),
        ({"computed": {"loans.x": "DROP TABLE loans"}}, "'loans.x' .* one expression"),
        ({"computed": {"loans.x": "sum(loss)"}}, "'loans.x' .* is a metric"),
        ({"computed": {"loans.x": "nonsense(loss)"}}, "'loans.x' .* no such function"),
        ({"computed": {"loans.loss": "0"}}, "'loans.loss' .* already has"),
        ({"computed": {"lones.x": "0"}}, "'lones.x' .* table.name"),
        ({"metrics": {"loans.x": "sum(loss) / principal"}}, "'loans.x' .* aggregate every column"),
        ({"values": {"loans.status": {"CO": "lost"}}}, "'loans.status'"),
        ({"values": {"loans.stat_cd": {"CO": "lost"}}, "exclude": ["stat_cd"]}, "'loans.stat_cd' .* excluded"),
        ({"definitions": {"metric": {}}}, "but not metric"),
    ],
)
def test_a_faulty_definition_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Database(LENDER, **options)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM loans", "only reads"),
        ("SELECT 1; SELECT 2", "2 statements"),
        ("WITH gone AS (DELETE FROM loans RETURNING id) SELECT id FROM gone", "only reads"),
        ("SELECT name FROM teams", "no table teams"),
        ("SELECT name FROM sqlite_master", "no table sqlite_master"),
        ("SELECT nonsense FROM loans", "no column nonsense"),
        ("SELECT loss AS loss FROM loans", "excluded"),
        ("SELECT l AS l FROM loans l", "name each column"),
        ("SELECT c FROM loans t(a, b, c)", "name each column"),
        ("SELECT * FROM loans", "give excluded columns away"),
    ],
)
def test_an_example_only_reads_what_is_not_excluded(query, message):
    with pytest.raises(ValueError, match=f"'Why\\?' is faulty: .*{message}"):
        Database(LENDER, exclude=["teams", "loans.loss"], examples=[{"question": "Why?", "query": query}])


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        (MEDIAN.format("Lisbon"), [[4000]]),
        (MEDIAN.format("dublin").lower().rstrip("?"), [[16000]]),
        ("Second largest loan over 3,000 issued last month", [["LN-1008"]]),
        ("Second largest loan over 1k issued Q4 2024", [["LN-1002"]]),
        ("Second largest loan over 1k issued last quarter", [["LN-1002"]]),
        (MEDIAN.format("Lisbon last year"), None),
        (MEDIAN.format("Atlantis"), None),
        ("What is the mean principal of the loans in Lisbon?", None),
    ],
)
def test_a_verified_example_answers_what_differs_only_in_its_values(untrained, lender, question, rows):
    result = untrained(question, lender, today=TODAY, execute=True, min_score=1)
    assert (result["rows"], result["score"] == 1) == (rows, rows is not None)
    assert result.keys() == untrained("Who?", lender).keys()


def test_a_verified_example_of_last_month_moves_with_today(untrained, lender):
    result = untrained(EXAMPLES[0]["question"], lender, today="2025-01-10", execute=True)
    assert "'2024-12-01' AND '2024-12-31'" in result["sql"]


@pytest.mark.parametrize(
    ("written", "test", "asked", "new_test"),
    [
        (
            "loans of the last 30 days",
            "issued_on >= '2024-03-01'",
            "loans of the last 10 days",
            "issued_on >= '2025-01-25'",
        ),
        ("loans year to date", "issued_on >= '2024-01-01'", "loans year to date", "issued_on >= '2025-01-01'"),
        (
            "last month",
            "issued_on BETWEEN '2024-06-01' AND '2024-06-30 23:59'",
            "last month",
            "issued_on BETWEEN '2025-01-01' AND '2025-01-31 23:59'",
        ),
        ("loans like pd", "lower(stat_cd) = 'pd'", "loans like CO", "lower(stat_cd) = 'co'"),
        ("loans over $100", "100.0 * fee_cents > 10000", "loans over $200", None),
        ("PD loans", "stat_cd IN ('PD', 'AC')", "CO loans", None),
        ("the first loan", "1 ORDER BY id LIMIT 1", "the third loan", None),
        ("loans with code = PD", "stat_cd = 'PD'", "loans with code != PD", None),
        ("loans over $100", "principal > 100", "loans over €100", None),
    ],
)
def test_only_a_whole_value_of_an_example_is_exchanged(untrained, written, test, asked, new_test):
    database = Database(LENDER, examples=[{"question": written, "query": f"SELECT id FROM loans WHERE {test}"}])
    result = untrained(asked, database, today=TODAY, min_score=1)
    assert result["sql"] == (new_test and f"SELECT id FROM loans WHERE {new_test}")


def test_an_example_whose_dates_cannot_move_says_so(untrained):
    example = {"question": "last month", "query": "SELECT id FROM loans WHERE issued_on > '2024-05-31'"}
    result = untrained("last month", Database(LENDER, examples=[example]), today=TODAY)
    assert (result["sql"], "fixed dates" in result["message"]) == (example["query"], True)


def test_a_formula_has_the_type_of_its_values():
    formulas = {
        "due": "date(issued_on, '+30 days')",
        "size": "iif(loss > 9, 'big', NULL)",
        "code": "replace(stat_cd, 'A', '')",
    }
    schema = Database(LENDER, computed={f"loans.{name}": sql for name, sql in formulas.items()}).schema
    assert [schema.types[column] for column in schema.formulas] == ["date", "text", "text"]


@pytest.mark.parametrize(("today", "error"), [("4 Feb", ValueError), (20250204, TypeError)])
def test_today_must_be_a_date(untrained, lender, today, error):
    with pytest.raises(error, match="today must be a date"):
        untrained("Who?", lender, today=today)
