"""What holds of `lattice-ner` whatever its weights."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework import FlatPipeline, FlatTokenizer, Lexicon
from latticework.pipelines.flat import MAX_CHARACTERS
from tests.support.family import close_to, tiny_flat

PIECES = [
    "重庆",
    "重慶",
    "药店",
    "𠮷",
    "㎏",
    "😀",
    "👩‍💻",
    " ",
    "　",
    "\n",
    "。",
    "Tim Cook",
    "ＡＢ",
    "İ",
    "é",
    "\ud800",
    "\0",
]
texts = st.lists(st.sampled_from([*PIECES, "北京大学" * 45]) | st.text(max_size=3), max_size=12).map("".join)


def found(entities, label):
    return [(entity["start"], entity["end"]) for entity in entities if entity["entity_group"] == label]


def user_words(ner, text, lexicon=None):
    return [word[:3] for word in ner.tokenizer.find_words(text, lexicon and Lexicon(lexicon)) if word.source == "user"]


@given(texts)
def test_offsets_always_point_at_the_word(random_ner, text):
    entities = random_ner(text, lexicon={"Tim Cook": "PER", "AB": None})
    assert all(left["end"] <= right["start"] for left, right in itertools.pairwise(entities))
    for entity in entities:
        assert list(entity) == ["entity_group", "word", "start", "end", "score", "id", "evidence"]
        assert text[entity["start"] : entity["end"]] == entity["word"] == entity["word"].strip() != ""
        assert 0 <= entity["score"] <= 1
        for word in entity["evidence"]:
            assert text[word["start"] : word["end"]] == word["word"]
            assert entity["start"] <= word["start"] < word["end"] <= entity["end"]


def test_a_latin_word_or_a_number_is_never_cut(random_ner):
    text = "北京Apple和Tim Cook在2024年的iPhone" * 3
    edges = {edge for entity in random_ner(text) for edge in (entity["start"], entity["end"])}
    assert edges
    assert not edges & {match.start() + 1 for match in re.finditer(r"(?=[A-Za-z]{2}|\d\d)", text)}


@pytest.mark.parametrize("text", ["", " \n　", "😀"])
def test_a_text_without_words_has_no_entities(random_ner, text):
    assert random_ner(text) == []
    assert random_ner([text, "重庆", text]) == close_to([[], random_ner("重庆"), []])


def test_the_lattice_holds_every_match(random_ner):
    inputs = random_ner.tokenizer("重庆人和药店", lexicon=["人和药店"])
    assert len(inputs["input_ids"]) == len(inputs["bigram_ids"]) == 6
    assert sorted(zip(inputs["word_heads"], inputs["word_tails"], strict=True)) == [(0, 1), (2, 5), (4, 5)]


def test_width_and_script_do_not_change_the_lattice(random_ner):
    lexicon = {"Ｔim Cook": "PER", "台湾": "LOC"}
    assert random_ner.tokenizer("重慶ＴｉｍＡ　Tiｍ　Cook臺灣", lexicon) == random_ner.tokenizer(
        "重庆TimA Tim Cook台湾", lexicon
    )
    assert user_words(random_ner, "臺灣Tim Cook", lexicon) == [(0, 2, "LOC"), (2, 10, "PER")]
    assert user_words(random_ner, "臺灣", ["臺灣"]) == [(0, 2, None)]


def test_evidence_lists_the_words_on_the_entity(random_ner):
    entities = random_ner("在人和药店", lexicon=Lexicon({"人和药店": "SHOP"}, force=True))
    assert entities[-1]["evidence"] == [
        {"word": "人和药店", "start": 1, "end": 5, "type": "SHOP", "source": "user", "id": None},
        {"word": "药店", "start": 3, "end": 5, "type": "n", "source": "builtin", "id": None},
    ]


@given(st.lists(st.sampled_from(["阿莫西林", "阿莫西林胶囊", "北京", "北京大学" * 22, "。"]), max_size=12).map("".join))
def test_force_tags_every_occurrence_longest_first(random_ner, text):
    entities = random_ner(
        text, lexicon=Lexicon({"阿莫西林": "DRUG", "西林胶囊": "X", "阿莫西林胶囊": "DRUG"}, force=True)
    )
    assert found(entities, "DRUG") == [match.span() for match in re.finditer("阿莫西林(胶囊)?", text)]
    assert all(left["end"] <= right["start"] for left, right in itertools.pairwise(entities))


def test_a_forced_entry_may_outgrow_a_window_or_a_sentence(random_ner):
    title = "很长的书名。" + "字" * 400
    assert found(random_ner(f"读{title}", lexicon=Lexicon({title: "BOOK"}, force=True)), "BOOK") == [(1, 407)]


def test_without_open_hints_an_unknown_type_points_to_force_and_fine_tuning(random_ner):
    for call in (lambda entries: random_ner("", lexicon=entries), random_ner.tokenizer.add_words):
        with pytest.raises(ValueError, match=r"阿莫西林.*DRUG.*force=True.*fine-tune"):
            call({"阿莫西林": "DRUG"})


def test_added_words_last_and_are_saved_apart(tmp_path):
    ner = tiny_flat()
    expected = ner("重庆人和药店", lexicon={"人和药店": "ORG", "庆人": None})
    ner.tokenizer.add_words({"人和药店": "ORG"})
    ner.tokenizer.add_words(["庆人"])
    assert ner("重庆人和药店") == expected
    assert user_words(ner, "人和药店", {"人和药店": "LOC"}) == [(0, 4, "LOC")]

    ner.save_pretrained(tmp_path)
    assert FlatTokenizer.from_pretrained(tmp_path).user_lexicon == {"人和药店": "ORG", "庆人": None}
    (tmp_path / "user_lexicon.json").unlink()
    assert FlatTokenizer.from_pretrained(tmp_path).user_lexicon == {}


def test_a_call_converts_its_lexicon_once_and_never_walks_a_built_one(random_ner):
    walks = []

    class Watched(dict):
        def items(self):
            walks.append(1)
            return super().items()

        def __iter__(self):
            return (word for word, _ in self.items())

    entries = Watched({"药店": "ORG"})
    random_ner(["药店"] * 70, lexicon=entries)
    random_ner([{"text": "药店", "lexicon": entries}] * 70)
    assert len(walks) == 2

    built = Lexicon(entries)
    built._words = built._index.words = Watched(built._words)
    walks.clear()
    random_ner("药店", lexicon=built)
    assert walks == []


def test_a_default_lexicon_file_is_seen_as_it_now_is(random_ner, tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("药店", encoding="utf-8")
    ner = FlatPipeline(random_ner.model, random_ner.tokenizer, device="cpu", lexicon=path)
    path.write_text("人和药店\tORG", encoding="utf-8")
    assert ner("人和药店") == random_ner("人和药店", {"人和药店": "ORG"}) != random_ner("人和药店", ["药店"])


def test_the_model_sees_bounded_batches_of_a_long_document(random_ner):
    sizes = []
    with random_ner.model.register_forward_hook(lambda _, __, output: sizes.append(output.logits.shape[:2].numel())):
        random_ner("北京大学" * 5000, batch_size=4)
    assert max(sizes) <= 4 * 160
    assert sum(sizes) < 2 * 20000


def test_a_text_beyond_the_limit_is_refused(random_ner):
    with pytest.raises(ValueError, match="20,000,000"):
        random_ner("a" * (MAX_CHARACTERS + 1))
