"""`@R.function`, and the script that graph functions and modules print."""

import inspect

import numpy as np
import pytest
import random_graphs
import random_programs
import scipy.special

import tvmlite as tvm
from tvmlite import relax, relay, te
from tvmlite.errors import ParseError, UnsupportedError
from tvmlite.script import from_source
from tvmlite.script import ir as I
from tvmlite.script import relax as R
from tvmlite.script import tir as T

X = np.linspace(-2, 2, 6, dtype="float32")


def interpret(program, *args):
    mod = program if isinstance(program, tvm.IRModule) else tvm.IRModule.from_expr(program)
    return relay.create_executor("debug", mod).evaluate()(*args)


def assert_reads_back(program):
    tvm.ir.assert_structural_equal(from_source(program.script(show_meta=True)), program)


@I.ir_module
class Everything:
    I.module_attrs({"origin": "test"})

    @R.function
    def main(x: R.Tensor(("n",), "float32"), flag: R.Tensor((), "bool")) -> R.Tuple(R.Tensor, R.Tensor):
        n = T.int64()
        cls = Everything
        with R.dataflow():
            twice: R.Tensor((2 * n,), "float32") = R.concat((x, R.erf(x)))
            rows = R.reshape(cls.squash(twice), R.shape([2, n]))
            top, bottom = R.split(rows, 2)
            R.output(top, bottom)
        if flag:  # noqa: SIM108
            chosen = top * 2.0
        else:
            chosen = R.nn.relu(bottom) + R.const(1, "float32")
        return chosen, R.sum(x)

    @R.function(private=True)
    def squash(y: R.Tensor(("k",), "float32")):
        R.func_attr({"note": [1, "two"]})
        return relax.op.tanh(y)


def test_a_script_means_what_it_says():
    for flag, expected in [(True, 2 * np.tanh(X)), (False, np.maximum(np.tanh(scipy.special.erf(X)), 0) + 1)]:
        chosen, total = interpret(Everything, X, flag)
        np.testing.assert_allclose(chosen.numpy(), [expected], 1e-6)
        np.testing.assert_allclose(total.numpy(), 0, atol=1e-6)
    assert Everything.attrs == {"origin": "test"}
    assert Everything["squash"].attrs == {"Private": 1, "note": (1, "two")}
    assert "top: R.Tensor((1, n), dtype=" in Everything.script()
    assert_reads_back(Everything)


def test_a_function_may_be_recursive_if_it_declares_its_result():
    text = """
    @I.ir_module
    class Halving:
        @R.function
        def main(x: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
            return R.const(0) if x == 0 else Halving.main(x // 2) + 1
    """
    assert interpret(from_source(text), 1000).numpy() == 10
    assert_reads_back(from_source(text))
    with pytest.raises(ParseError, match="recursive, so it needs a result type"):
        from_source(text.replace(' -> R.Tensor((), "int32")', ""))


def test_a_users_op_has_a_name_in_scripts():
    relay.op.define("scripted.shift", lambda x, by=1.0: te.compute(x.shape, lambda i: x[i] + by))

    @R.function
    def main(x: R.Tensor(dtype="float32", ndim=1)):
        return R.scripted.shift(R.fast_exp(x), by=3.0)

    np.testing.assert_allclose(interpret(main, X).numpy(), np.exp(X) + 3, 1e-6)
    assert "R.scripted.shift(lv, by=3.0)" in main.script()
    assert_reads_back(main)


def test_a_call_that_relax_cannot_make_is_spelt_by_the_registry():
    x = relay.var("x", shape=(2, 3))
    function = relay.Function([x], relay.sum(relay.transpose(x), axis=0, exclude=True))
    assert "R.permute_dims(x)" in function.script()
    assert 'R.call_op("sum", lv, axis=0, exclude=True)' in function.script()
    assert_reads_back(function)


