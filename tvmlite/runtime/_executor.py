"""Relay's graph executor: named inputs and outputs around a Session."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tvmlite.errors import InputError
from tvmlite.ir._arrays import with_plain_bools
from tvmlite.runtime import _timing
from tvmlite.runtime._aligned import aligned_copy
from tvmlite.runtime._inputs import checked_array, unknown_input
from tvmlite.runtime._library import Module
from tvmlite.runtime._params import load_param_dict
from tvmlite.runtime._plan import Plan, Port
from tvmlite.runtime._session import Session
from tvmlite.runtime._threads import num_threads
from tvmlite.runtime.ndarray import NDArray


class GraphExecutor:
    """Relay's stateful executor: `set_input`, `run`, `get_output`. Use one in each thread.

    `module["default"](device)` makes one. Its constructor is not public.
    """

    def __init__(self, plan: Plan, library: Module, params: Mapping[str, np.ndarray]) -> None:
        self._plan = plan
        self._ports = {port.name: port for port in (*plan.inputs, *plan.params)}
        self._values = dict(params)
        self._session = Session(plan, library, self._values)
        self._outputs: list[np.ndarray] = []
        self._threads = 0  # What the session was prepared for; 0 if it must be prepared again.
        self._has_run = False

    def __repr__(self) -> str:
        return f"<graph executor {self._plan.interface()}>"

    @property
    def module(self) -> "GraphExecutor":
        """The executor itself, for TVM's spelling `executor.module.time_evaluator`."""
        return self

    def _port(self, key: int | str) -> Port:
        if isinstance(key, int) and 0 <= key < len(self._ports):
            return list(self._ports.values())[key]
        if key not in self._ports:
            hint = " (Parameters given to build are part of the module, and are not set again.)"
            raise unknown_input(key, [port.name for port in self._plan.inputs], hint)
        return self._ports[key]

    def set_input(self, key: int | str | None = None, value: Any = None, /, **params: Any) -> None:
        """Copy in one input, by name or position, or several by keyword."""
        if key is None and isinstance(params.get("key"), int | str):
            key, value = params.pop("key"), params.pop("value", None)
        for name, given in [*([(key, value)] if key is not None else []), *params.items()]:
            port = self._port(name)
            array, held = checked_array(port.name, given, port.type), self._values.get(port.name)
            if held is not None and held.flags.writeable and held.shape == array.shape:
                held[...] = with_plain_bools(array)
                continue
            self._values[port.name] = aligned_copy(array)
            self._threads = 0
            if port not in self._plan.inputs:
                self._session.attach(port, self._values[port.name])

    def load_params(self, params_bytes: bytes | bytearray) -> None:
        """Set the parameters that `save_param_dict` saved."""
        self.set_input(**load_param_dict(params_bytes))

    def _prepare(self) -> None:
        if missing := [name for name in self._ports if name not in self._values]:
            raise InputError(
                f"no value was given for the input(s) {', '.join(map(repr, missing[:8]))}. Call "
                "set_input for each, and set_input(**params) for the parameters that build returned."
            )
        threads = num_threads()
        self._has_run = False
        inputs = [self._values[port.name] for port in self._plan.inputs]
        self._outputs = self._session.prepare(inputs, threads)
        self._threads = threads

    def run(self, /, **inputs: Any) -> None:
        """Set any inputs that are given by name, and run the program. `get_output` has the results."""
        if inputs:
            self.set_input(**inputs)
        if self._threads != num_threads():
            self._prepare()
        self._has_run = False
        self._session.run()
        self._has_run = True

    def get_output(self, index: int, out: NDArray | None = None) -> NDArray:
        """An output of the last run. As in Relay the next run may overwrite it; `.numpy()` copies it."""
        if not (isinstance(index, int) and 0 <= index < self.get_num_outputs()):
            raise InputError(f"there is no output {index!r}; give a number below {self.get_num_outputs()}")
        if not self._has_run:
            raise InputError("there is no output yet; call run() first")
        return NDArray(self._outputs[index]) if out is None else out.copyfrom(self._outputs[index])

    def get_input(self, index: int | str, out: NDArray | None = None) -> NDArray:
        """The value that an input was set to, by position or name. It is copied into `out` if given."""
        name = self._port(index).name
        if name not in self._values:
            raise InputError(f"input {name!r} has no value yet; call set_input first")
        return NDArray(self._values[name]) if out is None else out.copyfrom(self._values[name])

    def get_num_inputs(self) -> int:
        """How many inputs the program takes."""
        return len(self._ports)

    def get_num_outputs(self) -> int:
        """How many tensors the program returns."""
        return len(self._plan.outputs)

    def get_input_index(self, name: str) -> int:
        """The position of an input; -1, as in Relay, if there is none of this name."""
        return list(self._ports).index(name) if name in self._ports else -1

    def get_input_info(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The shape of each input by name, and its dtype."""
        inputs = self._plan.inputs
        return {p.name: p.type.shape for p in inputs}, {p.name: p.type.dtype for p in inputs}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in ("run", "set_input", "get_input", "get_output", "get_num_inputs", "get_num_outputs"):
            raise InputError(f"the executor has no function {name!r}; it has run, set_input and get_output")
        return getattr(self, name)

    def time_evaluator(
        self, func_name: str, dev: Any = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[[], _timing.BenchmarkResult]:
        """A function that times "run": `repeat` times, each the mean of `number` calls."""
        function = self[func_name]
        return _timing.time_evaluator(lambda: function, number, repeat, min_repeat_ms)

    def benchmark(
        self,
        device: Any = None,
        func_name: str = "run",
        repeat: int = 5,
        number: int = 5,
        min_repeat_ms: float = 0,
    ) -> _timing.BenchmarkResult:
        """Time the program on its current inputs: `repeat` times, each the mean of `number` runs."""
        return self.time_evaluator(func_name, device, number, repeat, min_repeat_ms)()

    def profile(self, repeat: int = 5) -> list[tuple[str, float]]:
        """Each kernel call of a run, in order, with the least seconds that it took in `repeat` runs."""
        self.run()
        steps = self._session.steps
        best = [float("inf")] * len(steps)
        for _ in range(max(repeat, 1)):
            for position, step in enumerate(steps):
                start = time.perf_counter()
                self._session.run([step])
                best[position] = min(best[position], time.perf_counter() - start)
        return [(name, seconds) for (name, _, _), seconds in zip(steps, best)]
