"""Prints a Program: as Cython over `_kernels/fp32.pxd` and `fp64.pxd`, or as plain Cython or C to paste.

An operation is spelt as its intrinsic says, unless those files have a primitive for it. They are there so
that a kernel needs nothing else, and is always inlined.
"""

import keyword
import re
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS, TABLE, kind_of
from tvmlite.arith._expr import Apply, Cast, Const, Expr, Load
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.mathlib._program import Program, Table

# C's own names for the types that a kernel computes in, since it includes no header that has others.
C_TYPES = {
    "bool": "bint",
    "int32": "int",
    "int64": "long long",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}
_PRIMITIVES = {"abs": "fabs"} | {
    name: name for name in ("fma", "sqrt", "floor", "copysign", "divide", "at_most", "at_least", "if_equal")
}
_SHIFTS = {"left_shift": "{0} << {1}", "right_shift": "{0} >> {1}"}
# All that a user's fit needs. With these, code to paste needs nothing but the C library.
_TO_PASTE = {
    *("add", "subtract", "multiply", "divide", "negative", "fma", "sqrt", "at_most", "at_least", "if_equal"),
    *("select", "less_equal", "bitwise_and", "bitwise_or", "bitwise_xor", *_SHIFTS),
}
_WITHOUT_HELPERS = _SHIFTS | {"at_most": "{1} if {1} < {0} else {0}", "at_least": "{1} if {1} > {0} else {0}"}
_BIT_CASTS = {
    "c": "static inline {to} {name}({of} x) {{\n"
    "    {to} y;\n    memcpy(&y, &x, sizeof y);\n    return y;\n}}\n",
    "cython": (
        "cdef inline {to} {name}({of} x) noexcept nogil:\n"
        "    cdef {to} y\n    memcpy(&y, &x, sizeof(y))\n    return y\n\n"
    ),
}

_LONGEST_TEXT = 76  # A longer expression is spread over several lines.

_SOFTMAX = """
cdef inline void {name}(
    const {T}* x, {T}* out, Py_ssize_t rows, Py_ssize_t n
) noexcept nogil:
    # Each pass takes a few rows, so that one row's reduction overlaps the next row's loads.
    cdef {T} tops[16]
    cdef {T} top
    cdef Py_ssize_t count, row, i
    while rows > 0 and n > 0:
        count = {fp}.rows_in_flight(rows, n)
        {fp}.row_maxima(x, tops, count, n)
        for row in range(count):
            top = tops[row]
            {fp}.fetch_ahead(x + row * n, n * sizeof({T}))
            {fp}.fetch_ahead(out + row * n, n * sizeof({T}))
            for i in range(row * n, row * n + n):
                out[i] = {name}_term(x[i], top)
        {fp}.{normalise}(out, count, n)
        x += count * n
        out += count * n
        rows -= count
"""


def primitives(dtype: str) -> str:
    """The name of the `.pxd` that holds the primitives for `dtype`."""
    return f"fp{dtype[-2:]}"


def cimports(*dtypes: str) -> str:
    modules = sorted({primitives(dtype) for dtype in dtypes})
    return "".join(f"cimport tvmlite._kernels.{module} as {module}\n" for module in modules)


def kernel(program: Program, name: str) -> str:
    """A `cdef inline` function. It needs `cimports` above it."""
    # In a large module gcc stops inlining, and a loop with a call in it is not vectorised. Cython has no
    # way to insist, so a C declaration does.
    scalar = C_TYPES[program.dtype]
    declaration = f"TVMLITE_INLINE {scalar} {name}({', '.join([scalar] * len(program.inputs))});"
    tables = "".join(_table(table, f"{name}_{table.name}") for table in program.tables)
    definition = _Printer("kernel", name).function(program)
    return f'{tables}cdef extern from "primitives.h":\n    "{declaration}"\n\n\n{definition}'


def choice(name: str, dtype: str, usual: tuple[float, float], usual_kernel: str, rare_kernel: str) -> str:
    """A kernel that calls one of two others, by whether its argument is in the `usual` interval."""
    low, high = (_limit(end, dtype) for end in usual)
    signature = f"cdef inline {C_TYPES[dtype]} {name}({C_TYPES[dtype]} x) noexcept nogil:"
    return (
        f"{signature}\n    return {usual_kernel}(x) if ({low} <= x) & (x <= {high}) else {rare_kernel}(x)\n"
    )


