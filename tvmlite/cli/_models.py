"""`tvmlite compile`, `run` and `compare`."""

import argparse
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tvmlite import relay, runtime
from tvmlite._messages import format_table
from tvmlite.cli._load import check_output, file_kind, load_program, read_inputs
from tvmlite.cli._options import add_options, math_config, pass_context
from tvmlite.cli._progress import Progress
from tvmlite.driver._compare import compare_fast_math
from tvmlite.driver._compare_weights import compare_weights
from tvmlite.errors import FormatError, InputError
from tvmlite.ir._module import IRModule
from tvmlite.ir.transform import PassContext
from tvmlite.runtime._files import atomic_write
from tvmlite.runtime._inputs import match_arguments


def add_commands(commands: Any) -> None:
    def command(name: str, handler: Any, summary: str, model: str = "an ONNX file, or Relay text") -> Any:
        parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        parser.set_defaults(handler=handler)
        parser.add_argument("model", type=Path, help=model)
        add_options(parser, "--shape", "--math", "--rtol", "--atol", "--weights")
        return parser

    compile_ = command("compile", _compile, "compile a model to one file")
    run = command("run", _run, "run a model on arrays", "an ONNX file, Relay text, or what compile wrote")
    compare = command("compare", _compare, "measure what FastMath, or --weights, gains and costs on a model")
    for parser in (compile_, run):
        add_options(parser, "--fast-math", "--tuned")
    for parser in (run, compare):
        parser.add_argument(
            "-i", "--inputs", type=Path, metavar="IN.npz", help="an array for each input, by name"
        )
    compile_.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.tvml", help="the export")
    run.add_argument("-o", "--output", type=Path, metavar="OUT.npz", help="write the outputs here, by name")
    run.add_argument("--profile", action="store_true", help="print the time of each kernel")


def _build(module: IRModule, arguments: argparse.Namespace, progress: Progress) -> runtime.CompiledModule:
    with pass_context(arguments, [progress]):
        return relay.build(module, tuned=arguments.tuned)


def _write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    # np.savez cannot take the name "file".
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            if "\0" in name:
                raise InputError(f"a .npz file cannot hold the name {name!r}; rename that output")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _print_profile(calls: Sequence[tuple[str, float]]) -> None:
    seconds: dict[str, float] = defaultdict(float)
    for name, elapsed in calls:
        seconds[name] += elapsed
    counts, total = Counter(name for name, _ in calls), sum(seconds.values())
    rows = [
        [f"{seconds[name] * 1e3:.3f}", f"{seconds[name] / total:.1%}", str(counts[name]), name]
        for name in sorted(seconds, key=seconds.__getitem__, reverse=True)
    ]
    last = [f"{total * 1e3:.3f}", "", str(len(calls)), "total"]
    print(format_table([["ms", "share", "calls", "kernel"], *rows, last], ">>><"))


def _compile(arguments: argparse.Namespace) -> None:
    check_output(arguments.output, arguments.model, arguments.tuned)
    with Progress().shown() as progress:
        compiled = _build(load_program(arguments.model, arguments.shape), arguments, progress)
        compiled.export_library(arguments.output)
    for kind, types in (("input", compiled.input_types), ("output", compiled.output_types)):
        for name, type_ in types.items():
            print(f"{kind} {name!r}: {type_}")


def _load_export(arguments: argparse.Namespace) -> runtime.CompiledModule:
    options = ("fast_math", "math", "rtol", "atol", "shape", "weights", "tuned")
    values = {name: getattr(arguments, name) for name in options}
    if given := [name for name, value in values.items() if value or isinstance(value, float)]:
        raise InputError(f"an export is compiled already; give --{given[0].replace('_', '-')} to compile")
    loaded = runtime.load_module(arguments.model)
    if not isinstance(loaded, runtime.CompiledModule):
        raise FormatError(
            f"{str(arguments.model)!r} holds kernels but no graph; export what relay.build returns"
        )
    return loaded


def _run(arguments: argparse.Namespace) -> None:
    if arguments.output:
        check_output(arguments.output, arguments.model, arguments.inputs, arguments.tuned)
    inputs = read_inputs(arguments.inputs)
    with Progress().shown() as progress:
        if file_kind(arguments.model) == "export":
            compiled = _load_export(arguments)
        else:
            module = load_program(arguments.model, arguments.shape)
            match_arguments([param.name_hint for param in module["main"].params], (), inputs)
            compiled = _build(module, arguments, progress)
    outputs = dict(zip(compiled.output_types, compiled.run(**inputs)))
    if arguments.output:
        _write_arrays(arguments.output, outputs)
    for name, array in outputs.items():
        print(f"output {name!r}: {relay.TensorType(array.shape, array.dtype)}")
    if arguments.profile:
        executor = compiled[compiled._contents.name]()
        for name, array in inputs.items():
            executor.set_input(name, array)
        _print_profile(executor.profile())


def _compare(arguments: argparse.Namespace) -> None:
    if arguments.weights and (arguments.rtol, arguments.atol) != (None, None):
        raise InputError("--rtol and --atol compare FastMath, and --weights the weights; give only one")
    inputs = read_inputs(arguments.inputs)
    with Progress().shown() as progress, PassContext(instruments=[progress], config=math_config(arguments)):
        module = load_program(arguments.model, arguments.shape)
        if arguments.weights:
            table = str(compare_weights(module, inputs, dtype=arguments.weights))
        else:
            table = str(compare_fast_math(module, inputs, rtol=arguments.rtol, atol=arguments.atol))
    print(table)
