"""Reading the text format's constants: numbers, and the metadata section as we or Relay wrote it."""

import base64
import json
import math
import re
import struct
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS, as_dtype
from tvmlite.errors import FormatError, ParseError, TVMError
from tvmlite.ir._expr import Constant
from tvmlite.ir._printer import METADATA_VERSION, SCALAR_SUFFIXES
from tvmlite.ir._types import MAX_RANK

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|(?:inf|nan)(?=b?f))(\w*)")
_DTYPE_OF_SUFFIX = {suffix: dtype for dtype, suffix in SCALAR_SUFFIXES.items()}
_DTYPE_OF_SUFFIX |= {"f32": "float32", "i32": "int32"}
_MAX_DIGITS = 1000
# Magic number, reserved word, device type and number; then rank, dtype code, bits and lanes.
_RELAY_TENSOR_HEADER = struct.Struct("<24xiBBH")

NUMBER_WORDS = {word + suffix for word in ("inf", "nan") for suffix in ("f", "bf16", "f16", "f32", "f64")}


def read_number(text: str, negative: bool) -> tuple[int | float, str]:
    """The value of a number such as `3`, `1i64`, `0.5f` or `inff`, and the dtype that it spells."""
    found = _NUMBER.fullmatch(text)
    if not found or found[2] not in _DTYPE_OF_SUFFIX or len(text) > _MAX_DIGITS:
        raise ParseError("this is not a number; they look like 1, 1i64, 1u8, 0.5f and 1e-3f64")
    digits, suffix = "-" * negative + found[1], found[2]
    dtype = _DTYPE_OF_SUFFIX[suffix] if suffix or found[1].isdigit() else "float32"
    if dtype in FLOATS:
        return float(digits), dtype
    if not found[1].isdigit():
        raise ParseError(f"a number of dtype {dtype} must be whole")
    return int(digits), dtype


def scalar_constant(text: str, negative: bool) -> Constant:
    value, dtype = read_number(text, negative)
    try:
        with np.errstate(over="raise"):
            array = np.array(value, dtype)
        if np.isinf(array) and text not in NUMBER_WORDS:
            raise OverflowError
    except (OverflowError, FloatingPointError):
        raise ParseError(f"this number does not fit in {dtype}; give a suffix such as i64 or f64") from None
    return Constant(array)


def read_metadata(text: str) -> list[Constant]:
    try:
        table = json.loads(text)
        if "b64ndarrays" in table:
            return _relay_constants(table)
        if table["version"] != METADATA_VERSION:
            raise FormatError(
                f"the metadata has version {table['version']!r}, and this release reads version "
                f"{METADATA_VERSION}; upgrade tvmlite"
            )
        return [
            _constant(base64.b64decode(entry["data"], validate=True), entry["dtype"], entry["shape"])
            for entry in table["constants"]
        ]
    except TVMError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, struct.error) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"the metadata is damaged ({cause}); write the file again") from None


def _constant(data: bytes, dtype: str, shape: Any) -> Constant:
    element = np.dtype(as_dtype(str(dtype))).newbyteorder("<")
    if len(shape) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} axes")
    if math.prod(map(int, shape)) * element.itemsize != len(data):
        raise ValueError(f"{len(data)} bytes are not a {dtype} tensor of shape {list(shape)}")
    array = np.frombuffer(data, np.uint8) != 0 if element.kind == "b" else np.frombuffer(data, element)
    return Constant(array.reshape(tuple(shape)))


def _relay_constants(table: Any) -> list[Constant]:
    """Relay stores a graph of nodes: a map, from it a list of constants, and from each a tensor."""
    nodes = table["nodes"]
    root = nodes[table["root"]]
    lists = dict(zip(root["keys"], root["data"]))
    constants = []
    for number in nodes[lists["relay.Constant"]]["data"] if "relay.Constant" in lists else ():
        blob = base64.b64decode(table["b64ndarrays"][int(nodes[number]["attrs"]["data"])])
        rank, code, bits, _ = _RELAY_TENSOR_HEADER.unpack_from(blob)
        *shape, size = struct.unpack_from(f"<{rank + 1}q", blob, _RELAY_TENSOR_HEADER.size)
        dtype = ("int", "uint", "float", "handle", "bfloat")[code] + str(bits)
        constants.append(_constant(blob[len(blob) - size :], dtype, shape))
    return constants
