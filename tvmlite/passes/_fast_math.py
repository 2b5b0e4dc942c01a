"""FastMath: replace exp, log, tanh and the rest of the math library by faster kernels with proven bounds.

An op of the library becomes its `fast_` op, and a loop function calls the fast kernels. Any other op stays,
with an attribute that says what to replace in its compute. docs/accuracy.md gives the errors.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=(4,))
>>> show(FastMath()(IRModule.from_expr(relay.tanh(x))))
def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
  fast_tanh(%x)
}
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.arith._dtypes import NATIVE_FLOATS
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Expr, Function
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import COMPUTE, FAST_MATH, READS_INSIDE, Op
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import TensorType, flatten
from tvmlite.ir.transform import FunctionPass, Pass, PassContext, register_pass
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.ops._call_packed import CALL_PACKED
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.ops._fast_computes import formula_of, stages_between
from tvmlite.passes._whole_expressions import EXPRESSIONS, expressions_in, with_fits
from tvmlite.te._tensor import ComputeOp, Tensor
from tvmlite.tir._fast_math import (
    LEVEL,
    Choices,
    Request,
    calls_in,
    fast_form_key,
    fast_loops,
    library_calls,
    library_options,
)
from tvmlite.tir._nodes import PrimFunc

FAST_OPS = {name: Op.get(f"fast_{name}") for name in DEFINITIONS} | {"nn.softmax": Op.get("nn.fast_softmax")}
_COMPOSITE = ("nn.log_softmax",)  # The other built-in ops that call functions of the library.


def _is_users(op: Op) -> bool:
    is_built_in = op.get_attr(READS_INSIDE) is op.get_attr(COMPUTE) or op in (CALL_TIR, CALL_PACKED)
    return op.has_attr(COMPUTE) and not is_built_in


class Rewriter:
    """One run of the pass. `replaced` counts by the names that `ops` takes."""

    def __init__(self, request: Request, ops: Iterable[str] | None = None) -> None:
        self.request, self.ops = request, None if ops is None else set(ops)
        self.replaced = Counter[str]()
        self._loops: dict[PrimFunc, PrimFunc] = {}

    def wants(self, name: str) -> bool:
        return self.ops is None or name in self.ops

    def loops(self, function: PrimFunc) -> PrimFunc:
        if function not in self._loops:
            self._loops[function] = fast = fast_loops(function, self.request, self.wants)
            self._loops[fast] = fast
            for (name, _), count in (library_calls(function) - library_calls(fast)).items():
                self.replaced[name] += count
        return self._loops[function]

    def graph(self, function: Function) -> Function:
        def rule(old: Call, new: Expr) -> Expr | None:
            return self._call(old, new) if isinstance(new, Call) and isinstance(new.op, Op) else None

        if self.request.atol and self.wants(EXPRESSIONS):
            found = expressions_in(function, self.request)
            self.replaced[EXPRESSIONS] += sum(each.fit is not None for each in found)
            function = with_fits(function, found)
        return rewrite(function, rule)

    def _call(self, typed: Call, call: Call) -> Expr | None:
        op, result = call.op, typed.checked_type
        if op is CALL_TIR:
            fast = self.loops(call.attrs.func)
            return None if fast is call.attrs.func else Call(op, call.args, {**call.attrs, "func": fast})
        is_open = isinstance(result, TensorType) and FAST_MATH not in call.attrs
        if is_open and self.wants(op.name) and (choices := self._fast_form(typed)):
            self.replaced[op.name] += 1
            return _marked(call, choices)
        if is_open and (name := op._built_in_as) in FAST_OPS and self.wants(name):
            if (choice := self.request.from_library(name.removeprefix("nn."), result.dtype)) is None:
                return None
            self.replaced[name] += 1
            return Call(FAST_OPS[name], call.args, {**call.attrs, **library_options(choice)})
        if _is_users(op) or (op.name in _COMPOSITE and self.wants(op.name)):
            return _marked(call, choices) if (choices := self._inside(typed)) else None
        return None

    def _fast_form(self, call: Call) -> Choices:
        op, dtype = call.op, call.checked_type.dtype
        if not op.has_attr(fast_form_key(dtype)) or call.attrs != op._complete_attrs({}):
            return {}
        choice = formula_of(*_tensors_of(call)) and self.request.registered(op, dtype)
        return {(op.name, dtype): choice} if choice else {}

    def _inside(self, call: Call) -> Choices:
        stages = (stage.op for stage in stages_between(*_tensors_of(call)))
        calls = calls_in(stage.value for stage in stages if isinstance(stage, ComputeOp))
        choices = self.request.choices(x for x in calls if self.wants(x[0]) or self.wants(call.op.name))
        if call.op.name in _COMPOSITE:
            self.replaced.update([call.op.name] * bool(choices))
        else:
            self.replaced.update(name for name, dtype in calls.elements() if (name, dtype) in choices)
        return choices


def _tensors_of(call: Call) -> tuple[list[Tensor], list[Tensor]]:
    inputs = [placeholders(arg.checked_type) for arg in call.args]
    return flatten(inputs), flatten(apply_compute(call.op, call.attrs, inputs, call.checked_type))


def _marked(call: Call, choices: Choices) -> Expr:
    listed = [*call.attrs.get(FAST_MATH, ()), *((*key, choice) for key, choice in choices.items())]
    return Call(call.op, call.args, {**call.attrs, FAST_MATH: listed})._called(call._name_hint)


class _FastMath(Pass):
    def __init__(self, request: Request, ops: list[str] | None) -> None:
        super().__init__(LEVEL, "FastMath", ["InferType"])
        self._request, self._ops = request, ops
        self._replaced = Counter[str]()  # By the last run, for `compare`.

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        rewriter = Rewriter(Request.of_context() if self._request == Request() else self._request, self._ops)
        mod = infer_module(mod)
        mod = mod._but({name: rewriter.loops(x) for name, x in mod.items() if isinstance(x, PrimFunc)})
        on_graphs = FunctionPass(lambda function, *_: rewriter.graph(function), LEVEL, self.info.name)
        self._replaced = rewriter.replaced
        return on_graphs._transform(mod, context)


def with_counts(fast_math: Any, mod: IRModule) -> tuple[IRModule, dict[str, int]]:
    """What a FastMath pass makes of `mod`, and how many calls it replaces, by the names that `ops` takes."""
    result, counts = fast_math(mod), fast_math._replaced
    return result, {name: counts[name] for name in (*FAST_OPS, *counts) if counts[name]}


def _checked_name(name: str) -> str:
    known = [*FAST_OPS, *_COMPOSITE, EXPRESSIONS]
    op = Op.get(name) if name in Op.list_op_names() else None
    if name in known or (op and (_is_users(op) or any(op.has_attr(fast_form_key(x)) for x in NATIVE_FLOATS))):
        return name
    raise InputError(
        f"FastMath does not replace {name!r}.{did_you_mean(str(name), known)} ops is a list of your own ops, "
        f"ops with a registered fast form, and {', '.join(known)}"
    )


@register_pass
def FastMath(
    rtol: float | None = None,
    table: str | None = None,
    ops: Iterable[str] | None = None,
    atol: float | None = None,
) -> Pass:
    """Replace exp, log, tanh, softmax and their kin by fast approximations.

    With `rtol`, the cheapest kernels within that relative error; with `table="published"`, the classic forms.
    With `atol`, an elementwise expression of one variable becomes one fit within `atol + rtol * abs(value)`,
    where that is cheaper. Given none of these, it reads them from the context's config. `ops` names what to
    replace, if not all: a function counts in your ops and loop functions too, an op of yours stands for every
    function in it, and "expressions" for the whole expressions.
    """
    ops = [ops] if isinstance(ops, str) else ops
    return _FastMath(Request(rtol, table, atol), None if ops is None else list(map(_checked_name, ops)))
