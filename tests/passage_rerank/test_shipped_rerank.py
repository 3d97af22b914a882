"""The shipped `passage-rerank` checkpoints, as a user calls them. Their backbones are downloaded."""

import json
import random
import shutil
from copy import deepcopy
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from latticework import KermPipeline, checkpoint
from latticework.modeling import kerm
from latticework.modeling.layers.int8 import is_supported
from latticework.registry import PASSAGE_RERANK
from latticework.training.kerm_models import BACKBONE
from scripts.passage_rerank.judged import judged_of_base, read_bases
from tests.support.family import GLOSSARY, PASSAGES
from tests.support.processes import run_python

OFFLINE = """
from latticework.registry import PASSAGE_RERANK
try:
    PASSAGE_RERANK.load()
except OSError as error:
    print(json.dumps([str(error), PASSAGE_RERANK.load(arguments[0], "cpu").predict(["a", "b"])]))
"""


def test_without_knowledge_it_is_its_backbone(rerank):
    inputs = AutoTokenizer.from_pretrained(BACKBONE)(
        ["When is lunch?"] * len(PASSAGES), PASSAGES, padding=True, return_tensors="pt"
    )
    expected = AutoModelForSequenceClassification.from_pretrained(BACKBONE)(**inputs).logits[:, 0].tolist()
    scores = rerank.predict([("When is lunch?", passage) for passage in PASSAGES])
    assert scores == pytest.approx(expected, abs=1e-4)


def test_the_general_graph_only_extends_a_users_paths(rerank):
    assert rerank("automobile", ["A car."]) == rerank("automobile", ["A car."], use_knowledge=False)
    [result] = rerank("ZQX", ["A car."], knowledge=[("ZQX", "is_a", "automobile")])
    assert [path["sources"] for path in result["paths"]] == [["user", "builtin"]]


def test_on_a_sample_of_the_companies_it_keeps_its_figure_and_needs_its_injectors(rerank):
    queries = [query for base in read_bases("dev") for query in judged_of_base(base, random.Random(0))][::5]
    requests = [{"query": one.query, "passages": one.passages[:5], "knowledge": one.knowledge} for one in queries]
    model = deepcopy(rerank.model, {id(rerank.model.backbone): rerank.model.backbone})
    model.injectors.clear()
    whole, without = (
        fmean(ranking[0]["corpus_id"] == 0 for ranking in pipe(requests))
        for pipe in (rerank, KermPipeline(model=model, tokenizer=rerank.tokenizer, device="cpu"))
    )
    assert whole >= 0.75
    assert whole > without + 0.03


def test_a_time_of_day_is_no_product_manager(rerank):
    passages = ["The index is rebuilt at 5 PM.", "Dana is the PM for the search index."]
    pairs = [("who is the product manager for the index", passage) for passage in passages]
    (time, person), (plain_time, plain_person) = (
        rerank.predict(pairs, knowledge=knowledge) for knowledge in ({"PM": "product manager"}, None)
    )
    assert time < plain_time + 1
    assert person > plain_person + 1


@pytest.mark.parametrize(
    ("query", "meaning"),
    [("mail a parcel at the PO", "post office"), ("PO for buying from a supplier", "purchase order")],
)
def test_the_context_chooses_between_two_meanings(rerank, query, meaning):
    [result] = rerank(query, ["Ask Dana."], knowledge=GLOSSARY)
    assert result["paths"][0]["triples"] == [["PO", "synonym_of", meaning]]


def test_a_linked_name_alone_does_not_make_a_passage_an_answer(rerank):
    passages = [
        "The Alder desk can be raised to 120 cm by its crank.",
        "Corvid Fittings moves to a new warehouse in May.",
    ]
    knowledge = [("Alder desk", "supplied_by", "Corvid Fittings")]
    first, second = rerank("how high does the Alder desk go", passages, knowledge=knowledge)
    assert first["corpus_id"] == 0
    assert second["probability"] < 0.5


