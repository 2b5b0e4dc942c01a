"""FastMath with atol: which expressions it finds, and that their fits keep the tolerance on any input."""

import dataclasses
import functools

import numpy as np
import pytest
from scipy import special

import tvmlite as tvm
from tvmlite import IRModule, relay, te
from tvmlite.cli import main
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.mathlib._whole import _cached, _search, _text
from tvmlite.mathlib._whole._proof import proven
from tvmlite.passes._whole_expressions import expressions_in
from tvmlite.tir._fast_math import Request

TOLERANCE = 1e-2
c = relay.const


def mish(x):
    return x * relay.tanh(relay.log(relay.exp(x) + c(1.0)))


# One of each form; a choice; and a side that never settles.
CASES = {
    "mish": (mish, lambda x: x * np.tanh(np.logaddexp(0, x))),
    "gelu": (
        lambda x: x * c(0.5) * (relay.erf(x / c(2**0.5)) + c(1.0)),
        lambda x: x * special.ndtr(x),
    ),
    "odd": (lambda x: relay.tanh(relay.erf(x)) + x, lambda x: np.tanh(special.erf(x)) + x),
    "even": (lambda x: relay.erf(relay.exp(-x * x)), lambda x: special.erf(np.exp(-x * x))),
    "elu": (
        lambda x: relay.where(relay.greater(x, c(0.0)), x, relay.exp(x) - c(1.0)),
        lambda x: np.where(x > 0, x, np.expm1(x)),
    ),
    "unsettled": (
        lambda x: relay.tanh(x * c(0.25)) * relay.exp(x * c(0.125)),
        lambda x: np.tanh(x / 4) * np.exp(x / 8),
    ),
}


def module(build, shape=(4,), dtype="float32"):
    x = relay.var("x", shape=shape, dtype=dtype)
    return relay.transform.InferType()(IRModule.from_expr(relay.Function([x], build(x))))


def fast(mod, **options):
    return relay.transform.FastMath(TOLERANCE, atol=TOLERANCE, **options)(mod)


def interpret(mod, x):
    return relay.create_executor("debug", mod).evaluate()(x)


@functools.cache
def inputs():
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 2**32, 4000).astype("uint32").view("float32")
    edges = np.float32([0, 1e-45, 8, 12, 16, np.finfo("float32").max, np.inf, np.nan])
    edges = np.concatenate([edges, np.nextafter(edges[:5], np.float32(99))])
    usual = np.linspace(-7, 7, 8000, dtype="float32")  # Whole stretches have no rare lane.
    return np.concatenate([usual, rng.uniform(-40, 40, 4000).astype("float32"), anything, edges, -edges])


@functools.cache
def fitted(name):
    return fast(module(CASES[name][0], inputs().shape))


@pytest.mark.parametrize("name", CASES)
def test_the_bound_holds_inside_and_the_formula_outside(name):
    call, x = fitted(name)["main"].body, inputs()
    assert call.op.name == "fast_expression" and isinstance(call.args[0], relay.Var)
    assert max(call.attrs.rtol, call.attrs.atol) <= TOLERANCE
    actual, (low, high) = interpret(fitted(name), x).numpy(), call.attrs.interval
    assert (high > 1e38) == (name != "unsettled")
    inside = (low <= x) & (x <= high)
    with np.errstate(all="ignore"):
        truth = CASES[name][1](x[inside].astype("float64"))
    np.testing.assert_allclose(actual[inside], truth, call.attrs.rtol, call.attrs.atol)
    exact = interpret(module(CASES[name][0], x.shape), x).numpy()
    np.testing.assert_allclose(actual[~inside], exact[~inside], rtol=2e-6)


def test_symmetries_are_found():
    forms = {name: fitted(name)["main"].body.attrs.form for name in ("mish", "gelu", "odd")}
    assert forms == {"mish": "plain", "gelu": "folded", "odd": "odd"}


