"""The shipped `passage-rerank` checkpoint, as a user calls it. Its backbone is downloaded."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from latticework.modeling.layers.int8 import is_supported
from latticework.registry import PASSAGE_RERANK
from latticework.training.kerm_models import BACKBONE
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
    scores = rerank.predict([("When is lunch?", passage) for passage in PASSAGES], use_knowledge=False)
    assert scores == pytest.approx(expected, abs=1e-4)


def test_the_general_graph_alone_shows_paths_but_moves_no_score(rerank):
    [shown], [plain] = (rerank("automobile", ["A car."], use_knowledge=flag) for flag in (True, False))
    path = {"triples": [["automobile", "synonym_of", "car"]], "sources": ["builtin"], "weight": 1.0}
    assert shown == plain | {"paths": [path]}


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
