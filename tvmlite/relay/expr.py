"""`relay.expr`: the nodes, and the short ways to make the leaves."""

from typing import Any

from tvmlite.errors import InputError
from tvmlite.ir._expr import (
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Let,
    Tuple,
    TupleGetItem,
    TupleWrapper,
    Var,
    const,
)
from tvmlite.ir._traversal import bind
from tvmlite.ir._types import TensorType, Type

__all__ = [
    "Call", "Constant", "Expr", "Function", "GlobalVar", "If", "Let", "Tuple", "TupleGetItem", "TupleWrapper",
    "Var", "bind", "const", "var",
]  # fmt: skip


def var(
    name_hint: str,
    type_annotation: Type | str | None = None,
    shape: Any = None,
    dtype: str = "float32",
    span: Any = None,
) -> Var:
    """A variable: an input of a program, whose shape and dtype are known but whose values come later.

    A size in `shape` may be a name, such as "batch": one build serves every value of it.

    >>> var("x", shape=("batch", 4)).checked_type
    Tensor[(batch, 4), float32]
    """
    if type_annotation is not None and shape is not None:
        raise InputError("give a variable a type_annotation or a shape, not both")
    if isinstance(type_annotation, str):
        return Var(name_hint, TensorType((), type_annotation))
    return Var(name_hint, type_annotation if shape is None else TensorType(shape, dtype))
