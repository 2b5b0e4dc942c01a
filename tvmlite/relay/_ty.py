"""Helpers of `relay.ty`."""

from tvmlite.ir._types import FuncType, TensorType, Type, tensor_types


def scalar_type(dtype: str) -> TensorType:
    """The type of a tensor that has no axes, and so one element."""
    return TensorType((), dtype)


def is_dynamic(tensor_type: Type) -> bool:
    """Whether a type holds a symbolic size."""
    if isinstance(tensor_type, FuncType):
        return any(map(is_dynamic, (*tensor_type.arg_types, tensor_type.ret_type)))
    return any(not isinstance(size, int) for each in tensor_types(tensor_type) for size in each.shape)
