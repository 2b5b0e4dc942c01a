"""Kernels chosen by tolerance, table or record: compiled once, together, and held to their bounds."""

import ctypes
import dataclasses
import math
import pickle
import subprocess

import numpy as np
import pytest
from scipy import special

from tvmlite.approx import fit
from tvmlite.errors import InputError
from tvmlite.mathlib import _scalar_kernel
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._hard_cases import hard_cases
from tvmlite.mathlib._measure import Subject
from tvmlite.mathlib._promise import promise_of_function
from tvmlite.mathlib._scalar_kernel import choose_kernel, exact_kernel, kernel_of_record
from tvmlite.mathlib._sweep import Sweep, run_sweeps
from tvmlite.runtime._native import compile_source
from tvmlite.runtime._threads import thread_limit
from tvmlite.runtime._toolchain import c_command

FUNCTIONS = ["exp", "tanh", "erf", "sigmoid", "softmax"]
TOLERANCES = [("float32", 1e-3), ("float32", 2e-5), ("float32", 3e-7), ("float64", 1e-6)]
REQUESTS = [(function, dtype, rtol) for function in FUNCTIONS for dtype, rtol in TOLERANCES]
REQUESTS += [("log", "float32", 1e-3), ("sin", "float32", 1e-3)]  # These have rare lanes.
USER_FITS = {
    "softplus": (lambda x: np.logaddexp(0, x), "log(1+exp(x))", (-8, 8), {"rtol": 1e-5}),
    "log": (np.log, "log(x)", (0.5, 2), {"rtol": 1e-5, "outside": "clamp"}),
    "sine": (np.sin, "sin(x)", (-4, 4), {"atol": 1e-5}),
    "wide": (np.exp, "exp(x)", (-1, 1), {"rtol": 1e-7}),
}


@pytest.fixture(scope="module")
def kernels():
    chosen = {request: choose_kernel(*request) for request in REQUESTS}
    for function in FUNCTIONS:
        chosen |= {
            (function, dtype, None): choose_kernel(function, dtype) for dtype in ("float32", "float64")
        }
        chosen[function, "published"] = choose_kernel(function, "float32", table="published")
    chosen["log", "exact"] = exact_kernel("log", "float32")
    for name, (_, expression, interval, options) in USER_FITS.items():
        chosen[name] = kernel_of_record(fit(expression, interval, **options))
    return chosen


@pytest.fixture(scope="module")
def run(kernels):
    """Calls any of the kernels, or the softplus as pasted Cython, in compiled code."""
    distinct = {kernel.name: kernel for kernel in kernels.values()}
    source = "".join(kernel.source + "\n" for kernel in distinct.values())
    source += kernels["softplus"].record.to_cython("pasted")
    source += (
        "def run(int which, size_t x, size_t out, Py_ssize_t rows, Py_ssize_t n):\n    cdef Py_ssize_t i\n"
    )
    names = [*distinct, "pasted"]
    for index, name in enumerate(names):
        pointer = "<double*>" if name in distinct and distinct[name].dtype == "float64" else "<float*>"
        source += f"    if which == {index}:\n"
        if "softmax" in name:
            source += f"        {name}({pointer}x, {pointer}out, rows, n)\n"
        else:
            source += f"        for i in range(rows * n): ({pointer}out)[i] = {name}(({pointer}x)[i])\n"
    module = compile_source(source).module

    def call(name, x):
        x = np.ascontiguousarray(x)
        out = np.empty_like(x)
        module.run(names.index(name), x.ctypes.data, out.ctypes.data, math.prod(x.shape[:-1]), x.shape[-1])
        return out

    return call


def inputs(dtype):
    random = np.random.default_rng(0)
    any_bits = np.frombuffer(random.bytes(8000), dtype)
    special_values = [0.0, -0.0, np.inf, -np.inf, np.nan, 88.7, 89, -100, 1e-38, 1e-45]
    ordinary = [*(random.uniform(-reach, reach, 1000) for reach in (1, 10, 110)), hard_cases("log")]
    return np.concatenate([np.concatenate([special_values, *ordinary]).astype(dtype), any_bits])


