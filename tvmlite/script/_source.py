"""The text of a script: finding it, parsing it within limits, and pointing at a line of it."""

import ast
import contextlib
import functools
import inspect
import re
import sys
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tvmlite._messages import without_middle
from tvmlite.errors import InputError, ParseError, TVMError, TypeCheckError, UnsupportedError

MAX_CHARACTERS = 2_000_000
MAX_DEPTH = 200  # Of statements and expressions inside one another.
_WIDEST_EXCERPT = 160
_NO_TEXT = re.compile(r"[\0\ud800-\udfff]")  # Python refuses these without saying where they are.
_DATA = re.compile(r'from_base64\("[A-Za-z0-9+/=]*"')  # A constant is one token, so it costs little to read.


class ScriptError(ParseError, TypeCheckError):
    """A fault at a line of a script. `tvm.error.DiagnosticError` catches it, and so does `ParseError`."""


class UnsupportedScript(ScriptError, UnsupportedError):
    """A line that is valid in TVM."""


def without_traceback(entry: Callable[..., Any]) -> Callable[..., Any]:
    """For what users call. An error shows the script's line, so the parser's own would only bury it."""

    @functools.wraps(entry)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return entry(*args, **kwargs)
        except ScriptError as error:
            raise error.with_traceback(None) from None

    return call


class Source:
    """Some lines of a file, from `first_line` on, and their statements."""

    def __init__(self, text: str, filename: str, first_line: int = 1) -> None:
        if len(_DATA.sub("", text)) > MAX_CHARACTERS:
            raise ScriptError(f"{filename} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
        text = text.removeprefix("\ufeff")
        self.filename, self.lines = filename, re.split(r"\r\n|\r|\n", text)
        # Indented text is made the body of an `if`. Removing the indentation would change its strings.
        code = next((line for line in self.lines if line.strip() and not line.lstrip().startswith("#")), "")
        self.is_indented = code[:1].isspace()
        self.first_line = first_line
        self.statements = self._parsed(text)

    def _parsed(self, text: str) -> list[ast.stmt]:
        for lineno, line in enumerate(self.lines, 1 + self.is_indented):
            if found := _NO_TEXT.search(line):
                raise self._error(
                    "this is not text: it holds a null or half a character", lineno, found.start(), 1
                )
        try:
            with warnings.catch_warnings(action="ignore"):
                tree: Any = ast.parse("if True:\n" * self.is_indented + text)
        except SyntaxError as error:
            raise self._error(error.msg, error.lineno or 1, (error.offset or 1) - 1, 1) from None
        except (RecursionError, MemoryError):
            raise ScriptError(f"{self.filename} nests more than {MAX_DEPTH} deep; name some parts") from None
        stack = [(tree, 0)]
        while stack:
            node, depth = stack.pop()
            if depth > MAX_DEPTH and hasattr(node, "lineno"):
                raise self.error(
                    node, f"this nests more than {MAX_DEPTH} deep; name some parts, as in t = ..."
                )
            stack += ((child, depth + 1) for child in ast.iter_child_nodes(node))
        return [*tree.body[0].body, *tree.body[1:]] if self.is_indented else tree.body

    def _line(self, lineno: int) -> tuple[int, str]:
        index = min(max(0, lineno - 1 - self.is_indented), len(self.lines) - 1)
        return self.first_line + index, self.lines[index]

    def _error(self, message: str, lineno: int, start: int, width: int, kind: type = ScriptError) -> Any:
        number, line = self._line(lineno)
        skipped = max(len(line) - len(line.lstrip()), start - _WIDEST_EXCERPT // 2)
        shown, column = line[skipped:][:_WIDEST_EXCERPT], max(0, start - skipped)
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        marks = " " * column + "^" * max(1, min(width, len(shown) - column))
        return kind(f"{self.filename}:{number}: {without_middle(message)}\n    {shown}\n    {marks}")

    def error(self, node: Any, message: str, kind: type = ScriptError) -> ScriptError:
        """An error that shows the line of `node`."""
        encoded = self._line(node.lineno)[1].encode(errors="replace")  # Columns count bytes.
        last = node.end_col_offset if node.end_lineno == node.lineno else None
        start, end = (len(encoded[:column].decode(errors="replace")) for column in (node.col_offset, last))
        return self._error(message, node.lineno, start, end - start, kind)

    @contextlib.contextmanager
    def located(self, node: ast.AST) -> Iterator[None]:
        """What goes wrong inside is reported at `node`, unless it already has a line."""
        try:
            yield
        except ScriptError:
            raise
        except (TVMError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
            kind = UnsupportedScript if isinstance(error, UnsupportedError) else ScriptError
            raise self.error(node, str(error), kind) from None
        except RecursionError:
            raise self.error(node, "this nests too deeply; name some parts, as in t = ...") from None


@dataclass(frozen=True)
class Definition:
    """A `def`, from a Python function or from text, and the names that it can see.

    It `is_python` if it is part of the running program. Only then may it look inside that program's objects.
    """

    node: ast.FunctionDef
    source: Source
    names: Mapping[str, Any]
    is_python: bool = False
    in_class: bool = False
    annotations: Mapping[str, Any] = field(default_factory=dict)  # Those that Python has evaluated.


def is_class_body(frame: FrameType) -> bool:
    return not frame.f_code.co_flags & inspect.CO_OPTIMIZED and "__qualname__" in frame.f_locals


def _defining_frame(code: CodeType) -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and not any(constant is code for constant in frame.f_code.co_consts):
        frame = frame.f_back
    return frame


def definition_of(function: Any) -> Definition:
    """What a decorator was applied to. `from_source` applies decorators to definitions themselves."""
    if isinstance(function, Definition):
        return function
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InputError(f"this decorator goes on a def, not on a {type(function).__name__}")
    code = function.__code__
    try:
        lines, first_line = inspect.getsourcelines(code)
    except OSError:
        raise ScriptError(
            f"Python has not kept the text of {function.__name__}, as at its prompt or with -c. Define it in "
            "a file or a notebook, or pass the text to tvmlite.script.from_source."
        ) from None
    source = Source("".join(lines), code.co_filename, first_line)
    node = next(iter(source.statements), None)
    if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
        raise ScriptError(
            f"{code.co_filename}:{first_line}: expected def {code.co_name}; has the file changed?"
        )
    enclosed = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # Not yet assigned, as the name of the class around it is not.
            enclosed[name] = cell.cell_contents
    # A name that only annotations use is in no closure.
    frame = _defining_frame(code)
    in_class = frame is not None and is_class_body(frame)
    frames = [frame, frame.f_back] if frame and in_class else [frame]
    names = ChainMap(enclosed, *(dict(each.f_locals) for each in frames if each), function.__globals__)
    annotations = {name: x for name, x in function.__annotations__.items() if not isinstance(x, str)}
    return Definition(node, source, names, True, in_class, annotations)
