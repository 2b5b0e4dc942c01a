"""Relay's builders with all of TVM's arguments, and the helpers that Relay programs import."""

import itertools
import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special
from windows import convolved, pooled

import tvmlite as tvm
from tvmlite import relay, te
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.relay import analysis, const, nn, transform
from tvmlite.relay.testing import count_ops, layers, run_infer_type, run_opt_pass

pytestmark = pytest.mark.filterwarnings("error")


def data(*shape, dtype="float32"):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def function_of(make, *arrays):
    inputs = [relay.var(f"x{n}", shape=array.shape, dtype=array.dtype) for n, array in enumerate(arrays)]
    return relay.Function(inputs, make(*inputs))


def run(make, *arrays):
    """Interpreted, after a trip through the text format."""
    module = relay.parse(tvm.IRModule.from_expr(function_of(make, *arrays)).astext())
    return relay.create_executor("debug", module).evaluate()(*arrays).numpy()


def last(array):
    return np.moveaxis(array, 1, -1)


def sampled(image, rows, columns):
    at = np.meshgrid(*map(np.arange, image.shape[:2]), rows, columns, indexing="ij")
    return ndimage.map_coordinates(image, at, order=1, mode="nearest")


V, A, X, W = data(4), data(2, 3), data(1, 2, 3, 4), data(2, 2, 1, 2)
BY_CHANNEL = convolved(X, W.reshape(4, 1, 1, 2), groups=2)
AT = np.array([[2, -1], [0, 7]])
BYTES, WEIGHT = np.uint8([[200, 255]]), np.int8([[-128, 3]])

CALLS = [
    (lambda: relay.arange(const(0.0), const(8.0), const(2.0)), [], np.float32([0, 2, 4, 6])),
    (lambda v: nn.pad(v, [(const(1), 0)], const(9.0)), [V], np.float32([9, *V])),
    (lambda v: nn.pad(v, [(1, 0)], relay.sum(v)), [V], np.float32([V.sum(), *V])),
    (lambda v: relay.reshape(v, const([2, 2])), [V], V.reshape(2, 2)),
    (lambda v: relay.strided_slice(v, const([3]), const([0]), const([-2])), [V], V[3:0:-2]),
    (lambda v: relay.tile(v, const([2])), [V], np.tile(V, 2)),
    (lambda v: relay.expand_dims(v, const(1)), [V], V[:, None]),
    (lambda v: relay.split(v, const(2))[1], [V], V[2:]),
    (lambda a: relay.ones(relay.shape_of(a), "int8"), [A], np.ones((2, 3), "int8")),
    (lambda a: relay.trilu(a, 1), [A], np.triu(A, 1)),
    (lambda a: relay.take(a, 1, 0), [A], A[1]),
    (lambda a, i: relay.take(a, i, 1, 0, "wrap"), [A, AT], A.take(AT, 1, mode="wrap")),
    (lambda a, i: relay.take(a, i, 1, "wrap"), [A, AT], A.take(AT, 1, mode="wrap")),
    (lambda a, i: relay.take(a, i, 1, batch_dims=1, mode="wrap"), [A, AT], np.take_along_axis(A, AT % 3, 1)),
    (lambda x, y: relay.reshape_like(x, y, 1, 3, 1, -1), [X, data(1, 6, 5)], X.reshape(1, 6, 4)),
    (lambda x, a: relay.slice_like(x, a, [1]), [X, data(5, 1)], X[:, :1]),
    (lambda x: relay.layout_transform(x, "NCHW", "NHWC"), [X], last(X)),
    (lambda a: relay.variance(a, 1, with_mean=const(1.0)), [A], ((A - 1) ** 2).mean(1)),
    (lambda a: relay.variance(a, 1, unbiased=True, with_mean=const(1.0)), [A], ((A - 1) ** 2).sum(1) / 2),
    (lambda a: relay.subtract(*relay.mean_variance(a, 1, unbiased=True)), [A], A.mean(1) - A.var(1, ddof=1)),
    (lambda a: relay.subtract(*relay.mean_std(a, 0, exclude=True)), [A], A.mean(1) - A.std(1)),
    (lambda a: relay.logsumexp(a + 200.0, 1), [A], special.logsumexp(A + 200, 1)),
    (relay.logsumexp, [np.float32([-np.inf, -np.inf])], np.float32(-np.inf)),
    (lambda a: nn.dropout_raw(a)[1], [A], np.ones_like(A)),
    (lambda x, w: nn.conv2d(x, w, groups=2, channels=4, kernel_size=(1, 2)), [X, W], BY_CHANNEL),
    (lambda x, w: nn.conv2d(x, w, out_layout="NHWC"), [X, W], last(convolved(X, W))),
    (lambda x, w: nn.dense(x, w, out_dtype="int32"), [BYTES, WEIGHT], np.int32([[200 * -128 + 255 * 3]])),
    (lambda x, w: nn.conv1d(x, w, out_dtype="int32"), [BYTES[None], WEIGHT[None]], np.int32([[[-24835]]])),
    (nn.adaptive_avg_pool2d, [X], X),
    (lambda x: nn.adaptive_max_pool2d(x, [1], out_layout="NHWC"), [X], last(X.max((2, 3), keepdims=True))),
    (lambda x: nn.global_avg_pool2d(x, "NCHW", "NCHW"), [X], X.mean((2, 3), keepdims=True)),
    (lambda x: nn.upsampling(x, 1.5, 0.5), [X], X[:, :, [0, 0, 1, 2]][..., ::2]),
    (lambda x: nn.upsampling(x, 2, 1, align_corners=True), [X], X[:, :, [0, 0, 1, 1, 2, 2]]),
    (
        lambda x: nn.upsampling(x, 2, 2, method="bilinear"),
        [X],
        sampled(X, np.arange(6) / 2, np.arange(8) / 2),
    ),
    (
        lambda x: nn.upsampling(x, 2, 2, "NCHW", "bilinear", True),
        [X],
        sampled(X, np.linspace(0, 2, 6), np.linspace(0, 3, 8)),
    ),
]


