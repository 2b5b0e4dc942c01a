"""A module: graph functions and loop functions, by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._attrs import Attachment, Attrs
from tvmlite.ir._expr import Expr, Function, GlobalVar, TupleWrapper, unwrapped
from tvmlite.ir._graph_script import GraphScriptable
from tvmlite.ir._printer import astext, program_text
from tvmlite.ir._traversal import free_vars


def _name(key: str | GlobalVar) -> str:
    if not isinstance(key, str | GlobalVar):
        raise InputError(f"a function is known by its name or its GlobalVar, not by a {type(key).__name__}")
    return key.name_hint if isinstance(key, GlobalVar) else key


class IRModule(GraphScriptable):
    """Named functions, of which `main` is the entry. Passes return a new module and leave theirs alone.

    A function is a graph, or a `tir.PrimFunc`, which takes the name that it is stored under.
    """

    attrs = Attrs()  # For a pickle from before modules had any.

    def __init__(
        self,
        functions: Mapping[Any, Any] | None = None,
        type_definitions: Any = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        if type_definitions:
            raise UnsupportedError("a module holds no algebraic data types; use tuples")
        if not isinstance(functions, Mapping | None):
            raise InputError("a module takes a dict of functions by name; for one function, use from_expr")
        self.attrs = Attrs(attrs)
        self._functions: dict[str, Any] = {}
        self._global_vars: dict[str, GlobalVar] = {}
        for key, function in (functions or {}).items():
            self[key] = function

    @staticmethod
    def from_expr(
        expr: Expr | TupleWrapper | Attachment,
        functions: Mapping[Any, Any] | None = None,
        type_defs: Any = None,
    ) -> IRModule:
        """A module with `expr` as main. The free variables of a bare expression become its parameters.

        A PrimFunc keeps its own name.
        """
        if isinstance(expr, Attachment):
            return IRModule({**(functions or {}), expr.name: expr}, type_defs)
        expr = unwrapped(expr)
        if not isinstance(expr, Expr):
            is_pair = isinstance(expr, tuple) and len(expr) == 2 and isinstance(expr[0], IRModule)
            hint = "; unpack it first, as in mod, params = from_onnx(...)" if is_pair else ""
            raise InputError(
                f"expected a module, a function or an expression, not {type(expr).__name__}{hint}"
            )
        module = IRModule(functions, type_defs)
        module["main"] = expr if isinstance(expr, Function) else Function(free_vars(expr), expr)
        return module

    @property
    def functions(self) -> dict[GlobalVar, Any]:
        """A new dict of the functions, by their global variables."""
        return {self._global_vars[name]: function for name, function in self._functions.items()}

    def items(self) -> list[tuple[str, Any]]:
        """Each name with its function, sorted by name."""
        return sorted(self._functions.items())

    def _graphs(self) -> list[tuple[str, Function]]:
        return [(name, function) for name, function in self.items() if isinstance(function, Function)]

    def _loops(self, name: str) -> Any:
        """The loop function of this name, or None."""
        return function if isinstance(function := self._functions.get(name), Attachment) else None

    def _graph(self, key: str | GlobalVar) -> Function:
        if not isinstance(function := self[key], Function):
            raise InputError(
                f"{_name(key)!r} is a PrimFunc, and a graph function is needed here; tvm.build compiles a "
                "PrimFunc, and a graph calls one with call_tir"
            )
        return function

    def _but(self, functions: Mapping[str, Any]) -> IRModule:
        """A copy with these functions replaced."""
        module = self.clone()
        module.update(functions)
        return module

    def _names_by_function(self) -> dict[Function, list[str]]:
        names: dict[Function, list[str]] = {}
        for name, function in self._graphs():
            names.setdefault(function, []).append(name)
        return names

    def __getitem__(self, key: str | GlobalVar) -> Any:
        name = _name(key)
        if name not in self._functions:
            known = ", ".join(self._functions) or "none"
            raise InputError(
                f"the module has no function {name!r}.{did_you_mean(name, self._functions)} It has: {known}."
            )
        return self._functions[name]

    def __setitem__(self, key: str | GlobalVar, function: Function | Attachment) -> None:
        if not isinstance(function, Function | Attachment):
            raise InputError(
                f"a module holds functions; wrap this {type(function).__name__} in relay.Function"
            )
        self._functions[_name(key)] = (
            function if isinstance(function, Function) else function._named(_name(key))
        )
        self._global_vars.setdefault(_name(key), key if isinstance(key, GlobalVar) else GlobalVar(key))

    def __delitem__(self, key: str | GlobalVar) -> None:
        self[key]
        del self._functions[_name(key)], self._global_vars[_name(key)]

    def __contains__(self, key: str | GlobalVar) -> bool:
        return _name(key) in self._functions

    def get_global_var(self, name: str) -> GlobalVar:
        """The variable by which other functions call the function of this name."""
        self[name]
        return self._global_vars[name]

    def get_global_vars(self) -> list[GlobalVar]:
        """The global variable of each function."""
        return list(self._global_vars.values())

    script, show = GraphScriptable.script, GraphScriptable.show

    def functions_items(self) -> list[tuple[GlobalVar, Any]]:
        """Each global variable with its function, sorted by name."""
        return [(self._global_vars[name], function) for name, function in self.items()]

    def clone(self) -> IRModule:
        """A module with the same functions, which can be changed without changing this one."""
        return IRModule(self.functions, attrs=self.attrs)

    def with_attr(self, attr_key: str, attr_value: Any) -> IRModule:
        """A copy with this attribute. Attributes are notes for passes, which keep them."""
        return self.with_attrs({attr_key: attr_value})

    def with_attrs(self, attr_map: Mapping[str, Any]) -> IRModule:
        """A copy with these attributes too."""
        return IRModule(self.functions, attrs={**self.attrs, **attr_map})

    def get_attr(self, attr_key: str) -> Any:
        """An attribute of the module, or None."""
        return self.attrs.get(attr_key)

    def update(self, other: IRModule | Mapping[Any, Any]) -> None:
        """Add the functions of `other`, in place of any that have the same names."""
        for key, function in (other.functions if isinstance(other, IRModule) else other).items():
            self[key] = function

    def update_func(self, var: str | GlobalVar, func: Function | Attachment) -> None:
        """Replace a function. The calls that name it run the new one."""
        self[var] = func

    def astext(self, show_meta_data: bool = True, annotate: Callable[[Expr], str] | None = None) -> str:
        """The text format: a version header, the functions, and the data of the constants."""
        return astext(self, show_meta_data, annotate)

    def __str__(self) -> str:
        return self.script() if self._functions and not self._graphs() else program_text(self)


def as_module(program: Any) -> IRModule:
    return program if isinstance(program, IRModule) else IRModule.from_expr(program)
