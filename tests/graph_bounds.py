"""How far two right answers may lie apart, for each kind of op in a random graph.

A bound takes the op as a function of float64 arrays, its operands, their own bounds, and the interpreter's
result. It gives a bound for each element, which is infinite or NaN where nothing is known. An operand that is
not a float, such as an index, is always exact, and stands among the bounds as itself.
"""

import ml_dtypes
import numpy as np

# The longest chain of additions in a kernel has 1,024 terms: longer sums are split among partial sums, or
# added in blocks as doubles. Each addition rounds by at most half a ULP, and the roundings add up like a
# random walk, so this is over three standard deviations even if each is as large as it can be.
SUM_ULPS = 3 * 1024**0.5 / 2


def rounding(values, dtype, ulps):
    limits = ml_dtypes.finfo(dtype)
    return ulps * (float(limits.eps) * np.abs(values).astype(float) + float(limits.smallest_subnormal))


def _computed_in(result):
    return "float64" if result.dtype == "float64" else "float32"


def _unless_near_overflow(size, dtype, bound):
    return np.where(size < float(ml_dtypes.finfo(dtype).max) / 1e3, bound, np.inf)


def moved(op, operands, errors, result):
    """The op only moves elements, or takes the greatest, so it does the same to their errors."""
    return np.abs(op(*errors))


def least(op, operands, errors, result):
    return np.abs(op(-errors[0]))


def converted(op, operands, errors, result):
    return errors[0] + rounding(np.abs(operands[0]) + errors[0], result.dtype, 1)


def by_corners(op, operands, errors, result, ulps=2):
    """The op is monotonic in each operand, so it is extreme at the corners of their box."""
    worst = np.zeros(result.shape)
    for signs in np.ndindex(*[2 if error.any() else 1 for error in errors]):
        corner = op(*(x + (2 * sign - 1) * error for x, sign, error in zip(operands, signs, errors)))
        worst = np.maximum(worst, np.abs(corner - result))
    for error in errors:
        worst = np.where(np.isinf(error), np.inf, worst)
    return worst + rounding(np.abs(result) + worst, result.dtype, ulps)


def quotient(op, operands, errors, result):
    return np.where(errors[1] < np.abs(operands[1]), by_corners(op, operands, errors, result), np.inf)


def _library_ulps(result):
    """docs/accuracy.md promises 6 ULP at worst, or 1 in 16 bits. The C library's float64 may add 4."""
    return 2 if result.itemsize == 2 else 10


def monotonic_function(op, operands, errors, result):
    return by_corners(op, operands, errors, result, _library_ulps(result))


def gentle_function(op, operands, errors, result):
    """The op's slope is at most 1.13, which is GELU's; or its operands are exact."""
    return 1.13 * errors[0] + rounding(np.abs(result) + 1.13 * errors[0], result.dtype, _library_ulps(result))


def summed(op, operands, errors, result):
    """The op sums its operands' elements, or their products, in any order."""
    magnitudes = [np.abs(x) for x in operands]
    most = op(*(x + error for x, error in zip(magnitudes, errors)))
    inherited = most - op(*magnitudes) if any(error.any() for error in errors) else 0
    bound = inherited + rounding(most, _computed_in(result), SUM_ULPS) + rounding(most, result.dtype, 1)
    return _unless_near_overflow(most, result.dtype, bound)


def multiplied(op, operands, errors, result):
    """The op multiplies exact elements in any order. Each step rounds, and some order may leave the range."""
    size, dtype = np.abs(operands[0]), _computed_in(result)
    reach = np.maximum(op(np.maximum(size, 1)), 1 / op(np.where(size > 0, np.minimum(size, 1), 1)))
    bound = rounding(result, dtype, size.size / max(result.size, 1)) + rounding(result, result.dtype, 1)
    return _unless_near_overflow(reach, dtype, bound)


def interpolated(op, operands, errors, result):
    """The op is a weighted sum of some elements. Cubic weights, of either sign, are under 3 in all."""
    most = np.max(np.abs(operands[0]) + errors[0], initial=0)
    bound = 3 * (errors[0].max(initial=0) + rounding(most, _computed_in(result), SUM_ULPS))
    return _unless_near_overflow(most, result.dtype, bound + rounding(result, result.dtype, 1))


def _log_of_softmax(x, error, result, axis):
    spread = np.abs(x).max(axis, keepdims=True, initial=0)
    return 2 * error.max(axis, keepdims=True, initial=0) + rounding(32 + 2 * spread, _computed_in(result), 1)


def softmax(op, operands, errors, result, axis):
    tiny = float(np.finfo(_computed_in(result)).tiny)
    growth = np.expm1(_log_of_softmax(operands[0], errors[0], result, axis))
    most = result + tiny + rounding(result, result.dtype, 1)
    return most * growth + rounding(result, result.dtype, 1) + tiny


def log_softmax(op, operands, errors, result, axis):
    return _log_of_softmax(operands[0], errors[0], result, axis) + rounding(result, result.dtype, 2)


def _moments(x, error, axes, dtype):
    """The sizes of the deviations from the mean, and the variance, each followed by its bound."""

    def mean(values):
        return values.sum(axes, keepdims=True) / np.prod([x.shape[axis] for axis in axes])

    deviation = np.abs(x - mean(x))
    error = error + mean(error) + rounding(mean(np.abs(x) + error), dtype, SUM_ULPS)
    error = error + rounding(deviation, dtype, 2)
    variance, most = mean(deviation**2), mean((deviation + error) ** 2)
    spread = most - variance + rounding(most, dtype, SUM_ULPS)
    return deviation, error, variance, _unless_near_overflow(most * x.size, dtype, spread)


def variance(op, operands, errors, result, axes, is_root):
    *_, value, error = _moments(operands[0], errors[0], axes, _computed_in(result))
    # The unbiased variance is at most twice as large.
    error = (
        np.sqrt(2) * (np.sqrt(value + error) - np.sqrt(np.fmax(value - error, 0))) if is_root else 2 * error
    )
    error = error.reshape(result.shape)
    return error + rounding(np.abs(result) + error, result.dtype, 2)


def standardised(op, operands, errors, result, groups):
    """A norm whose scales and shifts are under 2. `groups` gives an array's groups, and their axes."""
    (x, axes), (error, _) = groups(operands[0]), groups(errors[0])
    deviation, error, value, spread = _moments(x, error, axes, _computed_in(result))
    low, high = ((np.fmax(value + sign * spread, 0) + 1e-5) ** -0.5 for sign in (1, -1))
    most = (deviation + error) * high
    bound = 2 * (most - deviation * low) + rounding(2 * most + 2, _computed_in(result), 8)
    bound = np.where(np.isfinite(spread), bound, np.inf).reshape(result.shape)
    return bound + rounding(np.abs(result) + bound, result.dtype, 1)


def batch_norm(op, operands, errors, result):
    """With statistics from 1/2 to 2, the scale is under 3, and the shift under 8."""
    reach = 3 * (np.abs(operands[0]) + errors[0]) + 8
    return _unless_near_overflow(reach, result.dtype, 3 * errors[0] + rounding(reach, result.dtype, 4))
