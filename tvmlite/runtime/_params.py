"""Parameter files: named arrays as bytes, in NumPy's npz format with a header (docs/formats.md)."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tvmlite.errors import FormatError
from tvmlite.ir._arrays import as_array
from tvmlite.runtime._npz import read_arrays
from tvmlite.runtime.ndarray import NDArray, array

FORMAT, VERSION = "tvmlite.params", 2


def save_param_dict(params: Mapping[str, Any]) -> bytearray:
    """The bytes to write to a file for `load_param_dict` or an executor's `load_params`."""
    arrays = [array(as_array(value, f"parameter {name!r}")) for name, value in params.items()]
    # Version 2 only adds bfloat16. A file without it stays readable by earlier releases.
    version = VERSION if any(each.dtype == "bfloat16" for each in arrays) else 1
    header = json.dumps({"format": FORMAT, "version": version, "names": list(params)})
    np.savez(file := io.BytesIO(), *map(np.asarray, arrays), header=header)
    return bytearray(file.getbuffer())


def load_param_dict(param_bytes: bytes | bytearray) -> dict[str, NDArray]:
    """The named arrays in bytes that `save_param_dict` made. Other bytes are a FormatError."""
    try:
        arrays = read_arrays(io.BytesIO(param_bytes))
        header = json.loads(arrays["header"].item())
        if header["format"] == FORMAT and header["version"] in range(1, VERSION + 1):
            return {name: array(arrays.pop(f"arr_{number}")) for number, name in enumerate(header["names"])}
    except (ValueError, LookupError, TypeError) as error:
        raise FormatError(
            f"these are not the bytes of save_param_dict, or they are damaged ({error}). TVM's own parameter "
            "files cannot be read; save their arrays again from NumPy."
        ) from None
    raise FormatError(f"this is {header['format']} version {header['version']}; upgrade tvmlite to read it")
