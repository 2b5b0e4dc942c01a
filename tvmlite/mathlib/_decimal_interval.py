"""Intervals of 76-digit decimals, rounded outward. Their arithmetic is ten times as fast as mpmath's."""

from __future__ import annotations

import decimal
from decimal import Decimal
from functools import lru_cache
from typing import Any

import mpmath
from mpmath import libmp

_DOWN, _UP = (
    decimal.Context(76, rounding, -(10**9), 10**9, traps=[decimal.InvalidOperation])
    for rounding in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING)
)
_times_down, _times_up = _DOWN.multiply, _UP.multiply
_mp = mpmath.mp.clone()
_mp.prec = 290  # 37 bits more than the decimals have.
_HUGE = Decimal(10**5)  # Beyond this, exp and its kin are far outside any float, and slow.
_NIL = Decimal(0)
_INFINITIES = {libmp.finf: Decimal("inf"), libmp.fninf: Decimal("-inf")}


class Singular(ArithmeticError):
    """The function may be undefined or unbounded in the box, or lack the derivatives that were asked for."""


class Box:
    """The numbers from `low` to `high`. It mixes with ints, and answers to some of sympy's names."""

    __slots__ = ("high", "low")

    def __init__(self, low: Decimal, high: Decimal) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(low: float | Decimal, high: float | Decimal | None = None) -> Box:
        start = Decimal(low)
        return Box(start, start if high is None else Decimal(high))

    @staticmethod
    def dyadic(numerator: int, power_of_two: int) -> Box:
        """The quotient, with every digit: a root must stay inside a box that ends at it."""
        shift = power_of_two.bit_length() - 1
        return Box.of(Decimal(f"{numerator * 5**shift}e-{shift}"))

    @staticmethod
    def from_binary(low: Any, high: Any) -> Box:
        """From mpmath's raw numbers."""
        box = _from_binary(low)
        return box if low == high else box.hull(_from_binary(high))

    def to_binary(self) -> tuple[Any, Any]:
        if self.low is self.high and self.low == (number := float(self.low)):
            return (libmp.from_float(number),) * 2
        return _to_binary(self.low, "f"), _to_binary(self.high, "c")

    @property
    def is_positive(self) -> bool:
        return self.low > _NIL

    @property
    def is_nonnegative(self) -> bool:
        return self.low >= _NIL

    @property
    def middle(self) -> Decimal:
        return _DOWN.divide(_DOWN.add(self.low, self.high), 2)

    @property
    def width(self) -> Decimal:
        return _UP.subtract(self.high, self.low)

    @property
    def magnitude(self) -> float:
        return float(max(self.high, self.low.copy_negate()))

    def hull(self, other: Box) -> Box:
        return Box(min(self.low, other.low), max(self.high, other.high))

    def __contains__(self, number: float | Decimal) -> bool:
        return self.low <= Decimal(number) <= self.high

    def __neg__(self) -> Box:
        return Box(self.high.copy_negate(), self.low.copy_negate())

    def __abs__(self) -> Box:
        return Box(max(self.low, self.high.copy_negate(), _NIL), max(self.high, self.low.copy_negate()))

    def __add__(self, other: Box | int) -> Box:
        if isinstance(other, int):
            other = Box.of(other)
        return Box(_DOWN.add(self.low, other.low), _UP.add(self.high, other.high))

    def __sub__(self, other: Box | int) -> Box:
        return self + -other

    def __rsub__(self, other: int) -> Box:
        return -self + other

    def __mul__(self, other: Box | int) -> Box:
        a, b = self.low, self.high
        c, d = (Decimal(other),) * 2 if isinstance(other, int) else (other.low, other.high)
        if a >= _NIL:
            return Box(_times_down(a if c >= _NIL else b, c), _times_up(b if d >= _NIL else a, d))
        if b <= _NIL:
            return Box(_times_down(a if d >= _NIL else b, d), _times_up(b if c >= _NIL else a, c))
        return Box(min(_times_down(a, d), _times_down(b, c)), max(_times_up(a, c), _times_up(b, d)))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Box | int) -> Box:
        c, d = (Decimal(other),) * 2 if isinstance(other, int) else (other.low, other.high)
        if c <= _NIL <= d:
            raise Singular
        if d < _NIL:
            return -self / -other
        a, b = self.low, self.high
        return Box(_DOWN.divide(a, d if a >= _NIL else c), _UP.divide(b, c if b >= _NIL else d))

    def __rtruediv__(self, other: int) -> Box:
        return Box.of(other) / self

    def __pow__(self, exponent: Box | int) -> Box:
        if isinstance(exponent, Box):
            if self.low == _NIL and exponent.is_positive:
                return Box(_NIL, (Box.of(self.high) ** exponent).high if self.high else _NIL)
            return (self.monotonic("log") * exponent).exp()
        if exponent < 2:
            return self if exponent else Box.of(1)
        half = abs(self) ** (exponent // 2)  # An even power is never negative.
        return half * half * self if exponent % 2 else half * half

    def exp(self) -> Box:
        if self.high > _HUGE:
            raise Singular
        if self.low < -_HUGE:
            return Box(_NIL, Box.of(max(self.high, -_HUGE)).exp().high)
        return self.monotonic("exp")

    def sin_cos(self) -> tuple[Box, Box]:
        if self.magnitude > 1e40:
            raise Singular
        cos, sin = libmp.libmpi.mpi_cos_sin(self.to_binary(), _mp.prec)
        return Box.from_binary(*sin), Box.from_binary(*cos)

    def monotonic(self, name: str) -> Box:
        """mpmath's function of that name at both ends, with guard bits, and then widened."""
        if name == "erfc" and self.high > 300:
            return Box(_NIL, Box.of(min(self.low, Decimal(300))).monotonic(name).high)
        low, high = self.to_binary()
        return _function_at(name, low).hull(_function_at(name, high))


@lru_cache(8192)  # Neighbouring boxes share their ends, and a formula often repeats a call.
def _function_at(name: str, end: Any) -> Box:
    value = getattr(_mp, name)(_mp.make_mpf(end))
    if not (isinstance(value, _mp.mpf) and (_mp.isfinite(value) or end in _INFINITIES)):
        raise Singular
    box = _from_binary(value._mpf_)
    # These stay exact, so that sqrt(exp(x) - 1) is real at 0.
    is_exact = value._mpf_ == libmp.fzero or (end == libmp.fzero and value == 1)
    return box if is_exact else Box(_DOWN.next_minus(box.low), _UP.next_plus(box.high))


def _to_binary(number: Decimal, rounding: str) -> Any:
    if number.is_infinite():
        return libmp.from_float(float(number))
    return libmp.from_rational(*number.as_integer_ratio(), _mp.prec, rounding)


def _from_binary(raw: Any) -> Box:
    negative, mantissa, exponent, bits = raw
    if raw in _INFINITIES:
        return Box.of(_INFINITIES[raw])
    if raw == libmp.fnan or abs(exponent) > 10**6:
        raise Singular
    if bits <= 53 and -1074 <= exponent <= 1023 - bits:
        return Box.of(libmp.to_float(raw))
    return _power_of_two(exponent) * int(-mantissa if negative else mantissa)


@lru_cache(1024)
def _power_of_two(exponent: int) -> Box:
    return Box.of(2 if exponent > 0 else 0.5) ** abs(exponent)


PI = Box.from_binary(*(libmp.mpf_pi(_mp.prec, rounding) for rounding in "fc"))
