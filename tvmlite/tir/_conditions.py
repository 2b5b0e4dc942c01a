"""Conditions on indices, in two forms: an expression, and sizes that must each be 0 or more ("slacks")."""

import functools
from collections.abc import Sequence

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Apply, Const, Expr, Index, apply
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


def conjuncts(condition: Expr, holds: bool = True) -> list[tuple[Expr, bool]]:
    """The parts that must each hold (or fail) for `condition` to. A shared part is listed once."""
    parts, seen, stack = [], set(), [(condition, holds)]
    while stack:
        part, holds = stack.pop()
        if (id(part), holds) in seen:
            continue
        seen.add((id(part), holds))
        name = part.name if isinstance(part, Apply) and part.dtype == "bool" else ""
        if name in ("logical_not", "bitwise_not"):
            stack.append((part.children[0], not holds))
        elif name in ("likely", *(("logical_and", "bitwise_and") if holds else ("logical_or", "bitwise_or"))):
            stack += [(side, holds) for side in reversed(part.children)]
        else:
            parts.append((part, holds))
    return parts


def slacks_of(condition: Expr, holds: bool = True) -> tuple[list[Size], bool]:
    """What follows if `condition` holds (or fails), and whether that is all that it says."""
    found = [_slacks_of_comparison(*part) for part in conjuncts(condition, holds)]
    return [slack for slacks, _ in found for slack in slacks], all(is_all for _, is_all in found)


def _slacks_of_comparison(condition: Expr, holds: bool) -> tuple[list[Size], bool]:
    if not isinstance(condition, Apply) or condition.dtype != "bool":
        return [], False
    # A large limit is printed as a constant, and so is read back as one.
    match [
        Index(int(x.value)) if isinstance(x, Const) and x.dtype == "int64" else x for x in condition.children
    ]:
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
