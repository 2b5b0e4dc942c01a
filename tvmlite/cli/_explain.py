"""`tvmlite explain`: what the compiler does with a model, and why."""

import argparse
from pathlib import Path
from typing import Any

from tvmlite import relay
from tvmlite.cli._load import check_output, load_program, read_inputs
from tvmlite.cli._options import add_options, pass_context


def add_commands(commands: Any) -> None:
    summary = "show what a build does and why, and where memory and time go"
    parser = commands.add_parser("explain", help=summary, description=summary)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an ONNX model, Relay text or TVMScript")
    add_options(
        parser, "--shape", "--opt-level", "--required-pass", "--disabled-pass", "--fast-math", "--rtol"
    )
    add_options(parser, "--atol", "--math", "--tuned", "--weights")
    add("-i", "--inputs", type=Path, metavar="IN.npz", help="arrays to time it on; the rest are made up")
    add("--no-measure", action="store_true", help="do not run the kernels")
    add("--no-compile", action="store_true", help="do not run them, or ask the C compiler what it vectorises")
    add("--full", action="store_true", help="print long listings whole")
    add("-o", "--output", type=Path, metavar="REPORT.html", help="write one self-contained page instead")
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output:
        check_output(output, arguments.model, arguments.tuned, arguments.inputs)
    inputs, mod = (
        read_inputs(arguments.inputs),
        load_program(arguments.model, arguments.shape, or_script=True),
    )
    options: dict[str, Any] = {"compile": not arguments.no_compile, "measure": not arguments.no_measure}
    with pass_context(arguments):
        report = relay.explain(mod, tuned=arguments.tuned, inputs=inputs, **options)
    if output:
        report.save(output, title=arguments.model.name)
        notes = [report.summary, report.note, report.sizes_note, report.cost_note, f"Wrote {output}"]
        print(*filter(None, notes), sep="\n")
    else:
        print(report.text(arguments.full))
