"""Converting a functional FX graph of ATen ops. Each node has its traced result, as a fake tensor."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from tvmlite import ops as op
from tvmlite.arith._walk import post_order
from tvmlite.errors import TVMError, UnsupportedError
from tvmlite.frontend._torch import _math_ops, _nn_ops, _shape_ops  # noqa: F401  (For CONVERTERS.)
from tvmlite.frontend._torch._converters import COMPARISONS, CONVERTERS, Converter
from tvmlite.frontend._torch._sizes import SYMBOLIC, Sizes
from tvmlite.frontend._torch._tensors import check_tensor, dtype_name, view_of
from tvmlite.ir._declared import as_declared
from tvmlite.ir._expr import Constant, Expr
from tvmlite.ir._types import TensorType
from tvmlite.ops._composite import cast

_NUMBERS = (*SYMBOLIC, bool, int, float)


def traced(node: fx.Node) -> Any:
    return node.meta.get("val")


def is_number(node: fx.Node) -> bool:
    return isinstance(traced(node), _NUMBERS)


def converter_of(target: Any) -> Converter | None:
    if getattr(target, "namespace", None) != "aten" and str(target) != "prims.convert_element_type.default":
        return None
    return CONVERTERS.get(target.__name__) or CONVERTERS.get(target.overloadpacket.__name__)


def type_of(tensor: torch.Tensor, sizes: Sizes) -> TensorType:
    check_tensor(tensor)
    return TensorType(sizes.shape(tensor), dtype_name(tensor.dtype))


def nodes_below(roots: Sequence[fx.Node], opens: Callable[[fx.Node], bool]) -> list[fx.Node]:
    """Each node after its arguments, which are left out unless it `opens`."""
    return post_order(None, lambda x: roots if x is None else x.all_input_nodes if opens(x) else ())[:-1]


def convert(results: Sequence[fx.Node], inputs: Mapping[fx.Node, Any], sizes: Sizes) -> list[Any]:
    """An expression for each tensor among `results`, and a size for each whole number."""
    # A number has its whole formula with it, so the nodes that computed it are not needed.
    needed = nodes_below(results, lambda node: not is_number(node))
    _check_ops(needed)
    values = dict(inputs)
    for node in needed:
        if node not in values:
            try:
                values[node] = _convert(node, values, sizes)
            except TVMError as error:
                error.args = (f"{node.target}: {error}{_place(node)}",)
                raise
    return [values[node] for node in results]


def _check_ops(nodes: Iterable[fx.Node]) -> None:
    calls = [node for node in nodes if node.op == "call_function" and node.target is not operator.getitem]
    # Numbers that come out of a tensor's data, as by item(), have no formula.
    missing = [
        node
        for node in calls
        if not converter_of(node.target) and (not is_number(node) or node.meta.get("unbacked_bindings"))
    ]
    if not missing:
        return
    is_random = any(torch.Tag.nondeterministic_seeded in getattr(x.target, "tags", ()) for x in missing)
    raise UnsupportedError(
        "the model uses ops that tvmlite does not support: "
        f"{', '.join(sorted({str(node.target) for node in missing}))}. "
        + ("For dropout, call model.eval(). " if is_random else "")
        + f"Under torch.compile, torch.compiler.disable leaves a function to torch.{_place(missing[0])}"
    )


def _place(node: fx.Node) -> str:
    frames = (node.stack_trace or "").split("File ")
    return f"\nIt is used at: File {frames[-1].rstrip()}" if len(frames) > 1 else ""


def _convert(node: fx.Node, values: Mapping[fx.Node, Any], sizes: Sizes) -> Any:
    result = traced(node)
    if node.op == "get_attr":
        return Constant(view_of(operator.attrgetter(node.target)(node.graph.owning_module)).copy())
    if isinstance(result, torch.SymFloat):
        return sizes.real(result)
    if is_number(node):
        return result if isinstance(result, float) else sizes.size(result)
    args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
    if node.target is operator.getitem:
        if args[1] >= len(args[0]):
            raise UnsupportedError(f"result {args[1]} of {node.args[0].target} is not supported")
        return _typed(args[0][args[1]], type_of(result, sizes))
    is_one = isinstance(result, torch.Tensor)
    out = wanted = type_of(result if is_one else result[0], sizes)
    if node.target.overloadpacket.__name__ in COMPARISONS:
        operands = [_stand_in(each) for each in node.args]
        out = TensorType(out.shape, dtype_name(torch.result_type(*operands)))
    if node.target is torch.ops.aten.as_strided.default:
        args, kwargs = _in_memory(args[0], traced(node.args[0]), result, sizes), {}
    converter: Any = converter_of(node.target)
    converted = converter(out, *args, **kwargs)
    if not is_one:
        return converted
    return _typed(converted[0] if isinstance(converted, list) else converted, wanted)


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes, from that with the longest stride."""
    strides = [stride if isinstance(stride, int) else stride.node.hint for stride in tensor.stride()]
    return sorted(range(tensor.ndim), key=lambda axis: -(strides[axis] or 0))


def _in_memory(value: Expr, base: torch.Tensor, view: torch.Tensor, sizes: Sizes) -> tuple[Any, ...]:
    """The elements of `base` as they lie in memory, and the strides and the offset of `view` among them."""
    order, count = memory_order(base), sizes.size(1)
    for axis in reversed(order):
        size = sizes.size(base.shape[axis])
        if size != 1 and sizes.size(base.stride(axis)) != count:
            raise UnsupportedError(
                "its operand has gaps or repeats in memory; call .contiguous() on it first"
            )
        count = count * size
    flat = op.reshape(op.transpose(value, order) if order else value, [count], allowzero=True)
    offset = sizes.size(view.storage_offset()) - sizes.size(base.storage_offset())
    return flat, [sizes.size(stride) for stride in view.stride()], offset


def _stand_in(operand: Any) -> Any:
    """Something that is promoted as `operand` is."""
    value = traced(operand) if isinstance(operand, fx.Node) else operand
    if isinstance(value, torch.Tensor):
        return torch.empty([0] * min(1, value.ndim), dtype=value.dtype)
    return value.node.pytype() if isinstance(value, SYMBOLIC) else value


def _typed(value: Expr, type_: TensorType) -> Expr:
    """torch's sizes are simpler than ours, since it assumes more. What it assumes is checked at run time."""
    return as_declared(cast(value, type_.dtype), type_)
