"""A value must not depend on its position or on the path that computes it. All cases share one compile."""

import numpy as np
import pytest

from tvmlite import IRModule, relay, te
from tvmlite.te._evaluate import evaluate

EXPONENTS = [0.5, 2, -1, 1, -0.5, 3]
FUNCTIONS = ["sinh", "tanh", "log10", "erf", "acosh", "gelu"]
SPECIAL = [-np.inf, -0.0, 0.0, np.inf, np.nan, -1.0, -4.5, 2.0, 0.2, 1e-40]
DTYPES = ["float32", "float64"]


def program(dtype):
    x, y = (relay.var(f"{name}_{dtype}", shape=("n",), dtype=dtype) for name in "xy")
    outputs = {"power": x**y, "quotient": x // y, "rest": relay.floor_mod(x, y), "2^x": 2.0**x}
    return [x, y], outputs | {exponent: x**exponent for exponent in EXPONENTS}


@pytest.fixture(scope="module")
def paths():
    params, outputs = [], {}
    for dtype in DTYPES:
        inputs, results = program(dtype)
        params += inputs
        outputs |= {(dtype, name): result for name, result in results.items()}
    given = relay.var("given", shape=(8,), dtype="float64")
    for name in FUNCTIONS:
        # Unshared, it fuses with the call. The C compiler unrolls so short a loop, and knows each operand.
        known = relay.arange(1, 9, dtype="float64") * 0.37 + 1.0
        outputs |= {
            ("known", name): getattr(relay, name)(known),
            ("given", name): getattr(relay, name)(given),
        }
    function = relay.Function([*params, given], relay.Tuple(outputs.values()))
    with relay.build_config(disabled_pass=["FoldConstant", "SimplifyExpr"]):
        compiled = relay.build(function)
    interpreted = relay.create_executor("debug", IRModule.from_expr(function)).evaluate()

    def run(x, y):
        inputs = [np.array(each, dtype) for dtype in DTYPES for each in (x, y)]
        inputs.append(np.arange(1, 9) * 0.37 + 1)
        return [dict(zip(outputs, map(np.asarray, path(*inputs)))) for path in (compiled.run, interpreted)]

    return run


def assert_same(actual, expected):
    assert list(map(str, actual)) == list(map(str, expected))  # It tells -0 from 0, but no NaN from another.


@pytest.mark.parametrize(("value", "root"), [(-np.inf, np.inf), (-0.0, 0.0), (-1, np.nan), (9, 3)])
def test_a_power_of_a_half_is_as_c_defines_it_at_every_position(paths, value, root):
    for results in paths([value] * 37, [0.5] * 37):
        for dtype in DTYPES:
            for name in (0.5, "power"):
                assert_same(results[dtype, name], np.full(37, root, dtype))
    folded = relay.transform.FoldConstant()(IRModule.from_expr(relay.const(float(value)) ** 0.5))
    assert_same([folded["main"].body.value[()]], [np.float32(root)])


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_a_constant_exponent_gives_what_an_input_gives(paths, exponent):
    x = [*SPECIAL, *np.random.default_rng(0).lognormal(size=4001)]
    compiled, interpreted = paths(x, [exponent] * len(x))
    for dtype in DTYPES:
        assert_same(compiled[dtype, exponent], compiled[dtype, "power"])
        assert_same(interpreted[dtype, exponent], interpreted[dtype, "power"])
        if exponent in (0.5, 2, -1, 1):
            assert_same(compiled[dtype, exponent], interpreted[dtype, exponent])


def test_a_constant_operand_of_libm_gives_what_an_input_gives(paths):
    x = np.random.default_rng(0).normal(size=1001)
    (constant, interpreted), given = paths(x, x), paths([2] * len(x), x)[0]
    for dtype in DTYPES:
        assert_same(constant[dtype, "2^x"], given[dtype, "power"])
    for name in FUNCTIONS:
        assert_same(constant["known", name], constant["given", name])
        assert_same(constant["given", name], interpreted["given", name])


def test_floor_divide_and_floor_mod_are_divmod(paths):
    random = np.random.default_rng(0)
    x, y = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    steps = random.normal(size=2000)
    x, y = (
        np.r_[x, steps * np.round(random.normal(size=2000) * 10 ** random.uniform(0, 9, 2000))],
        np.r_[y, steps],
    )
    for results in paths(x, y):
        for dtype in DTYPES:
            with np.errstate(all="ignore"):
                quotient, rest = np.divmod(x.astype(dtype), y.astype(dtype))
            assert_same(results[dtype, "quotient"], quotient)
            assert_same(results[dtype, "rest"], rest)
        assert results["float64", "quotient"][100:].tolist() == [
            a // b for a, b in zip(x[100:].tolist(), steps.tolist())
        ]


def test_an_index_keeps_its_bits_in_a_comparison_and_an_exponent():
    label, half = te.placeholder((), "uint8"), te.placeholder((), "float16")
    tensors = [
        te.compute((600,), lambda i: label[()] == i),
        te.compute((2052,), lambda i: i == half[()]),
        te.compute((3,), lambda i: i + 2**24 > 2.0**24),
        te.compute((3,), lambda i: te.power(-1.0, i + 2**24)),
    ]
    one_hot, at_half, above, signs = evaluate(
        tensors, {label: np.array(3, "u1"), half: np.array(2048, "f2")}, {}
    )
    assert (np.flatnonzero(one_hot).tolist(), np.flatnonzero(at_half).tolist()) == ([3], [2048])
    assert (above.tolist(), signs.tolist(), signs.dtype) == ([False, True, True], [1, -1, 1], "float32")
