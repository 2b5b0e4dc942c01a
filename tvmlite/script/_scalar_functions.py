"""The functions of `T` on scalars: one for each dtype, each intrinsic and each formula of `tir`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith import _dims, _expr, _intrinsics
from tvmlite.arith._dtypes import DTYPES, FLOATS, is_value_of
from tvmlite.arith._expr import Expr, apply, const
from tvmlite.arith._functions import FUNCTIONS
from tvmlite.arith._intrinsics import Intrinsic
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.script._scalars import dtype_of, expression, of_one_dtype, operate, text_of
from tvmlite.tir._expression_printer import FUNCTION_NAMES, OPERATORS
from tvmlite.tir._op import max_value, min_value

# The classes of TVM's nodes, which its printer uses where an operator would be folded.
_NODES = {
    "Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Mod": "mod", "Min": "minimum",
    "Max": "maximum", "FloorDiv": "floor_divide", "FloorMod": "floor_mod", "EQ": "equal", "NE": "not_equal",
    "LT": "less", "LE": "less_equal", "GT": "greater", "GE": "greater_equal", "And": "logical_and",
    "Or": "logical_or", "Not": "logical_not", "fabs": "abs", "fmod": "mod",
}  # fmt: skip
# For those that are no op, and so have no description in FUNCTIONS.
_DESCRIPTIONS = {
    "all": "Whether every operand is true.",
    "any": "Whether some operand is true.",
    "max": "The greatest operand; NaN if one is.",
    "min": "The least operand; NaN if one is.",
    "if_then_else": "The second operand if the first is true, or else the third. Only that one is read.",
    "Select": "The second operand if the first is true, or else the third. Both are read.",
    "likely": "A condition that seldom fails. Loops are arranged for that: see docs/loops.md.",
    "fma": "a * b + c, rounded once.",
    "copysign": "The magnitude of the first operand, with the sign of the second.",
    "at_most": "A float, or the limit if that is less. NaN stays NaN.",
    "at_least": "A float, or the limit if that is greater. NaN stays NaN.",
    "if_equal": "The first operand if the other two are equal, or else NaN.",
    "rounded": "The operand. A product inside it is not fused with the sum around it.",
    "checked_index": "An index into an axis of this size. A negative one counts from the end.",
    "in_range": "Whether an index is inside an axis of this size. If not, the call raises IndexOutOfRange.",
    "min_value": "The least finite value of a dtype.",
    "max_value": "The greatest finite value of a dtype.",
    "infinity": "Infinity, in a float dtype.",
}


def _of_dtype(dtype: str) -> Callable[..., Any]:
    def make(expr: Any = None, *, is_size_var: bool = False) -> Any:
        """A constant, or a value cast to this dtype. `T.int64()` is a new size, which is never negative."""
        if expr is None:
            return var(dtype)
        if isinstance(expr, str) and dtype in FLOATS:
            return const(float(expr), dtype)
        return expr if dtype == "int32" and isinstance(expr, _dims.Dim) else expression(expr, dtype)

    make.__name__ = make.__qualname__ = make.dtype = dtype  # type: ignore[attr-defined]
    return make


def _of_function(name: str, function: Callable[..., Any], count: int | None = None) -> Callable[..., Any]:
    def call(*operands: Any, dtype: str | None = None) -> Any:
        if not operands or count not in (None, len(operands)):
            wanted = {None: "one operand or more", 1: "one operand"}.get(count, f"{count} operands")
            raise TypeCheckError(f"T.{name} takes {wanted}, not {len(operands)}")
        result = function(*operands)
        return result if dtype is None else expression(result, dtype_of(dtype))

    call.__name__ = call.__qualname__ = name
    return call


def _of_intrinsic(name: str, intrinsic: Intrinsic) -> Callable[..., Any]:
    if intrinsic.name == "divide":  # Unlike `/`, it takes integers.
        return _of_formula(name, functools.partial(apply, intrinsic), 2)
    return _of_function(name, functools.partial(operate, intrinsic.name), intrinsic.arity)


def _of_formula(name: str, formula: Callable[..., Any], count: int | None = None) -> Callable[..., Any]:
    return _of_function(name, lambda *operands: formula(*of_one_dtype(operands)), count)


def _folding(name: str, operation: str) -> Callable[..., Any]:
    return _of_function(
        name, lambda *operands: functools.reduce(functools.partial(operate, operation), operands)
    )


def var(dtype: str = "int32", name: str = "") -> Any:
    """A symbolic size. Every size is an int64."""
    if dtype_of(dtype) not in ("int32", "int64"):
        raise InputError(f"only a size is declared without a value; write T.{dtype}(0), or T.int64()")
    return _dims.symbol(name) if text_of(name, "a name") else _dims.any_size()


def SizeVar(name: str, dtype: str = "int32") -> Any:
    """The symbolic size of this name."""
    return var(dtype, name)


def cast(value: Any, dtype: str) -> Expr:
    """`value`, converted to `dtype`."""
    dtype = dtype_of(dtype)
    wraps = isinstance(value, int) and dtype not in FLOATS and not is_value_of(dtype, value)
    return expression(expression(value) if wraps else value, dtype)


def Cast(dtype: str, value: Any) -> Expr:
    """`value`, converted to `dtype`. It is `cast` with the dtype first."""
    return cast(value, dtype)


def reinterpret(dtype: str, value: Any) -> Expr:
    """The bits of `value`, as another dtype of the same width."""
    value, dtype = expression(value), dtype_of(dtype)
    if np.dtype(dtype).itemsize != np.dtype(value.dtype).itemsize or (dtype == "bool") != (
        value.dtype == "bool"
    ):
        raise TypeCheckError(f"{value.dtype} and {dtype} differ in width; use T.Cast")
    return _expr.Cast((value,), dtype, bitwise=True)


def ceildiv(a: Any, b: Any) -> Any:
    """The integer a / b, rounded up, for a positive b."""
    return operate("floor_divide", operate("subtract", operate("add", a, b), 1), b)


def scalar_functions() -> dict[str, Callable[..., Any]]:
    printed = [name for name in _intrinsics.TABLE if name not in (*OPERATORS, "negative", "logical_not")]
    intrinsics = {FUNCTION_NAMES.get(name, name): name for name in (*printed, "divide")} | _NODES
    functions = {
        **{
            name: _of_formula(name, function.formula, function.arity)
            for function in FUNCTIONS.values()
            for name in function.listing.scalar_names
        },
        **{name: _of_intrinsic(name, _intrinsics.get(each)) for name, each in intrinsics.items()},
        **{dtype: _of_dtype(dtype) for dtype in DTYPES},
        "all": _folding("all", "logical_and"),
        "any": _folding("any", "logical_or"),
        "max": _folding("max", "maximum"),
        "min": _folding("min", "minimum"),
        "if_then_else": _of_function("if_then_else", functools.partial(operate, "if_then_else"), 3),
        "likely": _of_function("likely", lambda x: apply("likely", expression(x).astype("bool")), 1),
        "min_value": lambda dtype: min_value(dtype_of(dtype)),
        "max_value": lambda dtype: max_value(dtype_of(dtype)),
        "infinity": lambda dtype: const(np.inf, dtype_of(dtype)),
        "Var": SizeVar,
        **{function.__name__: function for function in (var, SizeVar, cast, Cast, reinterpret, ceildiv)},
    }
    ops = {name: op for op, function in FUNCTIONS.items() for name in function.listing.scalar_names}
    ops |= {name: op for name, op in intrinsics.items() if op in FUNCTIONS}
    for name, text in (
        {x: FUNCTIONS[op].listing.description for x, op in ops.items()} | _DESCRIPTIONS
    ).items():
        functions[name].__doc__ = text
    return functions
