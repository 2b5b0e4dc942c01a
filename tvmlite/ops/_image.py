"""`relay.image`: resizing and sampling."""

from tvmlite.ir._op import OpPattern
from tvmlite.ops._define import define
from tvmlite.topi import _grid_sample, _resize

__all__ = ["grid_sample", "resize1d", "resize2d", "resize3d"]

grid_sample = define("image.grid_sample", _grid_sample.grid_sample, num_inputs=2, support_level=5)
resize1d, resize2d, resize3d = (
    define(f"image.{name}", getattr(_resize, name), pattern=OpPattern.OUT_ELEMWISE_FUSABLE, support_level=5)
    for name in ("resize1d", "resize2d", "resize3d")
)
