"""Primitives that give a block a buffer of its own to read or to write."""

import functools
from collections.abc import Container, Sequence
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Apply, Cast, Expr, Load, nodes_of, substitute
from tvmlite.arith._walk import post_order
from tvmlite.errors import ScheduleError, UnsupportedError
from tvmlite.tir._blocks import axes_in, fresh, in_own_loops, is_same_element, update_in
from tvmlite.tir._bounds import is_in_bounds
from tvmlite.tir._nodes import Block, Buffer, BufferStore, IterVar, Stmt, store
from tvmlite.tir._rewrite import map_accesses, map_expression, rewrite, with_buffers, with_expressions
from tvmlite.tir._scheduling._definitions import (
    always_evaluated,
    buffer_of,
    definition,
    name_of_statement,
    only_where,
    operands_of,
    others,
)
from tvmlite.tir._scheduling._state import BlockRV, Coverage, State


def checked_scope(scope: Any) -> str:
    if scope not in ("global", "local"):
        raise UnsupportedError(f"there is no storage scope {scope!r} on a CPU; use 'global' or 'local'")
    return scope


def add_block(state: State, place: int, block: Block, buffer: Buffer | None = None) -> BlockRV:
    """Put `block`, in loops of its own, among the function's statements."""
    body, buffers = state.function.body, state.function.buffers
    state.function = state.function._but(
        body=(*body[:place], *in_own_loops(block), *body[place:]), buffers=(*buffers, *filter(None, [buffer]))
    )
    state.coverage[block._key] = Coverage.WHOLE
    return BlockRV._of(block)


def _copying(name: str, variables: Sequence[Any], target: Load, source: Load) -> Block:
    return Block(name, tuple(IterVar(variable, 0) for variable in variables), (store(target, source),))


def _require_steady(buffer: Buffer, statements: Sequence[Stmt]) -> None:
    if writers := [statement for statement in statements if buffer in statement._written]:
        raise ScheduleError(
            f"{name_of_statement(writers[0], buffer, True)} writes {buffer.name} among the loops that read "
            "it, so a copy would go stale; cache it before moving blocks"
        )


def cache_read(
    state: State,
    block: BlockRV | str,
    read_buffer_index: Any,
    storage_scope: str,
    consumer_blocks: Sequence[BlockRV | str] | None = None,
) -> BlockRV:
    """Copy a buffer, and have its consumers (by default all) read the copy. Returns the block that copies."""
    reader = state.block_path(block)[-1]
    buffer, body = buffer_of(reader, read_buffer_index, "read"), state.function.body
    consumers = [state.block_path(each)[-1] for each in consumer_blocks or ()]
    consumers = consumers or [
        x for x in state.blocks() if buffer in x._read and (x is reader or buffer not in x._written)
    ]
    places = [body.index(state.block_path(BlockRV._of(each))[1]) for each in consumers]
    _require_steady(buffer, body[min(places) : max(places) + 1])
    name = state.unique(f"{buffer.name}_{checked_scope(storage_scope)}")
    copy, keys = Buffer(name, buffer.shape, buffer.dtype, storage_scope), {each._key for each in consumers}
    body = rewrite(
        body, lambda x: with_buffers([x], {buffer: copy}) if getattr(x, "_key", None) in keys else None
    )
    state.function = state.function._but(body=body)
    axes = [_dims.loop_index(f"v_ax{n}", size) for n, size in enumerate(buffer.shape)]
    return add_block(state, min(places), _copying(name, axes, copy[axes], buffer[axes]), copy)


