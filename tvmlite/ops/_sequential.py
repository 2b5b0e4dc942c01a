"""Ops that go along an axis in order: running totals, the top k, and recurrent cells."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith._dims import Size
from tvmlite.errors import TypeCheckError
from tvmlite.ir._expr import Expr
from tvmlite.ir._types import TensorType, TupleType
from tvmlite.ops._define import Builder, define
from tvmlite.te import placeholder
from tvmlite.te._evaluate import evaluate
from tvmlite.topi import _recurrent, _scans, _sorting


def _scan(compute: Callable[..., Any], combine: np.ufunc) -> Builder:
    def reference(
        data: np.ndarray, axis: int | None, exclusive: bool | None, result: TensorType
    ) -> np.ndarray:
        given = placeholder(data.shape, data.dtype.name)
        (terms,) = evaluate([given.astype(result.dtype)], {given: data}, {})  # NumPy's casts do not saturate.
        terms = np.moveaxis(terms.reshape(result.concrete_shape), axis or 0, 0)
        wide = _scans.total_dtype(result.dtype)
        start = np.full((1, *terms.shape[1:]), combine.identity, wide)
        totals = combine.accumulate(np.concatenate([start, terms.astype(wide)]), dtype=wide)
        return np.moveaxis(totals[:-1] if exclusive else totals[1:], 0, axis or 0)

    return define(compute.__name__, compute, reference=reference, support_level=3)


def _top(data: np.ndarray, axis: int, is_ascend: bool, result: TupleType) -> list[np.ndarray]:
    if is_ascend:
        order = np.argsort(data, axis, kind="stable")
    else:
        order = data.shape[axis] - 1 - np.flip(np.argsort(np.flip(data, axis), axis, kind="stable"), axis)
    order = order.take(np.arange(result.fields[0].shape[axis]), axis)  # type: ignore[attr-defined]
    return [np.take_along_axis(data, order, axis), order]


cumsum, cumprod = _scan(_scans.cumsum, np.add), _scan(_scans.cumprod, np.multiply)
recurrence = define("recurrence", _recurrent.recurrence, num_inputs=5)
_topk = define("topk", _sorting.topk, reference=_top, num_outputs=2, support_level=6)


def topk(
    data: Expr,
    k: Size | Expr = 1,
    axis: int = -1,
    ret_type: str = "both",
    is_ascend: bool = False,
    dtype: str = "int32",
) -> Any:
    """The k greatest elements along an axis, in order. `ret_type` is "values", "indices" or "both"."""
    if ret_type not in ("both", "values", "indices"):
        raise TypeCheckError(f"topk has no ret_type {ret_type!r}; use 'both', 'values' or 'indices'")
    both = _topk(data, k, axis, is_ascend, dtype)
    return both if ret_type == "both" else both[int(ret_type == "indices")]
