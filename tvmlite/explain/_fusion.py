"""FuseOps's reasons for ending each group, in words. The pass has decided; nothing is decided again here."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Expr, Tuple, TupleGetItem
from tvmlite.ir._op import Op, OpPattern
from tvmlite.ir._types import TensorType
from tvmlite.ir.instrument import PassInstrument
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.passes._fuse_ops import WIDEST_HEAD, Grouping, Obstacle

_KINDS = {
    OpPattern.INJECTIVE: "moves elements about",
    OpPattern.COMM_REDUCE: "is a reduction",
    OpPattern.ROW: "needs whole rows",
    OpPattern.OUT_ELEMWISE_FUSABLE: "is a product, convolution or pooling too",
}
_ANCHOR = "a product, convolution or pooling"
_ALONE = "{alone}, and such an op is always a group by itself"
_REASONS = {
    Obstacle.SHARED: "they are in different groups, so its result is stored once for all to read",
    Obstacle.OPAQUE: f"{{op}} {_ALONE}",
    Obstacle.OPAQUE_USER: f"{{user}} {_ALONE}",
    Obstacle.SIZE: "the group is full, at {size} ops (relay.FuseOps.max_depth)",
    Obstacle.AFTER_ANCHOR: "this group's {anchor} finishes a block of results at a time, so only elementwise "
    "ops can follow it, and {user} {kind}",
    Obstacle.BROADCAST: "this group's {anchor} hands on each of its results once, but {user} broadcasts them "
    "to a larger shape",
    Obstacle.TWO_ANCHORS: f"{{user}} already follows {_ANCHOR} in another group, and a group has only one",
    Obstacle.WIDE_HEADS: f"this would be one attention kernel, but its heads are wider than {WIDEST_HEAD}, "
    "and would not stay in the cache",
    Obstacle.BEFORE_ANCHOR: f"the result goes into {_ANCHOR}, which reads each element many times, so {{op}} "
    "would be computed many times. Only ops that move elements about are taken in there",
    Obstacle.BEFORE_ATTENTION: "the result is an operand of attention, which takes in only ops that map or "
    "move the elements of one tensor",
    Obstacle.NOT_ROWS: "a reduction joins its users only if it runs along the last axis alone, which {op} "
    "does not",
    Obstacle.ROWS_WITH_ANCHOR: f"{{op}} works a row at a time, but {{user}} is in a group with {_ANCHOR}, "
    "which works a block at a time",
    Obstacle.OTHER_ROWS: "{op} works a row at a time, and the ops after it do not keep to the same rows",
}
_IS_RESULT = "a group has one result, and the program returns a value that would be hidden inside it"
_IS_OFF = "fusion is off, as opt_level is 0 or relay.FuseOps.max_depth is 1"
_OWN_LOOPS = "loops that come as a PrimFunc are always a kernel by themselves"


def _name(call: Any) -> str:
    return call.op.name if isinstance(getattr(call, "op", None), Op) else "a function"


def _listed(calls: Iterable[Expr]) -> str:
    names = [name + f" ({count} of them)" * (count > 1) for name, count in Counter(map(_name, calls)).items()]
    *first, last = names if len(names) <= 4 else [*names[:3], "others"]
    return f"{', '.join(first)} and {last}" if first else last


def _calls_from(node: Expr, grouping: Grouping) -> list[Expr]:
    """`node` if it is a call, or else the calls that it reaches through tuples."""
    reached = post_order(node, lambda x: grouping.users[x] if isinstance(x, Tuple | TupleGetItem) else ())
    return [each for each in reached if isinstance(each, Call)]


def _why(group: Any, grouping: Grouping) -> str:
    users = grouping.users[group.root]
    readers = list(dict.fromkeys(call for user in users for call in _calls_from(user, grouping)))
    if not readers:
        return ""
    # An anchor's group stopped at one user, which may lie further on. Any other was refused by them all.
    refusing = users if group.refused is None else [group.refused]
    calls = [_calls_from(user, grouping) for user in refusing]
    user: Any = calls[0][0] if all(calls) else None
    if grouping.max_size == 1:
        reason = _IS_OFF
    elif user is None and group.obstacle != Obstacle.OPAQUE:
        reason = _IS_RESULT
    elif group.obstacle == Obstacle.OPAQUE_USER and user.op is CALL_TIR:
        reason = _OWN_LOOPS
    else:
        kind = _KINDS.get(getattr(getattr(user, "op", None), "pattern", None))  # type: ignore[arg-type]
        words = {"op": _name(group.root), "user": _name(user), "anchor": _name(group.members[0])}
        loner = group.root if group.obstacle == Obstacle.OPAQUE else user
        words["alone"] = "is opaque" if isinstance(loner.checked_type, TensorType) else "has several results"
        reason = _REASONS[group.obstacle].format(**words, kind=kind, size=grouping.max_size)
        if refusing != users and group.obstacle != Obstacle.WIDE_HEADS:
            reason = (
                "a group has one result, so it must take every path from here to where they meet, and it "
                f"cannot take {_name(user)}: {reason}"
            )
    return f"{_name(group.root)} is not fused with {_listed(readers)}: {reason}."


class FusionReasons(PassInstrument):
    """Listens to FuseOps."""

    def __init__(self) -> None:
        self.has_run = False
        self._by_body: dict[Expr, str] = {}  # Type inference rebuilds a group's function, but not its body.

    def _on_fusion(self, grouping: Grouping, fused: Mapping[Expr, Any]) -> None:
        self.has_run = True
        for group in dict.fromkeys(grouping.group_of.values()):
            self._by_body[fused[group.root].op.body] = _why(group, grouping)

    def why(self, call: Call, last_op: str, is_read: bool) -> str:
        """Why the group that `call` calls is apart from the groups that read its result."""
        if (body := getattr(call.op, "body", None)) in self._by_body:
            return self._by_body[body]
        if call.op is CALL_TIR:
            reason = _OWN_LOOPS
        elif self.has_run:
            reason = "its group was made, or changed, outside this run of FuseOps"
        else:
            reason = "FuseOps did not run"
        return f"{last_op} is not fused with its users: {reason}." if is_read else ""