@pytest.mark.parametrize(("make", "arrays", "expected"), CALLS, ids=range(len(CALLS)))
def test_calls(make, arrays, expected):
    assert_allclose(run(make, *arrays), expected, rtol=1e-6, atol=1e-6, strict=True)


BIG, HUGE = 2**53 + 1, 2**64 - 3  # Neither is a float64.
WIDE = np.full((1, 1, 2, 2), BIG)
EXACT = [
    (relay.mean, [WIDE], [BIG]),
    (lambda x: nn.avg_pool2d(x, 2), [WIDE], [BIG]),
    (lambda x: nn.avg_pool2d(x, 2), [np.full((1, 1, 2, 2), 127, "int8")], [127]),
    (lambda x: nn.adaptive_avg_pool2d(x, 1), [WIDE], [BIG]),
    (nn.global_avg_pool2d, [WIDE], [BIG]),
    (lambda x: nn.max_pool2d(-x, 2, padding=(0, 0, 0, 1)), [WIDE], [-BIG, -BIG]),
    (lambda: relay.arange(BIG, BIG + 3, 2.0, "int64"), [], [BIG, BIG + 2]),
    (lambda: relay.arange(const(BIG, "int64"), const(BIG + 1, "int64"), dtype="int64"), [], [BIG]),
    (lambda: relay.arange(HUGE, HUGE - 2, -1, "uint64"), [], [HUGE, HUGE - 1]),
    (lambda x: relay.clip(x, -math.inf, BIG), [np.array([BIG + 1, -BIG])], [BIG, -BIG]),
    (lambda x: relay.clip(x, 0.0, 2.0**64), [np.uint64([HUGE])], [HUGE]),
    (lambda: relay.full(BIG, (1,), "int64"), [], [BIG]),
    (lambda: relay.full(HUGE, (1,), "uint64"), [], [HUGE]),
    (lambda: relay.full(16777217.0, (1,), "int32"), [], [16777217]),
    (lambda: relay.full(0.1, (1,), "float64"), [], [0.1]),
    (lambda x: relay.full_like(x, BIG), [np.array([0])], [BIG]),
    (lambda x: nn.pad(x, [(1, 0)], BIG), [np.array([0])], [BIG, 0]),
    (lambda x: nn.pad(x, [(1, 0)], const(HUGE, "uint64")), [np.uint64([0])], [HUGE, 0]),
]


