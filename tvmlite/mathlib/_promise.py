"""What a kernel promises for each input."""

import math
from dataclasses import dataclass

import numpy as np

from tvmlite.mathlib._definitions import Definition
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._reference import reference_of

CORRECTLY_ROUNDED = 0.5


@dataclass(frozen=True)
class Promise:
    expression: str
    #: In this closed interval the error is under `ulps`, or else at most `atol` + `rtol` |f(x)|.
    interval: tuple[float, float]
    #: The results below and above it. NaN always gives NaN.
    beyond: tuple[float, float]
    ulps: float = 0.0
    rtol: float = 0.0
    atol: float = 0.0
    range: tuple[float, float] = (-math.inf, math.inf)
    #: Inputs, each with the only result that will do.
    special_values: tuple[tuple[float, float], ...] = ()
    signed_zeros: bool = False
    #: From one input to the next, the result never goes against the function.
    is_monotonic: bool = False
    #: Outside this closed interval, the result is the C library's, whatever its error.
    own_inputs: tuple[float, float] = (-math.inf, math.inf)

    @property
    def is_correctly_rounded(self) -> bool:
        return self.ulps == CORRECTLY_ROUNDED

    def breach(self) -> str:
        if self.is_correctly_rounded:
            return "a result is not correctly rounded"
        if self.ulps:
            return f"the error is not under {self.ulps:g} ULP"
        if self.atol:
            return f"the error exceeds {self.atol:g} + {self.rtol:g} |f(x)|"
        return f"the relative error exceeds {self.rtol:g}"


def promise_of_function(
    definition: Definition, dtype: str, ulps: float = 0.0, rtol: float = 0.0, is_monotonic: bool = False
) -> Promise:
    reference, largest = reference_of(definition.expression), float(np.finfo(dtype).max)
    low, high = max(definition.domain[0], -largest), min(definition.domain[1], largest)
    special = list(definition.poles.items())
    # Its zeros, a round value at 0, and its limits where the dtype's largest numbers reach them.
    for x in (0.0, -0.0, 1.0, -1.0, -largest, largest):
        y = float(reference.quick(np.array([x]))[0])
        if low <= x <= high and (y == definition.limits[x > 0] if abs(x) > 1 else not (x and y)):
            special += [(x, y)] * (abs(x) > 1 or reference.exact(x) == y)
    return Promise(
        definition.expression,
        (low, high),
        definition.limits,
        ulps,
        rtol,
        range=definition.range,
        special_values=tuple(special),
        signed_zeros=True,
        is_monotonic=is_monotonic,
    )


def promise_of_record(record: Approximation) -> Promise:
    low, high = record.interval
    below, above = record([low, high]).tolist() if record.form.startswith("clamped") else (math.nan, math.nan)
    return Promise(record.function, (low, high), (below, above), rtol=record.rtol, atol=record.atol)
