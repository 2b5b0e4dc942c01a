import pickle

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir import Op, assert_structural_equal, structural_equal, structural_hash


def run(function, *args, kind="debug", **kwargs):
    return relay.create_executor(kind).evaluate(function)(*args, **kwargs)


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3), (3,)), ((), (4,)), ((5, 1, 3), (4, 1)), ((0, 1), (3,)), ((), ())]
)
def test_broadcasting_is_numpys(left, right):
    total = relay.var("a", shape=left) + relay.var("b", shape=right)
    assert total.checked_type.shape == np.broadcast_shapes(left, right)


def test_type_error_names_the_op_its_types_and_the_place():
    x, y = relay.var("x", shape=(2, 3)), relay.var("y", shape=(4,))
    mod = tvm.IRModule.from_expr(relay.tanh(relay.add(relay.exp(x), y)))
    with pytest.raises(TypeCheckError) as error:
        relay.transform.InferType()(mod)
    message = str(error.value)
    assert "add to (Tensor[(2, 3), float32], Tensor[(4), float32])" in message
    assert "line 3" in message
    assert "->   3 |   %1 = add(%0, %y);" in message


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda x: relay.exp(x.astype("int32")), TypeCheckError, "floats"),
        (lambda x: x + x.astype("float64"), TypeCheckError, "astype"),
        (lambda x: x.astype("int8") + 300, TypeCheckError, "int8"),
        (lambda x: x + relay.var("w"), TypeCheckError, "%w"),
        (lambda x: relay.TupleGetItem(relay.Tuple([x]), 1), TypeCheckError, "no field 1"),
        (lambda x: relay.If(x > 0.0, x, x), TypeCheckError, "scalar bool"),
        (lambda x: relay.If(relay.const(True), x, x > 0.0), TypeCheckError, "branches"),
        (lambda x: relay.Function([], x), TypeCheckError, "closures"),
        (lambda x: relay.exp(relay.Tuple([x])), TypeCheckError, "must be a tensor"),
        (lambda x: relay.exp(np.ones(3)), TypeCheckError, "relay.const"),
        (lambda x: relay.reshape(x, x.astype("int32")), UnsupportedError, "newshape"),
        (lambda x: relay.GlobalVar("absent")(x), TypeCheckError, "@absent"),
        (lambda x: relay.var("y", shape=(-1,)), InputError, "relay.Any"),
        (lambda x: relay.var("y", shape=(1,), dtype="float8"), UnsupportedError, "float16"),
        (lambda x: relay.var("y", shape=(1,) * 33), UnsupportedError, "32 axes"),
        (lambda x: relay.var("y", shape=(2**30, 2**30)), UnsupportedError, "limit"),
        (lambda x: relay.Call(Op.get("exp"), [x], {"axis": 1}), InputError, "no attribute"),
        (lambda x: Op.get("tahn"), InputError, "'tan"),
        (lambda x: relay.const(2**40), InputError, "int64"),
    ],
)
def test_bad_programs_are_explained(make, error, words):
    with pytest.raises(error, match=words):
        make(relay.var("x", shape=(3,))).checked_type  # noqa: B018


def test_untyped_weights_get_their_types():
    x = relay.var("x", shape=("n", 3, 8, 8))
    y = relay.nn.conv2d(x, relay.var("w"), channels=6, kernel_size=3)
    y = relay.nn.dense(relay.nn.batch_flatten(relay.nn.bias_add(y, relay.var("b"))), relay.var("d"), units=5)
    main = relay.transform.InferType()(tvm.IRModule.from_expr(y))["main"]
    assert [param.checked_type.shape for param in main.params[1:]] == [(6, 3, 3, 3), (6,), (5, 216)]
    assert str(main.ret_type) == "Tensor[(n, 5), float32]"


def test_nodes_and_constants_cannot_change():
    source = np.ones(3, "float32")
    constant = relay.const(source)
    source[0] = 5
    assert constant.data.numpy().tolist() == [1, 1, 1]
    with pytest.raises(AttributeError, match="immutable"):
        constant.value = source
    with pytest.raises(ValueError, match="read-only"):
        constant.data[0] = 2


def test_text_is_relays():
    a = relay.var("a", shape=(4,))
    text = tvm.IRModule.from_expr(relay.exp(a) + 1.0).astext()
    assert text == (
        '#[version = "0.0.5"]\ndef @main(%a: Tensor[(4), float32]) {\n  %0 = exp(%a);\n  add(%0, 1f)\n}\n'
    )


