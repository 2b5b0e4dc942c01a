"""Operators that join, cut, pad and select."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Shape, Size
from tvmlite.arith._dtypes import INTEGERS
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.arith._size_logic import absolute, choose, is_less
from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.te import Tensor
from tvmlite.te._tensor import elementwise, keeps_facts
from tvmlite.topi._axes import checked_axes, checked_axis, replaced, require_same_dtype
from tvmlite.topi._shape import expand_dims, view

_BEYOND_ANY_SIZE = 2**31 - 1  # Exporters write "to the end" as the largest int32 or int64.
_MOST_SECTIONS = 10_000


def pick(position: Expr, starts: Sequence[Size], choice: Any, first: int = 0) -> Expr:
    """`choice(n)` for the last n with `starts[n] <= position`, found by bisection."""
    if len(starts) == 1:
        return choice(first)
    half = len(starts) // 2
    sides = pick(position, starts[:half], choice, first), pick(position, starts[half:], choice, first + half)
    return te.if_then_else(position < starts[half], *sides)


@keeps_facts
def concatenate(data: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join a tuple of tensors along an axis."""
    if not data:
        raise TypeCheckError("there is nothing to join; give at least one tensor")
    require_same_dtype(*data)
    first, axis = data[0], checked_axis(axis, data[0].ndim)
    for other in data[1:]:
        if other.ndim == first.ndim and replaced(other.shape, axis) == replaced(first.shape, axis):
            continue
        reason = f"shapes {first.shape} and {other.shape} must match except along axis {axis}"
        require(first.ndim, "==", other.ndim, reason)
        for a, b in zip(replaced(first.shape, axis), replaced(other.shape, axis)):
            require(a, "==", b, reason)
    *starts, total = itertools.accumulate((tensor.shape[axis] for tensor in data), initial=0)

    def element(*i: Any) -> Expr:
        return pick(i[axis], starts, lambda n: data[n][replaced(i, axis, i[axis] - starts[n])])

    return te.compute(replaced(first.shape, axis, total), element, "concatenate")


