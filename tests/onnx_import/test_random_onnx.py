"""A sample of random ONNX graphs against onnxruntime, and small models of the faults that they found."""

import numpy as np
import onnx.parser
import pytest
import random_onnx
from onnx_models import run_onnxruntime

from tvmlite import relay
from tvmlite.frontend._node import CONVERTERS


def test_random_graphs_agree_with_onnxruntime():
    campaign = random_onnx.Campaign()
    assert not campaign.run(range(40))
    assert len(campaign.outcomes[random_onnx.COMPARED]) >= 38 and len(campaign.operators) >= 80


@pytest.mark.thorough
def test_compiled_random_graphs_agree_with_onnxruntime():
    campaign = random_onnx.Campaign(compile=True)
    assert not campaign.run(range(20))
    assert len(campaign.outcomes[random_onnx.COMPARED]) >= 18


def test_a_wrong_converter_is_caught_and_shrunk_to_its_node(monkeypatch):
    g = random_onnx.Graph(0)
    g.Neg(g.Tanh(g.Abs(g.tensor([3, 4], "float32", stored=0))))
    case = random_onnx.Case(1, g)
    assert case.outcome() == random_onnx.COMPARED
    monkeypatch.setitem(CONVERTERS, "Tanh", lambda node: relay.tanh(node.inputs[0]) * 1.0001)
    with pytest.raises(AssertionError, match=r"in run \d has"):
        case.outcome()
    assert [node.op_type for node in onnx.parser.parse_model(str(case.shrunk())).graph.node] == ["Tanh"]


def parsed(graph, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {graph}')


def optimised(model, *inputs, freeze_params=True):
    module, params = relay.frontend.from_onnx(model, freeze_params=freeze_params)
    with relay.build_config(opt_level=3):
        module, _ = relay.optimize(module, params=params)
    return relay.create_executor("debug", module).evaluate()(*inputs).numpy()


FOUND = {
    "an affine grid for one image": """(float[1, 2, 3] theta) => (float[] y) <int64[4] size = {1, 1, 4, 2}>
        { y = AffineGrid(theta, size) }""",
    "an affine grid of symbolic sizes": """(float[n, 3, 4] theta, float[n, 1, 2, n, 4] x) => (float[] y)
        { size = Shape(x)  y = AffineGrid <align_corners = 1> (theta, size) }""",
    "a grid sample after a convolution": """(float[1, 2, 4, 4] x, float[3, 2, 1, 1] w, float[1, 2, 5, 2] grid)
        => (float[] y) { image = Conv(x, w)  y = GridSample(image, grid) }""",
    "a grid from a convolution": """(float[1, 2, 4, 4] x, float[2, 2, 1, 1] w) => (float[] y)
        { flow = Conv(x, w)  grid = Transpose <perm = [0, 2, 3, 1]> (flow)  y = GridSample(x, grid) }""",
    "attention by einsum": """(float[n, 4] q, float[5, 4] k, float[5, 2] v) => (float[] y) {
        scores = Einsum <equation = "id,jd->ij"> (q, k)
        weights = Softmax(scores)
        y = Einsum <equation = "ij,jd->id"> (weights, v) }""",
    "a hardmax of no elements": """(float[2, n] x) => (float[] y) <int64[1] far = {9}, int64[1] one = {1}>
        { rest = Slice(x, far, far, one)  y = Hardmax(rest) }""",
}


@pytest.mark.parametrize("name", FOUND)
def test_models_that_once_failed(name):
    model, random = parsed(FOUND[name]), np.random.default_rng(0)
    inputs = {
        x.name: random.standard_normal(
            [dim.dim_value or 3 for dim in x.type.tensor_type.shape.dim], "float32"
        )
        for x in model.graph.input
    }
    (expected,) = run_onnxruntime(model, inputs)
    np.testing.assert_allclose(optimised(model, *inputs.values()), expected, atol=1e-5, strict=True)


def test_an_old_resize_rounds_each_axis_by_its_own_scale():
    graph = "(float[1, 1, 4, 2] x) => (float[] y) <float[4] by = {1, 1, 0.75, 3}> { y = Resize(x, by) }"
    model = parsed(graph, opset=10)
    x = np.arange(8, dtype="float32").reshape(1, 1, 4, 2)
    np.testing.assert_array_equal(optimised(model, x), run_onnxruntime(model, {"x": x})[0], strict=True)


def test_weights_that_decide_a_shape_do_not_become_parameters():
    model = parsed("""(float[1, 2] x) => (float[] y) <float[2] half = {0.5, 1}, float[2] w = {3, 5}>
        { scales = Add(half, half)  z = Mul(x, w)  y = Resize(z, "", scales) }""")
    module, params = relay.frontend.from_onnx(model, freeze_params=False)
    assert list(params) == ["w"] and [param.name_hint for param in module["main"].params] == ["x", "w"]
    assert optimised(model, np.float32([[1, 2]]), freeze_params=False).tolist() == [[3, 3, 10, 10]]


@pytest.mark.parametrize(("name", "dtype"), [("float16",) * 2, ("float", "float32"), ("double", "float64")])
def test_mean_variance_normalization_in_each_float_and_far_from_zero(name, dtype):
    model = parsed(f"({name}[2] x) => ({name}[2] y) {{ y = MeanVarianceNormalization <axes = [0]> (x) }}")
    x = np.array([10_000, 10_016], dtype)
    np.testing.assert_allclose(optimised(model, x), np.array([-1, 1], dtype), rtol=1e-6, strict=True)
