"""A trial run: the sizes and the arrays on which a program is counted and timed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._facts import Fact
from tvmlite.errors import IndexOutOfRange, InputError
from tvmlite.ir._types import TensorType, with_sizes
from tvmlite.runtime._aligned import aligned_copy
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, unknown_input
from tvmlite.runtime._timing import random_array

Ports = Sequence[tuple[str, TensorType]]

_GUESSES = (64, 8, 1, 256)  # For every size that nothing gives. The first that suits the program is taken.


@dataclass
class Trial:
    given: dict[str, np.ndarray]
    sizes: dict[Size, Size]
    assumed: list[Size]

    def on_arrays(self, ports: Ports, run: Callable[[list[np.ndarray]], Any]) -> Any:
        """`run`, on a copy of each array that was given, and on made-up values for the rest."""

        def arrays(integer: int) -> list[np.ndarray]:
            rng = np.random.default_rng(0)
            return [
                aligned_copy(self.given[name])
                if name in self.given
                else random_array(with_sizes(type_, self.sizes), 0.01, range(integer, integer + 1), rng)
                for name, type_ in ports
            ]

        try:  # A divisor should not be 0, but an index may have to be.
            return run(arrays(1))
        except IndexOutOfRange:
            return run(arrays(0))

    def __str__(self) -> str:
        def listed(sizes: Iterable[Size]) -> str:
            return ", ".join(f"{size} = {self.sizes[size]}" for size in sizes)

        known = [size for size in self.sizes if size not in self.assumed]
        given = f"From the inputs, {listed(known)}. " if known else ""
        assumed = f"It is assumed that {listed(self.assumed)}; give inputs to choose." if self.assumed else ""
        return (given + assumed).strip()


def trials(ports: Ports, facts: Sequence[Fact], inputs: Mapping[str, Any]) -> Iterator[Trial]:
    """Each choice of sizes that agrees with `inputs` and that the program allows."""
    names = [name for name, _ in ports]
    for name in inputs.keys() - names:
        raise unknown_input(name, names)
    given = {name: checked_array(name, inputs[name], type_) for name, type_ in ports if name in inputs}
    shapes = [(name, type_, given[name].shape) for name, type_ in ports if name in given]
    shown = {size for _, type_, _ in shapes for size in type_.shape}
    symbols = dict.fromkeys(_dims.symbols_in(size for _, type_ in ports for size in type_.shape))
    assumed: list[Size] = [symbol.dim for symbol in symbols if symbol.dim not in shown]
    # Inputs that disagree among themselves are the caller's mistake, whatever is guessed.
    known = bind_sizes(
        each for each in shapes if all(x.dim in shown for x in _dims.symbols_in(each[1].shape))
    )
    check_facts((x for x in facts if all(y.dim in known for y in _dims.symbols_in([x.left, x.right]))), known)
    for guess in _GUESSES if assumed else _GUESSES[:1]:
        try:
            check_facts(facts, sizes := bind_sizes(shapes, dict.fromkeys(assumed, guess)))
        except InputError:
            continue
        yield Trial(given, sizes, assumed)
