"""`call_tir`: a call to a loop function. Every op has become one by the time that code is generated."""

from collections.abc import Sequence
from typing import Any

from tvmlite.errors import TypeCheckError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Call, Expr
from tvmlite.ir._facts import assume
from tvmlite.ir._op import REFERENCE, REQUIRED, TYPE_RULE, Op
from tvmlite.ir._types import TupleType, Type, match_types
from tvmlite.te._evaluate import evaluate
from tvmlite.te._primfunc import PrimFunc

CALL_TIR = Op("call_tir", "Call a loop function, which fills new tensors. Lowering inserts it.")
CALL_TIR.attr_defaults = {"func": REQUIRED, "sizes": ()}


def call_tir(func: PrimFunc, args: Sequence[Expr]) -> Call:
    # The sizes repeat the function's own symbols, so that the interpreter learns their values.
    return Call(CALL_TIR, args, {"func": func, "sizes": func.sizes})


def _type_rule(arg_types: Sequence[Type], attrs: Attrs) -> Type:
    if not isinstance(attrs.func, PrimFunc) or list(attrs.sizes) != attrs.func.sizes:
        raise TypeCheckError("func must be a loop function that was lowered for these symbolic sizes")
    if match_types([tensor.type for tensor in attrs.func.inputs], arg_types):
        raise TypeCheckError(f"@{attrs.func.name} was lowered for other sizes")
    assume(attrs.func.facts)
    types = [tensor.type for tensor in attrs.func.outputs]
    return types[0] if len(types) == 1 else TupleType(types)


def _reference(attrs: Attrs, arrays: Sequence[Any], result: Type) -> Any:
    func = attrs.func
    outputs = evaluate(func.outputs, dict(zip(func.inputs, arrays)), dict(zip(func.sizes, attrs.sizes)))
    return outputs if isinstance(result, TupleType) else outputs[0]


CALL_TIR.set_attr(TYPE_RULE, _type_rule)
CALL_TIR.set_attr(REFERENCE, _reference)
