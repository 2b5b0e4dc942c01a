"""An expression with each `if_then_else(likely(c), usual, rare)` taken for `usual`, and the evidence for it.

The evidence is integer keys that must stay within limits. A loop need only keep the greatest of each, which
is one instruction a vector. Floats of one sign are ordered as their bits are, with NaN beyond infinity, so
the key for a range of floats costs at most one more.
"""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tvmlite.arith._dtypes import NATIVE_FLOATS, TABLE
from tvmlite.arith._expr import Apply, Branch, Cast, Const, Expr, Index, Load, apply, const, nodes_of, select
from tvmlite.arith._walk import post_order
from tvmlite.mathlib._intrinsics import exact_code, is_library_call
from tvmlite.tir._offsets import offset_of

_CHECKS = ("checked_index", "in_range")
_COST_OF_A_DIVISION = 4  # Any dearer intrinsic is a call.


class Limit(NamedTuple):
    dtype: str
    most: int  # Never negative, so a key of 0 passes.


Evidence = dict[Limit, dict[Expr, None]]  # The keys that are held to each limit, as a set in order.


def is_likely(node: Expr) -> bool:
    return isinstance(node, Apply) and node.name == "likely"


def is_unlikely(node: Expr) -> bool:
    return isinstance(node, Apply) and node.name == "logical_not" and is_likely(node.a)


def is_hinted(node: Expr) -> bool:
    return isinstance(node, Branch) and is_likely(node.children[0])


def is_delicate(node: Expr) -> bool:
    """Whether a wrong operand could make it read outside a buffer, or report an error."""
    if isinstance(node, Load):
        return offset_of(node) is None
    return isinstance(node, Apply) and node.name in _CHECKS


def can_speculate(root: Expr) -> bool:
    """Whether a wrong guess can do no more than give a wrong value."""
    guessed = set[Expr]()
    for node in post_order(root):
        if is_hinted(node) or not guessed.isdisjoint(node.children):
            guessed.add(node)
            if is_delicate(node) or (isinstance(node, Branch) and _guards(node, guessed)):
                return False
    return True


def _guards(branch: Branch, guessed: set[Expr]) -> bool:
    """Whether its condition is a guess, and may be all that keeps a read inside its buffer."""
    condition, *sides = branch.children
    if not (is_likely(condition) or condition in guessed):
        return False
    tested = set(post_order(condition))
    taken = sides[:1] if is_likely(condition) else sides
    beyond = [node for side in taken for node in post_order(side) if node not in tested]
    tests_index = any(
        isinstance(node, Apply) and node.dtype == "bool" and isinstance(operand, Index)
        for node in tested
        for operand in node.children
    )
    return any(is_delicate(node) or (tests_index and isinstance(node, Load)) for node in beyond)


def speculated(root: Expr) -> tuple[Expr, dict[Limit, Expr]]:
    """The usual value of `root`, which is its value if no key is above its limit."""
    values: dict[Expr, Expr] = {}
    found: dict[Expr, Evidence] = {}
    for node in post_order(root):
        operands, below = [values[x] for x in node.children], [found[x] for x in node.children]
        values[node] = node.with_children(operands) if any(below) else node
        if is_hinted(node):
            values[node], below = operands[1], [*below[:2], *_evidence_for(operands[0].children[0])]
        elif isinstance(node, Branch) or (isinstance(node, Apply) and node.name == "select"):
            below = [below[0], _of_chosen_side(values[node], *below)]
        found[node] = {}
        for limit, keys in (item for evidence in below for item in evidence.items()):
            found[node][limit] = found[node].get(limit, {}) | keys
    return values[root], {limit: _greatest(limit, keys) for limit, keys in found[root].items()}


def with_both_sides(root: Expr) -> Expr:
    """`root`, with a `select` for each outermost hint whose rare side a vector can afford to compute too."""

    def usual_parts(node: Expr) -> tuple[Expr, ...]:
        return node.children[: 2 if is_hinted(node) else None]

    done: dict[Expr, Expr] = {}
    outermost = set(post_order(root, usual_parts))
    for node in post_order(root):
        children = [done[child] for child in node.children]
        is_same = all(new is old for new, old in zip(children, node.children))
        done[node] = node if is_same else node.with_children(children)
        if is_hinted(node) and node in outermost:
            tested = set(map(_identity, post_order(node.children[0])))
            sides = (step for side in node.children[1:] for step in post_order(side, usual_parts))
            if all(_identity(step) in tested or _suits_any_lane(step) for step in sides):
                done[node] = select(children[0].children[0], *children[1:])
    return done[root]


