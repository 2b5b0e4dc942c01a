"""`tvmlite coeffs`: derive, prove, measure and plot the approximations.

The handlers import sympy, SciPy and matplotlib only when they run, so that other commands start quickly.
"""

import argparse
import dataclasses
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tvmlite._messages import format_table
from tvmlite.arith._dtypes import NUMPY_FLOATS
from tvmlite.cli._coeffs_choice import TIERS, chosen_sweeps, function_or_record
from tvmlite.errors import InputError
from tvmlite.mathlib._published import PUBLISHED
from tvmlite.mathlib._scalar_kernel import FUNCTIONS, TABLES, kernel_of_record
from tvmlite.mathlib._user_forms import Layout
from tvmlite.runtime._files import atomic_write

_PACKAGE = TABLES.parent.parent


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("coeffs", help="derive, prove and measure the fast approximations")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, handler: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(handler=handler)
        return command

    where = action("regenerate", _regenerate).add_mutually_exclusive_group()
    where.add_argument("--check", action="store_true", help="write nothing; fail if the files would change")
    where.add_argument("--out", type=Path, metavar="DIR", help="write here, not into the package")

    command = action("check", _check)
    command.add_argument("record", nargs="?", type=Path, help="a record from `fit`, in place of the tables")

    command = action("sweep", _sweep)
    command.add_argument("function", nargs="?", help="a function, or a record from `fit`; default: all")
    command.add_argument("--dtype", choices=NUMPY_FLOATS, help="default: all")
    command.add_argument("--stride", type=int, default=1, metavar="N", help="try only every N-th float32")
    which = command.add_mutually_exclusive_group()
    which.add_argument("--tier", choices=TIERS, help="without FastMath, or with it; default: both")
    which.add_argument("--rtol", type=float, help="sweep the kernels that FastMath(rtol=...) uses")
    which.add_argument("--table", choices=["published"], help="sweep the published kernels, which fail")
    command.add_argument("--restart", action="store_true", help="do not resume from the cache")
    ledger = command.add_mutually_exclusive_group()
    ledger.add_argument("--record", action="store_true", help="in a checkout, record the kernels that pass")
    ledger.add_argument("--check", action="store_true", help="fail if a float32 kernel is not recorded")

    command = action("plot", _plot)
    command.add_argument(
        "function",
        nargs="?",
        help="a function, or a record from `fit`; default: those with published kernels",
    )
    command.add_argument("-o", "--out", type=Path, default=Path("errors.png"), help="a .png or .svg file")

    command = action("fit", _fit)
    # argparse would take -1e-3, and the expression -x*x, for options.
    command._negative_number_matcher = re.compile(r"-[^-]")
    command.add_argument("expression", help="a formula in x, such as 'log(1+exp(x))'")
    command.add_argument("--interval", type=float, nargs=2, required=True, metavar=("LOW", "HIGH"))
    command.add_argument(
        "--rtol", type=float, help="relative tolerance (default 1e-5, unless --atol is given)"
    )
    command.add_argument("--atol", type=float, help="absolute tolerance, added to the relative one")
    command.add_argument(
        "--outside",
        choices=["nan", "clamp"],
        default="nan",
        help="the result outside the interval (default nan)",
    )
    command.add_argument(
        "--dtype", choices=["float32", "float64"], default="float32", help="default: float32"
    )
    command.add_argument("--format", choices=["json", "cython", "c"], default="json", help="default: json")
    command.add_argument("--name", default="approximation", help="of the Cython or C function")
    command.add_argument("-o", "--out", type=Path, metavar="FILE", help="default: standard output")


def _regenerate(arguments: argparse.Namespace) -> int:
    """Derive every shipped coefficient from its function's definition."""
    from tvmlite.mathlib._tables import generate

    root = arguments.out or _PACKAGE
    with _progress("fitting", total=len(FUNCTIONS)) as bar:
        files = {root / name: text.encode() for name, text in generate(bar.update).items()}
    changed = [path for path, data in files.items() if not (path.exists() and path.read_bytes() == data)]
    for path in [] if arguments.check else changed:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, files[path])
    if arguments.json:
        _print_json({"files": [str(path) for path in files], "changed": [str(path) for path in changed]})
    else:
        for path in files:
            print(
                f"{'unchanged' if path not in changed else 'differs' if arguments.check else 'wrote'}: {path}"
            )
    if changed and not arguments.check and root == _PACKAGE:
        print("Install tvmlite again to compile the new kernels.", file=sys.stderr)
    return _verdict(
        [f"{path} is out of date; run `tvmlite coeffs regenerate`" for path in changed] * arguments.check
    )


