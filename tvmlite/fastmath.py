"""The fast kernels on NumPy arrays: the same bits that FastMath compiles into a graph.

Each takes float16, float32 or float64 in any layout, and returns an array of the same shape and type, or
fills and returns `out`, which may overlap `x`. float16 is computed in float32. No C compiler is needed.
In float64, a function that has no fast kernel is the exact op.

>>> tanh(np.float32([-0.0, 0.5, 20]))
array([-0.        ,  0.46211717,  1.        ], dtype=float32)
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tvmlite.arith import _intrinsics
from tvmlite.arith._dtypes import NUMPY_FLOATS, in_words
from tvmlite.errors import InputError
from tvmlite.ir._arrays import as_array, refuse_masked
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, cached_by_name
from tvmlite.mathlib._prebuilt import COMPUTED_IN, converted, run
from tvmlite.mathlib._scalar_kernel import default_kernel

__all__ = sorted([*DEFINITIONS, "softmax"])


def _on_arrays(definition: Definition) -> Callable[..., np.ndarray]:
    name = definition.name

    def function(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
        x = _checked(name, x, out)
        if (kernel := _kernel(name, x.dtype.char)) and kernel.is_default:
            return run(kernel.loops, x, out)
        y = kernel(x) if kernel else np.asarray(_intrinsics.get(name).evaluate(np.asarray(x, np.float64)))
        return converted(y, np.empty(x.shape, x.dtype.char) if out is None else out)

    bounds = ", ".join(f"{ulps} ULP in {dtype}" for dtype, ulps in definition.ulps.items())
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{definition.description} Within {bounds}."
    return function


@cached_by_name
def _kernel(function: str, type_code: str) -> Any:
    return default_kernel(function, COMPUTED_IN[type_code].name)


globals().update({name: _on_arrays(definition) for name, definition in DEFINITIONS.items()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., np.ndarray]: ...


def softmax(x: ArrayLike, out: np.ndarray | None = None, axis: int = -1) -> np.ndarray:
    """e^x over its sum along `axis`. A row that holds NaN or +inf, or only -inf, is all NaN."""
    x = _checked("softmax", x, out)
    rank = max(x.ndim, 1)  # A lone number is a row of one.
    if not (hasattr(axis, "__index__") and -rank <= operator.index(axis) < rank):
        raise InputError(f"softmax: axis must be an integer from {-rank} to {rank - 1}, not {axis!r}")
    loops = _kernel("softmax", x.dtype.char).loops
    if axis in (-1, rank - 1):
        return run(loops, x, out, x.shape[-1] if x.ndim else 1)
    out = np.empty(x.shape, x.dtype.char) if out is None else out
    run(loops, x.swapaxes(axis, -1), out.swapaxes(axis, -1), x.shape[axis])
    return out


def _checked(function: str, x: ArrayLike, out: np.ndarray | None) -> np.ndarray:
    x = as_array(x, f"the input of {function}")
    if x.dtype.char not in COMPUTED_IN:
        raise InputError(f"{function} takes {in_words(NUMPY_FLOATS)}, not {x.dtype}; convert it with astype")
    if out is None:
        return x
    if not isinstance(out, np.ndarray):
        raise InputError(f"{function}: out must be a NumPy array, not {type(out).__name__}")
    if out.shape != x.shape or out.dtype.char != x.dtype.char:
        raise InputError(
            f"{function}: out must be {x.dtype.name} of shape {x.shape}, like x, "
            f"not {out.dtype.name} of shape {out.shape}"
        )
    if not out.flags.writeable:
        raise InputError(f"{function}: out is read-only")
    if type(out) is not np.ndarray:
        refuse_masked(out, f"{function}: out")
    return x
