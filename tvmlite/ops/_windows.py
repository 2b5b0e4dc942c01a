"""Convolution and pooling ops."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._truth import is_users_call
from tvmlite.errors import TVMError, TypeCheckError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Call, Expr
from tvmlite.ir._op import COLUMN_AXIS, WEIGHT_TYPES, Op, OpPattern
from tvmlite.ir._types import TensorType
from tvmlite.ops._define import Builder, define
from tvmlite.ops._spellings import layout_transform
from tvmlite.topi import _pooling, _transposed, _window
from tvmlite.topi._window import SPATIAL, Window, check_layout, has_multiplier, per_axis
from tvmlite.topi._window_spellings import warn_of_dropped_window


def _check_ceil_mode(call: Call) -> None:
    # The input may have no type yet. Whatever is wrong with the call, type inference will say so.
    shape = None
    with contextlib.suppress(TVMError):
        shape = getattr(call.args[0].checked_type, "shape", None)
    with contextlib.suppress(TVMError):
        warn_of_dropped_window(shape, call.attrs)


def _windowed(name: str, compute: Callable[..., Any], **options: Any) -> Builder:
    """The op keeps its input's layout. For another `out_layout`, its builder adds a transpose."""
    build = define(f"nn.{name}", compute, pattern=OpPattern.OUT_ELEMWISE_FUSABLE, support_level=2, **options)

    @functools.wraps(build)
    def build_in_layout(*args: Any, **kwargs: Any) -> Expr:
        call = build(*args, **kwargs)
        attrs = call.attrs
        if attrs.get("ceil_mode") and is_users_call():
            _check_ceil_mode(call)
        layout = attrs.get("layout") or attrs.get("data_layout")
        if attrs.out_layout in ("", layout):
            return call
        return layout_transform(
            Call(call.op, call.args, {**attrs, "out_layout": ""}), layout, attrs.out_layout
        )

    return build_in_layout


def accumulating(array: np.ndarray, dtype: str) -> np.ndarray:
    return array.astype(dtype, copy=False).astype(computed_in(dtype), copy=False)


def _convolution(count: int) -> Builder:
    letters = SPATIAL[count]

    def reference(data: np.ndarray, weight: np.ndarray, attrs: Attrs, result: TensorType) -> np.ndarray:
        """One matrix product for each position in the kernel."""
        order = [attrs.data_layout.index(letter) for letter in "NC" + letters]
        data = accumulating(data, result.dtype).transpose(order)
        weight = accumulating(weight, result.dtype).transpose(
            [attrs.kernel_layout.index(x) for x in "OI" + letters]
        )
        if has_multiplier(data.shape[1], weight.shape, "OI" + letters, attrs.groups):
            weight = weight.reshape(weight.shape[0] * weight.shape[1], 1, *weight.shape[2:])
        window = Window(
            data.shape, "NC" + letters, weight.shape[2:], attrs.strides, attrs.dilation, attrs.padding, False
        )
        (batch, _, *plane), outputs, inputs = window.out_shape, *weight.shape[:2]
        padded = np.pad(data, window.pad_width)
        total = np.zeros((batch, attrs.groups, outputs // attrs.groups, np.prod(plane)), data.dtype)
        for tap in itertools.product(*map(range, weight.shape[2:])):
            steps = zip(tap, window.dilation, plane, window.strides)
            covered = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in steps]
            pixels = padded[slice(None), slice(None), *covered]
            taps = np.moveaxis(weight, (0, 1), (-2, -1))[tap].reshape(*total.shape[1:3], inputs)
            total += taps @ pixels.reshape(batch, attrs.groups, inputs, total.shape[-1])
        return total.reshape(batch, outputs, *plane).transpose(np.argsort(order))

    def weight_types(data: TensorType, attrs: Attrs) -> list[TensorType]:
        if attrs.channels is None or attrs.kernel_size is None:
            raise TypeCheckError("give the weight a shape, or give `channels` and `kernel_size`")
        check_layout(attrs.data_layout, "NC" + letters, len(data.shape))
        check_layout(attrs.kernel_layout, "OI" + letters, len(data.shape))
        inputs = data.shape[attrs.data_layout.index("C")] // per_axis(attrs.groups, 1, "groups")[0]
        sizes = dict(
            zip("OI" + letters, (attrs.channels, inputs, *per_axis(attrs.kernel_size, count, "kernel_size")))
        )
        return [TensorType([sizes[letter] for letter in attrs.kernel_layout], data.dtype)]

    rules = {WEIGHT_TYPES: weight_types, COLUMN_AXIS: lambda attrs, weight: attrs.kernel_layout.index("O")}
    name = f"conv{count}d"
    return _windowed(name, getattr(_window, name), num_inputs=2, reference=reference, rules=rules)


def _transposed_convolution(count: int) -> Builder:
    def weight_types(data: TensorType, attrs: Attrs) -> list[TensorType]:
        (plain,) = Op.get(f"nn.conv{count}d").get_attr(WEIGHT_TYPES)(data, attrs)
        sizes = dict(zip(attrs.kernel_layout, plain.shape))
        sizes |= {"I": sizes["I"] * attrs.groups, "O": sizes["O"] // attrs.groups}
        return [TensorType(list(sizes.values()), data.dtype)]

    name = f"conv{count}d_transpose"
    return _windowed(name, getattr(_transposed, name), num_inputs=2, rules={WEIGHT_TYPES: weight_types})


conv1d, conv2d, conv3d = map(_convolution, SPATIAL)
conv1d_transpose, conv2d_transpose, conv3d_transpose = map(_transposed_convolution, SPATIAL)
POOLS = {name: _windowed(name, compute) for name, compute in _pooling.POOLS.items()}
