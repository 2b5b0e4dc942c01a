"""The ops, as the compiler calls them. Users reach them through `relay` and `relax`."""

from collections.abc import Callable
from typing import Any

from tvmlite.ops import _annotation, _call_packed, _call_tir, _image, _linking, _qnn  # noqa: F401
from tvmlite.ops import _nn as nn  # noqa: F401
from tvmlite.ops._builders import *  # noqa: F403

__all__: list[str] = []

# For type checkers: the elementwise functions come from their table.
__getattr__: Callable[[str], Callable[..., Any]]
