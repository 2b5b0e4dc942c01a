"""The memory plan: when each buffer lives, and where the executor's own allocator puts it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tvmlite.driver._pipeline import Lowering
from tvmlite.explain._kernels import Group
from tvmlite.explain._work import Value
from tvmlite.runtime import num_threads
from tvmlite.runtime._memory import Arena


@dataclass
class Lifetime:
    first: int  # The number of the group that writes it.
    last: int  # That of the last to read it.
    is_scratch: bool  # Working space of one kernel, rather than a tensor.
    offset: int = 0
    bytes: int = 0


@dataclass
class MemoryPlan:
    buffers: list[Lifetime]
    bytes: int  # Of the arena.

    @property
    def unshared_bytes(self) -> int:
        return sum(buffer.bytes for buffer in self.buffers)

    @property
    def live_bytes(self) -> int:
        """The most that are in use at once. No allocator could do with less."""
        changes = [change for x in self.buffers for change in ((x.first, x.bytes), (x.last + 1, -x.bytes))]
        return max(itertools.accumulate((size for _, size in sorted(changes)), initial=0))


def memory_plan(lowering: Lowering, groups: Sequence[Group], value: Value) -> MemoryPlan:
    graph, arena = lowering.graph, Arena()
    windows: dict[int, Any] = {port.buffer: None for port in (*graph.inputs, *graph.params, *graph.outputs)}
    lives: dict[Any, Lifetime] = {}  # In the order in which the arena gave them out.
    for step, group in zip(graph.steps, (group for group in groups if group.kernel), strict=True):
        buffers = arena.buffers_of(step, lowering.code.signatures[step.func_name], windows)
        for position, window in enumerate(buffers):
            if window is not None:
                is_scratch = position >= len(step.inputs) + len(step.outputs)
                lives.setdefault(window, Lifetime(group.number, group.number, is_scratch)).last = group.number
    offsets, sizes, total = arena.places(value, num_threads())
    for life, offset, size in zip(lives.values(), offsets.tolist(), sizes.tolist(), strict=True):
        life.offset, life.bytes = offset, size
    return MemoryPlan(list(lives.values()), total)
