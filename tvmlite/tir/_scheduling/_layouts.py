"""Primitives that number things another way: the elements of a buffer, or the instances of a block."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Index, Load, const, if_then_else, index_at
from tvmlite.arith._intervals import interval, invert, loops_in, proves, without_units
from tvmlite.errors import ScheduleError
from tvmlite.tir._blocks import in_own_loops, update_of
from tvmlite.tir._conditions import condition_of, guarded
from tvmlite.tir._nodes import (
    MAX_NESTING,
    Buffer,
    BufferStore,
    For,
    ForKind,
    IterVar,
    RowCall,
    name_of,
    store,
    walk,
)
from tvmlite.tir._rewrite import map_accesses, redeclared, substitute
from tvmlite.tir._scheduling._definitions import buffer_of, definition, over_buffer
from tvmlite.tir._scheduling._state import BlockRV, Path, State


class IndexMap:
    """A function from indices to indices, such as `lambda i, j: (j // 16, i, j % 16)`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _apply(self, variables: Sequence[Dim]) -> tuple[list[Size], list[Size]]:
        """The new indices, and how many values each has."""
        try:
            result = self._function(*variables)
        except TypeError as error:
            raise ScheduleError(f"the index map must take {len(variables)} indices ({error})") from None
        indices: list[Any] = [
            x.size if isinstance(x, Index) else x
            for x in (result if isinstance(result, tuple | list) else [result])
        ]
        ends = [interval(without_units(x)) if _dims.is_size(x) else None for x in indices]
        if not all(ends) or not all(map(proves, indices)) or not set(variables).issuperset(loops_in(indices)):
            raise ScheduleError(f"an index map gives indices from 0, made with +, *, // and %, not {result}")
        extents = [end[1] + 1 for end in ends if end]
        if len(extents) > MAX_NESTING or math.prod(map(_dims.largest_number, extents)) > _dims.MAX_ELEMENTS:
            raise ScheduleError(f"an index map gives at most {MAX_NESTING} indices, and 2^48 places")
        return indices, extents


def _inverse(variables: Sequence[Dim], indices: Sequence[Size], new: Sequence[Dim]) -> dict[Dim, Size]:
    if len(found := invert(indices, new, variables)) < len(variables):
        raise ScheduleError(
            f"the index map to {list(indices)} cannot be shown to keep different indices apart"
        )
    return found


def _own_nest(path: Path) -> Path:
    """The path to the outermost loop of a block that has its loops to itself."""
    for node in path[1:-1]:
        is_bare = isinstance(node, For) and len(node.body) == 1 and not (node.annotations or node.buffers)
        if not is_bare or node.kind != ForKind.SERIAL:
            raise ScheduleError(
                f"the loops of {path[-1].name_hint} would be lost; take this step before others"
            )
    return path[:2]


def transform_layout(
    state: State, block: BlockRV | str, buffer: Any, index_map: Any, pad_value: float | None = None
) -> None:
    """Store a buffer's element `[i, j, ...]` at `index_map(i, j, ...)`. Gaps are filled with `pad_value`.

    `buffer` is a name, `("read", n)` or `("write", n)`. If it is a parameter, callers pass the new layout.
    """
    old = buffer_of(state.block_path(block)[-1], buffer)
    variables = [_dims.loop_index(f"i{n}", size) for n, size in enumerate(old.shape)]
    indices, shape = index_map._apply(variables)
    is_in_rows = any(isinstance(node, RowCall) and node._uses(old) for node in walk([state.function]))
    if is_in_rows and (indices[-1:] != variables[-1:] or variables[-1] in loops_in(indices[:-1])):
        raise ScheduleError(f"a row kernel needs the last axis of {old.name} as it is; cache it first")
    _inverse(variables, indices, [_dims.loop_index("new", size) for size in shape])
    new = replace(old, shape=tuple(shape))

    def moved(load: Load) -> Load:
        at = {
            x: index.size if isinstance(index, Index) else index for x, index in zip(variables, load.children)
        }
        return new[[index_at(Index(index), at) for index in indices]]

    writers = [each for each in state.blocks() if old in each._written]
    pads = pad_value is not None and new.size != old.size and writers
    if pads:
        found = definition(state, BlockRV._of(writers[0]), whole=True)
        if _dims.product(axis.extent for axis in found.block._spatial) != old.size:
            raise ScheduleError(
                f"{found.block.name_hint} writes only a part of {old.name}, so it cannot pad it"
            )
    state.function = redeclared(
        state.function._but(body=map_accesses(state.function.body, [old], moved)), {old: new}
    )
    state.rename(old, new)
    if pads:
        at = dict(zip(variables, found.indices))
        _pad(state, BlockRV._of(writers[0]), new, [_dims.substitute(x, at) for x in indices], pad_value)


def _pad(state: State, handle: BlockRV, buffer: Buffer, indices: Sequence[Size], value: Any) -> None:
    path = state.block_path(handle)
    block, element, conditions = over_buffer(path[-1], buffer, indices)
    if conditions:
        inside, filler = condition_of(conditions), const(value, buffer.dtype)
        first, rest = (block.init, guarded(conditions, block.body)) if block.init else (block.body, ())
        if len(first) != 1 or not isinstance(first[0], BufferStore):
            raise ScheduleError(f"{block.name_hint} is not one formula for each element, so it cannot pad")
        padded = (store(buffer[element], if_then_else(inside, first[0].value, filler)),)
        block = block._but(init=padded, body=rest) if block.init else block._but(body=padded)
    state.replace(_own_nest(path), in_own_loops(block))


def transform_block_layout(state: State, block: BlockRV | str, index_map: Any) -> None:
    """Give a block the axes `index_map(*axes)`, and a new loop for each. A sum's terms may change order."""
    path, old, _buffer, _ = definition(state, block, whole=True, in_rows=True)
    variables, reducing = [axis.var for axis in old.iter_vars], [axis.var for axis in old._reducing]
    indices, extents = index_map._apply(variables)
    roles = [{each in reducing for each in loops_in([index])} for index in indices]
    if any(len(role) > 1 for role in roles):
        raise ScheduleError(
            f"the index map joins an axis of the result of {old.name_hint} to one of its terms"
        )
    if _dims.product(extents) != _dims.product(axis.extent for axis in old.iter_vars):
        raise ScheduleError(f"the index map to {indices} leaves gaps; split a loop instead")
    if doubtful := [axis.extent for axis in old.iter_vars if not state.is_count(axis.extent)]:
        raise ScheduleError(f"the extent {doubtful[0]} may be negative; use fuse, split and reorder instead")
    if old._reducing and update_of(old) is None:
        raise ScheduleError(f"each step of {old.name_hint} needs the one before, in the order that they have")
    names = [
        name_of(x) if x in variables else "v" + "_".join(name_of(y).lstrip("v_") for y in loops_in([x]))
        for x in indices
    ]
    new = [_dims.loop_index(name, extent) for name, extent in zip(names, extents)]
    values = _inverse(variables, indices, new)
    axes = tuple(IterVar(variable, 0, role == {True}) for variable, role in zip(new, roles))
    changed = old._but(iter_vars=axes, init=substitute(old.init, values), body=substitute(old.body, values))
    state.replace(_own_nest(path), in_own_loops(changed))
