"""Evaluating a model's arithmetic on shapes while it is imported.

Exporters compute a Reshape's target with Shape, Gather and Concat. Converters turn these into ordinary Relay
ops, and `KnownValues` evaluates each one whose arguments it knows, on arrays that may hold symbolic sizes.

>>> x = op.from_sizes([_dims.symbol("batch"), 12, 32])
>>> known = KnownValues()
>>> known.elements(known.fold(op.prod(op.strided_slice(x, [0], [2]), keepdims=True)))
[12*batch]
"""

import math
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._walk import post_order
from tvmlite.driver._interpreter import evaluate_op
from tvmlite.errors import IndexOutOfRange
from tvmlite.frontend._exact_floats import Undecided
from tvmlite.frontend._formulas import evaluate_on_sizes
from tvmlite.frontend._scalars import is_number
from tvmlite.ir._expr import Call, Constant, Expr, Tuple, TupleGetItem
from tvmlite.ir._types import MAX_RANK, flatten, tensor_types
from tvmlite.mathlib._definitions import DEFINITIONS

_MOST_ELEMENTS = 1024  # Anything larger is no shape, and is left to FoldConstant.
# Their last bits depend on the build's "tvmlite.math", so FoldConstant folds them.
_CHOSEN_BY_THE_BUILD = {*DEFINITIONS, "nn.softmax", "nn.log_softmax"}
_MOST_SIZES = 2 * MAX_RANK  # Pads are the longest list of sizes that an operator takes.


class KnownValues:
    def __init__(self) -> None:
        self._folded: dict[Expr, Expr] = {}
        self._from_sizes: set[Expr] = set()  # Small tensors that depend on no data.
        self._values: dict[Expr, Any] = {}
        self._results: dict[Any, Any] = {}  # Each layer repeats the arithmetic of the last.

    def elements(self, expr: Expr) -> list[Any] | None:
        """The elements of a folded tensor, as numbers and symbolic sizes; None if they are not known."""
        if (array := self._value(expr)) is None:
            return None
        if array.dtype != object:
            return array.ravel().tolist()
        if expr.checked_type.dtype in FLOATS:
            return None
        return [value.item() if is_number(value) else value for value in array.flat]

    def fold(self, expr: Expr) -> Expr:
        """`expr`, typed, with what is known spelled as a constant or as `from_sizes`."""
        _ = expr.checked_type
        for node in post_order(expr, lambda node: () if node in self._folded else node.children):
            if node not in self._folded:
                new = node.with_children([self._folded[child] for child in node.children])
                if isinstance(new, TupleGetItem) and isinstance(new.tuple_value, Tuple):
                    new = new.tuple_value[new.index]
                elif self._is_known(new):
                    self._from_sizes.add(new)
                    new = self._spelled_out(new) if isinstance(new, Call) else new
                self._folded[node] = self._folded[new] = new
        return self._folded[expr]

    def _is_known(self, node: Expr) -> bool:
        if not isinstance(node, Call):
            is_made = isinstance(node, Constant | Tuple | TupleGetItem)
            return is_made and self._from_sizes.issuperset(node.children)
        if not self._from_sizes.issuperset(node.args):
            return False
        shapes = [type_.shape for type_ in tensor_types(node.checked_type)]
        if any(isinstance(size, Dim) for size in flatten(shapes)) or node._assumptions():
            return False
        return _dims.is_nonnegative(_MOST_ELEMENTS - sum(map(_dims.product, shapes)))

    def _spelled_out(self, call: Call) -> Expr:
        """Floats, truths and long lists are mostly data. They are worked out only when a shape needs them."""
        types = list(tensor_types(call.checked_type))
        is_shape = all(
            type_.dtype in ("int32", "int64") and math.prod(type_.concrete_shape) <= _MOST_SIZES
            for type_ in types
        )
        if not (is_shape or _is_constant(call)) or (values := self._value(call)) is None:
            return call
        literals = [self._literal(array, type_.dtype) for array, type_ in zip(flatten(values), types)]
        if any(literal is None for literal in literals):
            return call
        return Tuple(literals) if isinstance(values, tuple) else literals[0]

    def _literal(self, array: np.ndarray, dtype: str) -> Any:
        literal: Expr
        if array.dtype != object:
            literal = Constant(array)
        else:
            sizes = [value.item() if is_number(value) else value for value in array.flat]
            if any(atom.is_wide for atom in _dims.atoms_in(sizes)):
                return None  # The ops are shorter, and they wrap around as ONNX says.
            literal = op.from_sizes(sizes, dtype)
            literal = literal if array.ndim == 1 else op.reshape(literal, array.shape)
        self._folded[literal], self._values[literal] = literal, array
        self._from_sizes.add(literal)
        return literal

    def _value(self, expr: Expr) -> Any:
        """An array, of dtype object if it depends on sizes; a tuple of arrays; or None."""
        if expr not in self._from_sizes and not isinstance(expr, Constant):
            return None
        for node in post_order(expr, lambda node: () if node in self._values else node.children):
            if node not in self._values:
                self._values[node] = self._result(node, [self._values[child] for child in node.children])
        return self._values[expr]

    def _result(self, node: Expr, arguments: list[Any]) -> Any:
        arrays = flatten(arguments)
        if not (isinstance(node, Call) and arrays and all(map(_holds_sizes, arrays))):
            return _evaluated(node, arguments)
        elements = [tuple(x.item() if is_number(x) else x for x in array.flat) for array in arrays]
        key = node.op, node.attrs, *(arg.checked_type for arg in node.args), *elements
        if key not in self._results:
            self._results[key] = _evaluated(node, arguments)
        return self._results[key]


def _holds_sizes(array: np.ndarray | None) -> bool:
    """Whether its elements are integers or sizes, for which being equal is being the same."""
    if array is None or array.size > _MOST_SIZES:
        return False
    return array.dtype.kind == "i" or all(isinstance(x, Dim | np.integer) for x in array.flat)


def _has_sizes(call: Call) -> bool:
    return any(isinstance(value, Dim) for value in flatten(list(call.attrs.values())))


def _is_constant(call: Call) -> bool:
    if call.op_name in _CHOSEN_BY_THE_BUILD:
        return False
    leaves = [leaf for arg in call.args for leaf in (arg.fields if isinstance(arg, Tuple) else [arg])]
    return all(isinstance(leaf, Constant) for leaf in leaves) and not _has_sizes(call)


def _evaluated(node: Expr, arguments: list[Any]) -> Any:
    if any(argument is None for argument in arguments):
        return None
    if isinstance(node, Constant):
        return node.value
    if not isinstance(node, Call):
        return arguments[0][node.index] if isinstance(node, TupleGetItem) else tuple(arguments)
    try:
        if not (_has_sizes(node) or any(array.dtype == object for array in flatten(arguments))):
            return evaluate_op(node, arguments, {})
        values = evaluate_on_sizes(node, arguments)
    except (Undecided, OverflowError, IndexOutOfRange, RecursionError):
        return None
    arrays = [
        array.astype(type_.dtype) if all(map(is_number, array.flat)) else array
        for array, type_ in zip(flatten(values), tensor_types(node.checked_type))
    ]
    return tuple(arrays) if isinstance(values, tuple) else arrays[0]
