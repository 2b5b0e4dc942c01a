"""Elementwise ops and reductions: each a topi compute, a fusion pattern and perhaps a NumPy reference.

Ops without a reference are a line of scalar intrinsics, which the interpreter evaluates on NumPy directly.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import computed_in, is_float
from tvmlite.arith._functions import FUNCTIONS
from tvmlite.arith._truth import is_users_call
from tvmlite.ir._op import OpPattern
from tvmlite.ops._define import Builder, define
from tvmlite.topi import _elementwise as _formulas
from tvmlite.topi import _fast_expression
from tvmlite.topi import _reduction as _reductions
from tvmlite.topi._forms import warn_of_clash
from tvmlite.topi._reduction import reduced_axes


def _elementwise(
    name: str, compute: Any, support_level: int = 3, num_inputs: int = 1, reference: Any = None
) -> Builder:
    return define(
        name,
        compute,
        pattern=OpPattern.ELEMWISE if num_inputs == 1 else OpPattern.BROADCAST,
        num_inputs=num_inputs,
        reference=reference,
        support_level=support_level,
    )


def op_of_operator(name: str, compute: Callable[..., Any]) -> Builder:
    if name not in FUNCTIONS:  # The fast form of one.
        return _elementwise(name, compute, support_level=1)
    function = FUNCTIONS[name]
    intrinsic = function.intrinsic

    def reference(*operands: np.ndarray) -> np.ndarray:
        assert intrinsic is not None
        if intrinsic.takes_float16:
            return intrinsic.evaluate(*operands)
        return intrinsic.evaluate(*(x.astype(computed_in(x.dtype.name), copy=False) for x in operands))

    return _elementwise(
        name, compute, function.listing.support_level, function.arity, intrinsic and reference
    )


ELEMENTWISE = {name: op_of_operator(name, compute) for name, compute in _formulas.OPERATORS.items()}
clip, cast, reinterpret, elemwise_sum = (
    _elementwise(name, getattr(_formulas, name)) for name in ("clip", "cast", "reinterpret", "elemwise_sum")
)
fast_expression = _elementwise("fast_expression", _fast_expression.fast_expression)
copy = _elementwise("copy", _formulas.OPERATORS["identity"])
cast_like = define(
    "cast_like", _formulas.cast_like, pattern=OpPattern.ELEMWISE, num_inputs=2, support_level=3
)
where = _elementwise("where", _formulas.where, 4, 3, lambda condition, x, y: np.where(condition, x, y))


def _reduction(name: str, reduce: Callable[..., Any] | None = None) -> Builder:
    def reference(data: np.ndarray, axis: Any, keepdims: bool, exclude: bool) -> np.ndarray:
        assert reduce is not None
        return reduce(data, axis=tuple(reduced_axes(data.ndim, axis, exclude)), keepdims=keepdims)

    compute = getattr(_reductions, name)
    build = define(
        name, compute, pattern=OpPattern.COMM_REDUCE, reference=reduce and reference, support_level=4
    )

    @functools.wraps(build)
    def build_and_warn(*args: Any, **kwargs: Any) -> Any:
        call = build(*args, **kwargs)
        if call.attrs.axis == () and not call.attrs.exclude and is_users_call():
            warn_of_clash(f"{name} over an empty list of axes reduces none here, but all of them in TVM.")
        return call

    return build_and_warn


def _sum(data: np.ndarray, **where: Any) -> np.ndarray:
    return data.sum(dtype=np.float64 if is_float(data) else data.dtype, **where)


sum = _reduction("sum", _sum)
all, any = _reduction("all", np.all), _reduction("any", np.any)
prod, max, min, mean, variance = map(_reduction, ("prod", "max", "min", "mean", "variance"))
std, argmax, argmin = map(_reduction, ("std", "argmax", "argmin"))
