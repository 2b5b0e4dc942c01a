"""The scalar functions, under TVM's names. `tir`, `te` and TVMScript all have these."""

import functools
from typing import Any

from tvmlite.arith._dtypes import FLOATS, as_dtype, float_info, limits
from tvmlite.arith._expr import Expr, apply, as_expr, const, if_then_else, reduce
from tvmlite.arith._functions import SCALAR_NAMES
from tvmlite.mathlib import _intrinsics  # noqa: F401 (it adds to SCALAR_NAMES)

__all__ = ["all", "any", "const", "if_then_else", "max", "max_value", "min", "min_value", "sum"]
__all__ += SCALAR_NAMES
globals().update(SCALAR_NAMES)


def _folded(operation: str, *operands: Any) -> Expr:
    return functools.reduce(functools.partial(apply, operation), operands)


def all(*conditions: Any) -> Expr:
    """Whether every condition holds. Python's `and` cannot be used on expressions."""
    return _folded("logical_and", *map(as_expr, conditions))


def any(*conditions: Any) -> Expr:
    """Whether at least one condition holds. Python's `or` cannot be used on expressions."""
    return _folded("logical_or", *map(as_expr, conditions))


def sum(expr: Any, axis: Any) -> Expr:
    """The sum of `expr` over an axis from `te.reduce_axis`, or over a list of them."""
    return reduce("add", expr, axis)


def max(expr: Any, *others: Any, axis: Any = None) -> Expr:
    """The greatest of several values, or of one over `axis`. NaN wins."""
    return _folded("maximum", expr, *others) if axis is None else reduce("maximum", expr, axis)


def min(expr: Any, *others: Any, axis: Any = None) -> Expr:
    """The least of several values, or of one over `axis`. NaN wins."""
    return _folded("minimum", expr, *others) if axis is None else reduce("minimum", expr, axis)


def min_value(dtype: str) -> Expr:
    """The least finite value of a dtype."""
    dtype = as_dtype(dtype)
    return const(float_info(dtype).min if dtype in FLOATS else limits(dtype)[0], dtype)


def max_value(dtype: str) -> Expr:
    """The greatest finite value of a dtype."""
    dtype = as_dtype(dtype)
    return const(float_info(dtype).max if dtype in FLOATS else limits(dtype)[1], dtype)