def assert_same_bits(a, b):
    assert a.dtype == b.dtype and a.shape == b.shape and (np.isnan(a) == np.isnan(b)).all()
    assert a[~np.isnan(a)].tobytes() == b[~np.isnan(a)].tobytes()


def test_numpy_gives_the_bits_of_the_compiled_kernel(kernels, run):
    for kernel in kernels.values():
        x = inputs(kernel.dtype)
        if kernel.record.function == "softmax":
            for rows in (x[:3500].reshape(-1, 70), x[:3500].reshape(-1, 5), x[:0].reshape(0, 4), x[:0][None]):
                assert_same_bits(kernel(rows), run(kernel.name, rows))
        else:
            assert_same_bits(kernel(x), run(kernel.name, x))
            x = np.clip(x, *kernel.usual) if kernel.usual else x
            assert_same_bits(kernel.record(x), run(kernel.name, x))


@pytest.mark.parametrize(("function", "dtype", "rtol"), [r for r in REQUESTS if r[0] != "softmax"])
def test_fitted_kernels_keep_their_proven_bound_and_the_contract(kernels, run, function, dtype, rtol):
    kernel = kernels[function, dtype, rtol]
    promise = promise_of_function(DEFINITIONS[function], dtype, rtol=kernel.rtol)
    subject = Subject(function, dtype, "rtol", lambda x: run(kernel.name, x), promise)
    with thread_limit(1):
        (sweep,) = run_sweeps([Sweep([subject], stride=4001)])
    found = sweep.progress[0].found
    assert not found.failures
    assert kernel.rtol / 5 < found.worst_relative <= kernel.rtol <= rtol  # The proof is not far off, either.


@pytest.mark.parametrize(("dtype", "rtol"), TOLERANCES)
def test_fitted_softmax(kernels, run, dtype, rtol):
    kernel = kernels["softmax", dtype, rtol]
    x = np.random.default_rng(0).uniform(-40, 40, (300, 131)).astype(dtype)
    np.testing.assert_allclose(
        run(kernel.name, x), special.softmax(x.astype(float), axis=-1), rtol=kernel.rtol
    )
    assert kernel.rtol <= rtol
    assert run(kernel.name, np.array([[0, -np.inf], [1e3, 1e3]], dtype)).tolist() == [[1, 0], [0.5, 0.5]]


@pytest.mark.parametrize(("dtype", "rtol"), TOLERANCES)
def test_fitted_exp_overflows_exactly_where_it_should(kernels, run, dtype, rtol):
    last = np.array([88.72283172607422 if dtype == "float32" else 709.782712893384], dtype)
    y = run(kernels["exp", dtype, rtol].name, np.append(last, np.nextafter(last, np.inf)))
    assert np.isfinite(y).tolist() == [True, False]


def test_a_looser_tolerance_is_cheaper(kernels):
    for function in FUNCTIONS:
        costs = [kernels[function, "float32", rtol].cost for rtol in (1e-3, 2e-5, 3e-7)]
        assert costs == sorted(costs) and costs[0] < kernels[function, "float32", None].cost
        assert function == "softmax" or costs[-1] <= exact_kernel(function, "float32").cost
    assert choose_kernel("tanh", "float32", 6e-8) == exact_kernel("tanh", "float32")
    assert choose_kernel("exp", "float32", 1.2e-7).is_default
    assert choose_kernel("tanh", "float32", 0.9).rtol <= 0.05


@pytest.mark.parametrize("name", USER_FITS)
def test_a_users_fit_keeps_its_bound_when_compiled(kernels, run, name):
    truth, _, (low, high), options = USER_FITS[name]
    record = kernels[name].record
    x = np.concatenate([np.linspace(low, high, 500_001), np.geomspace(1e-37, 1, 1000)]).astype("float32")
    x = x[x >= low]
    exact = truth(x.astype(float))
    assert (abs(run(kernels[name].name, x) - exact) <= record.atol + record.rtol * abs(exact)).all()
    assert record.rtol <= options.get("rtol", 0) and record.atol <= options.get("atol", 0)
    assert record.precision == ("float64" if name == "wide" else "float32")

    outside = run(kernels[name].name, np.float32([low - 1, high + 1, np.nan]))
    at_ends = record([low, high, np.nan])
    np.testing.assert_array_equal(outside, at_ends if options.get("outside") == "clamp" else np.nan)


