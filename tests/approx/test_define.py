"""`approx.define` changes the whole process, so each test that adds a function has one of its own."""

import subprocess
import sys

import pytest

from tvmlite import approx, relay
from tvmlite.errors import InputError

ADD_AND_RUN = """
import numpy as np
from tvmlite import approx, fastmath, relay

@approx.define("log(1 + x^2)", limits=(np.inf, np.inf))
def bowl(steps, x):
    steps.usual(-1e18, 1e18)
    return steps.log1p(x * x)

data = np.float32([0, 1e-10, -0.5, 3, 1e30, np.inf, np.nan])
x = relay.var("x", shape=data.shape)
for passes, rtol in (([], 2**-23), (["FastMath"], 4 * 2**-23)):
    with relay.build_config(opt_level=3, required_pass=passes):
        executor = relay.build(relay.Function([x], relay.bowl(x)), "llvm")["default"]()
    executor.run(x=data)
    found = executor.get_output(0).numpy()
    np.testing.assert_allclose(found, np.log1p(data.astype("float64") ** 2), rtol=rtol)
np.testing.assert_array_equal(fastmath.bowl(data), found)

finite = data[:5].astype("float64")
for function in (relay.bowl, relay.fast_bowl):
    with_slope = relay.transform.gradient(relay.Function([x], function(x)))
    _, (slope,) = relay.create_executor().evaluate(with_slope)(data)
    np.testing.assert_allclose(slope.numpy()[:5], 2 * finite / (1 + finite**2), rtol=2**-23)
"""
WITH_DOMAINS = """
import numpy as np
from tvmlite import IRModule, approx, fastmath, relay

inf, nan = np.inf, np.nan

@approx.define("10*log10(x)", limits=(nan, inf), domain=(0, inf), poles={0: -inf})
def decibels(steps, x):
    steps.usual(1e-30, 1e30)
    return steps.constant("10/log(10)") * steps.log(x)

@approx.define("sin(x)/x", limits=(nan, nan), domain=(-1, 1))
def sinc(steps, x):
    return steps.fit("sin(x)/x", (-1, 1), x)

@approx.define("2^x", limits=(0, nan), domain=(-inf, 1))
def doubling(steps, x):
    return steps.exp(x * steps.constant("log(2)"))

data = np.float32([-inf, -1, 0, 1, 100])
for name, right in {
    "decibels": [nan, nan, -inf, 0, 20],
    "sinc": [nan, np.sin(1), 1, np.sin(1), nan],
    "doubling": [0, 0.5, 1, 2, nan],
}.items():
    mod = IRModule.from_expr(getattr(relay, name)(relay.var("x", shape=data.shape)))
    np.testing.assert_allclose(relay.create_executor("debug", mod).evaluate()(data).numpy(), right, rtol=1e-7)
    np.testing.assert_allclose(getattr(fastmath, name)(data), right, rtol=3e-7)
compiled = relay.build(relay.transform.FastMath()(mod), "llvm")
np.testing.assert_array_equal(compiled.run(x=data)[0], fastmath.doubling(data))
"""
SAME_NAME = """
import numpy as np, pytest
import tvmlite as tvm
from tvmlite import approx, fastmath, relay

assert all(tvm.ir.Op.get(name)._built_in_as for name in tvm.ir.Op.list_op_names())

def define(factor, claimed):
    @approx.define(f"{claimed}*exp(x)", limits=(0 * claimed, claimed * np.inf))
    def scaled(steps, x):
        return steps.exp(x) * factor

values = np.float32([0, 1])
for factor in (1.0, -1.0):
    define(factor, factor)
    if factor == 1:
        mod = tvm.IRModule.from_expr(relay.scaled(relay.var("x", shape=(2,))))
    else:
        with pytest.raises(tvm.errors.InputError, match="do not compute"):
            define(1.0, -1.0)
    fast = relay.transform.FastMath()(mod)
    results = [relay.create_executor("debug", each).evaluate()(values).numpy() for each in (mod, fast)]
    for result in (*results, fastmath.scaled(values), relay.build(mod).run(values)[0]):
        np.testing.assert_allclose(result, factor * np.exp(values), rtol=1e-6)
assert relay.__all__.count("scaled") == 1 and relay.scaled.__doc__ == "-1.0*exp(x)."
"""


def output_of(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_defined_function_is_right_in_both_tiers_and_in_rare_lanes():
    assert output_of(ADD_AND_RUN) == ""


def test_a_defined_function_keeps_to_its_domain_and_poles():
    assert output_of(WITH_DOMAINS) == ""


def test_no_cache_confuses_two_definitions_of_one_name():
    assert output_of(SAME_NAME) == ""


@pytest.mark.parametrize(
    ("expression", "limits", "write", "message"),
    [
        ("exp(x)", (0, float("inf")), lambda s, x: s.exp(-x), "do not compute exp"),
        ("expm1(x)", (-1, float("inf")), lambda s, x: s.exp(x) - 1, "cancels"),
        ("exp(x)", (0, float("inf")), lambda s, x: 1.0, "must return a value"),
        ("2*x", (0, 0), lambda s, x: x + x, "approximates nothing"),
        ("exp(x)", (0, 0), lambda s, x: s.constant("x") * s.exp(x), "cannot depend on x"),
        ("exp(x)", (0, 0), lambda s, x: s.usual(3, 1), "two increasing numbers"),
        ("cos(x)", (0, 0), lambda s, x: s.fit("cos(x)", (0, float("inf")), x), "must be finite"),
        ("exp(x)", 0, lambda s, x: s.exp(x), "limits must be two numbers"),
    ],
)
def test_a_bad_definition_is_refused_and_leaves_nothing(expression, limits, write, message):
    write.__name__ = "spoiled"
    with pytest.raises(InputError, match=message):
        approx.define(expression, limits)(write)
    assert not hasattr(relay, "spoiled")


def test_a_taken_name_is_refused():
    def exp(steps, x):
        return steps.exp(x)

    with pytest.raises(InputError, match="taken"):
        approx.define("exp(x)", (0, float("inf")))(exp)
