"""Converters for elementwise ops and reductions."""

import functools
import math
from typing import Any

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dtypes import FLOATS
from tvmlite.frontend._torch._converters import (
    COMPARISONS,
    CONVERTERS,
    Converter,
    as_tensor,
    axes_of,
    converts,
    is_exactly,
    moments,
    reshaped,
    scaled,
    shape_of,
    widened,
)
from tvmlite.ir._expr import Expr
from tvmlite.ir._types import TensorType
from tvmlite.ops._composite import cast


def _divide(a: Expr, b: Expr, rounding_mode: str | None = None) -> Expr:
    if rounding_mode == "floor":
        return op.floor_divide(a, b)
    return op.trunc(a / b) if rounding_mode and a.checked_type.dtype in FLOATS else op.divide(a, b)


def _clamp(x: Expr, low: Expr | None = None, high: Expr | None = None) -> Expr:
    x = x if low is None else op.maximum(x, low)
    return x if high is None else op.minimum(x, high)


def _gelu(x: Expr, approximate: str = "none") -> Expr:
    if approximate == "tanh":
        return x * ((op.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1) * 0.5)
    return x * ((op.erf(x * math.sqrt(0.5)) + 1) * 0.5)


def _rounding(function: Converter) -> Converter:
    return lambda x: function(x) if x.checked_type.dtype in FLOATS else x


_SAME_NAME = """abs acos acosh asin asinh atan atanh bitwise_and bitwise_or bitwise_xor cos cosh erf exp expm1
    log log10 log1p log2 maximum minimum rsqrt sigmoid sin sinh sqrt tan tanh"""
_ELEMENTWISE: dict[str, Converter] = {
    **{name: getattr(op, name) for name in _SAME_NAME.split()},
    **{name: _rounding(getattr(op, name)) for name in ("ceil", "floor", "trunc")},
    **dict.fromkeys(("__lshift__", "bitwise_left_shift"), op.left_shift),
    **dict.fromkeys(("__rshift__", "bitwise_right_shift"), op.right_shift),
    "add": lambda a, b, alpha=1: a + scaled(b, alpha),
    "clamp": _clamp,
    **dict.fromkeys(("div", "true_divide"), _divide),
    "exp2": lambda x: op.power(as_tensor(2, x.checked_type.dtype), x),
    "fmod": op.mod,
    "gelu": _gelu,
    "mul": op.multiply,
    "neg": op.negative,
    "reciprocal": lambda x: 1 / x,
    "relu": op.nn.relu,
    "remainder": op.floor_mod,
    "round.default": _rounding(op.rint),
    "sub": lambda a, b, alpha=1: a - scaled(b, alpha),
}


def _elementwise(function: Converter, out: TensorType, *operands: Any, **settings: Any) -> Expr:
    return function(*widened(out, *operands), **settings)


def _in_dtype(function: Converter, dtype: str | None, out: TensorType, *operands: Any) -> Expr:
    return function(*(as_tensor(operand, dtype or out.dtype) for operand in operands))


for _name, _function in _ELEMENTWISE.items():
    CONVERTERS[_name] = functools.partial(_elementwise, _function)
for _name, _function in COMPARISONS.items():
    CONVERTERS[_name] = functools.partial(_in_dtype, _function, None)
for _name in ("logical_and", "logical_not", "logical_or", "logical_xor"):
    CONVERTERS[_name] = functools.partial(_in_dtype, getattr(op, _name), "bool")
for _name in ("isinf", "isnan"):
    CONVERTERS[_name] = functools.partial(_in_dtype, getattr(op, _name), "float64")


@converts("bitwise_not")
def _bitwise_not(out: TensorType, x: Expr) -> Expr:
    return op.logical_not(x) if out.dtype == "bool" else op.bitwise_not(x)


@converts("sign")
def _sign(out: TensorType, x: Expr) -> Expr:
    (x,) = widened(out, x)
    return op.where(op.logical_or(x > 0, x < 0), op.sign(x), 0)  # In torch, that of NaN is 0.


