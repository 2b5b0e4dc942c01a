"""The parser of the text format, which docs/text-format.md describes. It is the inverse of ir/_printer.py.

It is recursive descent, with a method for each form. Expressions recurse on the heap, since a chain of ifs
prints as blocks inside one another. Types and attributes use Python's stack, so they nest MAX_NESTING deep.

>>> print(parse_expr("free_var %x: float32; %0 = exp(%x); %0 * %0 - 1f"))
free_var %x: float32;
%0 = exp(%x);
%1 = multiply(%0, %0);
subtract(%1, 1f)
"""

from collections.abc import Mapping, Sequence

from tvmlite.frontend._relay_text._programs import Parser
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ir._module import IRModule


def parse(
    source: str,
    source_name: str = "from_string",
    init_module: IRModule | None = None,
    init_meta_table: Mapping[str, Sequence[Constant]] | None = None,
) -> IRModule:
    """The typed module that `source` spells. A bare expression becomes its main function.

    `source_name` is what errors call the text. The text may call the functions of `init_module`, and take
    its constants from `init_meta_table["relay.Constant"]`.
    """
    parser = Parser(source, source_name, (init_meta_table or {}).get("relay.Constant", ()))
    return parser.read_all(lambda: parser.module(init_module))


def fromtext(source: str, source_name: str = "from_string") -> IRModule:
    """Relay's older name for `parse`."""
    return parse(source, source_name)


def parse_expr(source: str) -> Expr:
    """The expression that `source` spells. Its types are not checked."""
    parser = Parser(source, "from_string", ())
    return parser.read_all(lambda: parser.whole(parser.sequence()))
