"""Runs kernels on every float32 and float16, and on samples of float64, on all cores.

A sweep of every float32 keeps its progress in the cache, so that it need not do any part twice.
"""

import contextlib
import dataclasses
import functools
import itertools
import json
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tvmlite.mathlib._measure import SIGN, Gauge, Measurement, Subject, loops, measure
from tvmlite.mathlib._parallel import in_parallel
from tvmlite.mathlib._prebuilt import libm
from tvmlite.mathlib._reference import reference_of
from tvmlite.mathlib._samples import float64_samples
from tvmlite.runtime import _cache, _extension, _installed, _toolchain
from tvmlite.runtime._code import digest_of

# A block's arrays fit in L2 together.
_BLOCK, _BLOCKS_PER_TASK = 1 << 15, 256
_FLOAT64_SAMPLES, _FEWEST_SAMPLES, _SAMPLES_PER_TASK = 200_000, 400, 2000
_TASKS_PER_SAVE = 8
_MEASURING_CODE = (
    "_comparison.pyx",
    "_measure.py",
    "_reference.py",
    "_sweep.py",
    "_truth.py",
    "_hard_cases.py",
)

Task = Callable[[list[Gauge]], None]


@dataclass
class Progress:
    found: Measurement
    tasks_done: int = 0
    hard_cases: list[int] = field(default_factory=list)


