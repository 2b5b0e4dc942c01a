"""Proves a whole fit's bound, and finds how far along its straight ends that holds.

The error has two parts. In real arithmetic, Taylor models bound it between the knees (`enclose`), and
interval arithmetic beyond them, on boxes that grow outwards. The analyser's `Steps` then adds the rounding.
Each segment is read off the fit's own program, so no symmetry or slope that the search assumed is trusted.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from tvmlite.mathlib import _series as series
from tvmlite.mathlib._analysis import round_up
from tvmlite.mathlib._formulas import values_of
from tvmlite.mathlib._proof import SLACK, Target, enclose
from tvmlite.mathlib._series import Interval, X, iv
from tvmlite.mathlib._steps import Steps
from tvmlite.mathlib._whole import _text
from tvmlite.mathlib._whole._fit import WholeFit
from tvmlite.mathlib._whole._segments import segments

_MOST_BOXES = 300
#: What a box beyond a knee may use of the tolerance. The rest is for rounding.
_SHARE_OF_A_BOX = 0.97
_REFINEMENTS, _WAYS, _MOST_PIECES = 3, 16, 100_000


def proven(fit: WholeFit) -> WholeFit | None:
    """`fit`, on as much of its interval as its tolerances hold on, and with the bound that was found.

    None unless that is all that lies between the knees. Raises ArithmeticError where nothing is bounded.
    """
    parts = fit.parts(_text.X)
    roots = [_text.expression_of(fit.formula, _text.X), parts.argument, parts.p, parts.q, parts.line]
    found = []  # Rows of first floats, last floats, and errors in real arithmetic.
    for low, high, (f, argument, p, q, line) in segments(roots, *fit.interval):
        if argument.has(X) and low < high:
            pieces = enclose(Target(f - line, (low, high)), _coefficients(p), _coefficients(q))
            found.append(np.array([pieces.low, pieces.high, pieces.error]))
        else:
            start, stop = (high, low) if high <= fit.knees[0] else (low, high)
            found.append(np.array(list(_outwards(fit, f, p / q + line, start, stop))).T)
    (first, last, _), shares = _with_rounding(fit, np.hstack(found))

    failed, (low, high), (left, right) = shares > 1, fit.interval, fit.knees
    if np.any(failed & (last > left) & (first < right)):
        return None
    is_left = last <= left
    low, high = last[failed & is_left].max(initial=low), first[failed & ~is_left].min(initial=high)
    # A float that two pieces share is covered by the one that passed, if either did.
    inside = ~failed & (first >= low) & (last <= high)
    share, interval = shares[inside].max(), (float(first[inside].min()), float(last[inside].max()))
    rtol, atol = (min(bound, round_up(bound * share)) for bound in (fit.rtol, fit.atol))
    return replace(fit, interval=interval, rtol=rtol, atol=atol)


def _coefficients(polynomial: Any) -> list[float]:
    """Exact, since they are the fit's own but for their signs."""
    return [float(each) for each in reversed(sympy.Poly(polynomial, X).all_coeffs())]


def _outwards(fit: WholeFit, f: Any, ideal: Any, start: float, stop: float) -> Iterator[tuple[float, ...]]:
    """Boxes from `start` to `stop`, each with a bound on |f - ideal|. The last may have none."""
    width, way, bounds = max(abs(start), 1) / 4, math.copysign(1, stop - start), _bounds_on(f, ideal)
    for _ in range(_MOST_BOXES):
        end = float(np.float32(start + way * width)) if width < abs(stop - start) else stop
        box, error = iv.mpf(sorted((start, end))), math.inf
        least = float(series.ends(abs(values_of(ideal, box)))[0])
        allowed = (fit.atol + fit.rtol * least) * _SHARE_OF_A_BOX / (1 + fit.rtol)
        for bound in bounds:
            with contextlib.suppress(ArithmeticError):
                if (error := series.magnitude(bound(box))) <= allowed:
                    break
        if error <= allowed:
            yield *sorted((start, end)), error
            if end == stop:
                return
            start, width = end, min(width * (8 if error < allowed / 2 else 1.5), 64 * max(abs(end), 1))
        elif (width := min(width, abs(stop - start)) / 3) <= 1e-5 * abs(start) or start == stop:
            break
    yield *sorted((start, stop)), math.inf


def _bounds_on(f: Any, ideal: Any) -> list[Callable[[Interval], Interval]]:
    """Ways to enclose f - ideal on a box. The more often x occurs in a formula, the looser its range."""
    difference, offset = f - ideal, ideal.subs(X, 0)
    over_x = f / X - (ideal - offset) / X
    unwrapped = f.replace(sympy.log, _log_past_exponential) - ideal

    def by_mean_value(box: Interval) -> Interval:
        if series.magnitude(box) > 1e4:  # An exponential could take very long.
            raise ArithmeticError
        middle = iv.mpf(series.middle(box))
        return values_of(difference, middle) + series.taylor(difference, box, 2)[1] * (box - middle)

    return [
        lambda box: values_of(difference, box),
        lambda box: box * values_of(over_x, box) - values_of(offset, box),
        lambda box: values_of(unwrapped, box),
        by_mean_value,
    ]


def _log_past_exponential(total: Any) -> Any:
    """log(e^u + c) as u + log(1 + c e^-u), in which a large u can cancel."""
    for term in sympy.Add.make_args(total):
        if term.func is sympy.exp:
            return term.args[0] + sympy.log(1 + (total - term) / term)
    return sympy.log(total)


def _with_rounding(fit: WholeFit, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces, cut finer where that may help, and the share of the tolerance that each can use."""
    program, done = fit.program, []
    for remaining in reversed(range(_REFINEMENTS)):
        with np.errstate(all="ignore"):
            pieces[:2] = ends = pieces[:2].astype("float32")
            steps = Steps(program, ends)
            value = steps.ranges[program.result]
            error = (pieces[2] + steps.errors[program.result].as_absolute(value.greatest)) * SLACK
            shares = error / (fit.atol + fit.rtol * np.maximum(value.least - error, 0)) * SLACK
            shares = np.where(steps.void[program.result] | np.isnan(shares), np.inf, shares)
        again = (shares > 1) & np.isfinite(pieces[2])
        again &= bool(remaining) and again.sum() * _WAYS <= _MOST_PIECES
        done.append(np.vstack([pieces, shares])[:, ~again])
        if not again.any():
            break
        edges = np.linspace(pieces[0, again], pieces[1, again], _WAYS + 1)
        pieces = np.array([edges[:-1].ravel(), edges[1:].ravel(), np.tile(pieces[2, again], _WAYS)])
    everything = np.hstack(done)
    return everything[:3], everything[3]
