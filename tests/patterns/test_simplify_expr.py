"""Each rule: the IR that it gives, the values that it keeps, and a near miss that it leaves alone."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tvmlite import IRModule, relay
from tvmlite.arith._dtypes import DTYPES
from tvmlite.errors import TVMError
from tvmlite.ir import assert_structural_equal
from tvmlite.parser import parse

simplify = relay.transform.SimplifyExpr()


def program(body, dtype="float32", shape="n, 2, 3"):
    return parse(f"def @main(%x: Tensor[({shape}), {dtype}]) {{ {body} }}")


def samples(dtype):
    """240 values: the edges of the dtype, then random bits."""
    rng = np.random.default_rng(0)
    if dtype == "bool":
        return rng.random((40, 2, 3)) < 0.5
    limits = ml_dtypes.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    special = [np.nan, np.inf, -np.inf, -0.0, -1, 0.3, limits.smallest_subnormal] if "float" in dtype else []
    edges = np.array([0, 1, limits.min, limits.max, *special], dtype)
    return np.concatenate([edges, np.frombuffer(rng.bytes(2000), dtype)])[:240].reshape(40, 2, 3)


def bits(mod, data):
    result = relay.create_executor("debug", mod).evaluate()(data).numpy()
    if "float" in result.dtype.name:
        result = np.where(np.isnan(result), np.nan, result)
    return result.dtype, result.shape, result.tobytes()


RULES = [
    # dtype, before, after, near miss
    ("float32", "%x + -0f", "%x", "%x + 0f"),
    ("float64", "-0f64 + %x", "%x", '%x + zeros(shape=[3], dtype="float64")'),
    ("int32", "0 + %x", "%x", "1 + %x"),
    ("float32", "%x - 0f", "%x", "%x - -0f"),
    ("int8", "%x - 0i8", "%x", "0i8 - %x"),
    ("float16", "1f16 * %x", "%x", "%x * -1f16"),
    ("float32", "%x * ones_like(%x)", "%x", "%x * ones(shape=[2, 1, 1, 1])"),
    ("bool", "%x * True", "%x", "%x + True"),
    ("int32", "%x * 0", 'zeros(shape=[size(n), 2, 3], dtype="int32")', 'cast(%x, dtype="float32") * 0f'),
    ("int64", "%x / 1i64", "%x", "%x / 2i64"),
    ("float32", "%x / 1f", "%x", "1f / %x"),
    ("float32", "%x / -8f", "%x * -0.125f", "%x / 3f"),
    ("float32", "%x / 1.7014118e38f", "%x * 5.877472e-39f", "%x / 1e-45f"),
    ("float16", "%x / 32768f16", "%x * 3.05e-5f16", "%x / 0f16"),
    ("float64", "%x / 0.5f64", "%x * 2f64", "%x / inff64"),
    ("float16", "power(%x, 2f16)", "square(%x)", "power(2f16, %x)"),
    ("float32", "power(%x, 2f)", "square(%x)", "power(%x, 3f)"),
    ("float64", "power(%x, 2f64)", "square(%x)", "power(%x, 0.5f64)"),
    ("int8", "power(%x, 2i8)", "square(%x)", "power(%x, -2i8)"),
    ("float32", "---%x", "-%x", "-abs(-%x)"),
    ("uint8", "--%x", "%x", "-%x"),
    ("float32", 'copy(identity(cast(%x, dtype="float32")))', "%x", 'cast(%x, dtype="float16")'),
    ("float32", "reshape(%x, newshape=[-1, 2, 3])", "%x", "reshape(%x, newshape=[-1, 3, 2])"),
    ("float32", "squeeze(expand_dims(%x, axis=1), axis=[1])", "%x", "squeeze(%x, axis=[0])"),
    (
        "float32",
        "expand_dims(nn.batch_flatten(%x), axis=0)",
        "reshape(%x, newshape=[1, size(n), 6], allowzero=True)",
        "reshape(reshape(%x, newshape=[240]), newshape=[size(n), 2, 3])",
    ),
    ("float32", "transpose(transpose(%x))", "%x", "transpose(%x)"),
    (
        "float32",
        "transpose(expand_dims(%x, axis=0), axes=[1, 2, 0, 3])",
        "reshape(%x, newshape=[size(n), 2, 1, 3], allowzero=True)",
        "transpose(expand_dims(%x, axis=0), axes=[2, 1, 0, 3])",
    ),
    (
        "int32",
        'nn.matmul(%x, broadcast_to(ones(shape=[3, 2], dtype="int32"), shape=[size(n), 3, 2]))',
        'nn.matmul(%x, ones(shape=[3, 2], dtype="int32"))',
        'nn.matmul(%x, broadcast_to(ones(shape=[3, 2], dtype="int32"), shape=[4, 1, 3, 2]))',
    ),
    (
        "float32",
        "transpose(transpose(%x, axes=[1, 0, 2]), axes=[0, -1, 1])",
        "transpose(%x, axes=[1, 2, 0])",
        "transpose(%x * transpose(transpose(%x) + 1f), axes=[0, 2, 1])",
    ),
    (
        "float32",
        'cast(cast(%x, dtype="float64"), dtype="float16")',
        'cast(%x, dtype="float16")',
        'cast(cast(%x, dtype="bool"), dtype="int32")',
    ),
    (
        "int16",
        'cast(cast(%x, dtype="float32"), dtype="int16")',
        "%x",
        'cast(cast(%x, dtype="float32"), dtype="int8")',
    ),
    ("float32", "cast_like(%x, %x > 0f)", 'cast(%x, dtype="bool")', 'reinterpret(%x, dtype="int32")'),
    (
        "float32",
        "reshape_like(%x, transpose(%x))",
        "reshape(%x, newshape=[3, 2, size(n)], allowzero=True)",
        "reshape_like(%x, zeros(shape=[240]))",
    ),
    ("int8", "zeros_like(-%x)", 'zeros(shape=[size(n), 2, 3], dtype="int8")', "%x - %x"),
    ("float32", "full_like(%x, -0f)", 'full(-0f, shape=[size(n), 2, 3], dtype="float32")', "%x - %x"),
    ("float32", "(-%x, %x).1", "%x", "split(%x, indices_or_sections=2, axis=1).1"),
]


@pytest.mark.parametrize(("dtype", "before", "after", "near_miss"), RULES)
def test_rule(dtype, before, after, near_miss):
    original = program(before, dtype)
    result = simplify(original)
    assert_structural_equal(result, program(after, dtype))
    assert result["main"].ret_type == original["main"].ret_type
    for data in (samples(dtype), samples(dtype)[:0]):
        assert bits(result, data) == bits(original, data)
    assert_structural_equal(simplify(program(near_miss, dtype)), program(near_miss, dtype))


def test_shape_of():
    body = "shape_of(exp(%x))"
    assert_structural_equal(simplify(program(body, shape="4, 0"))["main"].body, relay.const([4, 0]))
    assert_structural_equal(simplify(program(body)), program(body))


def test_a_transpose_of_a_square_is_not_idle():
    assert_structural_equal(
        simplify(program("transpose(%x)", shape="2, 2")), program("transpose(%x)", shape="2, 2")
    )


def test_a_size_check_is_kept():
    x = relay.var("x", shape=("n",))
    mod = simplify(IRModule.from_expr(relay.reshape(relay.reshape(x, [2, 2]), x.checked_type.shape)))
    with pytest.raises(TVMError, match="cannot reshape"):
        bits(mod, np.zeros(3, "float32"))


@pytest.mark.parametrize("first", DTYPES)
def test_every_pair_of_casts(first):
    x = relay.var("x", shape=(40, 2, 3), dtype=first)
    casts = relay.Tuple([x.astype(middle).astype(last) for middle, last in itertools.product(DTYPES, DTYPES)])
    mod = IRModule.from_expr(casts)
    before, after = (
        relay.create_executor("debug", m).evaluate()(samples(first)) for m in (mod, simplify(mod))
    )
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new.numpy(), old.numpy(), strict=True)


def test_a_long_chain():
    y = x = relay.var("x", shape=(2,))
    for _ in range(1500):
        y = -(y * 1.0)
    assert simplify(IRModule.from_expr(y))["main"].body is x
