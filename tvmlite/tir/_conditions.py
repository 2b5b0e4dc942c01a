"""Conditions on indices, in two forms: an expression, and sizes that must each be 0 or more ("slacks")."""

import functools
from collections.abc import Sequence

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Apply, Expr, Index, apply
from tvmlite.tir._nodes import Body, IfThenElse


def _sides(slack: Size) -> Expr:
    """Written as people would: `i + 1 < n` rather than `n - i - 2 >= 0`."""
    terms = _dims.terms_of(slack).items()
    falling = sum(-c * _dims.product(atom.dim for atom in atoms) for atoms, c in terms if atoms and c < 0)
    if falling != 0:
        return apply("less", Index(falling), Index(slack + falling + 1))
    number = _dims.terms_of(slack).get((), 0)
    return apply("less_equal", Index(-number), Index(slack - number))


def condition_of(slacks: Sequence[Size]) -> Expr:
    return functools.reduce(functools.partial(apply, "logical_and"), map(_sides, slacks))


def slacks_of(condition: Expr, holds: bool = True) -> tuple[list[Size], bool]:
    """What follows if `condition` holds (or fails), and whether that is all that it says."""
    if not isinstance(condition, Apply) or condition.dtype != "bool":
        return [], False
    if condition.name == "likely":
        return slacks_of(condition.children[0], holds)
    if condition.name in ("logical_not", "bitwise_not"):
        return slacks_of(condition.children[0], not holds)
    if condition.name in (("logical_and", "bitwise_and") if holds else ("logical_or", "bitwise_or")):
        (left, all_left), (right, all_right) = (slacks_of(side, holds) for side in condition.children)
        return left + right, all_left and all_right
    match condition.children:
        case (Index(size=a), Index(size=b)):
            below, at_most, above, at_least = [b - a - 1], [b - a], [a - b - 1], [a - b]
            outcomes = {
                "less": (at_least, below),
                "less_equal": (above, at_most),
                "greater": (at_most, above),
                "greater_equal": (below, at_least),
                "equal": ([], at_most + at_least),
                "not_equal": (at_most + at_least, []),
                "in_range": ([], [a, *below]),
            }
            slacks = outcomes.get(condition.name, ([], []))[holds]
            return slacks, bool(slacks) and condition.name != "in_range"  # That one also reports.
    return [], False


def guarded(slacks: Sequence[Size], body: Body) -> Body:
    return (IfThenElse(condition_of(slacks), body),) if slacks and body else body
