"""`relay.qnn`: ops on quantised tensors. Two are ops of their own; the rest are written in ordinary ones."""

from typing import Any

from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.ir._expr import Expr, const
from tvmlite.ir._op import OpPattern
from tvmlite.ops import _nn, _shape
from tvmlite.ops._define import define
from tvmlite.topi import _quantised

quantize, dequantize = (
    define(f"qnn.{compute.__name__}", compute, pattern=OpPattern.BROADCAST, num_inputs=3, support_level=11)
    for compute in (_quantised.quantize, _quantised.dequantize)
)
dequantize_panels = define(
    "dequantize_panels", _quantised.dequantize_panels, pattern=OpPattern.INJECTIVE, num_inputs=3
)


def requantize(
    data: Expr,
    input_scale: Expr,
    input_zero_point: Expr,
    output_scale: Expr,
    output_zero_point: Expr,
    axis: int = -1,
    rounding: str = "None",
    compute_dtype: str = "None",
    out_dtype: str = "int8",
) -> Expr:
    """The same real numbers at another scale and zero point, by way of float32."""
    if rounding not in ("None", "TONEAREST") or compute_dtype not in ("None", "float32"):
        raise UnsupportedError(
            "requantize computes in float32 and rounds halves away from zero; leave out rounding and "
            "compute_dtype"
        )
    real = dequantize(data, input_scale, input_zero_point, axis)
    return quantize(real, output_scale, output_zero_point, axis, out_dtype)


def centred(data: Expr, zero_point: Expr, later_axes: int = 0) -> Expr:
    """`data - zero_point` in int32. A vector of those runs along the axis before `later_axes` others."""
    zero_point = zero_point if isinstance(zero_point, Expr) else const(zero_point)
    if later_axes:
        zero_point = _shape.reshape(zero_point, [-1, *[1] * later_axes])
    return data.astype("int32") - zero_point.astype("int32")


def _require_int32(out_dtype: str) -> None:
    if out_dtype != "int32":
        raise TypeCheckError(f"a quantised product is summed in int32, not {out_dtype!r}; cast its result")


def dense(
    data: Expr,
    weight: Expr,
    input_zero_point: Expr,
    kernel_zero_point: Expr,
    input_scale: Expr,
    kernel_scale: Expr,
    units: int | None = None,
    out_dtype: str = "int32",
) -> Expr:
    """nn.dense of the operands less their zero points. The result's scale is the product of the two."""
    _require_int32(out_dtype)
    return _nn.dense(centred(data, input_zero_point), centred(weight, kernel_zero_point, 1), units)


def batch_matmul(
    x: Expr,
    y: Expr,
    x_zero_point: Expr,
    y_zero_point: Expr,
    x_scale: Expr,
    y_scale: Expr,
    out_dtype: str = "int32",
) -> Expr:
    """The same for nn.batch_matmul."""
    _require_int32(out_dtype)
    return _nn.batch_matmul(centred(x, x_zero_point), centred(y, y_zero_point, 1))


def conv2d(
    data: Expr,
    kernel: Expr,
    input_zero_point: Expr,
    kernel_zero_point: Expr,
    input_scale: Expr,
    kernel_scale: Expr,
    kernel_size: Any = None,
    channels: int | None = None,
    strides: Any = (1, 1),
    padding: Any = (0, 0),
    dilation: Any = (1, 1),
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_layout: str = "",
    out_dtype: str = "int32",
) -> Expr:
    """The same for nn.conv2d. The padding stands for the real number 0."""
    _require_int32(out_dtype)
    data = centred(data, input_zero_point, len(data_layout.partition("C")[2]))
    kernel = centred(kernel, kernel_zero_point, len(kernel_layout.partition("O")[2]))
    layouts = data_layout, kernel_layout, out_layout
    return _nn.conv2d(data, kernel, strides, padding, dilation, groups, channels, kernel_size, *layouts)
