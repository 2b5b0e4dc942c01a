"""Ops that read or write the elements which a tensor of indices names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS, computed_in
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Load
from tvmlite.ir._expr import Expr
from tvmlite.ir._op import OpPattern
from tvmlite.ops._define import define
from tvmlite.te import placeholder
from tvmlite.topi import _gathering, _scattering
from tvmlite.topi._axes import summable

gather_nd = define(
    "gather_nd", _gathering.gather_nd, pattern=OpPattern.INJECTIVE, num_inputs=2, support_level=3
)
one_hot = define("one_hot", _gathering.one_hot, pattern=OpPattern.INJECTIVE, num_inputs=3)
_gather = define(
    "gather", _gathering.gather_elements, pattern=OpPattern.INJECTIVE, num_inputs=2, support_level=3
)


def gather(data: Expr, axis: int, indices: Expr) -> Expr:
    """out[i, j] = data[i, indices[i, j]] for axis 1, and likewise for any axis and rank."""
    return _gather(data, indices, axis)


def _scattered(data: np.ndarray, at: Sequence[np.ndarray], updates: np.ndarray, reduction: str) -> np.ndarray:
    if not updates.size:
        return data
    if reduction == "mean":
        wide = summable(placeholder((), data.dtype.name)).dtype
        totals = _scattered(data.astype(wide), at, updates.astype(wide), "add")
        counts = _scattered(np.ones(data.shape, wide), at, np.ones(updates.shape, wide), "add")
        return totals / counts if wide in FLOATS else totals // counts
    at = tuple(map(_checked, at, data.shape))
    if (combiner := _scattering.COMBINERS[reduction]) is None:
        result = data.copy()
        result[at] = updates
    else:
        result = data.astype(computed_in(data.dtype.name))
        getattr(np, combiner).at(result, at, updates.astype(result.dtype))
    return result


def _checked(index: np.ndarray, size: int) -> np.ndarray:
    return evaluate(_gathering.checked(Load((), index.dtype.name, 0), size), {0: index}, {})


def _elements_scattered(
    data: np.ndarray, indices: np.ndarray, updates: np.ndarray, axis: int, reduction: str
) -> np.ndarray:
    at: list[Any] = list(np.indices(indices.shape, sparse=True))
    at[axis] = indices
    return _scattered(data, at, updates, reduction)


scatter_elements = define(
    "scatter_elements", _scattering.scatter_elements, num_inputs=3, reference=_elements_scattered
)
scatter_nd = define(
    "scatter_nd",
    _scattering.scatter_nd,
    num_inputs=3,
    reference=lambda data, indices, updates, mode: _scattered(data, list(indices), updates, mode),
    support_level=3,
)
