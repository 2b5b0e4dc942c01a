"""FuseOps: gather ops into groups, each of which becomes one kernel.

A group has one result, and only that result is used outside it, so its other values need never reach
memory. Groups grow in two sweeps, by the ops' patterns:

1. Forwards from each matrix product, convolution or pooling (an anchor), over the elementwise ops after it.
   If work on the rows of a product leads only to a second product, as in attention, all that is one group.
2. Backwards: an op joins the group that holds all of its users. Elementwise and injective ops join any group;
   an anchor's own operands take only injective ones, which turn into strides. A reduction along the last
   axis joins users that work on the same rows, which fuses softmax and layer norm with their neighbours.
   Attention copies its operands a head at a time, so they take any op that reads just one tensor.

Each sweep asks what keeps two ops apart, and fuses them if nothing does. The group keeps the answer, and
`relay.explain` puts it into words.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=(2, 4))
>>> show(FuseOps()(IRModule.from_expr(x - relay.mean(x * x, axis=1, keepdims=True))))
def @main(%x: Tensor[(2, 4), float32]) -> Tensor[(2, 4), float32] {
  %2 = fn (%p0: Tensor[(2, 4), float32], Primitive=1) -> Tensor[(2, 4), float32] {
    %0 = multiply(%p0, %p0);
    %1 = mean(%0, axis=1, keepdims=True);
    subtract(%p0, %1)
  };
  %2(%x)
}
"""

import enum
import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tvmlite.arith._dims import Shape, product
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Constant, Expr, Function, Tuple, Var
from tvmlite.ir._op import IS_VIEW, Op, OpPattern
from tvmlite.ir._types import TensorType
from tvmlite.ir.transform import Pass, PassContext, register_config, register_pass
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.passes._base import typed_pass
from tvmlite.topi._reduction import reduced_axes

register_config("relay.FuseOps.max_depth", int, 256, "The most ops in one fused group.")

WIDEST_HEAD = 512  # Past this, attention's operands outgrow the cache, and its products are better apart.


class Obstacle(enum.StrEnum):
    """What keeps a group's result apart from its users."""

    SHARED = "shared"  # They are not all in one group.
    OPAQUE = "opaque"
    OPAQUE_USER = "opaque_user"
    SIZE = "size"
    # Forwards from an anchor.
    AFTER_ANCHOR = "after_anchor"
    BROADCAST = "broadcast"
    TWO_ANCHORS = "two_anchors"
    WIDE_HEADS = "wide_heads"
    # Backwards.
    BEFORE_ANCHOR = "before_anchor"
    BEFORE_ATTENTION = "before_attention"
    NOT_ROWS = "not_rows"
    ROWS_WITH_ANCHOR = "rows_with_anchor"
    OTHER_ROWS = "other_rows"


@dataclass(eq=False)
class _Group:
    root: Call
    obstacle: Obstacle | None  # None if nothing uses the root.
    refused: Expr | None = None  # The user at which an anchor's group stopped growing.
    members: list[Call] = field(default_factory=list)
    has_anchor: bool = False
    rows: Shape | None = None  # The leading axes that its reductions keep.


def _is_op(node: Expr) -> bool:
    return isinstance(node, Call) and isinstance(node.op, Op) and node.op is not CALL_TIR


def _operands(node: Any) -> Sequence[Expr]:
    """Children, looking through the tuple that an op such as concatenate takes, and not into functions."""
    if _is_op(node):
        return [leaf for arg in node.args for leaf in (arg.fields if isinstance(arg, Tuple) else [arg])]
    return () if isinstance(node, Function) else node.children


def _pattern(node: Any) -> OpPattern:
    return node.op.pattern if _is_op(node) and isinstance(node.checked_type, TensorType) else OpPattern.OPAQUE


def _rows_reduced_by(call: Call) -> Shape | None:
    """The leading axes of the operand, if the call reduces along its last axis alone."""
    if _pattern(call) not in (OpPattern.COMM_REDUCE, OpPattern.ROW) or "axis" not in call.attrs:
        return None
    shape = call.args[0].checked_type.shape
    axes = reduced_axes(len(shape), call.attrs.axis, call.attrs.get("exclude", False))
    return shape[:-1] if axes == [len(shape) - 1] else None


def _multiplies_activations(node: Any) -> bool:
    """Whether its types are those of a matrix product, and its second operand is not a weight."""
    if _pattern(node) != OpPattern.OUT_ELEMWISE_FUSABLE or len(operands := _operands(node)) != 2:
        return False
    if len(node.args) != 2:  # They come in a tuple, as einsum's do, in no fixed roles.
        return False
    a, b, c = (x.checked_type.shape for x in (*operands, node))
    if min(map(len, (a, b, c))) < 2 or all(
        isinstance(x, Constant) for x in _operands(operands[1]) or operands[1:]
    ):
        return False
    return a[-2] == c[-2] and b[-2:] in ((a[-1], c[-1]), (c[-1], a[-1]))