@converts("pow")
def _power(out: TensorType, base: Any, exponent: Any) -> Expr:
    x, power = widened(out, base, exponent)
    # torch's own short cuts. GPT-2's GELU has a cube.
    short_cuts = {2: lambda: x * x, 3: lambda: x * x * x, 0.5: lambda: op.sqrt(x), -0.5: lambda: op.rsqrt(x)}
    return short_cuts[exponent]() if exponent in short_cuts else op.power(x, power)


@converts("where.self")
def _where(out: TensorType, condition: Expr, a: Any, b: Any) -> Expr:
    return op.where(condition, as_tensor(a, out.dtype), as_tensor(b, out.dtype))


def _reduce(function: Converter, out: TensorType, x: Expr, axes: Any = None, *_: Any, **__: Any) -> Expr:
    x, axes = *widened(out, cast(x, out.dtype)), axes_of(x, axes)
    return reshaped(function(x, axes, keepdims=True) if axes else x, out.shape)


for _names, _function in {
    "amax max.default": op.max,
    "amin min.default": op.min,
    "mean": op.mean,
    "prod": op.prod,
    "sum": op.sum,
}.items():
    converts(_names)(functools.partial(_reduce, _function))


@converts("any")
def _any(out: TensorType, x: Expr, axes: Any = None, *_: Any) -> Expr:
    x, axes = cast(x, "bool"), [] if axes == [] else axes_of(x, axes)
    return reshaped(op.any(x, axes, keepdims=True) if axes else x, out.shape)


def _position(find: Converter, out: TensorType, x: Expr, axis: int | None = None, *_: Any) -> Expr:
    if axis is None or not shape_of(x):
        x, axis = op.reshape(x, [_dims.product(shape_of(x))], allowzero=True), 0
    return reshaped(find(x, axis), out.shape)


def _with_position(function: Converter, find: Converter, *arguments: Any) -> list[Expr]:
    return [_reduce(function, *arguments), _position(find, *arguments)]


for _name in ("max", "min"):
    _function = getattr(op, f"arg{_name}")
    CONVERTERS[f"arg{_name}"] = functools.partial(_position, _function)
    CONVERTERS[f"{_name}.dim"] = functools.partial(_with_position, getattr(op, _name), _function)


def _running(function: Converter, out: TensorType, x: Expr, axis: int, **_: Any) -> Expr:
    x = cast(x, out.dtype)
    return function(x, axis) if out.shape else x


CONVERTERS["cumsum"] = functools.partial(_running, op.cumsum)
CONVERTERS["cumprod"] = functools.partial(_running, op.cumprod)


@converts("topk")
def _top(out: TensorType, x: Expr, _: Any = 0, axis: int = -1, largest: bool = True, *__: Any) -> list[Expr]:
    if not out.shape or 0 in out.shape:
        return [op.zeros(out.shape, out.dtype) if out.shape else x, op.zeros(out.shape, "int64")]
    return list(op.topk(*widened(out, x), out.shape[axis], axis, is_ascend=not largest, dtype="int64"))


@converts("sort")
def _sort(out: TensorType, x: Expr, dim: int = -1, descending: bool = False, **_: Any) -> list[Expr]:
    return _top(out, x, 0, dim, descending)


@converts("var.correction var_mean.correction")
def _variance(out: TensorType, x: Expr, axes: Any = None, correction: Any = None, **_: Any) -> list[Expr]:
    axes = axes_of(x, axes)
    mean, variance = moments(widened(out, x)[0], axes)
    if not is_exactly(correction, 0):
        count = _dims.product(shape_of(x)[axis] for axis in axes)
        count, correction = widened(out, count, 1 if correction is None else correction)
        variance = variance * (count / op.maximum(count - correction, 0))
    return [reshaped(variance, out.shape), reshaped(mean, out.shape)]
