"""A graph read as a list of steps: the scope that each value belongs in, and Relax's bindings.

Bindings are a view. They are made from the graph when asked for, and nothing is stored in that form.
"""

from __future__ import annotations

from dataclasses import dataclass

from tvmlite._messages import abridged
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Constant, Expr, GlobalVar, If, Let, Tuple, Var
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._printer import UniqueNames
from tvmlite.ir._traversal import consumers, let_values, operands


class Scope:
    """A function's body, or a branch of an if."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent or self
        self.depth: int = parent.depth + 1 if parent else 0

    def common_with(self, other: Scope) -> Scope:
        mine = self
        while mine is not other:
            mine, other = (mine.parent, other) if mine.depth > other.depth else (mine, other.parent)
        return mine


class Placement:
    """For each value: the innermost scope that holds all its uses, and whether it always runs there."""

    def __init__(self, body: Expr) -> None:
        self.order = post_order(body, operands)
        self.top = Scope()
        self.scopes, self.always = {body: self.top}, {body: True}
        self.branches: dict[Expr, list[Scope]] = {}
        for node in reversed(self.order):
            uses = [(child, self.scopes[node], self.always[node]) for child in operands(node)]
            if isinstance(node, If):
                self.branches[node] = [Scope(self.scopes[node]), Scope(self.scopes[node])]
                uses[1:] = zip(node.children[1:], self.branches[node], (True, True))
            for use in uses:
                self._use(*use)

    def _use(self, node: Expr, scope: Scope, is_sure: bool) -> None:
        if not isinstance(node, Var | GlobalVar):
            before = self.scopes.get(node, scope)
            self.scopes[node] = common = before.common_with(scope)
            self.always[node] = (is_sure and common is scope) or (
                common is before and self.always.get(node, False)
            )


def named_values(order: list[Expr], names: UniqueNames) -> dict[Expr, str]:
    """A name for each node of a post-order that gets a binding. Leaves and an op's tuple stay in place."""
    users, named = consumers(order), dict[Expr, str]()
    for node in order:
        is_argument = isinstance(node, Tuple) and [type(user) for user in users[node]] == [Call]
        if not (is_argument or isinstance(node, Var | GlobalVar | Constant | Let)):
            named[node] = names.fresh(node._name_hint or ("lv" if users[node] else "gv"))
    return named


@dataclass(frozen=True, eq=False)
class VarBinding:
    """One step. The operands of `value` are parameters, constants and the variables of earlier steps."""

    var: Var
    value: Expr

    def __repr__(self) -> str:
        steps = [
            line
            for line in str(self.value).partition("\n\n")[0].split("\n")
            if not line.startswith("free_var")
        ]
        return abridged(f"%{self.var.name_hint}: {self.var.checked_type} = " + "\n".join(steps))


@dataclass(frozen=True, eq=False)
class DataflowBlock:
    """Steps without side effects, in an order in which they can run."""

    bindings: list[VarBinding]

    def __repr__(self) -> str:
        return abridged("\n".join(map(repr, self.bindings)))


def as_blocks(body: Expr) -> tuple[list[DataflowBlock], Expr]:
    """The steps of `body`, and its result. The steps inside a branch are that branch's own `blocks`."""
    placement, names = Placement(infer_expr(body)), UniqueNames()
    values = let_values(placement.order)
    for node in placement.order:
        if isinstance(node, Var) and node not in values:
            names.fresh(node.name_hint)
    named = named_values(placement.order, names)
    bindings = []
    done: dict[Expr, Expr] = {}
    for node in placement.order:
        if isinstance(node, Let) or node in values:
            done[node] = done[node.body if isinstance(node, Let) else values[node]]
            continue
        children = operands(node)
        done[node] = node.with_children([done[child] for child in children]) if children else node
        if node in named and placement.scopes[node] is placement.top:
            bindings.append(VarBinding(Var(named[node], node.checked_type), done[node]))
            done[node] = bindings[-1].var
    return [DataflowBlock(bindings)] if bindings else [], done[placement.order[-1]]
