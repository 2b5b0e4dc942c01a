"""Neural network operators, under Relay's signatures and under those of TVM's topi."""

# isort: skip_file
from collections.abc import Sequence
from typing import Any

from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.arith._dims import is_size, product
from tvmlite.te import Tensor
from tvmlite.topi import _creation, _indexing, _linear, _nn, _shape, _upsampling
from tvmlite.topi._axes import checked_axes
from tvmlite.topi._elementwise import OPERATORS, where
from tvmlite.topi._forms import Arguments, also_called, second_form_of
from tvmlite.topi._nn import batch_flatten, bias_add, dropout
from tvmlite.topi._window import conv3d
from tvmlite.topi._window_spellings import (
    SPELT_POOLS, adaptive_pool, adaptive_pool1d, adaptive_pool3d, conv1d, conv1d_ncw, conv1d_nwc, conv2d,
    conv2d_nchw, conv2d_nhwc, conv3d_ncdhw, conv3d_ndhwc, depthwise_conv2d_nchw, depthwise_conv2d_nhwc,
    get_pad_tuple, global_pool, group_conv2d_nchw, group_conv2d_nhwc, pool1d, pool2d, pool3d,
)  # fmt: skip

__all__ = [
    "adaptive_avg_pool2d", "adaptive_pool", "adaptive_pool1d", "adaptive_pool3d", "avg_pool1d", "avg_pool2d",
    "avg_pool3d", "batch_flatten", "batch_matmul", "batch_norm", "bias_add", "conv1d", "conv1d_ncw",
    "conv1d_nwc", "conv2d", "conv2d_nchw", "conv2d_nhwc", "conv3d", "conv3d_ncdhw", "conv3d_ndhwc", "dense",
    "depthwise_conv2d_nchw", "depthwise_conv2d_nhwc", "dropout", "fast_softmax", "flatten", "gelu",
    "get_pad_tuple", "global_avg_pool2d", "global_max_pool2d", "global_pool", "group_conv2d_nchw",
    "group_conv2d_nhwc", "layer_norm", "leaky_relu", "log_softmax", "matmul", "max_pool1d", "max_pool2d",
    "max_pool3d", "pad", "pool1d", "pool2d", "pool3d", "prelu", "relu", "silu", "softmax", "softplus",
    "upsampling",
]  # fmt: skip

