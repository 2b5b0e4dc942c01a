"""Showing that a build is under way."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from tvmlite.ir._module import IRModule
from tvmlite.ir.instrument import PassInstrument
from tvmlite.ir.transform import PassInfo


class Progress(PassInstrument):
    """One line on a terminal, with the stage and the time so far. The C compiler reports nothing finer."""

    def __init__(self) -> None:
        self.stage = "loading"

    def run_before_pass(self, mod: IRModule, info: PassInfo) -> None:
        self.stage = f"running {info.name}"

    def run_after_pass(self, mod: IRModule, info: PassInfo) -> None:
        self.stage = "compiling kernels"

    @contextlib.contextmanager
    def shown(self) -> Iterator["Progress"]:
        start, done = time.monotonic(), threading.Event()

        def draw() -> None:
            while not done.wait(0.25):
                print(
                    f"\r\033[K{time.monotonic() - start:4.0f} s  {self.stage}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )
            print("\r\033[K", end="", file=sys.stderr, flush=True)

        thread = threading.Thread(target=draw if sys.stderr.isatty() else None, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            done.set()
            thread.join()
