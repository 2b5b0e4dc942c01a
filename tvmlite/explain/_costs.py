"""What a program costs at one choice of sizes: each kernel's work, its time, and how near its roof it is."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._facts import Fact
from tvmlite.driver._build import compiled
from tvmlite.driver._pipeline import Lowering
from tvmlite.errors import CompileError, InputError
from tvmlite.explain._findings import Findings
from tvmlite.explain._kernels import Kernel
from tvmlite.explain._lifetimes import memory_plan
from tvmlite.explain._roofline import least_seconds, roofline_for
from tvmlite.explain._trial import Ports, Trial, trials
from tvmlite.explain._work import Value, Work, work_of
from tvmlite.ir._types import TensorType
from tvmlite.runtime import CompiledModule, Module, _native
from tvmlite.runtime._code import Code

# Unless the caller gives inputs, a longer run is not started. Loops with no schedule are the slower.
_MOST_IN_GRAPH, _MOST_IN_LOOPS, _MOST_BYTES = 3 * 10**10, 3 * 10**9, 2 << 30
_MOST_SLOW = 10**8
_SECONDS, _MOST_RUNS = 0.3, 200
_NO_SIZES = (
    "Memory and time are not known, since the program does not take the sizes that were tried; give inputs."
)


def _bytes(types: Iterable[TensorType], value: Value) -> int:
    return sum(math.prod(map(value, type_.shape)) * np.dtype(type_.dtype).itemsize for type_ in types)


class _Costs:
    """A subclass says what the calls are, and how to run them."""

    ports: Ports
    facts: Sequence[Fact]
    calls: Sequence[Kernel]
    most_operations: int

    def __init__(self, report: Findings) -> None:
        self.report = report

    def works(self, trial: Trial) -> list[Work]:
        """One for each call."""
        raise NotImplementedError

    def footprint(self, trial: Trial) -> tuple[int, int]:
        """The bytes that a run would allocate, and those of the weights."""
        raise NotImplementedError

    def seconds(self, trial: Trial) -> list[float]:
        raise NotImplementedError

    def add_to_report(self, inputs: Mapping[str, Any], measure: bool) -> None:
        report, chosen = self.report, None
        for trial in trials(self.ports, self.facts, inputs):
            works = self.works(trial)
            operations = sum(max(work.operations, work.stores) for work in works)
            is_small = (
                operations <= self.most_operations
                and sum(work.slow_operations for work in works) <= _MOST_SLOW
                and sum(work.bytes for work in works) <= 16 * _MOST_BYTES
            )
            if chosen is None or is_small:
                chosen = trial, works, is_small
            if is_small:
                break
        if chosen is None:
            report.cost_note = _NO_SIZES
            return
        trial, works, is_small = chosen
        report.sizes = {str(size): _dims.substitute(size, trial.sizes) for size in trial.sizes}
        report.sizes_note = str(trial)
        for kernel, work in zip(self.calls, works, strict=True):
            kernel.operations = (kernel.operations or 0) + work.operations
            kernel.bytes = (kernel.bytes or 0) + work.bytes
        try:
            allocated, weights = self.footprint(trial)
            if not measure:
                report.cost_note = "Time was not measured, as asked."
            elif not (is_small and allocated <= _MOST_BYTES) and not (inputs and not trial.assumed):
                report.cost_note = (
                    f"Time was not measured: a run takes more than {self.most_operations:,} operations, "
                    f"{_MOST_SLOW:,} slow ones (calls to libm, and divisions of integers) or "
                    f"{_MOST_BYTES >> 30} GB. Give inputs to run it all the same."
                )
            elif self.calls:
                self._add_times(self.seconds(trial), allocated + weights)
                made_up = any(name not in inputs for name, _ in self.ports)
                values = "The inputs that were not given are made up." if made_up else ""
                report.cost_note = f"Each call's time is the least over several runs. {values}".strip()
        except (InputError, CompileError, MemoryError) as error:
            report.cost_note = f"Time was not measured: {error}"

    def _add_times(self, times: Sequence[float], footprint: int) -> None:
        roofline = self.report.roofline = roofline_for(footprint)
        for kernel, seconds in zip(self.calls, times, strict=True):
            kernel.seconds = (kernel.seconds or 0) + seconds
        for kernel in self.report.kernels:
            least = {
                "bandwidth": (kernel.bytes or 0) / roofline.bandwidth,
                "arithmetic": (kernel.operations or 0) / roofline.peak,
            }
            kernel.bound = max(least, key=least.__getitem__)
            kernel.share_of_roof = least[kernel.bound] / (kernel.seconds or math.inf)


class GraphCosts(_Costs):
    most_operations = _MOST_IN_GRAPH

    def __init__(self, report: Findings, lowering: Lowering, facts: list[Fact]) -> None:
        super().__init__(report)
        self.lowering, self.graph, self.facts = lowering, lowering.graph, facts
        self.ports = [(port.name, port.type) for port in self.graph.inputs]
        self.calls = [group.kernel for group in report.groups if group.kernel]

    def _value(self, trial: Trial) -> Value:
        no_room: dict[Size, Size] = {_dims.symbol(state.spare): 0 for state in self.graph.states}
        return _dims.evaluator(trial.sizes | no_room)

    def works(self, trial: Trial) -> list[Work]:
        value = self._value(trial)

        @functools.cache
        def work(name: str, kernel: Kernel) -> Work:
            if name not in self.graph.instances:
                return work_of(kernel.forms, value)
            sizes = self.graph.instances[name][1]
            return work_of(kernel.forms, _dims.evaluator({own: value(size) for own, size in sizes.items()}))

        return [
            work(step.func_name, kernel) for step, kernel in zip(self.graph.steps, self.calls, strict=True)
        ]

    def footprint(self, trial: Trial) -> tuple[int, int]:
        graph, value = self.graph, self._value(trial)
        memory = self.report.memory = memory_plan(self.lowering, self.report.groups, value)
        ends, weights = (
            _bytes((port.type for port in ports), value)
            for ports in (graph.inputs + graph.outputs, graph.params)
        )
        return memory.bytes + ends, weights

    def seconds(self, trial: Trial) -> list[float]:
        program: CompiledModule = compiled(self.lowering, list(self.facts))

        def profile(arrays: list[np.ndarray]) -> list[float]:
            executor = program["default"]()
            for (name, _), array in zip(self.ports, arrays):
                executor.set_input(name, array)
            times = [seconds for _, seconds in executor.profile(1)]
            if runs := min(_MOST_RUNS, int(_SECONDS / sum(times))):
                times = [min(old, new) for old, (_, new) in zip(times, executor.profile(runs))]
            return times

        times = trial.on_arrays(self.ports, profile)
        for group, seconds in zip((group for group in self.report.groups if group.kernel), times):
            group.seconds = seconds
        return times


class LoopCosts(_Costs):
    """Each function is called once, on arrays of its own."""

    most_operations = _MOST_IN_LOOPS

    def __init__(self, report: Findings, code: Code) -> None:
        super().__init__(report)
        self.code, self.calls = code, report.kernels
        self.facts = [fact for signature in code.signatures.values() for fact in signature.facts]
        self.own_ports = [
            [(param.name, type_) for param, type_ in kernel.forms[0]._types().items()]
            for kernel in self.calls
        ]
        self.ports = [port for ports in self.own_ports for port in ports]

    def works(self, trial: Trial) -> list[Work]:
        return [work_of(kernel.forms, _dims.evaluator(trial.sizes)) for kernel in self.calls]

    def footprint(self, trial: Trial) -> tuple[int, int]:
        scratch = [type_ for signature in self.code.signatures.values() for type_, _ in signature.scratch]
        return _bytes([*(type_ for _, type_ in self.ports), *scratch], _dims.evaluator(trial.sizes)), 0

    def seconds(self, trial: Trial) -> list[float]:
        library = Module(self.code, _native.request(self.code))

        def timer(name: str) -> Callable[[list[np.ndarray]], float]:
            return lambda arrays: least_seconds([library[name]._prepare(*arrays)])

        return [
            trial.on_arrays(ports, timer(name)) for name, ports in zip(self.code.signatures, self.own_ports)
        ]
