"""The functions of the library. Their ops, their kernels in every tier and their checks all come from here.

A definition gives a formula, its special values, and a form: a few steps around one of the shared reductions.
The form's docstring describes the op.
"""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeVar

from tvmlite.arith._expr import Expr, select
from tvmlite.mathlib import _reductions as reduce
from tvmlite.mathlib._builder import Best, Builder, at_least, copysign, fma, layout, sqrt
from tvmlite.mathlib._program import Fit, Fitted
from tvmlite.mathlib._saturating import erf_by_expm1, odd, saturating, tanh_by_expm1

Form = Callable[[Builder, Expr], Expr]
inf, nan = math.inf, math.nan
_UNIT, _POSITIVE, _BOTH = (-1.0, 1.0), (0.0, inf), {"float32": 4, "float64": 4}


@dataclass(frozen=True)
class Tier:
    """Where one tier departs from the rule."""

    form: Form | None = None
    #: The relative error that each fit may add.
    goal: float | None = None
    #: A function that rises to 1 is fitted until it comes this close.
    gap: float | None = None


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    #: A formula in x, which `_parse.py` reads into sympy.
    expression: str
    description: str
    form: Form
    #: Its limits at minus and plus infinity.
    limits: tuple[float, float]
    #: Outside this closed interval it is NaN.
    domain: tuple[float, float] = (-inf, inf)
    #: The inputs where it is infinite.
    poles: Mapping[float, float] = field(default_factory=dict)
    #: No result lies outside this.
    range: tuple[float, float] = (-inf, inf)
    #: Without FastMath; otherwise it is within 1 ULP.
    correctly_rounded: bool = True
    is_in_libm: bool = True
    #: The dtypes that have a fast kernel, with its promise in ULP, which `coeffs sweep` enforces.
    ulps: Mapping[str, int] = field(default_factory=lambda: {"float32": 4})
    #: By "exact", "rtol", or the dtype of a fast kernel.
    tiers: Mapping[str, Tier] = field(default_factory=dict)


_Function = TypeVar("_Function", bound=Callable[..., Any])

DEFINITIONS: dict[str, Definition] = {}
#: For forms that round so little that the fast fit can do with a term less.
_SHORTER = {"float32": Tier(goal=2.0**-23)}


_caches: list[Any] = []


def cached_by_name(function: _Function) -> _Function:
    """`functools.cache`, for what is derived from a definition that is given by its name."""
    _caches.append(functools.cache(function))
    return _caches[-1]


def set_definition(name: str, definition: Definition | None) -> None:
    """Add, replace or remove a function at run time."""
    if definition is None:
        del DEFINITIONS[name]
    else:
        DEFINITIONS[name] = definition
    for cache in _caches:
        cache.cache_clear()


def define(expression: str, limits: tuple[float, float], **facts: Any) -> Callable[[Form], Form]:
    def add(form: Form) -> Form:
        name, description = form.__name__, (inspect.getdoc(form) or "").partition("\n")[0]
        DEFINITIONS[name] = Definition(name, expression, description, form, limits, **facts)
        return form

    return add


@define(
    "exp(x)", (0.0, inf), range=_POSITIVE, ulps={"float32": 1, "float64": 2},
    tiers={"float32": Tier(goal=2.0**-26)},
)  # fmt: skip
def exp(k: Builder, x: Expr) -> Expr:
    """e to the power x."""
    return reduce.exp(k, x)


@define("expm1(x)", (-1.0, inf), range=(-1.0, inf))
def expm1(k: Builder, x: Expr) -> Expr:
    """exp(x) - 1, accurate near 0."""
    mantissa, bias = layout(k.dtype)
    low, high = k.binades("clamp", -mantissa - 3, bias + 2 * k.is_wide)
    k.expect(-inf, high)
    return copysign(reduce.expm1(k, k.let("a", k.clamp(x, low, high if k.is_wide else None))), x)


@define("log(x)", (nan, inf), domain=_POSITIVE, poles={0.0: -inf}, ulps=_BOTH, tiers=_SHORTER)
def log(k: Builder, x: Expr) -> Expr:
    """Natural logarithm."""
    k.expect(*reduce.usual_for_log(k))
    return reduce.log(k, x)


@define("log1p(x)", (nan, inf), domain=(-1.0, inf), poles={-1.0: -inf}, tiers=_SHORTER)
def log1p(k: Builder, x: Expr) -> Expr:
    """log(1 + x), accurate near 0."""
    k.expect(_under_one(k, -1), reduce.usual_for_log(k)[1])
    return copysign(reduce.log(k, x, plus_one=True), x)


