"""Small helpers that topi programs call."""

from collections.abc import Iterable

from tvmlite.arith._dims import Size
from tvmlite.errors import InputError

__all__ = ["get_const_int", "get_const_tuple"]


def get_const_int(expr: Size) -> int:
    """A size as an int. A symbolic one is an InputError."""
    if not isinstance(expr, int):
        raise InputError(f"{expr} is symbolic, so it has no constant value")
    return expr


def get_const_tuple(in_tuple: Iterable[Size]) -> tuple[Size, ...]:
    """A shape as a tuple. Constant sizes are plain ints already."""
    return tuple(in_tuple)
