"""The parts that the sampler runs give the model's own numbers."""

import numpy as np
import pytest
import torch

from latticework.pipelines.generation.reader import Reader
from latticework.structures.tree.levels import Constraint, Slot
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import to_plan
from latticework.tokenization.collators.iterative_expansion import grow
from tests.support.family import TREES, tiny_tree_model

SWITCHES = [{}, {"constrained_attention": True}, {"head_positions": False}, {"conditioned_terminals": False}]


def same(ours, theirs):
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
@pytest.mark.parametrize("copies", [1, 30])
@torch.no_grad()
def test_the_reader_agrees_with_the_model(switches, copies):
    pipe = tiny_tree_model(**switches)
    model, tokenizer = pipe.model.eval(), pipe.tokenizer
    for weight in model.parameters():  # biases and norms start at 0 and 1, which would hide a slip
        weight.add_(0.1 * torch.randn_like(weight))
    plan, reader = (
        to_plan(next(parse_conllu(TREES.read_text(encoding="utf-8").split("\n"))), True),
        Reader(model, pipe.network()),
    )
    last = plan.nodes()[-1]
    root = Slot(plan, constraints=[Constraint(last.form, source=last), Constraint(last.label.name, True, last)])
    for seen, _, _ in grow(tokenizer, root, length=40):
        inputs = tokenizer.pack([seen] * copies)
        rows, reading = model(**inputs).rows, reader.read(inputs)
        same(reading.states, rows.states)
        same(reading.constraints, rows.constraints)

        expansions, pieces = torch.randn_like(rows.states), [5] * len(rows.states)
        final = model.terminal_states(rows, expansions)
        same(reader.terminal_states(reading, expansions.numpy()), final)
        same(reader.piece_logits(final.numpy()), model.piece_logits(final))
        same(reader.upos_logits(final.numpy(), pieces), model.upos_logits(final, torch.tensor(pieces)))

    heads, (state, constraint), ids = (
        model.expansions,
        torch.randn(2, model.config.hidden_size),
        [[0, 3, 0], [1, 4, 20]],
    )
    children = heads.embed(torch.tensor(ids))
    same(reader.embed(ids), children)
    same(
        reader.heir_logits(state.numpy(), constraint.numpy(), children.numpy()),
        heads.heir_logits(state[None], constraint[None], children[None])[0],
    )
    for name in ("keyword", "left", "right"):
        same(reader.choice_logits(name, state.numpy()), getattr(heads, name)(state))


def test_a_model_in_half_precision_generates():
    pipe = tiny_tree_model(fills_gaps=True)
    pipe.model.bfloat16()
    [result] = pipe(keywords=["dog"], max_words=5, num_redraws=1, seed=0)
    assert "dog" in result["generated_text"]
