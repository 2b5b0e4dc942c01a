"""Where in the user's Python a node was made, for error messages.

An origin is a code object and an offset in it, so it costs next to nothing until it is shown. It is no part
of what a node means: equality, hashes, text and pickles all leave it out.
"""

import itertools
import linecache
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, TypeAlias

from tvmlite.ir._display import notebook_shell

Origin: TypeAlias = tuple[CodeType, int]

# These modules make nodes for their caller. Any other of ours, such as a pass, makes them for itself.
_BUILDERS = (
    "tvmlite.ir._expr", "tvmlite.ir._module", "tvmlite.ops.", "tvmlite.relax.", "tvmlite.relay.",
    "tvmlite.topi._forms", "contextlib",
)  # fmt: skip
_NOT_THE_USERS = {"tvmlite", "numpy", "sympy", "mpmath", *sys.stdlib_module_names}
_WIDEST_LINE = 160

_of_replaced: ContextVar[Origin | None] = ContextVar("origin of the node that is replaced", default=None)


def current_origin() -> Origin | None:
    """For a node that is being made: the user's line, or in one of our passes, that of what it replaces."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(_BUILDERS):
        frame = frame.f_back
    if frame is None or module.startswith("tvmlite."):
        return _of_replaced.get()
    return frame.f_code, frame.f_lasti


def in_place_of(node: Any, rule: Callable[..., Any], *arguments: Any) -> Any:
    """`rule(*arguments)`, which makes what replaces `node`."""
    token = _of_replaced.set(node._origin)
    try:
        return rule(*arguments)
    finally:
        _of_replaced.reset(token)


def raised_at(error: BaseException) -> Origin | None:
    """The last line of the user's that `error` passed through since it was raised, as in an op's compute."""
    origin, entry = None, error.__traceback__
    while entry:
        package = entry.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _NOT_THE_USERS:
            origin = entry.tb_frame.f_code, entry.tb_lasti
        entry = entry.tb_next
    return origin


def described(origin: Origin | None, event: str) -> str:
    """The file or the cell, the line's number, and its text if Python has kept that."""
    if origin is None:
        return ""
    code, offset = origin
    number, last_number, start, end = next(itertools.islice(code.co_positions(), offset // 2, None))
    name_cell = getattr(getattr(notebook_shell(), "compile", None), "format_code_name", None)  # IPython 8 on.
    cell = name_cell and name_cell(code.co_filename)
    place = f"{cell[0]} {cell[1]}, line {number}" if cell else f"{code.co_filename}:{number}"
    line = linecache.getline(code.co_filename, number or 0).rstrip()
    if not line:
        return f"{event} at {place}."
    encoded = line.encode(errors="replace")  # Columns count bytes.
    before, part = (
        len(encoded[span].decode(errors="replace"))
        for span in (slice(start or 0), slice(start, end if last_number == number else None))
    )
    skipped = max(len(line) - len(line.lstrip()), before - _WIDEST_LINE // 2)
    shown, marks = (text[skipped:][:_WIDEST_LINE] for text in (line, " " * before + "^" * part))
    return f"{event} at {place}:\n    {shown}\n    {marks}"
