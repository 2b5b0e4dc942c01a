"""The importer's own behaviour: opsets, symbolic sizes, names, files and refusals. Nothing here compiles."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import GraphBuilder, causal_decoder, run_onnxruntime

from tvmlite import onnx_backend, relay
from tvmlite.arith._walk import post_order
from tvmlite.errors import FormatError, IndexOutOfRange, InputError, TVMError, UnsupportedError
from tvmlite.frontend._graph import OPERATORS
from tvmlite.ir._types import flatten
from tvmlite.relay import frontend
from tvmlite.relay.frontend import from_onnx


def run(model, *inputs, **options):
    mod, params = from_onnx(model, **options)
    return [
        x.numpy() for x in flatten(relay.create_executor("debug", mod, params=params).evaluate()(*inputs))
    ]


def one_node(op_type, x, *constants, opset=18, shape=None, **attributes):
    g = GraphBuilder(opset)
    return g.model(getattr(g, op_type)(g.input("x", shape or x.shape, x.dtype), *constants, **attributes))


def apply(op_type, x, *constants, **options):
    return run(one_node(op_type, x, *constants, **options), x)[0]


def op_names(mod):
    return [node.op_name for node in post_order(mod["main"]) if isinstance(node, relay.Call)]


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def test_softmax_follows_the_opset():
    x = np.zeros((1, 2, 2), "float32")
    assert (apply("Softmax", x, opset=11) == 0.25).all() and (apply("Softmax", x, opset=13) == 0.5).all()
    assert (run(one_node("Softmax", x, opset=11), x, opset=13)[0] == 0.5).all()


@pytest.mark.parametrize(
    ("op_type", "opset", "constants", "attributes"),
    [
        ("Slice", 9, [], {"starts": [1, -3], "ends": [9, -1], "axes": [0, 2]}),
        ("Slice", 13, [[-99], [-999], [2], [-1]], {}),
        ("Slice", 13, [[-1], [-(2**63)], [2], [-2]], {}),
        ("Slice", 13, [[2], [100], [2]], {}),
        ("Clip", 9, [], {"min": -0.5}),
        ("Pad", 9, [], {"pads": [0, 1, 2, 0, 0, 1], "value": 3.0}),
        ("Pad", 18, [[0, 0, -2, 0, 1, 2]], {"mode": "reflect"}),
        ("Split", 11, [], {"split": [1, 2], "axis": 1, "outputs": 2}),
        ("Split", 18, [], {"num_outputs": 2, "axis": 2, "outputs": 2}),
        ("Unsqueeze", 11, [], {"axes": [-1, 0]}),
        ("ReduceSum", 11, [], {"axes": [0, -1], "keepdims": 0}),
        ("LogSoftmax", 11, [], {}),
        ("Flatten", 9, [], {"axis": 2}),
        ("Tile", 13, [[2, 1, 3]], {}),
        ("Conv", 9, [floats(6, 1, 2)], {"group": 3, "strides": [2], "auto_pad": "SAME_LOWER"}),
        (
            "AveragePool",
            11,
            [],
            {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1},
        ),
    ],
)
@pytest.mark.parametrize("shape", [(2, 3, 5), ("n", 3, "w")])
def test_older_opsets_and_odd_corners(op_type, opset, constants, attributes, shape):
    x, g = floats(2, 3, 5), GraphBuilder(opset)
    model = g.model(*flatten(getattr(g, op_type)(g.input("x", shape), *constants, **attributes)))
    for actual, expected in zip(run(model, x), run_onnxruntime(model, {"x": x}), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)


def test_zero_in_reshape():
    assert apply("Reshape", floats(2, 3), [0, 3]).shape == (2, 3)
    assert apply("Reshape", floats(2, 0), [0, 2], allowzero=1).shape == (0, 2)
    with pytest.raises(FormatError, match="below -1"):
        apply("Reshape", floats(2, 3), [-2])


def test_gather_counts_from_the_end_and_checks_its_range():
    x = floats(3)
    assert apply("Gather", x, -1) == x[2]
    for index in (3, -4):
        with pytest.raises(IndexOutOfRange):
            apply("Gather", x, index)


def test_numerics():
    assert apply("Div", np.array([-7]), 2) == -3
    assert apply("Round", np.float32([0.5, 1.5, 2.5])).tolist() == [0, 2, 2]
    assert np.isnan(apply("ReduceMax", np.float32([np.nan, 1])))
    np.testing.assert_allclose(apply("Sigmoid", np.float32([-18])), 1.523e-8, rtol=1e-3)
    np.testing.assert_allclose(apply("Softplus", np.float32([-30, 1000])), [np.exp(-30), 1000], rtol=1e-6)
    for approximate in ("none", "tanh"):
        gelu = apply("Gelu", np.float32([np.inf, -np.inf, np.nan, -1000]), opset=20, approximate=approximate)
        np.testing.assert_array_equal(gelu, [np.inf, 0, np.nan, 0])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_erf_is_erf_itself(dtype):
    assert op_names(from_onnx(one_node("Erf", np.zeros(3, dtype)))[0]) == ["erf"]


def test_fast_math_finds_gelu():
    for approximate, name in (("none", "fast_erf"), ("tanh", "fast_tanh")):
        mod, _ = from_onnx(one_node("Gelu", floats(3), opset=20, approximate=approximate))
        assert name in op_names(relay.transform.FastMath()(mod))


@pytest.mark.parametrize(("sum_axis", "joined"), [(1, True), (0, False)])
def test_spelled_out_log_softmax_is_put_together(sum_axis, joined):
    g, x = GraphBuilder(), floats(3, 3)
    shifted = g.Sub(g.input("x", x.shape), g.ReduceMax("x", [1]))
    model = g.model(g.Sub(shifted, g.Log(g.ReduceSum(g.Exp(shifted), [sum_axis]))))
    assert (op_names(from_onnx(model)[0]) == ["nn.log_softmax"]) == joined
    np.testing.assert_allclose(run(model, x)[0], run_onnxruntime(model, {"x": x})[0], atol=1e-6)


def test_named_missing_and_negative_dimensions_are_symbolic():
    model = one_node("Relu", floats(1), shape=["batch", None, -1, "?", 2])
    assert str(from_onnx(model)[0]["main"].ret_type) == "Tensor[(batch, x_1, x_2, x_3, 2), float32]"
    assert run(model, floats(2, 3, 4, 5, 2))[0].shape == (2, 3, 4, 5, 2)


def test_shape_fixes_a_named_dimension_in_every_input():
    main = from_onnx(causal_decoder(), shape={"ids": (2, "n")})[0]["main"]
    assert [str(p.checked_type.shape) for p in main.params] == [
        "(2, n)",
        "(2, 4, past, 8)",
        "(2, 4, past, 8)",
    ]
    assert main.attrs["output_tensor_names"] == ("logits", "keys", "values", "next")
    for shape, message in [({"idz": (1, 2)}, "Did you mean 'ids'"), ({"ids": (1,)}, "2 axes"), ([1], "map")]:
        with pytest.raises(InputError, match=message):
            from_onnx(causal_decoder(), shape)


def test_arithmetic_on_shapes_is_done_at_import_and_matches_running():
    g = GraphBuilder()
    shape = g.Shape(g.input("x", ["a", "b", 6]))
    results = [
        g.Div(g.Sub(shape, 4), 3),
        g.Div(shape, -2),
        g.Mod(g.Neg(shape), 4),
        g.Abs(g.Sub(shape, 3)),
        g.Max(g.Min(shape, 4), g.Slice(shape, [-1], [-9], [0], [-1])),
        g.Where(g.Equal(shape, -1), 1, g.Pad(g.Gather(shape, [1, 0]), [1, 0])),
        g.Unsqueeze(g.ReduceProd(shape, keepdims=0), [0]),
        g.Concat(*g.Split(g.Cast(shape, to=TensorProto.INT32), [1, 2], outputs=2)[::-1], axis=0),
    ]
    assert set(op_names(from_onnx(g.model(*results))[0])) == {"from_sizes"}
    model = g.model(*results, g.Less(shape, 3), g.Sqrt(g.Cast(shape, to=TensorProto.FLOAT)))
    for x in (floats(1, 9, 6), floats(5, 2, 6)):
        for actual, expected in zip(run(model, x), run_onnxruntime(model, {"x": x}), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_size_is_never_assumed():
    model = one_node("Squeeze", floats(1), shape=["batch", 1, 3])
    with pytest.raises(UnsupportedError, match=r"axis 0 \(batch\) of input 'x'.*shape="):
        from_onnx(model)
    assert run(model, floats(1, 1, 3), shape={"x": (1, 1, 3)})[0].shape == (3,)
    prepared = onnx_backend.prepare(model, interpret=True)
    assert [prepared.run(floats(n, 1, 3))[0].shape for n in (1, 2)] == [(3,), (2, 3)]


def test_expand_checks_symbolic_sizes():
    g = GraphBuilder()
    model = g.model(g.Expand(g.input("x", ["n"]), g.Shape(g.input("y", ["m"]))))
    with pytest.raises(InputError, match="broadcast"):
        run(model, floats(2), floats(3))


def test_a_shape_from_data_is_refused_but_the_backend_binds_it():
    g = GraphBuilder()
    model = g.model(g.Reshape(g.input("x", [6]), g.input("target", [2], "int64"), outputs=["y"]))
    with pytest.raises(UnsupportedError, match=r"Reshape node 'y'.*'target'"):
        from_onnx(model)
    prepared = onnx_backend.prepare(model, interpret=True)
    for target in ([2, 3], [6, 1], [2, 3]):
        assert prepared.run({"x": floats(6), "target": target})["y"].shape == tuple(target)


def test_backend_interface():
    node, x = helper.make_node("Mul", ["x", "x"], ["y"]), floats(3)
    np.testing.assert_array_equal(onnx_backend.run_node(node, [x, x], interpret=True)[0], x * x)
    assert onnx_backend.is_compatible(one_node("Relu", x))
    assert not onnx_backend.is_compatible(one_node("Relu", x), "CUDA")
    assert not onnx_backend.is_compatible(one_node("NonZero", x))


def test_if_on_a_shape_takes_its_branch():
    g, branches = GraphBuilder(), {}
    for name, op_type in (("then_branch", "Neg"), ("else_branch", "Abs")):
        inner = GraphBuilder()
        branches[name] = inner.graph(getattr(inner, op_type)("x", outputs=[name]))
    model = g.model(g.If(g.Equal(g.Size(g.input("x", ["n"])), 2), **branches))
    assert [op_names(from_onnx(model, {"x": [n]})[0]) for n in (2, 3)] == [["negative"], ["abs"]]
    with pytest.raises(UnsupportedError, match="axis 0"):
        from_onnx(model)


def test_weights_are_constants_or_parameters():
    g, weight, x = GraphBuilder(), floats(3, 400), floats(2, 3)
    filled = g.ConstantOfShape([400, 500], value=onnx.numpy_helper.from_array(np.float32([0.5])))
    model = g.model(g.MatMul(g.MatMul(g.input("x", [2, 3]), weight), filled))
    mod, params = from_onnx(model)
    assert params == {} and isinstance(mod["main"].body.args[1], relay.Constant)
    assert [value.shape for value in from_onnx(model, freeze_params=False)[1].values()] == [(3, 400)]
    np.testing.assert_array_equal(run(model, x, freeze_params=False)[0], run(model, x)[0])


def test_all_unsupported_operators_are_listed_at_once():
    g = GraphBuilder()
    model = g.model(g.Mine(g.NonZero(g.Det(g.input("x", [2, 2]))), domain="my.ops"))
    with pytest.raises(UnsupportedError, match=r"Det, NonZero, my\.ops\.Mine"):
        from_onnx(model)


@pytest.mark.parametrize(("opset", "message"), [(6, "version_converter"), (999, "opset 999")])
def test_opsets_out_of_range(opset, message):
    with pytest.raises(UnsupportedError, match=message):
        from_onnx(one_node("Add", floats(2), 1.0, opset=opset))


def test_external_data(tmp_path):
    weight, x = floats(3, 4), floats(2, 3)
    path, data = tmp_path / "model.onnx", tmp_path / "weights.bin"
    onnx.save(
        one_node("MatMul", x, weight), path, save_as_external_data=True, location=data.name, size_threshold=0
    )
    np.testing.assert_allclose(run(path, x)[0], x @ weight, rtol=1e-6)

    links = tmp_path / "snapshot"  # As a download cache lays it out.
    links.mkdir()
    for file in (path, data):
        (links / file.name).symlink_to(file)
    np.testing.assert_allclose(run(links / path.name, x)[0], x @ weight, rtol=1e-6)

    unloaded = onnx.load(path, load_external_data=False)
    with pytest.raises(FormatError, match="give from_onnx the path"):
        from_onnx(unloaded)
    unloaded.graph.initializer[0].external_data[0].value = "../weights.bin"
    (links / "outside.onnx").write_bytes(unloaded.SerializeToString())
    with pytest.raises(FormatError, match="outside the model's folder"):
        from_onnx(links / "outside.onnx")
    os.truncate(data, 20)
    with pytest.raises(FormatError, match=r"weights\.bin' is truncated"):
        from_onnx(path)
    data.unlink()
    with pytest.raises(FormatError, match=r"weights\.bin' is missing"):
        from_onnx(path)


def test_foreign_and_truncated_files(tmp_path):
    path, whole = tmp_path / "model.onnx", causal_decoder().SerializeToString()
    for data in (b"", b"hello, world", b"PK\x03\x04" * 9, whole[: len(whole) // 2], whole[:-6]):
        path.write_bytes(data)
        with pytest.raises(FormatError, match=r"model\.onnx"):
            from_onnx(path)


def test_damaged_bytes_give_a_module_or_our_own_error(tmp_path):
    path, random = tmp_path / "model.onnx", np.random.default_rng(0)
    whole, imported = causal_decoder(vocabulary=2, width=4, positions=2).SerializeToString(), 0
    for _ in range(120):
        data = bytearray(whole)
        data[random.integers(len(data))] = random.integers(256)
        path.write_bytes(data)
        with contextlib.suppress(TVMError):
            imported += "main" in from_onnx(path)[0]
    assert 0 < imported < 120


def test_invalid_nodes_are_named():
    with pytest.raises(FormatError, match=r"Relu node 'odd'.*alpha"):
        from_onnx(one_node("Relu", floats(2), alpha=1.0, name="odd"))
    with pytest.raises(FormatError, match="nothing defines the tensor 'ghost'"):
        from_onnx(one_node("Add", floats(2), "ghost"))
    with pytest.raises(UnsupportedError, match="FLOAT8E5M2"):
        from_onnx(one_node("Cast", floats(2), to=TensorProto.FLOAT8E5M2))


def nested_functions(depth, calls):
    """A model whose function `n` calls function `n - 1` several times, and function 0 is Neg."""
    model = one_node(f"f{depth}", floats(2), domain="local")
    model.opset_import.append(helper.make_opsetid("local", 1))
    for level in range(depth + 1):
        callee, domain, count = (f"f{level - 1}", "local", calls) if level else ("Neg", "", 1)
        nodes = [helper.make_node(callee, [f"v{n}"], [f"v{n + 1}"], domain=domain) for n in range(count)]
        function = helper.make_function(
            "local", f"f{level}", ["v0"], [f"v{count}"], nodes, model.opset_import
        )
        model.functions.append(function)
    return model


def test_limits():
    assert op_names(from_onnx(nested_functions(2, 2))[0]) == ["negative"] * 4
    for model, message in [
        (nested_functions(40, 1), "16 deep"),
        (nested_functions(12, 10), "1,000,000 nodes"),
        (one_node("Relu", floats(1), shape=[1] * 33), "32 axes"),
        (one_node("Expand", floats(1), [2**30, 2**30]), "2\\^48"),
    ]:
        with pytest.raises(UnsupportedError, match=message):
            from_onnx(model)
    g = GraphBuilder()
    assert op_names(from_onnx(g.model(g.ConstantOfShape([2**20, 2**20])))[0]) == ["full"]


def test_long_chains_import():
    g = GraphBuilder()
    x = g.input("x", ["n", "m"])
    size = g.ReduceSum(g.Shape(x))
    for _ in range(3000):
        x = g.Neg(x)
    for _ in range(40):
        size = g.Mul(size, size)
    assert op_names(from_onnx(g.model(x, size))[0]).count("negative") == 3000


def test_the_manual_lists_exactly_the_operators():
    manual = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    rows = manual.partition("| Kind | Operators |")[2].partition("\n\n")[0].splitlines()[2:]
    assert {name for row in rows for name in re.findall(r"\w+", row.split("|")[2])} == OPERATORS


def test_other_frontends_point_to_onnx():
    with pytest.raises(UnsupportedError, match=r"ONNX.*docs/coming-from-tvm\.md"):
        frontend.from_tensorflow(None)
    assert not hasattr(frontend, "from_nowhere")


def test_without_onnx_the_error_names_the_extra():
    script = (
        "import sys; sys.modules['onnx'] = None; from tvmlite.relay import frontend; frontend.from_onnx('m')"
    )
    assert (
        '".[onnx]"' in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
