"""DeferRareLanes: keep a branch that is seldom taken out of a loop, so that the loop vectorises.

A stretch of the loop runs as if every `likely` condition held, and notes whether one did not. Only then does
it run again, as written. So each lane gets the value of the whole expression, wherever it stands.

    for i in range(4096):                      for s in range(4):
        B[i] = if_then_else(          ->           for i in stretch s:
            likely(abs(A[i]) <= 100),                  worst = max(worst, bits of abs(A[i]))
            usual(A[i]),                               B[i] = usual(A[i])
            rare(A[i]))                            if worst > bits of 100:
                                                       for i in stretch s: as on the left

The second run is in vectors too, with a `select` for the branch, unless a side calls the C library or could
do harm in a lane that is not its own.

A loop that reads what it overwrites, as a sum does, saves those elements first, and restores them before the
second run.
"""

import functools
from collections.abc import Callable, Sequence

from tvmlite.arith import _dims
from tvmlite.arith._expr import Expr, Load, apply, const, ravel
from tvmlite.arith._intervals import loops_in
from tvmlite.arith._walk import post_order
from tvmlite.tir._lowering._speculation import (
    Limit,
    can_speculate,
    is_delicate,
    is_hinted,
    speculated,
    with_both_sides,
)
from tvmlite.tir._nodes import (
    Body,
    Buffer,
    BufferStore,
    For,
    ForKind,
    IfThenElse,
    PrimFunc,
    Stmt,
    bound_of,
    name_of,
    nest,
    sizes_in,
    store,
    walk,
)
from tvmlite.tir._offsets import offset_of
from tvmlite.tir._rewrite import rewrite, substitute, with_parts

_STRETCH = 1024  # Elements: enough to pay for the test at the end, and few to do again.
_FEWEST_LANES = 8


def defer_rare_lanes(function: PrimFunc) -> PrimFunc:
    return function._but(body=_deferred(function.body))


def _deferred(body: Body) -> Body:
    return tuple(_as_stretches(statement) or with_parts(statement, _deferred) for statement in body)


