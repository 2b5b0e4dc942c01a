"""Bounds the error of any kernel's program, rounding included, on every input.

The inputs are cut into runs of consecutive floats (`_runs.py`), and one pass over the program bounds its
error on all of them at once (`_steps.py`). The runs with the worst bounds are split, until no bound is much
above what single floats give. The result holds wherever that stops. It takes the program's marks at their
word: `_identity.py` tests those closely at a few inputs, and here the bound is tried on every run.
"""

import math
from decimal import ROUND_CEILING, Context

import numpy as np

from tvmlite.mathlib import _series as series
from tvmlite.mathlib._deadline import check_time
from tvmlite.mathlib._formulas import formula, values_of
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._proof import SLACK, Unproven
from tvmlite.mathlib._ranges import Range
from tvmlite.mathlib._reference import Reference
from tvmlite.mathlib._rounding import SCALE, Error
from tvmlite.mathlib._runs import floats_at, runs_of, split
from tvmlite.mathlib._series import Singular, iv
from tvmlite.mathlib._steps import Steps

#: A run is left whole if its bound is within this factor of a single float's.
_CLOSE_ENOUGH = 1.004
#: Work is counted in runs. After the first amount a finite bound stands; after the second, any does.
_ENOUGH_WORK, _MOST_WORK = 60_000, 1_000_000
_WORK_OF_A_PASS, _WORK_OF_A_FORMULA = 1500, 50
_RUNS_A_PASS, _PROBES = 8192, 64
#: How many of the inputs that look wrong in float64 are settled in high precision.
_SUSPECTS = 4


def analyse(
    program: Program,
    expression: str,
    interval: tuple[float, float] | None = None,
    rtol: float = 1.0,
    atol: float = 0.0,
    give_up_above: float = math.inf,
) -> float:
    """The largest share of `atol + rtol * |f(x)|` that the error can take; infinite if nothing is proven.

    It covers each finite input in `interval` (by default the usual ones, or all) where f(x) is in range.
    With no `atol`, it covers only those where f(x) is a normal number. Once the bound on some single float is
    above `give_up_above`, the answer is infinite.
    """
    if len(program.inputs) != 1:
        raise ValueError(f"only a program of one input can be analysed, not of {len(program.inputs)}")
    with np.errstate(all="ignore"):
        runs = runs_of(program, interval or program.usual or (-math.inf, math.inf))
        try:
            bound = _Search(program, expression, rtol, atol).worst(runs, give_up_above) * SLACK
        except Unproven:
            return math.inf
        if bound < math.inf and _is_refuted(program, Reference(expression), runs, bound * rtol, bound * atol):
            return math.inf
    return bound


