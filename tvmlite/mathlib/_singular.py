"""Surveys a user's function: its poles, zeros, kinks and period. All of it only guides the search."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np
import sympy

from tvmlite.errors import InputError
from tvmlite.mathlib._decimal_interval import Box, Singular
from tvmlite.mathlib._holes import KINKS, halves, holes_of, is_narrow, linear
from tvmlite.mathlib._proof import Target, grid
from tvmlite.mathlib._runs import floats_at, numbers_of
from tvmlite.mathlib._series import X, expand, value_of
from tvmlite.mathlib._user_forms import Period

Span = tuple[float, float]
_MOST_BOXES, _SURVEYED = 5000, 200
#: A least value is a suspect if a neighbour is this much greater.
_DIP = Decimal("1.001")
_WAVES = (sympy.sin, sympy.cos, sympy.tan, sympy.cot)


def points_of(interval: Span, count: int = _SURVEYED) -> list[float]:
    """The ends, 0, a grid, and on a wide interval some points in every few binades."""
    low, high = interval
    points, far = {low, high, min(max(low, 0.0), high), *grid(interval, count)}, max(-low, high)
    near = max(low, -high, min(far, 1) * 2.0**-6 if low <= 0 <= high else 0)
    if far > 64 * near > 0:
        first, last = math.frexp(near)[1], math.frexp(far)[1]
        steps = {8 * first + 8 * (last - first) * i // (count // 4) for i in range(count // 4)}
        sizes = [math.ldexp(0.5 + step % 8 / 16, step // 8) for step in steps]
        points |= {x for size in sizes for x in (size, -size) if low < x < high}
    return sorted(points)


def _target(f: sympy.Expr, interval: Span) -> Target:
    return Target(f, interval, holes=holes_of(f, interval))


@lru_cache(64)
def survey(f: sympy.Expr, interval: Span) -> dict[float, Decimal]:
    """Its values, where it has them."""
    target, values = _target(f, interval), {}
    for x in points_of(interval):
        if (value := _value(target, x)) is not None:
            values[x] = value
    return values


def _value(target: Target, x: float) -> Decimal | None:
    try:
        (box,) = target.expand(Box.of(x), 1)
    except Singular:
        return None
    return Decimal(0) if 0 in box else box.middle


def require_finite(f: sympy.Expr, interval: Span) -> None:
    """Bisect towards any point where interval arithmetic cannot bound the function."""
    target, pending = _target(f, interval), [interval]
    for _ in range(_MOST_BOXES):
        low, high = pending.pop()
        try:
            bounded = math.isfinite(target.expand(Box.of(low, high), 1)[0].magnitude)
        except Singular:
            bounded = False
        if not bounded and is_narrow(low, high):
            near = 0 if max(-low, high) < 1e-45 else low / 2 + high / 2
            at_an_end = low == interval[0] or high == interval[1]
            raise InputError(
                f"the function has a pole, overflows or is not real near x = {near:.7g}; choose an interval "
                "where it is finite" + ". If it has a limit there, move that end just inside" * at_an_end
            )
        pending += [] if bounded else halves(low, high)[::-1]
        if not pending:
            return


def zeros_of(f: sympy.Expr, interval: Span, dtype: str) -> Iterator[Span]:
    """The floats on either side of each zero, or the zero twice if it is a float. Some may be missed."""
    target, values = _target(f, interval), survey(f, interval)
    points, sizes = list(values), [abs(value) for value in values.values()]

    def at(number: int) -> float:
        return float(floats_at(np.array([number]), dtype)[0]) + 0.0

    @lru_cache
    def size(number: int) -> Decimal:
        return Decimal("inf") if (value := _value(target, at(number))) is None else abs(value)

    for i, x in enumerate(points):
        before, after = max(i - 1, 0), min(i + 1, len(points) - 1)
        if sizes[i] > min(sizes[before], sizes[after]) or sizes[i] * _DIP >= max(sizes[before], sizes[after]):
            continue
        if not sizes[i] and float(np.dtype(dtype).type(x)) == x:
            yield x + 0.0, x + 0.0
            continue
        if points[before] <= 0 <= points[after] and _value(target, 0.0) == 0:
            yield 0.0, 0.0
            continue
        low, high = numbers_of(np.array([points[before], points[after]], dtype)).tolist()
        while high - low > 2:  # Ternary search for the bottom of the dip.
            left, right = low + (high - low) // 3, high - (high - low) // 3
            low, high = (low, right) if size(left) < size(right) else (left, high)
        best = min(range(low, high + 1), key=size)
        beside = min(best - 1, best + 1, key=size)
        if not size(best):
            yield at(best), at(best)
        elif size(best) * Decimal("1.1") < max(size(best - 1), size(best + 1)) < math.inf:
            yield at(min(best, beside)), at(max(best, beside))


@dataclass(frozen=True)
class Singularity:
    below: float
    above: float
    #: Whether the function has no series across it, though it is finite.
    breaks: bool
    #: Whether a derivative grows without bound towards it.
    is_steep: bool


def singularities_of(f: sympy.Expr, interval: Span, dtype: str) -> list[Singularity]:
    """Those in the interval or close to it: where the argument of some function in f reaches an edge."""
    edges: list[tuple[sympy.Expr, bool, bool]] = []
    for node in dict.fromkeys(sympy.preorder_traversal(f)):
        if not (node.args and node.has(X)):
            continue
        first = node.args[0]
        if node.func is sympy.Abs:
            edges.append((first, True, False))
        elif node.func in KINKS:  # Only where the lead changes.
            rivals = ((a, [b for b in node.args if b is not a]) for a in node.args[1:])
            edges += [(a - node.func(*others, evaluate=False), True, False) for a, others in rivals]
        elif node.func is sympy.log or (node.is_Pow and not (node.exp.is_Integer and node.exp > 0)):
            edges.append((first, not (node.is_Pow and node.exp.is_Integer), True))
        elif node.func in (sympy.asin, sympy.acos, sympy.acosh, sympy.atanh):
            edges += [(first - 1, True, True), (first + 1, True, True)]
    (low, high), largest = interval, float(np.finfo(dtype).max)
    margin = high / 16 - low / 16
    spans = [interval, (max(low - margin, -largest), low), (high, min(high + margin, largest))]
    return [
        Singularity(*zero, breaks, is_steep)
        for edge, breaks, is_steep in dict.fromkeys(edges)
        for span in spans
        if edge.has(X) and span[0] < span[1]
        for zero in zeros_of(edge, span, dtype)
    ]


def _vanishes(f: sympy.Expr, point: sympy.Expr) -> bool:
    try:
        return expand(f, value_of(point), 1)[0].magnitude < 1e-30
    except Singular:
        return False


def period_of(f: sympy.Expr, at_a_zero: bool) -> Period | None:
    """If x occurs only in waves whose periods are fractions, or fractions of pi. This much is proven."""
    lines = {wave: line for wave in f.atoms(*_WAVES) if (line := linear(wave.args[0]))}
    if not lines or f.xreplace({wave: sympy.Dummy() for wave in lines}).has(X):
        return None
    periods = [abs(2 * sympy.pi / slope).as_coeff_Mul() for slope, _ in lines.values()]
    if {unit for _, unit in periods} not in ({sympy.pi}, {sympy.S.One}):
        return None
    unit, fractions = periods[0][1], [fraction for fraction, _ in periods]
    period = sympy.Rational(math.lcm(*(x.p for x in fractions)), math.gcd(*(x.q for x in fractions)))

    def moved(by: sympy.Expr) -> sympy.Expr:
        return f.xreplace({wave: wave.func(a * X + b + a * by * unit) for wave, (a, b) in lines.items()})

    for _ in range(4):
        period /= 2 if moved(period / 2) == moved(0) else 1
    flips = moved(period / 2) == -moved(0)
    period /= 2 if flips else 1
    if max(period.p, period.q) > 2**24:
        return None
    phases = [sympy.Rational(quarters, 4) for quarters in (0, 2, 1, 3)]
    phase = next((x for x in phases if at_a_zero and _vanishes(f, x * period * unit)), 0)
    return Period(float(period.p), float(period.q), float(unit == sympy.pi), float(flips), float(phase))
