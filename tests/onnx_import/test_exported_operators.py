"""Operators of stock exports, with symbolic sizes: interpreted and compiled, against onnxruntime."""

import functools
import itertools

import numpy as np
import onnx.parser
import pytest
from onnx_models import run_onnxruntime

from tvmlite import relay
from tvmlite.driver._lower import op_calls
from tvmlite.errors import IndexOutOfRange, InputError, TypeCheckError, UnsupportedError

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("float32")


def model_of(inputs, nodes, weights="", opset=23):
    """Each of `nodes` is a line, and every name in it that starts with "y" is an output."""
    names = [name.strip() for node in nodes for name in node.partition("=")[0].split(",")]
    outputs = ", ".join(name for name in names if name.startswith("y"))
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    body = "\n".join(nodes)
    return onnx.parser.parse_model(
        f"{header} g ({inputs}) => ({outputs}) {f'<{weights}>' * bool(weights)} {{ {body} }}"
    )


def check(model, *samples, compiles=True):
    mod, _ = relay.frontend.from_onnx(model)
    runners = [relay.create_executor("debug", mod).evaluate(), *([relay.build(mod).run] if compiles else [])]
    for inputs, run in itertools.product(samples, runners):
        actual = run(**inputs)
        actual = actual if isinstance(actual, tuple | list) else [actual]
        for output, have, want in zip(
            model.graph.output, actual, run_onnxruntime(model, inputs), strict=True
        ):
            np.testing.assert_allclose(np.asarray(have), want, 1e-5, 1e-5, err_msg=output.name, strict=True)


def test_gather_nd_of_an_attention_mask():
    model = model_of("bool[b, t] mask, int64[b, 1, 1, t, 2] i", ["y = GatherND(mask, i)"])
    mask = np.array([[True, True, False], [True, False, False]])
    check(model, {"mask": mask, "i": np.stack(np.indices((2, 3)), -1).reshape(2, 1, 1, 3, 2)}, compiles=False)


def test_an_index_out_of_range_raises():
    nodes = [
        "y0 = GatherElements(x, a)",
        "y1 = GatherND(x, b)",
        "y2 = ScatterElements(x, c, u)",
        "y3 = ScatterND(x, d, u)",
    ]
    inputs = ", ".join(["float[n, 1] x, float[m, 1] u", *(f"int64[m, 1] {name}" for name in "abcd")])
    mod, _ = relay.frontend.from_onnx(model_of(inputs, nodes))
    good = {"x": np.array([[1], [2], [3]], "float32"), "u": np.array([[8], [9]], "float32")}
    good |= dict.fromkeys("abcd", np.array([[-1], [0]]))
    for run in (relay.create_executor("debug", mod).evaluate(), relay.build(mod).run):
        assert [np.asarray(y).ravel().tolist() for y in run(**good)] == [[3, 1], [3, 1], [9, 2, 8], [9, 2, 8]]
        for name, index in itertools.product("abcd", (3, -4, 2**62)):
            with pytest.raises(IndexOutOfRange, match=str(index)):
                run(**good | {name: np.array([[0], [index]])})
        with pytest.raises(InputError, match="empty axis"):
            run(**good | {"x": good["x"][:0]})


def test_scans_scatters_and_top_k():
    nodes = [
        "y0 = CumSum<exclusive=1, reverse=1>(x, zero)",
        "y1 = CumSum(x, one)",
        "k = Shape<start=1>(i)",
        "y2, y3 = TopK(x, k)",
        "y4, y5 = TopK<axis=0, largest=0>(x, two)",
        "u = GatherElements<axis=1>(x, i)",
        'y6 = ScatterElements<axis=1, reduction="add">(x, i, u)',
        "y7 = OneHot<axis=1>(i, k, pair)",
    ]
    weights = "int64 zero = {0}, int64 one = {1}, int64[1] two = {2}, float[2] pair = {2, 5}"
    samples = [
        {"x": np.round(normal(b, t) * 3), "i": RANDOM.integers(-t, t, (b, k))}  # Rounded, for ties.
        for b, t, k in [(2, 1, 1), (3, 70, 9), (9, 33, 33)]
    ]
    model = functools.partial(model_of, "float[b, t] x, int64[b, k] i", weights=weights)
    check(model(nodes), *samples, compiles=False)
    check(model(nodes[1:4]), *samples)


