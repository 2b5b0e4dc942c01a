"""Walking and rewriting graphs. Nothing here recurses, so a graph may be as deep as memory allows."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from tvmlite.ir._expr import Call, Expr, Function, Let, Var

Node = TypeVar("Node")
_CHILDREN_DONE = object()


def _children(node: Any) -> Sequence[Any]:
    return node.children


def post_order(root: Node, children: Callable[[Node], Sequence[Node]] = _children) -> list[Node]:
    """Each node below `root` once, after all of its `children`."""
    # The stack holds nodes alone. An iterator for each would keep the garbage collector busy on a deep graph.
    order, seen, stack = [], set(), list[Any]([root])
    while stack:
        node = stack.pop()
        if node is _CHILDREN_DONE:
            order.append(stack.pop())
        elif id(node) not in seen:
            seen.add(id(node))
            stack += (node, _CHILDREN_DONE, *children(node)[::-1])
    return order


def rewrite(root: Expr, rule: Callable[[Any, Any], Expr | None]) -> Any:
    """Rebuild a graph from the leaves up, keeping its sharing.

    `rule(old, new)` gets each node, and that node over its rewritten children. It returns a
    replacement, or None to keep `new`.
    """
    done: dict[Expr, Expr] = {}
    for node in post_order(root):
        rebuilt = node.with_children([done[child] for child in node.children])
        replacement = rule(node, rebuilt)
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

    def unbound_in(root: Expr, params: Iterable[Var]) -> list[Var]:
        order = post_order(root, lambda node: captured.get(node, node.children))
        bound = {*params, *let_values(order)}
        return [node for node in order if isinstance(node, Var) and node not in bound]

    # A parameter is bound only inside its function, and may be free elsewhere.
    for node in post_order(expr):
        if isinstance(node, Function):
            captured[node] = unbound_in(node.body, node.params)
    return unbound_in(expr, ())


def trampoline(task: Generator[Any, Any, Any]) -> Any:
    """Run a recursive algorithm on the heap: it writes `result = yield subtask()` for each recursive call."""
    stack, result = [task], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


def operands(node: Expr) -> Sequence[Expr]:
    """The children of a node, without looking into functions."""
    return () if isinstance(node, Function) else node.children
