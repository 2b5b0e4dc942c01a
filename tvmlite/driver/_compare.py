"""What FastMath gains in time and costs in accuracy, measured on one program and its inputs."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite import passes
from tvmlite._messages import format_table
from tvmlite.driver._build import build
from tvmlite.driver._pipeline import module_with_params
from tvmlite.ir.transform import PassContext
from tvmlite.mathlib._intrinsics import MATH
from tvmlite.passes._fast_math import with_counts
from tvmlite.passes._whole_expressions import described
from tvmlite.runtime import CompiledModule
from tvmlite.runtime._inputs import checked_array, match_arguments
from tvmlite.tir._fast_math import Request

_FEWEST_ROUNDS, _SECONDS_OF_TIMING = 5, 1.0


@dataclass(frozen=True)
class Difference:
    """How far an output is from the exact build's. A NaN on one side only is infinitely far."""

    absolute: float  # The largest difference of an element.
    scaled: float  # That, over the largest finite magnitude in the exact output.
    changed: int  # How many elements differ at all,
    size: int  # out of these.


@dataclass(frozen=True)
class Trial:
    """A build with some ops rewritten."""

    calls: int
    seconds: float
    speedup: float
    outputs: Mapping[str, Difference]


@dataclass(frozen=True)
class Comparison:
    """`fast` rewrites every op that FastMath can, and each of `by_op` only one. Print it for a table."""

    exact_seconds: float
    fast: Trial
    by_op: Mapping[str, Trial]
    #: With `atol`: each whole expression with its fit and bound, or with the reason that it was left alone.
    expressions: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n\n".join([self._table(), *self.expressions])

    def _table(self) -> str:
        exact = f"{self.exact_seconds * 1e3:.3f}"
        if not self.by_op:
            return f"FastMath rewrites nothing in this program. A run takes {exact} ms."
        rows = [
            ["rewritten", "calls", "ms", "speed-up", "output", "max error", "of largest", "changed"],
            ["nothing", "0", exact, "1.00x", "", "", "", ""],
        ]
        for label, trial in {**self.by_op, "everything": self.fast}.items():
            start = [label, str(trial.calls), f"{trial.seconds * 1e3:.3f}", f"{trial.speedup:.2f}x"]
            for name, error in trial.outputs.items():
                figures = [f"{error.absolute:.2e}", f"{error.scaled:.2e}", f"{error.changed}/{error.size}"]
                rows.append([*start, name if name.isprintable() else repr(name), *figures])
                start = [""] * len(start)
        return format_table(rows, "<>>><>>>")


def _difference(fast: np.ndarray, exact: np.ndarray) -> Difference:
    changed = (fast != exact) & ~(np.isnan(fast) & np.isnan(exact))
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.abs(fast[changed].astype(np.float64) - exact[changed])
    absolute = math.inf if np.isnan(gaps).any() else float(gaps.max(initial=0))
    largest = float(np.abs(exact[np.isfinite(exact)].astype(np.float64)).max(initial=0))
    scaled = absolute / largest if largest else math.inf if absolute else 0.0
    return Difference(absolute, scaled, int(changed.sum()), exact.size)


def _least_seconds(builds: Sequence[CompiledModule], arguments: Sequence[np.ndarray]) -> list[float]:
    """The builds take turns, so that a busy moment on the machine does not fall on one of them."""
    best, rounds, deadline = [math.inf] * len(builds), 0, time.perf_counter() + _SECONDS_OF_TIMING
    while rounds < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds += 1
        for position, compiled in enumerate(builds):
            start = time.perf_counter()
            compiled.run(*arguments)
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def compare_fast_math(
    mod: Any,
    inputs: Any,
    params: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Build a program at opt_level 3 without FastMath, with it, and with it for one op at a time; run each.

    `inputs` maps names to arrays, or lists them in order. The result has the time of each build, and how far
    each of its outputs is from that of the build without FastMath.
    """
    module = module_with_params(mod, params)
    outer = PassContext.current()
    with PassContext(opt_level=3, instruments=outer.instruments, config={MATH: outer.setting(MATH)}):
        module = passes.FoldConstant()(passes.Inline()(passes.InferType()(module)))
        types = {param.name_hint: param.checked_type for param in module["main"].params}
        inputs = [inputs] if isinstance(inputs, np.ndarray) else inputs
        given = match_arguments(list(types), *(((), inputs) if isinstance(inputs, Mapping) else (inputs, {})))
        arguments = list(map(checked_array, types, given, types.values()))

        fast, calls = with_counts(passes.FastMath(rtol, atol=atol), module)
        # With one kind of op, its build is the last one; with none, so is the exact build.
        names = list(calls) if len(calls) > 1 else []
        alone = [with_counts(passes.FastMath(rtol, ops=[name], atol=atol), module) for name in names]
        expressions = described(module, Request(rtol, atol=atol))
        exact = build(module)
        expected = exact.run(*arguments)
        builds = [exact, *map(build, [*(each for each, _ in alone), fast] if calls else [])]
    seconds = _least_seconds(builds, arguments)

    def trial(position: int, count: int) -> Trial:
        errors = map(_difference, builds[position].run(*arguments), expected)
        return Trial(
            count, seconds[position], seconds[0] / seconds[position], dict(zip(exact.output_types, errors))
        )

    # Alone, a function is rewritten inside whole expressions too.
    counts = calls | {name: own[name] for name, (_, own) in zip(names, alone)}
    by_op = {name: trial(position, count) for position, (name, count) in enumerate(counts.items(), 1)}
    return Comparison(seconds[0], trial(-1, sum(calls.values())), by_op, expressions)
