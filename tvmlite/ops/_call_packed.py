"""`call_dps_packed`: a call, by name, to a function that fills the tensors which it is given last.

If the module has a PrimFunc of that name, InferType makes the call a `call_tir`. Otherwise it is a Python
function from `register_func`, which is looked up each time that it is called.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Call, Expr
from tvmlite.ir._op import COMPUTE, IS_STATEFUL, REFERENCE, REQUIRED, TYPE_RULE, Op
from tvmlite.ir._types import TensorType, TupleType, Type, nest_like, tensor_types
from tvmlite.runtime._inputs import dense
from tvmlite.runtime._registry import get_global_func
from tvmlite.runtime.ndarray import NDArray

CALL_PACKED = Op("call_dps_packed", "Call a registered Python function, which fills new tensors.")
CALL_PACKED._mark_built_in(gives_way=False)
CALL_PACKED.attr_defaults = {"func": REQUIRED, "shapes": REQUIRED, "dtypes": REQUIRED}


def call_packed(name: str, args: Sequence[Expr], results: Sequence[TensorType]) -> Call:
    shapes, dtypes = [each.shape for each in results], [each.dtype for each in results]
    return Call(CALL_PACKED, args, {"func": name, "shapes": shapes, "dtypes": dtypes})


def _type_rule(arg_types: Sequence[Type], attrs: Attrs) -> Type:
    if not all(isinstance(each, TensorType) for each in arg_types):
        raise TypeCheckError("each argument must be a tensor; pass a tuple's fields one by one")
    if not isinstance(attrs.func, str) or not 0 < len(attrs.shapes) == len(attrs.dtypes):
        raise TypeCheckError("func must be a name, and each result needs a shape and a dtype")
    types = list(map(TensorType, attrs.shapes, attrs.dtypes))
    return types[0] if len(types) == 1 else TupleType(types)


def _reference(attrs: Attrs, arrays: Sequence[np.ndarray], result: Type) -> Any:
    outputs = [np.zeros(each.concrete_shape, each.dtype) for each in tensor_types(result)]
    tensors = [NDArray(dense(np.asarray(array))) for array in (*arrays, *outputs)]
    returned = get_global_func(attrs.func)(*tensors)
    is_untouched = not any(output.any() for output in outputs)
    if is_untouched and hasattr(returned, "shape") and np.asarray(returned).any():
        raise InputError(f"{attrs.func!r} returned its result; it must write it into its last argument")
    return nest_like(result, iter(outputs))


def _refuse_to_compile(attrs: Attrs, *_: Any) -> NoReturn:
    raise UnsupportedError(
        f"the call to the Python function {attrs.func!r} cannot become a kernel. Use relax.build and a "
        "VirtualMachine, which compile what lies around it."
    )


CALL_PACKED.set_attr(TYPE_RULE, _type_rule, 0)
CALL_PACKED.set_attr(REFERENCE, _reference, 0)
CALL_PACKED.set_attr(COMPUTE, _refuse_to_compile, 0)
CALL_PACKED.set_attr(IS_STATEFUL, True, 0)
