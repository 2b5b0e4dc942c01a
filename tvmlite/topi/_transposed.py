"""Transposed convolution, with no product by an inserted zero.

One matrix product gives what each input pixel adds through each tap of the kernel. Each result then sums
the few of those that land on it.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr, apply, unravel
from tvmlite.arith._facts import require
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._linear import operands_of_product
from tvmlite.topi._shape import view
from tvmlite.topi._window import SPATIAL, check_layout, check_out_layout, pad_widths, per_axis

_MOST_UNROLLED = 16  # Terms of one result.


def _landing(
    position: Expr, step: Any, taps: Size, size: Size, stride: int, dilation: int
) -> tuple[Expr, Expr, Expr]:
    """Solution number `step` of `pixel * stride + tap * dilation == position`, and whether both exist."""
    common = math.gcd(stride, dilation)
    period = stride // common
    tap = (position // common * pow(dilation // common, -1, period)) % period + step * period
    pixel = (position - tap * dilation) // stride
    exists = te.all(tap < taps, pixel >= 0, pixel < size)
    return tap, pixel, exists if common == 1 else te.all(exists, apply("equal", position % common, 0))


def _contributions(data: Tensor, weight: Tensor, layout: str, kernel_layout: str, groups: int) -> Tensor:
    """Indexed by the batch, the group, the channel in that, the tap's axes and the pixel's axes."""
    letters = SPATIAL[data.ndim - 2]
    image, kernel = dict(zip(layout, data.shape)), dict(zip(kernel_layout, weight.shape))
    per_group = kernel["I"] // groups
    require(kernel["I"], "==", image["C"], "the weight must match the input channels")
    require(per_group * groups, "==", kernel["I"], "groups must divide the input channels")
    k = te.reduce_axis((0, per_group))

    rows, columns = [kernel[x] for x in "O" + letters], [image[x] for x in letters]

    def element(batch: Any, group: Any, row: Any, column: Any) -> Expr:
        tap = {"I": group * per_group + k, **dict(zip("O" + letters, unravel(row.size, rows)))}
        pixel = {"N": batch, "C": tap["I"], **dict(zip(letters, unravel(column.size, columns)))}
        return te.sum(weight[[tap[x] for x in kernel_layout]] * data[[pixel[x] for x in layout]], k)

    shape = [image["N"], groups, _dims.product(rows), _dims.product(columns)]
    return view(te.compute(shape, element, "contributions"), [*shape[:2], *rows, *columns])


def transposed_convolution(count: int) -> Callable[..., Tensor]:
    letters = SPATIAL[count]

    @keeps_facts
    def conv_transpose(
        data: Tensor,
        weight: Tensor,
        strides: Any = (1,) * count,
        padding: Any = (0,) * count,
        dilation: Any = (1,) * count,
        groups: int = 1,
        channels: int | None = None,
        kernel_size: Any = None,
        data_layout: str = "NC" + letters,
        kernel_layout: str = "IO" + letters,
        out_layout: str = "",
        output_padding: Any = (0,) * count,
        out_dtype: str = "",
    ) -> Tensor:
        check_layout(kernel_layout, "IO" + letters, weight.ndim)
        check_layout(data_layout, "NC" + letters, data.ndim)
        check_out_layout(out_layout, data_layout)
        strides, dilation = per_axis(strides, count, "strides"), per_axis(dilation, count, "dilation")
        widths, extra = pad_widths(padding, count), pad_widths(output_padding, count)[count:]
        a, b, dtype = operands_of_product(data, weight, out_dtype)
        parts = _contributions(a, b, data_layout, kernel_layout, per_axis(groups, 1, "groups")[0])
        (batch, _, per_group), taps, sizes = parts.shape[:3], parts.shape[3:-count], parts.shape[-count:]
        declared = [channels, *(per_axis(kernel_size, count, "kernel_size") if kernel_size else ())]
        for want, have in zip(declared, [groups * per_group, *taps]):
            require(want or have, "==", have, "the weight must match channels and kernel_size")
        shape = {"N": batch, "C": groups * per_group}
        for n, letter in enumerate(letters):
            reach = (sizes[n] - 1) * strides[n] + (taps[n] - 1) * dilation[n] + 1
            shape[letter] = reach + extra[n] - widths[n] - widths[count + n]
            require(0, "<=", shape[letter], "the padding removes more than there is")
        counts: list[Any] = [
            _dims.ceildiv(n, s // math.gcd(s, d)) for n, s, d in zip(taps, strides, dilation)
        ]

        def term(at: dict[str, Any], steps: Sequence[Any]) -> Expr:
            positions = [at[letter] + width for letter, width in zip(letters, widths)]
            tap, pixel, exists = zip(*map(_landing, positions, steps, taps, sizes, strides, dilation))
            channel = (at["C"] // per_group, at["C"] % per_group) if groups > 1 else (0, at["C"])
            return te.if_then_else(te.all(*exists), parts[(at["N"], *channel, *tap, *pixel)], 0)

        def element(*i: Any) -> Expr:
            at = dict(zip(data_layout, i))
            if isinstance(terms := _dims.product(counts), int) and 0 < terms <= _MOST_UNROLLED:
                return functools.reduce(
                    operator.add, (term(at, x) for x in itertools.product(*map(range, counts)))
                )
            steps = [te.reduce_axis((0, n)) for n in counts]
            return te.sum(term(at, steps), steps)

        return te.compute([shape[letter] for letter in data_layout], element, "total").astype(dtype)

    conv_transpose.__name__ = f"conv{count}d_transpose"
    conv_transpose.__doc__ = (
        f"The transpose of conv{count}d: each pixel adds the kernel to the result. `padding` is cut from its "
        "edges, and `output_padding` added to its ends."
    )
    return conv_transpose


conv1d_transpose, conv2d_transpose, conv3d_transpose = map(transposed_convolution, SPATIAL)
