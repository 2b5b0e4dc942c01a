"""Operators that ONNX itself defines as a function of simpler ones. Those are imported in their place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from tvmlite.errors import FormatError
from tvmlite.frontend._functions import Inliner, standard_opset
from tvmlite.frontend._node import dtype_of, shape_of
from tvmlite.ir._expr import Expr

BY_BODY = frozenset([
    "Attention", "BlackmanWindow", "CausalConvWithState", "CenterCropPad", "GeGLU", "GroupedMatMul",
    "HammingWindow", "HannWindow", "NegativeLogLikelihoodLoss", "RotaryEmbedding", "Shrink",
    "SoftmaxCrossEntropyLoss", "SwiGLU",
])  # fmt: skip


def _type_of(value: Expr | None) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in shape_of(value)]
    return onnx.helper.make_tensor_type_proto(
        onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype_of(value))), shape
    )


def body_of(node: onnx.NodeProto, inputs: Sequence[Expr | None], opset: int) -> tuple[onnx.GraphProto, int]:
    """The nodes that stand for `node`, with its own names for inputs and outputs; and their opset."""
    schema: Any = onnx.defs.get_schema(node.op_type, opset)
    is_fixed = schema.has_function
    versions = getattr(schema, f"{'' if is_fixed else 'context_dependent_'}function_opset_versions")
    version = max((each for each in versions if each <= opset), default=min(versions, default=opset))
    if is_fixed:
        text = schema.get_function_with_opset_version(version)
    else:
        types = [_type_of(value).SerializeToString() for value in inputs]
        text = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    function = onnx.FunctionProto.FromString(text)
    if not function.node:
        raise FormatError("ONNX defines no function for these inputs and attributes")
    function.domain, function.name = node.domain, node.op_type
    function.attribute_proto.extend(
        x.default_value for x in schema.attributes.values() if x.default_value.type
    )
    version = standard_opset(function) or version
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    return onnx.GraphProto(node=Inliner([function], version).nodes([node], None), output=outputs), version
