"""The op that FastMath puts in the place of a whole expression: a fit, and the formula for other lanes."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from tvmlite.arith._expr import Expr, apply, if_then_else
from tvmlite.errors import ParseError, TypeCheckError
from tvmlite.mathlib._whole._fit import FORMS, WholeFit
from tvmlite.mathlib._whole._text import expression_of
from tvmlite.te._tensor import Tensor, elementwise
from tvmlite.tir import _fast_math

#: With this much room, the few ULP of a default fast kernel do not matter.
_ROOM_FOR_FAST_KERNELS = 1e-5


def fast_expression(
    data: Tensor,
    formula: str,
    interval: Sequence[float],
    form: str,
    knees: Sequence[float],
    slopes: Sequence[float],
    numerator: Sequence[float],
    denominator: Sequence[float],
    rtol: float,
    atol: float,
) -> Tensor:
    """A formula in x, by a fit inside `interval` and as written outside. FastMath makes it, given `atol`."""
    if data.dtype != "float32":
        raise TypeCheckError(f"it was fitted for float32, not {data.dtype}; cast with astype")
    if form not in tuple(FORMS):
        raise TypeCheckError(f"form must be one of {', '.join(FORMS)}, not {form!r}")
    fit = WholeFit(
        formula,
        _numbers("interval", interval, 2),
        form,
        _numbers("knees", knees, 2),
        _numbers("slopes", slopes, 2),
        _numbers("numerator", numerator),
        _numbers("denominator", denominator),
        *_numbers("rtol and atol", (rtol, atol)),
    )
    return elementwise(lambda x: _guarded(fit, x), data, name="expression")


def _numbers(name: str, values: Any, count: int | None = None) -> Any:
    are_numbers = isinstance(values, tuple | list) and all(isinstance(x, numbers.Real) for x in values)
    if not (are_numbers and values and count in (None, len(values)) and not any(map(math.isnan, values))):
        raise TypeCheckError(f"{name} must be {count or 'one or more'} numbers, not {values!r}")
    return tuple(map(float, values))


def _guarded(fit: WholeFit, x: Expr) -> Expr:
    try:
        written = expression_of(fit.formula, x)
    except ParseError as error:
        raise TypeCheckError(str(error)) from None
    if written.dtype != x.dtype:
        raise TypeCheckError(f"the formula must give a number, and {fit.formula!r} gives a condition")
    if fit.rtol == 0 or fit.rtol >= _ROOM_FOR_FAST_KERNELS:
        written = _fast_math.fast_expression(
            written, dict.fromkeys(_fast_math.calls_in([written]), "default")
        )
    low, high = fit.interval
    return if_then_else(apply("likely", (x >= low) & (x <= high)), fit.parts(x).result, written)
