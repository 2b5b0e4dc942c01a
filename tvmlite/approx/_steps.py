"""What a user's definition is written with: the public spelling of `mathlib`'s builder and reductions."""

import math
from collections.abc import Sequence

from tvmlite.arith._expr import Expr, apply, select
from tvmlite.errors import InputError
from tvmlite.mathlib import _reductions
from tvmlite.mathlib._builder import Best, Builder
from tvmlite.mathlib._program import Fit


class Steps:
    """The first argument of a function that `define` decorates.

    Values have `+ - * /`, `abs` and comparisons. Each method picks its own degree and constants, to suit the
    tier that is being derived.
    """

    _builder: Builder

    def exp(self, x: Expr) -> Expr:
        """For any x."""
        return _reductions.exp(self._builder, x)

    def log(self, x: Expr) -> Expr:
        """For x from 2^-126 to 2^126."""
        return _reductions.log(self._builder, x)

    def log1p(self, x: Expr) -> Expr:
        """log(1 + x), for x above -1 and up to 2^126."""
        return _reductions.log(self._builder, x, plus_one=True)

    def fit(self, formula: str, interval: Sequence[float], x: Expr) -> Expr:
        """The best polynomial for a `formula` that has no zero in `interval`, where `x` must lie."""
        ends = as_interval(f"the interval of {formula}", interval)
        if not all(map(math.isfinite, ends)):
            raise InputError(f"the interval of {formula} must be finite; reduce x first, or give a domain")
        return self._builder.approximate(f"{formula} on {list(ends)}", Best(Fit(formula, ends)), x, x)

    def constant(self, formula: str) -> Expr:
        """A real number such as "pi/2". A Python float stands only for itself."""
        from tvmlite.mathlib._parse import parse  # Loads sympy.

        if parse(formula).free_symbols:
            raise InputError(f"a constant cannot depend on x, as {formula!r} does; use steps.fit")
        return self._builder.constant(formula, formula)

    def usual(self, low: float, high: float) -> None:
        """The steps need hold in float32 only for these inputs. The others take the exact kernel."""
        self._builder.expect(*as_interval("the usual inputs", (low, high)))

    def fma(self, a: Expr | float, b: Expr | float, c: Expr | float) -> Expr:
        """a * b + c, rounded once."""
        return apply("fma", a, b, c)

    def sqrt(self, x: Expr) -> Expr:
        """The square root, correctly rounded."""
        return apply("sqrt", x)

    def copysign(self, size: Expr | float, sign: Expr) -> Expr:
        """The magnitude of `size`, with the sign of `sign`."""
        return apply("copysign", size, sign)

    def select(self, condition: Expr, if_true: Expr | float, if_false: Expr | float) -> Expr:
        """Both are computed. There is no branch."""
        return select(condition, if_true, if_false)

    def __repr__(self) -> str:
        return f"<steps of a kernel that computes in {self._builder.precision}>"


def steps_on(builder: Builder) -> Steps:
    steps = Steps()
    steps._builder = builder
    return steps


def as_pair(name: str, numbers: Sequence[float]) -> tuple[float, float]:
    try:
        first, second = map(float, numbers)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be two numbers, such as (0, 1), not {numbers!r}") from None
    return first, second


def as_interval(name: str, numbers: Sequence[float]) -> tuple[float, float]:
    low, high = as_pair(name, numbers)
    if not low < high:
        raise InputError(f"{name} must be two increasing numbers, not {numbers!r}")
    return low, high
