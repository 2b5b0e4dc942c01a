"""The nest of loops that `tensorize(loop, "tvmlite.tile")` can hand to the prebuilt register tile.

    for m, n:
        C[m, n] = 0
        for k:
            C[m, n] += A[m, k] * B[n // 16, k, n % 16]

All are float32. A may have any layout in which the row and the term each add their own part to the offset, as
in a transposed matrix or a convolution's windows. B is in panels of 16 columns, perhaps of narrower weights
(see _panels.py), and C's columns are adjacent. The tile does what `schedules/_product.py` makes of any other
product, but is compiled only once, at installation.
"""

from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Apply, Const, Load
from tvmlite.arith._intervals import without_units
from tvmlite.errors import ScheduleError
from tvmlite.runtime._machine import PANEL
from tvmlite.tir._blocks import is_same_element, with_explicit_reductions
from tvmlite.tir._lowering._remove_blocks import unbound
from tvmlite.tir._lowering._trim_loops import trimmed
from tvmlite.tir._nodes import Buffer, BufferStore, For, ForKind, IfThenElse, bound_of
from tvmlite.tir._panels import Panels, Strided, is_free_of, offset_in, panels_of

TILE = "tvmlite.tile"


class Tile(NamedTuple):
    rows: For
    columns: For
    terms: For
    a: Buffer
    by_row: Size
    by_term: Size
    b: Panels
    c: Strided


def row_and_term_parts(a: Any, row: Dim, column: Dim, term: Dim) -> tuple[Size, Size] | None:
    """The offset of an element of A, as a sum."""
    if (offset := offset_in(a, "float32")) is None:
        return None
    by_term, by_row = _dims.partition(offset, [term])
    return (by_row, by_term) if is_free_of(by_term, row) and is_free_of(offset, column) else None


def _rows_of(c: Load, row: Dim, column: Dim, term: Dim) -> Strided | None:
    if (
        not c.children
        or (offset := offset_in(c, "float32")) is None
        or (stride := _dims.stride_of(offset, row)) is None
    ):
        return None
    start = offset - stride * row - without_units(column)
    is_even = all(is_free_of(x, row, column, term) for x in (start, stride))
    # Rows must not overlap, since the tile does not finish them one after another.
    *leading, last = (without_units(index.size) for index in c.children)  # type: ignore[attr-defined]
    has_own_axis = is_free_of(last, row) and all(is_free_of(index, column) for index in leading)
    are_apart = bound_of(row) == 1 or (has_own_axis and stride != 0)
    return Strided(c.source, start, stride) if is_even and are_apart else None


def _nest_in(loop: Any) -> tuple[For, For, Any] | None:
    """The loops over columns and terms, and the `fma` in them."""
    match loop:
        case For(
            body=(For(body=(BufferStore(value=Const()) as start, For(body=(step,)) as terms)) as columns,)
        ):
            if (
                isinstance(step, BufferStore)
                and isinstance(step.value, Apply)
                and step.value.name == "fma"
                and not any(start.value.value.tobytes())  # type: ignore[attr-defined]
                and all(is_same_element(x, *step._targets) for x in (*start._targets, step.value.children[2]))
                and all(x.kind == ForKind.SERIAL and not x.buffers for x in (loop, columns, terms))
                and all(is_free_of(x.extent, loop.loop_var, columns.loop_var) for x in (columns, terms))
                and sum(load.source is step.buffer for load in step._loads) == 1
            ):
                return columns, terms, step.value
    return None


def tile_in(loop: Any) -> Tile:
    """The parts of a lowered nest. Raises if the tile cannot run it."""
    if not (nest := _nest_in(loop)):
        raise ScheduleError(
            "the tile takes plain loops over the rows, columns and terms of `C += A * B`, from 0"
        )
    columns, terms, value = nest
    variables, (left, right, total) = [x.loop_var for x in (loop, columns, terms)], value.children
    if not (c := _rows_of(total, *variables)):
        raise ScheduleError("the tile needs a float32 result whose columns are adjacent; use cache_write")
    for a, b in ((left, right), (right, left)):
        if (panels := panels_of(b, *variables)) and (parts := row_and_term_parts(a, *variables)):
            return Tile(loop, columns, terms, a.source, *parts, panels, c)
    raise ScheduleError(
        f"the tile reads B[n // {PANEL}, k, n % {PANEL}], and an A whose offset is a part for the row plus a "
        "part for the term; use cache_read and transform_layout"
    )


def require_tile(path: list[Any]) -> None:
    """Raise unless the tile can run the loop at the end of `path`."""
    around = [node.loop_var for node in path[:-1] if isinstance(node, For)]
    body: Any = trimmed(unbound(with_explicit_reductions((path[-1],), tuple(around)), {}), keep_units=True)
    if len(body) == 1 and isinstance(body[0], IfThenElse):  # It does not depend on the tile's own loops.
        body = body[0].then_case
    tile_in(body[0] if len(body) == 1 else None)
