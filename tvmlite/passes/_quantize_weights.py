"""QuantizeWeights: round large constant weights to int8 or int4, with scales. It changes results.

Only storage changes: activations and sums stay floats. int8 has a scale for each result's weights. int4 has a
scale and a zero point for each group of 32 of those. A row of embeddings is treated as a result's weights, so
a table that is tied to a product stays equal to it.

>>> from tvmlite import IRModule, relay
>>> x, weight = relay.var("x", shape=(1, 64)), relay.const(np.ones((64, 64)))
>>> show(QuantizeWeights("int8")(IRModule.from_expr(relay.nn.dense(x, weight))))
def @main(%x: Tensor[(1, 64), float32]) -> Tensor[(1, 64), float32] {
  %0 = qnn.dequantize(meta[relay.Constant][0], meta[relay.Constant][1], meta[relay.Constant][2], axis=0);
  nn.dense(%x, %0)
}
"""

import functools
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Constant, Expr, Function
from tvmlite.ir._traversal import rewrite
from tvmlite.ir.transform import Pass, PassContext, register_config, register_pass
from tvmlite.ops._composite import cast
from tvmlite.passes._base import typed_pass
from tvmlite.passes._weights import LEAST_NARROWED, Quantised, frozen, table_of, weight_of

WEIGHT_DTYPES = ("int8", "int4")
WEIGHT_DTYPE = "relay.QuantizeWeights.dtype"
_GROUP = 32
_ELEMENTS_AT_ONCE = 1 << 16  # So that the steps on them stay in the cache.

register_config(WEIGHT_DTYPE, str, "", "Round large weights to 'int8' or 'int4'. By default, leave them.")


def _steps(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.rint(values / np.where(scale == 0, 1, scale))


def _int8(rows: np.ndarray) -> tuple[np.ndarray, ...]:
    scale = np.abs(rows).max(1, keepdims=True) / 127
    return _steps(rows, scale).clip(-127, 127).astype("int8"), scale, np.zeros_like(scale, "int8")


def _int4(rows: np.ndarray) -> tuple[np.ndarray, ...]:
    groups = np.pad(rows, [(0, 0), (0, -rows.shape[1] % _GROUP)]).reshape(len(rows), -1, _GROUP)
    low, high = (extreme(groups, -1, keepdims=True, initial=0) for extreme in (np.min, np.max))
    scale = high / 15 - low / 15
    zero = _steps(-low, scale).clip(0, 15)
    integers = (_steps(groups, scale) + zero).clip(0, 15).reshape(len(rows), -1)[:, : rows.shape[1]]
    return integers.astype("int8"), scale[..., 0], zero[..., 0].astype("int8")


def _quantised(weight: Expr, axis: int, dtype: str) -> Quantised | None:
    if not isinstance(weight, Constant) or computed_in(weight.checked_type.dtype) != "float32":
        return None
    values = np.moveaxis(weight.value, axis, 0)
    if values.size < LEAST_NARROWED or not np.isfinite(values).all():
        return None
    is_grouped = dtype == "int4" and values.ndim == 2  # A convolution's weights stop at int8.
    rows, count = values.reshape(len(values), -1), max(64, _ELEMENTS_AT_ONCE * len(values) // values.size)
    pieces = (np.array(rows[n : n + count], "float32", order="C") for n in range(0, len(rows), count))
    integers, scale, zero = map(np.concatenate, zip(*map(_int4 if is_grouped else _int8, pieces)))
    if not is_grouped:
        scale, zero = (x.reshape(-1, *[1] * (values.ndim - 1)) for x in (scale, zero))
    integers = frozen(integers.reshape(values.shape)).value
    result = Quantised(integers, scale, zero, int(is_grouped), _GROUP * is_grouped)
    return result.transposed([*range(1, axis + 1), 0, *range(axis + 1, values.ndim)])


def _quantize(function: Function, dtype: str) -> Function:
    weights = [found for node in post_order(function) if (found := weight_of(node))]
    matrices = [
        np.moveaxis(weight.value, axis, 0) for weight, axis in weights if isinstance(weight, Constant)
    ]

    @functools.cache
    def replacement(weight: Expr, axis: int, dtype: str = dtype) -> Expr | None:
        quantised = _quantised(weight, axis, dtype)
        return quantised and quantised.call()

    @functools.cache
    def new_table(table: Expr) -> Expr | None:
        """Only a product packs two values to a byte, so a table of its own would gain nothing by int4."""
        is_tied = isinstance(table, Constant) and any(np.array_equal(table.value, x) for x in matrices)
        return replacement(table, 0) if is_tied else replacement(table, 0, "int8")

    def rule(_: Expr, node: Any) -> Expr | None:
        if (table := table_of(node)) is not None and (new := new_table(table)) is not None:
            return cast(node.with_children([new, node.args[1]]), node.checked_type.dtype)
        found = weight_of(node)
        if not found or computed_in(node.checked_type.dtype) != "float32":
            return None
        if (new := replacement(*found)) is None:
            return None
        operands = [cast(node.args[0], "float32"), new]  # 16-bit floats are multiplied in that anyway.
        return cast(Call(node.op, operands, {**node.attrs, "out_dtype": ""}), node.checked_type.dtype)

    return rewrite(function, rule)


def checked_weight_dtype(dtype: str) -> str:
    if dtype not in WEIGHT_DTYPES:
        raise InputError(f"weights can be quantised to 'int8' or 'int4', not {dtype!r}")
    return dtype


@register_pass
def QuantizeWeights(dtype: str | None = None) -> Pass:
    """Round large constant weights to "int8" or "int4": by default, as relay.QuantizeWeights.dtype says."""
    if dtype is not None:
        checked_weight_dtype(dtype)

    def transform(function: Function) -> Function:
        chosen = dtype or PassContext.current().setting(WEIGHT_DTYPE)
        return _quantize(function, checked_weight_dtype(chosen)) if chosen else function

    return typed_pass(transform, 0, "QuantizeWeights")
