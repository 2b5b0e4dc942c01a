"""Convolution and pooling under the names and signatures of TVM's `topi.nn`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite.arith._dims import Size
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.te import Tensor
from tvmlite.topi import _window
from tvmlite.topi._forms import Arguments, second_form_of, warn_of_clash
from tvmlite.topi._pooling import POOLS
from tvmlite.topi._window import SPATIAL, check_layout, per_axis


def get_pad_tuple(padding: Any, kernel: Sequence[int]) -> tuple[int, ...]:
    """The padding before each spatial axis, and then after each. "SAME" puts the odd element before."""
    if padding == "SAME":
        return (*(size // 2 for size in kernel), *((size - 1) // 2 for size in kernel))
    if isinstance(padding, str) and padding != "VALID":
        raise InputError(f"there is no padding {padding!r}; use 'SAME', 'VALID' or numbers")
    return _window.pad_widths(0 if padding == "VALID" else padding, len(kernel))


def _kernel_layout(data_layout: str) -> str:
    """TVM's default: for channels last, the weight's are last too."""
    letters = data_layout.replace("N", "").replace("C", "")
    return "OI" + letters if data_layout.startswith("NC") else letters + "IO"


def _convolve(
    data: Tensor, weight: Tensor, strides: Any, padding: Any, dilation: Any, groups: int, data_layout: str,
    kernel_layout: str | None, out_dtype: str | None,
) -> Tensor:  # fmt: skip
    count = len(data_layout) - 2
    if count not in SPATIAL:
        raise TypeCheckError(f"layout {data_layout!r} is not N, C and 1 to 3 spatial axes")
    kernel_layout = kernel_layout or _kernel_layout(data_layout)
    check_layout(kernel_layout, "OI" + SPATIAL[count], weight.ndim)
    gaps = dict(zip(SPATIAL[count], per_axis(dilation, count, "dilation")))
    extents: Any = [(weight.shape[kernel_layout.index(letter)] - 1) * gap + 1 for letter, gap in gaps.items()]
    return getattr(_window, f"conv{count}d")(
        data, weight, strides, get_pad_tuple(padding, extents), dilation, groups, data_layout=data_layout,
        kernel_layout=kernel_layout, out_dtype=out_dtype or "",
    )  # fmt: skip


def _fits(given: Arguments, kernel_layout: str) -> bool:
    """Whether the weight, read in this layout, may have the data's channels."""
    data, weight, layout = given["data"], given["weight"], given["data_layout"]
    if not data.ndim == weight.ndim == len(layout) == len(kernel_layout) or "C" not in layout:
        return False
    sizes = data.shape[layout.index("C")], weight.shape[kernel_layout.index("I")] * given.get("groups", 1)
    return sizes[0] == sizes[1] or not all(isinstance(size, int) for size in sizes)


def _defaults_differ(given: Arguments) -> bool:
    return "kernel_layout" not in given and not given.get("data_layout", "NC").startswith("NC")


def _is_tvm_convolution(given: Arguments) -> bool:
    if any(isinstance(given.get(name), str) for name in ("padding", "groups", "channels")):
        return True
    if _defaults_differ(given):
        return not _fits(given, "OI" + SPATIAL.get(given["data"].ndim - 2, ""))
    return given.get("kernel_layout") == ""


def _layouts_clash(given: Arguments, theirs: Arguments) -> str | None:
    if not (_defaults_differ(given) and _fits(given, layout := _kernel_layout(given["data_layout"]))):
        return None
    return f"this weight is read as OI{layout[:-2]} here, but as {layout} in TVM. Give kernel_layout."


@second_form_of(_window.conv1d, _is_tvm_convolution, _layouts_clash)
def conv1d(
    data: Tensor, kernel: Tensor, strides: Any = 1, padding: Any = "VALID", dilation: Any = 1,
    groups: int = 1, data_layout: str = "NCW", kernel_layout: str = "", out_dtype: str | None = None,
) -> Tensor:  # fmt: skip
    return _convolve(data, kernel, strides, padding, dilation, groups, data_layout, kernel_layout, out_dtype)


@second_form_of(_window.conv2d, _is_tvm_convolution, _layouts_clash)
def conv2d(
    input: Tensor, filter: Tensor, strides: Any = 1, padding: Any = 0, dilation: Any = 1,
    data_layout: str = "NCHW", kernel_layout: str = "", out_dtype: str | None = None,
) -> Tensor:  # fmt: skip
    return _convolve(input, filter, strides, padding, dilation, 1, data_layout, kernel_layout, out_dtype)


def _conv1d_in(layout: str) -> Callable[..., Tensor]:
    def conv(
        data: Tensor, kernel: Tensor, strides: Any = 1, padding: Any = "VALID", dilation: Any = 1,
        out_dtype: str | None = None,
    ) -> Tensor:  # fmt: skip
        return _convolve(data, kernel, strides, padding, dilation, 1, layout, "", out_dtype)

    conv.__doc__ = f"Convolution of {layout} data with a {_kernel_layout(layout)} weight."
    return conv


def _conv2d_in(layout: str, dtype: str | None = None) -> Callable[..., Tensor]:
    def conv(
        Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, out_dtype: str | None = dtype
    ) -> Tensor:
        return _convolve(Input, Filter, stride, padding, dilation, 1, layout, "", out_dtype)

    conv.__doc__ = f"Convolution of {layout} data with a {_kernel_layout(layout)} weight."
    return conv