def program(name="x", constant=0.0, share=True, axis=0, size=None):
    x = relay.var(name, shape=(size or relay.Any(), 2))
    first = relay.exp(x)
    return relay.Function([x], relay.sum(first * (first if share else relay.exp(x)), axis) + constant)


def test_structural_equality_ignores_names_only():
    assert structural_equal(program("x"), program("y"))
    assert structural_hash(program("x")) == structural_hash(program("y"))
    for other in (program(constant=-0.0), program(share=False), program(axis=1), program(size=3)):
        assert not structural_equal(program(), other)
        assert structural_hash(program()) != structural_hash(other)


def test_constants_compare_by_dtype_shape_and_bytes():
    ones = [relay.const(1), relay.const(1.0), relay.const(True), relay.const([1]), relay.const(1, "uint32")]
    assert [structural_equal(ones[0], other) for other in ones] == [True, False, False, False, False]
    assert structural_equal(relay.const(np.nan), relay.const(np.nan))


def test_free_variables_are_themselves_unless_mapped():
    x, y = relay.var("x", shape=(1,)), relay.var("x", shape=(1,))
    assert not structural_equal(-x, -y)
    assert structural_equal(-x, -y, map_free_vars=True)
    assert not structural_equal(x - y, x - x, map_free_vars=True)


def test_assert_structural_equal_points_at_the_difference():
    with pytest.raises(ValueError, match=r"(?s)Left.*-> +4 .*axis=0.*Right.*-> +4 .*axis=1"):
        assert_structural_equal(program(axis=0), program(axis=1))


def test_visitors_see_each_node_once_and_mutators_keep_sharing():
    class Names(relay.ExprVisitor):
        def __init__(self):
            super().__init__()
            self.seen = []

        def visit_call(self, call):
            self.seen.append(call.op.name)
            super().visit_call(call)

    class ExpToTanh(relay.ExprMutator):
        def visit_call(self, call):
            call = super().visit_call(call)
            return relay.tanh(*call.args) if call.op == Op.get("exp") else call

    names = Names()
    names.visit(ExpToTanh().visit(program()))
    assert names.seen == ["add", "sum", "multiply", "tanh"]
    untouched = program()
    assert relay.ExprMutator().visit(untouched) is untouched


def test_a_chain_of_20000_nodes_never_recurses():
    x = y = relay.var("x", shape=(2,), dtype="int32")
    for step in range(10_000):
        y = relay.negative(y) + x if step else y + x
    mod = relay.transform.InferType()(tvm.IRModule.from_expr(y))
    assert mod.astext().count("\n") > 19_000
    assert structural_equal(pickle.loads(pickle.dumps(mod)), mod)
    assert relay.ExprMutator().visit(mod["main"]) is mod["main"]
    with relay.build_config(opt_level=3):
        optimized, _ = relay.optimize(mod)
    assert run(optimized["main"], [3, 4]).numpy().tolist() == [-3, -4]


def countdown():
    """sum(1..n), by recursion."""
    total, n = relay.GlobalVar("total"), relay.var("n", shape=(), dtype="int64")
    mod = tvm.IRModule()
    body = relay.If(relay.equal(n, 0), n, n + total(n - 1))
    mod[total] = relay.Function([n], body, relay.TensorType((), "int64"))
    m = relay.var("m", shape=(), dtype="int64")
    mod["main"] = relay.Function([m], total(m))
    return mod


@pytest.mark.parametrize("kind", ["debug", "vm"])
def test_recursion_runs_in_the_interpreter(kind):
    assert relay.create_executor(kind, countdown()).evaluate()(3000).numpy() == 3000 * 3001 // 2


def test_build_says_that_control_flow_needs_the_interpreter():
    x = relay.var("x", shape=())
    for mod in (countdown(), relay.Function([x], relay.If(x > 0.0, x, -x))):
        with pytest.raises(UnsupportedError, match="create_executor"):
            relay.build(mod)


def test_endless_recursion_is_an_error(monkeypatch):
    monkeypatch.setattr("tvmlite.driver._interpreter.MAX_CALL_DEPTH", 50)
    with pytest.raises(UnsupportedError, match="recursion"):
        relay.create_executor("debug", countdown()).evaluate()(-1)


def test_only_the_chosen_branch_is_run():
    flag, index = relay.var("flag", shape=(), dtype="bool"), relay.var("index", shape=(), dtype="int32")
    picked = relay.take(relay.const([1.0, 2.0]), index, mode="raise")
    function = relay.Function([flag, index], relay.If(flag, picked, relay.const(0.0)))
    assert run(function, False, 9).numpy() == 0
    with pytest.raises(IndexError, match="9"):
        run(function, True, 9)


