"""IntegerProductsInFloats: give a product of 8-bit integers to the float32 tile, where that is exact.

float32 holds every integer up to 2^24. The weights are constant, so the largest sum that any data could give
is known. If that is too large, a matrix product is cut along its depth, and the parts are added as integers.

>>> from tvmlite import IRModule, relay
>>> x, weight = relay.var("x", shape=(1, 64), dtype="uint8"), relay.const(np.ones((64, 64), "int8"))
>>> show(IntegerProductsInFloats()(IRModule.from_expr(relay.nn.dense(x, weight, out_dtype="int32"))))
def @main(%x: Tensor[(1, 64), uint8]) -> Tensor[(1, 64), int32] {
  %0 = cast(%x, dtype="float32");
  %1 = qnn.dequantize(meta[relay.Constant][0], meta[relay.Constant][1], meta[relay.Constant][2], axis=0);
  %2 = nn.dense(%0, %1);
  cast(%2, dtype="int32")
}
"""

import functools
import itertools
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith._dtypes import INTEGERS, limits
from tvmlite.ir._expr import Call, Constant, Expr, Function
from tvmlite.ir._traversal import rewrite
from tvmlite.ir.transform import Pass, register_pass
from tvmlite.passes._base import typed_pass
from tvmlite.passes._weights import LEAST_NARROWED, Quantised, weight_of

_EXACT_UP_TO = 2**24
_MOST_PARTS = 16


def _range_of(node: Expr, depth: int = 3) -> tuple[int, int]:
    """Bounds on an integer tensor, which see through the subtraction of a zero point."""
    low, high = map(int, limits(node.checked_type.dtype))
    match node:
        case Constant(value=value) if value.size:
            return int(value.min()), int(value.max())
        case Call(op_name="cast" | "reshape", args=(x,)) if depth and x.checked_type.dtype in INTEGERS:
            least, most = _range_of(x, depth - 1)
        case Call(op_name="subtract", args=(x, y)) if depth:
            (a, b), (c, d) = _range_of(x, depth - 1), _range_of(y, depth - 1)
            least, most = a - d, b - c
        case _:
            return low, high
    return (least, most) if low <= least and most <= high else (low, high)


def _as_quantised(weight: np.ndarray, axis: int) -> Expr | None:
    """As floats that are stored in 8 bits. Each result's weights may have had a zero point of their own."""
    others = tuple(number for number in range(weight.ndim) if number != axis)
    zero = -128 - weight.min(others, keepdims=True, initial=0)
    if (weight.max(others, keepdims=True, initial=0) + zero > 127).any():
        return None
    parts = (weight + zero).astype("int8"), np.ones_like(zero, "float32"), zero.astype("int8")
    return Quantised(*parts, axis).call()


def _in_floats(_: Expr, node: Any) -> Expr | None:
    if not (found := weight_of(node)) or node.checked_type.dtype != "int32":
        return None
    data, (weight, axis) = node.args[0], found
    if not isinstance(weight, Constant) or weight.value.size < LEAST_NARROWED:
        return None
    if not {data.checked_type.dtype, weight.checked_type.dtype}.issubset(INTEGERS):
        return None
    largest, (low, high) = max(1, *map(abs, _range_of(data))), _range_of(weight)
    if max(-low, high) > 255:
        return None
    values = weight.value.astype("int16")
    sizes = np.abs(np.moveaxis(values, axis, 0)).reshape(values.shape[axis], -1)
    for count in range(1, min(_MOST_PARTS, sizes.shape[1]) + 1 if values.ndim == 2 else 2):
        cuts = [sizes.shape[1] * number // count for number in range(count + 1)]
        if largest * int(np.add.reduceat(sizes, cuts[:-1], 1, "int64").max()) <= _EXACT_UP_TO:
            break
    else:
        return None
    floats, parts = data.astype("float32"), []
    for start, stop in itertools.pairwise(cuts):
        left, right = floats, values
        if count > 1:
            left = op.strided_slice(
                floats, [start], [stop], axes=[-2 if node.attrs.get("transpose_a") else -1]
            )
            right = values.take(range(start, stop), 1 - axis)
        if (narrow := _as_quantised(right, axis)) is None:
            return None
        parts.append(Call(node.op, [left, narrow], {**node.attrs, "out_dtype": ""}).astype("int32"))
    return functools.reduce(op.add, parts)


def _transform(function: Function) -> Function:
    return rewrite(function, _in_floats)


@register_pass
def IntegerProductsInFloats() -> Pass:
    """Compute int32 products of constant 8-bit weights in float32, where no sum can be rounded."""
    return typed_pass(_transform, 2, "IntegerProductsInFloats")
