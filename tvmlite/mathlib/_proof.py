"""Rigorous bounds on how far a ratio of polynomials, evaluated in floating point, is from its target.

The interval is bisected until, on each part, the error equals its Taylor polynomial to within a small
remainder that interval arithmetic bounds. That polynomial is then bounded on 256 pieces of the part, and a
running error analysis of Horner's rule adds the rounding on each piece. Nothing is sampled.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache

import numpy as np
import sympy

from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.mathlib import _series as series
from tvmlite.mathlib._decimal_interval import Box, Singular
from tvmlite.mathlib._holes import holes_of, reaching, without_kinks
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._program import Fit
from tvmlite.mathlib._remez import Samples, in_high_precision
from tvmlite.mathlib._series import Interval, Series, mp

_ORDER = 12
_PIECES = 256
_MOST_PARTS = 1500
_GRID = 500
#: Covers the float64 rounding in the bounds' own arithmetic.
SLACK = 1 + 1e-9


class Unproven(ArithmeticError):
    """No finite bound was found near the point in `args[0]`."""


@dataclass(frozen=True)
class Target:
    """What p(t) / q(t) approximates: `expression` over (x - root) for each root; t = (x - centre)^power."""

    expression: sympy.Expr
    interval: tuple[float, ...]
    roots: tuple[float, ...] = ()
    centre: float = 0.0
    power: int = 1
    #: Where the expression divides by zero, and is taken at its limit.
    holes: tuple[sympy.Expr, ...] = ()

    def expand(self, box: Box, n: int) -> Series:
        roots = [_exact(root) for root in self.roots]
        box, point = reaching(box, [*self.holes, *roots])
        inside = roots.count(point)
        result = series.expand(self.expression, box, n + inside, point if point in self.holes else None)
        result = result[inside:]
        for root in roots:
            if root != point:
                result = series.divide(result, [box - series.value_of(root), Box.of(1)], n)
        return result

    def taylor(self, box: Interval, n: int) -> list[Interval]:
        """`expand`, from and to mpmath's intervals."""
        return series.in_mpmath(lambda box: self.expand(box, n), box)

    def value(self, x: float) -> Decimal:
        return self.expand(Box.of(x), 1)[0].middle

    @in_high_precision
    def samples(
        self,
        weight: Callable[[Decimal, Decimal], Decimal] = lambda x, y: 1 / abs(y),
        points: Sequence[float] | None = None,
    ) -> Samples:
        """Values to fit. The weight is a function of x and the value; by default the error is relative."""
        points = grid(self.interval) if points is None else points
        values = [+self.value(x) for x in points]
        return Samples(
            np.array([(Decimal(x) - Decimal(self.centre)) ** self.power for x in points]),
            np.array(values),
            np.array([weight(Decimal(x), y) for x, y in zip(points, values)]),
        )


_exact = lru_cache(256)(sympy.Rational)


@lru_cache(256)
def target_of(fit: Fit) -> Target:
    """Raises Unproven at a root where the expression is not exactly zero."""
    expression = without_kinks(parse(fit.expression), fit.interval)
    for root in set(fit.roots):
        if series.multiplicity(expression, _exact(root)) < fit.roots.count(root):
            raise Unproven(root)
    holes = holes_of(expression, fit.interval)
    return Target(expression, fit.interval, fit.roots, fit.centre, fit.power, holes)


