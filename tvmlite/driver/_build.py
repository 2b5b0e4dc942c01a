"""`relay.build`: optimise, fuse, lower, generate Cython, compile."""

import functools
import os
from collections.abc import Mapping
from typing import Any

from tvmlite.arith._facts import Fact
from tvmlite.driver._lower import facts_of, scheduled, workload_of
from tvmlite.driver._pipeline import Lowering, lower, run_passes
from tvmlite.driver._tuned import TuningFile
from tvmlite.errors import UnsupportedError
from tvmlite.ir._module import IRModule
from tvmlite.runtime import CompiledModule, _native
from tvmlite.runtime._aligned import moved_together
from tvmlite.runtime._archive import Contents
from tvmlite.runtime._plan import Plan
from tvmlite.runtime._target import check_targets


def optimize(
    mod: Any, target: Any = None, params: Mapping[str, Any] | None = None
) -> tuple[IRModule, dict[str, Any]]:
    """The module as `build` lowers it, under the current PassContext. `params` become its constants."""
    check_targets(target)
    return run_passes(mod, params)[1], {}


def build(
    ir_mod: Any,
    target: Any = None,
    target_host: Any = None,
    params: Mapping[str, Any] | None = None,
    mod_name: str = "default",
    *,
    executor: Any = None,
    runtime: Any = None,
    workspace_memory_pools: Any = None,
    constant_memory_pools: Any = None,
    tuned: str | os.PathLike[str] | TuningFile | None = None,
) -> CompiledModule:
    """Compile a module, a function or an expression to machine code for this CPU.

    The current PassContext chooses the passes; see `build_config`. `params` are arrays by name, for inputs
    that never change, such as weights: they become constants. `target` may be left out, or be "llvm" or "c".
    `tuned` is a file that the tuner wrote. Kernels that it has a faster schedule for on this CPU get that.
    The result's `run` takes the other inputs, and returns a list of arrays:

        lib = relay.build(relay.Function([x, weight], y), params={"weight": weight_array})
        (y_array,) = lib.run(x=x_array)
    """
    if any(each is not None for each in (executor, runtime, workspace_memory_pools, constant_memory_pools)):
        raise UnsupportedError("there is one executor and one runtime, and no memory pools; leave them out")
    check_targets(target, target_host)
    file = tuned if tuned is None or isinstance(tuned, TuningFile) else TuningFile(tuned)
    prepared, optimised = run_passes(ir_mod, params)
    lowering = lower(optimised["main"], mod_name, functools.partial(scheduled, tuned=file) if file else None)
    if file:
        kernels = lowering.graph.kernels.values()
        file._warn_if_unused(filter(None, (workload_of(function) for _, function in kernels)))
    # Passes may drop an op, and with it an assumption that the rest of the program leans on.
    return compiled(lowering, facts_of(prepared["main"], optimised["main"]), mod_name)


def compiled(lowering: Lowering, facts: list[Fact], name: str = "default") -> CompiledModule:
    graph, code = lowering.graph, lowering.code
    plan = Plan(graph.inputs, graph.params, graph.outputs, graph.steps, facts, code.digest, graph.states)
    return CompiledModule(Contents(code, _native.request(code), plan, moved_together(graph.weights), name))
