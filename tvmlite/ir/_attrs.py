"""The attributes of a call or a function: an immutable mapping that also reads as `attrs.axis`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tvmlite.arith._dims import Dim, Size
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._types import with_sizes


class Statement:
    """A piece of the loop IR, as far as `structural_equal` needs to know it."""

    def _rows(self, map_free_vars: bool) -> list[tuple[int, Any]]:
        """Rows that are equal for equal statements, each after its place."""
        raise NotImplementedError

    def _excerpt(self, place: int) -> str:
        raise NotImplementedError


class Attachment:
    """An attribute value that prints as `@name`, with its text after the program: a loop function."""

    name: str

    def astext(self) -> str:
        raise NotImplementedError

    def _named(self, name: str) -> Attachment:
        raise NotImplementedError


class Attrs(Mapping[str, Any]):
    """The settings of a call that are not tensors, such as an axis. Read one as `attrs.axis`."""

    __slots__ = ("_key", "_values")

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = {name: _frozen(name, value) for name, value in (values or {}).items()}
        self._key = tuple(sorted((name, value_key(value)) for name, value in self._values.items()))

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"there is no attribute {name!r}")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Attrs) else self._values == other

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Attrs({self._values})"

    def get_int(self, key: str) -> int:
        """The attribute `key`, as an int."""
        return int(self[key])

    def get_int_tuple(self, key: str) -> tuple[int, ...]:
        """The attribute `key`, as a tuple of ints."""
        return tuple(map(int, self[key]))

    def get_str(self, key: str) -> str:
        """The attribute `key`, as a string."""
        return str(self[key])

    def _with_sizes(self, sizes: Mapping[Size, Size]) -> Attrs:
        if not (sizes and self):
            return self
        return Attrs({name: with_sizes(value, sizes) for name, value in self.items()})


def make_node(type_key: str, **kwargs: Any) -> Attrs:
    """Attributes, as Relay programs make them: `make_node("DictAttrs", Primitive=1)`."""
    if not type_key.endswith("Attrs"):
        raise UnsupportedError(f"make_node makes only attributes, not {type_key}; call the class instead")
    return Attrs(kwargs)


def convert(value: Any, span: Any = None) -> Any:
    """`tvm.runtime.convert`. tvmlite takes Python's own values, so this only makes lists immutable."""
    return tuple(map(convert, value)) if isinstance(value, list | tuple) else value


def value_key(value: Any) -> Hashable:
    """A stand-in that tells apart what Python equates: 0.0 and -0.0, or 1, 1.0 and True."""
    if isinstance(value, tuple):
        return tuple(map(value_key, value))
    return value if isinstance(value, Dim | Attachment) else repr(value)


def _frozen(name: str, value: Any) -> Any:
    if not isinstance(name, str):
        raise InputError(f"the name of an attribute is a string, not a {type(name).__name__}")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(_frozen(name, item) for item in value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if value is None or isinstance(value, int | float | str | Dim | Attachment):
        return value
    if hasattr(type(value), "checked_type"):
        raise UnsupportedError(
            f"{name} must be known when the program is built, so it cannot be a tensor. Give numbers, "
            "or symbolic sizes from an expression's checked_type.shape."
        )
    raise InputError(f"attribute {name} must hold numbers, strings or lists, not {type(value).__name__}")
