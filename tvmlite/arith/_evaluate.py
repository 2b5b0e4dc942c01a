"""What a scalar expression means: its value on NumPy arrays, to the bit that compiled code gives."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims, _intrinsics
from tvmlite.arith._expr import Apply, Branch, Cast, Const, Expr, Index, Load
from tvmlite.arith._walk import post_order


def _on_arrays(function: str, ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    """Sizes stay Python's integers, since the steps towards one may not fit in 64 bits."""
    exact = _dims.FUNCTIONS[function]
    return lambda a, b: exact(a, b) if isinstance(a, int) and isinstance(b, int) else ufunc(a, b)


_ON_ARRAYS = {
    function: _on_arrays(function, ufunc)
    for function, ufunc in {"floordiv": np.floor_divide, "min": np.minimum, "max": np.maximum}.items()
}


def size_at(size: _dims.Size, indices: Mapping[Any, Any]) -> Any:
    """`size`, given integers or arrays of them for all of its symbols."""
    if not isinstance(size, _dims.Dim):
        return size
    values: dict[_dims.Atom, Any] = {}

    def polynomial(size: _dims.Size) -> Any:
        total: Any = None
        for atoms, term in _dims.terms_of(size).items():
            for atom in atoms:
                term = values[atom] if type(term) is int and term == 1 else term * values[atom]
            total = term if total is None else total + term
        return 0 if total is None else total

    for atom in _atoms_in_order(size):
        function = _ON_ARRAYS.get(atom.function)
        values[atom] = function(*map(polynomial, atom.operands)) if function else indices[atom.dim]
    return polynomial(size)


@functools.lru_cache(maxsize=1024)
def _atoms_in_order(size: _dims.Dim) -> list[_dims.Atom]:
    return _dims.atoms_below(_dims.atoms_in([size]), lambda _: True)


def evaluate(expr: Expr, arrays: Mapping[Any, np.ndarray], indices: Mapping[Any, Any]) -> np.ndarray:
    """`expr`, given an array for the source of each load, and integers or arrays of them for the symbols.

    Both sides of a branch are evaluated, so an index may be out of range: it then reads the nearest element.
    """
    values: dict[Expr, np.ndarray] = {}
    for node in post_order(expr):
        operands = [values[child] for child in node.children]
        if isinstance(node, Load):
            array = arrays[node.source]
            inside = tuple(np.minimum(np.maximum(i, 0), size - 1) for i, size in zip(operands, array.shape))
            values[node] = np.asarray(array[inside] if array.size else 0, node.dtype)
        else:
            values[node] = value_of(node, operands, indices)
    return values[expr]


def value_of(node: Expr, operands: Sequence[np.ndarray], indices: Mapping[Any, Any]) -> np.ndarray:
    """One node that reads no memory, from the values of its children."""
    match node:
        case Const():
            value = node.value
        case Index():
            value = size_at(node.size, indices)
        case Cast(bitwise=True):
            value = operands[0].view(node.dtype)
        case Cast():
            value = _intrinsics.convert(operands[0], node.dtype)
        case Branch():
            value = np.where(*operands)
        case Apply():
            value = node.intrinsic.evaluate(*operands)
    return np.asarray(value, node.dtype)
