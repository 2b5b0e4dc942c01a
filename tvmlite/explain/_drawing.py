"""The fused graph as SVG. One layered layout places the ops in each group, and then the groups."""

import html
import itertools
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tvmlite.driver._lower import op_calls
from tvmlite.explain._findings import time_text
from tvmlite.explain._kernels import Group, Kernel, producers
from tvmlite.ir._expr import Call, Expr, Function, Var

_CHARACTER, _LINE, _MARGIN, _GAP = 7.3, 22, 8, 14  # In pixels, for the page's 12px monospace.
_Point = tuple[float, float]
# An edge past more rows is not drawn: a label names its source. Such edges would crowd out the boxes, and
# their total length can grow as the square of the graph.
_MOST_ROWS_PASSED = 10
_BAND_CHARACTERS = 40_000


class Piece(NamedTuple):
    top: float
    bottom: float
    svg: str


class Drawing(NamedTuple):
    width: float
    height: float
    pieces: list[Piece]


@dataclass
class _Box:
    width: float
    height: float
    svg: str = ""
    inlets: Sequence[float] = ()  # Where each edge enters the top, from the left; by default, the middle.


def _curve(points: Sequence[_Point]) -> str:
    steps = (
        f"C{x0:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {y1:.0f}"
        for (x0, y0), (x1, y1) in itertools.pairwise(points)
    )
    return f'<path d="M{points[0][0]:.0f} {points[0][1]:.0f}{"".join(steps)}"/>'


def _layout(
    boxes: dict[Any, _Box],
    sources: dict[Any, list[Any]],
    gap: float,
    label_of: Callable[[Any], _Box],
    on_top: Collection[Any] = (),
) -> tuple[Drawing, dict[Any, float]]:
    """Draw `boxes`, given sources first, in rows. Returns the drawing, and the middle of each box."""
    # Each box sits just above its first user, and rows are numbered from the bottom.
    row_of = dict.fromkeys(boxes, 0)
    for node in reversed(list(boxes)):
        for source in sources[node]:
            row_of[source] = max(row_of[source], row_of[node] + 1)
    row_of |= dict.fromkeys(on_top, 1 + max(row for node, row in row_of.items() if node not in on_top))
    for node in list(boxes):
        for position, source in enumerate(sources[node]):
            if row_of[source] - row_of[node] - 1 > _MOST_ROWS_PASSED:
                label = sources[node][position] = (source, row_of[node] + 1)
                boxes[label], sources[label], row_of[label] = label_of(source), [], label[1]

    # A slot is a (node, row). Edges that pass a row keep a slot in it, one for all edges from the same node.
    rows: dict[int, dict[Any, None]] = defaultdict(dict)
    for node in boxes:
        rows[row_of[node]][node] = None
        for source in sources[node]:
            for row in range(row_of[node] + 1, row_of[source]):
                rows[row][source] = None
    x: dict[tuple[Any, int], float] = {}
    spans, y, left, right = {}, 0.0, 0.0, 0.0
    for row in sorted(rows, reverse=True):
        above = {node: sources[node] if row_of[node] == row else [node] for node in rows[row]}
        wanted = {node: statistics.fmean([x[n, row + 1] for n in above[node]] or [0]) for node in above}
        widths = {node: boxes[node].width if row_of[node] == row else 0 for node in above}
        edge = -1e9
        for node in sorted(wanted, key=wanted.__getitem__):
            x[node, row] = max(wanted[node], edge + _GAP + widths[node] / 2)
            edge = x[node, row] + widths[node] / 2
        # Centring every row keeps a long graph from drifting sideways.
        start = min(x[node, row] - widths[node] / 2 for node in wanted)
        for node in wanted:
            x[node, row] -= (start + edge) / 2
        left, right = min(left, (start - edge) / 2), max(right, (edge - start) / 2)
        spans[row] = (y, y + max(boxes[node].height for node in wanted if row_of[node] == row))
        y = spans[row][1] + gap

    pieces, middles = [], {node: x[node, row_of[node]] - left for node in boxes}
    for node, box in boxes.items():
        corner, top = middles[node] - box.width / 2, spans[row_of[node]][0]
        for source, inlet in zip(sources[node], box.inlets or itertools.repeat(box.width / 2)):
            points = [(middles[source], spans[row_of[source]][0] + boxes[source].height)]
            for row in range(row_of[source], row_of[node], -1):
                points += [(x[source, row] - left, end) for end in spans[row] if end > points[0][1]]
            pieces.append(Piece(points[0][1], top, _curve([*points, (corner + inlet, top)])))
        if box.svg:
            shape = f'<g transform="translate({corner:.0f} {top:.0f})">{box.svg}</g>'
            pieces.append(Piece(top, top + box.height, shape))
    return Drawing(right - left, y - gap, pieces), middles


def _label(text: str, kind: str, tip: str) -> _Box:
    shown = text if len(text) <= 32 else text[:31] + "…"
    width = len(shown) * _CHARACTER + 14
    return _Box(
        width,
        _LINE,
        f'<g class="{kind}" data-name="{html.escape(text)}"><title>{html.escape(tip)}</title>'
        f'<rect width="{width:.0f}" height="{_LINE}" rx="5"/>'
        f'<text x="{width / 2:.0f}" y="15">{html.escape(shown)}</text></g>',
    )


