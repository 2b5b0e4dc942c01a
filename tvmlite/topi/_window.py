"""The geometry of a window that slides over 1, 2 or 3 spatial axes, and convolution."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._axes import replaced
from tvmlite.topi._indexing import pad
from tvmlite.topi._linear import operands_of_product
from tvmlite.topi._shape import view

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


def per_axis(value: Any, count: int, what: str) -> tuple[int, ...]:
    values = tuple(value) if isinstance(value, Sequence) else (value,) * count
    if len(values) != count or not all(isinstance(each, int) and each > 0 for each in values):
        raise TypeCheckError(f"{what} must be {count} whole numbers from 1, not {value}")
    return values


def pad_widths(padding: Any, count: int) -> tuple[Any, ...]:
    """The padding before each spatial axis, and then after each."""
    widths = tuple(padding) if isinstance(padding, Sequence) else (padding,)
    if len(widths) not in (1, count, 2 * count) or not all(map(_dims.is_size, widths)):
        raise TypeCheckError(f"padding takes 1, {count} or {2 * count} whole numbers, not {padding!r}")
    if any(isinstance(width, int) and width < 0 for width in widths):
        raise TypeCheckError(f"padding cannot be negative, as in {padding}; slice the input instead")
    return widths * (2 * count // len(widths))


def check_layout(layout: str, letters: str, rank: int) -> None:
    if sorted(layout) != sorted(letters):
        raise UnsupportedError(f"layout {layout!r} is not supported; give the letters {letters} in any order")
    if rank != len(layout):
        raise TypeCheckError(f"layout {layout} needs a tensor of {len(layout)} axes, not {rank}")


def layout_order(source: str, target: str) -> list[int]:
    """The `axes` of the transpose from one layout to another."""
    if not (
        source.isalpha() and source.isupper() and sorted(set(source)) == sorted(source) == sorted(target)
    ):
        raise UnsupportedError(
            f"cannot convert layout {source!r} to {target!r}: give the same capitals in another order. "
            "To split an axis, as in NCHW8c, use reshape."
        )
    return [source.index(letter) for letter in target]


def check_out_layout(out_layout: str, layout: str) -> None:
    if out_layout not in ("", layout):
        raise UnsupportedError(
            f"out_layout must be {layout}, as the input's is; transpose the result instead"
        )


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
        self.size = list(size)
        self.strides, self.dilation = (
            per_axis(strides, count, "strides"),
            per_axis(dilation, count, "dilation"),
        )
        widths = pad_widths(padding, count)
        self.pad_width: list[Any] = [(0, 0)] * len(shape)
        # How far ceil_mode's last window reaches past the padding.
        self.overhang: list[Any] = [(0, 0)] * len(shape)
        self.out_shape = list(shape)
        for n, axis in enumerate(self.axes):
            before, after, stride = widths[n], widths[count + n], self.strides[n]
            require(1, "<=", size[n], "the window is empty")
            extent = (size[n] - 1) * self.dilation[n] + 1
            room = shape[axis] + before + after - extent
            require(0, "<=", room + (stride - 1) * ceil_mode, "the window is larger than the padded input")
            # ceil_mode lets the last window reach past the padding, so long as it starts before that.
            reach = _dims.larger(0, _dims.smaller(stride - 1, extent - 1 - after)) if ceil_mode else 0
            # The input's size occurs once, so that symbolic sizes stay short through a deep network.
            steps = _dims.floordiv(room + reach, stride)
            overhang = steps * stride - room
            if (
                steps == 0 and isinstance(overhang, int) and overhang > 0
            ):  # The only window need not reach out.
                self.size[n], overhang = _dims.ceildiv(extent - overhang, self.dilation[n]), 0
            self.overhang[axis] = (0, max(0, overhang) if isinstance(overhang, int) else reach)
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


def has_multiplier(channels: Size, weight_shape: Sequence[Size], kernel_layout: str, groups: int) -> bool:
    """Whether the weight is Relay's depthwise one: O counts channels, and I the results that each gives."""
    kernel = dict(zip(kernel_layout, weight_shape))
    return channels == kernel["O"] == groups != 1 and isinstance(kernel["I"], int) and kernel["I"] > 1


def _one_input_a_group(weight: Tensor, layout: str) -> Tensor:
    sizes = dict(zip(layout, weight.shape))

    def element(*i: Any) -> Expr:
        at = dict(zip(layout, i))
        at |= {"O": at["O"] // sizes["I"], "I": at["O"] % sizes["I"]}
        return weight[list(at.values())]

    return te.compute(list((sizes | {"O": sizes["O"] * sizes["I"], "I": 1}).values()), element, "weight")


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
        check_layout(data_layout, "NC" + letters, data.ndim)
        check_out_layout(out_layout, data_layout)
        channel_axis = data_layout.index("C")
        if has_multiplier(data.shape[channel_axis], weight.shape, kernel_layout, groups):
            weight = _one_input_a_group(weight, kernel_layout)
        kernel = dict(zip(kernel_layout, weight.shape))
        size = [kernel[letter] for letter in letters]
        window = Window(data.shape, data_layout, size, strides, dilation, padding, ceil_mode=False)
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
        f"Convolution (cross-correlation) over a {count}-D image, optionally in groups of channels."
    )
    return conv


conv1d, conv2d, conv3d = map(convolution, (1, 2, 3))
