"""FastMath on scalars: which kernel takes a function's place, and the expression with that in it.

The pass over graphs and `tvm.build` both come here. A choice is a word or a number, so that a call can hold
it: "default", the name of a table, an rtol, or the name of a kernel that a user registered.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tvmlite.arith._dtypes import computed_in, is_widened, unit_roundoff
from tvmlite.arith._expr import Apply, Branch, Expr, apply, if_then_else
from tvmlite.arith._intrinsics import of_kernel
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError
from tvmlite.ir._context import PassContext, register_config, warn_user
from tvmlite.ir._op import FAST_FORM, Op
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._intrinsics import is_library_call
from tvmlite.mathlib._scalar_kernel import ScalarKernel, check_choice, checked_tolerance, choose_kernel
from tvmlite.tir._nodes import PrimFunc, walk
from tvmlite.tir._rewrite import map_values

LEVEL = 4

Choice = str | float
Choices = Mapping[tuple[str, str], Choice]  # By the name of a function or an op, and a dtype.

register_config("relay.FastMath.rtol", float, None, "Use the cheapest kernels within this relative error.")
register_config("relay.FastMath.atol", float, None, "Fit whole expressions within atol + rtol * |value|.")
register_config("relay.FastMath.table", str, None, 'With "published", use the classic coefficients.')


def fast_form_key(which: str) -> str:
    """The attribute of an op that holds its registered kernel for a dtype, or the one of this name."""
    return FAST_FORM + which


@dataclass(frozen=True)
class Request:
    """The accuracy that FastMath is asked for."""

    rtol: float | None = None
    table: str | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        check_choice(self.rtol, self.table)
        if self.atol is not None and checked_tolerance("atol", self.atol) and self.table is not None:
            raise InputError("give atol or table, not both: a published table has the accuracy that it has")

    @staticmethod
    def of_context() -> "Request":
        config = PassContext.current().config
        return Request(*(config.get(f"relay.FastMath.{key}") for key in ("rtol", "table", "atol")))

    def registered(self, op: Op, dtype: str) -> Choice | None:
        """The fast form that a user gave `op`, if it is accurate enough."""
        if (kernel := op.get_attr(fast_form_key(dtype))) is None or self.table:
            return None
        record, rtol, atol = kernel.record, self.rtol or 0.0, self.atol or 0.0
        if not (rtol or atol) or (record.rtol <= rtol and record.atol <= atol):
            return kernel.name
        warn_user(
            f"FastMath leaves out the fast form of {op.name}: it is proven to rtol={record.rtol:g} and "
            f"atol={record.atol:g}, not to rtol={rtol:g} and atol={atol:g}. Raise these, or fit it tighter."
        )
        return None

    def from_library(self, function: str, dtype: str) -> Choice | None:
        if function in DEFINITIONS and computed_in(dtype) not in DEFINITIONS[function].ulps:
            return None
        if self.rtol is None:
            return self.table or "default"
        # Rounding a result that was computed in a wider dtype uses up part of the tolerance.
        budget = self.rtol - unit_roundoff(dtype) * 1.001 if is_widened(dtype) else self.rtol
        if budget > 0 and choose_kernel(function, computed_in(dtype), budget):
            return budget
        warn_user(
            f"FastMath has no {dtype} {function} within rtol={self.rtol:g}, so the exact op stays. "
            "Raise rtol."
        )
        return None

    def choices(self, calls: Iterable[tuple[str, str]]) -> Choices:
        """For those of these functions and dtypes that have a fast form within the request."""
        return {
            (name, dtype): choice
            for name, dtype in calls
            if (choice := self.registered(Op.get(name), dtype) or self.from_library(name, dtype))
        }


def library_options(choice: Choice) -> dict[str, Any]:
    """A choice from the library, as `choose_kernel` and the `fast_` ops take it."""
    if isinstance(choice, str):
        return {"rtol": None, "table": None if choice == "default" else choice}
    return {"rtol": choice, "table": None}


def fast_value(name: str, choice: Choice, x: Expr, exact: Expr) -> Expr:
    """What takes the place of `exact`, which is the function or op `name` of `x`."""
    if name not in DEFINITIONS or str(choice).startswith("approximation_"):
        if registered := Op.get(name).get_attr(fast_form_key(str(choice))):
            return _guarded(registered, x, exact)
        raise InputError(
            f"FastMath gave {name} the fast form {choice!r}, which is not registered in this process; "
            "call relay.op.register_fast_form with the same record first. If the op has been defined again "
            "since, run FastMath again, on the program as it was before."
        )
    kernel = choose_kernel(name, computed_in(x.dtype), **library_options(choice))
    return exact if kernel is None else apply(of_kernel(kernel), x)


def _guarded(kernel: ScalarKernel, x: Expr, exact: Expr) -> Expr:
    fitted, (low, high) = apply(of_kernel(kernel), x), kernel.record.interval
    if kernel.record.form.startswith("clamped"):
        return fitted
    return if_then_else(apply("likely", apply("logical_and", x >= low, x <= high)), fitted, exact)


def _open_parts(node: Expr) -> Sequence[Expr]:
    """The children of a node, less the lanes that a fast form has left to the exact formula."""
    match node:
        case Branch(children=(Apply(name="likely"), Apply(intrinsic=intrinsic), _)) if intrinsic.kernel:
            return node.children[:2]
    return node.children


def calls_in(roots: Iterable[Expr]) -> Counter[tuple[str, str]]:
    """How often each function of the library is called, in each dtype."""
    nodes = (node for root in roots for node in post_order(root, _open_parts))
    return Counter((node.name, node.dtype) for node in nodes if is_library_call(node))


def library_calls(function: PrimFunc) -> Counter[tuple[str, str]]:
    return calls_in(root for statement in walk(function.body) for root in statement._inputs)


def fast_expression(root: Expr, choices: Choices) -> Expr:
    done: dict[Expr, Expr] = {}
    for node in post_order(root):
        children = [done[child] for child in node.children]
        if len(_open_parts(node)) < len(children):
            children[2] = _over_fast_operand(node, done)
        is_same = all(new is old for new, old in zip(children, node.children))
        done[node] = new = node if is_same else node.with_children(children)
        if is_library_call(new) and (choice := choices.get((new.name, new.dtype))):
            done[node] = fast_value(new.name, choice, new.a, new)
    return done[root]


def _over_fast_operand(guard: Expr, done: Mapping[Expr, Expr]) -> Expr:
    """The exact side of a fast form. It stays exact, but takes the same operand as the fitted side."""
    _, fitted, exact = guard.children
    new = {fitted.children[0]: done[fitted.children[0]]}
    for node in post_order(exact, lambda node: () if node in new else node.children):
        if node not in new:
            children = [new[child] for child in node.children]
            is_same = all(child is old for child, old in zip(children, node.children))
            new[node] = node if is_same else node.with_children(children)
    return new[exact]


def fast_loops(
    function: PrimFunc, request: Request, is_wanted: Callable[[str], bool] = lambda name: True
) -> PrimFunc:
    """`function` with the fast form of each function that it calls."""
    if function.attrs.get("SkipOptimization"):
        return function
    choices = request.choices(call for call in library_calls(function) if is_wanted(call[0]))
    return map_values(function, lambda root: fast_expression(root, choices)) if choices else function
