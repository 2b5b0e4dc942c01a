"""What QuantizeWeights gains in time and memory and costs in accuracy, on one program and its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite._messages import format_table
from tvmlite.driver._build import build
from tvmlite.driver._compare import Difference, _difference, _least_seconds
from tvmlite.driver._pipeline import module_with_params
from tvmlite.ir.transform import PassContext
from tvmlite.passes._quantize_weights import WEIGHT_DTYPE, checked_weight_dtype
from tvmlite.runtime._inputs import match_arguments


@dataclass(frozen=True)
class WeightComparison:
    """A build with its weights as they came, and one with them in `dtype`. Print it for a table."""

    dtype: str
    exact_seconds: float
    seconds: float
    exact_bytes: int  # Of all the constants that the build stores.
    bytes: int
    outputs: Mapping[str, Difference]

    @property
    def speedup(self) -> float:
        return self.exact_seconds / self.seconds

    def __str__(self) -> str:
        exact = f"{self.exact_seconds * 1e3:.3f}"
        if self.bytes == self.exact_bytes and not any(each.changed for each in self.outputs.values()):
            return f"This program has no large constant weights to quantise. A run takes {exact} ms."
        rows = [
            ["weights", "MB", "ms", "speed-up", "output", "max error", "of largest", "changed"],
            ["as given", f"{self.exact_bytes / 1e6:.3f}", exact, "1.00x", "", "", "", ""],
        ]
        start = [self.dtype, f"{self.bytes / 1e6:.3f}", f"{self.seconds * 1e3:.3f}", f"{self.speedup:.2f}x"]
        for name, error in self.outputs.items():
            figures = [f"{error.absolute:.2e}", f"{error.scaled:.2e}", f"{error.changed}/{error.size}"]
            rows.append([*start, name if name.isprintable() else repr(name), *figures])
            start = [""] * len(start)
        return format_table(rows, "<>>><>>>")


def compare_weights(
    mod: Any, inputs: Any, params: Mapping[str, Any] | None = None, dtype: str = "int8"
) -> WeightComparison:
    """Build a program at opt_level 3 as it is, and with its weights quantised to "int8" or "int4"; run each.

    `inputs` maps names to arrays, or lists them in order.
    """
    module, builds = module_with_params(mod, params), []
    inputs = [inputs] if isinstance(inputs, np.ndarray) else inputs
    names = [param.name_hint for param in module["main"].params]
    arguments = match_arguments(names, *(((), inputs) if isinstance(inputs, Mapping) else (inputs, {})))
    outer = PassContext.current()
    for setting in ("", checked_weight_dtype(dtype)):
        with PassContext(3, instruments=outer.instruments, config={**outer.config, WEIGHT_DTYPE: setting}):
            builds.append(build(module))
    expected, found = (each.run(*arguments) for each in builds)
    errors = dict(zip(builds[0].output_types, map(_difference, found, expected)))
    exact_bytes, stored = (sum(array.nbytes for array in each._contents.params.values()) for each in builds)
    exact_seconds, seconds = _least_seconds(builds, arguments)
    return WeightComparison(dtype, exact_seconds, seconds, exact_bytes, stored, errors)
