"""Tuning files, from the command that writes one to the build that reads it."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from tuning.loop_programs import arrays_for, product

import tvmlite as tvm
from tvmlite import relay, te, tune
from tvmlite.cli import main
from tvmlite.driver import _tuned
from tvmlite.errors import FormatError, InputError
from tvmlite.ops._call_tir import call_tir
from tvmlite.runtime import _native

STORED = Path(__file__).parent / "stored" / "tuned_v1.json"
STORED_CPU = "avx512 L1=32K L2=1024K 3dbefc1e"


@pytest.fixture
def on_the_stored_cpu(monkeypatch):
    monkeypatch.setattr(_tuned, "this_cpu", lambda: STORED_CPU)


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(_native, "request", lambda code: None)


def program(rows="batch", columns=32):
    a, b = relay.var("a", shape=(rows, 8)), relay.var("b", shape=(8, columns))
    return relay.Function([a, b], call_tir(product(te.var(rows), columns, 8), [a, b]))


def source(**options):
    return relay.build(program(), **options).lib.get_source()


def edited(folder, change):
    data = json.loads(STORED.read_text())
    change(data, *data["cpus"][STORED_CPU].values())
    (path := folder / "tuned.json").write_text(json.dumps(data))
    return path


def test_version_1(on_the_stored_cpu):
    # As version 1 wrote it. It must serve in every later release, so never regenerate it.
    with warnings.catch_warnings(action="error"):
        compiled = relay.build(program(rows="another name"), tuned=STORED)
    a, b, _ = arrays_for(product(5, 32, 8))
    np.testing.assert_allclose(compiled.run(a, b)[0], a @ b, atol=1e-4)
    assert "multiply_panels" not in compiled.lib.get_source()  # As it would be by default.
    traces = [relay.explain(program(), compile=False, tuned=x).kernels[0].trace for x in (None, STORED)]
    assert ["tensorize" in trace for trace in traces] == [True, False]


def test_a_file_that_windows_saved_again_is_the_same(on_the_stored_cpu, uncompiled, tmp_path):
    (path := tmp_path / "tuned.json").write_text(STORED.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert source(tuned=path) == source(tuned=STORED) != source()


def test_a_file_that_does_not_fit_warns_and_leaves_the_default(uncompiled, monkeypatch, tmp_path):
    default = source()
    monkeypatch.setattr(_tuned, "this_cpu", lambda: "another")
    with pytest.warns(UserWarning, match=f"was tuned for {STORED_CPU}, and this CPU is another"):
        assert source(tuned=STORED) == default
    monkeypatch.setattr(_tuned, "this_cpu", lambda: STORED_CPU)
    assert source(tuned=STORED) != default
    with pytest.warns(UserWarning, match="none of this program's kernels"):
        relay.build(program(columns=16), tuned=STORED)
    for step, reason in {
        'sch.get_block("D")': "0 blocks called 'D'",
        'sch.transform_layout("C", "B", lambda i, j: (j, i))': "layout of a parameter",
    }.items():
        path = edited(tmp_path, lambda _, record, step=step: record["trace"].update(steps=[step]))
        with pytest.warns(UserWarning, match=f"no longer applies.*{reason}"):
            assert source(tuned=path) == default
    assert source(tuned=edited(tmp_path, lambda _, record: record.update(beats_rules=False))) == default


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data, _: data.update(version=2), "format version 2.*upgrade"),
        (lambda data, _: data.update(format="other"), "not a tuning file"),
        (lambda data, _: data["cpus"].update(other=[]), "damaged"),
        (lambda _, record: record.pop("trials"), "cannot read the record"),
        (lambda _, record: record.update(trials={"space": {"1/0": 1}}), "cannot read the record"),
        (lambda _, record: record["trace"]["steps"].append("print(1)"), "damaged.*cannot read step"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, tmp_path):
    with pytest.raises(FormatError, match=message):
        source(tuned=edited(tmp_path, change))


@pytest.mark.parametrize("data", [b"", b"\x08\xff", STORED.read_bytes()[:200], b'{"a":' * 100_000], ids=len)
def test_what_is_not_json_is_refused(data, tmp_path):
    (path := tmp_path / "tuned.json").write_bytes(data)
    with pytest.raises(FormatError, match="not a tuning file"):
        source(tuned=path)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x, weights = relay.var("x", shape=("batch", 16)), np.linspace(-1, 1, 512, dtype="float32").reshape(32, 16)
    model = tvm.IRModule.from_expr(relay.nn.relu(relay.nn.dense(x, relay.const(weights))))
    Path("model.relay").write_text(model.astext())
    np.savez("in.npz", x=(values := np.linspace(-1, 1, 3200, dtype="float32").reshape(200, 16)))
    Path("tuned.json").write_text(STORED.read_text().replace(STORED_CPU, "another CPU"))

    assert main(["tune", "model.relay", "-o", "tuned.json"]) == 1
    assert "input 'x' has shape (batch, 16)" in capsys.readouterr().err
    assert main(["tune", "model.relay", "-o", "tuned.json", "-i", "in.npz", "--trials", "2"]) == 0
    printed = capsys.readouterr()
    assert "2 candidates, 0 failed" in printed.err and "nn_dense" in printed.out
    assert list(json.loads(Path("tuned.json").read_text())["cpus"]) == ["another CPU", _tuned.this_cpu()]

    assert main(["compile", "model.relay", "--tuned", "tuned.json", "-o", "model.tvml"]) == 0
    assert capsys.readouterr().err == ""
    (result,) = tvm.runtime.load_module("model.tvml").run(values)
    np.testing.assert_allclose(result, np.maximum(values @ weights.T, 0), atol=1e-5)
    for arguments, message in {
        "compile model.relay --tuned tuned.json -o tuned.json": "is an input of this command",
        "compile model.relay --tuned none.json -o model.tvml": "No such file",
        "tune model.relay -o model.tvml": "not a tuning file",
        "tune model.relay -o tuned.json --seconds 0": "seconds above 0",
    }.items():
        assert main(arguments.split()) == 1
        assert message in capsys.readouterr().err


def test_mistakes(tmp_path):
    with pytest.raises(InputError, match="no input 'c'"):
        tune.tune_model(program(), tmp_path / "tuned.json", inputs={"c": 1})
    with pytest.raises(InputError, match="expected the path"):
        relay.build(program(), tuned=True)
    with pytest.raises(InputError, match="without a value for its size n"):
        tvm.meta_schedule.tune_tir(product(te.var("n")), "llvm", tmp_path, 1)
