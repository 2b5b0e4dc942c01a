"""Which kernels the options of `tvmlite coeffs sweep` and `plot` ask for."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tvmlite._messages import did_you_mean
from tvmlite.arith._dtypes import NUMPY_FLOATS, computed_in
from tvmlite.errors import InputError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._published import PUBLISHED
from tvmlite.mathlib._scalar_kernel import TABLES

if TYPE_CHECKING:
    from tvmlite.mathlib._sweep import Sweep

TIERS = ("exact", "fast")
_LONGEST_STRIDE = 2**24


def function_or_record(word: str | None) -> str | Path | None:
    if word is None or word in DEFINITIONS:
        return word
    if word.isidentifier() and not Path(word).is_file():
        hint = did_you_mean(word, DEFINITIONS)
        raise InputError(f"{word!r} is neither a file nor one of {', '.join(DEFINITIONS)}.{hint}")
    return Path(word)


def chosen_sweeps(arguments: argparse.Namespace) -> list[Sweep]:
    from tvmlite.mathlib._subjects import hardest_inputs, library_subject, record_subject
    from tvmlite.mathlib._sweep import Sweep

    chosen, rtol, table = function_or_record(arguments.function), arguments.rtol, arguments.table
    _check_options(arguments, isinstance(chosen, Path))
    if isinstance(chosen, Path):
        subject = record_subject(chosen)
        if arguments.dtype not in (None, subject.dtype):
            raise InputError(f"{chosen} is a record for {subject.dtype}; leave out --dtype")
        return [Sweep([subject], arguments.stride, subject.promise.interval, not arguments.restart)]

    is_default = rtol is None and table is None
    functions = [chosen] if chosen else list(PUBLISHED if table else DEFINITIONS)
    tiers = [arguments.tier] if arguments.tier else TIERS if is_default else ["fast"]
    if table and chosen and chosen not in PUBLISHED:
        print(f"Only {', '.join(PUBLISHED)} have published kernels; this is tvmlite's own.", file=sys.stderr)
    sweeps, notes = [], []
    for dtype in [arguments.dtype] if arguments.dtype else NUMPY_FLOATS if is_default else ["float32"]:
        lacking = []
        for function in functions:
            subjects = [s for tier in tiers if (s := library_subject(function, dtype, tier, rtol, table))]
            if subjects:
                also = hardest_inputs(function) if dtype == "float32" else ()
                sweeps.append(Sweep(subjects, arguments.stride, also, not arguments.restart))
            else:
                lacking.append(function)
        if lacking and rtol is not None:
            notes.append(f"no {dtype} {', '.join(lacking)} can be proven to meet rtol={rtol:g}")
        elif lacking:
            notes.append(f"the C library is used for {dtype} {', '.join(lacking)}")
    if not sweeps:
        raise InputError(f"there is nothing to sweep: {notes[0]}")
    sys.stderr.writelines(f"Not swept: {note}.\n" for note in notes)
    return sweeps


def _check_options(arguments: argparse.Namespace, is_record: bool) -> None:
    if not 1 <= arguments.stride <= _LONGEST_STRIDE:
        raise InputError(f"--stride must be from 1 to {_LONGEST_STRIDE}, not {arguments.stride}")
    is_default, dtype = arguments.rtol is None and arguments.table is None, arguments.dtype
    if is_record and (arguments.tier or not is_default):
        raise InputError("a record is held to its own bound; leave out --tier, --rtol and --table")
    if dtype and not is_default and (wide := computed_in(dtype)) != dtype:
        raise InputError(f"{dtype} is computed in {wide}: sweep --rtol and --table with --dtype {wide}")
    if (arguments.record or arguments.check) and (
        is_record or not is_default or dtype not in (None, "float32")
    ):
        raise InputError("--record and --check are for the float32 kernels that tvmlite ships")
    if arguments.record and arguments.stride != 1:
        raise InputError("only a sweep of every input is recorded; leave out --stride")
    if arguments.record and not (TABLES.parents[2] / "pyproject.toml").exists():
        raise InputError("--record writes into tvmlite's source; run it from a checkout")
