"""The library's functions as intrinsics, and so as ops: what each means in a dtype, and the code for that.

float32 and float16 have the library's exact kernels. float64 has the C library, as every dtype does under
`config={"tvmlite.math": "libm"}`. The interpreter runs the same code as a build, so both give the same bits.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeGuard

import numpy as np

from tvmlite.arith import _functions, _intrinsics
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Apply, Expr, Load, apply, cost_of, select
from tvmlite.arith._intrinsics import LIBRARY_CALL_COST, Intrinsic, Listing
from tvmlite.ir._context import PassContext, config_choices, register_config
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._prebuilt import libm
from tvmlite.mathlib._scalar_kernel import exact_kernel

MATH = "tvmlite.math"
MATH_CHOICES = config_choices[MATH] = ("default", "libm")
register_config(MATH, str, "default", 'With "libm", exp, log and their kin come from the C library.')

# sqrt(1/2), and what float64 leaves out of it.
_ROOT_HALF = 0.5**0.5
_REST_OF_ROOT_HALF = float(Fraction(math.isqrt(2**255), 2**128) - Fraction(_ROOT_HALF))


def uses_libm() -> bool:
    return PassContext.current().setting(MATH) == "libm"


def math_of(choice: str) -> contextlib.AbstractContextManager[Any]:
    """The current context, but for its math."""
    context = PassContext.current()
    is_same = context.setting(MATH) == choice
    return contextlib.nullcontext() if is_same else context._but(config={**context.config, MATH: choice})


def _sigmoid(x: Expr) -> Expr:
    # exp(-|x|) cannot overflow, so the small results of large negative inputs survive.
    small = apply("exp", -abs(x))
    return select(x < 0, small, 1) / (1 + small)


def _softplus(x: Expr) -> Expr:
    return apply("maximum", x, 0) + apply("log1p", apply("exp", -abs(x)))


def _silu(x: Expr) -> Expr:
    # exp(x) is subnormal before x * exp(x) is, so the tail takes it in two halves.
    is_far, finite = x < -64, apply("at_least", x, np.finfo(x.dtype).min)
    small = apply("exp", select(is_far, x * 0.5, -abs(x)))
    return select(is_far, finite * small * small, x * select(x < 0, small, 1) / (1 + small))


def _gelu(x: Expr) -> Expr:
    x = apply("at_least", x, -40)  # The result is -0 from there on.
    # In the tail erfc(z + dz) is erfc(z) * (1 - 2 z dz), and rounding z would cost up to 1,400 ULP.
    tail = -apply("at_most", x, 0)
    z = tail * _ROOT_HALF
    rest = _ROOT_HALF - float(np.dtype(x.dtype).type(_ROOT_HALF)) + _REST_OF_ROOT_HALF
    dz = apply("fma", tail, _ROOT_HALF, -z) + tail * rest
    return x * 0.5 * (1 - 2 * z * dz) * apply("erfc", x * -_ROOT_HALF)


# The functions that the C library lacks, in terms of those that it has.
_OVER_LIBM: dict[str, Callable[[Expr], Expr]] = {
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "silu": _silu,
    "gelu": _gelu,
}


def is_library_call(node: Expr) -> TypeGuard[Apply]:
    return isinstance(node, Apply) and node.intrinsic.name in DEFINITIONS


def exact_code(function: str, x: Expr) -> Expr:
    """A function of `x` by a kernel, or by the C library: in the result, an intrinsic stands for that."""
    if x.dtype != "float64" and not uses_libm():
        return apply(_intrinsics.of_kernel(exact_kernel(function, x.dtype)), x)
    formula = _OVER_LIBM.get(function) or functools.partial(apply, function)
    return formula(x.astype(computed_in(x.dtype))).astype(x.dtype)


def _evaluate(function: str, x: np.ndarray) -> np.ndarray:
    code = exact_code(function, Load((), x.dtype.name, "x"))
    if is_library_call(code):
        return libm(function, x)
    with np.errstate(all="ignore"):
        return evaluate(code, {"x": x}, {}) if x.size else x.copy()


@functools.cache
def _cost(function: str, dtype: str, with_libm: bool) -> int:
    code = exact_code(function, Load((), dtype, "x"))
    return LIBRARY_CALL_COST if is_library_call(code) else cost_of(code) - 1


def _add(name: str, description: str) -> None:
    listing = Listing(description, 1, (name,))
    _intrinsics.TABLE[name] = intrinsic = Intrinsic(
        name,
        functools.partial(_evaluate, name),
        {"f": f"math.{name}{{f}}(opaque{{f}}({{0}}))"},
        cost_in=lambda dtype: _cost(name, dtype, uses_libm()),
        listing=listing,
        takes_float16=True,
    )
    _functions.add_intrinsic(intrinsic, listing)


for _definition in DEFINITIONS.values():
    _add(_definition.name, _definition.description)