def _is_head(node: Expr) -> bool:
    return not isinstance(width := node.checked_type.shape[-1], int) or width <= WIDEST_HEAD


def _keeps_rows_of(user: Any, scores: Shape) -> bool:
    """Whether it makes a row, or one number, for each row of the scores."""
    is_view = _is_op(user) and user.op.get_attr(IS_VIEW)
    if not (_pattern(user) <= OpPattern.BROADCAST or is_view or _rows_reduced_by(user) is not None):
        return False
    shape, count = user.checked_type.shape, product(scores[:-1])
    return product(shape) == count or (shape[-1:] == scores[-1:] and product(shape[:-1]) == count)


def _reads_one_tensor(call: Call) -> bool:
    """Any other operand is a single number."""
    return sum(product(getattr(x.checked_type, "shape", [0])) != 1 for x in _operands(call)) == 1


def _only_moves(call: Call) -> bool:
    """Whether it looks like a transpose that leaves the last axis in place."""
    before, after = _operands(call)[0].checked_type.shape, call.checked_type.shape
    return len(_operands(call)) == 1 and after[-1:] == before[-1:] and Counter(after) == Counter(before)


class Grouping:
    """The group of each op in `body`."""

    def __init__(self, body: Expr, max_size: int) -> None:
        self.order = post_order(body, _operands)
        self.position = {node: number for number, node in enumerate(self.order)}
        self.users: dict[Expr, list[Any]] = {node: [] for node in self.order}
        for node in self.order:
            for operand in dict.fromkeys(_operands(node)):
                self.users[operand].append(node)
        self.max_size = max_size
        self.group_of: dict[Expr, _Group] = {}
        self.read_by_strides: set[Expr] = set()  # Anchors, and the injective ops before them.
        self.keeps_rows: set[Expr] = set()  # Ops from which each row reaches the result as a row.
        self.copied: set[Expr] = set()  # Attention's products, and the ops before their operands.
        self.too_wide: set[Expr] = set()  # Products that would begin an attention, but for its width.
        calls: list[Any] = list(filter(_is_op, self.order))
        for call in calls:
            if _pattern(call) == OpPattern.OUT_ELEMWISE_FUSABLE and call not in self.group_of:
                self._grow_forwards(self._attention_from(call) or [call])
        for call in reversed(calls):
            if call not in self.group_of:
                self._join_users(call)

    def _add(self, group: _Group, calls: Sequence[Call]) -> None:
        group.members += calls
        self.group_of.update(dict.fromkeys(calls, group))

    def _attention_from(self, first: Call) -> list[Call] | None:
        """`first`, the work on its rows, and the product that alone takes the result, if there are such."""
        if not _multiplies_activations(first):
            return None
        members, waiting = [first], {self.position[user] for user in self.users[first]}
        while waiting and len(members) < self.max_size:
            user: Any = self.order[min(waiting)]
            waiting.remove(self.position[user])
            if user in self.group_of:
                break
            if _multiplies_activations(user):
                reduces = any(_rows_reduced_by(each) is not None for each in members)
                if waiting or not reduces or _operands(user)[1] in members:
                    break
                if not (_is_head(_operands(first)[0]) and _is_head(user)):
                    self.too_wide.add(first)
                    break
                self.copied.update((first, user))
                return [*members, user]
            if not _keeps_rows_of(user, first.checked_type.shape):
                break
            members.append(user)
            waiting.update(self.position[each] for each in self.users[user])
        return None

    def _grow_forwards(self, members: list[Call]) -> None:
        """Take users in order. Whenever the last is the only way out of the members, they are a group."""
        anchor, closed = members[-1], len(members)
        waiting = sorted(self.position[user] for user in self.users[anchor])
        user: Any = None
        obstacle = None
        while waiting:
            user = self.order[heapq.heappop(waiting)]
            if obstacle := self._obstacle_to_following(user, members):
                break
            members.append(user)
            closed = closed if waiting else len(members)
            for position in {self.position[each] for each in self.users[user]}.difference(waiting):
                heapq.heappush(waiting, position)
        obstacle = Obstacle.WIDE_HEADS if anchor in self.too_wide else obstacle
        self._add(_Group(members[closed - 1], obstacle, user, has_anchor=True), members[:closed])
        self.read_by_strides.add(anchor)

    def _obstacle_to_following(self, user: Any, members: Sequence[Call]) -> Obstacle | None:
        """What keeps `user` from joining an anchor's group."""
        pattern = _pattern(user)
        if pattern > OpPattern.BROADCAST:
            # Attention can store its heads side by side, as the next product reads them.
            moves_heads = members[0] in self.copied and pattern == OpPattern.INJECTIVE and _only_moves(user)
            if not (moves_heads or (_is_op(user) and user.op.get_attr(IS_VIEW))):
                return Obstacle.OPAQUE_USER if pattern == OpPattern.OPAQUE else Obstacle.AFTER_ANCHOR
        elif any(x.checked_type.shape != user.checked_type.shape for x in _operands(user) if x in members):
            return Obstacle.BROADCAST
        if user in self.group_of:
            return Obstacle.TWO_ANCHORS
        return Obstacle.SIZE if len(members) >= self.max_size else None

    def _obstacle_to_joining(self, call: Call) -> Obstacle | None:
        """What keeps `call` from joining the group of its users."""
        users, pattern = self.users[call], _pattern(call)
        if pattern == OpPattern.OPAQUE:
            return Obstacle.OPAQUE
        if len(groups := {self.group_of.get(user) for user in users}) > 1:
            return Obstacle.SHARED
        if (group := groups.pop()) is None or _pattern(group.root) == OpPattern.OPAQUE:
            return Obstacle.OPAQUE_USER
        if not self.copied.isdisjoint(users):
            if pattern > OpPattern.INJECTIVE or not _reads_one_tensor(call):
                return Obstacle.BEFORE_ATTENTION
        elif not self.read_by_strides.isdisjoint(users):
            if pattern != OpPattern.INJECTIVE:
                return Obstacle.BEFORE_ANCHOR
        elif pattern > OpPattern.INJECTIVE:
            if (rows := _rows_reduced_by(call)) is None:
                return Obstacle.NOT_ROWS
            if group.has_anchor:
                return Obstacle.ROWS_WITH_ANCHOR
            shape = call.checked_type.shape
            if group.rows not in (None, rows) or not all(self._takes_rows(user, shape) for user in users):
                return Obstacle.OTHER_ROWS
        return Obstacle.SIZE if len(group.members) >= self.max_size else None

    def _join_users(self, call: Call) -> None:
        users, pattern, rows = self.users[call], _pattern(call), _rows_reduced_by(call)
        obstacle = self._obstacle_to_joining(call) if users else None
        if obstacle or not users:
            group, users = _Group(call, obstacle), []
        else:
            group = self.group_of[users[0]]
        self._add(group, [call])
        group.rows = group.rows if rows is None else rows
        for operands in (self.copied, self.read_by_strides):
            if not operands.isdisjoint(users):
                operands.add(call)
        is_last_view = call.op.get_attr(IS_VIEW) and all(user.op.get_attr(IS_VIEW) for user in users)
        is_rowwise = pattern <= OpPattern.BROADCAST or rows is not None or is_last_view
        if is_rowwise and all(self._takes_rows(user, call.checked_type.shape) for user in users):
            self.keeps_rows.add(call)

    def _takes_rows(self, user: Call, shape: Shape) -> bool:
        if user not in self.keeps_rows:
            return False
        return _pattern(user) > OpPattern.BROADCAST or user.checked_type.shape[:-1] == shape[:-1]


