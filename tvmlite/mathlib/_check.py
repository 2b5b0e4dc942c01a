"""Proves facts about the stored coefficients, taken as the exact rationals that they are."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import sympy

from tvmlite.arith._expr import Apply, Cast, Const, Expr, Load
from tvmlite.arith._walk import post_order
from tvmlite.mathlib._analysis import analyse, round_up
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._design import samples_of
from tvmlite.mathlib._formulas import fit_errors
from tvmlite.mathlib._identity import identity_holds
from tvmlite.mathlib._program import Fit, Fitted, Program
from tvmlite.mathlib._proof import SLACK, Unproven
from tvmlite.mathlib._published import AS_PRINTED, PUBLISHED
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._reference import Reference
from tvmlite.mathlib._remez import minimax, round_ratio
from tvmlite.mathlib._row_sum import lowest_argument, softmax_bound, term_of
from tvmlite.mathlib._scalar_kernel import default_kernels, exact_kernel
from tvmlite.mathlib._series import X
from tvmlite.mathlib._tiers import subject_of_proof
from tvmlite.mathlib._user_forms import USER_FORMS

#: Published tables state no bound of their own. Theirs must at least be worthy of float32.
_PUBLISHED_LIMIT = 2.0**-22
#: No analysis tells a near-tie from a tie. An exact kernel is proven to this much above its bound, and only
#: the sweep shows that it rounds correctly.
_NEAR_TIES = 1.02
#: Each zero of a periodic function takes an analysis of its own, so beyond this there is only the sweep.
_SOME_PERIODS = 100.0
_ODD_FORMS = ("odd", "saturating", "published_odd")
_EXACTLY: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
    # Inside the interval the clamps do nothing.
    "at_most": lambda x, limit: x,
    "at_least": lambda x, limit: x,
}


@dataclass(frozen=True)
class Findings:
    """None stands for "does not apply", or for a bound that could not be proven."""

    function: str
    dtype: str
    form: str
    #: Of each fit.
    degrees: str
    poles: int
    odd: bool | None
    #: Of the fits that are not mere corrections, in exact arithmetic. This is reported, not required.
    monotonic: bool | None
    #: The largest relative error of a fit, in exact arithmetic.
    fit_error: float | None
    kernel_error: float | None
    #: "fast", "exact", "published" or "user".
    tier: str
    #: Where `kernel_error` is proven; for softmax, in x - max(x).
    inputs: list[float]
    failures: list[str]


def shipped_records() -> list[Approximation]:
    exact = (exact_kernel(function, "float32").record for function in DEFINITIONS)
    return [*(kernel.record for kernel in default_kernels().values()), *PUBLISHED.values(), *exact]


def check(record: Approximation) -> Findings:
    tier = _tier_of(record)
    program, expression, inputs = _subject(record, tier)
    fits = [published_fit(record)] if tier == "published" else list(program.fitted.values())
    ratios = [_Ratio.of(fitted) for fitted in fits]
    whole = [ratio for ratio, fitted in zip(ratios, fits) if not fitted.beside]
    poles = sum(ratio.poles for ratio in ratios)
    failures = ["the denominator has a root in the interval"] if poles else []

    fit_error = kernel_error = math.inf
    if not poles:
        try:
            fit_error = max(map(_fit_error, fits), default=0.0)
        except Unproven as error:
            failures.append(f"no bound could be proven near {error.args[0]:g}")
    if failures or tier == "published":  # These overflow early and underflow: no bound holds.
        holds = fit_error <= _PUBLISHED_LIMIT
    elif tier == "user":
        share = analyse(program, expression, inputs, record.rtol, record.atol)
        holds, kernel_error = share <= 1, math.inf if record.atol else share * record.rtol
    else:
        is_row = record.form == "softmax_term"
        kernel_error = softmax_bound(record) if is_row else analyse(program, expression, inputs)
        holds = kernel_error <= record.rtol * (_NEAR_TIES if tier == "exact" else 1)
    failures += [] if holds else ["the stated error bound could not be proven"]
    if tier != "published" and not failures and not identity_holds(program, expression, inputs):
        failures.append(f"in real arithmetic its steps do not compute {expression}")

    odd = None
    if record.form in _ODD_FORMS:
        approximant = _real_valued(program)
        odd = sympy.cancel(approximant + approximant.subs(X, -X)) == 0
        failures += [] if odd else ["the approximant is not odd"]
    return Findings(
        record.function,
        record.dtype,
        record.form,
        ", ".join(ratio.degrees for ratio in ratios),
        poles,
        odd,
        None if poles or not whole else all(ratio.is_monotonic for ratio in whole),
        _stated(fit_error),
        _stated(kernel_error),
        tier,
        list(inputs),
        failures,
    )


def _tier_of(record: Approximation) -> str:
    if record.form in USER_FORMS:
        return "user"
    if record.form.startswith("published"):
        return "published"
    return "exact" if record.precision != record.dtype and record.function in DEFINITIONS else "fast"


def _subject(record: Approximation, tier: str) -> tuple[Program, str, tuple[float, float]]:
    """A program of one input, the formula that it stands for, and the inputs to prove that on."""
    if record.form == "softmax_term":
        return (term := term_of(record)), term.expression, (lowest_argument(record.dtype), 0.0)
    if tier == "user":
        return record._program(), record.function, (record.interval[0], record.interval[1])
    definition, (program, inputs) = DEFINITIONS[record.function], subject_of_proof(record)
    if tier == "exact" and inputs == (-math.inf, math.inf) and math.isnan(definition.limits[1]):  # Periodic.
        inputs = -_SOME_PERIODS, _SOME_PERIODS
    return program, definition.expression, inputs


def _stated(bound: float) -> float | None:
    return round_up(bound) if bound < math.inf else None


def _fit_error(fitted: Fitted) -> float:
    pieces = fit_errors(fitted.fit, fitted.numerator, fitted.denominator).pieces
    size = pieces.least
    if fitted.beside:  # No proof rests on this weight, so it is taken at one point of each piece.
        x = (pieces.low + 2 * pieces.high) / 3
        size = abs(Reference(fitted.beside).quick(x) / math.prod(x - root for root in fitted.fit.roots))
    return float((pieces.error / size).max()) * SLACK if size.all() else math.inf


@dataclass(frozen=True)
class _Ratio:
    """A fit as polynomials in x, with its roots multiplied back in."""

    p: sympy.Poly
    q: sympy.Poly
    low: sympy.Rational
    high: sympy.Rational

    @classmethod
    def of(cls, fitted: Fitted) -> "_Ratio":
        fit = fitted.fit
        t = sympy.Poly(X - sympy.Rational(fit.centre), X, domain="QQ") ** fit.power
        p, q = (
            sympy.Poly([sympy.Rational(c) for c in reversed(each)], X, domain="QQ").compose(t)
            for each in (fitted.numerator, fitted.denominator)
        )
        p = math.prod((sympy.Poly(X - sympy.Rational(root), X) for root in fit.roots), start=p)
        return cls(p, q, *map(sympy.Rational, fit.interval))

    @property
    def degrees(self) -> str:
        return f"{max(self.p.degree(), 0)}/{max(self.q.degree(), 0)}"

    @property
    def poles(self) -> int:
        return len(self.q.intervals(inf=self.low, sup=self.high)) if self.q else 1

    @property
    def is_monotonic(self) -> bool:
        """Only a root of odd multiplicity, strictly inside, changes the slope's sign."""
        slope, low, high = self.p.diff() * self.q - self.p * self.q.diff(), self.low, self.high
        factors = [factor for factor, multiplicity in slope.sqf_list()[1] if multiplicity % 2]
        return all(len(f.intervals(inf=low, sup=high)) == (f(low) == 0) + (f(high) == 0) for f in factors)


