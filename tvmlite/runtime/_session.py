"""Calling a plan's kernels in order. The calls are made up once; a new shape only moves their buffers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.errors import InputError
from tvmlite.ir._arrays import with_plain_bools
from tvmlite.runtime import _state
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, dense
from tvmlite.runtime._library import Module, index_error
from tvmlite.runtime._memory import Arena, new_window
from tvmlite.runtime._native import prebuilt
from tvmlite.runtime._plan import Plan, Port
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
        self._computed = {p.buffer for p in plan.outputs} - {p.buffer for p in (*plan.inputs, *plan.params)}
        self._windows = {
            p.buffer: new_window(p.type.dtype) for p in (*plan.inputs, *plan.params, *plan.outputs)
        }
        # Every argument of every call: the number of threads, sizes and windows. Steps hold their positions.
        self._values: list[Any] = [1]
        self._size_positions: dict[_dims.Size, int] = {}
        self.steps = self._steps(library)
        self._run = prebuilt("steps").run
        self._laid_out_for: Any = None
        self._output_shapes: list[tuple[int, ...]] = []
        self._storage_shapes: list[tuple[int, ...]] = []
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []  # A run starts by bringing these pasts in.
        self._storages: list[np.ndarray] = []
        self._input_kinds, self._output_kinds = _first_alike(plan.inputs), _first_alike(plan.outputs)
        self._input_dtypes = [np.dtype(port.type.dtype) for port in plan.inputs]
        self._is_state = {state.input for state in plan.states}
        for port in plan.params:
            if port.name in params:
                self.attach(port, params[port.name])

    def _steps(self, library: Module) -> list[tuple[str, Any, tuple[int, ...]]]:
        def position(value: Any) -> int:
            self._values.append(value)
            return len(self._values) - 1

        steps, windows, binaries = [], dict(self._windows), library._binaries()
        for step in self.plan.steps:
            signature = library._signatures[step.func_name]
            for buffer, type_ in zip(step.outputs, signature.outputs):
                if buffer not in windows:
                    windows[buffer] = self.arena.take(type_)
            scratch = [self.arena.take(*each) for each in signature.scratch]
            for size in signature.sizes:
                if size not in self._size_positions:
                    self._size_positions[size] = position(0)
            buffers = [*(windows[buffer] for buffer in (*step.inputs, *step.outputs)), *scratch]
            positions = (
                *map(position, buffers),
                *(self._size_positions[x] for x in signature.sizes),
                _THREADS,
            )
            steps.append((signature.entry, binaries.function(signature.entry), positions))
            for window in (*scratch, *(windows[buffer] for buffer in step.frees)):
                self.arena.release(window)
        return steps

    def attach(self, port: Port, array: np.ndarray | None) -> None:
        self._windows[port.buffer].show(array)

    def prepare(
        self, inputs: Sequence[np.ndarray], threads: int, tips: Sequence[Any] = ()
    ) -> list[np.ndarray]:
        """Get ready to run on these inputs, dense but for state. Returns the arrays that a run will fill.

        `tips` are what `_state.claim` says of each state. If any was fed back, all get room to grow.
        """
        if (setting := ([array.shape for array in inputs], threads, any(tips))) != self._laid_out_for:
            self._laid_out_for = None
            self._lay_out(self._sizes_of(inputs), threads, any(tips))
            self._laid_out_for = setting
        presents = self._attach_states(inputs, tips or [None] * len(self.plan.states))
        owners = dict(presents)
        for number, (port, array) in enumerate(zip(self.plan.inputs, inputs)):
            if number not in self._is_state:
                owners[port.buffer] = array
                self.attach(port, array)
        outputs = []
        for port, shape in zip(self.plan.outputs, self._output_shapes):
            if port.buffer not in owners:
                param = self._param_names.get(port.buffer)
                owners[port.buffer] = self.params[param] if param else aligned_empty(shape, port.type.dtype)
                self.attach(port, owners[port.buffer])
            owner = owners[port.buffer]
            outputs.append(owner if port.buffer in presents else owner.reshape(shape))
        return outputs

    def _attach_states(self, inputs: Sequence[np.ndarray], tips: Sequence[Any]) -> dict[int, np.ndarray]:
        """Find or make the storage of each state. Returns the part of it that each output is, by buffer."""
        presents, self._copies, self._storages = {}, [], []
        for state, tip, shape in zip(self.plan.states, tips, self._storage_shapes):
            past, port = inputs[state.input], self.plan.outputs[state.output]
            if (storage := _state.storage_with(past, tip, shape)) is None:
                storage = aligned_empty(shape, port.type.dtype)
                self._copies.append((_state.start_of(storage, state.axis, past.shape[state.axis]), past))
            self.attach(self.plan.inputs[state.input], storage)
            self.attach(port, storage)
            self._storages.append(storage)
            length = self._output_shapes[state.output][state.axis]
            presents[port.buffer] = _state.start_of(storage, state.axis, length)
        return presents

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

    def _lay_out(self, sizes: dict[_dims.Size, _dims.Size], threads: int, with_room: bool) -> None:
        value = _dims.evaluator(sizes)
        shapes = {
            kind: tuple(map(value, self.plan.outputs[kind].type.shape)) for kind in set(self._output_kinds)
        }
        self._output_shapes = [shapes[kind] for kind in self._output_kinds]
        self._storage_shapes, spares = [], {}
        for state in self.plan.states:
            shape, axis = self._output_shapes[state.output], state.axis
            capacity = _state.capacity_for(shape[axis]) if with_room else shape[axis]
            spares[state.spare] = capacity - shape[axis]
            self._storage_shapes.append((*shape[:axis], capacity, *shape[axis + 1 :]))
        if spares:
            value = _dims.evaluator(sizes | {_dims.symbol(name): size for name, size in spares.items()})
        self.arena.lay_out(value, threads)
        self._values[_THREADS] = threads
        for size, position in self._size_positions.items():
            self._values[position] = value(size)

    def run(self, steps: Any = None) -> None:
        for target, past in () if steps else self._copies:
            target[...] = with_plain_bools(past)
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
        inputs = [x if number in self._is_state else dense(x) for number, x in enumerate(inputs)]
        tips = [_state.claim(inputs[state.input]) for state in plan.states]
        try:
            outputs = self.prepare(inputs, num_threads(), tips)
            self.run()
            is_shared = any(tips)
            for state, storage in zip(plan.states, self._storages):
                _state.hand_out(outputs[state.output], storage if is_shared else None)
        finally:
            self._copies, self._storages = [], []
            for port in (*plan.inputs, *(port for port in plan.outputs if port.buffer in self._computed)):
                self.attach(port, None)
        fresh = set(self._computed)
        for position, port in enumerate(plan.outputs):
            if port.buffer not in fresh:
                outputs[position] = outputs[position].copy()
            fresh.discard(port.buffer)
        return outputs
