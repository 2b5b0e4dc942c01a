"""The tuning file: for each CPU and workload, the best trace so far and what was tried (docs/formats.md)."""

import codecs
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tvmlite._messages import counted
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.errors import FormatError, InputError, ScheduleError
from tvmlite.ir._context import warn_user
from tvmlite.mathlib._intrinsics import uses_libm
from tvmlite.runtime._code import digest_of as digest_of_bytes
from tvmlite.runtime._files import atomic_write
from tvmlite.runtime._machine import this_machine
from tvmlite.tir._fast_math import library_calls
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir._scheduling._trace import trace_from_json
from tvmlite.tir._structural import digest_of

FORMAT = "tvmlite.tuning"
VERSION = 1
_POINT = re.compile(r"(\d{1,6}/[1-9]\d{0,5}( |$))*")


@dataclass
class Record:
    name: str  # Of the kernel, for people to read.
    # What the trace was measured against: the default rules, or else the loops as they were written.
    beats_rules: bool = False
    trace: Any = None  # As JSON. None while nothing has been faster.
    speedup: float = 1.0
    # For each search space, each point that was tried: its time over the default's, or why it has none.
    trials: dict[str, dict[str, float | str]] = field(default_factory=dict)


def this_cpu() -> str:
    machine = this_machine()
    features = digest_of_bytes(" ".join(machine.features).encode())[:8]
    return f"{machine.vectors} L1={machine.l1 >> 10}K L2={machine.l2 >> 10}K {features}"


def _key_of(function: PrimFunc) -> str:
    """The same loops take other times when they call the C library, so they are tuned apart."""
    return digest_of(function) + "-libm" * (uses_libm() and bool(library_calls(function)))


def _stored_sizes(function: PrimFunc) -> dict[Size, Size]:
    """A workload is the same whatever its symbolic sizes are called, so its trace numbers them."""
    return {size: _dims.symbol(f"size{number}") for number, size in enumerate(function._sizes)}


def stored_trace(schedule: Schedule, function: PrimFunc) -> Any:
    """The steps that `schedule` took from `function`, as a record holds them."""
    return schedule.trace._with_sizes(_stored_sizes(function)).as_json()


def replayed(trace: Any, function: PrimFunc) -> Schedule:
    sizes = {stored: own for own, stored in _stored_sizes(function).items()}
    trace_from_json(trace)._with_sizes(sizes).apply_to_schedule(schedule := Schedule(function))
    if schedule._function.params != function.params:
        raise ScheduleError("it changes the layout of a parameter, which callers would not know")
    return schedule


class TuningFile:
    """The records of this CPU, from a file that may hold those of others too."""

    def __init__(self, path: str | os.PathLike[str], *, allow_missing: bool = False) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected the path of a file that `tvmlite tune` wrote, not {path!r}")
        self.path = Path(path)
        self._cpus = {} if allow_missing and not self.path.exists() else _read(self.path)
        self._records = self._cpus.get(this_cpu(), {})
        self._changed: set[str] = set()

    def __repr__(self) -> str:
        return f"<tuning file {str(self.path)!r}, with {counted(len(self._records), 'record')} for this CPU>"

    def _find(self, function: PrimFunc) -> Record | None:
        return self._records.get(_key_of(function))

    def _open(self, function: PrimFunc) -> Record:
        """The record to add to, which `_save` will write."""
        self._changed.add(key := _key_of(function))
        return self._records.setdefault(key, Record(function.name))

    def _save(self) -> None:
        # Read again, so as to keep what another tuner has written since.
        cpus = _read(self.path) if self.path.is_file() else {}
        cpus.setdefault(this_cpu(), {}).update({key: self._records[key] for key in sorted(self._changed)})
        text = json.dumps({"format": FORMAT, "version": VERSION, "cpus": cpus}, indent=1, default=asdict)
        with atomic_write(self.path) as file:
            file.write(f"{text}\n".encode())

    def _schedule(self, function: PrimFunc) -> Schedule | None:
        """The schedule that was found to be faster than the default rules', if there is one."""
        record = self._find(function)
        if record is None or record.trace is None or not record.beats_rules:
            return None
        try:
            return replayed(record.trace, function)
        except ScheduleError as error:
            self._warn(f"has a schedule for {function.name} that no longer applies ({error})")
            return None

    def _warn_if_unused(self, workloads: Iterable[PrimFunc]) -> None:
        if self._cpus and not self._records:
            self._warn(f"was tuned for {' and '.join(self._cpus)}, and this CPU is {this_cpu()}")
        elif not any(map(self._find, workloads)):
            self._warn("has none of this program's kernels; their shapes, passes and math must be the same")

    def _warn(self, problem: str) -> None:
        warn_user(f"{str(self.path)!r} {problem}. Using default schedules; run the tuner again.", UserWarning)


def _read(path: Path) -> dict[str, dict[str, Record]]:
    try:
        with open(path, "rb") as file:
            start = file.read(64).removeprefix(codecs.BOM_UTF8)
            if not start.lstrip().startswith(b"{"):  # It may be a whole model.
                raise ValueError("it is not a JSON object")
            data = json.loads(start + file.read())
        match data:
            case {"format": "tvmlite.tuning", "version": int(version)} if version > VERSION:
                pass
            case {"format": "tvmlite.tuning", "version": 1, "cpus": dict(cpus)}:
                return {cpu: {key: _record(x) for key, x in own.items()} for cpu, own in cpus.items()}
            case _:
                raise ValueError("it has no format, version and cpus")
    except (ValueError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"{str(path)!r} is not a tuning file, or is damaged ({error}). Tune again into a new file."
        ) from None
    raise FormatError(
        f"{str(path)!r} has format version {version}, and this release reads up to version {VERSION}; "
        "upgrade tvmlite"
    )


def _record(data: Any) -> Record:
    match data:
        case {
            "name": str(name),
            "beats_rules": bool(beats_rules),
            "trace": trace,
            "speedup": int() | float() as speedup,
            "trials": dict(trials),
        } if all(
            _POINT.fullmatch(point) and isinstance(outcome, int | float | str)
            for points in trials.values()
            for point, outcome in points.items()
        ):
            if trace is not None:
                trace_from_json(trace)
            return Record(name, beats_rules, trace, speedup, trials)
    raise ValueError(f"cannot read the record {str(data)[:60]}")
