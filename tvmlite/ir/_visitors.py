"""Relay's visitor classes: subclass one, and override `visit_call` or any other `visit_` method."""

from typing import Any

from tvmlite._messages import counted
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Tuple, TupleGetItem, Var
from tvmlite.ir._op import Op

_METHODS = {
    Call: "visit_call",
    Var: "visit_var",
    Constant: "visit_constant",
    Op: "visit_op",
    Tuple: "visit_tuple",
    TupleGetItem: "visit_tuple_getitem",
    Function: "visit_function",
    Let: "visit_let",
    If: "visit_if",
    GlobalVar: "visit_global_var",
}
_MAX_RECURSION = 100


class ExprFunctor:
    """Calls the `visit_` method for each kind of node, once a node.

    Visits nest from the top down. More than 100 nodes deep, the rest of the graph is visited from the
    leaves up instead, so that Python's stack never overflows.
    """

    _depth = 0

    def __init__(self) -> None:
        self.memo_map: dict[Any, Any] = {}

    def visit(self, expr: Any) -> Any:
        """Call the `visit_` method for this kind of node. A second visit gives the first one's result."""
        memo = self.__dict__.setdefault("memo_map", {})  # Subclasses often skip __init__.
        if expr in memo:
            return memo[expr]
        method = next((name for kind, name in _METHODS.items() if isinstance(expr, kind)), None)
        if method is None:
            raise InputError(f"cannot visit a {type(expr).__name__}; for a module, visit mod['main']")
        self._depth += 1
        try:
            if self._depth == _MAX_RECURSION and isinstance(expr, Expr):
                for node in post_order(expr, lambda node: () if node in memo else node.children)[:-1]:
                    self.visit(node)
            memo[expr] = getattr(self, method)(expr)
        finally:
            self._depth -= 1
        return memo[expr]

    def __repr__(self) -> str:
        nodes = counted(len(vars(self).get("memo_map", ())), "node")
        return f"<{type(self).__name__}, which has visited {nodes}>"

    def _not_overridden(self, node: Any) -> Any:
        """Called for a node of this kind. A subclass must define it if such nodes occur."""
        raise NotImplementedError(
            f"{type(self).__name__} cannot visit a {type(node).__name__}. Define the visit_ method for it, "
            "or subclass ExprVisitor or ExprMutator, which have them all."
        )

    def visit_type(self, typ: Any) -> Any:
        """Return the type as it is."""
        return typ

    visit_call = visit_var = visit_global_var = visit_constant = visit_op = _not_overridden
    visit_tuple = visit_tuple_getitem = visit_function = visit_let = visit_if = _not_overridden
    # Relay's subclasses refer to these, though no program here holds such a node.
    visit_constructor = visit_match = visit_ref_create = visit_ref_read = visit_ref_write = _not_overridden


class ExprVisitor(ExprFunctor):
    """Visits every node."""

    def _visit_children(self, node: Any) -> None:
        """Visit what the node is made of."""
        for child in getattr(node, "children", ()):
            self.visit(child)

    def visit_call(self, call: Call) -> None:
        """Visit the op, and then the arguments."""
        self.visit(call.op)
        self._visit_children(call)

    visit_var = visit_global_var = visit_constant = visit_op = _visit_children
    visit_tuple = visit_tuple_getitem = visit_function = visit_let = visit_if = _visit_children


class ExprMutator(ExprFunctor):
    """Rebuilds every node from what the visits of its children return."""

    def _rebuild(self, node: Expr) -> Any:
        """The node, over what the visits of its children return."""
        return node.with_children([self.visit(child) for child in node.children])

    def visit_op(self, op: Op) -> Op:
        """The op that calls to `op` should use; by default, the same."""
        return op

    def visit_call(self, call: Call) -> Any:
        """The call, over what the visits of its op and its arguments return."""
        op = self.visit(call.op)
        if isinstance(op, Op) and op is not call.op:
            return Call(op, [self.visit(arg) for arg in call.args], call.attrs)._for(call)
        return self._rebuild(call)

    def visit_function(self, fn: Function) -> Any:
        """The function, over what the visits of its parameters and its body return."""
        rebuilt = self._rebuild(fn)
        # The new body may have another type, so the old return type is dropped.
        return fn if rebuilt is fn else Function(rebuilt.params, rebuilt.body, attrs=fn.attrs)._for(fn)

    visit_var = visit_global_var = visit_constant = _rebuild
    visit_tuple = visit_tuple_getitem = visit_let = visit_if = _rebuild
