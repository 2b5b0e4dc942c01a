"""The gradient rules of the ops from which all formulas are made. _unfold.py derives the others' from these.

A rule takes a call and the gradient of its result, and returns a share of that for each argument, or None
where the result does not change with the argument.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import ops as op
from tvmlite.arith._dtypes import FLOATS
from tvmlite.ir._expr import Call, Constant, Expr, Tuple, TupleGetItem
from tvmlite.ir._op import GRADIENT, Op
from tvmlite.ops._composite import cast, unsqueeze
from tvmlite.ops._unfold import positions
from tvmlite.topi._reduction import reduced_axes

_Shares = Sequence[Expr | None]
_Rule = Callable[[Any, Any], _Shares]


def _rule(*op_names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        for name in op_names:
            Op.get(name).set_attr(GRADIENT, rule, 0)  # Any user's rule has a higher level.
        return rule

    return register


# Masks. The side that a `where` did not choose gets a gradient of 0, but its slope may be infinite, as that
# of sqrt is in where(x > 0, sqrt(x), 0), and 0 * inf is NaN. So an elementwise rule takes the mask off its
# gradient, and puts it on its own results.


def _unmasked(grad: Expr) -> tuple[Expr | None, Expr]:
    match grad:
        case Call(op_name="where", args=(mask, inner, Constant(value=zero))) if zero.shape == () and not zero:
            if mask.checked_type.dtype == "bool" and inner.checked_type == grad.checked_type:
                return mask, inner
    return None, grad


def _masked(mask: Expr | None, grad: Expr) -> Expr:
    if mask is None:
        return grad
    earlier, inner = _unmasked(grad)
    return op.where(mask if earlier is None else op.logical_and(mask, earlier), inner, 0.0)


def added(first: Expr, second: Expr) -> Expr:
    """The sum of two shares, which stays masked wherever both are."""
    (first_mask, _), (second_mask, _) = _unmasked(first), _unmasked(second)
    if first_mask is None or second_mask is None:
        return first + second
    either = first_mask if first_mask is second_mask else op.logical_or(first_mask, second_mask)
    return op.where(either, first + second, 0.0)


# Elementwise ops. Each entry gets the gradient g, the result y and the operands.


def _of_extreme(g: Expr, a: Expr, b: Expr, a_loses: Expr, b_loses: Expr) -> _Shares:
    """A tie gives each side half."""
    share = op.where(op.equal(a, b), g * 0.5, g)
    return [_masked(op.logical_not(loses), share) for loses in (a_loses, b_loses)]


def _of_power(g: Expr, y: Expr, a: Expr, b: Expr) -> _Shares:
    """a^0 and 0^b are flat, though the formulas give 0 * inf there."""
    has_slope_in_b = op.logical_or(op.not_equal(a, 0.0), b < 0.0)
    return [_masked(op.not_equal(b, 0.0), g * b * a ** (b - 1.0)), _masked(has_slope_in_b, g * y * op.log(a))]


def _of_where(g: Expr, y: Expr, condition: Expr, a: Expr, b: Expr) -> _Shares:
    chosen = cast(condition, "bool")
    return [None, _masked(chosen, g), _masked(op.logical_not(chosen), g)]


def _bell(x: Expr) -> Expr:
    """The slope of erf."""
    return op.exp(-x * x) * (2 / math.sqrt(math.pi))


_ROOT_HALF = math.sqrt(0.5)

# None of these divides one overflow by another, as the textbook's exp(x) / (1 + exp(x)) does.
_ELEMENTWISE: dict[str, Callable[..., _Shares]] = {
    "add": lambda g, y, a, b: [g, g],
    "subtract": lambda g, y, a, b: [g, -g],
    "multiply": lambda g, y, a, b: [g * b, g * a],
    "divide": lambda g, y, a, b: [g / b, -g * (y / b)],
    "mod": lambda g, y, a, b: [g, -g * op.round((a - y) / b)],
    "floor_mod": lambda g, y, a, b: [g, -g * op.floor_divide(a, b)],
    "power": _of_power,
    "maximum": lambda g, y, a, b: _of_extreme(g, a, b, a < b, b < a),
    "minimum": lambda g, y, a, b: _of_extreme(g, a, b, a > b, b > a),
    "where": _of_where,
    "clip": lambda g, y, x: [_masked(op.equal(x, y), g)],
    "cast": lambda g, y, x: [cast(g, x.checked_type.dtype)],
    "broadcast_to": lambda g, y, x: [g],
    "negative": lambda g, y, x: [-g],
    "abs": lambda g, y, x: [g * op.sign(x)],
    "sqrt": lambda g, y, x: [g * 0.5 / y],
    "exp": lambda g, y, x: [g * y],
    "expm1": lambda g, y, x: [g * op.exp(x)],
    "log": lambda g, y, x: [g / x],
    "log1p": lambda g, y, x: [g / (1.0 + x)],
    "log2": lambda g, y, x: [g / x / math.log(2)],
    "log10": lambda g, y, x: [g / x / math.log(10)],
    "sin": lambda g, y, x: [g * op.cos(x)],
    "cos": lambda g, y, x: [-g * op.sin(x)],
    "tan": lambda g, y, x: [g * (1.0 + y * y)],
    "asin": lambda g, y, x: [g * op.rsqrt((1.0 - x) * (1.0 + x))],
    "acos": lambda g, y, x: [-g * op.rsqrt((1.0 - x) * (1.0 + x))],
    "atan": lambda g, y, x: [g / (1.0 + x * x)],
    "sinh": lambda g, y, x: [g * op.cosh(x)],
    "cosh": lambda g, y, x: [g * op.sinh(x)],
    "tanh": lambda g, y, x: [g * (1.0 - y * y)],
    "asinh": lambda g, y, x: [g * op.rsqrt(1.0 + x * x)],
    "acosh": lambda g, y, x: [g * op.rsqrt((x - 1.0) * (x + 1.0))],
    "atanh": lambda g, y, x: [g / ((1.0 - x) * (1.0 + x))],
    "erf": lambda g, y, x: [g * _bell(x)],
    "erfc": lambda g, y, x: [-g * _bell(x)],
    "sigmoid": lambda g, y, x: [g * y * (1.0 - y)],
    "softplus": lambda g, y, x: [g * op.sigmoid(x)],
    "silu": lambda g, y, x: [g * (op.sigmoid(x) + y * op.sigmoid(-x))],
    "gelu": lambda g, y, x: [g * 0.5 * (op.erfc(-(z := x * _ROOT_HALF)) + z * _bell(z))],
}


@_rule(*_ELEMENTWISE)
def _of_elementwise(call: Call, grad: Expr) -> _Shares:
    mask, inner = _unmasked(grad)
    shares = _ELEMENTWISE[call.op._built_in_as](inner, call, *call.args)
    return [
        op.collapse_sum_like(_masked(mask, share), arg)
        if share and arg.checked_type.dtype in FLOATS
        else None
        for share, arg in zip(shares, call.args)
    ]


@_rule("floor", "ceil", "trunc", "round", "rint", "sign", "floor_divide")
def _of_steps(call: Call, grad: Expr) -> _Shares:
    return [None] * len(call.args)


# Reductions.


def _axes(call: Call) -> list[int]:
    return reduced_axes(call.args[0].checked_type.ndim, call.attrs.axis, call.attrs.exclude)


def _kept(call: Call, value: Expr) -> Expr:
    """A value in the shape of a reduction's result, as it would be with `keepdims`."""
    return value if call.attrs.keepdims else unsqueeze(value, _axes(call))


