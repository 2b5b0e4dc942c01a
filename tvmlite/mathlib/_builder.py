"""What a form writes its program with.

A form never holds a coefficient. It asks the builder for each number by name, and says how to derive it.
This builder looks the name up in a record; the one in `_design.py` follows the recipe, and makes the record.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from tvmlite.arith._dtypes import bits_dtype
from tvmlite.arith._expr import Cast, Expr, apply, const
from tvmlite.mathlib._program import Fit, Fitted, Program

if TYPE_CHECKING:
    from tvmlite.mathlib._record import Approximation

fma, at_most, at_least, copysign, sqrt = (
    functools.partial(apply, name) for name in ("fma", "at_most", "at_least", "copysign", "sqrt")
)
Coefficients = tuple[float, ...]


@dataclass(frozen=True)
class Parts:
    """A real number as a sum of floats, each the rounding of what those before it leave."""

    formula: str
    #: By default, as many as keep `times` the remainder within the kernel's goal.
    count: int | None = None
    times: float = 1.0
    #: Rounded down, every part of a positive number is positive, and taking them from -0 leaves -0.
    down: bool = False
    #: If given, the first part is a multiple of this.
    unit: float = 0.0
    #: If given, whole multiples of this are dropped first.
    modulo: float = 0.0


@dataclass(frozen=True)
class Reach:
    """The first multiple of 1/128 where a falling formula is at most `level`, to the power `power`."""

    formula: str
    #: By default, too small to change a result near 1.
    level: float | None = None
    power: int = 1


@dataclass(frozen=True)
class Best:
    """The best polynomial or ratio of the lowest degree that meets the kernel's goal."""

    fit: Fit
    is_ratio: bool = False
    #: The error is measured against this formula; by default, against the fitted one.
    beside: str | None = None
    #: Whether p(0) is exactly 1.
    starts_at_one: bool = False
    #: Scale p and q so that p's leading coefficient is 1, which saves a multiplication.
    monic: bool = False


def layout(dtype: str) -> tuple[int, int]:
    """The number of stored mantissa bits, and the exponent's bias."""
    return int(np.finfo(dtype).nmant), int(np.finfo(dtype).maxexp) - 1


def bits_of(x: Expr) -> Expr:
    return Cast((x,), bits_dtype(x.dtype), bitwise=True)


def float_of(bits: Expr) -> Expr:
    return Cast((bits,), bits.dtype.replace("uint", "float"), bitwise=True)


class Builder(Program):
    """`dtype` is that of the argument and the result, and `precision` that of the arithmetic."""

    record: Approximation
    #: The relative error that each fit may add. Only recipes may depend on it.
    goal = 0.0
    #: How far the argument of an exponential may be from its ideal, where it is itself a fit.
    exponent_error = 0.0

    def __init__(self, expression: str, dtype: str, precision: str) -> None:
        super().__init__(dtype)
        self.expression, self.precision = expression, precision
        #: With a wider type to compute in, no input of `dtype` makes a step overflow or underflow.
        self.is_wide = precision != dtype
        self.x = self.input("x")
        self.fits = 0

    def numbers(self, name: str, *recipes: Parts | Reach) -> tuple[float, ...]:
        return self.record.constant(name)

    def coefficients(self, name: str, recipe: Best) -> tuple[Coefficients, Coefficients]:
        """A numerator and a denominator. The first pair has fields of its own in the record."""
        self.fits += 1
        if self.fits == 1:
            return self.record.numerator, self.record.denominator
        return self.record.constant(name), dict(self.record.constants).get(f"{name}_denominator", (1.0,))

    def expect(self, low: float, high: float) -> None:
        """A narrow kernel holds only for these inputs. Its rare lanes take the wide one."""
        self.usual = None if self.is_wide else (low, high)

    def constant(self, name: str, formula: str) -> Expr:
        """The float nearest to a formula such as "log(2)"."""
        (value,) = self.split(name, Parts(formula, 1))
        return value

    def split(self, name: str, recipe: Parts, negated: bool = False) -> list[Expr]:
        values = [-value if negated else value for value in self.numbers(name, recipe)]
        *leading, last = (const(value, self.precision) for value in values)
        taken = sum(map(Fraction, values[:-1]))
        self.ideals[last] = f"{'-' * negated}({recipe.formula}) - ({taken})"
        return [*leading, last]

    def binades(self, name: str, *exponents: int) -> tuple[float, ...]:
        """Where e^x reaches these powers of two."""
        return self.numbers(name, *(Parts(f"{exponent}*log(2)", 1) for exponent in exponents))

    def approximate(self, name: str, recipe: Best, x: Expr, t: Expr, times: Expr | None = None) -> Expr:
        """`times` what the recipe's fit names, at `x`. `t` is x or its square, as the fit says."""
        return self.ratio(Fitted(recipe.fit, x, *self.coefficients(name, recipe), times, recipe.beside), t)

    def fraction(self, name: str, recipe: Best, x: Expr, t: Expr) -> tuple[Expr, Expr]:
        """The numerator and denominator, for a form that has its own use for the division."""
        numerator, denominator = self.coefficients(name, replace(recipe, is_ratio=True))
        p, q = self.polynomial("p", numerator, t), self.polynomial("q", denominator, t)
        self.fitted[p] = Fitted(recipe.fit, x, numerator, denominator, q, recipe.beside)
        return p, q
