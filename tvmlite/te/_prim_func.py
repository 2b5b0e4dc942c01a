"""Formulas to a loop function: a buffer, a block and a nest of loops for each stage.

>>> from tvmlite import te
>>> A = te.placeholder((4,), name="A")
>>> [param.name for param in create_prim_func([A, te.compute((4,), lambda i: A[i] + 1.0, "B")]).params]
['A', 'B']
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._expr import (
    Axis,
    Expr,
    Index,
    Load,
    Reduce,
    apply,
    identity_of,
    if_then_else,
    ravel,
    unravel,
)
from tvmlite.errors import InputError
from tvmlite.ir._printer import UniqueNames
from tvmlite.te._loops import LoopOp
from tvmlite.te._tensor import VIEW, ComputeOp, Operation, RowOp, Tensor, compute, new_axis, stages_of
from tvmlite.tir._blocks import in_own_loops, update_in
from tvmlite.tir._nodes import Block, Buffer, IterVar, PrimFunc, RowCall, Stmt, store, walk
from tvmlite.tir._rewrite import map_expression


def create_prim_func(ops: Sequence[Tensor], index_dtype_override: str | None = None) -> PrimFunc:
    """The function whose parameters are these tensors: it reads the placeholders, and fills the others."""
    if not isinstance(ops, list | tuple) or not all(isinstance(each, Tensor) for each in ops):
        raise InputError("create_prim_func takes a list of tensors: te.create_prim_func([A, B])")
    if len(set(ops)) < len(ops):
        raise InputError("list each input and each result once among the arguments")
    if index_dtype_override not in (None, "int64"):
        raise InputError("indices are always int64; leave index_dtype_override out")
    return Translation(ops, [each for each in ops if type(each.op) is Operation]).function("main")


def kernel_of(
    name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], keep_names: bool = False
) -> PrimFunc:
    """The function for a call in a graph. A result that is a view of a stage is that stage's own buffer."""
    results = with_own_buffers(inputs, map(_underlying, outputs))
    names = {x: "out" if len(outputs) == 1 else f"out{number}" for number, x in enumerate(results)}
    function = Translation([*inputs, *results], inputs, None if keep_names else names).function(name)
    if (shapes := tuple(x.shape for x in outputs)) != tuple(x.shape for x in results):
        return function.with_attr("result_shapes", shapes)
    return function


