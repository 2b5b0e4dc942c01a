"""Random well-typed graphs, on which compiled code must agree with the interpreter.

    python tests/random_graphs.py --seed 0 --minutes 30      # --no-compile checks only passes and lowering

Each value is computed as the graph grows, for two choices of the symbolic sizes. While only exactly rounded
ops lead to it, it must match exactly. After an op that may round otherwise (a sum, a library function) it
carries a bound on the error of each element, and goes on only into ops that can pass that bound along.
"""

import argparse
import functools
import math
import random
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import sanitizing

import tvmlite
from tvmlite import distributed, relax, relay
from tvmlite.arith._dims import symbol
from tvmlite.arith._dtypes import DTYPES, FLOATS, INTEGERS
from tvmlite.driver._interpreter import Interpreter
from tvmlite.driver._pipeline import lower
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir._types import with_sizes
from tvmlite.relay import nn

N, M = symbol("n"), symbol("m")
LEVELS = (0, 1, 2, 3, 4)
MOST_ELEMENTS = 400_000

EXACT_UNARY = [
    "abs", "negative", "sign", "square", "sqrt", "floor", "ceil", "trunc", "round", "rint", "isnan", "isinf",
    "isfinite", "logical_not", "bitwise_not", "copy", "zeros_like", "ones_like", "shape_of",
]  # fmt: skip
EXACT_BINARY = [
    "floor_divide", "mod", "floor_mod", "equal", "not_equal", "less", "less_equal", "greater",
    "greater_equal", "logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor",
]  # fmt: skip
ARITHMETIC = ["add", "add", "subtract", "multiply", "multiply", "divide", "maximum", "minimum"]
MONOTONIC = ["exp", "tanh", "erf", "sigmoid", "log", "log1p", "atan", "sinh", "rsqrt", "fast_tanh"]


@dataclass(eq=False)
class Value:
    expr: relay.Expr
    arrays: list  # One for each choice of sizes.
    errors: list | None = None  # None if it is exact. An infinite bound: nothing is known of that element.

    @property
    def shape(self):
        return self.expr.checked_type.shape

    @property
    def dtype(self):
        return self.expr.checked_type.dtype

    def compare(self, got, n, where):
        """Check a result for the nth choice of sizes."""
        got, want = np.asarray(got), self.arrays[n]
        assert (got.shape, got.dtype) == (want.shape, want.dtype), where
        with np.errstate(all="ignore"):
            if self.errors:
                right = np.isinf(self.errors[n]) | (np.abs(got.astype(float) - want) <= self.errors[n])
            else:
                right = (got == want) & (np.signbit(got) == np.signbit(want))
                right |= (got != got) & (want != want)
        assert right.all(), f"{where}: {got[~right][:4]} for {want[~right][:4]}, {(~right).sum()} in all"


class Unsuitable(Exception):
    """The op that was drawn does not apply to the values that were drawn."""


def rounding(values, dtype, ulps):
    return ulps * (ml_dtypes.finfo(dtype).eps * np.abs(values) + float(np.finfo(dtype).smallest_subnormal))


# Each of these bounds the error of `result`, given the op in float64, its operands and their errors.


def moved(op, operands, errors, result):
    """The op only moves or selects elements, so it does the same to their errors."""
    return np.abs(op(*errors))


def by_corners(op, operands, errors, result, ulps=2):
    """The op is monotonic in each operand, so it is extreme at the corners of their box."""
    worst = np.zeros(result.shape)
    for signs in np.ndindex(*[2] * len(operands)):
        corner = op(*(x + (2 * sign - 1) * error for x, sign, error in zip(operands, signs, errors)))
        worst = np.maximum(worst, np.abs(corner - result))
    for error in errors:
        worst = np.where(np.isinf(error), np.inf, worst)
    return worst + rounding(np.abs(result) + worst, result.dtype, ulps)


def quotient(op, operands, errors, result):
    return np.where(errors[1] < np.abs(operands[1]), by_corners(op, operands, errors, result), np.inf)


