"""`relay.analysis`: questions about expressions."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from tvmlite.arith._dims import Size, product
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Constant, Expr, Function, Tuple, Var
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule, as_module
from tvmlite.ir._op import Op
from tvmlite.ir._structural import structural_hash
from tvmlite.ir._traversal import binders, free_vars, left_open, let_values
from tvmlite.ir._types import TensorType
from tvmlite.relay.transform import FuseOps, SimplifyInference

__all__ = [
    "all_dtypes", "all_vars", "bound_vars", "check_constant", "count_layers", "extract_fused_functions",
    "free_vars", "get_total_mac_number", "list_op_freqs", "post_order_visit", "well_formed",
]  # fmt: skip


def post_order_visit(expr: Expr, fvisit: Callable[[Any], object]) -> None:
    """Call `fvisit` once on each node and each op, operands first."""

    def children(node: Any) -> Any:
        if isinstance(node, Call) and isinstance(node.op, Op):
            return node.op, *node.args
        return getattr(node, "children", ())

    for node in post_order(expr, children):
        fvisit(node)


def all_vars(expr: Expr) -> list[Var]:
    """Every variable in `expr`, whether it is free or bound."""
    return [node for node in post_order(expr) if isinstance(node, Var)]


def bound_vars(expr: Expr) -> list[Var]:
    """The variables that a function or a let in `expr` binds."""
    bound = {var for node in post_order(expr) for var in binders(node)}
    return [var for var in all_vars(expr) if var in bound]


def list_op_freqs(mod: Any) -> dict[str, int]:
    """How often main calls each op."""
    nodes = post_order(as_module(mod)["main"])
    return dict(Counter(node.op_name for node in nodes if isinstance(node, Call) and node.op_name))


def well_formed(expr: Expr) -> bool:
    """Whether each variable is bound at most once, and used only inside what binds it."""
    order = post_order(expr)
    times_bound = Counter(var for node in order for var in binders(node))
    return not left_open(order, times_bound)[expr] and all(count == 1 for count in times_bound.values())


def check_constant(expr: Expr) -> bool:
    """Whether `expr` is a constant, or tuples of them."""
    return all(isinstance(node, Constant | Tuple) for node in post_order(expr))


def all_dtypes(expr: Expr) -> set[str]:
    """The dtypes of the tensors in `expr`."""
    types = (node.checked_type for node in post_order(infer_expr(expr)))
    return {type_.dtype for type_ in types if isinstance(type_, TensorType)}


def count_layers(expr: Expr, valid_ops: Collection[str]) -> int:
    """The most calls to the ops named in `valid_ops` on any one path through `expr`."""
    depth: dict[Expr, int] = {}
    order = post_order(expr)
    values = let_values(order)
    for node in order:
        sources = [values[node]] if node in values else node.children
        before = max((depth.get(source, 0) for source in sources), default=0)
        depth[node] = before + (isinstance(node, Call) and node.op_name in valid_ops)
    return depth[expr]


def _terms_in_each_sum(call: Call) -> Size:
    if call.op_name in ("nn.dense", "nn.matmul", "nn.batch_matmul"):
        return call.args[0].checked_type.shape[-2 if call.attrs.get("transpose_a") else -1]
    if call.op_name in ("nn.conv1d", "nn.conv2d", "nn.conv3d"):
        channels = call.checked_type.shape[call.attrs.data_layout.index("C")]
        return product(call.args[1].checked_type.shape) // (channels or 1)
    return 0


def get_total_mac_number(expr: Expr) -> Size:
    """The multiply-adds in the convolutions and matrix products of `expr`."""
    calls = (node for node in post_order(infer_expr(expr)) if isinstance(node, Call))
    return sum(
        terms * product(call.checked_type.shape) for call in calls if (terms := _terms_in_each_sum(call)) != 0
    )


def extract_fused_functions(mod: IRModule) -> dict[str, Function]:
    """The distinct groups that FuseOps makes of main, by their structural hash."""
    main = FuseOps()(SimplifyInference()(infer_module(mod)))["main"]
    groups = (node for node in post_order(main.body) if isinstance(node, Function))
    return {str(structural_hash(group)): group for group in groups if group.attrs.get("Primitive")}
