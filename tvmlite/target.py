"""TVM's path to targets."""

from tvmlite.runtime._target import Target

__all__ = ["Target", "create"]

create = Target
