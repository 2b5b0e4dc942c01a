"""Pieces of the text that users read: hints, reprs and tables."""

import difflib
from collections.abc import Iterable, Sequence

_MOST_LINES, _WIDEST_LINE, _MOST_ITEMS = 200, 400, 8
_LONGEST_NAME = 100  # Comparing two names takes time as the square of their length.


def nearest(name: object, known: Iterable[str]) -> str | None:
    """The known name that was most likely meant. A right word in the wrong place beats a similar word."""
    wanted = str(name).lower()
    names = {each.lower(): each for each in known if len(each) <= _LONGEST_NAME}
    word = wanted.rpartition(".")[2]
    if elsewhere := [each for each in names if each.rpartition(".")[2] == word]:
        return names[difflib.get_close_matches(wanted, elsewhere, n=1, cutoff=0)[0]]
    if word == wanted:  # It may be both misspelt and misplaced.
        longest_first = sorted(names, key=len, reverse=True)
        names = {each.rpartition(".")[2]: names[each] for each in longest_first} | names
    return next((names[each] for each in difflib.get_close_matches(wanted, names, n=1)), None)


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, or nothing if none is near."""
    return f" Did you mean {found!r}?" if (found := nearest(name, known)) else ""


def abridged(text: str) -> str:
    """For a repr: no more than a person reads, with a note of what is left out."""
    lines = text.split("\n")
    kept = [shortened(line) for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        kept.append(f"... {counted(len(lines) - _MOST_LINES, 'more line')}: print it, or call show()")
    return "\n".join(kept)


def shortened(line: str) -> str:
    return line if len(line) <= _WIDEST_LINE else f"{line[: _WIDEST_LINE - 4]} ..."


def without_middle(message: str, longest: int = 1000) -> str:
    """A message that quotes its input may be of any length. Its ends say what is wrong, and the way out."""
    half = longest // 2
    return message if len(message) <= longest else f"{message[:half]} ... {message[-half:]}"


def listed(items: Iterable[object]) -> str:
    """The first few, with commas, and how many more there are."""
    items = list(items)
    rest = [f"and {len(items) - _MOST_ITEMS:,} more"] * (len(items) > _MOST_ITEMS)
    return ", ".join([*(shortened(str(item)) for item in items[:_MOST_ITEMS]), *rest])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_table(rows: Sequence[Sequence[str]], align: str = "", markdown: bool = False) -> str:
    """Lined-up columns, with the first row as the header. `align` has "<" or ">" for each; by default "<"."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    if markdown:
        rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    formats = [f"{side}{width}" for side, width in zip(align.ljust(len(widths), "<"), widths)]
    lines = (map(format, row, formats) for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" if markdown else "  ".join(cells).rstrip() for cells in lines)
