"""Correct rounding, and the float32 inputs for which it is hard.

A hard case belongs to a function, not to a kernel: its true result is within 2^-46, relatively, of halfway
between two floats. A kernel whose error is less than that before it rounds can be wrong nowhere else.
`tvmlite coeffs sweep --record` finds them. Nothing here needs the built extension.
"""

import functools
from pathlib import Path

import numpy as np

from tvmlite.mathlib._definitions import DEFINITIONS, Definition
from tvmlite.mathlib._ledger import Ledger
from tvmlite.mathlib._reference import DOUBT, Real, Reference, mp, reference_of

HARD_CASES = Ledger(Path(__file__).with_name("hard_cases.json"), "tvmlite.hard_cases")
HARD = 2.0**-46
# Where few inputs are rounded, mpmath can take all that an ill-conditioned formula might get wrong.
_WIDE_DOUBT = 2.0**-32
_info = functools.cache(np.finfo)


def hard_cases(function: str) -> np.ndarray:
    """Only the positive ones, if the function is odd or even. A function that was never swept has none."""
    entry = HARD_CASES.read().get(function)
    words = (
        entry["inputs"].split() if entry and entry["expression"] == DEFINITIONS[function].expression else []
    )
    return np.array([int(word, 16) for word in words], np.uint32).view(np.float32)


def record_hard_cases(function: str, bits: list[int]) -> None:
    if reference_of(DEFINITIONS[function].expression).parity:
        bits = [pattern & 0x7FFFFFFF for pattern in bits]
    inputs = " ".join(f"{pattern:08x}" for pattern in sorted(set(bits)))
    HARD_CASES.update({function: {"expression": DEFINITIONS[function].expression, "inputs": inputs}})


def find_hard_cases(reference: Reference, x: np.ndarray, truth: np.ndarray) -> list[int]:
    """The bits of those of the float32 `x` that are hard. `truth` has their float64 values."""

    def is_hard(argument: float) -> bool:
        value = reference.exact(argument)
        return rounded(value * (1 - mp.mpf(HARD)), "float32") != rounded(
            value * (1 + mp.mpf(HARD)), "float32"
        )

    near = x[_near_ties(truth, "float32", DOUBT)]
    return near[[is_hard(argument) for argument in near.tolist()]].view(np.uint32).tolist()


def correctly_rounded(definition: Definition, x: np.ndarray, dtype: str) -> np.ndarray:
    """The float16 or float32 nearest to the function's true value at each of `x`."""
    reference, (low, high) = reference_of(definition.expression), definition.domain
    with np.errstate(all="ignore"):
        wide = np.asarray(x, np.float64).ravel()
        truth = np.broadcast_to(reference.quick(wide), wide.shape)
        result = truth.astype(dtype)
        result[wide == -np.inf], result[wide == np.inf] = definition.limits
    is_outside = (wide < low) | (wide > high)
    holes = np.flatnonzero(np.isnan(truth) & np.isfinite(wide) & ~is_outside)  # As sin(x) / x has at 0.
    for index in (*_near_ties(truth, dtype, _WIDE_DOUBT), *holes):
        result[index] = rounded(reference.exact(float(wide[index])), dtype)
    result[is_outside] = np.nan
    return result.reshape(np.shape(x))


def _near_ties(truth: np.ndarray, dtype: str, doubt: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        size = abs(truth)
        return np.flatnonzero((size * (1 - doubt)).astype(dtype) < (size * (1 + doubt)).astype(dtype))


def unit_of(value: Real, dtype: str) -> Real:
    """The unit in the last place of a finite number."""
    info = _info(dtype)
    binade = mp.frexp(value)[1] - 1 if value else info.minexp
    return mp.ldexp(1, min(max(binade, info.minexp), info.maxexp - 1) - info.nmant)


def rounded(value: Real, dtype: str) -> float:
    unit = unit_of(value, dtype)
    size = float(mp.nint(abs(value) / unit) * unit)
    return (size if size <= float(_info(dtype).max) else np.inf) * (-1 if value < 0 else 1)
