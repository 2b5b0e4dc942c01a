"""`x[mask] = number`, as PyTorch's exporter writes it: a ScatterND at the NonZero of the mask.

The count of those indices depends on data, which no shape may. A Where gives the same result without them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node

from tvmlite.frontend._functions import STANDARD_DOMAIN
from tvmlite.frontend._protobuf import all_nodes


def without_masked_assignments(graph: onnx.GraphProto) -> Sequence[onnx.NodeProto]:
    """The graph's nodes, with a Where for each such assignment, and without what only those used."""
    if not any(node.op_type == "NonZero" for node in graph.node):
        return graph.node
    makers = {name: node for node in graph.node for name in node.output}
    nodes = [new for node in graph.node for new in _as_where(node, makers) or [node]]
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(name for each in all_nodes(onnx.GraphProto(node=[node])) for name in each.input)
            needed.update(output.name for attribute in node.attribute for output in attribute.g.output)
    return kept[::-1]


def _as_where(node: onnx.NodeProto, makers: Mapping[str, onnx.NodeProto]) -> list[onnx.NodeProto]:
    def made(name: str, *op_types: str) -> Any:
        """The last of a chain of such nodes, each of which makes the first input of the one before."""
        for op_type in op_types:
            maker = makers.get(name)
            if (
                maker is None
                or maker.op_type != op_type
                or maker.domain not in STANDARD_DOMAIN
                or not maker.input
            ):
                return None
            name = maker.input[0]
        return maker

    if node.op_type != "ScatterND" or node.domain not in STANDARD_DOMAIN or len(node.input) != 3:
        return []
    data, indices, updates = node.input
    mask, filled = made(indices, "Transpose", "NonZero", "Expand"), made(updates, "Reshape", "Expand")
    shape = mask and made(mask.input[-1], "Shape")
    if not (filled and shape and shape.input[0] == data and node.output):
        return []
    settings = {
        x.name: x.s or x.i or tuple(x.ints) for each in (node, makers[indices], shape) for x in each.attribute
    }
    if not settings.items() <= {("reduction", b"none"), ("perm", (1, 0)), ("start", ())}:
        return []
    no_axes, number, truth = (f"{node.output[0]}#{name}" for name in ("no axes", "one number", "mask"))
    return [
        make_node("Constant", [], [no_axes], value=onnx.numpy_helper.from_array(np.zeros(0, "int64"))),
        make_node("Reshape", [filled.input[0], no_axes], [number]),
        make_node("Cast", mask.output, [truth], to=onnx.TensorProto.BOOL),
        make_node("Where", [truth, number, data], node.output),
    ]
