"""A scalar kernel: an `arith` expression of its inputs, with names for the steps that a reader should see.

A form (`_forms.py`) writes its arithmetic once. `_emit.py` prints it as Cython or C, and `run` evaluates it
as any other expression is evaluated, so the three agree bit for bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tvmlite.arith._dtypes import TABLE
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Apply, Expr, Load, apply, const, nodes_of
from tvmlite.arith._walk import post_order

_BLOCK = 1 << 14  # Each step makes a temporary; this keeps them in cache.


@dataclass(frozen=True, eq=False)
class Table:
    """Constants to look up by the low bits of an integer, so that no input can read outside them."""

    name: str
    values: np.ndarray

    def __post_init__(self) -> None:
        if self.values.ndim != 1 or self.values.size.bit_count() != 1:
            raise ValueError(f"the length of the table {self.name} must be a power of two")

    def __getitem__(self, index: Expr) -> Expr:
        return Load((index & (self.values.size - 1),), self.values.dtype.name, self)


@dataclass(frozen=True)
class Fit:
    """What p(t) / q(t) approximates: `expression` over (x - root) for each root; t = (x - centre)^power.

    With a power of 2, it holds on the mirror image of `interval` too.
    """

    expression: str
    interval: tuple[float, float]
    roots: tuple[float, ...] = ()
    centre: float = 0.0
    power: int = 1


@dataclass(frozen=True, eq=False)
class Fitted:
    """A step that computes `times` * p / q at `argument`, in place of `times` * what `fit` names."""

    fit: Fit
    argument: Expr
    numerator: tuple[float, ...]
    denominator: tuple[float, ...]
    times: Expr | None = None
    #: If the fit is only a correction, the formula that its error was weighed against.
    beside: str | None = None


@dataclass
class Program:
    """Takes `inputs` of type `dtype`, and returns `result`.

    The marks below say what the steps stand for. Read in real arithmetic, with each marked step replaced by
    what it stands for, the program is exactly its function. `_analysis.py` bounds the difference.
    """

    dtype: str
    inputs: list[str] = field(default_factory=list)
    steps: list[tuple[str, Expr]] = field(default_factory=list)
    result: Expr = field(init=False)
    #: If given, `result` holds only where the input is in this closed interval. See `ScalarKernel`.
    usual: tuple[float, float] | None = None
    #: Constants, with the real number that each stands for, as a formula.
    ideals: dict[Expr, str] = field(default_factory=dict)
    fitted: dict[Expr, Fitted] = field(default_factory=dict)
    #: Steps for which any nearby value would do, such as the n of x = n ln 2 + r. They have no error.
    choices: set[Expr] = field(default_factory=set)
    #: Steps that cut their first operand short. Where one does, what follows stands for nothing...
    clamps: set[Expr] = field(default_factory=set)
    #: ...until a step that claims to be a formula in the input, which must be nearly constant there.
    claims: dict[Expr, str] = field(default_factory=dict)

    def input(self, name: str) -> Expr:
        self.inputs.append(name)
        return Load((), self.dtype, name)

    def let(self, name: str, value: Expr) -> Expr:
        """`value`, which is printed as an assignment to `name`. A name can be used again."""
        self.steps.append((name, value))
        return value

    def choose(self, name: str, value: Expr) -> Expr:
        self.choices.add(value)
        return self.let(name, value)

    def clamp(self, x: Expr, low: float | None = None, high: float | None = None) -> Expr:
        """NaN stays NaN."""
        for operation, limit in (("at_least", low), ("at_most", high)):
            if limit is not None:
                self.clamps.add(x := apply(operation, x, limit))
        return x

    def claim(self, value: Expr, formula: str) -> Expr:
        self.claims[value] = formula
        return value

    def polynomial(self, name: str, coefficients: Sequence[float], t: Expr) -> Expr:
        """By Horner's rule. The lowest power comes first."""
        *lower, leading = coefficients
        if not lower:
            return const(leading, t.dtype)
        # A leading 1 makes the first step an addition, which runs beside the multipliers, not on them.
        total = self.let(name, t + lower[-1] if leading == 1 else apply("fma", t, leading, lower[-1]))
        for coefficient in reversed(lower[:-1]):
            total = self.let(name, apply("fma", total, t, coefficient))
        return total

    def ratio(self, fitted: Fitted, t: Expr) -> Expr:
        """`t` is (argument - centre)^power."""
        value = self.polynomial("p", fitted.numerator, t)
        value = value if fitted.times is None else fitted.times * value
        if fitted.denominator != (1.0,):
            value = value / self.polynomial("q", fitted.denominator, t)
        self.fitted[value] = fitted
        return value

    @property
    def cost(self) -> int:
        """Roughly, in instructions for a vector of `dtype`. A step in a wider type takes two."""
        steps = [node for node in post_order(self.result) if isinstance(node, Apply)]
        widths = [TABLE[node.children[-1].dtype].bits // TABLE[self.dtype].bits or 1 for node in steps]
        return sum(node.intrinsic.cost * width for node, width in zip(steps, widths))

    @property
    def tables(self) -> list[Table]:
        return list(dict.fromkeys(load.source for load in nodes_of(self.result, Load) if load.children))

    def run(self, *arrays: np.ndarray) -> np.ndarray:
        """Evaluate on one-dimensional arrays of equal length."""
        out, tables = np.empty(len(arrays[0]), self.dtype), {table: table.values for table in self.tables}
        with np.errstate(all="ignore"):
            for start in range(0, len(out), _BLOCK):
                blocks = {name: array[start : start + _BLOCK] for name, array in zip(self.inputs, arrays)}
                out[start : start + _BLOCK] = evaluate(self.result, {**tables, **blocks}, {})
        return out
