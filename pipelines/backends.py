"""How a pipeline runs its model: in torch or in ONNX Runtime, exactly or in 8 bits."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, Self

from latticework.modeling.base import LatticeworkModel
from latticework.modeling.layers.int8 import is_supported, quantize
from latticework.modeling.parts import Network
from latticework.pipelines.checks import checked_flag
from latticework.pipelines.onnx_graphs import OnnxNetwork, adapted_layers

BACKENDS = ("torch", "onnx")


class Runtime(NamedTuple):
    """The keywords that every pipeline takes."""

    backend: str = "torch"
    fast: bool = False

    @classmethod
    def of(cls, request: Mapping[str, Any]) -> Self:
        backend, fast = request.get("backend"), request.get("fast")
        if backend is not None and backend not in BACKENDS:
            raise ValueError(f"backend must be {' or '.join(map(repr, BACKENDS))}, not {backend!r}.")
        return cls(backend or "torch", fast is not None and checked_flag("fast", fast))


class Networks:
    """Keeps what each runtime has made of a model, until its weights change."""

    def __init__(self) -> None:
        self._made: dict[Runtime, tuple[object, Network]] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """Sessions and packed weights cannot be pickled. A copy makes its own."""
        return type(self), ()

    def get(self, model: LatticeworkModel, runtime: Runtime) -> Network:
        has_int8 = runtime.fast and model.int8_module is not None and is_supported(model.device)
        if runtime.backend == "torch" and not has_int8:
            return torch_network(model)
        state = _state_of(model)
        if runtime not in self._made or self._made[runtime][0] != state:
            network = OnnxNetwork(model, runtime.fast) if runtime.backend == "onnx" else _int8_network(model)
            self._made[runtime] = state, network
        return self._made[runtime][1]


def torch_network(model: LatticeworkModel) -> Network:
    return {name: part.run for name, part in model.parts().items()}


def _state_of(model: LatticeworkModel) -> object:
    """Return what changes when the model is trained, or when its adapters are switched."""
    weights = [(weight.data_ptr(), weight.is_inference() or weight._version) for weight in model.parameters()]
    adapters = [(list(layer.active_adapters), layer.disable_adapters, layer.merged) for layer in adapted_layers(model)]
    return weights, adapters


def _int8_network(model: LatticeworkModel) -> Network:
    copy = deepcopy(model, {id(weight): weight for weight in model.parameters()})
    assert copy.int8_module is not None
    quantize(copy.int8_module)
    return torch_network(copy)
