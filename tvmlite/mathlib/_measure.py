"""Holds a kernel's results to what it promises."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import numpy as np

from tvmlite.mathlib._hard_cases import find_hard_cases, rounded, unit_of
from tvmlite.mathlib._promise import Promise
from tvmlite.mathlib._reference import DOUBT, Real, Values, mp, reference_of
from tvmlite.mathlib._truth import agrees, interpolated, true_values
from tvmlite.runtime._native import compile_source

SIGN = 1 << 31
# Of the errors in one block that float64 cannot tell from their bound.
_MANY, _MOST_SETTLED = 64, 4096


@dataclass
class Measurement:
    function: str
    dtype: str
    tier: str
    exhaustive: bool = False
    inputs: int = 0
    worst_ulp: float = 0.0
    worst_at: float = 0.0
    #: Over the inputs whose true result is a normal number.
    worst_relative: float = 0.0
    worst_absolute: float = 0.0
    least: float = math.inf
    greatest: float = -math.inf
    #: Where the result goes against the function from one tried input to the next: how often, and the most.
    backward_steps: int = 0
    largest_backward_step: float = 0.0
    special_values_right: bool = True
    digest: str = ""
    failures: list[str] = field(default_factory=list)

    def row(self) -> list[object]:
        """For the table that the command prints."""
        return [
            self.function,
            self.dtype,
            self.tier,
            f"all 2^{self.dtype[-2:]}" if self.exhaustive else f"{self.inputs:,} samples",
            f"{self.worst_ulp:.3f}" if self.worst_ulp < 1e4 else self.worst_ulp,
            f"{self.worst_at:.9g}",
            self.worst_relative,
            f"{self.least:.9g} to {self.greatest:.9g}",
            "right" if self.special_values_right else "wrong",
            f"{self.backward_steps:,}",
            self.largest_backward_step,
        ]

    def absorb(self, other: "Measurement") -> None:
        self.note(other.worst_at, other.worst_ulp, other.worst_relative, other.worst_absolute)
        self.note_falls(other.backward_steps, other.largest_backward_step)
        self.inputs += other.inputs
        self.least, self.greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        self.special_values_right &= other.special_values_right
        for failure in other.failures:
            self.fail(failure)

    def note(self, x: float, ulps: float, relative: float, absolute: float) -> None:
        if not ulps <= self.worst_ulp:
            self.worst_ulp, self.worst_at = math.inf if math.isnan(ulps) else ulps, x
        self.worst_relative = max(self.worst_relative, math.inf if math.isnan(relative) else relative)
        self.worst_absolute = max(self.worst_absolute, math.inf if math.isnan(absolute) else absolute)

    def note_falls(self, count: int, largest: float) -> None:
        self.backward_steps += count
        self.largest_backward_step = max(self.largest_backward_step, largest)

    def fail(self, failure: str) -> None:
        """One example is kept of each kind, which is the part before the colon."""
        if all(known.partition(":")[0] != failure.partition(":")[0] for known in self.failures):
            self.failures.append(failure)


@dataclass(frozen=True)
class Subject:
    """A kernel to sweep. For float16, `run` takes and returns float32."""

    function: str
    dtype: str
    tier: str
    run: Callable[[np.ndarray], np.ndarray]
    promise: Promise
    digest: str = ""

    def blank(self) -> Measurement:
        return Measurement(self.function, self.dtype, self.tier, digest=self.digest)

    def results(self, x: np.ndarray) -> np.ndarray:
        y = self.run(x)
        return y.astype(np.float16).astype(np.float32) if self.dtype == "float16" else y


@functools.cache
def loops() -> ModuleType:
    return compile_source(Path(__file__).with_name("_comparison.pyx").read_text(encoding="utf-8")).module


class Gauge:
    """Adds to `found` what it sees of one kernel. NumPy's warnings must be off."""

    def __init__(self, subject: Subject, finds_hard_cases: bool = False) -> None:
        self.subject, self.promise, self.found = subject, subject.promise, subject.blank()
        self.reference = reference_of(subject.promise.expression)
        self._finds_hard_cases = finds_hard_cases and subject.promise.is_correctly_rounded
        #: The bits of those among the inputs.
        self.hard_cases: list[int] = []
        info = np.finfo(subject.dtype)
        self._eps, self._tiny, self._ceiling = float(info.eps), float(info.tiny), mp.ldexp(1, info.maxexp)
        bound = self.promise.ulps, self.promise.rtol, self.promise.atol
        self._limits = (self._eps, self._tiny, float(self._ceiling), *bound, DOUBT)

    def block(self, x: np.ndarray, truth: Values, negated: np.ndarray | None = None) -> None:
        """`x` is a block as `true_values` takes. An odd or even function's is also run `negated`."""
        y = self.subject.results(x)
        if negated is None:
            return self._compare(x, y, truth)
        parity, mirrored = self.reference.parity, self.subject.results(negated)
        if loops().differ_by(mirrored, y, SIGN * (parity < 0)):
            return self._compare(x, y, truth, mirror=parity)
        self._compare(x, y, truth)
        self._compare(negated, mirrored, parity * truth.astype(np.float64))

    def _compare(self, x: np.ndarray, y: np.ndarray, truth: Values, mirror: int = 0) -> None:
        found, compiled, count = self.found, loops(), len(x)
        found.inputs += count * (2 if mirror else 1)
        if truth is x:
            count = 1 if compiled.differ_by(y, x, 0) else count
            truth = x[:count].astype(np.float64)
        elif not truth.ndim:
            # Where all is constant, one result speaks for the rest, unless it is a close call.
            if count > 1 and compiled.differ_by(y[1:], y[:-1], 0):
                *_, is_close = compiled.errors(y[:1], truth[None], np.empty(1, np.float32), *self._limits)
                count = count if is_close else 1
            truth = np.full(count, truth)
        x, y, excess = x[:count], y[:count], np.empty(count, np.float32)
        summary = compiled.errors(y, truth, excess, *self._limits)
        if count > 1:
            falls, largest, is_doubtful = compiled.falls(y, truth, self._eps, self._tiny)
            if not self.promise.is_monotonic:
                found.note_falls(falls * (2 if mirror else 1), largest)
            elif is_doubtful:
                where = np.flatnonzero((abs(np.diff(y)) > 0) & (np.diff(y) * np.diff(truth) <= 0))
                for inputs in (x, -x) if mirror else (x,):
                    self.steps(inputs[where[:_MOST_SETTLED]], inputs[where[:_MOST_SETTLED] + 1])
        if summary[-1]:
            summary = compiled.errors(y, self._settled(x, y, truth, excess), excess, *self._limits)
        ulps, index, relative, absolute, has_wrong_zero, _ = summary
        found.note(float(x[index]), ulps, relative, absolute)
        if has_wrong_zero and self.promise.signed_zeros:
            index = int(np.argmax((y == 0) & (np.signbit(y) != np.signbit(truth))))
            self._wrong_special(x[index], y[index])
        least, greatest = (float(y.min()), float(y.max())) if count > 1 else (float(y[0]),) * 2
        if mirror < 0:
            least, greatest = min(least, -greatest), max(greatest, -least)
        found.least, found.greatest = min(found.least, least), max(found.greatest, greatest)

    def _settled(self, x: np.ndarray, y: np.ndarray, truth: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """Measures the close calls with mpmath. In the truth that it returns, they have no error."""
        close = np.flatnonzero(~(excess <= 0))
        if len(close) > _MANY and not agrees(self.reference, float(x[close[0]]), truth[close[0]]):
            loops().errors(y, truth := interpolated(self.reference, x), excess, *self._limits)
            close = np.flatnonzero(~(excess <= 0))
        if self._finds_hard_cases:
            self.hard_cases += find_hard_cases(self.reference, x[close], truth[close])
        truth = truth.copy()
        for index in close[np.argsort(-np.nan_to_num(excess[close], nan=np.inf))][:_MOST_SETTLED]:
            if not self.point(float(x[index]), float(y[index])):
                return truth
            truth[index] = y[index]
        if len(close) > _MOST_SETTLED:
            self.found.fail(f"too many errors lie at the bound to settle: x = {x[close[0]]:.9g} is one")
        return truth

    def point(self, x: float, y: float) -> bool:
        """Measures one result with mpmath, and says whether it keeps the promise."""
        truth, promise, dtype = self.reference.exact(x), self.promise, self.subject.dtype
        if math.isnan(y) or mp.isnan(truth):
            self.found.note(x, math.inf, math.inf, math.inf)
            self._wrong_special(x, y)
            return False
        if y == 0 and truth and promise.signed_zeros and (math.copysign(1, y) < 0) != (truth < 0):
            self._wrong_special(x, y)
        truth = self._clipped(truth)
        size, error, unit = abs(truth), abs(self._clipped(mp.mpf(y)) - truth), unit_of(truth, dtype)
        relative = float(error / size) if self._tiny <= size < self._ceiling else 0.0
        self.found.note(x, float(error / unit), relative, float(error))
        if promise.is_correctly_rounded:
            is_kept = 2 * error < unit or y == rounded(truth, dtype)
        elif promise.ulps:
            is_kept = error < promise.ulps * unit
        else:
            slack = self._tiny if promise.rtol and size < self._tiny else 0
            is_kept = error <= promise.atol + promise.rtol * size + slack
        if not is_kept:
            self.found.fail(f"{promise.breach()}: {self._example(x, y)}, for {mp.nstr(truth, 17)}")
        return is_kept

    def _clipped(self, value: Real) -> Real:
        """Infinity counts as the next number after the largest, and so does any truth beyond it."""
        return value if abs(value) < self._ceiling else mp.sign(value) * self._ceiling

    def steps(self, x: np.ndarray, following: np.ndarray) -> None:
        """Counts the falls from each of `x` to the input that follows it. mpmath confirms each."""
        step = self.subject.results(following).astype(np.float64) - self.subject.results(x)
        before, after = (self.reference.quick(inputs.astype(np.float64)) for inputs in (x, following))
        for i in np.flatnonzero((abs(step) > 0) & (step * (after - before) <= 0)):
            first, second = self.reference.exact(float(x[i])), self.reference.exact(float(following[i]))
            if step[i] * (second - first) < 0:
                self.found.note_falls(1, float(abs(step[i]) / unit_of(second, self.subject.dtype)))
                if self.promise.is_monotonic:
                    self.found.fail(f"it is not monotonic: from x = {x[i]:.9g} to {following[i]:.9g}")
                    return

    def expect(self, x: np.ndarray, expected: float) -> None:
        """The result at each of `x` must be just this."""
        y = self.subject.results(x)
        self.found.inputs += len(x)
        if math.isnan(expected):
            is_right = np.isnan(y)
        else:
            expected = float(np.array(expected).astype(self.subject.dtype))
            is_right = (y == expected) & (np.signbit(y) == np.signbit(expected))
            self.found.least = min(self.found.least, expected)
            self.found.greatest = max(self.found.greatest, expected)
        if not is_right.all():
            self._wrong_special(x[is_right.argmin()], y[is_right.argmin()])

    def _wrong_special(self, x: float, y: float) -> None:
        self.found.special_values_right = False
        self.found.fail(f"a zero, an infinity or a NaN gives the wrong result: {self._example(x, y)}")

    def _example(self, x: float, y: float) -> str:
        digits = 17 if self.subject.dtype == "float64" else 9
        return f"x = {x:.{digits}g} gives {y:.{digits}g}"


def measure(gauges: list[Gauge], x: np.ndarray, is_mirrored: bool = False) -> None:
    """Runs kernels of one function on inputs where it is finite, and shares the reference between them."""
    truth, negated = true_values(gauges[0].reference, x), -x if is_mirrored else None
    for gauge in gauges:
        gauge.block(x, truth, negated)
