"""Primitives that count a loop's iterations another way, change their order, or say how they run."""

from collections.abc import Sequence
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import ravel, unravel
from tvmlite.arith._intervals import loops_in
from tvmlite.errors import ScheduleError
from tvmlite.tir._blocks import blocks_in, loops_feeding, update_of
from tvmlite.tir._conditions import guarded
from tvmlite.tir._dependence import dependence_through, separated, shared_buffers
from tvmlite.tir._nodes import MAX_NESTING, Block, Body, Buffer, For, ForKind, Stmt, name_of, nest, walk
from tvmlite.tir._rewrite import substitute
from tvmlite.tir._scheduling._definitions import name_of_statement
from tvmlite.tir._scheduling._state import BlockRV, LoopRV, Path, State


def _require_plain(loop: For, action: str) -> None:
    if loop.kind != ForKind.SERIAL or loop.annotations:
        mark = "annotated" if loop.kind == ForKind.SERIAL else loop.kind
        raise ScheduleError(f"{loop.loop_var} is {mark}, which would be lost; {action} it first")


def _recounted(state: State, body: Body, values: dict[Any, Size]) -> Body:
    """`body` with these loops replaced. The body of a block that is known to be closed has none of them."""
    blocks = [path[-1] for statement in body for path in blocks_in(statement)]
    return substitute(body, values, in_blocks=not all(x._key in state.coverage for x in blocks))  # type: ignore[attr-defined]


def _in_loops(variables: Sequence[Dim], innermost: For, body: Body) -> Body:
    (loop,) = nest(variables[-1:], body)
    return nest(variables[:-1], [loop._but(buffers=innermost.buffers)])


def _limited(body: Body, slack: Size) -> Body:
    def one(statement: Stmt) -> Body:
        if isinstance(statement, For):
            return (statement._but(body=_limited(statement.body, slack)),)
        if isinstance(statement, Block):
            return (statement._but(where=(*statement.where, slack)),)
        return guarded([slack], (statement,))

    return tuple(each for statement in body for each in one(statement))


def _extents(extent: Size, factors: Sequence[Any]) -> list[Size]:
    if len(factors) > MAX_NESTING:
        raise ScheduleError(f"a loop splits into at most {MAX_NESTING}, not {len(factors)}")
    given = [factor for factor in factors if factor is not None]
    if (
        not factors
        or len(factors) - len(given) > 1
        or not all(
            _dims.is_size(x) and not loops_in([x]) and (x == extent or _dims.is_nonnegative(x - 1))
            for x in given
        )
    ):
        raise ScheduleError(f"factors are whole numbers from 1, and at most one None, not {list(factors)}")
    known = _dims.product(x if isinstance(x, Dim) else int(x) for x in given)
    if known != extent and _dims.largest_number(known) > _dims.MAX_ELEMENTS:
        raise ScheduleError("these factors make more than 2^48 iterations; choose smaller ones")
    if len(given) == len(factors) and not _dims.is_nonnegative(known - extent):
        raise ScheduleError(
            f"factors {given} make {known} iterations, but the loop has {extent}; leave one None"
        )
    return [
        _dims.ceildiv(extent, known) if x is None else x if isinstance(x, Dim) else int(x) for x in factors
    ]


def _count(state: State, loop: For) -> Size:
    """An extent such as `n - 2` may be negative, and two of those must not multiply to a count."""
    if loops_in([loop.extent]):
        raise ScheduleError(
            f"the extent of {loop.loop_var} depends on another loop, so it cannot be recounted"
        )
    return loop.extent if state.is_count(loop.extent) else _dims.larger(0, loop.extent)


