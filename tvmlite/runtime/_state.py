"""The memory of state: an input that a program extends, and that its caller feeds back (docs/state.md).

A result is the start of a storage with room along one axis. The next call writes only beyond that result's
end, and only one call may, so no array that anyone holds ever changes.
"""

import weakref
from typing import NamedTuple

import numpy as np


class _Tip(NamedTuple):
    """The longest array that was handed out of a storage."""

    array: weakref.ref[np.ndarray]
    shape: tuple[int, ...]
    storage: np.ndarray | None  # None if the array is the caller's own to change.


_tips: dict[int, _Tip] = {}  # By the id of the array, for as long as that lives.


def capacity_for(length: int) -> int:
    """Doubling makes the copies that growth takes add up to less than twice the final length."""
    return 1 << length.bit_length()


def claim(past: np.ndarray) -> _Tip | None:
    """What is known of `past`, if a call returned it as state. Only the first to ask is told."""
    return _tips.pop(id(past), None)  # One step, so two threads cannot both have it.


def storage_with(past: np.ndarray, tip: _Tip | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """The storage of this shape that `past` is the whole contents of, if there is one."""
    if tip is None or (storage := tip.storage) is None or storage.shape != shape:
        return None
    # NumPy lets the holder of a read-only array assign to these.
    is_as_returned = (past.shape, past.strides, past.dtype) == (tip.shape, storage.strides, storage.dtype)
    return storage if is_as_returned else None


def start_of(storage: np.ndarray, axis: int, length: int) -> np.ndarray:
    return storage[(slice(None),) * axis + (slice(length),)]


def hand_out(present: np.ndarray, storage: np.ndarray | None) -> None:
    """Note a result, so as to know it if it comes back. One that may come to be shared is made read-only."""
    if storage is not None:
        if storage.flags.writeable:  # With the base locked too, the flag cannot be set again.
            storage.flags.writeable = storage.base.flags.writeable = False  # type: ignore[union-attr]
        present.flags.writeable = False
    key, forget = id(present), _tips.pop
    _tips[key] = _Tip(weakref.ref(present, lambda _: forget(key, None)), present.shape, storage)
