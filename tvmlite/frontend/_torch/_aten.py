"""Converters for the ATen ops that are left after torch's decompositions.

A converter takes `out`, the type that torch gave the op's (first) result, and then ATen's own arguments. So
it need not work out a shape or a promotion, and what it returns is cast to that type. An op with several
results returns a list, which may stop short.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._dtypes import FLOATS, computed_in
from tvmlite.errors import UnsupportedError
from tvmlite.frontend._torch._sizes import as_scalar
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ir._types import TensorType
from tvmlite.ops._composite import cast
from tvmlite.topi._indexing import slice_position

Converter = Callable[..., Any]
# By "name.overload", or by "name" for all its overloads.
CONVERTERS: dict[str, Converter] = {}
# For these, `out` has the dtype in which the operands meet, and not that of the result.
COMPARISONS = {
    "eq": op.equal,
    "ge": op.greater_equal,
    "gt": op.greater,
    "le": op.less_equal,
    "lt": op.less,
    "ne": op.not_equal,
}


def _converts(names: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(names.split(), converter))
        return converter

    return register


def _shape(x: Expr) -> Any:
    return x.checked_type.shape


def _as(value: Any, dtype: str) -> Any:
    """A tensor, a size or a Python number, as a tensor of this dtype. None stays None."""
    if isinstance(value, bool | int | float):
        with np.errstate(all="ignore"):
            return Constant(np.array(value).astype(dtype))
    return None if value is None else cast(as_scalar(value) if isinstance(value, Dim) else value, dtype)


def _wide(out: TensorType, *values: Any) -> list[Any]:
    """The values in the dtype in which `out` is computed. torch adds and multiplies truths too."""
    return [_as(value, "int32" if out.dtype == "bool" else computed_in(out.dtype)) for value in values]


def _reshaped(x: Expr, shape: Sequence[Size]) -> Expr:
    return x if _shape(x) == tuple(shape) else op.reshape(x, shape, allowzero=True)


# Elementwise


def _is(value: Any, number: int) -> bool:
    return not isinstance(value, Expr) and value == number


def _scaled(x: Any, factor: Any) -> Expr:
    return x if _is(factor, 1) else x * _as(factor, x.checked_type.dtype)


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
    "add": lambda a, b, alpha=1: a + _scaled(b, alpha),
    "clamp": _clamp,
    "div": _divide,
    "exp2": lambda x: op.power(_as(2, x.checked_type.dtype), x),
    "fmod": op.mod,
    "gelu": _gelu,
    "mul": op.multiply,
    "neg": op.negative,
    "reciprocal": lambda x: 1 / x,
    "relu": op.nn.relu,
    "remainder": op.floor_mod,
    "round.default": _rounding(op.rint),
    "sub": lambda a, b, alpha=1: a - _scaled(b, alpha),
}


def _elementwise(function: Converter, out: TensorType, *operands: Any, **settings: Any) -> Expr:
    return function(*_wide(out, *operands), **settings)


def _in_dtype(function: Converter, dtype: str | None, out: TensorType, *operands: Any) -> Expr:
    return function(*(_as(operand, dtype or out.dtype) for operand in operands))


for _name, _function in _ELEMENTWISE.items():
    CONVERTERS[_name] = functools.partial(_elementwise, _function)
for _name, _function in COMPARISONS.items():
    CONVERTERS[_name] = functools.partial(_in_dtype, _function, None)
for _name in ("logical_and", "logical_not", "logical_or", "logical_xor"):
    CONVERTERS[_name] = functools.partial(_in_dtype, getattr(op, _name), "bool")
for _name in ("isinf", "isnan"):
    CONVERTERS[_name] = functools.partial(_in_dtype, getattr(op, _name), "float64")


@_converts("bitwise_not")
def _bitwise_not(out: TensorType, x: Expr) -> Expr:
    return op.logical_not(x) if out.dtype == "bool" else op.bitwise_not(x)


@_converts("sign")
def _sign(out: TensorType, x: Expr) -> Expr:
    (x,) = _wide(out, x)
    return op.where(op.logical_or(x > 0, x < 0), op.sign(x), 0)  # In torch, that of NaN is 0.


@_converts("pow")
def _power(out: TensorType, base: Any, exponent: Any) -> Expr:
    x, power = _wide(out, base, exponent)
    # torch's own short cuts. GPT-2's GELU has a cube.
    short_cuts = {2: lambda: x * x, 3: lambda: x * x * x, 0.5: lambda: op.sqrt(x), -0.5: lambda: op.rsqrt(x)}
    return short_cuts[exponent]() if exponent in short_cuts else op.power(x, power)


@_converts("where.self")
def _where(out: TensorType, condition: Expr, a: Any, b: Any) -> Expr:
    return op.where(condition, _as(a, out.dtype), _as(b, out.dtype))


# Making and moving


@_converts("_to_copy alias clone convert_element_type detach lift_fresh_copy")
def _same(out: TensorType, x: Expr, *_: Any, **__: Any) -> Expr:
    return x


@_converts("_unsafe_view squeeze unsqueeze view.default")
def _view(out: TensorType, x: Expr, *_: Any) -> Expr:
    return _reshaped(x, out.shape)


@_converts("view.dtype")
def _reinterpret(out: TensorType, x: Expr, _: Any) -> Expr:
    return op.reinterpret(x, out.dtype)


@_converts("expand scalar_tensor")
def _expand(out: TensorType, value: Any, *_: Any, **__: Any) -> Expr:
    value = _as(value, out.dtype)
    return value if _shape(value) == out.shape else op.broadcast_to(value, out.shape)


@_converts("copy fill full full_like")
def _fill(out: TensorType, _: Any, value: Any, *__: Any, **___: Any) -> Expr:
    return _expand(out, value)


@_converts("empty empty_permuted empty_strided")
def _empty(out: TensorType, *_: Any, **__: Any) -> Expr:
    return _expand(out, 0)


@_converts("arange.start_step")
def _arange(out: TensorType, start: Any, _: Any, step: Any = 1, **__: Any) -> Expr:
    dtype = "float64" if out.dtype in FLOATS else "int64"
    numbers = _scaled(op.arange(0, out.shape[0], 1, dtype), step)
    return numbers if _is(start, 0) else numbers + _as(start, dtype)


@_converts("permute")
def _permute(out: TensorType, x: Expr, axes: list[int]) -> Expr:
    return op.transpose(x, axes) if axes else x


@_converts("slice.Tensor")
def _slice(out: TensorType, x: Expr, axis: int = 0, start: Any = None, _: Any = None, step: Any = 1) -> Expr:
    if _shape(x) == out.shape:
        return x
    first = _dims.larger(0, slice_position(start or 0, _shape(x)[axis]))
    return op.strided_slice(x, [first], [first + out.shape[axis] * step], [step], [axis])


@_converts("select.int")
def _select(out: TensorType, x: Expr, axis: int, index: Size) -> Expr:
    position = slice_position(index, _shape(x)[axis])
    return _reshaped(op.strided_slice(x, [position], [position + 1], [1], [axis]), out.shape)


@_converts("slice_scatter")
def _slice_scatter(
    out: TensorType, x: Expr, part: Expr, axis: int = 0, start: Any = None, _: Any = None, step: Any = 1
) -> Expr:
    part, size, count = cast(part, out.dtype), out.shape[axis], _shape(part)[axis]
    if count in (0, size):
        return part if count == size else x
    offset = op.arange(0, size, 1, "int64") - _as(_dims.larger(0, slice_position(start or 0, size)), "int64")
    index = op.floor_divide(offset, _as(step, "int64"))
    is_inside = op.logical_and(index >= 0, index < _as(count, "int64"))
    is_inside = op.logical_and(is_inside, op.equal(_scaled(index, step), offset))
    is_inside = op.expand_dims(is_inside, 1, out.ndim - 1 - axis % out.ndim)
    return op.where(is_inside, op.take(part, index, axis, mode="clip"), x)


@_converts("as_strided")
def _as_strided(out: TensorType, storage: Expr, strides: list[Size], offset: Size) -> Expr:
    """Unlike the others, it is given its operand as that lies in memory."""
    is_plain = all(
        n == 1 or strides[axis] == _dims.product(out.shape[axis + 1 :]) for axis, n in enumerate(out.shape)
    )
    if is_plain and offset == 0 and _shape(storage) == (_dims.product(out.shape),):
        return _reshaped(storage, out.shape)
    index = _as(offset, "int64")
    for size, stride in zip(out.shape, strides):
        index = op.expand_dims(index, -1) + _scaled(op.arange(0, size, 1, "int64"), stride)
    return _index_select(out, storage, 0, index)


@_converts("split_with_sizes")
def _split(out: TensorType, x: Expr, lengths: list[Size], axis: int = 0) -> list[Expr]:
    starts = [sum(lengths[:number]) for number in range(len(lengths))]
    return [op.strided_slice(x, [start], [start + n], [1], [axis]) for start, n in zip(starts, lengths)]


@_converts("cat")
def _concatenate(out: TensorType, tensors: list[Expr], axis: int = 0) -> Expr:
    parts = [cast(x, out.dtype) for x in tensors if _shape(x) != (0,)]  # torch lets those join any shape.
    return op.concatenate(parts, axis) if parts else _expand(out, 0)


@_converts("repeat")
def _repeat(out: TensorType, x: Expr, counts: list[Size]) -> Expr:
    return op.tile(x, counts)


@_converts("flip")
def _flip(out: TensorType, x: Expr, axes: list[int]) -> Expr:
    return functools.reduce(op.reverse, _axes(x, axes) if axes else [], x)


@_converts("constant_pad_nd")
def _pad(out: TensorType, x: Expr, pads: list[Size], value: Any = 0) -> Expr:
    widths = list(zip(pads[::2], pads[1::2]))[::-1]
    return op.nn.pad(x, [(0, 0)] * (out.ndim - len(widths)) + widths, _as(value, out.dtype).value.item())


# Indexing


def _from_the_start(index: Expr, size: Size) -> Expr:
    """Most of torch's ops refuse a negative index. Ours count from the end, so it is moved out of range."""
    index = cast(index, "int64")
    return op.where(index < 0, index - _as(size, "int64"), index)


