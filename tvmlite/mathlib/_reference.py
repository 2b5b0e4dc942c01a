"""A formula's true values: quickly from NumPy and SciPy in float64, and to any precision from mpmath.

Nothing here shares code or coefficients with the kernels. The formula is read as it was written, because
sympy would turn `erfc(-x)` into a difference that cancels.
"""

import ast
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath
import numpy as np
from scipy import special

from tvmlite.errors import InputError
from tvmlite.mathlib._definitions import DEFINITIONS, cached_by_name
from tvmlite.mathlib._parse import parse, syntax_tree

mp = mpmath.mp.clone()
mp.prec = 200
#: An mpmath number.
Real = Any
#: A float64 array; or one float64, where all are the same.
Values = Any

#: The relative error allowed for in float64 values. Whatever it leaves open, mpmath settles.
DOUBT = 2.0**-43
_MOST_BITS = 10_000
_ROW = 256


class _Function(NamedTuple):
    quick: Callable[[Values], Values]
    exact: Callable[[Real], Real]
    #: The others are monotonic on each side of 0, and defined on an interval that reaches 0 or infinity.
    periodic: bool = False


def _wave(function: np.ufunc, slope: Callable[[Values], Values], u: Values) -> Values:
    """sin or cos, which are slow for large arguments: f(a + b) = f(a) cos(b) + f'(a) sin(b).

    Consecutive floats make rows with the same offsets b. Where they do not, or the sum cancels, f is called.
    """
    if not u.size or u.size % _ROW or not 0 < u.max() <= 2 * u.min():  # So the offsets are exact.
        return function(u)
    rows = u.reshape(-1, _ROW)
    starts, offsets = rows[:, 0], rows[-1] - rows[-1, 0]
    y = np.stack([function(starts), slope(starts)], axis=1) @ np.stack([np.cos(offsets), np.sin(offsets)])
    again = np.flatnonzero((abs(y) < 2.0**-6) | (rows - starts[:, None] != offsets))
    y.flat[again] = function(u[again])
    return y.ravel()


