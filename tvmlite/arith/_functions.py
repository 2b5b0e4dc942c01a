"""The elementwise functions: the intrinsics that have a description, and the formulas over them below.

Either is the whole definition of an op. From this table come its scalar function in `tir`, `te` and
TVMScript, its `topi`, Relay and Relax ops, its row in docs/ops.md and its case in test_every_op.py.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tvmlite.arith import _intrinsics
from tvmlite.arith._dtypes import FLOATS, computed_in, kind_of
from tvmlite.arith._expr import Expr, apply, as_expr, const, select
from tvmlite.arith._intrinsics import Intrinsic, Listing
from tvmlite.errors import TypeCheckError

Formula = Callable[..., Expr]


@dataclass(frozen=True)
class Function:
    formula: Formula
    arity: int
    listing: Listing
    intrinsic: Intrinsic | None = None  # If the formula is no more than that.


FUNCTIONS: dict[str, Function] = {}
SCALAR_NAMES: dict[str, Formula] = {}  # As `tir`, `te` and TVMScript call them.


def _add(formula: Formula, listing: Listing, intrinsic: Intrinsic | None = None) -> None:
    arity = len(inspect.signature(formula).parameters)
    FUNCTIONS[formula.__name__] = Function(formula, arity, listing, intrinsic)
    SCALAR_NAMES.update(dict.fromkeys(listing.scalar_names, formula))


def add_intrinsic(intrinsic: Intrinsic, listing: Listing) -> None:
    def unary(x: Expr) -> Expr:
        return apply(intrinsic, x)

    def binary(a: Expr, b: Expr, /) -> Expr:
        return apply(intrinsic, a, b)

    def ternary(a: Expr, b: Expr, c: Expr, /) -> Expr:
        return apply(intrinsic, a, b, c)

    formulas: list[Formula] = [unary, binary, ternary]
    formula = formulas[intrinsic.arity - 1]
    formula.__name__ = formula.__qualname__ = intrinsic.name
    formula.__doc__ = listing.description
    _add(formula, listing, intrinsic)


for _intrinsic in _intrinsics.TABLE.values():
    if _intrinsic.listing:
        add_intrinsic(_intrinsic, _intrinsic.listing)


def _function(support_level: int = 1, in_tir: bool = True) -> Callable[[Formula], Formula]:
    """Decorates a formula of one to three operands. Its docstring describes the op."""

    def add(formula: Formula) -> Formula:
        _add(formula, Listing(inspect.getdoc(formula) or "", support_level, (formula.__name__,) * in_tir))
        return formula

    return add


@_function()
def rsqrt(x: Expr) -> Expr:
    """1 / sqrt(x)."""
    x = as_expr(x)
    return (1 / apply("sqrt", x.astype(computed_in(x.dtype)))).astype(x.dtype)  # float16 is rounded once.


@_function(3, in_tir=False)
def identity(x: Expr) -> Expr:
    """x itself."""
    return x


@_function(3, in_tir=False)
def square(x: Expr) -> Expr:
    """x * x."""
    return x * x


@_function(3, in_tir=False)
def sign(x: Expr) -> Expr:
    """1 or -1 by the sign of x; zeros and NaN are unchanged."""
    if x.dtype == "bool":
        raise TypeCheckError("sign takes numbers, not bool; cast with astype")
    return select(x > 0, 1, x if kind_of(x.dtype) == "u" else select(x < 0, -1, x))


@_function(3)
def isnan(x: Expr) -> Expr:
    """Whether x is NaN."""
    return apply("not_equal", x, x)


def _infinity(x: Expr) -> Expr:
    if (dtype := as_expr(x).dtype) not in FLOATS:
        raise TypeCheckError(f"only floats can be infinite, not {dtype}; cast with astype")
    return const(np.inf, dtype)


@_function(3)
def isinf(x: Expr) -> Expr:
    """Whether x is infinite."""
    return apply("equal", _infinity(x), abs(x))


@_function(3)
def isfinite(x: Expr) -> Expr:
    """Whether x is neither infinite nor NaN."""
    return _infinity(x) > abs(x)


@_function(3, in_tir=False)
def ewise_fma(x1: Expr, x2: Expr, x3: Expr) -> Expr:
    """x1 * x2 + x3, rounded after each step."""
    return x1 * x2 + x3
