"""Operators that slide a window over 1, 2 or 3 spatial axes: convolution and pooling."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.ir import _dims
from tvmlite.ir._dims import Size
from tvmlite.ir._facts import require
from tvmlite.te import Tensor
from tvmlite.te._expr import Expr, limits
from tvmlite.te._tensor import elementwise, keeps_facts
from tvmlite.topi import _reduction
from tvmlite.topi._axes import replaced, require_floats, widened
from tvmlite.topi._indexing import pad
from tvmlite.topi._linear import operands_of_product
from tvmlite.topi._shape import repeat, view

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


def per_axis(value: Any, count: int, what: str) -> tuple[int, ...]:
    values = tuple(value) if isinstance(value, Sequence) else (value,) * count
    if len(values) != count or not all(isinstance(each, int) and each > 0 for each in values):
        raise TypeCheckError(f"{what} must be {count} whole numbers from 1, not {value}")
    return values


def check_layout(layout: str, letters: str, rank: int) -> None:
    if sorted(layout) != sorted(letters):
        raise UnsupportedError(f"layout {layout!r} is not supported; give the letters {letters} in any order")
    if rank != len(layout):
        raise TypeCheckError(f"layout {layout} needs a tensor of {len(layout)} axes, not {rank}")


class Window:
    """The geometry of a window over the spatial axes of a tensor. Each list has an item for each of them."""

    def __init__(
        self,
        shape: Sequence[Any],
        layout: str,
        size: Any,
        strides: Any,
        dilation: Any,
        padding: Any,
        ceil_mode: bool,
    ) -> None:
        count = len(size)
        check_layout(layout, "NC" + SPATIAL[count], len(shape))
        self.axes = [layout.index(letter) for letter in SPATIAL[count]]
        self.size = size
        self.strides, self.dilation = (
            per_axis(strides, count, "strides"),
            per_axis(dilation, count, "dilation"),
        )
        widths = tuple(padding) if isinstance(padding, Sequence) else (padding,)
        if len(widths) not in (1, count, 2 * count) or not all(map(_dims.is_size, widths)):
            raise TypeCheckError(f"padding takes 1, {count} or {2 * count} whole numbers, not {padding!r}")
        if any(isinstance(width, int) and width < 0 for width in widths):
            raise TypeCheckError(f"padding cannot be negative, as in {padding}; slice the input instead")
        widths *= 2 * count // len(widths)
        self.pad_width: list[Any] = [(0, 0)] * len(shape)
        # How far ceil_mode's last window reaches past the padding.
        self.overhang: list[Any] = [(0, 0)] * len(shape)
        self.out_shape = list(shape)
        for n, axis in enumerate(self.axes):
            before, after, stride = widths[n], widths[count + n], self.strides[n]
            require(1, "<=", size[n], "the window is empty")
            room = shape[axis] + before + after - ((size[n] - 1) * self.dilation[n] + 1)
            require(0, "<=", room + (stride - 1) * ceil_mode, "the window is larger than the padded input")
            steps = _dims.floordiv(room, stride)
            if ceil_mode:  # A last window that starts in the padding is dropped.
                last_start = _dims.floordiv(shape[axis] + before - 1, stride)
                steps = _dims.larger(steps, _dims.smaller(_dims.ceildiv(room, stride), last_start))
                self.overhang[axis] = (0, _dims.larger(0, steps * stride - room))
            self.pad_width[axis], self.out_shape[axis] = (before, after), steps + 1

    def padded(self, data: Tensor, value: Any, overhang_value: Any = 0) -> Tensor:
        for widths, fill in ((self.pad_width, value), (self.overhang, overhang_value)):
            data = pad(data, widths, fill) if set(widths) != {(0, 0)} else data
        return data

    def at(self, indices: Sequence[Any], offsets: Sequence[Any]) -> list[Any]:
        """The indices, in the padded input, of one element of the window for the result at `indices`."""
        moved = list(indices)
        for axis, offset, stride, dilation in zip(self.axes, offsets, self.strides, self.dilation):
            moved[axis] = indices[axis] * stride + offset * dilation
        return moved

    def reduce(self, reducer: Callable[..., Expr], padded: Tensor) -> Tensor:
        offsets = [te.reduce_axis((0, size)) for size in self.size]
        shape = [self.out_shape[n] if n in self.axes else size for n, size in enumerate(padded.shape)]
        return te.compute(shape, lambda *i: reducer(padded[self.at(i, offsets)], axis=offsets), "total")


def convolution(count: int) -> Callable[..., Tensor]:
    letters = SPATIAL[count]

    @keeps_facts
    def conv(
        data: Tensor,
        weight: Tensor,
        strides: Any = (1,) * count,
        padding: Any = (0,) * count,
        dilation: Any = (1,) * count,
        groups: int = 1,
        channels: int | None = None,
        kernel_size: Any = None,
        data_layout: str = "NC" + letters,
        kernel_layout: str = "OI" + letters,
        out_layout: str = "",
        out_dtype: str = "",
    ) -> Tensor:
        check_layout(kernel_layout, "OI" + letters, weight.ndim)
        if out_layout not in ("", data_layout):
            raise UnsupportedError("out_layout must be the same as data_layout; transpose the result instead")
        kernel = dict(zip(kernel_layout, weight.shape))
        size = [kernel[letter] for letter in letters]
        window = Window(data.shape, data_layout, size, strides, dilation, padding, ceil_mode=False)
        channel_axis = data_layout.index("C")
        per_group = kernel["O"] // per_axis(groups, 1, "groups")[0]
        require(per_group * groups, "==", kernel["O"], "groups must divide the output channels")
        require(
            kernel["I"] * groups, "==", data.shape[channel_axis], "the weight must match the input channels"
        )
        declared = [channels, *(per_axis(kernel_size, count, "kernel_size") if kernel_size else ())]
        for want, have in zip(declared, [kernel["O"], *size]):
            require(want or have, "==", have, "the weight must match channels and kernel_size")

        a, b, dtype = operands_of_product(data, weight, out_dtype)
        padded = window.padded(a, 0)
        # Summing in the weight's own order reads it sequentially.
        steps = {letter: te.reduce_axis((0, kernel[letter])) for letter in kernel_layout if letter != "O"}

        def element(*i: Any) -> Expr:
            group, channel = i[channel_axis : channel_axis + 2]
            source = (*i[:channel_axis], group * kernel["I"] + steps["I"], *i[channel_axis + 2 :])
            taps = {**steps, "O": group * per_group + channel}
            pixel = padded[window.at(source, [steps[letter] for letter in letters])]
            return te.sum(pixel * b[[taps[letter] for letter in kernel_layout]], steps.values())

        grouped = te.compute(replaced(window.out_shape, channel_axis, groups, per_group), element, "total")
        return view(grouped, replaced(window.out_shape, channel_axis, kernel["O"])).astype(dtype)

    conv.__doc__ = (
        f"Convolution (cross-correlation) over {count} spatial axes, optionally in groups of channels."
    )
    return conv


def _pooling_window(
    count: int, data: Tensor, layout: str, out_layout: str, pool_size: Any, *geometry: Any
) -> Window:
    if out_layout not in ("", layout):
        raise UnsupportedError("out_layout must be the same as layout; transpose the result instead")
    return Window(data.shape, layout, per_axis(pool_size, count, "pool_size"), *geometry)


def pooling(count: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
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
        require_floats(data)
        window = _pooling_window(
            count, data, layout, out_layout, pool_size, strides, dilation, padding, ceil_mode
        )
        wide = widened(data)
        plane: list[Size] = [size if axis in window.axes else 1 for axis, size in enumerate(data.shape)]
        present = te.compute(plane, lambda *_: te.const(1, wide.dtype))
        counts = window.reduce(te.sum, window.padded(present, int(count_include_pad)))
        totals = window.reduce(te.sum, window.padded(wide, 0))
        return elementwise(lambda total, n: (total / n).astype(data.dtype), totals, counts)

    max_pool.__doc__ = f"The greatest element of each window over {count} spatial axes."
    avg_pool.__doc__ = f"The mean of each window over {count} spatial axes."
    return max_pool, avg_pool


def global_avg_pool2d(data: Tensor, layout: str = "NCHW") -> Tensor:
    """The mean over height and width, which keep size 1."""
    check_layout(layout, "NCHW", data.ndim)
    return _reduction.mean(data, [layout.index(letter) for letter in "HW"], keepdims=True)


def global_max_pool2d(data: Tensor, layout: str = "NCHW") -> Tensor:
    """The greatest element over height and width, which keep size 1."""
    check_layout(layout, "NCHW", data.ndim)
    return _reduction.max(data, [layout.index(letter) for letter in "HW"], keepdims=True)


@keeps_facts
def adaptive_avg_pool2d(data: Tensor, output_size: Any, layout: str = "NCHW") -> Tensor:
    """The means of windows that cover height and width in `output_size` steps."""
    require_floats(data)
    check_layout(layout, "NCHW", data.ndim)
    counts = per_axis(output_size, 2, "output_size")
    parts = {layout.index(letter): count for letter, count in zip("HW", counts)}
    shape, wide, steps = [parts.get(axis, size) for axis, size in enumerate(data.shape)], widened(data), {}
    for axis, count in parts.items():
        size = data.shape[axis]
        require(1, "<=", size, "an empty axis has no mean")
        steps[axis] = te.reduce_axis((0, _dims.ceildiv(size, count) + int(size % count != 0)))

    def start(i: Sequence[Any], axis: int) -> Expr:
        return i[axis] * data.shape[axis] // parts[axis]

    def length(i: Sequence[Any], axis: int) -> Expr:
        return ((i[axis] + 1) * data.shape[axis] + parts[axis] - 1) // parts[axis] - start(i, axis)

    def total(*i: Any) -> Expr:
        at = [start(i, axis) + steps[axis] if axis in steps else index for axis, index in enumerate(i)]
        inside = te.all(*(step < length(i, axis) for axis, step in steps.items()))
        return te.sum(te.if_then_else(inside, wide[at], 0), steps.values())

    totals, (height, width) = te.compute(shape, total, "total"), parts
    return te.compute(shape, lambda *i: totals[i] / (length(i, height) * length(i, width))).astype(data.dtype)


def upsampling(
    data: Tensor,
    scale_h: float = 1,
    scale_w: float = 1,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
) -> Tensor:
    """Repeat each pixel a whole number of times along height and width."""
    check_layout(layout, "NCHW", data.ndim)
    if method != "nearest_neighbor" or align_corners or any(x < 1 or x % 1 for x in (scale_h, scale_w)):
        raise UnsupportedError("upsampling is by whole numbers, with 'nearest_neighbor' and no align_corners")
    return repeat(repeat(data, int(scale_h), layout.index("H")), int(scale_w), layout.index("W"))
