"""Several blocks that work row by row, under one loop over their leading axes.

Softmax and layer norm each make a few passes over a row. Run together, a few rows at a time, those passes
find their data in the L1 cache, and what they hand on never reaches main memory.
"""

import functools
from collections.abc import Sequence

from tvmlite.arith import _dims
from tvmlite.arith._dims import Shape, Size
from tvmlite.runtime._machine import this_machine
from tvmlite.schedules._common import RULE, Choose, at_most, share
from tvmlite.schedules._elementwise import innermost_run
from tvmlite.schedules._reduction import arrange_reduction
from tvmlite.tir._nodes import Block, RowCall
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV

_MOST_ROWS = 32


def is_row_call(block: Block) -> bool:
    return isinstance(block.body[0], RowCall)


def _shape_of(block: Block) -> Shape:
    """Of its result. A row kernel's block has no axis for the columns."""
    return (
        *(axis.extent for axis in block._spatial),
        *(x.length for x in block.body if isinstance(x, RowCall)),
    )


def leading_axes(blocks: Sequence[Block]) -> int:
    """How many axes number the rows of all of `blocks`; 0 if they do not look as if they work by rows."""
    passes = [block for block in blocks if block._reducing or is_row_call(block)]
    if not passes or len(blocks) < 2:
        return 0
    shape = _shape_of(first := passes[0])
    if is_row_call(first) or shape[-1:] == (1,):
        shape = shape[:-1]
    elif len(first._reducing) > 1 or len(passes) == 1:
        return 0
    are_alike = all(tuple(x.extent for x in block._spatial[: len(shape)]) == shape for block in blocks)
    return len(shape) if are_alike and _dims.product(shape) != 1 else 0


def schedule_rows(sch: Schedule, blocks: Sequence[BlockRV], leading: int, choose: Choose) -> None:
    nodes = [sch.get(block) for block in blocks]
    width = functools.reduce(_dims.larger, [1, *(_dims.product(_shape_of(x)[leading:]) for x in nodes)])
    # The rows take a quarter of the cache, as there are a few buffers of them.
    floats = this_machine().l1 // 4 // choose(f"{nodes[0].name_hint}: parts of the L1 cache", (4, 2, 1, 8))
    axis, rows = _cut(_shape_of(nodes[0])[:leading], _dims.smaller(_MOST_ROWS, floats // width + 1))
    pieces = []
    for block in blocks:
        arrange_row(sch, block, leading, choose)
        pieces.append(sch.split(sch.get_loops(block)[axis], [None, rows])[0])
    if len(pieces) > 1:
        sch.merge(*pieces)
    sch.annotate(share(sch, sch.get_loops(blocks[0])[: axis + 1]), RULE, "rows")


def arrange_row(sch: Schedule, block: BlockRV, leading: int, choose: Choose) -> None:
    """Arrange the work on one row: all but the first `leading` loops."""
    if sch.get(block)._reducing:
        arrange_reduction(sch, block, choose, leading)
    elif loops := innermost_run(sch, block, leading):
        sch.vectorize(loops[-1])


def _cut(shape: Shape, rows: Size) -> tuple[int, Size]:
    """The axis to split, and the factor, so that a piece has at most this many rows."""
    axis = len(shape) - 1
    while axis and (shape[axis] == 1 or (isinstance(rows, int) and shape[axis] in range(1, rows + 1))):
        axis, rows = axis - 1, rows // shape[axis]
    return axis, at_most(rows, shape[axis])
