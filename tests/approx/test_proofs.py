"""The fitting and proving machinery, and that it notices a table that is wrong."""

import dataclasses
from decimal import Decimal

import mpmath
import numpy as np
import pytest
import sympy

from tvmlite.mathlib import _series
from tvmlite.mathlib._check import check, compare_with_published
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._proof import Target, enclose
from tvmlite.mathlib._remez import minimax
from tvmlite.mathlib._scalar_kernel import choose_kernel, exact_kernel
from tvmlite.mathlib._series import X, iv

TANH = choose_kernel("tanh", "float32").record


@pytest.mark.parametrize("name", [*_series.FUNCTIONS, "sqrt"])
def test_taylor_coefficients_enclose_the_derivatives(name):
    expression = parse(f"{name}({1.2 if name == 'acosh' else 0.2} + x^2/2) * x^x / (3 - x)^2")
    at_point = _series.taylor(expression, iv.mpf(0.5), 5)
    over_box = _series.taylor(expression, iv.mpf([0.49, 0.52]), 5)
    with mpmath.workdps(30):
        expected = mpmath.taylor(sympy.lambdify(X, expression, "mpmath"), 0.5, 4)
    for point, box, truth in zip(at_point, over_box, expected):
        assert float(_series.middle(point)) == pytest.approx(float(truth), rel=1e-14)
        assert float(truth) in box


@pytest.mark.parametrize("text", ["exp(-x^2/2) / erfc(x/sqrt(2))", "log(erfc(x^2/5))"])
def test_the_series_of_a_steep_tail_is_sound_and_sharp_on_a_wide_box(text):
    over_box = _series.taylor(expression := parse(text), iv.mpf([5, 5.125]), 5)
    for x in (5, 5.06, 5.125):
        with mpmath.workdps(40):
            expected = mpmath.taylor(sympy.lambdify(X, expression, "mpmath"), x, 4)
        assert all(
            iv.mpf(str(truth)) in box * iv.mpf([1 - 1e-12, 1 + 1e-12])
            for box, truth in zip(over_box, expected)
        )
    assert _series.magnitude(over_box[4]) < 10


def test_remez_finds_chebyshevs_answer():
    # The best fit to x^5 by a lower degree is x^5 - T_5(x) / 16.
    ratio = minimax(Target(X**5, (-1.0, 1.0)).samples(lambda x, y: Decimal(1)), (4, 0))
    assert ratio.error == pytest.approx(1 / 16, rel=1e-3)
    np.testing.assert_allclose(np.array(ratio.numerator, float), [0, -5 / 16, 0, 20 / 16, 0], atol=1e-3)


def test_the_proof_sees_a_spike_that_sampling_misses():
    target = Target(1 + sympy.exp(-(10**12) * (X - sympy.Rational(3, 10)) ** 2), (0.0, 1.0))
    assert max(target.samples().values) - 1 < 1e-30
    assert enclose(target, [1.0], [1.0]).error.max() >= 1


def test_the_proven_bound_is_sound_and_tight():
    found = check(TANH)
    x = np.linspace(1e-3, TANH.interval[1], 20_000)
    ratio = x * np.polyval(TANH.numerator[::-1], x * x) / np.polyval(TANH.denominator[::-1], x * x)
    sampled = abs(ratio / np.tanh(x) - 1).max()
    assert sampled <= found.fit_error <= 1.03 * sampled
    assert (found.failures, found.poles, found.odd, found.monotonic) == ([], 0, True, True)


def test_a_perturbed_coefficient_fails():
    numerator = list(TANH.numerator)
    numerator[1] = float(np.nextafter(np.float32(numerator[1]), np.float32(np.inf)) + 2)
    assert "error bound" in check(dataclasses.replace(TANH, numerator=tuple(numerator))).failures[0]


def test_a_planted_pole_fails_even_when_a_zero_hides_it():
    p, q = (
        np.convolve(c, [-2.0, 1.0]).astype("float32").tolist() for c in (TANH.numerator, TANH.denominator)
    )
    found = check(dataclasses.replace(TANH, numerator=tuple(p), denominator=tuple(q)))
    assert found.poles == 1 and "root in the interval" in found.failures[0]


def test_a_clamp_that_stops_short_of_one_fails():
    assert check(dataclasses.replace(TANH, constants=(("clamp", (7.0,)),))).failures


def test_our_fit_of_the_published_erf_is_the_published_erf():
    comparison = compare_with_published("erf")
    assert comparison.published == pytest.approx(6.48e-8, rel=0.01, abs=0)
    assert comparison.ours == pytest.approx(6.48e-8, rel=0.01, abs=0)
    assert comparison.digits_in_common >= 3
    assert check(choose_kernel("erf", "float32", table="published").record).monotonic is False


@pytest.mark.parametrize("function", ["log", "sigmoid", "atanh"])
def test_an_exact_kernel_is_proven_to_half_an_ulp_and_a_spoiled_one_is_not(function):
    record = exact_kernel(function, "float32").record
    found = check(record)
    assert (found.tier, found.failures) == ("exact", []) and 2**-24 <= found.kernel_error < 6.1e-8
    spoiled = dataclasses.replace(record, numerator=(record.numerator[0] * (1 + 1e-5), *record.numerator[1:]))
    assert check(spoiled).failures


@pytest.mark.parametrize(("dtype", "released"), [("float32", 8.32e-6), ("float64", 1.47e-11)])
def test_softmax_keeps_its_released_bound_unless_spoiled(dtype, released):
    record = choose_kernel("softmax", dtype).record
    assert check(record).kernel_error <= released
    numerator = (record.numerator[0], record.numerator[1] + 2**-4, *record.numerator[2:])
    assert check(dataclasses.replace(record, numerator=numerator)).failures


@pytest.mark.parametrize(
    ("function", "truth"), [("log1p", np.log1p), ("softplus", lambda x: np.logaddexp(0, x))]
)
def test_a_tolerance_is_met_and_a_tighter_one_is_never_cheaper(function, truth):
    kernels = {rtol: choose_kernel(function, "float32", rtol) for rtol in (5e-2, 1e-3, 2e-5, 1e-6, 1.3e-7)}
    costs = [kernel.cost for kernel in kernels.values()]
    assert costs == sorted(costs) and costs[0] < costs[-1] <= exact_kernel(function, "float32").cost
    x = np.float32([*np.linspace(-0.999, 3, 50_000), *np.geomspace(1e-30, 3e38, 50_000)])
    for rtol, kernel in kernels.items():
        assert abs(kernel(x) / truth(x.astype(float)) - 1).max() <= kernel.rtol <= rtol
