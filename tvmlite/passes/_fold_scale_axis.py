"""FoldScaleAxis: move a constant scale for each channel into the constant weight of a dense or a convolution.

(x W + b) s = x (W s) + b s, and (x s) W = x (s W). That is how a batch norm disappears. It changes rounding,
and is done only for finite scales other than 0, so that infinities and NaNs come out as before.

>>> from tvmlite import IRModule, relay
>>> x, weight = relay.var("x", shape=(1, 2)), relay.const([[1.0, 2.0], [3.0, 4.0]])
>>> with relay.build_config(opt_level=3):
...     show(FoldScaleAxis()(IRModule.from_expr(relay.nn.dense(x, weight) * relay.const([2.0, 3.0]))))
def @main(%x: Tensor[(1, 2), float32]) -> Tensor[(1, 2), float32] {
  nn.dense(%x, meta[relay.Constant][0])
}
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import NATIVE_FLOATS
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Constant, Expr, Function
from tvmlite.ir._traversal import consumers, rewrite
from tvmlite.ir.transform import Pass, Sequential, register_pass
from tvmlite.passes._base import along_axis, typed_pass
from tvmlite.passes._fold_constant import FoldConstant
from tvmlite.topi._window import has_multiplier


def _axes(node: Any) -> tuple[int, int, int] | None:
    """For a product with a constant weight: its channel axis, and the weight's output and input axes."""
    match node:
        case Call(
            op_name="nn.dense" | "nn.conv1d" | "nn.conv2d" | "nn.conv3d", args=(data, Constant() as weight)
        ):
            if (
                data.checked_type.dtype != node.checked_type.dtype
                or weight.value.dtype.name not in NATIVE_FLOATS
            ):
                return None
            if node.op_name == "nn.dense":
                return -1, 0, 1
            axis, layout = node.attrs.data_layout.index("C"), node.attrs.kernel_layout
            if not has_multiplier(
                data.checked_type.shape[axis], weight.value.shape, layout, node.attrs.groups
            ):
                return axis, layout.index("O"), layout.index("I")
    return None


def _with_constant(node: Expr, op_name: str) -> tuple[Expr, Constant] | None:
    """The operands of a call to a commutative op, if one is a constant that does not enlarge the other."""
    if isinstance(node, Call) and node.op_name == op_name:
        for value, constant in (node.args, node.args[::-1]):
            if isinstance(constant, Constant) and value.checked_type == node.checked_type:
                return value, constant
    return None


def _scaled(product: Any, scale: Constant, weight_axis: int, channel_axis: int) -> Constant | None:
    """The product's weight times `scale` along an axis, if `scale` is safe and varies only by channel."""
    weight, rank = product.args[1].value, len(product.checked_type.shape)
    shape = (1,) * (rank - scale.value.ndim) + scale.value.shape
    if scale.value.size != shape[channel_axis] or scale.value.size not in (1, weight.shape[weight_axis]):
        return None
    with np.errstate(all="ignore"):
        result = weight * scale.value.reshape(
            [-1 if axis == weight_axis else 1 for axis in range(weight.ndim)]
        )
    result.flags.writeable = False  # So that Constant need not copy it.
    is_tiny = np.abs(result) < np.finfo(result.dtype).tiny  # A subnormal number has lost some of its digits.
    is_safe = scale.value.all() and np.isfinite(result).all() and np.array_equal(is_tiny, weight == 0)
    return Constant(result) if is_safe else None


def _backward(node: Expr, is_unshared: Callable[[Expr], bool]) -> Expr | None:
    if not (operands := _with_constant(node, "multiply")) or not is_unshared(operands[0]):
        return None
    (product, scale), bias = operands, None
    if isinstance(product, Call) and product.op_name == "nn.bias_add":
        bias = along_axis(product.args[1], product.attrs.axis, product.checked_type)
        product = product.args[0]
    elif operands := _with_constant(product, "add"):
        product, bias = operands
    if (
        is_unshared(product)
        and (axes := _axes(product))
        and (weight := _scaled(product, scale, axes[1], axes[0]))
    ):
        folded = product.with_children([product.children[0], weight])
        return folded if bias is None else folded + bias * scale
    return None


def _forward(node: Any, is_unshared: Callable[[Expr], bool]) -> Expr | None:
    if (
        (axes := _axes(node))
        and is_unshared(node.args[0])
        and (operands := _with_constant(node.args[0], "multiply"))
    ):
        weight = _scaled(node, operands[1], axes[2], axes[0])
        return weight and node.with_children([operands[0], weight])
    return None


def _folding(rule: Callable[..., Expr | None], name: str) -> Pass:
    def transform(function: Function) -> Function:
        users = consumers(post_order(function))
        shared: set[Expr] = set()

        def apply(old: Expr, new: Expr) -> Expr:
            new = rule(new, lambda node: node not in shared) or new
            if len(users[old]) > 1:
                shared.add(new)
            return new

        return rewrite(function, apply)

    return typed_pass(transform, 3, name)


@register_pass
def BackwardFoldScaleAxis() -> Pass:
    """Fold a scale that follows a dense or a convolution into its weight. It changes rounding."""
    return _folding(_backward, "BackwardFoldScaleAxis")


@register_pass
def ForwardFoldScaleAxis() -> Pass:
    """Fold a scale that comes before a dense or a convolution into its weight. It changes rounding."""
    return _folding(_forward, "ForwardFoldScaleAxis")


@register_pass
def FoldScaleAxis() -> Pass:
    """BackwardFoldScaleAxis and ForwardFoldScaleAxis (both at level 3), then FoldConstant."""
    return Sequential([BackwardFoldScaleAxis(), ForwardFoldScaleAxis(), FoldConstant()], name="FoldScaleAxis")
