"""Walking and rewriting graphs. Nothing here recurses, so a graph may be as deep as memory allows."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Expr, Function, Let, Var
from tvmlite.ir._origin import in_place_of


def rewrite(root: Expr, rule: Callable[[Any, Any], Expr | None]) -> Any:
    """Rebuild a graph from the leaves up, keeping its sharing.

    `rule(old, new)` gets each node, and that node over its rewritten children. It returns a
    replacement, or None to keep `new`.
    """
    done: dict[Expr, Expr] = {}
    for node in post_order(root):
        rebuilt = node.with_children([done[child] for child in node.children])
        replacement = in_place_of(node, rule, node, rebuilt)
        done[node] = rebuilt if replacement is None else replacement
    return done[root]


def rewrite_calls(root: Expr, rules: Mapping[str, Callable[[Call], Expr | None]]) -> Any:
    """`rewrite`, with a rule for each op name that gets the call over its rewritten arguments."""

    def apply(_: Expr, node: Expr) -> Expr | None:
        rule = rules.get(node.op_name or "") if isinstance(node, Call) else None
        return rule(node) if rule else None  # type: ignore[arg-type]

    return rewrite(root, apply)


def replace(root: Expr, replacements: Mapping[Any, Expr]) -> Any:
    return rewrite(root, lambda old, _: replacements.get(old))


def bind(expr: Expr, binds: Mapping[Var, Expr]) -> Expr:
    """`expr` with these variables replaced. A function loses the parameters among them."""
    if not isinstance(expr, Function):
        return replace(expr, binds)
    return Function([p for p in expr.params if p not in binds], replace(expr.body, binds), attrs=expr.attrs)


def consumers(order: Iterable[Expr]) -> dict[Expr, list[Expr]]:
    """For each node of a post-order, the nodes that use it, once for each use."""
    users: dict[Expr, list[Expr]] = {}
    for node in order:
        users[node] = []
        for child in node.children:
            if child in users:
                users[child].append(node)
    return users


def binders(node: Expr) -> tuple[Var, ...]:
    return node.params if isinstance(node, Function) else (node.var,) if isinstance(node, Let) else ()


def let_values(nodes: Iterable[Expr]) -> dict[Expr, Expr]:
    """The value that each let among `nodes` gives its variable."""
    return {node.var: node.value for node in nodes if isinstance(node, Let)}


def free_vars(expr: Expr) -> list[Var]:
    """The variables that no function or let in `expr` binds, in order of first use."""
    captured: dict[Expr, list[Var]] = {}

    def children(node: Expr) -> Sequence[Expr]:
        return captured.get(node, node.children)

    # A parameter is bound only inside its function, and may be free elsewhere.
    for node in post_order(expr):
        if isinstance(node, Function):
            captured[node] = unbound_among(post_order(node.body, children), node.params)
    return unbound_among(post_order(expr, children), ())


def unbound_among(nodes: Sequence[Expr], params: Iterable[Var]) -> list[Var]:
    """The variables of `nodes` that are neither `params` nor bound by one of their lets."""
    bound = {*params, *let_values(nodes)}
    return [node for node in nodes if isinstance(node, Var) and node not in bound]


def left_open(order: Iterable[Expr], variables: Container[Expr]) -> dict[Expr, frozenset[Expr]]:
    """For each node of a post-order, those of `variables` that it uses outside what binds them."""
    unbound: dict[Expr, frozenset[Expr]] = {}
    for node in order:
        own = frozenset([node] if node in variables else [])
        unbound[node] = own.union(*(unbound[child] for child in node.children)).difference(binders(node))
        if isinstance(node, Let) and not isinstance(node.value, Function):
            unbound[node] |= unbound[node.value]
    return unbound


def operands(node: Expr) -> Sequence[Expr]:
    """The children of a node, without looking into functions."""
    return () if isinstance(node, Function) else node.children
