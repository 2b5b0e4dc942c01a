"""`relay.image`: resizing and sampling."""

from tvmlite.ops import _image
from tvmlite.ops._image import *  # noqa: F403

__all__: list[str] = []
__all__ += _image.__all__
