"""`tvmlite coeffs`. CI runs `regenerate --check` and `check` in full; here they get a part of the tables."""

import dataclasses
import json
import sys

import pytest

from tvmlite.approx import Approximation, fit
from tvmlite.cli import main
from tvmlite.mathlib import _subjects, _tables
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._ledger import Ledger
from tvmlite.mathlib._scalar_kernel import TABLES


def coeffs(*arguments):
    return main(["coeffs", *map(str, arguments)])


def test_regenerate_derives_the_shipped_table_and_notices_a_change(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_tables, "FUNCTIONS", ["softmax"])
    assert coeffs("regenerate", "--out", tmp_path) == 0
    derived, shipped = (json.loads(path.read_text()) for path in (tmp_path / "mathlib/tables.json", TABLES))
    assert derived == {name: record for name, record in shipped.items() if "softmax" in name}

    monkeypatch.setattr("tvmlite.cli._coeffs._PACKAGE", tmp_path)
    assert coeffs("regenerate", "--check") == 0
    (tmp_path / "_kernels/library.pyx").write_text("edited")
    capsys.readouterr()
    assert coeffs("regenerate", "--check", "--json") == 1
    assert json.loads(capsys.readouterr().out)["changed"] == [str(tmp_path / "_kernels/library.pyx")]
    assert (tmp_path / "_kernels/library.pyx").read_text() == "edited"


def test_sweep(capsys):
    assert coeffs("sweep", "tanh", "--stride", 100_003, "--json") == 0
    results = json.loads(capsys.readouterr().out)
    assert [(result["dtype"], result["tier"], result["exhaustive"]) for result in results] == [
        ("float16", "exact", True),
        ("float16", "fast", True),
        ("float32", "exact", False),
        ("float32", "fast", False),
        ("float64", "fast", False),
    ]
    assert results[2]["worst_ulp"] <= 0.5 < results[3]["worst_ulp"] < 6
    released = "function inputs worst_at worst_relative least greatest backward_steps largest_backward_step"
    assert {*released.split(), "special_values_right", "failures"} < set(results[0])

    assert coeffs("sweep", "tan", "--tier", "fast", "--stride", 100_003) == 0
    out, err = capsys.readouterr()
    assert "samples" in out and "exact" not in out and "float64 tan" in err


def test_sweep_checks_that_a_kernel_is_recorded(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_subjects, "SWEPT", ledger := Ledger(tmp_path / "swept.json", "swept"))
    arguments = "sweep", "tanh", "--tier", "fast", "--dtype", "float32", "--stride", 1_000_003, "--json"
    assert coeffs(*arguments, "--check") == 1
    out, err = capsys.readouterr()
    assert "run `tvmlite coeffs sweep tanh --record`" in err

    entry = {"digest": json.loads(out)[0]["digest"], "ulps": 6, "worst_at": (5.95884085).hex()}
    ledger.update({"tanh float32 fast": entry})
    assert coeffs(*arguments, "--check") == 0
    assert json.loads(capsys.readouterr().out)[0]["worst_ulp"] > 5  # The recorded input was tried again.


def test_sweep_fails_the_published_exp(capsys):
    assert coeffs("sweep", "exp", "--table", "published", "--stride", 10_007) == 1
    assert "FAILED: exp (float32): the error is not under 1 ULP" in capsys.readouterr().err


def test_sweep_holds_a_record_to_its_bound(tmp_path, capsys):
    record = fit("log(x)", (0.5, 2), rtol=1e-3, outside="clamp")
    record.save(path := tmp_path / "log.json")
    assert coeffs("sweep", path, "--stride", 10_007, "--json") == 0
    (found,) = json.loads(capsys.readouterr().out)
    assert record.rtol / 2 < found["worst_relative"] <= record.rtol
    path.write_text(json.dumps(record.to_dict() | {"function": "1.01*log(x)"}))
    assert coeffs("sweep", path, "--stride", 10_007) == 1
    assert "the relative error exceeds" in capsys.readouterr().err


def test_sweep_derives_a_kernel_that_the_tables_lack(monkeypatch, capsys):
    monkeypatch.setitem(DEFINITIONS, "my_exp", dataclasses.replace(DEFINITIONS["exp"], name="my_exp"))
    results = []
    for function in ("my_exp", "exp"):
        assert coeffs("sweep", function, "--dtype", "float16", "--tier", "fast", "--json") == 0
        results += json.loads(capsys.readouterr().out)
    assert results[0]["function"] == "my_exp" and results[0]["worst_ulp"] == results[1]["worst_ulp"]


def test_fit_then_check(tmp_path, capsys):
    path = tmp_path / "fit.json"
    assert coeffs("fit", "-exp(x)", "--interval", "-1e-1", 1, "--rtol", 1e-3, "-o", path) == 0
    record = Approximation.load(path)
    assert record(1.0) == pytest.approx(-2.71828, rel=1e-3)
    assert coeffs("check", path) == 0
    path.write_text(json.dumps(record.to_dict() | {"rtol": record.rtol / 2}))
    capsys.readouterr()
    assert coeffs("check", path, "--json") == 1
    assert json.loads(capsys.readouterr().out)["records"][0]["failures"]


@pytest.mark.parametrize(
    ("language", "start"), [("c", "static inline float f("), ("cython", "cdef inline float f(")]
)
def test_fit_prints_code(language, start, capsys):
    assert (
        coeffs("fit", "exp(x)", "--interval", 0, 1, "--atol", 0.01, "--format", language, "--name", "f") == 0
    )
    assert start in capsys.readouterr().out


def test_plot(tmp_path):
    pytest.importorskip("matplotlib")
    assert coeffs("plot", "tanh", "-o", tmp_path / "errors.svg") == 0
    assert "<!-- published -->" in (tmp_path / "errors.svg").read_text()
    fit("sin(x)", (-1, 1), atol=1e-2).save(tmp_path / "sine.json")
    assert coeffs("plot", tmp_path / "sine.json", "-o", tmp_path / "errors.svg") == 0
    assert "<!-- error / bound -->" in (tmp_path / "errors.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plot", "-o", "errors.jpg"], ".png or .svg"),
        (["plot"], ".[plot]"),
        (["sweep", "--stride", 0], "--stride"),
        (["sweep", "exp", "--rtol", 1e-9], "can be proven"),
        (["sweep", "tahn"], "tanh"),
        (["sweep", "absent.json"], "absent.json"),
        (["sweep", "tan", "--dtype", "float64"], "nothing to sweep"),
        (["sweep", "--record", "--stride", 3], "leave out --stride"),
        (["sweep", "--record", "--rtol", 1e-3], "that tvmlite ships"),
        (["sweep", "a.json", "--tier", "fast"], "its own bound"),
        (["check", "absent.json"], "absent.json"),
        (["fit", "1/x", "--interval", -1, 1], "pole"),
    ],
)
def test_errors_are_short(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert coeffs(*arguments) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
