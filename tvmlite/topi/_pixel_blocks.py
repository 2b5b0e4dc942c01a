"""Moving square blocks of pixels into channels, and back."""

from typing import Any

from tvmlite import te
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._tensor import keeps_facts
from tvmlite.topi._window import check_layout, per_axis


def _sizes(data: Tensor, block_size: int, layout: str, mode: str) -> dict[str, Size]:
    check_layout(layout, "NCHW", data.ndim)
    per_axis([block_size], 1, "block_size")
    if mode not in ("DCR", "CRD"):
        raise TypeCheckError(f"there is no mode {mode!r}; use 'DCR' or 'CRD'")
    return dict(zip(layout, data.shape))


def _divided(size: Size, divisor: int, what: str) -> Size:
    require(size // divisor * divisor, "==", size, f"the {what} must be a multiple of {divisor}")
    return size // divisor


@keeps_facts
def depth_to_space(data: Tensor, block_size: int, layout: str = "NCHW", mode: str = "DCR") -> Tensor:
    """Spread channels over blocks of pixels. Those of a block are neighbours in mode "CRD", not "DCR"."""
    sizes, area = _sizes(data, block_size, layout, mode), block_size**2
    depth = _divided(sizes["C"], area, "number of channels")

    def element(*i: Any) -> Expr:
        at = dict(zip(layout, i))
        place = at["H"] % block_size * block_size + at["W"] % block_size
        channel = place * depth + at["C"] if mode == "DCR" else at["C"] * area + place
        return data[
            list((at | {"C": channel, "H": at["H"] // block_size, "W": at["W"] // block_size}).values())
        ]

    sizes |= {"C": depth, "H": sizes["H"] * block_size, "W": sizes["W"] * block_size}
    return te.compute(list(sizes.values()), element, "spread")


@keeps_facts
def space_to_depth(data: Tensor, block_size: int, layout: str = "NCHW", mode: str = "DCR") -> Tensor:
    """The inverse of depth_to_space."""
    sizes, area = _sizes(data, block_size, layout, mode), block_size**2
    depth = sizes["C"]

    def element(*i: Any) -> Expr:
        at = dict(zip(layout, i))
        place, channel = (
            (at["C"] // depth, at["C"] % depth) if mode == "DCR" else (at["C"] % area, at["C"] // area)
        )
        row, column = at["H"] * block_size + place // block_size, at["W"] * block_size + place % block_size
        return data[list((at | {"C": channel, "H": row, "W": column}).values())]

    sizes |= {"C": depth * area, **{x: _divided(sizes[x], block_size, "height and the width") for x in "HW"}}
    return te.compute(list(sizes.values()), element, "stacked")
