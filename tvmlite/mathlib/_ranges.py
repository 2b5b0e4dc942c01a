"""The least and the greatest value that each step of a program computes, on each run of inputs.

Rounding is monotonic, so the step itself, done on suitable ends of its operands, gives those of its result.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tvmlite.arith._evaluate import value_of
from tvmlite.arith._expr import Apply, Branch, Cast, Const, Expr, Load
from tvmlite.mathlib._runs import EXTREMES

#: An array with an entry for each run, or one value for them all.
PerRun = Any
#: Whether a step rises or falls with each operand.
_DIRECTIONS = {
    **dict.fromkeys(("add", *EXTREMES, "logical_and", "logical_or"), (1, 1)),
    **dict.fromkeys(("subtract", "greater", "greater_equal", "right_shift"), (1, -1)),
    **dict.fromkeys(("less", "less_equal"), (-1, 1)),
    **dict.fromkeys(("sqrt", "floor", "ceil", "trunc", "round", "rint", "rounded"), (1,)),
    **dict.fromkeys(("negative", "logical_not", "bitwise_not"), (-1,)),
}


@dataclass(frozen=True)
class Range:
    #: Two rows in the step's own dtype: the least values, and the greatest.
    ends: np.ndarray
    #: Where this is false the ends mean nothing, and the value may be NaN.
    known: PerRun = np.True_

    @cached_property
    def constant(self) -> PerRun:
        return self.ends[0] == self.ends[1]

    @cached_property
    def least(self) -> PerRun:
        """Of the magnitude, in float64. So is `greatest`."""
        return np.maximum(np.maximum(self.ends[0], -self.ends[1]), 0).astype(np.float64)

    @cached_property
    def greatest(self) -> PerRun:
        return np.maximum(-self.ends[0], self.ends[1]).astype(np.float64)

    @cached_property
    def sign(self) -> PerRun:
        """0 where it has both."""
        return np.where(self.ends[0] >= 0, 1, np.where(self.ends[1] <= 0, -1, 0))

    @property
    def magnitudes(self) -> np.ndarray:
        return np.abs(np.stack([self.least, self.greatest])).astype(self.ends.dtype)


def name_of(node: Expr) -> str:
    return node.name if isinstance(node, Apply) else "select" if isinstance(node, Branch) else ""


def sign_flip(node: Expr) -> tuple[Expr, Expr] | None:
    """y and the mask, if `node` is from_bits(bits(y) ^ mask)."""
    if isinstance(node, Cast) and node.bitwise and name_of(node.children[0]) == "bitwise_xor":
        pair = node.children[0].children
        for bits, mask in (pair, pair[::-1]):
            if isinstance(bits, Cast) and bits.bitwise and bits.children[0].dtype == node.dtype:
                return bits.children[0], mask
    return None


def is_sign_or_zero(mask: Range) -> PerRun:
    return mask.known & mask.constant & (mask.ends[0] << 1 == 0)


def passes_through(node: Expr, ranges: dict[Expr, Range]) -> PerRun:
    """Where a minimum or a maximum is surely its first operand."""
    x, limit = (ranges[child] for child in node.children)
    return (
        x.ends[1] <= limit.ends[0] if name_of(node) in ("at_most", "minimum") else x.ends[0] >= limit.ends[1]
    )


def range_of(node: Expr, ranges: dict[Expr, Range], single: np.ndarray) -> Range:
    """`ranges` has those of the steps before. `single` tells the runs of one float."""
    operands = [ranges[child] for child in node.children]
    if isinstance(node, Const):
        return Range(np.full((2, 1), node.value), node.value == node.value)
    if name_of(node) == "select":
        condition, then, otherwise = operands
        known = (
            condition.known & condition.constant & np.where(condition.ends[0], then.known, otherwise.known)
        )
        return Range(np.where(condition.ends[0], then.ends, otherwise.ends), known)
    if flip := sign_flip(node):
        y, mask = (ranges[part] for part in flip)
        flips, plain = is_sign_or_zero(mask), _from_operands(node, operands, ranges, single)
        flipped = np.where(mask.ends[0] == 0, y.ends, -y.ends[::-1])
        return Range(np.where(flips, flipped, plain.ends), np.where(flips, y.known, plain.known))
    return _from_operands(node, operands, ranges, single)


def _from_operands(node: Expr, operands: list[Range], ranges: dict[Expr, Range], single: np.ndarray) -> Range:
    name = name_of(node)
    if isinstance(node, Load):
        ends, holds = node.source.values.take(operands[0].ends, mode="clip"), operands[0].constant
    elif name in ("equal", "not_equal"):
        ends, holds = (
            _equal(node.children, ranges) if name == "equal" else ~_equal(node.children, ranges)[::-1],
            True,
        )
    elif name == "if_equal":
        holds = _equal(node.children[1:], ranges)[0]
        ends = np.where(holds, operands[0].ends, np.nan)
    else:
        rule = _cast if isinstance(node, Cast) else _on_floats if is_float(node.children[0]) else _on_integers
        corners, holds = rule(node, operands)
        ends = value_of(node, np.broadcast_arrays(*corners), {})
    # On a single float, both rows are what the program computes.
    known = (holds | single) & (ends[0] <= ends[1])
    for operand in operands:
        known = known & operand.known
    return Range(ends, known)


def is_float(node: Expr) -> bool:
    return node.dtype.startswith("float")


def _equal(pair: tuple[Expr, ...], ranges: dict[Expr, Range]) -> np.ndarray:
    """Where they surely are, and where they may be."""
    a, b = (ranges[node] for node in pair)
    surely = a.constant & b.constant & (a.ends[0] == b.ends[0])
    for copy, original in (pair, pair[::-1]):
        untouched = True
        while copy is not original and name_of(copy) in EXTREMES:
            copy, untouched = copy.children[0], untouched & passes_through(copy, ranges)
        surely = surely | (untouched & (copy is original))
    return np.stack(np.broadcast_arrays(surely, (a.ends[0] <= b.ends[1]) & (b.ends[0] <= a.ends[1])))


def _monotonic(name: str, operands: list[Range]) -> list[np.ndarray]:
    return [operand.ends[::direction] for operand, direction in zip(operands, _DIRECTIONS[name])]


def _on_floats(node: Expr, operands: list[Range]) -> tuple[list[np.ndarray], PerRun]:
    """The operands that give the least and the greatest result, and where nothing between them gives NaN."""
    name, (a, *others) = name_of(node), operands
    if name in ("add", "subtract"):
        left, right = _monotonic(name, operands)
        return [left, right], ~np.isnan(value_of(node, [left, right[::-1]], {})).any(axis=0)
    if name in _DIRECTIONS:
        return _monotonic(name, operands), True
    if name == "abs":
        return [a.magnitudes], True
    if name == "copysign":
        signs = others[0].ends
        return [np.where(np.signbit(signs[0]), a.magnitudes[::-1], a.magnitudes), signs], others[0].least > 0
    if name == "divide":
        (b,) = others
        holds = (b.least > 0) & (np.minimum(a.greatest, b.greatest) < np.inf)
        return _corners(a.ends, b.ends[::-1]), holds
    if name in ("multiply", "fma"):
        b, *addend = others
        is_square = node.children[0] is node.children[1]
        corners = [a.magnitudes] * 2 if is_square else _factors(a, b)
        holds = (a.greatest < np.inf) & (b.greatest < np.inf)
        bounded = addend[0].greatest < np.inf if addend else True
        holds = holds | (bounded & (is_square | ((a.least > 0) & (b.least > 0))))
        return corners + [c.ends for c in addend], holds
    return [operand.ends for operand in operands], False


def _factors(a: Range, b: Range) -> list[np.ndarray]:
    if not (mixed := b.sign == 0).any():
        return _corners(a.ends, b.ends)
    # Where both have both signs, the product of the greatest magnitudes is a bound on either side.
    both = mixed & (a.sign == 0)
    left = np.where(both, np.stack([-b.magnitudes[1], b.magnitudes[1]]), np.where(mixed, b.ends, a.ends))
    return _corners(left, np.where(both, a.magnitudes[1], np.where(mixed, a.ends, b.ends)))


def _corners(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    """The ends of each that make the least and the greatest product, where b has one sign."""
    a = np.where(np.minimum(b[0], b[1]) < 0, a[::-1], a)
    return [a, np.where(a >= 0, b, b[::-1])]


def _width(integers: Range) -> np.ndarray:
    return (integers.ends[1] - integers.ends[0]).view(f"u{integers.ends.itemsize}")


def _on_integers(node: Expr, operands: list[Range]) -> tuple[list[np.ndarray], PerRun]:
    """If a result spans less than its dtype and wraps around, its ends come out of order. That is noticed."""
    name, ends = name_of(node), [operand.ends for operand in operands]
    if node.dtype == "bool":
        name = name.replace("bitwise", "logical")
        if name in _DIRECTIONS:
            return _monotonic(name, operands), True
    a, b, half = operands[0], operands[-1], 2.0 ** (8 * ends[0].itemsize - 1)
    if node.dtype == "bool":
        return ends, a.constant & b.constant
    if name == "right_shift":
        return ends, b.constant
    if name in _DIRECTIONS:
        return _monotonic(name, operands), (_width(a) < half) & (_width(b) < half)
    if name == "left_shift":
        return ends, b.constant & (_width(a) * 2.0 ** b.ends[0] < half)
    if name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        # A constant that treats all the varying bits alike keeps the order.
        varying = (a.ends[0] ^ a.ends[1]) | (b.ends[0] ^ b.ends[1])
        for shift in (1, 2, 4, 8, 16, 32):
            varying = varying | (varying >> shift)
        varying = np.where(varying < 0, ~np.zeros_like(varying), varying)
        touched = np.where(a.constant, a.ends[0], b.ends[0]) & varying
        alike = (touched == 0) | ((touched == varying) & (name != "bitwise_xor"))
        return ends, (a.constant | b.constant) & alike
    return ends, np.logical_and.reduce(np.broadcast_arrays(*(operand.constant for operand in operands)))


def _cast(node: Any, operands: list[Range]) -> tuple[list[np.ndarray], PerRun]:
    (a,), from_float = operands, is_float(node.children[0])
    if node.dtype == "bool":
        return [a.ends], a.constant
    if node.bitwise and from_float:  # The bits of a negative float rise as it falls. A zero has either sign.
        return [np.where(a.ends[0] < 0, a.ends[::-1], a.ends)], a.least > 0
    if node.bitwise and is_float(node):
        negative = np.signbit(a.ends.view(node.dtype))
        return [np.where(negative[0], a.ends[::-1], a.ends)], negative[0] == negative[1]
    if from_float or is_float(node) or a.ends.dtype == bool:
        return [a.ends], True
    return [a.ends], _width(a) < 2.0 ** (8 * min(a.ends.itemsize, np.dtype(node.dtype).itemsize) - 1)
