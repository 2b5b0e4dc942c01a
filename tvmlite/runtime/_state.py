"""The memory of state: an input that a program extends, and that its caller feeds back (docs/state.md).

A result is the start of a storage with room along one axis. The next call writes only beyond that result's
end, and only one call may, so no array that anyone holds ever changes.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.ir._arrays import with_plain_bools
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._plan import Plan


class _Tip(weakref.ref[np.ndarray]):
    """The longest array that was handed out of a storage."""

    __slots__ = ("key", "layout", "storage")
    key: int
    layout: tuple[Any, ...]  # NumPy lets the holder of even a read-only array assign to its shape and so on.
    storage: np.ndarray | None  # None if the array is the caller's own to change.


_tips: dict[int, _Tip] = {}  # By the id of the array, for as long as that lives.


def _forget(tip: _Tip, tips: dict[int, _Tip] = _tips) -> None:  # It may be called as Python exits.
    tips.pop(tip.key, None)


class States:
    """The storage of each of a plan's states, during one call."""

    def __init__(self, plan: Plan) -> None:
        self._states = plan.states
        self._dtypes = [plan.inputs[state.input].type.dtype for state in plan.states]
        self._places: list[tuple[tuple[int, ...], tuple[slice, ...]]] = []  # A shape, and the output in it.
        self.let_go()

    def let_go(self) -> None:
        self._claimed: list[_Tip | None] = [None] * len(self._states)
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        self.have_room = False

    def claim(self, inputs: Sequence[np.ndarray]) -> None:
        """Take the right to extend each past that is a tip. If any was fed back, all get room to grow."""
        # A pop is one step, so two threads cannot both have it.
        self._claimed = [_tips.pop(id(inputs[state.input]), None) for state in self._states]
        self.have_room = any(self._claimed)

    def lay_out(self, output_shapes: Sequence[tuple[int, ...]]) -> dict[Size, Size]:
        """Choose the shape of each storage, and return the sizes of their spare room."""
        places, spares, self._places = dict[Any, Any](), {}, []
        for state in self._states:
            shape, axis = output_shapes[state.output], state.axis
            if (key := (shape, axis, state.spare)) not in places:
                # With doubling, the copies that growth takes add up to less than twice the final length.
                capacity = 1 << shape[axis].bit_length() if self.have_room else shape[axis]
                spares[_dims.symbol(state.spare)] = capacity - shape[axis]
                places[key] = (*shape[:axis], capacity, *shape[axis + 1 :]), _start(axis, shape[axis])
            self._places.append(places[key])
        return spares  # type: ignore[return-value]

    def find(self, inputs: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each state's storage, which may be new, and the part of it that is the output."""
        self._copies, self._parts = [], []
        for state, dtype, tip, (shape, output) in zip(
            self._states, self._dtypes, self._claimed, self._places
        ):
            past = inputs[state.input]
            storage = tip.storage if tip and tip.layout == (past.shape, past.strides, past.dtype) else None
            if storage is None or storage.shape != shape:
                storage = aligned_empty(shape, dtype)
                self._copies.append((storage[_start(state.axis, past.shape[state.axis])], past))
                if self.have_room:  # With the base locked too, no view can be made writable again.
                    storage.flags.writeable = storage.base.flags.writeable = False  # type: ignore[union-attr]
            self._parts.append((storage, storage[output]))
        return self._parts

    def copy_pasts(self) -> None:
        """Bring in those that are not in their storage already."""
        for target, past in self._copies:
            target[...] = with_plain_bools(past)

    def hand_out(self) -> None:
        """Note the outputs, so as to know them if they come back."""
        for storage, present in self._parts:
            tip = _Tip(present, _forget)
            tip.key, tip.layout = id(present), (present.shape, present.strides, present.dtype)
            tip.storage = storage if self.have_room else None
            _tips[tip.key] = tip


def _start(axis: int, length: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(length))
