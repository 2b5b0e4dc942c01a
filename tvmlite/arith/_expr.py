"""Scalar expressions: what one element of a tensor is."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from tvmlite._messages import shortened
from tvmlite.arith import _dims, _intrinsics
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import (
    FLOATS,
    INTEGERS,
    as_dtype,
    computed_in,
    is_float,
    is_value_of,
    is_widened,
    kind_of,
    limits,
)
from tvmlite.arith._intrinsics import Intrinsic
from tvmlite.arith._truth import Sameness, is_search, refuse_sameness, undecided
from tvmlite.arith._walk import post_order
from tvmlite.errors import TypeCheckError

_KIND_NAMES = {"f": "floats", "i": "signed integers", "u": "unsigned integers", "b": "bool"}
_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", **_intrinsics.COMPARISONS}

in_formula = ContextVar("in_formula", default=False)  # Whether te.compute is calling the user's function.


def _operator(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Expr, other: Any) -> Any:
        if not isinstance(other, Expr | int | float | np.generic | _dims.Dim):
            return NotImplemented
        return apply(name, *((other, self) if reflected else (self, other)))

    return method


def _equality(name: str, if_same: bool) -> Callable[[Any, Any], Any]:
    """`==` compares values, but Python also searches a list with it, and to a schedule an axis is a name."""

    def method(self: Expr, other: Any) -> Any:
        result = _operator(name)(self, other)
        are_names = isinstance(self, Axis) and isinstance(other, Axis) and not in_formula.get()
        if isinstance(other, Expr) and (are_names or is_search()):
            vars(result)["_truth"] = (self is other) == if_same
        return result

    return method


class Expr:
    dtype: str
    children: tuple[Expr, ...]
    _truth: bool | None = None  # Known only for an `==` that asks whether two nodes are one.
    __array_ufunc__ = None

    def with_children(self, children: Sequence[Expr]) -> Expr:
        if not children:
            return self
        copy = object.__new__(type(self))  # Several times quicker than `dataclasses.replace`.
        vars(copy).update(vars(self), children=tuple(children), _truth=None)
        return copy

    def astype(self, dtype: str) -> Expr:
        dtype = as_dtype(dtype)
        return self if dtype == self.dtype else Cast((self,), dtype)

    def __repr__(self) -> str:
        """A sketch, cut short if it is long. TVMScript's printer gives the text that parses back."""
        texts: dict[Expr, str] = {}
        for node in post_order(self):
            texts[node] = shortened(_sketch(node, [texts[child] for child in node.children]))
        return texts[self]

    def __neg__(self) -> Expr:
        return Index(-self.size) if isinstance(self, Index) else apply("negative", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __bool__(self) -> bool:
        if self._truth is None:
            raise undecided("a tensor expression", "te.if_then_else, te.max, te.min, te.all or te.any")
        return self._truth

    __hash__ = object.__hash__
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("floor_mod"), _operator("floor_mod", True)
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _equality("equal", if_same=True), _equality("not_equal", if_same=False)


@dataclass(frozen=True, eq=False, repr=False)
class Const(Expr):
    value: Any  # A NumPy scalar.
    dtype: str
    children = ()


@dataclass(frozen=True, eq=False, repr=False)
class Index(Expr):
    """Arithmetic on loop indices and sizes, kept as a polynomial so that it simplifies."""

    size: Size
    dtype = "int64"
    children = ()


@dataclass(frozen=True, eq=False, repr=False)
class Axis(Index):
    """A loop index that runs over `extent` values."""

    symbol: _dims.Dim
    extent: Size
    name: str
    reduces: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Load(Expr):
    """An element of a tensor or of a buffer, by its indices."""

    children: tuple[Expr, ...]
    dtype: str
    source: Any

    @property
    def buffer(self) -> Any:
        return self.source

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.children


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Expr):
    children: tuple[Expr, ...]
    dtype: str
    intrinsic: Intrinsic

    @property
    def name(self) -> str:
        return self.intrinsic.name

    @property
    def a(self) -> Expr:
        return self.children[0]

    @property
    def b(self) -> Expr:
        return self.children[1]

    @property
    def op(self) -> Any:
        return SimpleNamespace(name=f"tir.{self.name}")


@dataclass(frozen=True, eq=False, repr=False)
class Cast(Expr):
    """The operand's value in another dtype; with `bitwise`, its bits."""

    children: tuple[Expr, ...]
    dtype: str
    bitwise: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Branch(Expr):
    """`then if condition else otherwise`. Only the side that is chosen is evaluated."""

    children: tuple[Expr, ...]
    dtype: str


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Expr):
    children: tuple[Expr, ...]
    dtype: str
    combiner: str  # "add", "multiply", "maximum" or "minimum"
    axes: tuple[Axis, ...]

    @property
    def identity(self) -> Expr:
        return identity_of(self.combiner, self.dtype)


