"""Converters for Slice, Reshape, Expand and Range, in which the value of a size decides what is done.

Each choice that ONNX makes at run time becomes part of the size, so one program is right for every value.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size, is_nonnegative, larger
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._facts import Fact
from tvmlite.arith._size_logic import absolute, choose, is_equal, is_less
from tvmlite.errors import FormatError
from tvmlite.frontend._node import Node, converts, dtype_of, rank_of, shape_of
from tvmlite.ir._expr import Expr
from tvmlite.ops._composite import cast
from tvmlite.topi._axes import checked_axes
from tvmlite.topi._indexing import slice_position

_LARGEST_LEAST_SIZE = 64


@converts("Slice")
def _slice(node: Node) -> Expr:
    data, starts, ends = node.inputs[0], node.known(1, "starts"), node.known(2, "ends")
    axes = checked_axes(node.known(3, "axes", range(len(starts)), symbolic=False), rank_of(data))
    steps = node.known(4, "steps", [1] * len(starts))
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise FormatError("its starts, ends, axes and steps must have one length")
    for n, axis in enumerate(axes):
        # Going backwards from before the first element, ONNX takes that element, and Python none.
        if not (is_nonnegative(steps[n]) or is_nonnegative(starts[n] + 1)):
            starts[n] = larger(0, slice_position(starts[n], shape_of(data)[axis]))
    return op.strided_slice(data, starts, ends, steps, axes)


@converts("Reshape")
def _reshape(node: Node) -> Expr:
    data, target, allowzero = node.inputs[0], node.known(1, "shape"), bool(node.attrs.get("allowzero"))
    if any(isinstance(size, int) and size < -1 for size in target):  # Relay would give these a meaning.
        raise FormatError(f"the shape {target} holds a size below -1")
    have = shape_of(data)
    if node.context.is_in_body and not allowzero:  # There, a size that is read from a shape means itself.
        target = [own if size == 0 else size for size, own in zip(target, have)] + target[len(have) :]
        allowzero = True
    if not allowzero:  # Past the operand's last axis, a 0 would have no size to copy.
        node.context.positive.update(
            x for x in target[len(have) :] if isinstance(x, Dim) and is_nonnegative(x)
        )
    for axis, (size, own) in enumerate(zip(target, () if allowzero else have)):
        if isinstance(size, Dim) and not _keeps_zero(size, own) and not node.context.is_at_least(size, 1):
            target[axis] = larger(size, own * (1 - size)) if is_nonnegative(size) else _copied(size, own)
            node.context.has_doubts = True
    # The sizes of tensors are never negative, though that may not show in their formulas.
    doubtful = [
        axis
        for axis, size in enumerate(target)
        if isinstance(size, Dim) and size not in node.context.sizes and not node.context.is_at_least(size, 0)
    ]
    if doubtful and -1 not in target:  # One of them may be -1. If two are, the counts will not match.
        node.context.has_doubts = True
        spelled = [own if size == 0 and not allowzero else size for size, own in zip(target, have)]
        known = _dims.product(map(absolute, [*spelled, *target[len(spelled) :]]))
        rest = _dims.floordiv(_dims.product(have), larger(1, known))
        for axis in doubtful:
            target[axis] = choose(is_equal(target[axis], -1), rest, target[axis])
    return op.reshape(data, target, allowzero)


def _copied(size: Size, own: Size) -> Size:
    return choose(is_equal(size, 0), own, size)


def _keeps_zero(size: Dim, own: Size) -> bool:
    """Whether `own` is 0 whenever `size` is, as with `12*batch` and `batch`."""
    terms = _dims.terms_of(size)
    if size == own or len(terms) > 1:
        return size == own
    return all(_dims.with_atoms(own, {atom: 0}) == 0 for atom in _dims.atoms_in([size]))


def least_sizes(facts: Iterable[Fact]) -> Mapping[Size, int]:
    """For each symbolic size that cannot be 0, a value below which the program is certain to be refused."""
    by_symbol: dict[Size, list[Fact]] = {}
    for fact in facts:
        for atom in dict.fromkeys(_dims.symbols_in([fact.left, fact.right])):
            by_symbol.setdefault(atom.dim, []).append(fact)
    least = dict.fromkeys(by_symbol, 0)
    for size, own in by_symbol.items():
        while least[size] < _LARGEST_LEAST_SIZE and any(fact.fails({size: least[size]}) for fact in own):
            least[size] += 1
    return {size: value for size, value in least.items() if value}


@converts("Expand")
def _expand(node: Node) -> Expr:
    data = node.inputs[0]
    pairs = itertools.zip_longest(shape_of(data)[::-1], node.known(1, "shape")[::-1], fillvalue=1)
    repeats, asked, shape = zip(*(_expanded(*pair) for pair in [(1, 1), *list(pairs)[::-1]]))
    if any(count != 1 for count in repeats):
        data = op.tile(data, repeats[-rank_of(data) :])
    # A broadcast fails unless each axis has the size that is asked for, or the fixed size 1.
    data = op.broadcast_to(data, asked[1:])
    return data if asked == shape else op.broadcast_to(data, shape[1:])


def _expanded(have: Size, want: Size) -> tuple[Size, Size, Size]:
    """How often to repeat an axis that may be 1; the size that it must then have; and that size, simply."""
    if have in (1, want) or want == 1:
        size = want if have == 1 else have
        return 1, size, size
    is_one = is_equal(have, 1)
    asked = choose(is_equal(want, 1), have, want)
    return choose(is_one, want, 1), asked, have if is_one == 0 else asked


@converts("Range")
def _range(node: Node) -> Expr:
    dtype, known = dtype_of(node.inputs[0]), node.context.known
    if dtype in FLOATS and any(known.elements(bound) is None for bound in node.inputs):
        first, last, step = (op.reshape(cast(bound, "float64"), ()) for bound in node.inputs)
        length = known.fold(cast(op.ceil((last - first) / step), "int64"))
        count = larger(0, node.elements(length, "length")[0])
        return cast(op.arange(0, count, 1, "float64") * step + first, dtype)
    bounds: list[Any] = [
        node.known_scalar(n, what, symbolic=True) for n, what in enumerate(("start", "limit", "delta"))
    ]
    start, limit, delta = bounds
    if not isinstance(delta, Dim):
        return op.arange(start, limit, delta, dtype)
    span = choose(is_less(delta, 0), start - limit, limit - start)
    count = _dims.ceildiv(larger(0, span), larger(1, absolute(delta))) * (1 - is_equal(delta, 0))
    return op.arange(0, count, 1, dtype) * op.reshape(node.inputs[2], ()) + op.reshape(node.inputs[0], ())
