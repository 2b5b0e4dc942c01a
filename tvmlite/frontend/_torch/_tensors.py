"""torch's tensors as NumPy arrays, and back, without copies."""

from types import SimpleNamespace

import numpy as np
import torch

from tvmlite.arith._dtypes import TABLE
from tvmlite.errors import UnsupportedError


def dtype_name(dtype: torch.dtype) -> str:
    if (name := str(dtype).removeprefix("torch.")) not in TABLE:
        raise UnsupportedError(f"{dtype} is not supported; tensors hold {', '.join(TABLE)}")
    return name


def check_tensor(tensor: torch.Tensor) -> None:
    if tensor.device.type != "cpu":
        raise UnsupportedError(
            f"tensors on {tensor.device.type} are not supported: tvmlite runs on the CPU. "
            "Move the model and its inputs there, with .cpu()."
        )
    if tensor.layout != torch.strided or tensor.is_nested:
        raise UnsupportedError("sparse and nested tensors are not supported; use dense ones")


def view_of(tensor: torch.Tensor) -> np.ndarray:
    """A read-only view. `.numpy()` would count as a write, and would forbid resizing the tensor."""
    tensor, width = tensor.resolve_neg(), tensor.element_size()
    dtype = np.dtype(dtype_name(tensor.dtype))
    if not (address := tensor.const_data_ptr()):  # An empty tensor, or one that stands for zeros.
        return np.zeros(tensor.shape, dtype)
    interface = {
        "version": 3,
        "data": (address, True),
        "typestr": f"=u{width}",
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * width for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)


def tensor_of(array: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
    """Through integers, since torch does not read NumPy's bfloat16."""
    if dtype == torch.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(dtype)
    return torch.from_numpy(array)
