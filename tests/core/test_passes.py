"""Each pass three ways: the IR that it gives, unchanged values, and a near miss that it leaves alone."""

import numpy as np
import pytest
import scipy.special

import tvmlite as tvm
from tvmlite import relay
from tvmlite.driver._lower import op_calls
from tvmlite.errors import InputError
from tvmlite.ir._types import flatten
from tvmlite.ir.transform import PassWarning
from tvmlite.relay import transform

rng = np.random.default_rng(0)


def constant(*shape):
    return relay.const(rng.uniform(0.5, 1.5, shape))


def apply(a_pass, expr, rtol=0.0):
    """The result of the pass, having checked that it computes what `expr` does."""
    before = tvm.IRModule.from_expr(expr)
    with relay.build_config(opt_level=3):
        after = a_pass(before)
    types = [param.checked_type for param in after["main"].params]
    inputs = [rng.uniform(0.5, 2, type_.shape).astype(type_.dtype) for type_ in types]
    old, new = (flatten(relay.create_executor("debug", mod).evaluate()(*inputs)) for mod in (before, after))
    for expected, actual in zip(old, new, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=rtol, atol=rtol, strict=True)
    return after["main"]


def ops(function):
    return [call.op.name for call in op_calls(function)]


def groups(expr, a_pass=None):
    found = []
    fused = apply(a_pass or transform.FuseOps(), expr)
    relay.analysis.post_order_visit(fused.body, lambda n: isinstance(n, relay.Function) and found.append(n))
    return [" ".join(ops(function)) for function in found]


x = relay.var("x", shape=(4, 8))
image = relay.var("image", shape=(1, 4, 6, 6))


def test_fold_constant():
    parts = relay.split(relay.concatenate([constant(8), relay.exp(constant(8))]), 2)
    held = relay.var("held")
    body = relay.If(relay.const(1) < 2, x * (parts[1] + held), -x)
    assert ops(apply(transform.FoldConstant(), relay.Let(held, relay.sqrt(constant()), body))) == ["multiply"]


def test_fold_constant_leaves_what_is_large_symbolic_or_failing():
    sized = relay.var("sized", shape=("n",))
    failing = relay.take(constant(2), relay.const(5), mode="raise")
    body = relay.Tuple([relay.zeros((1000, 1000)), relay.arange(*sized.checked_type.shape), failing])
    folded = transform.FoldConstant()(tvm.IRModule.from_expr(relay.Function([sized], body)))
    assert ops(folded["main"]) == ["zeros", "arange", "take"]


def test_fold_constant_does_not_double_a_constant_for_ever():
    doubled = constant(1)
    for _ in range(40):
        doubled = relay.concatenate([doubled, doubled])
    assert len(ops(transform.FoldConstant()(tvm.IRModule.from_expr(doubled))["main"])) == 40 - 16


def test_common_subexpressions():
    eliminate = transform.EliminateCommonSubexpr
    assert ops(apply(eliminate(), (x + 1.0) * (x + 1.0))) == ["add", "multiply"]
    assert ops(apply(eliminate(), (x * 0.0) + (x * -0.0))).count("multiply") == 2
    assert ops(apply(eliminate(), relay.clip(x, 0.0, 1) + relay.clip(x, -0.0, 1))).count("clip") == 2
    assert (
        ops(apply(eliminate(lambda call: call.op.name == "exp"), relay.exp(x) + relay.exp(x))).count("exp")
        == 2
    )


def test_dead_code():
    a, b, c = map(relay.var, "abc")
    program = relay.Let(a, relay.exp(x), relay.Let(b, -a, relay.Let(c, relay.tanh(x), c + x)))
    kept = apply(transform.DeadCodeElimination(), program)
    assert (ops(kept), type(kept.body)) == (["tanh", "add"], relay.Let)
    assert isinstance(apply(transform.DeadCodeElimination(inline_once=True), program).body, relay.Call)
    twice = relay.Let(a, relay.exp(x), a * a)
    assert isinstance(apply(transform.DeadCodeElimination(inline_once=True), twice).body, relay.Let)


