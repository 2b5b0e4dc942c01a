"""The math library as the compiler uses it: exact without FastMath, libm on request, and fast everywhere."""

import ctypes.util
import warnings

import mpmath
import numpy as np
import pytest
import sanitizing
from tvmlite.transform import PassContext, PassWarning

import tvmlite as tvm
from tvmlite import approx, cli, fastmath, relax, relay, te, tir, topi
from tvmlite.errors import InputError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.passes._fast_math import with_counts
from tvmlite.relay.testing import TempOpAttr
from tvmlite.relay.transform import FastMath
from tvmlite.script import from_source

LIBM = {"tvmlite.math": "libm"}
TRUE = {
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "silu": lambda x: x / (1 + mpmath.exp(-x)),
    "gelu": lambda x: x * mpmath.ncdf(x),
}
X = np.append(np.random.default_rng(0).uniform(-9, 9, 60), [0, 1e30, -np.inf, np.nan]).astype("float32")
LOOPS = """
@T.prim_func
def loops(A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32")):
    for i in range(64):
        B[i] = T.sin(A[i]) + T.gelu(A[i])
"""


@relay.op.define("library_test.mish", pattern="elemwise", reference=lambda x: x * np.tanh(np.logaddexp(0, x)))
def mish(data, scale=1.0):
    return data * topi.tanh(topi.nn.softplus(data * scale))


def module(build, dtype="float32", shape=X.shape):
    return tvm.IRModule.from_expr(build(relay.var("x", shape=shape, dtype=dtype)))


def interpreted(mod, x=X):
    return relay.create_executor("debug", mod).evaluate()(x).numpy()


def filled(function, x=X):
    function(x, out := np.empty_like(x))
    return out


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def ulps(actual, function, x):
    with mpmath.workprec(200):
        true = [function(mpmath.mpf(float(each))) for each in x]
        gaps = [abs(float(got) - want) / float(np.spacing(abs(got))) for got, want in zip(actual, true)]
    return float(max(gaps))


def test_float16_is_rounded_once_unless_the_program_casts():
    x = np.arange(2**16, dtype="uint16").view("float16")
    once = interpreted(module(relay.exp, "float16", x.shape), x)
    twice = interpreted(
        module(lambda x: relay.exp(x.astype("float32")).astype("float16"), "float16", x.shape), x
    )
    differs = (once != twice) & ~np.isnan(x)
    assert differs.any()
    assert ulps(once[differs], mpmath.exp, x[differs]) < 0.5 < ulps(twice[differs], mpmath.exp, x[differs])


@pytest.mark.parametrize("name", TRUE)
@pytest.mark.parametrize(("dtype", "reach"), [("float32", 85), ("float64", 700)])
def test_what_libm_lacks_is_accurate_in_its_tails(name, dtype, reach):
    reach = {"gelu": (2 * reach) ** 0.5 - 0.3, "silu": reach + 6}.get(name, reach)
    x = np.append(np.linspace(-reach, reach, 97), np.linspace(-3, 3, 30)).astype(dtype)
    with PassContext(config=LIBM):
        assert ulps(interpreted(module(getattr(relay, name), dtype, x.shape), x), TRUE[name], x) < 5


def test_libm_is_the_c_library_in_builds_the_interpreter_and_folding():
    erff = ctypes.CDLL(ctypes.util.find_library("m")).erff
    erff.argtypes, erff.restype = [ctypes.c_float], ctypes.c_float
    x = np.linspace(-2, 2, 1000, dtype="float32")
    mod, expected = module(relay.erf, shape=x.shape), np.float32([erff(each) for each in x])
    exact = relay.build(mod)  # First, so that its source is in the cache.
    with PassContext(config=LIBM):
        compiled, run = relay.build(mod), relay.create_executor("debug", mod).evaluate()
        folded = relay.transform.FoldConstant()(tvm.IRModule.from_expr(relay.erf(relay.const(x))))
    for actual in (compiled.run(x)[0], run(x).numpy(), folded["main"].body.value):
        assert_same(actual, expected)
    assert "math.erff(" in compiled.lib.get_source() and "math.erff(" not in exact.lib.get_source()
    assert_same(exact.run(x)[0], interpreted(mod, x))
    assert ulps(exact.run(x)[0], mpmath.erf, x) <= 0.5


