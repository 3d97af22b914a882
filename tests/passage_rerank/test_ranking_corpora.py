"""BEIR folders, TREC runs, and the ranking measures."""

import json
import math

import pytest

from latticework.corpora.ranking import read_passages, read_ranking, read_run
from latticework.metrics.ranking import paired_interval, ranking_quality
from latticework.training.kerm import KermTask
from tests.support.family import PASSAGES, tiny_kerm


@pytest.fixture
def beir(tmp_path):
    corpus = [{"_id": f"d{n}", "title": "Rules" * (n == 0), "text": text} for n, text in enumerate(PASSAGES)]
    queries = [{"_id": "q1", "text": "canteen closes"}, {"_id": "q2", "text": "speed limit"}]
    for name, records in {"corpus": corpus, "queries": queries}.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq1\td7\t1\nq1\tgone\t2\nq2\td0\t1\n")
    return tmp_path


def test_bm25_finds_candidates_where_there_is_no_run(beir):
    first, second = read_ranking(beir, depth=3).to_list()
    assert (first["passage_ids"][0], len(first["passages"]), first["positives"]) == ("d7", 3, PASSAGES[7:])
    assert second["passages"][0] == f"Rules {PASSAGES[0]}"


def test_a_run_is_ordered_as_trec_eval_does(tmp_path):
    (tmp_path / "run").write_text("q Q0 a 1 -2 x\nq Q0 b 2 1e1 x\nq Q0 c 3 9 x\nq Q0 d 4 9.0 x\n")
    assert read_run(tmp_path / "run") == {"q": ["b", "d", "c", "a"]}


def test_a_run_gives_the_candidates_and_scoring_writes_one(beir):
    (beir / "first.trec").write_text("q1 Q0 d7 2 1.0 x\nq1 Q0 d1 1 2.0 x\n")
    task = KermTask(run=beir / "first.trec", run_output=beir / "second.trec")
    data, rerank = task.read(beir), tiny_kerm()
    assert data.to_dict()["passage_ids"] == [["d1", "d7"], []]
    assert task.score(rerank, data)["support"] == 2
    best_first = [["d1", "d7"][one["corpus_id"]] for one in rerank("canteen closes", [PASSAGES[1], PASSAGES[7]])]
    assert read_run(beir / "second.trec") == {"q1": best_first}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("qrels/test.tsv", "q1\td7\t1\nq1\td7\thigh\n", "line 2"),
        ("qrels/test.tsv", "q9\td7\t1\n", "q9"),
        ("queries.jsonl", '{"_id": "q1"}', 'line 1: the record has no "text"'),
        ("runs/bm25.test.trec", "q1 Q0 d99 1 1 x", "d99"),
        ("runs/bm25.test.trec", "q1 d1", "line 1"),
    ],
)
def test_faults_are_named(beir, name, content, message):
    (beir / "runs").mkdir()
    (beir / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        read_ranking(beir)


def test_passages_keep_their_fields(tmp_path):
    (tmp_path / "passages.csv").write_text('ID,Text\n7,"one,\ntwo"\n')
    assert read_passages(tmp_path / "passages.csv") == [{"id": "7", "text": "one,\ntwo"}]


def test_a_table_of_one_column_loses_no_row(tmp_path):
    (tmp_path / "passages.csv").write_text('text\nFirst.\n"Second, quoted."\nThird; long.\n')
    assert [one["text"] for one in read_passages(tmp_path / "passages.csv")] == [
        "First.",
        "Second, quoted.",
        "Third; long.",
    ]


def test_measures_against_their_definitions():
    qrels = {"a": {"x": 1, "y": 2, "unretrieved": 1}, "b": {"x": 1}}
    scores = ranking_quality({"a": {"x": 3.0, "z": 2.0, "y": 1.0}, "b": {}}, qrels, min_grade=2)
    ideal = 2 + 1 / math.log2(3) + 1 / 2
    assert scores == pytest.approx({"ndcg@10": 100 * (1 + 2 / 2) / ideal / 2, "mrr@10": 100 / 3 / 2, "support": 2})


def test_the_interval_is_near_the_normal_one():
    assert paired_interval([1, 3] * 50, [1, 1] * 50) == pytest.approx((1 - 0.196, 1 + 0.196), abs=0.03)
