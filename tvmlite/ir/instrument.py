"""Instruments: objects in `PassContext(instruments=[...])` that watch passes, and may veto them."""

import time
from dataclasses import dataclass
from typing import Any

from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassInfo

__all__ = ["PassInstrument", "PassTimingInstrument", "pass_instrument"]


class PassInstrument:
    """The hooks. Override any of them."""

    def enter_pass_ctx(self) -> None:
        """The context is entered."""

    def exit_pass_ctx(self) -> None:
        """The context is left."""

    def on_decision(self, info: PassInfo, runs: bool, rule: str) -> None:
        """A pass is about to run, or is skipped.

        `rule` is "level", "required", "disabled", "prerequisite", or "instrument" for a veto.
        """

    def should_run(self, mod: IRModule, info: PassInfo) -> bool:
        """False skips the pass. It is not asked about passes in `required_pass`."""
        return True

    def run_before_pass(self, mod: IRModule, info: PassInfo) -> None:
        """A pass starts on `mod`."""

    def run_after_pass(self, mod: IRModule, info: PassInfo) -> None:
        """A pass has returned `mod`."""

    def __repr__(self) -> str:
        return f"<pass instrument {type(self).__name__}>"


def pass_instrument(pi_cls: type | None = None) -> Any:
    """Make a class with some of the hooks into a PassInstrument."""
    if pi_cls is None:
        return pass_instrument
    if issubclass(pi_cls, PassInstrument):
        return pi_cls
    return type(pi_cls.__name__, (pi_cls, PassInstrument), {"__doc__": pi_cls.__doc__})


@dataclass
class _Timing:
    name: str
    depth: int
    start: float
    seconds: float = 0.0


class PassTimingInstrument(PassInstrument):
    """Times each pass. Call `render` inside the context: leaving it wipes the times."""

    def __init__(self) -> None:
        self._timings: list[_Timing] = []
        self._running: list[_Timing] = []

    def exit_pass_ctx(self) -> None:
        self._timings, self._running = [], []

    def run_before_pass(self, mod: IRModule, info: PassInfo) -> None:
        self._running.append(_Timing(info.name, len(self._running), time.perf_counter()))
        self._timings.append(self._running[-1])

    def run_after_pass(self, mod: IRModule, info: PassInfo) -> None:
        timing = self._running.pop()
        timing.seconds = time.perf_counter() - timing.start

    def render(self) -> str:
        """A line for each pass with its time, indented under the pass that ran it."""
        return "".join(f"{'  ' * t.depth}{t.name}: {t.seconds * 1e6:.0f}us\n" for t in self._timings)