def _check(arguments: argparse.Namespace) -> int:
    """Prove the error bounds of the shipped and the published coefficients."""
    from tvmlite.mathlib._check import check, compare_with_published, shipped_records
    from tvmlite.mathlib._parallel import in_parallel

    records = [kernel_of_record(arguments.record).record] if arguments.record else shipped_records()
    findings = list(_progress("proving", in_parallel(check, records), len(records)))
    compared = [] if arguments.record else list(in_parallel(compare_with_published, list(PUBLISHED)))
    if arguments.json:
        _print_json({"records": findings, "comparisons": compared})
    else:
        _print_table(
            "Function|Type|Form|Degrees|Poles|Odd|Monotonic|Fit error|With rounding|Passes|Tier",
            [[*dataclasses.astuple(found)[:9], not found.failures, found.tier] for found in findings],
        )
    if compared and not arguments.json:
        print("\nErrors are proven relative bounds. The published tables beside our fits of the same form:\n")
        _print_table(
            "Function|Published|Ours|Published in float32|Ours in float32|Digits in common",
            [dataclasses.astuple(comparison)[:-2] for comparison in compared],
        )
    return _verdict(
        f"{found.function} ({found.form}, {found.dtype}): {failure}"
        for found in findings
        for failure in found.failures
    )


def _sweep(arguments: argparse.Namespace) -> int:
    """Run the compiled kernels on every float32 and float16, and on samples of float64."""
    from tvmlite.mathlib._subjects import is_recorded, record
    from tvmlite.mathlib._sweep import run_sweeps

    sweeps = chosen_sweeps(arguments)
    total, left = sum(len(sweep.tasks) for sweep in sweeps), sum(len(sweep.left()) for sweep in sweeps)
    if any(progress.tasks_done for sweep in sweeps for progress in sweep.progress):
        print("Going on from an earlier sweep of the same kernels; --restart begins again.", file=sys.stderr)
    with _progress("sweeping", total=total) as bar:
        bar.update(total - left)
        for sweep in run_sweeps(sweeps, bar.update):
            if arguments.record and sweep.is_of_every_float32:
                record(sweep)
    for sweep in sweeps * arguments.check:
        for subject, progress in zip(sweep.subjects, sweep.progress):
            if subject.dtype == "float32" and not is_recorded(subject):
                progress.found.fail(
                    f"it is not recorded; run `tvmlite coeffs sweep {subject.function} --record`"
                )
    results = [progress.found for sweep in sweeps for progress in sweep.progress]
    if arguments.json:
        _print_json(results)
    else:
        _print_table(
            "Function|Type|Tier|Inputs|Worst ULP|At|Worst relative|Range|Special values|Falls|"
            "Largest fall (ULP)",
            [found.row() for found in results],
        )
        if results[0].tier == "record":
            print(f"\nThe worst absolute error is {results[0].worst_absolute:.3g}.")
    return _verdict(
        f"{found.function} ({found.dtype}{', exact' * (found.tier == 'exact')}): {text}"
        for found in results
        for text in found.failures
    )


def _plot(arguments: argparse.Namespace) -> int:
    """Draw the error of a function's kernels, or of a record."""
    from tvmlite.mathlib._plot import render

    image_format = arguments.out.suffix[1:].lower()
    if image_format not in ("png", "svg"):
        raise InputError(f"--out must name a .png or .svg file, not {str(arguments.out)!r}")
    chosen = function_or_record(arguments.function)
    _write(arguments.out, render([chosen] if chosen else list(PUBLISHED), image_format))
    print(json.dumps({"file": str(arguments.out)}) if arguments.json else f"wrote: {arguments.out}")
    return 0


def _fit(arguments: argparse.Namespace) -> int:
    """Find the cheapest approximation of your own function, and prove its bound."""
    from tvmlite.mathlib._fit import fit_expression

    if arguments.json and arguments.format != "json":
        raise InputError(f"give --json or --format {arguments.format}, not both")
    wanted = (arguments.expression, arguments.interval, arguments.rtol, arguments.atol, arguments.outside)
    with tqdm(bar_format="{elapsed} {desc}", disable=None, leave=False) as status:
        record = fit_expression(*wanted, arguments.dtype, status.set_description_str)
    if arguments.format == "json":
        text = json.dumps(record.to_dict(), indent=2) + "\n"
    else:
        text = record.to_c(arguments.name) if arguments.format == "c" else record.to_cython(arguments.name)
    if arguments.out:
        _write(arguments.out, text.encode())
    if arguments.json or not arguments.out:
        print(text, end="")
    size = f"{Layout.of(record).description}, in {record.precision}."
    print(*record._summary()[:2], size, sep="\n", file=sys.stderr)
    return 0


def _progress(label: str, items: Iterable[Any] | None = None, total: int | None = None) -> tqdm:
    """A bar on standard error, if that is a terminal."""
    return tqdm(items, desc=label, total=total, unit_scale=bool(total), disable=None, leave=False)


def _write(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def _verdict(failures: Iterable[str]) -> int:
    lines = [f"FAILED: {failure}\n" for failure in failures]
    sys.stderr.writelines(lines)
    return 1 if lines else 0


def _print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        item = vars(item) if dataclasses.is_dataclass(item) else item
        if isinstance(item, dict):
            return {key: plain(member) for key, member in item.items()}
        if isinstance(item, list):
            return [plain(member) for member in item]
        return str(item) if isinstance(item, float) and not math.isfinite(item) else item  # JSON has no inf.

    print(json.dumps(plain(value), indent=2))


def _print_table(header: str, rows: Sequence[Sequence[Any]]) -> None:
    def cell(value: Any) -> str:
        if value is None or isinstance(value, bool):
            return {None: "-", True: "yes", False: "no"}[value]
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    print(format_table([header.split("|"), *([*map(cell, row)] for row in rows)], markdown=True))
