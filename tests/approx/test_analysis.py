"""The analyser is sound: no float's error is above its bound, in random programs and in spoiled kernels."""

import dataclasses
import math
import operator

import numpy as np
import pytest
from scipy import special

from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import apply, const, select
from tvmlite.mathlib import _analysis, _reductions
from tvmlite.mathlib._analysis import analyse
from tvmlite.mathlib._builder import Builder, bits_of, float_of
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._identity import identity_holds
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._rounding import SCALE
from tvmlite.mathlib._runs import floats_at, numbers_of
from tvmlite.mathlib._scalar_kernel import default_kernel
from tvmlite.mathlib._steps import Steps

# By name: the number of operands, and the step in (nearly) real arithmetic.
STEPS = {
    "add": (2, operator.add),
    "subtract": (2, operator.sub),
    "multiply": (2, operator.mul),
    "divide": (2, operator.truediv),
    "fma": (3, lambda a, b, c: a * b + c),
    "sqrt": (1, np.sqrt),
    "abs": (1, abs),
    "negative": (1, operator.neg),
    "at_most": (2, np.minimum),
    "at_least": (2, np.maximum),
}


def random_runs(random, count=150, width=24):
    """A column of floats for each run: all of them if it is short; else its ends, and some between."""
    scales = random.choice([0, 0, 0, 0, 12, -12, -24, -64, -126, -140, 63, 124], count)
    near = random.choice([1, 1.5, 2, 0.75, 3, *random.uniform(0.1, 4, 5)], count) * 2.0**scales
    spans = 2 ** random.choice([0, 1, 3, 4, 10, 20, 23, 25, 28], count) - 1
    first = np.clip(numbers_of(near.astype("float32")) - random.integers(0, spans + 1), 1, None)
    last = np.minimum(first + spans, 0x7F7FFFFF)
    numbers = first + (last - first) * np.arange(width)[:, None] // (width - 1)
    return floats_at(np.where(random.random(count) < 0.5, numbers, -1 - numbers[::-1]), "float32")


def random_program(random, x):
    """A program, and the value of each of its steps on `x` with the 64-bit mantissa of a long double."""
    k = Program("float32")
    ideals = {k.input("x"): x.astype(np.longdouble)}

    def computed(node):
        return np.broadcast_to(evaluate(node, {"x": x.ravel()}, {}), x.size).reshape(x.shape)

    def operand():
        if random.random() < 0.7:
            return list(ideals)[-min(random.geometric(0.4), len(ideals))]
        number = random.choice([1, -1, 2, 0.5, 3, -1.5, 0, 2.0**-100, 2.0**23, *random.normal(size=4)])
        constants[node := const(float(np.float32(number)), "float32")] = np.longdouble(np.float32(number))
        return node

    constants = {}
    for name in random.choice([*STEPS, "add", "subtract", "fma", "select", "copysign", "share", "wide"], 8):
        a, b, c = operands = random.permutation([list(ideals)[-1], operand(), operand()])
        u, v, w = ((ideals | constants)[node] for node in operands)
        if name == "select":
            node, ideal = select(a < c, a, b), np.where(computed(a < c), u, v)
        elif name == "copysign":
            node, ideal = apply(name, a, b), np.copysign(u, computed(b))
        elif name == "share":
            node, ideal = a / (a + b), u / (u + v)
        elif name == "wide":
            node, ideal = (a.astype("float64") * b.astype("float64")).astype("float32") - c, u * v - w
        else:
            count, function = STEPS[name]
            node, ideal = apply(str(name), *operands[:count]), function(*(u, v, w)[:count])
        ideals[node], k.result = np.broadcast_to(ideal, x.shape), node
    return k, {node: (computed(node), ideal) for node, ideal in ideals.items()}


