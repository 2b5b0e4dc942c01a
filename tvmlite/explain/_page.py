"""A report as one HTML page: page.html, filled in. Every piece of the user's text is escaped."""

import base64
import gzip
import html
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import resources

from tvmlite.explain import _charts, _findings
from tvmlite.explain._drawing import colours, draw
from tvmlite.explain._findings import Findings, counted, duration
from tvmlite.explain._kernels import Group, Kernel
from tvmlite.explain._passes import PassRecord
from tvmlite.ir._expr import Function
from tvmlite.ir._html import coloured
from tvmlite.ir._printer import program_text

_VERDICTS = {True: "vectorised", False: "scalar", None: "unknown"}
_CHANGES = {"+": "added", "-": "removed", "@": "place", " ": ""}
_MOST_PLAIN = 600_000  # Characters. Further parts are packed, and a browser reads only those that it shows.
_ROWS_IN_PART, _ROW_HEIGHT = 500, 17.4

_ABOUT_FUSION = (
    "The ops in a group share one kernel, and the values between them need not go through memory. These are "
    "the reasons for which FuseOps ended each group. Click a number to find that group."
)
_ABOUT_MEMORY = (
    "Each rectangle is a buffer, from the group that writes it to the last that reads it. Then its memory "
    "is used again. Dashed ones are a kernel's own working space."
)
_ABOUT_ROOFLINE = (
    "No kernel can compute faster than the flat roof, or get its data faster than the sloping one. The "
    "solid slope is the one for a program of this size. A dot far below the roof has room to gain; one above "
    "the slope found its data in a nearer cache. Larger dots take longer. Kernels that only copy have no dot."
)
_ABOUT_COUNTS = (
    "A FLOP is an addition, multiplication, comparison or the like on elements, integers too; exp and its "
    "kin count as the steps inside them. The bytes are those of a kernel's arguments, each once in a call."
)


def _ascii(text: str) -> bytes:
    """A name may hold what UTF-8 cannot, such as half of a surrogate pair."""
    return text.encode("ascii", "xmlcharrefreplace")


def _paragraphs(*texts: str, kind: str = "") -> str:
    return "".join(f'<p class="{kind}">{html.escape(text)}</p>' for text in texts if text)


def _links(numbers: Iterable[int]) -> str:
    return ", ".join(f'<a href="#" data-group="{number}">{number}</a>' for number in numbers)


