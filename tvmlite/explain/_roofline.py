"""This machine's two limits, arithmetic and bandwidth, as measured by kernels that do nothing else."""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.arith._expr import apply
from tvmlite.codegen._build import build
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassContext
from tvmlite.runtime import Module, build_batch, num_threads, thread_limit
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._machine import largest_cache, this_machine
from tvmlite.schedules._default import default_schedule
from tvmlite.tir._nodes import Buffer, For, PrimFunc, Stmt, store

# Enough chains to hide the latency of a multiply-add, and few enough for 16 registers.
_CHAINS, _STEPS = 12, 1024
_STREAMS, _ROW = 8, 1024  # A core reads fastest from several places at once.
_LEAST_READ, _MOST_READ = 64 << 20, 512 << 20
_PIECE = 4 << 20  # Bytes for each thread in one call: so short a call is seldom interrupted.
_SECONDS = 0.2  # Spent on each measurement.


@dataclass(frozen=True)
class Roofline:
    peak: float  # Operations a second.
    bandwidth: float  # Bytes a second, in reading `footprint` bytes over and over.
    footprint: int  # All that the program touches. It decides which cache, if any, holds the data.
    memory_bandwidth: float
    cache_bandwidth: float  # From the cores' L2 caches.
    threads: int


def least_seconds(calls: Sequence[Callable[[], Any]]) -> float:
    """The median time of `calls`, in the quickest of as many rounds as there is time for."""
    best, end = math.inf, time.perf_counter() + _SECONDS
    while best == math.inf or time.perf_counter() < end:
        times = []
        for call in calls:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        best = min(best, statistics.median(times))
    return best


def _arithmetic() -> PrimFunc:
    """Each row of x is loaded into registers, and goes through many multiply-adds there."""
    machine, rows = this_machine(), _dims.symbol("rows")
    shape = _CHAINS, machine.vector_bytes // 4
    x, y = (Buffer(name, (rows, *shape), "float32") for name in "xy")
    totals, row = Buffer("totals", shape, "float32", "local"), _dims.loop_index("row", rows)

    def for_each_total(statement: Callable[[Dim, Dim], Stmt]) -> For:
        chain, lane = map(_dims.loop_index, ("chain", "lane"), shape)
        return For(
            chain, 0, shape[0], "unrolled", For(lane, 0, shape[1], "vectorized", statement(chain, lane))
        )

    def step(*at: Dim) -> Stmt:
        if machine.vectors == "sse":  # A fused multiply-add would be computed slowly in software.
            return store(totals[at], totals[at] * 0.5 + 1.0)
        return store(
            totals[at], apply("fma", 0.1, 0.3, totals[at])
        )  # As the addend, it stays in its register.

    body = [
        for_each_total(lambda *at: store(totals[at], x[row, *at])),
        For(_dims.loop_index("step", _STEPS), 0, _STEPS, "serial", for_each_total(step)),
        for_each_total(lambda *at: store(y[row, *at], totals[at])),
    ]
    return PrimFunc((x, y), (For(row, 0, rows, "parallel", body, buffers=[totals]),))


def _reading() -> IRModule:
    x, k = te.placeholder((_STREAMS, te.var("rows"), _ROW), "int32", name="x"), te.reduce_axis((0, _ROW))

    def total(row: Any) -> Any:
        return te.sum(sum((x[n, row, k] for n in range(1, _STREAMS)), x[0, row, k]), axis=k)

    return default_schedule(te.create_prim_func([x, te.compute(x.shape[1:2], total)])).mod


@functools.cache
def _kernels() -> list[Module]:
    with PassContext(), build_batch():  # The caller's passes and instruments have no part in this.
        return [build(_arithmetic()), build(_reading())]


def _rate(kernel: Module, threads: int, inputs: np.ndarray, out: np.ndarray) -> float:
    """Elements a second, in going through `inputs` over and over, with a call for each."""
    inputs.fill(1)  # Pages that were never written are all one page of zeros.
    times = []
    for count in {1, threads}:  # On a busy machine, one thread can be the quicker.
        with thread_limit(count):
            times.append(least_seconds([kernel[kernel.entry_name]._prepare(x, out) for x in inputs]))
    return inputs[0].size / min(times)


@functools.cache
def _peak(threads: int) -> float:
    shape = 1, 128 * threads, _CHAINS, this_machine().vector_bytes // 4
    x, out = aligned_empty(shape, "float32"), aligned_empty(shape[1:], "float32")
    return _rate(_kernels()[0], threads, x, out) * 2 * _STEPS


@functools.cache
def _bandwidth(threads: int, size: int) -> float:
    pieces = max(1, size // (_PIECE * threads))
    rows = max(1, size // (pieces * _STREAMS * _ROW * 4))
    x, out = aligned_empty([pieces, _STREAMS, rows, _ROW], "int32"), aligned_empty([rows], "int32")
    return _rate(_kernels()[1], threads, x, out) * x.itemsize


def roofline_for(footprint: int) -> Roofline:
    """With the threads that kernels now use. Each figure is measured once in a process."""
    threads, l2 = num_threads(), this_machine().l2
    beyond_caches = min(max(4 * largest_cache(), _LEAST_READ), _MOST_READ)
    memory = _bandwidth(threads, beyond_caches)
    cache = _bandwidth(1, l2 // 2) * threads  # Each core has its own, and so little would not be shared out.
    if footprint <= l2 * threads:
        bandwidth = cache
    else:
        rounded_down = 1 << footprint.bit_length() - 1
        bandwidth = max(memory, _bandwidth(threads, min(rounded_down, beyond_caches)))
    return Roofline(_peak(threads), bandwidth, footprint, memory, cache, threads)
