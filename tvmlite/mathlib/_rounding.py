"""How each arithmetic step passes on the errors of its operands, and what its own rounding adds.

An error has a relative part, so that one run can span many binades, and an absolute part for what
cancellation and underflow leave. The bounds' own arithmetic only adds, multiplies and divides positive
numbers, or subtracts at most four fifths, so `_proof.SLACK` covers its rounding. NaN stands for no bound.
"""

from typing import NamedTuple

import numpy as np

from tvmlite.mathlib._ranges import PerRun, Range

#: Absolute errors are kept times this, since those of float64 can be far below the least float64.
SCALE = 2.0**128
_FLOOR, _SUBNORMAL = 2.0**-1020, 2.0**-1074
#: The quantum of zero, which every power of two divides.
_ANY = 10_000


class Error(NamedTuple):
    """|computed - ideal| <= relative * |computed| + absolute / SCALE."""

    relative: PerRun = np.float64(0)
    absolute: PerRun = np.float64(0)

    def where(self, condition: PerRun, otherwise: "Error") -> "Error":
        return Error(*(np.where(condition, a, b) for a, b in zip(self, otherwise)))

    def as_relative(self, value: Range) -> PerRun:
        return self.relative + np.where(self.absolute == 0, 0, self.absolute / value.least / SCALE)

    def as_absolute(self, size: PerRun) -> PerRun:
        """Where the computed value has this size. Not scaled."""
        return times(self.relative, size) + times(self.absolute, 1 / SCALE)


UNBOUNDED = Error(np.float64(np.inf), np.float64(np.inf))


class Term(NamedTuple):
    """An operand of a sum: a step, or the unrounded product in a fused multiply-add."""

    least: PerRun
    greatest: PerRun
    sign: PerRun
    error: Error


def times(error: PerRun, factor: PerRun) -> PerRun:
    """A product that does not underflow."""
    if not np.ndim(error) and error == 0:
        return error
    return np.where(error == 0, 0, np.maximum(error * factor, _FLOOR))


def ideal_ends(value: Range, error: Error) -> np.ndarray:
    """The least and the greatest ideal value."""
    reach = error.as_absolute(np.abs(value.ends).astype(np.float64)) * (1 + 2.0**-40)
    reach = np.where(error.relative < 1, reach, error.as_absolute(value.greatest) * 2)
    outwards = np.array([[-1.0], [1.0]])
    return np.where(reach == 0, value.ends, np.nextafter(value.ends + outwards * reach, outwards * np.inf))


def product(a: Range, a_error: Error, b: Range, b_error: Error) -> Error:
    (ra, aa), (rb, ab) = a_error, b_error
    absolute = times(aa, b.greatest * (1 + rb) + ab / SCALE) + times(ab, a.greatest * (1 + ra))
    return Error(ra + rb + ra * rb, absolute)


def product_term(a: Range, b: Range, error: Error) -> Term:
    greatest = np.where((a.greatest == 0) | (b.greatest == 0), 0, a.greatest * b.greatest + _SUBNORMAL)
    return Term(np.maximum(a.least * b.least - _SUBNORMAL, 0), greatest, a.sign * b.sign, error)


def quotient(a_error: Error, b: Range, b_relative: PerRun) -> Error:
    growth = np.where(b_relative < 0.8, 1 / (1 - b_relative), np.inf)
    return Error((a_error.relative + b_relative) * growth, times(a_error.absolute, growth / b.least))


def share_of_sum(a_error: Error, b: Range, b_error: Error, total: Range, total_error: Error) -> Error:
    """For a / (a + b), where most of the error of a cancels. Ideally it is (a + d) / (a + b), with
    d = (b da - a db) / the ideal sum."""
    drift = total_error.as_relative(total)
    weight = np.where(drift < 0.8, b.greatest / total.least / (1 - drift), np.inf)
    d = Error((a_error.relative + b_error.as_relative(b)) * weight, times(a_error.absolute, weight))
    return quotient(d, total, _half_ulp(total))