def _identity(node: Expr) -> object:
    """Equal for two reads of one element."""
    offset = offset_of(node) if isinstance(node, Load) else None
    return node if offset is None else (node.source, offset)  # type: ignore[attr-defined]


def _suits_any_lane(node: Expr) -> bool:
    """Whether it is harmless whatever its operands are, and vectorises."""
    if not isinstance(node, Apply):
        return not isinstance(node, Load)
    if is_library_call(node):
        code = exact_code(node.name, Load((), node.dtype, "x"))
        return all(not is_library_call(x) and _suits_any_lane(x) for x in nodes_of(code, Apply))
    if kernel := node.intrinsic.kernel:
        return not kernel.program.tables
    return not is_delicate(node) and node.intrinsic.cost <= _COST_OF_A_DIVISION


def _greatest(limit: Limit, keys: dict[Expr, None]) -> Expr:
    return functools.reduce(functools.partial(apply, "maximum"), keys or [const(0, limit.dtype)])


def _of_chosen_side(choice: Any, known: Evidence, *sides: Evidence) -> Evidence:
    """In `where(x > 0, log(x), 0)` no lane is rare, since the logarithm of a negative x is dropped."""
    evidence: Evidence = {}
    for limit in sides[0] | sides[1]:
        own = [
            {key: None for key in side.get(limit, ()) if key not in known.get(limit, ())} for side in sides
        ]
        if any(own):
            keys = [_greatest(limit, each) for each in own]
            evidence[limit] = {replace(choice, children=(choice.children[0], *keys), dtype=limit.dtype): None}
    return evidence


def _evidence_for(condition: Expr) -> list[Evidence]:
    ranges: dict[Expr, list[float]] = {}
    tests = []
    for term in post_order(condition, lambda node: node.children if _is_conjunction(node) else ()):
        if bound := _as_bound(term):
            x, low, high = bound
            so_far = ranges.get(x, [low, high])
            ranges[x] = [max(low, so_far[0]), min(high, so_far[1])]
        elif not _is_conjunction(term):
            tests.append(_of_any(term))
    tests += [test for x, (low, high) in ranges.items() for test in _of_range(x, low, high)]
    return [{Limit(key.dtype, most): {key: None}} for key, most in tests]


def _is_conjunction(node: Expr) -> bool:
    return isinstance(node, Apply) and node.name in ("logical_and", "bitwise_and")


def _as_bound(test: Expr) -> tuple[Expr, float, float] | None:
    """A comparison of a float with a number, as the closed range in which it holds."""
    if not (isinstance(test, Apply) and test.name.startswith(("less", "greater"))):
        return None
    x, number = (test.b, test.a) if isinstance(test.a, Const) else (test.a, test.b)
    if not isinstance(number, Const) or x.dtype not in NATIVE_FLOATS or not np.isfinite(number.value):
        return None
    is_upper, end = test.name.startswith("less") == (number is test.b), number.value
    if not test.name.endswith("equal"):
        with np.errstate(all="ignore"):
            end = np.nextafter(end, type(end)(-np.inf if is_upper else np.inf))
    if is_upper and isinstance(x, Apply) and x.name == "abs":
        return x.a, -float(end), float(end)
    return (x, -np.inf, float(end)) if is_upper else (x, float(end), np.inf)


def _of_any(condition: Expr) -> tuple[Expr, int]:
    return apply("logical_not", condition).astype("int32"), 0


def _of_range(x: Expr, low: float, high: float) -> list[tuple[Expr, int]]:
    """Keys and their limits. They may fail for a zero at an end of the range, which only costs time."""
    signed, unsigned = (f"{kind}{TABLE[x.dtype].bits}" for kind in ("int", "uint"))
    first, last = (int(np.array(end, x.dtype).view(unsigned)) for end in (low or 0.0, high or 0.0))
    if not low <= high >= 0:
        return [_of_any((x >= low) & (x <= high))]
    if low >= 0:  # Anything below wraps around.
        return [(Cast((x,), unsigned, bitwise=True) - first, last - first)]
    if low == -high:
        return [(Cast((abs(x),), signed, bitwise=True), last)]
    return [(Cast((x,), signed, bitwise=True), last), (Cast((x,), unsigned, bitwise=True), first)]
