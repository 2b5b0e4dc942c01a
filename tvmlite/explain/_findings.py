"""What a report holds, and the sentences that its text and its page share."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tvmlite.explain._kernels import Group, Kernel
from tvmlite.explain._lifetimes import MemoryPlan
from tvmlite.explain._passes import PassRecord
from tvmlite.explain._roofline import Roofline
from tvmlite.ir._expr import Function
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassContext

_BEYOND_NOISE = 1.25  # The roofs are measurements too.


@dataclass(repr=False, eq=False)
class Findings:
    context: PassContext
    passes: list[PassRecord]
    module: IRModule  # As the passes left it.
    main: Function | None = None  # With every op in a group; None if there is no graph to compile.
    groups: list[Group] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    note: str = ""
    expressions: list[str] = field(default_factory=list)  # Each whole one, and what FastMath made of it.
    sizes: dict[str, int] = field(default_factory=dict)  # At which memory, work and time are given.
    memory: MemoryPlan | None = None
    roofline: Roofline | None = None  # None if nothing was timed.
    sizes_note: str = ""
    cost_note: str = ""

    @property
    def summary(self) -> str:
        ops = sum(len(group.ops) for group in self.groups)
        statuses = [kernel.status for kernel in self.kernels if kernel.inner_loops is not None]
        tally = ", ".join(f"{count} {status}" for status, count in Counter(statuses).most_common())
        return (
            f"{sum(each.ran for each in self.passes)} of {len(self.passes)} passes ran. "
            + (f"{counted(ops, 'op')} in {counted(len(self.groups), 'group')}; " if self.groups else "")
            + f"{counted(len(self.kernels), 'kernel')}{tally and f': {tally}'}."
            + (f" A run takes {time_text(total_seconds(self))}." if self.roofline else "")
        )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(record: PassRecord) -> str:
    return f"{record.seconds * 1e3:.1f} ms" if record.ran else ""


def figure(number: float) -> str:
    """Three digits, or the whole part if that is longer."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def scaled(number: float, unit: str = "") -> str:
    power = min(int(math.log10(max(number, 1))) // 3, 4)
    return f"{figure(number / 1000**power)} {' kMGT'[power].strip()}{unit}".strip()


def time_text(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{figure(seconds / size)} {unit}"


def total_seconds(report: Findings) -> float:
    return sum(kernel.seconds or 0 for kernel in report.kernels)


def groups_by_reason(report: Findings) -> dict[str, list[int]]:
    """Layers repeat, and their reasons with them."""
    numbers = defaultdict(list)
    for group in report.groups:
        if group.why:
            numbers[group.why].append(group.number)
    return numbers


def memory_text(memory: MemoryPlan) -> str:
    if not memory.buffers:
        return "Nothing is kept between kernels, so there is no arena."
    arena, unshared, live = (scaled(x, "B") for x in (memory.bytes, memory.unshared_bytes, memory.live_bytes))
    return (
        f"The arena is {arena}, for {counted(len(memory.buffers), 'buffer')} of {unshared} in all. At most "
        f"{live} are in use at once. Inputs, weights and results lie outside it."
    )


def roofline_text(roofline: Roofline) -> str:
    return (
        f"With {counted(roofline.threads, 'thread')}, this machine's roofs are "
        f"{scaled(roofline.peak, 'FLOP/s')} in float32, and {scaled(roofline.bandwidth, 'B/s')} for a "
        f"program that touches {scaled(roofline.footprint, 'B')}, as this one does."
    )


def cost_text(kernel: Kernel) -> str:
    if kernel.operations is None or kernel.bytes is None:
        return ""
    work = f"{scaled(kernel.operations, 'FLOP')} on {scaled(kernel.bytes, 'B')}"
    work += f", in {counted(kernel.calls, 'call')}"
    if not kernel.seconds or kernel.share_of_roof is None:
        return f"{work}."
    text = f"{work}, took {time_text(kernel.seconds)}: {kernel.share_of_roof:.0%} of the {kernel.bound} roof."
    if kernel.share_of_roof > _BEYOND_NOISE and kernel.bound != "arithmetic":
        return f"{text} Some of its data was probably in a nearer cache."
    return text


def cost_table(report: Findings) -> tuple[list[str], dict[Kernel, list[str]]]:
    """A header, and the figures of each kernel, slowest first."""
    header, total = ["calls", "FLOP", "bytes", "FLOP/B"], total_seconds(report)
    header += ["time", "share", "GFLOP/s", "GB/s", "roof", "of roof"] if report.roofline else []
    rows = {}
    for kernel in sorted(report.kernels, key=lambda x: (x.seconds or 0, x.operations or 0), reverse=True):
        if (operations := kernel.operations) is None or (size := kernel.bytes) is None:
            continue
        rows[kernel] = [str(kernel.calls), scaled(operations), scaled(size), figure(operations / (size or 1))]
        if seconds := kernel.seconds:
            rates = [figure(round(amount / seconds / 1e9, 3)) for amount in (operations, size)]
            place = [str(kernel.bound), f"{kernel.share_of_roof:.0%}"]
            rows[kernel] += [time_text(seconds), f"{seconds / total:.0%}", *rates, *place]
    return header, rows