def stack(data: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join a tuple of tensors along a new axis."""
    return concatenate([expand_dims(tensor, axis) for tensor in data], axis)


def slice_position(bound: Size, size: Size) -> Size:
    """Where a bound lies, before any clamping: a negative one counts from the end."""
    if isinstance(bound, int) and isinstance(size, Dim) and abs(bound) >= _BEYOND_ANY_SIZE:
        return size if bound > 0 else -1
    return bound + size * is_less(bound, 0)


def _overlap(start: Size, stop: Size, size: Size) -> Size:
    """How many of the positions from `start` up to `stop` lie on an axis."""
    length = functools.reduce(_dims.smaller, dict.fromkeys([stop - start, stop, size - start, size]))
    return size if length == size else _dims.larger(0, length)


def _slice_range(size: Size, start: Size | None, stop: Size | None, step: Size) -> tuple[Size, Size, Size]:
    """Python's rule, for every value of the sizes. `start` and `stop` are positions, or None for an end."""

    def forwards() -> tuple[Size, Size]:
        first = 0 if start is None else start
        return _dims.larger(0, first), _overlap(first, size if stop is None else stop, size)

    def backwards() -> tuple[Size, Size]:
        first = size - 1 if start is None else start
        return _dims.smaller(size - 1, first), _overlap(0 if stop is None else stop + 1, first + 1, size)

    require(1, "<=", absolute(step), "the stride of a slice cannot be 0")
    if isinstance(is_back := is_less(step, 0), int):
        first, span = backwards() if is_back else forwards()
    else:
        first, span = (choose(is_back, *pair) for pair in zip(backwards(), forwards()))
    return first, _dims.ceildiv(span, absolute(step)), step


def _slice_ranges(
    shape: Shape, begin: Any, end: Any, strides: Any, axes: Any, slice_mode: str
) -> list[tuple[Size, Size, Size]]:
    """The first index, the count and the step along each axis."""
    axes = list(range(max(len(begin), len(end)))) if axes is None else axes
    strides = (1,) * len(axes) if strides is None or slice_mode == "size" else strides
    if (
        slice_mode not in ("end", "size")
        or max(len(begin), len(end), len(strides)) > len(axes)
        or 0 in strides
    ):
        raise TypeCheckError(
            "give a begin, an end and a stride other than 0 for each axis, in mode 'end' or 'size'"
        )
    ranges: list[tuple[Size, Size, Size]] = [(0, size, 1) for size in shape]
    for axis, start, stop, step in itertools.zip_longest(checked_axes(axes, len(shape)), begin, end, strides):
        size = shape[axis]
        start = None if start is None else slice_position(start, size)
        if slice_mode == "end" or stop is None:
            stop = None if stop is None else slice_position(stop, size)
        else:
            stop = choose(is_less(stop, 0), size, _dims.larger(0, start or 0) + stop)
        ranges[axis] = _slice_range(size, start, stop, step or 1)
    return ranges


@keeps_facts
def strided_slice(
    data: Tensor, begin: Any, end: Any, strides: Any = None, axes: Any = None, slice_mode: str = "end"
) -> Tensor:
    """data[begin:end:stride] along each of `axes`. In mode "size", `end` holds lengths; -1 is the rest."""
    ranges = _slice_ranges(data.shape, begin, end, strides, axes, slice_mode)
    shape = [count for _, count, _ in ranges]
    return te.compute(shape, lambda *i: data[[x * step + at for x, (at, _, step) in zip(i, ranges)]], "slice")


def check_sections(count: int) -> None:
    if count > _MOST_SECTIONS:
        raise UnsupportedError(f"a split makes at most {_MOST_SECTIONS:,} sections; reshape the axis instead")


def split_points(size: Size, indices_or_sections: Any) -> list[Size]:
    if not isinstance(indices_or_sections, int):
        points = [0, *indices_or_sections, size]
        for point, following in itertools.pairwise(points):
            require(
                point,
                "<=",
                following,
                f"split points {tuple(indices_or_sections)} must rise from 0 to {size}",
            )
        return points
    require(1, "<=", indices_or_sections, "there must be at least one section")
    check_sections(indices_or_sections)
    length = size // indices_or_sections
    require(
        length * indices_or_sections, "==", size, f"{indices_or_sections} sections must divide {size} evenly"
    )
    return [length * number for number in range(indices_or_sections + 1)]


@keeps_facts
def split(data: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Cut along an axis, at these indices or into this many equal parts."""
    axis = checked_axis(axis, data.ndim)

    def part(start: Size, stop: Size) -> Tensor:
        shape = replaced(data.shape, axis, stop - start)
        return te.compute(shape, lambda *i: data[replaced(i, axis, i[axis] + start)], "part")

    return [part(*ends) for ends in itertools.pairwise(split_points(data.shape[axis], indices_or_sections))]


@keeps_facts
def take(data: Tensor, indices: Tensor, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Select along an axis (by default, from the flattened data) by a tensor of indices.

    An index out of range is clamped in mode "clip", and wrapped in mode "wrap". In mode "raise" (or Relay's
    "fast") a negative one counts from the end, and any other is an error.
    """
    if indices.dtype not in INTEGERS or mode not in ("clip", "wrap", "raise", "fast"):
        raise TypeCheckError("take needs integer indices, and a mode of 'clip', 'wrap' or 'raise'")
    data = view(data, [_dims.product(data.shape)]) if axis is None else data
    position = checked_axis(axis or 0, data.ndim)
    size = data.shape[position]
    require(_dims.smaller(1, _dims.product(indices.shape)), "<=", size, "cannot take from an empty axis")

    def in_range(index: Expr) -> Expr:
        if index.dtype == "uint64":
            index = index % size if mode == "wrap" else te.min(index, 2**63 - 1)
        index = index.astype("int64")
        if mode == "clip":
            return te.min(te.max(index, 0), size - 1)
        return apply("floor_mod" if mode == "wrap" else "checked_index", index, size)

    safe, stop = elementwise(in_range, indices, name="index"), position + indices.ndim
    shape = replaced(data.shape, position, *indices.shape)
    return te.compute(shape, lambda *i: data[(*i[:position], safe[i[position:stop]], *i[stop:])], "take")


def trilu(data: Tensor, k: Tensor, upper: bool = True) -> Tensor:
    """Zero all but the upper or lower triangle of the last two axes, from diagonal `k` (a scalar)."""
    if data.ndim < 2 or k.ndim or k.dtype not in INTEGERS:
        raise TypeCheckError("trilu takes a tensor of at least two axes, and a scalar integer")

    def element(*i: Any) -> Expr:
        diagonal, first = i[-1] - i[-2], k[()].astype("int64")
        return te.select(diagonal >= first if upper else diagonal <= first, data[i], 0)

    return te.compute(data.shape, element, "trilu")


@keeps_facts
def pad(data: Tensor, pad_width: Any, pad_value: Any = 0, pad_mode: str = "constant") -> Tensor:
    """Add (before, after) elements to each axis: `pad_value`, or by mode "edge", "reflect" or "wrap".

    A negative width removes elements.
    """
    if len(pad_width) != data.ndim or any(
        not isinstance(pair, Sequence) or len(pair) != 2 for pair in pad_width
    ):
        raise TypeCheckError(f"pad_width needs a (before, after) pair for each of the {data.ndim} axes")
    if pad_mode not in ("constant", "edge", "reflect", "wrap"):
        raise TypeCheckError(
            f"there is no pad_mode {pad_mode!r}; use 'constant', 'edge', 'reflect' or 'wrap'"
        )
    shape = [size + before + after for size, (before, after) in zip(data.shape, pad_width)]
    for size, padded, widths in zip(data.shape, shape, pad_width):
        require(0, "<=", padded, "padding removes more than there is")
        if pad_mode != "constant" and tuple(widths) != (0, 0):
            require(1, "<=", size, f"mode {pad_mode!r} needs an element to copy")

    def source(index: Expr, size: Size, widths: Sequence[Size]) -> Expr:
        index = index - widths[0]
        if pad_mode == "constant" or tuple(widths) == (0, 0):
            return index
        if pad_mode == "reflect":
            period = _dims.larger(1, 2 * size - 2)
            return te.min(index % period, period - index % period)
        return index % size if pad_mode == "wrap" else te.min(te.max(index, 0), size - 1)

    def element(*i: Any) -> Expr:
        at = list(map(source, i, data.shape, pad_width))
        inside = [x >= 0 for x, (before, _) in zip(at, pad_width) if not _dims.is_nonnegative(-before)]
        inside += [
            x < n for x, n, (_, after) in zip(at, data.shape, pad_width) if not _dims.is_nonnegative(-after)
        ]
        if pad_mode != "constant" or not inside:
            return data[at]
        return te.if_then_else(te.all(*inside), data[at], pad_value)

    return te.compute(shape, element, "padded")
