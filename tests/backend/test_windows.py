"""Depthwise and narrowly grouped convolutions, and pooling: they take the window rule, and it is right."""

import random

import numpy as np
import onnx_models
import pytest

import tvmlite as tvm
from tvmlite import relay, te, tir, topi
from tvmlite.arith._dims import substitute
from tvmlite.relay import nn
from tvmlite.schedules import default_schedule
from tvmlite.topi._pooling import POOLS
from tvmlite.topi._window import conv1d, conv2d

n, h, w = map(te.var, "nhw")
SIZES = {n: 2, h: 3, w: 10}


def last(shape, kernel, groups, **options):
    """A convolution with channels last."""
    data, weight = te.placeholder(shape, name="data"), te.placeholder(kernel, name="weight")
    result = conv2d(data, weight, groups=groups, data_layout="NHWC", kernel_layout="HWIO", **options)
    return [data, weight, topi.nn.relu(result + 1)]


def along_a_row():
    data, weight = te.placeholder((1, 3, 37), name="data"), te.placeholder((3, 1, 4), name="weight")
    return [data, weight, conv1d(data, weight, strides=2, padding=2, groups=3)]


def pooling():
    data = te.placeholder((1, 3, 4, 16), name="data")
    return [data, POOLS["max_pool2d"](data, 3, padding=1, layout="NHWC")]


CASES = {
    "any sizes": last((n, h, w, 16), (3, 2, 1, 16), 16, padding=1),
    "remainders": last((1, 3, 11, 20), (2, 3, 1, 20), 20, dilation=(1, 2), padding=(1, 2, 0, 2)),
    "a group a lane": last((1, 5, 4, 16), (2, 2, 2, 24), 8, strides=2, padding=1),
    "a group a vector": last((1, 3, 4, 6), (2, 2, 3, 16), 2),
    "channels first": along_a_row(),
    "pooling": pooling(),
}


@pytest.fixture(scope="module")
def schedules():
    rng = random.Random(0)
    choices = [None, lambda _, some: rng.choice(some[1:])]  # Every second case has other parameters.
    return {
        name: default_schedule(te.create_prim_func(tensors), choices[number % 2])
        for number, (name, tensors) in enumerate(CASES.items())
    }


@pytest.fixture(scope="module")
def library(schedules):
    return tvm.build(tvm.IRModule({name: sch.mod["main"] for name, sch in schedules.items()}))


@pytest.mark.parametrize("name", CASES)
def test_the_rule_gives_the_bits_of_the_plain_loops(name, schedules, library):
    assert schedules[name].mod["main"].body[-1].annotations["rule"] == "window"
    rng = np.random.default_rng(0)
    *inputs, got = (
        rng.standard_normal([substitute(size, SIZES) for size in x.shape], "float32") for x in CASES[name]
    )
    inputs[0].flat[5] = np.nan  # It must reach its own results, and no others.
    want = got.copy()
    library[name](*inputs, got)
    tir.interpret(te.create_prim_func(CASES[name]), *inputs, want)
    np.testing.assert_array_equal(got, want)


def test_mobilenet_stays_on_its_rules_and_in_one_layout():
    mod, params = relay.frontend.from_onnx(onnx_models.mobilenet_v2_with_random_weights())
    with relay.build_config(opt_level=3):
        report = relay.explain(mod, params, compile=False)
    paths = [tuple(group.kernel.paths) for group in report.groups if "nn.conv2d" in group.ops]
    assert (paths.count(("window",)), paths.count(("tile",)), len(paths)) == (17, 34, 52)
    assert sum(group.ops.count("transpose") for group in report.groups) == 2


@pytest.mark.parametrize("kind", ["avg", "max"])
def test_a_window_larger_than_the_image_takes_only_the_taps_inside(kind):
    data = np.random.default_rng(0).standard_normal((1, 2, 3, 4), "float32")
    pool = getattr(nn, f"{kind}_pool2d")(relay.var("x", shape=data.shape), 10**5, 10**5, ceil_mode=True)
    result = relay.create_executor("debug").evaluate(relay.Function(pool.args, pool))(data).numpy()
    np.testing.assert_allclose(
        result, {"avg": np.mean, "max": np.max}[kind](data, (2, 3), keepdims=True), 1e-5
    )
