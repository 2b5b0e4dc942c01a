"""Inline: replace calls to functions by their bodies, and let variables by their values.

What is left is one dataflow graph, which is what the other passes and the compiler work best on. Calls to
recursive functions stay.

>>> from tvmlite import IRModule, relay
>>> x, y = relay.var("x", shape=(4,)), relay.var("y", shape=("n",))
>>> double = relay.Function([y], y + y)
>>> show(Inline()(IRModule.from_expr(double(double(x)))))
def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
  %0 = add(%x, %x);
  add(%0, %0)
}
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tvmlite.arith._walk import post_order
from tvmlite.ir._declared import as_declared, with_known_sizes
from tvmlite.ir._expr import Call, Expr, Function, GlobalVar
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import match_types, with_sizes
from tvmlite.ir.transform import ModulePass, Pass, register_pass
from tvmlite.passes._graph_normal_form import without_lets
from tvmlite.passes._unused_functions import without_unused


def inlined_call(call: Call) -> Expr:
    callee = call.op
    declared = tuple(param.checked_type for param in callee.params)
    sizes = match_types(declared, [arg.checked_type for arg in call.args])
    arguments = map(as_declared, call.args, with_sizes(declared, sizes))
    return infer_expr(with_known_sizes(callee.body, sizes, dict(zip(callee.params, arguments))))


def _inline(function: Function, finished: Mapping[str, Function], keeps_groups: bool) -> Function:
    def rule(_: Expr, node: Expr) -> Expr | None:
        if isinstance(node, GlobalVar):
            return finished.get(node.name_hint)
        if isinstance(node, Call) and isinstance(node.op, Function):
            return None if keeps_groups and node.op.attrs.get("Primitive") else inlined_call(node)
        return None

    return rewrite(without_lets(function), rule)


def _callees(function: Function) -> list[str]:
    return [node.name_hint for node in post_order(function) if isinstance(node, GlobalVar)]


def inlined_functions(
    mod: IRModule, entries: Sequence[str], keeps_groups: bool = False
) -> dict[str, Function]:
    """The graph functions of a typed module, with calls inlined in `entries` and in all that those call."""
    functions, names_of = dict(mod._graphs()), mod._names_by_function()
    finished: dict[str, Function] = {}

    def callees(caller: Any) -> list[Any]:
        return [mod._graph(name) for name in (entries if caller is mod else _callees(caller))]

    # Callees come first. A function that still calls a global after its turn is part of a recursion.
    order: list[Any] = post_order(mod, callees)[:-1]
    for function in order:
        for name in names_of[function]:
            functions[name] = _inline(function, finished, keeps_groups)
            if not _callees(functions[name]):
                finished[name] = functions[name]
    return functions


def _inline_module(mod: IRModule, keeps_groups: bool) -> IRModule:
    mod = infer_module(mod)
    functions = inlined_functions(mod, ["main"], keeps_groups)
    loops = [name for name, _ in mod.items() if name not in functions]
    return infer_module(without_unused(mod._but(functions), ["main", *loops]))


@register_pass
def Inline() -> Pass:
    """Inline function calls and let variables into main, and drop the functions that it no longer needs."""
    return ModulePass(lambda mod, _: _inline_module(mod, keeps_groups=False), 1, "Inline")


def inline_around_groups() -> Pass:
    """The same at every level, but calls to the groups of a fusion stay."""
    return ModulePass(lambda mod, _: _inline_module(mod, keeps_groups=True), 0, "Inline")
