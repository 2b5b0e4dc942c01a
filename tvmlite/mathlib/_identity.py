"""Tests what the analysis trusts: that a program, read in real arithmetic by its marks, is its function.

The reading is done in 200-bit intervals at seeded inputs, with each discrete choice as the kernel makes it.
An identity between analytic functions that is wrong is wrong almost everywhere, so a few inputs show it.
"""

import math
import operator
from collections.abc import Callable

import numpy as np

from tvmlite.arith._expr import Cast, Const, Expr
from tvmlite.mathlib import _series as series
from tvmlite.mathlib._formulas import formula, values_of
from tvmlite.mathlib._program import Fitted, Program
from tvmlite.mathlib._proof import target_of
from tvmlite.mathlib._ranges import is_float, name_of, sign_flip
from tvmlite.mathlib._runs import floats_at, numbers_of, plain_runs
from tvmlite.mathlib._series import Interval, Singular, iv
from tvmlite.mathlib._steps import Steps

_POINTS = 12


def _extreme(which: Callable[..., Interval]) -> Callable[[Interval, Interval], Interval]:
    return lambda a, b: iv.mpf(list(map(which, series.ends(a), series.ends(b))))


_IN_REALS: dict[str, Callable[..., Interval]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": lambda a: iv.sqrt(abs(a)),
    "negative": operator.neg,
    "abs": abs,
    **dict.fromkeys(("at_most", "minimum"), _extreme(min)),
    **dict.fromkeys(("at_least", "maximum"), _extreme(max)),
    **dict.fromkeys(("rounded", "if_equal"), lambda a, *_: a),
}


class _Differs(Exception):
    pass


def identity_holds(program: Program, expression: str, interval: tuple[float, float] | None = None) -> bool:
    """`interval` is as for `analyse`."""
    with np.errstate(all="ignore"):
        x = _inputs(program, interval or program.usual or (-math.inf, math.inf))
        steps = Steps(program, np.stack([x, x]))
    computed = {
        node: np.broadcast_to(value.ends[0], x.shape).tolist() for node, value in steps.ranges.items()
    }
    compared, tiny = 0, float(np.finfo(program.dtype).tiny)
    for at, point in enumerate(x.tolist()):
        try:
            reading = _Reading(program, iv.mpf(point), {node: each[at] for node, each in computed.items()})
            if (ideal := reading.ideals[program.result]) is not None:
                truth = values_of(formula(expression), iv.mpf(point))
                # A form may flush what would underflow anyway.
                if max(map(series.magnitude, (ideal, truth))) >= tiny or 0 in truth:
                    _require_equal(ideal, truth)
                    compared += 1
        except _Differs:
            return False
        except Singular:
            continue
    return compared > 0


def _inputs(program: Program, interval: tuple[float, float]) -> np.ndarray:
    """Some from all the runs, and some from those of ordinary numbers."""
    random, runs = np.random.default_rng(0), plain_runs(interval, program.dtype)
    first, last = numbers_of(np.array([2.0**-6, 16], program.dtype))
    ordinary = runs[:, (first <= np.abs(runs[0])) & (np.abs(runs[0]) <= last)]
    chosen = np.hstack([random.permutation(some, axis=1)[:, :_POINTS] for some in (runs, ordinary)])
    return floats_at(random.integers(chosen[0], chosen[1], endpoint=True), program.dtype)


def _require_equal(a: Interval, b: Interval) -> None:
    if 0 not in a - b * (1 + iv.mpf([-1, 1]) * 2.0**-100):
        raise _Differs


class _Reading:
    """The ideal value of each step at one input; None where it stands for nothing."""

    def __init__(self, program: Program, x: Interval, computed: dict[Expr, float]) -> None:
        self.program, self.computed = program, computed
        self.ideals: dict[Expr, Interval | None] = {}
        for node, value in computed.items():
            ideal = self._unmarked(node) if math.isfinite(value) else None
            if isinstance(node, Const) and node in program.ideals:
                ideal = values_of(formula(program.ideals[node]), x)
            if node in program.fitted and ideal is not None:
                ideal = self._fitted(ideal, program.fitted[node])
            if node in program.claims and ideal is None:
                ideal = values_of(formula(program.claims[node]), x)
            self.ideals[node] = ideal

    def _unmarked(self, node: Expr) -> Interval | None:
        name, computed = name_of(node), self.computed
        operands = [self.ideals[child] for child in node.children]
        if node in self.program.choices or node.dtype == "bool":
            return iv.mpf(float(computed[node]))
        if name == "select":
            return operands[1 if computed[node.children[0]] else 2]
        if node in self.program.clamps:
            return operands[0] if computed[node] == computed[node.children[0]] else None
        if any(operand is None for operand in operands):
            return None
        if (flip := sign_flip(node)) and abs(computed[node]) == abs(computed[flip[0]]):
            return self.ideals[flip[0]] * iv.mpf(-1 if computed[flip[1]] else 1)
        if name == "copysign":
            return iv.fabs(operands[0]) * math.copysign(1, computed[node])
        if is_float(node) and isinstance(node, Cast) and not node.bitwise:
            return operands[0]
        return _IN_REALS[name](*operands) if is_float(node) and name in _IN_REALS else iv.mpf(computed[node])

    def _fitted(self, ratio: Interval, fitted: Fitted) -> Interval | None:
        """What the step stands for, once it is seen to be the ratio that its mark says."""
        fit, argument = fitted.fit, self.ideals[fitted.argument]
        times = iv.mpf(1) if fitted.times is None else self.ideals[fitted.times]
        if argument is None or times is None:
            return None
        t = (argument - fit.centre) ** fit.power
        p, q = (iv.polyval(each[::-1], t) for each in (fitted.numerator, fitted.denominator))
        _require_equal(ratio, times * p / q)
        try:
            return times * target_of(fit).taylor(argument, 1)[0]
        except Singular:  # In a branch that is not taken, perhaps.
            return None
