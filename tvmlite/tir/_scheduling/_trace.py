"""A schedule's steps, as data: they print as Python, replay on another schedule, and can be stored."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvmlite._messages import without_middle
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.errors import FormatError, ScheduleError, TVMError
from tvmlite.ir._display import Program
from tvmlite.ir._types import flatten
from tvmlite.tir._nodes import MAX_NESTING, Stmt, own_sizes
from tvmlite.tir._scheduling._state import BlockRV, LoopRV
from tvmlite.tir._scheduling._steps import Handles, Instruction, map_values, with_values
from tvmlite.tir._scheduling._trace_text import lines_of, steps_of

VERSION = 1
_HEAVIEST_INDEX = 2000  # Each round of splitting and fusing a loop can double its index.


class Trace(Program):
    """The steps that a schedule took, in order.

    No step is added after a user's, so `remove_postproc`, which TVM's methods take, has nothing to remove.
    """

    def __init__(self, insts: Sequence[Instruction] = (), decisions: Mapping[Instruction, Any] | None = None):
        """`decisions` replaces what sampling steps drew. Where it has none, replay draws anew."""
        self.insts = list(insts)
        if decisions is not None:
            if not self.decisions.keys() >= decisions.keys():
                raise ScheduleError("only a sampling step of this trace has a decision; see trace.decisions")
            self.insts = [
                replace(step, attrs={**step.attrs, "decision": decisions.get(step)})
                if "decision" in step.attrs
                else step
                for step in self.insts
            ]

    @property
    def decisions(self) -> dict[Instruction, Any]:
        """What each sampling step drew."""
        return {step: step.attrs["decision"] for step in self.insts if "decision" in step.attrs}

    def get_decision(self, inst: Instruction) -> Any:
        """What a sampling step drew, or None for a step of another kind."""
        return self.decisions.get(inst)

    def with_decision(self, inst: Instruction, decision: Any, remove_postproc: bool = False) -> Trace:
        """The same steps, with another decision for one that samples."""
        return Trace(self.insts, self.decisions | {inst: decision})

    def simplified(self, remove_postproc: bool = False) -> Trace:
        """The same steps, without the queries whose answers no step uses."""
        kept, used = list[Instruction](), set[Any]()
        for step in reversed(self.insts):
            if not step.name.startswith("get_") or not used.isdisjoint(step._results):
                kept.append(step)
                arguments = flatten([step.inputs, list(step.attrs.values())])
                used.update(x for x in arguments if isinstance(x, BlockRV | LoopRV))
        return Trace(kept[::-1])

    def as_python(self, remove_postproc: bool = False) -> list[str]:
        """A statement for each step, on a schedule called `sch`."""
        return list(lines_of(self.insts))

    def __str__(self) -> str:
        return "\n".join(self.as_python())

    def __repr__(self) -> str:
        return super().__repr__() or "# No steps yet."

    show = Program.show

    def as_json(self, remove_postproc: bool = False) -> dict[str, Any]:
        """Plain data for `json.dumps`, which `apply_json_to_schedule` replays."""
        return {"version": VERSION, "steps": self.as_python()}

    @staticmethod
    def apply_json_to_schedule(json_obj: Any, sch: Any) -> None:
        """Replay what `as_json` returned, or that as text. Nothing in it is evaluated."""
        trace_from_json(json_obj).apply_to_schedule(sch)

    def apply_to_schedule(self, sch: Any, remove_postproc: bool = False) -> None:
        """Take the same steps on another schedule. If one fails, none is taken."""
        _replay(self, sch)

    def _with_sizes(self, sizes: Mapping[Any, Any]) -> Trace:
        """The same steps, for a function whose symbolic sizes have other names."""
        return Trace(
            [
                replace(
                    step,
                    inputs=with_values(step.inputs, sizes),
                    attrs={key: with_values(value, sizes) for key, value in step.attrs.items()},
                )
                for step in self.insts
            ]
        )


def _replay(trace: Trace, schedule: Any) -> None:
    draft, handles, values = schedule.copy(), Handles(), dict[Dim, Dim]()

    def own(value: Any) -> Any:
        if isinstance(value, BlockRV | LoopRV):
            return handles.get(value, value._name if isinstance(value, BlockRV) else value)
        return with_values(value, values)

    for number, step in enumerate(trace.insts):
        before = {name: state.function for name, state in draft._states.items()}
        try:
            outputs = draft._method(step.name)(
                *map_values(step.inputs, own), **{key: map_values(x, own) for key, x in step.attrs.items()}
            )
            results = replace(step, outputs=outputs)._results
            if step.outputs is not None and list(map(type, results)) != list(map(type, step._results)):
                raise ScheduleError(f"here it returns {outputs!r}")
            for name, state in draft._states.items():
                if state.function is not before[name]:
                    _check_limits(state.function.body)
        except (TVMError, TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
            reason = error if isinstance(error, TVMError) else f"it cannot take these arguments ({error})"
            line = trace.as_python()[number][:200]
            message = f"step {number + 1} of the trace, `{line}`, fails: {reason}"
            raise ScheduleError(without_middle(message)) from None
        for old, new in zip(step._results, results):
            (values if isinstance(old, Dim) else handles)[old] = new
    vars(schedule).update(vars(draft))


def _check_limits(body: Iterable[Stmt], depth: int = 0) -> None:
    """A few steps could otherwise make a function on which the next one takes for ever."""
    for statement in body:
        if depth > MAX_NESTING:
            raise ScheduleError(f"loops, blocks and ifs nest at most {MAX_NESTING} deep")
        for size in own_sizes(statement):
            if _dims.weight_of(size) > _HEAVIEST_INDEX or _dims.largest_number(size) >= 2**63:
                raise ScheduleError(f"an index has at most {_HEAVIEST_INDEX:,} parts, and numbers below 2^63")
        _check_limits(statement._children, depth + 1)


def trace_from_json(data: Any) -> Trace:
    data = data.removeprefix("\ufeff") if isinstance(data, str) else data
    try:
        data = json.loads(data) if isinstance(data, str | bytes) else data
    except (ValueError, RecursionError) as error:
        raise FormatError(f"a stored trace is JSON, and this is not ({error})") from None
    match data:
        case {"version": int(version)} if version > VERSION:
            raise FormatError(f"this trace has format version {version}; upgrade tvmlite to read it")
        case {"version": 1, "steps": list(lines)} if all(isinstance(line, str) for line in lines):
            return Trace(list(steps_of(lines)))
    raise FormatError("this is not what tvmlite's Trace.as_json returns; TVM's own traces cannot be read")