def _as_stretches(loop: Stmt) -> For | None:
    """None unless `loop` is the one to cut: the loops inside it must make up no more than half a stretch."""
    if not isinstance(loop, For):
        return None
    loops = [loop]
    while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], For):
        loops.append(inner)
    inside = _dims.product(each.extent for each in loops[1:])
    if not all(isinstance(each.extent, int) and each.kind != ForKind.PARALLEL for each in loops[1:]):
        return None
    if inside not in range(1, _STRETCH // 2 + 1) or not _is_suitable(loops):
        return None
    if isinstance(loop.extent, int) and loop.extent * inside < _FEWEST_LANES:
        return None

    step = _STRETCH // inside
    if isinstance(loop.extent, int):  # Stretches of about one length.
        step = _dims.ceildiv(loop.extent, _dims.ceildiv(loop.extent, step))
    count, is_parallel = _dims.ceildiv(loop.extent, step), loop.kind == ForKind.PARALLEL
    which, within = _dims.loop_index("stretch", count), _dims.loop_index(name_of(loop.loop_var), step)
    start = 0 if count == 1 else which * step
    stretch = loop._but(
        loop_var=within,
        extent=step if count * step == loop.extent else _dims.smaller(step, loop.extent - start),
        kind=ForKind.SERIAL if is_parallel else loop.kind,
        body=substitute(loop.body, {loop.loop_var: start + within}),
    )
    body, buffers = _run_twice(stretch)
    return For(which, 0, count, ForKind.PARALLEL if is_parallel else ForKind.SERIAL, body, buffers=buffers)


def _nodes_in(statement: Stmt) -> list[Expr]:
    return [node for root in (*statement._inputs, *statement._targets) for node in post_order(root)]


def _is_suitable(loops: Sequence[For]) -> bool:
    statements = list(walk(loops[-1].body))
    if not all(isinstance(each, BufferStore | IfThenElse) for each in statements):
        return False
    stores = [each for each in statements if isinstance(each, BufferStore)]
    if not any(is_hinted(node) for each in stores for node in post_order(each.value)):
        return False
    if not all(can_speculate(each.value) and not is_delicate(each._targets[0]) for each in stores):
        return False
    # A wrong value that is read back must not decide what is read or written next.
    return loops[0]._written.keys().isdisjoint(loops[0]._read) or not any(
        any(map(is_delicate, _nodes_in(each))) or (isinstance(each, IfThenElse) and each._loads)
        for each in statements
    )


def _run_twice(stretch: For, is_repeatable: bool = False) -> tuple[Body, list[Buffer]]:
    """The statements for one stretch, and the buffers that they need.

    If it `is_repeatable`, it reads only those of its own results that it leaves as they are.
    """
    loops = [each for each in walk([stretch]) if isinstance(each, For)]
    # Under an outer loop each lane keeps its own worst key, so that the lanes are combined only once.
    lanes = [loops[-1].loop_var] if loops[1:] and loops[-1].extent >= _FEWEST_LANES else []
    worst: dict[Limit, Buffer] = {}

    def guess(statement: Stmt) -> list[Stmt] | None:
        if not isinstance(statement, BufferStore):
            return None
        value, keys = speculated(statement.value)
        for limit in keys:
            worst.setdefault(limit, _local("worst", lanes, limit.dtype))
        notes = [_raised(worst[limit][lanes], key) for limit, key in keys.items()]
        return [*notes, statement._but(value=value)]

    first = rewrite([stretch], guess)
    overall = {limit: _local("worst", (), limit.dtype) if lanes else each for limit, each in worst.items()}
    # They start at their limits: gcc would fill them with zeros by a slow string instruction.
    before = nest(lanes, [store(each[lanes], const(limit.most, each.dtype)) for limit, each in worst.items()])
    after: Body = ()
    if lanes:
        after = tuple(store(each[()], const(0, each.dtype)) for each in overall.values())
        after += nest(lanes, [_raised(overall[limit][()], each[lanes]) for limit, each in worst.items()])
    passes = (each[()] <= limit.most for limit, each in overall.items())
    failed = apply("logical_not", apply("likely", functools.reduce(_both, passes)))

    private, variables = {x for each in loops for x in each.buffers}, [each.loop_var for each in loops]
    saved = {
        each: _element_for(each._targets[0], variables)
        for each in walk([stretch])
        if isinstance(each, BufferStore) and each.buffer in stretch._read and each.buffer not in private
    }
    saved = {} if is_repeatable else saved
    save, restore = _copies(stretch, saved, store), _copies(stretch, saved, lambda a, b: store(b, a))
    second, its_buffers = _second_run(stretch)
    again = IfThenElse(failed, (*restore, *second))
    buffers = [*(worst | overall).values(), *worst.values(), *(each.source for each in saved.values())]
    return (*save, *before, *first, *after, again), list(dict.fromkeys(buffers + its_buffers))


def _second_run(stretch: For) -> tuple[Body, list[Buffer]]:
    """It computes both sides in vectors where it can. A rare side may have rare lanes of its own."""
    values = {x: with_both_sides(x.value) for x in walk([stretch]) if isinstance(x, BufferStore)}
    if all(value is each.value for each, value in values.items()):
        return rewrite([stretch], _plain), []
    if keeps_results := _first_run_stands(stretch):
        ((only, value),) = values.items()
        values = {only: value.with_children([value.children[0], only._targets[0], value.children[2]])}
    (wider,) = rewrite([stretch], lambda x: x._but(value=values[x]) if x in values else None)
    has_hints = any(is_hinted(node) for value in values.values() for node in post_order(value))
    return _run_twice(wider, keeps_results) if has_hints else ((wider,), [])  # type: ignore[arg-type]


def _first_run_stands(stretch: For) -> bool:
    """Whether the usual lanes' results are in place: it is one store of one hint, to consecutive elements."""
    *loops, last = walk([stretch])
    if not (all(isinstance(x, For) for x in loops) and isinstance(last, BufferStore)):
        return False
    if not is_hinted(last.value) or last.buffer in stretch._read:
        return False
    if any(is_hinted(node) for part in last.value.children[:2] for node in post_order(part)):
        return False
    variables = [each.loop_var for each in loops]
    start = offset_of(last._targets[0]) - ravel(variables, [each.extent for each in loops])
    return not any(variable in loops_in([start]) for variable in variables)


_both = functools.partial(apply, "logical_and")


def _local(name: str, variables: Sequence[_dims.Dim], dtype: str) -> Buffer:
    return Buffer(name, tuple(map(bound_of, variables)), dtype, "local")


def _raised(worst: Load, key: Expr) -> Stmt:
    return store(worst, apply("maximum", worst, key))


def _plain(statement: Stmt) -> Stmt | None:
    return statement._but(kind=ForKind.SERIAL, annotations={}) if isinstance(statement, For) else None


def _element_for(target: Load, variables: Sequence[_dims.Dim]) -> Load:
    """Where to keep a copy of `target`."""
    used = loops_in(index.size for index in target.children)  # type: ignore[attr-defined]
    own = [variable for variable in variables if variable in used]
    return _local("saved", own, target.dtype)[own]


def _copies(stretch: For, saved: dict[BufferStore, Load], copy: Callable[[Load, Load], Stmt]) -> Body:
    """The loops and conditions of `stretch`, around a `copy` for each store that is saved."""

    def rule(statement: Stmt) -> Stmt | Body | None:
        if isinstance(statement, BufferStore):
            return copy(saved[statement], statement._targets[0]) if statement in saved else ()
        if not statement._children:
            return ()
        if not isinstance(statement, For):
            return None
        if statement.loop_var not in loops_in(sizes_in(statement.body)):  # No loop of a stretch is empty.
            return statement.body
        return statement._but(kind=ForKind.SERIAL, annotations={}, buffers=())

    return rewrite([stretch], rule)
