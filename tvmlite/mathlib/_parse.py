"""Reads a formula in x. Python's parser finds its structure; nothing in it is ever run."""

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any

import sympy

from tvmlite._messages import did_you_mean
from tvmlite.errors import ParseError
from tvmlite.mathlib import _series
from tvmlite.mathlib._deadline import OutOfTime, cpu_limit
from tvmlite.mathlib._series import X

_NAMES = {"x": X, "pi": sympy.pi, "e": sympy.E, "E": sympy.E}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_series.FUNCTIONS,
    "sqrt": sympy.sqrt,
    "ln": sympy.log,
    "log2": lambda x: sympy.log(x) / sympy.log(2),
    "log10": lambda x: sympy.log(x) / sympy.log(10),
    "log1p": lambda x: sympy.log(1 + x),
    "expm1": lambda x: sympy.exp(x) - 1,
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
    "softplus": lambda x: sympy.log(1 + sympy.exp(x)),
    "silu": lambda x: x / (1 + sympy.exp(-x)),
    "gelu": lambda x: x * sympy.erfc(-x / sympy.sqrt(2)) / 2,
    "cot": lambda x: sympy.cos(x) / sympy.sin(x),
    "max": sympy.Max,
    "min": sympy.Min,
}
_BINARY = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
# sympy works out powers of numbers exactly, however long that takes.
_LONGEST_TEXT, _LARGEST_EXPONENT, _MOST_BITS = 20_000, 1000, 2000
# It also simplifies as it builds, which can take for ever on a short formula such as (24*x)^0.6666666667.
_CPU_SECONDS = 3.0


def parse(text: str, longest: int = _LONGEST_TEXT) -> sympy.Expr:
    try:
        with cpu_limit(_CPU_SECONDS):
            return _checked(syntax_tree(text, longest))
    except OutOfTime:
        raise ParseError(
            f"the expression could not be worked out in {_CPU_SECONDS:g} s of CPU time. Simplify it, and "
            "write an exponent such as 0.6666667 as the fraction 2/3."
        ) from None
    except RecursionError:
        raise ParseError("the expression is nested too deeply") from None


def syntax_tree(text: str, longest: int = _LONGEST_TEXT) -> ast.expr:
    """The formula as it was written. Only `parse` checks what is in it."""
    if not isinstance(text, str):
        raise ParseError(f"the expression must be text such as 'log(1 + exp(x))', not {type(text).__name__}")
    if len(text) > longest:
        raise ParseError(f"the expression is longer than {longest} characters")
    # Lines are joined so that a formula may span them. A comment must go first, or it would take the rest.
    lines = text.removeprefix("\ufeff").splitlines()
    formula = " ".join(word for line in lines for word in line.partition("#")[0].split())
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(formula.replace("^", "**"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ParseError(f"{text!r} is not a formula; write one like '2*x + log(1 + exp(x))'") from None


def _checked(node: ast.expr) -> sympy.Expr:
    value = _convert(node)
    try:
        sound = value.has(X) or _series.value_of(value).magnitude < 1e300
    except _series.Singular:
        sound = False
    if not sound or any(max(abs(r.p), r.q).bit_length() > _MOST_BITS for r in value.atoms(sympy.Rational)):
        raise ParseError(f"{ast.unparse(node)!r} is not a real number of a size that floats can hold")
    return value


def _convert(node: ast.expr) -> sympy.Expr:
    match node:
        case ast.Constant(value=int() | float() as number) if type(number) is not bool and number < 1e300:
            return sympy.Rational(repr(number))
        case ast.Name(id=name) if name in _NAMES:
            return _NAMES[name]
        case ast.Name(id=name):
            raise ParseError(f"unknown name {name!r}: the variable is x, and the constants are pi and e")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_checked(operand) if isinstance(sign, ast.USub) else _checked(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _power(_checked(left), _checked(right))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
            return _BINARY[type(op)](_checked(left), _checked(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            if name not in _FUNCTIONS:
                known = ", ".join(sorted(_FUNCTIONS))
                raise ParseError(
                    f"unknown function {name!r}.{did_you_mean(name, _FUNCTIONS)} There are: {known}"
                )
            count = 2 if name in ("max", "min") else 1
            if len(arguments) != count or keywords:
                wanted = "one argument" if count == 1 else "two arguments"
                raise ParseError(f"{name} takes {wanted}, unlike in {ast.unparse(node)!r}")
            values = [_checked(argument) for argument in arguments]
            return _power(sympy.E, *values) if name == "exp" else _FUNCTIONS[name](*values)
    raise ParseError(f"{ast.unparse(node)!r} is not allowed: use x, numbers, + - * / ^ and named functions")


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if exponent.is_Rational or exponent.has(sympy.log):
        largest = max(map(abs, exponent.atoms(sympy.Rational)), default=0)
        if largest > _LARGEST_EXPONENT:
            raise ParseError(f"the exponent {exponent} is too large; the limit is {_LARGEST_EXPONENT}")
    return base**exponent
