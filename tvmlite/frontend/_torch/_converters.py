"""The table of converters for the ATen ops that torch's decompositions leave, and what they share.

A converter takes `out`, the type that torch gave the op's (first) result, and then ATen's own arguments. So
it need not work out a shape or a promotion, and what it returns is cast to that type. An op with several
results returns a list, which may stop short.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._dtypes import computed_in
from tvmlite.frontend._torch._sizes import as_scalar
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ir._types import TensorType
from tvmlite.ops._composite import cast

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


def converts(names: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(names.split(), converter))
        return converter

    return register


def shape_of(x: Expr) -> Any:
    return x.checked_type.shape


def as_tensor(value: Any, dtype: str) -> Any:
    """A tensor, a size or a Python number, as a tensor of this dtype. None stays None."""
    if isinstance(value, bool | int | float):
        with np.errstate(all="ignore"):
            return Constant(np.array(value).astype(dtype))
    return None if value is None else cast(as_scalar(value) if isinstance(value, Dim) else value, dtype)


def widened(out: TensorType, *values: Any) -> list[Any]:
    """The values in the dtype in which `out` is computed. torch adds and multiplies truths too."""
    return [as_tensor(value, "int32" if out.dtype == "bool" else computed_in(out.dtype)) for value in values]


def reshaped(x: Expr, shape: Sequence[Size]) -> Expr:
    return x if shape_of(x) == tuple(shape) else op.reshape(x, shape, allowzero=True)


def is_exactly(value: Any, number: int) -> bool:
    return not isinstance(value, Expr) and value == number


def scaled(x: Any, factor: Any) -> Expr:
    return x if is_exactly(factor, 1) else x * as_tensor(factor, x.checked_type.dtype)


def axes_of(x: Expr, axes: Any) -> list[int]:
    """To torch, no axes means all of them, and a scalar has an axis 0."""
    rank, listed = len(shape_of(x)), [axes] if isinstance(axes, int) else axes
    return [axis % rank for axis in listed] if listed and rank else list(range(rank))


def moments(x: Expr, axes: list[int]) -> tuple[Expr, Expr]:
    mean = op.mean(x, axes, keepdims=True)
    return mean, op.mean((x - mean) * (x - mean), axes, keepdims=True)
