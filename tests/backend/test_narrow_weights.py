"""Narrow weights give the bits that the same values give as float32, and are stored once."""

import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tvmlite
from tvmlite import IRModule, relay
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.relay import qnn, transform

rng = np.random.default_rng(0)
COLUMNS, DEPTH = 70, 1100  # A ragged panel, and more terms than are summed at once.


def normal(*shape):
    return rng.standard_normal(shape, "float32")


def module(*results):
    return tvmlite.IRModule.from_expr(relay.Tuple(results))


def stored(mod, **context):
    """The large constants that a build would keep."""
    with relay.build_config(**context):
        nodes = post_order(relay.optimize(mod)[0]["main"])
    return [x.value for x in nodes if isinstance(x, relay.Constant) and x.value.nbytes > 2000]


def evaluated(mod, *inputs):
    return [x.numpy() for x in relay.create_executor("debug", mod).evaluate()(*inputs)]


def quantised(low, high, dtype, group=0, shape=(COLUMNS, DEPTH), centred=False):
    """A weight, and its values."""
    each = (shape[0], -(-shape[1] // group)) if group else shape[:1]
    integers, zero = (rng.integers(low, high + 1, size).astype(dtype) for size in (shape, each))
    if centred:  # All but the last zero point, so that tiles of both kinds run.
        zero.flat[:-1], zero.flat[-1] = 0, 5
    scale = normal(*each)
    call = qnn.dequantize(*map(relay.const, (integers, scale, zero)), int(group > 0), block_size=group)
    scale, zero = (x.repeat(group, 1)[:, : shape[1]] if group else x[:, None] for x in (scale, zero))
    return call, (integers.astype("float32") - zero) * scale


def test_every_form_gives_the_bits_of_float32():
    floats = [normal(COLUMNS, DEPTH).astype(dtype).astype("float32") for dtype in (bfloat16, "float16")]
    for values in floats:
        values[0, 0], values[1, 1], values[2], values[3] = np.inf, np.nan, 2.0**-24, -0.0
    weights = [(relay.const(values), values) for values in floats]
    weights += [quantised(0, 255, "uint8"), quantised(-8, 7, "int8", group=48)]
    weights += [quantised(-127, 127, "int8", group=48, centred=True)]
    x = relay.var("x", shape=("rows", DEPTH))
    narrow = relay.build(module(*(relay.nn.dense(x, weight) for weight, _ in weights)))
    plain = relay.build(relay.nn.dense(x, relay.var("w", shape=(COLUMNS, DEPTH))))
    assert narrow.get_source().count("multiply_narrow_panels(") == 5
    largest = sorted(x.dtype for x in narrow.get_params().values() if x.numpy().nbytes > 20000)
    assert largest == ["bfloat16", "float16", "int8", "int8", "uint64"]
    for rows in (0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 140):
        data = normal(rows, DEPTH)
        for found, (_, values) in zip(narrow.run(data), weights):
            np.testing.assert_array_equal(found, plain.run(data, values)[0])


def test_a_quantised_convolution_reads_its_integers():
    weight, values = quantised(-128, 127, "int8", shape=(20, 45))
    weight = qnn.dequantize(relay.const(weight.args[0].value.reshape(20, 5, 3, 3)), *weight.args[1:], 0)
    x, data = relay.var("x", shape=(1, 5, "h", 4)), normal(1, 5, 9, 4)
    with relay.build_config(opt_level=3):
        compiled = relay.build(relay.nn.conv2d(x, weight))
    assert "multiply_narrow_panels(" in compiled.get_source()
    for part in (data, data[:, :, :3]):
        windows = np.lib.stride_tricks.sliding_window_view(part, (3, 3), (2, 3))
        expected = np.einsum("nchwij,ocij->nohw", windows, values.reshape(20, 5, 3, 3).astype(float))
        np.testing.assert_allclose(compiled.run(part)[0], expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("weights", ["", "int4"])
def test_a_table_and_its_transposed_copy_are_stored_once(weights, tmp_path):
    table = normal(100, 64).astype(bfloat16).astype("float32")
    ids = relay.var("ids", shape=("n",), dtype="int64")
    rows = relay.take(relay.const(table), ids, axis=0)
    mod = module(rows, relay.nn.matmul(rows, relay.const(table.T.copy())))
    with relay.build_config(config={"relay.QuantizeWeights.dtype": weights}):
        relay.build(mod).export_library(tmp_path / "tied.tvml")
        expected = evaluated(transform.QuantizeWeights()(mod), inputs := np.array([99, 0, 17]))
    compiled = tvmlite.runtime.load_module(tmp_path / "tied.tvml")
    assert sum(x.numpy().nbytes for x in compiled.get_params().values()) < table.size * (
        0.8 if weights else 2.3
    )
    found = compiled.run(inputs)
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)


def test_one_bit_keeps_a_weight_wide_and_apart():
    x, table = relay.var("x", shape=(1, 64)), normal(64, 64).astype(bfloat16).astype("float32")
    other = table.copy()
    other.view("uint32")[5, 7] += 1
    mod = module(*(relay.nn.dense(x, relay.const(each)) for each in (table, other, table.copy())))
    assert sorted(each.dtype.name for each in stored(mod)) == ["bfloat16", "float32"]
    lookup = module(relay.take(relay.const(table), relay.var("i", shape=(2,), dtype="int32"), axis=0))
    assert [each.dtype.name for each in stored(lookup)] == ["bfloat16"]
    np.testing.assert_array_equal(evaluated(transform.PackWeights()(lookup), [3, 9])[0], table[[3, 9]])


def test_folding_keeps_integers_with_scales():
    integers, scale = rng.integers(0, 256, (64, 80)).astype("uint8"), normal(64, 1)
    weight = relay.transpose((relay.const(integers).astype("float32") - 128.0) * relay.const(scale))
    x, data = relay.var("x", shape=(2, 80)), normal(2, 80)
    mod = module(relay.nn.matmul(x, weight))
    assert [each.dtype.name for each in stored(mod)] == ["int8"]
    values = ((integers.astype("float32") - 128) * scale).T
    np.testing.assert_array_equal(evaluated(transform.FoldConstant()(module(weight)))[0], values)
    np.testing.assert_array_equal(transform.FoldConstant(True)(module(weight))["main"].body[0].value, values)
    np.testing.assert_allclose(evaluated(relay.optimize(mod)[0], data)[0], data @ values, atol=1e-2)
    # No form has a scale for each term.
    by_term = module(relay.nn.dense(relay.var("x", shape=(2, 64)), weight))
    assert [each.dtype.name for each in stored(by_term)] == ["float32"]


@pytest.mark.parametrize(("dtype", "steps", "group"), [("int8", 254, 80), ("int4", 15, 32)])
@pytest.mark.parametrize("floats", ["float32", "float16"])
def test_quantised_weights_are_within_half_a_step(dtype, steps, group, floats):
    weight = (normal(80, 64) * np.logspace(-2, 2, 64)).astype(floats)
    weight[:, 3] = 0
    mod = module(relay.nn.matmul(relay.var("x", shape=(80, 80), dtype=floats), relay.const(weight)))
    (found,) = evaluated(transform.QuantizeWeights(dtype)(mod), np.eye(80, dtype=floats))
    assert found.dtype == floats and (found != weight).any()
    for start in range(0, 80, group):
        part = slice(start, start + group)
        largest = np.abs(weight[part]).max(0).astype(float)
        assert (np.abs(found[part] - weight[part]) <= largest * (1 / steps + np.finfo(floats).eps)).all()


def test_weights_that_cannot_be_quantised():
    x, weight = relay.var("x", shape=(1, 64)), normal(64, 64)
    weight[0, 0] = np.inf
    mod = module(relay.nn.dense(x, relay.const(weight)), relay.nn.dense(x, relay.const(normal(8, 64))))
    assert "dequantize" not in str(transform.QuantizeWeights("int8")(mod))
    with pytest.raises(InputError, match="'int8' or 'int4', not 'int2'"):
        stored(mod, config={"relay.QuantizeWeights.dtype": "int2"})


def test_integer_products_are_exact_at_their_largest():
    weight = rng.integers(100, 128, (16, 2000)).astype("int8")
    data = np.stack([np.full(2000, 255), rng.integers(200, 256, 2000)]).astype("uint8")
    x, one = relay.var("x", shape=data.shape, dtype="uint8"), relay.const(1.0)
    mod = relay.optimize(
        module(qnn.dense(x, relay.const(weight), relay.const(0), relay.const(-3), one, one))
    )[0]
    assert "dequantize_panels" in str(mod)
    np.testing.assert_array_equal(evaluated(mod, data)[0], data.astype(int) @ (weight.astype(int) + 3).T)


def test_the_other_qnn_ops():
    data, kernel = (rng.integers(0, 256, shape).astype("uint8") for shape in [(1, 2, 3, 3), (4, 2, 1, 1)])
    zeros, (x, one) = np.arange(4, dtype="int32"), map(relay.const, (data, 1.0))
    a = relay.const(data[0])
    convolved, products, halved = evaluated(
        module(
            qnn.conv2d(x, relay.const(kernel), relay.const(7), relay.const(zeros), one, one, padding=1),
            qnn.batch_matmul(a, a, relay.const(7), relay.const(9), one, one),
            qnn.requantize(x, one, relay.const(0), relay.const(2.0), relay.const(3)),
        )
    )
    wide = data.astype(int)
    expected = np.einsum("nchw,oc->nohw", wide - 7, kernel[..., 0, 0] - zeros[:, None])
    np.testing.assert_array_equal(convolved, np.pad(expected, [(0, 0), (0, 0), (1, 1), (1, 1)]))
    np.testing.assert_array_equal(products, (wide[0] - 7) @ (wide[0] - 9).mT)
    np.testing.assert_array_equal(halved, np.minimum((wide + 1) // 2 + 3, 127))
    with pytest.raises(TypeCheckError, match=r"one number, or has the shape \(3,\)"):
        assert qnn.dequantize(x, relay.const([1.0, 2.0]), relay.const(0)).checked_type


def test_bfloat16_rounds_once_and_is_saved():
    values = np.array([1 + 2**-8 + 2**-40, 1 + 2**-8, 1 + 3 * 2**-8, 2**-134 + 2**-170, 3.4e38])
    mod = module(relay.var("x", shape=(5,), dtype="float64").astype("bfloat16"))
    for (found,) in (evaluated(mod, values), relay.build(mod).run(values)):
        assert found.astype(float).tolist() == [1 + 2**-7, 1, 1 + 2**-6, 2**-133, np.inf]
    loaded = relay.load_param_dict(relay.save_param_dict({"w": found}))["w"].numpy()
    assert (loaded.dtype, loaded.tobytes()) == (bfloat16, found.tobytes())


def test_ml_dtypes_is_imported_only_for_bfloat16():
    program = """
import sys, numpy as np
from tvmlite import IRModule, relay
relay.optimize(relay.nn.dense(relay.var("x", shape=(1, 64)), relay.const(np.full((64, 64), 0.1))))
assert "ml_dtypes" not in sys.modules
assert relay.const(1.5, "bfloat16").data.tobytes() == b"\\xc0\\x3f"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_table_of_its_own_gains_nothing_by_int4_and_keeps_int8():
    table = np.random.default_rng(0).standard_normal((128, 64)).astype("float32")
    ids = relay.var("ids", shape=(128,), dtype="int64")
    mod = relay.transform.QuantizeWeights("int4")(
        IRModule.from_expr(relay.take(relay.const(table), ids, axis=0))
    )
    rows = relay.create_executor("debug", mod).evaluate()(np.arange(128)).numpy()
    assert 0 < abs(rows - table).max() <= abs(table).max() / 250
