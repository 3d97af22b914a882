"""The shipped `lattice-ner` checkpoint, as a user meets it."""

import random

import pytest
import torch
from safetensors import safe_open

from latticework import Lexicon
from latticework.corpora.ner import read_ner, sentences_of, to_dataset
from latticework.registry import FAMILY, LATTICE_NER
from latticework.text.tags import Entity
from latticework.training.flat import FlatTask
from latticework.training.run import hold_out, run_training
from scripts.lattice_ner.scoring import f1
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
        ("字节跳动发布了新产品", [("字节跳动", "ORG")]),
        ("上官明月出席了今天的发布会。", [("上官明月", "PER")]),
        ("联系人 Zhang Wei / Lily Wang", [("Zhang Wei", "PER"), ("Lily Wang", "PER")]),
        ("浙江省杭州市西湖区", [("浙江省", "LOC"), ("杭州市", "LOC"), ("西湖区", "LOC")]),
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


def test_a_hint_may_have_any_type_and_leaves_a_longer_name_whole(ner):
    lexicon = {"布洛芬": "DRUG", "糖尿病": "DISEASE", "后来": "SONG"}
    assert names(ner("张伟每天服用布洛芬", lexicon)) == [("张伟", "PER"), ("布洛芬", "DRUG")]
    assert names(ner("北京糖尿病医院", lexicon)) == [("北京糖尿病医院", "ORG")]
    assert names(ner("后来我们都没有再见面", lexicon)) == []


def test_products_and_works_come_on_request(ner):
    text = "华为发布了Mate 60，刘慈欣写了《三体》"
    assert names(ner(text)) == [("华为", "ORG"), ("刘慈欣", "PER")]
    assert names(ner(text, types=["PRODUCT", "WORK"])) == [("Mate 60", "PRODUCT"), ("三体", "WORK")]


def test_redaction(ner):
    text = "收件人张伟，手机138 0013 8000，地址：杭州市西湖区文三路90号2幢501室。他在北京的华为上班。"
    assert ner.redact(text)["text"] == "收件人[PER]，手机[PHONE]，地址：[ADDRESS]。他在北京的华为上班。"


def test_a_new_label_keeps_the_others(ner, tmp_path):
    draw, sentences = random.Random(0), []
    for opening in ["请联系王芳，电话", "李强在上海，手机号", "客服热线", "有事打"] * 10:
        number = f"13{draw.randrange(10**9):09}"
        sentences.append((f"{opening}{number}。", [Entity(len(opening), len(opening) + len(number), "PHONE")]))
    task, data = FlatTask(keep_labels=True), to_dataset(sentences)
    run_training(task, lambda: task.adapt(ner, data), *hold_out(data), tmp_path, eval_strategy="no", save_strategy="no")
    found = LATTICE_NER.load(tmp_path, "cpu")("赵敏在成都的腾讯上班，电话13912345678。")
    assert names(found) == [("赵敏", "PER"), ("成都", "LOC"), ("腾讯", "ORG"), ("13912345678", "PHONE")]


@pytest.mark.parametrize("stop", ["。", "，", ""])
def test_a_long_document_loses_and_doubles_nothing(ner, stop):
    entities = ner(f"记者了解到张伟昨天去了乌鲁木齐参加会议{stop}" * 300)
    assert names(entities) == [("张伟", "PER"), ("乌鲁木齐", "LOC")] * 300


def test_checkpoints_are_small_and_load_in_single_precision(ner):
    assert ner.model.dtype == torch.float32
    assert sum(path.stat().st_size for path in LATTICE_NER.shipped.iterdir()) < 20e6
    for member in FAMILY.values():
        assert not list(member.shipped.glob("*.py"))
        for path in member.shipped.glob("*.safetensors"):
            with safe_open(path, "pt") as weights:
                assert {weights.get_slice(name).get_dtype() for name in list(weights.keys())} == {"F16"}


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("msra/test.char.bmes.gz", 91),
        ("uner_gsd/zh_gsdsimp-ud-test.iob2.gz", 75),
        ("uner_gsd/zh_gsd-ud-test.iob2.gz", 75),
        ("modern/real.dev.jsonl.gz", 83),
        ("modern/work.dev.jsonl.gz", 84),
    ],
)
def test_quality_does_not_regress(ner, corpora, name, least):
    assert f1(ner, sentences_of(read_ner(corpora / "ner" / name))) >= least


def test_labels_that_are_merely_renamed_keep_what_the_model_knows(ner, tmp_path):
    names = {"PER": "HUMAN", "LOC": "PLACE", "ORG": "BODY"}
    text = ENTITIES.read_text(encoding="utf-8")
    for old, new in names.items():
        text = text.replace(old, new)
    (tmp_path / "mine.jsonl").write_text(text, encoding="utf-8")
    adapted = FlatTask().adapt(ner, FlatTask().read(tmp_path / "mine.jsonl"))
    expected = [(e["word"], names[e["entity_group"]]) for e in ner("重庆人和药店开业了", {"人和药店": "ORG"})]
    assert [(e["word"], e["entity_group"]) for e in adapted("重庆人和药店开业了", {"人和药店": "BODY"})] == expected
