"""What a block must be for a primitive to move or rewrite it: the one definition of one buffer."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Branch, Expr, Index, Load
from tvmlite.arith._intervals import invert, loops_in, proves, without_units
from tvmlite.arith._walk import post_order
from tvmlite.errors import ScheduleError
from tvmlite.tir._blocks import is_same_element, sizes_of
from tvmlite.tir._bounds import Scope
from tvmlite.tir._conditions import guarded
from tvmlite.tir._nodes import (
    Block,
    Buffer,
    BufferStore,
    For,
    ForKind,
    IfThenElse,
    IterVar,
    RowCall,
    Stmt,
    walk,
)
from tvmlite.tir._rewrite import map_accesses, substitute
from tvmlite.tir._scheduling._state import BlockRV, Coverage, Path, State


class Definition(NamedTuple):
    path: Path
    block: Block
    buffer: Buffer
    indices: list[Size]  # Of the one element that an instance writes. No other instance's are the same.


def name_of_statement(statement: Stmt, buffer: Buffer, writes: bool) -> str:
    blocks = (x for x in walk([statement]) if isinstance(x, Block))
    return next((x.name_hint for x in blocks if buffer in (x._written if writes else x._read)), "a statement")


def others(path: Path) -> list[Stmt]:
    """All statements beside `path`, in order: together with its end, they are all of its start."""
    before: list[Stmt] = []
    after: list[Stmt] = []
    for parent, child in itertools.pairwise(path):
        place = (children := parent._children).index(child)
        before, after = before + children[:place], children[place + 1 :] + after
    return before + after


def definition(
    state: State, handle: BlockRV | str, whole: bool = False, alone: bool = True, in_rows: bool = False
) -> Definition:
    """With `whole`, the block must run every instance. With `alone`, nothing else may write its buffer.

    With `in_rows`, an instance may be a row kernel's. The indices are then those of its row's first element.
    """
    path = state.block_path(handle)
    block, coverage = path[-1], state.coverage.get(path[-1]._key)
    name = block.name_hint
    if coverage is None:
        raise ScheduleError(f"the loops around {name} cannot be shown to run each of its instances once")
    if whole and coverage is not Coverage.WHOLE:
        raise ScheduleError(f"{name} is computed only where it is needed; take this step before compute_at")
    statements = list(walk(block._children))
    targets = [target for statement in statements for target in statement._targets]
    indices = sizes_of(targets[0].children) if targets else None
    if (
        indices is None
        or not {axis.var for axis in block.iter_vars}.issuperset(loops_in(indices))
        or any(isinstance(x, RowCall) and not (in_rows and _fills_own_row(x)) for x in statements)
        or not all(is_same_element(x, targets[0]) for x in targets)
    ):
        raise ScheduleError(f"{name} does not write exactly one element, chosen by its axes")
    buffer, spatial = targets[0].source, [axis.var for axis in block._spatial]
    if indices != spatial:
        element = [_dims.loop_index("element", size) for size in buffer.shape]
        is_spatial = _dims.partition(sum(x * x for x in indices), [x.var for x in block._reducing])[0] == 0
        is_flat = _flat(indices, buffer.shape) == _flat(spatial, [x.extent for x in block._spatial])
        if not is_flat and (not is_spatial or len(invert(indices, element, spatial)) < len(spatial)):
            raise ScheduleError(f"several instances of {name} may write one element of {buffer.name}")
    require_inside(state, block, targets[0])
    own = [load for statement in statements for load in statement._loads if load.source is buffer]
    if not all(is_same_element(load, targets[0]) for load in own) or (own and alone and not block.init):
        raise ScheduleError(
            f"{name} reads {buffer.name} as well as writing it, so it depends on what came before"
        )
    for statement in others(path) if alone else ():
        if buffer in statement._written:
            raise ScheduleError(
                f"{name_of_statement(statement, buffer, True)} writes {buffer.name} too, as {name} does"
            )
    return Definition(path, block, buffer, indices)


def _fills_own_row(call: RowCall) -> bool:
    starts = sizes_of(call.target.children[-1:])
    return starts == [0] and call.source.source is not call.target.source


def require_inside(state: State, block: Block, element: Load) -> None:
    """Each instance of `block` must have such an element, even if a condition keeps it from that."""
    statements = list(walk(block._children))
    is_conditional = any(isinstance(x, IfThenElse | For | Block) for x in statements) or (
        element.source not in block._written
        and not any(is_same_element(element, x) for x in operands_of(block))
    )
    if "accesses" in state.function._trusted and not is_conditional:
        return
    scope = Scope.of(state.function)
    for axis in block.iter_vars:
        scope = scope.in_loop(For(axis.var, 0, axis.extent, ForKind.SERIAL, ()))
    for index, size in zip(sizes_of(element.children) or (), element.source.shape):
        if not (scope.proves(index) and scope.proves(size - 1 - index)):
            raise ScheduleError(
                f"{block.name_hint} has instances whose index {index} may be outside {element.source.name}, "
                "so they match no element of it"
            )


def _flat(indices: Sequence[Size], shape: Sequence[Size]) -> Size:
    return without_units(sum(x * _dims.product(shape[n + 1 :]) for n, x in enumerate(indices)))


def require_internal(state: State, buffer: Buffer, action: str) -> None:
    if buffer in state.function.params:
        raise ScheduleError(
            f"{buffer.name} cannot be {action}: it is a parameter, and the caller needs all of it"
        )


def require_unwritten(block: Block, statements: Iterable[Stmt], *excepted: Buffer) -> None:
    """`block` moves past `statements`, so they must not change what it reads."""
    for statement in statements:
        for buffer in block._read:
            if buffer not in excepted and buffer in statement._written:
                writer = name_of_statement(statement, buffer, True)
                raise ScheduleError(
                    f"{block.name_hint} reads {buffer.name}, and would move past {writer}, which writes it"
                )


def require_unused(name: str, buffer: Buffer, statements: Iterable[Stmt]) -> None:
    for statement in statements:
        if statement._uses(buffer):
            user = name_of_statement(statement, buffer, buffer in statement._written)
            raise ScheduleError(f"{name} writes {buffer.name}, and would move past {user}, which uses it")


def over_buffer(block: Block, buffer: Buffer, indices: Sequence[Size]) -> tuple[Block, list[Dim], list[Size]]:
    """`block`, with axes that are the `indices` at which it touches `buffer`; those axes; and what must hold.

    This is how a block follows another through a reshape or a change of layout. Where the conditions fail, an
    element of the buffer belongs to no instance.
    """
    variables = [axis.var for axis in block.iter_vars]
    extents: dict[Size, Size] = {axis.var: axis.extent for axis in block.iter_vars}
    is_plain = all(size == 1 or extents.get(x) == size for x, size in zip(indices, buffer.shape))
    if is_plain and len(named := [x for x in indices if x in extents]) == len(set(named)):
        return block, [x if x in extents else _dims.loop_index("v", 1) for x in indices], []  # type: ignore[misc]
    element = [_dims.loop_index(f"v{n}", size) for n, size in enumerate(buffer.shape)]
    spatial = [axis.var for axis in block._spatial]
    found = invert(indices, element, variables)
    if any(
        x.dim in variables and (x.dim not in found or (x.dim not in spatial and x.bound != 1))
        for x in _dims.symbols_in(indices)
    ):
        raise ScheduleError(f"{block.name_hint} does not touch {buffer.name} one element for one instance")
    conditions: list[Size] = []
    if _dims.product(extents[x] for x in found) != buffer.size:
        ends = [x for variable, value in found.items() for x in (value, extents[variable] - 1 - value)]
        gaps = [without_units(_dims.substitute(index, found) - x) for index, x in zip(indices, element)]
        conditions = [x for x in dict.fromkeys([*ends, *gaps, *(-gap for gap in gaps)]) if not proves(x)]
    # The access is known to be `element`, which is more than simplifying it could show.
    stand_in = Buffer("", (), buffer.dtype)

    def moved(body: Any) -> Any:
        body = map_accesses(
            body, [buffer], lambda load: stand_in[()] if sizes_of(load.children) == list(indices) else load
        )
        return map_accesses(
            substitute(body, found), [stand_in], lambda _: buffer[[Index(x) for x in element]]
        )

    axes = (*(IterVar(x, 0) for x in element), *(axis for axis in block.iter_vars if axis.var not in found))
    return (
        block._but(iter_vars=axes, init=moved(block.init), body=moved(block.body), where=()),
        element,
        conditions,
    )


def only_where(block: Block, conditions: Sequence[Size]) -> Block:
    return block._but(init=guarded(conditions, block.init), body=guarded(conditions, block.body))


def buffer_of(block: Block, which: Any, kind: str = "") -> Buffer:
    """A buffer of a block: by name, by `("read", 0)` or `("write", 0)`, or by its number among `kind`."""
    if isinstance(which, tuple | list) and len(which) == 2:
        kind, which = which
    written = list(block._written)
    read = [x for x in block._read if not (block.init and x in block._written)]
    choices = {"read": read, "write": written, "": [*read, *written]}.get(kind, [])
    for number, buffer in enumerate(choices):
        if which is buffer or (isinstance(which, str) and which == buffer.name) or (kind and which == number):
            return buffer
    listed = ", ".join(f"{number} ({buffer.name})" for number, buffer in enumerate(choices)) or "none"
    raise ScheduleError(f"{block.name_hint} has no {kind or 'such'} buffer {which!r}; it has: {listed}")


def loads_of(block: Block) -> list[Load]:
    return [load for statement in walk(block._children) for load in statement._loads]


def always_evaluated(root: Expr) -> list[Expr]:
    """The parts of `root`, leaves first, but for indices and the sides of branches."""
    return post_order(
        root, lambda x: () if isinstance(x, Load) else x.children[: 1 if isinstance(x, Branch) else None]
    )


def operands_of(block: Block) -> list[Load]:
    """The elements that every instance of `block` reads, other than its own."""
    roots = [statement.value for statement in block.body if isinstance(statement, BufferStore)]
    nodes = (x for root in roots for x in always_evaluated(root))
    found: list[Load] = []
    for node in nodes:
        if (
            isinstance(node, Load)
            and node.source not in block._written
            and not any(is_same_element(node, x) for x in found)
        ):
            found.append(node)
    return found
