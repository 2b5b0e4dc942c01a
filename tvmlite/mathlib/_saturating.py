"""Forms for tanh and erf: odd functions that rise to 1."""

from tvmlite.arith._expr import Expr
from tvmlite.mathlib._builder import Best, Builder, Parts, Reach, at_least, at_most, copysign, fma
from tvmlite.mathlib._program import Fit
from tvmlite.mathlib._reductions import expm1


def _odd_ratio(k: Builder, x: Expr, square: Expr, limit: float) -> Expr:
    recipe = Best(Fit(k.expression, (0.0, limit), (0.0,), power=2), is_ratio=True, monic=True)
    return k.approximate("ratio", recipe, x, square, times=x)


def odd(k: Builder, x: Expr) -> Expr:
    """x p(x^2) / q(x^2), with x clamped at the first float whose rounded result is 1."""
    (limit,) = k.numbers("clamp", Reach(f"1 - {k.expression}"))
    a = k.let("a", k.clamp(x, -limit, limit))
    return _odd_ratio(k, a, k.let("s", a * a), limit)


def saturating(k: Builder, x: Expr) -> Expr:
    """The same ratio with only x^2 clamped: past the clamp the result climbs on to 1, and is cut there.

    That is one more operation than `odd`, but needs no search among floats, and so suits any fit.
    """
    (limit,) = k.numbers("square_clamp", Reach(f"1 - {k.expression}", power=2))
    y = k.let("y", _odd_ratio(k, x, k.let("s", k.clamp(x * x, high=limit)), limit**0.5))
    return at_least(at_most(y, 1.0), -1.0)


def tanh_by_expm1(k: Builder, x: Expr) -> Expr:
    """m / (m + 2) with m = e^(2|x|) - 1."""
    (limit,) = k.numbers("clamp", Reach("1 - tanh(x)"))
    a = k.let("a", k.clamp(abs(x), high=limit))
    m = expm1(k, k.let("g", a + a))
    return copysign(m / (m + 2.0), x)


def erf_by_expm1(k: Builder, x: Expr) -> Expr:
    """1 - e^g, where g = log(erfc |x|) is nearly a parabola: one formula serves the whole line."""
    (limit,), (slope,) = k.numbers("clamp", Reach("erfc(x)")), k.split("slope", Parts("-2/sqrt(pi)", 1))
    a = k.let("a", k.clamp(abs(x), high=limit))
    fit = Fit("log(erfc(x)) + 2*x/sqrt(pi)", (0.0, limit), (0.0, 0.0))
    bend = k.approximate("bend", Best(fit, is_ratio=True, beside="erf(x)/erfc(x)"), a, a, times=a * a)
    return copysign(expm1(k, k.let("g", fma(a, slope, bend))), x)