def _is_refuted(program: Program, truth: Reference, runs: np.ndarray, rtol: float, atol: float) -> bool:
    """Whether an end or the middle of some run breaks the bound, which shows that a mark is false.

    A power of two that is built from bits, say, may overflow in one binade and be right in all the others.
    """
    x = floats_at(np.concatenate([*runs, runs[0] + (runs[1] - runs[0]) // 2]), program.dtype)
    found, quick = program.run(x).astype(np.float64), truth.quick(x.astype(np.float64))
    least, largest = 0.0 if atol else float(np.finfo(x.dtype).tiny), float(np.finfo(x.dtype).max)
    shares = np.nan_to_num(abs(found - quick) / (atol + rtol * abs(quick)), nan=np.inf)
    shares[(found == quick) | ~((least <= abs(quick)) & (abs(quick) <= largest))] = 0
    for at in np.argsort(-shares)[: min(_SUSPECTS, np.count_nonzero(shares > 1))]:
        size = abs(exact := truth.exact(float(x[at])))
        if least <= size <= largest and not abs(float(found[at]) - exact) <= atol + rtol * size:
            return True
    return False


def round_up(bound: float) -> float:
    """To three digits."""
    return float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(float(bound))))


class _Search:
    def __init__(self, program: Program, expression: str, rtol: float, atol: float) -> None:
        self.program, self.truth, self.rtol, self.atol = program, formula(expression), rtol, atol
        self.tiny, self.largest = float(np.finfo(program.dtype).tiny), float(np.finfo(program.dtype).max)
        self.work = 0

    def worst(self, fresh: np.ndarray, give_up_above: float) -> float:
        """Branch and bound."""
        runs, bounds = np.empty((2, 0), np.int64), np.empty(0)
        probes, on_a_float, settled = fresh[0, :0], 0.0, 0.0
        enough = _ENOUGH_WORK + 4 * fresh.shape[1]
        while True:
            batch = np.hstack([fresh, [probes, probes]])
            found = np.concatenate(
                [
                    self._bounds(batch[:, at : at + _RUNS_A_PASS])
                    for at in range(0, batch.shape[1], _RUNS_A_PASS)
                ]
            )
            on_a_float = max(on_a_float, found[batch[0] == batch[1]].max(initial=0))
            if on_a_float > give_up_above or on_a_float == math.inf:
                return math.inf
            runs, bounds = np.hstack([runs, fresh]), np.append(bounds, found[: fresh.shape[1]])
            is_open = bounds > on_a_float * _CLOSE_ENOUGH
            settled = max(settled, bounds[~is_open].max(initial=0))
            order = np.flatnonzero(is_open)[np.argsort(-bounds[is_open], kind="stable")]
            runs, bounds = runs[:, order], bounds[order]
            if not len(bounds) or self.work > (enough if bounds[0] < math.inf else _MOST_WORK):
                return float(bounds.max(initial=settled))
            # The worse half of the gap goes first, so that a few bad runs do not use up the work of all.
            count = np.count_nonzero(
                bounds >= min(bounds[0], 4 * on_a_float, (bounds[0] + 3 * on_a_float) / 4)
            )
            if self.work > enough:
                count = np.count_nonzero(bounds == math.inf)
            ways = int(np.clip(_RUNS_A_PASS // 2 // count, 4, 16))
            count = np.minimum(count, 4 * _RUNS_A_PASS)
            sampled = runs[:, :count][:, np.unique(np.geomspace(1, count, _PROBES).round().astype(int)) - 1]
            probes = np.concatenate([*sampled, sampled[0] + (sampled[1] - sampled[0]) // 2])
            fresh, runs, bounds = split(runs[:, :count], ways), runs[:, count:], bounds[count:]

    def _bounds(self, runs: np.ndarray) -> np.ndarray:
        check_time()
        x, result = floats_at(runs, self.program.dtype), self.program.result
        steps = Steps(self.program, x)
        value = Range(np.broadcast_to(steps.ranges[result].ends, x.shape), steps.ranges[result].known)
        void = np.broadcast_to(steps.void[result], len(x[0]))
        shares = np.where(void, np.inf, self._shares(value, steps.errors[result]))
        # A few floats that the steps say nothing about, such as a pole, can be tried one by one.
        strays = (runs[0] == runs[1]) & (shares == np.inf) & ~void
        direct = np.flatnonzero((void | (strays & (strays.sum() <= 16))) & value.known)
        shares[direct] = [self._compared(x[:, run].tolist(), value.ends[:, run].tolist()) for run in direct]
        self.work += len(shares) + _WORK_OF_A_PASS + _WORK_OF_A_FORMULA * (len(direct) + steps.comparisons)
        return shares

    def _shares(self, value: Range, error: Error) -> np.ndarray:
        """The error is within (relative |f| + absolute) / (1 - relative), whose share is monotonic in |f|."""
        relative, absolute = error
        least = np.maximum(value.least * (1 - relative) - absolute / SCALE * SLACK, 0)
        greatest = value.greatest * (1 + relative) + absolute / SCALE
        if self.atol:
            at_ends = [error.as_absolute(f) / (self.atol + self.rtol * f) for f in (least, greatest)]
            shares = np.maximum(*at_ends)
        else:
            shares = (relative + absolute / np.maximum(least, self.tiny) / SCALE) / self.rtol
            shares = np.where(greatest * SLACK < self.tiny, 0, shares)
        return np.where((relative < 0.8) & (shares >= 0), shares / (1 - relative), np.inf)

    def _compared(self, x: list[float], computed: list[float]) -> float:
        """The share on one run, from the range of the function and that of the results."""
        try:
            truth = values_of(self.truth, iv.mpf(x))
        except Singular:
            return 0.0 if x[0] == x[1] and math.isinf(computed[0]) else math.inf
        least, greatest = series.ends(abs(truth))
        if least > self.largest or (greatest < self.tiny and not self.atol):
            return 0.0
        if not all(map(math.isfinite, computed)):
            return math.inf
        allowed = self.atol + self.rtol * iv.mpf(least if self.atol else max(least, self.tiny))
        return series.magnitude((truth - iv.mpf(computed)) / allowed)
