import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tvmlite
from tvmlite import relax, relay

SCRIPT = str(Path(__file__).with_name("programs.py"))
programs = runpy.run_path(SCRIPT)


@pytest.fixture(scope="module")
def ours():
    return programs["results"](tvmlite)


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, want in expected.items():
        tolerance = 1e-3 if want.dtype == "float16" else 1e-5
        np.testing.assert_allclose(actual[name], want, tolerance, tolerance, err_msg=name, strict=True)


@pytest.mark.skipif(importlib.util.find_spec("tvm_ffi") is None, reason="needs the apache-tvm package")
def test_results_equal_apache_tvms(ours, tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path / "tvm.npz"], check=True)
    with np.load(tmp_path / "tvm.npz") as theirs:
        assert_same(ours, dict(theirs))


def test_legalised_programs_give_the_same_results(ours):
    assert_same(programs["results"](tvmlite, relax.transform.LegalizeOps()), ours)


def test_the_interpreter_gives_the_same_results(ours):
    mod, names = programs["module"](tvmlite)
    values = relay.create_executor("debug", mod).evaluate()(*programs["INPUTS"].values())
    assert_same(ours, {name: value.numpy() for name, value in zip(names, values)})
