"""Whole expressions: one fit at rtol = atol = 1e-3, beside FastMath op by op and TVM's hand-fused GELU."""

import numpy as np

from benchmarks.measure import interleaved, print_table, with_empty_cache
from benchmarks.workloads import aligned, checked, uniform_inputs
from tvmlite import relay

TOLERANCE = 1e-3
ONE, QUARTER, HALF = map(relay.const, (1.0, 0.25, 0.5))
EXPRESSIONS = {
    "mish": lambda x: x * relay.tanh(relay.log(relay.exp(x) + ONE)),
    "mish, by softplus": lambda x: x * relay.tanh(relay.softplus(x)),
    "gelu": lambda x: x * HALF * (relay.erf(x * relay.const(0.5**0.5)) + ONE),
    "tanh(x) sigmoid(x) + erf(x/4)": lambda x: relay.tanh(x) * relay.sigmoid(x) + relay.erf(x * QUARTER),
    "sin(x) exp(x/4)": lambda x: relay.sin(x) * relay.exp(x * QUARTER),
}
BUILDS = {"exact": None, "op by op": {"rtol": TOLERANCE}, "whole": {"rtol": TOLERANCE, "atol": TOLERANCE}}
FIT = """
import time
from benchmarks.expressions import BUILDS, function_of
from tvmlite import IRModule, relay
module, start = IRModule.from_expr(function_of({name!r})), time.perf_counter()
relay.transform.FastMath(**BUILDS["whole"])(module)
print(time.perf_counter() - start)
"""


def function_of(name):
    x = relay.var("x", shape=(1024, 128))
    return relay.Function([x], EXPRESSIONS[name](x))


def runs_on(name, x):
    """Each build's `run`, once the whole fit is seen to be within its tolerance of the exact build."""
    executors = {}
    for label, options in BUILDS.items():
        config = {f"relay.FastMath.{key}": value for key, value in (options or {}).items()}
        with relay.build_config(opt_level=3, required_pass=["FastMath"] * bool(options), config=config):
            executors[label] = executor = relay.build(function_of(name))["default"]()
        executor.run(x=x)
    whole, exact = (executors[label].get_output(0).numpy() for label in ("whole", "exact"))
    np.testing.assert_allclose(whole, exact, rtol=TOLERANCE, atol=TOLERANCE, err_msg=name)
    return {label: executor.run for label, executor in executors.items()}


def inside():
    x = aligned(np.random.default_rng(0).uniform(-8, 8, (1024, 128)).astype("float32"))
    rows = []
    for name in EXPRESSIONS:
        times = interleaved(runs_on(name, x))
        (new, _), (cached, _) = with_empty_cache(*[FIT.format(name=name)] * 2)
        rows.append([name, *(times[x] * 1e6 for x in BUILDS), times.speed("whole", "op by op"), new, cached])
    print("Microseconds for 1024 x 128 values from [-8, 8], and seconds that FastMath takes\n")
    print_table(["", *BUILDS, "whole, beside op by op", "new", "cached"], rows)


def outside():
    rows, shares = [], (0, 1e-4, 1e-2, 1)
    for name, stray in (("sin(x) exp(x/4)", 20.0), ("mish", np.inf)):
        rows.append([f"{name}, at {stray:g}"])
        for share in shares:
            rng = np.random.default_rng(0)
            x = np.where(rng.random((1024, 128)) < share, stray, rng.uniform(-8, 8, (1024, 128)))
            rows[-1].append(
                interleaved(runs_on(name, aligned(x.astype("float32")))).speed("whole", "op by op")
            )
    print("Speed beside op by op, by the share of lanes outside the fit's interval\n")
    print_table(["", *(f"{share:.2%}" for share in shares)], rows)


def beside_tvm():
    from benchmarks.contenders import apache_tvm  # Slow to load, and the timed processes do not need it.

    inputs = uniform_inputs("gelu", 1024)
    times = interleaved(runs_on("gelu", *inputs) | checked({"TVM": apache_tvm}, "gelu", inputs))
    print("GELU on 1024 x 128 values from [-10, 10], as a multiple of the speed of TVM's hand-fused loop\n")
    print_table(list(BUILDS), [[times.speed(label, "TVM") for label in BUILDS]])


def main():
    inside()
    outside()
    beside_tvm()
