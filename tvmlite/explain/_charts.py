"""The page's two charts, as SVG: the lifetimes of buffers, and the roofline."""

import html
import math
from collections.abc import Sequence

from tvmlite.explain._drawing import colours
from tvmlite.explain._findings import Findings, cost_text, scaled, total_seconds
from tvmlite.explain._kernels import Kernel
from tvmlite.explain._lifetimes import MemoryPlan
from tvmlite.explain._roofline import Roofline

_LEFT, _TOP, _WIDTH, _HEIGHT, _BELOW = 70, 24, 640, 320, 40  # The plot, and the room for its labels.
_NARROWEST_GROUP = 10  # Pixels. A longer plan scrolls.
_MOST_NUMBERED = 9


def _text(x: float, y: float, text: str, kind: str = "tick") -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y:.0f}">{html.escape(text)}</text>'


def _line(kind: str, *points: tuple[float, float]) -> str:
    return f'<path class="{kind}" d="M{"L".join(f"{x:.1f} {y:.1f}" for x, y in points)}"/>'


def _frame(
    width: float, across: dict[float, str], up: dict[float, str], titles: tuple[str, str]
) -> tuple[str, list[str]]:
    """The viewBox of a plot whose top left corner is the origin; and its grid and labels."""
    parts = [
        _text(min(width, _WIDTH) / 2, _HEIGHT + 33, titles[0]),
        _text(4 - _LEFT, -12, titles[1], "tick start"),
    ]
    for x, label in across.items():
        parts += [_line("grid", (x, 0), (x, _HEIGHT)), _text(x, _HEIGHT + 15, label)]
    for y, label in up.items():
        parts += [_line("grid", (0, y), (width, y)), _text(-6, y + 4, label, "tick end")]
    return f'viewBox="{-_LEFT} {-_TOP} {_LEFT + width + 20:.0f} {_TOP + _HEIGHT + _BELOW}"', parts


def lifetimes(report: Findings, memory: MemoryPlan) -> str:
    """Time runs to the right and addresses upwards, so each buffer is a rectangle, and none overlap."""
    count, styles = len(report.groups), colours(report.kernels)
    step, per_byte = max(_NARROWEST_GROUP, _WIDTH / count), _HEIGHT / (memory.bytes or 1)
    every = next(n for n in (1, 2, 5, 10, 20) if n * step >= 45)
    across = {(number - 0.5) * step: str(number) for number in range(every, count + 1, every)}
    up = {_HEIGHT * (1 - n / 4): scaled(memory.bytes * n / 4, "B") for n in range(5)}
    box, parts = _frame(count * step, across, up, ("group, in the order of the run", "offset in the arena"))
    for each in memory.buffers:
        group = report.groups[each.first - 1]
        name = "scratch" if each.is_scratch else group.ops[-1]
        life = "" if each.is_scratch else f", last read by group {each.last}"
        tip = f"{name} of group {each.first}{life}: {each.bytes:,} bytes at offset {each.offset:,}"
        x, width = (each.first - 1) * step, (each.last - each.first + 1) * step
        height = max(1, each.bytes * per_byte)
        y = _HEIGHT - each.offset * per_byte - height
        label = (
            _text(x + width / 2, y + height / 2 + 4, name, "")
            if height > 13 and width > 7 * len(name)
            else ""
        )
        parts.append(
            f'<g class="{"scratch" * each.is_scratch}" data-group="{each.first}" '
            f'style="{styles[group.kernel]}">'
            f"<title>{html.escape(tip)}</title>"
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width - 1:.1f}" height="{height:.1f}"/>{label}</g>'
        )
    size = f"{'width' if step == _NARROWEST_GROUP else 'max-width'}:{_LEFT + count * step + 20:.0f}px"
    return f'<svg id="lifetimes" style="{size}" {box}>{"".join(parts)}</svg>'


class _LogScale:
    """From the whole powers of ten around some numbers, to pixels."""

    def __init__(self, numbers: Sequence[float], start: float, end: float) -> None:
        low, high = math.floor(math.log10(min(numbers))), math.ceil(math.log10(max(numbers)))
        self.powers, self.start, self.end = range(low, high + 1), start, end
        self.least, self.most = 10.0**low, 10.0**high

    def __call__(self, number: float) -> float:
        share = (math.log10(number) - self.powers[0]) / (len(self.powers) - 1)
        return self.start + share * (self.end - self.start)

    def ticks(self, unit: float = 1) -> dict[float, str]:
        return {self(10.0**power): f"{10.0**power / unit:g}" for power in self.powers}


def roofline(report: Findings, roofs: Roofline, slowest_first: Sequence[Kernel]) -> str:
    """A dot for each kernel that does arithmetic, with an area that grows with its time."""
    places = {
        x: (x.operations / x.bytes, x.operations / x.seconds)
        for x in slowest_first
        if x.operations and x.bytes and x.seconds
    }
    slopes = {"memory": roofs.memory_bandwidth, "L2 cache": roofs.cache_bandwidth}
    if roofs.bandwidth not in slopes.values():
        slopes[f"reading {scaled(roofs.footprint, 'B')}"] = roofs.bandwidth
    ridges = [roofs.peak / bandwidth for bandwidth in slopes.values()]
    x = _LogScale([min(ridges) / 4, max(ridges) * 4, *(each for each, _ in places.values())], 0, _WIDTH)
    y = _LogScale(
        [x.least * min(slopes.values()), roofs.peak * 1.3, *(each for _, each in places.values())], _HEIGHT, 0
    )
    box, parts = _frame(_WIDTH, x.ticks(), y.ticks(1e9), ("intensity: FLOP for each byte", "GFLOP/s"))
    for number, ((name, bandwidth), ridge) in enumerate(zip(slopes.items(), ridges)):
        start, corner = (0, y(x.least * bandwidth)), (x(ridge), y(roofs.peak))
        parts.append(
            _line("roof" if bandwidth == roofs.bandwidth else "other", start, corner, (_WIDTH, corner[1]))
        )
        angle = math.degrees(math.atan2(corner[1] - start[1], corner[0]))
        label = _text(10 if number < 2 else 150, -6, f"{name}, {scaled(bandwidth, 'B/s')}", "start")
        parts.append(f'<g transform="translate(0 {start[1]:.0f}) rotate({angle:.1f})">{label}</g>')
    parts.append(_text(_WIDTH - 4, y(roofs.peak) - 6, f"arithmetic, {scaled(roofs.peak, 'FLOP/s')}", "end"))
    styles, total = colours(report.kernels), total_seconds(report)
    numbers = {kernel: number for number, kernel in enumerate(report.kernels)}
    for rank, kernel in enumerate(slowest_first, 1):
        if kernel in places:
            across, up = x(places[kernel][0]), y(places[kernel][1])
            radius = 4 + 12 * math.sqrt((kernel.seconds or 0) / total)
            label = _text(across, up + 4, str(rank), "") if rank <= _MOST_NUMBERED and radius >= 6 else ""
            parts.append(
                f'<g data-open="kernel{numbers[kernel]}" style="{styles[kernel]}">'
                f"<title>{html.escape(f'{rank}. {kernel.name}: {cost_text(kernel)}')}</title>"
                f'<circle cx="{across:.1f}" cy="{up:.1f}" r="{radius:.1f}"/>{label}</g>'
            )
    return f'<svg id="roofline" {box}>{"".join(parts)}</svg>'