relu, leaky_relu, softmax, log_softmax, fast_softmax = (
    also_called(f, x="data")
    for f in (_nn.relu, _nn.leaky_relu, _nn.softmax, _nn.log_softmax, _nn.fast_softmax)
)
prelu = also_called(_nn.prelu, x="data", slope="alpha")
gelu, silu = OPERATORS["gelu"], OPERATORS["silu"]
flatten = batch_flatten
max_pool1d, max_pool2d, max_pool3d = (SPELT_POOLS[f"max_pool{count}d"] for count in (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = (SPELT_POOLS[f"avg_pool{count}d"] for count in (1, 2, 3))
global_avg_pool2d, global_max_pool2d = SPELT_POOLS["global_avg_pool2d"], SPELT_POOLS["global_max_pool2d"]
adaptive_avg_pool2d = SPELT_POOLS["adaptive_avg_pool2d"]


def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta, or x itself where beta * x is above `threshold`."""
    if _nn.is_plain_softplus(x.dtype, beta, threshold):
        return OPERATORS["softplus"](x)
    return where(OPERATORS["greater"](x * beta, threshold), x, OPERATORS["softplus"](x * beta) / beta)


def _has_bias(given: Arguments) -> bool:
    return isinstance(given.get("units"), Tensor)


def _biased(total: Tensor, bias: Tensor | None) -> Tensor:
    return total if bias is None else bias_add(total, bias.astype(total.dtype), -1)


@second_form_of(_linear.dense, _has_bias)
def dense(data: Tensor, weight: Tensor, bias: Tensor | None = None, out_dtype: str | None = None) -> Tensor:
    return _biased(_linear.dense(data, weight, None, out_dtype or ""), bias)


@second_form_of(_linear.matmul, _has_bias)
def matmul(
    tensor_a: Tensor, tensor_b: Tensor, bias: Tensor | None = None, out_dtype: str | None = None,
    transpose_a: bool = False, transpose_b: bool = False,
) -> Tensor:  # fmt: skip
    return _biased(_linear.matmul(tensor_a, tensor_b, None, out_dtype or "", transpose_a, transpose_b), bias)


def _has_oshape(given: Arguments) -> bool:
    return isinstance(given.get("out_dtype"), list | tuple) or isinstance(given.get("transpose_a"), str)


def _transposes_clash(given: Arguments, theirs: Arguments) -> str | None:
    ours, tvms = ((bool(x.get("transpose_a")), bool(x.get("transpose_b", True))) for x in (given, theirs))
    if ours == tvms:
        return None
    return (
        "the fourth and fifth arguments of topi.nn.batch_matmul are transpose_a and transpose_b here, but "
        "out_dtype and transpose_a in TVM. Give them by name."
    )


@second_form_of(_linear.batch_matmul, _has_oshape, _transposes_clash)
def batch_matmul(
    tensor_a: Tensor, tensor_b: Tensor, oshape: Any = None, out_dtype: str | None = None,
    transpose_a: bool = False, transpose_b: bool = True,
) -> Tensor:  # fmt: skip
    result = _linear.batch_matmul(tensor_a, tensor_b, out_dtype or "", transpose_a, transpose_b)
    return _checked_shape(result, oshape, "oshape")


def _checked_shape(result: Tensor, shape: Any, name: str) -> Tensor:
    if shape is not None and tuple(shape) != result.shape:
        raise TypeCheckError(
            f"{name} is {tuple(shape)}, but the result has shape {result.shape}; leave it out"
        )
    return result


@second_form_of(_upsampling.upsampling)
def upsampling(
    data: Tensor, scale_h: float, scale_w: float, layout: str = "NCHW", method: str = "nearest_neighbor",
    align_corners: bool = False, output_shape: Any = None,
) -> Tensor:  # fmt: skip
    result = _upsampling.upsampling(data, scale_h, scale_w, layout, method, align_corners)
    return _checked_shape(result, output_shape, "output_shape")


@second_form_of(_indexing.pad, lambda given: any(map(is_size, given["pad_width"])))
def pad(
    data: Tensor, pad_before: Any, pad_after: Any = None, pad_value: Any = 0.0, name: str = "PadInput"
) -> Tensor:
    pad_after = pad_after or pad_before
    if not len(pad_before) == len(pad_after) == data.ndim:
        raise TypeCheckError(f"pad_before and pad_after need a width for each of the {data.ndim} axes")
    result = _indexing.pad(data, list(zip(pad_before, pad_after)), pad_value)
    result.op.name = name
    return result


@second_form_of(_nn.layer_norm, lambda given: isinstance(given.get("axis"), Sequence))
def layer_norm(data: Tensor, gamma: Tensor, beta: Tensor | None, axis: Any, epsilon: float = 1e-5) -> Tensor:
    # The axes go last and are merged into one.
    axes = checked_axes(axis, data.ndim)
    order = [each for each in range(data.ndim) if each not in axes] + axes
    moved, sizes = _shape.transpose(data, order), [data.shape[each] for each in axes]
    rows = _shape.view(moved, [*moved.shape[: data.ndim - len(axes)], product(sizes)])
    scale, shift = (_shape.view(x, [product(sizes)]) for x in (gamma, beta or _creation.zeros_like(gamma)))
    result = _shape.view(_nn.layer_norm(rows, scale, shift, -1, epsilon), moved.shape)
    return _shape.transpose(result, [order.index(each) for each in range(data.ndim)])


def _none_clash(given: Arguments, theirs: Arguments) -> str | None:
    if None not in (given.get("center", True), given.get("scale", True)):
        return None
    return "in topi.nn.batch_norm, None for center or scale is False here, but True in TVM. Give a bool."


@second_form_of(
    _nn.batch_norm, lambda given: None in (given.get("axis", 1), given.get("epsilon", 1)), _none_clash
)
def batch_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, moving_mean: Tensor, moving_var: Tensor,
    axis: int | None = None, epsilon: float | None = None, center: bool | None = None,
    scale: bool | None = None, training: bool | None = None, momentum: float | None = None,
) -> list[Tensor]:  # fmt: skip
    if training:
        raise UnsupportedError("batch_norm is for inference only; give training=False")
    options: dict[str, Any] = {"axis": axis, "epsilon": epsilon, "center": center, "scale": scale}
    given = {name: value for name, value in options.items() if value is not None}
    return _nn.batch_norm(data, gamma, beta, moving_mean, moving_var, **given)
