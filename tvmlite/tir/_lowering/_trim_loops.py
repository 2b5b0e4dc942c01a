"""TrimLoops: move each condition as far out as it goes, and into a loop's extent where it only ends the loop.

    for j in range(8):                         if i < 5:
        if i < 5 and 8*k + j < n: ...   ->         for j in range(min(8, n - 8*k)): ...

A loop of one iteration goes too. A vectorized loop that stores one side of a choice, the same in every lane,
becomes a choice of two loops.
"""

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Branch
from tvmlite.arith._intervals import loops_in
from tvmlite.tir._conditions import guarded, slacks_of
from tvmlite.tir._nodes import (
    Body,
    BufferStore,
    For,
    ForKind,
    IfThenElse,
    PrimFunc,
    Stmt,
    bound_of,
    sizes_in,
    walk,
)
from tvmlite.tir._rewrite import substitute, with_parts

_Guarded = tuple[list[Size], Body]  # Statements that run if all of these are 0 or more.


def trim_loops(function: PrimFunc) -> PrimFunc:
    return function._but(body=trimmed(function.body))


def trimmed(body: Body, keep_units: bool = False) -> Body:
    return guarded(*_shared(body, keep_units))


def limit_of(slack: Size, variable: Dim) -> Size | None:
    """The number of iterations for which `slack` holds, if it holds for the first ones only."""
    stride = _dims.stride_of(slack, variable)
    if not isinstance(stride, int) or stride >= 0:
        return None
    return _dims.floordiv(slack - stride * variable, -stride) + 1


def _shared(body: Body, keep_units: bool) -> _Guarded:
    """The conditions that all of the statements stand under, and the statements without those."""
    parts = [_one(statement, keep_units) for statement in body]
    shared = [x for x in (parts[0][0] if parts else ()) if all(x in slacks for slacks, _ in parts)]
    rest = (guarded([x for x in slacks if x not in shared], inner) for slacks, inner in parts)
    return shared, tuple(statement for each in rest for statement in each)


def _one(statement: Stmt, keep_units: bool) -> _Guarded:
    if isinstance(statement, For):
        return _loop(statement, keep_units or "tensorize" in statement.annotations)
    if isinstance(statement, IfThenElse) and not statement.else_case:
        own, are_all = slacks_of(statement.condition)
        if are_all:
            slacks, body = _shared(statement.then_case, keep_units)
            return list(dict.fromkeys([*(x for x in own if not _dims.is_nonnegative(x)), *slacks])), body
    return [], (with_parts(statement, lambda part: trimmed(part, keep_units)),)


def _loop(loop: For, keep_units: bool) -> _Guarded:
    slacks, body = _shared(loop.body, keep_units)
    variable, extent, outside, inside = loop.loop_var, loop.extent, [], []
    for slack in slacks:
        if variable not in loops_in([slack]):
            outside.append(slack)
        elif (limit := limit_of(slack, variable)) is None:
            inside.append(slack)
        else:
            extent = _dims.smaller(extent, limit)
    body = guarded(inside, body)
    if extent == 1 and not (keep_units or loop.buffers):
        return outside, substitute(body, {variable: 0}) if variable in loops_in(sizes_in(body)) else body
    loop = loop._but(extent=extent, body=body)
    if loop.kind == ForKind.UNROLLED and any(map(_is_remainder, walk([loop]))):  # Copies would gain nothing.
        loop = loop._but(kind=ForKind.SERIAL)
    return outside, (_unswitched(loop),)


def _unswitched(loop: For) -> Stmt:
    match loop.body:
        case (BufferStore(value=Branch(children=(condition, *sides))) as statement,):
            slacks, are_all = slacks_of(condition)
            if loop.kind == ForKind.VECTORIZED and are_all and loop.loop_var not in loops_in(slacks):
                return IfThenElse(condition, *((loop._but(body=(statement._but(value=x),)),) for x in sides))
    return loop


def _is_remainder(statement: Stmt) -> bool:
    return (
        isinstance(statement, For)
        and statement.kind != ForKind.SERIAL
        and isinstance(bound_of(statement.loop_var), int)
        and not isinstance(statement.extent, int)
    )
