"""State: an input that the program extends along one axis and returns, as a decoder does its cache.

The input and the result share one buffer, which has `spare` positions beyond the result's end on that axis.
The kernel that concatenated writes only the new part, and those that read either tensor keep their loops and
indices but take the buffer's strides. `runtime/_state.py` supplies the buffer.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Index, Load
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Expr, Function, Tuple, Var
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._op import IS_VIEW
from tvmlite.ir._printer import UniqueNames
from tvmlite.ir._traversal import operands
from tvmlite.ir._types import TensorType, flatten, tensor_types
from tvmlite.tir._nodes import Buffer, PrimFunc
from tvmlite.tir._rewrite import map_accesses, redeclared, with_buffers


@dataclass(frozen=True)
class Growth:
    """`present` is a call to a group that concatenates `past` and something new."""

    past: Var
    present: Call
    output: int  # Its first position among the results.
    axis: int
    spare: Dim

    @property
    def storage(self) -> TensorType:
        type_ = self.present.checked_type
        shape = [size + self.spare if axis == self.axis else size for axis, size in enumerate(type_.shape)]
        return TensorType(shape, type_.dtype)

    def room_around(self, tensor: Expr) -> tuple[Size, ...]:
        """How much longer each axis of the storage is than that of `past` or `present`."""
        return tuple(whole - part for whole, part in zip(self.storage.shape, tensor.checked_type.shape))

    def new_part(self) -> Function:
        """The group, less the past."""
        group: Function = self.present.op  # type: ignore[assignment]
        join: Call = group.body  # type: ignore[assignment]
        return infer_expr(Function(group.params, join.with_children([Tuple(join.args[0].children[1:])])))

    def appending(self, new_part: PrimFunc) -> PrimFunc:
        """The loops of `new_part`, made to write after the past in the storage."""
        (dense,) = new_part._results
        storage = replace(dense, shape=self.storage.shape)
        start = self.past.checked_type.shape[self.axis]

        def shifted(element: Load) -> Load:
            at = list(element.children)
            at[self.axis] = Index(at[self.axis].size + start)  # type: ignore[attr-defined]
            return storage[at]

        moved = new_part._but(body=map_accesses(new_part.body, {dense}, shifted))
        return redeclared(moved, {dense: storage})


def is_view_of_first_parameter(group: Function) -> bool:
    node = group.body
    while isinstance(node, Call) and node.op.get_attr(IS_VIEW):
        node = node.args[0]
    return node in group.params[:1]


def find_growths(main: Function) -> list[Growth]:
    """The state of a fused function."""
    users: dict[Expr, list[Expr]] = defaultdict(list)
    for node in post_order(main.body, operands):
        for operand in operands(node):
            users[operand].append(node)
    results = post_order(main.body, lambda node: node.fields if isinstance(node, Tuple) else ())
    returned = _positions(main.body)
    # The tuples that only gather the results.
    gatherers = {node for node in results if isinstance(node, Tuple)}
    for node in reversed(results):
        if not gatherers.issuperset(users[node]):
            gatherers.discard(node)

    shapes = [type_.shape for param in main.params for type_ in tensor_types(param.checked_type)]
    names = _unused_sizes(flatten(shapes))
    spares: dict[Size, Dim] = defaultdict(lambda: next(names))  # States of one length have the same room.
    growths: dict[Var, Growth] = {}
    for present in (node for node in results if isinstance(node, Call)):
        past, axis = _extended_by(present)
        if not isinstance(past, Var) or past in growths or past in returned:
            continue
        if all(user in gatherers or _takes_strides(user) for user in (*users[past], *users[present])):
            growths[past] = Growth(
                past, present, returned[present], axis, spares[present.checked_type.shape[axis]]
            )
    return list(growths.values())


def _positions(result: Expr) -> dict[Expr, int]:
    """Where each value that `result` gathers first comes among its tensors."""
    positions: dict[Expr, int] = {}
    stack, count = [result], 0
    while stack:
        if isinstance(node := stack.pop(), Tuple):
            stack += node.fields[::-1]
        else:
            positions.setdefault(node, count)
            count += len(list(tensor_types(node.checked_type)))
    return positions


def _extended_by(call: Call) -> tuple[Expr | None, int]:
    """The argument that a group extends along an axis of symbolic size, if any, and that axis."""
    match call.op:
        case Function(
            body=Call(op_name="concatenate", args=(Tuple(fields=(Var() as first, _, *_)),)) as join
        ):
            axis = join.attrs.axis % len(shape := first.checked_type.shape)
            if isinstance(shape[axis], Dim):
                return call.args[call.op.params.index(first)], axis
    return None, 0


def _takes_strides(user: Expr) -> bool:
    return (
        isinstance(user, Call) and isinstance(user.op, Function) and not is_view_of_first_parameter(user.op)
    )


def _unused_sizes(sizes: Sequence[Size]) -> Iterator[Dim]:
    names = UniqueNames()
    for name in {atom.name for atom in _dims.symbols_in(sizes)}:
        names.fresh(name)
    while True:
        yield _dims.symbol(names.fresh("spare"))


def with_room(func: PrimFunc, extra: Mapping[int, Sequence[Size]]) -> PrimFunc:
    """`func` for operands that are the start of larger buffers: the Nth by `extra[N]`, axis by axis."""
    larger: dict[Buffer, Buffer] = {
        param: replace(param, shape=tuple(size + more for size, more in zip(param.shape, extra[number])))
        for number, param in enumerate(func._operands)
        if number in extra
    }
    return redeclared(func._but(body=with_buffers(func.body, larger)), larger) if larger else func
