"""FastMath's first step, given `atol`: one proven fit in the place of each whole expression of one variable.

An expression is a largest group of elementwise ops that reads one tensor and otherwise only numbers. A value
that is needed outside the group is computed anyway, so it ends one expression and may start the next. The ops
are known only by their formulas, so users' own count too. docs/expressions.md says what can be fitted.

>>> from tvmlite import relay
>>> x = relay.var("x", shape=(4,))
>>> mish = relay.Function([x], x * relay.tanh(relay.log(relay.exp(x) + relay.const(1.0))))
>>> (found,) = expressions_in(mish, Request(rtol=1e-3, atol=1e-3))
>>> found.formula, with_fits(mish, [found]).body.op.name
('x * tanh(log(exp(x) + 1))', 'fast_expression')
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tvmlite.arith import _expr as scalar
from tvmlite.arith._dtypes import NATIVE_FLOATS
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Constant, Expr, Function
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import COMPUTE, FAST_MATH, PATTERN, SCHEDULE, Op, OpPattern
from tvmlite.ir._traversal import consumers, rewrite
from tvmlite.ir._types import TensorType, flatten
from tvmlite.mathlib._intrinsics import is_library_call
from tvmlite.mathlib._ranges import name_of
from tvmlite.mathlib._whole import _text
from tvmlite.mathlib._whole._cached import fit_or_reason
from tvmlite.mathlib._whole._fit import WholeFit
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.ops._fast_computes import pointwise_formula
from tvmlite.ops._tensor import fast_expression
from tvmlite.tir import _fast_math
from tvmlite.tir._fast_math import Request
from tvmlite.tir._rewrite import map_expression

EXPRESSIONS = "expressions"  # Their name in FastMath's `ops`.

Formula = Callable[..., scalar.Expr]


@dataclass(frozen=True)
class Found:
    """`root` is `formula`, where x is `variable`."""

    root: Expr
    variable: Expr
    formula: str
    fit: WholeFit | None = None
    reason: str = ""  # Why there is no fit.
    cost_op_by_op: int = 0

    def __str__(self) -> str:
        if (fit := self.fit) is None:
            lines = [f"left alone: {self.reason}"]
        else:
            low, high = fit.interval
            is_whole = min(-low, high) == np.finfo("float32").max
            where = "every finite x" if is_whole else f"x in [{low:.6g}, {high:.6g}]"
            lines = [
                f"fit:   {fit}",
                f"bound: {fit.atol:g} + {fit.rtol:g} |value|, proven for {where}; others take the formula",
                f"cost:  {fit.cost} instructions a vector, for {self.cost_op_by_op} op by op",
            ]
        return "\n".join([self.formula, *(f"  {line}" for line in lines)])


def expressions_in(function: Function, request: Request) -> list[Found]:
    """Those that call a costly function: any other is cheap as it is."""
    if function.attrs.get("SkipOptimization"):
        return []
    order: list[Expr] = post_order(function)
    formulas = {node: formula for node in order if (formula := _formula_of(node))}
    found = []
    for root, members in _groups(order, formulas).items():
        variables = {arg for member in members for arg in _tensors(member)} - set(members)
        if len(variables) != 1 or (variable := variables.pop()).checked_type != root.checked_type:
            continue
        values: dict[Expr, scalar.Expr] = {variable: scalar.Load((), root.checked_type.dtype, "x")}
        for member in members:
            values[member] = formulas[member](
                *(values[x] if x in values else _number(x) for x in member.args)
            )
        if any(map(_is_costly, post_order(values[root]))):
            found.append(_fitted(root, variable, values[root], request))
    return found


def with_fits(function: Function, found: Sequence[Found]) -> Function:
    fits = {each.root: each for each in found if each.fit}
    done: dict[Expr, Expr] = {}

    def rule(old: Expr, new: Expr) -> Expr:
        each = fits.get(old)
        done[old] = fast_expression(done[each.variable], **asdict(each.fit)) if each and each.fit else new
        return done[old]

    return infer_expr(rewrite(function, rule)) if fits else function


def described(mod: IRModule, request: Request) -> list[str]:
    """What FastMath makes of each distinct expression in a module, in words."""
    if not request.atol:
        return []
    functions = (x for _, x in infer_module(mod).items() if isinstance(x, Function))
    found = (each for function in functions for each in expressions_in(function, request))
    texts = Counter(map(str, found))
    return [
        text if count == 1 else text.replace("\n", f"  ({count} times)\n", 1) for text, count in texts.items()
    ]


def _is_number(node: Expr) -> bool:
    return isinstance(node, Constant) and node.value.size == 1


def _number(node: Any) -> scalar.Expr:
    return scalar.const(node.value.flat[0], node.checked_type.dtype)


def _tensors(call: Any) -> list[Expr]:
    return [arg for arg in call.args if not _is_number(arg)]


def _is_costly(node: scalar.Expr) -> bool:
    return is_library_call(node) or (name_of(node) == "power" and _cheaper_power(node) is node)


def _cheaper_power(node: Any) -> scalar.Expr:
    """For these exponents `power` calls nothing, and costs about what a division does."""
    is_cheap = (
        name_of(node) == "power" and isinstance(node.b, scalar.Const) and node.b.value in (2, -1, 0.5, 1)
    )
    return node.a / node.b if is_cheap else node


def _formula_of(node: Expr) -> Formula | None:
    """A call as a function of one element of each argument, if it can be part of an expression."""
    if not (isinstance(node, Call) and isinstance(op := node.op, Op) and op.has_attr(COMPUTE)):
        return None
    # An op with a schedule or a fast form of its user's keeps that.
    is_spoken_for = FAST_MATH in node.attrs or any(
        map(op.has_attr, (SCHEDULE, *map(_fast_math.fast_form_key, NATIVE_FLOATS)))
    )
    types: list[Any] = [each.checked_type for each in (node, *node.args)]
    if is_spoken_for or op.get_attr(PATTERN) not in (OpPattern.ELEMWISE, OpPattern.BROADCAST):
        return None
    if not all(isinstance(each, TensorType) for each in types) or not _tensors(node):
        return None
    if any(arg.checked_type.shape != types[0].shape for arg in _tensors(node)):
        return None
    inputs = [placeholders(each) for each in types[1:]]
    (output,) = flatten(apply_compute(op, node.attrs, inputs, types[0]))
    if (formula := pointwise_formula(inputs, output)) is None:
        return None
    operands = [
        _number(x) if _is_number(x) else scalar.Load((), x.checked_type.dtype, "x") for x in node.args
    ]
    steps = post_order(formula(*operands))
    return formula if all(isinstance(x, scalar.Load) or _text.can_be_written(x) for x in steps) else None


def _groups(order: Sequence[Expr], formulas: Mapping[Expr, Formula]) -> dict[Any, list[Any]]:
    """The calls of each expression, in order, by its last one."""
    users, ends = consumers(order), set[Expr]()
    for _ in range(2):  # The first round finds the values that are needed elsewhere.
        sources: dict[Expr, Expr] = {}
        for node in filter(formulas.__contains__, order):
            own = {x if x in ends else sources.get(x, x) for x in _tensors(node)}
            if len(own) == 1:
                sources[node] = own.pop()
        roots: dict[Expr, Expr] = {}
        for node in reversed(sources):
            above = {roots.get(user) for user in users[node]}
            root = above.pop() if len(above) == 1 else None
            is_inner = root is not None and root.checked_type.dtype != "bool" and node not in ends
            roots[node] = root if root and is_inner else node
        ends |= set(roots.values())
    groups: dict[Expr, list[Expr]] = {}
    for node in sources:
        groups.setdefault(roots[node], []).append(node)
    return groups


def _fitted(root: Expr, variable: Expr, value: scalar.Expr, request: Request) -> Found:
    if (text := _text.text_of(value)) is None:
        names = dict.fromkeys(map(name_of, filter(_is_costly, post_order(value))))
        return Found(root, variable, f"an expression in {', '.join(names)}", reason="it is too long")
    if value.dtype != "float32":
        return Found(root, variable, text, reason=f"only float32 is fitted, not {value.dtype}")
    value = map_expression(_text.expression_of(text, _text.X), _cheaper_power)
    cost = scalar.cost_of(_fast_math.fast_expression(value, request.choices(_fast_math.calls_in([value]))))
    answer = fit_or_reason(text, float(request.rtol or 0), float(request.atol or 0), cost)
    fit, reason = (None, answer) if isinstance(answer, str) else (answer, "")
    return Found(root, variable, text, fit, reason, cost)
