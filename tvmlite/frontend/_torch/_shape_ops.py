"""Converters for ops that make tensors, move elements about or index them."""

import functools
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import FLOATS
from tvmlite.errors import UnsupportedError
from tvmlite.frontend._torch._converters import (
    CONVERTERS,
    as_tensor,
    axes_of,
    converts,
    is_exactly,
    reshaped,
    scaled,
    shape_of,
)
from tvmlite.ir._expr import Expr
from tvmlite.ir._types import TensorType
from tvmlite.ops._composite import cast
from tvmlite.topi._indexing import slice_position


@converts("_to_copy alias clone convert_element_type detach lift_fresh_copy")
def _same(out: TensorType, x: Expr, *_: Any, **__: Any) -> Expr:
    return x


@converts("_unsafe_view squeeze unsqueeze view.default")
def _view(out: TensorType, x: Expr, *_: Any) -> Expr:
    return reshaped(x, out.shape)


@converts("view.dtype")
def _reinterpret(out: TensorType, x: Expr, _: Any) -> Expr:
    return op.reinterpret(x, out.dtype)


@converts("expand scalar_tensor")
def filled(out: TensorType, value: Any, *_: Any, **__: Any) -> Expr:
    value = as_tensor(value, out.dtype)
    return value if shape_of(value) == out.shape else op.broadcast_to(value, out.shape)


@converts("copy fill full full_like")
def _fill(out: TensorType, _: Any, value: Any, *__: Any, **___: Any) -> Expr:
    return filled(out, value)


@converts("empty empty_permuted empty_strided")
def _empty(out: TensorType, *_: Any, **__: Any) -> Expr:
    return filled(out, 0)


@converts("arange.start_step")
def _arange(out: TensorType, start: Any, _: Any, step: Any = 1, **__: Any) -> Expr:
    dtype = "float64" if out.dtype in FLOATS else "int64"
    numbers = scaled(op.arange(0, out.shape[0], 1, dtype), step)
    return numbers if is_exactly(start, 0) else numbers + as_tensor(start, dtype)


@converts("permute")
def _permute(out: TensorType, x: Expr, axes: list[int]) -> Expr:
    return op.transpose(x, axes) if axes else x


@converts("slice.Tensor")
def _slice(out: TensorType, x: Expr, axis: int = 0, start: Any = None, _: Any = None, step: Any = 1) -> Expr:
    if shape_of(x) == out.shape:
        return x
    first = _dims.larger(0, slice_position(start or 0, shape_of(x)[axis]))
    return op.strided_slice(x, [first], [first + out.shape[axis] * step], [step], [axis])


@converts("select.int")
def _select(out: TensorType, x: Expr, axis: int, index: Size) -> Expr:
    position = slice_position(index, shape_of(x)[axis])
    return reshaped(op.strided_slice(x, [position], [position + 1], [1], [axis]), out.shape)


@converts("slice_scatter")
def _slice_scatter(
    out: TensorType, x: Expr, part: Expr, axis: int = 0, start: Any = None, _: Any = None, step: Any = 1
) -> Expr:
    part, size, count = cast(part, out.dtype), out.shape[axis], shape_of(part)[axis]
    if count in (0, size):
        return part if count == size else x
    offset = op.arange(0, size, 1, "int64") - as_tensor(
        _dims.larger(0, slice_position(start or 0, size)), "int64"
    )
    index = op.floor_divide(offset, as_tensor(step, "int64"))
    is_inside = op.logical_and(index >= 0, index < as_tensor(count, "int64"))
    is_inside = op.logical_and(is_inside, op.equal(scaled(index, step), offset))
    is_inside = op.expand_dims(is_inside, 1, out.ndim - 1 - axis % out.ndim)
    return op.where(is_inside, op.take(part, index, axis, mode="clip"), x)


@converts("as_strided")
def _as_strided(out: TensorType, storage: Expr, strides: list[Size], offset: Size) -> Expr:
    """Unlike the others, it is given its operand as that lies in memory."""
    is_plain = all(
        n == 1 or strides[axis] == _dims.product(out.shape[axis + 1 :]) for axis, n in enumerate(out.shape)
    )
    if is_plain and offset == 0 and shape_of(storage) == (_dims.product(out.shape),):
        return reshaped(storage, out.shape)
    index = as_tensor(offset, "int64")
    for size, stride in zip(out.shape, strides):
        index = op.expand_dims(index, -1) + scaled(op.arange(0, size, 1, "int64"), stride)
    return _index_select(out, storage, 0, index)


@converts("split_with_sizes")
def _split(out: TensorType, x: Expr, lengths: list[Size], axis: int = 0) -> list[Expr]:
    starts = [sum(lengths[:number]) for number in range(len(lengths))]
    return [op.strided_slice(x, [start], [start + n], [1], [axis]) for start, n in zip(starts, lengths)]


@converts("cat")
def _concatenate(out: TensorType, tensors: list[Expr], axis: int = 0) -> Expr:
    parts = [cast(x, out.dtype) for x in tensors if shape_of(x) != (0,)]  # torch lets those join any shape.
    return op.concatenate(parts, axis) if parts else filled(out, 0)


