"""Relay's text format. Unlike Relay's, it is exact: floats, odd names and symbolic sizes all parse back."""

import base64
import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Atom, Dim, Size, quoted
from tvmlite.arith._dtypes import TABLE, is_float
from tvmlite.arith._walk import post_order, trampoline
from tvmlite.ir._attrs import Attachment, value_key
from tvmlite.ir._expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Tuple, TupleGetItem, Var
from tvmlite.ir._op import Op
from tvmlite.ir._traversal import binders, consumers, free_vars
from tvmlite.ir._types import Type, format_tuple, format_type

TEXT_VERSION = "0.0.5"
METADATA_VERSION = 1
SCALAR_SUFFIXES = {name: row.suffix for name, row in TABLE.items() if row.suffix is not None}
_MAX_INDENT = 40  # Deeper blocks are not indented further, so the text stays linear in the program.

_Task = Generator[Any, Any, Any]
_Annotate = Callable[[Expr], str] | None


def program_text(program: Any, annotate: _Annotate = None, show_types: bool = True) -> str:
    """The text of a module or an expression, with no header and no data."""
    return _Printer(annotate, show_types).program(program)


def astext(program: Any, show_meta_data: bool, annotate: _Annotate) -> str:
    printer = _Printer(annotate, show_types=annotate is None)
    text = f'#[version = "{TEXT_VERSION}"]\n{printer.program(program)}\n'
    if not printer.constants:
        return text
    if not show_meta_data:
        return text + "/* The constants' data is left out; astext(show_meta_data=True) includes it. */\n"
    table = [_encode(constant.value) for constant in printer.constants]
    return f"{text}\n#[metadata]\n{json.dumps({'version': METADATA_VERSION, 'constants': table})}\n"


def _encode(array: np.ndarray) -> dict[str, Any]:
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"dtype": array.dtype.name, "shape": array.shape, "data": base64.b64encode(data).decode()}


def _literal(array: np.ndarray) -> str | None:
    """The shortest text that reads back as this scalar; None for tensors and for unusual NaNs."""
    if array.ndim or (array != array and array.tobytes() != np.array(np.nan, array.dtype).tobytes()):
        return None
    if array.dtype == bool:
        return str(array)
    digits = str(array[()])
    # The parser reads a float as a double first, and a few short forms do not survive rounding twice.
    if is_float(array) and np.array(float(digits), array.dtype) != array:
        digits = repr(float(array))
    return digits.removesuffix(".0") + SCALAR_SUFFIXES[array.dtype.name]


