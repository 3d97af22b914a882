"""Evaluating, predicting and adapting with transformers' own `Trainer`, and the metrics that go with it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import Trainer, TrainingArguments

from latticework.metrics.modules import Bleu, RankingQuality, SpanF1, SqlAccuracy
from latticework.metrics.predictions import compute_metrics_for
from tests.support.family import CASES, PASSAGES, SHOP, close_to, tiny_tree_model
from tests.support.same_weights import steady_examples

NER, _, SQL, RERANK, TREES = CASES
TARGETS = {"lattice-ner": "entities", "text2sql": "query"}


def examples_of(case, pipe):
    """Five of them, so that the last batch is a short one."""
    return steady_examples(case.task.prepare(pipe, case.task.read(case.data)).examples)[:5]


def trainer_for(pipe, folder, examples=None, model=None, **arguments):
    settings = {"remove_unused_columns": False, "use_cpu": True, "disable_tqdm": True, "per_device_eval_batch_size": 3}
    collator = pipe.collator()
    collator = replace(collator, controls=False) if hasattr(collator, "controls") else collator
    args = TrainingArguments(folder, **settings | arguments)
    return Trainer(model or pipe.model, args, collator, examples, examples, compute_metrics=compute_metrics_for(pipe))


def test_the_best_model_by_eval_loss_is_loaded_at_the_end(case, tmp_path):
    pipe = case.build()
    schedule = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    worst_is_best = {"metric_for_best_model": "loss", "greater_is_better": True}
    trainer = trainer_for(pipe, tmp_path, examples_of(case, pipe), learning_rate=1e-3, **schedule, **worst_is_best)
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert len(losses) == 3 and losses[-1] < max(losses) == pytest.approx(trainer.evaluate()["eval_loss"])


def test_predictions_have_a_row_for_each_example_whatever_the_batches(case, tiny, tmp_path):
    examples = examples_of(case, tiny)
    whole, parts = (trainer_for(tiny, tmp_path, per_device_eval_batch_size=n).predict(examples) for n in (5, 3))
    assert len(whole.predictions) == len(parts.predictions) == 5
    scores = [
        {k: v for k, v in run.metrics.items() if not k.endswith(("time", "second", "loss"))} for run in (whole, parts)
    ]
    assert scores[0] == close_to(scores[1]) != {}


@pytest.mark.parametrize("case", [NER, SQL, RERANK], ids=lambda case: case.name)
def test_predicting_needs_no_labels(case, tmp_path):
    pipe = case.build()
    if case is RERANK:
        examples = [{"query": "lunch", "passage": passage} for passage in PASSAGES[:5]]
    else:
        examples = [{k: v for k, v in row.items() if k != TARGETS[case.name]} for row in examples_of(case, pipe)]
    output = trainer_for(pipe, tmp_path).predict(examples)
    predictions = output.predictions[0] if isinstance(output.predictions, tuple) else output.predictions
    assert output.label_ids is None and len(predictions) == 5 and np.isfinite(predictions).all()


def test_the_entity_metric_is_the_pipelines_f1(ner, tmp_path):
    data = NER.task.read(NER.data).to_list()
    data[0]["entities"] = [{"start": 0, "end": 1, "label": "ORG"}]
    expected = SpanF1().compute(
        predictions=ner([row["text"] for row in data]), references=[row["entities"] for row in data]
    )
    assert 50 < expected["f1"] == pytest.approx(trainer_for(ner, tmp_path).evaluate(data)["eval_f1"]) != 100


def test_the_ranking_metric_is_that_of_the_pipelines_ranking(tmp_path):
    rerank = RERANK.build()
    data = [{"query": "lunch", "passages": PASSAGES[start:]} for start in range(5)]
    grades = [[1] + [0] * (len(row["passages"]) - 1) for row in data]
    expected = RankingQuality().compute(predictions=rerank(data, expand=False), references=grades)
    assert 0 < expected["mrr@10"] == pytest.approx(trainer_for(rerank, tmp_path).evaluate(data)["eval_mrr@10"]) != 100


def test_the_tree_metric_is_the_tasks_score(tmp_path):
    grow, data = tiny_tree_model(), TREES.task.read(TREES.data)
    found = trainer_for(grow, tmp_path).evaluate(data)["eval_log_likelihood"]
    assert found == pytest.approx(TREES.task.score(grow, data)["log_likelihood"], abs=1e-3)


def test_the_sql_metric_counts_the_queries_whose_every_action_is_right(sql, tmp_path):
    right = {"question": "How many customers are there?", "database": SHOP, "query": "SELECT count(*) FROM customers"}
    scores = trainer_for(sql, tmp_path).evaluate([right, right, right, right | {"query": "SELECT name FROM products"}])
    assert scores["eval_derivation_accuracy"] == 75 and 75 < scores["eval_action_accuracy"] < 100


def test_the_other_metric_modules_take_a_pipelines_results(sql):
    results = [sql("How many customers are there?", SHOP, min_score=least) for least in (0, 1)]
    references = ["SELECT count(id) FROM customers"] * 2
    assert SqlAccuracy().compute(predictions=results, references=references, databases=[SHOP] * 2)["execution"] == 50
    samples = tiny_tree_model()(["a dog likes the garden .", "the dog likes a garden ."], 2)
    texts, metric = [result["generated_text"] for results in samples for result in results], Bleu()
    for results in samples:
        metric.add(prediction=results)
    assert metric.compute(corpus=texts[:1]) == Bleu().compute(predictions=texts, corpus=texts[:1])


def test_lora_trains_its_adapter_alone_and_loads_or_merges(case, tmp_path):
    pipe, kind = case.build(), {"lattice-ner": "TOKEN_CLS", "passage-rerank": "SEQ_CLS"}.get(case.name)
    examples, before = examples_of(case, pipe), pipe(case.requests[:2], **case.needs)
    model = get_peft_model(pipe.model, LoraConfig(task_type=kind, r=2, target_modules=["query", "value"]))
    assert all("lora" in name or "modules_to_save" in name for name, w in model.named_parameters() if w.requires_grad)
    trainer = trainer_for(pipe, tmp_path, examples, model, learning_rate=0.01)
    first = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < first
    after = pipe(case.requests[:2], **case.needs)
    assert after != before

    trainer.save_model(tmp_path / "adapter")
    fresh = case.build()
    with torch.no_grad():
        PeftModel.from_pretrained(fresh.model, tmp_path / "adapter").merge_and_unload()
    fresh.save_pretrained(tmp_path / "merged")
    assert case.task.member.load(tmp_path / "merged", "cpu")(case.requests[:2], **case.needs) == close_to(after)