@pytest.mark.skipif(sanitizing.IS_ON, reason="checks stay scalar")
def test_exact_kernels_vectorise_in_a_fused_loop():
    # These have the longest lists of exceptions, which a C compiler is tempted to turn into a switch.
    x, half = relay.var("x", shape=(256,)), relay.var("half", shape=(256,), dtype="float16")
    report = relay.explain(
        relay.Function([x, half], relay.Tuple([relay.log(x) * x, -relay.sigmoid(half)])), measure=False
    )
    assert [kernel.status for kernel in report.kernels] == ["vectorised"] * 2


def test_another_math_is_refused(tmp_path, capsys):
    with pytest.raises(InputError, match="takes 'default' or 'libm', not 'sleef'"):
        PassContext(config={"tvmlite.math": "sleef"})
    (model := tmp_path / "m.relay").write_text(module(relay.log).astext())
    assert cli.main(["explain", str(model), "--math", "libm", "--no-compile", "--full"]) == 0
    assert "math.logf(" in capsys.readouterr().out


def test_the_activations_have_their_usual_names():
    x = relay.var("x", shape=(2,))
    for name in ("gelu", "silu", "softplus"):
        assert {getattr(each, name)(x).op_name for each in (relay, relay.nn, relax.op.nn)} == {name}
    values = np.float32([-1, 3])
    mod = tvm.IRModule.from_expr(relax.op.nn.softplus(x, beta=2.0, threshold=5.0))
    np.testing.assert_allclose(interpreted(mod, values), [np.log1p(np.exp(-2)) / 2, 3], rtol=2e-7)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_fast_math_replaces_a_function_if_its_dtype_has_a_kernel(name):
    for dtype in ("float16", "float32", "float64"):
        with warnings.catch_warnings(action="error"):
            fast = FastMath()(module(getattr(relay, name), dtype))
        has_kernel = dtype != "float64" or dtype in DEFINITIONS[name].ulps
        assert fast["main"].body.op_name == "fast_" * has_kernel + name
    assert_same(interpreted(FastMath()(module(getattr(relay, name)))), getattr(fastmath, name)(X))


def test_fast_math_reaches_into_a_users_op():
    mod = module(lambda x: relay.nn.log_softmax(mish(relay.tanh(x))))
    assert with_counts(FastMath(), mod)[1] == {"tanh": 2, "softplus": 1, "nn.log_softmax": 1}
    assert with_counts(FastMath(ops=["softplus"]), mod)[1] == {"softplus": 1}
    assert with_counts(FastMath(ops="softplus"), mod)[1] == {"softplus": 1}
    assert with_counts(FastMath(ops=["library_test.mish"]), mod)[1] == {"tanh": 1, "softplus": 1}
    fast = FastMath()(mod)
    assert with_counts(FastMath(), fast)[1] == {}
    for again in (relay.parse(fast.astext()), from_source(fast.script())):
        tvm.ir.assert_structural_equal(again, fast)

    with np.errstate(invalid="ignore"):
        expected = X * fastmath.tanh(fastmath.softplus(X))
    assert_same(interpreted(FastMath(ops=["tanh"])(FastMath(ops=["softplus"])(module(mish)))), expected)
    with PassContext(opt_level=4):
        compiled = relay.build(module(lambda x: -mish(x)))
    assert len(compiled.lib.function_names()) == 1
    assert_same(compiled.run(X)[0], -expected)


def test_fast_math_reaches_into_loop_functions():
    loops, expected = from_source(LOOPS), fastmath.sin(X) + fastmath.gelu(X)
    x = relax.Var("x", type_ := relax.TensorStructInfo(X.shape, "float32"))
    main = relax.Function([x], relax.call_tir(loops, [x], type_))
    for mod in (tvm.IRModule({"main": main, "loops": loops}), tvm.IRModule({"main": main})):
        fast, counts = with_counts(FastMath(), mod)
        assert counts == {"sin": 1, "gelu": 1}
        assert_same(interpreted(fast), expected)
    with PassContext(required_pass=["FastMath"]):
        assert_same(filled(tvm.build(loops)), expected)
        lowered = tvm.lower(loops)
    assert_same(filled(lambda *arrays: tir.interpret(from_source(lowered.script()), *arrays)), expected)


