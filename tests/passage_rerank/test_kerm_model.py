"""KERM against its backbone and its equations, and its training."""

import math

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from latticework import KermCollator, KnowledgeGraph
from latticework.modeling.layers.injector import Edges, GraphMetaNetwork
from latticework.training.kerm import KermTask
from latticework.training.kerm_models import new_kerm
from latticework.training.kerm_pretraining import KermPretrainingTask
from latticework.training.run import run_training
from latticework.training.transe import train_transe
from tests.support.family import (
    FACTS,
    GLOSSARY,
    JUDGMENTS,
    PASSAGES,
    idle_parameters,
    loss_left,
    save_english_encoder,
    tiny_kerm,
)

QUERY = "Who must approve a large PO?"


def backbone_score(rerank, query, passage):
    encoding = rerank.tokenizer.backend_tokenizer.encode(query, passage)
    inputs = {"input_ids": torch.tensor([encoding.ids]), "token_type_ids": torch.tensor([encoding.type_ids])}
    return rerank.model.backbone.eval()(**inputs).logits.item()


def papers_form():
    return tiny_kerm(vectors=train_transe(KnowledgeGraph(FACTS), width=8, epochs=1))


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_without_senses_only_a_path_changes_the_backbones_score(kind):
    rerank = tiny_kerm(kind, read_senses=False)
    expected = [backbone_score(rerank, QUERY, passage) for passage in PASSAGES]
    pairs = [(QUERY, passage) for passage in PASSAGES]
    assert rerank.predict(pairs, knowledge=GLOSSARY, use_knowledge=False) == pytest.approx(expected, abs=1e-5)
    for expand in (True, False):
        scores = rerank.score(pairs, knowledge=GLOSSARY, expand=expand)
        assert [place for place in range(len(pairs)) if abs(scores[place] - expected[place]) > 1e-5] == [1, 2]
        alone = [rerank.predict(pair, knowledge=GLOSSARY, expand=expand) for pair in pairs]
        assert scores == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize("parts", [{}, {"injector_layers": []}, {"inject_names": False}])
def test_a_definition_counts_wherever_its_term_stands(kind, parts):
    rerank, pairs = tiny_kerm(kind, KnowledgeGraph(), **parts), [("speed limit", text) for text in PASSAGES]
    plain = [backbone_score(rerank, *pair) for pair in pairs]
    for term, changed in (("speed", list(range(len(pairs)))), ("canteen", [7])):
        first, second = ([(term, "defined_as", text)] for text in ("a director", "two weeks"))
        scores, others = (rerank.predict(pairs, knowledge=knowledge) for knowledge in (first, second))
        for unlike in (plain, others):
            assert [place for place in range(len(pairs)) if abs(scores[place] - unlike[place]) > 1e-5] == changed
        assert scores == pytest.approx([rerank.predict(pair, knowledge=first) for pair in pairs], abs=1e-5)


def test_a_sense_that_is_not_meant_changes_nothing_and_is_not_shown():
    rerank = tiny_kerm(graph=KnowledgeGraph())
    rerank.model.senses.choice[-1].bias.data.fill_(-50)
    knowledge = [("PO", "purchase order"), ("purchase order", "handled_in", "canteen")]
    for result in rerank(QUERY, PASSAGES, knowledge=knowledge):
        assert result["score"] == pytest.approx(backbone_score(rerank, QUERY, result["text"]), abs=1e-4)
        assert result["paths"] == []


def test_open_gates_put_an_expansion_in_its_terms_place(tmp_path):
    rerank = new_kerm(KnowledgeGraph(), save_english_encoder(tmp_path))
    rerank.model.senses.choice[-1].bias.data.fill_(50)
    rerank.model.meaning_gates.output.bias.data.fill_(50)
    score = rerank.predict(("when is lunch", PASSAGES[0]), knowledge={"lunch": "canteen"})
    assert score == pytest.approx(backbone_score(rerank, "when is canteen", PASSAGES[0]), abs=1e-3)


def test_paths_tell_built_in_facts_from_the_users():
    [result] = tiny_kerm()("ZQ", ["The cost."], knowledge=[("ZQ", "kind_of", "expense")])
    triples = [["ZQ", "kind_of", "expense"], list(FACTS[2])]
    assert result["paths"] == [{"triples": triples, "sources": ["user", "builtin"], "weight": 1.0}]


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_backbone_with_two_labels_scores_by_their_odds(tmp_path, kind):
    save_english_encoder(tmp_path, kind)
    classifier = AutoModelForSequenceClassification.from_config(AutoConfig.from_pretrained(tmp_path, num_labels=2))
    classifier.eval().save_pretrained(tmp_path)
    rerank = new_kerm(KnowledgeGraph(), tmp_path)
    inputs = rerank.tokenizer("lunch", PASSAGES[0], return_tensors="pt")
    [[no, yes]] = classifier(inputs["input_ids"], token_type_ids=inputs["token_type_ids"]).logits.tolist()
    assert rerank.predict(("lunch", PASSAGES[0])) == pytest.approx(yes - no, abs=1e-4)
    assert loss_left(KermTask(), rerank, JUDGMENTS) < 0.9

    AutoConfig.from_pretrained(tmp_path, num_labels=3).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="has 3 labels"):
        new_kerm(KnowledgeGraph(), tmp_path)


