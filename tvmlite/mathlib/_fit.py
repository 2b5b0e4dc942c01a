"""Searches for the cheapest approximation of a user's function, and has the analyser prove its bound.

The interval is cut at each kink and cusp. Each stretch takes the cheapest shape (`_shapes.py`) that can be
proven, and is halved if there is none. No choice depends on the clock: running out of time is a refusal.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import sympy

from tvmlite.arith._dtypes import NATIVE_FLOATS, unit_roundoff
from tvmlite.arith._expr import Expr
from tvmlite.errors import InputError
from tvmlite.mathlib import _singular
from tvmlite.mathlib._analysis import analyse, round_up
from tvmlite.mathlib._builder import Builder
from tvmlite.mathlib._deadline import OutOfTime, cpu_limit
from tvmlite.mathlib._design import Deriver, Design
from tvmlite.mathlib._formulas import formula
from tvmlite.mathlib._holes import KINKS, without_kinks
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._remez import Ratio, in_high_precision, to_float
from tvmlite.mathlib._scalar_kernel import checked_tolerance
from tvmlite.mathlib._series import X, multiplicity, value_of
from tvmlite.mathlib._shapes import Request, Shape, shapes_of
from tvmlite.mathlib._singular import Span
from tvmlite.mathlib._user_forms import MOST_PIECES, Layout, Period, Piece, write_layout

_DEFAULT_RTOL = 1e-5
_LONGEST_TEXT = 500
#: With the time that Python takes to start on a slow machine, any answer comes within 20 s.
_CPU_SECONDS = 15.0
_FORMS = {"nan": "rational", "clamp": "clamped_rational"}
_HIGHEST_COST, _MOST_HALVINGS, _MOST_TURNS, _MOST_PERIODS = 52, 6, 80, 2**15
#: A shape is given up after this many fits that round too much. A failed proof, being slow, counts for more.
_MOST_FAILURES, _FAILED_PROOF = 12, 3
#: How far past twice the cost of the cheapest adequate fit to look in float32, before computing in float64.
_PATIENCE = 24
#: The parts of the tolerance left for the pieces after a reduction by the period, in the order of trial.
_PERIODIC_SHARES = (0.9, 0.5)
_ASK_FOR_ATOL = "no relative tolerance can hold there. Give atol (--atol), or choose an interval without it."
_WAYS_OUT = (
    "Loosen the tolerance, narrow the interval, or give atol (--atol) if the function comes near zero."
)

Progress = Callable[[str], object]


class _RoundsTooMuch(Exception):
    """There are adequate fits, but the working precision can evaluate none."""


@in_high_precision
def fit_expression(
    text: str,
    interval: Sequence[float],
    rtol: float | None,
    atol: float | None,
    outside: str,
    dtype: str = "float32",
    progress: Progress = lambda doing: None,
) -> Approximation:
    if dtype not in tuple(NATIVE_FLOATS):
        raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}; float16 uses a float32 fit")
    f, span = parse(text, _LONGEST_TEXT), _checked_interval(interval, dtype)
    if outside not in tuple(_FORMS):
        raise InputError(f"outside must be 'nan' or 'clamp', not {outside!r}")
    rtol = _DEFAULT_RTOL if rtol is None and atol is None else rtol
    # Either may be zero or absent, so long as the other is positive.
    atol = checked_tolerance("atol", atol) if atol or rtol is None else 0.0
    rtol = checked_tolerance("rtol", rtol) if rtol or not atol else 0.0
    request, doing = Request(text, dtype, rtol, atol), []

    def report(stage: str) -> None:
        doing.append(stage)
        progress(stage)

    try:
        with cpu_limit(_CPU_SECONDS):
            report("looking for poles, zeros and kinks")
            proof = _best_proof(request, f, span, report)
    except OutOfTime:
        raise InputError(
            f"no fit was proven in {_CPU_SECONDS:g} s of CPU time; the search was {doing[-1]}. "
            "Simplify the formula, loosen the tolerance or narrow the interval."
        ) from None
    return proof.record(request, _FORMS[outside])


def _checked_interval(interval: Sequence[float], dtype: str) -> Span:
    try:
        low, high = (to_float(end, dtype) for end in interval)
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if isinstance(interval, str) or not -1e300 < low < high < 1e300:
        limit = " under 1e300" * (dtype == "float64")
        raise InputError(
            f"the interval must be two increasing, finite {dtype} numbers{limit}, not {interval!r}"
        )
    return low, high


@dataclass(frozen=True)
class _Proof:
    layout: Layout
    precision: str
    #: Those of the reductions.
    constants: dict[str, tuple[float, ...]]
    #: The largest part of the tolerance that the kernel can use up.
    share: float

    def record(self, request: Request, form: str) -> Approximation:
        # The margin lets a fresh analysis, whose runs may differ, prove the stated bound again.
        share, first = max(self.share * 1.01, 1e-6), self.layout.pieces[0]
        rtol, atol = (min(bound, round_up(bound * share)) for bound in (request.rtol, request.atol))
        return Approximation(
            request.function, request.dtype, self.precision, form, self.layout.interval, first.numerator,
            first.denominator, (*self.layout.constants(), *self.constants.items()), rtol, atol,
        )  # fmt: skip


def _prove(
    request: Request, layout: Layout, precision: str, goal: float, turns: float = 1.0
) -> _Proof | None:
    """Derives the reductions' constants, with `goal` for their fits, and analyses the program."""

    def form(k: Builder, x: Expr) -> Expr:
        return write_layout(k, layout, x, clamps=True, turns=turns)

    goal = max(goal, unit_roundoff(precision) / 2)
    k = Deriver(Design(request.function, request.function, request.dtype, precision, form, goal, 0.0))
    k.result = form(k, k.x.astype(precision)).astype(request.dtype)
    low, high = layout.interval
    share = analyse(k, request.function, (low, high), request.rtol, request.atol, give_up_above=1)
    return _Proof(layout, precision, k.constants, share) if share <= 1 else None


