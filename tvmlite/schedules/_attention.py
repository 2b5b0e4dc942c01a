"""Attention: a product, some work on each of its rows, and a second product that sums along those rows.

The scores between the products are far larger than their operands. They are made a few rows at a time, and
used up while they are in the cache:

    for task in parallel(matrices * stretches of rows):
        pack this matrix's K and V into panels           with their transposes, scales and casts
        for each block of 24 rows:
            S = Q[rows] * K                              on the register tile
            P = softmax(S + mask)                        or whatever else works row by row
            O[rows] = P * V

Heads that share their K and V are one matrix, with the rows of all of them. So those are packed once, and
even one query for each head gives the tile several rows. Each sum has the terms, and the order, that the
product and row rules would give it, so the bits are those of three separate kernels.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Index, nodes_of, ravel
from tvmlite.arith._intervals import loops_in
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL
from tvmlite.schedules._common import RULE, Choose, at_most, indices_in
from tvmlite.schedules._operands import pack, read_in_place, roles_in, suits_prebuilt_tile
from tvmlite.schedules._product import is_long_sum, register_tile, split_long_sum, tile_width
from tvmlite.schedules._rows import arrange_row
from tvmlite.tir._blocks import axes_in, update_of
from tvmlite.tir._nodes import Block, bound_of
from tvmlite.tir._scheduling._caches import operands_of
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV, LoopRV
from tvmlite.tir._tile import TILE, row_and_term_parts

_IndexMap = Callable[..., list[Any]]


def schedule_attention(sch: Schedule, first: BlockRV, second: BlockRV, choose: Choose) -> None:
    name = sch.get(second).name_hint
    _see_as_matrices(sch, first, second)
    queries, between = _gathered_rows(sch, first), _blocks_between(sch, first, second)
    epilogue = [block for block in sch.get_consumers(second) if not sch.get(block)._reducing][:1]

    # Put K and V in panels.
    widths, packers, prebuilt = {x: _panel_width(sch.get(x)) for x in (first, second)}, [], set()
    for product, width in widths.items():
        packers += pack(sch, product, width, with_arithmetic=True)
        if width == PANEL and suits_prebuilt_tile(sch.get(product)):
            prebuilt.add(product)

    # Arrange each block's work on a few rows, and run them all under one loop over those.
    step = split_long_sum(sch, second) if is_long_sum(sch.get(second)) else second
    for block in between:
        arrange_row(sch, block, 2, choose)
    rows = at_most(choose(f"{name}: rows", (24, 12, 48, 96)), sch.get(first).iter_vars[1].extent)
    pieces = [sch.split(sch.get_loops(block)[1], [None, rows])[0] for block in (first, *between, second)]
    if step is not second:
        *_, row, column, part = sch.get_loops(second)
        sch.reorder(part, row, column)
        sch.compute_at(step, part, preserve_unit_loops=True)
    piece = sch.merge(*pieces)
    for block in queries:
        sch.compute_at(block, piece, preserve_unit_loops=True)
        sch.vectorize(sch.get_loops(block)[-1])
    for block in epilogue:
        with contextlib.suppress(ScheduleError):  # Then it runs afterwards.
            sch.reverse_compute_at(block, piece)

    # A task packs K and V for itself, so it takes several blocks of rows.
    usual = choose(f"{name}: blocks in a task", (8, 4, 16, 2))
    stretch, _ = sch.split(piece, [None, _blocks_in_task(sch.get(piece).extent, usual)])
    for packer in packers:
        _pack_at(sch, packer, stretch)
    for product, block in ((first, first), (second, step)):
        if product in prebuilt:
            sch.tensorize(sch.get_loops(block)[-3], TILE)
        else:
            register_tile(sch, block, widths[product])
    sch.parallel(task := sch.fuse(*sch.get_loops(first)[:2]))
    sch.annotate(task, RULE, "attention")


def _see_as_matrices(sch: Schedule, first: BlockRV, second: BlockRV) -> None:
    """Give the products and the blocks between them, and their buffers, the leading axes (matrix, row)."""
    between = _blocks_between(sch, first, second)
    sch.auto_inline(keep=[block for block in sch.get_producers(second) if block in between])
    index_map_for = _index_maps(sch.get(first), sch.get(second))
    if sch.get(second)._written.keys() & sch.mod["main"].params:
        sch.cache_write(second, 0, "local")
    blocks = [first, *_blocks_between(sch, first, second), second]
    for block in blocks:
        (buffer,) = sch.get(block)._written
        sch.transform_layout(block, ("write", 0), index_map_for(buffer.shape))
    for block in blocks:
        sch.transform_block_layout(block, index_map_for([axis.extent for axis in sch.get(block).iter_vars]))
    read_in_place(sch, second)


def _blocks_between(sch: Schedule, first: BlockRV, second: BlockRV) -> list[BlockRV]:
    """Those that depend on `first` and come before `second`, in order."""
    blocks = sch.get_child_blocks(sch.get_block("root"))
    made, found = set(sch.get(first)._written), []
    for block in blocks[blocks.index(first) + 1 : blocks.index(second)]:
        if not made.isdisjoint(sch.get(block)._read):
            made.update(sch.get(block)._written)
            found.append(block)
    if not found or made.isdisjoint(sch.get(second)._read):
        raise ScheduleError("the second product does not take the first one's rows")
    return found


def _index_maps(first: Block, second: Block) -> Callable[[Sequence[Size]], _IndexMap]:
    """For a shape whose leading axes number the rows, the map from those axes to (matrix, row)."""
    for block in (first, second):
        roles = roles_in(block)
        if not roles or len(roles.terms) > 1 or roles.column + 1 != roles.terms[0] or not roles.column:
            raise ScheduleError(f"{block.name_hint} does not make rows of a matrix product")
    *heads, queries = (axis.extent for axis in first._spatial[:-1])
    group = math.gcd(_heads_sharing(first), _heads_sharing(second))

    def for_shape(shape: Sequence[Size]) -> _IndexMap:
        counts = (_dims.product(shape[:n]) for n in range(len(shape)))
        ends = [n for n, count in enumerate(counts) if (count, shape[n]) == (_dims.product(heads), queries)]
        if not ends:
            raise ScheduleError(f"the shape {tuple(shape)} does not begin with the rows of the scores")
        # The products must keep their own last axes, though an axis of one element could pass for theirs.
        axis = len(heads) if len(heads) in ends else ends[0]

        def index_map(*i: Any) -> list[Any]:
            head = ravel(i[:axis], shape[:axis])
            return [head // group, head % group * queries + i[axis], *i[axis + 1 :]]

        return index_map

    return for_shape


def _heads_sharing(product: Block) -> int:
    """How many matrices in a row, of a product's batch, have the same B."""
    *heads, _, column = product._spatial
    operands = [load for load in operands_of(product) if column.var in axes_in(load)]
    indices = [index.size for load in operands for index in nodes_of(load, Index)]
    count = 1
    for head in reversed(heads):
        if not isinstance(head.extent, int):
            break
        size = next(n for n in range(head.extent, 0, -1) if _ignore_remainder(indices, head.var, n))
        count *= size
        if size < head.extent:
            break
    return count


