"""What the prebuilt tile is told about a product.

It reads A in place, in runs of evenly spaced elements: step j of run r is at `row_offsets[row] +
run_offsets[r] + j * stride`. Those two tables express any strides, so a transposed operand or a convolution's
window costs no copy.
"""

from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Index
from tvmlite.runtime._machine import PANEL, this_machine
from tvmlite.tir._nodes import Buffer, For, ForKind, bound_of, store
from tvmlite.tir._panels import FORMS
from tvmlite.tir._tile import Tile

TILE_FUNCTIONS = _PLAIN, _NARROW = "multiply_panels", "multiply_narrow_panels"

Argument = tuple[Buffer, Size] | Size | None  # A pair stands for an address, and None for a null one.


class TileCall(NamedTuple):
    function: str
    buffers: list[tuple[Buffer, For | None]]  # Its own, each with the loop that fills it.
    arguments: list[Argument]


class _Runs(NamedTuple):
    length: Size
    skipped: Size  # Steps of the first run that come before the first term.
    stride: Size


def _runs(offset: Size, term: Dim) -> _Runs | None:
    """Steps are even until a quotient of the term, as by a window's width, moves on. None: for ever."""
    atoms = [
        x
        for x in dict.fromkeys(_dims.atoms_in([offset]))
        if x.function and term in (y.dim for y in x.symbols)
    ]
    if not atoms and _dims.stride_of(offset, term) is not None:
        return None
    stride = _dims.stride_of(_dims.with_atoms(offset, dict.fromkeys(atoms, 0)), term)
    are_quotients = all(x.function == "floordiv" and _dims.stride_of(x.operands[0], term) == 1 for x in atoms)
    are_alone = all(len(set(x) & {*atoms, _dims.as_atom(term)}) < 2 for x in _dims.terms_of(offset))
    for dividend, length in (x.operands for x in atoms if stride is not None and are_quotients and are_alone):
        if all(
            _dims.partition(x.operands[1], [term])[0] == 0
            and _dims.long_division(x.operands[1], length)[1] == 0
            and _dims.long_division(x.operands[0] - dividend, length)[1] == 0
            for x in atoms
        ):
            return _Runs(length, (dividend - term) % length, stride)  # type: ignore[arg-type]
    return _Runs(1, 0, 0)


def _table(name: str, variable: Dim, count: Size, offset: Size) -> tuple[Buffer, For]:
    table = Buffer(name, (bound_of(variable),), "int64", "local")
    loop = For(variable, 0, bound_of(variable), ForKind.SERIAL, [store(table[variable], Index(offset))])
    return table, loop._but(extent=count)


def call_for(tile: Tile) -> TileCall:
    term, depth = tile.terms.loop_var, tile.terms.extent
    if runs := _runs(tile.by_term, term):
        most, count = (
            _dims.ceildiv(bound_of(term), runs.length) + 1,
            _dims.ceildiv(runs.skipped + depth, runs.length),
        )
        run = _dims.loop_index("run", most)
        start = _dims.substitute(tile.by_term, {term: run * runs.length - runs.skipped})
    else:
        runs = _Runs(depth, 0, _dims.stride_of(tile.by_term, term) or 0)
        run, count, start = _dims.loop_index("run", 1), 1, 0
    tables: list[tuple[Buffer, For | None]] = [
        _table("row_offsets", tile.rows.loop_var, tile.rows.extent, tile.by_row),
        _table("run_offsets", run, count, start),
    ]
    a = [(tile.a, 0), *((table, 0) for table, _ in tables), *runs]
    (b, b_start, b_stride), c = tile.b.weights, [(tile.c.buffer, tile.c.start), tile.c.stride]
    arguments: list[Any] = [*a, (b, 0), b_start, b_stride, *c, tile.rows.extent, tile.columns.extent, depth]
    if tile.b.form == "float32":
        return TileCall(_PLAIN, tables, arguments)
    widened = Buffer("widened", (this_machine().tile_panels, bound_of(term), PANEL), "float32", "local")
    arguments += [FORMS.index(tile.b.form), (widened, 0)]
    if tile.b.scaling:
        (scales, at, stride), zeros, group, first = tile.b.scaling
        arguments += [(scales, at), (zeros, at), stride, depth if group is None else group, first]
    else:
        arguments += [None, None, 0, 0, 0]
    return TileCall(_NARROW, [*tables, (widened, None)], arguments)
