"""Scaling images along height and width."""

import math

from tvmlite.arith._dims import Size
from tvmlite.errors import TypeCheckError, UnsupportedError
from tvmlite.te import Tensor
from tvmlite.topi._axes import require_floats
from tvmlite.topi._resize import resize2d
from tvmlite.topi._window import check_layout


def _scaled(size: Size, scale: float) -> Size:
    if not (isinstance(scale, int | float) and 0 < scale < math.inf):
        raise TypeCheckError(f"a scale is a number above 0, not {scale!r}")
    if isinstance(size, int):
        return round(size * scale)
    if scale % 1:
        raise UnsupportedError(
            f"the symbolic size {size} is scaled only by whole numbers; use image.resize2d, or give the "
            "input a fixed height and width"
        )
    return size * int(scale)


def upsampling(
    data: Tensor,
    scale_h: float = 1,
    scale_w: float = 1,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
) -> Tensor:
    """Scale height and width, by method "nearest_neighbor" or "bilinear".

    The first pixels of input and result coincide; with `align_corners`, so do the last.
    """
    check_layout(layout, "NCHW", data.ndim)
    if method not in ("nearest_neighbor", "bilinear"):
        raise UnsupportedError(f"upsampling has no method {method!r}; use 'nearest_neighbor' or 'bilinear'")
    if method == "bilinear":
        require_floats(data)
    size = [_scaled(data.shape[layout.index(x)], scale) for x, scale in (("H", scale_h), ("W", scale_w))]
    mode = "align_corners" if align_corners else "asymmetric"
    return resize2d(data, size, None, layout, method.removeprefix("bi"), mode)
