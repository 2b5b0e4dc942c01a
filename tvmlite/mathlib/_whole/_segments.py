"""Expressions as real functions for sympy, on segments that no clamp, kink or choice cuts in two."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy

from tvmlite.arith._expr import Const, Expr, Load
from tvmlite.arith._walk import post_order
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._formulas import formula
from tvmlite.mathlib._ranges import name_of
from tvmlite.mathlib._series import X

_ARITHMETIC: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": sympy.sqrt,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "select": lambda condition, a, b: a if condition else b,
}
_TESTS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_EXTREMES = {"maximum": 1, "at_least": 1, "minimum": -1, "at_most": -1}
_LARGEST_EXPONENT = 32


class NoFit(Exception):
    """Why an expression is left alone."""


class _Crossing(Exception):
    """Two operands change order at `args[0]`."""


def segments(roots: Sequence[Expr], low: float, high: float) -> Iterator[tuple[float, float, list[Any]]]:
    """Closed intervals that hold every float32 from `low` to `high`, with what each root is there."""
    pending = [(low, high)]
    while pending:
        low, high = pending.pop()
        try:
            yield low, high, [_on_segment(root, low, high) for root in roots]
        except _Crossing as crossing:
            near = np.float32(float(point := crossing.args[0]))
            with np.errstate(over="ignore"):
                floats = [float(np.nextafter(near, np.float32(way))) for way in (-np.inf, near, np.inf)]
            exact = sympy.Rational(floats[1])
            before, after = floats[bool(exact < point)], floats[2 - bool(exact > point)]
            parts = [(after, high), *[(floats[1], floats[1])] * (exact == point), (low, before)]
            pending += [(first, last) for first, last in parts if first <= last]


def _on_segment(root: Expr, low: float, high: float) -> Any:
    def sign(value: Any) -> int | None:
        """Known only for a straight line."""
        value = sympy.sympify(value)
        if value.is_infinite:
            return int(sympy.sign(value))
        start, slope = value.subs(X, 0), value.diff(X) if value.is_polynomial(X) else X
        if not (start.is_Rational and slope.is_Rational):
            return None
        first, last = (int(sympy.sign(start + slope * sympy.Rational(end))) for end in (low, high))
        if first != last:
            raise _Crossing(-start / slope)
        return first

    values: dict[Expr, Any] = {}
    for node in post_order(root):
        name, operands = name_of(node), [values[child] for child in node.children]
        if isinstance(node, Load):
            value = X
        elif isinstance(node, Const):
            number = float(node.value)
            value = sympy.Rational(number) if math.isfinite(number) else sympy.oo * int(np.sign(number))
        elif name in _TESTS:
            if (order := sign(operands[0] - operands[1])) is None:
                raise NoFit("it has a condition that is not linear in x")
            value = _TESTS[name](order, 0)
        elif name in _EXTREMES:
            order, extreme = sign(operands[0] - operands[1]), sympy.Max if _EXTREMES[name] > 0 else sympy.Min
            value = extreme(*operands) if order is None else operands[order == -_EXTREMES[name]]
        elif name == "abs":
            value = abs(operands[0]) if (order := sign(operands[0])) is None else order * operands[0]
        elif name == "power":
            value = _power(*operands)
        elif name in DEFINITIONS:
            value = formula(DEFINITIONS[name].expression).xreplace({X: operands[0]})
        else:
            value = _ARITHMETIC[name](*operands)
        values[node] = value
    return values[root]


def _power(base: Any, exponent: Any) -> Any:
    if exponent.is_Rational and abs(exponent) > _LARGEST_EXPONENT:  # sympy would work it out exactly.
        raise NoFit(f"it has an exponent beyond {_LARGEST_EXPONENT}")
    return base**exponent
