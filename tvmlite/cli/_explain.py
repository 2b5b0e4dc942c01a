"""`tvmlite explain`: what the compiler does with a model, and why."""

import argparse
from pathlib import Path
from typing import Any

from tvmlite import relay
from tvmlite.cli._load import check_output, load_program
from tvmlite.cli._options import add_options, pass_context


def add_commands(commands: Any) -> None:
    summary = "show each pass, fusion group and kernel of a model's build"
    parser = commands.add_parser("explain", help=summary, description=summary)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an ONNX model, or a file of Relay text")
    add_options(
        parser, "--shape", "--opt-level", "--required-pass", "--disabled-pass", "--fast-math", "--rtol"
    )
    add_options(parser, "--atol", "--math", "--tuned", "--weights")
    add("--no-compile", action="store_true", help="do not ask the C compiler which loops it vectorises")
    add("--full", action="store_true", help="print long listings whole")
    add("-o", "--output", type=Path, metavar="REPORT.html", help="write one self-contained page instead")
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output:
        check_output(output, arguments.model, arguments.tuned)
    mod = load_program(arguments.model, arguments.shape)
    with pass_context(arguments):
        report = relay.explain(mod, compile=not arguments.no_compile, tuned=arguments.tuned)
    if output:
        report.save(output, title=arguments.model.name)
        print(f"{report.summary}\n{report.note}\nWrote {output}")
    else:
        print(report.text(arguments.full))