def with_own_buffers(inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> list[Tensor]:
    """`outputs`, with a copy for each that is an input or an earlier output."""
    results, taken = [], set(inputs)
    for result in outputs:
        results.append(compute(result.shape, result.__call__, "copy") if result in taken else result)
        taken.add(result)
    return results


def _underlying(tensor: Tensor) -> Tensor:
    """The tensor that `tensor` is a reshaped view of."""
    while tensor.op.tag == VIEW:
        (tensor,) = tensor.op.input_tensors
    return tensor


class Translation:
    """Each tensor's buffer, and the block that computes it."""

    def __init__(
        self, params: Sequence[Tensor], inputs: Sequence[Tensor], names: dict[Tensor, str] | None = None
    ) -> None:
        self.params, given = params, set(inputs)
        self.stages = [stage for stage in stages_of(params) if stage not in given]
        for stage in self.stages:
            if type(stage.op) is Operation:
                raise InputError(f"the result depends on {stage.name!r}; add it to the list of arguments")
        self.unique = UniqueNames()
        self.unique.fresh("root")  # To a schedule, that name stands for the whole function.
        self.buffers = {
            x: Buffer(self.unique.fresh((names or {}).get(x, x.name), separator="_"), x.shape, x.dtype)
            for x in dict.fromkeys([*params, *self.stages])
        }
        self.blocks = {stage: list(self._blocks(stage)) for stage in self.stages}

    def function(self, name: str) -> PrimFunc:
        blocks = [block for stage in self.stages for block in self.blocks[stage]]
        params = dict.fromkeys(self.buffers[param] for param in self.params)
        spelled = [self.buffers[stage] for stage in self.stages if isinstance(stage.op, LoopOp)]
        written = [*(buffer for block in blocks for buffer in block._written), *spelled]
        return PrimFunc(
            tuple(params),
            tuple(loop for stage in self.stages for loop in self._loops(stage)),
            tuple(buffer for buffer in written if buffer not in params),
            name=name,
            facts=tuple(fact for stage in self.stages for fact in stage.op.facts),
            _trusted=frozenset({"loops"} if spelled else {"loops", "plain"}),
        )

    def _loops(self, stage: Tensor) -> Iterable[Stmt]:
        if isinstance(stage.op, LoopOp):
            return stage.op.statements(self.buffers)
        return (loop for block in self.blocks[stage] for loop in in_own_loops(block))

    def _blocks(self, stage: Tensor) -> Iterator[Block]:
        buffer, op = self.buffers[stage], stage.op
        if isinstance(op, RowOp):
            yield self._rows(op, buffer)
            return
        if not isinstance(op, ComputeOp):
            return
        axes = {x.symbol: _dims.loop_index(f"v_{x.name}", x.extent) for x in (*op.axis, *op.reduce_axis)}
        iter_vars = tuple(IterVar(axes[x.symbol], 0, x.reduces) for x in (*op.axis, *op.reduce_axis))
        at = [axes[axis.symbol] for axis in op.axis]

        def in_buffers(node: Any) -> Expr:
            if isinstance(node, Index):
                return Index(_dims.substitute(node.size, axes))
            return (
                Load(node.children, node.dtype, self.buffers[node.source]) if isinstance(node, Load) else node
            )

        if not isinstance(op.value, Reduce):
            yield Block(buffer.name, iter_vars, (store(buffer[at], map_expression(op.value, in_buffers)),))
            return
        totals, combiner = buffer, op.value.combiner
        if (dtype := computed_in(buffer.dtype)) != buffer.dtype:  # float16 is rounded once, at the end.
            totals = replace(buffer, name=self.unique.fresh(f"{buffer.name}_totals", "_"), dtype=dtype)
        term, total = map_expression(op.value.children[0], in_buffers).astype(dtype), totals[at]
        step, start = store(total, apply(combiner, total, term)), store(total, identity_of(combiner, dtype))
        yield Block(buffer.name, iter_vars, (step,), (start,))
        if totals is not buffer:
            at = [_dims.loop_index(f"v_{axis.name}", axis.extent) for axis in op.axis]
            name = self.unique.fresh(f"{buffer.name}_rounded", "_")
            rounded = store(buffer[at], totals[at].astype(buffer.dtype))
            yield Block(name, tuple(IterVar(each, 0) for each in at), (rounded,))

    def _rows(self, op: RowOp, buffer: Buffer) -> Block:
        (source,), (*leading, length) = op.input_tensors, buffer.shape
        at = [_dims.loop_index(f"v_i{n}", size) for n, size in enumerate(leading)]
        row: Sequence[Size] = at
        if (whole := _underlying(source)) is not source and whole.shape[-1:] == (length,):
            source, row = whole, unravel(ravel(at, leading), whole.shape[:-1])
        call = RowCall(op.kernel, self.buffers[source][(*row, 0)], buffer[(*at, 0)], length)
        return Block(buffer.name, tuple(IterVar(each, 0) for each in at), (call,))


def formula_of(
    block: Block, name: str, dtype: str, axes: Iterable[Axis | str], tensors: Mapping[str, Tensor]
) -> ComputeOp:
    """The way back, for a block that a schedule has made. `tensors` are by the names of their buffers.

    Each of `axes` is an axis to use, or the name of a new one.
    """
    own = [
        new_axis(axis, each.extent, reduces=each.reduces) if isinstance(axis, str) else axis
        for axis, each in zip(axes, block.iter_vars)
    ]
    symbols = {each.var: axis.symbol for axis, each in zip(own, block.iter_vars)}

    def in_tensors(node: Any) -> Expr:
        if isinstance(node, Index):
            return Index(_dims.substitute(node.size, symbols))
        return tensors[node.source.name][node.children] if isinstance(node, Load) else node

    *guards, statement = walk(block.body)
    if (update := update_in(statement)) is None:
        return ComputeOp(name, own, map_expression(statement.value, in_tensors), "")
    term = update.term
    for guard in reversed(guards):
        term = if_then_else(guard.condition, term, identity_of(update.combiner, term.dtype))
    terms = tuple(axis for axis in own if axis.reduces)
    value = Reduce((map_expression(term, in_tensors).astype(dtype),), dtype, update.combiner, terms)
    return ComputeOp(name, [axis for axis in own if not axis.reduces], value, "")
