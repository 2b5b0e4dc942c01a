"""The arithmetic of a user's fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tvmlite.arith._expr import Expr, apply
from tvmlite.mathlib._program import Fit, Fitted, Program

if TYPE_CHECKING:
    from tvmlite.mathlib._record import Approximation


def _minus(x: Expr, number: float) -> Expr:
    return x - number if number > 0 else x + -number if number else x


def _clamped_rational(k: Program, record: Approximation, x: Expr) -> Expr:
    """p(t) / q(t) times (x - root) for each root, where t = (x - centre)^power."""
    (centre,), (power,) = record.constant("centre"), record.constant("power")
    if power not in (1, 2):
        raise ValueError("the power must be 1 or 2")
    (low, high), roots = record.interval, record.constant("roots")
    t = a = k.let("a", k.clamp(k.let("a", k.clamp(x, low=low)), high=high))
    if centre:
        t = k.let("t", _minus(t, centre))
    if power == 2:
        t = k.let("t", t * t)
    fit = Fit(record.function, (low, high), roots, centre, int(power))
    y = k.ratio(Fitted(fit, a, record.numerator, record.denominator), t)
    for root in roots:
        y = y * _minus(a, root)
    # A constant would not carry a NaN along by itself.
    return apply("if_equal", y, a, a) if len(record.numerator) == len(record.denominator) == 1 else y


def _rational(k: Program, record: Approximation, x: Expr) -> Expr:
    """The same, but NaN outside the interval."""
    y = k.let("y", _clamped_rational(k, record, x))
    return apply("if_equal", y, dict(k.steps)["a"], x)


USER_FORMS: dict[str, Callable[[Program, Approximation, Expr], Expr]] = {
    "rational": _rational,
    "clamped_rational": _clamped_rational,
}
