"""True values for the sweep's blocks: float32 inputs of one sign, in order of size.

float64 serves unless the formula cancels or overflows in it, as `x - sin(x)` does near 0. mpmath is too slow
for billions of inputs, so there its values are interpolated.
"""

import functools
import math

import numpy as np
from numpy.polynomial import chebyshev

from tvmlite.mathlib._reference import DOUBT, Reference, Values

_FRACTION_BITS = 23
_PROBES, _DEGREE, _FEW = 5, 16, 32
# float32 cannot tell sizes apart beyond these.
_LEAST, _MOST = 2.0**-150, 2.0**128


def true_values(reference: Reference, x: np.ndarray) -> Values:
    """A float64 for each of `x`; one for them all; or `x` itself."""
    first, last = (_bits(x[end]) >> _FRACTION_BITS for end in (0, -1))
    if first == last and (plain := _plain(reference, first)) is not None:
        return x if plain is Ellipsis else plain
    if reference.may_cancel and not all(_is_sound(reference, binade) for binade in range(first, last + 1)):
        return interpolated(reference, x)
    return reference.quick(x.astype(np.float64))


def agrees(reference: Reference, x: float, value: float) -> bool:
    """Whether `value` is as near the truth at `x` as a float64 value is taken to be."""
    exact = float(reference.exact(x))
    if math.isnan(exact):
        return math.isnan(value)
    exact, value = np.clip([exact, value], -_MOST, _MOST)
    return bool(abs(value - exact) <= DOUBT * max(abs(exact), _LEAST))


def interpolated(reference: Reference, x: np.ndarray, width: int = _FRACTION_BITS) -> np.ndarray:
    """By a series for each span of 2^`width` floats, or for its halves where that does not converge."""
    parts = []
    for part in np.split(x, np.flatnonzero(np.diff(x.view(np.uint32) >> width)) + 1):
        span = _bits(part[0]) >> width
        if len(part) <= _FEW:
            parts.append(np.array([float(reference.exact(argument)) for argument in part.tolist()]))
        elif (series := _series(reference, span, width)) is None:
            parts.append(interpolated(reference, part, width - 1))
        else:
            first, last = _ends(span, width)
            t = (part.astype(np.float64) - (first + last) / 2) * (2 / (last - first))
            parts.append(chebyshev.chebval(t, series))
    return np.concatenate(parts)


def _bits(x: np.float32) -> int:
    return int(x.view(np.uint32))


def _ends(span: int, width: int) -> list[float]:
    return np.array([span << width, ((span + 1) << width) - 1], np.uint32).view(np.float32).tolist()


@functools.cache
def _plain(reference: Reference, binade: int) -> Values:
    """The constant that the formula is all through a binade; `...` if it is x; otherwise None."""
    line = reference.line(*sorted(_ends(binade, _FRACTION_BITS)))
    return ... if line == (0, 1) else np.float64(line[0]) if line and not line[1] else None


@functools.cache
def _is_sound(reference: Reference, binade: int) -> bool:
    first, last = _ends(binade, _FRACTION_BITS)
    x = first + (last - first) * (np.arange(1, _PROBES + 1) * math.pi % 1)  # Round numbers round too well.
    values = np.broadcast_to(reference.quick(x), x.shape)
    return all(agrees(reference, *pair) for pair in zip(x.tolist(), values.tolist()))


@functools.cache
def _series(reference: Reference, span: int, width: int) -> np.ndarray | None:
    first, last = _ends(span, width)
    x = (first + last) / 2 + (last - first) / 2 * chebyshev.chebpts2(_DEGREE + 1)
    values = np.clip([float(reference.exact(argument)) for argument in x.tolist()], -_MOST, _MOST)
    if not np.isfinite(values).all():
        return np.array([np.nan]) if np.isnan(values).all() else None
    least = max(abs(values).min(), _LEAST) if values.min() > 0 or values.max() < 0 else _LEAST
    if abs(values).max() > 16 * least:  # Summing the series would round away the smaller values.
        return None
    series = chebyshev.chebfit((x - (first + last) / 2) * (2 / (last - first)), values, _DEGREE)
    series = chebyshev.chebtrim(series, least * DOUBT / 32)
    return series if len(series) <= _DEGREE - 2 else None
