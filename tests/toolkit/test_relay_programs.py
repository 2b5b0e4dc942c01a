"""The programs that TVM's FastMath work was tested and timed with, as spelt in 2020 and in TVM 0.19."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import tvmlite as tvm
from tvmlite import relay, te, topi
from tvmlite.contrib import graph_executor, graph_runtime

each_function = pytest.mark.parametrize(
    "name, exact, limit", [("exp", np.exp, 88), ("tanh", np.tanh, 10), ("erf", special.erf, 10)]
)


def unary(name, shape):
    x = relay.var("x", shape=shape, dtype="float32")
    return relay.Function([x], getattr(relay, name)(x))


@pytest.mark.parametrize("name", ["exp", "tanh", "erf"])
@pytest.mark.parametrize(
    "module, context", [(tvm.IRModule, relay.build_config), (tvm.ir.IRModule, tvm.transform.PassContext)]
)
def test_the_pass(name, module, context):
    mod = module.from_expr(unary(name, (1, 16, 16, 16)))
    assert f"fast_{name}" in relay.transform.FastMath()(mod).astext()
    with context(opt_level=3, required_pass=["FastMath"]):
        assert f"fast_{name}" in relay.optimize(mod, target="llvm", params=None)[0].astext()
    with context(opt_level=3):
        assert "fast_" not in relay.optimize(mod, target="llvm", params=None)[0].astext()


@each_function
def test_the_operators_in_both_spellings(name, exact, limit):
    values = np.arange(-limit, limit, 0.01).astype("float32")
    expected, mod = exact(values.astype("float64")), tvm.IRModule.from_expr(unary(name, values.shape))

    with relay.build_config(opt_level=3, required_pass=["FastMath"]):
        graph, lib, params = relay.build(mod, target="llvm", params=None)
    assert lib.get_function(f"fused_fast_{name}")
    ctx = tvm.cpu(0)
    old = graph_runtime.create(graph, lib, ctx)
    old.set_input("x", tvm.nd.array(values, ctx))
    old.set_input(**params)
    old.run()
    tvm.testing.assert_allclose(old.get_output(0).asnumpy(), expected, rtol=1e-5, atol=1e-5)

    with tvm.transform.PassContext(opt_level=3, required_pass=["FastMath"]):
        factory = relay.build(mod, target=tvm.target.Target("llvm"))
    assert f"tvmgen_default_fused_fast_{name}" in factory.get_graph_json()
    dev = tvm.device("llvm", 0)
    new = graph_executor.GraphModule(factory["default"](dev))
    new.run(x=tvm.nd.array(values, device=dev))
    tvm.testing.assert_allclose(new.get_output(0).numpy(), expected, rtol=1e-5, atol=1e-5)


BENCHMARK_OF_2020 = """
import numpy as np
import topi
import tvm
from tvm import relay, rpc
from tvm.contrib import graph_runtime, util

target = "llvm -mcpu=core-avx2"
x = relay.var("x", shape=(1024, 128))
function = relay.ir_pass.infer_type(relay.Function([x], relay.tanh(x)))
with relay.build_config(opt_level=3, required_pass=["FastMath"]):
    graph, lib, params = relay.build(function, target, params={})
path = util.tempdir().relpath("net.tar")
with tvm.target.create(target):
    lib.export_library(path)
remote = rpc.LocalSession()
remote.upload(path)
ctx = remote.cpu(0)
module = graph_runtime.create(graph, remote.load_module("net.tar"), ctx)
values = np.random.RandomState(0).uniform(-10, 10, (1024, 128)).astype("float32")
module.set_input("x", tvm.nd.array(values))
print(module.module.time_evaluator("run", ctx, 1000)().mean)
tvm.testing.assert_allclose(module.get_output(0).asnumpy(), np.tanh(values), rtol=1e-5, atol=1e-5)
"""


def test_the_benchmark_of_2020_runs_unedited(tmp_path):
    (tmp_path / "old.py").write_text(BENCHMARK_OF_2020)
    command = [sys.executable, "-m", "tvmlite", "exec", tmp_path / "old.py"]
    assert float(subprocess.check_output(command)) > 0


def test_the_benchmark_in_the_later_spelling():
    mod = relay.transform.InferType()(tvm.IRModule.from_expr(unary("tanh", (1024, 128))))
    with tvm.transform.PassContext(opt_level=3, required_pass=["FastMath"]):
        factory = relay.build(mod, target=tvm.target.Target("llvm -mcpu=core-avx2"), params={})
    path = tvm.contrib.utils.tempdir().relpath("net.tar")
    factory.export_library(path)
    module = graph_executor.GraphModule(tvm.runtime.load_module(path)["default"](tvm.cpu()))
    values = np.random.default_rng(0).uniform(-10, 10, (1024, 128)).astype("float32")
    module.set_input("x", values)
    assert len(module.module.time_evaluator("run", tvm.cpu(), number=5, repeat=3)().results) == 3
    tvm.testing.assert_allclose(module.get_output(0).numpy(), np.tanh(values), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "api, target, device, schedule",
    [
        (tvm, tvm.target.create, tvm.context, topi.generic.schedule_injective),
        (te, tvm.target.Target, tvm.device, topi.testing.get_injective_schedule("llvm")),
    ],
    ids=["2020", "0.19"],
)
def test_tensor_expressions(api, target, device, schedule):
    A = api.placeholder((api.var("m"), api.var("l")), name="A")
    B = topi.tanh(A)
    with target("llvm"):
        s = schedule(B)
    tanh, dev = tvm.build(s, [A, B], "llvm", name="tanh"), device("llvm", 0)
    for shape in [(20, 3), (1, 67)]:
        values = np.random.default_rng(0).uniform(-10, 10, shape).astype(A.dtype)
        out = tvm.nd.array(np.zeros_like(values), dev)
        tanh(tvm.nd.array(values, dev), out)
        tvm.testing.assert_allclose(out.numpy(), np.tanh(values), rtol=1e-5, atol=1e-5)


def test_the_demo_shows_three_builds(capsys):
    from tvmlite.cli import main

    assert main(["demo"]) == 0
    before, after = capsys.readouterr().out.split("With relay.build_config")
    assert " erf(" in before and "fast_" not in before
    assert "fast_erf(" in after and "fast_tanh(" in after
    assert re.search("libm +correctly rounded +FastMath", after)
    (errors,) = (line.split()[-3:] for line in after.splitlines() if line.startswith("largest error"))
    libm, exact, fast = map(float, errors)
    assert 0 < libm < 2e-6 and 0 < exact < fast < 2e-6