@converts("repeat")
def _repeat(out: TensorType, x: Expr, counts: list[Size]) -> Expr:
    return op.tile(x, counts)


@converts("flip")
def _flip(out: TensorType, x: Expr, axes: list[int]) -> Expr:
    return functools.reduce(op.reverse, axes_of(x, axes) if axes else [], x)


@converts("constant_pad_nd")
def _pad(out: TensorType, x: Expr, pads: list[Size], value: Any = 0) -> Expr:
    widths = list(zip(pads[::2], pads[1::2]))[::-1]
    return op.nn.pad(
        x, [(0, 0)] * (out.ndim - len(widths)) + widths, as_tensor(value, out.dtype).value.item()
    )


def _from_the_start(index: Expr, size: Size) -> Expr:
    """Most of torch's ops refuse a negative index. Ours count from the end, so it is moved out of range."""
    index = cast(index, "int64")
    return op.where(index < 0, index - as_tensor(size, "int64"), index)


@converts("index_select")
def _index_select(out: TensorType, x: Expr, axis: int, index: Expr) -> Expr:
    x = reshaped(x, shape_of(x) or [1])
    return reshaped(op.take(x, _from_the_start(index, shape_of(x)[axis]), axis, mode="raise"), out.shape)


@converts("embedding")
def _embedding(out: TensorType, table: Expr, index: Expr, *_: Any) -> Expr:
    return _index_select(out, table, 0, index)


@converts("gather")
def _gather(out: TensorType, x: Expr, axis: int, index: Expr, **_: Any) -> Expr:
    if 0 in out.shape:
        return filled(out, 0)
    x, index = (reshaped(each, shape_of(each) or [1]) for each in (x, index))
    return reshaped(op.gather(x, axis, _from_the_start(index, shape_of(x)[axis])), out.shape)


def _coordinates(x: Expr, indices: list[Any]) -> tuple[list[int], Expr, list[int]]:
    """For `x[indices]`: the order of axes that puts the indexed ones first; the indices, stacked; and the
    order that takes the result from there to where NumPy's rules have it."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if any(indices[axis].checked_type.dtype in ("bool", "uint8") for axis in axes):
        raise UnsupportedError("a mask selects a number of elements that depends on data; use torch.where")
    given = [cast(indices[axis], "int64") for axis in axes]
    shape = shape_of(functools.reduce(op.add, given))
    rest = [axis for axis in range(len(shape_of(x))) if axis not in axes]
    before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    others = range(len(shape), len(shape) + len(rest))
    order = [*others[:before], *range(len(shape)), *others[before:]]
    return axes + rest, op.stack([op.broadcast_to(index, shape) for index in given]), order


@converts("index.Tensor")
def _index(out: TensorType, x: Expr, indices: list[Any]) -> Expr:
    first, coordinates, order = _coordinates(x, indices)
    return _permute(out, op.gather_nd(op.transpose(x, first), coordinates), order)


@converts("index_put")
def _index_put(out: TensorType, x: Expr, indices: list[Any], values: Expr, accumulate: bool = False) -> Expr:
    values, mask = cast(values, out.dtype), indices[0]
    is_masked = len(indices) == 1 and mask.checked_type.dtype == "bool"
    if is_masked and _dims.product(shape_of(values)) == 1:  # x[mask] = 0
        mask, value = op.expand_dims(mask, -1, out.ndim - len(shape_of(mask))), reshaped(values, ())
        return op.where(mask, x + value if accumulate else value, x)
    first, coordinates, order = _coordinates(x, indices)
    shape = shape_of(_index(out, x, indices))
    values = op.broadcast_to(reshaped(values, shape_of(values)[-len(shape) :] if shape else ()), shape)
    updates = _permute(out, values, np.argsort(order).tolist())
    result = op.scatter_nd(op.transpose(x, first), coordinates, updates, "add" if accumulate else "update")
    return op.transpose(result, np.argsort(first).tolist())


@converts("scatter.src scatter.value scatter_reduce")
def _scatter(
    out: TensorType, x: Expr, axis: int, index: Expr, source: Any, how: str = "", include_self: bool = True
) -> Expr:
    if not include_self:
        raise UnsupportedError("include_self=False is not supported")
    shape, source = shape_of(index), as_tensor(source, out.dtype)
    if 0 in shape:
        return x
    source = op.strided_slice(source, [0] * len(shape), shape) if shape_of(source) else source
    x, index = (reshaped(each, shape_of(each) or [1]) for each in (x, index))
    reduction = {"": "update", "sum": "add", "prod": "mul"}.get(how, how.removeprefix("a"))
    index, updates = _from_the_start(index, shape_of(x)[axis]), op.broadcast_to(source, shape_of(index))
    return reshaped(op.scatter_elements(x, index, updates, axis, reduction), out.shape)


CONVERTERS["scatter_add"] = functools.partial(_scatter, how="sum")
