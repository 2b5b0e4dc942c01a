"""Lazy names, TVM's paths, and the names that tvmlite lacks."""

import functools
import importlib
import pickle
import pydoc
import subprocess
import sys

import pytest

import tvmlite
from tvmlite import _names, relay
from tvmlite.errors import UnsupportedError


def lookup(name):
    return functools.reduce(getattr, name.split("."), tvmlite)


def test_slow_modules_load_on_first_use_only():
    script = """
import sys, tvmlite
lazy = {"tvmlite.testing", "tvmlite.relay.testing", "tvmlite.explain", "tvmlite.frontend._relay_text"}
assert not lazy & sys.modules.keys()
tvmlite.testing.assert_allclose, tvmlite.relay.testing, tvmlite.relay.explain, tvmlite.relay.parse
assert lazy <= sys.modules.keys()
assert not {"pytest", "sympy", "scipy", "Cython", "onnx"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", _names._PLACES)
def test_attribute_and_import_give_the_same_object(name):
    path, _, member = _names._PLACES[name].partition(":")
    real = importlib.import_module(f"tvmlite.{path}")
    assert lookup(name) is (getattr(real, member) if member else real)
    if not member:
        assert importlib.import_module(f"tvmlite.{name}") is real
        assert real.__name__ == real.__spec__.name == f"tvmlite.{path}"


def test_old_paths_hold_what_scripts_import_from_them():
    from tvmlite.error import TVMError
    from tvmlite.ir.module import IRModule
    from tvmlite.relay.function import Function
    from tvmlite.relay.ty import TensorType

    assert (TVMError, IRModule) == (tvmlite.TVMError, tvmlite.IRModule)
    assert (Function, TensorType) == (relay.Function, relay.TensorType)
    assert tvmlite.module.load is tvmlite.runtime.load_module


def test_every_absent_name_says_so():
    for name in _names._ABSENT:
        parent, _, leaf = f"tvmlite.{name}".rpartition(".")
        assert not hasattr(importlib.import_module(parent), leaf), f"{name} exists: take it out of the table"
        with pytest.raises(UnsupportedError, match=rf"{leaf} is not supported.*coming-from-tvm\.md"):
            lookup(name)


def test_an_absent_name_can_be_imported_but_not_used():
    # In a process of its own: an import leaves its placeholder on the parent module.
    script = """
import inspect, sys, tvmlite
tvmlite.compat.install()
import tvm.auto_scheduler, tvm.contrib.nvcc, tvm.relay.backend.te_compiler
from tvm import autotvm, cuda, relay
from tvm.contrib.download import download_testdata
from tvm.relay.analysis import Feature
from tvm.relay.backend import Executor
from tvm.relay.nn import deformable_conv2d
from tvm.relay.quantize import quantize
from tvm.relay.testing import mobilenet, run_infer_type
from tvm.relay.transform import ToMixedPrecision
from tvm.script import tir as T
assert run_infer_type(relay.const(1)).checked_type == relay.scalar_type("int32")
assert inspect.stack() and repr(autotvm) and autotvm is sys.modules["tvmlite.autotvm"]
for use in sys.argv[1:]:
    try:
        exec(use)
    except tvm.error.UnsupportedError as error:
        print(error)
"""
    uses = {
        "tvm.auto_scheduler.TuningOptions": "auto_scheduler",
        "tvm.contrib.nvcc.have_fp16('8.0')": "contrib.nvcc",
        "relay.backend.te_compiler.get()": "relay.backend",
        "class Mine(autotvm): pass": "autotvm",
        "cuda(0)": "cuda",
        "download_testdata('url', 'file')": "contrib.download",
        "Feature.fVar": "relay.analysis.Feature",
        "isinstance(1, Executor)": "relay.backend",
        "deformable_conv2d(1, 2)": "relay.op.nn.deformable_conv2d",
        "quantize[0]": "relay.quantize",
        "mobilenet.get_workload()": "relay.testing.mobilenet",
        "ToMixedPrecision()": "relay.transform.ToMixedPrecision",
    }
    lines = subprocess.check_output([sys.executable, "-c", script, *uses], text=True).splitlines()
    assert [line.partition(" is not supported")[0] for line in lines] == [f"tvm.{x}" for x in uses.values()]
    assert all(line.endswith("coming-from-tvm.md.") for line in lines)


def test_other_mistakes_stay_ordinary():
    with pytest.raises(AttributeError, match="no attribute 'bild'"):
        _ = relay.bild
    with pytest.raises(ModuleNotFoundError, match=r"No module named 'tvmlite\.nothing'"):
        importlib.import_module("tvmlite.nothing")


def test_introspection_works():
    assert pickle.loads(pickle.dumps(relay.explain)) is relay.explain
    assert "explain(mod" in pydoc.plain(pydoc.render_doc(relay))
    assert "create_schedule" in pydoc.plain(pydoc.render_doc(tvmlite))
    names = {}
    exec("from tvmlite.relay import *", names)
    assert names["parse"] is relay.parse
