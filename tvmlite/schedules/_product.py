"""A product: a reduction whose results share their operands, as in a matrix product or a convolution.

Each task computes a block of results:

    for task in parallel(batch * row blocks * column blocks):
        pack this block's columns of B into panels       unless it is stored so, or was packed whole
        for each tile of 6 rows and 4 vectors:           on AVX-512; its totals stay in registers
            for k: tile += A[rows, k] * B[k, columns]
        apply the bias, activation and so on             while the block is still in the cache

A float32 sum takes 1,024 terms at a time, and adds those sums as doubles, so its error does not grow with its
length. The plain float32 tile is compiled when tvmlite is installed, and `tensorize` calls that.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import TABLE
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL, this_machine
from tvmlite.schedules._common import RULE, Choose, at_most, indices_in, share
from tvmlite.schedules._operands import Roles, is_below, pack, read_in_place, roles_in, suits_prebuilt_tile
from tvmlite.tir._blocks import update_of
from tvmlite.tir._nodes import Block
from tvmlite.tir._scheduling._caches import operands_of
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV
from tvmlite.tir._tile import TILE

_BLOCK_TERMS = 1024  # The same on every machine, since it decides the result's bits.
_FEWEST_ROWS, _MOST_ROWS = 36, 132
_MOST_SHALLOW_TERMS = 32
_ROWS_PACKED_AT_ONCE = 16
_PACK_WHOLE_FROM = 3  # Blocks of rows. With fewer, packing for each costs less than a pass through memory.


def schedule_product(sch: Schedule, block: BlockRV, choose: Choose) -> None:
    original = sch.get(block)
    roles, update = roles_in(original), update_of(original)
    if roles is None or update is None:
        raise ScheduleError(f"{original.name_hint} is not a product")

    def pick(name: str, *candidates: Any) -> Any:
        return choose(f"{original.name_hint}: {name}", list(dict.fromkeys(candidates)))

    # See it as matrices, with B in panels.
    if not roles.is_matrices or len(roles.terms) > 1:
        sch.transform_block_layout(block, roles.as_matrices())
    height, width, depth = (axis.extent for axis in sch.get(block).iter_vars[-3:])
    read_in_place(sch, block)
    is_prebuilt = suits_prebuilt_tile(sch.get(block))
    panel_width = PANEL if is_prebuilt else tile_width(update.total.dtype, width)
    packers = pack(sch, block, panel_width)

    # Decide where the totals are kept.
    is_long = is_long_sum(sch.get(block))
    epilogue = _store_as_matrices(sch, block, roles, in_place=is_prebuilt and not is_long)
    step = split_long_sum(sch, block) if is_long else block

    # Cut the result into blocks of about the same height, so that threads get equal shares.
    *batch, m, n, k = sch.get_loops(block)
    most_rows, most_columns, packs_whole = _blocking(original, height, width, depth, bool(packers), pick)
    unit = 1 if is_prebuilt else this_machine().tile_rows  # The prebuilt tile spreads any rows evenly.
    rows = unit * _dims.larger(1, _dims.ceildiv(height, unit * _dims.ceildiv(height, most_rows)))
    row_block, row = sch.split(m, [None, at_most(rows, height)])
    column_block, column = sch.split(n, [None, at_most(most_columns, width)])
    tasks = [row_block, column_block] if pick("rows outermost", True, False) else [column_block, row_block]
    sch.reorder(*tasks, *([k, row, column] if is_long else [row, column, k]))

    # Bring all the work on a block into its task.
    if is_long:
        sch.compute_at(step, k, preserve_unit_loops=True)
    for packer in packers:
        if packs_whole:
            _pack_beforehand(sch, packer)
        else:
            sch.compute_at(packer, k if is_long else tasks[-1], preserve_unit_loops=True)
            sch.vectorize(sch.get_loops(packer)[-1])
    if is_prebuilt:
        sch.tensorize(sch.get_loops(step)[-3], TILE)
    else:
        register_tile(sch, step, panel_width)
    if epilogue:
        with contextlib.suppress(ScheduleError):  # Then it runs afterwards.
            sch.reverse_compute_at(epilogue, tasks[-1])

    # Threads share out all of these loops, however few the rows.
    sch.parallel(task := sch.fuse(*batch, *tasks))
    sch.annotate(task, RULE, "packing tile" if packers and not packs_whole else "tile")


def is_long_sum(block: Block) -> bool:
    update, depth = update_of(block), block.iter_vars[-1].extent
    is_float32_sum = update is not None and (update.total.dtype, update.combiner) == ("float32", "add")
    return is_float32_sum and not _dims.is_nonnegative(_BLOCK_TERMS - depth)


def split_long_sum(sch: Schedule, block: BlockRV) -> BlockRV:
    """Returns a block that sums the terms in parts. `block` then adds up those, as doubles."""
    step = sch.rfactor(sch.split(sch.get_loops(block)[-1], [None, _BLOCK_TERMS])[0], 0)
    sch.accumulate_in(block, "float64")
    return step


def register_tile(sch: Schedule, block: BlockRV, width: int) -> None:
    """The totals of a few rows and vectors stay in registers while all the terms go by."""
    *_, row, column, term = sch.get_loops(block)
    row_tile, row = sch.split(row, [None, at_most(this_machine().tile_rows, sch.get(row).extent)])
    column_tile, lane = sch.split(column, [None, width])
    sch.reorder(column_tile, row_tile, term, row, lane)
    sch.unroll(row)
    sch.vectorize(lane)


def _pack_beforehand(sch: Schedule, packer: BlockRV) -> None:
    node, (*outer, panel, term, lane) = sch.get(packer), sch.get_loops(packer)
    if any(_dims.stride_of(offset, node.iter_vars[-2].var) == 1 for offset in indices_in(node)):
        outer.append(panel)
    else:  # B is stored by rows. A few of those at a time are read in order; a panel's height is not.
        rows, term = sch.split(term, [None, _ROWS_PACKED_AT_ONCE])
        sch.reorder(rows, panel, term)
        outer.append(rows)
    sch.vectorize(lane)
    sch.annotate(share(sch, outer), RULE, "packing")


def tile_width(dtype: str, width: Size) -> int:
    """As many bytes as the float32 tile's, within a block."""
    size = min(64, this_machine().tile_panels * PANEL * 32 // TABLE[dtype].bits)
    return at_most(size, width)  # type: ignore[return-value]


def _store_as_matrices(sch: Schedule, block: BlockRV, roles: Roles, in_place: bool) -> BlockRV | None:
    """Give the totals adjacent columns, in a new buffer if need be. Returns the block that maps over them."""
    (result,) = sch.get(block)._written
    if result in sch.mod["main"].params:
        if in_place and roles.are_in_order:
            return None
        sch.cache_write(block, 0, "local")
    if not roles.is_matrices:
        sch.transform_layout(block, ("write", 0), roles.as_matrices())
    readers = sch.get_consumers(block)
    return readers[0] if len(readers) == 1 and not sch.get(readers[0])._reducing else None


def _blocking(
    block: Block, height: Size, width: Size, depth: Size, packs: bool, pick: Callable[..., Any]
) -> tuple[int, int, bool]:
    """The most rows and columns in a block; and whether B is packed beforehand, not for each block."""
    is_tall = isinstance(height, int) and height > _MOST_ROWS
    is_taller = isinstance(height, int) and height > (_PACK_WHOLE_FROM - 1) * _MOST_ROWS
    packs_whole = packs and is_tall and pick("pack B whole", is_taller, not is_taller)
    # Packing is repeated for each block of rows, so then they are as tall as they can be.
    rows, columns = _MOST_ROWS if packs and not packs_whole else _rows_in_cache(block, height, depth), 64
    if not packs and is_below(depth, _MOST_SHALLOW_TERMS + 1):
        # The time goes in storing the results. So they are written in order, and few wait in the cache.
        rows, columns = 24, 256
    return pick("rows", rows, 24, 48, 96, 192, 384), pick("columns", columns, 64, 128, 256), packs_whole


def _rows_in_cache(block: Block, height: Size, depth: Size) -> int:
    """A block of A takes half of the L2 cache, while the panels of B stream past."""
    # A convolution's windows overlap, so its rows take less room than their terms would.
    a = operands_of(block)[0].source
    known = [size for size in (depth, _dims.ceildiv(a.size, height)) if isinstance(size, int)]
    machine, row_bytes = this_machine(), max(1, min(known, default=_BLOCK_TERMS)) * TABLE[a.dtype].bits // 8
    tiles = machine.l2 // 2 // row_bytes // machine.tile_rows
    return min(_MOST_ROWS, max(_FEWEST_ROWS, tiles * machine.tile_rows))
