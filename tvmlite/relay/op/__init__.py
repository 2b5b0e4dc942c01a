"""The ops. Most names here build a call to one; `define` adds your own."""

from collections.abc import Callable

from tvmlite.ops import _builders, _call_tir  # noqa: F401
from tvmlite.ops._builders import *  # noqa: F403
from tvmlite.ops._define import Builder, define, register_approximation
from tvmlite.ops._fast_forms import register_fast_form
from tvmlite.relay.op import annotation, image, nn, op
from tvmlite.relay.op.op import *  # noqa: F403

__all__ = ["annotation", "define", "image", "nn", "op", "register_approximation", "register_fast_form"]
__all__ += _builders.__all__
__all__ += op.__all__

# For type checkers: the elementwise functions come from their table.
__getattr__: Callable[[str], Builder]
