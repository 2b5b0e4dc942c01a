"""The tiers: for a function and a demand on its error, the design, the record and what is known of it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tvmlite.arith._dtypes import bits_dtype, unit_roundoff
from tvmlite.arith._expr import Cast, Expr
from tvmlite.errors import InputError
from tvmlite.mathlib._analysis import analyse, round_up
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, Tier
from tvmlite.mathlib._design import Design, derive, reach
from tvmlite.mathlib._forms import EXCEPTIONS, softmax_term
from tvmlite.mathlib._hard_cases import correctly_rounded, hard_cases
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._ranges import name_of
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._row_sum import softmax_bound
from tvmlite.mathlib._saturating import odd

_FAST_GOALS = {"float32": 2.0**-25, "float64": 2.0**-55}
_SOFTMAX_GOALS = {"float32": 2.0**-23, "float64": 2.0**-55}
#: Leaves a handful of the 2^32 inputs misrounded. One more term would cost as much as patching two of them.
_EXACT_GOAL, _ONE_ULP_GOAL = 2.0**-52, 2.0**-28
_MOST_EXCEPTIONS = 40
ADVICE = (
    "Look for a difference that cancels, a step that overflows, or an argument that leaves its fit's "
    "interval; in float32, such inputs can be left out of the usual ones."
)
#: The goals that a tolerance's fits may have. The ladder is the same for every tolerance, so a looser one
#: reaches each design that a tighter one does, and is never given a dearer kernel.
_GOALS = [0.95 * 10 ** (-rung / 8) for rung in range(8, 144)]
#: Fewer, since each gap is a new interval to fit on.
_GAPS = _GOALS[::4]
#: Below this, the one ratio of the "rtol" tier is slow to fit, and float64's own form takes over.
_LEAST_RATIO_GOAL = 1e-12


def _design(function: str, dtype: str, precision: str, tier: str, goal: float, gap: float = 0.0) -> Design:
    if function == "softmax":
        return Design(function, "exp(x)", dtype, precision, softmax_term, goal, gap)
    definition = DEFINITIONS[function]
    own = definition.tiers.get(tier, Tier())
    form, gap = own.form or definition.form, own.gap or gap or unit_roundoff(dtype) / 8
    return Design(function, definition.expression, dtype, precision, form, own.goal or goal, gap)


def wide_record(function: str) -> Approximation:
    """Computes in float64, and rounds once."""
    definition = DEFINITIONS[function]
    goal = _EXACT_GOAL if definition.correctly_rounded else _ONE_ULP_GOAL
    return derive(_design(function, "float32", "float64", "exact", goal), definition)


def exact_record(function: str) -> Approximation:
    """The wide one, with a list of the inputs that it gets wrong."""
    definition, record = DEFINITIONS[function], wide_record(function)
    hard = hard_cases(function) if definition.correctly_rounded else np.empty(0, "float32")
    suspects = np.concatenate([hard, -hard, np.array([0, -0.0, np.inf, -np.inf, *definition.poles], "f")])
    every_half = np.arange(2**16, dtype="uint16").view("float16").astype("float32")
    lists = {
        name: _exceptions(record, definition, suspects if dtype == "float32" else every_half, dtype)
        for dtype, name in EXCEPTIONS.items()
    }
    rtol = round_up(unit_roundoff("float32") if definition.correctly_rounded else proven_bound(record))
    return replace(record, constants=(*record.constants, *(x for x in lists.items() if x[1])), rtol=rtol)


def _exceptions(
    record: Approximation, definition: Definition, x: np.ndarray, dtype: str
) -> tuple[float, ...]:
    x = np.unique(x[~np.isnan(x)].view("uint32")).view("float32")
    with np.errstate(over="ignore"):
        found, right = record(x).astype(dtype), correctly_rounded(definition, x, dtype)
    is_wrong = (found.view(bits_dtype(dtype)) != right.view(bits_dtype(dtype))) & ~(
        np.isnan(found) & np.isnan(right)
    )
    if is_wrong.sum() > _MOST_EXCEPTIONS:
        raise InputError(
            f"the form of {definition.name} rounds {is_wrong.sum()} {dtype} inputs wrongly, such as "
            f"{x[is_wrong][0]!r}; check it against {definition.expression}"
        )
    results = np.where(np.isnan(right), np.nan, right).astype("float32")  # One NaN on every machine.
    return tuple(
        np.stack([x[is_wrong], results[is_wrong]], axis=1).view("uint32").ravel().astype(float).tolist()
    )


def fast_record(function: str, dtype: str) -> Approximation:
    goal = (_SOFTMAX_GOALS if function == "softmax" else _FAST_GOALS)[dtype]
    design = _design(function, dtype, dtype, dtype, goal)
    record = derive(design, DEFINITIONS.get(function))
    record = _clamped_at_one(record, design.expression) if design.form is odd else record
    if not (bound := proven_bound(record)) < 1:
        raise InputError(f"no bound could be proven for {function} in {dtype}. {ADVICE}")
    return replace(record, rtol=round_up(bound))


def _clamped_at_one(record: Approximation, expression: str) -> Approximation:
    """Move the clamp to the first float where the rounded result reaches 1, so that nothing exceeds it."""
    # Below here the function is further from 1 than any error that these kernels are allowed.
    start = np.float32(reach(f"1 - {expression}", 2.0**-19))
    x = np.arange(start.view("uint32"), np.float32(record.interval[1]).view("uint32") + 1, dtype="uint32")
    first = x.view("float32")[np.argmax(record(x.view("float32")) >= 1)]
    return replace(record, constants=(("clamp", (float(first),)),))


def proven_bound(record: Approximation, give_up_above: float = math.inf) -> float:
    """On the relative error of normal results. Rare lanes are no worse, as they take the exact function."""
    if record.function == "softmax":
        return softmax_bound(record)
    program, inputs = subject_of_proof(record)
    return analyse(program, DEFINITIONS[record.function].expression, inputs, give_up_above=give_up_above)


def subject_of_proof(record: Approximation) -> tuple[Program, tuple[float, float]]:
    """A kernel's arithmetic, and the inputs whose results come from it."""
    definition, program = DEFINITIONS[record.function], record._program()
    low, high = program.usual or definition.domain
    if record.precision != record.dtype:
        program.result = _unpatched(program.result)
        low, high = (
            float(np.nextafter(np.float32(end), np.float32(other))) if end in definition.poles else end
            for end, other in ((low, high), (high, low))
        )
    return program, (low, high)


