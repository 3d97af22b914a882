"""The shipped `tree-generation` checkpoint, as a user calls it."""

import random
from collections import Counter

import pytest
from transformers import pipeline

from latticework.corpora.trees import read_trees, sentences_of
from latticework.structures.tree.treebank import parse_conllu, to_conllu
from latticework.training.iterative_expansion_models import adapt_iterative_expansion
from scripts.tree_generation.corpus import commonest_words
from scripts.tree_generation.sentence_quality import Judge
from tests.support.family import TREES, tiny_tree_model


@pytest.fixture(scope="module")
def grow():
    return pipeline("tree-generation", device="cpu")


def test_sentences_begin_with_a_capital_and_end_with_a_sign(grow):
    texts = [one["generated_text"] for one in grow(num_return_sequences=40, seed=0)]
    assert sum(text[0].isupper() and text[-1] in ".?!" and text[-2] != " " for text in texts) >= 36


def test_keywords_land_in_any_order_and_place(grow):
    rows = [
        [word["form"] for word in one["tree"]]
        for one in grow(keywords=["dog", "garden"], num_return_sequences=40, seed=0, best_of=1)
    ]
    assert {row.index("dog") < row.index("garden") for row in rows} == {True, False}
    assert len({row.index("dog") for row in rows}) > 3


def test_the_perplexity_of_free_samples_stays_near_the_documented_one(grow):
    assert Judge().perplexity([result["generated_text"] for result in grow(num_return_sequences=60, seed=0)]) < 65


def test_a_template_gets_its_subject_and_a_verb_that_agrees(grow):
    for result in grow("The keys [prep] are [acomp] .", 2, seed=0, best_of=1):
        assert result["tree"][1]["deprel"] == "nsubj"
    for result in grow("The dogs [prep] [root] [acomp] .", 3, seed=0):
        [verb] = [word["form"] for word in result["tree"] if word["head"] == 0]
        assert not verb.endswith("s")


def test_a_placeholder_after_an_article_grows_no_second_one(grow):
    for result in grow("I sleep in the [pobj] .", 3, seed=0, best_of=1):
        assert [word["deprel"] for word in result["tree"][3:]] == ["det", "pobj", "punct"]


def test_a_keyword_takes_its_less_usual_part_of_speech(grow):
    [result] = grow(keywords={"book": "VERB", "flight": None}, seed=0)
    assert [word["upos"] for word in result["tree"] if word["form"] == "book"] == ["VERB"]


def test_the_perplexity_around_less_common_words_stays_near_the_documented_one(grow):
    requests = [{"keywords": [word]} for word in random.Random(2).sample(commonest_words()[3000:], 60)]
    assert Judge().perplexity([result["generated_text"] for [result] in grow(requests, seed=0, best_of=1)]) < 160


def test_real_sentences_are_likelier_than_their_words_shuffled_over_the_tree(grow):
    real = list(parse_conllu(TREES.read_text(encoding="utf-8").split("\n")))
    shuffled = [
        [
            word._replace(form=other.form)
            for word, other in zip(words, random.Random(1).sample(words, len(words)), strict=True)
        ]
        for words in real
    ]
    likely, unlikely = (grow.score("".join(map(to_conllu, sentences))) for sentences in (real, shuffled))
    assert all(one["log_prob"] > other["log_prob"] for one, other in zip(likely, unlikely, strict=True))


@pytest.mark.parametrize("options", [{}, {"num_redraws": 2}, {"keywords": ["Zürich"]}, {"temperature": 2}], ids=str)
def test_a_samples_log_prob_is_its_score(grow, options):
    results = grow(num_return_sequences=30, seed=0, best_of=1, **options)
    scores = grow.score("".join(one["conllu"] for one in results))
    assert [one["log_prob"] for one in results] == pytest.approx([one["log_prob"] for one in scores], abs=2e-3)


def test_another_language_starts_with_its_commonest_words_at_about_their_rates(corpora):
    sentences = sentences_of(read_trees(corpora / "trees/ud/zh_gsdsimp-ud-dev.conllu.gz").select(range(30)))
    adapted = adapt_iterative_expansion(tiny_tree_model(), sentences)
    results = adapted(num_return_sequences=30, seed=0, temperature=1, top_p=1)
    real = Counter(word.form for sentence in sentences for word in sentence)
    ours = Counter(word["form"] for result in results for word in result["tree"])
    for form, count in real.most_common(2):
        assert 0.5 < (ours[form] / ours.total()) / (count / real.total()) < 2


def test_english_of_another_field_keeps_the_models_words(grow, corpora):
    flights = sentences_of(read_trees(corpora / "trees/ud/en_atis-ud-dev.conllu.gz").select(range(100)))
    adapted, [piece] = adapt_iterative_expansion(grow, flights), grow.tokenizer.spell("flight")
    assert adapted.model.pieces.weight[piece].equal(grow.model.pieces.weight[piece])
