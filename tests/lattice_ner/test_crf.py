"""The CRF against enumeration of every tag sequence."""

import itertools
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from latticework.modeling.flat import FlatCrf
from latticework.modeling.layers.crf import LinearChain
from latticework.text.tags import tag_names


def enumerate_paths(emissions, transitions, allowed=lambda path: True):
    length, num_tags = emissions.shape
    paths = [path for path in itertools.product(range(num_tags), repeat=length) if allowed(path)]
    scores = [
        sum(emissions[place, tag] for place, tag in enumerate(path))
        + sum(transitions[step] for step in itertools.pairwise(path))
        for path in paths
    ]
    return dict(zip(paths, torch.stack(scores).softmax(0).tolist(), strict=True))


def random_scores(seed, lengths, num_tags):
    generator = torch.Generator().manual_seed(seed)
    emissions = 2 * torch.randn(len(lengths), max(lengths), num_tags, generator=generator, dtype=torch.float64)
    transitions = torch.randn(num_tags, num_tags, generator=generator, dtype=torch.float64)
    return emissions, transitions, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def check(chain, distributions):
    best = chain.best_tags()
    for row, probabilities in enumerate(distributions):
        winner = max(probabilities, key=probabilities.get)
        assert tuple(best[row, : len(winner)].tolist()) == winner
        assert chain.log_probability(best)[row].exp().item() == pytest.approx(probabilities[winner])
        for start, end in itertools.combinations(range(len(winner) + 1), 2):
            marginal = sum(p for path, p in probabilities.items() if path[start:end] == winner[start:end])
            assert chain.span_probabilities(best, torch.tensor([[row, start, end]])).item() == pytest.approx(marginal)


@given(st.integers(0, 1000), st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 3))
def test_a_ragged_batch_agrees_with_enumeration(seed, lengths, num_tags):
    emissions, transitions, mask = random_scores(seed, lengths, num_tags)
    expected = [enumerate_paths(emissions[row, :length], transitions) for row, length in enumerate(lengths)]
    check(LinearChain(emissions, transitions, mask), expected)


@given(st.integers(0, 1000), st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_a_partial_labelling_has_the_probability_of_all_paths_that_it_allows(seed, lengths):
    emissions, transitions, mask = random_scores(seed, lengths, 3)
    noise = random_scores(seed + 1, lengths, 3)[0]
    allowed = (noise > 0) | (noise == noise.amax(dim=-1, keepdim=True))
    found = LinearChain(emissions, transitions, mask).log_probability_within(allowed).exp()
    for row, length in enumerate(lengths):
        paths = enumerate_paths(emissions[row, :length], transitions)
        expected = sum(p for path, p in paths.items() if allowed[row, range(length), path].all())
        assert found[row].item() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_only_well_formed_tags_have_probability(seed):
    tags, lengths = tag_names("xy"), [4, 1, 2]
    emissions, transitions, mask = random_scores(seed, lengths, len(tags))
    crf = FlatCrf(tags).double()
    crf.transitions.data = transitions

    def well_formed(path):
        return re.fullmatch(r"(O|S-.|B-(.)(M-\2)*E-\2)*", "".join(tags[tag] for tag in path))

    expected = [enumerate_paths(emissions[row, :n], transitions, well_formed) for row, n in enumerate(lengths)]
    check(crf(emissions, mask), expected)