def _ignore_remainder(indices: Sequence[Size], axis: Dim, size: int) -> bool:
    """Whether `indices` depend on `axis` only through `axis // size`."""
    if (extent := bound_of(axis)) % size != 0:
        return False
    quotient, remainder = _dims.loop_index("quotient", extent // size), _dims.loop_index("remainder", size)
    split = [_dims.substitute(index, {axis: quotient * size + remainder}) for index in indices]
    return size == 1 or remainder not in loops_in(split)


def _gathered_rows(sch: Schedule, product: BlockRV) -> list[BlockRV]:
    """The block that computes A, if the tile cannot read that in place."""
    node = sch.get(product)
    _, row, column, term = (axis.var for axis in node.iter_vars)
    update = update_of(node)
    if update is None or any(row_and_term_parts(a, row, column, term) for a in update.term.children):
        return []
    operands = enumerate(operands_of(node))
    numbers = [
        n for n, load in operands if {row, term}.issubset(axes_in(load)) and column not in axes_in(load)
    ]
    return [sch.cache_operand(product, number, with_arithmetic=True) for number in numbers[:1]]


def _blocks_in_task(count: Size, usual: int) -> Size:
    """An even share of a matrix's `count`. Once it has four tasks, those grow up to four times as long."""
    tasks = _dims.larger(_dims.smaller(4, _dims.ceildiv(count, usual)), _dims.ceildiv(count, 4 * usual))
    return _dims.larger(1, _dims.ceildiv(count, _dims.larger(1, tasks)))


def _panel_width(product: Block) -> int:
    (totals,), width = product._written, product._spatial[-1].extent
    is_wide = not isinstance(width, int) or width >= PANEL
    return PANEL if totals.dtype == "float32" and is_wide else tile_width(totals.dtype, width)


def _pack_at(sch: Schedule, packer: BlockRV, task: LoopRV) -> None:
    sch.compute_at(packer, task, preserve_unit_loops=True)
    node, (*_, panel, term, lane) = sch.get(packer), sch.get_loops(packer)
    if not any(_dims.stride_of(offset, node.iter_vars[-2].var) == 1 for offset in indices_in(node)):
        sch.reorder(term, panel)
        sch.vectorize(lane)
        sch.annotate(panel, "prefetch", True)  # A long cache comes from memory.
    elif sch.get(lane).extent == PANEL:  # A transpose: the C compiler reads 16 rows in vectors, and shuffles.
        sch.unroll(lane)
        sch.vectorize(term)
        sch.annotate(term, "prefetch", True)