def test_text_compiled_code_and_an_export_give_the_interpreters_bits(tmp_path):
    x, names = inputs(), ("mish", "unsettled")
    mod = fast(module(lambda x: relay.Tuple([CASES[name][0](x) for name in names]), x.shape))
    parsed = relay.parse(mod.astext())
    assert tvm.ir.structural_equal(parsed, mod)
    assert tvm.ir.structural_equal(fast(mod), mod)
    relay.build(parsed).export_library(tmp_path / "model.tvml")
    loaded = tvm.runtime.load_module(tmp_path / "model.tvml")
    order = np.random.default_rng(1).permutation(len(x))
    for expected, actual, shuffled in zip(interpret(mod, x), loaded.run(x), loaded.run(x[order])):
        np.testing.assert_array_equal(actual, expected.numpy())
        np.testing.assert_array_equal(shuffled, actual[order])


@pytest.fixture
def found(monkeypatch):
    """The formulas and reasons, with no search."""
    monkeypatch.setattr("tvmlite.passes._whole_expressions.fit_or_reason", lambda *_: "not tried")

    def of(build, **options):
        return [
            (x.formula, x.reason) for x in expressions_in(module(build, **options)["main"], Request(atol=0.1))
        ]

    return of


def shared(x):
    return relay.Tuple([inner := relay.tanh(x * c(2.0)), relay.exp(inner) - inner])


@pytest.mark.parametrize(
    ("build", "formulas"),
    [
        (lambda x: x + mish(x), ["x + x * tanh(log(exp(x) + 1))"]),
        (lambda x: relay.sum(relay.sin(relay.nn.softmax(x) - c(-0.5))), ["sin(x - -0.5)"]),
        (lambda x: relay.exp(x) * relay.erf(relay.reverse(x, 0)), ["exp(x)", "erf(x)"]),
        (lambda x: relay.tanh(x * c(np.float32([1, 2, 3, 4]))), ["tanh(x)"]),
        (lambda x: relay.tanh(x * c(np.float32([[2]]))), ["tanh(x)"]),
        (lambda x: relay.exp(relay.floor(relay.tanh(x))), ["tanh(x)", "exp(x)"]),
        (lambda x: relay.fast_exp(x) * relay.erf(x), ["erf(x)"]),
        (lambda x: relay.exp(relay.clip(x, -1, np.inf)), ["exp(min(inf, max(-1, x)))"]),
        (lambda x: relay.power(x, c(2.0)) + x, []),
        (shared, ["tanh(x * 2)", "exp(x) - x"]),
    ],
)
def test_the_largest_expressions_are_found(found, build, formulas):
    assert [formula for formula, _ in found(build)] == formulas


def test_a_users_op_counts_by_its_formula(found):
    def compute(data, scale=1.5):
        return te.compute(data.shape, lambda i: te.tanh(data[i]) * scale)

    def by_position(data):
        return te.compute(data.shape, lambda i: te.tanh(data[i]) * i)

    scaled = relay.op.define("test.whole.scaled", compute, pattern="elemwise")
    ramp = relay.op.define("test.whole.ramp", by_position, pattern="elemwise")
    assert found(lambda x: scaled(relay.exp(x), scale=3.0))[0][0] == "tanh(exp(x)) * 3"
    assert found(ramp) == []


def test_limits_are_named(found):
    def doubling(x):
        return functools.reduce(lambda y, _: y + relay.tanh(y), range(60), x)

    assert found(doubling) == [("an expression in tanh", "it is too long")]
    assert found(relay.exp, dtype="float64") == [("exp(x)", "only float32 is fitted, not float64")]


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("log(x) * tanh(x)", "not finite at x = 0"),
        ("cosh(4 * x)", "no fit within the tolerance"),
        ("sin(40 * x)", "no fit within the tolerance"),
        ("where(exp(x) > 1, tanh(x), tanh(x))", "not linear in x"),
    ],
)
def test_a_refusal_says_why(formula, reason):
    with pytest.raises(_search.NoFit, match=reason):
        _search.search(formula, 0, TOLERANCE, 16)


