"""Searches for the cheapest float32 approximation of a user's function, and proves its bound."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import sympy

from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.errors import FormatError, InputError
from tvmlite.mathlib import _singular
from tvmlite.mathlib._analysis import round_up
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._proof import SLACK, Pieces, Target, Unproven, computed_error, enclose
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._remez import Ratio, Samples, in_high_precision, minimax, round_ratio, to_float
from tvmlite.mathlib._scalar_kernel import checked_tolerance
from tvmlite.mathlib._series import Singular, X, iv

_DEFAULT_RTOL = 1e-5
#: Costs are in multiply-adds.
_DIVISION_COST, _HIGHEST_COST = 2, 26
#: How far past the cheapest adequate fit to look for one that float32 can evaluate, before using float64.
_PATIENCE = 3
_FORMS = {"nan": "rational", "clamp": "clamped_rational"}


@in_high_precision
def fit_expression(
    text: str, interval: Sequence[float], rtol: float | None, atol: float | None, outside: str
) -> Approximation:
    expression, interval = parse(text), _checked_interval(interval)
    if outside not in tuple(_FORMS):
        raise InputError(f"outside must be 'nan' or 'clamp', not {outside!r}")
    rtol = _DEFAULT_RTOL if rtol is None and atol is None else rtol
    # Either may be zero or absent, so long as the other is positive.
    atol = checked_tolerance("atol", atol) if atol or rtol is None else 0.0
    rtol = checked_tolerance("rtol", rtol) if rtol or not atol else 0.0

    target = _singular.user_target(expression, interval)
    _singular.require_finite(target)
    roots = () if atol else _singular.find_roots(target)
    if (parity := _parity(expression, target)) and not any(roots):
        roots = roots or (0.0,) * (parity < 0)
        target = replace(_singular.user_target(expression, interval, roots), power=2)
    else:
        target = replace(_singular.user_target(expression, interval, roots), centre=sum(interval) / 2)
    wanted = Approximation(
        text,
        "float32",
        "float32",
        _FORMS[outside],
        interval,
        (0.0,),
        (1.0,),
        _constants(0, 1, roots),
        rtol,
        atol,
    )
    return _search(wanted, target)


def _checked_interval(interval: Sequence[float]) -> tuple[float, float]:
    try:
        low, high = (to_float(end, "float32") for end in interval)
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if isinstance(interval, str) or not -math.inf < low < high < math.inf:
        raise InputError(f"the interval must be two increasing, finite float32 numbers, not {interval!r}")
    return low, high


def _parity(expression: sympy.Expr, target: Target) -> int:
    """1 for a smooth even function around 0, -1 for an odd one, else 0. It only guides the search."""
    low, high = target.interval
    if not (low <= 0 <= high and expression.has(X)):
        return 0
    try:
        target.taylor(iv.mpf(0), 4)
    except Singular:
        return 0
    mirrored = expression.subs(X, -X)
    return 1 if mirrored == expression else -1 if mirrored == -expression else 0


def _constants(
    centre: float, power: int, roots: Sequence[float]
) -> tuple[tuple[str, tuple[float, ...]], ...]:
    return ("centre", (float(centre),)), ("power", (float(power),)), ("roots", tuple(roots))


def _search(wanted: Approximation, target: Target) -> Approximation:
    """`wanted` has the function, roots and tolerances, but no coefficients yet."""
    roots, tolerances = wanted.constant("roots"), (Decimal(wanted.atol), Decimal(wanted.rtol))

    def weight(x: Decimal, y: Decimal) -> Decimal:
        factor = math.prod((abs(x - Decimal(root)) for root in roots), start=Decimal(1)) or Decimal("1e-50")
        size, allowed = factor * abs(y), tolerances[0] + tolerances[1] * factor * abs(y)
        if size > float(np.finfo("float32").max):
            raise InputError(f"the function overflows float32 at x = {float(x):.7g}; narrow the interval")
        if allowed <= size * Decimal(unit_roundoff("float32")):
            raise InputError(
                f"the tolerance cannot be met at x = {float(x):.7g}: rounding to float32 alone can cost 6e-8 "
                "of a value. Raise rtol or atol (--rtol, --atol)."
            )
        return factor / allowed

    low, high = target.interval
    side = target if target.power == 1 else replace(target, interval=(0, high) if high > -low else (low, 0))
    samples = side.samples(weight)

    @cache
    def best(degrees: tuple[int, int]) -> Ratio | None:
        return minimax(samples, degrees)

    def fits(degrees: tuple[int, int]) -> bool:
        return (ratio := best(degrees)) is not None and ratio.error < 1

    # A few probes tell where ratios start to be good enough, and refuse a hopeless request quickly.
    least_total = 1
    for degree in (2, 4, 6, 9, 12):
        if fits((degree, degree)):
            break
        least_total = 2 * degree
    adequate: list[tuple[int, Ratio]] = []
    for cost in range(_HIGHEST_COST + 1):
        if adequate and cost > adequate[0][0] + _PATIENCE:
            break
        for degrees in filter(fits, _degrees_costing(cost, least_total)):
            ratio = best(degrees)
            assert ratio is not None
            adequate.append((cost, ratio))
            if record := _proven(wanted, target, samples, ratio, "float32"):
                return record
    for _, ratio in adequate:
        if record := _proven(wanted, target, samples, ratio, "float64"):
            return record
    raise InputError(
        f"no polynomial or ratio with up to {_HIGHEST_COST - 1} coefficients could be proven to meet the "
        "tolerance. Loosen it, narrow the interval, or give atol (--atol) if the function comes near zero."
    )


def _degrees_costing(cost: int, least_total: int) -> Iterator[tuple[int, int]]:
    yield cost, 0
    if (total := cost - _DIVISION_COST) >= least_total:
        for m in sorted(range(1, total + 1), key=lambda m: abs(total - 2 * m))[:3]:
            yield total - m, m


def _proven(
    wanted: Approximation, target: Target, samples: Samples, ratio: Ratio, precision: str
) -> Approximation | None:
    """Horner's rule cancels badly far from the point it is expanded around, so try a few such points."""
    low, high = target.interval
    eighths = [to_float(low + (high - low) * k / 8, "float32") for k in (4, 2, 6, 3, 5, 1, 7, 0, 8)]
    for centre in dict.fromkeys([0.0, *eighths] if target.power == 1 else [0.0]):  # 0 saves a subtraction.
        shift = Decimal(centre) - Decimal(target.centre)
        p, q = (_shifted(coefficients, shift) for coefficients in (ratio.numerator, ratio.denominator))
        scale = q[0] or q[-1]
        moved = Samples(samples.points - shift, samples.values, samples.weights)
        try:
            p32, q32 = round_ratio(moved, [c / scale for c in p], [c / scale for c in q], precision, [len(p)])
            constants = _constants(centre, target.power, wanted.constant("roots"))
            record = replace(wanted, precision=precision, numerator=p32, denominator=q32, constants=constants)
            about = replace(target, centre=centre)
            if _share(record, about, _at_samples(record, moved, about)) > 1:  # Spares a proof that must fail.
                continue
            share = _share(record, about, enclose(about, p32, q32))
        except (ArithmeticError, FormatError):  # Singular, unproven, or a coefficient overflows.
            continue
        if share <= 1:
            rtol, atol = (min(bound, round_up(bound * share)) for bound in (record.rtol, record.atol))
            return replace(record, rtol=rtol, atol=atol)
    return None