def test_legalize():
    seen = []

    @tvm.ir.register_op_attr("square", "FTestLegalize")
    def as_product(attrs, inputs, types):
        seen.append(types)
        return inputs[0] * inputs[0] if types[0].shape else None

    legalized = apply(transform.Legalize("FTestLegalize"), relay.square(x) + relay.square(relay.const(2.0)))
    assert ops(legalized) == ["multiply", "square", "add"]
    assert seen[0] == [x.checked_type] * 2


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_fast_math(dtype):
    y = relay.nn.softmax(relay.sigmoid(relay.erf(relay.tanh(relay.exp(relay.log(x.astype(dtype)))))), axis=0)
    fast = apply(transform.FastMath(), y, rtol=20 * np.finfo(dtype).eps)
    assert ops(fast) == [
        "cast",
        "fast_log",
        "fast_exp",
        "fast_tanh",
        "fast_erf",
        "fast_sigmoid",
        "nn.fast_softmax",
    ]
    assert ops(apply(transform.FastMath(ops=["erf"]), y, 1e-2))[2:5] == ["exp", "tanh", "fast_erf"]


@pytest.mark.parametrize(
    ("settings", "is_fast"),
    [
        ({"opt_level": 3}, False),
        ({"opt_level": 4}, True),
        ({"opt_level": 0, "required_pass": ["FastMath"]}, True),
        ({"opt_level": 4, "disabled_pass": ["FastMath"]}, False),
    ],
)
def test_fast_math_is_gated_in_build(settings, is_fast):
    with relay.build_config(**settings):
        assert ("fast_exp" in str(relay.optimize(relay.exp(x))[0])) == is_fast


def test_rtol_shows_in_the_ir_holds_in_the_kernel_and_survives_export(tmp_path):
    v = relay.var("v", shape=("n",))
    function = relay.Function([v], relay.Tuple([relay.exp(v), relay.tanh(v), relay.erf(v), relay.sigmoid(v)]))
    with relay.build_config(required_pass=["FastMath"], config={"relay.FastMath.rtol": 1e-3}):
        optimized, _ = relay.optimize(function)
        relay.build(function).export_library(tmp_path / "coarse.tvml")
    assert str(optimized).count("rtol=0.001f") == 4
    values = np.concatenate([np.linspace(-20, 20, 10_001), np.logspace(-30, 0, 1000)]).astype("float32")
    compiled = tvm.runtime.load_module(tmp_path / "coarse.tvml").run(values)
    interpreted = relay.create_executor("debug", optimized).evaluate()(values)
    references = (np.exp, np.tanh, scipy.special.erf, scipy.special.expit)
    for actual, same, reference in zip(compiled, interpreted, references):
        np.testing.assert_array_equal(actual, same.numpy())
        np.testing.assert_allclose(actual, reference(values.astype("float64")), rtol=1e-3)
        assert not np.allclose(actual, reference(values.astype("float64")), rtol=2e-6, atol=0)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-9), ("float16", 1e-4)])
def test_an_rtol_that_cannot_be_met_keeps_the_exact_op_and_says_so(dtype, rtol):
    with pytest.warns(PassWarning, match="exact op stays"):
        assert ops(apply(transform.FastMath(rtol=rtol), relay.tanh(x.astype(dtype))))[-1] == "tanh"


def test_published_table():
    assert apply(transform.FastMath(table="published"), relay.erf(x), 1e-6).body.attrs.table == "published"


@pytest.mark.parametrize(
    "options",
    [{"rtol": 0}, {"rtol": np.nan}, {"table": "x"}, {"rtol": 0.1, "table": "published"}, {"ops": ["sqrt"]}],
)
def test_bad_fast_math_options(options):
    with pytest.raises(InputError):
        transform.FastMath(**options)


def test_a_fitted_record_becomes_an_op_that_fuses():
    record = tvm.approx.fit("log(1+exp(x))", (-8, 8), rtol=1e-4)
    softplus = relay.op.register_approximation("test.softplus", record)
    v = relay.var("v", shape=("n",))
    lib = relay.build(relay.Function([v], -softplus(v * 2.0)))
    assert lib.lib.function_names() == ["tvmgen_default_fused_multiply_test_softplus_negative"]
    values = np.linspace(-4, 4, 5001, dtype="float32")
    np.testing.assert_allclose(lib.run(values)[0], -np.logaddexp(0, 2 * values.astype("float64")), rtol=1e-4)


def normalized(data, **options):
    return relay.nn.batch_norm(data, *(constant(4) for _ in range(4)), **options)[0]