def split(
    state: State, loop: LoopRV, factors: Sequence[Any], preserve_unit_iters: bool = True
) -> list[LoopRV]:
    """Make one loop several, of these extents; one may be None. They need not divide the loop's."""
    path = state.loop_path(loop)
    _require_plain(old := path[-1], "split")
    if not isinstance(factors, list | tuple):
        raise ScheduleError(f"factors is a list, such as [None, {factors!r}]")
    extents = _extents(count := _count(state, old), factors)
    new = [_dims.loop_index(f"{name_of(old.loop_var)}_{n}", extent) for n, extent in enumerate(extents)]
    value = ravel([x if preserve_unit_iters or size != 1 else 0 for x, size in zip(new, extents)], extents)
    body = _recounted(state, old.body, {old.loop_var: value})
    if _dims.product(extents) != count:
        body = _limited(body, count - 1 - value)
    state.hand_on(path, [old], new)
    state.replace(path, _in_loops(new, old, body))
    return [LoopRV(each) for each in new]


def _band(state: State, loops: Sequence[LoopRV]) -> tuple[Path, list[For]]:
    """The path to the outermost of `loops`, and all loops from that to the innermost."""
    paths = sorted(map(state.loop_path, loops), key=len)
    if len(set(loops)) < len(loops):
        raise ScheduleError("a loop was given twice")
    if any(path[-1] not in paths[-1] for path in paths):
        raise ScheduleError("these loops are not inside one another")
    band = paths[-1][len(paths[0]) - 1 :]
    for node in band[:-1]:
        if not isinstance(node, For) or len(node.body) > 1 or node.buffers:
            raise ScheduleError(
                f"something else stands between {band[0].loop_var} and {band[-1].loop_var}; arrange loops "
                "before placing blocks in them"
            )
    return paths[0], band


def _roles(block: Block, loops: Sequence[For]) -> list[bool]:
    reducing = loops_feeding(block._reducing)
    return [loop.loop_var in reducing for loop in loops if loop.extent != 1]


def fuse(state: State, *loops: LoopRV, preserve_unit_iters: bool = True) -> LoopRV:
    """Make neighbouring loops one."""
    if not loops:
        raise ScheduleError("fuse takes neighbouring loops, outermost first")
    path, band = _band(state, loops)
    if [LoopRV(each.loop_var) for each in band] != list(loops):
        raise ScheduleError("fuse takes neighbouring loops, outermost first; reorder them before")
    if len(band) == 1:
        return loops[0]
    for each in band:
        _require_plain(each, "fuse")
    for block in walk(band[-1].body):
        if isinstance(block, Block) and block.init and len(set(_roles(block, band))) > 1:
            raise ScheduleError(
                f"a reduction's loop cannot be fused with one over the result of {block.name_hint}"
            )
    counts = {each.loop_var: _count(state, each) for each in band if each.extent != 1}
    name = "_".join([*(name_of(each.loop_var) for each in band), "fused"])
    fused = _dims.loop_index(name, _dims.product(counts.values()))
    values = {each.loop_var: 0 for each in band} | dict(zip(counts, unravel(fused, list(counts.values()))))
    state.hand_on(path, band, [fused])
    state.replace(path, _in_loops([fused], band[-1], _recounted(state, band[-1].body, values)))
    return LoopRV(fused)


def _only_accumulates(band: Sequence[For], buffer: Buffer, moved: Sequence[For]) -> bool:
    """Whether `moved` are loops of one reduction into `buffer`, whose terms may come in any order."""
    node: Any = band[-1]
    while not isinstance(node, Block):
        users = [child for child in node._children if child._uses(buffer)]
        if len(users) != 1 or not isinstance(node, For):
            return False
        (node,) = users
    return update_of(node) is not None and all(_roles(node, moved))


