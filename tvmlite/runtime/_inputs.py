"""Checking the caller's arrays against declared types. Every way of running a program goes through here."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import TABLE, is_float
from tvmlite.arith._facts import Fact
from tvmlite.errors import InputError
from tvmlite.ir._arrays import as_array, with_plain_bools
from tvmlite.ir._types import TensorType


@functools.cache
def _stored_as(dtype: np.dtype) -> np.dtype:
    return np.dtype(TABLE[dtype.name].stored_as) if dtype.isnative and dtype.name in TABLE else dtype


def flat_view(array: np.ndarray) -> np.ndarray:
    """A dense array as a kernel takes it."""
    return array.reshape(-1).view(_stored_as(array.dtype))


def checked_array(name: str, value: Any, type_: TensorType) -> np.ndarray:
    """`value` as an array of the declared dtype and static sizes, in whatever layout it has."""
    if isinstance(value, dict):
        raise InputError(
            f"input {name!r} is a dict, not an array; to give inputs by name, write run(**inputs)"
        )
    array = as_array(value, f"input {name!r}", type_.dtype)
    if not hasattr(value, "dtype") and array.dtype.kind in "biuf":
        # Python's numbers have no dtype of their own, so they take the declared one if they fit.
        with np.errstate(all="ignore"):
            converted = array.astype(type_.dtype)
        array = converted if is_float(converted) or np.array_equal(converted, array) else array
    if array.dtype.newbyteorder("=") != type_.dtype:
        raise InputError(
            f"input {name!r} must have dtype {type_.dtype}, not {array.dtype.name}; "
            f"convert it with .astype({type_.dtype!r})"
        )
    if array.ndim != len(type_.shape) or any(
        isinstance(want, int) and want != have for want, have in zip(type_.shape, array.shape)
    ):
        raise InputError(
            f"input {name!r} must have shape {type_.shape}, not {array.shape}; reshape it, or build with a "
            "symbolic size (a name such as 'batch') where sizes vary"
        )
    return array


def dense(array: np.ndarray) -> np.ndarray:
    """`array` as kernels read it: row-major, aligned, native byte order, bools 0 or 1. Copied if need be."""
    array = with_plain_bools(array)
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def bind_sizes(
    inputs: Iterable[tuple[str, TensorType, Sequence[int]]], known: Mapping[Size, Size] | None = None
) -> dict[Size, Size]:
    """The value of each symbolic size, from the (name, declared type, actual shape) of each input."""
    axes = [
        (name, axis, want, have)
        for name, type_, shape in inputs
        for axis, (want, have) in enumerate(zip(type_.shape, shape))
        if not isinstance(want, int)
    ]
    sizes = dict(known or {})
    origins = {}
    for name, axis, want, have in axes:
        if (atom := _dims.as_atom(want)) and not atom.function and want not in sizes:
            sizes[want], origins[want] = have, f" (from axis {axis} of {name!r})"
    for name, axis, want, have in axes:
        if (expected := _dims.substitute(want, sizes)) != have:
            raise InputError(
                f"axis {axis} of input {name!r} has size {have}, but its size is {want}, which is "
                f"{expected}{origins.get(want, '')}; give inputs that agree"
            )
    return sizes


def check_facts(facts: Iterable[Fact], sizes: Mapping[Size, Size]) -> None:
    for fact in facts:
        if not fact.holds(sizes):
            values = ", ".join(f"{name} = {size}" for name, size in sizes.items())
            raise InputError(f"these input sizes ({values}) do not fit the program. {fact}")


def unknown_input(name: Any, names: Sequence[str], hint: str = "") -> InputError:
    listed = ", ".join([*names[:12], "..."] if len(names) > 12 else names) or "none"
    return InputError(
        f"there is no input {name!r}.{did_you_mean(name, names)} The inputs are: {listed}.{hint}"
    )


def match_arguments(names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """One value for each of `names`, from a call's positional and named arguments."""
    if len(args) > len(names):
        raise InputError(f"got {len(args)} inputs, but there are {len(names)}: {', '.join(names) or 'none'}")
    positions = {name: position for position, name in enumerate(names)} if kwargs else {}
    for name in kwargs:
        if name not in positions:
            raise unknown_input(name, names)
        if positions[name] < len(args):
            raise InputError(f"input {name!r} is given twice")
    if missing := [name for name in names[len(args) :] if name not in kwargs]:
        raise InputError(f"no value was given for the input(s) {', '.join(map(repr, missing))}")
    return [*args, *(kwargs[name] for name in names[len(args) :])]
