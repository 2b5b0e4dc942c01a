"""The functions of the library. Their ops, their kernels in every tier and their checks all come from here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

inf, nan = math.inf, math.nan


@dataclass(frozen=True)
class Definition:
    name: str
    #: A formula in x, which `_parse.py` reads into sympy.
    expression: str
    description: str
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
    #: The dtypes that have a fast kernel, with its promise in ULP, which `coeffs sweep` enforces.
    ulps: Mapping[str, int] = field(default_factory=lambda: {"float32": 4})


_D, _BOTH, _UNIT, _POSITIVE = Definition, {"float32": 4, "float64": 4}, (-1.0, 1.0), (0.0, inf)
DEFINITIONS = {
    definition.name: definition
    for definition in (
        _D(
            "exp",
            "exp(x)",
            "e to the power x.",
            (0.0, inf),
            range=_POSITIVE,
            ulps={"float32": 1, "float64": 2},
        ),
        _D("expm1", "expm1(x)", "exp(x) - 1, accurate near 0.", (-1.0, inf), range=(-1.0, inf)),
        _D("log", "log(x)", "Natural logarithm.", (nan, inf), _POSITIVE, {0.0: -inf}, ulps=_BOTH),
        _D("log1p", "log1p(x)", "log(1 + x), accurate near 0.", (nan, inf), (-1.0, inf), {-1.0: -inf}),
        _D("log2", "log2(x)", "Logarithm to base 2.", (nan, inf), _POSITIVE, {0.0: -inf}),
        _D("log10", "log10(x)", "Logarithm to base 10.", (nan, inf), _POSITIVE, {0.0: -inf}),
        _D("sin", "sin(x)", "Sine.", (nan, nan), range=_UNIT, ulps=_BOTH),
        _D("cos", "cos(x)", "Cosine.", (nan, nan), range=_UNIT, ulps=_BOTH),
        _D("tan", "tan(x)", "Tangent.", (nan, nan)),
        _D("asin", "asin(x)", "Inverse sine.", (nan, nan), _UNIT),
        _D("acos", "acos(x)", "Inverse cosine.", (nan, nan), _UNIT, range=_POSITIVE),
        _D("atan", "atan(x)", "Inverse tangent.", (-math.pi / 2, math.pi / 2)),
        _D("sinh", "sinh(x)", "Hyperbolic sine.", (-inf, inf)),
        _D("cosh", "cosh(x)", "Hyperbolic cosine.", (inf, inf), range=(1.0, inf)),
        _D("tanh", "tanh(x)", "Hyperbolic tangent.", _UNIT, range=_UNIT, ulps={"float32": 6, "float64": 4}),
        _D("asinh", "asinh(x)", "Inverse hyperbolic sine.", (-inf, inf)),
        _D("acosh", "acosh(x)", "Inverse hyperbolic cosine.", (nan, inf), (1.0, inf), range=_POSITIVE),
        _D("atanh", "atanh(x)", "Inverse hyperbolic tangent.", (nan, nan), _UNIT, {-1.0: -inf, 1.0: inf}),
        _D("erf", "erf(x)", "The error function.", _UNIT, range=_UNIT, ulps={"float32": 6, "float64": 4}),
        _D("sigmoid", "sigmoid(x)", "1 / (1 + exp(-x)).", (0.0, 1.0), range=(0.0, 1.0), ulps=_BOTH),
        _D(
            "erfc",
            "erfc(x)",
            "1 - erf(x), accurate in its tail.",
            (2.0, 0.0),
            range=(0.0, 2.0),
            correctly_rounded=False,
        ),
        _D(
            "softplus",
            "log1p(exp(x))",
            "log(1 + exp(x)).",
            (0.0, inf),
            range=_POSITIVE,
            correctly_rounded=False,
        ),
        _D("silu", "x*sigmoid(x)", "x * sigmoid(x).", (-0.0, inf), correctly_rounded=False),
        _D(
            "gelu",
            "x*erfc(-x/sqrt(2))/2",
            "x times the normal distribution's integral up to x.",
            (-0.0, inf),
            correctly_rounded=False,
        ),
    )
}
