"""Elementwise and fused kernels against every peer, in cache and out of it."""

import functools
import subprocess
import sys
import time

import numpy as np

from benchmarks.contenders import PEERS, tvmlite_prebuilt
from benchmarks.measure import THREADS, interleaved, print_table
from benchmarks.workloads import WORK, aligned, checked, tvmlite_graph, uniform_inputs
from tvmlite.runtime import thread_limit

OURS = {
    "tvmlite": tvmlite_graph,
    "prebuilt": tvmlite_prebuilt,
}


def on_one_thread(run):
    def limited():
        with thread_limit(1):
            run()

    return limited


def against_peers(rows, unit, **timing):
    columns = [*OURS, *PEERS, "copy"]
    baseline = "one thread" if THREADS > 1 else "copy"
    table = []
    for work in WORK:
        inputs = uniform_inputs(work, rows)
        runs = checked(OURS | PEERS, work, inputs)
        runs["copy"] = functools.partial(np.copyto, aligned(inputs[0]), inputs[0])
        if THREADS > 1:
            runs["one thread"] = on_one_thread(runs["tvmlite"])
        times = interleaved(runs, **timing)
        peers = [name for name in PEERS if name in times]
        rivals = (peers, [name for name in peers if name != "TVM"], [baseline])
        cells = [times[name] / unit if name in times else None for name in columns]
        table.append([work, *cells, *(times.speed("tvmlite", *names) for names in rivals)])
    print_table(["", *columns, "vs fastest peer", "vs fastest but TVM", f"vs {baseline}"], table)


def beside_a_busy_process():
    """Means, not medians: the cost is in rare long stalls."""
    run = checked({"tvmlite": tvmlite_graph}, "erf", uniform_inputs("erf", 1024))["tvmlite"]

    def mean_microseconds(function):
        calls, start = 0, time.perf_counter()
        while time.perf_counter() < start + 1:
            function()
            calls += 1
        return (time.perf_counter() - start) / calls * 1e6

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            rounds = [[mean_microseconds(each) for each in (on_one_thread(run), run)] for _ in range(5)]
        finally:
            busy.kill()
    print_table(["", "one thread", f"{THREADS} threads"], [["erf", *np.mean(rounds, axis=0)]])


def main():
    print("float32, 1024 x 128 values, microseconds\n")
    against_peers(1024, 1e-6)
    print("float32, 2^24 values, milliseconds\n")
    against_peers(2**17, 1e-3, rounds=7)
    if THREADS > 1:
        print("Beside a process that keeps a core busy, 1024 x 128 values, microseconds\n")
        beside_a_busy_process()
