"""A script's arithmetic, with TVM's rules for mixing dtypes.

A value is a Python number, which takes the dtype of what it meets; a `Dim`, which is an int64; or an
expression. Arithmetic on indices and integer constants alone stays a `Dim`, so that it can be analysed.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._dtypes import FLOATS, INTEGERS, as_dtype
from tvmlite.arith._expr import Cast, Const, Expr, Index, apply, const, if_then_else, select
from tvmlite.arith._intrinsics import COMPARISONS
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.tir._expression_printer import as_size
from tvmlite.tir._nodes import Buffer

MAX_BITS, MAX_TERMS, MAX_DEGREE = 128, 256, 32  # Of a number, and of an index as a polynomial.
MAX_WEIGHT = 100_000  # Of an index, with each use of a name written out.

_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "floor_divide": operator.floordiv, "floor_mod": operator.mod, "power": operator.pow,
    "left_shift": operator.lshift, "right_shift": operator.rshift, "negative": operator.neg,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert, "logical_not": operator.not_,
    "logical_and": lambda a, b: a and b, "logical_or": lambda a, b: a or b,
    "equal": operator.eq, "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge, "minimum": min, "maximum": max,
}  # fmt: skip


def described(value: Any) -> str:
    match value:
        case Buffer():
            return f"the buffer {value.name}"
        case Dim():
            return f"the index {value}"
        case Expr():
            return f"a value of dtype {value.dtype}"
        case None | int() | float() | str():
            return repr(value)[:40]
    return f"a {type(value).__name__}"


def text_of(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise TypeCheckError(f"{what} is a string, not {described(value)}")
    return value


def dtype_of(value: Any) -> str:
    """From a string, a type of NumPy's, or a function such as `T.float32`."""
    if isinstance(value, np.dtype | type):
        return as_dtype(value)
    return as_dtype(text_of(getattr(value, "dtype", value) if callable(value) else value, "a dtype"))


def is_literal(value: Any) -> bool:
    return isinstance(value, int | float | str | np.generic | None)


def is_scalar(value: Any) -> bool:
    return isinstance(value, Expr | Dim | int | float | np.number | np.bool_)


def within_limits(value: Any) -> Any:
    """`value`, where an index is a `Dim`, or else an int64 constant."""
    if isinstance(value, TypeVar):  # Later releases of TVM declare a size so.
        return _dims.symbol(value.__name__)
    if isinstance(value, Index):
        value = value.size if isinstance(value.size, Dim) else const(value.size, "int64")
    terms = _dims.terms_of(value) if isinstance(value, int | Dim) else {}
    if any(number.bit_length() > MAX_BITS for number in terms.values()):
        raise InputError(f"an integer has at most {MAX_BITS} bits")
    if any(abs(number) >= 2**63 and any(x.in_loop for x in atoms) for atoms, number in terms.items()):
        raise InputError("this index does not fit in 64 bits")
    if len(terms) > MAX_TERMS or any(len(atoms) > MAX_DEGREE for atoms in terms):
        raise InputError(f"an index multiplies out to at most {MAX_TERMS} terms of {MAX_DEGREE} factors")
    if isinstance(value, Dim) and _dims.weight_of(value) > MAX_WEIGHT:
        raise InputError(f"written out in full, an index has at most {MAX_WEIGHT:,} parts")
    return value


def size_in(value: Any) -> Size | None:
    """`value` as a size, if it depends on no data."""
    if isinstance(value, TypeVar):
        return within_limits(value)
    if isinstance(value, Cast) and value.dtype == "int32" and isinstance(value.children[0], Index):
        return value.children[0].size  # TVM's loops are often int32. Here all are int64.
    if isinstance(value, Const) and value.dtype in INTEGERS:
        return int(value.value)
    if _dims.is_size(value):
        return value if isinstance(value, Dim) else int(value)
    return as_size(value)


