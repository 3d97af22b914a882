"""Muon against the singular value decomposition, and against torch's own."""

import pytest
import torch

from latticework.training.loop.muon import MOMENTUM, Muon, orthogonalize

SHAPES = [(8, 24), (24, 8)]


@pytest.mark.parametrize("shape", SHAPES)
def test_singular_vectors_are_kept_and_their_values_evened_out(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalize(matrix) @ right.T, torch.eye(8), atol=0.35, rtol=0)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
@pytest.mark.parametrize("shape", SHAPES)
def test_steps_equal_those_of_torchs_muon_and_adamw(shape):
    torch.manual_seed(0)
    start = [torch.randn(shape), torch.randn(5)]
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.3}
    optimizers = [
        Muon([{"params": ours[:1], "orthogonal": True}, {"params": ours[1:], "orthogonal": False}], **settings),
        torch.optim.Muon(theirs[:1], momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[1:], **settings),
    ]
    for _ in range(4):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours[0], theirs[0], atol=0.005, rtol=0)  # torch's works in bfloat16
    torch.testing.assert_close(ours[1], theirs[1])
