"""Checking and timing kernels. This runs in a process of its own (_runner.py), since a candidate may crash.

Time limits are alarms that end this process. So a hang stops even if the tuner has gone.
"""

import contextlib
import functools
import signal
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import float_info, is_float
from tvmlite.errors import IndexOutOfRange, TVMError
from tvmlite.ir._types import with_sizes
from tvmlite.runtime import Module, _native, build_batch, set_num_threads
from tvmlite.runtime._code import Code
from tvmlite.runtime._timing import random_array

Sizes = tuple[tuple[Size, int], ...]
Calls = tuple[tuple[Sizes, int], ...]  # Each set of sizes at which a model calls a kernel, and how often.

_SECONDS_TO_COMPILE = 60  # For each kernel.
_SECONDS_FOR_THE_DEFAULT = 120
_LEAST_PATIENCE, _TIMES_THE_DEFAULT = 5.0, 50  # A candidate may take these seconds, plus that much.
_SHORTEST_SAMPLE = 0.001
_HOPELESS = 3  # A first run so many times slower than the default's needs no second.


class Failure(TVMError):
    """Why a candidate has no time."""


def _allow(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, seconds)


def compile_together(codes: Sequence[Code]) -> None:
    _allow(_SECONDS_TO_COMPILE * len(codes))
    with build_batch():
        for code in codes:
            _native.request(code)


class _Bench:
    """Arrays for one call of a workload, and what its default kernel makes of them."""

    def __init__(self, default: Module, sizes: Sizes) -> None:
        (signature,) = default._signatures.values()
        self.sizes: dict[Size, Size] = dict(sizes)
        types = [with_sizes(each, self.sizes) for each in (*signature.inputs, *signature.outputs)]
        # Signs test more, but a logarithm needs positive numbers, and an index may have to be 0.
        for low, integers in ((-1, 3), (0.01, 2), (0.01, 1)):
            rng = np.random.default_rng(0)
            self.arrays = [random_array(type_, low, range(integers), rng) for type_ in types]
            self.results = self.arrays[len(signature.inputs) :]
            self.before = [result.copy() for result in self.results]
            try:
                self.seconds = self.run(default)
            except IndexOutOfRange:
                if integers == 1:
                    raise
                continue
            if low > 0 or all(np.isfinite(result).all() for result in self.results):
                break
        self.expected = [result.copy() for result in self.results]

    def call_of(self, module: Module) -> Callable[[], None]:
        return module[module.entry_name]._prepare(*self.arrays, known=self.sizes)

    def run(self, module: Module) -> float:
        for result, before in zip(self.results, self.before):
            result[...] = before
        return _seconds(self.call_of(module), 1)

    def check(self, exact: bool) -> None:
        for result, expected in zip(self.results, self.expected):
            if np.array_equal(result, expected, equal_nan=True):
                continue
            if exact or not is_float(expected):
                raise Failure("its result differs from the default's")
            # A sum in another order rounds differently, by more than its own size if terms cancel.
            tolerance = float(float_info(expected.dtype.name).eps) ** 0.5
            scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
            if not np.allclose(result, expected, rtol=0, atol=tolerance * scale, equal_nan=True):
                raise Failure("its result differs from the default's by more than rounding")


def _seconds(call: Callable[[], None], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


_benches: dict[tuple[str, Calls], list[_Bench]] = {}  # Only the latest, since a model's would not fit.


def compare(codes: Sequence[Code], calls: Calls, exact: bool, rounds: int) -> np.ndarray:
    """Seconds by round and kernel, once each result is seen to be that of the first, the default.

    The kernels take turns, so that a busy moment on the machine does not fall on one of them.
    """
    _allow(_SECONDS_TO_COMPILE * len(codes))
    modules = [Module(code, _native.request(code)) for code in codes]
    if (key := (codes[0].digest, calls)) not in _benches:
        _benches.clear()
        _allow(_SECONDS_FOR_THE_DEFAULT)
        _benches[key] = [_Bench(modules[0], sizes) for sizes, _ in calls]
    times = np.zeros((rounds, len(codes)))
    for bench, (_, count) in zip(_benches[key], calls):
        allow = functools.partial(_allow, _LEAST_PATIENCE + _TIMES_THE_DEFAULT * bench.seconds)
        first = [bench.seconds]
        for module in modules[1:]:
            allow()
            first.append(bench.run(module))
            bench.check(exact)
        if len(codes) == 2 and first[1] > _HOPELESS * max(first[0], _SHORTEST_SAMPLE):
            times += np.multiply(first, count)
            continue
        turns = list(enumerate(map(bench.call_of, modules)))
        is_short = bench.seconds < 2 * _SHORTEST_SAMPLE
        repeats = int(_SHORTEST_SAMPLE / _seconds(turns[0][1], 1)) + 1 if is_short else 1
        for row in times:
            for column, call in turns:
                allow()
                row[column] += _seconds(call, repeats) * count
            turns.reverse()
    return times


def serve() -> None:
    connection, threads = Connection(int(sys.argv[1])), int(sys.argv[2])
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    set_num_threads(threads)
    with contextlib.suppress(EOFError, OSError):
        while True:
            function, arguments = connection.recv()
            try:
                reply: Any = function(*arguments)
            except (TVMError, MemoryError) as error:
                reply = Failure(str(error) or "memory ran out")
            _allow(0)
            connection.send(reply)
