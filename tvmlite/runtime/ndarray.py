"""`tvm.nd`: arrays on the one device that there is, the CPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import as_dtype
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._arrays import as_array, with_plain_bools
from tvmlite.ir._types import TensorType
from tvmlite.runtime import _dlpack
from tvmlite.runtime._aligned import aligned_copy, aligned_empty

__all__ = ["Device", "NDArray", "array", "cpu", "device", "empty", "enabled", "from_dlpack"]


@dataclass(frozen=True)
class Device:
    """Where arrays live and kernels run, which is always the CPU. `cpu()` gives one."""

    device_id: int = 0
    device_type = 1
    exist = True

    def sync(self) -> None:
        """Kernels have finished by the time that they return, so there is nothing to wait for."""

    def __repr__(self) -> str:
        return f"cpu({self.device_id})"


def cpu(dev_id: int = 0) -> Device:
    """The CPU, for the calls that take a device. Every `dev_id` means the same one."""
    return Device(dev_id)


def enabled(target: Any) -> bool:
    """Whether programs can run on this kind of target."""
    return str(target).partition(" ")[0] in ("cpu", "llvm", "c")


def device(dev_type: Any, dev_id: int = 0) -> Device:
    """The device for a target, such as "llvm"."""
    if isinstance(dev_type, Device):
        return dev_type
    if not (enabled(dev_type) or dev_type == Device.device_type):
        raise UnsupportedError(f"there is no device {dev_type!r}: tvmlite runs on the CPU only. Use cpu(0).")
    return cpu(dev_id)


class NDArray:
    """An array from `nd.array`, `nd.empty` or `nd.from_dlpack`. `np.asarray` views it without a copy."""

    device = ctx = cpu()

    def __init__(self, data: np.ndarray) -> None:
        self._data = data

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._data.shape

    @property
    def dtype(self) -> str:
        """The name of the elements' type, such as "float32"."""
        return self._data.dtype.name

    def numpy(self) -> np.ndarray:
        """A copy of the values."""
        return self._data.copy()

    asnumpy = numpy

    def copyfrom(self, source_array: Any) -> "NDArray":
        """Overwrite the elements with those of an array of the same shape, and return this array."""
        source = as_array(source_array, "the source of copyfrom", self.dtype)
        if source.shape != self.shape:
            raise InputError(f"cannot copy an array of shape {source.shape} into one of shape {self.shape}")
        if not np.can_cast(source.dtype, self.dtype, "same_kind"):
            raise InputError(f"cannot copy {source.dtype} into {self.dtype}; convert it with astype first")
        if not self._data.flags.writeable:
            raise InputError("this array is read-only; nd.array makes a copy that can be written")
        self._data[...] = with_plain_bools(source)
        return self

    def copyto(self, target: "NDArray | Device") -> "NDArray":
        """Copy the elements into another array, or into a new one on a device, and return that."""
        return array(self) if isinstance(target, Device) else target.copyfrom(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._data, dtype, copy=copy)

    def __dlpack__(self, stream: Any = None, **options: Any) -> Any:
        # Consumers may write whatever a capsule says, and read-only memory may be a module's constant.
        shares = self._data.flags.writeable or options.get("copy") is False
        return (self._data if shares else self._data.copy()).__dlpack__(stream=stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CPU

    def to_dlpack(self) -> Any:
        """A DLPack capsule that shares this array's memory, or a copy's if it is read-only."""
        return self.__dlpack__()

    def __repr__(self) -> str:
        return f"<NDArray shape={self.shape}, {self.device}>\n{self._data!r}"


def array(arr: Any, device: Device | None = None, ctx: Device | None = None) -> NDArray:
    """A copy of `arr`."""
    source = as_array(arr, "the source of nd.array")
    as_dtype(source.dtype)
    return NDArray(aligned_copy(source))


def from_dlpack(dltensor: Any) -> NDArray:
    """An array that shares the memory of a DLPack capsule, or of an object with `__dlpack__`."""
    view = _dlpack.view_of(dltensor)
    as_dtype(view.dtype)
    return NDArray(view)


def empty(
    shape: Any, dtype: str = "float32", device: Device | None = None, ctx: Device | None = None
) -> NDArray:
    """A new array whose elements are not yet set, for a kernel to fill."""
    type_ = TensorType(shape, dtype)
    return NDArray(aligned_empty(type_.concrete_shape, type_.dtype))