def _best_proof(request: Request, f: sympy.Expr, interval: Span, report: Progress) -> _Proof:
    period = _singular.period_of(f, at_a_zero=not request.atol or f.has(*KINKS))
    length = value_of(formula(period.formula)).magnitude if period else math.inf
    low, high = interval
    one_period = low, min(high, low + 2 * length) if low + length > low else high
    _singular.require_finite(f, one_period)
    _require_attainable(request, _singular.survey(f, one_period))
    whole = _Search(request, interval, report)
    attempts = [whole.proof]
    if period:
        # The reduction pays for itself over a few periods, or by turning a zero at pi into one at 0.
        is_first = high - low > 3 * length or (not request.atol and whole.has_inexact_zeros)
        attempts.insert(0 if is_first else 1, lambda: _by_period(request, interval, period, length, report))
    refusals = []
    for attempt in attempts:
        try:
            return attempt()
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _require_attainable(request: Request, values: dict[float, Decimal]) -> None:
    dtype, rounding = request.dtype, unit_roundoff(request.dtype)
    wider = ", or fit in float64 (--dtype float64)" * (dtype == "float32")
    for x, y in values.items():
        if abs(y) > float(np.finfo(dtype).max):
            raise InputError(f"the function overflows {dtype} at x = {x:.7g}; narrow the interval{wider}")
        if y and request.allowed(y) <= abs(y) * Decimal(rounding):
            raise InputError(
                f"the tolerance cannot be met at x = {x:.7g}: rounding to {dtype} alone can cost "
                f"{rounding:.2g} of a value. Raise rtol or atol (--rtol, --atol){wider}."
            )


def _by_period(request: Request, interval: Span, period: Period, length: float, report: Progress) -> _Proof:
    turns = max(-interval[0], interval[1]) / length + 1
    if turns > _MOST_PERIODS:
        raise InputError(
            f"the interval reaches {turns:.3g} periods of {length:.7g} from 0, and the limit is "
            f"{_MOST_PERIODS}; narrow the interval"
        )
    reach = to_float(length / 2 * (1 + 2.0**-10 + 8 * turns * unit_roundoff(request.dtype)), "float32")
    for precision, share in itertools.product(dict.fromkeys([request.dtype, "float64"]), _PERIODIC_SHARES):
        inner = Request(
            period.reduced(request.function), precision, request.rtol * share, request.atol * share
        )
        with contextlib.suppress(_RoundsTooMuch):
            search = _Search(inner, (-reach, reach), report, blur=16 * unit_roundoff(precision) * length)
            layout, goal = search.layout(precision, can_widen=precision != "float64")
            report("proving the reduction by the period")
            layout = replace(layout, function=request.function, interval=interval, period=period)
            goal = min(goal, max(request.rtol, request.atol / search.height) / 16)
            # Next to a zero or a cut, r is far smaller than the period, and needs its digits all the same.
            is_delicate = not request.atol or layout.cuts
            times = turns / length * (16 / unit_roundoff(request.dtype) if is_delicate else 4)
            if proof := _prove(request, layout, precision, goal, times):
                return proof
    raise InputError(f"no bound could be proven after reducing x by the period, {length:.7g}. {_WAYS_OUT}")


@dataclass(frozen=True)
class _Found:
    last_input: float
    piece: Piece
    goal: float = 1.0
    proof: _Proof | None = None


