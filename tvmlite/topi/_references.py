"""The NumPy references of `topi.testing`. They share no arithmetic with the operators that they check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tvmlite.arith._dtypes import is_float
from tvmlite.errors import InputError
from tvmlite.topi._window_spellings import get_pad_tuple


def log_softmax_python(a_np: np.ndarray, axis: int = 1) -> np.ndarray:
    """The logarithm of the softmax along `axis`, in NumPy."""
    shifted = a_np - a_np.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax_python(a_np: np.ndarray, axis: int = 1) -> np.ndarray:
    """The softmax along `axis`, in NumPy."""
    exponentials = np.exp(a_np - a_np.max(axis, keepdims=True))
    return exponentials / exponentials.sum(axis, keepdims=True)


def layer_norm_python(
    data: np.ndarray, gamma: np.ndarray, beta: np.ndarray | None, axis: Any, epsilon: float = 1e-5
) -> np.ndarray:
    """Normalise over `axis` in float64, then scale by `gamma` and add `beta`."""
    wide, axes = data.astype("float64"), tuple(np.atleast_1d(axis))
    result = (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + epsilon)
    return (result * gamma + (0 if beta is None else beta)).astype(data.dtype)


def dense(
    x: np.ndarray, y: np.ndarray, bias: Any, use_bias: bool = False, use_relu: bool = False,
    out_dtype: str | None = None,
) -> np.ndarray:  # fmt: skip
    """`x @ y.T` in NumPy, then the bias and a ReLU if they are asked for."""
    result = batch_matmul(x, y, out_dtype)
    result = result + np.asarray(bias, result.dtype) if use_bias else result
    return np.maximum(result, 0) if use_relu else result


def batch_matmul(
    x: np.ndarray, y: np.ndarray, out_dtype: str | None = None, trans_x: bool = False, trans_y: bool = True
) -> np.ndarray:
    """`x @ y` in NumPy for each matrix of a batch. By default `y` is transposed first."""
    x, y = x.astype(out_dtype or x.dtype), y.astype(out_dtype or x.dtype)
    return (x.mT if trans_x else x) @ (y.mT if trans_y else y)


def strided_slice_python(
    data: np.ndarray, begin: Any, end: Any, strides: Any, slice_mode: str = "end", axes: Any = None
) -> np.ndarray:
    """A NumPy slice on each of `axes`. With `slice_mode="size"`, `end` holds lengths."""
    slices = [slice(None)] * data.ndim
    for n, axis in enumerate(range(data.ndim) if axes is None else axes):
        start, stop, step = (x[n] if x is not None and n < len(x) else None for x in (begin, end, strides))
        if slice_mode == "size":
            stop, step = None if stop is None or stop < 0 else (start or 0) + stop, None
        slices[axis] = slice(start, stop, step)
    return data[tuple(slices)]


def dilate_python(
    input_np: np.ndarray, strides: Sequence[int], dilation_value: Any = 0.0, out_dtype: str | None = None
) -> np.ndarray:
    """Spread the elements `strides` apart, and fill the gaps with `dilation_value`."""
    shape = [(size - 1) * stride + 1 for size, stride in zip(input_np.shape, strides, strict=True)]
    result = np.full(shape, dilation_value, out_dtype or input_np.dtype)
    result[tuple(slice(None, None, stride) for stride in strides)] = input_np
    return result


def _windows(padded: np.ndarray, size: Sequence[int], strides: Any, dilation: Any = 1) -> np.ndarray:
    """A view whose axes are batch, channel, the window's position, and the position within it."""
    strides, dilation = (np.broadcast_to(each, len(size)) for each in (strides, dilation))
    extents = [(length - 1) * gap + 1 for length, gap in zip(size, dilation)]
    view = sliding_window_view(padded, extents, tuple(range(2, padded.ndim)))  # type: ignore[call-overload]
    return view[:, :, *(slice(None, None, step) for step in (*strides, *dilation))]


def _convolved(
    data: np.ndarray, weight: np.ndarray, stride: Any, padding: Any, groups: int = 1
) -> np.ndarray:
    count, widths = data.ndim - 2, get_pad_tuple(padding, weight.shape[2:])
    padded = np.pad(data, [(0, 0), (0, 0), *zip(widths[:count], widths[count:])])
    windows = _windows(padded, weight.shape[2:], stride)
    summed = [1, *range(-count, 0)]
    dtype = "float64" if is_float(data) else "int64"
    parts = [
        np.tensordot(pixels.astype(dtype), taps.astype(dtype), (summed, summed))
        for pixels, taps in zip(np.split(windows, groups, 1), np.split(weight, groups))
    ]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1).astype(data.dtype)


def conv1d_ncw_python(
    a_np: np.ndarray, w_np: np.ndarray, stride: Any, padding: Any, dilation: Any
) -> np.ndarray:
    """A 1-D convolution in NumPy, of NCW data with an OIW weight."""
    return _convolved(a_np, dilate_python(w_np, [1, 1, *np.atleast_1d(dilation)]), stride, padding)


