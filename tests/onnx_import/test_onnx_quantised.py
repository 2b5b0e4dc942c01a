"""The quantised operators, beyond what ONNX's node cases cover."""

import numpy as np
import onnx
import onnx.parser
import pytest
from ml_dtypes import int4, uint4

from tvmlite import cli, onnx_backend, relay
from tvmlite.errors import UnsupportedError

rng = np.random.default_rng(0)


def model_of(text, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in initializers.items())
    return model


def interpret(model, *inputs):
    return onnx_backend.prepare(model, interpret=True).run(list(inputs))[0]


def test_a_dynamically_quantised_product():
    model = model_of(
        """(float[b, 2] x) => (int32[b, 2] y) <int8[2, 2] w = {1, -2, 3, 4}>
        { q, scale, zero = DynamicQuantizeLinear(x)  y = MatMulInteger(q, w, zero) }"""
    )
    x = np.array([[-27.5, 100], [0.25, 0.75]], "float32")  # The scale is 0.5, and halves round to even.
    assert interpret(model, x).tolist() == [[545, 910], [6, 8]]
    assert interpret(model, 0 * x).tolist() == [[0, 0], [0, 0]]


def test_dequantize_linear():
    model = model_of(
        "(uint8[n] q) => (float[n] y) <float s = {0.5}, uint8 z = {128}> { y = DequantizeLinear(q, s, z) }"
    )
    assert interpret(model, np.array([0, 128, 255], "uint8")).tolist() == [-64, 0, 63.5]


@pytest.mark.parametrize(("dtype", "low"), [(int4, -8), (uint4, 0)])
def test_four_bit_weights_in_blocks(dtype, low, tmp_path):
    integers, zero = (rng.integers(low, low + 16, shape) for shape in [(41, 33), (3, 33)])
    scale = rng.random((3, 33), "float32")
    model = model_of(
        """(float[41, 41] x) => (float[41, 33] y)
        { w = DequantizeLinear<axis=0, block_size=16>(q, s, z)  y = MatMul(x, w) }""",
        q=integers.astype(dtype),
        s=scale,
        z=zero.astype(dtype),
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=low < 0, size_threshold=0)
    optimised = relay.optimize(relay.frontend.from_onnx(tmp_path / "m.onnx")[0])[0]
    assert "Tensor[(3, 41), uint64]" in str(optimised)
    found = relay.create_executor("debug", optimised).evaluate()(np.eye(41, dtype="float32")).numpy()
    expected = (integers - zero.repeat(16, 0)[:41]).astype("float32") * scale.repeat(16, 0)[:41]
    np.testing.assert_array_equal(found, expected)


def test_four_bit_activations_are_refused():
    model = model_of(
        "(float[2] x) => (float[2] y) { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }",
        s=np.array(1, "float32"),
        z=np.array(0, int4),
    )
    with pytest.raises(UnsupportedError, match="'z' has 4-bit elements"):
        relay.frontend.from_onnx(model)


def test_the_commands_take_weights(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tvmlite.driver._compare._SECONDS_OF_TIMING", 0)
    weight = rng.standard_normal((128, 128), "float32")
    onnx.save(model_of("(float[1, 128] x) => (float[1, 128] y) { y = MatMul(x, w) }", w=weight), "m.onnx")
    np.savez("in.npz", x=np.eye(1, 128, dtype="float32"))
    assert not cli.main(["compile", "m.onnx", "-o", "m.tvml", "--weights", "int8"])
    assert not cli.main(["run", "m.tvml", "-i", "in.npz", "-o", "out.npz"])
    error = np.abs(np.load("out.npz")["y"] - weight[0]).max()
    assert 0 < error <= np.abs(weight).max() / 254
    assert not cli.main(["compare", "m.onnx", "-i", "in.npz", "--weights", "int8"])
    given, narrow = (line.split() for line in capsys.readouterr().out.splitlines()[-2:])
    assert (given[2], narrow[:2], narrow[5]) == ("0.066", ["int8", "0.017"], f"{error:.2e}")
    assert cli.main(["run", "m.tvml", "-i", "in.npz", "--weights", "int4"]) == 1
    assert "compiled already" in capsys.readouterr().err
