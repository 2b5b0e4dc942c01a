"""Operators that reshape, transpose and repeat."""

from collections.abc import Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Shape, Size
from tvmlite.arith._expr import Expr, ravel, unravel
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.ir._types import MAX_RANK, as_shape
from tvmlite.runtime._machine import PANEL
from tvmlite.te import Tensor
from tvmlite.te._tensor import VIEW, broadcast_indices, keeps_facts
from tvmlite.topi._axes import checked_axes, checked_axis, replaced


@keeps_facts
def view(data: Tensor, shape: Sequence[Size]) -> Tensor:
    shape = as_shape(shape)
    require(_dims.product(data.shape), "==", _dims.product(shape), f"cannot reshape {data.shape} to {shape}")
    return te.compute(
        shape, lambda *i: data[unravel(ravel([x.size for x in i], shape), data.shape)], "view", VIEW
    )


def reshape(data: Tensor, newshape: Any, allowzero: bool = False) -> Tensor:
    """The same elements in another shape.

    In `newshape`, -1 is whatever is left, 0 copies a size (unless `allowzero`), -2 copies all the rest,
    -3 merges two axes, and -4 splits one into the next two values.
    """
    codes = iter([newshape] if _dims.is_size(newshape) else newshape)
    shape: list[Any] = []
    used = 0

    def take() -> Size:
        if used >= data.ndim:
            raise TypeCheckError(f"newshape {newshape} refers to more axes than {data.shape} has")
        return data.shape[used]

    for code in codes:
        if code == -2:
            shape, used = [*shape, *data.shape[used:]], data.ndim - 1
        elif code == -3:
            first, used = take(), used + 1
            shape.append(first * take())
        elif code == -4:
            shape += _fill_in([next(codes, None), next(codes, None)], take())
        else:
            shape.append(take() if code == 0 and not allowzero else code)
        used += 1
    return view(data, _fill_in(shape, _dims.product(data.shape)))


def _fill_in(shape: Sequence[Any], total: Size) -> Shape:
    known = as_shape([size for size in shape if size != -1])
    if len(shape) - len(known) > 1 or (len(known) < len(shape) and 0 in known):
        raise TypeCheckError(f"the -1 in {tuple(shape)} is ambiguous; give the size")
    return as_shape([_dims.floordiv(total, _dims.product(known)) if size == -1 else size for size in shape])


def reshape_like(data: Tensor, shape_like: Tensor) -> Tensor:
    """The same elements in the shape of another tensor."""
    return view(data, shape_like.shape)


@keeps_facts
def squeeze(data: Tensor, axis: Any = None) -> Tensor:
    """Remove these axes of size 1; by default, all that are known to have size 1."""
    axes = (
        [n for n, size in enumerate(data.shape) if size == 1]
        if axis is None
        else checked_axes(axis, data.ndim)
    )
    for each in axes:
        require(data.shape[each], "==", 1, f"axis {each} cannot be squeezed")
    return view(data, [size for each, size in enumerate(data.shape) if each not in axes])


def expand_dims(data: Tensor, axis: int, num_newaxis: int = 1) -> Tensor:
    """Insert axes of size 1."""
    axis = checked_axis(axis, data.ndim + 1)
    require(0, "<=", num_newaxis, "num_newaxis cannot be negative")
    require(num_newaxis, "<=", MAX_RANK, f"a tensor has at most {MAX_RANK} axes")
    return view(data, [*data.shape[:axis], *[1] * num_newaxis, *data.shape[axis:]])


def transpose(data: Tensor, axes: Any = None) -> Tensor:
    """Permute the axes; by default, reverse them."""
    order = list(range(data.ndim))[::-1] if axes is None else checked_axes(axes, data.ndim)
    if len(order) != data.ndim:
        raise TypeCheckError(f"axes {axes} must list each of the {data.ndim} axes once")
    shape = [data.shape[axis] for axis in order]
    return te.compute(shape, lambda *i: data[[i[order.index(n)] for n in range(data.ndim)]], "transpose")


@keeps_facts
def broadcast_to(data: Tensor, shape: Any) -> Tensor:
    """Repeat along new leading axes, and along axes of size 1."""
    shape = as_shape(shape)
    reason = f"cannot broadcast {data.shape} to {shape}"
    require(data.ndim, "<=", len(shape), reason)
    for have, want in zip(data.shape[::-1], shape[::-1]):
        if have != 1:
            require(have, "==", want, reason)
    return te.compute(shape, lambda *i: data[broadcast_indices(data.shape, i)], "broadcast")


def broadcast_to_like(data: Tensor, broadcast_type: Tensor) -> Tensor:
    """Broadcast to the shape of another tensor."""
    return broadcast_to(data, broadcast_type.shape)


def tile(data: Tensor, reps: Any) -> Tensor:
    """The whole tensor, `reps` times along each of its last axes."""
    reps = as_shape(reps)
    rank = max(data.ndim, len(reps))
    sizes, reps = (1,) * (rank - data.ndim) + data.shape, (1,) * (rank - len(reps)) + reps

    def element(*i: Any) -> Expr:
        return data[
            [x if count == 1 else x % size for x, size, count in zip(i, sizes, reps)][rank - data.ndim :]
        ]

    return te.compute([size * count for size, count in zip(sizes, reps)], element, "tile")


def repeat(data: Tensor, repeats: int, axis: int) -> Tensor:
    """Each element, `repeats` times along an axis."""
    axis, (count,) = checked_axis(axis, data.ndim), as_shape([repeats])
    shape = replaced(data.shape, axis, data.shape[axis] * count)
    return te.compute(shape, lambda *i: data[replaced(i, axis, i[axis] // count)], "repeat")


def unpack_panels(data: Tensor, axis: int, size: int, dtype: str = "") -> Tensor:
    """A weight stored as panels of 16 along `axis`, as it was, in `dtype`. PackWeights inserts it."""
    if data.ndim < 2 or data.shape[-1] != PANEL or data.shape[0] != _dims.ceildiv(size, PANEL):
        raise TypeCheckError(f"expected panels of shape ({_dims.ceildiv(size, PANEL)}, ..., {PANEL})")
    rest, axis = data.shape[1:-1], checked_axis(axis, data.ndim - 1)
    shape = (*rest[:axis], size, *rest[axis:])

    def element(*i: Any) -> Any:
        return data[(i[axis] // PANEL, *replaced(i, axis), i[axis] % PANEL)].astype(dtype or data.dtype)

    return te.compute(shape, element, "weight")
