"""Element types, and the types of tensors, tuples and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import MAX_ELEMENTS, Dim, Shape, Size
from tvmlite.arith._dtypes import as_dtype
from tvmlite.arith._facts import require
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError

MAX_RANK = 32
MAX_TYPE_NESTING = 100
MAX_INNER_TYPES = 100_000


def as_shape(shape: Any) -> Shape:
    """A shape from sizes, or from names of symbolic sizes."""
    sizes: list[Size] = []
    for size in [shape] if _dims.is_size(shape) or isinstance(shape, str) else shape:
        if isinstance(size, str):
            size = _dims.symbol(size)
        if not _dims.is_size(size) or not (isinstance(size, Dim) or size >= 0):
            raise InputError(
                f"shape {shape!r} holds {size!r}. A size is a whole number from 0, a name such as 'batch', "
                "or relay.Any()."
            )
        sizes.append(size if isinstance(size, Dim) else int(size))
    if len(sizes) > MAX_RANK:
        raise UnsupportedError(f"a tensor has at most {MAX_RANK} axes, not {len(sizes)}; merge some of them")
    if _dims.product(size for size in sizes if isinstance(size, int) and size) > MAX_ELEMENTS:  # type: ignore[operator]
        raise UnsupportedError(f"shape {tuple(sizes)} is past the limit of 2^48 elements")
    return tuple(sizes)


class Type:
    """What is known of a value before the program runs. A node's is its `checked_type`."""

    def __repr__(self) -> str:
        return format_type(self)


@dataclass(frozen=True, repr=False, init=False)
class TensorType(Type):
    """The shape and dtype of a tensor. A size may be a name, such as "batch"."""

    shape: Shape
    dtype: str

    def __init__(self, shape: Any, dtype: Any = "float32") -> None:
        self.__dict__.update(shape=as_shape(shape), dtype=as_dtype(dtype))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def concrete_shape(self) -> tuple[int, ...]:
        """The shape as ints. It is an error if a size is symbolic."""
        sizes = tuple(size for size in self.shape if isinstance(size, int))
        if len(sizes) < len(self.shape):
            raise TypeCheckError(f"{self} has a symbolic size; read .shape instead")
        return sizes


@dataclass(frozen=True, repr=False, init=False)
class TupleType(Type):
    """The type of a tuple: that of each of its fields."""

    fields: tuple[Type, ...]

    def __init__(self, fields: Iterable[Type]) -> None:
        fields = tuple(fields)
        self.__dict__.update(fields=fields, **_measures(fields))


@dataclass(frozen=True, repr=False, init=False)
class FuncType(Type):
    """The type of a function: those of its parameters, and that of its result."""

    arg_types: tuple[Type, ...]
    ret_type: Type

    def __init__(
        self, arg_types: Iterable[Type], ret_type: Type, type_params: Any = None, type_constraints: Any = None
    ) -> None:
        if type_params or type_constraints:
            raise UnsupportedError("there are no type variables; give each function its own types")
        arg_types = tuple(arg_types)
        self.__dict__.update(arg_types=arg_types, ret_type=ret_type, **_measures([*arg_types, ret_type]))


def _measures(parts: Sequence[Type]) -> dict[str, int]:
    """Of a type with these parts. Types are walked as trees, and a tuple of one type twice doubles."""
    depth = 1 + max((getattr(part, "_depth", 0) for part in parts), default=0)
    if depth > MAX_TYPE_NESTING:
        raise UnsupportedError(
            f"the types of functions and tuples nest at most {MAX_TYPE_NESTING} deep; flatten this one"
        )
    if (inner := sum(getattr(part, "_count", 0) for part in parts)) > MAX_INNER_TYPES:
        raise UnsupportedError(
            f"the tuples inside a type have at most {MAX_INNER_TYPES:,} fields in all; flatten this one"
        )
    return {"_depth": depth, "_count": inner + len(parts)}


def format_tuple(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def format_type(type_: Type, format_size: Callable[[Size], str] = _dims.format_size) -> str:
    if isinstance(type_, TupleType):
        return format_tuple([format_type(field, format_size) for field in type_.fields])
    if isinstance(type_, FuncType):
        arguments = ", ".join(format_type(argument, format_size) for argument in type_.arg_types)
        return f"fn ({arguments}) -> {format_type(type_.ret_type, format_size)}"
    assert isinstance(type_, TensorType)
    sizes = ", ".join(map(format_size, type_.shape))
    return f"Tensor[({sizes}), {type_.dtype}]" if type_.shape else type_.dtype


def tensor_types(type_: Type) -> Iterator[TensorType]:
    """The tensors of a value of this type, in order, however its tuples nest."""
    if isinstance(type_, TupleType):
        for field in type_.fields:
            yield from tensor_types(field)
    elif isinstance(type_, TensorType):
        yield type_
    else:
        raise UnsupportedError(f"a function ({type_}) cannot be used as a value; call it instead")


def nest_like(type_: Type, leaves: Iterator[Any]) -> Any:
    """The inverse of `tensor_types`: arrange `leaves` in the tuples of `type_`."""
    if isinstance(type_, TupleType):
        return tuple([nest_like(field, leaves) for field in type_.fields])
    return next(leaves)


def flatten(value: Any) -> list[Any]:
    """The leaves of nested tuples and lists."""
    return [leaf for item in value for leaf in flatten(item)] if isinstance(value, tuple | list) else [value]


def map_sizes(value: Any, change: Callable[[Dim], Size]) -> Any:
    """Apply `change` to every symbolic size in a type, an attribute value, or a tuple of them."""
    match value:
        case Dim():
            return change(value)
        case tuple():
            return tuple(map_sizes(item, change) for item in value)
        case TensorType():
            shape = tuple([change(size) if isinstance(size, Dim) else size for size in value.shape])
            return value if shape == value.shape else TensorType(shape, value.dtype)
        case TupleType():
            return TupleType(map_sizes(value.fields, change))
        case FuncType():
            return FuncType(map_sizes(value.arg_types, change), map_sizes(value.ret_type, change))
    return value


def with_sizes(value: Any, sizes: Mapping[Size, Size]) -> Any:
    """A type or attribute value, with symbols replaced by `sizes`."""
    return map_sizes(value, lambda dim: _dims.substitute(dim, sizes)) if sizes else value


def match_types(declared: Sequence[Type], actual: Sequence[Type]) -> dict[Size, Size]:
    """Check that values of the `actual` types fit the `declared` ones; return the sizes that this fixes."""
    if len(declared) != len(actual):
        raise TypeCheckError(f"expected {len(declared)} values, got {len(actual)}")
    pairs = [pair for want, have in zip(declared, actual) for pair in _size_pairs(want, have)]
    sizes: dict[Size, Size] = {}
    for want, have, _ in pairs:
        if (atom := _dims.as_atom(want)) and not atom.function:
            sizes.setdefault(want, have)
    for want, have, reason in pairs:
        if want != have or want in sizes:
            require(_dims.substitute(want, sizes), "==", have, reason)
    return {name: size for name, size in sizes.items() if name != size}


def _size_pairs(want: Type, have: Type) -> Iterator[tuple[Size, Size, str]]:
    reason = f"expected {want}, got {have}"
    match want, have:
        case TensorType(), TensorType() if want.dtype == have.dtype and len(want.shape) == len(have.shape):
            yield from ((a, b, reason) for a, b in zip(want.shape, have.shape))
        case TupleType(), TupleType() if len(want.fields) == len(have.fields):
            for fields in zip(want.fields, have.fields):
                yield from _size_pairs(*fields)
        case _ if want != have:
            raise TypeCheckError(reason)