@define("log2(x)", (nan, inf), domain=_POSITIVE, poles={0.0: -inf}, tiers=_SHORTER)
def log2(k: Builder, x: Expr) -> Expr:
    """Logarithm to base 2."""
    k.expect(*reduce.usual_for_log(k))
    return reduce.log_to_base(k, x, 2)


@define("log10(x)", (nan, inf), domain=_POSITIVE, poles={0.0: -inf}, tiers=_SHORTER)
def log10(k: Builder, x: Expr) -> Expr:
    """Logarithm to base 10."""
    k.expect(*reduce.usual_for_log(k))
    return reduce.log_to_base(k, x, 10)


@define("sin(x)", (nan, nan), range=_UNIT, ulps=_BOTH)
def sin(k: Builder, x: Expr) -> Expr:
    """Sine."""
    return reduce.sine(k, x, quarter_turns=0)


@define("cos(x)", (nan, nan), range=_UNIT, ulps=_BOTH)
def cos(k: Builder, x: Expr) -> Expr:
    """Cosine."""
    return reduce.sine(k, x, quarter_turns=1)


@define("tan(x)", (nan, nan))
def tan(k: Builder, x: Expr) -> Expr:
    """Tangent."""
    r, n = reduce.by_quarter_turns(k, x)
    recipe = Best(Fit("tan(x)", reduce.quarter_interval(k), (0.0,), power=2), starts_at_one=True)
    p, q = k.fraction("tan", recipe, r, k.let("t", r * r))
    is_even, p = k.let("is_even", (n & 1) == 0), k.let("p", r * p)
    return select(is_even, p, -q) / select(is_even, q, p)


@define("asin(x)", (nan, nan), domain=_UNIT)
def asin(k: Builder, x: Expr) -> Expr:
    """Inverse sine."""
    y, is_large = reduce.small_arcsine(k, x)
    return copysign(select(is_large, fma(y, -2.0, k.constant("half_pi", "pi/2")), y), x)


@define("acos(x)", (nan, nan), domain=_UNIT, range=_POSITIVE)
def acos(k: Builder, x: Expr) -> Expr:
    """Inverse cosine."""
    y, is_large = reduce.small_arcsine(k, x)
    near_an_end = k.let("end", select(x < 0, fma(y, -2.0, k.constant("pi", "pi")), y + y))
    return select(is_large, near_an_end, k.constant("half_pi", "pi/2") - copysign(y, x))


@define("atan(x)", (-math.pi / 2, math.pi / 2))
def atan(k: Builder, x: Expr) -> Expr:
    """Inverse tangent."""
    a = k.let("a", abs(x))
    z = k.let("z", select(is_large := k.let("is_large", a > 1.0), 1.0 / a, a))
    t = k.let("t", z * z)
    recipe = Best(Fit("atan(x) - x", (0.0, 1.001953125), (0.0, 0.0, 0.0), power=2), beside="atan(x)")
    y = k.let("y", fma(k.approximate("atan", recipe, z, t), z * t, z))
    return copysign(select(is_large, k.constant("half_pi", "pi/2") - y, y), x)


@define("sinh(x)", (-inf, inf))
def sinh(k: Builder, x: Expr) -> Expr:
    """Hyperbolic sine."""
    total, difference, c, s = reduce.hyperbolic(k, x)
    return copysign(fma(total, s, fma(difference, c, difference)), x)


@define("cosh(x)", (inf, inf), range=(1.0, inf))
def cosh(k: Builder, x: Expr) -> Expr:
    """Hyperbolic cosine."""
    total, difference, c, s = reduce.hyperbolic(k, x)
    return fma(total, c, difference * s) + total


def _rising_to_one(gap: float, float64: Form) -> dict[str, Any]:
    tiers = {"float32": Tier(odd, gap=gap), "float64": Tier(float64), "rtol": Tier(saturating)}
    return {"limits": _UNIT, "range": _UNIT, "ulps": {"float32": 6, "float64": 4}, "tiers": tiers}


@define("tanh(x)", **_rising_to_one(3 * 2.0**-24, tanh_by_expm1))
def tanh(k: Builder, x: Expr) -> Expr:
    """Hyperbolic tangent."""
    return odd(k, x)


@define("asinh(x)", (-inf, inf))
def asinh(k: Builder, x: Expr) -> Expr:
    """Inverse hyperbolic sine."""
    k.expect(-_squarable(k), _squarable(k))
    a = k.let("a", abs(x))
    t = k.let("t", a * a)
    large = k.let("large", reduce.log(k, k.let("u", a + sqrt(fma(a, a, 1.0)))))
    recipe = Best(Fit("asinh(x) - x", (0.0, 0.626953125), (0.0, 0.0, 0.0), power=2), beside="asinh(x)")
    return copysign(select(a < 0.625, fma(k.approximate("asinh", recipe, a, t), a * t, a), large), x)


