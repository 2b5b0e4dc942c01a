"""Placing a plan's buffers in one arena. Those whose lives do not overlap share memory."""

import array
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dims import Shape, Size
from tvmlite.errors import InputError
from tvmlite.ir._types import TensorType
from tvmlite.runtime._aligned import ALIGNMENT, aligned_empty
from tvmlite.runtime._inputs import flat_view
from tvmlite.runtime._native import prebuilt
from tvmlite.runtime._plan import Signature, Step

_MOST_BYTES = 2**62


def new_window(dtype: str) -> Any:
    """A buffer for kernels' arguments, which is pointed at its memory later."""
    like = flat_view(np.empty(0, dtype)).data
    return prebuilt("steps").Window(like.format.encode(), like.itemsize)


class Arena:
    """Lifetimes are told once, through `take` and `release`. Offsets follow for each set of sizes."""

    def __init__(self) -> None:
        self.memory = aligned_empty([0], "uint8")
        self._windows: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._events = array.array("q")
        # Layers repeat, so a few kinds of buffer serve many.
        self._kinds: dict[tuple[Shape, int, bool], int] = {}
        self._kind_of = array.array("q")

    @property
    def size(self) -> int:
        return self.memory.size

    def take(self, type_: TensorType, per_thread: bool = False) -> Any:
        kind = type_.shape, np.dtype(type_.dtype).itemsize, per_thread
        self._kind_of.append(self._kinds.setdefault(kind, len(self._kinds)))
        self._numbers[window := new_window(type_.dtype)] = len(self._windows)
        self._events.append(len(self._windows))
        self._windows.append(window)
        return window

    def release(self, window: Any) -> None:
        self._events.append(~self._numbers[window])

    def buffers_of(self, step: Step, signature: Signature, windows: dict[int, Any]) -> list[Any]:
        """The inputs, outputs and scratch of the next step. An output that `windows` lacks is added to it."""
        for buffer, type_ in zip(step.outputs, signature.outputs):
            if buffer not in windows:
                windows[buffer] = self.take(type_)
        scratch = [self.take(*each) for each in signature.scratch]
        for window in (*scratch, *(windows[buffer] for buffer in step.frees)):
            self.release(window)
        return [*(windows[buffer] for buffer in (*step.inputs, *step.outputs)), *scratch]

    def lay_out(self, value: Callable[[Size], int], threads: int) -> None:
        """Point every window at memory of its own for as long as it lives."""
        if self._windows:
            self._show(self._windows, *self.places(value, threads))

    def places(self, value: Callable[[Size], int], threads: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Each buffer's offset and bytes, in the order that they were taken, and the bytes of the arena."""
        by_kind = [
            math.prod(map(value, shape)) * itemsize * (threads if per_thread else 1)
            for shape, itemsize, per_thread in self._kinds
        ]
        if max(by_kind, default=0) * len(self._windows) > _MOST_BYTES:
            raise InputError(f"there is not enough memory for {max(by_kind):,} bytes; use smaller inputs")
        sizes = np.array(by_kind, "int64").take(self._kind_of)
        offsets, gaps = np.empty_like(sizes), np.empty((len(sizes) + 1, 2), "int64")
        needed = prebuilt("steps").place(self._events, -(-sizes // ALIGNMENT) * ALIGNMENT, offsets, gaps)
        return offsets, sizes, needed

    def _show(self, windows: Sequence[Any], offsets: np.ndarray, sizes: np.ndarray, needed: int) -> None:
        if needed > self.size:
            # With room to spare, since a size that grew will grow again, and fresh pages are slow.
            self.memory = aligned_empty([max(needed, self.size * 5 // 4)], "uint8")
        prebuilt("steps").show_regions(windows, self.memory, offsets, sizes)
