"""BlockBuilder. Relax binds each value to a variable. A graph needs no names, so `emit` only types it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tvmlite import te
from tvmlite._messages import listed
from tvmlite.arith._facts import Fact, collect_facts
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir import _expr
from tvmlite.ir._expr import Call, Expr, Function, GlobalVar, Tuple, TupleWrapper, Var, unwrapped
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._module import IRModule
from tvmlite.ir._printer import UniqueNames
from tvmlite.ir._traversal import rewrite_calls
from tvmlite.ir._types import TupleType, flatten
from tvmlite.ops._call_tir import CALL_TIR, call_tir
from tvmlite.te._bounds import require_reads_inside
from tvmlite.te._prim_func import kernel_of
from tvmlite.te._tensor import Operation, stages_of
from tvmlite.tir._nodes import PrimFunc


def as_expr(value: Any) -> Expr:
    value = unwrapped(value)
    if isinstance(value, list | tuple):
        return Tuple(map(as_expr, value))
    if not isinstance(value, Expr):
        raise TypeCheckError(
            f"expected an expression, not {type(value).__name__}; wrap a value in relax.const"
        )
    return value


def TupleGetItem(tuple_value: Any, index: int) -> Expr:
    """One field of a tuple; the same as `tuple_value[index]` on what `emit` returns."""
    return _expr.TupleGetItem(as_expr(tuple_value), index)


def _loops_in(function: Any) -> list[PrimFunc]:
    nodes = post_order(function) if isinstance(function, Function) else ()
    return [node.attrs.func for node in nodes if isinstance(node, Call) and node.op is CALL_TIR]


@dataclass
class _OpenFunction:
    name: str
    params: Any
    attrs: Mapping[str, Any]
    in_dataflow: bool = False
    has_output: bool = False


class BlockBuilder:
    """Builds a module, a function at a time.

    >>> from tvmlite import relax
    >>> bb, x = BlockBuilder(), relax.Var("x", relax.TensorStructInfo((4,), "float32"))
    >>> with bb.function("main", [x]):
    ...     _ = bb.emit_func_output(bb.emit(relax.op.erf(x)))
    >>> show(bb.get())
    def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
      erf(%x)
    }
    """

    def __init__(self, mod: IRModule | None = None) -> None:
        self._module = IRModule() if mod is None else mod.clone()
        self._open: list[_OpenFunction] = []
        self._facts: Sequence[Fact] = ()  # What the call that is being legalised assumes about sizes.
        self._made: dict[str, Any] = {}  # The PrimFuncs whose names this builder chose.
        self._names = UniqueNames()
        for name, function in self._module.items():
            for taken in (name, *(each.name for each in _loops_in(function))):
                self._names.fresh(taken)

    def __repr__(self) -> str:
        names = [*(name for name, _ in self._module.items()), *(f"{each.name} (open)" for each in self._open)]
        return f"<block builder with {listed(names) or 'no functions'}>"

    @contextlib.contextmanager
    def function(
        self,
        name: str,
        params: Var | Sequence[Var] | None = None,
        attrs: Mapping[str, Any] | None = None,
        pure: bool = True,
        private: bool = False,
    ) -> Iterator[None]:
        """A function's scope, which ends with `emit_func_output`. Only other functions call a private one."""
        if name in self._module:
            raise InputError(f"the module already has a function {name!r}; choose another name")
        scope = _OpenFunction(name, params, {**(attrs or {}), **({"Private": 1} if private else {})})
        self._open.append(scope)
        try:
            yield
        finally:
            self._open.pop()
        if not scope.has_output:
            raise InputError(f"function {name!r} has no result; call emit_func_output inside its block")

    def _scope(self, method: str) -> _OpenFunction:
        if not self._open or self._open[-1].has_output:
            raise InputError(f"call {method} inside `with bb.function(...)`, before its output is emitted")
        return self._open[-1]

    @contextlib.contextmanager
    def dataflow(self) -> Iterator[None]:
        """A block without side effects, which here every block is."""
        scope = self._scope("dataflow")
        outer, scope.in_dataflow = scope.in_dataflow, True
        try:
            yield
        finally:
            scope.in_dataflow = outer

    def normalize(self, expr: Any) -> Any:
        """`expr`, with its type checked and inferred. A tuple can then be indexed and unpacked."""
        typed = infer_expr(as_expr(expr))
        is_tuple = isinstance(typed.checked_type, TupleType) and not isinstance(typed, Tuple)
        return TupleWrapper(typed, len(typed.checked_type.fields)) if is_tuple else typed

    def emit(self, expr: Any, name_hint: str = "") -> Any:
        """The value of `expr`, for later expressions to use."""
        return self.normalize(as_expr(expr)._called(name_hint))

    def emit_output(self, output: Any, name_hint: str = "") -> Any:
        """`emit`, for a value that is used after its dataflow block."""
        if not self._scope("emit_output").in_dataflow:
            raise InputError("call emit_output inside `with bb.dataflow()`; outside it, use emit")
        return self.emit(output, name_hint)

    def emit_func_output(self, output: Any, params: Var | Sequence[Var] | None = None) -> GlobalVar:
        """Finish the function and add it to the module. Call what this returns to call the function."""
        scope = self._scope("emit_func_output")
        if (params is None) == (scope.params is None):
            raise InputError("give the parameters once: to bb.function or to emit_func_output")
        params = scope.params if params is None else params
        function = Function(
            [params] if isinstance(params, Var) else params, as_expr(output), attrs=scope.attrs
        )
        function = infer_expr(function)
        name = GlobalVar(scope.name, function.checked_type)
        self.update_func(name, function)
        scope.has_output = True
        return name

    def call_te(
        self, func: Callable[..., Any], *args: Any, primfunc_name_hint: str | None = None, **kwargs: Any
    ) -> Call:
        """Add the loops of `func(*args, **kwargs)` to the module, and call them. It gets te tensors."""
        inputs: dict[Expr, te.Tensor] = {}

        def to_te(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(to_te, value))
            if isinstance(value, dict):
                return {key: to_te(item) for key, item in value.items()}
            if not isinstance(value, Expr | TupleWrapper):
                return value
            if not isinstance(value := self.normalize(value), Expr) or isinstance(value, Tuple):
                return tuple(to_te(value[index]) for index in range(len(value)))
            type_ = value.checked_type
            return inputs.setdefault(value, te.placeholder(type_.shape, type_.dtype, f"p{len(inputs)}"))

        name = primfunc_name_hint or getattr(func, "__name__", "compute")
        kwargs.pop("primfunc_attrs", None)  # They steer TVM's schedulers.
        te_args, te_kwargs = to_te(args), to_te(kwargs)
        with collect_facts() as facts:
            outputs = flatten(func(*te_args, **te_kwargs))
            if not outputs or not all(isinstance(output, te.Tensor) for output in outputs):
                raise TypeCheckError(f"{name} must return a te tensor or a list of them, as te.compute makes")
            require_reads_inside(outputs)
        given = set(inputs.values())
        for stage in stages_of(outputs):
            if type(stage.op) is Operation and stage not in given:
                raise TypeCheckError(f"{name} reads the placeholder {stage.name!r}; pass it as an argument")
        loops = kernel_of(name, list(inputs.values()), outputs, keep_names=True)  # Schedules ask by name.
        loops = loops._but(facts=(*self._facts, *facts))
        return call_tir(self._module[self.add_func(loops, name)], list(inputs))

    def emit_te(self, func: Callable[..., Any], *args: Any, name_hint: str = "", **kwargs: Any) -> Any:
        """`emit(call_te(...))`."""
        return self.emit(self.call_te(func, *args, **kwargs), name_hint)

    def add_func(self, func: Any, func_name: str) -> GlobalVar:
        """Add a function, under a longer name if this one is taken. Call the result to call the function."""
        name = self._names.fresh(func_name, "_")
        while name in self._module or any(name == scope.name for scope in self._open):
            name = self._names.fresh(func_name, "_")
        key = GlobalVar(name, func.checked_type if isinstance(func, Function) else None)
        self.update_func(key, func)
        if isinstance(func, PrimFunc):
            self._made[name] = self._module[name]
        return key

    def update_func(self, gv: GlobalVar | str, updated_func: Any) -> None:
        """Add a function under this very name, or replace the one that has it."""
        # A function from elsewhere brings its PrimFuncs. Others that were made here may have their names.
        moved = {}
        for loops in dict.fromkeys(_loops_in(updated_func)):
            if loops.name not in self._module:
                self._module[loops.name] = self._made[loops.name] = loops
            elif loops.name in self._made and loops not in (self._made[loops.name], self._module[loops.name]):
                moved[loops] = self._module[self.add_func(loops, loops.name)]

        def repointed(call: Call) -> Call | None:
            func = moved.get(call.attrs.func)
            return func and Call(CALL_TIR, call.args, {**call.attrs, "func": func})

        self._module[gv] = rewrite_calls(updated_func, {"call_tir": repointed}) if moved else updated_func

    def get(self) -> IRModule:
        """The module of the functions that are finished."""
        return self._module.clone()

    finalize = get