@_rule("sum")
def _of_sum(call: Call, grad: Expr) -> _Shares:
    return [op.broadcast_to(_kept(call, grad), call.args[0].checked_type.shape)]


@_rule("max", "min")
def _of_max_or_min(call: Call, grad: Expr) -> _Shares:
    """Elements that tie share the gradient equally."""
    (x,) = call.args
    wins = op.logical_or(op.equal(x, _kept(call, call)), op.isnan(x))
    count = op.sum(wins.astype("int32"), _axes(call), keepdims=True).astype(x.checked_type.dtype)
    return [_masked(wins, op.broadcast_to(_kept(call, grad) / count, x.checked_type.shape))]


@_rule("prod")
def _of_prod(call: Call, grad: Expr) -> _Shares:
    """The product of the other elements, found without dividing by 0."""
    (x,) = call.args
    is_zero = op.equal(x, 0.0)
    factors, zeros = op.where(is_zero, 1.0, x), is_zero.astype("int32")
    others = op.prod(factors, _axes(call), keepdims=True) / factors
    no_other_zero = op.equal(op.sum(zeros, _axes(call), keepdims=True), zeros)
    return [_kept(call, grad) * op.where(no_other_zero, others, 0.0)]


@_rule("cumsum")
def _of_cumsum(call: Call, grad: Expr) -> _Shares:
    """Each element counts in all later sums."""
    type_, axis = call.args[0].checked_type, call.attrs.axis or 0
    later = op.reverse(op.cumsum(op.reverse(grad, axis), axis, exclusive=call.attrs.exclusive), axis)
    return [cast(op.reshape(later, type_.shape, allowzero=True), type_.dtype)]


