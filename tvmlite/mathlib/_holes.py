"""Prepares a formula for expansion on an interval: finds its holes, and opens kinks that lie outside."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

import sympy

from tvmlite.mathlib._decimal_interval import Box, Singular
from tvmlite.mathlib._series import X, expand, multiplicity, value_of

KINKS = (sympy.Abs, sympy.Max, sympy.Min)
_MOST_BOXES = 300


def halves(low: float, high: float) -> list[tuple[float, float]]:
    """Split at 0, or nearer to it where the ends differ greatly in size, since floats crowd there."""
    near, far = sorted((low, high), key=abs)
    cut = 0.0 if low < 0 < high else far / 16 if abs(far) > 256 * abs(near) else low / 2 + high / 2
    return [(low, cut), (cut, high)]


def is_narrow(low: float, high: float) -> bool:
    return high - low <= max(1e-15 * max(-low, high), 1e-60)


def _value(f: sympy.Expr, box: Box, hole: sympy.Expr | None = None) -> Box | None:
    try:
        return expand(f, box, 1, hole)[0]
    except Singular:
        return None


def _is_nonnegative(f: sympy.Expr, interval: tuple[float, ...]) -> bool:
    pending = [(interval[0], interval[1])]
    for _ in range(_MOST_BOXES):
        low, high = pending.pop()
        if not ((value := _value(f, Box.of(low, high))) and value.is_nonnegative):
            if is_narrow(low, high) or (value and value.high < 0):
                return False
            pending += halves(low, high)
        if not pending:
            return True
    return False


@lru_cache(256)
def without_kinks(f: sympy.Expr, interval: tuple[float, ...]) -> sympy.Expr:
    """f, with each abs, max and min that provably keeps to one side replaced by that side."""

    def opened(kink: sympy.Expr) -> sympy.Expr:
        sides = (kink.args[0], -kink.args[0]) if kink.func is sympy.Abs else kink.args
        sign = -1 if kink.func is sympy.Min else 1
        for side in sides:
            if all(_is_nonnegative(sign * (side - other), interval) for other in sides):
                return side
        return kink

    return f.replace(lambda node: node.func in KINKS, opened)


@lru_cache(256)
def holes_of(f: sympy.Expr, interval: tuple[float, ...]) -> tuple[sympy.Expr, ...]:
    """The exact points in or near the interval where f is 0 / 0, as far as they can be guessed."""
    powers = sorted(f.atoms(sympy.Pow), key=sympy.default_sort_key)
    divisors = [each.base for each in powers if each.exp.is_Integer and each.exp < 0 and each.has(X)]
    zeros = dict.fromkeys(zero for divisor in divisors for zero in _exact_zeros(divisor, interval))
    return tuple(zero for zero in zeros if _value(f, value_of(zero), zero))


def _exact_zeros(f: sympy.Expr, interval: tuple[float, ...]) -> list[sympy.Expr]:
    if line := linear(f):
        return [-line[1] / line[0]]
    zeros = [guess for guess in map(sympy.S, (0, 1, -1)) if multiplicity(f, guess) > 0]
    pending = [(interval[0], interval[1])]
    for _ in range(_MOST_BOXES):
        if not pending:
            break
        low, high = pending.pop(0)
        box, zero = reaching(Box.of(low, high), zeros)
        if _value((1 if zero is None else (X - zero) ** multiplicity(f, zero)) / f, box, zero) is None:
            zeros += [z for z in _simple_numbers(low, high) if z not in zeros and multiplicity(f, z) > 0]
            pending += [] if is_narrow(low, high) else halves(low, high)
    return zeros


def reaching(box: Box, points: Sequence[sympy.Expr]) -> tuple[Box, sympy.Expr | None]:
    """The box stretched to the nearest point, if that is near: dropping a zero is tighter than dividing."""
    if not points:
        return box, None
    gap, index = min((abs(box - value_of(point)).low, index) for index, point in enumerate(points))
    if gap > 1e-20 and float(gap) >= 8 * float(box.width):
        return box, None
    return box.hull(value_of(points[index])), points[index]


def linear(f: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr] | None:
    """a and b, if f is a x + b."""
    if f == X:
        return sympy.S.One, sympy.S.Zero
    if not ((f.is_Add or f.is_Mul) and f.has(X)):
        return None
    number, rest = f.as_independent(X, as_Add=f.is_Add)
    if rest == f or (inner := linear(rest)) is None:
        return None
    return (inner[0], inner[1] + number) if f.is_Add else (inner[0] * number, inner[1] * number)


def _simple_numbers(low: float, high: float) -> Iterator[sympy.Expr]:
    """The simplest fraction in the interval, and the simplest such multiple of pi."""
    for unit in (sympy.S.One, sympy.pi):
        middle = Fraction((low + high) / 2 / float(unit))
        for limit in (1, 4, 12, 100, 10**4):
            if low <= float(fraction := middle.limit_denominator(limit)) * float(unit) <= high:
                yield sympy.Rational(fraction.numerator, fraction.denominator) * unit
                break
