"""The table form of FLAT's attention against the paper's formula, taken literally."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from latticework.modeling.layers.span_attention import SpanAttention, SpanPositions

WIDTH, HEADS = 8, 2


def direct_attention(attention, positions, states, heads, tails):
    """One sentence without padding, with the (spans, spans, width) tensor that the real code avoids."""

    def encode(distances):
        if positions.max_distance is not None:
            distances = distances.clamp(-positions.max_distance, positions.max_distance)
        waves = [
            (torch.sin, torch.cos)[k % 2](distances.double() / 10000 ** (k // 2 * 2 / WIDTH)) for k in range(WIDTH)
        ]
        return torch.stack(waves, dim=-1)

    pairs = [(heads, heads), (tails, heads), (heads, tails), (tails, tails)]
    fused = positions.fusion(torch.cat([encode(own[:, None] - other) for own, other in pairs], dim=-1)).relu()
    shape = (HEADS, WIDTH // HEADS)
    r = attention.relation(fused).unflatten(-1, shape)
    q, k, z = (layer(states).unflatten(-1, shape) for layer in (attention.query, attention.key, attention.value))
    u, v = attention.content_bias.view(shape), attention.position_bias.view(shape)
    scores = torch.einsum("ihd,jhd->hij", q + u, k) + torch.einsum("ihd,ijhd->hij", q + v, r)
    weights = (scores / math.sqrt(shape[1])).softmax(dim=-1)
    return attention.output(torch.einsum("hij,jhd->ihd", weights, z).flatten(1))


FORMS = st.sampled_from(["forward", "of_characters", "_of_pairs"])
spans = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted), min_size=1, max_size=9)


@given(st.lists(spans, min_size=1, max_size=3), st.sampled_from([None, 1, 4]), st.integers(1, 9), FORMS)
def test_values_and_gradients_equal_the_direct_formula(sentences, max_distance, num_queries, form):
    if form == "of_characters":
        sentences = [[[place, place] for place in range(num_queries)] + words for words in sentences]
    if form == "_of_pairs" and max_distance is None:  # a lattice has a character for each place
        sentences = [[[place, place] for place in range(13)] + words for words in sentences]
    torch.manual_seed(0)
    attention, positions = SpanAttention(WIDTH, HEADS).double(), SpanPositions(WIDTH, max_distance).double()
    parameters = [*attention.parameters(), *positions.parameters()]
    for parameter in parameters:
        torch.nn.init.normal_(parameter, std=0.5)
    heads, tails = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sentences)), batch_first=True).unbind(-1)
    mask = torch.arange(heads.size(1)) < torch.tensor(list(map(len, sentences)))[:, None]
    states = torch.randn(*mask.shape, WIDTH, dtype=torch.float64)
    num_queries = min(num_queries, mask.size(1))

    relations = getattr(positions, form)(heads, tails, num_queries)
    fast = attention(states[:, :num_queries], states, relations, mask)[mask[:, :num_queries]]
    rows = zip(states, heads, tails, mask, strict=True)
    direct = torch.cat([direct_attention(attention, positions, x[m], h[m], t[m])[:num_queries] for x, h, t, m in rows])

    tolerance = {"atol": 1e-4, "rtol": 1e-4}  # the real code computes its sinusoids in single precision
    torch.testing.assert_close(fast, direct, **tolerance)
    gradients = [torch.autograd.grad(output.square().sum(), parameters) for output in (fast, direct)]
    torch.testing.assert_close(*gradients, **tolerance)
