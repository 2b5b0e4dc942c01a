"""The library's functions in terms of the C library's: for float64, and for `"tvmlite.math": "libm"`."""

import ast
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from tvmlite.arith._expr import Expr, apply, const, select
from tvmlite.errors import UnsupportedError
from tvmlite.mathlib._definitions import DEFINITIONS

_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_OUR_NAMES = {"ln": "log", "max": "maximum", "min": "minimum"}

# sqrt(1/2), and what float64 leaves out of it.
_ROOT_HALF = 0.5**0.5
_REST_OF_ROOT_HALF = float(Fraction(math.isqrt(2**255), 2**128) - Fraction(_ROOT_HALF))


def over_libm(function: str, x: Expr) -> Expr:
    """A function of `x`, in which each intrinsic of the library stands for the C library's function."""
    if DEFINITIONS[function].is_in_libm:
        return apply(function, x)
    if function in _CAREFUL:
        return _CAREFUL[function](x)
    return as_written(DEFINITIONS[function].expression, x, over_libm)


def as_written(text: str, x: Expr, call: Callable[[str, Expr], Expr]) -> Expr:
    """A formula in x, step by step. `call` applies each function of the library in it."""
    from tvmlite.mathlib._parse import syntax_tree  # Loads sympy.

    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value=int() | float() as number):
                return const(float(number), x.dtype)
            case ast.Name(id=name):
                return x if name == "x" else const(math.pi if name == "pi" else math.e, x.dtype)
            case ast.UnaryOp(op=sign, operand=operand):
                return -convert(operand) if isinstance(sign, ast.USub) else convert(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return apply(_OPERATORS[type(op)], convert(left), convert(right))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                operands, name = [convert(each) for each in arguments], _OUR_NAMES.get(name, name)
                if name == "cot":
                    return 1 / apply("tan", *operands)
                return call(name, *operands) if name in DEFINITIONS else apply(name, *operands)
        raise UnsupportedError(f"{ast.unparse(node)!r} cannot be computed with the C library")

    return convert(syntax_tree(text))


def _sigmoid(x: Expr) -> Expr:
    # exp(-|x|) cannot overflow, so the small results of large negative inputs survive.
    small = apply("exp", -abs(x))
    return select(x < 0, small, 1) / (1 + small)


def _softplus(x: Expr) -> Expr:
    return apply("maximum", x, 0) + apply("log1p", apply("exp", -abs(x)))


def _silu(x: Expr) -> Expr:
    # exp(x) is subnormal before x * exp(x) is, so the tail takes it in two halves.
    is_far, finite = x < -64, apply("at_least", x, np.finfo(x.dtype).min)
    small = apply("exp", select(is_far, x * 0.5, -abs(x)))
    return select(is_far, finite * small * small, x * select(x < 0, small, 1) / (1 + small))


def _gelu(x: Expr) -> Expr:
    x = apply("at_least", x, -40)  # The result is -0 from there on.
    # In the tail erfc(z + dz) is erfc(z) * (1 - 2 z dz), and rounding z would cost up to 1,400 ULP.
    tail = -apply("at_most", x, 0)
    z = tail * _ROOT_HALF
    rest = _ROOT_HALF - float(np.dtype(x.dtype).type(_ROOT_HALF)) + _REST_OF_ROOT_HALF
    dz = apply("fma", tail, _ROOT_HALF, -z) + tail * rest
    return x * 0.5 * (1 - 2 * z * dz) * apply("erfc", x * -_ROOT_HALF)


# As their definitions are written, these would overflow or lose their tails.
_CAREFUL: dict[str, Callable[[Expr], Expr]] = {
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "silu": _silu,
    "gelu": _gelu,
}
