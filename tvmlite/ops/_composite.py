"""NumPy's forms of a few ops, as several calls. ONNX and Relax both need them."""

from collections.abc import Sequence

from tvmlite.arith._dims import Size, ceildiv
from tvmlite.ir._expr import Expr
from tvmlite.ops import _nn as nn
from tvmlite.ops._shape import expand_dims, squeeze
from tvmlite.topi._axes import checked_axes
from tvmlite.topi._indexing import check_sections


def cast(data: Expr, dtype: str | None) -> Expr:
    """`data` itself, if it has this dtype or none is given."""
    return data if dtype is None or dtype == data.checked_type.dtype else data.astype(dtype)


def unsqueeze(data: Expr, axes: Sequence[int]) -> Expr:
    """Insert axes of size 1, at these positions of the result."""
    for axis in sorted(checked_axes(axes, data.checked_type.ndim + len(axes))):
        data = expand_dims(data, axis)
    return data


def split_points(size: Size, count: int) -> list[Size]:
    """Where to cut an axis into `count` parts, of which the last may be shorter."""
    check_sections(count)
    length = ceildiv(size, count)
    return [length * number for number in range(1, count)]


def matmul(a: Expr, b: Expr, out_dtype: str = "") -> Expr:
    """The matrix product, in which a vector is a row on the left and a column on the right."""
    added = [axis for axis, operand in ((-2, a), (-1, b)) if operand.checked_type.ndim == 1]
    a, b = (expand_dims(x, axis) if axis in added else x for axis, x in ((-2, a), (-1, b)))
    product = nn.matmul(a, b, out_dtype=out_dtype)
    return squeeze(product, added) if added else product
