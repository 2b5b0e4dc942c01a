"""Results have the same bits on every kind of vector unit. TVMLITE_VECTORS runs each kind on this CPU."""

import ctypes
import platform
import re
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from processes import finish, run_python, start_python

import tvmlite
from tvmlite import fastmath, relay
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._scalar_kernel import exact_kernel
from tvmlite.relay import nn
from tvmlite.runtime._machine import this_machine

OTHER_UNITS = [unit for unit in ("avx2", "avx512", "sse", "neon") if unit != this_machine().vectors]
# Every height and width of tile, and depths on both sides of a block's end.
PRODUCTS = [(m, n, k) for m in (*range(1, 8), 140) for n in (4, 17, 33, 50, 70) for k in (1, 37)]
PRODUCTS += [(7, 20, k) for k in (0, 1023, 1024, 1025, 3000)]


def narrow_products():
    """One for each form of narrow panels. The float16 weights are every finite value."""
    rng, x = np.random.default_rng(2), relay.var("x", shape=("m", 62))
    halves = np.arange(2**16, dtype="uint16").view("float16")
    floats = [
        halves[np.isfinite(halves)].reshape(-1, 62),
        rng.normal(size=(70, 62)).astype(ml_dtypes.bfloat16),
    ]
    weights = [relay.const(each.astype("float32")) for each in floats]
    for count in (256, 16):
        integers, zero = (relay.const(rng.integers(0, count, (70, n), "uint8")) for n in (62, 4))
        weights.append(relay.qnn.dequantize(integers, relay.const(rng.random((70, 4))), zero, block_size=16))
    return relay.Tuple([nn.dense(x, weight) for weight in weights])


def attention():
    q, k = relay.var("q", shape=(2, "m", 20)), relay.var("k", shape=(2, "n", 20))
    return nn.matmul(nn.softmax(nn.batch_matmul(q, k)), k)


def build():
    a, b = relay.var("a", shape=("m", "k")), relay.var("b", shape=("n", "k"))
    weight = relay.const(np.random.default_rng(0).normal(size=(70, 130, 3, 3)))
    image = relay.var("image", shape=(1, 130, 5, 5))
    taps = relay.const(np.random.default_rng(0).normal(size=(70, 1, 2, 2)))
    convolution = nn.conv2d(nn.conv2d(image, weight, padding=1), taps, groups=70)
    rows = [nn.softmax(a), nn.softmax(a.astype("float64")), relay.sum(a, -1), relay.erf(a) * relay.exp(a)]
    with relay.build_config(opt_level=3, required_pass=["FastMath"]), tvmlite.runtime.build_batch():
        programs = nn.dense(a, b), relay.Tuple(rows), convolution, narrow_products()
        return list(map(relay.build, [*programs, attention()]))


def results():
    product, rows, convolution, narrow, attend = build()
    normal = np.random.default_rng(1).standard_normal
    for m, n, k in PRODUCTS:
        yield from product.run(normal((m, k), "float32"), normal((n, k), "float32"))
    # Sums that a multiplication and an addition in double precision would round twice: a tie, and subnormals.
    a = np.float32([[1, 1 + 2**-12], [2.0**-100, 2.0**-120]])
    b = np.float32([[2.0**-60, 1 + 2**-12], [2.0**-30, 2.0**-25 * (1 + 2**-23)]] * 2)
    yield from product.run(a, b)
    for length in (*range(1, 70), 127, 128, 513, 1100, 5000):
        x = 5 * normal((19, length), "float32")
        yield from rows.run(x)
        yield from (fastmath.softmax(x), fastmath.tanh(x), fastmath.sigmoid(x.astype("float64")))
    x = np.concatenate([5 * normal(500, "float32"), np.exp(30 * normal(500)).clip(0, 3e38).astype("float32")])
    for name in DEFINITIONS:  # A NaN's payload is not specified.
        yield from (np.nan_to_num(f(x)) for f in (getattr(fastmath, name), exact_kernel(name, "float32")))
    yield from convolution.run(normal((1, 130, 5, 5), "float32"))
    for m, n in ((1, 1100), (31, 45)):
        yield from attend.run(normal((2, m, 20), "float32"), normal((2, n, 20), "float32"))
    for m in (1, 7, 20):
        yield from narrow.run(normal((m, 62), "float32"))


@pytest.fixture(scope="module")
def native():
    return list(results())


@pytest.mark.parametrize(
    "unit", [OTHER_UNITS[0], *(pytest.param(unit, marks=pytest.mark.thorough) for unit in OTHER_UNITS[1:])]
)
def test_the_same_bits(unit, native, tmp_path):
    program = f"""
    import runpy, sys, numpy
    sys.path.insert(0, {str(Path(__file__).parent.parent)!r})
    module = runpy.run_path({__file__!r})
    assert module["this_machine"]().vectors == {unit!r}
    numpy.savez({str(tmp_path / "results.npz")!r}, *module["results"]())
    """
    run_python(program, TVMLITE_VECTORS=unit)
    with np.load(tmp_path / "results.npz") as theirs:
        for number, (got, wanted) in enumerate(zip(theirs.values(), native, strict=True)):
            assert got.tobytes() == wanted.tobytes(), f"result {number}, of shape {got.shape}"


def test_a_product_is_a_chain_of_fused_multiply_adds_in_blocks_of_1024():
    fmaf = ctypes.CFUNCTYPE(*[ctypes.c_float] * 4)(("fmaf", ctypes.CDLL(None)))
    a, b = (np.random.default_rng(n).standard_normal((n, 2500), "float32") for n in (1, 4))
    wanted = np.zeros(4)
    for column, start in np.ndindex(4, 3):
        total = 0.0
        for k in range(start * 1024, min(start * 1024 + 1024, 2500)):
            total = fmaf(a[0, k], b[column, k], total)
        wanted[column] += total
    assert build()[0].run(a, b)[0][0].tolist() == wanted.astype("float32").tolist()


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("objdump"), reason="reads x86 code")
@pytest.mark.skipif(
    "sanitize" in " ".join(tvmlite.runtime._toolchain.c_command()), reason="checks stay scalar"
)
def test_kernels_use_the_widest_registers(tmp_path):
    register = {16: "xmm", 32: "ymm", 64: "zmm"}[this_machine().vector_bytes]
    binaries = build()[1].lib._binaries()
    for extension in (binaries.support, *(extension for extension, _ in binaries.entries.values())):
        (tmp_path / "code.so").write_bytes(extension.binary)
        code = subprocess.check_output(["objdump", "-d", tmp_path / "code.so"], text=True)
        assert re.search(rf"(mul|madd\d+)p[sd] .*%{register}", code)


def test_an_unknown_unit_is_refused():
    with pytest.raises(AssertionError, match="TVMLITE_VECTORS must be one of sse, avx2, avx512, neon"):
        finish(start_python("import tvmlite; tvmlite.fastmath.exp([1.0])", TVMLITE_VECTORS="mmx"))
