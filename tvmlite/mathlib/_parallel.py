"""Spreads work that holds Python's lock, such as mpmath's, over a process for each core."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from tvmlite.errors import TVMError
from tvmlite.runtime._threads import num_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[int], Any]


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    """`map`, in forked processes: only the results are pickled. Inside one of them it is serial."""
    workers = min(num_threads(), len(items))
    if workers < 2 or multiprocessing.current_process().daemon:
        yield from map(function, items)
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, _start, (lambda index: function(items[index]),))
    try:
        # The threads that Python warns of are OpenMP's, which a forked process leaves alone.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = pool.map(_run, range(len(items)))
        yield from results
    except BrokenProcessPool:
        raise TVMError("a worker process died; TVMLITE_NUM_THREADS=1 does the work in this one") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Only the parent reports an interruption.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    return _work(index)