def test_functions_are_polymorphic_in_their_sizes():
    v = relay.var("v", shape=("n",))
    (n,) = v.checked_type.shape
    doubled = relay.Function([v], relay.concatenate([v, relay.arange(n)]))
    x, held = relay.var("x", shape=("m",)), relay.var("held")
    main = relay.Function([x], relay.Let(held, doubled(x), doubled(held)))
    inlined = relay.transform.Inline()(tvm.IRModule.from_expr(main))["main"]
    assert str(inlined.ret_type) == "Tensor[(4*m), float32]"
    for function in (main, inlined):
        assert run(function, [7.0]).numpy().tolist() == [7, 0, 0, 1]


def test_users_ops_in_both_styles_run_fold_and_fuse():
    @relay.op.define("test.scale", pattern=relay.op.OpPattern.ELEMWISE)
    def scale(data, factor=2.0):
        """Multiply by a constant."""
        return te.compute(data.shape, lambda *i: data[i] * factor)

    relay.op.op.register("test.halve", "Halve.")
    halve = relay.op.get("test.halve")
    halve.set_num_inputs(1)
    halve.add_type_rel("Identity")
    relay.op.register_pattern("test.halve", relay.op.OpPattern.ELEMWISE)
    relay.op.register_compute("test.halve", lambda attrs, inputs, out_type: [inputs[0] / 2.0])

    assert Op.get("test.scale").description == "Multiply by a constant."
    assert {"test.scale", "test.halve"} <= set(Op.list_op_names())
    assert Op.get("test.scale").get_attr("TOpPattern") == 0
    x = relay.var("x", shape=(2,))
    function = relay.Function([x], relay.Call(halve, [scale(x, factor=6.0)]) + scale(relay.const(4.0)))
    lib = relay.build(function)
    assert lib.lib.function_names() == ["tvmgen_default_fused_test_scale_test_halve_add"]
    assert lib.run([1, 2])[0].tolist() == run(function, [1, 2]).numpy().tolist() == [11, 14]
    with pytest.raises(InputError, match="already registered"):
        relay.op.op.register("add")


def test_a_parameter_of_one_function_can_be_free_outside_it():
    x = relay.var("x", shape=(2,))
    negate = relay.Function([x], -x)
    assert (relay.analysis.free_vars(negate), relay.analysis.free_vars(negate(x))) == ([], [x])


def test_a_users_formula_may_not_read_outside_its_input():
    shift = relay.op.define("test.shift", lambda x: te.compute(x.shape, lambda i: x[i + 1]))
    with pytest.raises(TypeCheckError, match="at 4 on an axis of size 4"):
        run(shift(relay.var("x", shape=(4,))))

    head = relay.op.define("test.head", lambda x, y: te.compute(y.shape, lambda i: x[i]), num_inputs=2)
    call, data = head(relay.var("x", shape=("n",)), relay.var("y", shape=("m",))), np.float32([1, 2, 3])
    assert run(call, data, data[:2]).numpy().tolist() == [1, 2]
    assert run(call, data[:0], data[:0]).shape == (0,)
    with pytest.raises(InputError, match="reads outside"):
        run(call, data[:2], data)


def test_a_module_is_not_listed_again_for_each_function(monkeypatch):
    def listings(count):
        x = relay.var("x", shape=(2,))
        names = [relay.GlobalVar(f"f{number}") for number in range(count)]
        functions = {name: relay.Function([x], -x) for name in names}
        module = tvm.IRModule.from_expr(relay.Tuple([name(x) for name in names]), functions)
        calls.clear()
        relay.transform.Inline()(module)
        return len(calls)

    calls, items = [], tvm.IRModule.items
    monkeypatch.setattr(tvm.IRModule, "items", lambda module: calls.append(module) or items(module))
    assert listings(20) == listings(2) > 0


def test_an_attribute_may_be_called_key():
    assert tvm.ir.Attrs({"key": 3}).key == 3


def test_a_registered_compute_may_not_read_outside_its_input():
    relay.op.register("test.next")
    Op.get("test.next").add_type_rel("Identity")
    relay.op.register_compute("test.next", lambda _, xs, out: [te.compute(out.shape, lambda i: xs[0][i + 1])])
    with pytest.raises(InputError, match="at 4 on an axis of size 4"):
        run(relay.Call(Op.get("test.next"), [relay.var("x", shape=(4,))]), np.zeros(4, "float32"))


def test_numbers_do_not_take_the_dtype_of_a_condition():
    assert relay.where(relay.var("x", shape=(2,)) > 0, 1.0, 0.0).checked_type.dtype == "float32"