def size_of(value: Any, what: str) -> Size:
    if (size := size_in(value)) is None:
        if isinstance(value, Expr) and value.dtype in INTEGERS:
            raise UnsupportedError(
                f"{what} must be arithmetic on loop variables and sizes (+, -, *, //, %, T.min, T.max). "
                "If it depends on data, use the largest value, and an if."
            )
        raise TypeCheckError(f"{what} must be an integer, not {described(value)}")
    if isinstance(size, int) and abs(size) >= 2**63:
        raise InputError(f"{what} does not fit in 64 bits")
    return size


def scalar(value: Any) -> Any:
    """A Python number, or an expression."""
    if isinstance(value, Dim):
        return Index(value)
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if not isinstance(value, Expr | int | float):
        hint = f"; index it, as in {value.name}[i]" if isinstance(value, Buffer) else ""
        raise TypeCheckError(f"expected a scalar, not {described(value)}{hint}")
    return value


def expression(value: Any, dtype: str | None = None) -> Expr:
    """`value`, converted to `dtype` as a store converts it."""
    value = scalar(value)
    if isinstance(value, Expr):
        return value.astype(dtype or value.dtype)
    if dtype is None or dtype in FLOATS or (isinstance(value, int) and dtype != "bool"):
        is_long = dtype is None and isinstance(value, int) and not -(2**31) <= value < 2**31
        return const(value, "int64" if is_long else dtype)
    return const(bool(value) if dtype == "bool" else int(value), dtype)


def _promoted(dtypes: Sequence[str]) -> str:
    """A float beats an integer, then the wider wins, then the unsigned."""
    return max(dtypes, key=lambda x: (x in FLOATS, x != "bool", np.dtype(x).itemsize, x.startswith("u")))


def of_one_dtype(values: Sequence[Any]) -> list[Expr]:
    values = list(map(scalar, values))
    if any(isinstance(x, Expr) and x.dtype == "int64" for x in values):
        sizes = [_as_index(x) for x in values]
        if all(size is not None for size in sizes):
            return list(map(Index, sizes))  # type: ignore[arg-type]
    dtypes = [x.dtype for x in values if isinstance(x, Expr)]
    literals = [expression(x).dtype for x in values if not isinstance(x, Expr)]
    if not dtypes or set(dtypes) == {"bool"} or (set(dtypes).isdisjoint(FLOATS) and "float32" in literals):
        dtypes += literals
    dtype = _promoted(dtypes)
    return [expression(x, dtype) for x in values]


def _as_index(value: Any) -> Size | None:
    if isinstance(value, Const) and value.dtype == "int32":
        return int(value.value)
    return value if type(value) is int else as_size(value)


def operate(operation: str, *operands: Any) -> Any:
    """An intrinsic, or "if_then_else". On Python's own values it is Python's operator."""
    if operation in _ON_NUMBERS and all(map(is_literal, operands)):
        return _on_literals(operation, operands)
    if operation in ("if_then_else", "select"):
        condition, *choices = operands
        choose = select if operation == "select" else if_then_else
        return choose(expression(condition), *of_one_dtype(choices))
    if operation.startswith("logical_"):
        return apply(operation, *(expression(operand, "bool") for operand in operands))
    operands = tuple(of_one_dtype(operands))
    if operation in COMPARISONS:
        for side in (x.size for x in operands if isinstance(x, Index)):
            size_of(side, "a side of this comparison")
    if operation == "divide" and operands[0].dtype not in FLOATS:
        raise TypeCheckError("/ is ambiguous on integers; write //, T.truncdiv, or cast to a float first")
    return within_limits(-operands[0] if operation == "negative" else apply(operation, *operands))


def _on_literals(operation: str, operands: Sequence[Any]) -> Any:
    if operation not in ("equal", "not_equal", "logical_not"):
        operands = list(map(scalar, operands))
    is_growing = operation in ("power", "left_shift") and all(isinstance(x, int) for x in operands)
    if is_growing and operands[1] > MAX_BITS:
        raise InputError(f"an integer has at most {MAX_BITS} bits")
    return within_limits(_ON_NUMBERS[operation](*operands))
