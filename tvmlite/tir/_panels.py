"""The forms in which the prebuilt tile can read B: panels of 16 columns, of float32 or of something narrower.

With p = n // 16 and j = n % 16, the weight in column n at depth k is one of:

    B[p, k, j]                                                                   float32
    float32(B[p, k, j])                                                          float16, bfloat16
    (float32(B[p, k, j]) - float32(Z[p, k // group, j])) * S[p, k // group, j]   int8
    the same, with (B[p, k] >> nibble_shift(n)) & 15 for B[p, k, j]              uint4, in a uint64

The zero points Z are int8, and the scales S float32.
"""

from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Apply, Cast, Const, Index, Load
from tvmlite.arith._intervals import loops_in, without_units
from tvmlite.runtime._machine import PANEL
from tvmlite.tir._nodes import Buffer
from tvmlite.tir._offsets import offset_of

FORMS = ("float16", "bfloat16", "int8", "uint4")  # In the order of _kernels/narrow.pxd.


class Strided(NamedTuple):
    buffer: Buffer
    start: Size
    stride: Size  # From one panel, or one row, to the next.


class Scaling(NamedTuple):
    scales: Strided
    zeros: Buffer  # Laid out as the scales are.
    group: Size | None  # How many terms share a scale. None: all.
    first: Size  # The number of the first term, counted from the start of a group.


class Panels(NamedTuple):
    weights: Strided  # Counted in weights, whatever their size.
    form: str
    scaling: Scaling | None = None


def nibble_shift(column: Any) -> Any:
    """The even columns take the low half of the word, which lets one broadcast serve a whole vector."""
    return column % 2 * 32 + (column // 2 - column // PANEL * (PANEL // 2)) * 4


def offset_in(load: Any, dtype: str) -> Size | None:
    offset = offset_of(load) if isinstance(load, Load) and load.dtype == dtype else None
    return None if offset is None else without_units(offset)


def is_free_of(size: Size | None, *loops: Dim) -> bool:
    return size is not None and not any(loop in loops for loop in loops_in([size]))


def panels_of(b: Any, row: Dim, column: Dim, term: Dim) -> Panels | None:
    """None unless the expression `b` has one of the forms."""
    loops = row, column, term
    match b:
        case Load(dtype="float32" as form):
            weights = _weights(b, *loops)
        case Cast(
            dtype="float32", bitwise=False, children=(Load(dtype="float16" | "bfloat16" as form) as x,)
        ):
            weights = _weights(x, *loops)
        case Apply(name="multiply", dtype="float32", children=(Apply(name="subtract") as difference, scale)):
            integer, zero = (x.children[0] if _is_conversion(x) else None for x in difference.children)
            is_int8 = isinstance(integer, Load) and integer.dtype == "int8"
            weights = _weights(integer, *loops) if is_int8 else _nibbles(integer, *loops)
            scaling = _scaling(scale, zero, *loops)
            return Panels(weights, "int8" if is_int8 else "uint4", scaling) if weights and scaling else None
        case _:
            return None
    return weights and Panels(weights, form)


def _is_conversion(node: Any) -> bool:
    return isinstance(node, Cast) and not node.bitwise


def _strided(buffer: Buffer, offset: Size, row: Dim, column: Dim, term: Dim) -> Strided | None:
    """`offset` is that of a column in the first step of its panel."""
    panel = _dims.floordiv(column, PANEL)
    jumps, start = _dims.partition(offset - without_units(column), [column])
    stride = PANEL + (0 if panel == 0 else _dims.long_division(jumps, panel)[0])
    is_even = jumps == (stride - PANEL) * panel and all(
        is_free_of(x, row, column, term) and x % PANEL == 0 for x in (start, stride)
    )
    return Strided(buffer, start, stride) if is_even else None


def _has_whole_panels(load: Load) -> bool:
    """The last panel is read whole, even if it has columns to spare."""
    return load.source.size % PANEL == 0


def _weights(load: Any, row: Dim, column: Dim, term: Dim) -> Strided | None:
    if (offset := offset_in(load, load.dtype)) is None or not _has_whole_panels(load):
        return None
    return _strided(load.source, offset - without_units(PANEL * term), row, column, term)


def _nibbles(integer: Any, row: Dim, column: Dim, term: Dim) -> Strided | None:
    match integer:
        case Apply(
            name="bitwise_and",
            children=(
                Apply(name="right_shift", children=(word, Cast(children=(Index(size=shift),)))),
                Const(value=15),
            ),
        ) if (offset := offset_in(word, "uint64")) is not None:
            if without_units(shift - nibble_shift(column)) == 0:
                first = PANEL * offset + without_units(column % PANEL - PANEL * term)
                return _strided(word.source, first, row, column, term)  # type: ignore[attr-defined]
    return None


def _scaling(scale: Any, zero: Any, row: Dim, column: Dim, term: Dim) -> Scaling | None:
    offset = offset_in(scale, "float32")
    if offset is None or offset != offset_in(zero, "int8") or not all(map(_has_whole_panels, (scale, zero))):
        return None
    by_term, rest = _dims.partition(offset, [term])
    if not (scales := _strided(scale.source, rest, row, column, term)):
        return None
    if by_term == 0 or by_term == PANEL * term:
        return Scaling(scales, zero.source, None if by_term == 0 else 1, 0)
    quotient = _dims.as_atom(_dims.floordiv(by_term, PANEL))
    if not quotient or quotient.function != "floordiv" or by_term != PANEL * quotient.dim:
        return None
    first, group = quotient.operands[0] - term, quotient.operands[1]
    is_plain = isinstance(group, int) and is_free_of(first, row, column, term) and _dims.is_nonnegative(first)
    return Scaling(scales, zero.source, group, first) if is_plain else None
