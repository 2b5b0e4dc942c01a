"""Tensor expressions evaluated on NumPy, a stage at a time. It needs no compiler."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims, _evaluate
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._expr import Expr, Reduce
from tvmlite.te._loops import LoopOp
from tvmlite.te._tensor import ComputeOp, RowOp, Tensor, stages_of
from tvmlite.tir._interpreter import interpret
from tvmlite.tir._nodes import Buffer, PrimFunc

_ELEMENTS_AT_ONCE = 1 << 22


def evaluate(
    outputs: Sequence[Tensor], inputs: Mapping[Tensor, np.ndarray], sizes: Mapping[Any, Any]
) -> list[np.ndarray]:
    arrays = dict(inputs)
    with np.errstate(all="ignore"):
        for tensor in stages_of(outputs):
            if isinstance(tensor.op, RowOp):
                arrays[tensor] = tensor.op.kernel(arrays[tensor.op.input_tensors[0]])
            elif isinstance(tensor.op, ComputeOp):
                arrays[tensor] = _stage(tensor.op, arrays, sizes)
            elif isinstance(tensor.op, LoopOp):
                arrays[tensor] = _by_loops(tensor.op, arrays, sizes)
    return [arrays[tensor] for tensor in outputs]


def _by_loops(op: LoopOp, arrays: Mapping[Tensor, np.ndarray], sizes: Mapping[Any, Any]) -> np.ndarray:
    stage = op.output(0)
    result = np.empty([_dims.substitute(size, sizes) for size in stage.shape], stage.dtype)
    buffers = {x: Buffer(x.name, x.shape, x.dtype) for x in (*op.input_tensors, stage)}
    function = PrimFunc(tuple(buffers.values()), op.statements(buffers))
    interpret(function, [*(arrays[x] for x in op.input_tensors), result], sizes)
    return result


def _stage(op: ComputeOp, arrays: Mapping[Tensor, np.ndarray], sizes: Mapping[Any, Any]) -> np.ndarray:
    axes = [*op.reduce_axis, *op.axis]
    extents = [_dims.substitute(axis.extent, sizes) for axis in axes]

    def over(expr: Expr, ranges: Sequence[range]) -> np.ndarray:
        shape = [len(each) for each in ranges]
        if 0 in shape:
            return np.empty(shape, expr.dtype)
        grids = np.ix_(*(np.arange(each.start, each.stop) for each in ranges))
        indices = {**sizes, **{axis.symbol: grid for axis, grid in zip(axes, grids)}}
        return np.broadcast_to(_evaluate.evaluate(expr, arrays, indices), shape)

    if not isinstance(op.value, Reduce):
        return over(op.value, [range(extent) for extent in extents])
    combine, identity = getattr(np, op.value.combiner), _evaluate.evaluate(op.value.identity, {}, {})
    reduced = tuple(range(len(op.reduce_axis)))
    step = max(_ELEMENTS_AT_ONCE // max(math.prod(extents[1:]), 1), 1)
    pieces = (
        over(op.value.children[0], [range(extents[0])[start : start + step], *map(range, extents[1:])])
        for start in range(0, max(extents[0], 1), step)
    )
    dtype = "float64" if op.value.dtype in FLOATS else op.value.dtype  # So that long sums lose nothing.
    partial = (combine.reduce(piece, reduced, dtype, initial=identity) for piece in pieces)
    return np.asarray(functools.reduce(combine, partial), op.value.dtype)
