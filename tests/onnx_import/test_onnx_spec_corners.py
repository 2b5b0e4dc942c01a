"""Defaults, local functions, and integers that a float cannot hold. The expected values are the spec's."""

import numpy as np
import onnx.parser
import pytest

from tvmlite import relay
from tvmlite.errors import FormatError, UnsupportedError


def run(graph, *inputs, opset=18):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> g {graph}')
    return (
        relay.create_executor("debug", relay.frontend.from_onnx(model)[0])
        .evaluate()(*inputs)
        .numpy()
        .tolist()
    )


def calling(call, opset=18):
    return f"""(float[2] x) => (float[2] y) {{ y = {call} }}
        <domain: "local", opset_import: ["": {opset}]>
        Leaky <slope: float = 0.5> (a) => (b) {{ b = LeakyRelu <alpha: float = @slope> (a) }}
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Outer <given> (a) => (b) {{ b = local.Leaky <slope: float = @given> (a) }}
        <domain: "local", opset_import: ["": 18]>
        Branch <slope: float = 0.25> (a, low) => (b) {{
            yes = Constant <value = bool {{1}}> ()
            x = Clip(a, low)
            b = If(yes) <then_branch = t () => (float[2] y) {{ y = LeakyRelu <alpha: float = @slope> (x) }},
                         else_branch = e () => (float[2] z) {{ z = Det(x) }}>
        }}"""


@pytest.mark.parametrize(
    ("call", "slope"),
    [
        ("local.Leaky(x)", 0.5),
        ("local.Leaky <slope = 2.0> (x)", 2),
        ("local.Outer(x)", 0.5),
        ("local.Outer <given = 3.0> (x)", 3),
        ("local.Branch(x)", 0.25),
    ],
)
def test_attributes_of_functions(call, slope):
    assert run(calling(call), np.float32([-1, 2])) == [-slope, 2]


def test_a_function_may_be_in_another_opset_if_its_operators_are_the_same():
    assert run(calling("local.Leaky(x)", opset=16), np.float32([-1, 2])) == [-0.5, 2]
    with pytest.raises(FormatError, match="LeakyRelu changed"):
        run(calling("local.Leaky(x)", opset=15))


def test_the_branch_that_is_taken_must_be_supported():
    with pytest.raises(UnsupportedError, match="Det"):
        run(calling("local.Branch(x)").replace("bool {1}", "bool {0}"))


def test_defaults_follow_the_opset():
    graph, x = "(float[2] x) => (float[2] y) { y = Clip(x) }", np.float32([-np.inf, np.inf])
    most = float(np.finfo("float32").max)
    assert run(graph, x, opset=10) == [-most, most] and run(graph, x, opset=11) == x.tolist()
    leaky = run("(double[1] x) => (double[1] y) { y = LeakyRelu(x) }", np.float64([-1]))
    assert leaky == [-float(np.float32(0.01))]  # An attribute is a float32, whatever the data is.


@pytest.mark.parametrize(
    ("types", "base", "exponent", "expected"),
    [
        (("float", "int64"), np.float32([-1, -0.0, -2]), np.int64([2**24 + 1, -1, 3]), [-1, -np.inf, -8]),
        (("double", "int64"), np.float64([-1, -1, 2]), np.int64([2**53 + 1, 2**53, -2]), [-1, 1, 0.25]),
        (("int64", "float"), np.int64([2**53 + 1, 3, 9]), np.float32([1, 39, 0.5]), [2**53 + 1, 3**39, 3]),
        (("int64", "uint64"), np.int64([-1, 0, 3]), np.uint64([2**63 + 1, 2**63, 2]), [-1, 0, 9]),
    ],
)
def test_pow_keeps_the_bits_of_integers(types, base, exponent, expected):
    assert (
        run("({0}[3] x, {1}[3] k) => ({0}[3] y) {{ y = Pow(x, k) }}".format(*types), base, exponent)
        == expected
    )


@pytest.mark.parametrize(("alpha", "x", "expected"), [(2.0, 2**53 + 1, 2**54 + 3), (0.5, 9, 5)])
def test_gemm_of_integers(alpha, x, expected):
    graph = f"(int64[1, 1] a, int64[1, 1] b) => (int64[1, 1] y) {{ y = Gemm <alpha = {alpha}> (a, b, b) }}"
    assert run(graph, np.int64([[x]]), np.int64([[1]])) == [[expected]]


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="needs opset 29")
def test_gemm_does_not_transpose_a_vector():
    graph = "(float[2] a, float[2, 1] b) => (float[1] y) { y = Gemm <transA = 1> (a, b) }"
    assert run(graph, np.float32([1, 2]), np.float32([[3], [4]]), opset=29) == [11]


def test_pad_takes_its_value_from_data():
    graph = "(float[n] x, float v) => (float[?] y) <int64[2] pads = {-1, 2}> { y = Pad(x, pads, v) }"
    assert run(graph, np.float32([1, 2, 3]), np.float32(7)) == [2, 3, 7, 7]


def test_batch_normalization_of_a_vector_has_one_channel():
    graph = """(float[3] x) => (float[3] y) <float[1] s = {2}, float[1] b = {1}, float[1] v = {4}>
        { y = BatchNormalization <epsilon = 0.0> (x, s, b, b, v) }"""
    assert run(graph, np.float32([3, 5, 7])) == [3, 5, 7]
