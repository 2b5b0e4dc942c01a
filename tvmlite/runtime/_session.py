"""Calling a plan's kernels in order, on buffers that are laid out once for each set of input shapes."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.errors import InputError
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, dense, flat_view
from tvmlite.runtime._library import Module, index_error
from tvmlite.runtime._memory import Placement, Region, place
from tvmlite.runtime._plan import Plan
from tvmlite.runtime._threads import num_threads

_SHAPES_REMEMBERED = 16


class _Calls:
    """The kernel calls for one set of input shapes, complete but for the buffers that ports own."""

    def __init__(
        self, plan: Plan, library: Module, placement: Placement, arena: np.ndarray, threads: int
    ) -> None:
        self.output_shapes = placement.output_shapes
        self.calls: list[tuple[Callable[..., None], list[Any]]] = []
        self._slots: dict[int, list[tuple[list[Any], int]]] = defaultdict(list)
        for step, (buffers, sizes) in zip(plan.steps, placement.steps):
            arguments: list[Any] = [*buffers, *sizes, threads]
            for position, buffer in enumerate(buffers):
                if isinstance(buffer, Region):
                    arguments[position] = flat_view(buffer.view(arena)).data
                else:
                    self._slots[buffer].append((arguments, position))
            entry = getattr(library._extension.module, library._signatures[step.func_name].entry)
            self.calls.append((entry, arguments))

    def attach(self, buffer: int, array: np.ndarray | None) -> None:
        # Cython takes hold of a memoryview faster than of an ndarray.
        view = None if array is None else flat_view(array).data
        for arguments, position in self._slots.get(buffer, ()):
            arguments[position] = view

    def run(self) -> None:
        try:
            for kernel, arguments in self.calls:
                kernel(*arguments)
        except IndexError as error:
            raise index_error(kernel.__name__, error) from None


class Session:
    """An arena, and calls laid out in it for the input shapes seen last. For one thread at a time."""

    def __init__(self, plan: Plan, library: Module, params: Mapping[str, np.ndarray]) -> None:
        self.plan, self.library = plan, library
        self.params = params
        self.arena = aligned_empty([0], "uint8")
        self._recent: OrderedDict[Any, _Calls] = OrderedDict()
        self._param_names = {port.buffer: port.name for port in plan.params}
        self._computed = {p.buffer for p in plan.outputs} - {p.buffer for p in (*plan.inputs, *plan.params)}
        if plan.library != library._code.digest:
            raise InputError("this graph and this library are from different builds; use a matching pair")

    def forget(self) -> None:
        self._recent.clear()

    def prepare(self, inputs: Sequence[np.ndarray], threads: int) -> tuple[_Calls, list[np.ndarray]]:
        """The calls on these dense inputs, and the new arrays that they will fill."""
        calls = self._calls_for(tuple(array.shape for array in inputs), threads)
        owners = {port.buffer: array for port, array in zip(self.plan.inputs, inputs)}
        for port, array in zip(self.plan.inputs, inputs):
            calls.attach(port.buffer, array)
        outputs = []
        for port, shape in zip(self.plan.outputs, calls.output_shapes):
            if port.buffer not in owners:
                param = self._param_names.get(port.buffer)
                owners[port.buffer] = self.params[param] if param else aligned_empty(shape, port.type.dtype)
                calls.attach(port.buffer, owners[port.buffer])
            outputs.append(owners[port.buffer].reshape(shape))
        return calls, outputs

    def _calls_for(self, shapes: tuple[tuple[int, ...], ...], threads: int) -> _Calls:
        if (shapes, threads) not in self._recent:
            sizes = bind_sizes((port.name, port.type, shape) for port, shape in zip(self.plan.inputs, shapes))
            check_facts(self.plan.facts, sizes)
            placement = place(self.plan, self.library._signatures, sizes, threads)
            if placement.size > self.arena.size:
                self.forget()
                self.arena = aligned_empty([placement.size], "uint8")
            calls = _Calls(self.plan, self.library, placement, self.arena, threads)
            for port in self.plan.params:
                calls.attach(port.buffer, self.params[port.name])
            self._recent[shapes, threads] = calls
            if len(self._recent) > _SHAPES_REMEMBERED:
                self._recent.popitem(last=False)
        self._recent.move_to_end((shapes, threads))
        return self._recent[shapes, threads]

    def call(self, values: Sequence[Any]) -> list[np.ndarray]:
        """Run on the caller's own arrays, without copying them, and return arrays that nothing else holds."""
        plan = self.plan
        inputs = [dense(checked_array(port.name, x, port.type)) for port, x in zip(plan.inputs, values)]
        calls, outputs = self.prepare(inputs, num_threads())
        try:
            calls.run()
        finally:
            for port in (*plan.inputs, *(port for port in plan.outputs if port.buffer in self._computed)):
                calls.attach(port.buffer, None)
        fresh = set(self._computed)
        for position, port in enumerate(plan.outputs):
            if port.buffer not in fresh:
                outputs[position] = outputs[position].copy()
            fresh.discard(port.buffer)
        return outputs
