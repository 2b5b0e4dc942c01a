"""The best weighted fit by a ratio of polynomials, and its rounding to machine floats.

All arithmetic is in 70-digit decimals, held in NumPy object arrays. That gives the same digits on every
machine, which LAPACK does not, and is many times faster than mpmath.
"""

import decimal
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import ParamSpec, TypeVar

import numpy as np

from tvmlite.mathlib._deadline import check_time

_CONTEXT = decimal.Context(prec=70)
_THINNING = 5  # Least squares needs only every fifth sample.
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_high_precision(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @functools.wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with decimal.localcontext(_CONTEXT):
            return function(*args, **kwargs)

    return wrapper


@dataclass(frozen=True)
class Samples:
    """The error to minimise is the largest of |weights * (p(points) / q(points) - values)|."""

    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def __getitem__(self, which: slice | list[int]) -> "Samples":
        return Samples(self.points[which], self.values[which], self.weights[which])


@dataclass(frozen=True)
class Ratio:
    """Coefficients, lowest power first, and their largest weighted error on the samples."""

    numerator: Sequence[Decimal]
    denominator: Sequence[Decimal]
    error: float


@in_high_precision
def minimax(
    samples: Samples, degrees: tuple[int, int], pinned: Sequence[int] = (), decide: float | None = None
) -> Ratio | None:
    """Remez's exchange algorithm. q(0) is 1, and p starts with the coefficients in `pinned`.

    A fit is best when its error reaches its peak, with alternating signs, at one more point than there are
    unknowns. So: solve for a level error at the present peaks, find the new peaks, and repeat. From arbitrary
    points that often lands on a pole; least squares, reweighted by the last denominator, starts it safely.
    Returns None if every iterate had a pole. With `decide`, it stops once it is plain whether the best error
    is under that: no fit beats the lowest of the alternating peaks.
    """
    free = degrees[0] + 1 - len(pinned)
    thin = samples[::_THINNING]
    powers = _powers(thin.points, 2 * max(degrees))
    # p - y q is linear in the unknowns: it is their sum times (-y)^kind t^power, less `goal`.
    kind = np.repeat([0, 1], [free, degrees[1]])
    power = np.r_[len(pinned) : degrees[0] + 1, 1 : degrees[1] + 1]
    goal = samples.values - polynomial_at(pinned, samples.points)
    # Pinning forces the error through zero at 0; such a change of sign is not an alternation.
    orientation = np.array([-1 if point < 0 and len(pinned) % 2 else 1 for point in samples.points], object)
    q, emphasis = np.full(len(goal), Decimal(1)), np.full(len(thin.points), Decimal(1))
    best: Ratio | None = None
    peaks: list[int] = []
    errors, stalled = goal, 0
    for iteration in range(40):
        try:
            if peaks:
                signs = np.array([(-1) ** i for i in range(len(peaks))], object) * orientation[peaks]
                slack = signs / samples.weights[peaks]
                level = sum(errors[peaks] * signs) / len(peaks)
                # One Newton step on p - y q = level * slack * q.
                basis = _powers(samples.points[peaks], max(degrees))[:, power]
                basis[:, free:] *= -(samples.values[peaks] + level * slack)[:, None]
                matrix = np.hstack([basis, -(slack * q[peaks])[:, None]])
                unknowns = _solve(matrix, goal[peaks] - level * slack * (q[peaks] - 1))[:-1]
            else:
                # The normal equations hold few different sums, since powers add.
                scale = (thin.weights * emphasis / q[::_THINNING]) ** 2
                scales = [scale, -scale * thin.values, scale * thin.values**2][: 3 if degrees[1] else 1]
                sums = np.array(scales) @ powers
                right = (np.array(scales[:2]) * goal[::_THINNING]) @ powers[:, : max(degrees) + 1]
                unknowns = _solve(sums[kind + kind[:, None], power + power[:, None]], right[kind, power])
            numerator = [*map(Decimal, pinned), *unknowns[:free]]
            denominator = [Decimal(1), *unknowns[free:]]
            q, p = polynomial_at(denominator, samples.points), polynomial_at(numerator, samples.points)
            errors = samples.weights * ((p / q if degrees[1] else p) - samples.values)
        except decimal.DecimalException:  # Singular: a lower degree is already exact.
            break
        worst, has_pole = max(abs(errors)), min(q) <= 0 <= max(q)
        if not has_pole and (best is None or worst < best.error):
            best, stalled = Ratio(numerator, denominator, float(worst)), 0
        elif (stalled := stalled + 1) > 8:
            break
        if decide and best and best.error < decide:
            break
        if degrees[1] and iteration < 3 and not decide:
            continue
        peaks = [] if has_pole else _alternating_peaks(errors * orientation, len(unknowns) + 1)
        lowest = min(abs(errors[peaks]), default=0)
        if worst < 1e-40 or lowest > worst * Decimal("0.9999") or (decide and lowest > decide):
            break
        if degrees[1] and iteration < 3:
            peaks = []
        elif not peaks:  # Lawson's step: lean on the places where the error is large.
            emphasis = emphasis * np.sqrt(abs(errors[::_THINNING]) / worst + Decimal("0.01"))
    return best


def _alternating_peaks(errors: np.ndarray, count: int) -> list[int]:
    """The `count` highest peaks whose signs alternate, or none if there are too few."""
    sizes, positive = abs(errors).astype(float), errors > 0
    runs = np.split(np.arange(len(errors)), np.flatnonzero(positive[1:] != positive[:-1]) + 1)
    peaks = [int(run[np.argmax(sizes[run])]) for run in runs]
    while len(peaks) > count:
        lowest = int(np.argmin(sizes[peaks]))
        if len(peaks) == count + 1 or lowest in (0, len(peaks) - 1):
            del peaks[0 if sizes[peaks[0]] < sizes[peaks[-1]] else -1]
        else:  # An inner peak goes with its lower neighbour, to keep the alternation.
            first = lowest - 1 if sizes[peaks[lowest - 1]] < sizes[peaks[lowest + 1]] else lowest
            del peaks[first : first + 2]
    return peaks if len(peaks) == count else []


@in_high_precision
def round_ratio(
    samples: Samples,
    numerator: Sequence[Decimal],
    denominator: Sequence[Decimal],
    dtype: str,
    first: Collection[int],
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Round one coefficient at a time, coarsest first, and let those still free make up for it.

    This is Babai's nearest-plane method, and loses far less than rounding each alone. The indices in
    `first` (the denominator's follow the numerator's) are rounded as they stand; one must fix the scale.
    """
    thin, split = samples[::_THINNING], len(numerator)
    p, q = polynomial_at(numerator, thin.points), polynomial_at(denominator, thin.points)
    powers = _powers(thin.points, max(split, len(denominator)) - 1) * (thin.weights / q)[:, None]
    slopes = np.hstack([powers[:, :split], -powers[:, : len(denominator)] * (p / q)[:, None]])
    gram = slopes.T @ slopes
    exact = np.array([*numerator, *denominator], object)
    rounded = exact.copy()
    free = [index for index in range(len(exact)) if index not in first]
    free.sort(key=lambda index: -gram[index, index] * exact[index] ** 2)
    done = list(first)
    while True:
        rounded[done] = [Decimal(to_float(value, dtype)) for value in rounded[done]]
        if not free:
            return tuple(map(float, rounded[:split])), tuple(map(float, rounded[split:]))
        damage = gram[np.ix_(free, done)] @ (rounded[done] - exact[done])
        rounded[free] = exact[free] - _solve(gram[np.ix_(free, free)], damage)
        done.append(free.pop(0))


def to_float(value: Decimal | float, dtype: str) -> float:
    with np.errstate(over="ignore"):
        return float(np.dtype(dtype).type(float(value)))


def _powers(points: np.ndarray, degree: int) -> np.ndarray:
    columns = [np.full(len(points), Decimal(1))]
    for _ in range(degree):
        columns.append(columns[-1] * points)
    return np.stack(columns, axis=1)


def polynomial_at(coefficients: Sequence[Decimal | int], points: np.ndarray) -> np.ndarray:
    total = np.full(len(points), Decimal(coefficients[-1] if coefficients else 0))
    for coefficient in reversed(coefficients[:-1]):
        total = total * points + coefficient
    return total


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Gaussian elimination with row pivoting."""
    check_time()
    table = np.hstack([matrix, right[:, None]])
    for column in range(len(table)):
        pivot = column + int(np.argmax(abs(table[column:, column])))
        table[[column, pivot]] = table[[pivot, column]]
        table[column, column + 1 :] /= table[column, column]
        table[column + 1 :, column + 1 :] -= table[column + 1 :, column, None] * table[column, column + 1 :]
    for column in reversed(range(len(table))):
        table[:column, -1] -= table[:column, column] * table[column, -1]
    return table[:, -1]
