"""The prebuilt kernels on NumPy arrays: the accuracy contract, special values, layouts and threads."""

import math
import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import special

from tvmlite import fastmath
from tvmlite.errors import InputError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._hard_cases import hard_cases
from tvmlite.mathlib._scalar_kernel import exact_kernel
from tvmlite.runtime._threads import thread_limit

EXACT = {
    **{
        name: getattr(mpmath, name)
        for name in DEFINITIONS
        if name not in ("log2", "sigmoid", "softplus", "silu", "gelu")
    },
    "log2": lambda x: mpmath.log(x, 2),
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "silu": lambda x: x / (1 + mpmath.exp(-x)),
    "gelu": lambda x: x * mpmath.ncdf(x),
}
# In ULP.
LIMITS = {
    **{(name, "float32"): 4 for name in EXACT},
    **{(name, "float64"): 4 for name in ("log", "sin", "cos", "tanh", "erf", "sigmoid")},
    **{("exp", "float32"): 1, ("exp", "float64"): 2, ("tanh", "float32"): 6, ("erf", "float32"): 6},
}
NUMPYS = [name for name in EXACT if name not in ("erf", "erfc", "sigmoid", "softplus", "silu", "gelu")]
# One of each way to run: a plain loop; rare lanes; and in float64, no kernel.
ELEMENTWISE = [fastmath.exp, fastmath.tanh, fastmath.log, fastmath.sin, fastmath.gelu]
EVERY_FUNCTION = [*ELEMENTWISE, fastmath.softmax]
DTYPES = ["float16", "float32", "float64"]
inf, nan = math.inf, math.nan


def values(shape, dtype="float32", reach=10):
    return np.random.default_rng(0).uniform(-reach, reach, shape).astype(dtype)


def assert_same_bits(actual, expected):
    expected = np.asarray(expected, actual.dtype)
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def inputs_of(name, dtype, count):
    """Tiny, ordinary, and as far out as exp reaches; those in the function's domain."""
    info, (low, high) = np.finfo(dtype), DEFINITIONS[name].domain
    tiny = np.geomspace(float(info.smallest_subnormal), 0.99, count)
    far = np.linspace(math.log(info.smallest_subnormal) - 1, math.log(info.max) - 1e-4, count)
    x = np.concatenate([tiny, -tiny, far, values(2 * count), values(count, reach=1)]).astype(dtype)
    return x[(low < x) & (x < high)]


def ulp_errors(name, x, y):
    info = np.finfo(x.dtype)
    with mpmath.workprec(300):
        for argument, result in zip(x.tolist(), y.tolist()):
            truth = EXACT[name](mpmath.mpf(argument))
            if abs(truth) < float(info.max):
                binade = max(mpmath.frexp(truth)[1] - 1, info.minexp)
                yield abs(result - truth) / mpmath.ldexp(1, binade - info.nmant)


@pytest.mark.parametrize(("name", "dtype"), LIMITS)
def test_error_is_within_the_contract(name, dtype):
    x = inputs_of(name, dtype, 30)
    assert all(error < LIMITS[name, dtype] for error in ulp_errors(name, x, getattr(fastmath, name)(x)))
    assert DEFINITIONS[name].ulps[dtype] == LIMITS[name, dtype]


