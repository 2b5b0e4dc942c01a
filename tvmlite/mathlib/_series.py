"""Taylor series with interval coefficients, for any sympy expression in `X`.

`expand(f, box, n)[k]` contains the k-th derivative of f, over k!, at every point of `box`. Each operation has
the usual recurrence. The same recurrences run on sympy's exact numbers, to show that a coefficient is zero.

If f(c) = 0 and c is in the box, the series of f / (x - c) is that of f without its first coefficient: by the
mean value theorem, each coefficient of the quotient is an average of f's next one. That gives sin(x) / x a
series around its *hole* at 0.
"""

from collections.abc import Callable
from decimal import DecimalException
from functools import lru_cache, reduce
from typing import Any

import mpmath
import sympy
from mpmath.ctx_iv import MPIntervalContext

from tvmlite.mathlib._deadline import check_time
from tvmlite.mathlib._decimal_interval import PI, Box, Singular

# Contexts of our own, so that a user's mpmath settings neither matter nor change.
iv = MPIntervalContext()
iv.prec = 200
mp = mpmath.mp.clone()
mp.prec = 240

X = sympy.Symbol("x", real=True)
Interval = Any  # One of mpmath's.
Series = list[Any]  # Of boxes, or of exact numbers. Coefficients left off the end are zero.
_HIGHEST_MULTIPLICITY = 8


def ends(box: Interval) -> tuple[Any, Any]:
    return mp.make_mpf(box._mpi_[0]), mp.make_mpf(box._mpi_[1])


def middle(box: Interval) -> Any:
    low, high = ends(box)
    return (low + high) / 2


def magnitude(box: Interval) -> float:
    return float(ends(abs(box))[1])


def in_mpmath(expansion: Callable[[Box], Series], box: Interval) -> list[Interval]:
    return [iv.make_mpf(term.to_binary()) for term in expansion(Box.from_binary(*box._mpi_))]


def taylor(expression: sympy.Expr, box: Interval, n: int) -> list[Interval]:
    """`expand`, from and to mpmath's intervals."""
    return in_mpmath(lambda box: expand(expression, box, n), box)


def padded(a: Series, n: int) -> Series:
    return a if len(a) >= n else a + [a[0] * 0] * (n - len(a))


def add(a: Series, b: Series) -> Series:
    return [u + v for u, v in zip(a, b)] + a[len(b) :] + b[len(a) :]


def scaled(a: Series, factor: Any) -> Series:
    return [u * factor for u in a]


def _convolve(a: Series, b: Series, k: int, start: int = 0) -> Any:
    terms = [a[j] * b[k - j] for j in range(max(start, k - len(b) + 1), min(k, len(a) - 1) + 1)]
    return sum(terms[1:], terms[0]) if terms else b[0] * 0


def multiply(a: Series, b: Series, n: int) -> Series:
    return [_convolve(a, b, k) for k in range(min(n, len(a) + len(b) - 1))]


def divide(a: Series, b: Series, n: int) -> Series:
    if len(b) == 1:
        return [term / b[0] for term in a]
    result = [a[0] / b[0]]
    for k, term in enumerate(padded(a, n)[1:n], 1):
        result.append((term - _convolve(b, result, k, start=1)) / b[0])
    return result


def _derivative(a: Series) -> Series:
    return [a[k] * k for k in range(1, len(a))]


def _value(name: str, at: Any) -> Any:
    if isinstance(at, Box):
        return at.exp() if name == "exp" else at.monotonic(name)
    return getattr(sympy, name)(at)


def _exp(a: Series, n: int) -> Series:
    result, slope = [_value("exp", a[0])], _derivative(a)
    for k in range(1, n):
        result.append(_convolve(slope, result, k - 1) / k)
    return result


def _sin_cos(a: Series, n: int) -> tuple[Series, Series]:
    first = a[0].sin_cos() if isinstance(a[0], Box) else (sympy.sin(a[0]), sympy.cos(a[0]))
    sin, cos, slope = [first[0]], [first[1]], _derivative(a)
    for k in range(1, n):
        sin.append(_convolve(slope, cos, k - 1) / k)
        cos.append(-_convolve(slope, sin, k - 1) / k)
    return sin, cos


def _tanh(a: Series, n: int) -> Series:
    result, slope = [_value("tanh", a[0])], _derivative(a)
    sech_squared = [1 - result[0] ** 2]
    for k in range(1, n):
        result.append(_convolve(slope, sech_squared, k - 1) / k)
        sech_squared.append(-_convolve(result, result, k))
    return result


def _greater(a: Series, b: Series, n: int) -> Series:
    """A box may end at the kink, but not cross it."""
    first, second = (a[0] - b[0]).is_nonnegative, (b[0] - a[0]).is_nonnegative
    if first != second or (first and n == 1):
        return a if first else b
    if n > 1 or not isinstance(a[0], Box):
        raise Singular
    return [Box(max(a[0].low, b[0].low), max(a[0].high, b[0].high))]


