"""Every function of the math library, in each tier, against array libraries and vector math libraries."""

import ctypes
import ctypes.util
import functools
import statistics
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np
import onnx
import scipy.special
import torch

from benchmarks.contenders import bound_session, jitted, returning
from benchmarks.measure import interleaved, print_table
from benchmarks.workloads import aligned, executor_of
from tvmlite import fastmath, relay
from tvmlite.runtime._machine import this_machine

FUNCTIONS = [name for name in fastmath.__all__ if name != "softmax"]
#: Inputs are uniform in [-10, 10], less what is outside the function's domain.
DOMAINS = {"log1p": (-1, 10), "acosh": (1, 10)}
DOMAINS |= dict.fromkeys(("log", "log2", "log10"), (0, 10)) | dict.fromkeys(
    ("asin", "acos", "atanh"), (-1, 1)
)
TOLERANCES = (1e-2, 1e-4, 1e-6, 1e-7)

_NUMPY = {
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "sigmoid": scipy.special.expit,
    "softplus": functools.partial(np.logaddexp, 0),
    "silu": lambda x, out=None: np.multiply(x, scipy.special.expit(x, out=out), out=out),
    "gelu": lambda x, out=None: np.multiply(x, scipy.special.ndtr(x, out=out), out=out),
}
_JAX = {"erf": jax.lax.erf, "erfc": jax.lax.erfc, "gelu": functools.partial(jax.nn.gelu, approximate=False)}
_VECTOR_LOOP = """
typedef float vector __attribute__((vector_size(BYTES)));
void each(vector (*f)(vector), const vector *x, vector *out, long count) {
    for (long i = 0; i < count; i++) out[i] = f(x[i]);
}
"""


def in_numpy(name):
    return _NUMPY.get(name) or getattr(np, name)


def tvmlite_graph(name, x, **options):
    function = getattr(relay, name, None) or getattr(relay.nn, name)
    return executor_of(function, x, **options)


def numpy_scipy(name, x):
    return returning(functools.partial(in_numpy(name), x, out=aligned(x)))


def pytorch(name, x):
    torch.set_num_threads(1)
    function = getattr(torch, name, None) or getattr(torch.ops.aten, name).out
    return returning(functools.partial(function, torch.from_numpy(x), out=torch.from_numpy(aligned(x))))


def onnx_runtime(name, x):
    if name == "silu":  # As exporters write it. onnxruntime fuses the pair.
        steps = [("Sigmoid", ["x"], ["s"]), ("Mul", ["x", "s"], ["y"])]
    elif onnx.defs.has(name.capitalize(), 20) and x.dtype == "float32":
        steps = [(name.capitalize(), ["x"], ["y"])]
    else:
        return None
    return bound_session([onnx.helper.make_node(*step) for step in steps], x)


def jax_jit(name, x):
    if x.dtype == "float32":
        return jitted(_JAX.get(name) or getattr(jax.numpy, name, None) or getattr(jax.nn, name), x)


@functools.cache
def _vector_loop():
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "loop.so"))
        flags = ["-O2", "-march=native", "-shared", "-fPIC", f"-DBYTES={this_machine().vector_bytes}"]
        subprocess.run(["cc", *flags, "-xc", "-", "-o", library], input=_VECTOR_LOOP, text=True, check=True)
        return ctypes.CDLL(library).each


