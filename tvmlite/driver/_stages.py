"""Programs that call Python functions. The graph is cut at those calls, and each stage between is compiled.

A value's stage is the number of Python calls on the longest path to it, so there are as few stages as there
can be. The interpreter runs what is left: calls to stages, and calls to Python.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite._messages import counted, listed
from tvmlite.arith._dims import Dim, symbols_in
from tvmlite.arith._walk import post_order
from tvmlite.driver._build import build
from tvmlite.driver._interpreter import runner
from tvmlite.driver._lower import NeedsInterpreter, op_calls
from tvmlite.ir._expr import Call, Expr, Function, If, Tuple, TupleGetItem, Var
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import flatten, tensor_types
from tvmlite.ops._call_packed import CALL_PACKED
from tvmlite.passes import Inline
from tvmlite.runtime import CompiledModule
from tvmlite.runtime._inputs import match_arguments


def python_calls(mod: IRModule) -> list[str]:
    """The names of the Python functions that a typed module calls."""
    calls = (call for _, function in mod._graphs() for call in op_calls(function))
    return sorted({call.attrs.func for call in calls if call.op is CALL_PACKED})


def _is_python(node: Expr) -> bool:
    return isinstance(node, Call) and node.op is CALL_PACKED


def _spelt_out(old: Expr, node: Expr) -> Expr | None:
    """Rewrites a graph so that every tuple is a `Tuple` of its fields. Then only tensors cross a cut."""
    if isinstance(node, If) or (isinstance(node, Call) and not node.op_name):
        raise NeedsInterpreter("a function with an if or with recursion")
    if isinstance(node, TupleGetItem):
        return node.tuple_value.fields[node.index]  # type: ignore[attr-defined]
    return None if isinstance(node, Tuple) else _fields(node, old.checked_type)


def _fields(value: Expr, type_: Any) -> Expr:
    if not hasattr(type_, "fields"):
        return value
    return Tuple(_fields(TupleGetItem(value, n), field) for n, field in enumerate(type_.fields))


def _stage(results: Sequence[Expr], is_inside: Callable[[Expr], bool]) -> tuple[Function, list[Expr]]:
    """The function that computes `results`, and what to call it with."""
    root = infer_expr(Tuple(results))
    params: dict[Expr, Var] = {}
    done: dict[Expr, Expr] = {}
    order = post_order(root, lambda node: node.children if is_inside(node) else ())
    for node in order:
        if is_inside(node):
            done[node] = node.with_children([done[child] for child in node.children])
        else:
            done[node] = params[node] = Var(f"p{len(params)}", node.checked_type)
    # A stage reads each size off an axis of its inputs. An empty tensor brings a size that none of them has.
    shapes = [type_.shape for node in order for type_ in tensor_types(node.checked_type)]
    settings = [list(node.attrs.values()) for node in order if is_inside(node) and isinstance(node, Call)]
    known = {size for param in params.values() for size in param.checked_type.shape}
    sizes = [each for each in flatten([shapes, settings]) if isinstance(each, Dim)]
    for size in dict.fromkeys(atom.dim for atom in symbols_in(sizes)):
        if size not in known:
            empty = op.zeros((size, 0), "int8")
            params[empty] = Var(f"p{len(params)}", empty.checked_type)
    return infer_expr(Function(params.values(), done[root])), list(params)


def cut(main: Function) -> tuple[Function, list[Function]]:
    """An inlined function as calls to Python and to stages, and those stages."""
    main = infer_expr(main.with_body(rewrite(main.body, _spelt_out)))
    order = post_order(main.body)
    depth: dict[Expr, int] = {}
    stage_of: dict[Any, int] = {}  # For the nodes that are compiled.
    fixed: set[Expr] = set()  # Made of constants: each stage that uses one folds it for itself.
    for node in order:
        depth[node] = max((depth[child] for child in node.children), default=0) + _is_python(node)
        is_field = isinstance(node, TupleGetItem) and node.tuple_value in stage_of
        if is_field or (isinstance(node, Call) and not _is_python(node)):
            stage_of[node] = depth[node]
        if not (isinstance(node, Var) or _is_python(node)) and fixed.issuperset(node.children):
            fixed.add(node)

    results: dict[int, dict[Expr, None]] = defaultdict(dict)
    for user in [node for node in order if not isinstance(node, Tuple)] + [main]:
        for value in _leaves([main.body] if user is main else user.children):
            is_at_hand = user in stage_of and (value in fixed or stage_of.get(value) == stage_of[user])
            if value in stage_of and not is_at_hand:
                results[stage_of[value]][value] = None

    def is_member(number: int) -> Callable[[Expr], bool]:
        return lambda node: stage_of.get(node) == number or node in fixed or isinstance(node, Tuple)

    stages = {number: _stage(list(results[number]), is_member(number)) for number in sorted(results)}
    calls = {number: Call(*stage) for number, stage in stages.items()}
    fields = {x: TupleGetItem(calls[number], n) for number in calls for n, x in enumerate(results[number])}

    done: dict[Expr, Expr] = {}
    for node in post_order(main.body, lambda node: _outer_children(node, fields)):
        children = [done[child] for child in _outer_children(node, fields)]
        done[node] = children[0] if node in fields else node.with_children(children) if children else node
    return main.with_body(done[main.body]), [stage for stage, _ in stages.values()]


def _outer_children(node: Expr, fields: dict[Expr, TupleGetItem]) -> Sequence[Expr]:
    return [fields[node]] if node in fields else () if isinstance(node, Function) else node.children


def _leaves(values: Sequence[Expr]) -> list[Expr]:
    return [leaf for x in values for leaf in (_leaves(x.fields) if isinstance(x, Tuple) else [x])]


class StagedModule:
    """Runs as a CompiledModule does. `stages` are the compiled modules between the calls to Python."""

    def __init__(self, mod: IRModule, target: Any = None, name: str = "default") -> None:
        mod = Inline()(mod)
        outer, stages = cut(mod["main"])
        self.python_calls = python_calls(mod)
        self.stages: list[CompiledModule] = [build(stage, target, mod_name=name) for stage in stages]
        compiled: dict[Function, Callable[..., Any]] = {
            stage: module.run for stage, module in zip(stages, self.stages)
        }
        self._run = runner(infer_module(IRModule({"main": outer})), compiled)
        self._names = [param.name_hint for param in outer.params]

    def __repr__(self) -> str:
        stages = counted(len(self.stages), "compiled stage")
        return f"<module of {stages}, which calls {listed(self.python_calls)}>"

    def run(self, /, *args: Any, **kwargs: Any) -> Sequence[np.ndarray]:
        return self._run(match_arguments(self._names, args, kwargs))
