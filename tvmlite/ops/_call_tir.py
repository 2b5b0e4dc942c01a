"""`call_tir`: a call to a loop function. Every op has become one by the time that code is generated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dims import Size
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Call, Expr
from tvmlite.ir._op import REFERENCE, REQUIRED, TYPE_RULE, Op
from tvmlite.ir._types import TupleType, Type, match_types, nest_like, tensor_types, with_sizes
from tvmlite.tir._interpreter import interpret
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._rewrite import resized

CALL_TIR = Op("call_tir", "Call a loop function, which fills new tensors. Lowering inserts it.")
CALL_TIR._mark_built_in(gives_way=False)
CALL_TIR.attr_defaults = {"func": REQUIRED, "sizes": ()}


def call_tir(func: PrimFunc, args: Sequence[Expr]) -> Call:
    # `sizes` gives each of the function's symbols its value. Inlining and running substitute into it.
    return Call(CALL_TIR, args, {"func": func, "sizes": func._sizes})


def _sizes(attrs: Attrs) -> dict[Size, Size]:
    return dict(zip(attrs.func._sizes, attrs.sizes))


def loops_of(attrs: Attrs) -> PrimFunc:
    """The loop function of a call, in the caller's own sizes."""
    return resized(attrs.func, _sizes(attrs))


def _type_rule(arg_types: Sequence[Type], attrs: Attrs) -> Type:
    func = attrs.func
    if not isinstance(func, PrimFunc) or len(attrs.sizes) != len(func._sizes):
        raise TypeCheckError("func must be a loop function, and sizes must hold one for each of its symbols")
    sizes, declared = _sizes(attrs), func._types()
    if match_types([with_sizes(declared[param], sizes) for param in func._operands], arg_types):
        raise TypeCheckError(f"@{func.name} was lowered for other sizes; legalise the program again")
    for fact in (fact.with_sizes(sizes) for fact in func.facts):
        require(fact.left, fact.relation, fact.right, fact.reason)
    types = [with_sizes(declared[param], sizes) for param in func._results]
    return types[0] if len(types) == 1 else TupleType(types)


def _reference(attrs: Attrs, arrays: Sequence[Any], result: Type) -> Any:
    func = attrs.func
    outputs = [np.zeros(each.concrete_shape, each.dtype) for each in tensor_types(result)]
    by_param = dict(zip([*func._operands, *func._results], [*arrays, *outputs]))
    interpret(func, [by_param[param] for param in func.params], _sizes(attrs))
    return nest_like(result, iter(outputs))


CALL_TIR.set_attr(TYPE_RULE, _type_rule, 0)
CALL_TIR.set_attr(REFERENCE, _reference, 0)
