"""Layers that make a variable for each weight that they are not given, named after `name`."""

from typing import Any

from tvmlite.errors import InputError
from tvmlite.ir._expr import Expr
from tvmlite.relay.expr import var
from tvmlite.relay.op import nn

__all__ = ["batch_norm_infer", "conv2d", "conv_kernel_layout", "dense_add_bias"]


def _weights(kwargs: dict[str, Any], **given: Expr | None) -> list[Expr]:
    name = kwargs.pop("name", None)
    return [var(f"{name}_{part}") if weight is None else weight for part, weight in given.items()]


def batch_norm_infer(
    data: Expr, gamma: Expr | None = None, beta: Expr | None = None, moving_mean: Expr | None = None,
    moving_var: Expr | None = None, **kwargs: Any,
) -> Expr:  # fmt: skip
    """The normalised data of `nn.batch_norm`, without its statistics."""
    weights = _weights(kwargs, gamma=gamma, beta=beta, moving_mean=moving_mean, moving_var=moving_var)
    return nn.batch_norm(data, *weights, **kwargs)[0]


def conv2d(data: Expr, weight: Expr | None = None, **kwargs: Any) -> Expr:
    """`nn.conv2d`, with a variable for its weight if none is given."""
    weights = _weights(kwargs, weight=weight)
    return nn.conv2d(data, *weights, **kwargs)


def dense_add_bias(
    data: Expr, weight: Expr | None = None, bias: Expr | None = None, units: int | None = None, **kwargs: Any
) -> Expr:
    """`nn.dense`, and then a bias along the last axis."""
    weight, bias = _weights(kwargs, weight=weight, bias=bias)
    return nn.bias_add(nn.dense(data, weight, units, **kwargs), bias, axis=-1)


def conv_kernel_layout(data_layout: str, is_depthwise: bool = False) -> str:
    """The usual layout of a weight beside data in this one."""
    if data_layout not in ("NCHW", "NHWC"):
        raise InputError(f"the layout must be 'NCHW' or 'NHWC', not {data_layout!r}")
    return "OIHW" if data_layout == "NCHW" else "HWOI" if is_depthwise else "HWIO"
