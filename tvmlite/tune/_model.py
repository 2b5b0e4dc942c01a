"""Tuning the kernels of a graph."""

import os
from collections.abc import Mapping
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._walk import post_order
from tvmlite.driver._lower import lower_main, workload_of
from tvmlite.driver._pipeline import in_groups, run_passes
from tvmlite.driver._state import find_growths
from tvmlite.driver._tuned import TuningFile
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Function
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.runtime._inputs import bind_sizes, checked_array, unknown_input
from tvmlite.runtime._threads import num_threads
from tvmlite.tune._search import Budget, Report, Use, search
from tvmlite.tune._spaces import default_rules


def _sizes_of(main: Function, inputs: Mapping[str, Any]) -> dict[Size, Size]:
    types = {param.name_hint: param.checked_type for param in main.params}
    for name in inputs.keys() - types.keys():
        raise unknown_input(name, list(types))
    for name, type_ in types.items():
        if name not in inputs and any(isinstance(size, _dims.Dim) for size in type_.shape):
            raise InputError(
                f"input {name!r} has shape {type_.shape}, so its kernels cannot be timed. Fix its shape "
                "(--shape), or give an example of it (--inputs)."
            )
    return bind_sizes(
        (name, types[name], checked_array(name, x, types[name]).shape) for name, x in inputs.items()
    )


def _uses(main: Function, inputs: Mapping[str, Any]) -> list[Use]:
    """Each call of a kernel that the default rules would schedule."""
    growths = find_growths(fused := in_groups(main))
    sizes = _sizes_of(main, inputs) | {growth.spare: 0 for growth in growths}
    nodes = post_order(lower_main(fused, growths).body)
    calls = [node.attrs for node in nodes if isinstance(node, Call) and node.op is CALL_TIR]
    workloads = {function: workload_of(function) for function in {call.func for call in calls}}
    return [
        (workload, tuple(_dims.substitute(size, sizes) for size in call.sizes))
        for call in calls
        if (workload := workloads[call.func])
    ]


def tune_model(
    mod: Any,
    path: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    seconds: float | None = 300,
    trials: int | None = None,
    seed: int | None = None,
    show_progress: bool = True,
) -> Report:
    """Tune the kernels that `relay.build` makes under the current PassContext, for `relay.build(tuned=path)`.

    It stops after about `seconds`, after `trials` candidates, or when it has tried everything. It goes on
    from what `path` holds, and saves as it goes. A result's bits stay the same. Symbolic sizes take their
    values from the example `inputs`, by name.
    """
    budget, file = Budget(seconds, trials), TuningFile(path, allow_missing=True)
    if not isinstance(inputs or {}, Mapping):
        raise InputError("inputs maps the name of each input to an example of it")
    uses = _uses(run_passes(mod, params)[1]["main"], inputs or {})
    return search(
        uses, default_rules, file, budget, threads=num_threads(), seed=seed, show_progress=show_progress
    )
