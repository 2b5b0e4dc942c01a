"""NumPy arrays that start on a cache line."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.errors import InputError
from tvmlite.ir._arrays import with_plain_bools

ALIGNMENT = 64  # A cache line, so that no vector load straddles two.
_LARGE = 4 << 20  # Bytes. For this many or more, NumPy asks Linux for huge pages.


def aligned_empty(shape: Sequence[int], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        memory = np.empty(size + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise InputError(f"there is not enough memory for {size:,} bytes; use smaller inputs") from None
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)


def empty_together(types: Sequence[tuple[Sequence[int], Any]]) -> list[np.ndarray]:
    """An aligned array of each shape and dtype. If they are large in all, they follow one another in memory.

    Weights are then on huge pages, from which a decoder reads them about a tenth faster.
    """
    spans = [
        -(-math.prod(shape) * np.dtype(dtype).itemsize // ALIGNMENT) * ALIGNMENT for shape, dtype in types
    ]
    if sum(spans) < _LARGE:
        return [aligned_empty(*each) for each in types]
    memory, starts = aligned_empty([sum(spans)], "uint8"), itertools.accumulate(spans, initial=0)
    return [np.ndarray(shape, dtype, memory, start) for (shape, dtype), start in zip(types, starts)]


def moved_together(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The same values, with those that are too small for huge pages of their own copied to shared ones."""
    small = {name: array for name, array in arrays.items() if array.nbytes < _LARGE}
    copies = empty_together([(array.shape, array.dtype) for array in small.values()])
    for copy, array in zip(copies, small.values()):
        copy[...] = array
    return {**arrays, **dict(zip(small, copies))}


def aligned_copy(source: np.ndarray) -> np.ndarray:
    copy = aligned_empty(source.shape, source.dtype.name)
    copy[...] = with_plain_bools(source)
    return copy