def test_large_constants_are_written_on_request_or_passed_in():
    weight = relax.const(np.random.default_rng(0).normal(size=(6, 6)), "float32")
    x = relay.var("x", shape=(6,))
    function = relax.Function([x], relax.op.matmul(x, weight) + relax.const(X / 10))
    assert_reads_back(function)
    assert_reads_back(relax.Function([], relax.const(np.arange(500_000), "float32")))
    with pytest.raises(ParseError, match="show_meta=True"):
        from_source(function.script())
    given = from_source(function.script(), {"metadata": {"relax.expr.Constant": [weight]}})
    tvm.ir.assert_structural_equal(given, function)


@pytest.mark.filterwarnings("ignore:with ceil_mode")
def test_random_programs_read_back():
    for seed in range(3):
        assert_reads_back(relay.transform.FuseOps()(random_graphs.Graph(seed, size=12).module))
    spelt = 0
    for seed in range(30):
        mod = relay.transform.ToGraphNormalForm()(random_programs.random_module(seed))
        try:
            mod.script()
        except UnsupportedError as error:
            assert "two functions" in str(error)
        else:
            assert_reads_back(mod)
            spelt += 1
    assert spelt >= 10


def test_show_prints_relays_text_for_what_has_no_script(capsys):
    x, y = relay.var("x", shape=(2,)), relay.var("y")
    mod = tvm.IRModule.from_expr(relay.Let(y, -x, y))
    with pytest.raises(UnsupportedError, match="ToGraphNormalForm"):
        mod.script()
    mod.show()
    assert "let %y = negative(%x)" in capsys.readouterr().out


def test_an_error_shows_the_users_line():
    with pytest.raises(tvm.error.DiagnosticError) as caught:

        @R.function
        def main(x: R.Tensor((2, 3), "float32")):
            y = R.exp(x)
            return R.matmul(x, y)

    line = inspect.currentframe().f_lineno - 2
    assert f"test_graph_script.py:{line}: cannot apply nn.matmul" in str(caught.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = R.relu(x)", "Did you mean R.nn.relu"),
        ("y = R.mutliply(x, x)", "Did you mean R.multiply"),
        ("y: R.Tensor((3,), 'float32') = x + x", r"expected Tensor\[\(3\)"),
        ("y: R.Tensor(dtype='int32') = x", "expected a tensor of int32"),
        ("y: R.Tensor(('2 +',), 'float32') = x", "is not a size"),
        ("y = x[0]", "strided_slice"),
        ("y = R.match_cast(x, R.Tensor)", "not supported"),
        ("y = R.call_dps_packed('f', x)", "give the result's type"),
        ("y = R.from_base64('AAAA', R.Tensor((2,), 'float32'))", "not base64 for"),
        ("y = metadata['relax.expr.Constant'][0]", "show_meta=True"),
        ("R.exp(x)", "give it a name"),
        ("R.output(x)", "last line of"),
        ("for i in range(3): y = x", "BlockBuilder"),
        ("if x: y = x", "needs an else"),
        ("return x", "return comes once"),
        ("y = x.__class__", "cannot read its '__class__'"),
        ("y = R.exp.__globals__", "cannot read its '__globals__'"),
        ("y = R.nn._prefix", "there is no op _prefix"),
        ("y = R.np", "there is no R.np"),
        ("y = open('file', 'w')", "open is not defined"),
    ],
)
def test_a_bad_line_is_named(body, message):
    with pytest.raises(ParseError, match=rf"(?s)<script>:3: .*{message}"):
        from_source(f"@R.function\ndef main(x: R.Tensor((2,), 'float32')):\n    {body}\n    return y")


def test_a_dataflow_block_hides_what_it_does_not_output():
    text = "@R.function\ndef f(x: R.Tensor((2,), 'int8')):\n with R.dataflow():\n  y = -x\n return y"
    with pytest.raises(ParseError, match=r":5: y is inside a dataflow block; list it in R\.output"):
        from_source(text)
    with pytest.raises(ParseError, match=":2: a parameter needs a shape and a dtype"):
        from_source(text.replace("((2,), 'int8')", ""))