def _pointer(text: str, number: int | None = None) -> _Box:
    """What stands for a source that is far above. With the `number` of a group, it leads there."""
    shown = "\u2191" + (text if len(text) <= 16 else text[:15] + "\u2026")
    width, link = len(shown) * _CHARACTER * 0.84, f' data-group="{number}"' if number else ""
    return _Box(width, 13, f'<text class="far" x="{width / 2:.0f}" y="10"{link}>{html.escape(shown)}</text>')


def _op(call: Call) -> _Box:
    attrs = "".join(f"\n{name}={value!r}" for name, value in call.attrs.items() if value is not None)
    return _label(call.op.name, "op", f"{call.op.name} -> {call.checked_type}{attrs}")


def colours(kernels: Sequence[Kernel]) -> dict[Kernel | None, str]:
    """A style for each. The golden angle keeps the hues of neighbours apart; a view is grey."""
    styles: dict[Kernel | None, str] = {None: "--hue:0;--colour:0%"}
    styles.update((kernel, f"--hue:{(210 + n * 137.5) % 360:.0f}") for n, kernel in enumerate(kernels))
    return styles


def _group(group: Group, attributes: str, label_of: Callable[[Any], _Box]) -> tuple[_Box, list[Expr]]:
    """The group's box, and what feeds each of its inlets."""
    function, args = group.call.op, group.call.args if group.kernel else group.call.args[:1]
    if not isinstance(function, Function):  # A call to loops that the user wrote.
        params = [Var(f"p{n}", arg.checked_type) for n, arg in enumerate(args)]
        function = Function(params, group.call.with_children(params))
    feeds = [(param, producer) for param, arg in zip(function.params, args) for producer in producers(arg)]
    ports: dict[Expr, Expr] = dict(feeds)
    boxes: dict[Any, _Box] = {port: _Box(0, 0) for port in ports}
    sources: dict[Any, list[Expr]] = {port: [] for port in ports}
    for call in op_calls(function):
        sources[call] = [node for arg in call.args for node in producers(arg) if node in boxes]
        boxes[call] = _op(call)
    inner, middles = _layout(
        boxes,
        sources,
        12,
        lambda node: label_of(ports[node]) if node in ports else _pointer(node.op.name),
        ports,
    )

    text = f"{group.number}: {group.call.checked_type}".replace("Tensor", "")
    caption = textwrap.wrap(text, 28, max_lines=3, placeholder=" …")
    width = max(inner.width, max(map(len, caption)) * _CHARACTER * 0.84) + 2 * _MARGIN
    indent, top = (width - inner.width) / 2, 0 if ports else _MARGIN
    height = top + inner.height + 12 * len(caption) + 10
    lines = "".join(
        f'<text x="{width / 2:.0f}" y="{top + inner.height + 15 + 12 * n:.0f}">{html.escape(line)}</text>'
        for n, line in enumerate(caption)
    )
    name = group.kernel.name if group.kernel else "a view, with no kernel"
    time = f", {time_text(group.seconds)}" if group.seconds else ""
    svg = (
        f'<g class="group" id="group{group.number}" {attributes}>'
        f"<title>{html.escape(f'Group {group.number}: {name}{time}. {group.why}')}</title>"
        f'<rect width="{width:.0f}" height="{height:.0f}" rx="8"/>{lines}'
        f'<g transform="translate({indent:.0f} {top})">{"".join(x.svg for x in inner.pieces)}</g></g>'
    )
    return _Box(width, height, svg, [indent + middles[port] for port, _ in feeds]), [x for _, x in feeds]


def draw(main: Function, groups: Sequence[Group], kernels: Sequence[Kernel]) -> Drawing:
    """The graph in bands from top to bottom, each an SVG, so that a browser need draw only those in view."""
    numbers, styles = {group.call: group.number for group in groups}, colours(kernels)
    links = {kernel: f'data-kernel="kernel{number}"' for number, kernel in enumerate(kernels)}

    def label_of(node: Any) -> _Box:
        return _pointer(str(numbers[node]), numbers[node]) if node in numbers else _pointer(node.name_hint)

    boxes: dict[Any, _Box] = {
        param: _label(param.name_hint, "port", f"{param.name_hint}: {param.checked_type}")
        for param in main.params
    }
    sources: dict[Any, list[Expr]] = {param: [] for param in main.params}
    for group in groups:
        attributes = f'{links[group.kernel] if group.kernel else ""} style="{styles[group.kernel]}"'
        boxes[group.call], sources[group.call] = _group(group, attributes, label_of)
    boxes[main], sources[main] = _label("result", "port", str(main.body.checked_type)), producers(main.body)
    drawing, _ = _layout(boxes, sources, 30, label_of)
    pieces, width = sorted(drawing.pieces), drawing.width + 2 * _GAP
    ends, bands = itertools.accumulate(len(piece.svg) for piece in pieces), []
    for _, members in itertools.groupby(zip(ends, pieces), lambda pair: pair[0] // _BAND_CHARACTERS):
        band = [piece for _, piece in members]
        top, bottom = round(band[0].top) - _GAP, round(max(piece.bottom for piece in band)) + _GAP
        svg = f'<svg viewBox="{-_GAP} {top} {width:.0f} {bottom - top}">{"".join(x.svg for x in band)}</svg>'
        bands.append(Piece(top + _GAP, bottom + _GAP, svg))
    return Drawing(round(width), drawing.height + 2 * _GAP, bands)
