"""Rewriting a graph by patterns, until none applies."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from typing import Any

from tvmlite.arith._walk import post_order, trampoline
from tvmlite.errors import InputError
from tvmlite.ir._expr import (
    Call,
    Expr,
)
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._op import Op
from tvmlite.ir._origin import in_place_of
from tvmlite.ir._patterns import (
    DFPattern,
    checked_expr,
    is_copy,
)

# The rewrites that may follow from one node: this many, and one more for each node that they could cross.
_SPARE_REWRITES = 1000


class DFPatternCallback:
    """A rewrite rule. Subclass it, set `pattern`, and write `callback`.

    With `require_type`, types are inferred first. With `rewrite_once`, the rule is not applied to its own
    results.
    """

    pattern: DFPattern
    require_type = False
    rewrite_once = False

    def __init__(self, require_type: bool = False, rewrite_once: bool = False) -> None:
        self.require_type, self.rewrite_once = require_type, rewrite_once

    def callback(self, pre: Expr, post: Expr, node_map: Mapping[DFPattern, list[Any]]) -> Expr:
        """What to put for a match; `post` to leave it.

        `pre` is the node as it was, and `post` the node over its rewritten operands. `node_map[p][0]` is
        what the part `p` of the pattern matched in `post`.
        """
        raise InputError(f"{type(self).__name__} needs a method callback(self, pre, post, node_map)")

    def rewrite(self, expr: Expr) -> Expr:
        """`expr`, with this rule applied wherever it matches."""
        return rewrite(self, expr)

    def __repr__(self) -> str:
        return f"<rule {type(self).__name__} for {getattr(self, 'pattern', 'no pattern yet')}>"


def rewrite(callbacks: DFPatternCallback | Iterable[DFPatternCallback], expr: Expr, mod: Any = None) -> Any:
    """Apply the rules from the leaves up, and to their own results, until none changes anything."""
    rules = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for rule in rules:
        if not isinstance(rule, DFPatternCallback) or not isinstance(getattr(rule, "pattern", 0), DFPattern):
            raise InputError(f"a rule is an instance of DFPatternCallback with a `pattern`, unlike {rule!r}")
    expr = checked_expr(expr, "rewrite")
    return _Rewriter(rules).run(infer_expr(expr) if any(rule.require_type for rule in rules) else expr)


class _Rewriter:
    """One walk. A replacement is settled at once, at the cost of its new nodes alone."""

    def __init__(self, rules: list[DFPatternCallback]) -> None:
        self.rules = rules
        self.rules_by_kind: dict[Op | type, list[DFPatternCallback]] = {}
        self.done: dict[Expr, Expr] = {}
        self.settled: set[Expr] = set()  # The results: nodes that no rule changes.
        self.allowance = 0

    def run(self, root: Expr) -> Expr:
        order = post_order(root)
        for node in order:
            if node not in self.done:
                self.allowance = _SPARE_REWRITES + len(order)
                trampoline(self.visit(node, [self.done[child] for child in node.children], ()))
        return self.done[root]

    def visit(self, pre: Expr, children: list[Expr], spent: tuple[Any, ...]) -> Generator[Any, Any, None]:
        post = pre.with_children(children)
        for rule in self.candidates(post):
            if rule not in spent and (result := self.apply(rule, pre, post)) is not None:
                spent += (rule,) * rule.rewrite_once
                for node in post_order(result, lambda node: () if self.known(node) else node.children):
                    if not self.known(node):
                        yield self.visit(node, list(map(self.result_of, node.children)), spent)
                self.done[pre] = self.result_of(result)
                return
        self.done[pre] = post
        self.settled.add(post)

    def known(self, node: Expr) -> bool:
        return node in self.settled or node in self.done

    def result_of(self, node: Expr) -> Expr:
        return node if node in self.settled else self.done[node]

    def candidates(self, node: Expr) -> list[DFPatternCallback]:
        kind = node.op if isinstance(node, Call) and node.op_name else type(node)
        if kind not in self.rules_by_kind:
            self.rules_by_kind[kind] = [rule for rule in self.rules if rule.pattern._may_match(node)]
        return self.rules_by_kind[kind]

    def apply(self, rule: DFPatternCallback, pre: Expr, post: Expr) -> Expr | None:
        """What `rule` puts for `post`; None if it does not match, or changes nothing."""
        if (bound := next(rule.pattern._matches(post, {}), None)) is None:
            return None
        name = type(rule).__name__
        result = in_place_of(
            pre, rule.callback, pre, post, {pattern: [node] for pattern, node in bound.items()}
        )
        result = checked_expr(result, f"the result of {name}.callback (`post`, to change nothing)")
        if result is pre or is_copy(result, post, self.settled):
            return None
        self.allowance -= 1
        if self.allowance < 0:
            raise InputError(
                f"the rewrite never settles: {name} keeps matching what the rules return. Return `post` "
                "when there is nothing to do, or give rewrite_once=True."
            )
        return result
