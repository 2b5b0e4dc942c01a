"""Measures compiled kernels against the truth: on every float32 and float16, and on samples of float64."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import mpmath
import numpy as np

from tvmlite import fastmath
from tvmlite.arith._dtypes import TABLE, bits_dtype, is_widened
from tvmlite.mathlib._emit import C_TYPES
from tvmlite.mathlib._definitions import DEFINITIONS as ELEMENTWISE
from tvmlite.mathlib._scalar_kernel import ScalarKernel
from tvmlite.runtime._native import compile_source
from tvmlite.runtime._threads import num_threads, thread_limit

Kernel = Callable[[np.ndarray], np.ndarray]
_BLOCK, _BLOCKS_PER_TASK = 1 << 16, 64
_FLOAT64_SAMPLES = 200_000
_mp = mpmath.mp.clone()
_mp.prec = 100


@dataclass
class Measurement:
    function: str
    dtype: str
    exhaustive: bool = False
    inputs: int = 0
    worst_ulp: float = 0.0
    worst_at: float = 0.0
    #: Over the inputs whose true result is a normal number.
    worst_relative: float = 0.0
    least: float = math.inf
    greatest: float = -math.inf
    #: Where the result falls from one tried input to the next: how often, and the most, in ULP.
    backward_steps: int = 0
    largest_backward_step: float = 0.0
    special_values_right: bool = True
    failures: list[str] = field(default_factory=list)

    def absorb(self, other: "Measurement") -> None:
        if other.worst_ulp > self.worst_ulp:
            self.worst_ulp, self.worst_at = other.worst_ulp, other.worst_at
        self.inputs += other.inputs
        self.worst_relative = max(self.worst_relative, other.worst_relative)
        self.least, self.greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        self.backward_steps += other.backward_steps
        self.largest_backward_step = max(self.largest_backward_step, other.largest_backward_step)
        self.special_values_right &= other.special_values_right


def compiled(kernel: ScalarKernel) -> Kernel:
    """An elementwise kernel in a compiled loop. The defaults are compiled already, and take float16 too."""
    if kernel.is_default:
        return getattr(fastmath, kernel.record.function)
    scalar = C_TYPES[kernel.dtype]
    module = compile_source(
        f"# cython: boundscheck=False, wraparound=False\n{kernel.source}\n"
        f"def run(const {scalar}[::1] x, {scalar}[::1] out):\n"
        "    cdef Py_ssize_t i\n"
        "    with nogil:\n"
        "        for i in range(x.shape[0]):\n"
        f"            out[i] = {kernel.name}(x[i])\n"
    ).module

    def run(x: np.ndarray) -> np.ndarray:
        module.run(x, out := np.empty_like(x))
        return out

    return run


def count_inputs(dtype: str, stride: int) -> int:
    if dtype == "float64":
        return max(_FLOAT64_SAMPLES // math.isqrt(stride), 100)
    return 2 ** TABLE[dtype].bits if is_widened(dtype) else 2 * len(range(0, 2**31, stride))


def sweep(
    function: str,
    dtype: str,
    run: Kernel,
    stride: int = 1,
    rtol: float | None = None,
    advance: Callable[[int], object] = lambda count: None,
) -> Measurement:
    """Holds `run` to `rtol` if given, else to the defaults' ULP limits. `advance` hears of each batch."""
    stride = 1 if is_widened(dtype) else stride
    total = Measurement(function, dtype, exhaustive=stride == 1 and dtype != "float64")
    parts = _sample(function, run, stride) if dtype == "float64" else _walk(function, dtype, run, stride)
    for part in parts:
        total.absorb(part)
        advance(part.inputs)

    # Each function rises from its limit at one infinity to that at the other.
    low, *at_zero, high = ELEMENTWISE[function].truth(np.array([-np.inf, -0.0, 0.0, np.inf]))
    largest = np.finfo(dtype).max
    x = np.array([-np.inf, -largest, -0.0, 0.0, largest, np.inf], dtype)
    expected = np.array([low, low, *at_zero, high, high], dtype)
    keeps_nan = np.isnan(run(np.array([np.nan, -np.nan], dtype))).all()
    total.special_values_right &= bool(keeps_nan) and run(x).tobytes() == expected.tobytes()
    limit = ELEMENTWISE[function].ulp_limit(dtype)
    verdicts = {
        f"the error is not under {limit} ULP": rtol is None and not total.worst_ulp < limit,
        f"the relative error exceeds {rtol}": rtol is not None and not total.worst_relative <= rtol,
        f"results leave [{low:g}, {high:g}]": not low <= total.least <= total.greatest <= high,
        "a zero, an infinity or a NaN gives the wrong result": not total.special_values_right,
    }
    total.failures = [message for message, failed in verdicts.items() if failed]
    return total


