"""Operators that copy a tensor, and then change the elements which a tensor of indices names."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._loops import Loops, from_loops
from tvmlite.te._tensor import elementwise, keeps_facts
from tvmlite.tir._nodes import Buffer
from tvmlite.topi._axes import checked_axis, replaced, require_same_dtype, summable, widened
from tvmlite.topi._gathering import (
    checked,
    coordinate_count,
    require_elements,
    require_integers,
    require_within,
)

COMBINERS = {"update": None, "add": "add", "mul": "multiply", "min": "minimum", "max": "maximum"}


def _require_shape(updates: Tensor, shape: Sequence[Any]) -> None:
    reason = f"the updates must have shape {tuple(shape)}, not {updates.shape}"
    require(updates.ndim, "==", len(shape), reason)
    for ours, theirs in zip(updates.shape, shape):
        require(ours, "==", theirs, reason)


def _scatter(
    data: Tensor, indices: Tensor, updates: Tensor, reduction: str, target: Callable[..., Sequence[Expr]]
) -> Tensor:
    """`target(indices, i)` is where the update at `i` goes. They are applied in order, by one thread."""
    require_same_dtype(data, updates)
    require_integers(indices)
    if reduction == "mean":
        totals = _scatter(summable(data), indices, summable(updates), "add", target)
        ones = [te.compute(each.shape, lambda *_: te.const(1, "int64"), "ones") for each in (data, updates)]
        counts = _scatter(ones[0], indices, ones[1], "add", target).astype(totals.dtype)
        divide = "divide" if data.dtype in FLOATS else "floor_divide"
        return elementwise(lambda *pair: apply(divide, *pair), totals, counts).astype(data.dtype)
    if reduction not in COMBINERS:
        raise TypeCheckError(f"there is no reduction {reduction!r}; use {', '.join(COMBINERS)} or mean")
    combiner = COMBINERS[reduction]

    def fill(loops: Loops, result: Buffer, source: Buffer, where: Buffer, changes: Buffer) -> None:
        with loops.in_parallel(data.shape[:-1]) as i, loops.over(data.shape[-1], "j") as j:
            loops.set(result[(*i, j)], source[(*i, j)])
        with loops.grid(updates.shape) as i:
            element, change = result[target(where, i)], changes[i].astype(result.dtype)
            loops.set(element, apply(combiner, element, change) if combiner else change)

    dtype = widened(data).dtype if combiner else data.dtype
    return from_loops(data.shape, dtype, [data, indices, updates], fill, "scattered").astype(data.dtype)


@keeps_facts
def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "update"
) -> Tensor:
    """The data, with out[i, indices[i, j]] = updates[i, j] for axis 1, and likewise for any axis and rank.

    Of several updates to an element the last wins, unless `reduction` is "add", "mul", "min", "max" or
    "mean", which combine them and the element. A negative index counts from the end, and one out of range is
    an error.
    """
    axis = checked_axis(axis, data.ndim)
    require_within(indices, data, axis)
    _require_shape(updates, indices.shape)
    size = data.shape[axis]
    return _scatter(data, indices, updates, reduction, lambda at, i: replaced(i, axis, checked(at[i], size)))


@keeps_facts
def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, mode: str = "update") -> Tensor:
    """The data, with out[indices[0, y...], indices[1, y...], ..., x...] = updates[y..., x...].

    `mode` and the indices are as `reduction` and the indices of scatter_elements.
    """
    count, outer = coordinate_count(indices, data.ndim), indices.shape[1:]
    _require_shape(updates, [*outer, *data.shape[count:]])
    require_elements(data.shape[:count], _dims.product(outer))

    def target(at: Buffer, i: Sequence[Expr]) -> list[Expr]:
        y, x = i[: len(outer)], i[len(outer) :]
        return [*(checked(at[(n, *y)], size) for n, size in enumerate(data.shape[:count])), *x]

    return _scatter(data, indices, updates, mode, target)
