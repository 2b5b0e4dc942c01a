"""Time and memory at a size and at ten times it. Neither should grow more than tenfold."""

import tempfile

from benchmarks.measure import in_fresh_process, print_table

START = """
import time, numpy as np, tvmlite as tvm
from tvmlite import relay
def timed(job):
    start = time.perf_counter()
    result = job()
    print(time.perf_counter() - start)
    return result
print(next(int(x.split()[1]) for x in open('/proc/self/status') if 'VmRSS' in x) / 1024)
"""
GRAPH = """
x = y = relay.var("x", shape=(2,), dtype="int32")
for _ in range({size} // 2):
    y = x - relay.negative(y)
"""
CHAIN = """
mod = timed(lambda: relay.transform.InferType()(tvm.IRModule.from_expr(y)))
with relay.build_config(opt_level=3):
    timed(lambda: relay.optimize(mod))
timed(mod.astext)
result = timed(lambda: relay.create_executor("debug", mod).evaluate()([0, 1]))
assert result.numpy().tolist() == [0, {size} // 2 + 1]
"""
# Seconds also show the caches and the garbage collector. This counts the work alone.
CALLS = """
import cProfile, pstats
with cProfile.Profile() as profile, relay.build_config(opt_level=3):
    relay.optimize(y)
print(pstats.Stats(profile).total_calls / 1e6)
"""
# Each layer has a width of its own, so no two can share a kernel.
LAYERS = """
x = y = relay.var("x", shape=("n", 32))
for width in range(32, 32 + {size}):
    y = relay.nn.softmax(relay.nn.dense(y, relay.const(np.ones((width + 1, width)))))
with relay.build_config(opt_level=3, required_pass=["FastMath"]):
    lib = timed(lambda: relay.build(relay.Function([x], y)))
np.testing.assert_allclose(lib.run(np.ones((2, 32), "float32"))[0], 1 / (32 + {size}), rtol=1e-5)
"""
INPUT = """
x = relay.var("x", shape=({size}, 128))
with relay.build_config(opt_level=3, required_pass=["FastMath"]):
    lib = timed(lambda: relay.build(relay.nn.softmax(relay.nn.dense(x, relay.const(np.ones((128, 128)))))))
values = np.ones(({size}, 128), "float32")
assert timed(lambda: lib.run(values))[0][-1, -1] == 1 / 128
"""
MEMORY = "memory, MB"
JOBS = [
    (
        "chain of {:,} nodes",
        GRAPH + CHAIN,
        10_000,
        ["type check, s", "optimise, s", "print, s", "interpret, s", MEMORY],
    ),
    ("chain of {:,} nodes", GRAPH + CALLS, 10_000, ["type check and optimise, millions of calls"]),
    ("{:,} distinct layers", LAYERS, 10, ["cold compile, s", MEMORY]),
    ("input of {:,} rows", INPUT, 50_000, ["cold compile, s", "run, s", MEMORY]),
]


def measure(script, size):
    with tempfile.TemporaryDirectory() as cache:
        before, *times, peak = in_fresh_process(START + script.format(size=size), TVMLITE_CACHE_DIR=cache)
    return [*times, peak - before]


def main():
    rows = []
    for label, script, size, figures in JOBS:
        for name, small, large in zip(figures, measure(script, size), measure(script, 10 * size)):
            rows.append([label.format(size), name, small, large, f"{large / small:.1f}x"])
    print_table(["Job", "", "at that size", "at ten times", "growth"], rows)
