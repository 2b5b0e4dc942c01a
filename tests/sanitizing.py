"""Lets AddressSanitizer see every overrun. The executor's arena and alignment padding would hide some."""

import os

import numpy as np

from tvmlite.codegen import _cython
from tvmlite.runtime import _aligned, _memory

IS_ON = "libasan" in os.environ.get("LD_PRELOAD", "")


def allocate_buffers_apart():
    def show(arena, windows, offsets, sizes, needed):
        for window, size in zip(windows, sizes):
            window.show(np.empty(size, "uint8"))

    _memory.Arena._show, _aligned.ALIGNMENT = show, 1
    _cython.ALIGNMENT = 8  # Scratch is rounded up to this, and no element is larger.
