"""Einstein summation, as a chain of products of two operands."""

import functools
import itertools
import operator
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr
from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.te import Tensor
from tvmlite.te._tensor import broadcast_indices, broadcast_shapes, keeps_facts
from tvmlite.topi._axes import require_same_dtype, widened

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_TYPICAL_SIZE = 128  # Stands for a symbolic size when the order of the products is chosen.
_MOST_OPERANDS = 64  # Choosing that order weighs every pair, for each product.

_Label = str | int  # A letter, or the place of an axis under "...", counted from its end.


class _Operand(NamedTuple):
    tensor: Tensor
    labels: Sequence[_Label]


def _labels(term: str, rank: int | None, spare: int = 0) -> list[_Label]:
    """The dots stand for what is left of `rank` axes; in the result, which has no rank yet, for `spare`."""
    if (match := _TERM.fullmatch(term)) is None:
        raise TypeCheckError(
            f"{term[:80]!r} is not a term of an equation: write letters, and at most one '...'"
        )
    before, dots, after = match.groups()
    spare = spare if rank is None else rank - len(before + after)
    if spare < 0 or (spare and not dots and rank is not None):
        raise TypeCheckError(f"the term {term[:80]!r} does not fit an operand of {rank} axes")
    return [*before, *range(-spare if dots else 0, 0), *after]


def _parsed(equation: str, data: Sequence[Tensor]) -> tuple[list[_Operand], list[_Label]]:
    left, arrow, right = str(equation).replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(data):
        raise TypeCheckError(f"the equation {left[:80]!r} has {len(terms)} terms for {len(data)} operands")
    operands = [_Operand(widened(x), _labels(term, x.ndim)) for x, term in zip(data, terms)]
    counts = Counter(label for operand in operands for label in operand.labels)
    if not arrow:
        right = "..." + "".join(sorted(x for x, count in counts.items() if isinstance(x, str) and count == 1))
    result = _labels(right, None, sum(isinstance(label, int) for label in counts))
    if len(set(result)) < len(result) or not counts.keys() >= set(result):
        raise TypeCheckError(f"each letter of the result {right[:80]!r} must occur once, and in an operand")
    return operands, result


def _contracted(operands: Sequence[_Operand], kept: Sequence[_Label], sizes: dict[_Label, Size]) -> _Operand:
    """The product of `operands`, summed over their labels that are not `kept`."""
    own = dict.fromkeys(label for operand in operands for label in operand.labels)
    summed = {label: te.reduce_axis((0, sizes[label])) for label in own if label not in kept}

    def element(*i: Any) -> Expr:
        at = summed | dict(zip(kept, i))
        factors = (x[broadcast_indices(x.shape, [at[label] for label in labels])] for x, labels in operands)
        return te.sum(functools.reduce(operator.mul, factors), summed.values())

    return _Operand(te.compute([sizes[label] for label in kept], element, "total"), kept)


@keeps_facts
def einsum(data: Sequence[Tensor], equation: str) -> Tensor:
    """Sums of products over a tuple of tensors, in NumPy's notation, such as "bij,bjk->bik"."""
    if len(data) > _MOST_OPERANDS:
        raise UnsupportedError(f"an equation has at most {_MOST_OPERANDS} operands; make two of it")
    require_same_dtype(*data)
    operands, result = _parsed(equation, data)
    if data[0].dtype == "bool":
        raise TypeCheckError("a product takes numbers, not bool; cast with astype")
    sizes: dict[_Label, Size] = {}
    for tensor, labels in operands:
        for label, size in zip(labels, tensor.shape):
            (sizes[label],) = broadcast_shapes([sizes.get(label, 1)], [size])

    def needed(*places: int) -> list[_Label]:
        """The labels of these operands that the others or the result still use."""
        later = {*result, *(x for n, each in enumerate(operands) if n not in places for x in each.labels)}
        return list(dict.fromkeys(x for n in places for x in operands[n].labels if x in later))

    def elements(pair: tuple[int, ...]) -> Any:
        return _dims.product(sizes[x] if isinstance(sizes[x], int) else _TYPICAL_SIZE for x in needed(*pair))

    for n, operand in enumerate(operands):
        if len(operands) > 1 and set(needed(n)) != set(operand.labels):
            operands[n] = _contracted([operand], needed(n), sizes)
    while len(operands) > 2:  # The pair with the smallest product goes first.
        first, second = pair = min(itertools.combinations(range(len(operands)), 2), key=elements)
        operands[first] = _contracted([operands[first], operands[second]], needed(*pair), sizes)
        del operands[second]
    return _contracted(operands, result, sizes).tensor.astype(data[0].dtype)
