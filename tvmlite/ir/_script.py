"""What everything that prints as TVMScript shares: `script` and `show`, and their options."""

import importlib.util
import warnings
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._display import Program, display

INDENT = " " * 4
_OPTIONS = ("name", "show_meta", "indent_spaces", "print_line_numbers")


class Scriptable(Program):
    def _script(self, name: str | None = None) -> str:
        """Its text, indented by `INDENT`, with no line break inside a string."""
        raise NotImplementedError

    def script(
        self,
        *,
        name: str | None = None,
        show_meta: bool = False,
        indent_spaces: int = 4,
        print_line_numbers: bool = False,
        **others: Any,
    ) -> str:
        """The TVMScript text, which `tvmlite.script.from_source` reads back. `name` replaces its own.

        A loop function has no metadata, so `show_meta` adds nothing to it.
        """
        for option in others:
            raise UnsupportedError(
                f"script has no option {option!r}.{did_you_mean(option, _OPTIONS)} "
                f"It has: {', '.join(_OPTIONS)}."
            )
        if type(indent_spaces) is not int or not 1 <= indent_spaces <= 16:
            raise InputError(f"indent_spaces is a number from 1 to 16, not {indent_spaces!r}")
        if not isinstance(name, str | None):
            raise InputError(f"name is a string, not {name!r}")
        lines = []
        for line in self._script_with_metadata(name, show_meta).split("\n"):
            code = line.lstrip(" ")
            lines.append(" " * ((len(line) - len(code)) // len(INDENT) * indent_spaces) + code)
        if print_line_numbers:
            width = len(str(len(lines)))
            lines = [f"{number:>{width}} {line}".rstrip() for number, line in enumerate(lines, 1)]
        return "\n".join(lines)

    def _script_with_metadata(self, name: str | None, show_meta: bool) -> str:
        return self._script(name)

    def show(self, style: str | None = None, black_format: bool | None = None, **options: Any) -> None:
        """Print `script(**options)`: in a notebook with colours, which suit a light and a dark `style` alike.

        `black_format` wraps long lines, if the black package is installed.
        """
        text = self.script(**options)
        if black_format and not options.get("print_line_numbers"):
            text = _wrapped(text)
        display(text, style)


def _wrapped(text: str) -> str:
    if importlib.util.find_spec("black") is None:
        warnings.warn("black_format needs the black package: pip install black", stacklevel=3)
        return text
    black = importlib.import_module("black")
    return black.format_str(text, mode=black.Mode()).rstrip()