def test_the_proof_sees_what_samples_miss():
    fit = _search.search("tanh(x)", TOLERANCE, TOLERANCE, 20)
    fit = dataclasses.replace(fit, rtol=TOLERANCE, atol=TOLERANCE)

    def with_spike(at):
        return proven(dataclasses.replace(fit, formula=f"tanh(x) + max(0.1 - 1000 * abs(x - {at}), 0)"))

    assert with_spike(0.7) is None
    assert 76.9 < with_spike(77).interval[1] < 77
    assert proven(dataclasses.replace(fit, slopes=(0.0, 0.001))).interval[1] < 40
    assert proven(dataclasses.replace(fit, formula="where((x >= 1) & (x <= 1), 0, tanh(x))")) is None


def test_a_fit_is_cached_and_a_damaged_entry_is_not_used(monkeypatch, tmp_path):
    monkeypatch.setenv("TVMLITE_CACHE_DIR", str(tmp_path))
    searches, search = [], _search.search
    monkeypatch.setattr(_search, "search", lambda *request: searches.append(request) or search(*request))
    ask = functools.partial(_cached.fit_or_reason.__wrapped__, "erf(x)", 0.0, 0.05, 12)
    fit = ask()
    assert ask() == fit and len(searches) == 1
    (entry,) = tmp_path.rglob("expression-*.json")
    entry.write_text(entry.read_text().replace(repr(fit.numerator[0]), "7.0"))
    assert ask() == fit and len(searches) == 2


def test_a_formula_keeps_its_order_of_operations():
    text = "x - (x - 0.1) / (x * (x / 3)) + (-2) ** x - -x ** 2"
    assert _text.text_of(_text.expression_of(text, _text.X)) == text


@pytest.mark.parametrize(
    "change",
    [
        {"formula": "__import__('os')"},
        {"formula": "exp(x, x)"},
        {"formula": "max(x)"},
        {"formula": "x > 0"},
        {"formula": 3},
        {"form": "cubic"},
        {"knees": [1.0]},
        {"numerator": []},
        {"interval": ["a", "b"]},
    ],
)
def test_a_damaged_call_is_an_error(change):
    call = fitted("gelu")["main"].body
    with pytest.raises(TypeCheckError, match=r"formula|must be"):
        module(lambda x: relay.Call(call.op, [x], {**call.attrs, **change}))


def test_atol_is_checked_and_asked_for():
    for options in ({"atol": 0}, {"atol": float("nan")}, {"atol": 0.1, "table": "published"}):
        with pytest.raises(InputError, match="atol"):
            relay.transform.FastMath(**options)
    assert "fast_expression" not in str(relay.transform.FastMath(TOLERANCE)(module(mish)))
    assert "fast_expression" not in str(fast(module(mish), ops=["exp"]))


def test_explain_and_compare_show_the_fit_and_the_reason(tmp_path, capsys, monkeypatch):
    mod = module(lambda x: relay.Tuple([mish(x), relay.log(x)]))
    (tmp_path / "model.relay").write_text(mod.astext())
    tolerances = [f"--rtol={TOLERANCE}", f"--atol={TOLERANCE}"]
    main(["explain", str(tmp_path / "model.relay"), "--no-compile", *tolerances])
    text = capsys.readouterr().out
    bound = f"bound: {fitted('mish')['main'].body.attrs.atol:g} + "
    assert "  x * tanh(log(exp(x) + 1))\n    fit:   R(a)" in text and bound in text
    assert "  log(x)\n    left alone: it is not finite at x = 0" in text

    monkeypatch.setattr("tvmlite.driver._compare._SECONDS_OF_TIMING", 0)
    x = np.float32([-3, -1, 0.5, 2])
    comparison = relay.compare_fast_math(module(mish), x, rtol=TOLERANCE, atol=TOLERANCE)
    assert list(comparison.by_op) == ["expressions"] and bound in str(comparison)
    assert 1e-4 < max(error.absolute for error in comparison.fast.outputs.values()) < 3 * TOLERANCE
