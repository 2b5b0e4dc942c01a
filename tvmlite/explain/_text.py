"""What a report holds, and its form for a terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tvmlite.explain._kernels import Group, Kernel
from tvmlite.explain._passes import PassRecord, first_difference
from tvmlite.ir._expr import Function
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassContext

_MOST_LINES, _MOST_COLUMNS = 24, 120


@dataclass(repr=False, eq=False)
class Findings:
    context: PassContext
    passes: list[PassRecord]
    module: IRModule  # As the passes left it.
    main: Function | None = None  # With every op in a group; None if it cannot be compiled.
    groups: list[Group] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    note: str = ""
    expressions: list[str] = field(default_factory=list)  # Each whole one, and what FastMath made of it.

    @property
    def summary(self) -> str:
        ops = sum(len(group.ops) for group in self.groups)
        statuses = [kernel.status for kernel in self.kernels if kernel.inner_loops is not None]
        tally = ", ".join(f"{count} {status}" for status, count in Counter(statuses).most_common())
        return (
            f"{sum(each.ran for each in self.passes)} of {len(self.passes)} passes ran. "
            f"{counted(ops, 'op')} in {counted(len(self.groups), 'group')}; "
            f"{counted(len(self.kernels), 'kernel')}{tally and f': {tally}'}."
        )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(record: PassRecord) -> str:
    return f"{record.seconds * 1e3:.1f} ms" if record.ran else ""


def render(report: Findings, full: bool) -> str:
    def listing(lines: Sequence[str], indent: int) -> list[str]:
        if not full:
            rest = len(lines) - _MOST_LINES
            shown = []
            for number, line in enumerate(lines[: _MOST_LINES + 1]):
                # A long line of a diff skips to its change, if the cut would hide that.
                change = first_difference(lines, number) if len(line) > _MOST_COLUMNS else 0
                if change > _MOST_COLUMNS * 3 // 4:
                    line = f"{line[: _MOST_COLUMNS // 6]}...{line[change - _MOST_COLUMNS // 3 :]}"
                shown.append(line if len(line) <= _MOST_COLUMNS else line[: _MOST_COLUMNS - 3] + "...")
            lines = shown
            if rest > 1:
                lines[_MOST_LINES:] = [f"... {rest} more lines (--full, or text(full=True))"]
        return [" " * indent + line for line in lines]

    out = [f"Passes, under {report.context}", ""]
    for each in report.passes:
        name, outcome = "  " * each.depth + each.name, "ran" if each.ran else "skipped"
        out.append(f"  {name:<26} {outcome:<8} {each.reason:<24} {duration(each):>10}  {each.change}")
        out += listing(each.diff, 6)
    if report.expressions:
        out += ["", "Whole expressions"]
    for text in report.expressions:
        out += ["", *(f"  {line}" for line in text.split("\n"))]
    if report.groups:
        out += ["", "Fusion groups", ""]
    for group in report.groups:
        out.append(f"  {group.number:>3}  {', '.join(group.ops)} -> {group.call.checked_type}")
        out.append(f"       {group.kernel.name if group.kernel else 'a view: no kernel'}")
    for kernel in report.kernels:
        out += [
            "",
            f"Kernel {kernel.name}" + (f": {kernel.status}" if kernel.inner_loops is not None else ""),
        ]
        out.append(f"  paths: {', '.join(kernel.paths)}")
        out += [f"  line {loop.line}: {loop.remark}" for loop in kernel.inner_loops or ()]
        numbered = [f"{n:>3}  {line}" for n, line in enumerate(kernel.source.split("\n"), 1)]
        out += ["", *listing(kernel.trace.split("\n"), 4)]
        out += ["", *listing(kernel.loops.split("\n"), 4), "", *listing(numbered, 4)]
    return "\n".join(line.rstrip() for line in [*out, "", report.summary, report.note]).rstrip()
