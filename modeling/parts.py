"""The parts of a network: functions from tensors to tensors in which no value decides which steps run.

Pipelines reach their models through these alone, and so can run them in torch or as exported graphs.
"""

from collections.abc import Callable, Mapping
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

Run = Callable[..., tuple[Tensor, ...]]
Network = Mapping[str, Run]  # a model's parts by name, as some backend runs them


class Input(NamedTuple):
    """An axis is a size, or the name of one that varies; or the sum of such names, as in "words + nodes"."""

    axes: tuple[str | int, ...]
    dtype: torch.dtype

    @property
    def named_axes(self) -> dict[int, str]:
        return {place: axis for place, axis in enumerate(self.axes) if isinstance(axis, str)}


class Part(NamedTuple):
    """`run` takes the `inputs` by name, and returns the `outputs` in order."""

    run: Run
    inputs: dict[str, Input]
    outputs: tuple[str, ...]


def integers(*axes: str | int) -> Input:
    return Input(axes, torch.long)


def reals(*axes: str | int) -> Input:
    return Input(axes, torch.float)


def flags(*axes: str | int) -> Input:
    return Input(axes, torch.bool)


class Traceable(nn.Module):
    """A part as a module that owns the weights which it reads."""

    def __init__(self, model: nn.Module, part: Part) -> None:
        super().__init__()
        self.model, self.part = model, part

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return self.part.run(**dict(zip(self.part.inputs, inputs, strict=True)))


def export_part(model: nn.Module, part: Part) -> ExportedProgram:
    """Return a part of the model as a program that takes the tuple of its inputs, of any sizes."""
    names = dict.fromkeys(name for spec in part.inputs.values() for name in spec.named_axes.values())
    sizes: dict[str | int, int] = dict(zip(names, count(3)))  # all unlike, so that none is taken for another
    sizes |= {name: sum(sizes[term] for term in name.split(" + ")) for name in names}
    examples = tuple(
        torch.zeros([sizes.get(axis) or int(axis) for axis in spec.axes], dtype=spec.dtype)
        for spec in part.inputs.values()
    )
    shapes = tuple(dict.fromkeys(spec.named_axes, Dim.DYNAMIC) for spec in part.inputs.values())
    with torch.inference_mode(False), torch.no_grad():
        return torch.export.export(Traceable(model, part).eval(), (examples,), dynamic_shapes=(shapes,), strict=False)