def _integer_power(a: Series, exponent: int, n: int) -> Series:
    result = a
    for bit in f"{abs(exponent):b}"[1:] if n > 1 else "":
        result = multiply(result, result, n)
        result = multiply(result, a, n) if bit == "1" else result
    result = [a[0] ** abs(exponent), *result[1:n]]
    return result if exponent > 0 else divide([a[0] ** 0], result, n)


def _real_power(a: Series, exponent: Any, first: Any, n: int) -> Series:
    """From a r' = exponent a' r."""
    result, slope = [first], scaled(_derivative(a), exponent + 1)
    for k in range(1, n):
        result.append((_convolve(slope, result, k - 1) / k - _convolve(a, result, k, start=1)) / a[0])
    return result


_RULES: dict[Any, Callable[[Series, int], Series]] = {
    sympy.exp: _exp,
    sympy.sin: lambda a, n: _sin_cos(a, n)[0],
    sympy.cos: lambda a, n: _sin_cos(a, n)[1],
    sympy.tan: lambda a, n: divide(*_sin_cos(a, n), n),
    sympy.cot: lambda a, n: divide(*_sin_cos(a, n)[::-1], n),
    sympy.sinh: lambda a, n: [u / 2 for u in add(_exp(a, n), scaled(_exp(scaled(a, -1), n), -1))],
    sympy.cosh: lambda a, n: [u / 2 for u in add(_exp(a, n), _exp(scaled(a, -1), n))],
    sympy.tanh: _tanh,
    sympy.Abs: lambda a, n: [abs(a[0])] if n == 1 else _greater(a, scaled(a, -1), n),
}
# These are monotonic, and sympy's derivative of each needs only the rules above.
_SLOPES = {
    getattr(sympy, name): getattr(sympy, name)(X).diff(X)
    for name in ("log", "erf", "erfc", "atan", "asin", "acos", "asinh", "acosh", "atanh")
}
FUNCTIONS = {function.__name__.lower(): function for function in (*_RULES, *_SLOPES)}


class _Erfcx(sympy.Function):
    """exp(u^2) erfc(u)."""


def _erfcx(a: Series, n: int) -> Series:
    """Each of its derivatives is monotonic, so the box's ends give them. There y' = 2 u y - 2 / sqrt(pi)."""
    at_ends = []
    for end in {a[0].low, a[0].high}:
        u = Box(end, end)
        c = [(u * u).exp() * u.monotonic("erfc")]
        for k in range(1, n):
            c.append((u * c[-1] + (c[-2] if k > 1 else value_of(-1 / sympy.sqrt(sympy.pi)))) * 2 / k)
        at_ends.append(c)
    *lower, last = map(Box.hull, at_ends[0], at_ends[-1])
    return reduce(lambda total, c: [c, *multiply(total, a[1:], n - 1)], reversed(lower), [last])


@lru_cache(256)
def _without_steep_tails(f: sympy.Expr) -> sympy.Expr:
    """erfc falls so fast that the series of its inverse or logarithm is sharp only on tiny boxes."""

    def is_erfc(g: sympy.Expr) -> bool:
        return g.func is sympy.erfc and _varies(g)

    return f.replace(
        lambda g: g.is_Pow and g.exp == -1 and is_erfc(g.base),
        lambda g: sympy.exp(g.base.args[0] ** 2) / _Erfcx(*g.base.args),
    ).replace(
        lambda g: g.func is sympy.log and is_erfc(g.args[0]),
        lambda g: sympy.log(_Erfcx(*g.args[0].args)) - g.args[0].args[0] ** 2,
    )


def expand(expression: sympy.Expr, box: Box, n: int, hole: sympy.Expr | None = None) -> Series:
    """The first `n` coefficients. A `hole` is an exact number in the box."""
    expression = _without_steep_tails(expression) if n > 1 and hole is None else expression
    try:
        return padded(_Expansion([box, Box.of(1)], hole).of(expression, n), n)
    except DecimalException:  # Such as 0 times infinity.
        raise Singular from None


@lru_cache(4096)
def value_of(number: sympy.Expr) -> Box:
    if number.is_Rational:
        return Box.of(number.p) / number.q if number.q.bit_count() > 1 else Box.dyadic(number.p, number.q)
    if number in (sympy.pi, sympy.E):
        return PI if number == sympy.pi else Box.of(1).exp()
    return _Expansion([Box.of(0)]).by_rule(number, 1)[0]


@lru_cache(4096)
def _varies(f: sympy.Expr) -> bool:
    return f.has(X)


