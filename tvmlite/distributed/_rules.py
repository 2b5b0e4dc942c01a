"""Whether an op can work on a shard alone. The rule is read off the blocks of its loop function.

In a shard's program one symbol, `size`, is the length of the shard. A tensor with no such size is whole:
every shard holds the same values. A tensor with an axis of `size` (or a multiple) is split: the shards'
pieces, joined along that axis, are the unsharded tensor. A block keeps that true if its index along the split
axis does nothing but select the same position of split tensors, since then it cannot tell where its shard
starts or ends.
"""

from collections.abc import Sequence
from typing import Any

from tvmlite.arith._dims import Dim, Shape, Size, partition, product, stride_of
from tvmlite.arith._expr import Expr, Index, Load
from tvmlite.arith._walk import post_order
from tvmlite.errors import UnsupportedError
from tvmlite.ir._expr import Call
from tvmlite.ir._op import COMPUTE, Op
from tvmlite.ir._types import Type, flatten, nest_like, tensor_types
from tvmlite.ops._call_tir import CALL_TIR, loops_of
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.schedules._default import is_plain
from tvmlite.te._prim_func import kernel_of
from tvmlite.tir._nodes import Block, BufferStore, IterVar, RowCall, walk
from tvmlite.tir._offsets import offset_of

SHARDING = "FSharding"  # (attrs, placement of each argument) -> placement of the result


class ShardingError(UnsupportedError):
    """A program cannot run on shards that exchange no data."""


def mentions(value: Size, *symbols: Size) -> bool:
    return partition(value, symbols)[0] != 0


def split_axis(shape: Shape, size: Dim) -> int | None:
    """The axis along which a tensor of this shape is split; None if it is whole."""
    axes = [axis for axis, extent in enumerate(shape) if mentions(extent, size)]
    if len(axes) > 1:
        raise ShardingError(f"it pairs every position of the split axis with every other, in shape {shape}")
    if axes and shape[axes[0]] != (stride_of(shape[axes[0]], size) or 0) * size:
        raise ShardingError(f"it cuts, pads or regroups the split axis, to size {shape[axes[0]]}")
    return axes[0] if axes else None


def placement_of(type_: Type, size: Dim) -> Any:
    """The split axis of each tensor in a value of this type, in the same tuples."""
    return nest_like(type_, (split_axis(tensor.shape, size) for tensor in tensor_types(type_)))


def check_call(call: Call, size: Dim) -> None:
    """Raise ShardingError, with the reason, unless each shard can compute its part of `call` alone."""
    if not isinstance(call.op, Op):
        raise ShardingError("a recursive function has no sharding rule")
    arg_types = [arg.checked_type for arg in call.args]
    if rule := call.op.get_attr(SHARDING):
        claimed = rule(call.attrs, [placement_of(type_, size) for type_ in arg_types])
        if flatten(claimed) != flatten(placement_of(call.checked_type, size)):
            raise ShardingError(f"its {SHARDING} rule gives {claimed}, but its type is {call.checked_type}")
        return
    if call.op is CALL_TIR:
        loops = loops_of(call.attrs)
        if not is_plain(loops):
            raise ShardingError(
                "its loops are not a plain nest for each block; shard it before scheduling it"
            )
        if [split_axis(x.shape, size) for x in loops._operands] != [placement_of(x, size) for x in arg_types]:
            raise ShardingError(
                "its loops were lowered for a fixed size; give the split axis a name, such as 'n'"
            )
    elif call.op.has_attr(COMPUTE):
        inputs = list(map(placeholders, arg_types))
        results = apply_compute(call.op, call.attrs, inputs, call.checked_type)
        loops = kernel_of(call.op.name, flatten(inputs), flatten(results))
        if not is_plain(loops) and size in loops._sizes:
            raise ShardingError(f"it spells out its own loops; give it an {SHARDING} rule")
    else:
        raise ShardingError(f"it has neither a compute nor an {SHARDING} rule; give it one, or run Legalize")
    computing = []
    for block in (node for node in walk(loops.body) if isinstance(node, Block)):
        match block.body[0]:
            case RowCall(length=length):
                if mentions(length, size):
                    raise ShardingError("it reduces along the split axis")
            case BufferStore(value=Load() as source) as copy if _is_view(copy._targets[0], source):
                _check_view(source.source.shape, copy.buffer.shape, size)
            case _:
                _check_reads(block, size)
                computing.append(block)
    for result in loops._results:
        _check_view(result.shape, loops._types()[result].shape, size)
    for block in computing:  # Last, since the reasons above say more.
        _check_values(block, size)


def _is_view(target: Load, source: Load) -> bool:
    return target.source.size == source.source.size and offset_of(target) == offset_of(source)


def _check_view(source: Shape, result: Shape, size: Dim) -> None:
    """A reshape may regroup the axes before the split one, and those from it on, but not across that line."""
    before, after = split_axis(source, size), split_axis(result, size)
    if (before is None) != (after is None):
        raise ShardingError(f"it fixes the split size, in shape {result}; write that size as -1, 0 or a name")
    if before is not None and product(source[:before]) != product(result[:after]):
        raise ShardingError(f"reshaping {source} to {result} interleaves the shards")


def _own_axis(block: Block, size: Dim) -> IterVar | None:
    axis = split_axis(tuple(each.extent for each in block._spatial), size)
    return None if axis is None else block._spatial[axis]


def _stores(block: Block) -> list[Any]:
    return [each for each in walk(block._children) if each._inputs]


def _check_reads(block: Block, size: Dim) -> None:
    """Each split tensor is used at the block's own position along the split axis."""
    own = _own_axis(block, size)
    if any(mentions(step.extent, size) for step in block._reducing):
        raise ShardingError("it reduces along the split axis")
    for load in (x for store in _stores(block) for x in (*store._loads, *store._targets)):
        if (along := split_axis(load.source.shape, size)) is not None:
            index = load.children[along]
            if own is None or load.source.shape[along] != own.extent:
                raise ShardingError("it selects along the split axis, or ties its size to another")
            if not (isinstance(index, Index) and index.size == own.var):
                raise ShardingError("it moves elements along the split axis")


def _check_values(block: Block, size: Dim) -> None:
    """That position and the split size, which differ between a shard and the whole, have no other use."""
    own = _own_axis(block, size)
    local = [size] if own is None else [size, own.var]

    def operands(node: Expr) -> Sequence[Expr]:
        along = split_axis(node.source.shape, size) if isinstance(node, Load) else None
        return [child for position, child in enumerate(node.children) if position != along]

    def is_local(node: Expr) -> bool:
        return isinstance(node, Index) and mentions(node.size, *local)

    for load in (x for store in _stores(block) for x in (*store._loads, *store._targets)):
        if any(map(is_local, operands(load))):
            raise ShardingError(
                f"it reads a tensor of shape {load.source.shape} by position along the split axis; "
                "if that tensor is an input, split it too"
            )
    if any(is_local(x) for store in _stores(block) for x in post_order(store._inputs[0], operands)):
        raise ShardingError("its values depend on the size of the split axis, or on positions along it")
