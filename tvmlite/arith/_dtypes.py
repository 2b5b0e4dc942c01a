"""The element types. Every list of them, and every fact about one, comes from the table here."""

import importlib
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from tvmlite._messages import did_you_mean
from tvmlite.errors import UnsupportedError


class DType(NamedTuple):
    kind: str  # NumPy's letter: b, i, u or f.
    bits: int
    c_type: str  # Of an element in memory.
    stored_as: str  # What kernels take an array as. Memoryviews know neither bool nor float16.
    computed_in: str  # The dtype of the arithmetic on it.
    suffix: str | None  # Of a literal in Relay text.
    module: str = "numpy"  # What gives NumPy the type. It is imported when the dtype is first named.


TABLE = {
    "bool": DType("b", 8, "uint8_t", "uint8", "bool", None),
    "int8": DType("i", 8, "int8_t", "int8", "int8", "i8"),
    "int16": DType("i", 16, "int16_t", "int16", "int16", "i16"),
    "int32": DType("i", 32, "int32_t", "int32", "int32", ""),
    "int64": DType("i", 64, "int64_t", "int64", "int64", "i64"),
    "uint8": DType("u", 8, "uint8_t", "uint8", "uint8", "u8"),
    "uint16": DType("u", 16, "uint16_t", "uint16", "uint16", "u16"),
    "uint32": DType("u", 32, "uint32_t", "uint32", "uint32", "u32"),
    "uint64": DType("u", 64, "uint64_t", "uint64", "uint64", "u64"),
    "float16": DType("f", 16, "uint16_t", "uint16", "float32", "f16"),
    "bfloat16": DType("f", 16, "uint16_t", "uint16", "float32", "bf16", "ml_dtypes"),
    "float32": DType("f", 32, "float", "float32", "float32", "f"),
    "float64": DType("f", 64, "double", "float64", "float64", "f64"),
}


def of_kinds(kinds: Container[str]) -> tuple[str, ...]:
    return tuple(name for name, row in TABLE.items() if row.kind in kinds)


DTYPES, NUMBERS, INTEGERS, FLOATS = map(of_kinds, ("biuf", "iuf", "iu", "f"))
NATIVE_FLOATS = tuple(name for name in FLOATS if TABLE[name].computed_in == name)
NUMPY_FLOATS = tuple(name for name in FLOATS if TABLE[name].module == "numpy")

_RELAY_SPELLINGS = {"float": "float32", "int": "int32", "uint": "uint32", "uint1": "bool"}


def as_dtype(dtype: Any) -> str:
    """The name of a supported element type, from a string or anything NumPy takes for one."""
    dtype = str(dtype) if isinstance(dtype, tuple | list) else dtype  # NumPy would make a record of it.
    name = _RELAY_SPELLINGS.get(dtype, dtype) if isinstance(dtype, str) else np.dtype(dtype).name
    if name not in DTYPES:
        raise UnsupportedError(
            f"dtype {name!r} is not supported.{did_you_mean(name, DTYPES)} Use one of {', '.join(DTYPES)}."
        )
    if TABLE[name].module != "numpy":
        importlib.import_module(TABLE[name].module)
    return name


def is_float(array: np.ndarray | np.generic) -> bool:
    """To NumPy, bfloat16 is not of the kind "f"."""
    return array.dtype.kind == "f" or (array.dtype.kind == "V" and array.dtype.name in FLOATS)


def float_info(dtype: str) -> Any:
    return importlib.import_module(TABLE[dtype].module).finfo(dtype)


def in_words(dtypes: Sequence[str]) -> str:
    return f"{', '.join(dtypes[:-1])} or {dtypes[-1]}"


def kind_of(dtype: str) -> str:
    return TABLE[dtype].kind


def c_type(dtype: str) -> str:
    return TABLE[dtype].c_type


def computed_in(dtype: str) -> str:
    return TABLE[dtype].computed_in


def is_widened(dtype: str) -> bool:
    """Whether `dtype` is only for storage, as float16 is: arithmetic is done in a wider one, and rounded."""
    return computed_in(dtype) != dtype


def bits_dtype(dtype: str) -> str:
    """The unsigned integer of the same width."""
    return f"uint{TABLE[dtype].bits}"


def unit_roundoff(dtype: str) -> float:
    """The largest relative error of rounding to a normal number of a float dtype."""
    return float(float_info(dtype).eps) / 2


def limits(dtype: str) -> tuple[Any, Any]:
    if dtype in INTEGERS:
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype == "bool" else (-np.inf, np.inf)


def is_value_of(dtype: str, number: Any) -> bool:
    """Whether an integer dtype, or bool, holds `number` exactly."""
    number = number.item() if isinstance(number, np.generic) else number  # NumPy would round the limits.
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low <= number <= high and number == int(number)
