"""Reading ONNX's messages: a model from its file, and a tensor from the model or the file beside it."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from tvmlite.arith._dtypes import DTYPES, as_dtype
from tvmlite.errors import FormatError, InputError, UnsupportedError
from tvmlite.frontend._functions import inlined
from tvmlite.ir._types import TensorType

MAX_FILE_BYTES = 2**31 - 1  # Protobuf's own limit. Larger models keep their weights in other files.
MAX_NODES = 1_000_000
MAX_NESTING = 16

_DTYPES: dict[int, str] = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(as_dtype(name))): name for name in DTYPES
}
FOUR_BITS: dict[int, str] = {onnx.TensorProto.INT4: "int8", onnx.TensorProto.UINT4: "uint8"}


def element_type(code: int) -> str:
    if code not in _DTYPES:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise UnsupportedError(
            f"the element type {names.get(code, code)} is not supported; export the model in float32"
        )
    return _DTYPES[code]


def read_model(source: Any) -> tuple[onnx.ModelProto, Path | None]:
    """The model with its own functions inlined, and its file if it has one."""
    if isinstance(source, onnx.ModelProto):
        model, path = source, None
    elif isinstance(source, str | os.PathLike):
        model, path = _parse(Path(source)), Path(source)
    else:
        raise InputError(f"expected an onnx.ModelProto or the path of a file, not {type(source).__name__}")
    if not (model.graph.output and model.opset_import):
        label = repr(str(path)) if path else "the model"
        raise FormatError(f"{label} lacks a graph with outputs or an opset: it is damaged, or not ONNX")
    if _expanded_size(model) > MAX_NODES:
        raise UnsupportedError(f"the model is past the limit of {MAX_NODES:,} nodes; split it")
    try:
        return inlined(model) if model.functions else model, path
    except (ValueError, TypeError) as error:
        raise FormatError(f"the model's functions are damaged: {error}") from None


def _parse(path: Path) -> onnx.ModelProto:
    if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
        raise FormatError(f"{str(path)!r} is not an ONNX model, which is a regular file of less than 2 GiB")
    data = path.read_bytes()
    try:
        return onnx.ModelProto.FromString(data)
    except (DecodeError, UnicodeError):
        pointer = data.startswith(b"version https://git-lfs")
        cause = "it is a Git LFS pointer; run git lfs pull" if pointer else "it is damaged, or not ONNX"
        raise FormatError(f"cannot read {str(path)!r}: {cause}") from None


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for subgraph in subgraphs(node):
            yield from all_nodes(subgraph)


def _expanded_size(model: onnx.ModelProto) -> int:
    """How many nodes inlining would give, found without doing it."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def size(nodes: Any, depth: int) -> int:
        if depth > MAX_NESTING:
            raise UnsupportedError(f"subgraphs and functions nest at most {MAX_NESTING} deep; flatten them")
        total = len(nodes)
        for node in nodes:
            total += sum(size(graph.node, depth + 1) for graph in subgraphs(node))
            if (key := (node.domain, node.op_type, node.overload)) in functions:
                total += function_size(key, depth + 1)
        return total

    @functools.cache
    def function_size(key: tuple[str, str, str], depth: int) -> int:
        return size(functions[key].node, depth)

    return size(model.graph.node, 0)


def read_tensor(tensor: onnx.TensorProto, model_path: Path | None) -> np.ndarray:
    """A read-only array, which `Constant` keeps without a copy."""
    try:
        type_ = TensorType(tensor.dims, element_type(tensor.data_type))
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            dtype = np.dtype(type_.dtype).newbyteorder("<")
            data = _external_bytes(tensor, math.prod(tensor.dims) * dtype.itemsize, model_path)
            return np.frombuffer(data, dtype).reshape(type_.concrete_shape)
        return onnx.numpy_helper.to_array(tensor)
    except (FormatError, UnsupportedError) as error:
        raise type(error)(f"tensor {tensor.name!r}: {error}") from None
    except (ValueError, TypeError) as error:
        raise FormatError(f"tensor {tensor.name!r} is damaged: {error}") from None


def read_four_bits(tensor: onnx.TensorProto, read: Callable[[onnx.TensorProto], np.ndarray]) -> np.ndarray:
    """A tensor of INT4 or UINT4, with a byte for each element."""
    shape = TensorType(tensor.dims, "uint8").concrete_shape
    packed = onnx.TensorProto()
    packed.CopyFrom(tensor)
    packed.data_type, packed.dims[:] = onnx.TensorProto.UINT8, [(math.prod(shape) + 1) // 2]
    pairs = read(packed)
    upper = np.stack([pairs << 4, pairs], -1).view(FOUR_BITS[tensor.data_type])
    return (upper >> 4).reshape(-1)[: math.prod(shape)].reshape(shape)


def _external_bytes(tensor: onnx.TensorProto, length: int, model_path: Path | None) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = entries.get("location", ""), int(entries.get("offset", 0))
    if model_path is None:
        raise FormatError(f"its data is in the file {location!r}; give from_onnx the path of the model")
    path = model_path.parent / location
    # Download caches link both files into one store, so the folder that the model links into counts too.
    folders = Path(os.path.realpath(model_path.parent)), Path(os.path.realpath(model_path)).parent
    if not any(map(Path(os.path.realpath(path)).is_relative_to, folders)):
        raise FormatError(
            f"its data file {location!r} is outside the model's folder; put it beside the model"
        )
    if not path.is_file():
        raise FormatError(f"its data file {str(path)!r} is missing; put it beside the model")
    if int(entries.get("length", length)) != length or not 0 <= offset <= path.stat().st_size - length:
        raise FormatError(f"its data file {str(path)!r} is truncated, or belongs to another model")
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(length)


def data_files(model_path: Path) -> set[Path]:
    """The other files in which a model keeps tensors."""
    graph = _parse(model_path).graph
    nodes = list(all_nodes(graph))
    graphs = [graph, *(subgraph for node in nodes for subgraph in subgraphs(node))]
    tensors = [t for g in graphs for t in g.initializer] + [a.t for node in nodes for a in node.attribute]
    return {model_path.parent / e.value for t in tensors for e in t.external_data if e.key == "location"}
