"""Knowing, without reading it, that a weight has not changed.

A tensor's `_version` misses writes through `.data`, NumPy and DLPack. But all of these ask the storage for a
writable address, and that clears its copy-on-write mark. So a weight is marked, by making a lazy clone and
dropping it. With no clone left, clearing the mark neither copies nor moves the data.

Whoever had a writable address before the mark was set can write unseen. So only a storage that nothing but
its one tensor refers to is marked. torch itself refuses to mark shared, mapped or borrowed memory.
"""

import hashlib
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tvmlite.frontend._torch._tensors import view_of


@dataclass(eq=False)
class Contents:
    """Stands for a weight's values, for as long as they stay the same."""

    place: tuple[Any, ...]
    digest: bytes | None = None  # Of a weight that some build holds.
    calls: int = 0


# One table for all graphs: if each set the mark for itself, it would hide a write from the others.
_contents: weakref.WeakKeyDictionary[Any, Contents] = weakref.WeakKeyDictionary()
lock = threading.RLock()


def contents_of(weight: torch.Tensor) -> Contents | None:
    """The same object as before if the values are the same as before. None if that cannot be known."""
    storage = weight.untyped_storage()
    place = weight.storage_offset(), weight.shape, weight.stride(), weight.dtype
    known = _contents.get(storage)
    if torch._C._is_cow_tensor(weight) and known:
        return known if known.place == place else None
    if not _mark(weight, storage):
        _contents.pop(storage, None)
        return None
    # Readers ask for a writable address too, as torch.save does.
    if not (known and known.place == place and known.digest and known.digest == digest_of(weight)):
        known = _contents[storage] = Contents(place)
    return known


def _mark(weight: torch.Tensor, storage: Any) -> bool:
    # The storage's two users are the tensor and `storage`. The tensor's one is its Python object.
    if torch._C._storage_Use_Count(storage._cdata) > 2 or weight._use_count() > 1:
        return False
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        return False
    return True


def digest_of(weight: torch.Tensor) -> bytes:
    return hashlib.sha256(view_of(weight).ravel().view(np.uint8).data).digest()
