"""Running a function on torch's tensors, with the weights that stay the same built in as constants."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tvmlite.frontend._torch import _weights
from tvmlite.frontend._torch._tensors import view_of
from tvmlite.runtime import CompiledModule, thread_limit


@dataclass(eq=False)
class _Build:
    module: CompiledModule
    held: dict[int, weakref.ref[_weights.Contents]]  # By position among the arguments.


class Runner:
    """One graph has several builds, since torch uses it for every module of one class and shape."""

    def __init__(
        self, build: Callable[[Mapping[int, np.ndarray]], CompiledModule], weights: Sequence[int]
    ) -> None:
        self._build, self._weights = build, weights
        self._builds: list[_Build] = []
        self._builds_made = 0

    def __call__(self, tensors: Sequence[torch.Tensor]) -> list[np.ndarray]:
        with _weights.lock:
            chosen = self._choose(tensors)
        arrays = [view_of(tensor) for position, tensor in enumerate(tensors) if position not in chosen.held]
        with thread_limit(torch.get_num_threads()):
            return chosen.module.run(*arrays)

    def _choose(self, tensors: Sequence[torch.Tensor]) -> _Build:
        current = {n: contents for n in self._weights if (contents := _weights.contents_of(tensors[n]))}
        for contents in current.values():
            contents.calls += 1
        valid = [x for x in self._builds if all(n in current and current[n] is x.held[n]() for n in x.held)]
        best = max(valid, key=lambda build: len(build.held), default=None)
        # Each build makes the next wait longer, so weights that keep changing soon stay inputs.
        settled = {n for n, contents in current.items() if contents.calls >= self._builds_made**2}
        if best and settled <= best.held.keys():
            return best
        return self._add({n: current[n] for n in settled.union(best.held if best else ())}, tensors, valid)

    def _add(self, held: Mapping[int, _weights.Contents], tensors: Any, outdone: Sequence[_Build]) -> _Build:
        for position, contents in held.items():
            contents.digest = contents.digest or _weights.digest_of(tensors[position])
        module = self._build({position: _frozen_copy(tensors[position]) for position in held})
        new = _Build(module, {n: weakref.ref(contents, self._forget) for n, contents in held.items()})
        # The build that holds nothing serves any weights, and is kept.
        self._builds = [*(build for build in self._builds if not (build.held and build in outdone)), new]
        self._builds_made += 1
        return new

    def _forget(self, gone: weakref.ref[_weights.Contents]) -> None:
        """Free the copies of weights that have changed or been deleted."""
        self._builds = [x for x in self._builds if not any(each is gone for each in x.held.values())]


def _frozen_copy(tensor: torch.Tensor) -> np.ndarray:
    array = view_of(tensor).copy()
    array.flags.writeable = False  # So that a Constant need not copy it again.
    return array
