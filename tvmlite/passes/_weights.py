"""What the passes over weights share: finding a constant weight, and a quantised one's parts."""

from typing import Any, NamedTuple

import numpy as np

from tvmlite.ir._expr import Call, Constant, Expr
from tvmlite.ir._op import COLUMN_AXIS, Op
from tvmlite.ops._qnn import dequantize

LEAST_NARROWED = 4096  # Elements. A smaller weight costs next to nothing as it is.


def frozen(array: np.ndarray) -> Constant:
    """A constant of a new array. Read-only all the way down, so that Constant keeps it rather than a copy."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner.flags.writeable, owner = False, owner.base
    return Constant(array)


def broadcast(*arrays: np.ndarray) -> list[np.ndarray]:
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    return [np.broadcast_to(each, shape) for each in arrays]


class Quantised(NamedTuple):
    """The operands of a qnn.dequantize of constant 8-bit integers, of two or more axes."""

    integers: np.ndarray
    scale: np.ndarray  # These two have as many axes, and broadcast; but for blocks along `axis`.
    zero: np.ndarray
    axis: int
    block_size: int = 0
    dtype: str = "float32"

    @staticmethod
    def of(node: Expr) -> "Quantised | None":
        match node:
            case Call(op_name="qnn.dequantize", args=(Constant(value=x), Constant() as s, Constant() as z)):
                if x.ndim < 2 or x.itemsize > 1 or not x.size:
                    return None
                axis, block_size = node.attrs.axis % x.ndim, node.attrs.block_size
                along = [-1 if number == axis else 1 for number in range(x.ndim)]
                parts = (each if each.ndim > 1 else each.reshape(along) for each in (s.value, z.value))
                scale, zero = broadcast(*parts)
                return Quantised(x, scale, zero, axis, block_size * (scale.size > 1), node.checked_type.dtype)
        return None

    def transposed(self, order: list[int]) -> "Quantised":
        integers, scale, zero = (each.transpose(order) for each in self[:3])  # type: ignore[union-attr]
        return self._replace(integers=integers, scale=scale, zero=zero, axis=order.index(self.axis))

    def call(self) -> Expr:
        parts = (Constant(x if self.block_size else x.reshape(-1)) for x in (self.scale, self.zero))
        return dequantize(Constant(self.integers), *parts, self.axis, self.dtype, self.block_size)


def weight_of(node: Expr) -> tuple[Expr, int] | None:
    """For a product or a convolution: its weight, and the axis of that which runs along the results."""
    if isinstance(node, Call) and isinstance(node.op, Op) and node.op.has_attr(COLUMN_AXIS):
        axis = node.op.get_attr(COLUMN_AXIS)(node.attrs, node.args[1].checked_type)
        return None if axis is None else (node.args[1], axis)
    return None


def table_of(node: Expr) -> Expr | None:
    """For a `take` of whole rows of a matrix, as of embeddings: that matrix."""
    if isinstance(node, Call) and node.op_name == "take" and node.attrs.axis in (0, -2):
        return node.args[0] if len(node.args[0].checked_type.shape) == 2 else None
    return None
