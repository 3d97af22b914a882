"""Linear layers with 8-bit products, for inference on an x86 CPU."""

import torch
from torch import Tensor, nn

WEIGHT_STEPS = 63  # one bit is spared: without VNNI, x86 sums pairs of products in 16 bits
STEPS, ZERO = 127, 128


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so its result depends on no other's, and an outlier spoils no other."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().float()
        self.bias = linear.bias.detach().float()
        scales = weight.abs().amax(dim=1).clamp(min=1e-12) / WEIGHT_STEPS
        self.packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None)
        self.scales, self.zeros = scales, torch.zeros_like(scales, dtype=torch.long)

    def forward(self, states: Tensor) -> Tensor:
        dtype, states = states.dtype, states.float()
        peaks = torch.maximum(states.amax(dim=-1, keepdim=True), -states.amin(dim=-1, keepdim=True)).clamp(min=1e-12)
        shifted = torch.addcmul(states.new_full(states.shape[-1:], ZERO + 0.5), states, STEPS / peaks)
        steps = shifted.to(torch.int16).to(torch.uint8)  # quicker than one cast
        inputs, weights = (steps, 1 / STEPS, ZERO), (self.packed, self.scales, self.zeros, None)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, *weights, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self.bias, products, peaks, out=products).to(dtype)


def is_supported(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def quantize(module: nn.Module) -> None:
    """Replace the linear layers below a module. Those without a bias are an adapter's, and stay as they are."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear) and child.bias is not None:
            setattr(module, name, Int8Linear(child))
        else:
            quantize(child)
