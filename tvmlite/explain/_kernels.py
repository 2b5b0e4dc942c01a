"""The kernels of a program, and for a graph the fused groups that they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tvmlite.arith._walk import post_order
from tvmlite.driver._lower import op_calls
from tvmlite.driver._pipeline import Lowering
from tvmlite.driver._state import is_view_of_first_parameter
from tvmlite.explain._fusion import FusionReasons
from tvmlite.explain._vectorisation import COPIED, InnerLoop
from tvmlite.ir._expr import Call, Constant, Expr, Function, Tuple, TupleGetItem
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
    # Its function after scheduling and, if that is known, before.
    forms: list[PrimFunc] = field(default_factory=list, repr=False)
    # The rest are totals over the calls of one run, or None where they are not known.
    calls: int = 0
    operations: int | None = None
    bytes: int | None = None
    seconds: float | None = None
    bound: str | None = None  # Its roof: "arithmetic" or "bandwidth".
    share_of_roof: float | None = None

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
    why: str = ""  # Why the ops that read its result are not in it. Empty if there are none.
    seconds: float | None = None


def kernel_of(name: str, source: str, trace: object, *forms: PrimFunc) -> Kernel:
    paths = [str(getattr(nest, "annotations", {}).get(RULE, "loops")) for nest in forms[0].body]
    return Kernel(name, paths, forms[0].script(), source, trace=str(trace), forms=list(forms))


def producers(node: Expr) -> list[Expr]:
    """The variables and calls that a value comes from, but not the constants."""
    if isinstance(node, Tuple | TupleGetItem):
        return [producer for child in node.children for producer in producers(child)]
    return [] if isinstance(node, Constant) else [node]


def _needed(node: Expr) -> Sequence[Expr]:
    """The operands that lowering keeps. A view, such as reshape_like, takes only a shape from its others."""
    if isinstance(node, Call) and isinstance(node.op, Function) and is_view_of_first_parameter(node.op):
        return node.args[:1]
    return operands(node)


def groups_and_kernels(
    lowering: Lowering, schedule: Callable[[PrimFunc], Schedule], reasons: FusionReasons
) -> tuple[list[Group], list[Kernel]]:
    kernels = {}
    for entry, func in lowering.graph.kernels.values():
        sch, source = schedule(func), lowering.code.kernels[entry].named(entry)
        kernels[func] = kernel_of(entry, source, sch.trace, sch._function, func)
    fused, lowered = (
        [node for node in post_order(function.body, _needed) if isinstance(node, Call)]
        for function in (lowering.fused, lowering.lowered)
    )
    read = {producer for call in fused for arg in call.args for producer in producers(arg)}
    groups = []
    for number, (call, result) in enumerate(zip(fused, lowered, strict=True), 1):
        ops = [member.op.name for member in (op_calls(call.op) if isinstance(call.op, Function) else [call])]
        if kernel := kernels[result.attrs.func] if result.op is CALL_TIR else None:
            kernel.calls += 1
        why = reasons.why(call, ops[-1] if ops else "a function", call in read)
        groups.append(Group(number, ops, kernel, call, why))
    return groups, list(kernels.values())
