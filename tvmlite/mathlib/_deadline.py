"""A limit on the CPU time of a search. Our slow loops call `check_time`; for sympy's, a timer does."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar

_DEADLINE = ContextVar("deadline", default=math.inf)
_TICK = 0.25


class OutOfTime(Exception):
    pass


@contextlib.contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    with _ticking():
        token = _DEADLINE.set(time.thread_time() + seconds)
        try:
            yield
        finally:
            _DEADLINE.reset(token)


@contextlib.contextmanager
def _ticking() -> Iterator[None]:
    """Only the main thread can have a timer, and one that is running already is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGVTALRM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGVTALRM, lambda *_: check_time())
    signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def check_time() -> None:
    if (deadline := _DEADLINE.get()) < math.inf and time.thread_time() > deadline:
        raise OutOfTime
