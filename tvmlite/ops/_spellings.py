"""Relay's builders that do more than name an op: they convert an argument, or make several calls."""

import functools
from typing import Any

import numpy as np

from tvmlite.arith._dims import is_nonnegative
from tvmlite.arith._dtypes import FLOATS, as_dtype
from tvmlite.ir._expr import Constant, Expr, Tuple, TupleWrapper, const
from tvmlite.ops import _shape, _tensor
from tvmlite.ops._tensor import ELEMENTWISE
from tvmlite.topi._forms import second_form_of
from tvmlite.topi._window import layout_order


def _integer(value: Any) -> Any:
    """An index is not a number of the data's dtype, as other Python numbers beside a tensor are."""
    return Constant(np.int64(value)) if isinstance(value, int | np.integer) else value


@functools.wraps(_shape.full)
def full(fill_value: Any, shape: Any = (), dtype: str = "") -> Expr:
    if dtype and isinstance(fill_value, int | float | np.number):
        # As a constant of 32 bits, the number might lose some on its way to `dtype`.
        saturates = isinstance(fill_value, float | np.floating) and as_dtype(dtype) not in FLOATS
        fill_value = const(fill_value, "float64" if saturates else dtype)
    return _shape.full(fill_value, shape, dtype or "")


@functools.wraps(_shape.trilu)
def trilu(data: Expr, k: Any, upper: bool = True) -> Expr:
    return _shape.trilu(data, _integer(k), upper)


@functools.wraps(_shape.take)
def _take(data: Expr, indices: Any, axis: Any = None, mode: str = "clip", batch_dims: int = 0) -> Expr:
    return _shape.take(data, _integer(indices), axis, mode, batch_dims)


@second_form_of(_take, lambda given: isinstance(given.get("mode"), int))
def take(data: Expr, indices: Any, axis: Any = None, batch_dims: int = 0, mode: str = "clip") -> Expr:
    return _take(data, indices, axis, mode, batch_dims)


def layout_transform(data: Expr, src_layout: str, dst_layout: str) -> Expr:
    """The transpose from one order of the axes' letters to another."""
    return _shape.transpose(data, layout_order(src_layout, dst_layout))


def collapse_sum_like(data: Expr, collapse_type: Expr) -> Expr:
    """The reverse of a broadcast: `data`, summed over axes until it has the shape of another tensor."""
    have, want = data.checked_type.shape, collapse_type.checked_type.shape
    if have == want:
        return data
    gained = _shape.broadcast_to(collapse_type, have).checked_type.ndim - len(want)  # This checks the shapes.
    stretched = [n for n, size in enumerate(want, gained) if size != have[n] and is_nonnegative(1 - size)]
    data = _tensor.sum(data, stretched, keepdims=True) if stretched else data
    data = _tensor.sum(data, list(range(gained))) if gained else data
    return data if data.checked_type.shape == want else _shape.broadcast_to(data, want)


def variance(
    data: Expr,
    axis: Any = None,
    keepdims: bool = False,
    exclude: bool = False,
    unbiased: bool = False,
    with_mean: Expr | None = None,
) -> Expr:
    """Mean squared distance from the mean, or from `with_mean`; `unbiased` divides by one less."""
    if with_mean is None:
        return _tensor.variance(data, axis, keepdims, exclude, unbiased)
    squares = ELEMENTWISE["square"](data - with_mean)
    result = _tensor.mean(squares, axis, keepdims, exclude)
    if not unbiased:
        return result
    count = (_shape.ndarray_size(data, "int64") / _shape.ndarray_size(result, "int64")).astype("float64")
    return result * _tensor.cast_like(count / (count - const(1, "float64")), result)


def mean_variance(
    data: Expr, axis: Any = None, keepdims: bool = False, exclude: bool = False, unbiased: bool = False
) -> TupleWrapper:
    """The mean and the variance over axes."""
    over = axis, keepdims, exclude
    return TupleWrapper(Tuple([_tensor.mean(data, *over), _tensor.variance(data, *over, unbiased)]), 2)


def mean_std(data: Expr, axis: Any = None, keepdims: bool = False, exclude: bool = False) -> TupleWrapper:
    """The mean and the standard deviation over axes."""
    over = axis, keepdims, exclude
    return TupleWrapper(Tuple([_tensor.mean(data, *over), _tensor.std(data, *over)]), 2)


def logsumexp(data: Expr, axis: Any = None, keepdims: bool = False) -> Expr:
    """log(sum(exp(x))) over axes, without its overflow."""
    peak = _tensor.max(data, axis, True)
    peak = _tensor.where(
        ELEMENTWISE["isfinite"](peak), peak, _shape.zeros_like(peak)
    )  # inf - inf would be NaN.
    total = ELEMENTWISE["log"](_tensor.sum(ELEMENTWISE["exp"](data - peak), axis, keepdims))
    return total + _shape.reshape_like(peak, total)
