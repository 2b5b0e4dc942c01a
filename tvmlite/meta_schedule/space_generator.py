"""What `tune_tir` searches, if not the default rules' own parameters."""

from collections.abc import Callable
from typing import Any

from tvmlite.errors import InputError
from tvmlite.tir import Schedule

__all__ = ["ScheduleFn"]


class ScheduleFn:
    """All that `sch_fn(sch)` can make of a schedule, as its sampling steps decide one way or another.

    It changes `sch`, or returns a schedule, or a list of them.
    """

    def __init__(self, sch_fn: Callable[[Schedule], Any]) -> None:
        if not callable(sch_fn):
            raise InputError(f"ScheduleFn takes a function of a schedule, not a {type(sch_fn).__name__}")
        self._function = sch_fn

    def __repr__(self) -> str:
        return f"<search space of {getattr(self._function, '__name__', 'a function')}>"
