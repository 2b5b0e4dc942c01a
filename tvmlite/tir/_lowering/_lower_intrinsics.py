"""From the functions of the math library to code: a kernel for each, or a call to the C library.

A kernel that is branch-free only over its usual range is opened up, so that the loop sees the rare lanes.
"""

from tvmlite.arith._expr import Apply, Expr
from tvmlite.mathlib._intrinsics import exact_code, is_library_call
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._rewrite import map_expression, map_values


def open_kernels(function: PrimFunc) -> PrimFunc:
    return map_values(function, lambda root: map_expression(root, _opened))


def lower_intrinsics(function: PrimFunc) -> PrimFunc:
    """The last step before code. Until then `T.exp` stays, for readers and for users' passes."""
    return map_values(open_kernels(function), lambda root: map_expression(root, _lowered))


def _opened(node: Expr) -> Expr:
    kernel = node.intrinsic.kernel if isinstance(node, Apply) else None
    return kernel.expanded(node.children[0]) if kernel and kernel.usual else node


def _lowered(node: Expr) -> Expr:
    return exact_code(node.name, node.a) if is_library_call(node) else node