def square_root(a: Range, error: Error) -> Error:
    relative = error.as_relative(a)
    return Error(np.where(relative < 0.8, relative / (1 + np.sqrt(1 - relative)), np.inf))


def total(a: Term, b: Term) -> Error:
    absolute = a.error.absolute + b.error.absolute
    if not (np.any(a.error.relative) or np.any(b.error.relative)):
        return Error(absolute=absolute)
    a_leads = a.greatest >= b.greatest

    def in_order(x: PerRun, y: PerRun) -> tuple[PerRun, PerRun]:
        return np.where(a_leads, x, y), np.where(a_leads, y, x)

    (big_least, small_least), (big, small) = in_order(a.least, b.least), in_order(a.greatest, b.greatest)
    big_error, small_error = in_order(a.error.relative, b.error.relative)
    most = np.where(small == 0, 0, small / big_least)
    # With one sign, the relative error is a weighted mean.
    means = [
        big_error / (1 + t) + small_error / (1 + 1 / t) for t in (np.fmin(small_least / big, most), most)
    ]
    alike, apart = a.sign * b.sign > 0, most <= 0.8
    # Where they may cancel, |big| <= |sum| + |small|.
    opposed = np.where(apart, (big_error + small_error * most) / (1 - most), big_error)
    left_over = times(np.where(alike | apart, 0, big_error + small_error), small * SCALE)
    return Error(np.where(alike, np.maximum(*means), opposed), absolute + left_over)


def _half_ulp(value: Range) -> PerRun:
    """The most that rounding to a normal number of this range changes it, relatively."""
    binade = np.ldexp(0.5, np.frexp(value.greatest)[1])
    return float(np.finfo(value.ends.dtype).epsneg) * np.fmin(binade / value.least, 1)


def quantum_of(value: Range, inherited: PerRun = -_ANY) -> PerRun:
    """The exponent of a power of two that divides every value. `inherited` is one from before rounding."""
    info = np.finfo(value.ends.dtype)
    fraction, exponent = np.frexp(np.maximum(value.least, float(info.smallest_subnormal)))
    quantum = np.maximum(exponent - 1, info.minexp) - info.nmant
    if value.constant.any():
        digits = (fraction * 2.0**53).astype(np.int64)
        lowest_bit = exponent - 54 + np.frexp((digits & -digits).astype(np.float64))[1]
        quantum = np.where(value.constant, np.where(value.greatest == 0, _ANY, lowest_bit), quantum)
    return np.maximum(quantum, np.minimum(inherited, _ANY))


def is_power_of_two(value: Range) -> PerRun:
    return value.constant & (np.frexp(value.greatest)[0] == 0.5)


def rounded(
    error: Error, value: Range, quantum: PerRun = -_ANY, fits: PerRun = False, underflows: bool = True
) -> Error:
    """Adds the step's own. 2^`quantum` divides the unrounded value, which `fits` if it has few digits."""
    info = np.finfo(value.ends.dtype)
    digits = np.frexp(np.maximum(value.greatest, float(info.smallest_subnormal)))[1] - quantum
    is_small = (value.least <= float(info.tiny)) & (quantum < info.minexp - info.nmant) & underflows
    is_covered = is_small & (value.greatest < 2 * float(info.tiny))  # By the absolute part.
    own = np.where(fits | (digits <= info.nmant + 1) | is_covered, 0, _half_ulp(value))
    relative, absolute = error.relative * (1 + own) + own, error.absolute
    if is_small.any():
        lost = float(info.smallest_subnormal) * SCALE / 2 * (1 + error.relative)
        absolute = absolute + np.where(is_small, lost, 0)
    return settled(Error(relative, absolute), value)


def settled(error: Error, value: Range) -> Error:
    """All relative where the value varies little, so that a factor that varies much does not loosen it."""
    if not np.any(error.absolute):
        return Error(error.relative)
    relative = error.as_relative(value)
    return Error(relative).where((value.greatest <= 2 * value.least) & (relative < 2.0**-6), error)
