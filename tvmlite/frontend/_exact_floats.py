"""Floats that are computed from symbolic sizes, with every rounding spelled out in integers.

`int(float32(n) * 0.7)` is not `7 * n // 10`, and a size that is off by one is a wrong answer. So a float is a
size times a power of two, and each operation rounds as IEEE 754 does. Overflow is not modelled.

>>> n = _dims.symbol("n")
>>> size = (Float.of_size(n).rounded("float32") * Float.of_number(np.float32(0.7))).rounded("float32").floor()
>>> _dims.substitute(size, {n: 90}), int(np.float32(90) * np.float32(0.7)), int(90 * 0.7)
(63, 63, 62)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size, floordiv, larger, smaller
from tvmlite.arith._dtypes import float_info
from tvmlite.arith._size_logic import absolute, choose, compact, is_less, truncated_divide

_MOST_BITS = 1200
_BITS_OF_INFINITY = 64  # x / 0 stands as x * 2^64, which a min or a comparison treats as it would infinity.


class Undecided(Exception):
    """The value cannot be written as a size, so its op stays in the program."""


@dataclass(frozen=True)
class Float:
    """`count * 2^exponent`, where `abs(count) <= 2^bits`, with at most `digits` significant bits."""

    count: Size
    exponent: int
    bits: int
    digits: int = _MOST_BITS

    def __post_init__(self) -> None:
        if max(self.bits, abs(self.exponent)) > _MOST_BITS:
            raise Undecided

    @staticmethod
    def of_size(size: Size) -> Float:
        return Float(size, 0, 64)

    @staticmethod
    def of_number(value: Any) -> Float:
        if np.isnan(value):
            raise Undecided
        count, scale = float(np.nan_to_num(value)).as_integer_ratio()
        zeros = max(0, (count & -count).bit_length() - 1)
        bits = (count >> zeros).bit_length()
        return Float(count >> zeros, zeros + 1 - scale.bit_length(), bits, bits)

    def _in_units_of(self, exponent: int) -> tuple[Size, int]:
        shift = self.exponent - exponent
        return self.count * 2**shift, self.bits + shift

    def aligned(self, other: Float) -> tuple[Size, Size, int, int]:
        """Both counts in one unit, its exponent, and the bits that hold either."""
        exponent = min(self.exponent, other.exponent)
        (a, a_bits), (b, b_bits) = self._in_units_of(exponent), other._in_units_of(exponent)
        return a, b, exponent, max(a_bits, b_bits)

    def __neg__(self) -> Float:
        return Float(-self.count, self.exponent, self.bits, self.digits)

    def __add__(self, other: Float) -> Float:
        a, b, exponent, bits = self.aligned(other)
        return Float(a + b, exponent, bits + 1)

    def __mul__(self, other: Float) -> Float:
        digits = self.digits + other.digits - (1 in (self.digits, other.digits))
        count = _whole(self.count) * _whole(other.count)
        return Float(count, self.exponent + other.exponent, self.bits + other.bits, digits)

    def over(self, other: Float, dtype: str) -> Float:
        """The quotient, close enough that it rounds to `dtype` as the true one does."""
        if other.count in (1, -1):
            return self * Float(other.count, -other.exponent, 1, 1)
        shift = other.bits + float_info(dtype).nmant + 3
        spare = 0 if _dims.is_nonnegative(absolute(other.count) - 1) else _BITS_OF_INFINITY
        dividend = self.count * 2 ** (shift + spare) * (1 - 2 * is_less(other.count, 0))
        divisor = larger(1, absolute(other.count) * 2**spare)
        exponent = self.exponent - other.exponent - shift
        return _between(
            floordiv(dividend, divisor), -floordiv(-dividend, divisor), exponent, self.bits + shift + spare
        )

    def sqrt(self, dtype: str) -> Float:
        """The root, close enough that it rounds to `dtype` as the true one does; 0 for a negative number."""
        shift = 2 * (float_info(dtype).nmant + 3) + self.exponent % 2
        square, bits = larger(0, self.count) * 2**shift, self.bits + shift
        root = 2 * _power_below(square, bits, 2)
        for _ in range(bits.bit_length()):  # Newton's method, from above: each step doubles the right digits.
            root = smaller(root, floordiv(root + floordiv(square, larger(1, root)), 2))
        above = root + is_less(root * root, square)
        return _between(root, above, (self.exponent - shift) // 2, bits // 2 + 2)

    def rounded(self, dtype: str) -> Float:
        """The nearest value of `dtype`, with ties to even."""
        info = float_info(dtype)
        digits, below_least = info.nmant + 1, info.minexp - info.nmant - self.exponent
        if min(self.bits, self.digits) <= digits and below_least <= 0:
            return self
        unit = _power_below(floordiv(absolute(self.count), 2**info.nmant), self.bits - info.nmant, 1)
        unit = larger(unit, 2 ** max(0, below_least))
        return Float(_whole(_nearest(self.count, unit) * unit), self.exponent, self.bits, digits)

    def _fraction(self) -> tuple[Size, int]:
        return self.count * 2 ** max(0, self.exponent), 2 ** max(0, -self.exponent)

    def floor(self) -> Size:
        return floordiv(*self._fraction())

    def trunc(self) -> Size:
        return truncated_divide(*self._fraction())

    def rint(self) -> Size:
        return _nearest(*self._fraction())

    def with_whole(self, whole: Size) -> Float:
        """A whole number next to this one, which needs no more digits."""
        return Float(whole, 0, max(1, self.bits + self.exponent), self.digits)


def chosen(truth: Size, then: Float, otherwise: Float) -> Float:
    a, b, exponent, bits = then.aligned(otherwise)
    return Float(_whole(choose(truth, a, b)), exponent, bits, max(then.digits, otherwise.digits))


def _whole(count: Size) -> Size:
    return compact(count, 2 ** (_MOST_BITS + 1))


def _between(below: Size, above: Size, exponent: int, bits: int) -> Float:
    """Halfway between neighbours, which stands for any number strictly between them."""
    return Float(_whole(below + above), exponent - 1, bits + 1)


def _nearest(count: Size, unit: Size) -> Size:
    is_odd = floordiv(count, unit) - 2 * floordiv(count, 2 * unit)
    return floordiv(2 * count + unit - 1 + is_odd, 2 * unit)


def _power_below(size: Size, bits: int, degree: int) -> Size:
    """The greatest power of two whose `degree`th power is at most `size`, or 1. It is found by bisection."""
    power: Size = 1
    for step in reversed(range((max(0, bits) // degree).bit_length())):
        trial = power * 2**2**step
        power = larger(power, trial * smaller(1, floordiv(size, _dims.product([trial] * degree))))
    return power