class UniqueNames:
    """Unique names: a name that is taken gets the next free number."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._clashes: Counter[str] = Counter()

    def fresh(self, hint: str, separator: str = "") -> str:
        name = hint
        while name in self._taken:
            self._clashes[hint] += 1
            name = f"{hint}{separator}{self._clashes[hint]}"
        self._taken.add(name)
        return name


class _Printer:
    """Each method that yields is a task for `trampoline`."""

    def __init__(self, annotate: _Annotate, show_types: bool) -> None:
        self.annotate = annotate
        self.show_types = show_types
        self.lines: list[str] = []
        self.depth = 0
        self.temporaries = 0
        self.constants: dict[Constant, int] = {}
        self.attachments: dict[Attachment, None] = {}
        self.loops: dict[str, Attachment] = {}  # Those of the module, which its calls name.
        self.long_sizes: dict[Atom, int] = {}
        self.size_lines: list[str] = []

    def program(self, program: Any) -> str:
        if isinstance(program, Expr):
            self.start(program)
            for var in free_vars(program):
                self.line(f"free_var {self.bind(var)};")
            trampoline(self.block(program))
        else:
            self.loops = {name: each for name, each in program.items() if isinstance(each, Attachment)}
            self.attachments = dict.fromkeys(self.loops.values())
            for name, function in program._graphs():
                self.start(function)
                self.lines += [""] if self.lines else []
                trampoline(self.function(function, f"def @{quoted(name)}", ""))
        for attachment in self.attachments:
            self.lines += ["", attachment.astext()] if self.lines else [attachment.astext()]
        return _number_anonymous_sizes("\n".join([*self.size_lines, *self.lines]))

    def start(self, root: Expr) -> None:
        order = post_order(root)
        self.users = consumers(order)
        self.times_bound = Counter(var for node in order for var in binders(node))
        self.names: dict[Expr, str] = {}
        self.var_names = UniqueNames()
        self.typed = self.show_types and isinstance(root, Function) and root.ret_type is not None

    def indent(self, text: str) -> str:
        return "  " * min(self.depth, _MAX_INDENT) + text

    def line(self, text: str) -> None:
        self.lines.append(self.indent(text))

    def name(self, var: Var) -> str:
        if var not in self.names:
            self.names[var] = "%" + quoted(self.var_names.fresh(var.name_hint))
        return self.names[var]

    def bind(self, var: Var) -> str:
        annotation = f": {self.type(var.type_annotation)}" if var.type_annotation else ""
        # A name that is bound again is a new variable, unless it is marked.
        return ("shared " if self.times_bound[var] > 1 else "") + self.name(var) + annotation

    def type(self, type_: Type) -> str:
        return format_type(type_, self.size)

    def note(self, node: Expr) -> str:
        if self.annotate is not None:
            return self.annotate(node) or ""
        # A quoted name must not be able to open or close a comment.
        text = self.type(node._type).replace("/", "\\u002f") if self.typed and node._type else ""
        return text and f" /* ty={text} */"

    def block(self, node: Expr) -> _Task:
        while isinstance(node, Let) and node not in self.names:
            yield self.statement(node.value, f"let {self.bind(node.var)} = ", ";")
            node = node.body
            if len(self.users[node]) > 1:
                yield self.operand(node)
        yield self.statement(node, "", "")

    def indented(self, node: Expr) -> _Task:
        self.depth += 1
        if isinstance(node, Let) and len(self.users[node]) > 1:
            yield self.operand(node)
        yield self.block(node)
        self.depth -= 1

    def statement(self, node: Expr, before: str, after: str) -> _Task:
        """Print `node` in place, unless it is an atom or has other users and so needs a name."""
        if isinstance(node, Var | GlobalVar | Constant) or len(self.users[node]) > 1:
            self.line(before + (yield self.operand(node)) + after)
        else:
            yield self.compound(node, before, after)

    def operand(self, node: Expr) -> _Task:
        if isinstance(node, Var):
            return self.name(node)
        if isinstance(node, GlobalVar):
            return "@" + quoted(node.name_hint)
        if isinstance(node, Constant):
            if (literal := _literal(node.value)) is None:
                literal = f"meta[relay.Constant][{self.constants.setdefault(node, len(self.constants))}]"
            return literal + self.note(node)
        if node not in self.names:
            yield self.compound(node, None, ";")
        return self.names[node]

    def compound(self, node: Expr, before: str | None, after: str) -> _Task:
        """Print the operands of `node`, then `node` itself, as a new temporary if `before` is None."""
        operands = []
        for child in (
            () if isinstance(node, Function | Let) else node.children[: 1 if isinstance(node, If) else None]
        ):
            operands.append((yield self.operand(child)))
        first_line, needs_name = len(self.lines), before is None
        before = before or ""
        after = self.note(node) + after
        match node:
            case Function():
                yield self.function(node, f"{before}fn ", after)
            case If():
                self.line(f"{before}if ({operands[0]}) {{")
                yield self.indented(node.true_branch)
                self.line("} else {")
                yield self.indented(node.false_branch)
                self.line("}" + after)
            case Let():
                self.line(before + "{")
                self.depth += 1
                yield self.block(node)
                self.depth -= 1
                self.line("}" + after)
            case Call():
                is_op = isinstance(node.op, Op)
                callee = node.op.name if is_op else operands.pop()
                operands += self.attrs(node.attrs, node.op.attr_defaults if is_op else None)
                self.line(f"{before}{callee}({', '.join(operands)}){after}")
            case Tuple():
                self.line(before + format_tuple(operands) + after)
            case TupleGetItem():
                self.line(f"{before}{operands[0]}.{node.index}{after}")
        if needs_name:  # Only now, so that a block is numbered after the temporaries inside it.
            self.names[node] = f"%{self.temporaries}"
            self.temporaries += 1
            text = self.lines[first_line].lstrip()
            self.lines[first_line] = self.indent(f"{self.names[node]} = {text}")

    def function(self, function: Function, before: str, after: str) -> _Task:
        params = [*map(self.bind, function.params), *self.attrs(function.attrs, None)]
        result = f" -> {self.type(function.ret_type)}" if function.ret_type else ""
        self.line(f"{before}({', '.join(params)}){result} {{")
        yield self.indented(function.body)
        self.line("}" + after)

    def attrs(self, attrs: Mapping[str, Any], defaults: Mapping[str, Any] | None) -> list[str]:
        return [
            f"{quoted(name)}={self.value(value)}"
            for name, value in attrs.items()
            if not defaults or name not in defaults or value_key(value) != value_key(defaults[name])
        ]

    def value(self, value: Any) -> str:
        match value:
            case tuple():
                return f"[{', '.join(map(self.value, value))}]"
            case str():
                return json.dumps(value)
            case float():
                return repr(value).removesuffix(".0") + "f"
            case Dim():
                return f"size({self.size(value)})"
            case Attachment():
                self.attachments[self.loops.get(value.name, value)] = None
                return f"@{quoted(value.name)}"
        return str(value)

    def size(self, size: Size) -> str:
        """The text of a size. Each long part is defined once, before the program, and is `$0` and so on."""
        for atom in _dims.atoms_below(_dims.atoms_in([size]), lambda atom: atom not in self.long_sizes):
            if atom.is_long and atom not in self.long_sizes:
                text = _dims.format_atom(atom, lambda operand: self.formula(operand, alone=False))
                self.size_lines.append(f"size ${len(self.long_sizes)} = {text};")
                self.long_sizes[atom] = len(self.long_sizes)
        return self.formula(size, alone=True)

    def formula(self, size: Size, alone: bool) -> str:
        def spell(atom: Atom, format_operand: Callable[[Size], str]) -> str:
            if atom.is_long:
                return f"${self.long_sizes[atom]}"
            if not _dims.is_anonymous(atom):
                return _dims.format_atom(atom, format_operand)
            return f"\0{atom.key}\0{'' if alone and atom.dim == size else '+'}\0"

        return _dims.format_size(size, spell)


def _number_anonymous_sizes(text: str) -> str:
    """Write an anonymous size as `?` if it appears once and alone, and else as `?0`, `?1`, ... by age."""
    marker = re.compile("\0([^\0]*)\0([+]?)\0")
    counts = Counter(key for key, in_formula in marker.findall(text) for _ in range(1 + len(in_formula)))
    numbered = sorted(key for key, count in counts.items() if count > 1)
    numbers = {key: str(number) for number, key in enumerate(numbered)}
    return marker.sub(lambda found: "?" + numbers.get(found[1], ""), text)


def excerpt(program: Any, node: Expr) -> str:
    """The lines of the printed program around `node`, with that node marked."""
    mark = "\1"
    text = program_text(program, lambda other: mark if other is node else "")
    lines = text.split("\n")
    place = next((number for number, line in enumerate(lines) if mark in line), None)
    if place is None:
        return ""
    shown = range(max(place - 2, 0), min(place + 2, len(lines)))
    rows = [f"{'->' if n == place else '  '} {n + 1:>3} | {lines[n].replace(mark, '')[:200]}" for n in shown]
    return f"At line {place + 1} of the printed IR:\n" + "\n".join(rows)