def conv2d_nchw_python(
    a_np: np.ndarray, w_np: np.ndarray, stride: Any, padding: Any, groups: int = 1
) -> np.ndarray:
    """A 2-D convolution in NumPy, of NCHW data with an OIHW weight."""
    return _convolved(a_np, w_np, stride, padding, groups)


conv3d_ncdhw_python = conv2d_nchw_python


def conv2d_nhwc_python(
    a_np: np.ndarray, w_np: np.ndarray, stride: Any, padding: Any, groups: int = 1
) -> np.ndarray:
    """A 2-D convolution in NumPy, of NHWC data with an HWIO weight."""
    result = _convolved(np.moveaxis(a_np, -1, 1), w_np.transpose(3, 2, 0, 1), stride, padding, groups)
    return np.moveaxis(result, 1, -1)


def depthwise_conv2d_python_nchw(
    input_np: np.ndarray, filter_np: np.ndarray, stride: Any, padding: Any
) -> np.ndarray:
    """Convolve each channel of NCHW data by itself. The filter is (channels, multiplier, height, width)."""
    return _convolved(
        input_np, filter_np.reshape(-1, 1, *filter_np.shape[2:]), stride, padding, len(filter_np)
    )


def depthwise_conv2d_python_nhwc(
    input_np: np.ndarray, filter_np: np.ndarray, stride: Any, padding: Any
) -> np.ndarray:
    """Convolve each channel of NHWC data by itself. The filter is (height, width, channels, multiplier)."""
    data, weight = np.moveaxis(input_np, -1, 1), filter_np.transpose(2, 3, 0, 1)
    return np.moveaxis(depthwise_conv2d_python_nchw(data, weight, stride, padding), 1, -1)


def _channels_first(layout: str) -> list[int]:
    return [layout.index(letter) for letter in "NCDHW" if letter in layout]


def _pooled(values: np.ndarray, counts: Any, pool_type: str, axes: tuple[int, ...]) -> np.ndarray:
    if pool_type not in ("avg", "max"):
        raise InputError(f"there is no pool_type {pool_type!r}; use 'avg' or 'max'")
    if pool_type == "max":
        return values.max(axes)
    if is_float(values):
        return values.sum(axes, "float64") / counts
    totals = values.sum(axes)
    return np.sign(totals) * (np.abs(totals) // np.asarray(counts, totals.dtype))


def poolnd_python(
    np_data: np.ndarray, kernel: Sequence[int], strides: Sequence[int], dilation: Sequence[int],
    padding_before: Sequence[int], padding_after: Sequence[int], pool_type: str,
    count_include_pad: bool = True, ceil_mode: bool = False, dtype: str = "float32",
    layout: str | None = None,
) -> np.ndarray:  # fmt: skip
    """With `ceil_mode`, a last window that starts past the input is dropped, as in tvmlite's operators."""
    order = _channels_first(layout) if layout else list(range(np_data.ndim))
    data, widths, overhang = np_data.transpose(order), [(0, 0), (0, 0)], [(0, 0), (0, 0)]
    geometry = zip(data.shape[2:], kernel, strides, dilation, padding_before, padding_after, strict=True)
    for size, length, stride, gap, before, after in geometry:
        room = size + before + after - (length - 1) * gap - 1
        extra = -room % stride
        widths.append((before, after))
        overhang.append((0, extra if ceil_mode and room + extra < size + before else 0))

    def windows(array: np.ndarray, inside: Any, beyond: Any) -> np.ndarray:
        padded = np.pad(np.pad(array, widths, constant_values=inside), overhang, constant_values=beyond)
        return _windows(padded, kernel, strides, dilation)

    lowest = -np.inf if is_float(data) else np.iinfo(data.dtype).min
    fill, within = lowest if pool_type == "max" else 0, tuple(range(-len(kernel), 0))
    counts = windows(np.ones(data.shape, int), int(count_include_pad), 0).sum(within)
    result = _pooled(windows(data, fill, fill), counts, pool_type, within)
    return result.transpose(np.argsort(order)).astype(dtype)


def adaptive_pool(np_data: np.ndarray, out_size: Any, pool_type: str, layout: str) -> np.ndarray:
    """Pool in NumPy, with windows that are chosen to give a result of `out_size`."""
    order = _channels_first(layout)
    data = np_data.transpose(order)
    counts = np.broadcast_to(out_size, data.ndim - 2).tolist()
    result = np.empty((*data.shape[:2], *counts), data.dtype)
    for at in np.ndindex(*counts):
        spans = zip(at, data.shape[2:], counts)
        window = data[:, :, *(slice(i * size // n, -(-(i + 1) * size // n)) for i, size, n in spans)]
        result[:, :, *at] = _pooled(window, np.prod(window.shape[2:]), pool_type, tuple(range(2, data.ndim)))
    return result.transpose(np.argsort(order))