def test_a_new_injector_leaves_the_backbone_as_it_is(tmp_path):
    rerank = new_kerm(KnowledgeGraph(FACTS), save_english_encoder(tmp_path), inject_names=False)
    [result] = rerank("lunch", PASSAGES[-1:])
    assert [path["triples"] for path in result["paths"]] == [[list(FACTS[1]), list(FACTS[0])]]
    assert result["score"] == pytest.approx(backbone_score(rerank, "lunch", PASSAGES[-1]), abs=1e-5)


def test_open_gates_put_one_name_in_the_others_place(tmp_path):
    rerank = new_kerm(KnowledgeGraph(), save_english_encoder(tmp_path))
    rerank.model.gates.output.bias.data = torch.tensor([50.0, 50.0, -50.0, -50.0])
    score = rerank.predict(("when is lunch", PASSAGES[-1]), knowledge=[("lunch", "is_a", "canteen")])
    assert score == pytest.approx(backbone_score(rerank, "when is canteen", PASSAGES[-1]), abs=1e-5)


def test_the_graph_meta_network_follows_its_equations():
    torch.manual_seed(0)
    network, nodes, relations = GraphMetaNetwork(3, rounds=2), torch.randn(4, 3), torch.randn(4, 3)
    pairs, expected = [(0, 1), (1, 0), (1, 2)], nodes
    for _ in range(2):
        updated = expected.clone()
        for head in (0, 1):
            own = [(tail, relations[edge]) for edge, (start, tail) in enumerate(pairs) if start == head]
            scores = torch.cat([network.score(torch.cat([expected[head], r, expected[tail]])) for tail, r in own])
            weights = torch.nn.functional.leaky_relu(scores).softmax(0)
            updated[head] += sum(weight * expected[tail] for weight, (tail, _) in zip(weights, own, strict=True))
        expected = updated
    heads, tails = torch.tensor([[*pairs, (0, 0)]]).unbind(-1)
    edges = Edges(heads, tails, relations[None], torch.tensor([[True, True, True, False]]))
    torch.testing.assert_close(network(nodes[None], edges)[0], expected)


def test_the_listwise_loss_is_each_querys_softmax():
    rerank = tiny_kerm()
    examples = [{"query": "lunch", "passages": PASSAGES[5:]}, {"query": QUERY, "passages": PASSAGES[:2]}]
    scores = [rerank.predict([(one["query"], text) for text in one["passages"]]) for one in examples]
    expected = sum(math.log(sum(map(math.exp, row))) - row[0] for row in scores) / 2
    assert rerank.model(**KermCollator(rerank.tokenizer)(examples)).loss.item() == pytest.approx(expected, abs=1e-4)


def test_shapes_of_input_and_output():
    rerank, given = tiny_kerm(), {"text": "", "tags": ["a"]}
    assert rerank(QUERY, []) == []
    [result] = rerank(QUERY, [given])
    assert (result["passage"], result["text"], result["paths"]) == (given, "", [])
    assert result["passage"]["tags"] is not given["tags"]
    ranking = rerank(QUERY, iter([*PASSAGES, "half \ud800"]))
    assert [one["score"] for one in ranking] == sorted((one["score"] for one in ranking), reverse=True)
    assert rerank(QUERY, [*PASSAGES, "half \ud800"], top_k=2) == ranking[:2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs passages"),
        ({"passages": "one"}, "list of strings"),
        ({"passages": ["one", {"body": "two"}]}, "passage 1"),
        ({"passages": [], "top_k": -1}, "top_k"),
        ({"passages": [], "window": 0}, "window"),
        ({"passages": [], "min_probability": 2}, "min_probability"),
        ({"passages": [], "expand": "no"}, "expand"),
        ({"passages": ["one"], "query": "long " * 600}, "no room"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tiny_kerm()({"query": QUERY} | options)


def test_a_calls_graph_adds_to_the_lasting_one_for_that_call_alone():
    rerank = tiny_kerm()
    rerank.tokenizer.add_triples({"P-1": "PO"})
    [with_it], [without] = (rerank("P-1", PASSAGES[1:2], knowledge=knowledge) for knowledge in (GLOSSARY, None))
    assert with_it["paths"][0]["triples"] == [["P-1", "synonym_of", "PO"], ["PO", "synonym_of", "purchase order"]]
    assert [path["triples"] for path in without["paths"]] == [[["P-1", "synonym_of", "PO"]]]


def test_the_papers_form_reads_only_the_key_sentence(tmp_path):
    papers_form().save_pretrained(tmp_path)
    rerank = KermTask.member.load(tmp_path, "cpu")
    near, far = "When is lunch in the canteen.", "When is lunch. A canteen closes at three on Fridays."
    assert [bool(rerank("When is lunch.", [text])[0]["paths"]) for text in (near, far)] == [True, False]
    assert idle_parameters(KermTask(), rerank, JUDGMENTS) == []
    assert loss_left(KermTask(), rerank, JUDGMENTS) < 0.7


def test_pretraining_learns_and_fine_tuning_goes_on_from_it(tmp_path):
    (tmp_path / "text.txt").write_text(f"{' '.join(PASSAGES)}\n")
    task = KermPretrainingTask()
    data = task.read(tmp_path / "text.txt")
    start = task.adapt(papers_form(), data)
    before = task.score(start, data)["log_likelihood"]
    assert idle_parameters(task, start, tmp_path / "text.txt") == []
    after = run_training(
        task, lambda: start, data, data, tmp_path / "run", max_steps=15, learning_rate=0.01, use_cpu=True
    )
    assert after["log_likelihood"] > before + 0.2
    assert (
        idle_parameters(KermTask(), KermTask().adapt(task.member.load(tmp_path / "run", "cpu"), data), JUDGMENTS) == []
    )
