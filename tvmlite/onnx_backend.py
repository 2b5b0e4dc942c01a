"""ONNX's standard backend interface: `prepare`, `run_model`, `run_node` (docs/onnx.md).

A model is compiled when it first runs, under the PassContext of `prepare`, and that serves every input size.
If an input acts as a shape or an axis, it is bound as a constant, and each new value compiles again.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite import relay
from tvmlite._extras import require_extra
from tvmlite._messages import listed
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._arrays import as_array
from tvmlite.ir._module import IRModule
from tvmlite.ir._types import flatten
from tvmlite.ir.transform import PassContext
from tvmlite.runtime._inputs import checked_array, match_arguments

require_extra("onnx", "tvmlite.onnx_backend")

import onnx
import onnx.backend.base

from tvmlite.frontend import _graph
from tvmlite.frontend._inputs import input_types
from tvmlite.frontend._node import NotKnown
from tvmlite.frontend._protobuf import read_model

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_PROGRAMS_REMEMBERED = 16


class BackendRep(onnx.backend.base.BackendRep):
    """A prepared model."""

    def __init__(self, model: Any, interpret: bool = False) -> None:
        graph = (proto := read_model(model)[0]).graph
        _graph.check_operators(graph, _graph.opset_of(proto))
        self._model, self._interpret, self._context = model, interpret, PassContext.current()
        self._types = input_types(graph, {}, "float32")
        self._output_names = [each.name for each in graph.output]
        self._outputs = onnx.backend.base.namedtupledict("Outputs", self._output_names)
        # The inputs whose values, and whose shapes, the importer has turned out to need.
        self._by_value: list[str] = []
        self._by_shape: list[str] = []
        self._import = functools.lru_cache(_PROGRAMS_REMEMBERED)(self._imported)
        self._runner = functools.lru_cache(_PROGRAMS_REMEMBERED)(self._new_runner)

    def __repr__(self) -> str:
        return f"<prepared ONNX model ({listed(self._types)}) -> ({listed(self._output_names)})>"

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for a list of inputs or a mapping from their names."""
        module, arguments = self._specialise(inputs)
        return self._outputs(*map(np.asarray, flatten(self._runner(module)(*arguments))))

    def _specialise(self, inputs: Any) -> tuple[IRModule, list[np.ndarray]]:
        """The module for these inputs, and those of them that it still takes."""
        inputs = [inputs] if isinstance(inputs, np.ndarray | np.generic) else inputs
        given = ((), inputs) if isinstance(inputs, Mapping) else (inputs, {})
        values = zip(self._types.items(), match_arguments(list(self._types), *given))
        arrays = {name: checked_array(name, value, type_) for (name, type_), value in values}
        while True:
            shapes = tuple((name, arrays[name].shape) for name in self._by_shape + self._by_value)
            data = tuple(
                (name, arrays[name].astype(self._types[name].dtype).tobytes()) for name in self._by_value
            )
            try:
                module = self._import(shapes, data)
            except NotKnown as error:
                if set(error.values) <= set(self._by_value) and set(error.shapes) <= set(self._by_shape):
                    raise
                self._by_value += error.values
                self._by_shape += error.shapes
            else:
                return module, [arrays[param.name_hint] for param in module["main"].params]

    def _imported(self, sizes: Sequence[tuple[str, Any]], data: Sequence[tuple[str, bytes]]) -> IRModule:
        shapes = dict(sizes)
        bound = {
            name: np.frombuffer(raw, self._types[name].dtype).reshape(shapes[name]) for name, raw in data
        }
        return _graph.import_model(self._model, shapes, bound=bound)[0]

    def _new_runner(self, module: IRModule) -> Callable[..., Any]:
        with self._context:
            if self._interpret:
                return relay.create_executor("debug", module).evaluate()
            return relay.build(module).run


class Backend(onnx.backend.base.Backend):
    """tvmlite as an ONNX backend. The functions of this module are its methods."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether `device`, such as "CPU" or "CUDA:0", is the CPU."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device, the model's operators and the types of its inputs are supported."""
        try:
            cls.prepare(model, device)
        except (UnsupportedError, InputError):
            return False
        return True

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", interpret: bool = False, **kwargs: Any) -> BackendRep:
        """Take a model or its path. With `interpret`, it runs in the interpreter and nothing is compiled."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"tvmlite runs on the device 'CPU' only, not {device!r}")
        return BackendRep(model, interpret)

    @classmethod
    def run_model(cls, model: Any, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        """Prepare a model and run it once. To run it often, keep what `prepare` returns."""
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Run one node, in the opset `opset_version` or else the newest."""
        names, helper = [name for name in node.input if name], onnx.helper
        values = (
            inputs if isinstance(inputs, Mapping) else dict(zip(names, match_arguments(names, inputs, {})))
        )
        arrays = {name: as_array(value, f"input {name!r}") for name, value in values.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = kwargs.pop("opset_version", min(_graph.NEWEST_OPSET, onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], "node", declared, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible, supports_device = Backend.is_compatible, Backend.supports_device
prepare, run_model, run_node = Backend.prepare, Backend.run_model, Backend.run_node
