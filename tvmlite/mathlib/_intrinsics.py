"""The library's functions as intrinsics, and so as ops: what each means in a dtype, and the code for that.

float32 and float16 have the library's exact kernels. float64 has the C library, as every dtype does under
`config={"tvmlite.math": "libm"}`. The interpreter runs the same code as a build, so both give the same bits.
"""

import contextlib
import functools
from typing import Any, TypeGuard

import numpy as np

from tvmlite.arith import _functions, _intrinsics
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Apply, Expr, Load, apply, cost_of
from tvmlite.arith._intrinsics import LIBRARY_CALL_COST, Intrinsic, Listing
from tvmlite.ir._context import PassContext, config_choices, register_config
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, cached_by_name
from tvmlite.mathlib._over_libm import over_libm
from tvmlite.mathlib._prebuilt import libm
from tvmlite.mathlib._scalar_kernel import exact_kernel

MATH = "tvmlite.math"
MATH_CHOICES = config_choices[MATH] = ("default", "libm")
register_config(MATH, str, "default", 'With "libm", exp, log and their kin come from the C library.')


def uses_libm() -> bool:
    return PassContext.current().setting(MATH) == "libm"


def math_of(choice: str) -> contextlib.AbstractContextManager[Any]:
    """The current context, but for its math."""
    context = PassContext.current()
    is_same = context.setting(MATH) == choice
    return contextlib.nullcontext() if is_same else context._but(config={**context.config, MATH: choice})


def is_library_call(node: Expr) -> TypeGuard[Apply]:
    return isinstance(node, Apply) and node.intrinsic.name in DEFINITIONS


def exact_code(function: str, x: Expr) -> Expr:
    """A function of `x` by a kernel, or by the C library: in the result, an intrinsic stands for that."""
    if x.dtype == "bfloat16":
        return exact_code(function, x.astype("float32")).astype(x.dtype)
    if x.dtype != "float64" and not uses_libm():
        return apply(_intrinsics.of_kernel(exact_kernel(function, x.dtype)), x)
    return over_libm(function, x.astype(computed_in(x.dtype))).astype(x.dtype)


def _evaluate(function: str, x: np.ndarray) -> np.ndarray:
    code = exact_code(function, Load((), x.dtype.name, "x"))
    if is_library_call(code) and code.name == function:
        return libm(function, x)
    with np.errstate(all="ignore"):
        return evaluate(code, {"x": x}, {}) if x.size else x.copy()


@cached_by_name
def _cost(function: str, dtype: str, with_libm: bool) -> int:
    code = exact_code(function, Load((), dtype, "x"))
    return LIBRARY_CALL_COST if is_library_call(code) and code.name == function else cost_of(code) - 1


def add_intrinsic(definition: Definition) -> None:
    name = definition.name
    listing = Listing(definition.description, 1, (name,))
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
    add_intrinsic(_definition)
