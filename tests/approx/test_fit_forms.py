"""Fits that need more than one ratio in x: holes, pieces, reductions and float64."""

import ctypes
import functools
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from Cython.Build import cythonize
from scipy import special

from tvmlite import relay
from tvmlite.approx import Approximation, fit
from tvmlite.cli import main
from tvmlite.mathlib._check import check
from tvmlite.runtime._toolchain import c_command

STORED = Path(__file__).parents[1] / "core" / "stored"
DOUBLE = {"rtol": 1e-13, "dtype": "float64"}
# The formula, its values, the interval, the options, and a constant that shows the expected form.
CASES = {
    "tiny_end": ("atan(x)/x", lambda x: np.arctan(x) / x, (1e-30, 1), {}, "power"),
    "hole": ("x/(exp(x)-1)", lambda x: 1 / special.exprel(x), (-1, 1), {}, "line"),
    "gelu": ("gelu(x)", lambda x: x * special.ndtr(x), (-4, 3), {"rtol": 1e-3, "atol": 1e-3}, "line"),
    "kink": ("max(x, 0)", lambda x: np.maximum(x, 0), (-1, 1), {"outside": "clamp"}, "cuts"),
    "kink_between_floats": ("abs(x - 0.3)", lambda x: abs(x - 0.3), (0, 1), {}, "cuts"),
    "cusp": ("sqrt(abs(x))", lambda x: abs(x) ** 0.5, (-1, 2), {}, "square_roots_1"),
    "cube_root": ("(-x)^(1/3)", lambda x: np.cbrt(-x), (-1, 0), {"rtol": 1e-4}, "exponential"),
    "log": ("log(x)", np.log, (1e-3, 1e3), {}, "logarithm"),
    "exp": ("-exp(x)", lambda x: -np.exp(x), (-100, 88.7), {}, "exponential"),
    "zeros_at_pi": ("cos(x)", np.cos, (-300, 300), {}, "period"),
    "periodic_kinks": ("abs(sin(3*x))", lambda x: abs(np.sin(3 * x)), (0, 50), {"atol": 1e-3}, "period"),
    "double": ("log1p(x)", np.log1p, (0, 1e9), DOUBLE, "logarithm"),
}


@functools.cache
def fitted(name):
    expression, _, interval, options, _ = CASES[name]
    return fit(expression, interval, **options)


def inputs(record):
    """Evenly spaced, in every binade, and next to each cut and to multiples of pi / 2."""
    low, high = record.interval
    sizes, cuts = np.geomspace(1e-45, max(-low, high), 2000), dict(record.constants).get("cuts", ())
    x = np.r_[np.linspace(low, high, 5001), sizes, -sizes, 0, cuts, np.arange(200) * np.pi / 2]
    x = x.astype(record.dtype)
    x = np.r_[x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)]
    return x[(low <= x) & (x <= high)]


@pytest.mark.parametrize("name", CASES)
def test_the_bound_holds(name):
    _, truth, _, options, constant = CASES[name]
    record = fitted(name)
    exact = truth((x := inputs(record)).astype(np.longdouble if record.dtype == "float64" else float))
    allowed = record.atol + record.rtol * np.maximum(abs(exact), np.finfo(record.dtype).tiny)
    assert (abs(record(x) - exact) <= allowed).all()
    assert record.rtol <= options.get("rtol", 1e-5) and record.atol <= options.get("atol", 0)
    assert record.constant(constant) and record(x).dtype == options.get("dtype", "float32")
    assert np.isnan(record(np.nan)) and np.isnan(record(np.inf)) == ("outside" not in options)
    assert Approximation.from_dict(json.loads(json.dumps(record.to_dict()))) == record
    assert record.to_dict()["version"] == (1 if name == "tiny_end" else 2)


@pytest.mark.parametrize("name", ["hole", "kink", "cusp", "zeros_at_pi"])
def test_check_proves_a_record_again_but_not_for_another_function(name):
    record = fitted(name)
    assert not check(record).failures
    assert check(replace(record, function=f"({record.function}) * (1 + x/1000)")).failures


def test_compiled_ops_give_the_same_bits():
    records = {name: fitted(name) for name in ("cube_root", "zeros_at_pi", "double")}
    variables = [relay.var(name, shape=("n",), dtype=record.dtype) for name, record in records.items()]
    ops = [relay.op.register_approximation(f"fitted.{name}", record) for name, record in records.items()]
    module = relay.build(relay.Function(variables, relay.Tuple([op(x) for op, x in zip(ops, variables)])))
    arrays = {name: np.resize(inputs(record)[::5], 6000) for name, record in records.items()}
    for (name, x), found in zip(arrays.items(), module.run(**arrays), strict=True):
        np.testing.assert_array_equal(found, records[name](x), name)


def test_the_command_takes_a_dtype_and_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert (
        main(["coeffs", "fit", "exp(x)", "--interval", "0", "1", "--rtol", "1e-9", "--dtype", "float64"]) == 0
    )
    printed = capsys.readouterr()
    assert Approximation.from_dict(json.loads(printed.out))(0.5) == pytest.approx(np.exp(0.5), rel=1e-9)
    assert "fitting [0, 1]" in printed.err and "proving" in printed.err


def test_pasted_code(tmp_path):
    source = "".join(
        f"{fitted(name).to_c(f'{name}_fit')}double call_{name}(double x) {{ return {name}_fit(x); }}\n"
        for name in CASES
    )
    (tmp_path / "fits.c").write_text(source)
    subprocess.run([*c_command(), "-std=c99", "fits.c", "-o", "fits.so", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "fits.so"))
    for name in CASES:
        function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((f"call_{name}", library))
        x = np.r_[inputs(fitted(name))[::7], np.nan, -np.inf, 1e30]
        np.testing.assert_array_equal([function(value) for value in x.tolist()], fitted(name)(x), name)
    (tmp_path / "pasted.pyx").write_text("".join(fitted(name).to_cython(f"{name}_fit") for name in CASES))
    assert cythonize(str(tmp_path / "pasted.pyx"), language_level=3, quiet=True)


def test_a_stored_record_of_version_2_still_means_the_same():
    """It names the constants of the library's logarithm and exponential, so those may not change freely."""
    record = Approximation.load(STORED / "approximation_v2.json")
    x = inputs(record)
    np.testing.assert_allclose(record(x), np.cbrt(x.astype(float)), rtol=record.rtol)
