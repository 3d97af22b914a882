"""What `lattice-ner` adds to the training path."""

import random
from itertools import compress

import pytest

from latticework.corpora.ner import read_ner, sentences_of, to_dataset, to_sentence
from latticework.text.tags import Entity
from latticework.training.flat import FlatTask
from latticework.training.flat_augmentation import Augmenter, Rates
from tests.support.family import ENTITIES, tiny_flat

UNVARIED = Rates(swap=0, respace=0, lexicon=0)


def names(sentence):
    text, entities = sentence
    return [(text[start:end], label) for start, end, label in entities]


def varied(ner, rates):
    random.seed(0)
    sentences = sentences_of(read_ner(ENTITIES))
    augmenter = Augmenter(sentences, ner.tokenizer, rates, {})
    return [(sentence, augmenter.vary(sentence)) for sentence in sentences * 10]


def test_a_swapped_name_keeps_its_label(random_ner):
    pairs = varied(random_ner, Rates(swap=1, blend=0, respace=0.5, lexicon=0))
    known = {name for sentence, _ in pairs for name in names(sentence)}
    for sentence, example in pairs:
        assert [label for _, label in names(to_sentence(example))] == [label for _, label in names(sentence)]
        assert set(names(to_sentence(example))) <= known
    assert sum(names(sentence) != names(to_sentence(example)) for sentence, example in pairs) > len(pairs) / 2


def test_a_training_lexicon_holds_both_entities_and_decoys(random_ner):
    examples = [example for _, example in varied(random_ner, Rates(lexicon=1, untyped=0))]
    verdicts = [entry in names(to_sentence(example)) for example in examples for entry in example["lexicon"].items()]
    assert 0.5 < sum(verdicts) / len(verdicts) < 0.98
    assert all(word in example["text"] for example in examples for word in example["lexicon"])


@pytest.mark.parametrize("sentence", ["李明在北京大学。", "李明在北京大学"])
def test_a_long_example_is_cut_between_entities(random_ner, sentence):
    starts = range(0, 100 * len(sentence), len(sentence))
    whole = sentence * 100, [Entity(start + 3, start + 7, "ORG") for start in starts]
    data = FlatTask(rates=UNVARIED).prepare(random_ner, to_dataset([whole]))
    pieces = [to_sentence(example) for example in data.examples]
    assert max(data.lengths) < 170
    assert "".join(text for text, _ in pieces) == whole[0]
    assert [name for piece in pieces for name in names(piece)] == names(whole)


def test_nested_entities_are_left_out_with_a_count(random_ner, caplog):
    nested = to_dataset([("北京大学", [Entity(0, 2, "LOC"), Entity(0, 4, "ORG")])])
    [example] = FlatTask(rates=UNVARIED).prepare(random_ner, nested).examples
    assert names(to_sentence(example)) == [("北京大学", "ORG")]
    assert "1 entities overlap" in caplog.text


def test_data_with_only_foreign_labels_is_not_scored_as_zero(random_ner):
    with pytest.raises(ValueError, match="labelled DRUG"):
        FlatTask().score(random_ner, to_dataset([("阿莫西林", [Entity(0, 4, "DRUG")])]))


def test_training_names_the_labels_that_go(random_ner, caplog):
    adapted = FlatTask().adapt(random_ner, to_dataset([("阿莫西林", [Entity(0, 4, "DRUG")])]))
    assert adapted.model.config.entity_types == ["DRUG"]
    assert "no longer LOC, ORG, PER. To keep those, give --keep-labels" in caplog.text


def test_under_keep_labels_unmarked_text_may_be_any_old_type():
    task, data = FlatTask(rates=UNVARIED, keep_labels=True), to_dataset([("吃阿莫西林", [Entity(1, 5, "DRUG")])])
    adapted = task.adapt(tiny_flat(default_types=["PER"]), data)
    assert adapted.model.config.default_types == ["DRUG", "PER"]
    prepared = task.prepare(adapted, data)
    unmarked, marked, *_ = prepared.collator(list(prepared.examples))["allowed_tags"][0]
    tags = adapted.model.config.tags
    assert {tag[2:] for tag in compress(tags, unmarked)} == {"", "LOC", "ORG", "PER"}
    assert list(compress(tags, marked)) == ["B-DRUG"]


def test_a_hint_of_a_foreign_type_is_labelled_only_on_its_entry():
    examples = [example for _, example in varied(tiny_flat(open_hints=True), Rates(lexicon=1, untyped=0, foreign=1))]
    meant = [(example, name) for example in examples for name, label in names(to_sentence(example)) if label == "*"]
    assert all(example["lexicon"][name] == "*" for example, name in meant)
    assert 0 < len(meant) < sum(len(example["lexicon"]) for example in examples)