class _Expansion:
    def __init__(self, x: Series, hole: sympy.Expr | None = None) -> None:
        check_time()
        self.x, self.hole = x, hole

    def of(self, f: sympy.Expr, n: int) -> Series:
        if f.is_Symbol:
            return self.x[:n]
        if not _varies(f):
            return [value_of(f) if isinstance(self.x[0], Box) else f]
        if self.hole is not None and divides_by_zero(f, self.hole):
            return self.raised(*self.factored(f, n), n)
        return self.by_rule(f, n)

    def by_rule(self, f: sympy.Expr, n: int) -> Series:
        if f.is_Pow and _varies(f.exp):
            return _exp(self.of(sympy.log(f.base) * f.exp, n), n)
        if not f.args:
            raise Singular  # An infinity, or an imaginary number.
        a, *others = (self.of(argument, n) for argument in f.args)
        if f.is_Add:
            return reduce(add, others, a)
        if f.is_Mul:
            return reduce(lambda a, b: multiply(a, b, n), others, a)
        if f.is_Pow and f.exp.is_Integer:
            return _integer_power(a, int(f.exp), n)
        if f.is_Pow:
            first = _value("sqrt", a[0]) if f.exp is sympy.S.Half else a[0] ** others[0][0]
            return _real_power(a, others[0][0], first, n)
        if f.func in (sympy.Max, sympy.Min):
            sign = 1 if f.func is sympy.Max else -1
            return scaled(
                reduce(lambda a, b: _greater(a, b, n), (scaled(b, sign) for b in (a, *others))), sign
            )
        if f.func is _Erfcx:
            return _erfcx(a, n)
        if f.func in _RULES:
            return _RULES[f.func](a, n)
        if f.func not in _SLOPES:
            raise Singular
        value = _value(f.func.__name__, a[0])
        if n == 1 or len(a) == 1:
            return [value]
        slope = multiply(_Expansion(a).of(_SLOPES[f.func], n - 1), _derivative(a), n - 1)
        return [value, *(term / k for k, term in enumerate(slope, 1))]

    def factored(self, f: sympy.Expr, n: int) -> tuple[int, Series]:
        """An order, and the series of f / (x - hole)^order, which is not zero at the hole."""
        if f.is_Mul:
            orders, factors = zip(*(self.factored(argument, n) for argument in f.args))
            return sum(orders), reduce(lambda a, b: multiply(a, b, n), factors)
        if f.is_Pow and f.exp.is_Integer:
            order, base = self.factored(f.base, n)
            return order * int(f.exp), _integer_power(base, int(f.exp), n)
        zeros = _leading_zeros(f, self.hole)
        order, result = self.with_zeros(f, n + zeros)
        return order + zeros, padded(result, zeros + 1)[zeros:]

    def with_zeros(self, f: sympy.Expr, n: int) -> tuple[int, Series]:
        if not (f.is_Add and divides_by_zero(f, self.hole)):
            return 0, self.of(f, n)
        terms = [self.factored(g, n) if divides_by_zero(g, self.hole) else (0, self.of(g, n)) for g in f.args]
        lowest = min(order for order, _ in terms)
        return lowest, reduce(add, (self.raised(order - lowest, term, n) for order, term in terms))

    def raised(self, order: int, a: Series, n: int) -> Series:
        """`a` times (x - hole)^order."""
        if order < 0:
            raise Singular
        offset = add(self.x, scaled(self.of(self.hole, 1), -1))
        return multiply(a, _integer_power(offset, order, n), n) if order else a


@lru_cache(4096)
def divides_by_zero(f: sympy.Expr, point: sympy.Expr) -> bool:
    """Whether f's own arithmetic does, outside the arguments of its functions."""
    if f.is_Pow and f.exp.is_Integer:
        return divides_by_zero(f.base, point) or (int(f.exp) < 0 and multiplicity(f.base, point) > 0)
    return (f.is_Add or f.is_Mul) and any(divides_by_zero(argument, point) for argument in f.args)


def multiplicity(f: sympy.Expr, point: sympy.Expr) -> int:
    """How many of f's coefficients at `point` can be shown to be exactly zero. It is negative at a pole."""
    try:
        return _Expansion([value_of(point), Box.of(1)], point).factored(f, 1)[0]
    except Singular:
        return 0


@lru_cache(4096)
def _leading_zeros(f: sympy.Expr, point: sympy.Expr) -> int:
    near, exactly = _Expansion([value_of(point), Box.of(1)], point), _Expansion([point, sympy.S.One], point)
    for count in range(_HIGHEST_MULTIPLICITY):
        try:
            term = padded(near.with_zeros(f, count + 1)[1], count + 1)[count]
            if 0 not in term:
                return count
            if (
                term.width
                and sympy.expand(padded(exactly.with_zeros(f, count + 1)[1], count + 1)[count]) != 0
            ):
                return count
        except Singular:
            return count
    return _HIGHEST_MULTIPLICITY