def _outlined(members: Sequence[Call]) -> tuple[Function, list[Expr]]:
    """The members as a function, and what to call it with. Scalar constants go inside."""
    inner: dict[Expr, Expr] = {}
    params: dict[Expr, Var] = {}

    def inside(node: Expr) -> Expr:
        if node not in inner:
            is_scalar = isinstance(node, Constant) and node.value.ndim == 0
            inner[node] = (
                node if is_scalar else params.setdefault(node, Var(f"p{len(params)}", node.checked_type))
            )
        return inner[node]

    for call in members:
        args = [
            Tuple(map(inside, arg.fields)) if isinstance(arg, Tuple) else inside(arg) for arg in call.args
        ]
        inner[call] = call.with_children(args)
    return Function(params.values(), inner[members[-1]], attrs={"Primitive": 1}), list(params)


def fuse(function: Function, max_size: int) -> Function:
    grouping = Grouping(function.body, max_size)
    done: dict[Expr, Expr] = {}
    for node in grouping.order:
        group = grouping.group_of.get(node)
        if group is None:
            done[node] = node.with_children([done[child] for child in _operands(node)])
        elif node is group.root:
            primitive, arguments = _outlined(sorted(group.members, key=grouping.position.__getitem__))
            done[node] = Call(primitive, [done[argument] for argument in arguments])
    PassContext.current()._notify("_on_fusion", grouping, done)
    return function.with_body(done[function.body])


@register_pass
def FuseOps(fuse_opt_level: int = -1) -> Pass:
    """Group ops into primitive functions, one for each kernel. At level 0, each op is a group of its own."""

    def transform(function: Function) -> Function:
        context = PassContext.current()
        if (max_size := context.setting("relay.FuseOps.max_depth")) < 1:
            raise InputError("relay.FuseOps.max_depth must be at least 1")
        level = context.opt_level if fuse_opt_level == -1 else fuse_opt_level
        return function if function.attrs.get("Primitive") else fuse(function, max_size if level > 0 else 1)

    return typed_pass(transform, 0, "FuseOps")