class _Search:
    """With `blur`, the argument is the rounded result of a reduction, and may be that far off."""

    def __init__(self, request: Request, interval: Span, report: Progress, blur: float = 0.0) -> None:
        self.request, self.interval, self.report, self.blur = request, interval, report, blur
        self.f = formula(request.function)
        self._shapes: dict[Span, list[Shape]] = {}

    @cached_property
    def height(self) -> float:
        return float(max(map(abs, _singular.survey(self.f, self.interval).values()), default=0)) or 1.0

    @cached_property
    def singularities(self) -> list[_singular.Singularity]:
        return _singular.singularities_of(self.f, self.interval, self.request.dtype)

    @cached_property
    def zeros(self) -> list[Span]:
        """Those that a relative bound has to respect."""
        found = [] if self.request.atol else _singular.zeros_of(self.f, self.interval, self.request.dtype)
        return sorted(set(itertools.islice(found, 8 * MOST_PIECES)))

    @property
    def has_inexact_zeros(self) -> bool:
        return any(below < above for below, above in self.zeros)

    def proof(self) -> _Proof:
        dtype = self.request.dtype
        for precision in dict.fromkeys([dtype, "float64"]):
            with contextlib.suppress(_RoundsTooMuch):
                found = self._pieces(precision, can_widen=precision != "float64")
                if len(found) == 1 and found[0].proof:
                    return found[0].proof
                self.report(f"proving {len(found)} pieces together")
                if proof := _prove(
                    self.request, self._laid_out(found), precision, min(x.goal for x in found)
                ):
                    return proof
        raise InputError(f"the pieces of the fit could not be proven together. {_WAYS_OUT}")

    def layout(self, precision: str, can_widen: bool) -> tuple[Layout, float]:
        """And the goal for its reductions."""
        _singular.require_finite(self.f, self.interval)
        found = self._pieces(precision, can_widen)
        return self._laid_out(found), min(each.goal for each in found)

    def _laid_out(self, found: Sequence[_Found]) -> Layout:
        cuts = tuple(each.last_input for each in found[:-1])
        return Layout(self.request.function, self.interval, tuple(each.piece for each in found), cuts)

    def _pieces(self, precision: str, can_widen: bool) -> list[_Found]:
        low, high = self.interval
        if self.has_inexact_zeros and self.request.dtype == "float64":
            zero = next(below for below, above in self.zeros if below < above)
            raise InputError(
                f"the function is zero between two floats near x = {zero:.7g}, so {_ASK_FOR_ATOL}"
            )
        # Beside a zero that is no float, a piece that is expanded around its own end keeps the digits.
        breaks = {(each.below, each.above) for each in self.singularities if each.breaks}
        breaks |= {(below, above) for below, above in self.zeros if below < above}
        cuts = sorted((below, above) for below, above in breaks if low < below and above < high)
        if len(cuts) >= MOST_PIECES:
            raise InputError(
                f"the function has at least {len(cuts)} kinks, cusps or zeros that each need a cut, and a "
                f"fit has up to {MOST_PIECES} pieces. Narrow the interval; for zeros, give atol (--atol)."
            )
        if self._turns() > _MOST_TURNS:
            raise InputError(
                f"the function rises and falls more than {_MOST_TURNS} times, and has no period that is a "
                "fraction or a fraction of pi; narrow the interval"
            )
        ends, found = [low, *itertools.chain(*cuts), high], list[_Found]()
        for start, stop in zip(ends[::2], ends[1::2]):
            for each in self._cover((start, stop), precision, can_widen, _MOST_HALVINGS):
                found += [] if found and each.last_input <= found[-1].last_input else [each]
                if len(found) > MOST_PIECES:
                    raise InputError(f"the fit would need more than {MOST_PIECES} pieces. {_WAYS_OUT}")
        return found

    def _turns(self) -> int:
        """How often it is seen to change direction, in steps that are too large to ignore."""
        values = itertools.pairwise(_singular.survey(self.f, self.interval).values())
        rises = [b > a for a, b in values if abs(b - a) > self.request.allowed(a)]
        return sum(a != b for a, b in itertools.pairwise(rises))

    def _cover(self, inputs: Span, precision: str, can_widen: bool, halvings: int) -> Iterator[_Found]:
        low, high = inputs
        if low >= high:
            yield self._point(high)
            return
        where = f"[{low:.7g}, {high:.7g}]"
        self.report(f"fitting {where}")
        failures, is_adequate = Counter[Shape](), False
        for shape, ratio in self._adequate(inputs, failures, can_widen):
            is_adequate, piece = True, None
            failures[shape] += 1
            with contextlib.suppress(ArithmeticError):
                piece = shape.rounded(ratio, precision)
            if piece is None:
                continue
            size = f"{len(piece.numerator)} + {len(piece.denominator) - 1}"
            self.report(f"proving {size} coefficients in {precision} on {where}")
            is_whole = piece.fitted == self.interval and not (
                self.blur or piece.square_roots or piece.logarithm
            )
            piece = replace(piece, fitted=()) if is_whole else piece
            layout = Layout(self.request.function, shape.inputs, (piece,))
            if proof := _prove(self.request, layout, precision, shape.goal):
                # A logarithm leaves out its origin.
                yield from [self._point(low)] if low < shape.inputs[0] else []
                yield _Found(shape.inputs[1], piece, shape.goal, proof)
                yield from [self._point(high)] if shape.inputs[1] < high else []
                return
            failures[shape] += _FAILED_PROOF
        if is_adequate and can_widen:
            raise _RoundsTooMuch
        if not halvings:
            raise InputError(self._cause(inputs, is_adequate))
        cuts = [_middle(low, high)]
        if len(self._origins(inputs)) == 2 and any(low < zero < high for zero, _ in self.zeros):
            cuts = [0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high]  # Square roots would blur the zero.
        for part in itertools.pairwise([low, *(to_float(cut, self.request.dtype) for cut in cuts), high]):
            yield from self._cover(part, precision, can_widen, halvings - 1)

    def _cause(self, inputs: Span, is_adequate: bool) -> str:
        if zero := next((zero for zero in self.zeros if inputs[0] <= zero[1] and zero[0] <= inputs[1]), None):
            return f"no piece can follow the function to its zero near x = {zero[0]:.7g}, so {_ASK_FOR_ATOL}"
        cause = "could be proven, with its rounding, to meet" if is_adequate else "meets"
        return (
            f"no polynomial or ratio {cause} the tolerance even on [{inputs[0]:.7g}, {inputs[1]:.7g}], "
            f"a small part of the interval. {_WAYS_OUT}"
        )

    def _point(self, x: float) -> _Found:
        value = _singular.survey(self.f, (x, x)).get(x, Decimal(0))
        return _Found(x, Piece((to_float(value, self.request.dtype),), fitted=(x,)))

    def _adequate(
        self, inputs: Span, failures: Counter[Shape], can_widen: bool
    ) -> Iterator[tuple[Shape, Ratio]]:
        """In order of cost. A shape is first looked at when the cost reaches its overhead."""
        if inputs not in self._shapes:
            self._shapes[inputs] = self._shapes_for(inputs)
        highest = _HIGHEST_COST
        for cost, shape in itertools.product(range(_HIGHEST_COST + 1), self._shapes[inputs]):
            if cost <= highest and failures[shape] < _MOST_FAILURES:
                for ratio in shape.ratios_costing(cost):
                    highest = min(highest, 2 * cost + _PATIENCE) if can_widen else highest
                    yield shape, ratio
                    if failures[shape] >= _MOST_FAILURES:
                        break

    def _shapes_for(self, inputs: Span) -> list[Shape]:
        (low, high), request = inputs, self.request
        f, reach = without_kinks(self.f, inputs), high / 16 - low / 16
        if f.has(X) and not request.atol:
            values = _singular.survey(f, inputs)
            if flat := [x for x, y in values.items() if not y and abs(x) > 1e-9 * reach][3:]:
                raise InputError(
                    f"the function is zero, or too small for any float, all around x = {flat[0]:.7g}, so "
                    + _ASK_FOR_ATOL
                )
        exact = {below for below, above in self.zeros if below == above and low <= below <= high}
        exact |= {0.0} if low - reach <= 0 <= high + reach and not request.atol else set()
        roots = [
            root
            for root in sorted(exact if f.has(X) else (), key=lambda root: (root == 0, root))
            for _ in range(multiplicity(f, sympy.Rational(root)))
        ]
        fitted = inputs
        if self.blur:  # A rounded r has the right sign.
            fitted = (
                to_float(low and low - self.blur, request.dtype),
                to_float(high and high + self.blur, request.dtype),
            )
        return list(shapes_of(request, f, inputs, fitted, roots, self._origins(inputs)))

    def _origins(self, inputs: Span) -> list[float]:
        """The nearest steep singularity on each side, if it is close."""
        (low, high), steep = inputs, [each for each in self.singularities if each.is_steep]
        reach = high / 16 - low / 16
        before = [min(each.above, low) for each in steep if low - reach <= each.below <= low]
        after = [max(each.below, high) for each in steep if high <= each.above <= high + reach]
        return sorted(before)[-1:] + sorted(after)[:1]


def _middle(low: float, high: float) -> float:
    """Most functions change fastest near 0, so a wide stretch is halved in binades."""
    near, far = sorted((abs(low), abs(high)))
    if low < 0 < high:
        return 0.0 if far < 1024 * near or far > 64 else low / 2 + high / 2
    if far > 64 * max(near, 1) or far > 64 * near > 0:
        return math.copysign(math.sqrt(max(near, min(1, far / 256))) * math.sqrt(far), low + high)
    return low / 2 + high / 2