def test_numbers_keep_every_bit():
    expected = [values for _, _, values in EXACT]
    assert [run(make, *arrays).ravel().tolist() for make, arrays, _ in EXACT] == expected


def test_compiled():
    """All of the above as one program. One kernel takes the results of a dtype, which is far cheaper."""
    cases = [*EXACT, *(CALLS[n] for n in (2, 13, 24, 26, 27, 31, 34))]
    functions = [function_of(make, *arrays) for make, arrays, _ in cases]
    results = [relay.reshape(function.body, [-1]) for function in functions]
    dtypes = sorted({result.checked_type.dtype for result in results})
    groups = [[n for n, result in enumerate(results) if result.checked_type.dtype == each] for each in dtypes]
    inputs = {
        p: relay.var(f"x{n}", p.checked_type) for n, p in enumerate(p for f in functions for p in f.params)
    }
    body = relay.bind(
        relay.Tuple([relay.concatenate([results[n] for n in group]) for group in groups]), inputs
    )
    with tvm.transform.PassContext(disabled_pass=["FoldConstant"]):
        got = relay.build(relay.Function(inputs.values(), body)).run(*(x for case in cases for x in case[1]))
    for joined, group in zip(got, groups):
        expected = np.concatenate([np.array(cases[n][2], joined.dtype).ravel() for n in group])
        assert (
            joined == pytest.approx(expected, abs=1e-6)
            if joined.dtype == "float32"
            else (joined == expected).all()
        )


def test_ceil_mode_warns_exactly_where_tvm_gives_another_shape(recwarn):
    warnings.simplefilter("always")
    for size, width, stride, before, after in itertools.product(
        [3, 4, 5], [1, 2, 3], [1, 2, 3], [0, 1], [0, 1]
    ):
        if max(before, after) >= width:
            continue
        x = data(1, 1, size)
        got = run(lambda x: nn.avg_pool1d(x, width, stride, 1, (before, after), ceil_mode=True), x)  # noqa: B023
        assert_allclose(got, pooled(x, "avg", [width], [stride], None, [before, after], True), rtol=1e-6)
        in_tvm = math.ceil((size + before + after - width) / stride) + 1
        assert [warning.filename for warning in recwarn] == [__file__] * (in_tvm != got.shape[-1])
        recwarn.clear()


def test_an_empty_list_of_axes_warns_and_reduces_none():
    with pytest.warns(UserWarning, match="all of them in TVM"):
        assert_array_equal(run(lambda a: relay.sum(a, []), A), A)
    assert run(lambda a: relay.sum(a, [], exclude=True), A) == A.sum()


def test_a_pooled_symbolic_size_mentions_its_input_once():
    x = relay.var("x", shape=(1, 1, "n"))
    for _ in range(12):
        x = nn.max_pool1d(x, 3, 2, padding=1, ceil_mode=True)
    assert str(x.checked_type.shape[-1]).count("n") == 1


def test_passes_keep_the_values_of_depthwise_and_mixed_products():
    scale, signed, unsigned = np.float32([2, 3]).reshape(2, 1, 1), const(WEIGHT), const(BYTES)

    def make(x, b):
        dense = [nn.dense(b, weight, out_dtype="int32") for weight in (signed, unsigned, signed)]
        return relay.Tuple([nn.conv2d(x * const(scale), const(W), groups=2), relay.concatenate(dense)])

    with tvm.transform.PassContext(opt_level=4):
        module, _ = relay.optimize(function_of(make, X, BYTES))
    convolution, products = relay.create_executor("debug", module).evaluate()(X, BYTES)
    assert_array_equal(convolution.numpy(), BY_CHANNEL * scale.repeat(2, 0))
    assert products.numpy().ravel().tolist() == [-24835, 200**2 + 255**2, -24835]


