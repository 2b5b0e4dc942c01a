"""Reading NumPy's npz format, for parameter files and for the commands' inputs."""

import zipfile
from typing import BinaryIO

import numpy as np

from tvmlite.arith._dtypes import as_dtype
from tvmlite.errors import FormatError


def read_arrays(file: BinaryIO) -> dict[str, np.ndarray]:
    """The arrays by name. np.load mixes up "a" and "a.npy", and may stop short of an entry's checksum."""
    try:
        with zipfile.ZipFile(file) as archive:
            if (damaged := archive.testzip()) is not None:
                raise ValueError(f"the entry {damaged!r} does not match its checksum or its header")
            return {
                entry.filename.removesuffix(".npy"): _read(archive, entry) for entry in archive.infolist()
            }
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser share no base class.
        raise FormatError(str(error) or type(error).__name__) from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    # No checksum covers the directory, where a wrong length turns the entries that follow into a comment.
    if zipfile.stringCentralDir in entry.comment:  # type: ignore[attr-defined]
        raise ValueError("its list of entries is damaged")
    with archive.open(entry) as data:
        array = np.lib.format.read_array(data, allow_pickle=False)
        if data.read(1):
            raise ValueError(f"the entry {entry.filename!r} is longer than its shape says")
    # NumPy writes bfloat16 as two bytes of no type.
    return array.view(as_dtype("bfloat16")) if array.dtype == np.dtype("V2") else array