class _Page:
    def __init__(self, report: Findings) -> None:
        self.report, self.room = report, _MOST_PLAIN
        self.styles = colours(report.kernels)

    def part(self, content: str, height: float = 0, style: str = "") -> str:
        """`height` is about what it takes, so that a scroll bar is right before it is unpacked."""
        self.room -= len(content)
        if self.room >= 0:
            return f'<div style="{style}">{content}</div>'
        packed = base64.b64encode(gzip.compress(_ascii(content), 6, mtime=0)).decode()
        return f'<div style="{style}min-height:{height:.0f}px" data-packed="{packed}"></div>'

    def rows(self, rows: Sequence[str]) -> str:
        runs = (rows[start : start + _ROWS_IN_PART] for start in range(0, len(rows), _ROWS_IN_PART))
        return "".join(self.part("".join(run), len(run) * _ROW_HEIGHT) for run in runs)

    def listing(self, text: str, remarks: dict[int, str] | None = None) -> str:
        lines = enumerate(text.split("\n"), 1)
        rows = [f"<div>{coloured(line) or ' '}</div>{(remarks or {}).get(n, '')}" for n, line in lines]
        return f"<pre><code>{self.rows(rows)}</code></pre>"

    def graph(self) -> str:
        if self.report.main is None:
            return ""
        width, height, bands = draw(self.report.main, self.report.groups, self.report.kernels)
        parts = (
            self.part(svg, style=f"top:{top / height:.7%};height:{(bottom - top) / height:.7%};")
            for top, bottom, svg in bands
        )
        size = f"width:{width}px;aspect-ratio:{width}/{height:.0f}"
        label = 'role="img" aria-label="The graph, with its fusion groups"'
        return f'<div id="drawing" {label} style="{size}">{"".join(parts)}</div>'

    def one_pass(self, record: PassRecord) -> str:
        cells = ["\xa0" * 3 * record.depth + record.name, "ran" if record.ran else "skipped", record.reason]
        row = "".join(
            f"<span>{html.escape(cell)}</span>" for cell in [*cells, duration(record), record.change]
        )
        if not record.diff:
            return f'<div class="pass {"idle" if record.ran else "skipped"}">{row}</div>'
        lines = self.rows(
            [f'<div class="{_CHANGES[line[0]]}">{html.escape(line)}</div>' for line in record.diff]
        )
        return f'<details><summary class="pass">{row}</summary><pre><code>{lines}</code></pre></details>'

    def passes(self) -> str:
        report = self.report
        blocks = "".join(f"<pre>{html.escape(text)}</pre>" for text in report.expressions)
        return (
            _paragraphs("" if report.kernels else report.note, kind="fact")
            + _paragraphs(str(report.context))
            + "".join(map(self.one_pass, report.passes))
            + (blocks and f"<h3>Whole expressions</h3>{blocks}")
        )

    def fusion(self) -> str:
        if not self.report.groups:
            return ""
        rows = [
            f'<div class="reason">{html.escape(why)}<div>Group {_links(numbers)}</div></div>'
            for why, numbers in _findings.groups_by_reason(self.report).items()
        ]
        nothing = _paragraphs("No group reads another's result, so nothing is left to fuse.", kind="fact")
        return _paragraphs(_ABOUT_FUSION) + (self.rows(rows) or nothing)

    def memory(self) -> str:
        if (memory := self.report.memory) is None:
            return ""
        facts = _paragraphs(_findings.memory_text(memory), self.report.sizes_note, kind="fact")
        if not memory.buffers:
            return facts
        chart = self.part(_charts.lifetimes(self.report, memory), 380)
        return f'{facts}<div class="chart">{chart}</div>{_paragraphs(_ABOUT_MEMORY)}'

    def time(self) -> str:
        if not (report := self.report).kernels:
            return ""
        header, figures = _findings.cost_table(report)
        out = _paragraphs(f"{report.cost_note} {report.sizes_note}", kind="fact")
        if report.roofline:
            chart = self.part(_charts.roofline(report, report.roofline, list(figures)), 380)
            out += _paragraphs(_findings.roofline_text(report.roofline), kind="fact")
            out += f'<div class="chart">{chart}</div>{_paragraphs(_ABOUT_ROOFLINE)}'
        if not figures:
            return out

        def row(attributes: str, *cells: str) -> str:
            spans = "".join(f"<span>{html.escape(cell)}</span>" for cell in cells)
            return f'<div class="figures" title="{html.escape(cells[0])}" {attributes}>{spans}</div>'

        numbers = {kernel: number for number, kernel in enumerate(report.kernels)}
        rows = [
            row(f'data-open="kernel{numbers[x]}" style="{self.styles[x]}"', f"{rank}. {x.name}", *cells)
            for rank, (x, cells) in enumerate(figures.items(), 1)
        ]
        table = self.rows([row("", "kernel", *header), *rows])
        return f'{out}<div style="--columns:{len(header)}">{table}</div>{_paragraphs(_ABOUT_COUNTS)}'

    def kernel(self, number: int, kernel: Kernel, groups: Sequence[Group]) -> str:
        remarks: dict[int, str] = defaultdict(str)
        for loop in kernel.inner_loops or ():
            remarks[loop.line] += (
                f'<div class="remark {_VERDICTS[loop.vectorised]}">{html.escape(loop.remark)}</div>'
            )
        badge = "" if kernel.inner_loops is None else kernel.status
        time = _findings.time_text(kernel.seconds) if kernel.seconds else ""
        links = _links(group.number for group in groups)
        origin = links and self.part(f'<div class="reason"><div>Group {links}</div></div>', 30)
        trace = kernel.trace or "# No steps: the loops are as they were given."
        if groups and isinstance(groups[0].call.op, Function):
            origin += self.listing(program_text(groups[0].call.op, show_types=False))
        return (
            f'<details id="kernel{number}" style="{self.styles[kernel]}"{" open" * (not groups)}>'
            f'<summary class="kernel"><b>{html.escape(kernel.name)}</b>'
            f"<span>{counted(kernel.calls, 'call')}</span><span>{time}</span>"
            f'<span class="badge {badge.partition(" ")[0]}">{badge}</span></summary>'
            f"{_paragraphs(_findings.cost_text(kernel), kind='fact')}{origin}"
            f"<h3>Schedule</h3>{self.listing(trace)}"
            f"<h3>Loops: {html.escape(', '.join(kernel.paths))}</h3>{self.listing(kernel.loops)}"
            f"<h3>Cython</h3>{self.listing(kernel.source, remarks)}</details>"
        )

    def kernels(self) -> str:
        groups = defaultdict(list)
        for group in self.report.groups:
            groups[group.kernel].append(group)
        colour = "Groups of one colour share a kernel; grey ones are views. " * bool(groups)
        kernels = "".join(
            self.kernel(n, kernel, groups[kernel]) for n, kernel in enumerate(self.report.kernels)
        )
        return kernels and _paragraphs(colour + self.report.note) + kernels

    def module(self) -> str:
        text = program_text(self.report.module, show_types=False)
        return _paragraphs("The module as the passes left it.") + self.listing(text)


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def render(report: Findings, title: str) -> str:
    page = _Page(report)
    graph = page.graph()  # First, so that what is seen at once is not packed.
    labels = {
        "passes": "Passes",
        "fusion": "Fusion",
        "memory": "Memory",
        "time": "Time",
        "kernels": "Kernels",
    }
    labels["module"] = "Final IR"
    contents = {name: content for name in labels if (content := getattr(page, name)())}
    first = "kernels" if report.kernels and not graph else "passes"
    tabs = (
        f'<button value="{name}" aria-pressed="{str(name == first).lower()}">{labels[name]}</button>'
        for name in contents
    )
    sections = (
        f'<section id="{name}"{" hidden" * (name != first)}>{content}</section>'
        for name, content in contents.items()
    )
    text = string.Template(_resource("page.html")).substitute(
        title=html.escape(title),
        summary=html.escape(report.summary),
        graph=graph,
        tabs="".join(tabs),
        sections="\n".join(sections),
        style=_resource("page.css"),
        script=_resource("page.js"),
    )
    return _ascii(text).decode()