def test_what_cannot_be_honoured_is_refused():
    x = relay.var("x", shape=(1, 1, 2, "n"))
    with pytest.raises(UnsupportedError, match="newshape must be known"):
        relay.reshape(x, relay.var("shape", shape=(1,), dtype="int32"))
    with pytest.raises(UnsupportedError, match="fixed height and width"):
        run_infer_type(nn.upsampling(x, 2, 1.5, method="bilinear"))
    with pytest.raises(TypeCheckError, match="differ"):
        run_infer_type(nn.dense(const(BYTES), const(WEIGHT)))
    with pytest.raises(UnsupportedError, match="one executor"):
        relay.build(x, executor="aot")
    with pytest.raises(UnsupportedError, match="prelude"):
        run_opt_pass(x, transform.InferType(), import_prelude=True)


def test_a_pattern_may_be_given_by_name_and_a_wrong_one_does_not_spend_the_ops():
    def same(data):
        return te.compute(data.shape, lambda *i: data[i])

    with pytest.raises(InputError, match="Did you mean 'elemwise'"):
        relay.op.define("spelling.same", same, pattern="elementwise")
    build = relay.op.define("spelling.same", same, pattern="elemwise")
    assert (
        len(analysis.extract_fused_functions(tvm.IRModule.from_expr(-build(relay.var("x", shape=(2,)))))) == 1
    )
    relay.op.register_pattern("spelling.same", "OPAQUE")
    assert relay.op.get("spelling.same").get_attr("TOpPattern") is relay.op.OpPattern.OPAQUE


def test_stop_fusion_parts_two_kernels():
    module, _ = relay.optimize(function_of(lambda v: relay.exp(relay.annotation.stop_fusion(-v)), V))
    groups = analysis.extract_fused_functions(module).values()
    assert [list(count_ops(group)) for group in groups] == [["negative"], ["annotation.stop_fusion"], ["exp"]]


def test_scope_builder_writes_a_recursion():
    n, total, sb = relay.var("n", relay.scalar_type("int32")), relay.GlobalVar("total"), relay.ScopeBuilder()
    with sb.if_scope(relay.equal(n, const(0))):
        sb.ret(n)
    with sb.else_scope():
        less = sb.let("less", n - const(1))
        assert sb.type_of(less.astype("int8")) == relay.ty.scalar_type("int8")
        sb.ret(sb.let(("rest", n.checked_type), total(less)) + n)
    module = tvm.IRModule({total: relay.Function([n], sb.get(), n.checked_type)})
    assert relay.create_executor(mod=module).evaluate(total)(10).numpy() == 55


def test_scope_builder_refuses_an_unfinished_program():
    sb = relay.ScopeBuilder()
    with pytest.raises(InputError, match="no result"):
        sb.get()
    with pytest.raises(InputError, match="after an if_scope"), sb.else_scope():
        pass
    with sb.if_scope(const(True)):
        sb.ret(const(1))
        with pytest.raises(InputError, match="already has its result"):
            sb.ret(const(2))
    with pytest.raises(InputError, match="its else_scope"):
        sb.get()


def test_evaluate_takes_bindings():
    x, y = relay.var("x", shape=(4,)), relay.var("y", shape=(4,))
    evaluate = relay.create_executor().evaluate
    assert_array_equal(evaluate(x - y, {x: const(V), y: -V}).numpy(), 2 * V)
    assert_array_equal(evaluate(relay.Function([x, y], x - y), {x: -const(V)})(V).numpy(), -2 * V)
    with pytest.raises(InputError, match="shape"):
        evaluate(x, {x: const(A)})


def test_functors_and_spans():
    class Swap(relay.ExprMutator):
        def visit_tuple(self, node):
            return relay.Tuple([self.visit(field) for field in node.fields[::-1]], node.span)

    x, y = relay.var("x", span=None), const(1, span=None)
    assert Swap().visit(relay.Tuple([x, y])).fields == (y, x)
    assert Swap().visit_type(relay.scalar_type("int8")).dtype == "int8"
    with pytest.raises(NotImplementedError, match="ExprFunctor cannot visit a Var"):
        relay.ExprFunctor().visit(x)


