"""What tests of Relay passes call, and example networks with random weights."""

from collections import Counter
from typing import Any

import numpy as np

from tvmlite import _names
from tvmlite.errors import UnsupportedError
from tvmlite.ir._expr import Expr, Function
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import Op
from tvmlite.ir.transform import InferType, Pass
from tvmlite.relay.analysis import list_op_freqs
from tvmlite.relay.testing import layers, mlp, resnet
from tvmlite.relay.testing._check_grad import check_grad
from tvmlite.relay.testing._init import create_workload
from tvmlite.runtime.ndarray import NDArray

__all__ = [
    "TempOpAttr", "check_grad", "count_ops", "create_workload", "layers", "mlp", "rand", "resnet",
    "run_infer_type", "run_opt_pass",
]  # fmt: skip


def rand(dtype: str, *shape: int) -> NDArray:
    """Values from NumPy's global generator, uniform in [0, 1) before they are cast."""
    return NDArray(np.asarray(np.random.rand(*shape)).astype(dtype))


def count_ops(expr: Expr) -> Counter[str]:
    """How often each op is called."""
    return Counter(list_op_freqs(expr))


def run_opt_pass(expr: Expr, opt_pass: Pass, import_prelude: bool = False) -> Any:
    """A function or an expression after one pass, with its types."""
    if import_prelude:
        raise UnsupportedError("there is no prelude, since there are no algebraic data types; leave it out")
    main = InferType()(opt_pass(InferType()(IRModule.from_expr(expr))))["main"]
    return main if isinstance(expr, Function) else main.body


def run_infer_type(expr: Expr) -> Any:
    """A function or an expression, with its types."""
    return run_opt_pass(expr, InferType())


class TempOpAttr:
    """Gives an op another rule, such as "FTVMLegalize", for the length of a `with` block."""

    def __init__(self, op_name: str, attr_key: str, attr_value: Any) -> None:
        self._op, self._key, self._value = Op.get(op_name), attr_key, attr_value

    def __repr__(self) -> str:
        return f"<temporary {self._key} of {self._op.name}>"

    def __enter__(self) -> "TempOpAttr":
        self._rule_and_level = self._op._rules.get(self._key)
        self._op.reset_attr(self._key)
        self._op.set_attr(self._key, self._value)
        return self

    def __exit__(self, *_: object) -> None:
        self._op.reset_attr(self._key)
        if self._rule_and_level:
            self._op.set_attr(self._key, *self._rule_and_level)


_names.attach(__name__)
