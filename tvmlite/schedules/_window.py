"""A window over few channels at a time: a depthwise or narrowly grouped convolution, or a pooling.

Its results share too little for a product's tile, so it is computed directly. With channels last:

    for task in parallel(batch * bands of rows * blocks of channels):
        copy the band's input, with its padding          so that no tap has to test where it is
        for each row, run of 8 pixels and vector of channels:
            for each tap: totals += input * weight       the run's totals stay in registers
            apply the bias, activation and so on

Each total takes its terms in their written order, so no choice here changes a bit.
"""

import contextlib

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import TABLE
from tvmlite.arith._expr import Load, cost_of
from tvmlite.arith._intervals import loops_in
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL, this_machine
from tvmlite.schedules._common import RULE, Choose, at_most, fused
from tvmlite.schedules._operands import is_below, producer_of, roles_in
from tvmlite.tir._blocks import sizes_of, sole_store, update_of
from tvmlite.tir._nodes import Block
from tvmlite.tir._scheduling._caches import operands_of
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV, LoopRV

_MOST_TAPS = 1024  # The other rules keep a longer sum accurate.
_LONG_FORMULA = 10


def _sliding_axes(block: Block, operand: Load) -> list[int]:
    """The positions of the spatial axes to which an index of `operand` adds a tap."""
    taps = {axis.var for axis in block._reducing if axis.extent != 1}
    indices = [set(loops_in([index])) for index in sizes_of(operand.children) or ()]
    return [
        number
        for number, axis in enumerate(block._spatial)
        if axis.extent != 1 and any(axis.var in index and taps & index for index in indices)
    ]


def _wide_axes(block: Block) -> list[int]:
    return [number for number, axis in enumerate(block._spatial) if axis.extent != 1]


def _windowed(block: Block) -> Load | None:
    return next((each for each in operands_of(block) if _sliding_axes(block, each)), None)


def is_window(block: Block) -> bool:
    """Whether `block` slides a window, and has no more than a few results for each group of channels."""
    taps, update = _dims.product(axis.extent for axis in block._reducing), update_of(block)
    if update is None or not (isinstance(taps, int) and 1 < taps <= _MOST_TAPS):
        return False
    if any(axis.extent == 0 for axis in block._spatial) or _windowed(block) is None:
        return False
    if (roles := roles_in(block)) is None:
        return True
    width = roles.extents[roles.column]
    return _wide_axes(block)[-2:] == [*roles.batch[-1:], roles.column] and is_below(width, PANEL)


def _even_part(extent: Size, most: int) -> int:
    """A factor for `split`, of up to `most`: if possible, one that leaves no remainder."""
    if not isinstance(extent, int):
        return most
    sizes = range(most, (most - 1) // 2, -1)
    return next((size for size in sizes if extent % size == 0), min(most, extent))


def schedule_window(sch: Schedule, block: BlockRV, choose: Choose) -> None:
    node = sch.get(block)
    window, wide, (result,) = _windowed(node), _wide_axes(node), node._written
    assert window is not None

    def cut(loop: LoopRV, name: str, *sizes: int) -> list[LoopRV]:
        most = choose(f"{node.name_hint}: {name}", sizes)
        return sch.split(loop, [None, _even_part(sch.get(loop).extent, most)])

    padding = producer_of(sch, block, window)
    if result in sch.mod["main"].params:
        sch.cache_write(block, 0, "local")
    loops = sch.get_loops(block)
    spatial, taps = dict(enumerate(loops[: len(node._spatial)])), loops[len(node._spatial) :]

    def next_axis() -> LoopRV:
        return spatial.pop(wide.pop())

    # The last axis runs in vectors: the channels, or those of one group.
    lanes = 8 * this_machine().vector_bytes // TABLE[result.dtype].bits
    width = node._spatial[wide[-1]].extent
    if roles_in(node):
        lane = next_axis()
        channels, vector = cut(next_axis(), "groups", 8, 4, 16)
    else:
        vector, lane = sch.split(next_axis(), [None, at_most(lanes, width)])
        if width % lanes == 0 or not isinstance(width, int):
            channels, vector = cut(vector, "vectors", 4, 2, 8, 64)
        else:  # In one block, the last vector has a known length.
            channels, vector = sch.split(vector, [1, None])

    # The axis before it gives the runs, and the one before that the bands, if the window slides along it.
    run, pixel = cut(next_axis(), "pixels", 8, 4, 14) if wide else (None, None)
    if wide and wide[-1] in _sliding_axes(node, window):
        band, row = cut(next_axis(), "rows", 8, 2, 4, 16)
        within = [row, run, vector]
    elif run:
        band, run = cut(run, "runs", 8, 4, 16)
        within = [run, vector]
    else:
        band, within = None, [vector]
    tasks = [*spatial.values(), *filter(None, [band]), channels]
    sch.reorder(*tasks, *within, *taps, *filter(None, [pixel]), lane)

    if padding and len(sch.get_consumers(padding)) == 1:
        sch.compute_at(padding, channels, preserve_unit_loops=True)
        sch.vectorize(sch.get_loops(padding)[-1])
    readers = sch.get_consumers(block)
    if len(readers) == 1 and not (reader := sch.get(readers[0]))._reducing:
        # A short formula takes the totals from their registers. A long one needs more to do at once.
        is_long = (store := sole_store(reader.body)) and cost_of(store.value) >= _LONG_FORMULA
        with contextlib.suppress(ScheduleError):  # Then it runs afterwards.
            sch.reverse_compute_at(readers[0], run if run and is_long else vector)
            sch.vectorize(sch.get_loops(readers[0])[-1])
    if pixel:
        sch.unroll(pixel)
    sch.vectorize(lane)
    sch.parallel(task := fused(sch, sch.get_loops(block)[: len(tasks)]))
    sch.annotate(task, RULE, "window")