def test_analysis():
    x, t = relay.var("x", shape=(1, 2, 5, 5)), relay.var("t")
    first = layers.conv2d(x, channels=4, kernel_size=(3, 3), name="first")
    second = layers.dense_add_bias(
        nn.batch_flatten(layers.batch_norm_infer(t, name="bn")), units=3, name="fc"
    )
    net = relay.Let(t, first, second.astype("int8"))
    assert [var.name_hint for var in analysis.free_vars(net)][:3] == ["x", "first_weight", "bn_gamma"]
    assert analysis.get_total_mac_number(net) == 36 * 18 + 3 * 36
    assert analysis.count_layers(net, ["nn.conv2d", "nn.dense"]) == 2
    assert analysis.all_dtypes(net) == {"float32", "int8"}
    assert analysis.check_constant(relay.Tuple([const(1)])) and not analysis.check_constant(-const(1))
    assert analysis.well_formed(net)
    ill_formed = relay.Let(t, x, net), relay.Tuple([net, t]), relay.Let(t, -t, x)
    assert not any(map(analysis.well_formed, ill_formed))
    assert relay.ty.is_dynamic(relay.TupleType(tvm.runtime.convert([relay.TensorType([relay.Any()])])))
    assert not relay.ty.is_dynamic(x.checked_type)


def test_modules_and_attributes():
    x = relay.var("x", shape=(2,))
    function = relay.Function([x], -x, attrs=tvm.ir.make_node("DictAttrs", a=1)).with_attr({"b": [2]})
    assert (function.attrs.get_int("a"), function.attrs.get_int_tuple("b")) == (1, (2,))
    module = tvm.IRModule()
    module.update({"f": function, "g": function})
    copy = module.clone()
    del copy["f"]
    assert [[key.name_hint for key, _ in each.functions_items()] for each in (module, copy)] == [
        ["f", "g"],
        ["g"],
    ]
    assert "f" not in transform.RemoveUnusedFunctions(["g"])(module)


@pytest.mark.parametrize("layouts", [["NHWC", "default"], ["NHWC", "OHWI"], ["CHWN", "OIHW"]])
def test_convert_layout_leaves_one_transpose_at_each_end(layouts):
    def make(x, w, v):
        y = nn.batch_norm(nn.bias_add(nn.conv2d(x, w), v), v, v, v, v * v)[0]
        y = nn.max_pool2d(relay.concatenate([nn.relu(y), y * relay.reshape(v, (2, 1, 1))], 2), 2)
        return nn.conv2d(y, w, groups=2)

    arrays = X, W, V[:2]
    before = function_of(make, *arrays)
    desired = {"nn.conv2d": layouts, "nn.conv2d_transpose": layouts, "qnn.conv2d": layouts}
    after = run_opt_pass(before, transform.ConvertLayout(desired))
    evaluate = relay.create_executor().evaluate
    assert_allclose(evaluate(after)(*arrays).numpy(), evaluate(before)(*arrays).numpy(), rtol=1e-5)
    assert after.astext().count(f'data_layout="{layouts[0]}"') == 2
    # The input, the result and the scale; and each weight, unless it stays as it is.
    assert count_ops(after)["transpose"] == (3 if layouts[1] == "OIHW" else 5)


def test_convert_layout_leaves_alone_and_refuses():
    function = function_of(nn.conv2d, X, W)
    same = run_opt_pass(function, transform.ConvertLayout({"nn.conv2d": ["NCHW", "default"]}))
    tvm.ir.assert_structural_equal(same, function)
    for desired, message in [
        ({"nn.conv2d": ["NHWC"]}, "kernel layout"),
        ({"nn.relu": ["NHWC"]}, "no layout"),
        ({"nn.conv2": ["NHWC"]}, "Did you mean"),
        ("NHWC", "layouts by op"),
    ]:
        with pytest.raises(InputError, match=message):
            transform.ConvertLayout(desired)
    with pytest.raises(UnsupportedError, match="NCHW4c"):
        run_opt_pass(function, transform.ConvertLayout({"nn.conv2d": ["NCHW4c", "default"]}))


def test_a_temporary_folder_may_be_named(tmp_path):
    with tvm.contrib.utils.tempdir(tmp_path / "new") as folder:
        (folder / "file").touch()
        assert folder.listdir() == ["file"]
    with pytest.raises(FileExistsError):
        tvm.contrib.utils.tempdir(tmp_path)
    assert list(tmp_path.iterdir()) == []
