"""Converters for products, normalisations, convolution and pooling."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import FLOATS, limits
from tvmlite.errors import FormatError, UnsupportedError
from tvmlite.frontend._node import Node, converts, dtype_of, in_float32, rank_of, shape_of, widened
from tvmlite.frontend._protobuf import element_type
from tvmlite.frontend._shape_ops import flattened
from tvmlite.ir._expr import Expr
from tvmlite.ops._composite import cast, matmul
from tvmlite.topi._axes import checked_axis
from tvmlite.topi._window import per_axis

_INFERENCE_ONLY = "training mode is not supported; export the model for inference (after model.eval())"


@converts("MatMul")
def _matmul(node: Node) -> Expr:
    return matmul(*node.inputs)


@converts("Einsum")
def _einsum(node: Node) -> Expr:
    return op.einsum(node.inputs, node.attrs["equation"])


@converts("Gemm")
@in_float32
def _gemm(node: Node) -> Expr:
    a, b, c = *node.inputs[:2], node.optional(2)
    alpha, beta = node.attrs["alpha"], node.attrs["beta"]
    transposes = {f"transpose_{x.lower()}": bool(node.attrs[f"trans{x}"]) for x in "AB"}
    transposes["transpose_a"] &= rank_of(a) > 1
    product = op.nn.matmul(a, b, **transposes)
    if c is None or beta == 0:
        return _scaled_sum([(product, alpha)])
    return _scaled_sum([(product, alpha), (c, beta)])


def _scaled_sum(terms: Sequence[tuple[Expr, float]]) -> Expr:
    """Integers stay integers under whole factors, and so keep all their bits."""
    dtype = dtype_of(terms[0][0])
    if dtype not in FLOATS:
        low, high = limits(dtype)
        if all(factor.is_integer() and low <= factor <= high for _, factor in terms):
            terms = [(term, int(factor)) for term, factor in terms]
        else:
            terms = [(cast(term, "float64"), factor) for term, factor in terms]
    return cast(functools.reduce(op.add, [x if factor == 1 else x * factor for x, factor in terms]), dtype)


@converts("Softmax", "LogSoftmax")
def _softmax(node: Node) -> Expr:
    (x,), softmax = node.inputs, op.nn.softmax if node.op_type == "Softmax" else op.nn.log_softmax
    axis = checked_axis(node.attrs["axis"], rank_of(x))
    if node.opset >= 13 or all(size == 1 for size in shape_of(x)[axis + 1 :]):
        return softmax(x, -1 if axis == rank_of(x) - 1 else axis)
    # Before opset 13, all the axes from `axis` on count as one.
    return op.reshape(softmax(flattened(x, axis)), shape_of(x), allowzero=True)


def _trailing_axes(node: Node) -> list[int]:
    rank = rank_of(node.inputs[0])
    return list(range(checked_axis(node.attrs["axis"], rank), rank))


def _inverse_rms(node: Node, x: Expr, axes: Sequence[int]) -> Expr:
    return op.rsqrt(op.mean(x * x, axes, keepdims=True) + node.attrs["epsilon"])


@converts("LayerNormalization")
def _layer_norm(node: Node) -> list[Expr]:
    x, scale, bias, axes = *node.inputs[:2], node.optional(2), _trailing_axes(node)
    mean = op.mean(widened(x), axes, keepdims=True)
    deviation = widened(x) - mean
    inverse = _inverse_rms(node, deviation, axes)
    if len(axes) == 1 and all(w is None or shape_of(w) == shape_of(x)[-1:] for w in (scale, bias)):
        epsilon = node.attrs["epsilon"]
        y = op.nn.layer_norm(x, scale, scale if bias is None else bias, -1, epsilon, center=bias is not None)
    else:
        y = deviation * inverse * widened(scale)
        y = cast(y if bias is None else y + widened(bias), dtype_of(x))
    stash = element_type(node.attrs["stash_type"])
    return [y, cast(mean, stash), cast(inverse, stash)]


@converts("RMSNormalization")
def _rms_norm(node: Node) -> Expr:
    x, scale = widened(node.inputs[0]), node.inputs[1]
    return cast(x * _inverse_rms(node, x, _trailing_axes(node)) * cast(scale, dtype_of(x)), dtype_of(scale))


@converts("InstanceNormalization")
@in_float32
def _instance_norm(node: Node) -> Expr:
    x, axes = node.inputs[0], range(2, rank_of(node.inputs[0]))
    scale, bias = (op.expand_dims(vector, 1, len(axes)) for vector in node.inputs[1:])
    deviation = x - op.mean(x, axes, keepdims=True)
    return deviation * _inverse_rms(node, deviation, axes) * scale + bias


@converts("MeanVarianceNormalization")
@in_float32
def _mean_variance_norm(node: Node) -> Expr:
    """ONNX's own function for this is ill-typed but in float32, and its variance can round below 0."""
    (x,), axes = node.inputs, node.attrs["axes"] or None
    epsilon = node.attrs.get("epsilon", 1e-9)  # Early opsets have no such attribute.
    deviation = x - op.mean(x, axes, keepdims=True)
    return deviation / (op.sqrt(op.mean(deviation * deviation, axes, keepdims=True)) + epsilon)


