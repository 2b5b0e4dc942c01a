"""`tvmlite opt`: run passes on a program, and print the result."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tvmlite.cli._load import check_output, load_program
from tvmlite.cli._options import add_options, pass_context
from tvmlite.ir.transform import InferType, PassInfo, Sequential, get_pass
from tvmlite.runtime._files import atomic_write

_HIGHEST_LEVEL = 4


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "opt",
        help="run passes on a program and print it",
        description="Run passes in order, as a Sequential, and print the program in the text format.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="Relay text, or an ONNX model")
    flags = "--passes", "--opt-level", "--required-pass", "--disabled-pass", "--shape", "--math"
    add_options(parser, *flags, opt_level=_HIGHEST_LEVEL)
    parser.add_argument("--metadata", action="store_true", help="print the constants' data too")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the result here, with that data"
    )
    parser.set_defaults(handler=_opt)


def _note(message: str) -> None:
    print(f"tvmlite: note: {message}", file=sys.stderr)


class _SkipReporter:
    def on_decision(self, info: PassInfo, runs: bool, rule: str) -> None:
        if not runs and rule == "level":
            _note(f"{info.name} was skipped: its level, {info.opt_level}, is above --opt-level")


def _opt(arguments: argparse.Namespace) -> None:
    pipeline = Sequential(map(get_pass, arguments.passes))
    for name in arguments.required_pass:
        get_pass(name)
        if name not in arguments.passes:
            _note(f"--required-pass adds no pass; put {name} in --passes too")
    if arguments.output:
        check_output(arguments.output, arguments.file)
    mod = InferType()(load_program(arguments.file, arguments.shape))
    with pass_context(arguments, [_SkipReporter()]):
        mod = pipeline(mod)
    if arguments.output is None:
        print(mod.astext(arguments.metadata), end="")
        return
    with atomic_write(arguments.output) as file:
        file.write(mod.astext().encode())
