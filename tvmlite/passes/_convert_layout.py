"""ConvertLayout: run convolutions and poolings in the layouts that you name.

Each is wrapped in transposes. The one after it sinks through elementwise ops, pooling, resizing, padding,
slicing, reductions, batch norm and concatenation, until it meets the next one's, or one of the program's own,
and they cancel. The function's own types stay as they were. Sums are taken in another order, so rounding
changes.

>>> from tvmlite import IRModule, relay
>>> x, w = relay.var("x", shape=(1, 5, 5, 2)), relay.var("w", shape=(3, 3, 2, 8))
>>> y = relay.nn.relu(relay.nn.conv2d(x, w, data_layout="NHWC", kernel_layout="HWIO"))
>>> show(ConvertLayout({"nn.conv2d": ["NCHW", "default"]})(IRModule.from_expr(y)))
def @main(...) -> Tensor[(1, 3, 3, 8), float32] {
  %0 = transpose(%x, axes=[0, 3, 1, 2]);
  %1 = transpose(%w, axes=[3, 2, 0, 1]);
  %2 = nn.conv2d(%0, %1);
  %3 = nn.relu(%2);
  transpose(%3, axes=[0, 2, 3, 1])
}
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tvmlite import ops as op
from tvmlite._names import is_absent
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Expr, Function, Tuple, TupleGetItem
from tvmlite.ir._op import Op, OpPattern
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import TensorType
from tvmlite.ir.transform import Pass, register_pass
from tvmlite.passes._base import typed_pass
from tvmlite.topi._reduction import reduced_axes
from tvmlite.topi._window import layout_order

_Order = tuple[int, ...]  # The `axes` of the transpose from a tensor's own layout to its new one.
_Choice = Callable[[Call], Sequence[str] | None]  # The layouts for a call's operands, or None to leave it.
# These ops have an `axis`, and only their first operand is an image.
_ALONG_AN_AXIS = ("nn.bias_add", "nn.prelu", "nn.batch_norm", "split", "repeat", "reverse")
_REDUCTIONS = ("sum", "mean", "max", "min")


def _layout_key(attrs: Mapping[str, Any]) -> str | None:
    return next((key for key in ("data_layout", "layout") if key in attrs), None)


def _inverse(order: _Order) -> _Order:
    return tuple(order.index(axis) for axis in range(len(order)))


def _transposed(node: Expr, axes: Sequence[int]) -> Expr:
    return node if list(axes) == sorted(axes) else op.transpose(node, axes)


def _attrs_in(call: Call, order: _Order) -> dict[str, Any] | None:
    """The attributes that change when the first operand is transposed. None for an op of another kind."""
    attrs, rank = call.attrs, len(order)
    if call.op_name in _ALONG_AN_AXIS and attrs.axis is not None:
        return {"axis": order.index(attrs.axis % rank)}
    if call.op_name == "nn.pad":
        return {"pad_width": tuple(attrs.pad_width[axis] for axis in order)}
    if call.op_name == "strided_slice":
        axes = range(max(len(attrs.begin), len(attrs.end))) if attrs.axes is None else attrs.axes
        return {"axes": tuple(order.index(axis % rank) for axis in axes)}
    return None


class _Conversion:
    def __init__(self, choose: _Choice) -> None:
        self.choose = choose
        self.moved: dict[Expr, tuple[Expr, _Order]] = {}  # For each transpose back from a new layout.
        self.orders: set[_Order] = set()  # Those that have been chosen so far.

    def converted(self, node: Expr, order: _Order) -> Expr:
        if node in self.moved and len(order) == node.checked_type.ndim:
            inner, own = self.moved[node]
            return _transposed(inner, [own.index(axis) for axis in order])
        if (rank := node.checked_type.ndim) == 0 or order == tuple(range(rank)):
            return node
        return op.transpose(op.expand_dims(node, 0, len(order) - rank) if rank < len(order) else node, order)

    def in_layouts(self, call: Call, layout: str, kernel_layout: str = "") -> tuple[Expr, _Order]:
        key: Any = _layout_key(call.attrs)
        order = tuple(layout_order(call.attrs[key], layout))
        args, attrs = [self.converted(call.args[0], order), *call.args[1:]], {**call.attrs, key: layout}
        if "out_layout" in attrs:
            attrs["out_layout"] = ""
        if kernel_layout not in ("", attrs.get("kernel_layout")):
            args[1] = op.layout_transform(args[1], attrs["kernel_layout"], kernel_layout)
            attrs["kernel_layout"] = kernel_layout
        return Call(call.op, args, attrs), order

    def following(self, call: Call, order: _Order) -> Expr | None:
        """`call` in the layout that one of its operands has come from, if it can work there."""
        attrs, args = call.attrs, call.args
        # With a second operand, as grid_sample has, a layout says nothing of that one's axes.
        if "layout" in attrs and call.op.support_level < 10 and len(args) == 1:
            return self.in_layouts(call, "".join(attrs.layout[axis] for axis in order))[0]
        if call.op_name == "concatenate" and isinstance(args[0], Tuple):
            parts = [self.converted(part, order) for part in args[0].fields]
            return op.concatenate(parts, order.index(attrs.axis % len(order)))
        if args[0] in self.moved and (changed := _attrs_in(call, order)):
            return Call(call.op, [self.converted(args[0], order), *args[1:]], {**attrs, **changed})
        # An op that is told about axes or shapes would need its attributes converted too.
        ignores_layout = call.op.pattern <= OpPattern.BROADCAST and attrs.keys().isdisjoint({"axis", "shape"})
        types = [node.checked_type for node in (call, *args)]
        if not (
            ignores_layout and call.op.support_level < 10 and all(isinstance(t, TensorType) for t in types)
        ):
            return None
        is_image = types[0].ndim == max(type_.ndim for type_ in types) == len(order)
        return call.with_children([self.converted(arg, order) for arg in args]) if is_image else None

    def restored(self, inner: Expr, order: _Order) -> Expr:
        if order == tuple(sorted(order)):
            return inner
        outer = op.transpose(inner, _inverse(order))
        self.moved[outer] = inner, order
        return outer

    def own_transpose(self, call: Call) -> Expr | None:
        """One of the program's own may cancel ours, or lead back from a new layout as ours do."""
        (source,), rank = call.args, call.checked_type.ndim
        axes = tuple(
            reversed(range(rank)) if call.attrs.axes is None else (x % rank for x in call.attrs.axes)
        )
        if source in self.moved:
            return self.converted(source, axes)
        return self.restored(source, _inverse(axes)) if _inverse(axes) in self.orders else None

    def reduced(self, call: Call) -> Expr:
        (inner, order), attrs = self.moved[call.args[0]], call.attrs
        axes = reduced_axes(len(order), attrs.axis, attrs.exclude)
        changed = {"axis": tuple(sorted(map(order.index, axes))), "exclude": False}
        kept = [axis for axis in order if attrs.keepdims or axis not in axes]
        result = Call(call.op, [inner], {**attrs, **changed})
        return self.restored(result, tuple(map(sorted(kept).index, kept)))

    def rule(self, _: Expr, node: Expr) -> Expr | None:
        if isinstance(node, TupleGetItem) and isinstance(node.tuple_value, Tuple):
            field = node.tuple_value.fields[node.index]
            return field if field in self.moved else None
        if not (isinstance(node, Call) and isinstance(node.op, Op)):
            return None
        if layouts := self.choose(node):
            inner, chosen = self.in_layouts(node, *layouts)
            self.orders.add(chosen)
            return self.restored(inner, chosen)
        if node.op_name == "transpose":
            return self.own_transpose(node)
        if node.op_name in _REDUCTIONS and node.args[0] in self.moved:
            return self.reduced(node)
        operands = node.args[0].fields if node.args and isinstance(node.args[0], Tuple) else node.args
        order = next((self.moved[operand][1] for operand in operands if operand in self.moved), None)
        if order is None or (result := self.following(node, order)) is None:
            return None
        if isinstance(node.checked_type, TensorType):
            return self.restored(result, order)
        # Batch norm's statistics are no images.
        fields = (TupleGetItem(result, index) for index in range(len(node.checked_type.fields)))
        return Tuple([self.restored(x, order) if x.checked_type.ndim == len(order) else x for x in fields])