@pytest.mark.parametrize(
    ("context", "call"),
    [
        ({"opt_level": 3}, "T.tanh("),
        ({"opt_level": 4}, '"fast_tanh_f32"'),
        ({"opt_level": 4, "disabled_pass": ["FastMath"]}, "T.tanh("),
        ({"opt_level": 4, "config": {"relay.FastMath.table": "published"}}, '"published_tanh_f32"'),
    ],
)
def test_a_schedule_is_under_the_same_gate(context, call):
    A = te.placeholder((4,))
    B = te.compute((4,), lambda i: te.tanh(A[i]))
    with PassContext(**context):
        assert call in tvm.lower(te.create_schedule(B.op), [A, B]).script()


def test_a_tolerance_that_cannot_be_met_warns_in_loops_too():
    with pytest.warns(PassWarning, match="no float32 (sin|gelu) within rtol=1e-09"):
        assert "T.sin(" in FastMath(rtol=1e-9)(tvm.IRModule.from_expr(from_source(LOOPS))).script()


@pytest.fixture(scope="module")
def record():
    return approx.fit("x * tanh(log(1 + exp(x)))", (-1, 2), rtol=1e-3)


@pytest.fixture
def registered(record):
    with TempOpAttr("library_test.mish", "TFastForm.float32", None):
        relay.op.register_fast_form("library_test.mish", record, level=11)
        yield record


def test_a_fast_form_serves_its_interval_and_the_formula_the_rest(registered):
    with np.errstate(invalid="ignore"):
        exact = interpreted(module(lambda x: x * relay.tanh(relay.softplus(x))))
        expected = np.where((X >= -1) & (X <= 2), registered(X), exact)
    assert 5 < (expected != exact).sum() < 30
    with PassContext(required_pass=["FastMath"], config={"relay.FastMath.rtol": 1e-3}):
        assert_same(relay.build(module(mish)).run(X)[0], expected)
    assert_same(interpreted(relay.parse(FastMath()(FastMath()(module(mish))).astext())), expected)


def test_a_fast_form_is_only_for_its_dtype_attributes_and_tolerance(registered):
    def is_used(fast_math, mod):
        return "library_test.mish" in with_counts(fast_math, mod)[1]

    assert is_used(FastMath(), module(mish))
    assert not is_used(FastMath(), module(mish, "float64"))
    assert not is_used(FastMath(), module(lambda x: mish(x, scale=2.0)))
    assert not is_used(FastMath(ops=["exp"]), module(mish))
    with pytest.warns(PassWarning) as caught:
        assert not is_used(FastMath(rtol=1e-9), module(mish))
    assert "leaves out the fast form of library_test.mish" in str(caught[0].message)


def test_a_library_function_takes_its_fast_form_everywhere():
    clamped = approx.fit("tanh(x)", (-2, 2), rtol=1e-2, outside="clamp")
    with TempOpAttr("tanh", "TFastForm.float32", None):
        relay.op.register_fast_form("tanh", clamped, level=11)
        fast = FastMath()(module(lambda x: relay.tanh(x) + mish(x)))
    with np.errstate(invalid="ignore"):
        assert_same(interpreted(fast), clamped(X) + X * clamped(fastmath.softplus(X)))
    assert FastMath()(module(relay.tanh))["main"].body.op_name == "fast_tanh"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("silu", r"is not the function of silu: at .* it gives"),
        ("nn.softmax", "not a function of each float32 element"),
        ("add", "not a function of each float32 element"),
        ("clip", "a default for each attribute"),
    ],
)
def test_a_fast_form_of_something_else_is_refused(record, name, message):
    with pytest.raises(InputError, match=message):
        relay.op.register_fast_form(name, record)
