"""Derives the checked-in files. It never imports the built extension, which is compiled from them."""

import json
from collections.abc import Callable

from tvmlite.arith._dtypes import NATIVE_FLOATS
from tvmlite.mathlib import _emit
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._parallel import in_parallel
from tvmlite.mathlib._prebuilt import libm_loop
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._scalar_kernel import FUNCTIONS, ScalarKernel, exact_name, fast_dtypes, fast_name
from tvmlite.mathlib._tiers import exact_record, fast_record

_HEAD = '''\
# cython: language_level=3, cdivision=True
"""Written by `tvmlite coeffs regenerate` from mathlib/_definitions.py. Do not edit."""

from libc cimport math

'''
_LOOP = """
cdef void {name}_loop(const {T}* x, {T}* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = {function}(x[i])
"""


def generate(advance: Callable[[int], object] = lambda count: None) -> dict[str, str]:
    """The text of each file, by its path inside the package. `advance` hears of each of `FUNCTIONS`."""
    records: dict[str, Approximation] = {}
    for derived in in_parallel(_records_of, FUNCTIONS):
        records |= derived
        advance(1)
    entries = (f" {json.dumps(name)}: {json.dumps(record.to_dict())}" for name, record in records.items())
    return {
        "mathlib/tables.json": "{\n" + ",\n".join(entries) + "\n}\n",
        "_kernels/library.pyx": _library(records),
    }


def _records_of(function: str) -> dict[str, Approximation]:
    exact = {exact_name(function): exact_record(function)} if function in DEFINITIONS else {}
    return exact | {
        fast_name(function, dtype): fast_record(function, dtype) for dtype in fast_dtypes(function)
    }


def _library(records: dict[str, Approximation]) -> str:
    """Each kernel with a loop over it, and a loop over each of the C library's functions."""
    pieces, loops = [_HEAD + _emit.cimports(*NATIVE_FLOATS)], {}

    def add_loop(name: str, function: str, dtype: str) -> None:
        pieces.append(_LOOP.format(name=name, function=function, T=_emit.C_TYPES[dtype]).lstrip())
        loops[name] = f"{name}_loop"

    for name, record in records.items():
        kernel = ScalarKernel(name, record).usual_part
        pieces.append(f"# {record.function}: relative error at most {record.rtol:g}.\n{kernel.definition()}")
        if record.function in DEFINITIONS:
            add_loop(kernel.name, kernel.name, record.dtype)
        else:
            loops[name] = name
    for function in (name for name, definition in DEFINITIONS.items() if definition.is_in_libm):
        for dtype in NATIVE_FLOATS:
            add_loop(libm_loop(function, dtype), f"math.{function}{'f' * (dtype == 'float32')}", dtype)
    addresses = "".join(f'    "{name}": <size_t>&{loop},\n' for name, loop in loops.items())
    return "\n\n".join([*pieces, f"LOOPS = {{\n{addresses}}}\n"])
