"""A limit on the CPU time of a search. The slow loops call `check_time`."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

_DEADLINE = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    pass


@contextlib.contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    token = _DEADLINE.set(time.thread_time() + seconds)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def check_time() -> None:
    if (deadline := _DEADLINE.get()) < math.inf and time.thread_time() > deadline:
        raise OutOfTime
