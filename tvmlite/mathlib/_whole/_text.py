"""A float32 expression of one input as a formula in x, and back. Both compute the same bits.

>>> text_of(expression_of("x*tanh(softplus(x / 3))", X))
'x * tanh(softplus(x / 3))'
"""

import ast
import contextlib
import functools

import numpy as np

from tvmlite._messages import without_middle
from tvmlite.arith._expr import Apply, Branch, Const, Expr, Load, apply, const, select
from tvmlite.arith._walk import post_order
from tvmlite.errors import ParseError, TypeCheckError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._ranges import name_of

X = Load((), "float32", "x")

_BINARY = {"add": ast.Add, "subtract": ast.Sub, "multiply": ast.Mult, "divide": ast.Div, "power": ast.Pow}
_BINARY |= {"logical_and": ast.BitAnd, "logical_or": ast.BitOr}
_COMPARISONS = {"less": ast.Lt, "less_equal": ast.LtE, "greater": ast.Gt, "greater_equal": ast.GtE}
_OPERATORS = {operator: name for name, operator in (_BINARY | _COMPARISONS).items()}
_CALLED = {"maximum": "max", "minimum": "min", "select": "where", "abs": "abs", "sqrt": "sqrt"}
_MOST_TERMS, _LONGEST = 120, 500


def can_be_written(node: Expr) -> bool:
    if isinstance(node, Const):
        return node.dtype.startswith("float") and not np.isnan(node.value)
    name = name_of(node)
    is_known = name == "negative" or any(name in x for x in (_BINARY, _COMPARISONS, _CALLED, DEFINITIONS))
    return isinstance(node, Apply | Branch) and is_known


def text_of(root: Expr) -> str | None:
    """None if it is too long. Shared parts are written out each time."""
    trees: dict[Expr, ast.expr] = {}
    terms: dict[Expr, int] = {}
    for node in post_order(root):
        terms[node] = 1 + sum(terms[child] for child in node.children)
        if terms[node] > _MOST_TERMS:
            return None
        trees[node] = _tree(node, [trees[child] for child in node.children])
    return text if len(text := ast.unparse(trees[root])) <= _LONGEST else None


def _tree(node: Expr, operands: list[ast.expr]) -> ast.expr:
    name = name_of(node)
    if isinstance(node, Load):
        return ast.Name("x")
    if isinstance(node, Const):
        size = ast.Name(str(abs(node.value)).removesuffix(".0"))
        return ast.UnaryOp(ast.USub(), size) if np.signbit(node.value) else size
    if name == "negative":
        return ast.UnaryOp(ast.USub(), *operands)
    if name in _BINARY:
        return ast.BinOp(operands[0], _BINARY[name](), operands[1])
    if name in _COMPARISONS:
        return ast.Compare(operands[0], [_COMPARISONS[name]()], operands[1:])
    return ast.Call(ast.Name(_CALLED.get(name, name)), operands, [])


def expression_of(text: str, x: Expr) -> Expr:
    """The formula, in the dtype of `x`. Its numbers are float32's. Equal parts are shared."""
    functions = {called: name for name, called in _CALLED.items()} | {name: name for name in DEFINITIONS}

    @functools.cache
    def step(name: str, *operands: Expr) -> Expr:
        if name == "negative" and isinstance(operands[0], Const):
            return const(-operands[0].value, x.dtype)
        result = select(*operands) if name == "select" else apply(name, *operands)
        if isinstance(result, Apply) and result.intrinsic.arity != len(operands):
            raise TypeError
        return result

    @functools.cache
    def number(value: float) -> Expr:
        return const(const(value, "float32").value, x.dtype)  # type: ignore[attr-defined]

    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Name(id="x"):
                return x
            case ast.Name(id="inf"):
                return number(np.inf)
            case ast.Constant(value=int() | float() as value):
                return number(float(value))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return step("negative", convert(operand))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                return step(_OPERATORS[type(op)], convert(a), convert(b))
            case ast.Call(ast.Name(id=name), arguments, []) if name in functions and arguments:
                return step(functions[name], *map(convert, arguments))
        raise TypeError

    if isinstance(text, str) and len(text) <= _LONGEST:
        with contextlib.suppress(
            SyntaxError, ValueError, TypeError, TypeCheckError, OverflowError, RecursionError
        ):
            return convert(ast.parse(text, mode="eval").body)
    shown = without_middle(repr(text), 200)
    raise ParseError(f"{shown} is not a formula as FastMath writes one, such as 'x * tanh(x)'")