@cache
def _fractions(count: int) -> list[float]:
    chebyshev = [float(1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count // 2)]
    return chebyshev + [3**i / 4**i for i in range(16, 64, _GRID // count)]


def grid(interval: Sequence[float], count: int = _GRID) -> list[float]:
    """Chebyshev points, and a few more that close in on each end."""
    low, high = interval
    points = {x for f in _fractions(count) for x in (low + (high - low) * f, high - (high - low) * f)}
    return sorted(x for x in points if low < x < high)


@dataclass(frozen=True)
class Pieces:
    """Bounds that hold on each of many pieces [low, high], which together cover the interval."""

    low: np.ndarray
    high: np.ndarray
    #: |p / q - target| in exact arithmetic.
    error: np.ndarray
    #: The least and greatest |target|, and the least |q|.
    least: np.ndarray
    greatest: np.ndarray
    least_q: np.ndarray


def enclose(target: Target, numerator: Sequence[float], denominator: Sequence[float]) -> Pieces:
    def expand(box: Box, n: int) -> list[Series]:
        t = [box - Box.of(target.centre), Box.of(1)][:n]
        t = [t[0] ** 2, 2 * t[0], Box.of(1)][:n] if target.power == 2 else t
        value, q = target.expand(box, n), series.polynomial(denominator, t, n)
        ratio = series.divide(series.polynomial(numerator, t, n), q, n)
        return [series.padded(a, n) for a in (series.add(ratio, series.scaled(value, -1)), value, q)]

    start, stop = target.interval
    cuts = sorted({start, stop, *(root for root in target.roots if start < root < stop)})
    pending, done = list(itertools.pairwise(cuts)), []
    for _ in range(_MOST_PARTS):
        low, high = pending.pop()
        centre = (low + high) / 2
        narrow = high - low < max(1e-13 * abs(centre), 1e-15 * (stop - start))
        # At a kink no derivative is bounded, but on a narrow enough part the plain range will do.
        if (part := _enclose_part(expand, low, high, 0 if narrow else _ORDER)) is not None:
            done.append(part)
        elif narrow:
            break
        else:
            pending += [(low, centre), (centre, high)]
        if not pending:
            return Pieces(*np.hstack(done))
    raise Unproven(centre)


def _enclose_part(
    expand: Callable[[Box, int], list[Series]], low: float, high: float, order: int
) -> np.ndarray | None:
    centre = (low + high) / 2
    try:
        over_part = expand(Box.of(low, high), order + 1)
        at_centre = expand(Box.of(centre), order) if order else [[], [], []]
    except Singular:
        return None
    edges = np.linspace(low, high, _PIECES + 1)
    radius = max(centre - low, high - centre) * SLACK
    offsets = (edges - centre) / radius
    scales = list(itertools.accumulate([Box.of(radius)] * order, operator.mul, initial=Box.of(1)))
    ranges = []
    for coefficients, last in zip(at_centre, over_part):
        # Lagrange's form: the last term's coefficient is taken somewhere in the part.
        terms = [term * scale for term, scale in zip([*coefficients, last[order]], scales)]
        known = np.array([float(term.middle) for term in terms[: order or 1]])
        if not max(term.magnitude for term in terms) < 1e305:
            return None
        doubt = sum((term - Box.of(float(k))).magnitude for term, k in zip(terms, [*known, 0.0]))
        # Between two edges a polynomial strays from its chord by at most h^2 / 8 of its second derivative.
        bend = sum(k * (k - 1) * abs(term) for k, term in enumerate(known))
        spread = doubt + bend * np.diff(offsets) ** 2 / 8 + 1e-14 * np.abs(known).sum()
        values = np.polyval(known[::-1], offsets)
        left, right = np.abs(values[:-1]), np.abs(values[1:])
        least = np.where(np.sign(values[:-1]) == np.sign(values[1:]), np.minimum(left, right) - spread, 0)
        ranges.append((np.maximum(least, 0), np.maximum(left, right) + spread, doubt))
    (_, error, doubt), (least, greatest, value_doubt), (least_q, _, _) = ranges
    sharp = doubt <= 0.002 * error.mean() + 1e-21 * greatest.min() and value_doubt <= 0.01 * greatest.mean()
    if least_q.min() > 0 and (sharp or not order):
        return np.array([edges[:-1], edges[1:], error, least, greatest, least_q])
    return None


def computed_error(
    pieces: Pieces, target: Target, numerator: Sequence[float], denominator: Sequence[float], dtype: str
) -> np.ndarray:
    """On each piece, a bound on |computed p / computed q - target|. The division's rounding is left out."""
    u = unit_roundoff(dtype)
    t = (pieces.low + pieces.high) / 2 - target.centre
    radius = (pieces.high - pieces.low) / 2 + 1e-15 * (np.abs(t) + abs(target.centre))
    t_error = u * (np.abs(t) + radius) if target.centre else np.zeros_like(t)
    with np.errstate(all="ignore"):
        if target.power == 2:
            size = np.abs(t) + radius
            t_error = t_error * (2 * size + t_error) + _rounding((size + t_error) ** 2, dtype)
            t, radius = t * t, radius * (np.abs(t) + size) * SLACK
        p_error, q_error = (_horner_error(c, t, radius, t_error, dtype) for c in (numerator, denominator))
        room = pieces.least_q - q_error
        total = pieces.error + (p_error + (pieces.greatest + pieces.error) * q_error) / room
    return np.where((room > 0) & np.isfinite(total), total * SLACK, np.inf)


def _horner_error(
    coefficients: Sequence[float], t: np.ndarray, radius: np.ndarray, t_error: np.ndarray, dtype: str
) -> np.ndarray:
    """The exact partial sum lies in `value` +- `spread`, and the computed one within `error` of it."""
    value, spread, error = np.full_like(t, coefficients[-1]), np.zeros_like(t), np.zeros_like(t)
    for coefficient in reversed(coefficients[:-1]):
        size = np.abs(value) + spread
        error = error * (np.abs(t) + radius + t_error) + size * t_error
        spread = spread * np.abs(t) + size * radius + 1e-15 * (np.abs(value * t) + abs(coefficient))
        value = value * t + coefficient
        error = error + _rounding(np.abs(value) + spread + error, dtype)
    return error


def _rounding(size: np.ndarray, dtype: str) -> np.ndarray:
    """The most that rounding changes a number no larger than `size`: half a unit in its last place."""
    info = np.finfo(dtype)
    half_ulp = np.ldexp(unit_roundoff(dtype), np.frexp(size * SLACK)[1] - 1)
    return np.where(size < float(info.max), np.maximum(half_ulp, float(info.smallest_subnormal)), np.inf)
