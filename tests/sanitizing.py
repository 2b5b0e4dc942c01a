"""Lets AddressSanitizer see every overrun. The executor's arena and alignment padding would hide some."""

import os
import weakref

import numpy as np

from tvmlite.runtime import _aligned, _memory

IS_ON = "libasan" in os.environ.get("LD_PRELOAD", "")


def allocate_buffers_apart():
    arrays = weakref.WeakValueDictionary()

    def view(region, arena):
        return arrays.setdefault((id(arena), region), np.empty(region.count, region.dtype))

    _memory.Region.view, _aligned.ALIGNMENT = view, 1
