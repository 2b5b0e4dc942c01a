"""Runs the loops that were compiled when tvmlite was installed, on arrays of any layout."""

import math
from typing import NamedTuple

import numpy as np

from tvmlite.arith._dtypes import NUMPY_FLOATS, computed_in
from tvmlite.runtime._native import prebuilt
from tvmlite.runtime._threads import num_threads

_FLOAT32 = np.dtype("float32")
COMPUTED_IN: dict[str, np.dtype] = {np.dtype(name).char: np.dtype(computed_in(name)) for name in NUMPY_FLOATS}


class Loops(NamedTuple):
    """By their names in `_kernels/library.pyx`. `rare` takes the values outside [low, high]."""

    usual: str
    rare: str | None = None
    low: float = -math.inf
    high: float = math.inf


def libm_loop(function: str, dtype: str) -> str:
    return f"libm_{function}_f{dtype[-2:]}"


def libm(function: str, x: np.ndarray) -> np.ndarray:
    """The C library's own function, on float32 or float64."""
    return run(Loops(libm_loop(function, x.dtype.name)), x)


def run(loops: Loops, x: np.ndarray, out: np.ndarray | None = None, row: int | None = None) -> np.ndarray:
    """`out` has the shape and type of `x`, and may overlap it. `row` is the length of a softmax's rows."""
    dtype = COMPUTED_IN[x.dtype.char]
    source = x if _is_plain(x, dtype) else converted(x, np.empty(x.shape, dtype))
    if out is None:
        out = np.empty(x.shape, x.dtype.char)
        direct = out.dtype == dtype
    else:
        in_place = out is source and row is None
        direct = _is_plain(out, dtype) and (in_place or not np.may_share_memory(source, out))
    target = np.asarray(out) if direct else np.empty(x.shape, dtype)
    if x.size:
        addresses, arrays = prebuilt("library").LOOPS, prebuilt("arrays")
        kernel = addresses[loops.usual], addresses[loops.rare] if loops.rare else 0, loops.low, loops.high
        apply = arrays.apply_f32 if dtype is _FLOAT32 else arrays.apply_f64
        apply(kernel, source.ravel(), target.ravel(), row or 1, num_threads())
    return out if direct else converted(target, out)


def _is_plain(array: np.ndarray, dtype: np.dtype) -> bool:
    flags = array.flags
    return array.dtype == dtype and flags.c_contiguous and flags.aligned


def converted(array: np.ndarray, into: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # exp overflows float16, and that is its answer.
        np.copyto(into, array)
    return into
