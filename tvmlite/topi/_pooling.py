"""Pooling over 1, 2 or 3 spatial axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import limits
from tvmlite.arith._expr import Expr
from tvmlite.arith._facts import require
from tvmlite.te import Tensor
from tvmlite.te._tensor import elementwise, keeps_facts
from tvmlite.topi import _reduction
from tvmlite.topi._axes import summable
from tvmlite.topi._window import SPATIAL, Window, check_layout, check_out_layout, per_axis

_NOUNS = {"avg": "mean", "max": "greatest element"}


def _pooling_window(
    count: int, data: Tensor, layout: str, out_layout: str, pool_size: Any, *geometry: Any
) -> Window:
    check_out_layout(out_layout, layout)
    return Window(data.shape, layout, per_axis(pool_size, count, "pool_size"), *geometry)


def _sliding(count: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    ones, zeros, channels_first = (1,) * count, (0,) * count, "NC" + SPATIAL[count]

    @keeps_facts
    def max_pool(
        data: Tensor,
        pool_size: Any = ones,
        strides: Any = ones,
        dilation: Any = ones,
        padding: Any = zeros,
        layout: str = channels_first,
        out_layout: str = "",
        ceil_mode: bool = False,
    ) -> Tensor:
        window = _pooling_window(
            count, data, layout, out_layout, pool_size, strides, dilation, padding, ceil_mode
        )
        lowest = limits(data.dtype)[0]
        return window.reduce(te.max, window.padded(data, lowest, lowest))

    @keeps_facts
    def avg_pool(
        data: Tensor,
        pool_size: Any = ones,
        strides: Any = ones,
        dilation: Any = ones,
        padding: Any = zeros,
        layout: str = channels_first,
        out_layout: str = "",
        ceil_mode: bool = False,
        count_include_pad: bool = False,
    ) -> Tensor:
        window = _pooling_window(
            count, data, layout, out_layout, pool_size, strides, dilation, padding, ceil_mode
        )
        wide = summable(data)
        plane: list[Size] = [size if axis in window.axes else 1 for axis, size in enumerate(data.shape)]
        present = te.compute(plane, lambda *_: te.const(1, wide.dtype))
        counts = window.reduce(te.sum, window.padded(present, int(count_include_pad)))
        totals = window.reduce(te.sum, window.padded(wide, 0))
        return elementwise(lambda total, n: (total / n).astype(data.dtype), totals, counts)

    max_pool.__doc__ = f"The greatest element of each window over a {count}-D image."
    avg_pool.__doc__ = f"The mean of each window over a {count}-D image. Integers round towards zero."
    return max_pool, avg_pool


def _spatial_axes(count: int, data: Tensor, layout: str, out_layout: str) -> list[int]:
    check_layout(layout, "NC" + SPATIAL[count], data.ndim)
    check_out_layout(out_layout, layout)
    return [layout.index(letter) for letter in SPATIAL[count]]


def _global(kind: str, count: int) -> Callable[..., Tensor]:
    def pool(data: Tensor, layout: str = "NC" + SPATIAL[count], out_layout: str = "") -> Tensor:
        reduce = _reduction.mean if kind == "avg" else _reduction.max
        return reduce(data, _spatial_axes(count, data, layout, out_layout), keepdims=True)

    pool.__doc__ = f"The {_NOUNS[kind]} over the whole of a {count}-D image, whose axes keep size 1."
    return pool


def _adaptive(kind: str, count: int) -> Callable[..., Tensor]:
    @keeps_facts
    def pool(
        data: Tensor, output_size: Any = None, layout: str = "NC" + SPATIAL[count], out_layout: str = ""
    ) -> Tensor:
        axes = _spatial_axes(count, data, layout, out_layout)
        wide = summable(data) if kind == "avg" else data
        if output_size is None or output_size in ((), []):
            return elementwise(lambda x: x, data)
        if isinstance(output_size, Sequence) and len(output_size) == 1:
            output_size = output_size[0]
        parts = dict(zip(axes, per_axis(output_size, count, "output_size")))
        shape, steps = [parts.get(axis, size) for axis, size in enumerate(data.shape)], {}
        for axis, number in parts.items():
            size = data.shape[axis]
            require(1, "<=", size, f"an empty axis has no {_NOUNS[kind]}")
            steps[axis] = te.reduce_axis((0, _dims.ceildiv(size, number) + int(size % number != 0)))

        def start(i: Sequence[Any], axis: int) -> Expr:
            return i[axis] * data.shape[axis] // parts[axis]

        def length(i: Sequence[Any], axis: int) -> Expr:
            return ((i[axis] + 1) * data.shape[axis] + parts[axis] - 1) // parts[axis] - start(i, axis)

        def total(*i: Any) -> Expr:
            at = [start(i, axis) + steps[axis] if axis in steps else index for axis, index in enumerate(i)]
            inside = te.all(*(step < length(i, axis) for axis, step in steps.items()))
            if kind == "max":
                return te.max(te.if_then_else(inside, wide[at], limits(data.dtype)[0]), axis=steps.values())
            return te.sum(te.if_then_else(inside, wide[at], 0), steps.values())

        def mean(*i: Any) -> Expr:
            return totals[i] / math.prod(length(i, axis) for axis in axes)

        totals = te.compute(shape, total, "total")
        return totals if kind == "max" else te.compute(shape, mean).astype(data.dtype)

    pool.__doc__ = (
        f"The {_NOUNS[kind]} of each window, where windows cover a {count}-D image in `output_size` steps."
    )
    return pool


# By the name of the Relay op, such as "adaptive_max_pool2d".
POOLS: dict[str, Callable[..., Tensor]] = {}
for _count in SPATIAL:
    for _kind, _pool in zip(("max", "avg"), _sliding(_count)):
        POOLS[f"{_kind}_pool{_count}d"] = _pool
        POOLS[f"global_{_kind}_pool{_count}d"] = _global(_kind, _count)
        POOLS[f"adaptive_{_kind}_pool{_count}d"] = _adaptive(_kind, _count)
