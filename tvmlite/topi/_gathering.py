"""Operators that read the elements which a tensor of indices names."""

from collections.abc import Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import INTEGERS
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._axes import checked_axis, replaced, require_same_dtype


def require_integers(indices: Tensor | Expr) -> None:
    if indices.dtype not in INTEGERS:
        raise TypeCheckError(f"indices are integers, not {indices.dtype}; cast with astype")


def checked(index: Expr, size: Size) -> Expr:
    """A position on an axis of `size`. A negative index counts from the end; one out of range raises."""
    require_integers(index)
    index = te.min(index, 2**63 - 1) if index.dtype == "uint64" else index
    return apply("checked_index", index.astype("int64"), size)


def require_elements(sizes: Sequence[Size], count: Size) -> None:
    """A kernel reads element 0 in place of one out of range, so there must be one if there are indices."""
    for size in sizes:
        require(_dims.smaller(1, count), "<=", size, "an empty axis cannot be indexed")


def require_within(indices: Tensor, data: Tensor, axis: int) -> None:
    if indices.ndim != data.ndim:
        raise TypeCheckError(f"the indices need {data.ndim} axes like the data, not {indices.ndim}")
    for ours, theirs in zip(replaced(indices.shape, axis), replaced(data.shape, axis)):
        require(ours, "<=", theirs, f"except along axis {axis}, the indices cannot be larger than the data")
    require_elements([data.shape[axis]], _dims.product(indices.shape))


def coordinate_count(indices: Tensor, most: int) -> int:
    """How many axes of the data each tuple of `indices` addresses."""
    count = indices.shape[0] if indices.ndim else None
    if not (isinstance(count, int) and 1 <= count <= most):
        raise TypeCheckError(f"the first axis of the indices holds from 1 to {most} coordinates, not {count}")
    return count


@keeps_facts
def gather_elements(data: Tensor, indices: Tensor, axis: int) -> Tensor:
    """out[i, j] = data[i, indices[i, j]] for axis 1, and likewise for any axis and rank.

    A negative index counts from the end, and one out of range is an error.
    """
    axis = checked_axis(axis, data.ndim)
    require_within(indices, data, axis)
    size = data.shape[axis]
    return te.compute(indices.shape, lambda *i: data[replaced(i, axis, checked(indices[i], size))], "gather")


@keeps_facts
def gather_nd(data: Tensor, indices: Tensor, batch_dims: int = 0, index_rank: int | None = None) -> Tensor:
    """out[y..., x...] = data[indices[0, y...], indices[1, y...], ..., x...].

    The first `batch_dims` axes of the data are paired with the first of `y`. `index_rank`, if given, is the
    size of the indices' first axis. A negative index counts from the end, and one out of range is an error.
    """
    if not (isinstance(batch_dims, int) and 0 <= batch_dims < min(data.ndim, indices.ndim)):
        raise TypeCheckError(f"batch_dims={batch_dims} must leave an axis of the data and of the indices")
    if index_rank in (None, -1):
        index_rank = coordinate_count(indices, data.ndim - batch_dims)
    require(indices.shape[0], "==", index_rank, "index_rank is the size of the indices' first axis")
    stop, outer = batch_dims + index_rank, indices.shape[1:]
    if not batch_dims < stop <= data.ndim:
        raise TypeCheckError(f"index_rank must be from 1 to {data.ndim - batch_dims}, not {index_rank}")
    for ours, theirs in zip(data.shape[:batch_dims], outer):
        require(ours, "==", theirs, "the batch axes of the data and the indices must match")
    require_elements(data.shape[batch_dims:stop], _dims.product(outer))
    coordinates = [
        te.compute(outer, lambda *y, n=n, size=size: checked(indices[(n, *y)], size), "index")
        for n, size in enumerate(data.shape[batch_dims:stop])
    ]

    def element(*i: Any) -> Expr:
        y, x = i[: len(outer)], i[len(outer) :]
        return data[(*y[:batch_dims], *(each[y] for each in coordinates), *x)]

    return te.compute([*outer, *data.shape[stop:]], element, "gather_nd")


@keeps_facts
def one_hot(
    indices: Tensor, on_value: Tensor, off_value: Tensor, depth: Size, axis: int, dtype: str
) -> Tensor:
    """Along a new axis of size `depth`: the scalar `on_value` at each index, and `off_value` elsewhere.

    An index outside 0 to depth - 1 gives only `off_value`.
    """
    if indices.dtype not in INTEGERS or on_value.ndim or off_value.ndim:
        raise TypeCheckError("one_hot takes integer indices, and two scalars")
    require_same_dtype(on_value, off_value)
    require(0, "<=", depth, "the depth cannot be negative")
    axis = checked_axis(axis, indices.ndim + 1)

    def element(*i: Any) -> Expr:
        is_hot = apply("equal", indices[replaced(i, axis)].astype("int64"), i[axis])
        return te.select(is_hot, on_value[()], off_value[()]).astype(dtype)

    return te.compute([*indices.shape[:axis], depth, *indices.shape[axis:]], element, "one_hot")
