import numpy as np
import pytest
import scipy.special

import tvmlite as tvm
from tvmlite import relax, relay, te, topi
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir import Op
from tvmlite.relax.transform import FastMathTransform, LegalizeOps
from tvmlite.relax.transform.legalize_ops.common import register_legalize

X = np.linspace(-2, 2, 6, dtype="float32")


def var(name="x", shape=("n",), dtype="float32"):
    return relax.Var(name, relax.TensorStructInfo(shape, dtype))


def module(body, *params):
    bb, params = relax.BlockBuilder(), params or [var()]
    with bb.function("main", params):
        bb.emit_func_output(body(*params))
    return bb.get()


def interpret(mod, *args):
    return relay.create_executor("debug", mod).evaluate()(*args).numpy()


def calls(mod):
    """The name of each op that main calls, or of its loop function after an @."""
    nodes = []
    relay.analysis.post_order_visit(mod["main"], nodes.append)
    return [
        f"@{node.attrs.func.name}" if node.op_name == "call_tir" else node.op_name
        for node in nodes
        if isinstance(node, relax.Call)
    ]


@pytest.fixture
def erf_rule():
    """A rule that is easy to tell from the default: twice erf."""

    @register_legalize("relax.erf")
    def _erf(bb, call):
        def te_erf(x):
            return topi.erf(x.astype("float32")).astype(x.dtype) * 2

        return bb.call_te(te_erf, call.args[0], primfunc_name_hint="erf")

    yield
    Op.get("relax.erf").reset_attr("FLegalize")


def test_relax_ops_are_our_own():
    x = var()
    assert relax.op.erf(x).op == Op.get("relax.erf") == relay.erf(x).op
    assert relax.op.permute_dims(x).op == Op.get("relax.permute_dims") == Op.get("transpose")
    assert relax.op.erf(x).struct_info == relax.TensorStructInfo(["n"], "float32")


def test_legalised_float16_erf_needs_no_casts():
    mod = LegalizeOps()(module(relax.op.erf, var(dtype="float16")))
    assert "call_tir(%x, func=@erf" in str(mod)
    assert "T.erf(p0[" in str(mod) and "T.Cast" not in str(mod)
    half = X.astype("float16")
    np.testing.assert_array_equal(interpret(mod, half), scipy.special.erf(half.astype("d")).astype("float16"))


def test_equal_calls_share_their_loops_and_others_get_their_own_name():
    mod = LegalizeOps()(module(lambda x: relax.op.exp(relax.op.sum(relax.op.exp(relax.op.exp(x))))))
    assert calls(mod) == ["@exp", "@exp", "@sum", "@exp_1"]
    np.testing.assert_allclose(interpret(mod, X - 2), np.exp(np.exp(np.exp(X - 2)).sum()), 1e-5)


def test_a_registered_rule_overrides_the_default_and_a_map_overrides_both(erf_rule):
    mod = module(relax.op.erf)
    np.testing.assert_allclose(interpret(LegalizeOps()(mod), X), 2 * scipy.special.erf(X), 1e-6)
    negated = LegalizeOps({"relax.erf": lambda bb, call: bb.call_te(topi.negative, call.args[0])})(mod)
    assert calls(negated) == ["@negative"]
    assert calls(LegalizeOps(skip_ops=["relax.erf"])(mod)) == ["erf"]


def test_what_a_rule_returns_is_legalised_too():
    def rule(bb, call):
        return relax.op.negative(bb.emit(relax.op.erf(relax.op.negative(call.args[0]))))

    mod = LegalizeOps({"relax.erf": rule})(module(lambda x: relax.op.erf(relax.op.erf(x))))
    assert calls(mod) == ["@negative", "@erf", "@negative"] * 2
    np.testing.assert_allclose(interpret(mod, X), scipy.special.erf(scipy.special.erf(X)), 1e-6)


def test_a_rule_must_keep_the_type():
    with pytest.raises(TypeCheckError, match="the rule for erf gives a float32"):
        LegalizeOps({"relax.erf": lambda bb, call: relax.op.sum(call.args[0])})(module(relax.op.erf))


def test_legalising_keeps_the_checks_on_sizes():
    def unchecked(bb, call):
        return bb.call_te(lambda a, b: te.compute(a.shape, lambda i: a[i] + b[i]), *call.args)

    for rules in ({}, {"relax.add": unchecked}):
        mod = LegalizeOps(rules)(module(relax.op.add, var("x", ["n"]), var("y", ["m"])))
        np.testing.assert_array_equal(interpret(mod, X, X), 2 * X)
        with pytest.raises(InputError, match="do not broadcast"):
            interpret(mod, X, X[:2])


def test_fast_math_runs_at_any_level():
    op = relax.op
    mod = module(lambda x: op.sigmoid(op.nn.softmax(op.tanh(op.erf(op.exp(x))))))
    with tvm.transform.PassContext(opt_level=0):
        fast = tvm.transform.Sequential([FastMathTransform(), LegalizeOps()])(mod)
    assert calls(fast) == ["@fast_exp", "@fast_erf", "@fast_tanh", "@fast_softmax", "@fast_sigmoid"]
    np.testing.assert_allclose(interpret(fast, X), interpret(mod, X), 1e-5)


