"""`R.Tensor` and `R.Tuple`, and sizes that are written as strings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import as_dtype
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir._types import MAX_RANK, TensorType, TupleType, Type, match_types
from tvmlite.script import tir
from tvmlite.script._evaluator import size_of_text
from tvmlite.script._scalars import size_of


@dataclass(frozen=True)
class Loose:
    """A type that leaves something out. It can check a value, but cannot declare one."""

    dtype: str | None = None
    fields: tuple[Any, ...] | None = None  # Those of a tuple.


def size_from(size: Any, declared: Mapping[str, Size]) -> Size:
    """A size, which may be a formula such as "2 * n". A name that is not `declared` is a new symbol."""
    if not isinstance(size, str):
        return size_of(size, "a size")
    if size.isidentifier():
        return declared[size] if size in declared else _dims.symbol(size)
    return size_of(size_of_text(size, {**declared, "T": tir}), "a size")


def Tensor(shape: Any = None, dtype: str | None = None, vdevice: Any = None, ndim: int = -1) -> Any:
    """The type of a tensor. A size may be a string, as in `R.Tensor(("n", "2 * n"), "float32")`.

    With `ndim` in the place of a shape, each axis has a size of its own.
    """
    if isinstance(shape, str) and dtype is None:
        shape, dtype = None, shape
    if vdevice is not None:
        raise InputError("only the CPU is a device; leave vdevice out")
    if not isinstance(shape, list | tuple | None):
        raise InputError(f"a shape is a tuple of sizes, such as (4,), not {shape!r}")
    if type(ndim) is not int or ndim > MAX_RANK or (shape is not None and ndim not in (-1, len(shape))):
        raise InputError(f"ndim must be the number of axes, at most {MAX_RANK}, not {ndim!r}")
    if shape is None and ndim >= 0:
        shape = [_dims.any_size() for _ in range(ndim)]
    if shape is None or not dtype:
        return Loose(as_dtype(dtype) if dtype else None)
    return TensorType([size_from(size, {}) for size in shape], dtype)


def Tuple(*fields: Any) -> Any:
    """The type of a tuple."""
    items = tuple(
        map(as_type, fields[0] if len(fields) == 1 and isinstance(fields[0], list | tuple) else fields)
    )
    return TupleType(items) if all(isinstance(each, Type) for each in items) else Loose(fields=items)


def as_type(annotation: Any) -> Any:
    annotation = Tensor() if annotation is Tensor else annotation
    if not isinstance(annotation, TensorType | TupleType | Loose):
        raise TypeCheckError("expected a type, such as R.Tensor((2, 3), 'float32')")
    return annotation


def check_type(declared: Any, actual: Type) -> None:
    """Raise if a value of the `actual` type cannot have the `declared` one, whatever the symbolic sizes."""
    if not isinstance(declared, Loose):
        match_types([declared], [actual])
    elif declared.fields is None:
        if not isinstance(actual, TensorType) or declared.dtype not in (None, actual.dtype):
            raise TypeCheckError(f"expected a tensor of {declared.dtype or 'any dtype'}, got {actual}")
    elif isinstance(actual, TupleType) and len(actual.fields) == len(declared.fields):
        for pair in zip(declared.fields, actual.fields):
            check_type(*pair)
    else:
        raise TypeCheckError(f"expected a tuple of {len(declared.fields)}, got {actual}")
