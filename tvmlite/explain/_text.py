"""A report for a terminal."""

import textwrap
from collections.abc import Sequence

from tvmlite._messages import format_table
from tvmlite.explain._findings import (
    Findings,
    cost_table,
    cost_text,
    duration,
    groups_by_reason,
    memory_text,
    roofline_text,
    scaled,
)
from tvmlite.explain._lifetimes import MemoryPlan
from tvmlite.explain._passes import first_difference

_MOST_LINES, _MOST_COLUMNS = 24, 120
_BAR_COLUMNS, _MOST_NUMBERS = 60, 8


def _paragraph(text: str, indent: int = 2) -> list[str]:
    return textwrap.wrap(text, _MOST_COLUMNS, initial_indent=" " * indent, subsequent_indent=" " * indent)


def _lifetimes(memory: MemoryPlan, groups: int) -> list[str]:
    """A bar for each buffer, over the groups during which it lives."""
    scale = min(3, _BAR_COLUMNS / groups)
    rows = [["groups", "offset", "size", "", "lifetime"]]
    for x in memory.buffers:
        start = int((x.first - 1) * scale)
        bar = ("." * start + "#" * max(1, int(x.last * scale) - start)).ljust(int(groups * scale), ".")
        rows.append(
            [f"{x.first}-{x.last}", f"{x.offset:,}", scaled(x.bytes, "B"), "scratch" * x.is_scratch, bar]
        )
    return format_table(rows, ">>>").split("\n")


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
    if reasons := groups_by_reason(report):
        out += ["", "Why ops did not fuse"]
    for why, numbers in reasons.items():
        shown = numbers if full else numbers[:_MOST_NUMBERS]
        rest = f" and {len(numbers) - len(shown)} more" * (shown != numbers)
        out += ["", *_paragraph(f"After group {', '.join(map(str, shown))}{rest}"), *_paragraph(why, 4)]
    if report.sizes_note:
        out += ["", "Sizes", "", *_paragraph(report.sizes_note)]
    if report.memory:
        out += ["", "Memory", "", *_paragraph(memory_text(report.memory))]
        if report.memory.buffers:
            out += ["", *listing(_lifetimes(report.memory, len(report.groups)), 2)]
    if report.kernels:
        out += ["", "Work and time", "", *_paragraph(report.cost_note)]
        out += _paragraph(roofline_text(report.roofline)) if report.roofline else []
    header, figures = cost_table(report)
    if figures:
        rows = [[*header, "kernel"], *([*row, kernel.name] for kernel, row in figures.items())]
        out += ["", *listing(format_table(rows, ">" * len(header)).split("\n"), 2)]
    for kernel in report.kernels:
        out += [
            "",
            f"Kernel {kernel.name}" + (f": {kernel.status}" if kernel.inner_loops is not None else ""),
        ]
        out += [*_paragraph(cost_text(kernel)), f"  paths: {', '.join(kernel.paths)}"]
        out += [f"  line {loop.line}: {loop.remark}" for loop in kernel.inner_loops or ()]
        numbered = [f"{n:>3}  {line}" for n, line in enumerate(kernel.source.split("\n"), 1)]
        out += ["", *listing(kernel.trace.split("\n"), 4)]
        out += ["", *listing(kernel.loops.split("\n"), 4), "", *listing(numbered, 4)]
    return "\n".join(line.rstrip() for line in [*out, "", report.summary, report.note]).rstrip()
