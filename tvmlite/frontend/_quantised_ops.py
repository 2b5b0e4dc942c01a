"""Converters for the quantised operators, in their QDQ form and in their integer form."""

from dataclasses import replace

from tvmlite import ops as op
from tvmlite.errors import FormatError
from tvmlite.frontend._node import CONVERTERS, Node, converts, dtype_of, rank_of, shape_of
from tvmlite.frontend._protobuf import element_type
from tvmlite.ir._expr import Expr, const
from tvmlite.ops._composite import cast, matmul
from tvmlite.ops._qnn import centred, dequantize, quantize


def _rounded(steps: Expr, zero: Expr, dtype: str, axis: int = 1, block_size: int = 0) -> Expr:
    return quantize(steps, const(1.0), zero, axis, dtype, block_size, ties_to_even=True)


@converts("QuantizeLinear")
def _quantize_linear(node: Node) -> Expr:
    (x, scale), zero, attrs = node.inputs[:2], node.optional(2), node.attrs
    asked = element_type(attrs["output_dtype"]) if attrs.get("output_dtype") else None
    dtype = (asked or "uint8") if zero is None else dtype_of(zero)
    if asked not in (None, dtype):
        raise FormatError(f"its output_dtype is {asked}, but its zero point is {dtype}")
    precision = element_type(attrs["precision"]) if attrs.get("precision") else dtype_of(scale)
    x, scale = cast(x, precision), cast(scale, precision)
    zero, axis, block_size = (
        const(0) if zero is None else zero,
        attrs.get("axis", 1),
        attrs.get("block_size", 0),
    )
    if precision == "float32":
        return quantize(x, scale, zero, axis, dtype, block_size, ties_to_even=True)
    # The quotient is rounded to that precision first. Dequantised ones are the scale of each element.
    scales = dequantize(op.ones(shape_of(x), "int8"), scale, const(0), axis, precision, block_size)
    return _rounded(x / scales, zero, dtype, axis, block_size)


@converts("DequantizeLinear")
def _dequantize_linear(node: Node) -> Expr:
    (x, scale), zero, attrs = node.inputs[:2], node.optional(2), node.attrs
    dtype = element_type(attrs["output_dtype"]) if attrs.get("output_dtype") else dtype_of(scale)
    zero = const(0) if zero is None else zero
    return dequantize(x, scale, zero, attrs.get("axis", 1), dtype, attrs.get("block_size", 0))


@converts("DynamicQuantizeLinear")
def _dynamic_quantize_linear(node: Node) -> list[Expr]:
    (x,) = node.inputs
    low, high = op.minimum(op.min(x), const(0.0)), op.maximum(op.max(x), const(0.0))
    scale = op.where(op.equal(low, high), const(1.0), (high - low) / const(255.0))  # Zeros fit any scale.
    zero = quantize(-low, scale, const(0), out_dtype="uint8", ties_to_even=True)
    return [quantize(x, scale, zero, out_dtype="uint8", ties_to_even=True), scale, zero]


def _before(vector: Expr, later_axes: int) -> Expr:
    """One number for each row or channel, shaped to broadcast. Other shapes broadcast as they are."""
    if rank_of(vector) != 1:
        return vector
    return op.reshape(vector, () if shape_of(vector) == (1,) else [-1, *[1] * later_axes])


def _less(x: Expr, zero: Expr | None, later_axes: int) -> Expr:
    return cast(x, "int32") if zero is None else centred(x, _before(zero, later_axes))


def _integer_matmul(a: Expr, b: Expr, a_zero: Expr | None, b_zero: Expr | None) -> Expr:
    return matmul(_less(a, a_zero, 1), _less(b, b_zero, 0))


def _integer_conv(node: Node, x: Expr, w: Expr, x_zero: Expr | None, w_zero: Expr | None) -> Expr:
    operands = [_less(x, x_zero, rank_of(x) - 2), _less(w, w_zero, rank_of(w) - 1)]
    return CONVERTERS["Conv"](replace(node, op_type="Conv", inputs=operands))


@converts("MatMulInteger")
def _matmul_integer(node: Node) -> Expr:
    return _integer_matmul(*map(node.optional, range(4)))


@converts("ConvInteger")
def _conv_integer(node: Node) -> Expr:
    return _integer_conv(node, *map(node.optional, range(4)))


def _requantized(sums: Expr, first: Expr, second: Expr, scale: Expr, zero: Expr) -> Expr:
    """`sums` has the product of the `first` and `second` scales."""
    first, second, scale = (cast(each, "float32") for each in (first, second, scale))
    steps = cast(sums, "float32") * (first * second / _before(scale, 1))
    return _rounded(steps, zero, dtype_of(zero), axis=-2)


@converts("QLinearMatMul")
def _qlinear_matmul(node: Node) -> Expr:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = node.inputs
    sums = _integer_matmul(a, b, a_zero, b_zero)
    return _requantized(sums, _before(a_scale, 1), _before(b_scale, 0), scale, zero)


@converts("QLinearConv")
def _qlinear_conv(node: Node) -> Expr:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = node.inputs[:8]
    sums, spatial = _integer_conv(node, x, w, x_zero, w_zero), rank_of(x) - 2
    if (bias := node.optional(8)) is not None:
        sums = op.nn.bias_add(sums, bias)
    return _requantized(sums, _before(x_scale, spatial), _before(w_scale, spatial), scale, zero)
