"""`register_fast_form`: a fitted record that FastMath may put in the place of an op."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite import te
from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Expr, Load
from tvmlite.errors import InputError, TVMError
from tvmlite.ir._op import COMPUTE, REQUIRED, Op
from tvmlite.ir._types import flatten
from tvmlite.mathlib._scalar_kernel import ScalarKernel, kernel_of_record
from tvmlite.ops._define import apply_compute
from tvmlite.ops._fast_computes import formula_of
from tvmlite.tir._fast_math import fast_form_key

_SAMPLES, _HIGHEST_RANK = 500, 5


def register_fast_form(op_name: str, record: Any, level: int = 10) -> None:
    """Let FastMath replace an elementwise op of one input by a fit of its function.

    `record` is what `tvmlite.approx.fit` returns, or the path of what `tvmlite coeffs fit` wrote. It serves
    the calls of its dtype that have the op's default attributes, if its proven bound is within the `rtol` and
    `atol` that FastMath is given. Inputs outside its interval take the op's own formula, unless the record
    clamps them. A record that differs from the op on samples of its interval is refused.
    """
    if not isinstance(op_name, str):
        raise InputError(f"give the op's name, such as 'my.softplus', not {op_name!r}")
    op, kernel = Op.get(op_name), kernel_of_record(record)
    if not op.has_attr(COMPUTE) or REQUIRED in (op.attr_defaults or {}).values():
        raise InputError(
            f"a fast form is for an op with a compute and a default for each attribute, not {op.name}"
        )
    if (formula := _formula(op, kernel.dtype)) is None:
        raise InputError(
            f"{op.name} is not a function of each {kernel.dtype} element of one tensor, "
            "so no fit is its fast form"
        )
    # In float64 the op's own rounding, which the fit does not share, is out of the way.
    wide = _formula(op, "float64")
    _check_on_samples(op, kernel, wide or formula, "float64" if wide else kernel.dtype)
    op.set_attr(fast_form_key(kernel.dtype), kernel, level)
    op.set_attr(fast_form_key(kernel.name), kernel)  # Calls name it, even once another has taken its place.


def _formula(op: Op, dtype: str) -> Callable[[Expr], Expr] | None:
    attrs = op._complete_attrs({})
    for rank in range(1, _HIGHEST_RANK + 1):  # A compute may be written for one rank alone.
        data = te.placeholder(tuple(range(2, 2 + rank)), dtype)
        with contextlib.suppress(TVMError, TypeError, ValueError, IndexError):
            result = op._result_type((data.type,), attrs)
            return formula_of([data], flatten(apply_compute(op, attrs, [data], result)))
    return None


def _samples(low: float, high: float, dtype: str) -> np.ndarray:
    """Evenly spaced, and evenly in magnitude."""
    largest, steps = max(-low, high), np.linspace(0, 1, _SAMPLES)
    sizes = np.geomspace(max(low, -high, largest * 1e-6), largest, _SAMPLES)
    x = np.concatenate([low * (1 - steps) + high * steps, sizes, -sizes]).astype(dtype)
    return x[(low <= x) & (x <= high)]


def _check_on_samples(op: Op, kernel: ScalarKernel, formula: Callable[[Expr], Expr], dtype: str) -> None:
    record = kernel.record
    x = _samples(record.interval[0], record.interval[1], kernel.dtype)
    with np.errstate(all="ignore"):
        own = evaluate(formula(Load((), dtype, "x")), {"x": x.astype(dtype)}, {})
        own, fitted = np.broadcast_to(own, x.shape).astype("float64"), kernel(x).astype("float64")
        # A formula may fail at a point where its function has a limit, as sin(x) / x does.
        is_known = np.isfinite(own) | (np.count_nonzero(~np.isfinite(own)) > x.size // 100)
        # The op has rounded constants, and may cancel.
        largest = np.abs(own[np.isfinite(own)]).max(initial=1)
        slack = 8 * unit_roundoff(kernel.dtype) * np.abs(fitted) + 64 * unit_roundoff(dtype) * largest
        excess = np.abs(fitted - own) - 2 * (record.atol + record.rtol * np.abs(fitted)) - slack
    excess = np.where(is_known, np.nan_to_num(excess, nan=np.inf), 0)
    if excess[worst := excess.argmax()] > 0:
        raise InputError(
            f"the record, a fit of {record.function!r}, is not the function of {op.name}: at {x[worst]:.7g} "
            f"it gives {fitted[worst]:.7g}, and the op {own[worst]:.7g}. Fit the op's own formula."
        )