def _walk(function: str, dtype: str, run: Kernel, stride: int) -> Iterator[Measurement]:
    """Every `stride`-th bit pattern of each sign."""
    bits = np.dtype(bits_dtype(dtype))
    half = 1 << (8 * bits.itemsize - 1)

    def task(starts: range) -> Measurement:
        total = Measurement(function, dtype)
        with thread_limit(1), np.errstate(all="ignore"):
            for start in starts:
                # Each block begins with the last value of the one before, for the step between them.
                first, stop = max(start - stride, 0), min(start + _BLOCK * stride, half)
                x = np.arange(first, stop, stride, dtype=bits).view(dtype)
                for signed in (x, -x):
                    part = _measure(function, signed, run(signed))
                    part.inputs = len(x) - (start > 0)
                    total.absorb(part)
        return total

    # Once glibc has freed a block this large, it stops handing each temporary's pages back to the system,
    # which halves the time.
    np.empty(1 << 24, np.uint8)
    starts = range(0, half, _BLOCK * stride)
    tasks = [starts[i : i + _BLOCKS_PER_TASK] for i in range(0, len(starts), _BLOCKS_PER_TASK)]
    with ThreadPoolExecutor(num_threads()) as pool:
        yield from pool.map(task, tasks)


def ulp_errors(y: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """|y - truth| in units in the last place of the float64 `truth`, and those units.

    Infinity counts as the next number after the largest, and so does any truth beyond it.
    """
    info = np.finfo(y.dtype)
    ceiling = 2.0**info.maxexp
    # A truth that float64 rounds up to 1 really lies in the binade below, where the unit is smaller.
    size = np.clip(np.abs(truth), 2 * float(info.tiny), ceiling) * (1 - 2.0**-53)
    unit = (size.view(np.uint64) & np.uint64(0x7FF << 52)).view(np.float64) * float(info.eps)
    return np.abs(np.minimum(y, ceiling, dtype=np.float64) - np.minimum(truth, ceiling)) / unit, unit


def _measure(function: str, x: np.ndarray, y: np.ndarray) -> Measurement:
    """`x` has one sign and grows in size, so that any NaNs come last."""
    found = Measurement(function, x.dtype.name)
    if np.isnan(x[-1]):
        numbers = ~np.isnan(x)
        found.special_values_right = bool(np.isnan(y[~numbers]).all())
        x, y = x[numbers], y[numbers]
    if not len(x):
        return found
    truth, info = ELEMENTWISE[function].truth(x.astype(np.float64)), np.finfo(x.dtype)
    errors, unit = ulp_errors(y, truth)
    size = np.abs(truth)
    normal = (size >= float(info.tiny)) & (size <= float(info.max))
    _summarise(found, x, y, errors, np.abs(y - truth) / size, normal)
    _count_falls(found, np.diff(y) if np.signbit(x[0]) else -np.diff(y), unit[1:])
    return found


def _summarise(
    found: Measurement,
    x: np.ndarray,
    y: np.ndarray,
    errors: np.ndarray,
    relative: np.ndarray,
    normal: np.ndarray,
) -> None:
    worst = int(np.argmax(errors))  # The first NaN, if there is one.
    largest = (errors[worst], relative.max(where=normal, initial=0))
    found.worst_ulp, found.worst_relative = (math.inf if np.isnan(e) else float(e) for e in largest)
    found.worst_at, found.least, found.greatest = float(x[worst]), float(y.min()), float(y.max())
    found.special_values_right &= not math.isnan(found.least)


def _count_falls(found: Measurement, falls: np.ndarray, unit: np.ndarray) -> None:
    backward = falls > 0
    if count := int(np.count_nonzero(backward)):
        found.backward_steps, found.largest_backward_step = (
            count,
            float((falls[backward] / unit[backward]).max()),
        )


def _sample(function: str, run: Kernel, stride: int) -> Iterator[Measurement]:
    """Random and edge inputs against mpmath. Steps are taken from each input to the next float."""
    count, random = count_inputs("float64", stride), np.random.default_rng(0)
    reach = ELEMENTWISE[function].reach
    # Where the reduction changes n (which takes in overflow and underflow), and every binade.
    edges = (
        random.integers(-2152, 2052, count // 10) if reach > 20 else random.integers(0, 120, count // 10)
    ) / 2
    edges = edges * math.log(2) / (2 if function == "tanh" else 1)
    tiny = np.ldexp(random.uniform(-1, 1, count // 10), random.integers(-1074, 8, count // 10))
    dense = [random.uniform(-limit, limit, count // 5) for limit in (0.5, 1.5, 6, reach)]
    samples = np.concatenate([edges + np.spacing(edges) * random.integers(-3, 4, len(edges)), tiny, *dense])
    exact = (lambda x: 1 / (1 + _mp.exp(-x))) if function == "sigmoid" else getattr(_mp, function)
    ceiling, smallest = _mp.ldexp(1, 1024), _mp.ldexp(1, -1022)
    for x in np.array_split(samples, 1 + len(samples) // 2000):
        y, errors, relative = run(x), np.empty(len(x)), np.zeros(len(x))
        for i, (argument, result) in enumerate(zip(x.tolist(), y.tolist())):
            truth = min(exact(_mp.mpf(argument)), ceiling)
            error = abs(min(_mp.mpf(result), ceiling) - truth)
            binade = min(_mp.frexp(max(abs(truth), smallest))[1], 1024)
            errors[i] = _mp.ldexp(error, 53 - binade)
            relative[i] = error / abs(truth) if smallest <= abs(truth) < ceiling else 0
        found = Measurement(function, "float64", inputs=len(x))
        with np.errstate(all="ignore"):
            _summarise(found, x, y, errors, relative, np.full(len(x), True))
            _count_falls(found, y - run(np.nextafter(x, np.inf)), np.spacing(np.nextafter(np.abs(y), 0)))
        yield found