# Their formulas would also differentiate the search for the greatest element, which cancels out.
@_rule("nn.softmax", "nn.fast_softmax")
def _of_softmax(call: Call, grad: Expr) -> _Shares:
    return [call * (grad - op.sum(grad * call, call.attrs.axis, keepdims=True))]


@_rule("nn.log_softmax")
def _of_log_softmax(call: Call, grad: Expr) -> _Shares:
    return [grad - op.exp(call) * op.sum(grad, call.attrs.axis, keepdims=True)]


# Products.


@_rule("nn.dense", "nn.matmul", "nn.batch_matmul")
def _of_product(call: Call, grad: Expr) -> _Shares:
    """For Y = A B, the shares are G B^T and A^T G."""
    flips_a, flips_b = call.attrs.get("transpose_a", False), call.attrs.get("transpose_b", True)
    a, b = (cast(arg, grad.checked_type.dtype) for arg in call.args)

    def product(left: Expr, right: Expr, flips_left: bool, flips_right: bool) -> Expr:
        return op.nn.matmul(left, right, transpose_a=flips_left, transpose_b=flips_right)

    of_a = product(b, grad, flips_b, True) if flips_a else product(grad, b, False, not flips_b)
    if b.checked_type.ndim == 2 and not flips_a:  # One product sums over the whole batch.
        a, grad = _as_matrix(a), _as_matrix(grad)
    of_b = product(grad, a, True, flips_a) if flips_b else product(a, grad, not flips_a, False)
    return [
        cast(op.collapse_sum_like(share, arg), arg.checked_type.dtype)
        for share, arg in zip((of_a, of_b), call.args)
    ]


def _as_matrix(value: Expr) -> Expr:
    *rows, columns = value.checked_type.shape
    return value if len(rows) == 1 else op.reshape(value, [math.prod(rows), columns], allowzero=True)


# Ops that move elements. Each rule moves them back.


@_rule("reshape")
def _of_reshape(call: Call, grad: Expr) -> _Shares:
    return [op.reshape(grad, call.args[0].checked_type.shape, allowzero=True)]


@_rule("transpose")
def _of_transpose(call: Call, grad: Expr) -> _Shares:
    rank, axes = grad.checked_type.ndim, call.attrs.axes
    return [op.transpose(grad, axes and sorted(range(rank), key=lambda n: axes[n] % rank))]


@_rule("concatenate", "stack")
def _of_join(call: Call, grad: Expr) -> _Shares:
    shapes, axis = [part.shape for part in call.args[0].checked_type.fields], call.attrs.axis
    if call.op_name == "stack":
        return [Tuple(op.squeeze(part, [axis]) for part in op.split(grad, len(shapes), axis))]
    return [op.split(grad, list(itertools.accumulate(shape[axis] for shape in shapes[:-1])), axis).astuple()]


@_rule("split")
def _of_split(call: Call, grad: Expr) -> _Shares:
    return [op.concatenate(grad, call.attrs.axis)]


@_rule("gather_nd")
def _of_gather_nd(call: Call, grad: Expr) -> _Shares:
    """An element that was read twice gets both gradients."""
    data, indices = call.args
    shape = (1, *indices.checked_type.shape[1:])
    batch = [op.broadcast_to(positions(shape, 1 + n), shape) for n in range(call.attrs.batch_dims)]
    coordinates = op.concatenate([*batch, cast(indices, "int64")]) if batch else indices
    return [op.scatter_nd(op.zeros_like(data), coordinates, grad, "add"), None]


@_rule("topk")
def _of_topk(call: Call, grad: Tuple) -> _Shares:
    indices = cast(TupleGetItem(call, 1), "int64")
    return [op.scatter_elements(op.zeros_like(call.args[0]), indices, grad[0], call.attrs.axis)]
