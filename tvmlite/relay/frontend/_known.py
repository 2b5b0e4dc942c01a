"""Evaluating a model's arithmetic on shapes while it is imported.

Exporters compute a Reshape's target with Shape, Gather and Concat. Converters turn these into ordinary Relay
ops, and `KnownValues` evaluates each one whose arguments it knows, on arrays that may hold symbolic sizes.

>>> x = op.from_sizes([_dims.symbol("batch"), 12, 32])
>>> known = KnownValues()
>>> known.array(known.fold(op.prod(op.strided_slice(x, [0], [2]), keepdims=True))).tolist()
[12*batch]
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.errors import IndexOutOfRange
from tvmlite.ir import _dims
from tvmlite.ir._dims import Dim, Size, is_nonnegative
from tvmlite.ir._expr import Call, Constant, Expr, Tuple, TupleGetItem
from tvmlite.ir._op import IS_VIEW
from tvmlite.ir._traversal import post_order
from tvmlite.ir._types import flatten, nest_like, tensor_types
from tvmlite.relay import op
from tvmlite.relay._interpreter import evaluate_op
from tvmlite.topi._reduction import reduced_axes

_MOST_ELEMENTS = 1024  # Anything larger is no shape, and is left to FoldConstant.
_LONGEST_SIZE = 1000  # In characters: squaring a polynomial again and again must not take for ever.


class _Undecided(Exception):
    """The answer depends on the sizes, so the op stays in the program."""


def _less(a: Size, b: Size) -> bool:
    if is_nonnegative(b - a - 1) or is_nonnegative(a - b):
        return not is_nonnegative(a - b)
    raise _Undecided


def _equal(a: Size, b: Size) -> bool:
    if a == b or is_nonnegative(a - b - 1) or is_nonnegative(b - a - 1):
        return a == b
    raise _Undecided


def _divide(a: Size, b: Size) -> Size:
    """Rounding towards zero."""
    if _less(b, 0):
        return _divide(-a, -b)
    return _dims.floordiv(_dims.larger(a, 0), b) - _dims.floordiv(_dims.larger(-a, 0), b)


def _floor_mod(a: Size, b: Size) -> Size:
    if _less(0, b):
        return a % b
    raise _Undecided


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "divide": _divide,
    "floor_mod": _floor_mod,
    "abs": lambda a: a if is_nonnegative(a) else _dims.larger(a, -a),
    "minimum": _dims.smaller,
    "maximum": _dims.larger,
    "cast": lambda a: a,
    "where": lambda condition, a, b: a if condition else b,
    "equal": _equal,
    "less": _less,
    "greater": lambda a, b: _less(b, a),
    "less_equal": lambda a, b: not _less(b, a),
    "greater_equal": lambda a, b: not _less(a, b),
}
_REDUCTIONS = {"prod": ("multiply", 1), "sum": ("add", 0)}
_MOVES = ("take", "concatenate", "strided_slice", "split", "transpose", "broadcast_to", "nn.pad")


def _on_elements(name: str, count: int) -> np.ufunc:
    def apply(*sizes: Size) -> Any:
        result = _ARITHMETIC[name](*sizes)
        if isinstance(result, Dim) and len(_dims.key_of(result)) > _LONGEST_SIZE:
            raise _Undecided
        return result

    return np.frompyfunc(apply, count, 1)


def _moved(call: Call, data: Any, *others: np.ndarray) -> Any:
    """Run an op that only moves elements on their numbers, then look the elements up again."""
    if any(other.dtype == object for other in others) or call.attrs.get("pad_value"):
        raise _Undecided
    elements, numbered = [0], []  # Padding gives the number 0.
    for array in flatten(data):
        numbered.append(np.arange(array.size).reshape(array.shape) + len(elements))
        elements += array.ravel().tolist()
    dtype = next(tensor_types(call.checked_type)).dtype
    numbers = nest_like(call.args[0].checked_type, (np.asarray(array, dtype) for array in numbered))
    table = np.array(elements, object)
    results = flatten(evaluate_op(call, [numbers, *others], {}))
    return nest_like(call.checked_type, (np.asarray(table[result], object) for result in results))


def _on_sizes(call: Call, arguments: list[Any]) -> Any:
    name, dtype = call.op.name, next(tensor_types(call.checked_type)).dtype
    if dtype not in ("int32", "int64", "bool") or (name, dtype) == ("cast", "bool"):
        raise _Undecided
    if name in _ARITHMETIC:
        operands = [array.astype(object) for array in arguments]
        return np.asarray(_on_elements(name, len(operands))(*operands), object)
    if name in _REDUCTIONS:
        (combiner, total), (data,) = _REDUCTIONS[name], arguments
        if len(reduced_axes(data.ndim, call.attrs.axis, call.attrs.exclude)) == data.ndim:
            for size in data.flat:
                total = _on_elements(combiner, 2)(np.array(total, object), np.array(size, object))
            return np.full(call.checked_type.shape, total, object)
    if name in _MOVES or call.op.get_attr(IS_VIEW):
        return _moved(call, *arguments)
    raise _Undecided


class KnownValues:
    def __init__(self) -> None:
        self._folded: dict[Expr, Expr] = {}
        self._symbolic: dict[Expr, np.ndarray] = {}

    def array(self, expr: Expr) -> Any:
        """The value of a folded expression, of dtype object if it holds a symbolic size; or None."""
        if isinstance(expr, Tuple):
            fields = tuple(map(self.array, expr.fields))
            return None if any(field is None for field in fields) else fields
        return expr.value if isinstance(expr, Constant) else self._symbolic.get(expr)

    def fold(self, expr: Expr) -> Expr:
        """`expr`, typed, with what is known spelled as a constant or as `from_sizes`."""
        _ = expr.checked_type
        for node in post_order(expr, lambda node: () if node in self._folded else node.children):
            if node not in self._folded:
                new = node.with_children([self._folded[child] for child in node.children])
                if isinstance(new, TupleGetItem) and isinstance(new.tuple_value, Tuple):
                    new = new.tuple_value[new.index]
                elif isinstance(new, Call):
                    new = self._evaluated(new)
                self._folded[node] = self._folded[new] = new
        return self._folded[expr]

    def _evaluated(self, call: Call) -> Expr:
        arguments = [self.array(argument) for argument in call.args]
        if any(argument is None for argument in arguments):
            return call
        types = list(tensor_types(call.checked_type))
        count = sum(_dims.product(type_.shape) for type_ in types)
        symbolic = any(isinstance(value, Dim) for value in flatten([count, *call.attrs.values()]))
        try:
            if call.op_name == "from_sizes":
                values = np.array(call.attrs.sizes, object)
            elif symbolic or not is_nonnegative(_MOST_ELEMENTS - count):
                return call
            elif any(array.dtype == object for array in flatten(arguments)):
                values = _on_sizes(call, arguments)
            else:
                values = evaluate_op(call, arguments, {})
            literals = [self._literal(array, type_.dtype) for array, type_ in zip(flatten(values), types)]
        except (_Undecided, OverflowError, IndexOutOfRange):
            return call
        return Tuple(literals) if isinstance(values, tuple) else literals[0]

    def _literal(self, array: np.ndarray, dtype: str) -> Expr:
        literal: Expr
        if array.dtype != object or not any(isinstance(size, Dim) for size in array.flat):
            literal = Constant(array.astype(dtype))
        else:
            literal = op.from_sizes(array.ravel().tolist(), dtype)
            literal = literal if array.ndim == 1 else op.reshape(literal, array.shape)
            self._symbolic[literal] = array
        self._folded[literal] = literal
        return literal
