"""Pieces of the text that users read: hints and tables."""

import difflib
from collections.abc import Iterable, Sequence


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def format_table(rows: Sequence[Sequence[str]], align: str = "", markdown: bool = False) -> str:
    """Lined-up columns, with the first row as the header. `align` has "<" or ">" for each; by default "<"."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    if markdown:
        rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    formats = [f"{side}{width}" for side, width in zip(align.ljust(len(widths), "<"), widths)]
    lines = (map(format, row, formats) for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" if markdown else "  ".join(cells).rstrip() for cells in lines)
