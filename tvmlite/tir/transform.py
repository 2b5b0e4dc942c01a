"""Passes over loop functions, and the pipeline that lowers them for code generation.

Users' passes join it through the config key "tir.add_lower_pass", a list of `(phase, pass)`. Those of phase 0
see blocks; those of phase 1 see plain loops; later ones see the loops that code is generated from.
"""

from collections.abc import Callable

from tvmlite.errors import InputError
from tvmlite.ir._context import PassContext, build_pass_names, known_pass_names, register_config
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import Pass, Sequential, _decorator, _gate, _WrappingPass
from tvmlite.tir._fast_math import LEVEL, Request, fast_loops
from tvmlite.tir._lowering._compact_buffers import compact_buffers
from tvmlite.tir._lowering._lower_intrinsics import open_kernels
from tvmlite.tir._lowering._partition_loops import partition_loops
from tvmlite.tir._lowering._rare_lanes import defer_rare_lanes
from tvmlite.tir._lowering._remove_blocks import remove_blocks
from tvmlite.tir._lowering._trim_loops import trim_loops
from tvmlite.tir._nodes import Block, PrimFunc, walk
from tvmlite.tir._verify import made_safe

__all__ = [
    "CheckBounds",
    "CompactBufferAllocation",
    "DeferRareLanes",
    "LoopPartition",
    "PrimFuncPass",
    "RemoveBlocks",
    "TrimLoops",
    "prim_func_pass",
]

_ADDED = "tir.add_lower_pass"
register_config(
    _ADDED, list, (), "Your own passes over loop functions, as pairs of a phase (0 to 3) and a pass."
)


class PrimFuncPass(_WrappingPass):
    """A pass made from `f(func, mod, ctx)`, applied to each loop function."""

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        return mod._but(
            {
                name: self._checked(self._body(function, mod, context), PrimFunc)
                for name, function in mod.items()
                if isinstance(function, PrimFunc)
            }
        )


prim_func_pass = _decorator(PrimFuncPass, "transform_function")


def _own_pass(name: str, change: Callable[[PrimFunc], PrimFunc], description: str) -> Callable[[], Pass]:
    def factory() -> Pass:
        return PrimFuncPass(lambda function, *_: change(function), 0, name)

    factory.__name__, factory.__doc__ = name, description
    known_pass_names.add(name)
    build_pass_names.add(name)
    return factory


CheckBounds = _own_pass(
    "CheckBounds", made_safe, "Verify a function, and check each access that is not proved."
)
RemoveBlocks = _own_pass("RemoveBlocks", remove_blocks, "Put each block's init and body in its place.")
CompactBufferAllocation = _own_pass(
    "CompactBufferAllocation", compact_buffers, "Shrink a buffer in a loop to what one iteration touches."
)
DeferRareLanes = _own_pass(
    "DeferRareLanes",
    lambda function: defer_rare_lanes(open_kernels(function)),
    "Run a loop as if `likely` conditions held, and again where one fails.",
)
LoopPartition = _own_pass(
    "LoopPartition", partition_loops, "Take remainders out of vectorized and unrolled loops."
)
TrimLoops = _own_pass("TrimLoops", trim_loops, "Move conditions outwards, and into the extents of loops.")


def _added_passes() -> list[list[Pass]]:
    phases: list[list[Pass]] = [[], [], [], []]
    for entry in PassContext.current().setting(_ADDED):
        match entry:
            case (int(phase), Pass() as added) if phase >= 0:
                phases[min(phase, 3)].append(added)
            case _:
                raise InputError(
                    f"{_ADDED} takes pairs of a phase from 0 and a pass, as [(1, my_pass)], not {entry!r}"
                )
    return phases


def _lower(mod: IRModule) -> IRModule:
    """The loop functions of `mod`, as code generation takes them. None is lowered twice."""
    fast_math = PrimFuncPass(
        lambda function, *_: fast_loops(function, Request.of_context()), LEVEL, "FastMath"
    )
    runs, rule = _gate(fast_math.info, context := PassContext.current())
    context._notify("on_decision", fast_math.info, runs, rule)
    if runs:
        mod = fast_math(mod)
    first, second, third, last = _added_passes()
    passes = [
        *first,
        CheckBounds(),
        RemoveBlocks(),
        CompactBufferAllocation(),
        *second,
        DeferRareLanes(),
        LoopPartition(),
        TrimLoops(),
    ]
    pending = {name: x for name, x in mod.items() if isinstance(x, PrimFunc) and "lowered" not in x._trusted}
    done = Sequential([*passes, *third, *last], name="LowerLoops")(IRModule(pending))
    return mod._but({name: _finished(done[name]) for name in pending})


def _finished(function: PrimFunc) -> PrimFunc:
    """The context may skip any pass, but code cannot be generated without these two."""
    function = made_safe(function)
    if any(isinstance(node, Block) for node in walk(function.body)):
        function = remove_blocks(function)
    return function._but(_trusted=function._trusted - {"plain"} | {"lowered"})