def check_random_program(seed):
    """Returns how many finite bounds it tried."""
    random, tried = np.random.default_rng(seed), 0
    k, values = random_program(random, x := random_runs(random))
    steps = Steps(k, x[[0, -1]])
    for node in values.keys() & steps.ranges.keys():
        (computed, ideal), found, error = values[node], steps.ranges[node], steps.errors[node]
        assert ((found.ends[0] <= computed) & (computed <= found.ends[1]) | ~found.known).all(), (seed, node)
        bound = error.relative * abs(computed.astype(ideal.dtype)) + np.longdouble(error.absolute) / SCALE
        is_claimed = np.isfinite(bound) & ~steps.void[node]
        assert (abs(computed - ideal) <= bound * (1 + 1e-6))[is_claimed].all(), (seed, node)
        tried += is_claimed.sum()
    return tried


@pytest.mark.skipif(
    np.finfo(np.longdouble).nmant < 63, reason="needs a long double that is wider than double"
)
def test_every_step_of_a_random_program_is_within_its_range_and_its_bound():
    with np.errstate(all="ignore"):
        assert sum(map(check_random_program, range(40))) > 300_000


def worst_error(program, truth, low, high):
    first, last = numbers_of(np.float32([low, high]))
    x = floats_at(np.arange(first, last + 1), "float32")
    return abs(program.run(x) / truth(x.astype(float)) - 1).max()


def spoiled(record, random):
    """With one coefficient moved, by anything from an ulp to a thousandth."""
    numerator = np.float32(record.numerator)
    numerator[random.integers(len(numerator) - 1)] *= 1 + random.choice([-1, 1]) * 10 ** random.uniform(
        -7, -3
    )
    return dataclasses.replace(record, numerator=tuple(numerator.tolist()))


@pytest.mark.parametrize(
    ("function", "truth", "low", "high"),
    [
        ("exp", np.exp, 1.03, 1.05),
        ("expm1", np.expm1, 0.345, 0.35),
        ("log", np.log, 0.7, 0.71),
        ("sin", np.sin, 2.34, 2.37),
        ("tan", np.tan, 1.56, 1.58),
        ("asin", np.arcsin, 0.498, 0.505),
        ("sinh", np.sinh, -0.35, -0.345),
        ("tanh", np.tanh, 7.5, 8.0),
        ("sigmoid", special.expit, -87.3, -86.5),
        ("softplus", lambda x: np.logaddexp(0, x), -0.02, -0.0198),
    ],
)
def test_a_spoiled_kernels_bound_is_sound_and_close(function, truth, low, high, monkeypatch):
    monkeypatch.setattr(_analysis, "_SUSPECTS", 0)  # The analysis alone, with no inputs tried.
    program = spoiled(default_kernel(function, "float32").record, np.random.default_rng(1))._program()
    bound = analyse(program, DEFINITIONS[function].expression, (low, high))
    assert bound / 4 < worst_error(program, truth, low, high) <= bound


def test_a_mark_that_is_false_in_one_binade_gives_no_bound():
    def exp(unlucky):
        k = Builder("exp(x)", "float32", "float32")
        k.record = default_kernel("exp", "float32").record
        r, n = _reductions.by_ln2(k, k.x, 127)
        power = float_of(bits_of(select((n & 255) == unlucky, 2.0**30, _reductions.power_of_two(k, n))))
        k.result = apply("fma", _reductions._exp_slope(k, r, _reductions.ln2_interval(k)), r * power, power)
        return k

    assert analyse(exp(unlucky=255), "exp(x)", (-80, 80)) < 2e-7
    assert analyse(exp(unlucky=200), "exp(x)", (-80, 80)) == math.inf


def test_an_identity_that_is_off_by_less_than_rounding_is_noticed():
    program = default_kernel("log", "float32").record._program()
    assert identity_holds(program, "log(x)") and not identity_holds(program, "log(x) * (1 + 1e-12)")
    program.ideals.clear()  # The float nearest to ln 2 now stands for itself.
    assert not identity_holds(program, "log(x)")


def test_an_argument_outside_its_fit_gives_no_bound():
    program = default_kernel("sin", "float32").record._program()
    assert analyse(program, "sin(x)", (1e7, 1.001e7)) == math.inf
