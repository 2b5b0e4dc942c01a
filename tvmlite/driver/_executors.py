"""`create_executor`: a Relay function as a Python function, interpreted or compiled."""

from collections.abc import Callable, Mapping
from typing import Any

from tvmlite._messages import did_you_mean, listed
from tvmlite.driver._build import build
from tvmlite.driver._interpreter import Runner, runner
from tvmlite.driver._lower import NeedsInterpreter
from tvmlite.driver._pipeline import module_with_params
from tvmlite.driver._stages import StagedModule, python_calls
from tvmlite.errors import InputError
from tvmlite.ir._expr import Constant, Expr, Function, GlobalVar, TupleWrapper, Var, unwrapped
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._traversal import bind, free_vars
from tvmlite.ir._types import TensorType, nest_like
from tvmlite.runtime._inputs import checked_array, match_arguments
from tvmlite.runtime._target import check_targets
from tvmlite.runtime.ndarray import Device, NDArray

_KINDS = ("debug", "graph", "vm")


def _bound_value(var: Var, value: Any) -> Expr:
    if isinstance(value, Expr) and not isinstance(value, Constant):
        return value
    value = value.value if isinstance(value, Constant) else value
    type_ = var.type_annotation
    return Constant(checked_array(var.name_hint, value, type_) if isinstance(type_, TensorType) else value)


class Executor:
    def __init__(self, kind: str, mod: IRModule) -> None:
        self._kind = kind
        self.mod = mod

    def __repr__(self) -> str:
        return (
            f"<{self._kind} executor of {listed(f'@{name}' for name, _ in self.mod.items()) or 'no module'}>"
        )

    def evaluate(
        self, expr: Expr | TupleWrapper | None = None, binds: Mapping[Var, Any] | None = None
    ) -> Any:
        """A Python function for a Relay function (by default, main); the value of any other expression.

        `binds` gives variables their values, as expressions or arrays.
        """
        expr = unwrapped(expr)
        if binds:
            target = self.mod[expr or "main"] if isinstance(expr, GlobalVar | None) else expr
            expr = bind(target, {var: _bound_value(var, value) for var, value in binds.items()})
        module = IRModule(self.mod.functions)
        if expr is not None:
            module = IRModule.from_expr(
                module[expr] if isinstance(expr, GlobalVar) else expr, module.functions
            )
        function = self._callable(infer_module(module))
        return (
            function
            if expr is None or isinstance(expr, Function | GlobalVar) or free_vars(expr)
            else function()
        )

    def _runner(self, module: IRModule) -> Runner:
        if self._kind == "debug":
            return runner(module)
        try:
            compiled = StagedModule(module) if self._kind == "vm" and python_calls(module) else build(module)
        except NeedsInterpreter:
            if self._kind == "graph":
                raise
            return runner(module)
        return lambda values: compiled.run(*values)

    def _callable(self, module: IRModule) -> Callable[..., Any]:
        main = module._graph("main")
        run, names = self._runner(module), [param.name_hint for param in main.params]

        def call(*args: Any, **kwargs: Any) -> Any:
            values = [x.value if isinstance(x, Constant) else x for x in match_arguments(names, args, kwargs)]
            return nest_like(main.checked_type.ret_type, map(NDArray, run(values)))

        call.__name__ = call.__qualname__ = "main"
        call.__doc__ = f"Runs {main.checked_type} on arrays: {listed(names)}."
        return call


def create_executor(
    kind: str = "debug",
    mod: IRModule | None = None,
    device: Device | None = None,
    target: Any = "llvm",
    params: Mapping[str, Any] | None = None,
    ctx: Device | None = None,
) -> Executor:
    """Something to `evaluate` programs with.

    "debug" interprets the program as it stands. "graph" compiles it. "vm" compiles it too, unless it has
    control flow or tuple inputs, in which case it is interpreted. Only "graph" cannot call Python functions.
    """
    if kind not in _KINDS:
        raise InputError(f"there is no executor {kind!r}.{did_you_mean(kind, _KINDS)} Use one of {_KINDS}.")
    check_targets(target)
    return Executor(kind, module_with_params(IRModule() if mod is None else mod, params))