@pytest.mark.parametrize("options", [{}, {"center": False}, {"scale": False, "epsilon": 0.5}])
def test_simplify_inference(options):
    assert "nn.batch_norm" not in ops(
        apply(transform.SimplifyInference(), normalized(image, **options), 1e-5)
    )


def test_batch_norm_folds_into_the_convolution():
    passes = [transform.SimplifyInference(), transform.FoldConstant(), transform.FoldScaleAxis()]
    conv = relay.nn.bias_add(relay.nn.conv2d(image, constant(4, 4, 3, 3)), constant(4))
    assert ops(apply(transform.Sequential(passes), normalized(conv), 1e-5)) == ["nn.conv2d", "add", "add"]
    before = relay.nn.conv2d(image * constant(4, 1, 1), constant(2, 4, 3, 3), padding=1)
    assert ops(apply(transform.FoldScaleAxis(), before, 1e-5)) == ["nn.conv2d"]


def test_scales_that_must_not_fold():
    dense = relay.nn.dense(x, constant(4, 8))
    grouped = relay.nn.conv2d(image * constant(4, 1, 1), constant(2, 2, 3, 3), groups=2)
    near_misses = [dense * constant(4, 1), dense * constant(4) + dense, dense * np.inf, dense * 0.0, grouped]
    for expr in near_misses:
        assert "multiply" in ops(apply(transform.FoldScaleAxis(), expr))


def test_canonicalize_ops():
    expr = relay.split(relay.nn.bias_add(image, constant(4)), [1, 3], axis=-1)[1]
    assert ops(apply(transform.CanonicalizeOps(), expr)) == ["expand_dims", "add", "strided_slice"]


def test_combine_parallel_dense():
    branches = [relay.nn.dense(x, constant(units, 8)) + constant(units) for units in (3, 5, 2)]
    combine = transform.Sequential([transform.CombineParallelDense(), transform.FoldConstant()])
    assert ops(apply(combine, relay.Tuple(branches))).count("nn.dense") == 3  # Level 4 is not reached.
    combined = apply(transform.CombineParallelDense(), relay.Tuple(branches), 1e-6)
    assert (ops(combined).count("nn.dense"), ops(combined).count("add")) == (1, 1)
    assert ops(apply(transform.CombineParallelDense(), relay.Tuple(branches[:2]))).count("nn.dense") == 2


def test_layout_changes_once_each_way():
    first = relay.nn.relu(relay.nn.conv2d(image, constant(4, 4, 3, 3), padding=1) + constant(4, 1, 1))
    joined = relay.concatenate([first, first * constant(6)], axis=1)
    last = relay.nn.conv2d(relay.nn.max_pool2d(joined, 2, 2), constant(3, 8, 1, 1))
    pipeline = transform.Sequential([transform.AlterOpLayout(), transform.FoldConstant()])
    assert ops(apply(pipeline, last, 1e-5)).count("transpose") == 2
    for axis in range(-4, 4):
        apply(pipeline, relay.nn.softmax(relay.concatenate([first, first], axis), axis), 1e-4)


def channels_last(y):
    return relay.transpose(y, (0, 2, 3, 1))


def channels_first(y):
    return relay.transpose(y, (0, -1, 1, 2))


BETWEEN_LAYERS = {
    "padding": lambda y: relay.nn.pad(y, [(0, 0), (1, 0), (0, 2), (3, 1)], pad_mode="reflect"),
    "slice": lambda y: relay.strided_slice(y, [0, 1], [1, 4, 5], [1, 2, 2]),
    "slice along axes": lambda y: relay.strided_slice(y, [1, 2], [5, 4], axes=[-1, 1]),
    "split": lambda y: (parts := relay.split(y, 2, 1))[0] * parts[1],
    "resize": lambda y: relay.image.resize2d(y, (7, 9)),
    "pixel shuffle": lambda y: relay.nn.depth_to_space(y, 2),
    "squeeze and excite": lambda y: y * relay.sigmoid(relay.mean(y, [0, 1], keepdims=True, exclude=True)),
    "over channels": lambda y: y - relay.max(y, 1, keepdims=True),
    "own transposes": lambda y: y + channels_first(relay.nn.softmax(channels_last(y))),
}


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_channels_stay_last_between_layers(name):
    between = BETWEEN_LAYERS[name](relay.nn.conv2d(image, constant(4, 4, 1, 1)))
    last = relay.nn.conv2d(between, constant(3, between.checked_type.shape[1], 1, 1))
    pipeline = transform.Sequential([transform.AlterOpLayout(), transform.FoldConstant()])
    assert ops(apply(pipeline, last, 1e-5)).count("transpose") == 2


