"""The arithmetic around each fitted ratio: argument reduction, clamps and scaling.

Every form is free of branches, so that a loop over it vectorises. `_bounds.py` analyses the rounding of
exactly these steps: change the two together.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tvmlite.arith._dtypes import bits_dtype
from tvmlite.arith._expr import Cast, Expr, apply, const
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._user_forms import USER_FORMS

if TYPE_CHECKING:
    from tvmlite.mathlib._record import Approximation

fma, at_most, at_least, copysign = (
    functools.partial(apply, name) for name in ("fma", "at_most", "at_least", "copysign")
)


def program_of(record: Approximation) -> Program:
    program = Program(record.dtype)
    x = program.input("x").astype(record.precision)
    program.result = FORMS[record.form](program, record, x).astype(record.dtype)
    return program


def layout(dtype: str) -> tuple[int, int]:
    """The number of stored mantissa bits, and the exponent's bias."""
    return int(np.finfo(dtype).nmant), int(np.finfo(dtype).maxexp) - 1


def _bits(x: Expr) -> Expr:
    return Cast((x,), bits_dtype(x.dtype), bitwise=True)


def _as_float(bits: Expr) -> Expr:
    return Cast((bits,), bits.dtype.replace("uint", "float"), bitwise=True)


def _clamp(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def _horner(k: Program, name: str, coefficients: Sequence[float], t: Expr) -> Expr:
    *lower, leading = coefficients
    if not lower:
        return const(leading, t.dtype)
    # A leading 1 makes the first step an addition, which runs beside the multipliers, not on them.
    total = k.let(name, t + lower[-1] if leading == 1 else fma(t, leading, lower[-1]))
    for coefficient in reversed(lower[:-1]):
        total = k.let(name, fma(total, t, coefficient))
    return total


def _reduce(k: Program, record: Approximation, x: Expr, offset: int) -> tuple[Expr, Expr]:
    """Split x into n ln 2 + r. Returns r, and an integer whose low bits hold n + offset."""
    (log2e,) = record.constant("log2e")
    # Floats this large have no fraction, so the addition itself rounds to the nearest integer.
    shift = 1.5 * 2.0 ** layout(x.dtype)[0] + offset
    shifted = k.let("shifted", fma(x, log2e, shift))
    n = k.let("n", shifted - shift)
    for part in record.constant("ln2"):
        x = k.let("r", fma(n, -part, x))
    return x, _bits(shifted)


def _exp(k: Program, record: Approximation, x: Expr) -> Expr:
    """2^n p(r), with 2^n in two halves so that overflow and subnormal results come out right."""
    mantissa, bias = layout(x.dtype)
    low, high = record.constant("clamp")
    r, n = _reduce(k, record, k.let("a", _clamp(x, low, high)), 2 * bias)
    exponent_mask = (2 * bias + 1) << mantissa
    half = k.let("half", n << (mantissa - 1))
    down = k.let("down", _as_float(half & exponent_mask))
    up = k.let("up", _as_float((half + (1 << (mantissa - 1))) & exponent_mask))
    # The constant term is 1. Scaling r, not p, takes one multiplication off the longest chain.
    return fma(_horner(k, "p", record.numerator[1:], r), r * down, down) * up


def _scaled_exp(k: Program, record: Approximation, x: Expr) -> Expr:
    """exp(x) times `_scale(record)`: never subnormal where it matters, and exactly 0 at the lower clamp."""
    mantissa, bias = layout(x.dtype)
    r, n = _reduce(k, record, x, bias + mantissa + 2)
    return _horner(k, "p", record.numerator, r) * _as_float(n << mantissa)


def _scale(record: Approximation) -> float:
    return record.denominator[0] * 2.0 ** (layout(record.precision)[0] + 2)


def _sigmoid(k: Program, record: Approximation, x: Expr) -> Expr:
    """e^x / (e^x + 1), which keeps the small results that 1 / (1 + e^-x) loses to overflow."""
    low, high = record.constant("clamp")
    e = k.let("e", _scaled_exp(k, record, k.let("a", _clamp(x, low, high))))
    return e / (e + _scale(record))


def _softmax_term(k: Program, record: Approximation, x: Expr) -> Expr:
    """exp(x - top) for x <= top, times a constant that cancels when the row is normalised."""
    (low,) = record.constant("clamp")
    top = k.input("top").astype(record.precision)
    return _scaled_exp(k, record, k.let("a", at_least(x - top, low)))


def _odd(k: Program, record: Approximation, x: Expr) -> Expr:
    """x p(x^2) / q(x^2), with x clamped at the first float whose rounded result is 1."""
    (limit,) = record.constant("clamp")
    a = k.let("a", _clamp(x, -limit, limit))
    s = k.let("s", a * a)
    return a * _horner(k, "p", record.numerator, s) / _horner(k, "q", record.denominator, s)


def _saturating(k: Program, record: Approximation, x: Expr) -> Expr:
    """The same ratio with only x^2 clamped: past the clamp the result climbs on to 1, and is cut there.

    That is one more operation than `_odd`, but needs no search among floats, and so suits any fit.
    """
    (limit,) = record.constant("square_clamp")
    s = k.let("s", at_most(x * x, limit))
    p, q = _horner(k, "p", record.numerator, s), _horner(k, "q", record.denominator, s)
    return at_least(at_most(k.let("y", x * p / q), 1.0), -1.0)


def _expm1(k: Program, record: Approximation, x: Expr, coefficients: Sequence[float]) -> Expr:
    mantissa, bias = layout(x.dtype)
    r, n = _reduce(k, record, x, bias)
    power = k.let("power", _as_float(n << mantissa))
    return k.let("m", fma(_horner(k, "e", coefficients, r), power * r, power - 1.0))


def _tanh_by_expm1(k: Program, record: Approximation, x: Expr) -> Expr:
    """m / (m + 2) with m = e^(2|x|) - 1."""
    (limit,) = record.constant("clamp")
    a = k.let("a", at_most(abs(x), limit))
    m = _expm1(k, record, k.let("g", a + a), record.numerator)
    return copysign(m / (m + 2.0), x)


def _erf_by_expm1(k: Program, record: Approximation, x: Expr) -> Expr:
    """1 - e^g, where g = log(erfc |x|) is nearly a parabola: one formula serves the whole line."""
    (limit,), (slope,) = record.constant("clamp"), record.constant("slope")
    a = k.let("a", at_most(abs(x), limit))
    p, q = _horner(k, "p", record.numerator, a), _horner(k, "q", record.denominator, a)
    g = k.let("g", fma(a, slope, a * a * p / q))
    return copysign(_expm1(k, record, g, record.constant("expm1")), x)


def _published_exp(k: Program, record: Approximation, x: Expr) -> Expr:
    mantissa, bias = layout(x.dtype)
    (limit,), (log2e,), (ln2,) = (record.constant(name) for name in ("clamp", "log2e", "ln2"))
    a = k.let("a", _clamp(x, -limit, limit))
    n = k.let("n", at_least(apply("floor", fma(a, log2e, 0.5)), -float(bias)))
    r = k.let("r", fma(n, -ln2, a))
    power = k.let("power", _as_float(_bits(n + (1.5 * 2.0**mantissa + bias)) << mantissa))
    return _horner(k, "p", record.numerator, r) * power


FORMS: dict[str, Callable[[Program, Approximation, Expr], Expr]] = {
    "exp": _exp,
    "sigmoid": _sigmoid,
    "softmax_term": _softmax_term,
    "odd": _odd,
    "saturating": _saturating,
    "tanh_by_expm1": _tanh_by_expm1,
    "erf_by_expm1": _erf_by_expm1,
    "published_exp": _published_exp,
    "published_odd": _odd,
    **USER_FORMS,
}
