"""Relax's visitors: Relay's, with Relax's names and its order.

Relax goes through a function a binding at a time, whatever an override does. So here a node is visited after
all that it depends on, and a mutator's override gets it with those already replaced.

>>> from tvmlite import IRModule, relax
>>> class NoDoubleNegation(PyExprMutator):
...     def visit_call_(self, call):
...         inner = self.lookup_binding(call.args[0])
...         is_double = isinstance(inner, relax.Call) and call.op_name == inner.op_name == "negative"
...         return inner.args[0] if is_double else call
>>> x = relax.Var("x", relax.TensorStructInfo((4,), "float32"))
>>> negative = relax.op.negative
>>> show(IRModule.from_expr(NoDoubleNegation().visit_expr(relax.op.exp(negative(negative(x))))))
def @main(%x: Tensor[(4), float32]) {
  exp(%x)
}
"""

from collections.abc import Callable
from typing import Any, TypeVar

from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._expr import Call, Expr, Function, Var, unwrapped
from tvmlite.ir._module import IRModule
from tvmlite.ir._traversal import operands
from tvmlite.ir._visitors import ExprFunctor, ExprMutator, ExprVisitor
from tvmlite.passes._graph_normal_form import without_lets
from tvmlite.relax._block_builder import BlockBuilder, as_expr

__all__ = ["PyExprMutator", "PyExprVisitor", "mutator", "visitor"]

_Class = TypeVar("_Class", bound=type)
# These would never be called, and the pass would silently do nothing.
_ABSENT = """visit_binding visit_binding_block visit_binding_block_ visit_dataflow_block_ visit_dataflow_var_
    visit_dataflow_var_def_ visit_match_cast_ visit_seq_expr_ visit_var_binding_ visit_var_def
    visit_var_def_"""


def _sent_to(kind: str) -> Any:
    return lambda self, node: self._on(node, f"visit_{kind}_")


class _InOrder(ExprFunctor):
    """Sends Relay's `visit_call` to Relax's `visit_call_`, and so on, from the leaves up."""

    def __init_subclass__(cls) -> None:
        if absent := [name for name in _ABSENT.split() if name in vars(cls)]:
            raise UnsupportedError(
                f"{absent[0]} is never called, since a function is a graph with no bindings of its own. "
                "Override visit_call_, or read function.body.blocks."
            )

    def visit_expr(self, expr: Any) -> Any:
        """Visit each node of `expr` once, operands first."""
        expr = unwrapped(expr)
        if self._depth == 0:
            self.memo_map = {}
            # Then `lookup_binding` sees through a let.
            expr = without_lets(expr) if isinstance(expr, Function) else expr
        if isinstance(expr, Expr):
            for node in post_order(expr, lambda node: () if node in self.memo_map else operands(node)):
                self.visit(node)
        return self.visit(expr)

    def _on(self, node: Any, method: str) -> Any:
        return getattr(self, method)(node)

    visit_call, visit_constant, visit_function = map(_sent_to, ("call", "constant", "function"))
    visit_global_var, visit_if, visit_op = map(_sent_to, ("global_var", "if", "op"))
    visit_tuple, visit_tuple_getitem, visit_var = map(_sent_to, ("tuple", "tuple_getitem", "var"))


class PyExprVisitor(_InOrder, ExprVisitor):
    """Subclass it, override `visit_call_` or another such method, and call `visit_expr` on a function."""

    def _descend(self, op: Any) -> None:
        """Called once for each node of this kind. By default it only visits what the node holds."""
        if isinstance(op, Call):
            self.visit(op.op)
        for child in getattr(op, "children", ()):
            self.visit_expr(child)

    visit_call_ = visit_constant_ = visit_function_ = visit_global_var_ = visit_if_ = _descend
    visit_op_ = visit_tuple_ = visit_tuple_getitem_ = visit_var_ = _descend


class PyExprMutator(_InOrder, ExprMutator):
    """Like PyExprVisitor, but each method returns what replaces its node. `builder_` starts from `mod`."""

    builder_: BlockBuilder

    def __init__(self, mod: IRModule | None = None) -> None:
        super().__init__()
        self.builder_ = BlockBuilder(mod)

    def _on(self, node: Any, method: str) -> Any:
        if not isinstance(node, Expr):
            return getattr(self, method)(node)
        result = getattr(self, method)(node if isinstance(node, Function) else self._rebuild(node))
        if result is None:
            raise InputError(f"{type(self).__name__}.{method} returned None; to keep a node, return it")
        result = as_expr(result)
        self.memo_map.setdefault(result, result)  # Its users meet it as an operand, and leave it as it is.
        return result

    def visit_expr_post_order(self, expr: Any) -> Any:
        """`expr`, over what replaces its operands. The override for `expr` itself is not called."""
        if not isinstance(expr, Expr):
            return expr
        children = [self.visit_expr(child) for child in expr.children]
        rebuilt = expr.with_children(children)
        if isinstance(expr, Function) and rebuilt is not expr:  # The new body may have another type.
            return Function(children[:-1], children[-1], attrs=expr.attrs)
        return rebuilt

    def lookup_binding(self, var: Expr) -> Expr | None:
        """What computes an operand, which in a graph is the operand itself. None for a parameter."""
        return None if isinstance(var, Var) else var

    visit_call_ = visit_constant_ = visit_function_ = visit_global_var_ = visit_if_ = visit_expr_post_order
    visit_op_ = visit_tuple_ = visit_tuple_getitem_ = visit_var_ = visit_expr_post_order


def _marking(base: type) -> Callable[[_Class], _Class]:
    def mark(cls: _Class) -> _Class:
        if not (isinstance(cls, type) and issubclass(cls, base)):
            raise InputError(f"this decorator is for a subclass of relax.{base.__name__}")
        return cls

    mark.__doc__ = f"Relax requires this decorator on a {base.__name__}. Here the class works without it too."
    return mark


mutator, visitor = _marking(PyExprMutator), _marking(PyExprVisitor)
