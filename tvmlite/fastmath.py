"""The fast kernels on NumPy arrays: the same bits that FastMath compiles into a graph.

Each takes float16, float32 or float64 in any layout, and returns an array of the same shape and type, or
fills and returns `out`, which may overlap `x`. float16 is computed in float32. No C compiler is needed.

>>> tanh(np.float32([-0.0, 0.5, 20]))
array([-0.        ,  0.46211717,  1.        ], dtype=float32)
"""

import operator

import numpy as np
from numpy.typing import ArrayLike

from tvmlite.arith._dtypes import FLOATS, TABLE, computed_in, in_words
from tvmlite.errors import InputError
from tvmlite.ir._arrays import as_array, refuse_masked
from tvmlite.runtime._native import prebuilt
from tvmlite.runtime._threads import num_threads

__all__ = ["erf", "exp", "gelu", "sigmoid", "softmax", "tanh"]

_FLOAT32 = np.dtype("float32")
_FLOATS = [name for name in FLOATS if TABLE[name].module == "numpy"]
_COMPUTED_IN = {np.dtype(name).char: np.dtype(computed_in(name)) for name in _FLOATS}


def exp(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
    """e^x, within 1 ULP (float64: 2), overflow and subnormal results included."""
    return _apply("exp", _checked("exp", x, out), out)


def tanh(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
    """The hyperbolic tangent, within 6 ULP (float64: 4), and never outside [-1, 1]."""
    return _apply("tanh", _checked("tanh", x, out), out)


def erf(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
    """The error function, within 6 ULP (float64: 4), and never outside [-1, 1]."""
    return _apply("erf", _checked("erf", x, out), out)


def sigmoid(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
    """1 / (1 + e^-x), within 4 ULP, tiny results included."""
    return _apply("sigmoid", _checked("sigmoid", x, out), out)


def gelu(x: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
    """0.5 * x * (1 + erf(x / sqrt(2))). The error is small beside |x|, not beside a tiny negative result."""
    return _apply("gelu", _checked("gelu", x, out), out)


def softmax(x: ArrayLike, out: np.ndarray | None = None, axis: int = -1) -> np.ndarray:
    """e^x over its sum along `axis`. A row that holds NaN or +inf, or only -inf, is all NaN."""
    x = _checked("softmax", x, out)
    rank = max(x.ndim, 1)  # A lone number is a row of one.
    if not (hasattr(axis, "__index__") and -rank <= operator.index(axis) < rank):
        raise InputError(f"softmax: axis must be an integer from {-rank} to {rank - 1}, not {axis!r}")
    if axis in (-1, rank - 1):
        return _apply("softmax", x, out, x.shape[-1] if x.ndim else 1)
    out = np.empty(x.shape, x.dtype.char) if out is None else out
    _apply("softmax", x.swapaxes(axis, -1), out.swapaxes(axis, -1), x.shape[axis])
    return out


def _checked(function: str, x: ArrayLike, out: np.ndarray | None) -> np.ndarray:
    x = as_array(x, f"the input of {function}")
    if x.dtype.char not in _COMPUTED_IN:
        raise InputError(f"{function} takes {in_words(_FLOATS)}, not {x.dtype}; convert it with astype")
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


def _apply(function: str, x: np.ndarray, out: np.ndarray | None, row: int = 1) -> np.ndarray:
    dtype = _COMPUTED_IN[x.dtype.char]
    source = x if _is_plain(x, dtype) else _converted(x, np.empty(x.shape, dtype))
    if out is None:
        out = np.empty(x.shape, x.dtype.char)
        direct = out.dtype == dtype
    else:
        in_place = out is source and function != "softmax"
        direct = _is_plain(out, dtype) and (in_place or not np.may_share_memory(source, out))
    target = np.asarray(out) if direct else np.empty(x.shape, dtype)
    if x.size:
        kernels = prebuilt("arrays")
        kernel = kernels.apply_f32 if dtype is _FLOAT32 else kernels.apply_f64
        kernel(kernels.FUNCTIONS[function], source.ravel(), target.ravel(), row, num_threads())
    return out if direct else _converted(target, out)


def _is_plain(array: np.ndarray, dtype: np.dtype) -> bool:
    flags = array.flags
    return array.dtype == dtype and flags.c_contiguous and flags.aligned


def _converted(array: np.ndarray, into: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # exp overflows float16, and that is its answer.
        np.copyto(into, array)
    return into
