"""Placing a plan's buffers in one arena. Those whose lives do not overlap share memory."""

import bisect
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite.ir import _dims
from tvmlite.ir._dims import Size
from tvmlite.ir._types import TensorType
from tvmlite.runtime._aligned import ALIGNMENT
from tvmlite.runtime._plan import Plan, Signature


@dataclass(frozen=True)
class Region:
    offset: int
    count: int
    dtype: str

    @property
    def span(self) -> int:
        return -(-self.count * np.dtype(self.dtype).itemsize // ALIGNMENT) * ALIGNMENT

    def view(self, arena: np.ndarray) -> np.ndarray:
        return np.ndarray([self.count], self.dtype, arena, self.offset)


class _Arena:
    """Best fit over a list of gaps; the arena grows when none is large enough."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []

    def take(self, count: int, dtype: str) -> Region:
        span = Region(0, count, dtype).span
        fitting = [gap for gap in self._gaps if gap[1] - gap[0] >= span]
        last = [gap for gap in self._gaps[-1:] if gap[1] == self.size]
        start = stop = self.size
        if fitting or last:
            start, stop = min(fitting or last, key=lambda gap: gap[1] - gap[0])
            self._gaps.remove((start, stop))
        if start + span < stop:
            bisect.insort(self._gaps, (start + span, stop))
        self.size = max(self.size, start + span)
        return Region(start, count, dtype)

    def release(self, region: Region) -> None:
        start, stop = region.offset, region.offset + region.span
        if start == stop:
            return
        position = bisect.bisect(self._gaps, (start, stop))
        if position < len(self._gaps) and self._gaps[position][0] == stop:
            stop = self._gaps.pop(position)[1]
        if position and self._gaps[position - 1][1] == start:
            position -= 1
            start = self._gaps.pop(position)[0]
        self._gaps.insert(position, (start, stop))


@dataclass(frozen=True)
class Placement:
    size: int
    # For each step: its buffers (a Region, or the number of one that a port owns), then its sizes.
    steps: list[tuple[list[Region | int], list[int]]]
    output_shapes: list[tuple[int, ...]]


def place(
    plan: Plan, signatures: Mapping[str, Signature], sizes: Mapping[Size, Size], threads: int
) -> Placement:
    value: Any = functools.cache(lambda size: _dims.substitute(size, sizes))

    def count(type_: TensorType) -> int:
        return math.prod(map(value, type_.shape))

    arena = _Arena()
    homes: dict[int, Any] = {port.buffer: port.buffer for port in (*plan.inputs, *plan.params, *plan.outputs)}
    steps = []
    for step in plan.steps:
        signature = signatures[step.func_name]
        for buffer, type_ in zip(step.outputs, signature.outputs):
            if buffer not in homes:
                homes[buffer] = arena.take(count(type_), type_.dtype)
        scratch = [arena.take(count(t) * (threads if each else 1), t.dtype) for t, each in signature.scratch]
        buffers = [homes[buffer] for buffer in (*step.inputs, *step.outputs)]
        steps.append(([*buffers, *scratch], list(map(value, signature.sizes))))
        for region in (*scratch, *(homes[buffer] for buffer in step.frees)):
            arena.release(region)
    return Placement(arena.size, steps, [tuple(map(value, port.type.shape)) for port in plan.outputs])
