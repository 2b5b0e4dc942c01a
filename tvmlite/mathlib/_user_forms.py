"""The arithmetic of a user's fit: a clamp, perhaps a reduction by the period, and one or more pieces.

Every piece is computed and one is selected, so there is no branch. What each ratio stands for is put together
from the function's text, so a record cannot claim one function and be proven against another.
"""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from tvmlite.arith._expr import Expr, apply, const, select
from tvmlite.mathlib import _reductions as reduce
from tvmlite.mathlib._builder import Builder, Parts, bits_of, float_of, fma, sqrt
from tvmlite.mathlib._program import Fit, Fitted

if TYPE_CHECKING:
    from tvmlite.mathlib._record import Approximation

Numbers = tuple[float, ...]
#: The constants that a record of version 1 has.
FIRST_CONSTANTS = ("centre", "power", "roots")
MOST_PIECES = 16
#: How far the exponent of an exponential piece may be from its ideal.
EXPONENT_ERROR = 2.0**-5


def substituted(text: str, x: str) -> str:
    """The formula, with another in place of its x."""
    formula = " ".join(line.partition("#")[0] for line in text.splitlines())
    return re.sub(r"\bx\b", f"({x})", unicodedata.normalize("NFKC", formula))  # As Python reads a name.


def _exactly(number: float) -> str:
    return f"({Fraction(number)})"


@dataclass(frozen=True)
class Piece:
    """p(t) / q(t) times (u - root) for each root, where t = (u - centre)^power, and by default u is x."""

    numerator: Numbers = (0.0,)
    denominator: Numbers = (1.0,)
    centre: Numbers = (0.0,)
    power: Numbers = (1.0,)
    roots: Numbers = ()
    #: Where u was fitted; by default, the record's interval. One number is a piece for that input alone.
    fitted: Numbers = ()
    #: Origin, sign and count: u is sign (x - origin), under that many square roots.
    square_roots: Numbers = ()
    #: Origin and scale: u is log(scale (x - origin)).
    logarithm: Numbers = ()
    #: A sign, and 1 if the result may be near overflow or underflow: sign e^(p/q) takes the place of p/q.
    exponential: Numbers = ()
    #: Intercept and slope: a line in u to add.
    line: Numbers = ()

    def fit(self, function: str, interval: Numbers) -> Fit:
        (centre,), (power,), (low, high) = self.centre, self.power, self.fitted or interval
        if power not in (1, 2) or not low < high:
            raise ValueError("the power must be 1 or 2, and a fitted interval must increase")
        if self.square_roots:
            origin, sign, count = self.square_roots
            if count not in (1, 2) or abs(sign) != 1 or self.logarithm:
                raise ValueError("a piece takes one or two square roots, with a sign of 1 or -1")
            function = substituted(function, f"{_exactly(origin)} + {_exactly(sign)}*x^{2 ** int(count)}")
        if self.logarithm:
            function = substituted(function, "{} + exp(x)/{}".format(*map(_exactly, self.logarithm)))
        if self.line:
            function = "({}) - {} - {}*x".format(substituted(function, "x"), *map(_exactly, self.line))
        if not self.exponential:
            return Fit(function, (low, high), self.roots, centre, int(power))
        if abs(self.exponential[0]) != 1:
            raise ValueError("the sign of an exponential must be 1 or -1")
        divisors = "".join(f"/(x - {_exactly(root)})" for root in self.roots)
        function = f"log({_exactly(self.exponential[0])}*({substituted(function, 'x')}){divisors})"
        return Fit(function, (low, high), (), centre, int(power))


@dataclass(frozen=True)
class Period:
    """f(x + P) is f(x), or -f(x) if it `flips`. The pieces are in r = x - (n + phase) P."""

    numerator: float
    denominator: float
    power_of_pi: float
    flips: float
    phase: float

    @property
    def formula(self) -> str:
        return f"({_exactly(self.numerator)}/{_exactly(self.denominator)}*pi^{_exactly(self.power_of_pi)})"

    def reduced(self, function: str) -> str:
        return substituted(function, f"x + {_exactly(self.phase)}*{self.formula}")


@dataclass(frozen=True)
class Layout:
    function: str
    interval: Numbers
    pieces: tuple[Piece, ...]
    #: The last argument of each piece but the last.
    cuts: Numbers = ()
    period: Period | None = None

    @staticmethod
    def of(record: Approximation) -> Layout:
        found = dict(record.constants) | {"numerator": record.numerator, "denominator": record.denominator}
        cuts, pieces = found.get("cuts", ()), []
        if len(cuts) >= MOST_PIECES or len(found.get("period", range(5))) != 5:
            raise ValueError(f"a fit has up to {MOST_PIECES} pieces, and a period is five numbers")
        for number in range(len(cuts) + 1):
            keys = {field.name: _key(field.name, number) for field in fields(Piece)}
            needed = ("numerator", "denominator", *FIRST_CONSTANTS)
            pieces.append(
                Piece(**{name: found[x] for name, x in keys.items() if x in found or name in needed})
            )
        period = Period(*found["period"]) if "period" in found else None
        return Layout(record.function, record.interval, tuple(pieces), cuts, period)

    @property
    def description(self) -> str:
        def of(piece: Piece) -> str:
            variable = " in a square root" * bool(piece.square_roots) + " in a logarithm" * bool(
                piece.logarithm
            )
            size = f"{len(piece.numerator)} + {len(piece.denominator) - 1} coefficients"
            return size + variable + " under an exponential" * bool(piece.exponential)

        return "; ".join(map(of, self.pieces)) + ", after a reduction by the period" * bool(self.period)

    def constants(self) -> Iterator[tuple[str, Numbers]]:
        """All but the first piece's coefficients, which have fields of their own in a record."""
        if self.period:
            yield "period", tuple(vars(self.period).values())
        if self.cuts:
            yield "cuts", self.cuts
        for number, piece in enumerate(self.pieces):
            for name, values in list(vars(piece).items())[0 if number else 2 :]:
                if values or name in FIRST_CONSTANTS:
                    yield _key(name, number), values