@converts("GroupNormalization")
def _group_norm(node: Node) -> Expr:
    (x, *vectors), groups = node.inputs, node.attrs["num_groups"]
    if node.opset < 21:  # The scale and the bias had a value for each group.
        vectors = [op.repeat(vector, shape_of(x)[1] // max(groups, 1), 0) for vector in vectors]
    return op.nn.group_norm(x, *vectors, groups, epsilon=node.attrs["epsilon"])


@converts("LpNormalization")
@in_float32
def _lp_norm(node: Node) -> Expr:
    (x,), axis, power = node.inputs, node.attrs["axis"], node.attrs["p"]
    if power not in (1, 2):
        raise FormatError(f"p must be 1 or 2, not {power}")
    norm = (
        op.sum(op.abs(x), axis, keepdims=True) if power == 1 else op.sqrt(op.sum(x * x, axis, keepdims=True))
    )
    return op.where(op.equal(norm, 0), 0, x / norm)


@converts("LRN")
@in_float32
def _local_response_norm(node: Node) -> Expr:
    (x,), size = node.inputs, node.attrs["size"]
    batch, channels, *rest = shape = shape_of(x)
    squares = op.reshape(x * x, [batch, 1, channels, _dims.product(rest)], allowzero=True)
    padding = ((size - 1) // 2, 0, size // 2, 0)
    means = op.nn.avg_pool2d(squares, (size, 1), padding=padding, count_include_pad=True)
    scale = (means * node.attrs["alpha"] + node.attrs["bias"]) ** node.attrs["beta"]
    return x / op.reshape(scale, shape, allowzero=True)


@converts("BatchNormalization")
def _batch_norm(node: Node) -> Expr:
    if node.attrs.get("training_mode") or any(node.outputs[1:]):
        raise UnsupportedError(_INFERENCE_ONLY)
    x, common = node.inputs[0], np.result_type(*map(dtype_of, node.inputs)).name
    operands = [cast(operand, common) for operand in node.inputs]
    if is_one_channel := rank_of(x) == 1:
        operands[0] = op.expand_dims(operands[0], 1)
    y = op.nn.batch_norm(*operands, 1, node.attrs["epsilon"])[0]
    return cast(op.squeeze(y, [1]) if is_one_channel else y, dtype_of(x))


@converts("Dropout")
def _dropout(node: Node) -> list[Expr]:
    x = node.inputs[0]
    if node.known_scalar(2, "training_mode", False) and node.known_scalar(1, "ratio", 0.5) != 0:
        raise UnsupportedError(_INFERENCE_ONLY)
    return [x, op.ones(shape_of(x), "bool" if node.opset >= 10 else dtype_of(x))]


def _window(node: Node, kernel: Sequence[Size]) -> dict[str, Any]:
    """The strides, dilation and padding of a convolution or a pooling, as Relay names them."""
    sizes, count = shape_of(node.inputs[0])[2:], len(kernel)
    if not 1 <= count <= 3:
        raise UnsupportedError(f"a window has 1, 2 or 3 spatial axes, not {count}")
    strides, dilation = (per_axis(node.attrs.get(name, 1), count, name) for name in ("strides", "dilations"))
    mode, padding = node.attrs["auto_pad"] or "NOTSET", node.attrs.get("pads", [0] * 2 * count)
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER") or len(padding) != 2 * count:
        raise FormatError(f"auto_pad {mode!r} with pads {padding} is not valid for {count} spatial axes")
    if mode == "VALID":
        padding = [0] * 2 * count
    elif mode != "NOTSET":
        reaches = [(extent - 1) * step + 1 for extent, step in zip(kernel, dilation)]
        pairs = [_same_padding(*axis, mode == "SAME_LOWER") for axis in zip(sizes, reaches, strides)]
        padding = [width for side in zip(*pairs) for width in side]
    return {"strides": strides, "dilation": dilation, "padding": padding}


def _same_padding(size: Size, reach: Size, stride: int, more_before: bool) -> tuple[Size, Size]:
    """The padding that gives ceil(size / stride) windows."""
    total = (_dims.ceildiv(size, stride) - 1) * stride + reach - size
    before = (total + int(more_before)) // 2
    spare = _dims.larger(0, stride - reach)
    before = before if spare == 0 else _dims.larger(0, before)
    # Where windows leave gaps, `total` may be negative. Padding by less than a stride more adds no window,
    # and unlike a max it leaves the result's size simple.
    after = total - before
    return before, max(0, after) if isinstance(after, int) else after + spare


@converts("Conv")
def _conv(node: Node) -> Expr:
    x, weight, bias = *node.inputs[:2], node.optional(2)
    kernel = shape_of(weight)[2:]
    window = _window(node, kernel) | {"kernel_size": node.attrs.get("kernel_shape")}
    y = getattr(op.nn, f"conv{len(kernel)}d")(x, weight, groups=node.attrs["group"], **window)
    return y if bias is None else op.nn.bias_add(y, bias)


@converts("MaxPool", "AveragePool")
def _pool(node: Node) -> Expr:
    kernel, kind = node.attrs["kernel_shape"], "max" if node.op_type == "MaxPool" else "avg"
    window = _window(node, kernel)
    window["ceil_mode"] = bool(node.attrs.get("ceil_mode")) and not node.attrs["auto_pad"].startswith("SAME")
    if node.attrs.get("count_include_pad"):
        window["count_include_pad"] = True
        # PyTorch's pooling settles what to divide by only where there is no dilation.
        if window["ceil_mode"] and max(window["dilation"]) > 1:
            raise UnsupportedError(
                "with dilations, ceil_mode and count_include_pad together, ONNX's reference and onnxruntime "
                "divide by different counts; pad with a Pad node and turn count_include_pad off"
            )
    return getattr(op.nn, f"{kind}_pool{len(kernel)}d")(node.inputs[0], kernel, **window)


@converts("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node) -> Expr:
    (x,), average = node.inputs, node.op_type == "GlobalAveragePool"
    if rank_of(x) == 4:
        return (op.nn.global_avg_pool2d if average else op.nn.global_max_pool2d)(x)
    return (op.mean if average else op.max)(x, range(2, rank_of(x)), keepdims=True)
