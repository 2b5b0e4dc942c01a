"""FastMath: replace exp, tanh, erf, sigmoid and softmax by vectorised approximations with proven bounds.

The exact ops call libm an element at a time, which also keeps the loop around them scalar. The fast ones
are inlined polynomials, so the whole fused loop vectorises. docs/accuracy.md gives their errors.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=(4,))
>>> show(FastMath()(IRModule.from_expr(relay.tanh(x))))
def @main(%x: Tensor[(4), float32]) -> Tensor[(4), float32] {
  fast_tanh(%x)
}
"""

import functools
from collections.abc import Iterable
from typing import Any

from tvmlite.arith._dtypes import computed_in, is_widened, unit_roundoff
from tvmlite.errors import InputError
from tvmlite.ir._context import warn_user
from tvmlite.ir._expr import Call, Function
from tvmlite.ir._op import Op
from tvmlite.ir._traversal import rewrite_calls
from tvmlite.ir.transform import Pass, PassContext, register_config, register_pass
from tvmlite.mathlib._definitions import DEFINITIONS as ELEMENTWISE
from tvmlite.mathlib._scalar_kernel import check_choice, choose_kernel
from tvmlite.passes._base import typed_pass

FAST_OPS = {name: f"fast_{name}" for name in ELEMENTWISE} | {"nn.softmax": "nn.fast_softmax"}

register_config("relay.FastMath.rtol", float, None, "Use the cheapest kernels within this relative error.")
register_config("relay.FastMath.table", str, None, 'With "published", use the classic coefficients.')


def _replace(call: Call, rtol: float | None, table: str | None) -> Call | None:
    function, dtype = call.op.name.removeprefix("nn."), call.checked_type.dtype
    # Rounding a result that was computed in a wider dtype uses up part of the tolerance.
    budget = rtol - unit_roundoff(dtype) * 1.001 if rtol is not None and is_widened(dtype) else rtol
    if (budget is not None and budget <= 0) or choose_kernel(
        function, computed_in(dtype), budget, table
    ) is None:
        warn_user(
            f"FastMath has no {dtype} {function} within rtol={rtol:g}, so the exact op stays. Raise rtol."
        )
        return None
    return Call(Op.get(FAST_OPS[call.op.name]), call.args, {**call.attrs, "rtol": budget, "table": table})


@register_pass
def FastMath(rtol: float | None = None, table: str | None = None, ops: Iterable[str] | None = None) -> Pass:
    """Replace exp, tanh, erf, sigmoid and softmax by fast approximations.

    With `rtol`, the cheapest kernels within that relative error; with `table="published"`, the classic forms.
    Given neither, it reads them from the context's config. `ops` names the ops to replace, if not all.
    """
    check_choice(rtol, table)
    names = list(FAST_OPS if ops is None else ops)
    if unknown := [name for name in names if name not in FAST_OPS]:
        raise InputError(
            f"FastMath does not replace {unknown[0]!r}; ops is a list from {', '.join(FAST_OPS)}"
        )

    def transform(function: Function) -> Function:
        chosen: dict[str, Any] = {"rtol": rtol, "table": table}
        if rtol is None and table is None:
            chosen = {key: PassContext.current().setting(f"relay.FastMath.{key}") for key in chosen}
            check_choice(**chosen)
        return rewrite_calls(function, dict.fromkeys(names, functools.partial(_replace, **chosen)))

    return typed_pass(transform, 4, "FastMath")
