"""LegalizeOps: replace each op by a `call_tir` to its loops, so that the printed module shows them.

The default rule for an op is its own te compute. Loop functions do not fuse, so `relax.build` applies only
users' rules, and leaves the other ops to the fusing pipeline.

>>> from tvmlite import IRModule, relax
>>> x = relax.Var("x", relax.TensorStructInfo((4,), "float16"))
>>> print(str(LegalizeOps()(IRModule.from_expr(relax.op.sqrt(x)))).splitlines()[-1].strip())
sqrt[v_i0] = T.Cast("float16", T.sqrt(T.Cast("float32", p0[v_i0])))
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tvmlite.arith._walk import post_order
from tvmlite.driver._lower import tensors_in
from tvmlite.errors import TypeCheckError
from tvmlite.ir._expr import Call, Expr, Tuple, Var
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import COMPUTE, Op, register_op_attr
from tvmlite.ir.transform import ModulePass, Pass
from tvmlite.ops._call_packed import CALL_PACKED
from tvmlite.ops._call_tir import call_tir
from tvmlite.ops._define import apply_compute
from tvmlite.relax._block_builder import BlockBuilder, as_expr
from tvmlite.tir._nodes import PrimFunc

RULE = "FLegalize"

Rule = Callable[[BlockBuilder, Call], Any]


def register_legalize(op_name: str, legal_func: Rule | None = None, level: int = 10) -> Any:
    """Set the rule `f(bb, call)` for what replaces a call to an op; without `legal_func`, a decorator."""
    return register_op_attr(op_name, RULE, legal_func, level)


class _Legalizer:
    def __init__(self, mod: IRModule, rules: Mapping[Op, Rule | None], use_defaults: bool) -> None:
        self.builder = BlockBuilder(mod)
        self.rules, self.use_defaults = rules, use_defaults
        self.loops: dict[Any, PrimFunc] = {}
        self.done: dict[Expr, Expr] = {}
        self.expanding: set[Any] = set()

    def legalize(self, root: Expr) -> Any:
        for node in post_order(root, lambda node: () if node in self.done else node.children):
            if node not in self.done:
                new = node.with_children([self.done[child] for child in node.children])
                new = self.replacement(new) if isinstance(new, Call) and isinstance(new.op, Op) else new
                self.done[node] = self.done[new] = new
        return self.done[root]

    def replacement(self, call: Call) -> Expr:
        op, arg_types = call.op, tuple(arg.checked_type for arg in call.args)
        key, rule = (op, arg_types, call.attrs), self.rules.get(op, op.get_attr(RULE))
        if rule is None and op in self.rules:
            return call
        # A rule's result is legalised in turn. Where it holds the same call again, that gets the default.
        if rule is None or key in self.expanding:
            rule = (
                self.own_compute
                if self.use_defaults and op.has_attr(COMPUTE) and op is not CALL_PACKED
                else None
            )
        if rule is None:
            return call
        self.builder._facts, expected = call._assumptions(), call.checked_type
        result = rule(self.builder, call)
        result = infer_expr(as_expr(call if result is None else result))
        if result.checked_type != expected:
            raise TypeCheckError(f"the rule for {op.name} gives a {result.checked_type}, not a {expected}")
        self.expanding.add(key)
        result = self.legalize(result)
        self.expanding.discard(key)
        return result

    def own_compute(self, bb: BlockBuilder, call: Call) -> Expr:
        """The default rule. Calls that differ only in their arguments' values share a loop function."""
        key = (call.op, tuple(arg.checked_type for arg in call.args), call.attrs)
        if key not in self.loops:
            self.loops[key] = bb.call_te(
                lambda *inputs: apply_compute(call.op, call.attrs, inputs, call.checked_type),
                *(Var("argument", arg.checked_type) for arg in call.args),
                primfunc_name_hint=call.op.name.rpartition(".")[2],
            ).attrs.func
        result = call_tir(self.loops[key], [leaf for arg in call.args for leaf in tensors_in(arg)])
        return result if result.checked_type == call.checked_type else Tuple([result])


def legalize(mod: IRModule, rules: Mapping[Op, Rule | None], use_defaults: bool = False) -> IRModule:
    """Replace calls by `rules` (None keeps an op), else by registered rules, else perhaps by default."""
    mod = infer_module(mod)
    legalizer = _Legalizer(mod, rules, use_defaults)
    for name, function in mod._graphs():
        legalizer.builder.update_func(name, legalizer.legalize(function))
    return infer_module(legalizer.builder.get())


def LegalizeOps(
    customize_legalize_map: Mapping[str, Rule] | None = None,
    skip_ops: Iterable[str] | None = None,
    enable_warning: bool = False,
) -> Pass:
    """Replace each op by a call to a loop function. The map's rules, by op name, override registered ones."""
    rules: dict[Op, Rule | None] = {
        Op.get(name): rule for name, rule in (customize_legalize_map or {}).items()
    }
    rules |= dict.fromkeys(map(Op.get, skip_ops or ()))
    return ModulePass(lambda mod, _: legalize(mod, rules, use_defaults=True), 0, "LegalizeOps")
