"""`tvmlite tune`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tvmlite.cli._load import check_output, load_program, read_inputs
from tvmlite.cli._options import add_options, pass_context
from tvmlite.tune import tune_model


def add_commands(commands: Any) -> None:
    summary = "search for faster schedules of a model's kernels"
    description = f"{summary.capitalize()}. Give the result to compile or run with --tuned."
    parser = commands.add_parser("tune", help=summary, description=description)
    add = parser.add_argument
    add("model", type=Path, help="an ONNX file, or Relay text")
    add("-o", "--output", type=Path, required=True, metavar="TUNED.json", help="if it exists, go on from it")
    add_options(parser, "--shape", "--fast-math", "--math", "--rtol", "--atol", "--weights")
    add("-i", "--inputs", type=Path, metavar="IN.npz", help="arrays whose shapes give the symbolic sizes")
    add("--seconds", type=float, default=300, metavar="S", help="stop after about this long (default: 300)")
    add("--trials", type=int, metavar="N", help="stop after this many candidates")
    add("--seed", type=int, metavar="N", help="for the order of the search")
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> None:
    check_output(arguments.output, arguments.model, arguments.inputs)
    inputs, module = read_inputs(arguments.inputs), load_program(arguments.model, arguments.shape)
    limits = {name: getattr(arguments, name) for name in ("seconds", "trials", "seed")}
    try:
        with pass_context(arguments):
            print(tune_model(module, arguments.output, inputs=inputs, **limits))
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from what was measured.", file=sys.stderr)
        raise
