"""Integers that stand for real numbers: real = (integer - zero point) * scale."""

from collections.abc import Callable
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dtypes import FLOATS, INTEGERS, TABLE, as_dtype
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.runtime._machine import PANEL
from tvmlite.te import Tensor
from tvmlite.tir._panels import nibble_shift
from tvmlite.topi._axes import checked_axis, replaced, require_floats, widened


def _reader(values: Tensor, data: Tensor, axis: int, block_size: int) -> Callable[..., Expr]:
    """The scale or zero point for an element of `data`."""
    if not isinstance(block_size, int) or block_size < 0:
        raise TypeCheckError(f"block_size is a number of elements, or 0 for no blocks, not {block_size!r}")
    if values.shape in ((), (1,)):
        return lambda *i: values[(0,) * values.ndim]
    axis = checked_axis(axis, data.ndim)
    shape = (data.shape[axis],)
    if block_size:
        shape = replaced(data.shape, axis, _dims.ceildiv(data.shape[axis], block_size))  # type: ignore[assignment]
    wanted = f"a scale or zero point is one number, or has the shape {shape}"
    for have, want in zip((values.ndim, *values.shape), (len(shape), *shape)):
        require(have, "==", want, wanted)
    return lambda *i: values[replaced(i, axis, i[axis] // block_size) if block_size else i[axis]]


def _require_integers(dtype: str, what: str) -> None:
    if dtype not in INTEGERS or TABLE[dtype].bits > 32 or dtype == "uint32":
        raise TypeCheckError(f"{what} must be of 8-bit or 16-bit integers, or int32, not {dtype}")


def quantize(
    data: Tensor,
    output_scale: Tensor,
    output_zero_point: Tensor,
    axis: int = -1,
    out_dtype: str = "int8",
    block_size: int = 0,
    ties_to_even: bool = False,
) -> Tensor:
    """round(data / scale) + zero point, saturated. Those are as in qnn.dequantize, and NaN counts as 0."""
    require_floats(data)
    require_floats(output_scale)
    _require_integers(dtype := as_dtype(out_dtype), "the result")
    _require_integers(output_zero_point.dtype, "the zero point")
    scale, zero = (_reader(x, data, axis, block_size) for x in (output_scale, output_zero_point))
    values, exact = widened(data), "float64" if dtype == "int32" else "float32"

    def element(*i: Any) -> Expr:
        steps = apply("rint" if ties_to_even else "round", values[i] / scale(*i).astype(values.dtype))
        return (te.select(steps == steps, steps, 0).astype(exact) + zero(*i).astype(exact)).astype(dtype)

    return te.compute(data.shape, element, "quantize")


def dequantize(
    data: Tensor,
    input_scale: Tensor,
    input_zero_point: Tensor,
    axis: int = -1,
    out_dtype: str = "float32",
    block_size: int = 0,
) -> Tensor:
    """(data - zero point) * scale, in float32.

    Each of those is one number, or a vector along `axis`. With `block_size`, it has the shape of `data` but
    for one element for each block along `axis`.
    """
    _require_integers(data.dtype, "the data")
    _require_integers(input_zero_point.dtype, "the zero point")
    require_floats(input_scale)
    if (dtype := as_dtype(out_dtype)) not in FLOATS:
        raise TypeCheckError(f"out_dtype must be a float, not {dtype}")
    scale, zero = (_reader(x, data, axis, block_size) for x in (input_scale, input_zero_point))

    def element(*i: Any) -> Expr:
        steps = data[i].astype("int32") - zero(*i).astype("int32")
        return (steps.astype("float32") * scale(*i).astype("float32")).astype(dtype)

    return te.compute(data.shape, element, "dequantize")


def dequantize_panels(
    data: Tensor, scale: Tensor, zero_point: Tensor, axis: int, size: int, group: int = 0
) -> Tensor:
    """As unpack_panels, for int8 panels, or 4-bit ones in a uint64 a step. PackWeights inserts it.

    The float32 scales and int8 zero points are panels too, with one step, or one for each `group` of steps.
    """
    if data.dtype not in ("int8", "uint64") or (scale.dtype, zero_point.dtype) != ("float32", "int8"):
        raise TypeCheckError("expected int8 or uint64 panels, float32 scales and int8 zero points")
    is_int8, count = data.dtype == "int8", _dims.ceildiv(size, PANEL)
    rest = data.shape[1 : -1 if is_int8 else None]
    if not rest or data.shape != (count, *rest, *[PANEL] * is_int8):
        raise TypeCheckError(f"expected panels of shape ({count}, ...{f', {PANEL}' * is_int8})")
    groups = (count, _dims.ceildiv(rest[0], group) if group > 0 else 1, PANEL)
    if scale.shape != groups or zero_point.shape != groups:
        raise TypeCheckError(f"expected scales and zero points of shape {groups}")
    axis = checked_axis(axis, len(rest) + 1)

    def element(*i: Any) -> Expr:
        column, terms = i[axis], replaced(i, axis)
        step, lane = (column // PANEL, *terms), column % PANEL
        integer = data[(*step, lane)] if is_int8 else (data[step] >> nibble_shift(column)) & 15
        at = column // PANEL, terms[0] // group if group > 0 else 0, lane
        return (integer.astype("float32") - zero_point[at].astype("float32")) * scale[at]

    return te.compute((*rest[:axis], size, *rest[axis:]), element, "weight")