@pytest.mark.parametrize("name", EXACT)
def test_the_exact_kernel_rounds_its_hardest_cases_correctly(name):
    hard = hard_cases(name)
    x = np.append(hard[:: len(hard) // 40 + 1], inputs_of(name, "float32", 5))
    limit = 1 if name in ("erfc", "softplus", "silu", "gelu") else 0.5
    assert all(error < limit for error in ulp_errors(name, x, exact_kernel(name, "float32")(x)))
    assert len(hard) or limit == 1


@pytest.mark.parametrize("name", [name for name in EXACT if (name, "float64") not in LIMITS])
def test_float64_without_a_kernel_keeps_its_precision(name):
    x = inputs_of(name, "float64", 5)
    x = x[abs(x) < 10]  # Further out, gelu magnifies the rounding of x / sqrt(2).
    assert all(error < 200 for error in ulp_errors(name, x, getattr(fastmath, name)(x)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_special_values(dtype):
    x = np.array([-inf, -1000, -0.0, 0.0, 1000, inf, nan], dtype)
    assert_same_bits(fastmath.exp(x), [0, 0, 1, 1, inf, inf, nan])
    assert_same_bits(fastmath.tanh(x), [-1, -1, -0.0, 0, 1, 1, nan])
    assert_same_bits(fastmath.erf(x), [-1, -1, -0.0, 0, 1, 1, nan])
    assert_same_bits(fastmath.erfc(x), [2, 2, 1, 1, 0, 0, nan])
    assert_same_bits(fastmath.sigmoid(x), [0, 0, 0.5, 0.5, 1, 1, nan])
    assert_same_bits(fastmath.softplus(x[[0, 1, 4, 5, 6]]), [0, 0, 1000, inf, nan])
    for function in (fastmath.silu, fastmath.gelu):
        assert_same_bits(function(x), [-0.0, -0.0, -0.0, 0, 1000, inf, nan])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NUMPYS)
def test_zeros_poles_and_domains_are_numpys(name, dtype):
    x = np.array([-inf, -2, -1, -0.0, 0.0, 1, 2, inf, nan], dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, f"arc{name[1:]}" if name[0] == "a" else name)(x)
    y = getattr(fastmath, name)(x)
    np.testing.assert_allclose(y, expected, rtol=6 * np.finfo(dtype).eps)
    assert_same_bits(y[expected == 0], expected[expected == 0])


@pytest.mark.parametrize("name", EXACT)
def test_nan_survives_whatever_its_payload(name):
    function, payloads = getattr(fastmath, name), np.arange(1, 2**23, 4099, dtype="uint32")
    for sign in (0x7F800000, 0xFF800000):
        assert np.isnan(function((payloads | np.uint32(sign)).view("float32"))).all()
    assert np.isnan(function((payloads.astype("uint64") | np.uint64(0x7FF << 52)).view("float64"))).all()


def test_inputs_that_other_libraries_get_wrong():
    def at(function, x):
        return float(function(np.float32(x)))

    assert at(fastmath.exp, 88.7) == pytest.approx(3.326e38, rel=1e-4)
    assert at(fastmath.exp, 89) == inf
    assert at(fastmath.exp, -100) == float(np.float32(math.exp(-100))) > 0
    assert at(fastmath.erf, 3e-12) == pytest.approx(3.385e-12, rel=1e-4, abs=0)
    assert at(fastmath.sigmoid, -18) == pytest.approx(1.523e-8, rel=1e-4, abs=0)
    assert at(fastmath.sin, 1e30) == pytest.approx(math.sin(np.float32(1e30)), rel=2e-7)
    assert at(fastmath.log, 1e-45) == pytest.approx(-149 * math.log(2), rel=2e-7)
    assert at(fastmath.gelu, -10) == pytest.approx(-7.6199e-23, rel=1e-4, abs=0)
    assert fastmath.erf(np.float16(4)) == 1
    assert np.isfinite(fastmath.exp(709.782712893384)) and fastmath.exp(709.7827128933841) == inf


@pytest.mark.parametrize(
    ("function", "start", "saturated"), [(fastmath.tanh, 6, 8.1), (fastmath.erf, 3, 3.7)]
)
def test_every_float32_near_saturation(function, start, saturated):
    x = np.arange(*np.float32([start, 10]).view("uint32"), dtype="uint32").view("float32")
    y = function(x)
    assert y.max() == 1 and (y[x >= saturated] == 1).all()
    assert 0 < (y[:-1] - y[1:]).max() <= 9 * 2**-24  # They wobble, but no further than this.
    assert (function(-x) == -y).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", ELEMENTWISE)
def test_bits_do_not_depend_on_position_length_or_threads(function, dtype):
    x = values(100_003, dtype)
    x[::37] *= 1e20
    with thread_limit(1):
        serial = function(x)
    assert function(x).tobytes() == serial.tobytes()
    for length in range(1, 66):
        assert function(x[length : 2 * length]).tobytes() == serial[length : 2 * length].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 2, 3, 7, 8, 9, 31, 33, 65, 128, 513, 5000])
def test_softmax_rows(n, dtype):
    x = values((37, n), dtype, reach=30)
    x[np.arange(37), np.arange(37) * 7 % n] = 400  # Missing this maximum would overflow.
    x[::2] = values((19, n), dtype, reach=30)
    y = fastmath.softmax(x)
    truth = special.softmax(x.astype(np.longdouble), axis=-1)
    np.testing.assert_allclose(
        y, truth, rtol=1e-5 if dtype == "float32" else 2e-13, atol=np.finfo(dtype).tiny
    )
    assert all(fastmath.softmax(row).tobytes() == result.tobytes() for row, result in zip(x, y))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("padding", [0, 40])
def test_softmax_special_rows(dtype, padding):
    x = np.array([[0, -inf], [1000, 1000], [-inf, -inf], [nan, 1], [1, nan], [inf, 1]], dtype)
    y = fastmath.softmax(np.pad(x, [(0, 0), (0, padding)], constant_values=-inf))
    assert_same_bits(y[:, :2], [[1, 0], [0.5, 0.5], *[[nan, nan]] * 4])


def test_softmax_of_a_very_long_row_keeps_its_accuracy():
    np.testing.assert_allclose(fastmath.softmax(np.zeros(3_000_001, "float32")), 1 / 3_000_001, rtol=2e-6)


@pytest.mark.parametrize("axis", [0, 1, 2, -2, np.int64(0)])
def test_softmax_along_any_axis(axis):
    x = values((3, 4, 5))
    truth = special.softmax(x.astype("float64"), axis=axis)
    np.testing.assert_allclose(fastmath.softmax(x, axis=axis), truth, rtol=1e-5)
    assert fastmath.softmax(x, out=x, axis=axis) is x
    np.testing.assert_allclose(x, truth, rtol=1e-5)


def layouts(x):
    misaligned = np.zeros(x.nbytes + 1, "uint8")[1:].view(x.dtype).reshape(x.shape)
    strided = np.zeros((len(x), 2 * x.shape[1]), x.dtype)[::-1, ::2]
    for array in (misaligned, strided, np.zeros_like(x, order="F"), np.zeros_like(x, x.dtype.newbyteorder())):
        array[...] = x
        yield array


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", EVERY_FUNCTION)
def test_any_layout(function, dtype):
    x = values((5, 19), dtype)
    expected = function(x)
    for array in layouts(x):
        assert_same_bits(function(array), expected)
        assert function(array, out=array) is array
        np.testing.assert_array_equal(array, expected)
    assert_same_bits(function(np.broadcast_to(x, (2, 5, 19)))[1], expected)  # Read-only, too.
    for shape in [(), (0,), (3, 0), (0, 3)]:
        assert function(np.ones(shape, dtype)).shape == shape


@pytest.mark.parametrize("shift", [-9, -1, 0, 1, 9])
@pytest.mark.parametrize("function", EVERY_FUNCTION)
def test_out_may_overlap_the_input(function, shift):
    memory = values(70_000)
    x, out = memory[10:-10], memory[10 + shift : shift - 10]
    expected = function(x.copy())
    assert function(x, out).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastmath.exp(np.arange(3)), "convert it with astype"),
        (lambda: fastmath.exp(np.ones(3, complex)), "not complex128"),
        (lambda: fastmath.exp(np.ones(3), out=np.ones(4)), r"shape \(3,\)"),
        (lambda: fastmath.exp(np.ones(3), out=np.ones(3, "float32")), "must be float64"),
        (lambda: fastmath.exp(np.ones(3), out=[0, 0, 0]), "NumPy array"),
        (lambda: fastmath.exp(np.ones(3), out=np.broadcast_to(1.0, 3)), "read-only"),
        (lambda: fastmath.softmax(np.ones((2, 3)), axis=2), "from -2 to 1"),
        (lambda: fastmath.softmax(np.ones(3), axis=None), "integer"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_needs_no_compiler_and_no_heavy_import_and_survives_a_fork():
    script = """
import os, sys, numpy as np
from tvmlite import fastmath
from tvmlite.mathlib._scalar_kernel import choose_kernel
x = np.ones(200_000, "float32")
y = choose_kernel("tanh", "float32")(x)
assert not {"sympy", "mpmath", "scipy", "Cython", "matplotlib"} & set(sys.modules)
assert 1e-310 * y.astype(float)[0] > 0, "subnormals are being flushed"
if not (child := os.fork()):
    os._exit(int((fastmath.tanh(x) != y).any()))
assert os.waitpid(child, 0)[1] == 0
"""
    environment = {**os.environ, "CC": "no-such-compiler", "TVMLITE_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)
