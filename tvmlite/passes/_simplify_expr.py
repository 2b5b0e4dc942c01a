"""SimplifyExpr: local rewrites that keep every value, infinities and signed zeros included.

A NaN stays a NaN, and every other value keeps its bits. So float x * 0 stays (it is NaN for an infinite x),
and so does x + 0 (it is +0 for x = -0), while x + -0 goes.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=(4,))
>>> show(SimplifyExpr()(IRModule.from_expr((x * 1.0) ** 2.0 / 4.0 + 0.0)))
def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
  %0 = square(%x);
  %1 = multiply(%0, 0.25f);
  add(%1, 0f)
}
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith._dims import Dim, Shape
from tvmlite.arith._dtypes import FLOATS, INTEGERS, is_float
from tvmlite.ir._expr import Call, Constant, Expr, Function, TupleGetItem
from tvmlite.ir._op import IS_VIEW
from tvmlite.ir._pattern_rewrite import DFPatternCallback, rewrite
from tvmlite.ir._patterns import (
    DFPattern,
    has_attr,
    is_constant,
    is_op,
    is_tuple,
    is_tuple_get_item,
    wildcard,
)
from tvmlite.ir.transform import Pass, register_pass
from tvmlite.passes._base import checks_sizes, typed_pass
from tvmlite.topi._axes import checked_axes

_RULES: list[DFPatternCallback] = []
_X, _Y = wildcard(), wildcard()
_VIEW = has_attr({IS_VIEW: True})


class _Rule(DFPatternCallback):
    """A pattern, and a function that gives what to put for a match, or None."""

    def __init__(self, pattern: DFPattern, simplify: Callable[[Any], Expr | None]) -> None:
        super().__init__()
        self.pattern, self.simplify = pattern, simplify

    def callback(self, pre: Expr, post: Expr, node_map: Mapping[DFPattern, list[Any]]) -> Expr:
        result = self.simplify(post)
        # An op that looks idle may still broadcast, or check sizes that only the inputs can tell.
        if result is None or result.checked_type != post.checked_type or checks_sizes(post):
            return post
        return result


def _rule(pattern: DFPattern) -> Callable[[Callable[[Any], Expr | None]], None]:
    return lambda simplify: _RULES.append(_Rule(pattern, simplify))


def _is_all(node: Expr, number: float) -> bool:
    """Whether every element of `node` is known to be `number`. Float zeros must agree in sign too."""
    if isinstance(node, Constant):
        values = node.value
    elif isinstance(node, Call) and node.op_name in ("zeros", "ones"):
        values = np.array(node.op_name == "ones", node.checked_type.dtype)
    else:
        return False
    if not (values.size and values.flat[0] == number and (values == number).all()):
        return False
    return not is_float(values) or bool((np.signbit(values) == np.signbit(number)).all())


def _beside(call: Call, number: float) -> Expr | None:
    """The other operand, if one of the two is `number`."""
    left, right = call.args
    return left if _is_all(right, number) else right if _is_all(left, number) else None


@_rule(_X + _Y)
def _add_zero(call: Call) -> Expr | None:
    return _beside(call, -0.0)


@_rule(_X - _Y)
def _subtract_zero(call: Call) -> Expr | None:
    return call.args[0] if _is_all(call.args[1], 0.0) else None


@_rule(_X * _Y)
def _multiply_by_one(call: Call) -> Expr | None:
    return _beside(call, 1)


@_rule(_X * _Y)
def _multiply_integer_by_zero(call: Call) -> Expr | None:
    if _beside(call, 0) is None or call.checked_type.dtype in FLOATS:
        return None
    return op.zeros(call.checked_type.shape, call.checked_type.dtype)


@_rule(_X / _Y)
def _divide_by_one(call: Call) -> Expr | None:
    return call.args[0] if _is_all(call.args[1], 1) else None


@_rule(_X / is_constant())
def _divide_by_power_of_two(call: Any) -> Expr | None:
    """If the reciprocal is exact, both forms round the same real number."""
    divisor = call.args[1].value
    if not is_float(divisor):
        return None
    with np.errstate(all="ignore"):
        reciprocal = np.reciprocal(divisor)
        is_exact = all((np.abs(np.frexp(each)[0]) == 0.5).all() for each in (divisor, reciprocal))
    return call.args[0] * Constant(reciprocal) if is_exact else None


@_rule(_X**_Y)
def _square(call: Call) -> Expr | None:
    return op.square(call.args[0]) if _is_all(call.args[1], 2) else None


@_rule(is_op("negative")(-_X))
def _double_negation(call: Any) -> Expr:
    return call.args[0].args[0]


@_rule((is_op("copy") | is_op("identity") | is_op("cast") | _VIEW)(None))
def _no_op(call: Call) -> Expr:
    """These do nothing if the type stays the same, which `_Rule` checks."""
    return call.args[0]


def _reshaped(data: Expr, shape: Shape) -> Expr:
    # Without allowzero, a 0 would mean "copy this size", and a symbolic size may yet become 0.
    return op.reshape(data, shape, allowzero=any(isinstance(size, Dim) or size == 0 for size in shape))


@_rule(_VIEW(None))
def _consecutive_views(call: Call) -> Expr | None:
    inner = call.args[0]
    if not (isinstance(inner, Call) and inner.op_name and inner.op.get_attr(IS_VIEW)) or checks_sizes(inner):
        return None
    return _reshaped(inner.args[0], call.checked_type.shape)


def _permutation(call: Call) -> list[int]:
    rank = len(call.checked_type.shape)
    return list(range(rank))[::-1] if call.attrs.axes is None else list(checked_axes(call.attrs.axes, rank))


@_rule(is_op("transpose")(is_op("transpose")(_X)))
def _consecutive_transposes(call: Any) -> Expr:
    first = _permutation(call.args[0])
    return op.transpose(call.args[0].args[0], [first[axis] for axis in _permutation(call)])


@_rule(is_op("transpose")(_X))
def _transpose_that_moves_no_element(call: Call) -> Expr | None:
    """Axes of size 1 may go anywhere."""
    data, order = call.args[0], _permutation(call)
    if order == sorted(order):
        return data
    moved = [axis for axis in order if data.checked_type.shape[axis] != 1]
    return _reshaped(data, call.checked_type.shape) if moved == sorted(moved) else None


@_rule(is_op("nn.matmul")(_X, is_op("broadcast_to")(_Y)))
def _product_with_repeated_matrix(call: Any) -> Expr | None:
    """A product broadcasts by itself, and PackWeights must see a weight to pack it."""
    data, repeated = call.args
    if checks_sizes(repeated) or repeated.args[0].checked_type.shape[-2:] != repeated.checked_type.shape[-2:]:
        return None
    return call.with_children([data, repeated.args[0]])


def _is_lossless(source: str, target: str) -> bool:
    # NumPy calls it safe to cast 64-bit integers to float64, but that rounds.
    return np.can_cast(source, target) and not (source.endswith("int64") and target in FLOATS)


@_rule(is_op("cast")(is_op("cast")(_X)))
def _consecutive_casts(call: Any) -> Expr | None:
    data = call.args[0].args[0]
    first, middle, last = (node.checked_type.dtype for node in (data, call.args[0], call))
    # An integer that is out of range saturates on the way from a float, but wraps if it is cast directly.
    may_wrap = first in INTEGERS and middle in FLOATS and last in INTEGERS and not _is_lossless(first, last)
    return data.astype(last) if _is_lossless(first, middle) and not may_wrap else None


# An operand that lends only its type need not be computed.
@_rule(is_op("cast_like")(None))
def _cast_like(call: Call) -> Expr:
    return call.args[0].astype(call.checked_type.dtype)


@_rule(is_op("reshape_like")(None))
def _reshape_like(call: Call) -> Expr:
    return _reshaped(call.args[0], call.checked_type.shape)


@_rule((is_op("zeros_like") | is_op("ones_like") | is_op("full_like"))(None))
def _filled_like(call: Any) -> Expr:
    build = getattr(op, call.op_name.removesuffix("_like"))
    return build(*call.args[1:], call.checked_type.shape, call.checked_type.dtype)


@_rule(is_op("shape_of")(_X))
def _static_shape(call: Call) -> Expr | None:
    shape, dtype = call.args[0].checked_type.shape, call.checked_type.dtype
    if any(isinstance(size, Dim) for size in shape) or dtype in FLOATS:
        return None
    return Constant(np.array(shape, np.int64).astype(dtype))


@_rule(is_tuple_get_item(is_tuple(None)))
def _field_of_tuple(item: TupleGetItem) -> Expr:
    return item.tuple_value.children[item.index]


def _simplify(function: Function) -> Function:
    return rewrite(_RULES, function)


@register_pass
def SimplifyExpr() -> Pass:
    """Remove ops that do nothing, merge reshapes, transposes and casts, and use cheaper exact forms."""
    return typed_pass(_simplify, 0, "SimplifyExpr")