def test_pasted_code_gives_the_same_bits(kernels, run, tmp_path):
    x = inputs("float32")
    assert_same_bits(run("pasted", x), kernels["softplus"](x))
    source = "".join(
        f"{kernels[name].record.to_c(f'{name}_fit')}float call_{name}(float x) {{ return {name}_fit(x); }}\n"
        for name in USER_FITS
    )
    (tmp_path / "fits.c").write_text(source)
    subprocess.run([*c_command(), "-std=c99", "fits.c", "-o", "fits.so", "-lm"], cwd=tmp_path, check=True)
    for name in USER_FITS:
        function = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(
            (f"call_{name}", ctypes.CDLL(str(tmp_path / "fits.so")))
        )
        assert_same_bits(np.float32([function(value) for value in x.tolist()]), kernels[name](x))


def test_published_kernels_show_their_known_faults(kernels, run):
    x = np.linspace(-10, 10, 400_001, dtype="float32")
    for function, truth in {"exp": np.exp, "tanh": np.tanh, "erf": special.erf}.items():
        y = run(kernels[function, "published"].name, x)
        np.testing.assert_allclose(y, truth(x.astype(float)), rtol=1e-6)
        assert y.max() > 1
    assert run("published_exp_f32", np.float32([88.5, -88])).tolist() == [np.inf, 0]
    assert kernels["sigmoid", "published"].is_default
    assert choose_kernel("tanh", "float64", table="published").is_default


def test_kernels_are_values(kernels):
    assert len({kernel.name for kernel in kernels.values()}) == len(set(kernels.values()))
    for kernel in kernels.values():
        assert kernel.name.isidentifier() and {pickle.loads(pickle.dumps(kernel))} == {kernel}


def test_a_records_text_never_reaches_generated_code(kernels):
    text = 'x */\n"""\nimport os # cython: evil \\'
    record = dataclasses.replace(kernels["log"].record, function=text)
    assert "import os" not in kernel_of_record(record.to_dict()).source
    for code, comment in ((record.to_c(), "//"), (record.to_cython(), "#")):
        (line,) = [line for line in code.splitlines() if "import os" in line]
        assert line.startswith(comment) and not {"\\", '"', ":"} & set(line)


@pytest.mark.parametrize(
    "request_", [("tanh", "float32", 1e-8), ("exp", "float32", 5.9e-8), ("exp", "float64", 1.2e-16)]
)
def test_a_tolerance_that_cannot_be_met_gives_none(request_):
    assert choose_kernel(*request_) is None


@pytest.mark.parametrize(
    "arguments",
    [
        *({"rtol": rtol} for rtol in (0, -1e-3, math.nan, math.inf, "1e-3", True)),
        {"table": "mine"},
        {"table": "published", "rtol": 1e-3},
        {"function": "cot"},
        {"dtype": "float16"},
    ],
)
def test_bad_requests(arguments):
    with pytest.raises(InputError):
        choose_kernel(**{"function": "tanh", "dtype": "float32", **arguments})


def test_fits_are_cached_and_a_damaged_entry_is_fitted_again(tmp_path, monkeypatch):
    monkeypatch.setenv("TVMLITE_CACHE_DIR", str(tmp_path))
    fitted = _scalar_kernel._within.__wrapped__
    first = fitted("exp", "float32", 0.01)
    (entry,) = tmp_path.glob("fits/*")
    text = entry.read_text()
    for damaged in (text[:50], "[]", text.replace('"0x1p+0"', '"0x1p+1"')):
        entry.write_text(damaged)
        assert fitted("exp", "float32", 0.01) == first
    monkeypatch.setattr("tvmlite.mathlib._tiers.cheapest", None)
    assert fitted("exp", "float32", 0.01) == first