@_converts("index_select")
def _index_select(out: TensorType, x: Expr, axis: int, index: Expr) -> Expr:
    x = _reshaped(x, _shape(x) or [1])
    return _reshaped(op.take(x, _from_the_start(index, _shape(x)[axis]), axis, mode="raise"), out.shape)


@_converts("embedding")
def _embedding(out: TensorType, table: Expr, index: Expr, *_: Any) -> Expr:
    return _index_select(out, table, 0, index)


@_converts("gather")
def _gather(out: TensorType, x: Expr, axis: int, index: Expr, **_: Any) -> Expr:
    if 0 in out.shape:
        return _expand(out, 0)
    x, index = (_reshaped(each, _shape(each) or [1]) for each in (x, index))
    return _reshaped(op.gather(x, axis, _from_the_start(index, _shape(x)[axis])), out.shape)


def _coordinates(x: Expr, indices: list[Any]) -> tuple[list[int], Expr, list[int]]:
    """For `x[indices]`: the order of axes that puts the indexed ones first; the indices, stacked; and the
    order that takes the result from there to where NumPy's rules have it."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if any(indices[axis].checked_type.dtype in ("bool", "uint8") for axis in axes):
        raise UnsupportedError("a mask selects a number of elements that depends on data; use torch.where")
    given = [cast(indices[axis], "int64") for axis in axes]
    shape = _shape(functools.reduce(op.add, given))
    rest = [axis for axis in range(len(_shape(x))) if axis not in axes]
    before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    others = range(len(shape), len(shape) + len(rest))
    order = [*others[:before], *range(len(shape)), *others[before:]]
    return axes + rest, op.stack([op.broadcast_to(index, shape) for index in given]), order


@_converts("index.Tensor")
def _index(out: TensorType, x: Expr, indices: list[Any]) -> Expr:
    first, coordinates, order = _coordinates(x, indices)
    return _permute(out, op.gather_nd(op.transpose(x, first), coordinates), order)


# Reductions


def _axes(x: Expr, axes: Any) -> list[int]:
    """To torch, no axes means all of them, and a scalar has an axis 0."""
    rank, listed = len(_shape(x)), [axes] if isinstance(axes, int) else axes
    return [axis % rank for axis in listed] if listed and rank else list(range(rank))


def _reduce(function: Converter, out: TensorType, x: Expr, axes: Any = None, *_: Any, **__: Any) -> Expr:
    x, axes = *_wide(out, cast(x, out.dtype)), _axes(x, axes)
    return _reshaped(function(x, axes, keepdims=True) if axes else x, out.shape)


for _names, _function in {
    "amax max.default": op.max,
    "amin min.default": op.min,
    "mean": op.mean,
    "prod": op.prod,
    "sum": op.sum,
}.items():
    _converts(_names)(functools.partial(_reduce, _function))


@_converts("any")
def _any(out: TensorType, x: Expr, axes: Any = None, *_: Any) -> Expr:
    x, axes = cast(x, "bool"), [] if axes == [] else _axes(x, axes)
    return _reshaped(op.any(x, axes, keepdims=True) if axes else x, out.shape)


def _position(find: Converter, out: TensorType, x: Expr, axis: int | None = None, *_: Any) -> Expr:
    if axis is None or not _shape(x):
        x, axis = op.reshape(x, [_dims.product(_shape(x))], allowzero=True), 0
    return _reshaped(find(x, axis), out.shape)


def _with_position(function: Converter, find: Converter, *arguments: Any) -> list[Expr]:
    return [_reduce(function, *arguments), _position(find, *arguments)]


for _name in ("max", "min"):
    _function = getattr(op, f"arg{_name}")
    CONVERTERS[f"arg{_name}"] = functools.partial(_position, _function)
    CONVERTERS[f"{_name}.dim"] = functools.partial(_with_position, getattr(op, _name), _function)


def _moments(x: Expr, axes: list[int]) -> tuple[Expr, Expr]:
    mean = op.mean(x, axes, keepdims=True)
    return mean, op.mean((x - mean) * (x - mean), axes, keepdims=True)


@_converts("var.correction var_mean.correction")
def _variance(out: TensorType, x: Expr, axes: Any = None, correction: Any = None, **_: Any) -> list[Expr]:
    axes = _axes(x, axes)
    mean, variance = _moments(_wide(out, x)[0], axes)
    if not _is(correction, 0):
        count = _dims.product(_shape(x)[axis] for axis in axes)
        count, correction = _wide(out, count, 1 if correction is None else correction)
        variance = variance * (count / op.maximum(count - correction, 0))
    return [_reshaped(variance, out.shape), _reshaped(mean, out.shape)]


# Layers


def _softmax(function: Converter, out: TensorType, x: Expr, axis: int, _: bool) -> Expr:
    x = _reshaped(cast(x, out.dtype), out.shape or [1])
    return _reshaped(function(x, -1 if axis == out.ndim - 1 else axis), out.shape)


CONVERTERS["_softmax"] = functools.partial(_softmax, op.nn.softmax)
CONVERTERS["_log_softmax"] = functools.partial(_softmax, op.nn.log_softmax)


@_converts("bmm.default mm.default")
def _matmul(out: TensorType, a: Any, b: Any) -> Expr:
    if getattr(b, "op_name", None) == "transpose" and tuple(b.attrs["axes"]) == (1, 0):  # nn.Linear.
        return op.nn.dense(a, b.args[0])
    return op.nn.matmul(a, b)


@_converts("addmm.default")
def _addmm(out: TensorType, bias: Expr, a: Expr, b: Expr, beta: Any = 1, alpha: Any = 1) -> Expr:
    product, bias = _wide(out, _matmul(out, a, b), bias)
    return _scaled(product, alpha) if _is(beta, 0) else _scaled(product, alpha) + _scaled(bias, beta)


@_converts("native_layer_norm")
def _layer_norm(out: TensorType, x: Any, shape: list[Size], scale: Any, bias: Any, epsilon: float) -> Any:
    x, scale, bias = _wide(out, x, scale, bias)
    mean, variance = _moments(x, list(range(out.ndim - len(shape), out.ndim)))
    inverse = op.rsqrt(variance + epsilon)
    if len(shape) == 1 and scale is not None and bias is not None:
        return [op.nn.layer_norm(x, scale, bias, -1, epsilon), mean, inverse]
    y = (x - mean) * inverse if scale is None else (x - mean) * inverse * scale
    return [y if bias is None else y + bias, mean, inverse]


@_converts("_native_batch_norm_legit_no_training")
def _batch_norm(out: TensorType, x: Expr, scale: Any, bias: Any, *rest: Any) -> list[Expr]:
    mean, variance, _, epsilon = rest
    scale = op.ones_like(mean) if scale is None else scale
    bias = op.zeros_like(mean) if bias is None else bias
    return [op.nn.batch_norm(*_wide(out, x, scale, bias, mean, variance), 1, epsilon)[0]]


@_converts("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    out: TensorType,
    query: Expr,
    key: Expr,
    value: Expr,
    _: float = 0.0,  # Dropout, with which torch takes another path.
    is_causal: bool = False,
    attn_mask: Any = None,
    scale: Any = None,
) -> list[Expr]:
    query, key, value, mask = _wide(out, query, key, value, attn_mask)
    (*_batch, heads, rows, depth), (*_batch, key_heads, columns, _depth) = _shape(query), _shape(key)
    if heads != key_heads:
        key, value = (op.repeat(x, heads // key_heads, 1) for x in (key, value))
    scale = op.rsqrt(_as(depth, "float64")) if scale is None else scale
    scores = _scaled(op.nn.matmul(query, key, transpose_b=True), scale)
    if is_causal:
        row, column = (op.arange(0, size, 1, "int64") for size in (rows, columns))
        causal = op.where(column <= op.expand_dims(row, 1), *_wide(out, 0, -math.inf))
        mask = causal if mask is None else mask + causal
    result = op.nn.matmul(op.nn.softmax(scores if mask is None else scores + mask), value)
    if attn_mask is not None:  # In torch, a query that may attend to nothing gives zeros.
        result = op.where(op.equal(op.max(mask, -1, keepdims=True), -math.inf), 0, result)
    return [result]


def _per_axis(values: Any, count: int) -> list[Any]:
    return [values] * count if isinstance(values, int) else list(values) * (count // len(values))


@_converts("convolution")
def _convolution(out: TensorType, x: Expr, weight: Expr, bias: Any, *rest: Any) -> Expr:
    count, (strides, padding, dilation, is_transposed, _, groups) = out.ndim - 2, rest
    if is_transposed:
        raise UnsupportedError("transposed convolution is not supported")
    strides, padding, dilation = (_per_axis(each, count) for each in (strides, padding, dilation))
    y = getattr(op.nn, f"conv{count}d")(x, weight, strides, padding * 2, dilation, groups)
    return y if bias is None else op.nn.bias_add(y, bias)


def _pooled(name: str, count: int, out: TensorType, x: Expr, *arguments: Any, **settings: Any) -> Expr:
    x = x if out.ndim == count + 2 else op.expand_dims(x, 0)  # torch does without the axis of the batch.
    return _reshaped(getattr(op.nn, f"{name}{count}d")(x, *arguments, **settings), out.shape)


def _window(count: int, size: Any, strides: Any, padding: Any) -> dict[str, Any]:
    size, strides, padding = (_per_axis(each, count) for each in (size, strides or size, padding))
    return {"pool_size": size, "strides": strides, "padding": padding * 2}


def _max_pool(
    count: int,
    out: TensorType,
    x: Expr,
    size: Any,
    strides: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[Expr]:
    window = _window(count, size, strides, padding) | {"dilation": _per_axis(dilation, count)}
    return [_pooled("max_pool", count, out, x, **window, ceil_mode=ceil_mode)]


def _average_pool(
    count: int,
    out: TensorType,
    x: Expr,
    size: Any,
    strides: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Expr:
    if divisor_override is not None:
        raise UnsupportedError("divisor_override is not supported; scale the result instead")
    window = _window(count, size, strides, padding)
    return _pooled(
        "avg_pool", count, out, x, **window, ceil_mode=ceil_mode, count_include_pad=count_include_pad
    )


def _adaptive_max_pool(count: int, out: TensorType, x: Expr, size: Any) -> list[Expr]:
    return [_pooled("adaptive_max_pool", count, out, x, size)]


for _count in (2, 3):
    CONVERTERS[f"max_pool{_count}d_with_indices"] = functools.partial(_max_pool, _count)
    CONVERTERS[f"avg_pool{_count}d"] = functools.partial(_average_pool, _count)
    CONVERTERS[f"_adaptive_avg_pool{_count}d"] = functools.partial(_pooled, "adaptive_avg_pool", _count)
    CONVERTERS[f"adaptive_max_pool{_count}d"] = functools.partial(_adaptive_max_pool, _count)
