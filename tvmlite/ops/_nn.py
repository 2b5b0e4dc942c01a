"""`relay.nn`: neural network ops."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.errors import TypeCheckError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ir._op import COLUMN_AXIS, WEIGHT_TYPES, OpPattern
from tvmlite.ir._types import TensorType
from tvmlite.ops import _shape, _tensor
from tvmlite.ops._define import Builder, define, define_view
from tvmlite.ops._windows import (
    POOLS,
    accumulating,
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
)
from tvmlite.topi import _einsum, _indexing, _linear, _pixel_blocks, _upsampling
from tvmlite.topi import _nn as _formulas
from tvmlite.topi._axes import checked_axis

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_flatten",
    "batch_matmul", "batch_norm", "bias_add", "conv1d", "conv2d", "conv3d", "dense", "dropout", "dropout_raw",
    "fast_softmax", "gelu", "global_avg_pool1d", "global_avg_pool2d", "global_avg_pool3d",
    "global_max_pool1d", "global_max_pool2d", "global_max_pool3d", "layer_norm", "leaky_relu", "log_softmax",
    "matmul", "max_pool1d", "max_pool2d", "max_pool3d", "pad", "prelu", "relu", "silu", "softmax", "softplus",
    "upsampling", "conv1d_transpose", "conv2d_transpose", "conv3d_transpose", "depth_to_space", "group_norm",
    "space_to_depth", "cross_entropy", "cross_entropy_with_logits",
]  # fmt: skip


def _nn(
    compute: Any, pattern: OpPattern, num_inputs: int = 1, support_level: int = 1, **options: Any
) -> Builder:
    name = f"nn.{compute.__name__}"
    return define(
        name, compute, pattern=pattern, num_inputs=num_inputs, support_level=support_level, **options
    )


def _vectors(count: int) -> dict[str, Any]:
    """The rule for an op whose weights are `count` vectors along its axis."""

    def weight_types(data: TensorType, attrs: Attrs) -> list[TensorType]:
        return [TensorType([data.shape[checked_axis(attrs.axis, len(data.shape))]], data.dtype)] * count

    return {WEIGHT_TYPES: weight_types}


gelu, silu, softplus = (_tensor.ELEMENTWISE[name] for name in ("gelu", "silu", "softplus"))
relu = _nn(_formulas.relu, OpPattern.ELEMWISE)
leaky_relu = _nn(_formulas.leaky_relu, OpPattern.ELEMWISE, support_level=3)
softmax, log_softmax, fast_softmax = (
    _nn(getattr(_formulas, name), OpPattern.ROW) for name in ("softmax", "log_softmax", "fast_softmax")
)
bias_add = _nn(_formulas.bias_add, OpPattern.BROADCAST, 2, rules=_vectors(1))
prelu = _nn(_formulas.prelu, OpPattern.BROADCAST, 2, support_level=3, rules=_vectors(1))
layer_norm = _nn(_formulas.layer_norm, OpPattern.ROW, 3, rules=_vectors(2))
batch_norm = _nn(_formulas.batch_norm, OpPattern.OPAQUE, 5, num_outputs=3, rules=_vectors(4))
group_norm = _nn(_formulas.group_norm, OpPattern.OPAQUE, 3, rules=_vectors(2))
depth_to_space = _nn(_pixel_blocks.depth_to_space, OpPattern.INJECTIVE, support_level=5)
space_to_depth = _nn(_pixel_blocks.space_to_depth, OpPattern.INJECTIVE, support_level=5)
batch_flatten = define_view("nn.batch_flatten", _formulas.batch_flatten, 2)
_pad = _nn(_indexing.pad, OpPattern.INJECTIVE, support_level=2)
upsampling = _nn(_upsampling.upsampling, OpPattern.INJECTIVE, support_level=2)
dropout_raw = _nn(_formulas.dropout, OpPattern.OPAQUE, num_outputs=2)


def dropout(data: Expr, rate: float = 0.5) -> Expr:
    """Inference only: the data unchanged."""
    return dropout_raw(data, rate)[0]


def cross_entropy(predictions: Expr, targets: Expr) -> Expr:
    """-sum(targets * log(predictions)), over the size of the first axis. Both hold probabilities."""
    return cross_entropy_with_logits(_tensor.ELEMENTWISE["log"](predictions), targets)


def cross_entropy_with_logits(predictions: Expr, targets: Expr) -> Expr:
    """cross_entropy of predictions that are logarithms already. As in Relay, it applies no log_softmax."""
    return -_tensor.mean(_tensor.sum(predictions * targets, axis=0, exclude=True))


@functools.wraps(_pad)
def pad(data: Expr, pad_width: Any, pad_value: Any = 0, pad_mode: str = "constant") -> Expr:
    if not isinstance(pad_value, Expr) or isinstance(pad_value, Constant):
        return _pad(data, pad_width, pad_value, pad_mode)
    # The op's own value is an attribute. One that is computed goes wherever a padded mask is false.
    inside = _pad(_shape.ones_like(data).astype("bool"), pad_width, False, pad_mode)
    value = _tensor.cast_like(_shape.reshape(pad_value, ()), data)
    return _tensor.where(inside, _pad(data, pad_width, 0, pad_mode), value)


def _product(name: str, transposes_weight: Callable[[Attrs], bool], support_level: int = 1) -> Builder:
    def reference(a: np.ndarray, b: np.ndarray, attrs: Attrs, result: TensorType) -> np.ndarray:
        a, b = accumulating(a, result.dtype), accumulating(b, result.dtype)
        return (a.mT if attrs.get("transpose_a") else a) @ (b.mT if transposes_weight(attrs) else b)

    def weight_types(data: TensorType, attrs: Attrs) -> list[TensorType]:
        if attrs.get("units") is None:
            raise TypeCheckError("give the weight a shape, or give `units` so that it can be inferred")
        shape = [data.shape[-2 if attrs.get("transpose_a") else -1], attrs.units]
        return [TensorType(shape[::-1] if transposes_weight(attrs) else shape, data.dtype)]

    def column_axis(attrs: Attrs, weight: TensorType) -> int | None:
        return None if len(weight.shape) != 2 else 0 if transposes_weight(attrs) else 1

    rules = {WEIGHT_TYPES: weight_types, COLUMN_AXIS: column_axis}
    return _nn(
        getattr(_linear, name),
        OpPattern.OUT_ELEMWISE_FUSABLE,
        2,
        support_level,
        reference=reference,
        rules=rules,
    )


dense = _product("dense", lambda attrs: True)
matmul = _product("matmul", lambda attrs: attrs.transpose_b)
batch_matmul = _product("batch_matmul", lambda attrs: attrs.transpose_b, support_level=10)
einsum = define("einsum", _einsum.einsum, pattern=OpPattern.OUT_ELEMWISE_FUSABLE)


def _pools(kind: str) -> list[Builder]:
    return [POOLS[f"{kind}_pool{count}d"] for count in (1, 2, 3)]


max_pool1d, max_pool2d, max_pool3d = _pools("max")
avg_pool1d, avg_pool2d, avg_pool3d = _pools("avg")
global_max_pool1d, global_max_pool2d, global_max_pool3d = _pools("global_max")
global_avg_pool1d, global_avg_pool2d, global_avg_pool3d = _pools("global_avg")
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _pools("adaptive_max")
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _pools("adaptive_avg")