def test_assignment_under_a_mask():
    """wav2vec2 zeroes its padding so."""
    nodes = [
        "shape = Shape<start=0>(x)",
        "mask = Expand(padding, shape)",
        "found = NonZero(mask)",
        "at = Transpose<perm=[1, 0]>(found)",
        "count = Shape<end=1>(at)",
        "filled = Expand(value, count)",
        "updates = Reshape(filled, flat)",
    ]

    def model(reduction):
        scatter = f'y = ScatterND<reduction="{reduction}">(x, at, updates)'
        return model_of(
            "float[b, t] x, bool[t] padding, float value", [*nodes, scatter], "int64[1] flat = {-1}"
        )

    inputs = {"x": normal(2, 3), "padding": np.array([True, False, True]), "value": np.array(7, "float32")}
    check(model("none"), inputs, compiles=False)
    with pytest.raises(UnsupportedError, match="NonZero"):
        relay.frontend.from_onnx(model("add"))


def test_a_long_running_sum_keeps_its_accuracy():
    x = relay.var("x", shape=(10**6,))
    last = relay.create_executor().evaluate(relay.Function([x], relay.cumsum(x)))(
        np.full(10**6, 0.1, "float32")
    )
    assert last.numpy()[-1] == np.float32(1e5)


def test_every_way_to_resize():
    modes = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"]
    methods = [
        '"linear"',
        '"cubic"',
        '"cubic", exclude_outside=1',
        '"nearest", nearest_mode="ceil"',
        '"nearest"',
    ]
    targets = ["scales", '"", sizes']
    nodes = [
        f'y{n} = Resize<axes=[2, 3], coordinate_transformation_mode="{mode}", mode={method}>(x, "", {target})'
        for n, (mode, method, target) in enumerate(itertools.product(modes, methods, targets))
    ]
    inputs = "float[b, 2, h, w] x, float[p, q] like"
    samples = [
        {"x": normal(1, 2, h, w), "like": normal(p, q)} for h, w, p, q in [(4, 8, 1, 16), (7, 3, 9, 2)]
    ]
    model = functools.partial(model_of, inputs, weights="float[2] scales = {2, 0.75}")
    check(model(["sizes = Shape(like)", *nodes]), *samples, compiles=False)
    smooth = 'y = Resize<axes=[2, 3], mode="linear", antialias=1>(x, "", "", sizes)'
    check(model(["sizes = Shape(like)", smooth, nodes[9]]), *samples)


def test_every_way_to_sample_a_grid():
    ways = itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    nodes = [
        f'y{n} = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={aligns}>(x, grid)'
        for n, (mode, padding, aligns) in enumerate(ways)
    ]
    model = model_of("float[b, 2, h, w] x, float[b, p, q, 2] grid", nodes)
    check(model, {"x": normal(2, 2, 3, 5), "grid": normal(2, 4, 3, 2)}, compiles=False)


def test_transposed_convolutions():
    options = [
        "strides=[2, 2], pads=[1, 0, 1, 2], output_padding=[1, 0], group=2",
        "strides=[4, 3], dilations=[6, 2]",
        'strides=[2, 1], auto_pad="SAME_LOWER"',
        'strides=[2, 2], auto_pad="SAME_UPPER"',
    ]
    nodes = [f"y{n} = ConvTranspose<{each}>(x, k)" for n, each in enumerate(options)]
    model = functools.partial(model_of, "float[b, 4, h, w] x, float[4, 3, 3, 4] k")
    samples = [{"x": normal(b, 4, h, w), "k": normal(4, 3, 3, 4)} for b, h, w in [(1, 1, 1), (2, 5, 3)]]
    check(model(nodes), *samples, compiles=False)
    check(model(nodes[:1]), *samples)


def test_einsum():
    equations = ["bij,bkj->bik", "...ij,...kj", "bij,bkj->", "bij,ckl->lb"]
    nodes = [f'y{n} = Einsum<equation="{each}">(p, q)' for n, each in enumerate(equations)]
    nodes += ['y = Einsum<equation="bij,bkj,bkl->bil">(p, q, q)']
    model = model_of("float[b, m, 3] p, float[b, n, 3] q", nodes)
    check(model, {"p": normal(2, 4, 3), "q": normal(2, 5, 3)}, compiles=False)


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "i", "ij->ii", "ij->k", "i.j", "ii"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(TypeCheckError, match="einsum"):
        assert relay.einsum([relay.var("x", shape=(2, 3))], equation).checked_type