def _sketch(node: Expr, operands: Sequence[str]) -> str:
    joined = ", ".join(operands)
    match node:
        case Const():
            return str(node.value)
        case Axis():
            return node.name
        case Index():
            return str(node.size)
        case Load():
            return f"{getattr(node.source, 'name', node.source)}[{joined}]"
        case Apply() if node.name in _SYMBOLS:
            grouped = (f"({text})" if _is_compound(x) else text for x, text in zip(node.children, operands))
            return f" {_SYMBOLS[node.name]} ".join(grouped)
        case Apply():
            return f"{node.name}({joined})"
        case Reduce():
            name = {"add": "sum", "multiply": "prod"}.get(node.combiner, node.combiner[:3])
            return f"{name}({joined}, axis=[{', '.join(axis.name for axis in node.axes)}])"
        case Cast():
            return f"{'reinterpret_' * node.bitwise}{node.dtype}({joined})"
    return f"if_then_else({joined})"


def _is_compound(node: Expr) -> bool:
    if isinstance(node, Index):
        return isinstance(node.size, _dims.Dim) and _dims.as_atom(node.size) is None
    return isinstance(node, Apply) and node.name in _SYMBOLS


def identity_of(combiner: str, dtype: str) -> Expr:
    if combiner in ("add", "multiply"):
        return const(combiner == "multiply", dtype)
    return const(limits(dtype)[combiner == "minimum"], dtype)


def const(value: Any, dtype: str | None = None) -> Expr:
    """A scalar constant: float32, int32 or bool unless `dtype` says otherwise."""
    refuse_sameness(value)
    if isinstance(value, _dims.Dim):
        return Index(value).astype(dtype or "int64")
    if isinstance(value, np.generic) and is_float(value) and not isinstance(value, np.floating):
        value, dtype = float(value), dtype or value.dtype.name
    if not isinstance(value, int | float | np.number | np.bool_):
        raise TypeCheckError(f"a constant is a number, not {value!r}")
    kind = int if isinstance(value, int) and not isinstance(value, bool) else type(value)
    dtype = as_dtype(dtype or {float: "float32", int: "int32"}.get(kind, kind))
    if dtype not in FLOATS and not is_value_of(dtype, value):
        raise TypeCheckError(f"{value!r} is not a value of dtype {dtype}; cast the other operand with astype")
    if isinstance(value, int) and abs(value) > sys.float_info.max:  # As a float that is too large does.
        value = math.inf if value > 0 else -math.inf
    with np.errstate(over="ignore"):
        return Const(np.dtype(dtype).type(value), dtype)


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    refuse_sameness(value)
    if not isinstance(value, int | float | np.generic | _dims.Dim):
        raise TypeCheckError(f"expected a scalar, not a {type(value).__name__}; index a tensor, as in A[i]")
    return const(value)


def as_index(value: Any) -> Expr:
    index = (
        Index(value if isinstance(value, _dims.Dim) else int(value))
        if _dims.is_size(value)
        else as_expr(value)
    )
    if index.dtype not in INTEGERS:
        raise TypeCheckError(f"an index is an integer, not {index.dtype}")
    return index.astype("int64")


def _same_dtype(operands: Sequence[Any]) -> list[Expr]:
    """Numbers and loop indices take the dtype of the other operands; those must agree."""
    dtypes = {x.dtype for x in operands if isinstance(x, Expr) and not isinstance(x, Index)}
    if len(dtypes) > 1:
        raise TypeCheckError(f"the dtypes {' and '.join(sorted(dtypes))} differ; cast one with astype")
    if not dtypes and any(isinstance(x, Index | _dims.Dim) for x in operands):
        if all(isinstance(x, Index) or _dims.is_size(x) for x in operands):
            return [as_index(x) for x in operands]
        dtypes = {"float32"}
    dtype = dtypes.pop() if dtypes else max((as_expr(x).dtype for x in operands), key=FLOATS.__contains__)
    return [x.astype(dtype) if isinstance(x, Expr) else const(x, dtype) for x in operands]


def _holding_indices(operands: Sequence[Any], args: Sequence[Expr]) -> list[Expr]:
    """`args` in 64 bits, with the indices whole: in uint8 256 would be 0, and in float16 2049 is even."""
    wide = "float64" if args[0].dtype in FLOATS else "int64"
    return [
        as_expr(given).astype(wide) if isinstance(given, Index | _dims.Dim) else arg.astype(wide)
        for given, arg in zip(operands, args)
    ]


def _index_arithmetic(name: str, a: Size, b: Size) -> Size | None:
    if name in ("floor_divide", "floor_mod"):
        if b == 0 or not _dims.is_nonnegative(b):
            return None
        return _dims.floordiv(a, b) if name == "floor_divide" else a - _dims.floordiv(a, b) * b
    results = {
        "add": lambda: a + b,
        "subtract": lambda: a - b,
        "multiply": lambda: a * b,
        "minimum": lambda: _dims.smaller(a, b),
        "maximum": lambda: _dims.larger(a, b),
    }
    return results[name]() if name in results else None