def test_another_script_gets_a_warning_that_names_the_way_out(rerank, caplog):
    rerank("café prices", ["The sign says 北京."])
    assert caplog.messages == []
    rerank("采购订单的上限", ["A limit."])
    assert "multilingual" in caplog.text


def test_checkpoints_are_found_by_name_and_carry_their_own_credits():
    configs = [
        PASSAGE_RERANK.config.from_pretrained(checkpoint("passage-rerank", name))
        for name in ("default", "multilingual")
    ]
    assert [config.language for config in configs] == ["en", "multilingual"]
    assert all(config.backbone_name in config.credits and len(config.backbone_revision) == 40 for config in configs)
    with pytest.raises(ValueError, match="only default, multilingual"):
        checkpoint("passage-rerank", "french")


def test_the_backbone_is_asked_for_at_its_revision_with_the_callers_token(monkeypatch):
    asked = {}

    def out_of_reach(name, file, **options):
        asked.update(options)
        raise OSError

    monkeypatch.setattr(kerm, "cached_file", out_of_reach)
    with pytest.raises(OSError, match="needs the backbone"):
        kerm.KermModel.from_pretrained(PASSAGE_RERANK.shipped, token="made-up")
    revision = PASSAGE_RERANK.config.from_pretrained(PASSAGE_RERANK.shipped).backbone_revision
    assert asked == {"revision": revision, "token": "made-up"}


@pytest.mark.parametrize("expand", [True, False])
@pytest.mark.parametrize(
    ("query", "best"), [("PO limit", 1), ("PO opening hours", 2), ("PTO allowance", 3), ("SLA", 6)]
)
def test_a_glossary_finds_the_passage(rerank, query, best, expand):
    plain = {one["corpus_id"]: one["score"] for one in rerank(query, PASSAGES)}
    [first] = rerank(query, PASSAGES, top_k=1, knowledge=GLOSSARY, expand=expand)
    assert first["corpus_id"] == best
    assert first["score"] > plain[best] + 3


def test_a_relations_name_counts(rerank):
    pair = ("How much ZQX do staff get?", PASSAGES[3])
    same, different = (
        rerank.predict(pair, knowledge=[("ZQX", relation, "paid time off")])
        for relation in ("is slang for", "is the opposite of")
    )
    assert same > different + 1


def test_it_ships_without_its_backbone_yet_saves_whole(rerank, tmp_path):
    assert not any(name.startswith("backbone.") for name in load_file(PASSAGE_RERANK.shipped / "model.safetensors"))
    rerank.save_pretrained(tmp_path / "whole")
    message, score = run_python(
        OFFLINE, tmp_path / "whole", HF_HUB_OFFLINE=1, HF_HOME=tmp_path / "empty", HF_HUB_CACHE=tmp_path / "empty"
    )
    assert f"needs the backbone {BACKBONE}" in message
    assert score == pytest.approx(rerank.predict(["a", "b"]), abs=1e-4)


def test_another_backbone_is_refused(tmp_path):
    config = shutil.copytree(PASSAGE_RERANK.shipped, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"backbone_hash": "0" * 64}))
    with pytest.raises(ValueError, match="not those that this checkpoint was trained with"):
        PASSAGE_RERANK.load(config.parent)


@pytest.mark.skipif(not is_supported(torch.device("cpu")), reason="needs an x86 CPU")
def test_the_fast_mode_stays_near_the_plain_one_whatever_the_batch(rerank):
    pairs = [(query, passage) for query in ("PO limit", "When is lunch served?") for passage in PASSAGES]
    plain, fast = (rerank.predict(pairs, knowledge=GLOSSARY, expand=False, fast=fast) for fast in (False, True))
    assert plain != fast == pytest.approx(plain, abs=0.5)
    assert rerank.predict(pairs, 1, knowledge=GLOSSARY, expand=False, fast=True) == pytest.approx(fast, abs=0.2)
    assert rerank.predict(pairs, knowledge=GLOSSARY, expand=False) == plain
