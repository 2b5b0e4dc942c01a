"""Converters for products, normalisations, attention, convolution and pooling."""

import functools
import math
from typing import Any

from tvmlite import ops as op
from tvmlite.arith._dims import Size
from tvmlite.errors import UnsupportedError
from tvmlite.frontend._torch._converters import (
    CONVERTERS,
    Converter,
    as_tensor,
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


def _softmax(function: Converter, out: TensorType, x: Expr, axis: int, _: bool) -> Expr:
    x = reshaped(cast(x, out.dtype), out.shape or [1])
    return reshaped(function(x, -1 if axis == out.ndim - 1 else axis), out.shape)


CONVERTERS["_softmax"] = functools.partial(_softmax, op.nn.softmax)
CONVERTERS["_log_softmax"] = functools.partial(_softmax, op.nn.log_softmax)


@converts("bmm.default mm.default")
def _matmul(out: TensorType, a: Any, b: Any) -> Expr:
    if getattr(b, "op_name", None) == "transpose" and tuple(b.attrs["axes"]) == (1, 0):  # nn.Linear.
        return op.nn.dense(a, b.args[0])
    return op.nn.matmul(a, b)


@converts("addmm.default")
def _addmm(out: TensorType, bias: Expr, a: Expr, b: Expr, beta: Any = 1, alpha: Any = 1) -> Expr:
    product, bias = widened(out, _matmul(out, a, b), bias)
    return scaled(product, alpha) if is_exactly(beta, 0) else scaled(product, alpha) + scaled(bias, beta)


@converts("native_layer_norm")
def _layer_norm(out: TensorType, x: Any, shape: list[Size], scale: Any, bias: Any, epsilon: float) -> Any:
    x, scale, bias = widened(out, x, scale, bias)
    mean, variance = moments(x, list(range(out.ndim - len(shape), out.ndim)))
    inverse = op.rsqrt(variance + epsilon)
    if len(shape) == 1 and scale is not None and bias is not None:
        return [op.nn.layer_norm(x, scale, bias, -1, epsilon), mean, inverse]
    y = (x - mean) * inverse if scale is None else (x - mean) * inverse * scale
    return [y if bias is None else y + bias, mean, inverse]


@converts("_native_batch_norm_legit_no_training")
def _batch_norm(out: TensorType, x: Expr, scale: Any, bias: Any, *rest: Any) -> list[Expr]:
    mean, variance, _, epsilon = rest
    scale = op.ones_like(mean) if scale is None else scale
    bias = op.zeros_like(mean) if bias is None else bias
    return [op.nn.batch_norm(*widened(out, x, scale, bias, mean, variance), 1, epsilon)[0]]


@converts("_scaled_dot_product_flash_attention_for_cpu")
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
    query, key, value, mask = widened(out, query, key, value, attn_mask)
    (*_batch, heads, rows, depth), (*_batch, key_heads, columns, _depth) = shape_of(query), shape_of(key)
    if heads != key_heads:
        key, value = (op.repeat(x, heads // key_heads, 1) for x in (key, value))
    scale = op.rsqrt(as_tensor(depth, "float64")) if scale is None else scale
    scores = scaled(op.nn.matmul(query, key, transpose_b=True), scale)
    if is_causal:
        row, column = (op.arange(0, size, 1, "int64") for size in (rows, columns))
        causal = op.where(column <= op.expand_dims(row, 1), *widened(out, 0, -math.inf))
        mask = causal if mask is None else mask + causal
    result = op.nn.matmul(op.nn.softmax(scores if mask is None else scores + mask), value)
    if attn_mask is not None:  # In torch, a query that may attend to nothing gives zeros.
        result = op.where(op.equal(op.max(mask, -1, keepdims=True), -math.inf), 0, result)
    return [result]


def _per_axis(values: Any, count: int) -> list[Any]:
    return [values] * count if isinstance(values, int) else list(values) * (count // len(values))


@converts("convolution")
def _convolution(out: TensorType, x: Expr, weight: Expr, bias: Any, *rest: Any) -> Expr:
    count, (strides, padding, dilation, is_transposed, extra, groups) = out.ndim - 2, rest
    name, more = ("_transpose", {"output_padding": _per_axis(extra, count)}) if is_transposed else ("", {})
    strides, padding, dilation = (_per_axis(each, count) for each in (strides, padding, dilation))
    y = getattr(op.nn, f"conv{count}d{name}")(x, weight, strides, padding * 2, dilation, groups, **more)
    return y if bias is None else op.nn.bias_add(y, bias)


def _pooled(name: str, count: int, out: TensorType, x: Expr, *arguments: Any, **settings: Any) -> Expr:
    x = x if out.ndim == count + 2 else op.expand_dims(x, 0)  # torch does without the axis of the batch.
    return reshaped(getattr(op.nn, f"{name}{count}d")(x, *arguments, **settings), out.shape)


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
