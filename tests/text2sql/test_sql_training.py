"""What `text2sql` adds to the training path."""

import json

import pytest
import torch
from datasets import concatenate_datasets

from latticework.metrics.modules import SqlAccuracy
from latticework.registry import TEXT2SQL
from latticework.training.shadowgnn import ShadowGnnTask
from latticework.training.shadowgnn_models import grow_shadowgnn
from tests.support.family import QUESTIONS, ROOT, SHOP, tiny_shadowgnn


def test_an_example_that_is_left_out_is_named_by_its_line(tmp_path, caplog):
    records = [
        {
            "question": "Orders last month",
            "query": "SELECT id FROM orders WHERE order_date LIKE '2024-03%'",
            "today": "2024-04-09",
        },
        {"question": "Who smokes?", "query": None},
        {"question": "Total of the sizes", "query": "SELECT sum(DISTINCT quantity) FROM orders"},
    ]
    (tmp_path / "own.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    task = ShadowGnnTask(SHOP)
    prepared = task.prepare(tiny_shadowgnn(), task.read(tmp_path / "own.jsonl"))
    assert list(prepared.examples["question"]) == ["Orders last month", "Who smokes?"]
    assert "own.jsonl, line 5, 'Total of the sizes', is outside the grammar" in caplog.text


def test_the_calibration_is_refitted_only_on_enough_data(caplog):
    task, sql = ShadowGnnTask(SHOP), tiny_shadowgnn(brevity=8)
    few = task.read(QUESTIONS)
    assert not task.finish(sql, few)
    assert "not refitted" in caplog.text
    before = sql(few[0]["question"], SHOP)["score"]
    assert task.finish(sql, concatenate_datasets([few] * 10))
    assert sql(few[0]["question"], SHOP)["score"] != before


def test_a_format_1_model_grows_and_keeps_what_it_has_learnt():
    old = TEXT2SQL.load(ROOT / "tests/checkpoints/format-1/text2sql", "cpu")
    new = grow_shadowgnn(old)
    assert new.model.config.format_version == 2 and "expression: share" in new.model.config.rules
    for row, rule in enumerate(old.model.config.rules):
        grown = new.model.decoder.rule_head.weight[new.model.config.rules.index(rule)]
        assert torch.equal(grown, old.model.decoder.rule_head.weight[row])


@pytest.mark.parametrize(
    ("prediction", "reference", "execution"),
    [
        ("SELECT count(*) FROM orders", "WITH o AS (SELECT * FROM orders) SELECT count(*) FROM o", 100),
        ("SELECT id, 1 FROM orders", "SELECT id, rank() OVER (ORDER BY id) FROM orders", 0),
        ("SELECT sum(price) / 100.0 FROM products", "SELECT sum(price / 100.0) FROM products", 100),
        ("", "", 100),
        ("SELECT 1", "", 0),
    ],
)
def test_the_metric_scores_the_whole_language(prediction, reference, execution):
    scores = SqlAccuracy().compute(predictions=[prediction], references=[reference], databases=[str(SHOP)])
    assert scores["execution"] == execution
