"""Linear layers with 8-bit products, for inference on a CPU."""

import warnings

import torch
from torch import Tensor, nn

WEIGHT_STEPS = 63  # one bit is spared: without VNNI, x86 sums pairs of products in 16 bits
STEPS = 127


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so its result depends on no other's, and an outlier spoils no other."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self.bias = linear.weight.detach().float(), linear.bias.detach().float()
        scales = weight.abs().amax(dim=1).clamp(min=1e-12) / WEIGHT_STEPS
        with warnings.catch_warnings(action="ignore"):  # torch deprecates quantised tensors, but has no other way in
            steps = torch.quantize_per_channel(weight, scales, torch.zeros_like(scales).long(), 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(steps, None)

    def forward(self, states: Tensor) -> Tensor:
        scales = torch.maximum(states.amax(dim=-1, keepdim=True), -states.amin(dim=-1, keepdim=True)).clamp(min=1e-12)
        products: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            states / scales, 1 / STEPS, STEPS + 1, self.packed
        )
        return torch.addcmul(self.bias, products, scales, out=products)


def quantize(module: nn.Module) -> None:
    """Replace all linear layers below a module."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantize(child)