def apply(operation: str | Intrinsic, *operands: Any) -> Expr:
    """An intrinsic applied to operands of one dtype. float16 goes through float32."""
    intrinsic = _intrinsics.get(operation) if isinstance(operation, str) else operation
    args = _same_dtype(operands)
    match args:
        case [Index(size=a), Index(size=b)] if (size := _index_arithmetic(intrinsic.name, a, b)) is not None:
            return Index(size)
    dtype = args[0].dtype
    if kind_of(dtype) not in intrinsic.spellings:
        accepted = ", ".join(name for kind, name in _KIND_NAMES.items() if kind in intrinsic.spellings)
        raise TypeCheckError(f"{intrinsic.name} takes {accepted}, not {dtype}; cast with astype")
    if dtype in INTEGERS and intrinsic.spellings[kind_of(dtype)] == "{0}":  # Such as the floor of an integer.
        return args[0]
    # Rounding an index moves a sum or a product a little, but flips a comparison or the sign of a power.
    exact = operands if intrinsic.returns_bool else operands[1:] if intrinsic.name == "power" else ()
    if not dtype.endswith("64") and any(isinstance(x, Index | _dims.Dim) for x in exact):
        wide = apply(intrinsic, *_holding_indices(operands, args))
        return wide if intrinsic.returns_bool else wide.astype(dtype)
    if is_widened(dtype) and not intrinsic.takes_float16:
        wide = apply(intrinsic, *(arg.astype(computed_in(dtype)) for arg in args))
        return wide if intrinsic.returns_bool else wide.astype(dtype)
    return Apply(tuple(args), "bool" if intrinsic.returns_bool else dtype, intrinsic)


def _compare_sizes(name: str, size: _dims.Dim, other: Size, structurally: bool | None) -> Any:
    """A user's comparison of symbolic sizes. In a formula, it is made when the kernel runs."""
    if structurally is not None and not in_formula.get():
        return Sameness(structurally)
    result = apply(name, Index(size), as_index(other))
    # Python may ask whether two shapes are the same, and whether a size is 1, which a symbol is never
    # taken to be. Anything else is a choice that only the run can make.
    if isinstance(other, _dims.Dim) or other == 1:
        vars(result)["_truth"] = structurally
    return result


_dims.Dim._compare_at_run_time = staticmethod(_compare_sizes)


def _choice(condition: Any, then: Any, otherwise: Any) -> tuple[Expr, ...]:
    return (as_expr(condition).astype("bool"), *_same_dtype([then, otherwise]))


def select(condition: Any, then: Any, otherwise: Any) -> Expr:
    """One of two values, both of which are evaluated. Unlike a branch, it vectorises."""
    children = _choice(condition, then, otherwise)
    return Apply(children, children[1].dtype, _intrinsics.get("select"))


def if_then_else(condition: Any, then: Any, otherwise: Any) -> Expr:
    """One of two values. Only the chosen one is evaluated, so it may guard an index."""
    children = _choice(condition, then, otherwise)
    return Branch(children, children[1].dtype)


def reduce(combiner: str, expr: Any, axis: Axis | Iterable[Axis]) -> Expr:
    axes = (axis,) if isinstance(axis, Expr) else tuple(axis)
    if not all(isinstance(each, Axis) and each.reduces for each in axes) or len(set(axes)) < len(axes):
        raise TypeCheckError("a reduction runs over distinct axes made by te.reduce_axis")
    value = as_expr(expr)
    return Reduce((value,), value.dtype, combiner, axes) if axes else value


def nodes_of(expr: Expr, kind: type) -> Iterator[Any]:
    return (node for node in post_order(expr) if isinstance(node, kind))


def cost_of(expr: Expr) -> int:
    return sum(
        node.intrinsic.cost_in(node.dtype) if isinstance(node, Apply) else isinstance(node, Load)
        for node in post_order(expr)
    )


_ON_EXPRESSIONS = {
    name: lambda a, b, operation=operation: apply(operation, as_index(a), as_index(b))
    for name, operation in {"floordiv": "floor_divide", "min": "minimum", "max": "maximum"}.items()
}


def index_at(index: Index, values: Mapping[Any, Any]) -> Expr:
    """`index` with symbols replaced: by sizes, or by expressions where they depend on data."""
    given = [values[leaf.dim] for leaf in _dims.leaves_of(index.size) if leaf.dim in values]
    if not given and type(index) is Index:
        return index
    if all(map(_dims.is_size, given)):
        return Index(_dims.substitute(index.size, values))
    return as_index(_dims.substitute(index.size, values, _ON_EXPRESSIONS))


def substitute(expr: Expr, values: Mapping[Any, Any]) -> Any:
    done: dict[Expr, Expr] = {}
    for node in post_order(expr):
        children = [done[child] for child in node.children]
        done[node] = index_at(node, values) if isinstance(node, Index) else node.with_children(children)
    return done[expr]


def ravel(indices: Sequence[Any], shape: Sequence[Size]) -> Any:
    """The offset of an element in a row-major array."""
    offset: Any = 0
    for index, size in zip(indices, shape):
        offset = offset * size + index
    return offset


def unravel(offset: Size, shape: Sequence[Size]) -> list[Size]:
    """The inverse of `ravel`. Written so that `ravel` cancels it term by term."""
    indices = []
    for size in reversed(shape[1:]):
        rest = _dims.floordiv(offset, size)
        indices.append(offset - rest * size)
        offset = rest
    return [offset, *reversed(indices)][: len(shape)]
