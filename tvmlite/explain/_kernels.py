"""The fused groups of a lowered program, and the kernel that each became."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tvmlite.arith._walk import post_order
from tvmlite.driver._lower import op_calls
from tvmlite.driver._pipeline import Lowering
from tvmlite.driver._state import is_view_of_first_parameter
from tvmlite.explain._vectorisation import COPIED, InnerLoop
from tvmlite.ir._expr import Call, Expr, Function
from tvmlite.ir._traversal import operands
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.schedules._common import RULE
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling._schedule import Schedule


@dataclass(eq=False)
class Kernel:
    name: str
    paths: list[str]  # How each of its loop nests was made, in order.
    loops: str = field(repr=False)
    source: str = field(repr=False)
    inner_loops: list[InnerLoop] | None = field(default=None, repr=False)  # None: the compiler was not asked.
    trace: str = field(default="", repr=False)  # The steps of its schedule, as Python.

    @property
    def status(self) -> str:
        """One of "vectorised", "partly vectorised", "scalar", "memcpy" and "unknown"."""
        verdicts = {loop.vectorised for loop in self.inner_loops or ()}
        if True in verdicts:
            return "partly vectorised" if False in verdicts else "vectorised"
        if False in verdicts:
            return "scalar"
        return "memcpy" if {loop.remark for loop in self.inner_loops or ()} == {COPIED} else "unknown"


@dataclass(eq=False)
class Group:
    number: int
    ops: list[str]
    kernel: Kernel | None  # None for a view, which only gives a buffer another shape.
    call: Call = field(repr=False)


def _needed(node: Expr) -> Sequence[Expr]:
    """The operands that lowering keeps. A view, such as reshape_like, takes only a shape from its others."""
    if isinstance(node, Call) and isinstance(node.op, Function) and is_view_of_first_parameter(node.op):
        return node.args[:1]
    return operands(node)


def groups_and_kernels(
    lowering: Lowering, schedule: Callable[[PrimFunc], Schedule]
) -> tuple[list[Group], list[Kernel]]:
    kernels = {}
    for entry, func in lowering.graph.kernels.values():
        sch, source = schedule(func), lowering.code.kernels[entry].named(entry)
        paths = [str(getattr(nest, "annotations", {}).get(RULE, "loops")) for nest in sch._function.body]
        kernels[func] = Kernel(entry, paths, sch._function.script(), source, trace=str(sch.trace))
    fused, lowered = (
        [node for node in post_order(function.body, _needed) if isinstance(node, Call)]
        for function in (lowering.fused, lowering.lowered)
    )
    groups = []
    for number, (call, result) in enumerate(zip(fused, lowered, strict=True), 1):
        members = op_calls(call.op) if isinstance(call.op, Function) else [call]
        kernel = kernels[result.attrs.func] if result.op is CALL_TIR else None
        groups.append(Group(number, [member.op.name for member in members], kernel, call))
    return groups, list(kernels.values())