def _limit(number: float, dtype: str) -> str:
    return (
        _literal(number, dtype, "kernel", bare=False)
        if np.isfinite(number)
        else f"{'-' * (number < 0)}math.INFINITY"
    )


def _table(table: Table, name: str) -> str:
    dtype = table.values.dtype.name
    values = ", ".join(_literal(value, dtype, "c", bare=True) for value in table.values)
    array = f"const {C_TYPES[dtype]} {name}[{table.values.size}]"
    return f'cdef extern from *:\n    "static {array} = {{{values}}};"\n    {array}\n\n\n'


def softmax_kernel(term: Program, name: str, wide: bool) -> str:
    """The row function around the program for one term."""
    normalise = "normalise_in_double" if wide else "normalise"
    rows = _SOFTMAX.format(name=name, T=C_TYPES[term.dtype], fp=primitives(term.dtype), normalise=normalise)
    return f"{kernel(term, f'{name}_term')}\n{rows}"


def standalone(program: Program, name: str, comments: list[str], language: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name a function; use letters, digits and underscores")
    casts = {
        _BIT_CASTS[language].format(
            name=_bit_cast(node, name), to=C_TYPES[node.dtype], of=C_TYPES[node.children[0].dtype]
        )
        for node in post_order(program.result)
        if isinstance(node, Cast) and node.bitwise
    }
    if language == "c":
        head = ["#include <math.h>", *["#include <string.h>"] * bool(casts), "", *sorted(casts)]
        head += [f"// {line}" for line in comments]
    else:
        head = ["cimport cython", "from libc.math cimport NAN, fma, fmaf, sqrt, sqrtf"]
        head += [*["from libc.string cimport memcpy"] * bool(casts), "", "", *sorted(casts)]
        head += [*(f"# {line}" for line in comments), "@cython.cdivision(True)"]
    return "\n".join([*head, _Printer(language, name).function(program)])


def _bit_cast(node: Cast, function: str) -> str:
    return f"{function}_{'from' if node.dtype in FLOATS else 'to'}_bits"


class _Printer:
    def __init__(self, language: str, name: str) -> None:
        self.language, self.name = language, name  # The language is "kernel", "cython" or "c".
        self.variables: dict[Expr, str] = {}  # What each holds at this point of the function.

    def function(self, program: Program) -> str:
        result_type, in_c = C_TYPES[program.dtype], self.language == "c"
        name = f'{self.name} "{self.name}"' if self.language == "kernel" else self.name
        signature = f"{result_type} {name}({', '.join(f'{result_type} {x}' for x in program.inputs)})"
        lines, declared = [], set[str]()

        def assign(target: str, value: Expr) -> None:
            declaration = "" if target in declared else f"{'' if in_c else 'cdef '}{C_TYPES[value.dtype]} "
            declared.add(target)
            lines.append(f"{declaration}{target} = {self.text(value, bare=True)}")
            self.variables[value] = target

        def shorten(value: Expr) -> None:
            while len(self.text(value, bare=True)) > _LONGEST_TEXT:
                shorten(part := max(value.children, key=lambda child: len(self.text(child))))
                assign(f"part{len(lines)}", part)

        for target, value in _without_clashes(_used_steps(program), program.result):
            shorten(value)
            assign(target, value)
        shorten(program.result)
        lines.append(f"return {self.text(program.result, bare=True)}")
        if in_c:
            return f"static inline {signature} {{\n" + "".join(f"    {line};\n" for line in lines) + "}\n"
        return f"cdef inline {signature} noexcept nogil:\n" + "".join(f"    {line}\n" for line in lines)

    def text(self, node: Expr, bare: bool = False) -> str:
        """`bare` says that the context gives the value its type, and that it needs no parentheses."""
        if node in self.variables:
            return self.variables[node]
        if isinstance(node, Const):
            return _literal(node.value, node.dtype, self.language, bare)
        if isinstance(node, Load) and not node.children:
            return node.source
        if isinstance(node, Cast) and not node.bitwise and _converts_as_c_does(node):
            opening, closing = "()" if self.language == "c" else "<>"
            return f"{opening}{C_TYPES[node.dtype]}{closing}{self.text(node.children[0])}"
        spelling = self.in_kernel(node) if self.language == "kernel" else self.to_paste(node)
        is_call = spelling.endswith((")", "]"))
        operands = (self.text(child, bare=is_call) for child in node.children)
        text = spelling.format(*operands, f="f" * (node.dtype == "float32"))
        return text if bare or is_call else f"({text})"

    def in_kernel(self, node: Expr) -> str:
        match node:
            case Load(source=table):
                return f"{self.name}_{table.name}[{{0}}]"
            case Cast(bitwise=True):
                return f"{primitives(node.dtype)}.{'from' if node.dtype in FLOATS else 'to'}_bits({{0}})"
            case Apply(name=name) if name in _PRIMITIVES and node.dtype in FLOATS:
                operands = ", ".join(f"{{{n}}}" for n in range(len(node.children)))
                return f"{primitives(node.dtype)}.{_PRIMITIVES[name]}({operands})"
            case Apply(name="select", dtype="uint32"):
                return "fp32.pick({0}, {1}, {2})"
            case Apply(name=name, children=(_, Const(value=count))) if name in _SHIFTS:
                if 0 <= count < TABLE[node.dtype].bits:  # C leaves the other counts undefined.
                    return _SHIFTS[name]
            case Apply() if not re.search(r"[\w}]\(", _spelling(node)):  # It calls nothing.
                return _spelling(node)
        what = node.name if isinstance(node, Apply) else f"a {type(node).__name__} of {node.dtype}"
        raise UnsupportedError(f"a kernel cannot use {what}: _kernels/primitives.h has no primitive for it")

    def to_paste(self, node: Expr) -> str:
        if isinstance(node, Cast) and node.bitwise:
            return f"{_bit_cast(node, self.name)}({{0}})"
        if not (isinstance(node, Apply) and node.name in _TO_PASTE):
            raise UnsupportedError("only a record from `fit` prints as code to paste")
        spelling = _WITHOUT_HELPERS.get(node.name) or _spelling(node).replace("math.", "")
        return (
            re.sub("(.+) if (.+) else (.+)", r"\2 ? \1 : \3", spelling) if self.language == "c" else spelling
        )


def _used_steps(program: Program) -> list[tuple[str, Expr]]:
    """A value that was named twice keeps its first place and its last name."""
    used = set(post_order(program.result))
    names = {value: name for name, value in program.steps if value in used}
    return [(name, value) for value, name in names.items()]


def _own_nodes(root: Expr, named: Container[Expr]) -> list[Expr]:
    """Those that the text of `root` spells out, and the named ones that it refers to."""
    return list(post_order(root, lambda node: node.children if node is root or node not in named else ()))


def _without_clashes(steps: list[tuple[str, Expr]], result: Expr) -> Iterator[tuple[str, Expr]]:
    """The steps, with a number added to a name that still holds something needed, or another type."""
    named, last_use = {value for _, value in steps}, dict[Expr, int]()
    for number, root in enumerate([*(value for _, value in steps), result]):
        last_use |= dict.fromkeys(_own_nodes(root, named), number)
    holders: dict[str, Expr] = {}
    for number, (name, value) in enumerate(steps):
        for target in (f"{name}{suffix}" for suffix in ("", *range(2, len(steps) + 2))):
            old = holders.get(target)
            if old is None or (last_use[old] <= number and old.dtype == value.dtype):
                break
        holders[target] = value
        yield target, value


def _spelling(node: Apply) -> str:
    return node.intrinsic.spellings[kind_of(node.children[-1].dtype)]


def _converts_as_c_does(node: Cast) -> bool:
    """Ours saturate from float to integer, and compare with 0 for bool."""
    return node.dtype in FLOATS or (node.dtype != "bool" and node.children[0].dtype not in FLOATS)


def _literal(number: Any, dtype: str, language: str, bare: bool) -> str:
    if dtype not in FLOATS:
        suffix = "U" * (kind_of(dtype) == "u") + "LL" * (TABLE[dtype].bits == 64)
        return str(int(number)) if abs(int(number)) < 64 else f"{int(number):#x}{suffix}"
    if not np.isfinite(number):
        raise UnsupportedError(f"a kernel's constants are finite, not {number}")
    if dtype == "float64":
        return repr(float(number))
    text = str(np.float32(number))
    if np.float32(float(text)) != np.float32(number):  # Cython reads it as a double first.
        text = repr(float(number))
    return f"{text}f" if language == "c" else text if bare else f"<float>{text}"
