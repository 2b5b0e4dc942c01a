"""`tvmlite.testing`, its pytest plugin, and `relay.testing`."""

import platform
import subprocess
import sys

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay
from tvmlite.relay.testing import TempOpAttr, run_infer_type, run_opt_pass

USERS_TESTS = """
import tvm.testing

size = tvm.testing.parameter(1, 2)
named = tvm.testing.parameter(by_dict={"small": 3})
width, dtype = tvm.testing.parameters((8, "int8"), (16, "int16"))

def test_fixtures(target, dev):
    assert (target, dev) == ("llvm", tvm.cpu())

@tvm.testing.parametrize_targets("llvm", "cuda")
def test_listed(target, dev):
    assert target == "llvm"

@tvm.testing.parametrize_targets
def test_bare(dev, named):
    assert named == 3

def test_parameters(size, dtype, width):
    assert dtype == f"int{width}"

made = []

@tvm.testing.fixture(cache_return_value=True)
def cached(size):
    made.append(size)
    return [size]

@tvm.testing.exclude_targets("cuda")
def test_cached(cached, size, width):
    assert (cached.pop(), made.count(size)) == (size, 1)

@tvm.testing.exclude_targets("llvm")
def test_excluded():
    assert False

@tvm.testing.known_failing_targets("llvm")
def test_failing():
    assert False

@tvm.testing.requires_gpu
def test_gpu():
    assert False

if __name__ == "__main__":
    tvm.testing.main()
"""


def test_a_users_test_file_runs_with_the_plugin(tmp_path):
    (tmp_path / "test_old.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "tvmlite", "exec", "test_old.py", "-v"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "11 passed, 3 skipped, 1 xfailed" in output, output
    assert "test_listed[cuda] SKIPPED" in output and "small" in output


def test_the_plugin_is_not_loaded_unasked(request):
    with pytest.raises(pytest.FixtureLookupError):
        request.getfixturevalue("dev")


def test_assert_allclose_checks_values_and_shapes():
    tvm.testing.assert_allclose(tvm.nd.array([1.0, np.nan]), [1 + 1e-8, np.nan])
    with pytest.raises(AssertionError, match="Mismatched"):
        tvm.testing.assert_allclose([1.0], [1.001])
    with pytest.raises(AssertionError, match="shapes differ"):
        tvm.testing.assert_allclose(np.ones(3), 1.0)


def test_run_opt_pass_returns_what_it_was_given():
    x = relay.var("x", shape=(3,))
    assert run_opt_pass(relay.exp(x), relay.transform.FastMath()).op.name == "fast_exp"
    assert run_infer_type(relay.Function([x], relay.sum(x))).ret_type == relay.TensorType((), "float32")


def test_temp_op_attr_nests_and_restores_the_level():
    call = relay.cosh(relay.var("x", shape=(3,)))
    with TempOpAttr("cosh", "FTVMLegalize", lambda attrs, args, types: relay.exp(args[0])):
        with TempOpAttr("cosh", "FTVMLegalize", lambda *_: None):
            assert run_opt_pass(call, relay.transform.Legalize()).op.name == "cosh"
        assert run_opt_pass(call, relay.transform.Legalize()).op.name == "exp"
        relay.op.register_legalize("cosh", print, level=9)
        assert call.op.get_attr("FTVMLegalize") is not print
    assert not call.op.has_attr("FTVMLegalize")


def test_requirements_become_skip_marks():
    def is_skipped(decorator):
        def test():
            pass

        return decorator(test).pytestmark[0].args[0]

    testing = tvm.testing
    assert not is_skipped(testing.requires_package("numpy", "os.path"))
    assert is_skipped(testing.requires_package("numpy", "no_such_package"))
    assert not is_skipped(testing.skip_if_32bit("too large"))
    assert is_skipped(testing.requires_x86) == (platform.machine() != "x86_64")