def cache_write(state: State, block: BlockRV | str, write_buffer_index: Any, storage_scope: str) -> BlockRV:
    """Have a block write a new buffer, which is then copied to the old. Returns the block that copies."""
    path, writer, buffer, indices = definition(state, block, whole=True)
    buffer_of(writer, write_buffer_index, "write")
    if readers := [statement for statement in others(path[1:]) if buffer in statement._read]:
        reader = name_of_statement(readers[0], buffer, False)
        raise ScheduleError(f"{reader} reads {buffer.name} in the same loops; cache it before moving blocks")
    if not any(isinstance(statement, BufferStore) for statement in (*writer.init, *writer.body)):
        raise ScheduleError(
            f"{writer.name_hint} writes {buffer.name} under a condition, so a copy could be wrong"
        )
    name = state.unique(f"{buffer.name}_{checked_scope(storage_scope)}")
    copy, place = Buffer(name, buffer.shape, buffer.dtype, storage_scope), path[0].body.index(path[1]) + 1
    state.replace(path, with_buffers([writer], {buffer: copy}))
    state.rename(buffer, copy)
    if buffer not in state.function.params:
        state.allocate(buffer)
    axes = {axis.var: _dims.loop_index(f"v_ax{n}", axis.extent) for n, axis in enumerate(writer._spatial)}
    at: list[Size] = [_dims.substitute(index, axes) for index in indices]
    return add_block(state, place, _copying(name, list(axes.values()), buffer[at], copy[at]), copy)


def _reads(expr: Expr, buffers: Container[Buffer]) -> bool:
    return any(load.source in buffers for load in nodes_of(expr, Load))


def _arithmetic_on(load: Load, reader: Block) -> Expr:
    """The largest expression around `load` in which nothing else varies, short of the whole term of a sum."""
    match reader.body:
        case (BufferStore() as statement,):
            term = update.term if (update := update_in(statement)) else None
        case _:
            return load
    value: Expr = load
    for node in always_evaluated(statement.value):
        rest = [x for x in node.children if x is not value]
        is_alone = len(rest) < len(node.children) and not any(
            axes_in(x) or _reads(x, reader._written) for x in rest
        )
        if is_alone and isinstance(node, Apply | Cast) and node is not term:
            value = node
    return value


def cache_operand(state: State, block: BlockRV | str, index: int, with_arithmetic: bool = False) -> BlockRV:
    """Gather the block's operand number `index` into a buffer that has the block's axes that it uses.

    Whatever strides, windows or transposes it had, it is then read in order. Returns the block that gathers.
    `with_arithmetic` moves there, too, what the block does to that operand alone, as in `A[i, k] * 0.5`.
    """
    path = definition(state, block, alone=False).path
    reader, operands = path[-1], operands_of(path[-1])
    if index not in range(len(operands)):
        raise ScheduleError(
            f"{reader.name_hint} has {len(operands)} operands, so there is no number {index!r}"
        )
    load = operands[index]
    value = _arithmetic_on(load, reader) if with_arithmetic else load
    for each in post_order(value):
        if isinstance(each, Load):
            _require_steady(each.source, path[1:2])
    used = [axis for axis in reader.iter_vars if axis.var in axes_in(load)]
    name = state.unique(f"{load.source.name}_gathered")
    copy, axes = Buffer(name, tuple(x.extent for x in used), value.dtype), {x.var: fresh(x.var) for x in used}
    place, element = path[0].body.index(path[1]), copy[list(axes)]
    if value is load:
        body = map_accesses(reader.body, [load.source], lambda x: element if is_same_element(x, load) else x)
    else:
        replaced = functools.partial(map_expression, rule=lambda x: element if x is value else x)
        body = tuple(with_expressions(statement, replaced) for statement in reader.body)
    state.replace(path, [reader._but(body=body)])
    gather = _copying(name, list(axes.values()), copy[list(axes.values())], substitute(value, axes))
    # The operand need not exist if the block never runs, because another of its axes is empty.
    runs = [
        slack for x in reader.iter_vars if x not in used and not _dims.is_nonnegative(slack := x.extent - 1)
    ]
    if runs and not is_in_bounds(state.function._but(body=in_own_loops(gather))):
        gather = only_where(gather, runs)
    return add_block(state, place, gather, copy)
