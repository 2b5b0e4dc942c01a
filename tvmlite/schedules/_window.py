"""A window over few channels at a time: a depthwise or narrowly grouped convolution, or a pooling.

Its results share too little for a product's tile, so it is computed directly. With channels last:

    for task in parallel(batch * bands of rows * blocks of channels):
        copy the band's input, with its padding          so that no tap has to test where it is
        for each row, run of 8 pixels and vector of channels:
            for each tap: totals += input * weight       the run's totals stay in registers
            apply the bias, activation and so on

A group with 8 to 15 results fills a vector itself. With fewer, each lane takes a group, and the copy sorts
the channels to suit. With channels first, the lanes run along a row.

Each total takes its terms in their written order, so no choice here changes a bit.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._dtypes import TABLE
from tvmlite.arith._expr import Load, cost_of
from tvmlite.arith._intervals import loops_in
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL, this_machine
from tvmlite.schedules._common import RULE, Choose, fused
from tvmlite.schedules._operands import is_below, producer_of, roles_in
from tvmlite.tir._blocks import axes_in, sizes_of, sole_store, update_of
from tvmlite.tir._nodes import Block
from tvmlite.tir._offsets import offset_of
from tvmlite.tir._scheduling._caches import operands_of
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV, LoopRV

_MOST_TAPS = 1024  # The other rules keep a longer sum accurate.
_FEWEST_READS = 4  # Of each element, for a pooling to repay the copy.
_FEWEST_LANES = 8
_WIDEST_STEP = 8  # Elements, from one lane's input to the next one's.
_LONG_FORMULA = 10  # A cost.


def _strides(block: Block, operand: Load) -> dict[int, Size]:
    """By the position of each spatial axis along which a window slides over `operand`: how far it moves."""
    taps = {axis.var for axis in block._reducing if axis.extent != 1}
    return {
        number: stride
        for index in sizes_of(operand.children) or ()
        if taps.intersection(loops_in([index]))
        for number, axis in enumerate(block._spatial)
        if axis.extent != 1 and (stride := _dims.stride_of(index, axis.var)) not in (None, 0)
    }


def _windowed(block: Block) -> Load | None:
    return next((each for each in operands_of(block) if _strides(block, each)), None)


def _wide_axes(block: Block) -> list[int]:
    return [number for number, axis in enumerate(block._spatial) if axis.extent != 1]


def is_window(block: Block) -> bool:
    """Whether `block` slides a window, and has no more than a few results for each group of channels."""
    taps = _dims.product(axis.extent for axis in block._reducing)
    if update_of(block) is None or not (isinstance(taps, int) and 1 < taps <= _MOST_TAPS):
        return False
    if any(axis.extent == 0 for axis in block._spatial) or (window := _windowed(block)) is None:
        return False
    if roles := roles_in(block):
        is_last = _wide_axes(block)[-2:] == [*roles.batch[-1:], roles.column]
        return is_last and is_below(roles.extents[roles.column], PANEL)
    # Over many channels for each result, it is better to run along the terms, as the reduction rule does.
    axis = [x.var for x in block._spatial if x.extent != 1 and x.var in axes_in(window)][-1]
    leap = None if (offset := offset_of(window)) is None else _dims.stride_of(offset, axis)
    if leap is None or not is_below(leap, _WIDEST_STEP + 1):
        return False
    step = _dims.product(_strides(block, window).values())
    return len(operands_of(block)) > 1 or _dims.is_nonnegative(taps - _FEWEST_READS * step)


def schedule_window(sch: Schedule, block: BlockRV, choose: Choose) -> None:
    node = sch.get(block)
    if (window := _windowed(node)) is None:
        raise ScheduleError(f"{node.name_hint} has no window")
    wide, (result,) = _wide_axes(node), node._written
    operand_number = [each is window for each in operands_of(node)].index(True)
    if result in sch.mod["main"].params:
        sch.cache_write(block, 0, "local")
    loops = sch.get_loops(block)
    spatial, taps = dict(enumerate(loops[: len(node._spatial)])), loops[len(node._spatial) :]

    def next_axis() -> LoopRV:
        return spatial.pop(wide.pop())

    def cut(loop: LoopRV, name: str, *sizes: int) -> list[LoopRV]:
        most = choose(f"{node.name_hint}: {name}", sizes)
        return sch.split(loop, [None, _even_part(sch.get(loop).extent, most)])

    # The last axis runs in vectors. If it counts the results of a group, the groups may do so instead.
    last = node._spatial[wide[-1]]
    in_group = [next_axis()] if last.var not in axes_in(window) else []
    axis = node._spatial[wide[-1]]
    if in_group and (is_below(axis.extent, last.extent) or not is_below(last.extent, _FEWEST_LANES)):
        lane, (channels, vector) = in_group.pop(), cut(next_axis(), "groups", 8, 4, 16)
    else:
        _make_adjacent(sch, block, axis.var, swaps_results=bool(in_group))
        vector, lane = sch.split(next_axis(), [None, lanes := _lanes(result.dtype, axis.extent)])
        if (
            isinstance(axis.extent, int) and axis.extent % lanes
        ):  # In one block, the last vector's size is known.
            channels, vector = sch.split(vector, [1, None])
        else:
            channels, vector = cut(vector, "vectors", 4, 2, 8, 64)

    # The axis before it gives the runs, and the one before that the bands, if the window slides along it.
    run, *pixel = cut(next_axis(), "pixels", 8, 4, 14) if wide else [sch.add_unit_loop(channels)]
    if wide and wide[-1] in _strides(node, window):
        band, *row = cut(next_axis(), "rows", 8, 2, 4, 16)
    else:
        (band, run), row = cut(run, "runs", 8, 4, 16), []
    tasks = [*spatial.values(), band, channels]
    sch.reorder(*tasks, *row, run, vector, *in_group, *taps, *pixel, lane)

    copy = producer_of(sch, block, operands_of(sch.get(block))[operand_number])
    if copy and not sch.get(copy)._reducing and len(sch.get_consumers(copy)) == 1:
        sch.compute_at(copy, channels, preserve_unit_loops=True)
        sch.vectorize(sch.get_loops(copy)[-1])
    _fuse_epilogue(sch, block, run, vector, bool(in_group))
    for loop in pixel:
        sch.unroll(loop)
    sch.vectorize(lane)
    sch.parallel(task := fused(sch, tasks))
    sch.annotate(task, RULE, "window")


def _even_part(extent: Size, most: int) -> int:
    """A factor for `split`, of up to `most`: if possible, one that leaves no remainder."""
    if not isinstance(extent, int):
        return most
    sizes = range(most, (most - 1) // 2, -1)
    return next((size for size in sizes if extent % size == 0), min(most, extent))


def _lanes(dtype: str, extent: Size) -> int:
    """Those of the widest vector that `extent` can fill."""
    lanes = 8 * this_machine().vector_bytes // TABLE[dtype].bits
    return min(lanes, 1 << extent.bit_length() - 1) if isinstance(extent, int) else lanes


def _dealt(step: int) -> Callable[..., list[Any]]:
    return lambda *i: [*i[:-1], i[-1] % step, i[-1] // step]


def _make_adjacent(sch: Schedule, block: BlockRV, axis: Dim, swaps_results: bool) -> None:
    """Where `axis` takes long steps along an operand's rows, read a copy in which it takes steps of one."""
    for operand in operands_of(sch.get(block)):
        indices = sizes_of(operand.children)
        if indices and isinstance(step := _dims.stride_of(indices[-1], axis), int) and step > 1:
            copy = producer_of(sch, block, operand) or sch.cache_read(block, operand.source.name, "local")
            sch.transform_layout(copy, ("write", 0), _dealt(step))
    if swaps_results:
        sch.transform_layout(block, ("write", 0), lambda *i: [*i[:-2], i[-1], i[-2]])


def _fuse_epilogue(sch: Schedule, block: BlockRV, run: LoopRV, vector: LoopRV, is_swapped: bool) -> None:
    readers = sch.get_consumers(block)
    if len(readers) != 1 or (node := sch.get(reader := readers[0]))._reducing:
        return
    # A short formula takes the totals from their registers. A long one needs more to do at once.
    is_long = (store := sole_store(node.body)) and cost_of(store.value) >= _LONG_FORMULA
    with contextlib.suppress(ScheduleError):  # Then it runs afterwards.
        sch.reverse_compute_at(reader, run if is_long else vector)
        *outer, last = sch.get_loops(reader)
        if is_swapped:  # The C compiler shuffles the vectors of a group's results into order.
            sch.reorder(last, outer[-1])
        else:
            sch.vectorize(last)
