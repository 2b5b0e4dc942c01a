"""Rigorous bounds on how far a ratio of polynomials, in exact arithmetic, is from its target.

The interval is bisected until, on each part, the target f equals its Taylor polynomial to within a small
remainder that interval arithmetic bounds. Then p - q f is a polynomial, which is bounded on many pieces.
Nothing is sampled. `_analysis.py` adds the rounding.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache

import numpy as np
import sympy

from tvmlite.mathlib import _series as series
from tvmlite.mathlib._decimal_interval import Box, Singular
from tvmlite.mathlib._holes import holes_of, reaching, without_kinks
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._program import Fit
from tvmlite.mathlib._remez import Samples, in_high_precision
from tvmlite.mathlib._series import Interval, Series, mp

_ORDER = 16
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
    if expression.func is sympy.log and expression.args[0].has(sympy.exp):  # Intervals miss what cancels.
        expression = sympy.expand_log(expression)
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
    #: The least and greatest |target|.
    least: np.ndarray
    greatest: np.ndarray


@in_high_precision
def enclose(target: Target, numerator: Sequence[float], denominator: Sequence[float]) -> Pieces:
    start, stop = target.interval
    cuts = sorted({start, stop, *(root for root in target.roots if start < root < stop)})
    pending, done = [(low, high, math.inf) for low, high in itertools.pairwise(cuts)], []
    sizes = {x: _least_size(target, x) for x in (start, (start + stop) / 2, stop)}
    negligible = 1e-30 * max(sizes.values())
    for _ in range(_MOST_PARTS):
        low, high, expected = pending.pop()
        centre = (low + high) / 2
        narrow = high - low < max(1e-15 * abs(centre), 1e-18 * (stop - start))
        # At a kink no derivative is bounded, but on a narrow enough part the plain range will do.
        order = 0 if narrow else _ORDER
        part, sharp = None, False
        if (rest := _remainder(target, low, high, order)) < math.inf and (narrow or rest <= expected):
            count = max(_PIECES, int(32 * _PIECES * (high - low) / (stop - start)))
            part, doubt = _enclose_part(target, numerator, denominator, low, high, order, count)
            needed = 0.002 * (part.error - doubt).mean() + 1e-21 * part.greatest.min() + negligible
            # Where f nearly vanishes at an end, a relative bound needs short parts.
            steep = any(
                0 < 16 * sizes.get(end, 0) < part.greatest.max() for end in {low, high} & {start, stop}
            )
            sharp = doubt <= needed and not steep
            expected = (
                0.01 * part.error.max() + needed if doubt < 0.1 * part.error.max() < math.inf else expected
            )
        if part and np.isfinite(part.error).all() and (sharp or narrow):
            done.append([*vars(part).values()])
        elif narrow:
            break
        else:
            pending += [(low, centre, expected), (centre, high, expected)]
        if not pending:
            return Pieces(*np.hstack(done))
    raise Unproven(centre)


def _least_size(target: Target, x: float) -> float:
    try:
        return float(abs(target.expand(Box.of(x), 1)[0]).low)
    except Singular:
        raise Unproven(x) from None


def _radius(low: float, high: float) -> float:
    return max((low + high) / 2 - low, high - (low + high) / 2) * SLACK


@lru_cache(4096)
def _remainder(target: Target, low: float, high: float, order: int) -> float:
    """Lagrange's form: the coefficient is taken somewhere in the part."""
    try:
        last = target.expand(Box.of(low, high), order + 1)[order]
        return (last * Box.of(_radius(low, high)) ** order).magnitude
    except Singular:
        return math.inf


@lru_cache(4096)
def _model(target: Target, low: float, high: float, order: int) -> tuple[np.ndarray, float]:
    """The target as a polynomial in (x - centre) / radius, and how far it may be from that."""
    box = Box.of((low + high) / 2) if order else Box.of(low, high)
    scales = itertools.accumulate([Box.of(_radius(low, high))] * order, operator.mul, initial=Box.of(1))
    try:
        terms = [term * scale for term, scale in zip(target.expand(box, order or 1), scales)]
    except Singular:
        return np.array([Decimal(0)]), math.inf
    doubt = sum(float(term.width) for term in terms) + (_remainder(target, low, high, order) if order else 0)
    return np.array([term.middle for term in terms]), doubt * SLACK


def _enclose_part(
    target: Target,
    numerator: Sequence[float],
    denominator: Sequence[float],
    low: float,
    high: float,
    order: int,
    count: int,
) -> tuple[Pieces, float]:
    """The bounds on `count` pieces, and how much of the error is only doubt about the target."""
    f, doubt = _model(target, low, high, order)
    centre, radius = (low + high) / 2, _radius(low, high)
    t = np.array([Decimal(centre) - Decimal(target.centre), Decimal(radius)])
    t = np.convolve(t, t) if target.power == 2 else t
    (p, p_doubt), (q, q_doubt) = _composed(numerator, t), _composed(denominator, t)
    edges = np.linspace(low, high, count + 1)
    offsets = (edges - centre) / radius
    with np.errstate(all="ignore"):
        least, greatest = _sizes(f, offsets, doubt)
        least_q, _ = _sizes(q, offsets, q_doubt)
        residual = np.polysub(p[::-1], np.convolve(q, f)[::-1])[::-1]
        _, error = _sizes(residual, offsets, p_doubt + 2 * q_doubt * float(sum(abs(f))))
        error = np.nan_to_num(error / least_q * SLACK + doubt, nan=np.inf, posinf=np.inf)
    return Pieces(edges[:-1], edges[1:], error, least, greatest), doubt


def _composed(coefficients: Sequence[float], t: np.ndarray) -> tuple[np.ndarray, float]:
    """A polynomial of the polynomial t, and a bound on what rounding the decimals did to it."""
    total, size, reach = np.array([Decimal(coefficients[-1])]), abs(Decimal(coefficients[-1])), sum(abs(t))
    for coefficient in map(Decimal, reversed(coefficients[:-1])):
        total, size = np.convolve(total, t), size * reach + abs(coefficient)
        total[0] += coefficient
    return total, 1e-60 * float(size)


def _sizes(polynomial: np.ndarray, offsets: np.ndarray, doubt: float) -> tuple[np.ndarray, np.ndarray]:
    """Its least and greatest magnitude between each two offsets, which lie in [-1, 1]."""
    known = polynomial.astype(float)
    # Between two points a polynomial strays from its chord by at most h^2 / 8 of its second derivative.
    bend = sum(k * (k - 1) * abs(term) for k, term in enumerate(known))
    rounding = 1e-15 * len(known) * sum(np.abs(known))
    spread = doubt + bend * np.diff(offsets) ** 2 / 8 + rounding
    values = np.polyval(known[::-1], offsets)
    left, right = np.abs(values[:-1]), np.abs(values[1:])
    least = np.where(np.sign(values[:-1]) == np.sign(values[1:]), np.minimum(left, right) - spread, 0)
    return np.maximum(least, 0), np.maximum(left, right) + spread
