"""Muon (Jordan et al., 2024) for hidden matrices, and AdamW for the rest, as the one optimiser that `Trainer` takes.

`torch.optim.Muon` takes matrices only, and always computes in bfloat16, which most CPUs emulate at a crawl.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
ITERATIONS = 5
QUINTIC = (3.4445, -4.7750, 2.0315)  # the authors' polynomial, which drives every singular value to about 1
ADAM_RMS = 0.2  # updates get the size of AdamW's, so that one learning rate serves both (Liu et al., 2025)


def hidden_matrices(model: nn.Module) -> set[nn.Parameter]:
    """Return the weights that map states to states: neither embeddings nor output layers, nor small gates."""
    layers = [module for name, module in model.named_modules() if isinstance(module, nn.Linear) and "head" not in name]
    return {layer.weight for layer in layers if min(layer.weight.shape) >= 64}  # type: ignore[misc]


def orthogonalize(matrix: Tensor) -> Tensor:
    """Approximate the nearest semi-orthogonal matrix, by Newton-Schulz iteration."""
    if matrix.size(0) > matrix.size(1):
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.AdamW):
    """Parameter groups marked `orthogonal` take Nesterov steps that are orthogonalised in the given precision."""

    def __init__(self, *args: Any, precision: torch.dtype = torch.float32, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.precision = precision
        # A fused AdamW offers to unscale fp16 gradients and to skip an overflow itself. Leave both to the scaler.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            loss = super().step(closure)
        finally:
            self.param_groups = groups
        for group in groups:
            for weight in group["params"] if group["orthogonal"] else ():
                if weight.grad is not None:
                    state = self.state[weight] or {"step": torch.tensor(0.0), "momentum": torch.zeros_like(weight)}
                    self.state[weight] = state  # AdamW expects a step in any state that it loads
                    ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                    update = orthogonalize(ahead.to(self.precision))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(update, alpha=-group["lr"] * ADAM_RMS * max(weight.shape) ** 0.5)
        return loss
