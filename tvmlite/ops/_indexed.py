"""Ops that read or write the elements which a tensor of indices names."""

from tvmlite.ir._expr import Expr
from tvmlite.ir._op import OpPattern
from tvmlite.ops._define import define
from tvmlite.topi import _gathering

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
