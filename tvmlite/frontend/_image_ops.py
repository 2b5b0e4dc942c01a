"""Converters for operators that change the height and width of images."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import FLOATS
from tvmlite.errors import FormatError, UnsupportedError
from tvmlite.frontend._node import Node, converts, dtype_of, in_float32, rank_of, shape_of
from tvmlite.ir._expr import Expr
from tvmlite.ops import _image
from tvmlite.ops._composite import cast, matmul
from tvmlite.topi._axes import checked_axes, replaced
from tvmlite.topi._resize import as_ratio
from tvmlite.topi._window import SPATIAL, per_axis


@converts("DepthToSpace", "SpaceToDepth")
def _pixel_blocks(node: Node) -> Expr:
    move = op.nn.depth_to_space if node.op_type == "DepthToSpace" else op.nn.space_to_depth
    return move(node.inputs[0], node.attrs["blocksize"], mode=node.attrs.get("mode", "DCR"))


def _targets(node: Node, have: Sequence[Size]) -> tuple[list[Size], list[float | None]]:
    """The new size of each axis that is named, and its scale unless that is the ratio of the sizes."""
    is_old = node.op_type == "Upsample" or node.opset < 11
    scales, sizes = (
        (_listed(node, 1, "scales"), [])
        if is_old
        else (_listed(node, 2, "scales"), _listed(node, 3, "sizes"))
    )
    if bool(scales) == bool(sizes) or len(scales or sizes) != len(have):
        raise FormatError(f"it needs either scales or sizes, one for each of {len(have)} axes")
    if scales:
        ratios = map(as_ratio, scales)
        return [size * x.numerator // x.denominator for size, x in zip(have, ratios)], scales
    if (policy := node.attrs.get("keep_aspect_ratio_policy", "stretch")) == "stretch":
        return sizes, [None] * len(sizes)
    node.require_static([*have, *sizes], "aspect ratio")
    fixed: list[Any] = list(have)
    scale = {"not_larger": min, "not_smaller": max}[policy](
        Fraction(a, max(b, 1)) for a, b in zip(sizes, fixed)
    )
    return [math.floor(size * scale + Fraction(1, 2)) for size in fixed], [float(scale)] * len(have)


def _listed(node: Node, index: int, what: str) -> list[Any]:
    is_empty = node.optional(index) is not None and shape_of(node.inputs[index]) == (0,)
    return [] if is_empty else node.known(index, what, [])


@converts("Resize", "Upsample")
def _resize(node: Node) -> Expr:
    x, attrs = node.inputs[0], node.attrs
    dtype, shape, rank = dtype_of(x), shape_of(x), rank_of(x)
    axes = checked_axes(attrs.get("axes"), rank)
    mode = attrs.get("coordinate_transformation_mode", "asymmetric")
    roi = _listed(node, 1, "roi") if mode == "tf_crop_and_resize" else []
    if len(roi := roi or [0] * len(axes) + [1] * len(axes)) != 2 * len(axes):
        raise FormatError(f"its roi needs a start and an end for each of {len(axes)} axes")
    plans = {axis: (size, None, 0, 1) for axis, size in enumerate(shape)}
    plans |= zip(axes, zip(*_targets(node, [shape[axis] for axis in axes]), roi, roi[len(axes) :]))  # type: ignore[arg-type]
    changed = [
        axis
        for axis, (size, scale, *region) in plans.items()
        if size != shape[axis] or scale not in (None, 1) or region != [0, 1]
    ]
    options = {
        "method": "nearest_neighbor" if attrs["mode"] == "nearest" else attrs["mode"],
        "coordinate_transformation_mode": mode,
        "cubic_alpha": attrs.get("cubic_coeff_a", -0.75),
        "cubic_exclude": attrs.get("exclude_outside", 0),
        "extrapolation_value": attrs.get("extrapolation_value", 0.0),
        "antialias": bool(attrs.get("antialias")),
    }

    # Opset 10 does not say how to round. onnxruntime rounds up on an axis that shrinks.
    roundings = {
        axis: attrs.get("nearest_mode", "ceil" if scale and scale < 1 else "floor")
        for axis, (_, scale, *_) in plans.items()
    }

    def resized(data: Expr, axes: Sequence[int], rounding: str, **layout: str) -> Expr:
        sizes, scales, starts, ends = zip(*(plans[axis] for axis in axes))
        region = starts + ends if mode == "tf_crop_and_resize" else None
        resize = getattr(_image, f"resize{len(axes)}d")
        scaled = scales if any(scales) else None
        return resize(data, sizes, region, scales=scaled, rounding_method=rounding, **layout, **options)

    rounds = dtype not in FLOATS and attrs["mode"] != "nearest"
    x = cast(x, "float64") if rounds else x
    if 3 <= rank <= 5 and min(changed, default=0) >= 2 and len({roundings[axis] for axis in changed}) == 1:
        x = resized(x, range(2, rank), roundings[changed[0]])
    else:
        for axis in changed:
            rows = [_dims.product(shape[:axis]), shape[axis], _dims.product(shape[axis + 1 :])]
            shape = replaced(shape, axis, plans[axis][0])
            x = resized(op.reshape(x, rows, allowzero=True), [axis], roundings[axis], layout="NWC")
            x = op.reshape(x, shape, allowzero=True)
    return cast(op.rint(x), dtype) if rounds else x


@converts("ConvTranspose")
def _conv_transpose(node: Node) -> Expr:
    x, weight, bias, attrs = *node.inputs[:2], node.optional(2), node.attrs
    sizes, kernel = shape_of(x)[2:], shape_of(weight)[2:]
    if not 1 <= (count := len(kernel)) <= 3:
        raise UnsupportedError(f"a window has 1, 2 or 3 spatial axes, not {count}")
    strides, dilation = (per_axis(attrs.get(name, 1), count, name) for name in ("strides", "dilations"))
    mode, pads, extra = (
        attrs["auto_pad"] or "NOTSET",
        attrs.get("pads", [0] * 2 * count),
        attrs.get("output_padding", [0] * count),
    )
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER") or (len(pads), len(extra)) != (
        2 * count,
        count,
    ):
        raise FormatError(
            f"auto_pad {mode!r}, pads {pads} and output_padding {extra} do not fit {count} spatial axes"
        )
    widths: list[Any] = [0] * 2 * count if mode == "VALID" else pads
    before, after = widths[:count], widths[count:]
    if "output_shape" in attrs or mode.startswith("SAME"):
        wanted = attrs.get("output_shape", [size * stride for size, stride in zip(sizes, strides)])[-count:]
        for n in range(count):
            total = (sizes[n] - 1) * strides[n] + extra[n] + (kernel[n] - 1) * dilation[n] + 1 - wanted[n]
            cut = _dims.larger(0, total)  # A result that is too short grows at its end.
            before[n] = (cut + int(mode != "SAME_UPPER")) // 2
            after[n], extra[n] = cut - before[n], extra[n] + cut - total
    y = getattr(op.nn, f"conv{count}d_transpose")(
        x,
        weight,
        strides,
        before + after,
        dilation,
        attrs["group"],
        None,
        attrs.get("kernel_shape"),
        output_padding=extra,
    )
    return y if bias is None else op.nn.bias_add(y, bias)


@converts("AffineGrid")
@in_float32
def _affine_grid(node: Node) -> Expr:
    """ONNX's own function for this squeezes every axis of size 1, and so fails on a batch of one."""
    theta, sizes = node.inputs[0], node.known(1, "size")[2:]
    dtype, count = dtype_of(theta), len(sizes)
    if shape_of(theta)[1:] != (count, count + 1) or count not in (2, 3):
        raise FormatError("it needs a size of 4 or 5 numbers, and a theta of N x 2 x 3 or N x 3 x 4 to match")
    coordinates = [op.ones(sizes, dtype)]
    for axis, size in enumerate(sizes):
        span = _dims.larger(1, size - 1) if node.attrs["align_corners"] else size
        line = cast(op.arange(1 - size, size, 2, "int64"), dtype) / cast(op.from_sizes([span]), dtype)
        coordinates.insert(0, op.broadcast_to(op.expand_dims(line, 1, count - 1 - axis), sizes))
    points = op.reshape(op.stack(coordinates, -1), [_dims.product(sizes), count + 1], allowzero=True)
    grid = matmul(points, op.transpose(theta, [0, 2, 1]))
    return op.reshape(grid, [shape_of(theta)[0], *sizes, count], allowzero=True)


@converts("GridSample")
def _grid_sample(node: Node) -> Expr:
    (x, grid), mode = node.inputs, node.attrs["mode"]
    if (count := rank_of(x) - 2) not in SPATIAL:
        raise UnsupportedError(f"an image has 1, 2 or 3 spatial axes, not {count}")
    grid, method = (
        op.transpose(grid, [0, -1, *range(1, count + 1)]),
        {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode),
    )
    layout = "NC" + SPATIAL[count]
    return _image.grid_sample(
        x, grid, method, layout, node.attrs["padding_mode"], bool(node.attrs["align_corners"])
    )
