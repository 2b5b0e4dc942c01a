"""`tvmlite demo`: one graph, built on the C library, on the exact kernels and with FastMath."""

import argparse
import math
from typing import Any

import numpy as np

from tvmlite import IRModule, cpu, relay, runtime
from tvmlite._messages import format_table
from tvmlite.ir._printer import program_text
from tvmlite.mathlib._intrinsics import MATH
from tvmlite.runtime._machine import this_machine

_SHAPE = (1024, 128)
_BUILDS: dict[str, dict[str, Any]] = {
    "libm": {"config": {MATH: "libm"}},
    "correctly rounded": {},
    "FastMath": {"required_pass": ["FastMath"]},
}


def add_commands(commands: Any) -> None:
    summary = "build a GELU and tanh graph on libm, correctly rounded and with FastMath, and compare them"
    commands.add_parser("demo", help=summary, description=summary).set_defaults(handler=_run)


def _run(_: argparse.Namespace) -> None:
    from scipy import special

    x = relay.var("x", shape=_SHAPE)
    gelu = x * 0.5 * (relay.erf(x * math.sqrt(0.5)) + 1.0)
    mod = IRModule.from_expr(relay.tanh(gelu))
    data = np.random.default_rng(0).uniform(-10, 10, _SHAPE).astype("float32")
    wide = data.astype("float64")
    expected = np.tanh(wide * special.ndtr(wide))

    print(f"tanh(gelu(x)), as written:\n\n{mod}\n")
    with relay.build_config(opt_level=3, required_pass=["FastMath"]):
        optimised = program_text(relay.optimize(mod)[0], show_types=False)
    print(f'With relay.build_config(opt_level=3, required_pass=["FastMath"]):\n\n{optimised}\n')

    print(f"Compiling it three ways, and running each on {data.size:,} values in [-10, 10], on one thread.")
    print(f"This machine's vectors are {this_machine()}.\n", flush=True)
    seconds, errors = [], []
    for options in _BUILDS.values():
        with relay.build_config(opt_level=3, **options):
            executor = relay.build(mod)["default"](cpu())
        with runtime.thread_limit(1):
            executor.run(x=data)
            seconds.append(executor.time_evaluator("run", cpu(), repeat=7, min_repeat_ms=20)().median)
        errors.append(np.abs(executor.get_output(0).numpy() - expected).max())
    rows = [
        ["erf and tanh", *_BUILDS],
        ["time", *(f"{each * 1e6:,.0f} us" for each in seconds)],
        ["largest error against float64 SciPy", *(f"{each:.1e}" for each in errors)],
    ]
    print(format_table(rows, "<>>>"))
    over_libm, over_exact = (each / seconds[-1] for each in seconds[:-1])
    print(
        f"\nFastMath is {over_libm:.1f} times as fast as libm here, and {over_exact:.1f} times the default."
    )
    print("To see each pass and the generated code, use relay.explain(mod) or `tvmlite explain MODEL`.")
