"""The operands of a product: which of its axes they use, and the layouts in which a tile reads them."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Load, nodes_of, ravel, substitute
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL
from tvmlite.tir._blocks import axes_in, is_float_product, is_same_element, sizes_of, sole_store, update_of
from tvmlite.tir._nodes import Block
from tvmlite.tir._panels import panels_of
from tvmlite.tir._scheduling._caches import operands_of
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV
from tvmlite.tir._tile import row_and_term_parts

MIN_COLUMNS = 4


class Roles(NamedTuple):
    """A product's axes, by their positions in its block."""

    batch: list[int]
    rows: list[int]
    column: int
    terms: list[int]
    extents: Sequence[Size]

    def as_matrices(self) -> Callable[..., list[Any]]:
        """The index map to (batch..., row, column) for a result. For a step, the term comes after those."""

        def index_map(*i: Any) -> list[Any]:
            groups = [*([n] for n in self.batch), self.rows, [self.column]]
            groups += [self.terms] * (len(i) == len(self.extents))
            return [ravel([i[n] for n in group], [self.extents[n] for n in group]) for group in groups]

        return index_map

    @property
    def are_in_order(self) -> bool:
        """Whether the result is stored as a batch of row-major matrices already."""
        order = [n for n in (*self.batch, *self.rows) if self.extents[n] != 1]
        return order == sorted(order) and self.column + 1 == self.terms[0]

    @property
    def is_matrices(self) -> bool:
        """Whether the result has just the axes (batch..., row, column)."""
        return self.rows == [self.column - 1] and self.column + 1 == self.terms[0]


def is_below(size: Size, limit: int) -> bool:
    return isinstance(size, int) and size < limit


def roles_in(block: Block) -> Roles | None:
    """None unless `block` is a product.

    One axis that only some operands use gives the columns, and those operands are B. The axes that B ignores
    are the rows, and the others are a batch.
    """
    extents = [axis.extent for axis in block.iter_vars]
    spatial, terms = range(len(block._spatial)), list(range(len(block._spatial), len(extents)))
    axes, update = [axis.var for axis in block.iter_vars], update_of(block)
    if update is None or 0 in extents or sizes_of(update.total.children) != axes[: len(spatial)]:
        return None
    used = [{n for n, axis in enumerate(axes) if axis in x} for x in map(axes_in, operands_of(block))]
    if len(used := [each for each in used if each.intersection(terms)]) < 2:
        return None
    wide = [n for n in spatial if not is_below(extents[n], MIN_COLUMNS)]
    # By custom B comes last. But in `B[k, j] * A[i, k]`, the result's own columns are the better choice.
    is_first = bool(wide) and used[0] - used[-1] == {wide[-1]} == {spatial[-1]}
    columns = [n for n in wide if n in used[0 if is_first else -1] and not all(n in each for each in used)]
    if not columns:
        return None
    in_b = set().union(*(each for each in used if columns[-1] in each))
    others = [n for n in spatial if n != columns[-1]]
    batch = [n for n in others if n in in_b and extents[n] != 1]
    return Roles(batch, [n for n in others if n not in batch], columns[-1], terms, extents)


def producer_of(sch: Schedule, block: BlockRV, operand: Load) -> BlockRV | None:
    if operand.source in sch.mod["main"].params:
        return None
    return next((each for each in sch.get_producers(block) if operand.source in sch.get(each)._written), None)


def read_in_place(sch: Schedule, block: BlockRV) -> None:
    """Inline each operand that is only a rearranged or widened copy, if the tile can read the original."""
    *_, row, column, term = (axis.var for axis in sch.get(block).iter_vars)
    # From the last, since inlining one may put several in its place.
    for number in reversed(range(len(operands_of(sch.get(block))))):
        operand = operands_of(sch.get(block))[number]
        producer, at = producer_of(sch, block, operand), sizes_of(operand.children)
        node: Any = producer and sch.get(producer)
        if producer and at and (copy := sole_store(node.body)):
            source = substitute(copy.value, dict(zip((axis.var for axis in node.iter_vars), at)))
            if panels_of(source, row, column, term) or row_and_term_parts(source, row, column, term):
                with contextlib.suppress(ScheduleError):
                    sch.compute_inline(producer)


def suits_prebuilt_tile(block: Block) -> bool:
    *_, row, column, term = (axis.var for axis in block.iter_vars)
    update = update_of(block)
    assert update is not None
    if (update.combiner, update.total.dtype) != ("add", "float32") or not is_float_product(update.term):
        return False
    is_wide = not is_below(block.iter_vars[-2].extent, PANEL)
    return any(
        row_and_term_parts(a, row, column, term)
        and ((is_wide and isinstance(b, Load)) or panels_of(b, row, column, term))
        for a, b in (update.term.children, update.term.children[::-1])
    )


def pack(sch: Schedule, block: BlockRV, width: int, with_arithmetic: bool = False) -> list[BlockRV]:
    """Have each B read from panels of `width` columns. Returns the blocks that fill those."""
    *_, row, column, term = (axis.var for axis in sch.get(block).iter_vars)

    def in_panels(*i: Any) -> list[Any]:
        return [*i[:-2], i[-2] // width, i[-1], i[-2] % width]

    options = {"with_arithmetic": True} if with_arithmetic else {}
    update, packers = update_of(sch.get(block)), []
    factors = update.term.children if update and width == PANEL else ()
    stored_so = [load for b in factors if panels_of(b, row, column, term) for load in nodes_of(b, Load)]
    for number, operand in enumerate(operands_of(sch.get(block))):
        is_stored_so = width == PANEL and panels_of(operand, row, column, term)
        if (
            is_stored_so
            or any(is_same_element(x, operand) for x in stored_so)
            or not {column, term}.issubset(axes_in(operand))
        ):
            continue
        packers.append(packer := sch.cache_operand(block, number, **options))
        producer = producer_of(sch, packer, operand)
        if producer and len(sch.get_consumers(producer)) == 1:
            with contextlib.suppress(ScheduleError):
                sch.compute_inline(producer)
        sch.transform_layout(packer, ("write", 0), in_panels, pad_value=0)
        if len(sch.get(packer).iter_vars) < len(*(x.shape for x in sch.get(packer)._written)):
            sch.transform_block_layout(packer, in_panels)
    return packers
