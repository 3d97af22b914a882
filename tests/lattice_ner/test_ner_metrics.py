import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score, recall_score

from latticework.corpora.conll import read_columns
from latticework.metrics.modules import SpanF1
from latticework.metrics.ner import span_f1

tag = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])


def entities(tags):
    [(_, found)] = read_columns([f"字 {tag}" for tag in tags])
    return found


@given(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4))
def test_reading_tags_and_scoring_agree_with_seqeval(sentences):
    predicted, expected = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    scores = span_f1(map(entities, predicted), map(entities, expected))
    for name, oracle in {"precision": precision_score, "recall": recall_score, "f1": f1_score}.items():
        assert scores[name] == pytest.approx(100 * oracle(expected, predicted, zero_division=0))


def test_the_evaluate_module_accumulates():
    person, place = {"start": 0, "end": 2, "label": "PER"}, {"start": 3, "end": 5, "label": "LOC"}
    metric = SpanF1()
    metric.add_batch(predictions=[[], [person]], references=[[], [person, place]])
    metric.add(prediction=[], reference=[place, person])
    scores = metric.compute()
    assert (scores["precision"], scores["recall"], scores["f1"]) == (100, 25, 40)
    assert scores["labels"]["LOC"] == {"precision": 0, "recall": 0, "f1": 0, "support": 2}
