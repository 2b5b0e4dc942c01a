"""Converters for elementwise operators and reductions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite import ops as op
from tvmlite.arith._dtypes import FLOATS, float_info, limits
from tvmlite.errors import FormatError
from tvmlite.frontend import _protobuf
from tvmlite.frontend._node import Node, converts, dtype_of, in_float32, rank_of, widened
from tvmlite.ir._expr import Call, Constant, Expr
from tvmlite.ops._composite import cast

_SAME_NAME = (
    "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Equal", "Erf",
    "Exp", "Expm1", "Floor", "Greater", "IsNaN", "Less", "Log", "Log1p", "Sigmoid", "Sign", "Sin", "Sinh",
    "Softplus", "Sqrt", "Tan", "Tanh", "Where",
)  # fmt: skip
_DIRECT: dict[str, Any] = {
    **{name: getattr(op, name.lower()) for name in _SAME_NAME},
    "And": op.logical_and,
    "BitwiseAnd": op.bitwise_and,
    "BitwiseNot": op.bitwise_not,
    "BitwiseOr": op.bitwise_or,
    "BitwiseXor": op.bitwise_xor,
    "CastLike": lambda x, like: cast(x, dtype_of(like)),
    "Div": op.divide,
    "GreaterOrEqual": op.greater_equal,
    "Identity": lambda x: x,
    "LessOrEqual": op.less_equal,
    "Max": lambda *xs: functools.reduce(op.maximum, xs),
    "Min": lambda *xs: functools.reduce(op.minimum, xs),
    "Mul": op.multiply,
    "Neg": op.negative,
    "Not": op.logical_not,
    "Or": op.logical_or,
    "PRelu": lambda x, slope: op.where(x < 0, x * slope, x),
    "Reciprocal": lambda x: 1 / x,
    "Relu": op.nn.relu,
    "Round": op.rint,
    "Xor": op.logical_xor,
}


@converts(*_DIRECT)
def _direct(node: Node) -> Expr:
    return _DIRECT[node.op_type](*node.inputs)


def _hard_sigmoid(x: Expr, alpha: float, beta: float) -> Expr:
    return op.clip(x * alpha + beta, 0.0, 1.0)


def _elu(x: Expr, alpha: float) -> Expr:
    return op.where(x < 0, op.expm1(x) * alpha, x)


def _gated(x: Expr, gate: Expr) -> Expr:
    """x times a gate that is 0 at -inf, where the plain product would be NaN."""
    return op.maximum(x, float_info(dtype_of(x)).min) * gate


# Each takes the node's inputs, and its attributes by name.
_FORMULAS: dict[str, Any] = {
    "Celu": lambda x, alpha: op.where(x < 0, op.expm1(x / alpha) * alpha, x),
    "Elu": _elu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: _gated(x, _hard_sigmoid(x, 1 / 6, 0.5)),
    "LeakyRelu": op.nn.leaky_relu,
    "Mean": lambda *xs: functools.reduce(op.add, xs) / len(xs),
    "Mish": lambda x: _gated(x, op.tanh(op.softplus(x))),
    "Selu": lambda x, alpha, gamma: _elu(x, alpha) * gamma,
    "Softsign": lambda x: x / (op.abs(x) + 1),
    "Sum": lambda *xs: functools.reduce(op.add, xs),
    "ThresholdedRelu": lambda x, alpha: op.where(x > alpha, x, 0),
}


@converts(*_FORMULAS)
@in_float32
def _formula(node: Node) -> Expr:
    return _FORMULAS[node.op_type](*node.inputs, **node.attrs)


@converts("Gelu")
def _gelu(node: Node) -> Expr:
    if (approximate := node.attrs["approximate"]) not in ("none", "tanh"):
        raise FormatError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    # Not the op `gelu`: programs look for the erf, as in FastMath(ops=["erf"]) and a comparison's `by_op`.
    x = widened(node.inputs[0])
    if approximate == "none":
        odd = op.erf(x * math.sqrt(0.5))
    else:
        odd = op.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi))
    return cast(_gated(x, (odd + 1) * 0.5), dtype_of(node.inputs[0]))


@converts("Swish")
def _swish(node: Node) -> Expr:
    if (alpha := node.attrs["alpha"]) == 1:
        return op.silu(node.inputs[0])
    x = widened(node.inputs[0])
    return cast(x * op.sigmoid(x * alpha), dtype_of(node.inputs[0]))


def _is_call(expr: Expr, *names: str) -> bool:
    """Whether `expr` calls the first op, on a call to the second, and so on."""
    return not names or (
        isinstance(expr, Call) and expr.op_name == names[0] and _is_call(expr.args[0], *names[1:])
    )


@converts("Sub")
def _sub(node: Node) -> Expr:
    a, b = node.inputs
    # A LogSoftmax that is spelled out would round log(1 + tiny) to 0, so it is put together again.
    if _is_call(a, "subtract") and _is_call(a.args[1], "max") and _is_call(b, "log", "sum", "exp"):
        (x, greatest), total = a.args, b.args[0]
        one_axis = greatest.attrs == total.attrs and total.attrs.keepdims and len(total.attrs.axis) == 1
        if one_axis and greatest.args[0] is x and total.args[0].args[0] is a:
            return op.nn.log_softmax(x, *total.attrs.axis)
    return a - b


@converts("Cast")
def _cast(node: Node) -> Expr:
    return cast(node.inputs[0], _protobuf.element_type(node.attrs["to"]))


@converts("IsInf")
def _is_inf(node: Node) -> Expr:
    (x,), signs = node.inputs, {"detect_positive": math.inf, "detect_negative": -math.inf}
    wanted = [infinity for name, infinity in signs.items() if node.attrs[name]]
    return op.isinf(x) if len(wanted) == 2 else op.equal(x, wanted[0] if wanted else math.nan)


@converts("Mod")
def _mod(node: Node) -> Expr:
    return (op.mod if node.attrs["fmod"] else op.floor_mod)(*node.inputs)


@converts("Pow")
def _pow(node: Node) -> Expr:
    base, exponent = node.inputs
    dtype, other = dtype_of(base), dtype_of(exponent)
    if dtype in FLOATS and other not in FLOATS:
        return cast(_to_whole_power(widened(base), exponent), dtype)
    if dtype not in FLOATS and other in FLOATS:
        return _power_of_integer(base, cast(exponent, "float64"))
    if other == "uint64" and dtype != other:  # Modulo 2^64, powers this high repeat every 2^62.
        exponent = op.where(
            exponent < 2**62, exponent, op.bitwise_or(op.bitwise_and(exponent, 2**62 - 1), 2**62)
        )
    common = np.result_type(dtype, other).name if other in FLOATS or other == dtype else "int64"
    return cast(op.power(cast(base, common), cast(exponent, common)), dtype)


def _to_whole_power(base: Expr, exponent: Expr) -> Expr:
    """A large exponent is even once it is a float. Its last bit gives the sign, so that is applied apart."""
    dtype = dtype_of(base)
    limit = 2 ** (float_info(dtype).nmant + 1)
    values = (
        exponent.value if isinstance(exponent, Constant) else np.array(limits(dtype_of(exponent)), object)
    )
    if all(abs(int(value)) <= limit for value in (values.min(initial=0), values.max(initial=0))):
        return op.power(base, cast(exponent, dtype))
    wide, is_odd = cast(base, "float64"), op.equal(op.bitwise_and(exponent, 1), 1)
    magnitude = op.power(op.abs(wide), cast(exponent, "float64"))
    is_negative = op.logical_or(wide < 0, 1 / wide < 0)  # -inf and -0 too.
    return op.where(op.logical_and(is_odd, is_negative), -magnitude, magnitude)


def _power_of_integer(base: Expr, exponent: Expr) -> Expr:
    """In integers where the exponent is whole and the result fits, since a float64 holds only 53 bits."""
    dtype = dtype_of(base)
    rough = op.power(cast(base, "float64"), exponent)
    if dtype != "int64":
        return cast(rough, dtype)
    is_whole = op.equal(op.clip(op.floor(exponent), 0, 63), exponent)
    if isinstance(exponent, Constant) and not (exponent.value == np.floor(exponent.value)).any():
        return cast(rough, dtype)
    exact = op.power(base, cast(exponent, dtype))
    return op.where(op.logical_and(is_whole, op.abs(rough) < 2.0**63), exact, cast(rough, dtype))


@converts("Clip")
def _clip(node: Node) -> Expr:
    x, bounds = node.inputs[0], [node.optional(1), node.optional(2)]
    if all(bound is None or isinstance(bound, Constant) for bound in bounds):
        low, high = limits(dtype_of(x))
        return op.clip(x, node.known_scalar(1, "min", low), node.known_scalar(2, "max", high))
    for limit, bound in zip((op.maximum, op.minimum), bounds):
        x = x if bound is None else limit(x, op.reshape(bound, ()))
    return x


def _log_sum_exp(x: Expr, axes: list[int], keepdims: bool) -> Expr:
    greatest = op.max(x, axes, keepdims=True)
    shift = op.where(op.isfinite(greatest), greatest, 0)
    result = op.log(op.sum(op.exp(x - shift), axes, keepdims=True)) + shift
    return result if keepdims else op.squeeze(result, axes)


def _floats(x: Expr) -> Expr:
    return x if dtype_of(x) in FLOATS else cast(x, "float64")


_PLAIN_REDUCTIONS = {"Max": op.max, "Mean": op.mean, "Min": op.min, "Prod": op.prod, "Sum": op.sum}
_REDUCTIONS: dict[str, Callable[..., Expr]] = {
    "L1": lambda x, *where: op.sum(op.abs(x), *where),
    "L2": lambda x, *where: op.sqrt(op.sum(op.square(_floats(x)), *where)),
    "LogSum": lambda x, *where: op.log(op.sum(_floats(x), *where)),
    "LogSumExp": lambda x, *where: _log_sum_exp(_floats(x), *where),
    "SumSquare": lambda x, *where: op.sum(op.square(x), *where),
    **_PLAIN_REDUCTIONS,
}


@converts(*(f"Reduce{name}" for name in _REDUCTIONS))
def _reduce(node: Node) -> Expr:
    x, name = node.inputs[0], node.op_type.removeprefix("Reduce")
    axes: Any = node.known(1, "axes", [], symbolic=False)
    if not axes and not node.attrs.get("noop_with_empty_axes"):
        axes = list(range(rank_of(x)))
    data = x if name in _PLAIN_REDUCTIONS else widened(x)
    return cast(_REDUCTIONS[name](data, axes, bool(node.attrs["keepdims"])), dtype_of(x))


@converts("ArgMax", "ArgMin")
def _position_of_extreme(node: Node) -> Expr:
    find = op.argmax if node.op_type == "ArgMax" else op.argmin
    keepdims, last = bool(node.attrs["keepdims"]), bool(node.attrs.get("select_last_index"))
    return cast(find(node.inputs[0], node.attrs["axis"], keepdims, select_last_index=last), "int64")