def reorder(state: State, *ordered_loops: LoopRV) -> None:
    """Put these loops in this order, in the places that they hold now.

    Changing the order of a reduction's loops among themselves changes how a float sum rounds.
    """
    if not ordered_loops:
        return
    path, band = _band(state, ordered_loops)
    by_handle, given = {LoopRV(loop.loop_var): loop for loop in band}, iter(ordered_loops)
    order = [
        by_handle[next(given)] if handle in ordered_loops else loop for handle, loop in by_handle.items()
    ]
    if order == band:
        return
    for position, loop in enumerate(order):
        if needed := [x.loop_var for x in order[position:] if x.loop_var in loops_in([loop.extent])]:
            raise ScheduleError(
                f"the extent of {loop.loop_var} depends on {needed[0]}, which must stay outside"
            )
    outer = [node.loop_var for node in path[:-1] if isinstance(node, For)]
    for buffer in shared_buffers(band[0]):
        # Even a reduction's loop of one iteration says where the init runs.
        blocks = (x for x in walk(band[-1].body) if isinstance(x, Block) and x.init and buffer in x._written)
        reducing = [loop for block in blocks for loop in loops_feeding(block._reducing)]
        free = [
            x for x in state.independent(path, band, buffer) if x.extent != 1 or x.loop_var not in reducing
        ]
        before, after = ([loop for loop in each if loop not in free] for each in (band, order))
        if before != after and outer:
            apart = separated([loop.loop_var for loop in before], band[:1], buffer, outer)
            apart.difference_update(reducing)
            before, after = (
                [loop for loop in each if loop.loop_var not in apart] for each in (before, after)
            )
        moved = [loop for loop, other in zip(before, after) if loop is not other]
        if moved and not _only_accumulates(band, buffer, before[before.index(moved[0]) :]):
            culprit = next((x for x in moved if not _only_accumulates(band, buffer, [x])), moved[0])
            names = " and ".join(str(loop.loop_var) for loop in moved)
            raise ScheduleError(f"{names} cannot change places: {dependence_through(culprit, buffer)}")
    body, buffers = band[-1].body, band[-1].buffers
    for loop in reversed(order):
        body, buffers = (loop._but(body=body, buffers=buffers),), ()
    state.replace(path, body)
    state.check(ordered_loops[0])


def _require_independent(statement: Stmt, passed: Sequence[Stmt]) -> None:
    for one, other in (pair for each in passed for pair in ((statement, each), (each, statement))):
        if buffer := next((x for x in one._written if other._uses(x)), None):
            name = name_of_statement(statement, buffer, buffer in statement._written)
            raise ScheduleError(
                f"{name} stands between the loops, and cannot move before them, since it uses {buffer.name}"
            )


def merge(state: State, *loops: LoopRV) -> LoopRV:
    """Make one loop of several, and likewise of the loops around them. What is between them moves before."""
    paths = [state.loop_path(loop) for loop in loops]
    if len(paths) < 2 or len(set(loops)) < len(loops):
        raise ScheduleError("merge takes two or more different loops")
    depth = next(
        n for n, nodes in enumerate(zip(*paths)) if len(set(nodes)) > 1 or n + 1 == min(map(len, paths))
    )
    parent, chains = paths[0][depth - 1], [path[depth:] for path in paths]
    siblings = getattr(parent, "body", ())
    places = [siblings.index(chain[0]) if chain[0] in siblings else -2 for chain in chains]
    is_plain = all(
        isinstance(x, For) and (x is chain[-1] or (len(x.body) == 1 and not x.buffers))
        for chain in chains
        for x in chain
    )
    if places != sorted(set(places)) or places[0] < 0 or not is_plain:
        raise ScheduleError(
            "merge takes loops of nests that follow one another, in order, with nothing around"
        )
    between = {n: siblings[n] for n in range(places[0], places[-1]) if n not in places}
    for place, statement in between.items():
        _require_independent(statement, [siblings[n] for n in places if n < place])
    if len({tuple(loop.extent for loop in chain) for chain in chains}) > 1:
        raise ScheduleError(
            "merge takes loops whose extents are equal, as are those of the loops around them"
        )
    new = [_dims.loop_index(name_of(loop.loop_var), loop.extent) for loop in chains[0]]
    users: dict[Buffer, list[list[For]]] = {}
    body: list[Stmt] = []
    for chain in chains:
        for loop in chain:
            _require_plain(loop, "merge")
        body += _recounted(state, chain[-1].body, {old.loop_var: each for old, each in zip(chain, new)})
        for buffer in {**chain[0]._read, **chain[0]._written}:
            users.setdefault(buffer, []).append(chain)
    outer = [node.loop_var for node in paths[0][:depth] if isinstance(node, For)]
    (merged,) = _in_loops(
        new, chains[0][-1]._but(buffers=tuple(x for c in chains for x in c[-1].buffers)), tuple(body)
    )
    assert isinstance(merged, For)
    shared = [buffer for buffer in shared_buffers(merged) if len(users[buffer]) > 1]
    for buffer in shared_buffers(merged):
        if buffer not in shared:
            kept = zip(users[buffer][0], new)
            state.apart.update([(x, buffer) for old, x in kept if (old.loop_var, buffer) in state.apart])
        elif len(separated(new, body, buffer, outer)) < len(new):
            raise ScheduleError(f"the loops cannot be merged: {dependence_through(merged, buffer)}")
        elif not outer:
            state.apart.update((loop, buffer) for loop in new)
    together = parent._but(
        body=(*siblings[: places[0]], *between.values(), merged, *siblings[places[-1] + 1 :])
    )
    if depth > 1:
        state.replace(paths[0][:depth], [together])
    else:
        state.function = together
    for buffer in shared:
        state.localise(buffer)
    state.check(LoopRV(new[-1]))
    return LoopRV(new[-1])


