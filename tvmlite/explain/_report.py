"""`relay.explain`: take the steps of a build, and report what each one did."""

import functools
import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tvmlite import te
from tvmlite._messages import listed
from tvmlite.codegen._build import code_of_loops
from tvmlite.driver import _pipeline
from tvmlite.driver._lower import NeedsInterpreter, facts_of, scheduled
from tvmlite.driver._stages import python_calls
from tvmlite.driver._tuned import TuningFile
from tvmlite.errors import CompileError, InputError
from tvmlite.explain import _kernels, _page, _passes, _text, _vectorisation
from tvmlite.explain._costs import GraphCosts, LoopCosts
from tvmlite.explain._findings import Findings
from tvmlite.explain._fusion import FusionReasons
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassContext
from tvmlite.passes._whole_expressions import described
from tvmlite.runtime._code import Code
from tvmlite.runtime._files import atomic_write
from tvmlite.runtime._machine import this_machine
from tvmlite.te._schedule import replay_of
from tvmlite.tir._fast_math import Request
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling._schedule import Schedule


class Report(Findings):
    """What `relay.explain` found. Print it, show it in a notebook, or `save` it as a page."""

    def text(self, full: bool = False) -> str:
        """The report for a terminal. Long listings are cut short unless `full`."""
        return _text.render(self, full)

    def html(self, title: str = "main") -> str:
        """The report as one page, which loads nothing else."""
        return _page.render(self, title)

    def save(self, path: str | os.PathLike[str], title: str = "main") -> None:
        """Write the page to a file."""
        with atomic_write(path) as file:
            file.write(self.html(title).encode())

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        frame = 'sandbox="allow-scripts" style="width:100%;height:42em;border:1px solid #8884"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def explain(
    mod: Any,
    params: Mapping[str, Any] | Sequence[te.Tensor] | None = None,
    *,
    compile: bool = True,
    tuned: str | os.PathLike[str] | None = None,
    inputs: Mapping[str, Any] | None = None,
    measure: bool = True,
) -> Report:
    """Report what a build does under the current PassContext, and why; and what the result costs to run.

    `mod` is a graph, with `params` and `tuned` as for `relay.build`. Or it is loops, as for `tvm.build`: a
    PrimFunc, a module of them, a `tir.Schedule`, or a te schedule with its list of tensors as `params`.

    The kernels are compiled, to learn which loops are vectorised, and then timed. `measure=False` leaves out
    the timing, and `compile=False` both. `inputs` are arrays by name to time them on, and their shapes give
    the symbolic sizes. Those that are missing are made up.

    >>> from tvmlite import relay
    >>> x = relay.var("x", shape=(64, 64))
    >>> report = explain(relay.nn.dense(relay.exp(x), x), compile=False)
    >>> [(each.ran, each.rule) for each in report.passes if each.name == "FastMath"]
    [(False, 'level')]
    >>> [kernel.name for kernel in report.kernels]
    ['fused_exp', 'fused_nn_dense']
    >>> report.groups[0].why
    'exp is not fused with nn.dense: the result goes into a product, ...'
    """
    if inputs is not None and not isinstance(inputs, Mapping):
        raise InputError(f"inputs is a dict of arrays by name, not a {type(inputs).__name__}")
    if not _is_loops(mod):
        report, code, costs = _of_graph(mod, params, tuned)
    elif tuned is not None:
        raise InputError("tuned is for graphs; loops are explained with the schedule that they have")
    else:
        report, code, costs = _of_loops(mod, params)
    if code and costs:
        costs.add_to_report(inputs or {}, measure=measure and compile)
        if not compile:
            report.note = "Vectorisation was not checked, as asked."
        elif report.kernels:
            _add_remarks(report, code)
    return report


_Explained = tuple[Report, Code | None, GraphCosts | LoopCosts | None]


def _is_loops(mod: Any) -> bool:
    if isinstance(mod, IRModule):
        return bool(mod.items()) and all(isinstance(function, PrimFunc) for _, function in mod.items())
    return isinstance(mod, PrimFunc | Schedule | te.Schedule)


def _of_graph(mod: Any, params: Any, tuned: str | os.PathLike[str] | None) -> _Explained:
    file = None if tuned is None else TuningFile(tuned)
    with _passes.recording(reasons := FusionReasons()) as passes:
        prepared, optimised = _pipeline.run_passes(mod, params)
    report = Report(PassContext.current(), passes, optimised)
    for each in passes:
        if each.name == "FastMath" and each.before is not None:
            report.expressions += described(each.before, Request.of_context())
    if called := python_calls(optimised):
        report.note = (
            f"No kernels are shown, since the program calls Python ({listed(called)}). relax.build compiles "
            "the parts between such calls; explain each of those as a function of its own."
        )
        return report, None, None
    schedule = functools.cache(functools.partial(scheduled, tuned=file))
    try:
        lowering = _pipeline.lower(optimised["main"], schedule=schedule)
    except NeedsInterpreter as error:
        report.note = f"There are no kernels: {error}"
        return report, None, None
    report.main = lowering.fused
    report.groups, report.kernels = _kernels.groups_and_kernels(lowering, schedule, reasons)
    return report, lowering.code, GraphCosts(report, lowering, facts_of(prepared["main"], optimised["main"]))


def _of_loops(loops: Any, tensors: Any) -> _Explained:
    trace = ""
    if isinstance(loops, te.Schedule):
        if not isinstance(tensors, list | tuple):
            raise InputError("a te schedule needs its list of tensors, as in relay.explain(s, [A, B])")
        replay = replay_of(loops, tensors, "main")
        loops, trace = replay.with_names_of_axes(), replay.sch.trace.simplified()
    elif tensors:
        raise InputError("a PrimFunc has its own parameters; give arrays to time it on as inputs={...}")
    elif isinstance(loops, Schedule):
        loops, trace = loops.mod, loops.trace
    module = IRModule({loops.name: loops}) if isinstance(loops, PrimFunc) else loops
    with _passes.recording() as passes:
        code = code_of_loops(module)
    lowered = [each.after for each in passes if each.after is not None]
    report = Report(PassContext.current(), passes, lowered[-1] if lowered else module)
    for name, signature in code.signatures.items():
        source = code.kernels[signature.entry].named(signature.entry)
        report.kernels.append(kernel := _kernels.kernel_of(name, source, trace, module[name]))
        kernel.calls = 1
    return report, code, LoopCosts(report, code)


def _add_remarks(report: Report, code: Code) -> None:
    try:
        remarks = _vectorisation.Remarks.of(code)
    except CompileError as error:
        report.note = f"Vectorisation was not checked: {error}"
        return
    report.note = f"Vectorisation is as reported by {remarks.compiler}, for {this_machine()}."
    for kernel in report.kernels:
        kernel.inner_loops = remarks.inner_loops(kernel.source)
