"""What retrieval needs beside a ranking: windows, probabilities, `rank`, and the expansion of a query."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework.text.passages import sentence_spans, sentence_windows
from tests.support.family import GLOSSARY, PASSAGES, tiny_kerm, with_defaults


@pytest.fixture(scope="module")
def tiny():
    return tiny_kerm()


def test_sentences():
    expected = ["Dr. J. Li came, e.g. by\nbus.", '"Why?"', "Title", "- 3.5 kg", "下雨了。", "是吗？"]
    text = 'Dr. J. Li came, e.g. by\nbus. "Why?" Title\n\n- 3.5 kg\n\n下雨了。是吗？ '
    assert [text[start:end] for start, end in sentence_spans(text)] == expected


@given(st.lists(st.sampled_from(["Ab", "c", ". ", "。", " ", "\n", "x" * 500])).map("".join), st.integers(1, 4))
def test_windows_miss_no_character(text, size):
    covered = {place for start, end in sentence_windows(text, size) for place in range(start, end)}
    assert covered >= {place for place, sign in enumerate(text) if not sign.isspace()}


@pytest.mark.parametrize(("window", "repeats"), [(1, 1), (2, 1), (None, 8)])
def test_a_passage_gets_the_score_the_span_and_the_paths_of_its_best_window(tiny, window, repeats):
    text = " ".join(PASSAGES * repeats)
    parts = [text[start:end] for start, end in sentence_windows(text, window or 3)]
    [best] = tiny("PO limit", parts, top_k=1, knowledge=GLOSSARY)
    [result] = tiny("PO limit", [text], window=window, knowledge=GLOSSARY)
    assert text[result["start"] : result["end"]] == best["text"]
    assert result["score"] == pytest.approx(best["score"], abs=1e-5)
    assert [path["triples"] for path in result["paths"]] == [path["triples"] for path in best["paths"]]


def test_a_sentence_that_does_not_fit_is_cut(tiny):
    [result] = tiny("q " * 300, ["x y " * 400])
    assert 0 < result["end"] - result["start"] < 420


def test_min_probability_keeps_those_above_it(tiny):
    ranking = tiny("lunch", PASSAGES)
    assert [(one["start"], one["end"]) for one in ranking] == [(0, len(one["text"])) for one in ranking]
    expected = [1 / (1 + math.exp(-one["score"])) for one in ranking]
    assert [one["probability"] for one in ranking] == pytest.approx(expected, abs=1e-6)
    assert tiny("lunch", PASSAGES, min_probability=ranking[2]["probability"]) == ranking[:3]
    assert len(with_defaults(tiny, min_probability=1).predict([("lunch", text) for text in PASSAGES])) == len(PASSAGES)


def test_rank_has_the_shape_of_a_cross_encoders(tiny):
    best = tiny("PO", PASSAGES, top_k=2, knowledge=GLOSSARY)
    expected = [{"corpus_id": one["corpus_id"], "score": one["score"]} for one in best]
    assert tiny.rank("PO", PASSAGES, top_k=2, knowledge=GLOSSARY, batch_size=32) == expected
    assert tiny.rank("PO", documents=PASSAGES, return_documents=True, knowledge=GLOSSARY)[0]["text"] == best[0]["text"]


@pytest.mark.parametrize(
    ("query", "added"),
    [
        ("PTO limit", " paid time off vacation"),
        ("vacation rules", " PTO"),
        ("a void", " An empty home."),
        ("Kestrel bugs", " Mobile squad"),
        ("怎么提交采购订单", " CG"),
        ("nothing known", ""),
    ],
)
def test_expand_query(query, added):
    knowledge = [
        {"term": "PTO", "expansion": "paid time off; vacation", "definition": "Days away."},
        {"term": "void", "expansion": "", "definition": "An empty home."},
        ("Kestrel", "owned_by", "Mobile squad"),
        ("CG", "采购订单"),
    ]
    rerank = tiny_kerm(read_senses=False)
    assert rerank.expand_query(query, knowledge) == query + added
    assert with_defaults(rerank, knowledge=knowledge).expand_query(query) == query + added


def test_a_huge_query_is_refused_before_it_is_read(tiny):
    with pytest.raises(ValueError, match=r"has over \d{4} tokens"):
        tiny("PO word " * 200_000, PASSAGES, knowledge=GLOSSARY)
