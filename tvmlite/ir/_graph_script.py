"""`script` and `show` for graph functions and modules."""

from typing import Any

from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.ir._display import display
from tvmlite.ir._script import Scriptable


class NoScript(UnsupportedError):
    def __init__(self, what: str, way_out: str = "astext() prints it") -> None:
        super().__init__(f"TVMScript cannot spell {what}; {way_out}")


class GraphScriptable(Scriptable):
    def _script_with_metadata(self, name: str | None, show_meta: bool) -> str:
        from tvmlite.script._relax_printer import script_of  # It needs Relax's spelling of each op.

        return script_of(self, name, show_meta)

    def show(self, style: str | None = None, black_format: bool | None = None, **options: Any) -> None:
        """Print `script(**options)`; or Relay's text, if the program is ill typed or has no script."""
        try:
            super().show(style, black_format, **options)
        except (NoScript, TypeCheckError):
            display(str(self), style)
