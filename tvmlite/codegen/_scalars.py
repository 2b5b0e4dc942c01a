"""How Cython spells a literal, a cast and an intrinsic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS, NATIVE_FLOATS, bits_dtype, c_type, is_widened, kind_of, limits
from tvmlite.arith._expr import Apply, Branch, Const, Expr, Index, Load

Use = Callable[[str], str]  # Notes that generated code needs a name, and gives it back.

_HELPER_NAMES = {"float16": "half", "bfloat16": "bfloat"}  # In _kernels/scalar.pxd.
# For a first operand that is a number, as in `clip`. These take one instruction, and give the same bits.
_CLAMPS = {"maximum": "at_least{f}({1}, {0})", "minimum": "at_most{f}({1}, {0})"}


class Closed(str):
    """Text that needs no parentheses as an operand: a name, a call or an element."""


def enclosed(text: str) -> Closed:
    return text if isinstance(text, Closed) else Closed(f"({text})")


def call(function: str, *arguments: str) -> Closed:
    return Closed(f"{function}({', '.join(arguments)})")


def _cast(text: str, dtype: str, use: Use) -> str:
    return f"<{use(c_type(dtype))}>{enclosed(text)}"


def literal(value: Any, dtype: str, use: Use) -> str:
    if is_widened(dtype):
        return _cast(Closed(f"{value.view(bits_dtype(dtype)):#06x}"), dtype, use)
    if dtype not in FLOATS:
        number = int(value)
        return _cast(Closed(number if abs(number) < 2**31 else f"{number % 2**64:#x}ULL"), dtype, use)
    if np.isnan(value):
        return call(use(f"{c_type(dtype)}_of_bits"), f"{int(value.view(bits_dtype(dtype))):#x}ULL")
    # Cython reads every literal as a double, which must round to the intended float.
    text = str(value) if type(value)(float(str(value))) == value else repr(float(value))
    if np.isinf(value):
        text = f"{'-' * int(value < 0)}{use('math')}.INFINITY"
    return _cast(text if np.signbit(value) else Closed(text), dtype, use)


def converted(text: str, source: str, dtype: str, use: Use) -> str:
    if is_widened(source):
        text, source = call(use(f"float_of_{_HELPER_NAMES[source]}"), text), "float32"
    if dtype == source:
        return text
    if dtype == "bool":
        return _cast(f"{enclosed(text)} != 0", dtype, use)
    if is_widened(dtype):
        if source != "float32":
            text = call(use("float_to_round"), _cast(text, "float64", use))
        return call(use(f"{_HELPER_NAMES[dtype]}_of_float"), text)
    if source in FLOATS and dtype == "uint64":
        return call(use("saturate_uint64"), text)
    if source in FLOATS and dtype not in FLOATS:
        text = call(use("saturate"), text, *(literal(limit, dtype, use) for limit in limits(dtype)))
    return _cast(text, dtype, use)


def reinterpreted(text: str, source: str, dtype: str, use: Use) -> str:
    if source in FLOATS and not is_widened(source):
        text = call(use(f"bits_of_{c_type(source)}"), text)
    if dtype in FLOATS and not is_widened(dtype):
        return call(use(f"{c_type(dtype)}_of_bits"), text)
    return _cast(text, dtype, use)


def _template(node: Apply) -> str:
    spelling = node.intrinsic.spellings[kind_of(node.children[-1].dtype)]
    if node.name in _CLAMPS and node.dtype in NATIVE_FLOATS:
        limit = node.children[0]
        spelling = _CLAMPS[node.name] if isinstance(limit, Const) and not np.isnan(limit.value) else spelling
    return spelling.replace("{f}", "f" * (node.dtype == "float32"))


@functools.cache
def _words_in(template: str) -> list[str]:
    return "".join(each if each.isalnum() or each == "_" else " " for each in template).split()


def applied(node: Apply, operands: Sequence[str], use: Use) -> str:
    template = _template(node)
    for word in _words_in(template):
        use(word)
    if template.endswith(")") and " " not in template.replace(", ", ""):
        text: str = Closed(template.format(*operands))
    else:
        text = template.format(*map(enclosed, operands))
    # C widens small integers, and helpers return 64 bits: cast back, so that each step wraps or rounds.
    return text if node.dtype in FLOATS and node.name != "floor_mod" else _cast(text, node.dtype, use)


def is_literal(node: Expr) -> bool:
    return isinstance(node, Const) or (isinstance(node, Index) and isinstance(node.size, int))


def operands_to_name(node: Expr) -> Sequence[Expr]:
    """Those that must be in variables."""
    template = _template(node) if isinstance(node, Apply) else "if {0} else" * isinstance(node, Branch)
    # Cython folds a cast of a literal as if it were a string, so `<uint8_t>0` is true and 10 < 9. It must
    # never see one as a condition, nor an operation on literals alone.
    if not isinstance(node, Load) and all(map(is_literal, node.children)):
        return node.children
    named = [x for n, x in enumerate(node.children) if is_literal(x) and f"if {{{n}}} else" in template]
    # A conditional's operands are computed before it: a load inside one would keep the loop scalar.
    return named + [x for x in node.children if (x.children or isinstance(x, Load)) and " if " in template]
