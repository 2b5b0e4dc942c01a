"""One step of a schedule, as data.

A step takes constants, and variables that earlier steps returned: blocks, loops and sampled numbers. A
sampled number is a symbol of `arith`, so arithmetic on it is recorded too.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite._messages import listed
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.arith._expr import Index
from tvmlite.ir._types import flatten
from tvmlite.tir._nodes import Buffer, Count
from tvmlite.tir._scheduling._state import BlockRV, LoopRV


@dataclass(frozen=True, eq=False)
class Instruction:
    """One call of a method of `Schedule`, and what it returned."""

    name: str
    inputs: Sequence[Any]
    attrs: dict[str, Any]
    outputs: Any

    @property
    def _results(self) -> list[Any]:
        return [] if self.outputs is None else flatten(self.outputs)

    def __repr__(self) -> str:
        arguments = [*map(repr, self.inputs), *(f"{name}={value!r}" for name, value in self.attrs.items())]
        return f"<step {self.name}({listed(arguments)})>"


def map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        items = [map_values(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def new_symbol(name: str) -> Dim:
    return _dims.loop_index(name, _dims.MAX_ELEMENTS)


class Formula:
    """A function of indices, kept as its result on symbols. Its first call says how many it takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function: Callable[..., Any] | None = function
        self.variables: Sequence[Dim] = ()
        self.result: Any = ()

    def __repr__(self) -> str:
        return f"lambda {', '.join(map(str, self.variables))}: {self.result}"

    def __call__(self, *indices: Any) -> Any:
        if self._function:
            self.variables = [new_symbol(f"i{number}") for number in range(len(indices))]
            self.result = map_values(self._function(*self.variables), as_data)
            self._function = None
        if len(indices) != len(self.variables):
            raise TypeError(f"it takes {len(self.variables)}")
        return with_values(self.result, dict(zip(self.variables, indices)))


def as_data(argument: Any) -> Any:
    """An argument in a form that can be printed, and read more than once."""
    match argument:
        case Count():
            return int(argument)
        case LoopRV() | BlockRV() | int() | None:
            return argument
        case Index():
            return argument.size
        case np.generic() | np.ndarray():
            return argument.tolist()
        case Buffer():
            return argument.name
        case Iterator() | range() | set():
            return map_values(list(argument), as_data)
    return Formula(argument) if callable(argument) else argument


def with_values(argument: Any, values: Mapping[Any, Any]) -> Any:
    """`argument` with symbols replaced, also in what a formula returns."""

    def one(value: Any) -> Any:
        if not isinstance(value, Formula):
            return _dims.substitute(value, values)
        formula = Formula(lambda *indices: with_values(value(*indices), values))
        if value._function is None:
            formula(*value.variables)
        return formula

    return map_values(argument, one)


class Handles:
    """What each block or loop of a trace stands for.

    Two steps may return equal handles, which would differ after other decisions. So identity counts first.
    """

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}

    def __setitem__(self, handle: BlockRV | LoopRV, value: Any) -> None:
        self._values[id(handle)] = self._values[handle] = value

    def get(self, handle: BlockRV | LoopRV, default: Any) -> Any:
        return self._values.get(id(handle), self._values.get(handle, default))
