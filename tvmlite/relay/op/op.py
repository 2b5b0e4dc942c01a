"""Relay's way to add an op: `register` it, then give it its rules one by one. `define` does it at once."""

from typing import Any

from tvmlite.ir._op import COMPUTE, GRADIENT, LEGALIZE, PATTERN, TE_SCHEDULE, Op, OpPattern, register_op_attr

__all__ = [
    "OpPattern",
    "get",
    "register",
    "register_broadcast_schedule",
    "register_compute",
    "register_gradient",
    "register_injective_schedule",
    "register_legalize",
    "register_pattern",
    "register_reduce_schedule",
    "register_schedule",
    "register_strategy",
]

get = Op.get


def register(op_name: str, describe: str = "") -> None:
    """Add an op that has no rules yet. `get(op_name)` then finds it."""
    Op(op_name, describe)


def register_compute(op_name: str, compute: Any = None, level: int = 10) -> Any:
    """`compute(attrs, inputs, out_type)` returns a list of te tensors."""
    return register_op_attr(op_name, COMPUTE, compute, level)


def register_pattern(op_name: str, pattern: OpPattern | str, level: int = 10) -> Any:
    """Say how the op's result depends on its arguments, which decides what it fuses with."""
    return register_op_attr(op_name, PATTERN, pattern, level)


def register_legalize(op_name: str, legal_op: Any = None, level: int = 10) -> Any:
    """`legal_op(attrs, inputs, types)` returns what the Legalize pass puts for a call, or None."""
    return register_op_attr(op_name, LEGALIZE, legal_op, level)


def register_gradient(op_name: str, fgradient: Any = None, level: int = 10) -> Any:
    """`fgradient(orig, grad)` returns a list with a gradient for each argument of the call `orig`.

    `grad` is the gradient of the call's result. None stands for zeros. Without `fgradient`, a decorator.
    """
    return register_op_attr(op_name, GRADIENT, fgradient, level)


def register_schedule(op_name: str, schedule: Any = None, level: int = 10) -> Any:
    """`schedule(attrs, outs, target)` returns a te schedule for `outs`, the results of a fused group.

    It serves each group in which this is the heaviest op. If it fails, the group is scheduled automatically,
    with a warning.
    """
    return register_op_attr(op_name, TE_SCHEDULE, schedule, level)


def register_injective_schedule(op_name: str, level: int = 10) -> Any:
    """Leave the op to the default rules, which need no registration."""
    return register_schedule(op_name, "automatic", level)


register_strategy = register_schedule
register_broadcast_schedule = register_reduce_schedule = register_injective_schedule
