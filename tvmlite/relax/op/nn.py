"""`relax.op.nn`: neural network ops."""

from collections.abc import Callable
from typing import Any

from tvmlite.errors import UnsupportedError
from tvmlite.ir._expr import Expr, TupleWrapper
from tvmlite.ir._types import flatten
from tvmlite.relax.op._alias import alias, call
from tvmlite.topi._nn import is_plain_softplus
from tvmlite.topi._window import SPATIAL

__all__ = [
    "adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_flatten", "batch_norm", "conv1d",
    "conv2d", "conv3d", "dropout", "gelu", "layer_norm", "leakyrelu", "log_softmax", "max_pool1d",
    "max_pool2d", "max_pool3d", "pad", "prelu", "relu", "silu", "softmax", "softplus",
]  # fmt: skip

relu = alias("nn.relu")(lambda data: call("nn.relu", data))
gelu = alias("nn.gelu", "gelu")(lambda data: call("nn.gelu", data))
silu = alias("nn.silu", "silu")(lambda data: call("nn.silu", data))
batch_flatten = alias("nn.batch_flatten")(lambda data: call("nn.batch_flatten", data))
softmax = alias("nn.softmax")(lambda data, axis=-1: call("nn.softmax", data, axis=axis))
log_softmax = alias("nn.log_softmax")(lambda data, axis=-1: call("nn.log_softmax", data, axis=axis))
prelu = alias("nn.prelu")(lambda data, alpha, axis=1: call("nn.prelu", data, alpha, axis=axis))
dropout = alias("nn.dropout")(lambda data, rate=0.5: TupleWrapper(call("nn.dropout", data, rate=rate), 2))


@alias("nn.softplus", "softplus")
def softplus(data: Expr, beta: float = 1.0, threshold: float = 20.0) -> Expr:
    """log(1 + exp(beta * x)) / beta, or x itself where beta * x is above `threshold`."""
    if is_plain_softplus(data.checked_type.dtype, beta, threshold):
        return call("nn.softplus", data)
    return call(
        "where", call("greater", data * beta, threshold), data, call("nn.softplus", data * beta) / beta
    )


@alias("nn.adaptive_avg_pool2d")
def adaptive_avg_pool2d(
    data: Expr, output_size: Any = None, layout: str = "NCHW", out_layout: str | None = None
) -> Expr:
    return (
        data
        if output_size is None
        else call(
            "nn.adaptive_avg_pool2d",
            data,
            output_size=output_size,
            layout=layout,
            out_layout=out_layout or "",
        )
    )


@alias("nn.leakyrelu", "nn.leaky_relu")
def leakyrelu(data: Expr, alpha: float = 0.01) -> Expr:
    return call("nn.leakyrelu", data, alpha=alpha)


@alias("nn.pad")
def pad(data: Expr, pad_width: Any, pad_mode: str = "constant", pad_value: float = 0.0) -> Expr:
    """Add elements before and after each axis. `pad_width` lists those two counts for each axis in turn."""
    widths, mode = flatten(pad_width), {"replicate": "edge", "circular": "wrap"}.get(pad_mode, pad_mode)
    pairs = [widths[start : start + 2] for start in range(0, len(widths), 2)]
    return call("nn.pad", data, pad_width=pairs, pad_value=pad_value, pad_mode=mode)


@alias("nn.layer_norm")
def layer_norm(
    data: Expr,
    gamma: Expr,
    beta: Expr,
    axes: Any,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Expr:
    if len(axes := flatten(axes)) != 1:
        raise UnsupportedError(f"layer_norm works along one axis, not {axes}; merge them with reshape")
    return call("nn.layer_norm", data, gamma, beta, axis=axes[0], epsilon=epsilon, center=center, scale=scale)


@alias("nn.batch_norm")
def batch_norm(
    data: Expr, gamma: Expr, beta: Expr, moving_mean: Expr, moving_var: Expr, axis: int,
    epsilon: float = 1e-5, center: bool = True, scale: bool = True, momentum: float = 0.1,
    training: bool = True,
) -> TupleWrapper:  # fmt: skip
    if training:
        raise UnsupportedError("batch_norm is for inference only; give training=False")
    inputs = data, gamma, beta, moving_mean, moving_var
    return TupleWrapper(
        call("nn.batch_norm", *inputs, axis=axis, epsilon=epsilon, center=center, scale=scale), 3
    )


def _convolution(count: int) -> Callable[..., Expr]:
    def conv(
        data: Expr, weight: Expr, strides: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1,
        data_layout: str = "NC" + SPATIAL[count], kernel_layout: str = "OI" + SPATIAL[count],
        out_layout: str | None = None, out_dtype: str | None = None,
    ) -> Expr:  # fmt: skip
        return call(
            f"nn.conv{count}d", data, weight, strides=strides, padding=padding, dilation=dilation,
            groups=groups, data_layout=data_layout, kernel_layout=kernel_layout, out_layout=out_layout or "",
            out_dtype=out_dtype or "",
        )  # fmt: skip

    return alias(f"nn.conv{count}d")(conv)


def _pool(kind: str, count: int) -> Callable[..., Expr]:
    name = f"nn.{kind}_pool{count}d"

    def pool(
        data: Expr, pool_size: Any = 1, strides: Any = 1, padding: Any = 0, dilation: Any = 1,
        ceil_mode: bool = False, count_include_pad: bool = kind == "avg" and count != 2,  # As in Relax.
        layout: str = "NC" + SPATIAL[count], out_layout: str | None = None,
    ) -> Expr:  # fmt: skip
        counting = {"count_include_pad": count_include_pad} if kind == "avg" else {}
        return call(
            name, data, pool_size=pool_size, strides=strides, padding=padding, dilation=dilation,
            ceil_mode=ceil_mode, layout=layout, out_layout=out_layout or "", **counting,
        )  # fmt: skip

    return alias(name)(pool)


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
max_pool1d, max_pool2d, max_pool3d = (_pool("max", count) for count in (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = (_pool("avg", count) for count in (1, 2, 3))
