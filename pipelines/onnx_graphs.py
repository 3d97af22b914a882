"""A model's parts as ONNX graphs: exported from torch, kept on disk, and run by ONNX Runtime."""

import hashlib
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import torch
from huggingface_hub import cached_assets_path
from torch import Tensor

from latticework.modeling.base import LatticeworkModel
from latticework.modeling.parts import Run, export_part
from latticework.portable import code_of, is_ours

logger = logging.getLogger(__name__)

OPSET = 20
CPU = ["CPUExecutionProvider"]
SLOW_FUSIONS = ["SkipLayerNormFusion"]  # takes three times as long as the two operators that it replaces
LEAST_WIDTH = 128  # a narrower matrix gains nothing from 8 bits

_EXPORTING = Lock()  # torch's tracer has global state


class OnnxNetwork(dict[str, Run]):
    """Exports and loads each part when it is first asked for."""

    def __init__(self, model: LatticeworkModel, int8: bool) -> None:
        if model.device.type != "cpu" or model.dtype != torch.float32:
            raise ValueError(f'backend="onnx" runs float32 on the CPU, not {model.dtype} on {model.device}.')
        self.model, self.int8, self.version = model, int8, _runtime().__version__

    def __missing__(self, name: str) -> Run:
        return self.setdefault(name, Session(self.graph(name)))

    def graph(self, name: str) -> Path:
        """Return the file of a part's graph in the cache."""
        exact = self._folder() / f"{name}.onnx"
        quantized = exact.with_suffix(".int8.onnx")
        with _EXPORTING:
            if not exact.exists():
                logger.warning("Exporting the model's part %r to ONNX. This takes a while, but only once.", name)
                export_graph(self.model, name, exact)
            if self.int8 and not quantized.exists():
                quantize_graph(exact, quantized)
        return quantized if self.int8 else exact

    def _folder(self) -> Path:
        """Named by all that a graph depends on. That is unknown of a subclass or adapter, which gets no cache."""
        if not is_ours(type(self.model)) or adapted_layers(self.model):
            return Path(self._scratch.name)
        config = self.model.config.to_json_string(use_diff=False)
        versions = torch.__version__, self.version
        sources = self.model.weights_digest(), config, code_of(type(self.model)), code_of(OnnxNetwork), *versions
        return cached_assets_path("latticework", "onnx", hashlib.sha256(repr(sources).encode()).hexdigest()[:32])

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory()


class Session:
    """Runs a graph on tensors, with as many threads as torch has."""

    def __init__(self, graph: Path) -> None:
        options = _runtime().SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, the cores are torch's
        with _flushing_denormals():  # its threads inherit this
            self.session = _runtime().InferenceSession(graph, options, CPU, disabled_optimizers=SLOW_FUSIONS)
        self.names = [node.name for node in self.session.get_inputs()]

    def __call__(self, **inputs: Tensor) -> tuple[Tensor, ...]:
        with _flushing_denormals():
            outputs = self.session.run(None, {name: inputs[name].numpy() for name in self.names})
        return tuple(map(torch.from_numpy, outputs))


def adapted_layers(model: LatticeworkModel) -> list[Any]:
    """Return the layers that PEFT has wrapped."""
    return [layer for layer in model.modules() if hasattr(type(layer), "get_base_layer")]


def export_graph(model: Any, name: str, path: Path) -> None:
    """Export a part, and fold all that depends on the weights alone."""
    runtime = _runtime()
    weights = {id(weight): weight for weight in model.parameters()}
    copy = deepcopy(model, weights)  # tracing swaps a module's weights out, and other threads may be using it
    part = copy.parts()[name]
    with _draft_of(path) as draft, _quietly(), torch.no_grad():
        program: Any = torch.onnx.export(
            export_part(copy, part),
            input_names=list(part.inputs),
            output_names=list(part.outputs),
            dynamic_shapes=(tuple(spec.named_axes for spec in part.inputs.values()),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
        program.save(unfolded := draft.with_name("unfolded.onnx"))
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
        options.optimized_model_filepath = str(draft)
        options.log_severity_level = 3  # errors
        runtime.InferenceSession(unfolded, options, CPU)


def quantize_graph(exact: Path, path: Path) -> None:
    """Give the large matrix products 8 bits. Weights get 7, as x86 without VNNI sums pairs of products in 16."""
    try:
        import onnx
        from onnxruntime.quantization import quantize_dynamic
    except ImportError as error:
        raise _missing_extra() from error
    graph = onnx.load(exact)
    narrow = {weight.name for weight in graph.graph.initializer if min(weight.dims, default=0) < LEAST_WIDTH}
    spared = [node.name for node in graph.graph.node if narrow.intersection(node.input[1:2])]
    with _draft_of(path) as draft, _quietly():
        quantize_dynamic(
            graph,
            draft,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            nodes_to_exclude=[*spared, *(f"{name}_MatMul" for name in spared)],  # so it renames a Gemm
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def _runtime() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise _missing_extra() from error
    return onnxruntime


def _missing_extra() -> ImportError:
    return ImportError("The ONNX backend needs its extra: pip install 'latticework[onnx]'")


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Yield a file that takes the place of `path` once it is whole: other processes share the cache."""
    with TemporaryDirectory(dir=path.parent) as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(path)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Masked scores underflow in ONNX Runtime's softmax, which then takes four times as long on an Intel CPU."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser warn of their own internals, which no user can mend."""
    level, handlers = logging.root.manager.disable, list(logging.root.handlers)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        logging.root.handlers = handlers  # the quantiser adds one
