"""`relay.frontend`: models from ONNX (docs/onnx.md) and from PyTorch (docs/pytorch.md)."""

from collections.abc import Mapping, Sequence
from typing import Any

from tvmlite import _names
from tvmlite._extras import require_extra
from tvmlite.ir._module import IRModule
from tvmlite.runtime.ndarray import NDArray

__all__ = ["from_onnx", "from_pytorch"]


def from_onnx(
    model: Any,
    shape: Mapping[str, Sequence[Any]] | None = None,
    dtype: str | Mapping[str, str] = "float32",
    opset: int | None = None,
    freeze_params: bool = True,
) -> tuple[IRModule, dict[str, NDArray]]:
    """Read an ONNX model, from an `onnx.ModelProto` or a path, as a typed module and its parameters.

        mod, params = relay.frontend.from_onnx("model.onnx")
        lib = relay.build(mod, params=params)

    Dynamic dimensions become symbolic sizes, unless `shape` gives an input's shape by name. `dtype` serves
    inputs that declare none, and `opset` overrides the model's. With `freeze_params` the weights are
    constants and there are no parameters. The outputs' names are in main's attribute `output_tensor_names`.
    docs/onnx.md lists the operators.
    """
    require_extra("onnx", "reading a model")
    from tvmlite.frontend._graph import import_model

    return import_model(model, shape, dtype, opset, freeze_params)


def from_pytorch(
    script_module: Any, input_infos: Any = None, *, default_dtype: str = "float32", freeze_params: bool = True
) -> tuple[IRModule, dict[str, NDArray]]:
    """A typed module and its parameters, from an `nn.Module`, an `ExportedProgram` or TorchScript.

    `input_infos` is example inputs (a tensor, a tuple, or a dict by keyword), or a list of `(name, shape)` or
    `(name, (shape, dtype))`, in which a size may be a name. An exported program needs none. The weights are
    copied: with `freeze_params` into constants, and otherwise into parameters named as in `state_dict`.
    """
    require_extra("torch", "reading a PyTorch model")
    from tvmlite.frontend._torch._export import import_program

    return import_program(script_module, input_infos, default_dtype, freeze_params)


_names.attach(__name__)