def _shifted(coefficients: Sequence[Decimal], shift: Decimal) -> list[Decimal]:
    """The coefficients of p(t + shift)."""
    result = list(coefficients)
    for start in range(len(result)):
        for i in reversed(range(start, len(result) - 1)):
            result[i] += shift * result[i + 1]
    return result


def _at_samples(record: Approximation, samples: Samples, target: Target) -> Pieces:
    """Pieces of no width: an estimate, not a proof."""
    p, q = (
        np.polyval([Decimal(c) for c in reversed(coefficients)], samples.points)
        for coefficients in (record.numerator, record.denominator)
    )
    t, size = samples.points.astype(float), np.abs(samples.values.astype(float))
    x = np.sqrt(t) if target.power == 2 else t + target.centre
    return Pieces(x, x, np.abs(p / q - samples.values).astype(float), size, size, np.abs(q).astype(float))


def _share(record: Approximation, target: Target, pieces: Pieces) -> float:
    """The largest part of its tolerance that the record's kernel can use up, rounding included."""
    roots, limits = record.constant("roots"), np.finfo(record.dtype)
    error = computed_error(pieces, target, record.numerator, record.denominator, record.precision)
    # The division; a subtraction and a product for each root; the conversion from a wider type.
    steps = (record.denominator != (1.0,)) + sum(2 if root else 1 for root in roots)
    growth = steps * unit_roundoff(record.precision)
    growth += unit_roundoff(record.dtype) if record.precision != record.dtype else 0
    with np.errstate(all="ignore"):
        error = error + (pieces.greatest + error) * growth / (1 - growth)
        factors = [np.maximum(abs(pieces.low - root), abs(pieces.high - root)) for root in roots]
        if not np.all((pieces.greatest + error) * math.prod(np.maximum(f, 1) for f in factors) < limits.max):
            return math.inf
        if record.atol:
            underflow = len(roots) * float(limits.smallest_subnormal) / record.atol
        else:  # No partial product may underflow. A float is at least 2^-25 of a root away from it.
            least = pieces.least.min() * math.prod(min(1, abs(root) * 2.0**-25) for root in roots if root)
            underflow = 0 if least > 2 * float(np.finfo(record.precision).tiny) else math.inf
        allowed = (record.atol / math.prod(factors) if record.atol else 0) + record.rtol * pieces.least
        shares = np.where(error == 0, 0, error / allowed)
    return float(np.nan_to_num(shares, nan=np.inf).max() * SLACK + underflow)


def prove_again(record: Approximation) -> tuple[Target, float]:
    """A record's target, and the part of its stated bound that a fresh proof needs: at most 1, if true."""
    (centre,), (power,) = record.constant("centre"), record.constant("power")
    target = _singular.user_target(parse(record.function), record.interval, record.constant("roots"))
    target = replace(target, centre=centre, power=int(power))
    try:
        return target, _share(record, target, enclose(target, record.numerator, record.denominator))
    except Unproven:
        return target, math.inf
