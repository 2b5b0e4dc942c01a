"""Elementwise operators. Those of several tensors broadcast as NumPy does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith import _intrinsics
from tvmlite.arith._dtypes import FLOATS, TABLE, as_dtype, computed_in, limits
from tvmlite.arith._expr import Cast, apply
from tvmlite.arith._functions import FUNCTIONS, Function
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._scalar_kernel import ScalarKernel, check_choice, choose_kernel
from tvmlite.te import Tensor
from tvmlite.te._tensor import elementwise
from tvmlite.topi._forms import also_called


def _operator(name: str, function: Function) -> Callable[..., Tensor]:
    def unary(data: Tensor) -> Tensor:
        return elementwise(function.formula, data, name=name)

    def binary(lhs: Any, rhs: Any) -> Tensor:
        return elementwise(function.formula, lhs, rhs, name=name)

    def ternary(x1: Any, x2: Any, x3: Any) -> Tensor:
        return elementwise(function.formula, x1, x2, x3, name=name)

    operators: list[Callable[..., Tensor]] = [also_called(unary, x="data"), binary, ternary]
    operator = operators[function.arity - 1]
    operator.__name__, operator.__doc__ = name, function.listing.description
    return operator


def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    """x where the condition is true (not zero), y elsewhere."""
    return elementwise(te.select, condition, x, y, name="where")


def clip(a: Tensor, a_min: float, a_max: float) -> Tensor:
    """Limit to [a_min, a_max]. NaN stays NaN."""
    low, high = limits(a.dtype)
    low, high = (bound if bound != bound else min(max(bound, low), high) for bound in (a_min, a_max))
    return elementwise(lambda x: te.min(high, te.max(low, x)), a, name="clip")


def cast(data: Tensor, dtype: str) -> Tensor:
    """Convert to another dtype. From float to integer it truncates and saturates, and NaN gives 0."""
    return elementwise(lambda x: x.astype(dtype), data, name="cast")


def cast_like(data: Tensor, dtype_like: Tensor) -> Tensor:
    """Convert to the dtype of another tensor."""
    return cast(data, dtype_like.dtype)


def reinterpret(data: Tensor, dtype: str) -> Tensor:
    """The same bits, as another dtype of the same width."""
    dtype = as_dtype(dtype)
    if TABLE[dtype].bits != TABLE[data.dtype].bits or dtype == "bool":
        raise TypeCheckError(
            f"the bits of {data.dtype} cannot be read as {dtype}; use cast to convert values"
        )
    return elementwise(lambda x: Cast((x,), dtype, bitwise=True), data, name="reinterpret")


def elemwise_sum(xs: Sequence[Tensor]) -> Tensor:
    """The sum of a tuple of tensors, from left to right."""
    if not xs:
        raise TypeCheckError("there is nothing to add; give at least one tensor")
    return functools.reduce(OPERATORS["add"], xs[1:], OPERATORS["identity"](xs[0]))


def kernel_for(function: str, dtype: str, rtol: float | None, table: str | None) -> ScalarKernel:
    if dtype not in FLOATS:
        raise TypeCheckError(f"fast {function} takes floats, not {dtype}; cast with astype")
    kernel = choose_kernel(function, computed_in(dtype), rtol, table)
    if kernel is None:
        raise InputError(f"no fast {function} in {dtype} is within rtol={rtol:g}; use the exact op")
    return kernel


def map_kernel(kernel: ScalarKernel, data: Tensor) -> Tensor:
    return elementwise(functools.partial(apply, _intrinsics.of_kernel(kernel)), data, name="approximation")


def _fast(function: str) -> Callable[..., Tensor]:
    def operator(data: Tensor, rtol: float | None = None, table: str | None = None) -> Tensor:
        if data.dtype in FLOATS and computed_in(data.dtype) not in DEFINITIONS[function].ulps:
            check_choice(rtol, table)
            return OPERATORS[function](data)  # This dtype has nothing faster.
        return map_kernel(kernel_for(function, data.dtype, rtol, table), data)

    operator.__name__ = f"fast_{function}"
    operator.__doc__ = (
        f"A vectorised {function} with a proven error bound, or within `rtol` if that is given."
    )
    return also_called(operator, x="data")


def operators_of(name: str) -> dict[str, Callable[..., Tensor]]:
    """That of an elementwise function, and its fast form if it is in the math library."""
    fast = {f"fast_{name}": _fast(name)} if name in DEFINITIONS else {}
    return {name: _operator(name, FUNCTIONS[name]), **fast}


OPERATORS = {name: operator for function in FUNCTIONS for name, operator in operators_of(function).items()}
