"""Reading an image at positions that are data, as deformable attention and optical flow do."""

import functools
import itertools
import operator
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._axes import require_floats, widened
from tvmlite.topi._gathering import checked, require_elements
from tvmlite.topi._resize import cubic, triangle
from tvmlite.topi._window import SPATIAL

# The pixels that count, from the one at or before a position; and their weight, by their distance.
_METHODS: dict[str, Any] = {
    "nearest": ([0], lambda distance: te.const(1, distance.dtype)),
    "bilinear": ([0, 1], triangle),
    "bicubic": ([-1, 0, 1, 2], functools.partial(cubic, -0.75)),
}
_FAR = 2.0**40  # Beyond any image, yet safe to add to.


def _inside(pixel: Expr, size: Size, padding_mode: str, align_corners: bool) -> Expr:
    if padding_mode == "reflection":
        period = _dims.larger(1, 2 * size - 2 * int(align_corners))
        pixel = te.min(pixel % period, period - int(not align_corners) - pixel % period)
    return checked(te.max(te.min(pixel, size - 1), 0), size)


@keeps_facts
def grid_sample(
    data: Tensor,
    grid: Tensor,
    method: str = "bilinear",
    layout: str = "NCHW",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Tensor:
    """The image at each position of a grid (batch, coordinates, ...), from -1 to 1 and the width first.

    `method` is "nearest", "bilinear" or "bicubic", and `padding_mode` "zeros", "border" or "reflection".
    """
    require_floats(data)
    require_floats(grid)
    count = data.ndim - 2
    if count not in SPATIAL or layout != "NC" + SPATIAL[count] or grid.ndim != data.ndim:
        raise TypeCheckError("it takes layout NCW, NCHW or NCDHW, and data and a grid of that many axes")
    if method not in _METHODS or padding_mode not in ("zeros", "border", "reflection"):
        raise TypeCheckError(f"there is no method {method!r} with padding_mode {padding_mode!r}")
    require(grid.shape[0], "==", data.shape[0], "the data and the grid must have one batch")
    require(grid.shape[1], "==", count, f"axis 1 of the grid holds {count} coordinates")
    points, (offsets, weight_at) = [grid.shape[0], *grid.shape[2:]], _METHODS[method]
    require_elements(data.shape[2:], _dims.product(points))
    image, grid = widened(data), widened(grid)

    def taps(axis: int, size: Size) -> list[tuple[Tensor, Tensor]]:
        """The pixel and the weight of each tap along an axis, which all channels share."""

        def position(batch: Any, *at: Any) -> Expr:
            share = grid[(batch, count - 1 - axis, *at)] + 1
            x = share * (size - 1) / 2 if align_corners else (share * size - 1) / 2
            return te.min(te.max(x, -_FAR), _FAR)

        def tap(offset: int) -> tuple[Tensor, Tensor]:
            def pixel(i: Any) -> Expr:
                return apply("rint" if method == "nearest" else "floor", x[i]).astype("int64") + offset

            def weight(*i: Any) -> Expr:
                value = weight_at(abs(x[i] - te.floor(x[i]) - offset)).astype(image.dtype)
                is_inside = te.all(pixel(i) >= 0, pixel(i) < size)
                return te.select(is_inside, value, 0) if padding_mode == "zeros" else value

            source = te.compute(
                points, lambda *i: _inside(pixel(i), size, padding_mode, bool(align_corners)), "source"
            )
            return source, te.compute(points, weight, "weight")

        x = te.compute(points, position, "position")
        return list(map(tap, offsets))

    corners = list(itertools.product(*itertools.starmap(taps, enumerate(data.shape[2:]))))

    def element(batch: Any, channel: Any, *at: Any) -> Expr:
        def term(corner: Any) -> Expr:
            weight = functools.reduce(operator.mul, (each[(batch, *at)] for _, each in corner))
            value = image[(batch, channel, *(source[(batch, *at)] for source, _ in corner))]
            return te.select(apply("equal", weight, 0), 0, value * weight)  # Padding is 0 beside inf too.

        return functools.reduce(operator.add, map(term, corners))

    return te.compute([*data.shape[:2], *points[1:]], element, "sampled").astype(data.dtype)
