"""Resizing images, one axis at a time.

A result's position in the input is a ratio of whole numbers, so the nearest pixel is exact at every size.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import FLOATS, as_dtype
from tvmlite.arith._expr import Expr, Index, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._axes import replaced, widened
from tvmlite.topi._gathering import checked
from tvmlite.topi._shape import repeat
from tvmlite.topi._window import SPATIAL, check_layout

_SIMPLE, _FINEST = 1000, 2**24  # Denominators.
_REACH = {"nearest_neighbor": 0, "linear": 1, "cubic": 2}  # How many pixels to each side have a weight.


def as_ratio(number: Any) -> Fraction:
    """The simple fraction that a float32 stands for, such as 7/10; or else one as near as float32 is."""
    if not (isinstance(number, int | float) and abs(number) < _FINEST):
        raise TypeCheckError(f"scales and regions are numbers below 2^24, not {number!r}")
    simple = Fraction(number).limit_denominator(_SIMPLE)
    is_same = np.float32(float(simple)) == np.float32(number)
    return simple if is_same else Fraction(number).limit_denominator(_FINEST)


class Line(NamedTuple):
    """Result x lies at (x * rise + start) / run of the input."""

    rise: Size
    start: Size
    run: Size

    def at(self, x: Expr) -> Expr:
        return x * self.rise + self.start


def line_of(
    mode: str, size: Size, count: Size, scale: tuple[Size, Size], region: Sequence[float] = (0, 1)
) -> Line:
    """Where `count` results lie on an axis of `size`. The scale is a numerator and a denominator."""
    (up, down), gaps = scale, _dims.larger(1, count - 1)
    several = _dims.smaller(1, _dims.larger(0, count - 1))
    first, last = map(as_ratio, region)
    unit = min(math.lcm(first.denominator, last.denominator), _FINEST)
    origin, span = (round(end * unit) * (size - 1) for end in (first, last - first))
    lines = {
        "half_pixel": Line(2 * down, down - up, 2 * up),
        "half_pixel_symmetric": Line(2 * down, (size - 1) * up + (1 - count) * down, 2 * up),
        "pytorch_half_pixel": Line(2 * down, (down - up) * several, 2 * up),
        "tf_half_pixel_for_nn": Line(2 * down, down, 2 * up),
        "asymmetric": Line(down, 0, up),
        "align_corners": Line(size - 1, 0, gaps),
        "tf_crop_and_resize": Line(2 * span, 2 * origin * gaps + span * (1 - several), 2 * unit * gaps),
    }
    if mode not in lines:
        raise TypeCheckError(f"there is no coordinate_transformation_mode {mode!r}; use {', '.join(lines)}")
    return lines[mode]._replace(run=_dims.larger(1, lines[mode].run))


def _clamped(index: Expr, size: Size) -> Expr:
    # The check cannot fail. It keeps the table from being inlined, and so computed again for every pixel.
    return checked(te.max(te.min(index, size - 1), 0), size)


def nearest(data: Tensor, axis: int, count: Size, line: Line, rounding: str) -> Tensor:
    size, run = data.shape[axis], line.run
    shifts = {
        "floor": 0,
        "ceil": 2 * run - 1,
        "round": run,
        "round_prefer_ceil": run,
        "round_prefer_floor": run - 1,
    }
    if rounding not in shifts:
        raise TypeCheckError(f"there is no rounding_method {rounding!r}; use {', '.join(shifts)}")
    rise, start = 2 * line.rise, 2 * line.start + shifts[rounding]
    if isinstance(rise, int) and isinstance(run, int) and isinstance(start, int) and 0 <= start < rise:
        times, rest = divmod(2 * run, rise)
        if rest == 0 and count == size * times:
            return repeat(data, times, axis)
    source = te.compute([count], lambda x: _clamped((x * rise + start) // (2 * run), size), "source")
    return te.compute(
        replaced(data.shape, axis, count), lambda *i: data[replaced(i, axis, source[i[axis]])], "resized"
    )


def triangle(distance: Expr) -> Expr:
    return te.max(1 - distance, 0)


def cubic(alpha: float, d: Expr) -> Expr:
    near, far = ((alpha + 2) * d - (alpha + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * alpha
    return te.select(d <= 1, near, te.select(d < 2, far, 0))


def interpolated(
    data: Tensor,
    axis: int,
    count: Size,
    line: Line,
    weight_at: Callable[[Expr], Expr] = triangle,
    reach: int = 1,
    excludes: bool = False,
    stretch: tuple[Size, Size] = (1, 1),
) -> Tensor:
    """Sums of the pixels within `reach` of each position, both that and the weights stretched by a ratio.

    Pixels past an edge repeat it, unless it `excludes` them.
    """
    size, dtype, shape = data.shape[axis], data.dtype, replaced(data.shape, axis, count)
    is_stretched = stretch[0] != stretch[1]
    side = _dims.ceildiv(reach * stretch[0], stretch[1]) if is_stretched else reach

    def pixel(x: Expr, tap: Any) -> Expr:
        return line.at(x) // line.run + tap + 1 - side

    rest = te.compute([count], lambda x: checked(line.at(x) % line.run, line.run), "rest")
    source = te.compute([2 * side, count], lambda tap, x: _clamped(pixel(x, tap), size), "source")

    def weight(tap: Expr, x: Expr) -> Expr:
        distance = abs((tap + 1 - side).astype(dtype) - rest[x].astype(dtype) / line.run)
        value = weight_at(distance * stretch[1] / stretch[0] if is_stretched else distance)
        return te.select(apply("equal", source[tap, x], pixel(x, tap)), value, 0) if excludes else value

    weights = te.compute([2 * side, count], weight, "weights")
    if excludes or is_stretched:
        k, raw = te.reduce_axis((0, 2 * side)), weights
        totals = te.compute([count], lambda x: te.sum(raw[k, x], k), "totals")
        weights = te.compute(raw.shape, lambda tap, x: raw[tap, x] / totals[x], "weights")

    def element(*i: Any) -> Expr:
        def term(tap: Any) -> Expr:
            return data[replaced(i, axis, source[tap, i[axis]])] * weights[tap, i[axis]]

        if is_stretched:
            return te.sum(term(k := te.reduce_axis((0, 2 * side))), k)
        return functools.reduce(operator.add, map(term, range(2 * reach)))

    return te.compute(shape, element, "resized")


def _extrapolated(data: Tensor, lines: dict[int, tuple[Line, Size]], value: float) -> Tensor:
    def element(*i: Any) -> Expr:
        ends = [(line.at(i[axis]), Index((size - 1) * line.run)) for axis, (line, size) in lines.items()]
        return te.select(te.all(*(te.all(x >= 0, x <= last) for x, last in ends)), data[i], value)

    return te.compute(data.shape, element, "cropped")


def _listed(values: Any, count: int, what: str) -> Sequence[Any]:
    if len(values := values if isinstance(values, Sequence) else [values] * count) != count:
        raise TypeCheckError(f"{what} must hold {count} numbers, not {len(values)}")
    return values


def resizing(rank: int) -> Callable[..., Tensor]:
    letters = SPATIAL[rank]

    @keeps_facts
    def resize(
        data: Tensor,
        size: Any,
        roi: Any = None,
        layout: str = "NC" + letters,
        method: str = "linear",
        coordinate_transformation_mode: str = "half_pixel",
        rounding_method: str = "",
        cubic_alpha: float = -0.5,
        cubic_exclude: int = 0,
        extrapolation_value: float = 0.0,
        out_dtype: str | None = None,
        scales: Any = None,
        antialias: bool = False,
    ) -> Tensor:
        check_layout(layout, "NC" + letters, data.ndim)
        if method not in _REACH:
            raise TypeCheckError(f"there is no method {method!r}; use {', '.join(_REACH)}")
        mode, reach, result = coordinate_transformation_mode, _REACH[method], data
        crops, lines = mode == "tf_crop_and_resize", {}
        regions = _listed(roi if crops and roi else 0, 2 * rank, "roi")
        if reach:
            result = widened(data) if data.dtype in FLOATS else data.astype("float64")
        for n, count in enumerate(_listed(size, rank, "size")):
            before = data.shape[axis := layout.index(letters[n])]
            if not _dims.is_size(count):
                raise TypeCheckError(f"a size is a whole number, not {count!r}")
            require(0, "<=", count, "a size cannot be negative")
            require(_dims.smaller(1, count), "<=", before, "an empty axis cannot be resized")
            up, down = _scale(before, count, scales and _listed(scales, rank, "scales")[n])
            line = line_of(mode, before, count, (up, down), regions[n::rank])
            lines[axis] = line, before
            if count == before and line.start == 0 and line.rise == line.run:
                continue
            if not reach:
                rounding = rounding_method or ("round" if mode == "align_corners" else "floor")
                result = nearest(result, axis, count, line, rounding)
                continue
            weight_at = triangle if reach == 1 else functools.partial(cubic, cubic_alpha)
            stretch = (_dims.larger(up, down), _dims.larger(1, up)) if antialias else (1, 1)
            result = interpolated(result, axis, count, line, weight_at, reach, bool(cubic_exclude), stretch)
        result = _extrapolated(result, lines, extrapolation_value) if crops else result
        return result.astype(as_dtype(out_dtype or data.dtype))

    resize.__name__ = f"resize{rank}d"
    resize.__doc__ = f"""Resize a {rank}-D image to `size`, by "nearest_neighbor", "linear" or "cubic".

    The options mean what those of ONNX's Resize do. Beyond Relay's, `scales` takes the place of the ratios of
    the sizes, and `antialias` widens the filter when shrinking.
    """
    return resize


def _scale(size: Size, count: Size, given: float | None) -> tuple[Size, Size]:
    if given is not None:
        if (ratio := as_ratio(given)) <= 0:
            raise TypeCheckError(f"a scale is a number above 0, not {given!r}")
        return ratio.numerator, ratio.denominator
    times = _dims.floordiv(count, size) if size != 0 else 0
    return (times, 1) if isinstance(times, int) and times > 0 and times * size == count else (count, size)


resize1d, resize2d, resize3d = map(resizing, SPATIAL)