def summed(op, operands, errors, result):
    """The op sums its operands' elements, or their products, in any order."""
    magnitude = op(*map(np.abs, operands))
    most = op(*(np.abs(x) + error for x, error in zip(operands, errors)))
    dtype = np.promote_types(result.dtype, "float32")
    bound = most - magnitude + rounding(most, dtype, 48) + rounding(most, result.dtype, 1)
    return np.where(most < ml_dtypes.finfo(result.dtype).max / 1e3, bound, np.inf)


def normalised(op, operands, errors, result, axis):
    (x,), (error,) = operands, errors
    spread = np.abs(x).max(axis, keepdims=True, initial=0)
    dtype = np.promote_types(result.dtype, "float32")
    shift = 2 * error.max(axis, keepdims=True, initial=0) + rounding(32 + 2 * spread, dtype, 1)
    tiny = float(ml_dtypes.finfo(dtype).tiny)
    return (result + tiny) * np.expm1(shift) + rounding(result.astype(float), result.dtype, 1) + tiny


class Graph:
    def __init__(self, seed, size=30):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.is_large = seed % 3 == 0
        self.sizes = [
            {N: self.pick(150, 277) if self.is_large else self.pick(4, 9, 33), M: self.pick(3, 8, 70)},
            {N: self.pick(0, 1, 2, 5), M: self.pick(1, 2, 17, 32)},
        ]
        self.inputs, self.used = [], set()
        self.values = [self.fresh((N, M), "float32", constant=False)]
        makers = [self.unary, self.binary, self.binary, self.library, self.move, self.move, self.join]
        makers += [self.cast, self.select, self.reduce, self.rows, self.product, self.window]
        makers += [self.channels]
        while len(self.values) < size:
            count, used = len(self.inputs), set(self.used)
            try:
                self.values.append(self.pick(*makers)(self.operand()))
            except (Unsuitable, TypeCheckError, InputError):
                self.inputs, self.used = self.inputs[:count], used
        self.outputs = [x for x in self.values if x not in self.used or self.chance(0.1)]
        body = relay.Tuple([x.expr for x in self.outputs])
        self.module = tvmlite.IRModule.from_expr(relay.Function([x.expr for x in self.inputs], body))

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, x):
        if not x.shape:
            raise Unsuitable
        return -1 if self.chance(0.4) else self.random.randrange(len(x.shape))

    def size(self):
        if self.chance(0.03):
            return 0
        return self.pick(1, 1, 2, 3, 4, 6, 7, 16, 20, 33, N, N, M, *[64, 130, 300] * self.is_large)

    def array(self, shape, dtype, specials):
        if math.prod(shape) > MOST_ELEMENTS:
            raise Unsuitable
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype in FLOATS:
            array = self.rng.normal(0, 2, shape)
            array = np.round(array * 2) / 2 if self.chance(0.3) else array
            limits = ml_dtypes.finfo(dtype)
            odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, limits.max, limits.smallest_subnormal]
        else:
            array = self.rng.integers(0 if dtype[0] == "u" else -9, 10, shape)
            odd = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        array = np.asarray(array).astype(dtype)
        chosen = self.rng.random(shape) < specials
        return np.where(chosen, self.rng.choice(np.array(odd, dtype), shape), array)

    def fresh(self, shape, dtype, constant=None):
        specials = self.pick(0, 0, 0, 0.002, 0.1)
        constant = self.chance(0.4) if constant is None else constant
        if constant and all(isinstance(size, int) for size in shape):
            array = self.array(tuple(shape), dtype, specials)
            return Value(relay.const(array, dtype), [array] * len(self.sizes))
        arrays = [self.array(with_sizes(tuple(shape), sizes), dtype, specials) for sizes in self.sizes]
        self.inputs.append(Value(relay.var(f"input:{len(self.inputs)}", shape=shape, dtype=dtype), arrays))
        return self.inputs[-1]

    def operand(self):
        if self.chance(0.15):
            shape = [self.size() for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4))]
            return self.fresh(shape, self.pick(*DTYPES, *["float32"] * 12), constant=self.chance(0.15))
        return self.values[-1] if self.chance(0.6) else self.pick(*self.values[-8:])

    def partner(self, x, dtype=None):
        """A value that broadcasts against `x`."""
        dtype = dtype or x.dtype

        def fits(y):
            return y.dtype == dtype and all(
                a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1])
            )

        if (known := list(filter(fits, self.values[-10:]))) and self.chance(0.6):
            return self.pick(*known)
        shape = x.shape[self.random.randint(0, len(x.shape)) :]
        return self.fresh([1 if self.chance(0.25) else size for size in shape], dtype)

    def call(self, build, *operands, bound=None, exact=True):
        """`build(*operands)`. `exact` says that it adds no error of its own; `bound` passes errors along."""
        expr = build(*(x.expr for x in operands))
        type_ = expr.checked_type
        if any(math.prod(with_sizes(type_.shape, sizes)) > MOST_ELEMENTS for sizes in self.sizes):
            raise Unsuitable

        def run(sizes, *arrays):
            params = [relay.var("p", shape=x.shape, dtype=a.dtype.name) for x, a in zip(operands, arrays)]
            function = relay.Function(params, build(*params))
            assert function.checked_type
            return Interpreter(tvmlite.IRModule()).call(function, list(map(np.asarray, arrays)), sizes)

        is_exact = (exact or type_.dtype not in FLOATS) and not any(x.errors for x in operands)
        if not is_exact and (bound is None or type_.dtype not in FLOATS):
            raise Unsuitable
        value = Value(expr, [], None if is_exact else [])
        for n, sizes in enumerate(self.sizes):
            result = run(sizes, *(x.arrays[n] for x in operands))
            value.arrays.append(result)
            if not is_exact:
                errors = [x.errors[n] if x.errors else np.zeros(x.arrays[n].shape) for x in operands]
                with np.errstate(all="ignore"):
                    wide = [x.arrays[n].astype(float) for x in operands]
                    error = bound(functools.partial(run, sizes), wide, errors, result)
                    is_known = np.abs(result) + error < ml_dtypes.finfo(result.dtype).max
                value.errors.append(np.where(is_known, error, np.inf))
        self.used.update(operands)
        return value

    def unary(self, x):
        if self.chance(0.4):
            return self.call(
                self.pick(nn.relu, relay.negative, lambda a: relay.clip(a, 0, 3)), x, bound=by_corners
            )
        return self.call(getattr(relay, self.pick(*EXACT_UNARY)), x)

    def library(self, x):
        bound = functools.partial(by_corners, ulps=2 if x.dtype == "float16" else 10)
        return self.call(getattr(relay, self.pick(*MONOTONIC)), x, bound=bound, exact=False)

    def binary(self, x):
        name = self.pick(*ARITHMETIC) if self.chance(0.7) else self.pick(*EXACT_BINARY)
        bound = quotient if name == "divide" else by_corners if name in ARITHMETIC else None
        return self.call(getattr(relay, name), *self.random.sample([x, self.partner(x)], 2), bound=bound)

    def cast(self, x):
        dtype = self.pick(*DTYPES, *["float32"] * 6)
        if x.dtype in INTEGERS and dtype in INTEGERS and self.chance(0.3):
            return self.call(lambda a: relay.reinterpret(a, dtype), x)

        def bound(op, operands, errors, result):
            return errors[0] + rounding(np.abs(operands[0]) + errors[0], dtype, 1)

        return self.call(lambda a: a.astype(dtype), x, bound=bound)

    def select(self, x):
        if self.chance(0.5):
            chooser, other = self.partner(x, "bool"), self.partner(x)
            return self.call(
                relay.where, chooser, x, other, bound=lambda op, xs, errors, _: op(xs[0], *errors[1:])
            )
        axis, mode = self.pick(None, self.axis(x), self.axis(x)), self.pick("clip", "wrap", "raise")
        indices = self.fresh([self.size() for _ in range(self.pick(0, 1, 1, 2))], self.pick("int32", "int64"))

        def bound(op, operands, errors, result):
            return op(errors[0], np.clip(operands[1], -(2**62), 2**62).astype(int))

        extreme = any(((array > 9) | (array < -9)).any() for array in indices.arrays)
        return self.call(
            lambda a, i: relay.take(a, i, axis, mode), x, indices, bound=None if extreme else bound
        )

    def move(self, x):
        rank, axis, pick = len(x.shape), self.axis(x) if x.shape else 0, self.pick
        order = self.random.sample(range(rank), rank)
        shuffled, size = [x.shape[n] for n in order], self.size()
        ends = [[pick(0, 1, 2, -1, -3, 5, 2**31 - 1, -100)] for _ in range(2)]
        stride, part = pick(1, 1, 2, 3, -1, -2), pick(0, 1)
        widths = [(pick(0, 0, 1, 3, -1), pick(0, 0, 2)) for _ in range(rank)]
        mode, sections = pick("constant", "constant", "edge", "reflect", "wrap"), pick(2, [1], [2, 3])
        build = pick(
            lambda a: relay.transpose(a, order),
            lambda a: relay.transpose(a, order),
            lambda a: relay.reshape(a, shuffled, allowzero=True),
            lambda a: relay.reshape(a, [-3, -2]),
            lambda a: relay.reshape(a, [*x.shape[:-1], 2, -1], allowzero=True),
            lambda a: relay.reshape(a, [-1]),
            lambda a: relay.expand_dims(a, axis),
            lambda a: relay.squeeze(a),
            lambda a: relay.tile(a, [2, 1 + part]),
            lambda a: relay.repeat(a, 2 + part, axis),
            lambda a: relay.broadcast_to(a, [size if n == 1 else n for n in x.shape]),
            lambda a: relay.strided_slice(a, *ends, [stride], axes=[axis]),
            lambda a: relay.strided_slice(a, *ends[::-1], [stride], axes=[axis]),
            lambda a: relay.split(a, sections, axis)[part],
            lambda a: nn.pad(a, widths, 0, mode),
            lambda a: relay.trilu(a, relay.const(stride), bool(part)),
            lambda a: relay.Tuple([a, relay.Tuple([a])])[1][0],
        )
        return self.call(build, x, bound=moved)

    def join(self, x):
        axis = self.axis(x)
        alike = [y for y in self.values[-10:] if (y.shape, y.dtype) == (x.shape, x.dtype)]
        parts = [x, *(self.pick(x, *alike) for _ in range(self.pick(0, 1, 1, 2)))]
        if self.chance(0.3):
            return self.call(lambda *xs: relay.stack(xs, axis), *parts, bound=moved)
        shape = list(x.shape)
        shape[axis] = self.size()
        parts.insert(self.pick(0, 1), self.fresh(shape, x.dtype))
        return self.call(lambda *xs: relay.concatenate(xs, axis), *parts, bound=moved)

    def reduce(self, x):
        name = self.pick("sum", "sum", "mean", "max", "min", "prod", "any", "all", "argmax", "argmin")
        axis = self.pick(self.axis(x), self.axis(x), None, sorted({0, len(x.shape) - 1}))
        options = {"axis": axis, "keepdims": self.chance(0.6), "exclude": self.chance(0.15)}
        return self.reduced(name, x, **options)

    def reduced(self, name, x, **options):
        def worst(op, operands, errors, result):
            return op(errors[0]) if name == "max" else -op(-errors[0])

        # Even max is not exact: either zero may be the greatest.
        bound = {"sum": summed, "mean": summed, "max": worst, "min": worst}.get(name)
        reduce = functools.partial(getattr(relay, name), **options)
        return self.call(reduce, x, bound=bound and (lambda *args: np.abs(bound(*args))), exact=False)

    def rows(self, x):
        axis = self.axis(x)
        if self.chance(0.4):
            softmax = functools.partial(self.pick(nn.softmax, nn.fast_softmax), axis=axis)
            return self.call(softmax, x, bound=functools.partial(normalised, axis=axis), exact=False)
        statistic = self.reduced(self.pick("sum", "mean", "max"), x, axis=-1, keepdims=True)
        return self.call(self.pick(relay.subtract, relay.multiply), x, statistic, bound=by_corners)

    def channels(self, x):
        """Ops with a weight for each position along an axis, which passes fold and combine."""
        axis, kind = self.axis(x), self.random.randrange(3)
        if kind == 0:
            bias = self.fresh([x.shape[axis]], x.dtype)
            return self.call(lambda a, b: nn.bias_add(a, b, axis), x, bias, bound=summed)
        if kind == 1:
            weights = [self.fresh([self.pick(3, 16, 20), x.shape[-1]], x.dtype) for _ in range(3)]
            products = [self.call(nn.dense, x, weight, bound=summed, exact=False) for weight in weights]
            self.values += products[1:]
            return products[0]
        if x.dtype not in FLOATS or not isinstance(x.shape[axis], int):
            raise Unsuitable
        statistics = [relay.const(self.rng.uniform(0.5, 2, x.shape[axis]), x.dtype) for _ in range(4)]

        def bound(op, operands, errors, result):
            # The scale is under 3, and the shift under 8.
            reach = 3 * (np.abs(operands[0]) + errors[0]) + 8
            error = 3 * errors[0] + rounding(reach, result.dtype, 4)
            return np.where(reach < ml_dtypes.finfo(result.dtype).max / 1e3, error, np.inf)

        def norm(a):
            return nn.batch_norm(a, *(each.astype(a.checked_type.dtype) for each in statistics), axis)[0]

        return self.call(norm, x, bound=bound, exact=False)

    def product(self, x):
        self.axis(x)
        flip_a, flip_b = len(x.shape) > 1 and self.chance(0.25), self.chance(0.5)
        shape = [x.shape[-2 if flip_a else -1], self.pick(self.size(), 16, 21, 80)][:: -1 if flip_b else 1]
        if len(x.shape) > 2 and self.chance(0.5):
            shape = [*(self.pick(size, size, 1) for size in x.shape[:-2]), *shape]
        known = [y for y in self.values if (y.shape, y.dtype) == (tuple(shape), x.dtype)]
        weight = self.pick(*known) if known else self.fresh(shape, x.dtype, constant=self.chance(0.6))
        if len(x.shape) > 1 and self.chance(0.15):
            weight, flip_b = x, not flip_a
        multiply = functools.partial(nn.matmul, transpose_a=flip_a, transpose_b=flip_b)
        if flip_b and not flip_a and len(weight.shape) == 2:
            multiply = nn.dense
        return self.call(multiply, x, weight, bound=summed, exact=False)

    def window(self, x):
        pick, count = self.pick, len(x.shape) - 2
        if count not in (1, 2):
            channels, count = pick(2, 4, 6), 2
            x = self.fresh([pick(1, 2), channels, pick(5, 14, N), pick(6, 9, M)], "float32", constant=False)
        spatial = "HW"[-count:]
        layout = pick("NC" + spatial, "NC" + spatial, f"N{spatial}C")
        size = [pick(1, 2, 3) for _ in spatial]
        options = {
            "strides": [pick(1, 1, 2) for _ in spatial],
            "dilation": [pick(1, 1, 2) for _ in spatial],
            "padding": [pick(0, 1) for _ in spatial * 2],
        }
        if self.chance(0.35):
            kind = pick("max", "avg")
            options |= {"pool_size": size, "layout": layout, "ceil_mode": self.chance(0.5)}
            pool = functools.partial(getattr(nn, f"{kind}_pool{count}d"), **options)
            return self.call(pool, x, bound=moved if kind == "max" else summed, exact=False)
        channels = x.shape[layout.index("C")]
        groups = pick(1, 1, 2, channels) if isinstance(channels, int) and channels else 1
        kernel = dict(zip("OI" + spatial, [groups * pick(1, 5, 16), channels // groups, *size]))
        kernel_layout = pick("OI" + spatial, spatial + "IO")
        weight = self.fresh([kernel[letter] for letter in kernel_layout], x.dtype, constant=self.chance(0.6))
        options |= {"groups": groups, "data_layout": layout, "kernel_layout": kernel_layout}
        conv = functools.partial(getattr(nn, f"conv{count}d"), **options)
        return self.call(conv, x, weight, bound=summed, exact=False)

    def compare(self, run, what):
        """Check `run(*inputs)` for each choice of sizes."""
        for n, sizes in enumerate(self.sizes):
            results = run(*(x.arrays[n] for x in self.inputs))
            for position, (value, got) in enumerate(zip(self.outputs, results, strict=True)):
                value.compare(got, n, f"{what}, sizes {sizes}, output {position}")

    def compare_shards(self):
        """Each output that PropagateSharding accepts along n must be its shards, joined. Returns how many."""
        accepted = 0
        for position, value in enumerate(self.outputs):
            used = relay.analysis.free_vars(value.expr)
            inputs = [x for x in self.inputs if x.expr in used]
            split = {x.expr.name_hint: x.shape.index(N) for x in inputs if N in x.shape}
            module = tvmlite.IRModule.from_expr(relay.Function([x.expr for x in inputs], value.expr))
            # Sizes that only an attribute names cannot be read from these inputs.
            if not split or not any(M in x.shape for x in inputs):
                continue
            try:
                shard = distributed.PropagateSharding(split)(module)
            except distributed.ShardingError:
                continue
            attrs, pieces = shard["main"].attrs, []
            for rows in np.split(np.arange(self.sizes[0][N]), [1, 3]):
                arrays = zip((x.arrays[0] for x in inputs), attrs.input_axes)
                try:
                    pieces.append(
                        interpreted(shard)(*(a if n is None else a.take(rows, n) for a, n in arrays))
                    )
                except InputError:  # The program assumes what holds only of the whole size, and says so.
                    break
            else:
                (axis,), accepted = attrs.output_axes, accepted + 1
                for joined in pieces if axis is None else [np.concatenate(pieces, axis)]:
                    value.compare(joined, 0, f"sharded, output {position}")
        return accepted

    def sharpness(self):
        """The mean share of an output's elements that are checked to 1% or better."""
        shares = [
            np.mean(x.errors[0] <= 0.01 * (1 + np.nan_to_num(np.abs(x.arrays[0].astype(float)), posinf=0)))
            if x.errors
            else 1
            for x in self.outputs
            if x.arrays[0].size
        ]
        return np.mean(shares or [1])


def interpreted(module):
    return relay.create_executor("debug", module).evaluate()


def check(graph, levels=LEVELS, compile=True):
    """Raise unless the graph gives its values at these levels, and through text, export and shards."""
    parsed = relay.parse(graph.module.astext())
    assert tvmlite.ir.structural_equal(parsed, relay.transform.InferType()(graph.module)), "text"
    assert tvmlite.ir.structural_equal(tvmlite.script.from_source(parsed.script(show_meta=True)), parsed), (
        "script"
    )
    graph.compare(interpreted(parsed), "interpreted from text")
    graph.compare(interpreted(relay.transform.ToANormalForm()(parsed)), "in A-normal form")
    graph.compare(interpreted(relax.transform.LegalizeOps()(parsed)), "legalised")
    graph.compare_shards()
    libraries = {}
    with tvmlite.runtime.build_batch():
        for level in levels:
            with relay.build_config(opt_level=level):
                if compile:
                    libraries[level] = relay.build(parsed)
                    continue
                optimized, _ = relay.optimize(parsed)
                graph.compare(interpreted(optimized), f"interpreted after level {level}")
                lower(optimized["main"])
    for level, library in libraries.items():
        graph.compare(library.run, f"compiled at level {level}")
        with tempfile.TemporaryDirectory() as folder:
            library.export_library(path := Path(folder) / "graph.tar")
            with tvmlite.runtime.thread_limit(1):
                graph.compare(tvmlite.runtime.load_module(path).run, f"exported at level {level}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph; the next has the next")
    parser.add_argument("--minutes", type=float, default=0, help="by default, one graph")
    parser.add_argument("--size", type=int, default=30, help="values in a graph")
    parser.add_argument("--levels", type=int, nargs="+", default=LEVELS)
    parser.add_argument("--no-compile", action="store_true")
    args = parser.parse_args()
    tvmlite.runtime.set_num_threads(2)
    if sanitizing.IS_ON:
        sanitizing.allocate_buffers_apart()
    deadline, seed, failed = time.monotonic() + 60 * args.minutes, args.seed, []
    while seed == args.seed or time.monotonic() < deadline:
        print(f"seed {seed}", flush=True)  # First, in case the process dies.
        try:
            check(Graph(seed, args.size), args.levels, not args.no_compile)
        except Exception:
            traceback.print_exc(limit=-4, file=sys.stdout)
            failed.append(seed)
        seed += 1
    print(f"{seed - args.seed} graphs; failed: {failed or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
