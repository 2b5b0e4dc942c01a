"""FoldConstant: compute now what does not depend on the inputs.

It asks the interpreter, so a folded value is the one that running would give. Weights of 8-bit integers stay
so: their qnn.dequantize is left for the product that reads them, and a cast and a scale become one.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=(4,))
>>> show(FoldConstant()(IRModule.from_expr(x * relay.sqrt(relay.const(4.0)))))
def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
  multiply(%x, 2f)
}
"""

import functools
from typing import Any

import numpy as np

from tvmlite.arith._dims import Dim, product
from tvmlite.arith._walk import post_order
from tvmlite.driver._interpreter import evaluate_op
from tvmlite.errors import IndexOutOfRange
from tvmlite.ir._expr import Call, Constant, Expr, Function, If, Let, Tuple, TupleGetItem
from tvmlite.ir._op import COMPUTE, IS_STATEFUL, REFERENCE, Op
from tvmlite.ir._traversal import let_values
from tvmlite.ir._types import flatten, tensor_types
from tvmlite.ir.transform import Pass, register_pass
from tvmlite.passes._base import typed_pass
from tvmlite.passes._weights import LEAST_NARROWED, Quantised, broadcast
from tvmlite.topi._axes import checked_axes

# A result larger than this and than its arguments (zeros, a broadcast) is cheaper to compute than to store.
_LARGEST_GROWTH = 1 << 16


def _value(node: Expr) -> Any:
    """The array, or tuple of arrays, that `node` spells out."""
    if isinstance(node, Tuple):
        return tuple(map(_value, node.fields))
    return (node if isinstance(node, Constant) else expanded(node)).value


def _literal(value: Any) -> Expr:
    return Tuple(map(_literal, value)) if isinstance(value, tuple) else Constant(value)


def _is_constant(node: Expr) -> bool:
    if isinstance(node, Tuple):
        return all(map(_is_constant, node.fields))
    return isinstance(node, Constant) or Quantised.of(node) is not None


def expanded(quantised: Any) -> Constant:
    """The floats that a constant qnn.dequantize stands for."""
    return Constant(evaluate_op(quantised, [arg.value for arg in quantised.args], {}))


def _still_narrow(call: Call) -> Quantised | None:
    """A call on constants as a quantised weight with the same values, if there is one."""
    match call.op_name, call.args:
        case "cast", (Constant(value=x),) if x.dtype in (np.int8, np.uint8) and x.size >= LEAST_NARROWED:
            one = np.ones([1] * x.ndim, "float32")
            is_weight = x.ndim > 1 and call.checked_type.dtype == "float32"
            return Quantised(x, one, np.zeros_like(one, "int32"), 0) if is_weight else None
        case "transpose", (x,) if weight := Quantised.of(x):
            order = checked_axes(call.attrs.axes, weight.integers.ndim)
            return weight.transposed(order[::-1] if call.attrs.axes is None else order)
        case ("subtract" | "multiply", (x, Constant(value=y))) | ("multiply", (Constant(value=y), x)):
            weight = Quantised.of(x)
            if weight and weight.dtype == "float32" and x.checked_type == call.checked_type:
                return _with_step(weight, call.op_name == "multiply", y)
    return None


def _with_step(weight: Quantised, is_scale: bool, values: np.ndarray) -> Quantised | None:
    """Unscaled integers times `values`, or less those."""
    if weight.block_size or (weight.scale != 1).any():
        return None
    if not is_scale and (weight.zero.any() or not np.isin(values, range(-255, 256)).all()):
        return None
    parts = (values, weight.zero) if is_scale else (weight.scale, values.astype("int32"))
    scale, zero = broadcast(*parts)
    axis = int(np.argmax(scale.shape))
    return Quantised(weight.integers, scale, zero, axis) if scale.size == scale.shape[axis] else None


def _fold_call(call: Call, fold_qnn: bool) -> Expr:
    if not all(map(_is_constant, call.args)) or (not fold_qnn and Quantised.of(call)):
        return call
    if not fold_qnn and (weight := _still_narrow(call)):
        return weight.call()
    if not any(map(call.op.has_attr, (REFERENCE, COMPUTE))):
        return call
    if call.op.get_attr(IS_STATEFUL):
        return call
    size = sum(product(type_.shape) for type_ in tensor_types(call.checked_type))
    if any(isinstance(value, Dim) for value in flatten([size, *call.attrs.values()])):
        return call
    arguments = [_value(arg) for arg in call.args]
    stored = {id(array): array.size for array in flatten(arguments)}
    if size > max(_LARGEST_GROWTH, sum(stored.values())):  # type: ignore[operator]
        return call
    try:
        return _literal(evaluate_op(call, arguments, {}))
    except IndexOutOfRange:
        return call  # It is an error only if it is ever run.


def _fold(function: Function, fold_qnn: bool) -> Expr:
    nodes: list[Expr] = post_order(function)
    values = let_values(nodes)
    done: dict[Expr, Expr] = {}
    for node in nodes:
        if isinstance(node, Let) and isinstance(done[node.value], Constant):
            done[node] = done[node.body]
            continue
        new = node.with_children([done[child] for child in node.children])
        if node in values and isinstance(done.get(values[node]), Constant):
            new = done[values[node]]
        match new:
            case Call(op=Op()):
                new = _fold_call(new, fold_qnn)
            case TupleGetItem(tuple_value=Tuple(fields=fields)):
                new = fields[new.index]
            case If(cond=Constant(value=value)):
                new = new.true_branch if value else new.false_branch
        done[node] = new
    return done[function]


@register_pass
def FoldConstant(fold_qnn: bool = False) -> Pass:
    """Evaluate the parts of a program that are constant. Quantised weights stay so, unless `fold_qnn`."""
    return typed_pass(functools.partial(_fold, fold_qnn=fold_qnn), 2, "FoldConstant", required=())
