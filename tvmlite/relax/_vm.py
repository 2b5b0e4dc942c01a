"""`relax.build` and VirtualMachine: `relay.build` for each public function, and calls to them by name."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from tvmlite import relay
from tvmlite._messages import did_you_mean, listed
from tvmlite.codegen._build import build as build_loops
from tvmlite.driver._pipeline import module_with_params
from tvmlite.driver._stages import StagedModule, python_calls
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._expr import Expr, GlobalVar
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule, as_module
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import TupleType, Type, nest_like
from tvmlite.ir.transform import Pass
from tvmlite.relax._legalize import legalize
from tvmlite.runtime import CompiledModule, Module, NDArray
from tvmlite.runtime._timing import BenchmarkResult, time_evaluator


class Executable:
    """What `relax.build` returns. `modules` holds the compiled module of each public function."""

    def __init__(self, modules: Mapping[str, Any], result_types: Mapping[str, Type]) -> None:
        self.modules = dict(modules)
        self._result_types = result_types

    def __repr__(self) -> str:
        return f"<executable of {listed(self.modules)}>"

    def export_library(self, file_name: str | os.PathLike[str]) -> None:
        """Write a file for `runtime.load_module`, whose result VirtualMachine also takes."""
        if len(self.modules) != 1:
            raise UnsupportedError("a file holds one function; export each of `modules` to its own")
        (module,) = self.modules.values()
        if isinstance(module, StagedModule):
            raise UnsupportedError(
                f"a file cannot hold calls to Python functions ({', '.join(module.python_calls)}); "
                "write them as PrimFuncs or ops, or build the module in the process that runs it"
            )
        module.export_library(file_name)


def _with_entry(mod: IRModule, name: str) -> IRModule:
    """A typed `mod`, with the names of main and this function swapped. Its calls hold their own loops."""
    swapped = {name: "main", "main": name}
    if name == "main":
        return mod

    def rename(node: Expr, _: Expr) -> Expr | None:
        return GlobalVar(swapped.get(node.name_hint, node.name_hint)) if isinstance(node, GlobalVar) else None

    return IRModule({swapped.get(old, old): rewrite(function, rename) for old, function in mod._graphs()})


def _compiled(mod: IRModule, target: Any, name: str) -> CompiledModule | StagedModule:
    return StagedModule(mod, target, name) if python_calls(mod) else relay.build(mod, target, mod_name=name)


def build(
    mod: Any,
    target: Any = None,
    params: Mapping[str, Any] | None = None,
    relax_pipeline: Pass | str | None = "default",
) -> Executable:
    """Compile each public function under the current PassContext, with `params` as constants of main.

    Registered legalisation rules apply first. A pass given as `relax_pipeline` runs before everything else.
    """
    mod = as_module(mod).clone()
    if isinstance(relax_pipeline, Pass):
        mod = relax_pipeline(mod)
    elif relax_pipeline not in ("default", None):
        raise UnsupportedError(f"there is no pipeline {relax_pipeline!r}; give 'default' or a pass")
    mod = infer_module(module_with_params(mod, params))
    names = [name for name, each in mod._graphs() if not any(map(each.attrs.get, ("Private", "Primitive")))]
    if not names:
        raise InputError(
            "the module has no public graph function to build; add one with bb.function or R.function. "
            "tvm.build compiles PrimFuncs alone."
        )
    entries = {name: legalize(relay.transform.Inline()(_with_entry(mod, name)), {}) for name in names}
    return Executable(
        {name: _compiled(entry, target, name) for name, entry in entries.items()},
        {name: entry["main"].body.checked_type for name, entry in entries.items()},
    )


def compile(
    mod: Any,
    target: Any = None,
    params: Mapping[str, Any] | None = None,
    relax_pipeline: Pass | str | None = "default",
) -> Executable | Module:
    """`tvm.compile`: `relax.build` for a program with a graph in it, and `tvm.build` for PrimFuncs alone."""
    mod = as_module(mod)
    if mod._graphs() or not mod.items() or params or relax_pipeline != "default":
        return build(mod, target, params, relax_pipeline)
    return build_loops(mod, target=target)


class VirtualMachine:
    """`vm["main"](*arrays)` runs a function, and returns an NDArray or a tuple of them."""

    def __init__(self, rt_mod: Executable | CompiledModule, device: Any = None) -> None:
        if isinstance(rt_mod, CompiledModule):
            name, types = rt_mod._contents.name, list(rt_mod.output_types.values())
            rt_mod = Executable({name: rt_mod}, {name: types[0] if len(types) == 1 else TupleType(types)})
        if not isinstance(rt_mod, Executable):
            raise InputError(f"a VirtualMachine runs what relax.build returns, not a {type(rt_mod).__name__}")
        self._executable = rt_mod

    def __repr__(self) -> str:
        return f"<virtual machine for {listed(self._executable.modules)}>"

    @property
    def module(self) -> "VirtualMachine":
        """Itself. TVM keeps the functions and their timer in a module of their own."""
        return self

    def __getitem__(self, name: str) -> Callable[..., Any]:
        modules = self._executable.modules
        if name not in modules:
            known = ", ".join(modules)
            raise InputError(
                f"there is no function {name!r}.{did_you_mean(name, modules)} There are: {known}."
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            outputs = modules[name].run(*args, **kwargs)
            return nest_like(self._executable._result_types[name], map(NDArray, outputs))

        call.__name__ = call.__qualname__ = name
        return call

    def time_evaluator(
        self, func_name: str, dev: Any = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[..., BenchmarkResult]:
        """A function that takes the same arguments as `vm[func_name]`, and times it."""
        function = self[func_name]
        return time_evaluator(lambda *args: lambda: function(*args), number, repeat, min_repeat_ms)
