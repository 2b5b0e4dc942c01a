"""Calling a plan's kernels in order. The calls are made up once; a new shape only moves their buffers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.errors import InputError
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, dense
from tvmlite.runtime._library import Module, index_error
from tvmlite.runtime._memory import Arena, new_window
from tvmlite.runtime._native import prebuilt
from tvmlite.runtime._plan import Plan, Port
from tvmlite.runtime._state import States
from tvmlite.runtime._threads import num_threads

_THREADS = 0  # Its position among the values.


def _first_alike(ports: Sequence[Port]) -> list[int]:
    """For each port, the position of the first of its type."""
    first: dict[Any, int] = {}
    return [first.setdefault(port.type, number) for number, port in enumerate(ports)]


class Session:
    """An arena, and the calls that work in it. For one thread at a time."""

    def __init__(self, plan: Plan, library: Module, params: Mapping[str, np.ndarray]) -> None:
        if plan.library != library._code.digest:
            raise InputError("this graph and this library are from different builds; use a matching pair")
        self.plan, self.params, self.arena = plan, params, Arena()
        self._param_names = {port.buffer: port.name for port in plan.params}
        self._windows = {
            p.buffer: new_window(p.type.dtype) for p in (*plan.inputs, *plan.params, *plan.outputs)
        }
        self._states, self._state_windows = States(plan), []
        for state in plan.states:
            self._state_windows.append(window := self._windows[plan.inputs[state.input].buffer])
            self._windows[plan.outputs[state.output].buffer] = window
        self._sort_ports()
        # Every argument of every call: the number of threads, sizes and windows. Steps hold their positions.
        self._values: list[Any] = [1]
        self._size_positions: dict[_dims.Size, int] = {}
        self.steps = self._steps(library)
        self._run = prebuilt("steps").run
        self._laid_out_for: Any = None
        self._output_shapes: list[tuple[int, ...]] = []
        for port in plan.params:
            if port.name in params:
                self.attach(port, params[port.name])

    def _sort_ports(self) -> None:
        """What each call needs to know of the ports. A decoder has many, and is called for every token."""
        plan, pasts = self.plan, {state.input for state in self.plan.states}
        self._input_kinds, self._output_kinds = _first_alike(plan.inputs), _first_alike(plan.outputs)
        self._input_dtypes = [np.dtype(port.type.dtype) for port in plan.inputs]
        self._dense_inputs = [number for number in range(len(plan.inputs)) if number not in pasts]
        self._borrowed = {self._windows[port.buffer] for port in (*plan.inputs, *plan.outputs)}
        self._borrowed -= {self._windows[port.buffer] for port in plan.params}
        # Outputs that are an input, a parameter or an earlier output.
        self._aliases, taken = [], {port.buffer for port in (*plan.inputs, *plan.params)}
        for number, port in enumerate(plan.outputs):
            self._aliases += [number] * (port.buffer in taken)
            taken.add(port.buffer)

    def _steps(self, library: Module) -> list[tuple[str, Any, tuple[int, ...]]]:
        def position(value: Any) -> int:
            self._values.append(value)
            return len(self._values) - 1

        steps, windows, binaries = [], dict(self._windows), library._binaries()
        for step in self.plan.steps:
            signature = library._signatures[step.func_name]
            for size in signature.sizes:
                if size not in self._size_positions:
                    self._size_positions[size] = position(0)
            positions = (
                *map(position, self.arena.buffers_of(step, signature, windows)),
                *(self._size_positions[x] for x in signature.sizes),
                _THREADS,
            )
            steps.append((signature.entry, binaries.function(signature.entry), positions))
        return steps

    def attach(self, port: Port, array: np.ndarray | None) -> None:
        self._windows[port.buffer].show(array)

    def prepare(self, inputs: Sequence[np.ndarray], threads: int) -> list[np.ndarray]:
        """Get ready to run on these inputs, dense but for state. Returns the arrays that a run will fill."""
        plan, setting = self.plan, ([array.shape for array in inputs], threads, self._states.have_room)
        if setting != self._laid_out_for:
            self._laid_out_for = None
            self._lay_out(self._sizes_of(inputs), threads)
            self._laid_out_for = setting
        owners, outputs = {}, []
        for number in self._dense_inputs:
            owners[plan.inputs[number].buffer] = inputs[number]
            self.attach(plan.inputs[number], inputs[number])
        for state, window, (storage, output) in zip(
            plan.states, self._state_windows, self._states.find(inputs)
        ):
            owners[plan.outputs[state.output].buffer] = output
            window.show(storage)
        for port, shape in zip(plan.outputs, self._output_shapes):
            if port.buffer not in owners:
                param = self._param_names.get(port.buffer)
                owners[port.buffer] = self.params[param] if param else aligned_empty(shape, port.type.dtype)
                self.attach(port, owners[port.buffer])
            owner = owners[port.buffer]
            outputs.append(owner if owner.shape == shape else owner.reshape(shape))
        return outputs

    def _sizes_of(self, inputs: Sequence[np.ndarray]) -> dict[_dims.Size, _dims.Size]:
        """Check the inputs' shapes, and read the sizes off them. Layers repeat, so few of them differ."""
        distinct: dict[Any, tuple[Port, np.ndarray]] = {}
        for kind, port, array in zip(self._input_kinds, self.plan.inputs, inputs):
            distinct.setdefault((kind, array.shape), (port, array))
        sizes = bind_sizes(
            (port.name, port.type, checked_array(port.name, x, port.type).shape)
            for port, x in distinct.values()
        )
        check_facts(self.plan.facts, sizes)
        return sizes

    def _lay_out(self, sizes: dict[_dims.Size, _dims.Size], threads: int) -> None:
        value = _dims.evaluator(sizes)
        shapes = {
            kind: tuple(map(value, self.plan.outputs[kind].type.shape)) for kind in set(self._output_kinds)
        }
        self._output_shapes = [shapes[kind] for kind in self._output_kinds]
        if spares := self._states.lay_out(self._output_shapes):
            value = _dims.evaluator(sizes | spares)
        self.arena.lay_out(value, threads)
        self._values[_THREADS] = threads
        for size, position in self._size_positions.items():
            self._values[position] = value(size)

    def run(self, steps: Any = None) -> None:
        if not steps:
            self._states.copy_pasts()
        try:
            self._run(steps or self.steps, self._values)
        except IndexError as error:
            raise index_error(*error.args) from None

    def call(self, values: Sequence[Any]) -> list[np.ndarray]:
        """Run on the caller's own arrays, without copying them, and return arrays that no call changes."""
        plan = self.plan
        inputs = [  # Shapes are checked when they change.
            x if type(x) is np.ndarray and x.dtype is dtype else checked_array(port.name, x, port.type)
            for port, dtype, x in zip(plan.inputs, self._input_dtypes, values)
        ]
        for number in self._dense_inputs:
            inputs[number] = dense(inputs[number])
        try:
            self._states.claim(inputs)
            outputs = self.prepare(inputs, num_threads())
            self.run()
            self._states.hand_out()
        finally:
            self._states.let_go()
            for window in self._borrowed:
                window.show(None)
        for number in self._aliases:
            outputs[number] = outputs[number].copy()
        return outputs
