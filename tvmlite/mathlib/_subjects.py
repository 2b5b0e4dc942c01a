"""What `tvmlite coeffs sweep` runs, and its record of the shipped kernels that have passed on every input."""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tvmlite.arith._dtypes import computed_in, is_widened
from tvmlite.errors import TVMError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._emit import C_TYPES
from tvmlite.mathlib._hard_cases import hard_cases, record_hard_cases
from tvmlite.mathlib._ledger import Ledger
from tvmlite.mathlib._measure import Subject
from tvmlite.mathlib._promise import CORRECTLY_ROUNDED, promise_of_function, promise_of_record
from tvmlite.mathlib._samples import float64_samples
from tvmlite.mathlib._scalar_kernel import ScalarKernel, choose_kernel, exact_kernel, kernel_of_record
from tvmlite.mathlib._sweep import Sweep
from tvmlite.runtime._code import digest_of
from tvmlite.runtime._native import compile_source

SWEPT = Ledger(Path(__file__).with_name("swept.json"), "tvmlite.swept_kernels")


def library_subject(
    function: str, dtype: str, tier: str, rtol: float | None = None, table: str | None = None
) -> Subject | None:
    """The "exact" or "fast" kernel, if there is one. `rtol` and `table` choose among fast ones."""
    definition = DEFINITIONS[function]
    if tier == "exact":
        kernel = None if dtype == "float64" else exact_kernel(function, dtype)
    else:
        kernel = choose_kernel(function, computed_in(dtype), rtol, table)
    if kernel is None:
        return None
    if rtol is not None:
        promise = promise_of_function(definition, dtype, rtol=kernel.rtol or rtol)
    elif tier == "exact":
        is_rounded = definition.correctly_rounded or is_widened(dtype)
        ulps = CORRECTLY_ROUNDED if is_rounded else 1
        promise = promise_of_function(definition, dtype, ulps, is_monotonic=is_rounded)
    else:
        promise = promise_of_function(definition, dtype, 1 if is_widened(dtype) else definition.ulps[dtype])
    if dtype == "float64" and kernel.usual:
        promise = replace(promise, own_inputs=kernel.usual)
    tier = "rtol" if rtol is not None else table if table and not kernel.is_default else tier
    return Subject(function, dtype, tier, _compiled(kernel), promise, _digest(kernel))


def record_subject(path: str | os.PathLike[str]) -> Subject:
    kernel = kernel_of_record(path)
    record = kernel.record
    return Subject(
        record.function, record.dtype, "record", _compiled(kernel), promise_of_record(record), _digest(kernel)
    )


def _digest(kernel: ScalarKernel) -> str:
    return digest_of(kernel.source.encode())


@functools.cache
def _check_installed(kernel: ScalarKernel) -> None:
    """A binary from before `coeffs regenerate` must not pass in the name of the new source."""
    function, hard = kernel.record.function, hard_cases(kernel.record.function)
    if kernel.usual and kernel.dtype == "float32":
        _check_installed(exact_kernel(function, "float32"))
    with np.errstate(all="ignore"):
        x = np.concatenate([_probes(), hard, -hard]).astype(kernel.dtype)
        installed, described = kernel(x), replace(kernel, is_default=False)(x)
    if not np.array_equal(installed, described, equal_nan=True):
        raise TVMError(f"the compiled {kernel.name} is not the one in the tables; install tvmlite again")


@functools.cache
def _probes() -> np.ndarray:
    return float64_samples((-math.inf, math.inf), 2000, seed=0)


def _compiled(kernel: ScalarKernel) -> Callable[[np.ndarray], np.ndarray]:
    """An elementwise kernel in a compiled loop. The defaults are compiled already."""
    if kernel.is_default:
        is_narrow = is_widened(kernel.rounded_to)  # It runs the float32 kernel's loop.
        _check_installed(exact_kernel(kernel.record.function, "float32") if is_narrow else kernel)
        return kernel
    scalar = C_TYPES[kernel.dtype]
    module = compile_source(
        f"# cython: boundscheck=False, wraparound=False\n{kernel.source}\n"
        f"def run(const {scalar}[::1] x, {scalar}[::1] out):\n"
        "    cdef Py_ssize_t i\n"
        "    with nogil:\n"
        "        for i in range(x.shape[0]):\n"
        f"            out[i] = {kernel.name}(x[i])\n"
    ).module

    def run(x: np.ndarray) -> np.ndarray:
        module.run(x, out := np.empty_like(x))
        return out

    return run


def _key(function: str, dtype: str, tier: str) -> str:
    return f"{function} {dtype} {tier}"


def hardest_inputs(function: str) -> list[float]:
    """Its float32 hard cases, and where each of its kernels did worst."""
    swept = SWEPT.read()
    entries = [swept.get(_key(function, "float32", tier)) for tier in ("exact", "fast")]
    return [*hard_cases(function).tolist(), *(float.fromhex(entry["worst_at"]) for entry in entries if entry)]


def is_recorded(subject: Subject) -> bool:
    """Whether just this code has kept just this promise on every input."""
    entry = SWEPT.read().get(_key(subject.function, subject.dtype, subject.tier), {})
    return (entry.get("digest"), entry.get("ulps")) == (subject.digest, subject.promise.ulps)


def record(sweep: Sweep) -> None:
    """Of a finished sweep of every float32. Hard cases hold even if the kernel failed: it needs them."""
    for subject, progress in zip(sweep.subjects, sweep.progress):
        found = progress.found
        entry = {
            "digest": subject.digest,
            "ulps": subject.promise.ulps,
            "worst_ulp": round(found.worst_ulp, 6),
            "worst_at": found.worst_at.hex(),
            "worst_relative": float(f"{found.worst_relative:.6g}"),
            "backward_steps": found.backward_steps,
            "largest_backward_step": round(found.largest_backward_step, 6),
        }
        SWEPT.update({_key(subject.function, subject.dtype, subject.tier): None if found.failures else entry})
        if subject.promise.is_correctly_rounded:
            record_hard_cases(subject.function, progress.hard_cases)
