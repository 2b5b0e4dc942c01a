"""`relay.explain`: take the steps of `relay.build`, and report what each one did."""

import functools
import html
import os
from collections.abc import Mapping
from typing import Any

from tvmlite.driver import _pipeline
from tvmlite.driver._lower import NeedsInterpreter, scheduled
from tvmlite.driver._tuned import TuningFile
from tvmlite.errors import CompileError
from tvmlite.explain import _kernels, _page, _passes, _text, _vectorisation
from tvmlite.ir.transform import PassContext
from tvmlite.passes._whole_expressions import described
from tvmlite.runtime._files import atomic_write
from tvmlite.runtime._machine import this_machine
from tvmlite.tir._fast_math import Request


class Report(_text.Findings):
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
    params: Mapping[str, Any] | None = None,
    *,
    compile: bool = True,
    tuned: str | os.PathLike[str] | None = None,
) -> Report:
    """Report what `relay.build` does with a module (or a function) under the current PassContext.

    The C compiler is run to learn which loops it vectorises, unless `compile` is False. `tuned` is as
    for `relay.build`.

    >>> from tvmlite import relay
    >>> report = explain(relay.exp(relay.var("x", shape=(64,))), compile=False)
    >>> [(each.ran, each.rule) for each in report.passes if each.name == "FastMath"]
    [(False, 'level')]
    >>> [kernel.name for kernel in report.kernels]
    ['fused_exp']
    """
    file = None if tuned is None else TuningFile(tuned)
    with _passes.recording() as passes:
        _, optimised = _pipeline.run_passes(mod, params)
    report = Report(PassContext.current(), passes, optimised)
    for each in passes:
        if each.name == "FastMath" and each.before is not None:
            report.expressions += described(each.before, Request.of_context())
    schedule = functools.cache(functools.partial(scheduled, tuned=file))
    try:
        lowering = _pipeline.lower(optimised["main"], schedule=schedule)
    except NeedsInterpreter as error:
        report.note = f"There are no kernels: {error}"
        return report
    report.main = lowering.fused
    report.groups, report.kernels = _kernels.groups_and_kernels(lowering, schedule)
    if not compile:
        report.note = "Vectorisation was not checked, as asked."
    elif report.kernels:
        try:
            remarks = _vectorisation.Remarks.of(lowering.code)
        except CompileError as error:
            report.note = f"Vectorisation was not checked: {error}"
        else:
            report.note = f"Vectorisation is as reported by {remarks.compiler}, for {this_machine()}."
            for kernel in report.kernels:
                kernel.inner_loops = remarks.inner_loops(kernel.source)
    return report
