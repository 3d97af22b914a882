"""The command that writes a model's ONNX graphs."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from latticework_cli import options


def export(
    task: Annotated[options.TaskName, Argument(metavar="TASK", help=", ".join(options.TaskName))],
    output: Annotated[Path, Option(metavar="DIR", help="Gets a PART.onnx for each part of the network.")],
    model: options.Model = None,
    int8: Annotated[bool, Option("--int8", help="Give the large matrices 8 bits.")] = False,
) -> None:
    """Write the graphs that --backend onnx runs."""
    from latticework.pipelines.onnx_graphs import OnnxNetwork
    from latticework.registry import FAMILY

    loaded = FAMILY[task].load(model, device="cpu").model
    network = OnnxNetwork(loaded.float(), int8)
    output.mkdir(parents=True, exist_ok=True)
    for name in loaded.parts():
        print(shutil.copyfile(network.graph(name), output / f"{name}.onnx"), flush=True)
