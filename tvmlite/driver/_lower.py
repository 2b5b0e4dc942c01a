"""From fused groups to loop functions."""

import itertools
from collections.abc import Sequence
from typing import Any

from tvmlite import ops as op
from tvmlite import te
from tvmlite.arith._dims import symbols_in
from tvmlite.arith._facts import Fact
from tvmlite.arith._walk import post_order
from tvmlite.driver._generic_groups import generic_form
from tvmlite.driver._registered import as_scheduled, with_registered_schedule
from tvmlite.driver._state import Growth, is_view_of_first_parameter, with_room
from tvmlite.driver._tuned import TuningFile
from tvmlite.errors import UnsupportedError
from tvmlite.ir._expr import Call, Constant, Expr, Function, If, Tuple, TupleGetItem, Var
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._op import COMPUTE, READS_INSIDE, Op
from tvmlite.ir._printer import UniqueNames
from tvmlite.ir._structural import structural_hash
from tvmlite.ir._traversal import operands
from tvmlite.ir._types import TensorType, flatten, with_sizes
from tvmlite.ops._call_tir import CALL_TIR, call_tir, loops_of
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.schedules._default import default_schedule, is_plain
from tvmlite.te._prim_func import kernel_of
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._verify import made_safe

_LONGEST_NAME = 70


class NeedsInterpreter(UnsupportedError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} cannot be compiled. Run it with relay.create_executor('debug', mod), or 'vm'."
        )


def op_calls(function: Function) -> list[Call]:
    return [node for node in post_order(function) if isinstance(node, Call) and isinstance(node.op, Op)]


def lower_group(group: Function, name: str) -> PrimFunc:
    """One loop function for a whole fused group: its ops' compute rules, composed."""
    names = (f"p{number}" for number in itertools.count())
    tensors: dict[Expr, Any] = {param: placeholders(param.checked_type, names) for param in group.params}
    inputs = flatten(list(tensors.values()))
    for node in post_order(group.body):
        children = [tensors[child] for child in node.children]
        if isinstance(node, Call):
            tensors[node] = apply_compute(node.op, node.attrs, children, node.checked_type)
        elif isinstance(node, Constant):
            tensors[node] = te.compute((), lambda value=node.value: te.const(value[()], value.dtype.name))
        elif isinstance(node, Tuple):
            tensors[node] = tuple(children)
    calls, outputs = op_calls(group), flatten(tensors[group.body])

    def with_facts(loops: PrimFunc) -> PrimFunc:
        known = set(symbols_in(loops._sizes))  # The plan checks what concerns other sizes.
        facts = [fact for fact in facts_of(group) if known.issuperset(symbols_in([fact.left, fact.right]))]
        are_inside = all(call.op.get_attr(READS_INSIDE) is call.op.get_attr(COMPUTE) for call in calls)
        return loops._but(
            facts=tuple(facts), _trusted=loops._trusted.union(["accesses", "extents"] * are_inside)
        )

    users = with_registered_schedule(calls, inputs, outputs, lambda stages: with_facts(stages.function(name)))
    return users or with_facts(kernel_of(name, inputs, outputs))


def workload_of(function: PrimFunc) -> PrimFunc | None:
    """A graph's kernel as the rules and the tuner take it. None if it has a schedule of its own."""
    if function.attrs.get("tir.is_scheduled") or not is_plain(function):
        return None
    safe = made_safe(function)  # While its indices are simple.
    return safe if is_plain(safe) else None


def scheduled(function: PrimFunc, tuned: TuningFile | None = None) -> Schedule:
    """The schedule of a graph's kernel: its own, a tuned one, or the default."""
    if (workload := workload_of(function)) is None:
        return as_scheduled(function) if function.attrs.get("tir.is_scheduled") else Schedule(function)
    return (tuned and tuned._schedule(workload)) or default_schedule(workload)


def tensors_in(value: Expr) -> list[Expr]:
    """An expression for each tensor in `value`."""
    if isinstance(value.checked_type, TensorType):
        return [value]
    return [
        leaf for n in range(len(value.checked_type.fields)) for leaf in tensors_in(TupleGetItem(value, n))
    ]


def lower_main(main: Function, growths: Sequence[Growth] = ()) -> Function:
    """`main`, with each fused group as a `call_tir` to its loops, or as a reshape if it only changes a shape.

    Equal groups share one loop function. The tensors of `growths` take the type of their storage.
    """
    if not all(isinstance(param.checked_type, TensorType) for param in main.params):
        raise NeedsInterpreter("a function that takes a tuple")
    names, lowered = UniqueNames(), dict[Any, PrimFunc]()
    state: dict[Expr, Growth] = {node: growth for growth in growths for node in (growth.past, growth.present)}
    params = {x: Var(x.name_hint, state[x].storage) if x in state else x for x in main.params}
    done: dict[Expr, Expr] = dict(params)  # type: ignore[arg-type]
    for node in post_order(main.body, operands):
        if node in params:
            continue
        if isinstance(node, If):
            raise NeedsInterpreter("an if whose condition is known only at run time")
        args = [done[child] for child in operands(node)]
        if not isinstance(node, Call):
            done[node] = node.with_children(args)
            continue
        if node.op is CALL_TIR:
            if node.attrs not in lowered:
                lowered[node.attrs] = loops_of(node.attrs)
            done[node] = call_tir(lowered[node.attrs], args)
            continue
        if not isinstance(node.op, Function):
            raise NeedsInterpreter("a call to a recursive function")
        group, calls = node.op, op_calls(node.op)
        if is_view_of_first_parameter(group):
            done[node] = op.reshape(args[0], node.checked_type.shape, allowzero=True)
            continue
        leaves = [leaf for arg in node.args for leaf in tensors_in(arg)] if state else []
        room = {n: state[leaf].room_around(leaf) for n, leaf in enumerate(leaves) if leaf in state}
        growth = state.get(node)
        group, values = (group, {}) if room else generic_form(group)
        if (key := (_identity_of(group), tuple(room.items()), growth and growth.spare)) not in lowered:
            name = "_".join(["fused", *(call.op.name.replace(".", "_") for call in calls)])
            name = names.fresh(name[:_LONGEST_NAME], separator="_")
            loops = (
                growth.appending(lower_group(growth.new_part(), name)) if growth else lower_group(group, name)
            )
            lowered[key] = with_room(loops, room)
        attrs = {"func": lowered[key], "sizes": with_sizes(tuple(lowered[key]._sizes), values)}
        *arguments, _group = args
        call = Call(CALL_TIR, [leaf for arg in arguments for leaf in tensors_in(arg)], attrs)
        is_lone_field = len(lowered[key]._results) == 1 and not isinstance(node.checked_type, TensorType)
        done[node] = Tuple([call]) if is_lone_field else call
    return infer_expr(
        Function(params.values(), done[main.body], None if state else main.ret_type, attrs=main.attrs)
    )


def _identity_of(group: Function) -> Any:
    # Structural equality overlooks which anonymous size is which, but a kernel's signature must not.
    return structural_hash(group), group.checked_type, tuple(call.attrs for call in op_calls(group))


def facts_of(*functions: Function) -> list[Fact]:
    """What the ops in `functions` assume about their symbolic sizes."""
    facts = [fact for function in functions for call in op_calls(function) for fact in call._assumptions()]
    return list({(fact.left, fact.relation, fact.right): fact for fact in reversed(facts)}.values())[::-1]