def _key(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name


def _minus(x: Expr, number: float) -> Expr:
    return x - number if number > 0 else x + -number if number else x


def _variable(k: Builder, piece: Piece, x: Expr) -> Expr:
    if piece.square_roots:
        origin, sign, count = piece.square_roots
        x = _minus(x, origin) if sign > 0 else origin - x
        for _ in range(int(count)):
            x = k.let("u", sqrt(x))
    elif piece.logarithm:
        origin, scale = piece.logarithm
        plus_one = origin * scale == -1  # Then a small x keeps its digits.
        x = x if plus_one else _minus(x, origin)
        e, f = reduce.by_exponent(k, k.let("d", x if scale == 1 else x * scale), plus_one)
        x = k.let("u", fma(e, k.constant("log_of_2", "log(2)"), reduce.log1p_near_zero(k, f)))
    return x


def _piece(k: Builder, piece: Piece, function: str, interval: Numbers, x: Expr) -> Expr:
    if not (piece.numerator and piece.denominator):
        raise ValueError("a polynomial needs coefficients")
    if len(piece.fitted) == 1:
        y = const(piece.numerator[0], k.precision)
        k.ideals[y] = substituted(function, _exactly(piece.fitted[0]))
        return y
    fit = piece.fit(function, interval)
    t = u = _variable(k, piece, x)
    if fit.centre:
        t = k.let("t", _minus(t, fit.centre))
    if fit.power == 2:
        t = k.let("t", t * t)
    y = k.ratio(Fitted(fit, u, piece.numerator, piece.denominator), t)
    if piece.exponential:
        sign, is_extreme = piece.exponential
        y = (reduce.exp if is_extreme else reduce.normal_exp)(k, k.let("g", y))
        y = y if sign > 0 else -y
    factors, (intercept, slope) = [_minus(u, root) for root in piece.roots], piece.line or (0, 0)
    for factor in factors[: -1 if intercept else None]:
        y = y * factor
    if intercept:
        y = fma(y, factors[-1], intercept) if factors else y + intercept
    return fma(u, slope, y) if slope else y


def _by_period(k: Builder, period: Period, x: Expr, turns: float) -> tuple[Expr, Expr]:
    """Returns r, and an integer whose low bits hold n."""
    (frequency,) = k.numbers("frequency", Parts(f"1/{period.formula}", 1))
    scaled = (fma(x, frequency, -period.phase), 1.0) if period.phase else (x, frequency)
    n, bits = reduce.nearest_integer(k, *scaled)
    n = k.let("n", n + period.phase) if period.phase else n
    for part in k.split("period_parts", Parts(period.formula, times=turns), negated=True):
        x = k.let("r", fma(n, part, x))
    return x, bits


def write_layout(k: Builder, layout: Layout, x: Expr, clamps: bool, turns: float = 1.0) -> Expr:
    """Outside the interval it is NaN, unless it `clamps`. `turns` is the recipe for the period's parts."""
    k.fits, k.exponent_error = 1, EXPONENT_ERROR  # The record's own coefficients are the first piece's.
    (low, high), function = layout.interval, layout.function
    r = a = k.let("a", k.clamp(k.let("a", k.clamp(x, low=low)), high=high))
    if layout.period:
        (r, n), function = _by_period(k, layout.period, a, turns), layout.period.reduced(function)
    y = _piece(k, layout.pieces[0], function, layout.interval, r)
    for cut, piece in zip(layout.cuts, layout.pieces[1:]):
        y = select(r <= cut, k.let("y", y), k.let("z", _piece(k, piece, function, layout.interval, r)))
    if layout.period and layout.period.flips:
        sign = n << (np.finfo(k.precision).bits - 1)
        y = float_of(apply("bitwise_xor", bits_of(k.let("y", y)), sign))
    if not clamps:
        return apply("if_equal", k.let("y", y), a, x)
    # A constant would not carry a NaN along by itself.
    is_constant = len(layout.pieces[-1].numerator) == len(layout.pieces[-1].denominator) == 1
    return apply("if_equal", y, a, a) if is_constant else y


def _of_record(k: Builder, record: Approximation, x: Expr, clamps: bool) -> Expr:
    return write_layout(k, Layout.of(record), x, clamps)


USER_FORMS: dict[str, Callable[[Builder, Approximation, Expr], Expr]] = {
    "rational": functools.partial(_of_record, clamps=False),
    "clamped_rational": functools.partial(_of_record, clamps=True),
}