@define("acosh(x)", (nan, inf), domain=(1.0, inf), range=_POSITIVE, tiers=_SHORTER)
def acosh(k: Builder, x: Expr) -> Expr:
    """Inverse hyperbolic cosine."""
    k.expect(1.0, _squarable(k))
    return reduce.log(k, k.let("g", x - 1.0 + sqrt(fma(x, x, -1.0))), plus_one=True)


@define("atanh(x)", (nan, nan), domain=_UNIT, poles={-1.0: -inf, 1.0: inf}, tiers=_SHORTER)
def atanh(k: Builder, x: Expr) -> Expr:
    """Inverse hyperbolic tangent."""
    k.expect(_under_one(k, -1), _under_one(k, 1))
    a = k.let("a", abs(x))
    return copysign(reduce.log(k, k.let("g", (a + a) / (1.0 - a)), plus_one=True) * 0.5, x)


@define("erf(x)", **_rising_to_one(4 * 2.0**-24, erf_by_expm1))
def erf(k: Builder, x: Expr) -> Expr:
    """The error function."""
    return odd(k, x)


def sigmoid_with_ties(k: Builder, x: Expr) -> Expr:
    """Near 0, 1/2 + x/4 is often halfway between two floats, and the next term is too small for a double.
    A slope just under 1/4 breaks each such tie as that term would.
    """
    limit, slope = 2.0**-11, 0.25 - 2.0**-28
    k.fitted[line := fma(x, slope, 0.5)] = Fitted(Fit(k.expression, (-limit, limit)), x, (0.5, slope), (1.0,))
    return select(abs(x) < limit, line, sigmoid(k, x))


@define(
    "sigmoid(x)", (0.0, 1.0), range=(0.0, 1.0), ulps=_BOTH, is_in_libm=False,
    tiers={"exact": Tier(sigmoid_with_ties), **_SHORTER},
)  # fmt: skip
def sigmoid(k: Builder, x: Expr) -> Expr:
    """1 / (1 + exp(-x)).

    As e^x / (e^x + 1), it keeps the small results that the other way loses to overflow.
    """
    mantissa, bias = layout(k.dtype)
    a = k.let("a", k.clamp(x, *k.binades("clamp", -bias - mantissa - 2, mantissa + 3)))
    e, scale = reduce.scaled_exp(k, a)
    return k.let("e", e) / (e + scale)


@define("erfc(x)", (2.0, 0.0), range=(0.0, 2.0), correctly_rounded=False)
def erfc(k: Builder, x: Expr) -> Expr:
    """1 - erf(x), accurate in its tail."""
    y = reduce.gaussian_tail(k, x, "erfc(x)", Fraction(1), times_a=False) * 2.0**-reduce.HEADROOM
    return select(x < 0, 2.0 - k.let("y", y), y)


@define("log1p(exp(x))", (0.0, inf), range=_POSITIVE, correctly_rounded=False, is_in_libm=False)
def softplus(k: Builder, x: Expr) -> Expr:
    """log(1 + exp(x))."""
    small = k.let("e", k.claim(reduce.exp(k, -abs(x), can_overflow=False), "exp(-abs(x))"))
    return at_least(x, 0.0) + reduce.log1p_near_zero(k, small, (-(2.0**-8), 1.0625))


@define("x*sigmoid(x)", (-0.0, inf), correctly_rounded=False, is_in_libm=False, tiers=_SHORTER)
def silu(k: Builder, x: Expr) -> Expr:
    """x * sigmoid(x)."""
    mantissa, bias = layout(k.dtype)
    low, high = k.binades("clamp", -bias - 2 * mantissa if k.is_wide else -bias, mantissa + 3)
    k.expect(low, inf)
    x = k.let("a", k.clamp(x, low)) if k.is_wide else x
    return x / k.claim(reduce.normal_exp(k, -k.clamp(x, high=high)) + 1.0, "1 + exp(-x)")


@define("x*erfc(-x/sqrt(2))/2", (-0.0, inf), correctly_rounded=False, is_in_libm=False)
def gelu(k: Builder, x: Expr) -> Expr:
    """x times the integral of the normal distribution up to x."""
    y = reduce.gaussian_tail(k, x, "erfc(x/sqrt(2))/2", Fraction(1, 2), times_a=True)
    return fma(y, -(2.0**-reduce.HEADROOM), at_least(x, -0.0))


def _under_one(k: Builder, sign: int) -> float:
    return sign * (1 - 2.0 ** (-layout(k.dtype)[0] - 1))


def _squarable(k: Builder) -> float:
    return 2.0 ** (layout(k.dtype)[1] // 2)
