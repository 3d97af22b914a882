"""The shipped `tree-generation` checkpoint, as a user calls it."""

import random

import pytest
from transformers import pipeline

from latticework.structures.tree.treebank import parse_conllu, to_conllu
from tests.support.family import TREES


@pytest.fixture(scope="module")
def grow():
    return pipeline("tree-generation", device="cpu")


def test_sentences_begin_with_a_capital_and_end_with_a_sign(grow):
    texts = [one["generated_text"] for one in grow(num_return_sequences=40, seed=0)]
    assert sum(text[0].isupper() and text[-1] in ".?!" and text[-2] != " " for text in texts) >= 36


def test_keywords_land_in_any_order_and_place(grow):
    rows = [
        [word["form"] for word in one["tree"]]
        for one in grow(keywords=["dog", "garden"], num_return_sequences=40, seed=0)
    ]
    assert {row.index("dog") < row.index("garden") for row in rows} == {True, False}
    assert len({row.index("dog") for row in rows}) > 3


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
    results = grow(num_return_sequences=30, seed=0, **options)
    scores = grow.score("".join(one["conllu"] for one in results))
    assert [one["log_prob"] for one in results] == pytest.approx([one["log_prob"] for one in scores], abs=2e-3)