_FUNCTIONS = {
    **{
        name: _Function(getattr(np, name), getattr(mp, name))
        for name in ("exp", "expm1", "log", "log1p", "log10", "sqrt", "sinh", "cosh", "tanh")
    },
    **{
        f"a{name}": _Function(getattr(np, f"arc{name}"), getattr(mp, f"a{name}"))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "ln": _Function(np.log, mp.log),
    "log2": _Function(np.log2, lambda u: mp.log(u, 2)),
    "abs": _Function(np.abs, abs),
    "erf": _Function(special.erf, mp.erf),
    "erfc": _Function(special.erfc, mp.erfc),
    "sigmoid": _Function(lambda u: 1 / (1 + np.exp(-u)), lambda u: 1 / (1 + mp.exp(-u))),
    "sin": _Function(functools.partial(_wave, np.sin, np.cos), mp.sin, periodic=True),
    "cos": _Function(functools.partial(_wave, np.cos, lambda u: -np.sin(u)), mp.cos, periodic=True),
    "tan": _Function(np.tan, mp.tan, periodic=True),
    "cot": _Function(lambda u: 1 / np.tan(u), mp.cot, periodic=True),
    # Stands for log1p(exp(u)), whose exp overflows.
    "softplus": _Function(
        lambda u: np.maximum(u, 0) + _quick_call("log1p", _quick_call("exp", -abs(u))),
        lambda u: mp.log1p(mp.exp(u)),
    ),
}
_WITH_FAR_ZEROS = {"log", "ln", "log2", "log10", "acos", "acosh", "sin", "cos", "tan", "cot"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_tree_of = functools.cache(syntax_tree)


def _evaluate(node: ast.expr, x: Any, number: Callable[[Real], Any], call: Callable[[str, Any], Any]) -> Any:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(id="x"):
                return x
            case ast.Name(id=name):
                return number(+mp.pi if name == "pi" else +mp.e)
            case ast.Constant(value=constant):
                return number(mp.mpf(repr(constant)))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Call(func=ast.Name(id="log1p"), args=[ast.Call(func=ast.Name(id="exp"), args=[inner])]):
                return call("softplus", value(inner))
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _FUNCTIONS:
                return call(name, value(argument))
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in DEFINITIONS:
                return _evaluate(_tree_of(DEFINITIONS[name].expression), value(argument), number, call)
            case ast.Call(func=ast.Name(id="max" | "min" as name), args=[first, second]):
                return (np.maximum if name == "max" else np.minimum)(value(first), value(second))
        raise InputError(f"there is no reference to measure {ast.unparse(node)!r} against")

    return value(node)


def _quick_call(name: str, u: Values) -> Values:
    line = _straight(name, float(u.min()), float(u.max())) if u.size >= _ROW else None
    if line is None:
        return _FUNCTIONS[name].quick(u)
    height, slope = line
    return np.float64(height) if not slope else u if line == (0, 1) else height + slope * u


@functools.lru_cache(maxsize=1024)
def _straight(name: str, low: float, high: float) -> tuple[float, float] | None:
    """Most floats are tiny or huge, where a function is a line as far as float64 can tell. This gives its
    height and slope, if it is one from `low` to `high`."""
    if not (low > 0 or high < 0):
        return None
    function = _FUNCTIONS[name]
    with np.errstate(all="ignore"):
        first, last = function.quick(np.array([low, high])).tolist()
    if not function.periodic and (first == last or (math.isnan(first) and math.isnan(last))):
        return first, 0
    if max(-low, high) < 2.0**-20:  # So near 0, the gap to the tangent only grows towards the ends.
        height, slope = _tangent(name)
        if all(abs(height + slope * t - y) <= 2.0**-51 * abs(y) for t, y in ((low, first), (high, last))):
            return height, slope
    return None


@functools.cache
def _tangent(name: str) -> tuple[float, float]:
    """A function's value and slope at 0; NaN if it has none."""
    step = mp.ldexp(1, -80)
    below, at, above = (_real(_FUNCTIONS[name].exact, t) for t in (-step, mp.zero, step))
    return float(at), float((above - below) / (2 * step))


def _real(function: Callable[[Real], Real], u: Real) -> Real:
    try:
        value = function(u)
    except (ZeroDivisionError, TypeError):  # The second is from comparing complex numbers.
        return mp.nan
    return value if isinstance(value, mp.mpf) else mp.nan


def _may_cancel(node: ast.AST) -> bool:
    """A sum; or a function with a zero away from 0, which magnifies the rounding of its argument."""
    match node:
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _WITH_FAR_ZEROS:
            return not isinstance(argument, ast.Name | ast.Constant)
    return isinstance(node, ast.Add | ast.Sub)


class Reference:
    def __init__(self, expression: str) -> None:
        formula = parse(expression)
        mirrored = formula.subs({x: -x for x in formula.free_symbols})
        #: f(-x) / f(x) if the function is odd or even; otherwise 0.
        self.parity = 1 if mirrored == formula else -1 if mirrored == -formula else 0
        self._tree = syntax_tree(expression)
        # A close call is settled for each kernel, and again to see if it is a hard case.
        self._converged = functools.lru_cache(maxsize=4096)(self._converge)
        self.may_cancel = any(map(_may_cancel, ast.walk(self._tree)))

    def quick(self, x: np.ndarray) -> Values:
        """At the float64 `x`. The result may be `x` itself."""
        with np.errstate(all="ignore"):
            return _evaluate(self._tree, x, np.float64, _quick_call)

    def line(self, low: float, high: float) -> tuple[float, float] | None:
        """The height and slope of the line that the formula is from `low` to `high`, if that is plain."""
        match self._tree:
            case ast.Call(func=ast.Name(id=name), args=[ast.Name(id="x")]) if name in _FUNCTIONS:
                return _straight(name, low, high)
        return None

    def exact(self, x: float) -> Real:
        """Where the formula is 0 / 0 or the like, its limit."""
        value = self._converged(mp.mpf(x))
        for side in (1, -1):
            if mp.isnan(value):
                value = self._converged(mp.fadd(x, mp.ldexp(side, -1200), exact=True))
        return value

    def _converge(self, x: Real) -> Real:
        def at(bits: int) -> Real:
            with mp.workprec(bits):
                return _real(lambda x: _evaluate(self._tree, x, mp.mpf, _exact_call), x)

        bits = max(mp.prec, 2 * x.bc)
        if not self.may_cancel:
            return at(bits)
        bits += 4 * max(0, -mp.frexp(x)[1])  # Sums lose the powers of a small x.
        value = at(bits)
        while bits < _MOST_BITS:
            previous, value = value, at(bits := 2 * bits)
            if value and abs(value - previous) <= mp.ldexp(abs(value), -100):
                break
        return value


def _exact_call(name: str, u: Real) -> Real:
    return _FUNCTIONS[name].exact(u)


reference_of = cached_by_name(Reference)