def _vector_library(library, symbols, name, x):
    """The first of `symbols` that the library has, on the same vectors as ours."""
    size, path = this_machine().vector_bytes, ctypes.util.find_library(library)
    fields = {"name": name + "f" * (x.dtype == "float32"), "bare": name, "lanes": size // x.itemsize}
    fields |= {"type": "fd"[x.dtype == "float64"], "unit": {16: "b", 32: "d", 64: "e"}[size]}
    found = (getattr(ctypes.CDLL(path), symbol.format(**fields), None) for symbol in symbols if path)
    if (function := next(filter(None, found), None)) is None:
        return None
    out = aligned(x)
    arguments = (
        function,
        *(a.ctypes.data_as(ctypes.c_void_p) for a in (x, out)),
        ctypes.c_long(x.nbytes // size),
    )
    return functools.partial(_vector_loop(), *arguments), lambda: out


def sleef(*bounds):
    return functools.partial(
        _vector_library, "sleef", [f"Sleef_{{bare}}{{type}}{{lanes}}_u{b}" for b in bounds]
    )


PEERS = {"NumPy": numpy_scipy, "torch": pytorch, "onnxruntime": onnx_runtime, "JAX": jax_jit}
VECTOR_LIBRARIES = {
    "SLEEF": sleef(35, 10, 15),
    "libmvec": functools.partial(_vector_library, "mvec", ["_ZGV{unit}N{lanes}v_{name}"]),
}
EXACT = {
    "exact": functools.partial(tvmlite_graph, fast=False),
    "libm": functools.partial(tvmlite_graph, fast=False, config={"tvmlite.math": "libm"}),
    "SLEEF 1 ULP": sleef(10),
}


def timed(contenders, name, dtype="float32", tolerance=2e-5):
    x = aligned(np.random.default_rng(0).uniform(*DOMAINS.get(name, (-10, 10)), (1024, 128)).astype(dtype))
    expected, runs = in_numpy(name)(x.astype("float64")), {}
    for label, contender in contenders.items():
        if prepared := contender(name, x):
            runs[label], result = prepared
            runs[label]()
            np.testing.assert_allclose(result(), expected, tolerance, tolerance, err_msg=f"{label} {name}")
    return interleaved(runs, rounds=21)


def _speed(times, ours, others):
    present = [name for name in others if name in times]
    return times.speed(ours, *present) if present else ""


def _with_mean(rows):
    def mean(column):
        ratios = [float(cell[:-1]) for cell in column if isinstance(cell, str) and cell.endswith("x")]
        return f"{statistics.geometric_mean(ratios):.2f}x" if ratios else ""

    return [*rows, ["geometric mean", *map(mean, list(zip(*rows))[1:])]]


def _fast_row(name, times):
    fastest = min(PEERS.keys() & times.keys(), key=times.get)
    speeds = [_speed(times, "fast", others) for others in (PEERS, *([name] for name in VECTOR_LIBRARIES))]
    return [name, times["fast"] * 1e6, f"{fastest} ", *speeds]


def main():
    fast, exact, tolerances = [], [], []
    within = {
        f"rtol={rtol:g}": functools.partial(tvmlite_graph, config={"relay.FastMath.rtol": rtol})
        for rtol in TOLERANCES
    }
    for name in FUNCTIONS:
        times = timed({"fast": tvmlite_graph} | PEERS | VECTOR_LIBRARIES | EXACT, name)
        fast.append(_fast_row(name, times))
        exact.append([name, times["exact"] * 1e6, *(_speed(times, "exact", [x]) for x in list(EXACT)[1:])])
        times = timed(within | {"exact": EXACT["exact"]}, name, tolerance=max(TOLERANCES))
        tolerances.append([name, *(times.speed(label, "exact") for label in within)])
    header = ["", "microseconds", "fastest peer", "vs that", *(f"vs {name}" for name in VECTOR_LIBRARIES)]
    print("With FastMath, float32, 1024 x 128 values\n")
    print_table(header, _with_mean(fast))
    print("Without FastMath\n")
    print_table(["", "microseconds", "vs libm", "vs SLEEF 1 ULP"], _with_mean(exact))
    print("With a tolerance, as a multiple of the speed without FastMath\n")
    print_table(["", *within], _with_mean(tolerances))
    print("With FastMath, float64\n")
    everyone = {"fast": tvmlite_graph} | PEERS | VECTOR_LIBRARIES
    wide = ("exp", "log", "sin", "cos", "tanh", "erf", "sigmoid")
    print_table(header, [_fast_row(name, timed(everyone, name, "float64", 1e-14)) for name in wide])