def test_group_normalization_far_from_zero():
    """ONNX's own function takes the square of the mean from the mean of the squares, which cancels."""
    model = model_of("float[b, 4, n] x, float[4] s", ["y = GroupNormalization<num_groups=2>(x, s, s)"])
    run = relay.create_executor("debug", relay.frontend.from_onnx(model)[0]).evaluate()
    signs = np.resize(np.array([1, -1], "float32"), (1, 4, 6))
    np.testing.assert_allclose(run(signs + 1e4, np.ones(4, "float32")).numpy(), signs + 1, atol=1e-4)


def test_attention_with_rotation_a_past_and_grouped_heads():
    nodes = [
        "r = RotaryEmbedding(q, angles, angles)",
        "y, yk, yv = Attention<is_causal=1>(r, k, k, mask, past, past)",
    ]
    inputs = "float[b, 4, s, 8] q, float[b, 2, s, 8] k, float[b, 2, p, 8] past"
    inputs += ", float[b, s, 4] angles, float[s, t] mask"
    samples = [
        {
            "q": normal(2, 4, s, 8),
            "k": normal(2, 2, s, 8),
            "past": normal(2, 2, p, 8),
            "angles": normal(2, s, 4),
            "mask": normal(s, s + p),
        }
        for s, p in [(1, 6), (5, 3)]
    ]
    check(model := model_of(inputs, nodes), *samples, compiles=False)
    calls = op_calls(relay.frontend.from_onnx(model)[0]["main"])
    assert [x.op.name for x in calls if x.op.name.startswith("nn.") and x.op.name != "nn.pad"] == [
        "nn.matmul",
        "nn.softmax",
        "nn.matmul",
    ]


def test_an_lstm_of_any_length():
    model = model_of(
        "float[t, b, 3] x, float[1, 8, 3] w, float[1, 8, 2] r", ["y = LSTM<hidden_size=2>(x, w, r)"]
    )
    check(
        model,
        *({"x": normal(t, b, 3), "w": normal(1, 8, 3), "r": normal(1, 8, 2)} for t, b in [(4, 1), (9, 3)]),
    )


def test_recurrent_layers():
    gates = {"LSTM": 4, "GRU": 3, "RNN": 1}
    inputs = ["float[t, b, 3] x, int32[b] lengths, float[2, b, 5] h, float[2, 15] peep"]
    inputs += [
        f"float[2, {5 * n}, 3] w{n}, float[2, {5 * n}, 5] r{n}, float[2, {10 * n}] b{n}"
        for n in gates.values()
    ]

    def layer(number, kind, options="", rest=""):
        n, outputs = gates[kind], ", ".join(f"y{number}_{k}" for k in range(2 + (kind == "LSTM")))
        attributes = f'hidden_size=5, direction="bidirectional"{options}'
        return f"{outputs} = {kind}<{attributes}>(x, w{n}, r{n}, b{n}{rest})"

    activations = (
        ', activations=["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"], activation_alpha=[0.3, 0.1]'
    )
    layers = [
        layer(0, "LSTM", rest=", lengths, h, h, peep"),
        layer(1, "GRU", ", linear_before_reset=1", ', "", h'),
        layer(2, "LSTM", ", input_forget=1, clip=0.5"),
        layer(3, "GRU", f"{activations}, activation_beta=[0.4]", ", lengths"),
        layer(4, "RNN"),
    ]
    weights = {"peep": normal(2, 15)}
    for n in gates.values():
        weights |= {
            f"w{n}": normal(2, 5 * n, 3),
            f"r{n}": normal(2, 5 * n, 5) / 2,
            f"b{n}": normal(2, 10 * n),
        }
    samples = [
        {
            "x": normal(t, len(lengths), 3),
            "lengths": np.array(lengths, "int32"),
            "h": normal(2, len(lengths), 5),
            **weights,
        }
        for t, lengths in [(1, [1]), (4, [2, 4, 1])]
    ]
    check(model_of(", ".join(inputs), layers), *samples, compiles=False)
    run = relay.create_executor(
        "debug", relay.frontend.from_onnx(model_of(", ".join(inputs), layers[:1]))[0]
    ).evaluate()
    for length in (2, -1):
        with pytest.raises(IndexOutOfRange):
            run(**samples[0] | {"lengths": np.array([length], "int32")})
