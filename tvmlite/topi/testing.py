"""What topi's own tests call."""

from collections.abc import Callable
from typing import Any

from tvmlite.runtime._target import check_targets
from tvmlite.te import Schedule
from tvmlite.topi.generic import schedule_injective

__all__ = ["get_broadcast_schedule", "get_elemwise_schedule", "get_injective_schedule", "get_reduce_schedule"]


def get_injective_schedule(target: Any) -> Callable[..., Schedule]:
    check_targets(target)
    return schedule_injective


get_elemwise_schedule = get_broadcast_schedule = get_reduce_schedule = get_injective_schedule