@pytest.mark.parametrize("axis", [0, 1, 2, (2, 3), (0, 3), None])
def test_a_reduction_that_drops_axes_follows_the_layout(axis):
    total = relay.sum(relay.nn.conv2d(image, constant(3, 4, 2, 1)), axis)
    apply(transform.AlterOpLayout(), relay.transpose(total * total), 1e-5)


def test_pack_weights():
    assert "unpack_panels" in ops(apply(transform.PackWeights(), relay.nn.matmul(x, constant(8, 21)), 1e-6))
    assert ops(apply(transform.PackWeights(), relay.nn.dense(x, x))) == ["nn.dense"]


def test_fusion_of_elementwise_diamonds_and_injective_ops():
    y = relay.exp(x)
    assert groups(relay.transpose(relay.tanh(y) + y)) == ["exp tanh add transpose"]
    assert groups(relay.concatenate([y, -x]) * 2.0) == ["exp negative concatenate multiply"]
    assert groups(relay.Tuple([y, -y])) == ["exp", "negative"]
    assert groups(-y, transform.FuseOps(0)) == ["exp", "negative"]


def test_fusion_around_a_product():
    product = relay.nn.dense(relay.transpose(relay.exp(x)), constant(8, 4)) + constant(8)
    expr = relay.transpose(product * relay.sigmoid(product))
    assert groups(expr) == ["exp", "transpose nn.dense add sigmoid multiply", "transpose"]
    first, second = (relay.nn.dense(x, constant(8, 8)) for _ in range(2))
    assert groups(first + second) == ["nn.dense", "nn.dense add"]


def test_rows_fuse_but_columns_do_not():
    def centred(axis):
        y = x + constant(8)
        return relay.nn.softmax(y - relay.mean(y, axis, keepdims=True)) * 2.0

    assert groups(centred(-1)) == ["add mean subtract nn.softmax multiply"]
    assert groups(centred(0)) == ["add", "mean", "subtract nn.softmax multiply"]


def test_group_size_is_capped():
    y = x
    for _ in range(10):
        y = y + relay.tanh(y)
    with relay.build_config(config={"relay.FuseOps.max_depth": 4}):
        fused = transform.FuseOps()(tvm.IRModule.from_expr(y))
    assert str(fused).count("Primitive=1") == 5


def test_alter_op_layout_leaves_an_op_with_an_operand_of_higher_rank():
    image, like = relay.var("image", shape=(1, 2, 5, 5)), relay.var("like", shape=(1,) * 5, dtype="float64")
    cast = relay.cast_like(relay.nn.conv2d(image, constant(8, 2, 3, 3)), like)
    assert ops(apply(transform.AlterOpLayout(), cast, rtol=1e-5))[-2:] == ["transpose", "cast_like"]


@pytest.mark.parametrize("direction", [transform.BackwardFoldScaleAxis, transform.ForwardFoldScaleAxis])
def test_scales_are_not_folded_into_other_calls_with_a_constant(direction):
    x, p, q = (relay.var(name, shape=(3,)) for name in "xpq")
    pair = relay.Var("pair", relay.TupleType([p.checked_type] * 2))
    gives_a_tuple = relay.Function([p, q], relay.Tuple([q, p + q]))(x, constant(3))
    takes_a_tuple = relay.Function([pair, r := relay.var("r", shape=(3,))], relay.TupleGetItem(pair, 1) - r)
    apply(direction(), takes_a_tuple(gives_a_tuple, constant(3)) * constant(3))


@pytest.mark.parametrize("is_before", [False, True])
def test_a_scale_that_would_make_weights_subnormal_is_not_folded(is_before):
    x, weight, scale = relay.var("x", shape=(1, 1)), relay.const([[1.3e-22]]), relay.const(1.5e-23)
    product = relay.nn.dense(x * scale, weight) if is_before else relay.nn.dense(x, weight) * scale
    with relay.build_config(opt_level=3):
        folded = transform.FoldScaleAxis()(tvm.IRModule.from_expr(product))
    result = relay.create_executor("debug", folded).evaluate()(np.float32([[1e30]]))
    np.testing.assert_allclose(result.numpy(), 1.95e-15, rtol=1e-6)
