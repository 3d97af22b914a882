"""A template's candidate trees. Enumeration is the oracle."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework.structures.tree.templates import DISTANCE_COST, parse_template, split_template
from latticework.structures.tree.trees import TreeWord, check_tree
from latticework.structures.tree.usage import UNSEEN
from tests.support.family import tiny_tree_model
from tests.tree_generation.test_trees import has_crossing


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_tree_model().tokenizer


def all_scores(items, usage):
    for heads in product(range(len(items) + 1), repeat=len(items)):
        try:
            check_tree(heads)
        except ValueError:
            continue
        if has_crossing([TreeWord("", "", head, "") for head in heads]):
            continue
        on_placeholders = [(index, head - 1) for index, head in enumerate(heads) if head and items[head - 1].is_label]
        is_own_article = (a < b and (items[b - 1].text, items[b].text) == ("the", "nsubj") for a, b in on_placeholders)
        if items[heads.index(0)].is_label or not all(is_own_article):
            continue
        options = []
        for item, head in zip(items, heads, strict=True):
            likely = {item.text: 0.0} if item.is_label else usage.labels_of(item.text)
            own = {label: score for label, score in likely.items() if label != "root"}
            options.append(own.items() if head else [("root", likely.get("root", UNSEEN / 2))])
        for labels in product(*options):
            arcs = [(index, head - 1) for index, head in enumerate(heads) if head]
            ties = (usage.arc(labels[a][0], labels[b][0], a < b) - DISTANCE_COST * abs(a - b) for a, b in arcs)
            yield sum(score for _, score in labels) + sum(ties)


@given(st.lists(st.sampled_from(["the", "dog", ".", "[prep]", "[nsubj]"]), max_size=3), st.integers(0, 3))
def test_the_candidates_are_the_best_of_all_trees(tokenizer, parts, place):
    items = split_template(" ".join([*parts[:place], "unknown", *parts[place:]]), tokenizer.usage)
    parses = parse_template(items, tokenizer.usage, tokenizer.labels, size=6)
    expected = sorted(all_scores(items, tokenizer.usage), reverse=True)[:6]
    assert [parse.score for parse in parses] == pytest.approx(expected)
    assert len({frozenset(parse.arcs) for parse in parses}) == len(parses)


def test_the_network_takes_the_candidate_that_it_scores_highest():
    grow, scores = tiny_tree_model(), []
    for size in (1, 4, 16):
        grow.model.config.num_template_trees = size
        scores.append(grow("the old dog likes tea .")[0]["log_prob"])
    assert scores == sorted(scores) and scores[0] < scores[-1]
