"""`relay.image`: resizing."""

from tvmlite.ir._op import OpPattern
from tvmlite.ops._define import define
from tvmlite.topi import _resize

__all__ = ["resize1d", "resize2d", "resize3d"]

resize1d, resize2d, resize3d = (
    define(f"image.{name}", getattr(_resize, name), pattern=OpPattern.OUT_ELEMWISE_FUSABLE, support_level=5)
    for name in __all__
)
