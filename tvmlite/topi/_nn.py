"""Activations and normalisations."""

import math

from tvmlite import te
from tvmlite.arith._dims import product
from tvmlite.arith._dtypes import FLOATS, unit_roundoff
from tvmlite.arith._facts import require
from tvmlite.te import Tensor
from tvmlite.te._tensor import RowOp, elementwise, keeps_facts
from tvmlite.topi import _reduction
from tvmlite.topi._axes import checked_axis, replaced, require_floats, require_same_dtype, widened
from tvmlite.topi._creation import ones_like
from tvmlite.topi._elementwise import OPERATORS, kernel_for
from tvmlite.topi._shape import transpose, view


def relu(data: Tensor) -> Tensor:
    """max(x, 0). NaN stays NaN."""
    return elementwise(lambda x: te.select(x <= 0, 0, x), data, name="relu")


def leaky_relu(data: Tensor, alpha: float = 0.01) -> Tensor:
    """x where it is positive, alpha * x elsewhere."""
    require_floats(data)
    return elementwise(lambda x: te.select(x > 0, x, x * alpha), widened(data)).astype(data.dtype)


def is_plain_softplus(dtype: str, beta: float, threshold: float) -> bool:
    """Whether the two parameters of TVM's softplus change nothing: far enough out, it rounds to x anyway."""
    return beta == 1 and (dtype not in FLOATS or threshold >= -math.log(unit_roundoff(dtype)))


def _shifted(data: Tensor, axis: int) -> Tensor:
    """With its greatest element moved to 0, so that exp cannot overflow."""
    require_floats(data)
    wide = widened(data)
    return wide - _reduction.max(wide, checked_axis(axis, data.ndim), keepdims=True)


def softmax(data: Tensor, axis: int = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along an axis."""
    exponentials = OPERATORS["exp"](_shifted(data, axis))
    return (exponentials / _reduction.sum(exponentials, axis, keepdims=True)).astype(data.dtype)


def log_softmax(data: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of softmax, without its underflow."""
    shifted = _shifted(data, axis)
    # The greatest element's own 1 is left out of the sum, where it would swallow small terms.
    terms = elementwise(lambda x: te.select(x == 0, 0, te.exp(x)), shifted)
    ties = elementwise(lambda x: (x == 0).astype(x.dtype), shifted)
    rest = _reduction.sum(terms, axis, keepdims=True) + (_reduction.sum(ties, axis, keepdims=True) - 1)
    return (shifted - OPERATORS["log1p"](rest)).astype(data.dtype)


def fast_softmax(data: Tensor, axis: int = -1, rtol: float | None = None, table: str | None = None) -> Tensor:
    """softmax on a vectorised exp, or within `rtol` if that is given."""
    kernel = kernel_for("softmax", data.dtype, rtol, table)
    order = list(range(data.ndim))
    axis = checked_axis(axis, data.ndim)
    order[axis], order[-1] = order[-1], order[axis]

    def swapped(tensor: Tensor) -> Tensor:
        return tensor if axis == data.ndim - 1 else transpose(tensor, order)

    return swapped(RowOp(kernel, swapped(widened(data))).output(0)).astype(data.dtype)


@keeps_facts
def _along(vector: Tensor, data: Tensor, axis: int) -> Tensor:
    """A vector with a value for each position along an axis of `data`, shaped to broadcast against it."""
    axis = checked_axis(axis, data.ndim)
    require_same_dtype(data, vector)
    reason = f"expected a vector as long as axis {axis}, not shape {vector.shape}"
    require(vector.ndim, "==", 1, reason)
    require(vector.shape[0], "==", data.shape[axis], reason)
    return widened(view(vector, replaced([1] * data.ndim, axis, vector.shape[0])))


def bias_add(data: Tensor, bias: Tensor, axis: int = 1) -> Tensor:
    """Add a vector along an axis."""
    return (widened(data) + _along(bias, data, axis)).astype(data.dtype)


def prelu(data: Tensor, alpha: Tensor, axis: int = 1) -> Tensor:
    """leaky_relu, with a slope for each position along an axis."""
    require_floats(data)
    slopes = _along(alpha, data, axis)
    return elementwise(lambda x, slope: te.select(x > 0, x, x * slope), widened(data), slopes).astype(
        data.dtype
    )


def _normalized(
    data: Tensor, deviation: Tensor, variance: Tensor, gamma: Tensor | None, beta: Tensor | None, axis: int
) -> Tensor:
    result = deviation * OPERATORS["rsqrt"](variance)
    result = result * _along(gamma, data, axis) if gamma else result
    return (result + _along(beta, data, axis) if beta else result).astype(data.dtype)


def layer_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    axis: int = -1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Tensor:
    """Normalise to mean 0 and variance 1 along an axis, then scale by gamma and add beta."""
    require_floats(data)
    wide = widened(data)
    deviation = wide - _reduction.mean(wide, checked_axis(axis, data.ndim), keepdims=True)
    variance = _reduction.mean(deviation * deviation, axis, keepdims=True) + epsilon
    return _normalized(data, deviation, variance, gamma if scale else None, beta if center else None, axis)


@keeps_facts
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    num_groups: int,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Tensor:
    """Normalise each group of channels (`axis`) in each item of the batch, scale by gamma and add beta."""
    require_floats(data)
    axis = checked_axis(axis, data.ndim)
    require(1, "<=", axis, "the first axis is the batch, so the channels need another")
    require(1, "<=", num_groups, "there must be at least one group")
    per_group = data.shape[axis] // num_groups
    require(per_group * num_groups, "==", data.shape[axis], "num_groups must divide the channels")
    shape = [
        data.shape[0],
        product(data.shape[1:axis]),
        num_groups,
        per_group * product(data.shape[axis + 1 :]),
    ]
    groups = view(widened(data), shape)
    deviation = groups - _reduction.mean(groups, (1, 3), keepdims=True)
    variance = _reduction.mean(deviation * deviation, (1, 3), keepdims=True) + epsilon
    result = view(deviation * OPERATORS["rsqrt"](variance), data.shape)
    result = result * _along(gamma, data, axis) if scale else result
    return (result + _along(beta, data, axis) if center else result).astype(data.dtype)


def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> list[Tensor]:
    """Normalise by stored statistics (inference only). Returns the result, the mean and the variance."""
    require_floats(data)
    deviation, variance = (
        widened(data) - _along(moving_mean, data, axis),
        _along(moving_var, data, axis) + epsilon,
    )
    result = _normalized(data, deviation, variance, gamma if scale else None, beta if center else None, axis)
    return [result, moving_mean, moving_var]


def dropout(data: Tensor, rate: float = 0.5) -> list[Tensor]:
    """Inference only: the data unchanged, and a mask of ones."""
    return [data, ones_like(data)]


def batch_flatten(data: Tensor) -> Tensor:
    """Merge all axes but the first."""
    require(1, "<=", data.ndim, "a scalar has no batch axis")
    return view(data, [data.shape[0], product(data.shape[1:])])