def add_unit_loop(state: State, block_or_loop: BlockRV | LoopRV) -> LoopRV:
    """Put a loop of one iteration around a block or a loop."""
    path, unit = _path_of(state, block_or_loop), _dims.loop_index("u", 1)
    state.replace(path, nest([unit], path[-1:]))
    return LoopRV(unit)


def _path_of(state: State, handle: BlockRV | LoopRV) -> Path:
    return state.loop_path(handle) if isinstance(handle, LoopRV) else state.block_path(handle)


def _mark(state: State, loop: LoopRV, kind: ForKind) -> None:
    path = state.loop_path(loop)
    if kind != ForKind.UNROLLED:
        state.hand_on(path, path[-1:], [])
    state.replace(path, [path[-1]._but(kind=kind)])
    state.check(loop)


def parallel(state: State, loop: LoopRV) -> None:
    """Share the loop's iterations among the threads."""
    _mark(state, loop, ForKind.PARALLEL)


def vectorize(state: State, loop: LoopRV) -> None:
    """Run the loop's iterations side by side, in the lanes of vectors."""
    _mark(state, loop, ForKind.VECTORIZED)


def unroll(state: State, loop: LoopRV) -> None:
    """Write the loop's body out once for each iteration."""
    _mark(state, loop, ForKind.UNROLLED)


def annotate(state: State, block_or_loop: BlockRV | LoopRV, ann_key: str, ann_val: Any) -> None:
    """Attach a value for a later pass to read. Lowering reads "prefetch" on a loop."""
    path = _path_of(state, block_or_loop)
    if not isinstance(ann_key, str) or not isinstance(ann_val, bool | int | float | str | list | tuple):
        raise ScheduleError("an annotation has a name, and a number, a string or a list as its value")
    state.replace(path, [path[-1]._but(annotations={**path[-1].annotations, ann_key: ann_val})])


def unannotate(state: State, block_or_loop: BlockRV | LoopRV, ann_key: str) -> None:
    """Remove an annotation."""
    path = _path_of(state, block_or_loop)
    if ann_key not in (annotations := path[-1].annotations):
        raise ScheduleError(
            f"there is no annotation {ann_key!r}; there are: {', '.join(annotations) or 'none'}"
        )
    state.replace(path, [path[-1]._but(annotations={k: v for k, v in annotations.items() if k != ann_key})])
