"""Which rule takes which block."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite.errors import InputError, ScheduleError
from tvmlite.schedules._attention import schedule_attention
from tvmlite.schedules._common import RULE, Choose
from tvmlite.schedules._elementwise import schedule_elementwise
from tvmlite.schedules._operands import roles_in
from tvmlite.schedules._product import schedule_product
from tvmlite.schedules._reduction import schedule_reduction
from tvmlite.schedules._rows import is_row_call, leading_axes, schedule_rows
from tvmlite.schedules._window import is_window, schedule_window
from tvmlite.tir._blocks import blocks_in, update_of
from tvmlite.tir._nodes import Block, BufferStore, For, ForKind, PrimFunc, RowCall
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._state import BlockRV


def _first(name: str, candidates: Sequence[Any]) -> Any:
    return candidates[0]


def _attempt(sch: Schedule, rule: Callable[..., None], *arguments: Any) -> Schedule | None:
    """The schedule after `rule`; None if one of its steps turns out to be illegal."""
    trial = sch.copy()
    try:
        rule(trial, *arguments)
    except ScheduleError:
        return None
    return trial


def _unscheduled(sch: Schedule) -> list[BlockRV]:
    blocks = sch.get_child_blocks(sch.get_block("root"))
    is_taken = (
        RULE in getattr(nest, "annotations", ()) for nest in sch.mod["main"].body for _ in blocks_in(nest)
    )
    return [block for block, taken in zip(blocks, is_taken, strict=True) if not taken]


def default_schedule(function: PrimFunc, choose: Choose | None = None) -> Schedule:
    """The schedule that a graph's kernel gets. `function` has plain nests, as from `te.create_prim_func`.

    `choose(name, candidates)` may pick each parameter of the rules. The first candidate is the default, and
    no choice changes a bit of the result.
    """
    if not isinstance(function, PrimFunc) or not is_plain(function):
        raise InputError(
            "default_schedule takes a PrimFunc in which each block has a loop for each of its axes"
        )
    sch = _by_rules(Schedule(function), choose or _first)
    sch.trace = sch.trace.simplified()
    return sch


def _by_rules(sch: Schedule, choose: Choose) -> Schedule:
    blocks = _unscheduled(sch)
    windows = [block for block in blocks if is_window(sch.get(block))]
    products = [block for block in blocks if block not in windows and roles_in(sch.get(block))]
    if len(products) == 2 and (together := _attempt(sch, schedule_attention, *products, choose)):
        for block in _unscheduled(together):
            together = _attempt(together, _schedule_alone, block, choose) or together
        return together
    if len(blocks) > 1:  # A product reads each operand many times, so it decides for itself what to inline.
        sch.auto_inline(keep=[each for block in (*windows, *products) for each in sch.get_producers(block)])
    for window in windows:
        sch = _attempt(sch, schedule_window, window, choose) or sch
    for product in products:
        sch = _attempt(sch, schedule_product, product, choose) or sch
    if len(blocks) > 1 or products or windows:
        blocks = _unscheduled(sch)
    leading = 0 if products or windows else leading_axes([sch.get(block) for block in blocks])
    if leading and (by_rows := _attempt(sch, schedule_rows, blocks, leading, choose)):
        return by_rows
    for block in blocks:
        sch = _attempt(sch, _schedule_alone, block, choose) or sch
    return sch


def _schedule_alone(sch: Schedule, block: BlockRV, choose: Choose) -> None:
    node = sch.get(block)
    if node._reducing:
        schedule_reduction(sch, block, choose)
    elif not is_row_call(node):
        schedule_elementwise(sch, block, choose)
    elif node.iter_vars:
        schedule_rows(sch, [block], len(node.iter_vars), choose)


def is_plain(function: PrimFunc) -> bool:
    """Whether each block stands alone in a serial loop for each of its axes, those of the reduction last."""
    return "plain" in function._trusted or all(map(_is_plain_nest, function.body))


def _is_plain_nest(node: Any) -> bool:
    loops = list[Any]()
    while (
        isinstance(node, For)
        and len(node.body) == 1
        and node.kind == ForKind.SERIAL
        and not (node.annotations or node.buffers)
    ):
        loops, (node,) = [*loops, (node.loop_var, node.extent)], node.body
    return (
        isinstance(node, Block)
        and [(axis.value, axis.extent) for axis in (*node._spatial, *node._reducing)] == loops
        and node.iter_vars == (*node._spatial, *node._reducing)
        and not node.where
        and node.name_hint != "root"
        and len(node.body) == 1
        and isinstance(node.body[0], BufferStore | RowCall)
        and (not node._reducing or (update_of(node) is not None and bool(node.init)))
    )