def _grouped_in(layout: str, dtype: str | None = None) -> Callable[..., Tensor]:
    def conv(
        Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, groups: int,
        out_dtype: str | None = dtype,
    ) -> Tensor:  # fmt: skip
        return _convolve(Input, Filter, stride, padding, dilation, groups, layout, "", out_dtype)

    conv.__doc__ = f"Convolution of {layout} data with a {_kernel_layout(layout)} weight, in groups."
    return conv


conv1d_ncw, conv1d_nwc = _conv1d_in("NCW"), _conv1d_in("NWC")
conv2d_nchw, conv2d_nhwc = _conv2d_in("NCHW"), _conv2d_in("NHWC", "float32")
group_conv2d_nchw, group_conv2d_nhwc = _grouped_in("NCHW"), _grouped_in("NHWC")
conv3d_ncdhw, conv3d_ndhwc = _grouped_in("NCDHW"), _grouped_in("NDHWC", "float32")


def depthwise_conv2d_nchw(
    Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, out_dtype: str | None = None
) -> Tensor:
    """Convolve each channel alone. The weight's shape is (channels, multiplier, height, width)."""
    return _depthwise(Input, Filter, stride, padding, dilation, "NCHW", "OIHW", out_dtype)


def depthwise_conv2d_nhwc(
    Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, kernel_layout: str = "HWOI",
    out_dtype: str | None = None,
) -> Tensor:  # fmt: skip
    """Convolve each channel alone. In the weight, O counts the channels and I is the multiplier."""
    return _depthwise(Input, Filter, stride, padding, dilation, "NHWC", kernel_layout, out_dtype)


def _depthwise(
    data: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any, layout: str, kernel_layout: str,
    out_dtype: str | None,
) -> Tensor:  # fmt: skip
    check_layout(kernel_layout, "OIHW", weight.ndim)
    channels: Any = weight.shape[kernel_layout.index("O")]
    if channels == 1:  # One group, in which the multiplier is the count of results.
        kernel_layout = kernel_layout.translate(str.maketrans("OI", "IO"))
    return _convolve(data, weight, stride, padding, dilation, channels, layout, kernel_layout, out_dtype)


def warn_of_dropped_window(shape: Sequence[Size] | None, options: Arguments) -> None:
    """With ceil_mode, TVM keeps a last window that starts past the input. tvmlite, like ONNX, drops it."""
    layout = options["layout"]
    count = len(layout) - 2
    check_layout(layout, "NC" + SPATIAL.get(count, "W"), len(layout if shape is None else shape))
    sizes, strides, gaps = (
        per_axis(options[name], count, name) for name in ("pool_size", "strides", "dilation")
    )
    widths = _window.pad_widths(options["padding"], count)
    for n, letter in enumerate(SPATIAL[count]):
        extent, stride, after = (sizes[n] - 1) * gaps[n] + 1, strides[n], widths[count + n]
        room = None if shape is None else shape[layout.index(letter)] + widths[n] + after - extent
        # How far TVM's last window reaches past the padding; for an unknown size, how far it may.
        reach = -room % stride if isinstance(room, int) else stride - 1
        if reach and isinstance(after, int) and reach + after >= extent:
            warn_of_clash(
                f"with ceil_mode, a last window along {letter} that starts past the input is dropped here, "
                "but kept in TVM, whose result is then 1 longer. Add padding in place of ceil_mode to choose."
            )
            return


def _warning_of_ceil_mode(pool: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(pool)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        result, given = pool(*args, **kwargs), inspect.signature(pool).bind(*args, **kwargs)
        given.apply_defaults()
        if given.arguments.get("ceil_mode"):
            warn_of_dropped_window(given.arguments["data"].shape, given.arguments)
        return result

    return call


SPELT_POOLS = {name: _warning_of_ceil_mode(pool) for name, pool in POOLS.items()}


def _pool(pool_type: str, name: str) -> Callable[..., Tensor]:
    if pool_type not in ("avg", "max"):
        raise InputError(f"there is no pool_type {pool_type!r}; use 'avg' or 'max'")
    return SPELT_POOLS[name.format(pool_type)]


def _sliding(count: int) -> Callable[..., Tensor]:
    def pool(
        data: Tensor, kernel: Any, stride: Any, dilation: Any, padding: Any, pool_type: str,
        ceil_mode: bool = False, layout: str = "NC" + SPATIAL[count], count_include_pad: bool = True,
    ) -> Tensor:  # fmt: skip
        counting = {"count_include_pad": count_include_pad} if pool_type == "avg" else {}
        ours = _pool(pool_type, f"{{}}_pool{count}d")
        return ours(data, kernel, stride, dilation, padding, layout, ceil_mode=ceil_mode, **counting)

    pool.__doc__ = f"The mean or the greatest element of each window over a {count}-D image."
    return pool


def _adaptive(count: int) -> Callable[..., Tensor]:
    def pool(data: Tensor, output_size: Any, pool_type: str, layout: str = "NC" + SPATIAL[count]) -> Tensor:
        return _pool(pool_type, f"adaptive_{{}}_pool{count}d")(data, output_size, layout)

    pool.__doc__ = f"Pooling by windows that cover a {count}-D image in `output_size` steps."
    return pool


pool1d, pool2d, pool3d = map(_sliding, SPATIAL)
adaptive_pool1d, adaptive_pool, adaptive_pool3d = map(_adaptive, SPATIAL)


def global_pool(data: Tensor, pool_type: str, layout: str = "NCHW") -> Tensor:
    """The mean or the greatest element over height and width, which keep size 1."""
    return _pool(pool_type, "global_{}_pool2d")(data, layout)
