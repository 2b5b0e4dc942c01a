"""How a program is shown: whole by `print` and `show`, and cut short as the value of a cell."""

import importlib
import sys
from typing import Any

from tvmlite._messages import abridged
from tvmlite.errors import InputError
from tvmlite.ir._html import highlighted

_STYLES = (None, "light", "dark", "ansi")


def notebook_shell() -> Any:
    """IPython's shell, if this runs in one."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def display(text: str, style: str | None = None) -> None:
    """Print it: in a notebook with colours, which suit a light and a dark `style` alike."""
    if style not in _STYLES:
        raise InputError(f"style is one of {', '.join(map(repr, _STYLES))}, not {style!r}")
    if style != "ansi" and hasattr(notebook_shell(), "kernel"):
        forms = {"text/plain": text, "text/html": highlighted(text)}
        importlib.import_module("IPython.display").display(forms, raw=True)
    else:
        print(text)


class Program:
    """Something whose `str` is all of its text."""

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return abridged(str(self))

    def _repr_html_(self) -> str:
        return highlighted(repr(self))

    def show(self, style: str | None = None) -> None:
        """Print all of its text: in a notebook with colours, unless `style` is "ansi"."""
        display(str(self), style)
