"""The pass itself: the shapes of programs, users' ops and rules, hard inputs, and refusals."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tvmlite as tvm
from tvmlite import relay, te
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._types import flatten
from tvmlite.relay.testing import TempOpAttr, check_grad, count_ops
from tvmlite.relay.transform import gradient

X = np.array([-2.0, 0.0, 0.5, 3.0])


def vector(name="x", size=4, dtype="float64"):
    return relay.var(name, shape=(size,), dtype=dtype)


def gradients(function, *inputs, mod=None):
    _, found = relay.create_executor().evaluate(gradient(function, mod))(*inputs)
    return [x.numpy() for x in flatten(found)]


def slope(build, values):
    x = relay.var("x", shape=values.shape, dtype=values.dtype.name)
    return gradients(relay.Function([x], build(x)), values)[0]


def test_relay_s_three_ways_to_ask_agree():
    x, y = vector(), vector("y")
    function = relay.Function([x, y], x * y + x)
    result = gradient(function)
    assert result.checked_type.ret_type == relay.TupleType([x.ty, relay.TupleType([x.ty, y.ty])])
    value, (dx, dy) = relay.create_executor().evaluate(result)(X, X[::-1])
    assert_array_equal([value.numpy(), dx.numpy(), dy.numpy()], [X * X[::-1] + X, X[::-1] + 1, X])
    tvm.ir.assert_structural_equal(gradient(function, mode="first_order"), result)
    mod = relay.transform.FirstOrderGradient()(tvm.IRModule({"main": function, "other": function}))
    tvm.ir.assert_structural_equal(mod["main"], result)
    tvm.ir.assert_structural_equal(mod["other"], result)


def test_unused_and_integer_parameters_get_zeros():
    x, unused, counts = vector(), vector("unused", 2), vector("counts", dtype="int32")
    body = relay.Tuple([x * counts.astype("float64"), relay.argmax(x), counts])
    dx, of_unused, of_counts = gradients(
        relay.Function([x, unused, counts], body), X, X[:2], np.int32([1, 2, 3, 4])
    )
    assert_array_equal(dx, [1, 2, 3, 4])
    assert_array_equal(of_unused, np.zeros(2), strict=True)
    assert_array_equal(of_counts, np.zeros(4, "int32"), strict=True)


def test_nested_tuples_in_and_out():
    tensor = relay.TensorType((4,), "float64")
    p = relay.var("p", relay.TupleType([tensor, relay.TupleType([tensor, tensor])]))
    a, inner = relay.TupleGetItem(p, 0), relay.TupleGetItem(p, 1)
    pair = relay.Tuple([a * relay.TupleGetItem(inner, 1), a])
    body = relay.Tuple([pair, relay.TupleGetItem(pair, 0), relay.concatenate(inner)])
    found = gradients(relay.Function([p], body), (X, (X, X + 1)))
    assert_array_equal(found, [2 * (X + 1) + 1, np.ones(4), 2 * X + 1])


def test_lets_and_calls():
    x, y, t, f = vector(), vector("y", "n"), relay.var("t"), relay.var("f")
    mod = tvm.IRModule({"main": relay.Function([y], y * y)})
    square = mod.get_global_var("main")
    body = relay.Let(f, relay.Function([y], relay.sin(y)), relay.Let(t, square(x), f(t) + square(t)))
    mod["loss"] = relay.Function([x], body)
    for function in (mod["loss"], mod.get_global_var("loss")):
        assert_allclose(gradients(function, X, mod=mod)[0], 2 * X * np.cos(X * X) + 4 * X**3)
    through_pass = relay.transform.FirstOrderGradient()(mod)
    tvm.ir.assert_structural_equal(through_pass["loss"], gradient(mod["loss"], mod))


def test_weights_whose_types_are_inferred():
    x, w = relay.var("x", shape=(1, 4), dtype="float64"), relay.var("w")
    _, dw = gradients(relay.Function([x, w], relay.nn.dense(x, w, units=2)), X[None], np.ones((2, 4)))
    assert_array_equal(dw, [X, X])


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b: relay.mean(a * b, 0) * relay.variance(a),
        lambda a, b: relay.nn.bias_add(a, b) * relay.strided_slice(a, [-1], [2**31 - 1]),
        lambda a, b: relay.concatenate([a, relay.strided_slice(a * b, [1], [2**31 - 1], [2])]),
        lambda a, b: relay.nn.dense(a, relay.tile(relay.reverse(a, 0), (2, 1))) * relay.max(b),
        lambda a, b: relay.nn.pad(relay.nn.layer_norm(a, b, b), [(1, 1), (0, 0)], pad_mode="edge"),
    ],
)
def test_symbolic_sizes_that_are_only_assumed_equal(build):
    a, b = relay.var("a", shape=("n", "k"), dtype="float64"), vector("b", relay.Any())
    function, random = relay.Function([a, b], relay.sin(build(a, b))), np.random.default_rng(0)
    assert gradient(function).checked_type.ret_type.fields[1].fields == (a.ty, b.ty)
    for n, k in [(1, 1), (3, 2)]:
        check_grad(function, [random.normal(size=(n, k)), random.normal(size=k)])


def test_an_empty_batch():
    x, w = relay.var("x", shape=("n", 4), dtype="float64"), vector("w")
    padded = relay.nn.pad(relay.nn.layer_norm(x, w, w), [(1, 1), (0, 0)], 3)
    dx, dw = gradients(relay.Function([x, w], padded * w), np.zeros((0, 4)), X)
    assert dx.shape == (0, 4) and dw.tolist() == [6] * 4


def test_a_gradient_has_a_gradient():
    x = vector()
    first = gradient(relay.Function([x], relay.nn.relu(x) * x * x + relay.sin(x)))
    (second,) = gradients(relay.Function([x], first.body[1][0]), X)
    assert_allclose(second, 6 * X.clip(0) - np.sin(X))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats(dtype):
    def build(x):
        return relay.nn.log_softmax(relay.nn.leaky_relu(x) * relay.mean(relay.tanh(x)))

    found = slope(build, X.astype(dtype))
    assert found.dtype == dtype
    assert_allclose(found.astype("float64"), slope(build, X), 0.05, 0.01)


@pytest.mark.parametrize(
    "build, expected",
    [
        (lambda x: relay.where(x > 0.0, relay.sqrt(x), 0.0), [0, 0, 0.5**0.5, 0.5 / 3**0.5]),
        (lambda x: relay.where(x <= 0.0, x, x * relay.log(x)), [1, 1, np.log(0.5) + 1, np.log(3) + 1]),
        (lambda x: relay.maximum(relay.log(relay.abs(x)), -0.1), [-0.5, 0, 0, 1 / 3]),
        (
            lambda x: relay.where(x > 0.0, (y := relay.log(x)) * y, 0.0),
            [0, 0, 4 * np.log(0.5), np.log(9) / 3],
        ),
        (lambda x: relay.where(x > 1.0, y := relay.log(x), relay.where(x > 0.0, -y, 0.0)), [0, 0, -2, 1 / 3]),
        (lambda x: relay.where(x > 0.0, relay.rsqrt(x), 0.0), [0, 0, -(2**0.5), -0.5 / 3**1.5]),
        (lambda x: relay.sqrt(relay.nn.relu(x)), [0, 0, 0.5**0.5, 0.5 / 3**0.5]),
        (lambda x: relay.where(x < 1.0, relay.sqrt(x), 0.0), [np.nan, np.inf, 0.5**0.5, 0]),
    ],
)
def test_only_the_chosen_side_can_give_nan(build, expected):
    assert_allclose(slope(build, X), expected)


@pytest.mark.parametrize("prefix", ["", "fast_"])
@pytest.mark.parametrize(
    "name, limit", [("tanh", 0), ("sigmoid", 0), ("erf", 0), ("softplus", 1), ("silu", 1), ("gelu", 1)]
)
def test_large_inputs_do_not_overflow(prefix, name, limit):
    found = slope(getattr(relay, prefix + name), np.float32([-3e38, -200, 200, 3e38]))
    assert_array_equal(found, [0, 0, limit, limit])


def test_softmax_of_masked_and_large_scores():
    scores, first = np.float32([1e4, 1e4, -np.inf]), relay.const(0)
    assert_allclose(slope(lambda x: relay.take(relay.nn.log_softmax(x), first), scores), [0.5, -0.5, 0])
    assert_allclose(slope(lambda x: relay.take(relay.nn.softmax(x), first), scores), [0.25, -0.25, 0])


@relay.op.define("gradient_test.softplus", pattern="elemwise")
def softplus(data, limit=20.0):
    return te.compute(
        data.shape, lambda *i: te.if_then_else(data[i] > limit, data[i], te.log1p(te.exp(data[i])))
    )


@relay.op.define("gradient_test.smoothed", num_inputs=2)
def smoothed(data, taps):
    k = te.reduce_axis((1, 3))
    return te.compute((2,), lambda i: te.sum(data[i + k] * taps[k] * (i + 1), k))


def test_a_user_s_op_needs_no_rule():
    assert_allclose(slope(softplus, np.float32([-1000, 0, 1000])), [0, 0.5, 1])
    x, taps = vector(), vector("taps")
    check_grad(relay.Function([x, taps], smoothed(x, taps)), [X, X + 1])


def test_after_other_passes():
    x = vector(dtype="float32")
    mod = tvm.IRModule.from_expr(softplus(x) * relay.exp(x))
    changed = relay.transform.ToANormalForm()(relay.transform.FuseOps()(relay.transform.FastMath()(mod)))
    assert "fast_math" in str(changed) and "fast_exp" in str(changed)
    assert_allclose(*(gradients(each["main"], np.float32(X)) for each in (mod, changed)), 1e-6)


def test_a_fit_has_the_gradient_of_its_function():
    log = tvm.approx.Approximation.load(Path(__file__).parents[1] / "core/stored/approximation_v1.json")
    clamped = relay.op.register_approximation("gradient_test.log", replace(log, form="clamped_rational"))
    assert log.interval == (0.5, 2)
    assert_array_equal(slope(clamped, np.float32([-1, 0.5, 1.25, 3])), np.float32([0, 2, 0.8, 0]))


def test_a_rule_replaces_the_formula_and_an_earlier_rule():
    rounded = relay.op.define("gradient_test.round", lambda x: te.compute(x.shape, lambda i: te.round(x[i])))
    assert_array_equal(slope(rounded, X), [0] * 4)
    for factor in (1.0, 2.0):
        relay.op.register_gradient("gradient_test.round")(lambda orig, grad, factor=factor: [grad * factor])
        assert_array_equal(slope(rounded, X), [factor] * 4)
    with pytest.raises(AssertionError, match="gradient of %x"):
        check_grad(relay.Function([x := vector()], rounded(x)), [X + 0.1])
    relay.op.register_gradient("gradient_test.round", lambda orig, grad: [None], level=11)
    assert_array_equal(slope(rounded, X), [0] * 4)


@pytest.mark.parametrize(
    "rule, message",
    [
        (lambda orig, grad: grad, "must return a list with one gradient for each of its 2"),
        (lambda orig, grad: [grad], "must return a list"),
        (lambda orig, grad: [grad, 0.0], "argument 1: expected an expression"),
        (lambda orig, grad: [grad, grad], "argument 1: expected float64, got Tensor.*collapse_sum_like"),
        (lambda orig, grad: [grad.astype("float32"), None], "argument 0"),
    ],
)
def test_a_wrong_rule_is_named(rule, message):
    with (
        TempOpAttr("add", "FPrimalGradient", rule),
        pytest.raises(TypeCheckError, match=f"of add .*{message}"),
    ):
        slope(lambda x: x + 1.0, X)


def test_an_op_without_a_rule_is_refused_only_on_the_way_to_a_parameter():
    with pytest.raises(UnsupportedError, match=r"cumprod has no.*loops.*register_gradient\('cumprod'"):
        slope(relay.cumprod, X)
    with pytest.raises(UnsupportedError, match="reinterpret has no"):
        slope(lambda x: relay.reinterpret(relay.reinterpret(x, "int64"), "float64"), X)
    assert_array_equal(slope(lambda x: x * relay.cumprod(relay.Constant(X + 1)), X), np.cumprod(X + 1))
    assert_array_equal(slope(lambda x: relay.where(relay.cumprod(x) < 0.0, x, 0.0), X), [1, 0, 0, 0])


def test_what_is_not_first_order_is_refused():
    x, f = relay.var("x", shape=()), relay.GlobalVar("f")
    with pytest.raises(UnsupportedError, match=r"`if`.*relay\.where"):
        gradient(relay.Function([x], relay.If(x > 0.0, x, -x)))
    with pytest.raises(UnsupportedError, match="recursion"):
        gradient(f, tvm.IRModule({f: relay.Function([x], f(x) * x, x.ty)}))
    with pytest.raises(UnsupportedError, match=r"function .* as a value"):
        gradient(relay.Function([g := relay.var("g", relay.FuncType([x.ty], x.ty)), x], g(x)))


def test_bad_arguments():
    x, n = vector(), vector("n", dtype="int32")
    with pytest.raises(InputError, match="first_order"):
        gradient(relay.Function([x], x), mode="first")
    for wrong in (x * x, tvm.IRModule.from_expr(x)):
        with pytest.raises(InputError, match="takes a function"):
            gradient(wrong)
    with pytest.raises(TypeCheckError, match="only floats"):
        gradient(relay.Function([n], n * n))
    with pytest.raises(TypeCheckError, match="cannot broadcast"):
        relay.collapse_sum_like(x, vector("y", 3))


def test_check_grad_s_arguments():
    x, y = vector(), vector("y")
    function, kinked = relay.Function([x, y], x * x + relay.nn.relu(y)), np.zeros(4)
    check_grad(function, scale=0.1, mean=5)
    check_grad(function, [X, kinked], test_inputs=[X])
    with pytest.raises(AssertionError, match="%y"):
        check_grad(function, [X, kinked])
    with pytest.raises(InputError, match="nothing to check"):
        check_grad(function, [X, kinked], test_inputs=[X.copy()])
    with pytest.raises(InputError, match="does not change"):
        check_grad(function, [X, X], eps=1e-30)
    with pytest.raises(InputError, match="NaN or infinite"):
        check_grad(relay.Function([x], relay.log(x)), [X - 1])
    with pytest.raises(InputError, match="list of inputs"):
        check_grad(relay.Function([free := relay.var("free", shape=("n",))], free))


def test_check_grad_with_no_arguments_tells_right_from_wrong_in_float32():
    np.random.seed(0)
    x = relay.var("x", shape=(2, 3))
    weight = relay.const(np.float32([[1, 2, 3]]))
    check_grad(relay.Function([x], relay.nn.dense(relay.sigmoid(x), weight) + relay.ones((1,), "float32")))
    with TempOpAttr("cos", "FPrimalGradient", lambda orig, grad: [None]), pytest.raises(AssertionError):
        check_grad(relay.Function([x], 0.1 * relay.cos(x)))


def test_check_grad_of_an_op_that_has_no_float64_form():
    @relay.op.define("gradient_test.narrow")
    def narrow(data):
        if data.dtype != "float32":
            raise TypeError("only float32")
        return 3.0 * data * data

    function = relay.Function([x := relay.var("x", shape=(4,))], narrow(x))
    check_grad(function, [X.astype("float32")], eps=0.01)
    with pytest.raises(AssertionError, match="too coarse"):
        check_grad(function, [X.astype("float32")])


def test_a_deep_graph_of_diamonds_grows_in_proportion():
    def size(depth):
        y = x = vector()
        for _ in range(depth):
            y = relay.maximum(y * y, y)
        return count_ops(gradient(relay.Function([x], y))).total()

    assert size(200) - size(20) == 18 * (size(20) - size(10))