def _real_valued(program: Program) -> sympy.Expr:
    """The kernel's own steps, run on a symbol."""
    values: dict[Expr, sympy.Expr] = {}
    for node in post_order(program.result):
        operands = [values[child] for child in node.children]
        match node:
            case Load(source="x"):
                values[node] = X
            case Const():
                values[node] = sympy.Rational(float(node.value))
            case Cast(bitwise=False):
                values[node] = operands[0]
            case Apply():
                values[node] = _EXACTLY[node.name](*operands)
    return values[program.result]


def published_fit(record: Approximation) -> Fitted:
    low, high = record.interval
    fit = Fit(DEFINITIONS[record.function].expression, (low, high))
    fit = replace(fit, roots=(0.0,), power=2) if record.form in _ODD_FORMS else fit
    return Fitted(fit, Load((), record.dtype, "x"), record.numerator, record.denominator)


@dataclass(frozen=True)
class Comparison:
    """Proven relative errors, in exact arithmetic, of a published table and of our fit of the same form."""

    function: str
    published: float
    ours: float
    published_in_float32: float
    ours_in_float32: float
    #: The fewest decimal digits to which a pair of coefficients agrees, once both have q(0) = 1.
    digits_in_common: float
    published_coefficients: list[list[float]]
    our_coefficients: list[list[float]]


def compare_with_published(function: str) -> Comparison:
    record = PUBLISHED[function]
    samples = samples_of((fitted := published_fit(record)).fit)
    degrees = len(record.numerator) - 1, len(record.denominator) - 1
    pinned = (1, 1) if function == "exp" else ()
    ratio = minimax(samples, degrees, pinned)
    assert ratio is not None
    ours = [[float(c) for c in coefficients] for coefficients in (ratio.numerator, ratio.denominator)]
    theirs = [[c / AS_PRINTED[function][1][0] for c in coefficients] for coefficients in AS_PRINTED[function]]
    fixed = [*range(len(pinned)), degrees[0] + 1]
    rounded = round_ratio(samples, ratio.numerator, [*map(Decimal, ratio.denominator)], "float32", fixed)

    def bound(p: Sequence[float], q: Sequence[float]) -> float:
        return round_up(_fit_error(replace(fitted, numerator=tuple(p), denominator=tuple(q))))

    difference = max(abs(a / b - 1) for pair in zip(ours, theirs) for a, b in zip(*pair))
    return Comparison(
        function,
        bound(*AS_PRINTED[function]),
        bound(*ours),
        bound(record.numerator, record.denominator),
        bound(*rounded),
        round(max(0.0, -math.log10(difference)), 1),
        theirs,
        ours,
    )
