"""The shipped `lattice-ner` checkpoint, as a user meets it."""

import pytest
import torch
from safetensors import safe_open

from latticework import Lexicon
from latticework.registry import FAMILY, LATTICE_NER
from latticework.training.flat import FlatTask
from tests.support.family import ENTITIES


def names(entities):
    return [(entity["word"], entity["entity_group"]) for entity in entities]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("张伟今天到北京参加联合国的会议。", [("张伟", "PER"), ("北京", "LOC"), ("联合国", "ORG")]),
        ("張偉今天到北京參加聯合國的會議。", [("張偉", "PER"), ("北京", "LOC"), ("聯合國", "ORG")]),
        ("  Tim Cook昨天访问了上海😀", [("Tim Cook", "PER"), ("上海", "LOC")]),
        ("Ｔｉｍ　Ｃｏｏｋ昨天访问了上海", [("Ｔｉｍ　Ｃｏｏｋ", "PER"), ("上海", "LOC")]),
        ("𠮷田茂在东京买了3㎏大米。", [("𠮷田茂", "PER"), ("东京", "LOC")]),
    ],
)
def test_plain_sentences(ner, text, expected):
    assert names(ner(text)) == expected


def test_an_entry_is_evidence_not_an_override(ner):
    lexicon = {"和平": "LOC"}
    assert names(ner("我们都希望世界和平。", lexicon=lexicon)) == []
    assert names(ner("他的老家在和平，离这里不远。", lexicon=lexicon)) == [("和平", "LOC")]
    assert names(ner("我们都希望世界和平。", lexicon=Lexicon(lexicon, force=True))) == [("和平", "LOC")]


def test_an_entry_settles_a_boundary(ner):
    assert names(ner("重庆人和药店开业了", lexicon={"人和药店": "ORG"})) == [("重庆", "LOC"), ("人和药店", "ORG")]


@pytest.mark.parametrize("stop", ["。", "，", ""])
def test_a_long_document_loses_and_doubles_nothing(ner, stop):
    entities = ner(f"记者了解到张伟昨天去了乌鲁木齐参加会议{stop}" * 300)
    assert names(entities) == [("张伟", "PER"), ("乌鲁木齐", "LOC")] * 300


def test_checkpoints_are_small_and_load_in_single_precision(ner):
    assert ner.model.dtype == torch.float32
    assert sum(path.stat().st_size for path in LATTICE_NER.shipped.iterdir()) < 18e6
    for member in FAMILY.values():
        assert not list(member.shipped.glob("*.py"))
        for path in member.shipped.glob("*.safetensors"):
            with safe_open(path, "pt") as weights:
                assert {weights.get_slice(name).get_dtype() for name in list(weights.keys())} == {"F16"}


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("msra/test.char.bmes.gz", 90),
        ("uner_gsd/zh_gsdsimp-ud-test.iob2.gz", 75),
        ("uner_gsd/zh_gsd-ud-test.iob2.gz", 75),
    ],
)
def test_quality_does_not_regress(ner, corpora, name, least):
    task = FlatTask()
    assert task.score(ner, task.read(corpora / "ner" / name))["f1"] >= least


def test_labels_that_are_merely_renamed_keep_what_the_model_knows(ner, tmp_path):
    names = {"PER": "HUMAN", "LOC": "PLACE", "ORG": "BODY"}
    text = ENTITIES.read_text(encoding="utf-8")
    for old, new in names.items():
        text = text.replace(old, new)
    (tmp_path / "mine.jsonl").write_text(text, encoding="utf-8")
    adapted = FlatTask().adapt(ner, FlatTask().read(tmp_path / "mine.jsonl"))
    expected = [(e["word"], names[e["entity_group"]]) for e in ner("重庆人和药店开业了", {"人和药店": "ORG"})]
    assert [(e["word"], e["entity_group"]) for e in adapted("重庆人和药店开业了", {"人和药店": "BODY"})] == expected
