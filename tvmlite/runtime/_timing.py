"""`time_evaluator`: timing a function over many calls; and arrays to time it on."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS
from tvmlite.errors import InputError
from tvmlite.ir._types import TensorType
from tvmlite.runtime._aligned import aligned_copy


class BenchmarkResult:
    """Seconds for one call: one figure in `results` for each repeat, and their statistics."""

    def __init__(self, results: Sequence[float]) -> None:
        self.results = tuple(results)
        self.mean, self.median = statistics.fmean(results), statistics.median(results)
        self.std, self.min, self.max = statistics.pstdev(results), min(results), max(results)

    def __repr__(self) -> str:
        figures = (
            f"{name} {getattr(self, name) * 1e3:.4f}" for name in ("mean", "median", "min", "max", "std")
        )
        return f"Milliseconds a call: {', '.join(figures)}"


def time_evaluator(
    prepare: Callable[..., Callable[[], Any]], number: int, repeat: int, min_repeat_ms: float
) -> Callable[..., BenchmarkResult]:
    """A function that times `prepare(*its arguments)()`, after one call to warm up."""
    if number < 1 or repeat < 1:
        raise InputError("number and repeat must be at least 1")

    def evaluate(*args: Any) -> BenchmarkResult:
        function, calls, results = prepare(*args), number, list[float]()
        function()
        while len(results) < repeat:
            start = time.perf_counter()
            for _ in range(calls):
                function()
            elapsed = time.perf_counter() - start
            if elapsed * 1e3 < min_repeat_ms:
                calls *= 2
            else:
                results.append(elapsed / calls)
        return BenchmarkResult(results)

    return evaluate


def random_array(type_: TensorType, low: float, integers: range, rng: "np.random.Generator") -> np.ndarray:
    """Floats from `low` to 1, or any of `integers`."""
    if type_.dtype in FLOATS:
        values = rng.random(type_.concrete_shape, np.float32) * np.float32(1 - low) + np.float32(low)
    else:
        values = rng.integers(integers.start, integers.stop, type_.concrete_shape)
    return aligned_copy(np.asarray(values, type_.dtype))