def _unpatched(result: Expr) -> Expr:
    """Without the NaN outside the domain and the listed exceptions, which replace a result's bits."""
    while isinstance(result, Cast) and result.bitwise and name_of(bits := result.children[0]) == "select":
        while name_of(bits) == "select":
            bits = bits.children[2]
        (result,) = bits.children
    return result


def cheapest(function: str, dtype: str, rtol: float, cost_to_beat: float) -> Approximation | None:
    """The cheapest design that is proven to meet `rtol`, if that costs less than `cost_to_beat`."""
    best = None
    for ladder in _candidates(function, dtype, rtol):
        if record := _first_proven(ladder, rtol, cost_to_beat):
            best, cost_to_beat = record, record._program().cost
    return best


def _first_proven(ladder: list[Design], rtol: float, cost_to_beat: float) -> Approximation | None:
    bounds: dict[Approximation, float] = {}
    for design in ladder:
        try:
            record = derive(design, DEFINITIONS.get(design.function))
        except InputError:  # It needs too many terms, and so would the rest.
            return None
        if record._program().cost >= cost_to_beat:
            return None
        if record not in bounds:
            bounds[record] = proven_bound(record, give_up_above=1)
        if (bound := bounds[record]) < 1 and round_up(bound) <= rtol:
            return replace(record, rtol=round_up(bound))
        if rtol + 3 * design.goal < bound < math.inf:  # Rounding alone is too much: no better fit will help.
            return None
    return None


def _candidates(function: str, dtype: str, rtol: float) -> Iterator[list[Design]]:
    """For each way to compute the function, its designs in order of cost."""

    def ladder(precision: str, tier: str, least: float = 0.0, most: float = rtol) -> list[Design]:
        goals = [goal for goal in _GOALS if max(least, unit_roundoff(dtype) / 8) <= goal < most]
        design = _design(function, dtype, precision, tier, rtol)
        return [replace(design, goal=goal, gap=next(gap for gap in _GAPS if gap <= goal)) for goal in goals]

    if function == "softmax":  # It has no exact kernel to fall back on, so it may compute in float64.
        yield from (ladder(precision, "rtol") for precision in dict.fromkeys([dtype, "float64"]))
    elif dtype == "float64" and "rtol" in DEFINITIONS[function].tiers:
        yield ladder(dtype, "rtol", least=_LEAST_RATIO_GOAL)
        yield ladder(dtype, dtype, most=min(rtol, _LEAST_RATIO_GOAL))
    else:
        yield ladder(dtype, "rtol")
