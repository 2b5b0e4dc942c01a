"""A report as one HTML page: page.html, filled in. Every piece of the user's text is escaped here."""

import html
import string
from collections import defaultdict
from importlib import resources

from tvmlite.explain._drawing import colour_style, draw
from tvmlite.explain._kernels import Kernel
from tvmlite.explain._passes import PassRecord
from tvmlite.explain._text import Findings, counted, duration
from tvmlite.ir._html import coloured
from tvmlite.ir._printer import program_text

_VERDICTS = {True: "vectorised", False: "scalar", None: "unknown"}
_CHANGES = {"+": "added", "-": "removed", "@": "place", " ": ""}


def _pass(record: PassRecord) -> str:
    cells = ["\xa0" * 3 * record.depth + record.name, "ran" if record.ran else "skipped", record.reason]
    row = "".join(f"<span>{html.escape(cell)}</span>" for cell in [*cells, duration(record), record.change])
    if not record.diff:
        return f'<div class="pass {"idle" if record.ran else "skipped"}">{row}</div>'
    lines = "".join(f'<div class="{_CHANGES[line[0]]}">{html.escape(line)}</div>' for line in record.diff)
    return f'<details><summary class="pass">{row}</summary><pre><code>{lines}</code></pre></details>'


def _expressions(report: Findings) -> str:
    blocks = "".join(f"<pre>{html.escape(text)}</pre>" for text in report.expressions)
    return blocks and f"<h3>Whole expressions</h3>{blocks}"


def _kernel(number: int, kernel: Kernel, report: Findings) -> str:
    groups = [group for group in report.groups if group.kernel is kernel]
    remarks: dict[int, str] = defaultdict(str)
    for loop in kernel.inner_loops or ():
        remarks[loop.line] += (
            f'<div class="remark {_VERDICTS[loop.vectorised]}">{html.escape(loop.remark)}</div>'
        )
    source = "".join(
        f"<div>{coloured(line) or ' '}</div>{remarks[n]}"
        for n, line in enumerate(kernel.source.split("\n"), 1)
    )
    badge = "" if kernel.inner_loops is None else kernel.status
    group_text = program_text(groups[0].call.op, show_types=False) if kernel.name.startswith("fused") else ""
    return (
        f'<details id="kernel{number}" style="{colour_style(kernel, report.kernels)}">'
        f'<summary class="kernel"><b>{kernel.name}</b><span>{counted(len(groups), "group")}</span>'
        f'<span class="badge {badge.partition(" ")[0]}">{badge}</span></summary>'
        f"<h3>Group {', '.join(str(group.number) for group in groups)}</h3><pre>{coloured(group_text)}</pre>"
        f"<h3>Schedule</h3><pre>{coloured(kernel.trace)}</pre>"
        f"<h3>Loops: {', '.join(kernel.paths)}</h3><pre>{coloured(kernel.loops)}</pre>"
        f"<h3>Cython</h3><pre><code>{source}</code></pre></details>"
    )


def render(report: Findings, title: str) -> str:
    template = string.Template(resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.substitute(
        title=html.escape(title),
        summary=html.escape(report.summary),
        context=html.escape(str(report.context)),
        note=html.escape(report.note),
        graph=draw(report.main, report.groups, report.kernels) if report.main else html.escape(report.note),
        passes="".join(map(_pass, report.passes)),
        expressions=_expressions(report),
        kernels="".join(_kernel(number, kernel, report) for number, kernel in enumerate(report.kernels)),
        module=coloured(program_text(report.module, show_types=False)),
    )
    # A name may hold what UTF-8 cannot, such as half of a surrogate pair.
    return page.encode("ascii", "xmlcharrefreplace").decode()
