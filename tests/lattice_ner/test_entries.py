"""Ids, modes, patterns and types, with a network whose answers the test decides."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework import FlatPipeline, Lexicon
from latticework.registry import LATTICE_NER
from tests.support.family import tiny_flat

FIRMS = {
    "青禾书屋": {"type": "ORG", "id": "C1", "aliases": ["青禾"], "mode": "force"},
    "青禾农业": {"type": "ORG", "id": "C2", "aliases": ["青禾"], "mode": "force"},
}


def leaning_to(*tags, **settings):
    """Return a pipeline that gives these tags wherever it may, and otherwise none."""
    ner = tiny_flat(open_hints=True, **settings)
    bias = ner.model.classifier.bias.data
    bias[0] = 20
    bias[[ner.model.config.label2id[tag] for tag in tags]] = 40
    return ner


@pytest.fixture(scope="module")
def trusting():
    """Takes every hint of a foreign type, and finds nothing else."""
    return leaning_to("B-*", "M-*", "E-*", "S-*")


def names(entities):
    return [(entity["word"], entity["entity_group"]) for entity in entities]


@given(st.sets(st.text("甲乙丙", min_size=1, max_size=3), max_size=4), st.text("甲乙丙", max_size=12))
def test_a_foreign_type_lies_on_its_own_entries_alone(trusting, words, text):
    found = names(trusting(text, {word: f"T{word}" for word in words}))
    assert all(label == f"T{word}" for word, label in found)
    assert bool(found) == any(word in text for word in words)


def test_an_alias_has_its_entrys_id_unless_several_share_it(trusting):
    whole, short = trusting("青禾书屋和青禾", FIRMS)
    assert (whole["id"], short["id"]) == ("C1", None)
    assert [word["id"] for word in short["evidence"]] == ["C1", "C2"]


def test_an_entity_of_another_type_than_the_entry_gets_no_id():
    ner = leaning_to("S-PER")
    lexicon = {"甲": {"type": "PER", "id": 0}, "乙": {"type": "ORG", "id": 1}, "丙": {"id": 2}}
    assert [entity["id"] for entity in ner("甲乙丙丁", lexicon)] == [0, None, 2, None]


def test_a_block_removes_what_lies_within_it():
    ner = leaning_to("S-PER")
    assert names(ner("甲乙丙", {"甲乙": {"mode": "block"}})) == [("丙", "PER")]
    assert len(ner("甲乙丙", {"甲乙": {"mode": "block", "type": "LOC"}})) == 3


def test_a_block_shields_from_a_forced_entry_but_spares_a_longer_name(trusting):
    lexicon = Lexicon({"糖尿病": "DISEASE", "糖尿病医院": {"mode": "block"}, "糖尿病医院路": "ROAD"}, force=True)
    assert names(trusting("糖尿病医院治糖尿病", lexicon)) == [("糖尿病", "DISEASE")]
    assert names(trusting("糖尿病医院路", lexicon)) == [("糖尿病医院路", "ROAD")]


def test_case_is_ignored_on_request(trusting):
    entries = {"iPhone": "MODEL", "IT": {"type": "UNIT", "ignore_case": False}}
    assert names(trusting("İ IPHONE和it", entries)) == []
    assert names(trusting("İ IPHONE和it", Lexicon(entries, ignore_case=True))) == [("IPHONE", "MODEL")]


def test_patterns_match_in_either_width(trusting):
    lexicon = Lexicon(patterns={r"SO-\d{4}": "ORDER", r"（\d+）号": {"type": "CASE", "id": 9}, "x*": "EMPTY"})
    found = trusting("ＳＯ－１２３４、so-1234、(7)号、8号", lexicon)
    assert names(found) == [("ＳＯ－１２３４", "ORDER"), ("(7)号", "CASE")]
    assert found[1]["id"] == 9


def test_every_kind_of_entry_can_be_added_and_saved(tmp_path):
    ner, text = leaning_to("B-*", "M-*", "E-*"), "青禾书屋的so-12和布洛芬，青禾鸿蒙"
    ner.tokenizer.add_words(FIRMS | {"布洛芬": "DRUG", "青禾鸿蒙": {"mode": "block"}})
    ner.tokenizer.add_words(Lexicon(patterns={r"SO-\d+": "ORDER"}, ignore_case=True))
    assert names(ner(text)) == [("青禾书屋", "ORG"), ("so-12", "ORDER"), ("布洛芬", "DRUG")]
    ner.save_pretrained(tmp_path)
    assert LATTICE_NER.load(tmp_path, "cpu")(text) == ner(text)


def test_saving_says_that_it_leaves_the_pipelines_lexicon_out(trusting, tmp_path, caplog):
    FlatPipeline(trusting.model, trusting.tokenizer, device="cpu", lexicon=FIRMS).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "user_lexicon.json").read_bytes()) == {}
    assert "add_words" in caplog.text


def test_types_are_the_defaults_and_the_lexicons_unless_others_are_named():
    ner, text = leaning_to("S-ORG", default_types=["PER"]), "甲 2024年"
    assert ner(text) == []
    assert names(ner("甲", {"乙": "ORG"})) == names(ner("甲", types="ORG")) == [("甲", "ORG")]
    assert names(ner(text, types=["DATE"])) == [("2024年", "DATE")]
    assert names(ner(text, types="all")) == [("甲", "ORG"), ("2024年", "DATE")]


@pytest.mark.parametrize(("types", "error"), [(["PERSON"], ValueError), ([], TypeError), (3, TypeError)])
def test_a_type_that_does_not_exist_is_refused(trusting, types, error):
    with pytest.raises(error, match="types"):
        trusting("甲", types=types)


def test_redaction_masks_other_occurrences_in_either_script(trusting):
    lexicon = Lexicon(patterns={"(?<=客户)重庆": "CUSTOMER"})
    assert trusting.redact("客户重庆说，重慶", lexicon=lexicon)["text"] == "客户[CUSTOMER]说，[CUSTOMER]"


def test_redaction_leaves_no_part_of_overlapping_entities(trusting):
    lexicon = Lexicon({"编号138": "CODE"}, force=True)
    assert trusting.redact("编号138 0013 8000。", lexicon=lexicon)["text"] == "[CODE][PHONE]。"


def test_redaction_goes_by_its_own_types_not_the_pipelines(trusting):
    ner = FlatPipeline(trusting.model, trusting.tokenizer, device="cpu", types=["DATE"])
    assert [result["text"] for result in ner.redact(["2024年a@b.cn", ""])] == ["2024年[EMAIL]", ""]
    assert ner.redact("2024年a@b.cn", types=["DATE"])["text"] == "[DATE]a@b.cn"
