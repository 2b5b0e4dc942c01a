"""Converters for operators that read or write the elements which a tensor of indices names."""

from tvmlite import ops as op
from tvmlite.frontend._node import Node, converts, rank_of, shape_of
from tvmlite.ir._expr import Expr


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
