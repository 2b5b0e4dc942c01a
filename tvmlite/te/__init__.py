"""Tensor expressions: define a tensor by a formula for each element, then choose its loops.

>>> n = var("n")
>>> A = placeholder((n,), name="A")
>>> B = compute((n,), lambda i: exp(A[i]) + 1.0, name="B")
>>> lower(create_schedule(B.op), [A, B]).body[0]
for i in range(n):
    B[i] = T.exp(A[i]) + T.float32(1.0)
"""

from collections.abc import Callable
from typing import Any

from tvmlite.arith._expr import Expr, reduce, select
from tvmlite.te._comm_reducer import comm_reducer
from tvmlite.te._prim_func import create_prim_func
from tvmlite.te._schedule import Schedule, Stage, create_schedule, lower
from tvmlite.te._tensor import Tensor, compute, placeholder, reduce_axis, var
from tvmlite.tir import _op
from tvmlite.tir._op import *  # noqa: F403

__all__ = [
    "Schedule", "Stage", "Tensor", "comm_reducer", "compute", "create_prim_func", "create_schedule", "lower",
    "placeholder", "prod", "reduce_axis", "select", "size_var", "var",
]  # fmt: skip
__all__ += _op.__all__

size_var = var


def prod(expr: Any, axis: Any) -> Expr:
    """The product of `expr` over an axis from `reduce_axis`, or over a list of them."""
    return reduce("multiply", expr, axis)


# For type checkers: the elementwise functions come from their table.
__getattr__: Callable[[str], Callable[..., Expr]]