def test_build_fuses_applies_rules_and_serves_each_public_function(erf_rule, tmp_path):
    bb, x, y, z = relax.BlockBuilder(), var(), var("y", ["m"]), var("z")
    with bb.function("square", [y], private=True):
        square = bb.emit_func_output(y * y)
    with bb.function("main", [x]):
        main = bb.emit_func_output(relax.op.erf(relax.op.exp(bb.emit(square(x))) - 2.0))
    with bb.function("nested"):
        bb.emit_func_output([[main(z)], z], params=[z])
    built = relax.build(bb.get(), "llvm")
    assert list(built.modules) == ["main", "nested"]
    assert built.modules["main"].lib.function_names()[0].endswith("fused_multiply_exp_subtract")

    vm, expected = relax.VirtualMachine(built, tvm.cpu()), 2 * scipy.special.erf(np.exp(X * X) - 2)
    np.testing.assert_allclose(vm["main"](tvm.nd.array(X)).numpy(), expected, 1e-5)
    (inner,), same = vm["nested"](X[:3])
    np.testing.assert_allclose(inner.numpy(), expected[:3], 1e-5)
    np.testing.assert_array_equal(same.numpy(), X[:3])
    with pytest.raises(InputError, match="Did you mean 'main'"):
        vm["mian"]
    with pytest.raises(UnsupportedError, match="one function"):
        built.export_library(tmp_path / "both.tar")

    relax.build(tvm.IRModule({"main": bb.get()["main"], "square": bb.get()["square"]})).export_library(
        tmp_path / "main.tar"
    )
    loaded = relax.VirtualMachine(tvm.runtime.load_module(tmp_path / "main.tar"), tvm.cpu())
    np.testing.assert_allclose(loaded["main"](X).numpy(), expected, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_onnx_erf_imports_as_erf(dtype):
    helper = pytest.importorskip("onnx.helper")
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, ["n"]) for name in "xy")
    model = helper.make_model(helper.make_graph([helper.make_node("Erf", ["x"], ["y"])], "erf", [x], [y]))
    mod = relax.frontend.onnx.from_onnx(model, shape_dict={"x": [6]})
    assert calls(mod) == ["erf"]
    assert mod["main"].params[0].struct_info == relax.TensorStructInfo([6], dtype)
    with pytest.raises(UnsupportedError, match="freeze_params"):
        relax.frontend.onnx.from_onnx(model, keep_params_in_input=True)


def test_misuse_of_the_builder_is_named():
    bb, x = relax.BlockBuilder(), var()
    with pytest.raises(InputError, match=r"inside `with bb\.function"):
        bb.emit_func_output(x)
    with pytest.raises(InputError, match="has no result"), bb.function("main", [x]):
        pass
    with bb.function("main", [x]):
        with pytest.raises(InputError, match="dataflow"):
            bb.emit_output(x)
        with pytest.raises(TypeCheckError, match="cannot apply add"):
            bb.emit(relax.op.add(x, var(dtype="int32")))
        with pytest.raises(TypeCheckError, match="must return a te tensor"):
            bb.call_te(lambda a: 1.0, x)
        with pytest.raises(TypeCheckError, match="placeholder 'stray'"):
            bb.call_te(lambda a: a + te.placeholder((1,), name="stray"), x)
        bb.emit_func_output(x)
    with pytest.raises(InputError, match="already has"), bb.function("main", [x]):
        pass


def test_call_te_refuses_a_read_outside_its_input():
    with pytest.raises(InputError, match="at 4 on an axis of size 4"):
        relax.BlockBuilder().call_te(lambda x: te.compute(x.shape, lambda i: x[i + 1]), var(shape=(4,)))


def test_a_slice_that_is_always_empty_reads_nothing():
    mod = module(lambda x: relax.op.strided_slice(x, [0], [2**31 - 1], [5]))
    assert interpret(LegalizeOps()(mod), X).shape == (0,)


def test_a_function_with_loops_is_called_with_other_sizes():
    def loops(named):
        rows = topi.nn.fast_softmax(named["data"])
        tail = te.reduce_axis((1, rows.shape[0]))
        totals = te.compute((2,), lambda j: te.sum(rows[tail, j] * tail, tail))
        return topi.reshape(rows * totals, [-1])

    def reference(data):
        rows = scipy.special.softmax(data, -1)
        return (rows * (np.arange(len(rows)) @ rows)).ravel()

    bb, inner, x = relax.BlockBuilder(), var("inner", ("k", 2)), var("x", ("n", 2))
    with bb.function("callee", [inner], private=True):
        callee = bb.emit_func_output(bb.emit_te(loops, {"data": inner}, primfunc_attrs={"op_pattern": 8}))
    data = X.reshape(3, 2)
    with bb.function("main", [x]):
        bb.emit_func_output([callee(x), callee(relax.op.concat([x, x])), callee(relax.const(data[:2]))])
    compiled = relax.VirtualMachine(relax.build(bb.get()))["main"](data)
    inlined = relay.create_executor("debug", relay.transform.Inline()(bb.get())).evaluate()(data)
    for *results, given in zip(compiled, inlined, [data, np.tile(data, (2, 1)), data[:2]], strict=True):
        for result in results:
            np.testing.assert_allclose(result.numpy(), reference(given), rtol=1e-5)
