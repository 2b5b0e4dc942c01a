"""Programs that call registered Python functions."""

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relax, relay
from tvmlite.errors import InputError, UnsupportedError

op, Tensor = relax.op, relax.TensorStructInfo
X = np.linspace(-2, 2, 6, dtype="float32")


@tvm.register_func("test.sort", override=True)
def sort(data, values, order):
    values.copyfrom(np.sort(data.numpy()))
    order.copyfrom(np.argsort(data.numpy()))


def calling(name, *args):
    return relax.call_dps_packed(name, args, args[0].struct_info)


def test_what_lies_between_python_calls_is_compiled(tmp_path):
    x = relax.Var("x", Tensor(["n"]))
    (n,), early = x.struct_info.shape, op.tanh(x)
    doubled = op.concat([early, -x * op.exp(relax.const(1.0))])
    both = relax.call_dps_packed("test.sort", doubled, out_ty=[Tensor([2 * n]), Tensor([2 * n], "int64")])
    values, order = relax.TupleGetItem(both, 0), relax.TupleGetItem(both, 1)
    # The second stage sees only 2 * n, and `early` skips it.
    function = relax.Function(
        [x], relax.Tuple([values * op.exp(relax.const(1.0)), relax.Tuple([order, early])])
    )
    built = relax.build(function)
    assert [stage.lib.function_names() for stage in built.modules["main"].stages][1] == [
        "tvmgen_main_fused_multiply"
    ]

    for data in (X, X[:2]):
        result, (positions, squashed) = relax.VirtualMachine(built)["main"](data)
        expected = np.concatenate([np.tanh(data), -data * np.e])
        np.testing.assert_allclose(result.numpy(), np.sort(expected) * np.e, 1e-5)
        np.testing.assert_array_equal(positions.numpy(), np.argsort(expected))
        np.testing.assert_allclose(squashed.numpy(), np.tanh(data), 1e-5)
    with pytest.raises(InputError, match="must have dtype float32"):
        relax.VirtualMachine(built)["main"](X.astype("float64"))
    with pytest.raises(UnsupportedError, match=r"cannot hold calls to Python functions \(test\.sort\)"):
        built.export_library(tmp_path / "main.tar")
    with pytest.raises(UnsupportedError, match=r"Use relax\.build"):
        relay.build(function)


def test_a_function_is_looked_up_at_each_call_even_on_constants():
    function = relax.Function([], calling("test.late", relax.const(X)))
    passes = [relay.transform.FoldConstant(), relax.transform.LegalizeOps()]
    mod = tvm.transform.Sequential(passes)(tvm.IRModule.from_expr(function))
    main = relax.VirtualMachine(relax.build(mod))["main"]
    with pytest.raises(InputError, match=r"no function is registered as 'test\.late'"):
        main()
    for factor in (2, 3):
        tvm.register_global_func("test.late", lambda a, out, by=factor: out.copyfrom(a.numpy() * by), True)
        np.testing.assert_array_equal(main().numpy(), X * factor)
    np.testing.assert_array_equal(relay.create_executor("vm", mod).evaluate()().numpy(), X * 3)


def test_mistakes_with_registered_functions_are_named():
    assert tvm.get_global_func("test.sort") is sort
    assert tvm.get_global_func("test.absent", allow_missing=True) is None
    with pytest.raises(InputError, match="override=True"):
        tvm.register_func("test.sort", sort, override=False)
    tvm.register_func("test.returns", lambda a, out: a.numpy() + 1, override=True)
    with pytest.raises(InputError, match="must write it into its last argument"):
        relay.create_executor().evaluate(calling("test.returns", relax.const(X)))
