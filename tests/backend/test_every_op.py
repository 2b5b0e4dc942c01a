"""Every built-in op, in every dtype: interpreted, folded and compiled, against a reference written here.

An elementwise function that has no case here gets one from its definition: see `case_from_the_table`.
References see floats as float64 and integers as Python's own, which do not overflow.
"""

import contextlib
import functools
import itertools
import math
import operator
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from scipy import special
from windows import convolved, pooled

import tvmlite
from tvmlite import relay, te, topi
from tvmlite.arith._dtypes import DTYPES, FLOATS, INTEGERS, NUMBERS
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Load
from tvmlite.arith._functions import FUNCTIONS
from tvmlite.errors import TypeCheckError
from tvmlite.ir import Op
from tvmlite.ir._types import flatten
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.ops._define import apply_compute
from tvmlite.schedules import default_schedule

BITS = ("bool", *INTEGERS)
OWN_LOOPS = {"cumprod", "cumsum", "recurrence", "scatter_elements", "scatter_nd", "topk"}


@functools.cache
def extremes(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = {low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, high // 2 + 1, high - 1, high}
        return np.array(sorted(x for x in values if x >= low), dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        1e-3,
        0.5,
        0.7,
        1,
        1.5,
        2,
        2.5,
        7,
        128,
        300,
        limits.max,
    ]
    sizes += [np.nextafter(np.array(0.5, dtype), np.array(0, dtype)), 2.0**31, 2.0**63, 2.0**64, np.inf]
    with np.errstate(over="ignore"):
        return np.array([*sizes, *(-float(x) for x in sizes), np.nan]).astype(dtype)


@functools.cache
def pairs(dtype):
    return extremes(dtype)[:, None], extremes(dtype)


def shifts(dtype):
    return extremes(dtype)[:, None], np.append(
        extremes(dtype), np.array([8, 15, 16, 31, 32, 63, 64, 65], dtype)
    )


@functools.cache
def small(dtype, *shape):
    """Values whose sums and products are exact in any order."""
    values = np.random.default_rng(shape).integers(0 if dtype[0] in "ub" else -3, 4, shape)
    return np.asarray(values / 2 if dtype in FLOATS else values).astype(dtype)


@functools.cache
def rows(dtype):
    """Rows to reduce: ordinary ones, and ones that hold extremes."""
    array = small(dtype, 7, 5).copy()
    if dtype in FLOATS:
        array[0, 2], array[1, 0], array[2, [1, 3]], array[3, 4] = np.nan, np.inf, [np.inf, -np.inf], -np.inf
        array[4] = -np.inf
    else:
        array[0], array[1], array[2, 1] = extremes(dtype)[-1], extremes(dtype)[0], extremes(dtype)[-1]
    return array


@dataclass
class Case:
    name: str
    dtypes: tuple
    reference: object
    operands: object  # dtype -> arrays. A list among them is a tuple of tensors.
    attrs: dict
    result: object = None  # The result's dtype, if it is not the operands'.
    ulps: int = 0
    floor: float = 0  # Errors are measured against at least this, where terms may cancel.


CASES = []


def case(name, dtypes, reference, operands=lambda d: [extremes(d)], result=None, ulps=0, floor=0, **attrs):
    CASES.append(Case(name, dtypes, reference, operands, attrs, result, ulps, floor))


def shaped(*shapes):
    return lambda dtype: [small(dtype, *shape) for shape in shapes]


def by_kind(on_floats, on_integers):
    def reference(*operands):
        exact = np.frompyfunc(on_integers, len(operands), 1)
        return (on_floats if operands[0].dtype == float else exact)(*operands)

    return reference


def truncated(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else pow(a, b % 2) if abs(a) == 1 else 0


def sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def half_away(x):
    return np.copysign(np.floor(np.abs(x)) + (np.abs(x) % 1 >= 0.5), x)


def cast_to(dtype):
    def saturated(x):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return 0 if x != x else int(min(max(x, low), high))

    if dtype in INTEGERS:
        return by_kind(np.frompyfunc(saturated, 1, 1), int)
    return (lambda x: x != 0) if dtype == "bool" else lambda x: x.astype(float)


def times(gate):
    """x * gate(x), with its limit at -inf."""
    return lambda x: np.maximum(x, np.finfo(float).min) * gate(x)


ACTIVATIONS = {
    "sigmoid": sigmoid,
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": times(sigmoid),
    "gelu": times(special.ndtr),
}
for name in DEFINITIONS:
    truth = ACTIVATIONS.get(name) or getattr(np, name, None) or getattr(special, name)
    case(name, FLOATS, truth, ulps=3)
    case(f"fast_{name}", FLOATS, truth, ulps=7)
case("sqrt", FLOATS, np.sqrt)
case("rsqrt", FLOATS, lambda x: 1 / np.sqrt(x), ulps=2)
for name in ("floor", "ceil", "trunc", "rint", "round"):
    case(name, NUMBERS, by_kind(half_away if name == "round" else getattr(np, name), int))
case("abs", NUMBERS, abs)
case("negative", NUMBERS, operator.neg)
case("sign", NUMBERS, lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)))
case("square", DTYPES, lambda x: x * x)
case("identity", DTYPES, lambda x: x)
case("copy", DTYPES, lambda x: x)
case("annotation.stop_fusion", DTYPES, lambda x: x)
case("isnan", DTYPES, lambda x: x != x, result="bool")
case("isinf", FLOATS, np.isinf, result="bool")
case("isfinite", FLOATS, np.isfinite, result="bool")
case("logical_not", ("bool",), lambda x: 1 - x)
case("bitwise_not", INTEGERS, lambda x: -x - 1)
CASES.append(Case("bitwise_not", ("bool",), lambda x: 1 - x, lambda d: [extremes(d)], {}))
case("clip", DTYPES, lambda x: np.where(x < 1, 1, x), a_min=1, a_max=math.inf)
case("clip", DTYPES, lambda x: np.where(x > 1, 1, x), a_min=-math.inf, a_max=1.0)
case("nn.relu", DTYPES, lambda x: np.where(x <= 0, 0, x))
case("nn.leaky_relu", FLOATS, lambda x: np.where(x > 0, x, x / 4), alpha=0.25)
for target in DTYPES:
    case("cast", DTYPES, cast_to(target), result=target, dtype=target)
case("cast_like", DTYPES, lambda x, _: cast_to("int8")(x), lambda d: [extremes(d), small("int8")], "int8")
for source, target in itertools.product(DTYPES, NUMBERS):
    if np.dtype(source).itemsize == np.dtype(target).itemsize:
        case(
            "reinterpret",
            (source,),
            lambda _, s=source, t=target: extremes(s).view(t),
            result=target,
            dtype=target,
        )

case("add", DTYPES, operator.add, pairs)
case("subtract", NUMBERS, operator.sub, pairs)
case("multiply", DTYPES, operator.mul, pairs)
case("divide", NUMBERS, by_kind(np.divide, truncated), pairs)
case("mod", NUMBERS, by_kind(np.fmod, lambda a, b: b and a - truncated(a, b) * b), pairs)
case("floor_mod", NUMBERS, by_kind(np.mod, lambda a, b: b and a % b), pairs)
case("floor_divide", INTEGERS, by_kind(None, lambda a, b: b and a // b), pairs)
for dtype in FLOATS:  # NumPy's steps round in the operands' own dtype.
    case("floor_divide", (dtype,), lambda a, b, dtype=dtype: a.astype(dtype) // b.astype(dtype), pairs)
case("power", NUMBERS, by_kind(np.power, integer_power), pairs, ulps=2)
case("maximum", DTYPES, lambda a, b: np.where((a > b) | (a != a), a, b), pairs)
case("minimum", DTYPES, lambda a, b: np.where((a < b) | (a != a), a, b), pairs)
for name, short in zip(
    ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"],
    ["eq", "ne", "lt", "le", "gt", "ge"],
):
    case(name, DTYPES, getattr(operator, short), pairs, "bool")
for name, function in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
    case(f"logical_{name}", ("bool",), function, pairs)
    case(f"bitwise_{name}", BITS, function, pairs)
case("left_shift", INTEGERS, by_kind(None, lambda a, n: a << n if 0 <= n < 64 else 0), shifts)
case("right_shift", INTEGERS, by_kind(None, lambda a, n: a >> (n if 0 <= n < 64 else 64)), shifts)
case("where", DTYPES, lambda c, x, y: np.where(c != 0, x, y), lambda d: [*pairs(d), small(d)])
case("ewise_fma", DTYPES, lambda a, b, c: a * b + c, shaped((4, 5), (5,), (4, 1)))
case(
    "fast_expression", ("float32",), lambda x: np.where(abs(x) <= 2, np.clip(x, -1, 1) * 0.5 + 3, -x),
    formula="-x", interval=(-2, 2), form="plain", knees=(-1, 1), slopes=(0, 0), numerator=(3, 0.5),
    denominator=(1,), rtol=0, atol=1,
)  # fmt: skip
case("elemwise_sum", DTYPES, lambda xs: xs[0] + xs[1], lambda d: [list(pairs(d))])


def case_from_the_table(name, function):
    """Against NumPy's or SciPy's function of that name, or failing those, its own formula in float64."""

    def formula(dtype):
        return function.formula(*(Load((), dtype, n) for n in range(function.arity)))

    def evaluated_in(dtype):
        return lambda *arrays: evaluate(formula(dtype), dict(enumerate(x.astype(dtype) for x in arrays)), {})

    on_floats = getattr(np, name, None) or getattr(special, name, evaluated_in("float64"))

    def operands(dtype):
        return np.ix_(*[extremes(dtype)] * function.arity)

    for dtype in DTYPES:
        with contextlib.suppress(TypeCheckError):  # test_other_dtypes_are_refused takes those.
            reference = on_floats if dtype in FLOATS else evaluated_in(dtype)
            case(name, (dtype,), reference, operands, formula(dtype).dtype, ulps=3)


for name in sorted(FUNCTIONS.keys() - {case.name for case in CASES}):
    case_from_the_table(name, FUNCTIONS[name])


def reduction(name, dtypes, reference, **options):
    case(name, dtypes, lambda x: reference(x, axis=1), lambda d: [rows(d)], axis=1, **options)


def mean(x, axis):
    if x.dtype == float:
        return x.mean(axis)
    wide = "int64" if (x < 0).any() else "uint64"
    return np.array([truncated(int(total), x.shape[axis]) for total in stored(x.sum(axis), wide)], object)


reduction("sum", NUMBERS, np.sum)
reduction("prod", NUMBERS, np.prod)
reduction("max", DTYPES, np.max)
reduction("min", DTYPES, np.min)
reduction("all", ("bool",), np.all)
reduction("any", ("bool",), np.any)
reduction("mean", NUMBERS, mean)
reduction("variance", FLOATS, functools.partial(np.var, ddof=1), ulps=4, unbiased=True)
reduction("std", FLOATS, np.std, ulps=4)
reduction("argmax", DTYPES, np.argmax, result="int32")
reduction(
    "argmin", DTYPES, lambda x, axis: 4 - np.argmin(x[:, ::-1], axis), result="int32", select_last_index=True
)


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


reduction("nn.log_softmax", FLOATS, log_softmax, ulps=4, floor=1)
for name in ("nn.softmax", "nn.fast_softmax"):
    reduction(name, FLOATS, lambda x, axis: np.exp(log_softmax(x, axis)), ulps=8)


def layer_norm(x, gamma, beta):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gamma + beta


def batch_norm(x, gamma, beta, mean, variance):
    return [(x - mean) / np.sqrt(variance + 2) * gamma + beta, mean, variance]


def pool(x, kind, size):
    if kind == "max" or x.dtype == float:
        return pooled(x, kind, size)
    totals = np.concatenate([convolved(x[:, [c]], np.ones((1, 1, *size), int)) for c in range(x.shape[1])], 1)
    return np.frompyfunc(truncated, 2, 1)(totals, math.prod(size))


def with_vectors(count):
    return lambda dtype: [rows(dtype), *(np.roll(small(dtype, 5), n) for n in range(count))]


case("nn.layer_norm", FLOATS, layer_norm, with_vectors(2), ulps=6, floor=2)
case("nn.batch_norm", FLOATS, batch_norm, with_vectors(4), ulps=6, floor=2, epsilon=2.0)
case("nn.prelu", FLOATS, lambda x, slope: np.where(x > 0, x, x * slope), with_vectors(1))
case("nn.bias_add", DTYPES, operator.add, with_vectors(1))
case("nn.dropout", DTYPES, lambda x: [x, np.ones(x.shape, int)])
case("nn.dense", NUMBERS, lambda a, b: a @ b.T, shaped((3, 4), (5, 4)))
case("nn.matmul", NUMBERS, lambda a, b: a.T @ b, shaped((4, 3), (4, 5)), transpose_a=True)
case("nn.batch_matmul", NUMBERS, lambda a, b: a @ b.mT, shaped((2, 3, 4), (1, 5, 4)))
for count in (1, 2, 3):
    image, weight, size = (1, 2, *[3] * count), (4, 2, *[2] * count), (2,) * count
    case(f"nn.conv{count}d", NUMBERS, convolved, shaped(image, weight))
    for kind, dtypes in {"max": DTYPES, "avg": NUMBERS}.items():
        halves, whole = (functools.partial(pool, kind=kind, size=(n,) * count) for n in (2, 3))
        case(f"nn.{kind}_pool{count}d", dtypes, halves, shaped(image), pool_size=size)
        case(f"nn.adaptive_{kind}_pool{count}d", dtypes, halves, shaped(image), output_size=2)
        case(f"nn.global_{kind}_pool{count}d", dtypes, whole, shaped(image))
image = shaped((1, 2, 3, 3))
case("nn.adaptive_avg_pool2d", NUMBERS, lambda x: pool(x, "avg", (2, 3)), image, output_size=(2, 1))
case(
    "nn.upsampling",
    DTYPES,
    lambda x: x[:, :, np.arange(6) // 2][..., np.arange(9) // 3],
    image,
    scale_h=2,
    scale_w=3.0,
)

block = shaped((2, 1, 6))
case("reshape", DTYPES, lambda x: x.reshape(2, 2, 3), block, newshape=(-3, -4, 2, -1))
case("reshape_like", DTYPES, lambda x, like: x.reshape(4, 3), shaped((2, 1, 6), (4, 3)))
case("squeeze", DTYPES, np.squeeze, block)
case("expand_dims", DTYPES, lambda x: x[..., None, None], block, axis=-1, num_newaxis=2)
case("nn.batch_flatten", DTYPES, lambda x: x.reshape(2, 6), block)
case("transpose", DTYPES, lambda x: x.transpose(2, 0, 1), block, axes=(-1, 0, 1))
case("broadcast_to", DTYPES, lambda x: np.tile(x, (2, 1, 3, 1)), block, shape=(2, 2, 3, 6))
case("broadcast_to_like", DTYPES, lambda x, _: np.array([x, x]), shaped((6,), (2, 6)))
case("tile", DTYPES, lambda x: np.array([np.dstack([x, x])] * 3), block, reps=(3, 1, 1, 2))
case("repeat", DTYPES, lambda x: x[[0, 0, 0, 1, 1, 1]], block, repeats=3, axis=-3)
case("concatenate", DTYPES, np.hstack, lambda d: [shaped((2, 3), (2, 0), (2, 1))(d)], axis=1)
case("stack", DTYPES, lambda xs: np.array(xs).T, lambda d: [[extremes(d), extremes(d)[::-1]]], axis=1)
case(
    "split",
    DTYPES,
    lambda x: [x[..., :1], x[..., 1:4], x[..., 4:]],
    block,
    indices_or_sections=(1, 4),
    axis=2,
)
case("strided_slice", DTYPES, lambda x: x[..., -2:-9:-2], block, begin=[-2], end=[-9], strides=[-2], axes=[2])
case("trilu", DTYPES, lambda x, _: np.triu(x, 1), lambda d: [rows(d), np.array(1)])
case(
    "take",
    DTYPES,
    lambda x, _: x[[6, 1, 0]],
    lambda d: [rows(d), np.array([-1, 1, -7])],
    axis=0,
    mode="raise",
)
for mode, fix in {"clip": lambda i: min(max(i, 0), 6), "wrap": lambda i: i % 7}.items():
    case(
        "take",
        INTEGERS,
        lambda x, at, fix=fix: x[[*map(fix, at)]],
        lambda d: [rows(d), extremes(d)],
        axis=0,
        mode=mode,
    )
case(
    "gather",
    DTYPES,
    lambda x, _: x[[[0, 0], [1, 1]], [[4, 0], [2, 2]]],
    lambda d: [rows(d), np.array([[-1, 0], [2, 2]])],
    axis=1,
)
case("gather_nd", DTYPES, lambda x, _: x[[6, 1], [2, 0]], lambda d: [rows(d), np.array([[-1, 1], [2, 0]])])
for dtype in DTYPES:
    case(
        "one_hot",
        (dtype,),
        lambda _, on, off: np.array([[off, on], [off, off], [on, off]]),
        lambda d: [np.array([1, -1, 0]), extremes(d)[-1, ...], extremes(d)[0, ...]],
        depth=2,
        axis=-1,
        dtype=dtype,
    )


def scattered(x, _, updates):
    result = x.copy()
    result[6] = np.maximum(np.maximum(x[6], updates[0]), updates[1])
    return result


def top_two(x):
    order = [
        sorted(range(5), key=lambda j: (row[j] == row[j], -row[j] if row[j] == row[j] else 0))[:2]
        for row in x
    ]
    return [np.take_along_axis(x, np.array(order), 1), np.array(order)]


def hidden_states(inputs, weight, initial, *_):
    step = lambda state, x: np.maximum(x + state @ weight, 0)  # noqa: E731
    return np.array(list(itertools.accumulate(inputs, step, initial=initial)))


def spread(x, weight):
    return np.kron(x[:, 0], weight[0])[None] + np.kron(x[:, 1], weight[1])[None]


case(
    "scatter_nd",
    DTYPES,
    scattered,
    lambda d: [small(d, 7, 5), np.array([[-1, 6]]), small(d, 2, 5)],
    mode="max",
    ulps=1,
)
case(
    "scatter_elements",
    DTYPES,
    lambda x, _, u: np.array([u[1], x[1], u[2]], x.dtype),
    lambda d: [small(d, 3), np.array([0, 0, -1]), extremes(d)[[0, -1, 1]]],
    axis=0,
)
case("cumsum", NUMBERS, lambda x: np.cumsum(x, 1), lambda d: [rows(d)], axis=1)
case("cumprod", NUMBERS, lambda x: np.cumprod(np.append(1, x))[:-1], shaped((2, 3)), exclusive=True)
for dtype in NUMBERS:
    case("topk", (dtype,), top_two, lambda d: [rows(d)], k=2, dtype=dtype)
case(
    "recurrence",
    FLOATS,
    hidden_states,
    lambda d: [*shaped((2, 1, 2), (2, 2), (1, 1, 2), (3, 2))(d), np.ones((2, 1), bool)],
    cell="rnn",
    activations=[("relu", 0.0, 0.0)],
)
case(
    "einsum",
    NUMBERS,
    lambda xs: (xs[0] @ xs[1]).T,
    lambda d: [shaped((3, 4), (4, 5))(d)],
    equation="ij,jk->ki",
)
for count in (1, 2, 3):
    ones = (1,) * (count - 1)
    case(
        f"nn.conv{count}d_transpose",
        NUMBERS,
        spread,
        shaped((1, 2, *ones, 3), (2, 1, *ones, 2)),
        strides=(*ones, 2),
    )
    case(
        f"image.resize{count}d",
        DTYPES,
        lambda x: x[..., [0, 1, 3]],
        shaped((1, 2, *ones, 5)),
        size=(*ones, 3),
        method="nearest_neighbor",
        coordinate_transformation_mode="asymmetric",
    )
case(
    "nn.depth_to_space",
    DTYPES,
    lambda x: x.reshape(2, 2, 2).transpose(2, 0, 1)[None],
    shaped((1, 8, 1, 1)),
    block_size=2,
)
case(
    "nn.space_to_depth",
    DTYPES,
    lambda x: x.transpose(0, 2, 3, 1).reshape(1, 8, 1, 1),
    shaped((1, 2, 2, 2)),
    block_size=2,
)
case(
    "image.grid_sample",
    FLOATS,
    lambda x, _: np.array([[[x[0, 0, 2], x[0, 0, :2].mean(), 0]]]),
    lambda d: [small(d, 1, 1, 3) + 2, np.array([[[1, -0.5, 7]]], d)],
    layout="NCW",
)
case("nn.group_norm", FLOATS, layer_norm, with_vectors(2), ulps=6, floor=2, num_groups=1)
for mode in ("constant", "edge", "reflect", "wrap"):
    widths = ((1, 0), (0, 2), (7, 3))
    case(
        "nn.pad",
        DTYPES,
        functools.partial(np.pad, pad_width=widths, mode=mode),
        block,
        pad_width=widths,
        pad_mode=mode,
    )
case("unpack_panels", DTYPES, lambda x: np.hstack(x)[:, :20], shaped((2, 3, 16)), axis=1, size=20)
case(
    "dequantize_panels",
    ("int8",),
    lambda x, scale, zero: np.hstack((x - zero.repeat(2, 1)[:, :3]) * scale.repeat(2, 1)[:, :3])[:, :20],
    lambda d: [small(d, 2, 3, 16), small("float32", 2, 2, 16), small("int8", 2, 2, 16)],
    "float32",
    axis=1,
    size=20,
    group=2,
)
case(
    "dequantize_panels",
    ("uint64",),
    lambda _, scale, zero: (np.arange(16) // 2 + np.arange(16) % 2 * 8 - zero[0]) * scale[0],
    lambda d: [np.array([[0xFEDCBA9876543210]], d), small("float32", 1, 1, 16), small("int8", 1, 1, 16)],
    "float32",
    axis=1,
    size=16,
)
case(
    "qnn.dequantize",
    ("int8", "uint8", "int16", "uint16", "int32"),
    lambda x, scale, zero: (x - zero).astype(float) * scale,
    lambda d: [small(d, 4, 5), small("float32", 5), small(d, 1)],
    "float32",
)
case(
    "qnn.quantize",
    FLOATS,
    lambda x, scale, zero: (half_away(np.nan_to_num(x / scale)) + int(zero)).clip(-128, 127),
    lambda d: [extremes(d), np.array(2, d), np.array(3, "int32")],
    "int8",
)
case("reverse", DTYPES, lambda x: x[..., ::-1], block, axis=-1)
case("slice_like", DTYPES, lambda x, _: x[:1], shaped((2, 1, 6), (1, 1)))
case("ndarray_size", DTYPES, lambda _: np.array(12), block, "int32")
case("zeros_like", DTYPES, lambda x: np.zeros(x.shape, int))
case("ones_like", DTYPES, lambda x: np.ones(x.shape, int))
case("full", DTYPES, lambda x: np.tile(x, (2, 3)), lambda d: [extremes(d)[-1, ...]], shape=(2, 3))
case("full_like", DTYPES, lambda _, x: np.tile(x, (2, 1, 6)), lambda d: [*block(d), extremes(d)[0, ...]])
case("shape_of", DTYPES, lambda _: np.array([2, 1, 6]), block, "int32")
for dtype in DTYPES:
    case("zeros", (dtype,), lambda: np.zeros(3, int), shaped(), shape=(3,), dtype=dtype)
    case("ones", (dtype,), lambda: np.ones(3, int), shaped(), shape=(3,), dtype=dtype)
    case("arange", (dtype,), lambda: np.array([9, 6, 3, 0]), shaped(), start=9, stop=-1, step=-3, dtype=dtype)
    case("from_sizes", (dtype,), lambda: np.array([5, 0, 2]), shaped(), sizes=(5, 0, 2), dtype=dtype)


def stored(values, dtype):
    """Exact values as `dtype` holds them: floats round, and integers wrap."""
    values = np.asarray(values)
    if values.dtype == dtype or dtype not in INTEGERS:
        return values.astype(dtype)
    return np.array([int(x) % 2**64 for x in values.flat], "uint64").astype(dtype).reshape(values.shape)


def each_array(function, operands):
    return [each_array(function, x) if isinstance(x, list) else function(x) for x in operands]


def call_of(case, dtype):
    args = each_array(relay.Constant, case.operands(dtype))
    return relay.Call(
        Op.get(case.name), [relay.Tuple(x) if isinstance(x, list) else x for x in args], case.attrs
    )


def expected(case, dtype):
    exact = each_array(lambda x: x.astype(float if "float" in x.dtype.name else object), case.operands(dtype))
    with np.errstate(all="ignore"):
        return [stored(x, case.result or dtype) for x in flatten(case.reference(*exact))]


def mismatch(case, got, want):
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype}{got.shape} for {want.dtype}{want.shape}"
    right = got == want
    if "float" in want.dtype.name:
        with np.errstate(all="ignore"):
            scale = np.maximum(np.abs(want), want.dtype.type(case.floor))
            slack = min(case.ulps, 1 if want.dtype.itemsize == 2 else 99) * np.spacing(scale / 2) * 2
            right |= np.abs(got - want) <= slack
        is_sum = "axis" in case.attrs or "pool" in case.name or "_transpose" in case.name
        if not is_sum:  # A sum's zero may have either sign.
            right &= np.signbit(got) == np.signbit(want)
        right |= np.isnan(got) & np.isnan(want)
    return (
        None
        if right.all()
        else f"{got[~right][:5]} for {want[~right][:5]} at {np.argwhere(~right)[:5].tolist()}"
    )


def assert_all_match(cases, dtype, results):
    faults = [
        f"{case.name} {case.attrs}: {fault}"
        for case, arrays in zip(cases, results, strict=True)
        for got, want in zip(arrays, expected(case, dtype), strict=True)
        if (fault := mismatch(case, np.asarray(got), want))
    ]
    assert not faults, "\n".join(faults)


def cases_in(dtype):
    return [case for case in CASES if dtype in case.dtypes]


def test_every_built_in_op_has_a_case():
    # In a process of its own, where no other test has registered ops.
    program = "import tvmlite.relay; print(*tvmlite.ir.Op.list_op_names())"
    built_in = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    # call_tir has no meaning of its own: test_generated_code.py interprets lowered programs.
    assert set(built_in.stdout.split()) == {case.name for case in CASES} | {"call_tir", "call_dps_packed"}


@pytest.mark.parametrize("name", sorted({case.name for case in CASES}))
def test_other_dtypes_are_refused(name):
    cases = [case for case in CASES if case.name == name]
    for dtype in set(DTYPES).difference(*(case.dtypes for case in cases)):
        with pytest.raises(TypeCheckError, match=name):
            assert call_of(cases[0], dtype).checked_type
    assert Op.get(name).description


@pytest.mark.parametrize("dtype", DTYPES)
def test_interpreted(dtype):
    cases = cases_in(dtype)
    assert_all_match(
        cases, dtype, [flatten(relay.create_executor().evaluate(call_of(x, dtype))) for x in cases]
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_folded(dtype):
    cases = cases_in(dtype)
    module = tvmlite.IRModule.from_expr(relay.Tuple([call_of(case, dtype) for case in cases]))
    folded = relay.transform.FoldConstant(fold_qnn=True)(module)["main"].body
    assert_all_match(
        cases, dtype, [[x.value for x in getattr(each, "fields", [each])] for each in folded.fields]
    )


# The others show each way in which C treats an integer: narrow or wide, signed or not.
@pytest.mark.parametrize(
    "dtype",
    [pytest.param(x, marks=[pytest.mark.thorough] * (x in ("int16", "uint16", "uint32"))) for x in DTYPES],
)
def test_compiled(dtype):
    check_compiled([case for case in cases_in(dtype) if case.name not in OWN_LOOPS], dtype, default_schedule)


@pytest.mark.parametrize("dtype", ["float16", "float32", "uint8"])
def test_compiled_from_their_own_loops(dtype):
    check_compiled([case for case in cases_in(dtype) if case.name in OWN_LOOPS], dtype, tvmlite.tir.Schedule)


def check_compiled(cases, dtype, schedule):
    """As one kernel, which joins all results of a dtype end to end: far cheaper than a kernel for each."""
    inputs = {}

    def placeholder(array):
        key = (array.dtype, array.shape, array.tobytes())
        return inputs.setdefault(key, (te.placeholder(array.shape, array.dtype.name), array))[0]

    def computed(case):
        call = call_of(case, dtype)
        return flatten(
            apply_compute(
                call.op, call.attrs, each_array(placeholder, case.operands(dtype)), call.checked_type
            )
        )

    results, by_dtype = list(map(computed, cases)), defaultdict(list)
    for result in flatten(results):
        by_dtype[result.dtype].append(result)
    joined = [topi.concatenate([topi.reshape(x, [-1]) for x in group]) for group in by_dtype.values()]
    tensors, arrays = zip(*inputs.values())
    outputs = [np.empty(x.shape, x.dtype) for x in joined]
    function = te.create_prim_func([*tensors, *joined])
    tvmlite.build(schedule(function).mod)(*arrays, *outputs)

    values = {}
    for group, output in zip(by_dtype.values(), outputs):
        pieces = np.split(output, np.cumsum([math.prod(x.shape) for x in group]))
        values.update({x: piece.reshape(x.shape) for x, piece in zip(group, pieces)})
    assert_all_match(cases, dtype, [[values[x] for x in each] for each in results])
    for case, each in zip(cases, results):
        if case.name.removeprefix("fast_") in DEFINITIONS:  # The math library has the same bits everywhere.
            interpreted = relay.create_executor().evaluate(call_of(case, dtype)).numpy()
            np.testing.assert_array_equal(values[each[0]], interpreted, err_msg=case.name)
