"""Converters for operators that read or write the elements which a tensor of indices names."""

import numpy as np

from tvmlite import ops as op
from tvmlite.errors import FormatError
from tvmlite.frontend._node import Node, converts, dtype_of, rank_of, shape_of
from tvmlite.frontend._protobuf import element_type
from tvmlite.frontend._shape_ops import flattened
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ops._composite import cast


def _coordinates_first(node: Node, indices: Expr) -> Expr:
    """ONNX has each tuple of coordinates along the last axis, and Relay along the first."""
    node.require_static(shape_of(indices)[-1:], "count of coordinates")
    return op.transpose(indices, [-1, *range(rank_of(indices) - 1)])


@converts("GatherND")
def _gather_nd(node: Node) -> Expr:
    data, indices = node.inputs
    return op.gather_nd(data, _coordinates_first(node, indices), node.attrs.get("batch_dims", 0))


@converts("GatherElements")
def _gather_elements(node: Node) -> Expr:
    return op.gather(node.inputs[0], node.attrs["axis"], node.inputs[1])


def _reduction(node: Node) -> str:
    return "update" if (name := node.attrs.get("reduction", "none")) == "none" else name


@converts("ScatterND")
def _scatter_nd(node: Node) -> Expr:
    data, indices, updates = node.inputs
    return op.scatter_nd(data, _coordinates_first(node, indices), updates, _reduction(node))


@converts("ScatterElements", "Scatter")
def _scatter_elements(node: Node) -> Expr:
    return op.scatter_elements(*node.inputs, node.attrs["axis"], _reduction(node))


@converts("OneHot")
def _one_hot(node: Node) -> Expr:
    indices, depth, values = (
        cast(node.inputs[0], "int64"),
        node.known_scalar(1, "depth", symbolic=True),
        node.inputs[2],
    )
    depth = int(depth) if isinstance(depth, float) else depth
    if shape_of(values) != (2,):
        raise FormatError("its values must be a pair: off and on")
    off, on = (op.reshape(value, ()) for value in op.split(values, 2))
    if node.opset >= 11:
        indices = op.where(indices < 0, indices + op.reshape(op.from_sizes([depth]), ()), indices)
    return op.one_hot(indices, on, off, depth, node.attrs["axis"], dtype_of(values))


@converts("Hardmax")
def _hardmax(node: Node) -> Expr:
    (x,), axis = node.inputs, node.attrs["axis"]
    rows, axis = (x, axis) if node.opset >= 13 else (flattened(x, axis), 1)
    on, off = (Constant(np.array(value, dtype_of(x))) for value in (1, 0))
    # An empty axis has no greatest element, so each row gets one more, which cannot win against the others.
    widths = [(0, int(n == axis % rank_of(rows))) for n in range(rank_of(rows))]
    best = op.argmax(op.nn.pad(rows, widths, -np.inf), axis)
    hot = op.one_hot(best, on, off, shape_of(rows)[axis], axis, dtype_of(x))
    return op.reshape(hot, shape_of(x), allowzero=True)


@converts("EyeLike")
def _eye_like(node: Node) -> Expr:
    (x,), attrs = node.inputs, node.attrs
    rows, columns = (op.arange(0, size, 1, "int64") for size in shape_of(x))
    dtype = element_type(attrs["dtype"]) if "dtype" in attrs else dtype_of(x)
    return cast(op.equal(op.expand_dims(rows, 1) + attrs["k"], columns), dtype)