def with_layouts(function: Function, choose: _Choice) -> Function:
    return rewrite(function, _Conversion(choose).rule)


def _default_kernel_layout(call: Call, layout: str) -> str:
    letters = layout.replace("N", "").replace("C", "")
    if layout.startswith("NC"):
        return "OI" + letters
    channels = call.args[0].checked_type.shape[call.attrs.data_layout.index("C")]
    return letters + ("OI" if 1 != call.attrs.groups == channels else "IO")


@register_pass
def ConvertLayout(desired_layouts: Mapping[str, Sequence[str]] | None = None) -> Pass:
    """Run the named ops in other layouts, as in {"nn.conv2d": ["NHWC", "default"]}. It changes rounding."""
    if not isinstance(desired_layouts, Mapping | None):
        raise InputError('ConvertLayout takes layouts by op, as in {"nn.conv2d": ["NHWC", "default"]}')
    # Recipes name ops that tvmlite lacks. A program cannot hold those, so there is nothing to convert.
    desired = {
        name: layouts for name, layouts in (desired_layouts or {}).items() if not is_absent(f"relay.{name}")
    }
    if "qnn.conv2d" in desired:  # In a program, it is an nn.conv2d.
        desired.setdefault("nn.conv2d", desired.pop("qnn.conv2d"))
    for name, layouts in desired.items():
        attrs = Op.get(name).attr_defaults or {}
        if _layout_key(attrs) is None:
            raise InputError(f"{name} has no layout of its own; it follows the convolutions around it")
        count = 1 + ("kernel_layout" in attrs)
        if isinstance(layouts, str) or len(layouts) < count or layouts[0] == "default":
            wanted = "a data layout, and a kernel layout or 'default'" if count == 2 else "a data layout"
            raise InputError(f"ConvertLayout needs a list for {name}, with {wanted}; not {layouts!r}")

    def choose(call: Call) -> Sequence[str] | None:
        if (layouts := desired.get(call.op.name)) is None or "kernel_layout" not in call.attrs:
            return layouts and layouts[:1]
        data, kernel = layouts[:2]
        return data, _default_kernel_layout(call, data) if kernel == "default" else kernel

    required = ("InferType", "CanonicalizeOps")
    return typed_pass(lambda function: with_layouts(function, choose), 3, "ConvertLayout", required)