@dataclass
class Sweep:
    """Kernels of one function and dtype, which share a reference."""

    subjects: Sequence[Subject]
    stride: int = 1
    #: float32 inputs to try whatever the stride, with either sign.
    also: Sequence[float] = ()
    resume: bool = False

    def __post_init__(self) -> None:
        dtype = self.subjects[0].dtype
        self.is_exhaustive = dtype == "float16" or (dtype == "float32" and self.stride == 1)
        self.is_of_every_float32 = self.is_exhaustive and dtype == "float32"
        self.tasks = list(self._tasks(dtype))
        self.progress = [self._load(subject) for subject in self.subjects]

    def _tasks(self, dtype: str) -> Iterator[Task]:
        yield _special_values
        if dtype == "float64":
            count = max(_FLOAT64_SAMPLES // self.stride, _FEWEST_SAMPLES)
            for start in range(0, count, _SAMPLES_PER_TASK):
                yield functools.partial(_sample, min(count - start, _SAMPLES_PER_TASK), start)
        elif dtype == "float16":
            yield functools.partial(_both_signs, np.arange(1 << 15, dtype="u2").view("f2").astype("f4"))
        else:
            patterns, share = range(0, SIGN, self.stride), _BLOCK * _BLOCKS_PER_TASK
            for start in range(0, len(patterns), share):
                yield functools.partial(_walk, patterns[start : start + share])
            if len(self.also) and not self.is_exhaustive:
                yield functools.partial(_both_signs, np.unique(abs(np.asarray(self.also, np.float32))))

    def _cache_name(self, subject: Subject) -> str:
        key = [subject.digest, repr(subject.promise), subject.tier, _context()]
        return f"sweeps/{digest_of(json.dumps(key).encode())}"

    def _load(self, subject: Subject) -> Progress:
        if self.is_of_every_float32 and self.resume and subject.digest:
            digest, _, text = (_cache.read(self._cache_name(subject)) or b"").partition(b"\n")
            if digest == digest_of(text).encode():
                saved = json.loads(text)
                return Progress(**saved | {"found": Measurement(**saved["found"])})
        return Progress(subject.blank())

    def save(self) -> None:
        for subject, progress in zip(self.subjects, self.progress):
            if self.is_of_every_float32 and subject.digest:
                text = json.dumps(dataclasses.asdict(progress)).encode()
                with contextlib.suppress(OSError):  # Without a cache it only cannot resume.
                    _cache.write(self._cache_name(subject), digest_of(text).encode() + b"\n" + text)

    def left(self) -> range:
        return range(min(progress.tasks_done for progress in self.progress), len(self.tasks))

    def run(self, task: int) -> dict[int, Progress]:
        """For each kernel that has yet to do the task, by its number."""
        gauges = {
            number: Gauge(subject, finds_hard_cases=self.is_of_every_float32)
            for number, subject in enumerate(self.subjects)
            if self.progress[number].tasks_done <= task
        }
        with np.errstate(all="ignore"):
            self.tasks[task](list(gauges.values()))
        return {i: Progress(gauge.found, task + 1, gauge.hard_cases) for i, gauge in gauges.items()}

    def absorb(self, parts: dict[int, Progress]) -> None:
        for number, part in parts.items():
            progress, (low, high) = self.progress[number], self.subjects[number].promise.range
            progress.found.absorb(part.found)
            progress.tasks_done = part.tasks_done
            progress.hard_cases += part.hard_cases
            progress.found.exhaustive = self.is_exhaustive and part.tasks_done == len(self.tasks)
            if part.found.least < low or part.found.greatest > high:
                stray = part.found.least if part.found.least < low else part.found.greatest
                progress.found.fail(f"results leave [{low:g}, {high:g}]: one is {stray:.17g}")


def run_sweeps(sweeps: Sequence[Sweep], advance: Callable[[], object] = lambda: None) -> Iterator[Sweep]:
    """Gives each as it is finished. `advance` hears of each task."""
    # The workers inherit these.
    loops()
    for sweep in sweeps:
        reference_of(sweep.subjects[0].promise.expression)
    # Once glibc has freed a block this large, it stops handing each temporary's pages back to the system.
    np.empty(1 << 24, np.uint8)
    tasks = [functools.partial(sweep.run, task) for sweep in sweeps for task in sweep.left()]
    with contextlib.closing(in_parallel(operator.call, tasks)) as results:
        for sweep in sweeps:
            for task in sweep.left():
                sweep.absorb(next(results))
                if task % _TASKS_PER_SAVE == 0 or not sweep.left():
                    sweep.save()
                advance()
            yield sweep


@functools.cache
def _context() -> list[object]:
    """All else that the outcome of a sweep depends on."""
    code = b"".join(Path(__file__).with_name(name).read_bytes() for name in _MEASURING_CODE)
    headers = _installed.headers_digest(_installed.kernel_headers())
    return [digest_of(code), headers, _extension.this_platform(), _toolchain.compiler_identity()]


def _special_values(gauges: list[Gauge]) -> None:
    for gauge in gauges:
        promise, dtype = gauge.promise, "float64" if gauge.subject.dtype == "float64" else "float32"
        not_finite = zip((-math.inf, math.inf, math.nan, -math.nan), (*promise.beyond, math.nan, math.nan))
        for x, expected in (*promise.special_values, *not_finite):
            gauge.expect(np.array([x], dtype), expected)
        gauge.found.inputs = 0  # The walk counts them.


def _walk(patterns: range, gauges: list[Gauge]) -> None:
    """The float32 with these bits, and their negatives."""
    offsets = np.arange(_BLOCK, dtype=np.uint32) * np.uint32(patterns.step)
    for start in range(0, len(patterns), _BLOCK):
        bits = offsets[: len(patterns) - start] + np.uint32(patterns[start])
        _both_signs(bits.view(np.float32), gauges)
    # Each block's first input follows the last of another.
    firsts = np.array([bits for bits in patterns[::_BLOCK] if bits], np.uint32)
    seams = np.stack([firsts - np.uint32(patterns.step), firsts]).view(np.float32)
    for gauge, x in itertools.product(gauges, (seams, -seams)):
        low, high = gauge.promise.interval
        gauge.steps(*np.ascontiguousarray(x[:, ((low <= x) & (x <= high)).all(axis=0)]))


def _both_signs(sizes: np.ndarray, gauges: list[Gauge]) -> None:
    """`sizes` increase, so that any NaNs come last."""
    promise = gauges[0].promise
    (low, high), (below, above) = promise.interval, promise.beyond
    first, last = float(sizes[0]), float(sizes[-1])
    is_mirrored = low == -high and gauges[0].reference.parity != 0
    for sign, least, most, before, after in ((1, low, high, below, above), (-1, -high, -low, above, below)):
        if least <= first and last <= most:
            start = 0
            stop = numbers = len(sizes)
        else:
            start, numbers = sizes.searchsorted(np.array([least, np.nan], np.float32)).tolist()
            stop = int(sizes.searchsorted(np.float32(most), "right"))
        if start < stop and not (is_mirrored and sign < 0):
            measure(gauges, sizes[start:stop] if sign > 0 else -sizes[start:stop], is_mirrored)
        for part, expected in (
            (sizes[:start], before),
            (sizes[stop:numbers], after),
            (sizes[numbers:], np.nan),
        ):
            if len(part):
                x = part if sign > 0 else -part
                for gauge in gauges:
                    gauge.expect(x, expected)


def _sample(count: int, seed: int, gauges: list[Gauge]) -> None:
    """Against mpmath. Steps are taken from each input to the next float."""
    for gauge in gauges:
        (low, high), found = gauge.promise.interval, gauge.found
        x = float64_samples((low, high), count, seed)
        for outside, expected in zip((x[x < low], x[x > high]), gauge.promise.beyond):
            if len(outside):
                gauge.expect(outside, expected)
        x = x[(low <= x) & (x <= high)]
        is_own = (gauge.promise.own_inputs[0] <= x) & (x <= gauge.promise.own_inputs[1])
        for rare in x[~is_own, None]:
            gauge.expect(rare, float(libm(gauge.subject.function, rare)[0]))
        x = x[is_own]
        y = gauge.subject.results(x)
        for argument, result in zip(x.tolist(), y.tolist()):
            gauge.point(argument, result)
        found.inputs += len(x)
        found.least, found.greatest = (
            float(np.fmin.reduce(y, initial=found.least)),
            float(np.fmax.reduce(y, initial=found.greatest)),
        )
        gauge.steps(x[x < high], np.nextafter(x[x < high], np.inf))
