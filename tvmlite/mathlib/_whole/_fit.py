"""The arithmetic that stands in for a whole expression.

Most activations settle on a straight line at either end. So the fit is a ratio of polynomials in x, clamped
to the *knees* where they do, plus a term that carries on along those lines. A side that never settles has no
knee, and the fit's interval ends there. A symmetry halves the work: see `FORMS`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tvmlite.arith._expr import Expr, apply, const
from tvmlite.mathlib._program import Program

#: What is fitted, where `a` is x between the knees.
FORMS = {"plain": "R(a)", "even": "R(a^2)", "odd": "a R(a^2)", "folded": "R(|a|)"}
#: What it takes a loop to notice a lane outside the interval.
_COST_OF_GUARD = 2


class Parts(NamedTuple):
    """The result is p / q + line."""

    argument: Expr
    p: Expr
    q: Expr
    line: Expr
    result: Expr


@dataclass(frozen=True)
class WholeFit:
    """On `interval`, within `atol + rtol * |formula|` of the formula's real value, rounding included."""

    formula: str
    interval: tuple[float, float]
    form: str = "plain"
    knees: tuple[float, float] = (-math.inf, math.inf)
    slopes: tuple[float, float] = (0.0, 0.0)
    #: Lowest power first.
    numerator: tuple[float, ...] = (0.0,)
    denominator: tuple[float, ...] = (1.0,)
    rtol: float = 0.0
    atol: float = 0.0

    def parts(self, x: Expr) -> Parts:
        (low, high), (left, right) = self.knees, self.slopes
        if self.form == "folded":
            a, below, above = _at_most(abs(x), high), _at_most(x, 0.0), _at_least(x, 0.0)
        else:
            below, above = _at_most(x, high), _at_least(x, low)
            a = _at_most(above, high)
        t = a * a if self.form in ("even", "odd") else a
        p, q = (Program(x.dtype).polynomial("", each, t) for each in (self.numerator, self.denominator))
        p = a * p if self.form == "odd" else p
        line, result = const(0.0, x.dtype), p if self.denominator == (1.0,) else p / q
        for slope, term in [(left, x)] if left == right else [(left, below), (right, above)]:
            if slope:
                line, result = (apply("fma", term, slope, total) for total in (line, result))
        return Parts(a, p, q, line, result)

    @property
    def program(self) -> Program:
        program = Program("float32")
        program.result = self.parts(program.input("x")).result
        return program

    @property
    def cost(self) -> int:
        return self.program.cost + _COST_OF_GUARD

    def __str__(self) -> str:
        p, q = len(self.numerator) - 1, len(self.denominator) - 1
        shape = f"a ratio of degrees {p} and {q}" if q else f"a polynomial of degree {p}"
        if all(map(math.isinf, self.knees)):
            return f"{FORMS[self.form].replace('a', 'x')}, where R is {shape}"
        lines = " and ".join(
            f"slope {slope:g} {side}"
            for slope, knee, side in zip(self.slopes, self.knees, ("below", "above"))
            if math.isfinite(knee)
        )
        knees = f"[{self.knees[0]:g}, {self.knees[1]:g}]"
        return f"{FORMS[self.form]}, where R is {shape} and a is x clamped to {knees}; {lines}"


def _at_most(x: Expr, limit: float) -> Expr:
    return x if limit == math.inf else apply("at_most", x, limit)


def _at_least(x: Expr, limit: float) -> Expr:
    return x if limit == -math.inf else apply("at_least", x, limit)
