"""Searches for the cheapest fit of a whole expression.

Samples in float64 suggest the knees, the slopes and the symmetry, and Remez's algorithm the coefficients.
All of that is only a guess, until `_proof.py` has passed it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Expr, Load
from tvmlite.mathlib._remez import Samples, minimax, round_ratio
from tvmlite.mathlib._whole._fit import FORMS, WholeFit
from tvmlite.mathlib._whole._proof import proven
from tvmlite.mathlib._whole._segments import NoFit
from tvmlite.mathlib._whole._text import expression_of

_X = Load((), "float64", "x")
_LARGEST = float(np.finfo("float32").max)
#: 32 points in each binade, from 2^-10 to 2^14.
_MAGNITUDES = np.ldexp(1 + np.arange(32) / 32, np.arange(-10, 14)[:, None]).ravel()
_GRID = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES])
_FARTHEST_KNEE = 256
#: Where to end the interval on a side that never settles. Below these, too many inputs would be outside.
_WINDOWS = (16.0, 12.0, 8.0)
#: What a fit may cost, beside the ops one by one. One that ends at a window must pay for the risk.
_WORTHWHILE, _WORTHWHILE_IN_A_WINDOW, _HIGHEST_COST = 0.85, 0.7, 30
_SAMPLES, _MOST_PROOFS = 160, 3
#: Shares of the tolerance: for a fit on its samples; and for one beyond a knee, whose proof is coarser.
_ON_SAMPLES, _BEYOND_A_KNEE = 0.97, 0.9


@dataclass(frozen=True)
class _End:
    """One side of the real line."""

    reach: float  # The formula is finite up to here.
    knee: float | None = None
    slope: float = 0.0
    last: float = 0.0  # How far the line may be followed.


def search(formula: str, rtol: float, atol: float, cost_op_by_op: int) -> WholeFit:
    """Raises NoFit with the reason, unless a fit is proven that costs well under `cost_op_by_op`."""
    wanted = WholeFit(formula, (-_LARGEST, _LARGEST), rtol=rtol, atol=atol)
    values = _at(expression_of(formula, _X), _GRID)
    left, right = (_end(wanted, _GRID[::way], values[::way]) for way in (-1, 1))
    proofs = 0
    for shapes, worthwhile in _choices(wanted, left, right):
        for fit in _adequate(shapes, min(int(cost_op_by_op * worthwhile), _HIGHEST_COST)):
            if not _seems_right(fit):
                continue
            try:
                found = proven(fit)
            except ArithmeticError:
                raise NoFit("no bound could be proven on it; it may have a pole, a hole or a cusp") from None
            if found and all(
                abs(a) >= min(abs(b), _WINDOWS[-1]) for a, b in zip(found.interval, fit.interval)
            ):
                return found
            if (proofs := proofs + 1) == _MOST_PROOFS:
                raise NoFit("the fits that are cheap enough could not be proven to meet the tolerance")
    raise NoFit(f"no fit within the tolerance is much cheaper than its ops, which cost {cost_op_by_op}")


def _at(expression: Expr, x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.broadcast_to(evaluate(expression, {"x": x}, {}), x.shape)


def _seems_right(fit: WholeFit) -> bool:
    """On many more points than were fitted, in float32. This spares a proof that must fail."""
    low, high = max(fit.interval[0], fit.knees[0]), min(fit.interval[1], fit.knees[1])
    x = np.linspace(low, high, 1 << 13, dtype="float32")
    y = _at(expression_of(fit.formula, _X), x.astype("float64"))
    return bool(np.all(np.abs(fit.program.run(x) - y) <= 0.98 * (fit.atol + fit.rtol * np.abs(y))))


def _end(wanted: WholeFit, x: np.ndarray, y: np.ndarray) -> _End:
    """The side that `x` runs towards."""
    zero, is_finite = len(x) // 2, np.abs(y) < _LARGEST
    stop = zero + int(np.argmin([*is_finite[zero:], False]))
    if stop == zero + 1 and np.isnan(y[stop:]).all():
        return _End(0.0)
    if stop == zero or abs(x[stop - 1]) < _WINDOWS[-1]:
        raise NoFit(f"it is not finite at x = {x[stop]:g}")
    last = x[stop - 1] if stop < len(x) and np.isnan(y[stop]) else math.copysign(_LARGEST, x[-1])
    start = zero - int(np.argmin([*is_finite[zero::-1], False])) + 1
    x, y = x[start:stop], y[start:stop]
    allowed = _BEYOND_A_KNEE * (wanted.atol + wanted.rtol * np.abs(y))
    slope = (y[-1] - y[-33]) / (x[-1] - x[-33])
    if abs((round(slope, 2) - slope) * x[-1]) < allowed[-1] / 8:
        slope = round(slope, 2)
    slope = float(np.float32(slope)) + 0.0
    # From each point on, the band of offsets for which a line of this slope is close enough.
    top = np.minimum.accumulate((y - slope * x + allowed)[::-1])[::-1]
    bottom = np.maximum.accumulate((y - slope * x - allowed)[::-1])[::-1]
    too_narrow = np.flatnonzero(top - bottom < 1.2 * np.minimum.accumulate(allowed[::-1])[::-1])
    knee = float(x[min(too_narrow[-1] + 1, len(x) - 1)]) if len(too_narrow) else 0.0
    is_settled = abs(knee) <= min(_FARTHEST_KNEE, abs(x[-1]) / 4)
    return _End(float(x[-1]), knee, slope, float(last)) if is_settled else _End(float(x[-1]))


def _choices(wanted: WholeFit, left: _End, right: _End) -> Iterator[tuple[list[WholeFit], float]]:
    """Fits without coefficients, in each form. Those with the widest interval come first."""
    tried = set()
    for window in (math.inf, *_WINDOWS):
        knees, slopes, interval = zip(_side(left, -window), _side(right, window))
        if max(map(abs, interval)) == math.inf or knees + interval in tried:
            continue
        tried.add(knees + interval)
        if knees[0] >= knees[1]:  # The two lines meet.
            knees = (knees[1] - 0.125, knees[0] + 0.125)
        plain, far = replace(wanted, interval=interval, knees=knees, slopes=slopes), max(map(abs, knees))
        shapes = [plain]
        if math.isfinite(knees[0]) == math.isfinite(knees[1]):
            shapes += [replace(plain, form=form, knees=(-far, far)) for form in FORMS if form != "plain"]
        yield shapes, _WORTHWHILE if window == math.inf else _WORTHWHILE_IN_A_WINDOW


def _side(end: _End, window: float) -> tuple[float, float, float]:
    """Its knee, its slope, and the end of the interval."""
    if end.knee is not None and abs(end.knee) < abs(window):
        return end.knee, end.slope, end.last
    last = window if math.isinf(window) and end.reach else min(window, end.reach, key=abs)
    return math.copysign(math.inf, window), 0.0, last


def _adequate(shapes: list[WholeFit], highest_cost: int) -> Iterator[WholeFit]:
    """The fits that meet the tolerance on their samples, the cheapest first."""
    candidates = []
    for shape in shapes:
        if (samples := _samples(shape)) is None:
            continue
        for is_ratio in (False, True):
            ladder = [_with_degrees(shape, each) for each in _degrees(is_ratio)]
            ladder = [fit for fit in ladder if fit.cost <= highest_cost]
            # If the dearest few do not fit, the others will not.
            if any(_fitted(fit, samples) for fit in ladder[: -4 if is_ratio else -2 : -1]):
                candidates += [(fit, samples) for fit in ladder]
    for fit, samples in sorted(candidates, key=lambda pair: pair[0].cost):
        if fitted := _fitted(fit, samples):
            yield fitted


def _degrees(is_ratio: bool) -> list[tuple[int, int]]:
    if not is_ratio:
        return [(degree, 0) for degree in range(1, _HIGHEST_COST // 2 + 2)]
    return sorted(((p, q) for q in range(1, 9) for p in range(max(q - 2, 0), q + 3)), key=sum)


def _with_degrees(shape: WholeFit, degrees: tuple[int, int]) -> WholeFit:
    return replace(shape, numerator=(0.0,) * (degrees[0] + 1), denominator=(1.0, *(0.0,) * degrees[1]))


def _fitted(fit: WholeFit, samples: Samples) -> WholeFit | None:
    ratio = minimax(samples, (len(fit.numerator) - 1, len(fit.denominator) - 1))
    if ratio is None or ratio.error > _ON_SAMPLES:
        return None
    try:
        p, q = round_ratio(samples, ratio.numerator, ratio.denominator, "float32", [len(fit.numerator)])
    except ArithmeticError:
        return None
    return replace(fit, numerator=p, denominator=q) if all(map(math.isfinite, p + q)) else None


def _samples(shape: WholeFit) -> Samples | None:
    """Every x with one argument wants R there in a band. None if those disagree: the form does not suit."""
    low, high = max(shape.interval[0], shape.knees[0]), min(shape.interval[1], shape.knees[1])
    fractions = (1 - np.cos(np.linspace(0, np.pi, _SAMPLES))) / 2
    x = low + (high - low) * fractions
    if shape.form != "plain":
        x = np.outer([-1, 1], max(-low, high) * np.sin(np.linspace(0, np.pi / 2, _SAMPLES // 2))).ravel()
    x = np.concatenate([x, _GRID[(low >= _GRID) | (high <= _GRID)]])
    x = x[(shape.interval[0] <= x) & (x <= shape.interval[1])]
    y, parts = _at(expression_of(shape.formula, _X), x), shape.parts(_X)
    if not np.all(np.abs(y[(low <= x) & (x <= high)]) < _LARGEST):
        return None
    x, y = (each[(np.abs(y) < _LARGEST) & ((x != 0) | (shape.form != "odd"))] for each in (x, y))
    a, rest = _at(parts.argument, x), y - _at(parts.line, x)
    allowed = (shape.atol + shape.rtol * np.abs(y)) * np.where((low < x) & (x < high), 1, _BEYOND_A_KNEE)
    if shape.form == "odd":
        rest, allowed = rest / a, allowed / np.abs(a)
    points, which = np.unique(a * a if shape.form in ("even", "odd") else a, return_inverse=True)
    top, bottom = np.full(len(points), np.inf), np.full(len(points), -np.inf)
    np.minimum.at(top, which, rest + allowed)
    np.maximum.at(bottom, which, rest - allowed)
    if not np.all(top > bottom):
        return None
    columns = (points, (top + bottom) / 2, 2 / (top - bottom))
    return Samples(*(np.array([Decimal(number) for number in column]) for column in columns))
