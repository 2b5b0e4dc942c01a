"""What topi's own tests call."""

# isort: skip_file
from collections.abc import Callable, Mapping
from typing import Any

from tvmlite.errors import InputError
from tvmlite.runtime._target import check_targets
from tvmlite.te import Schedule
from tvmlite.topi._references import (
    adaptive_pool, batch_matmul, conv1d_ncw_python, conv2d_nchw_python, conv2d_nhwc_python,
    conv3d_ncdhw_python, dense, depthwise_conv2d_python_nchw, depthwise_conv2d_python_nhwc, dilate_python,
    layer_norm_python, log_softmax_python, poolnd_python, softmax_python, strided_slice_python,
)  # fmt: skip
from tvmlite.topi.generic import schedule_injective

__all__ = [
    "adaptive_pool", "batch_matmul", "conv1d_ncw_python", "conv2d_nchw_python", "conv2d_nhwc_python",
    "conv3d_ncdhw_python", "dense", "depthwise_conv2d_python_nchw", "depthwise_conv2d_python_nhwc",
    "dilate_python", "dispatch", "get_broadcast_schedule", "get_elemwise_schedule", "get_injective_schedule",
    "get_reduce_schedule", "layer_norm_python", "log_softmax_python", "poolnd_python", "softmax_python",
    "strided_slice_python",
]  # fmt: skip


def dispatch(target: Any, dispatch_map: Mapping[str, Any]) -> Any:
    """The entry for the CPU, or else the generic one."""
    check_targets(target)
    for key in ("cpu", "generic"):
        if key in dispatch_map:
            return dispatch_map[key]
    raise InputError(f"dispatch needs an entry 'cpu' or 'generic', but has only {list(dispatch_map)}")


def get_injective_schedule(target: Any) -> Callable[..., Schedule]:
    """The function that schedules a topi op for `target`. One serves every kind of op."""
    check_targets(target)
    return schedule_injective


get_elemwise_schedule = get_broadcast_schedule = get_reduce_schedule = get_injective_schedule
